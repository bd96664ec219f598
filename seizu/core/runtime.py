"""The process's one event loop for turns, tools and queries. Celery's and Django's threads hand work to it."""

import asyncio
import concurrent.futures
import contextvars
import gc
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn, TypeVar

from seizu.core import db, threads

T = TypeVar("T")
_RETRY_SECONDS = 1
_QUIET_SECONDS = 60
_BRIEF_WAIT_SECONDS = 0.05
_FEW_STREAMS = 16
_BATCHES_A_SECOND = 800
_LONGEST_GATHER_SECONDS = 0.25
logger = logging.getLogger(__name__)

_loop: asyncio.AbstractEventLoop | None = None
_imported: dict[str, ModuleType] = {}
_starting = threading.Lock()
_background: set[asyncio.Task[Any]] = set()


def loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _starting:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="runtime", daemon=True).start()
        return _loop


def submit(work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
    """Start `work` from a thread. The caller must read the result, or a failure is lost: see `launch`."""
    return asyncio.run_coroutine_threadsafe(work, loop())


def run(work: Coroutine[Any, Any, T]) -> T:
    """Wait for `work` from a thread, without holding a database connection or a web request's place meanwhile."""
    db.release_connection()
    working = submit(work)
    try:
        working.exception(_BRIEF_WAIT_SECONDS)
    except TimeoutError:
        threads.step_aside()
    return working.result()


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task on the running loop that belongs to no request or turn."""
    task = asyncio.create_task(work, context=contextvars.Context())
    _background.add(task)
    task.add_done_callback(_forget)
    return task


def launch(work: Coroutine[Any, Any, Any]) -> None:
    """Spawn `work` from any thread, when nobody will wait for it."""
    loop().call_soon_threadsafe(spawn, work)


async def import_in_thread(name: str) -> ModuleType:
    """Import a module that is slow to load, without holding up the running loop."""
    if name not in _imported:
        _imported[name] = await asyncio.to_thread(import_module, name)
    return _imported[name]


async def repeat(name: str, step: Callable[[], Awaitable[object]]) -> NoReturn:
    """Run `step` again and again. A failure does not end that, and is logged at most once a minute."""
    quiet_until = 0.0
    while True:
        try:
            await step()
        except Exception:
            if time.monotonic() >= quiet_until:
                quiet_until = time.monotonic() + _QUIET_SECONDS
                logger.exception("Could not %s, and will try again", name)
            await asyncio.sleep(_RETRY_SECONDS)


def _forget(task: asyncio.Task[Any]) -> None:
    _background.discard(task)
    if not task.cancelled() and (error := task.exception()):
        logger.error("A background task failed", exc_info=error)


def seconds_between_batches(streams: int) -> float:
    """Return how long each of a process's streams gathers, so that together they make a bounded number of batches."""
    return min(streams / _BATCHES_A_SECOND, _LONGEST_GATHER_SECONDS) if streams > _FEW_STREAMS else 0


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes millions of objects, each of which the garbage collector would otherwise walk many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
