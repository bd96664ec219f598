"""The threads that serve web requests, and what a request's work may know of its client."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from functools import partial
from typing import Any, ParamSpec, TypeVar

from django.db import connection

P = ParamSpec("P")
T = TypeVar("T")

client_gone: ContextVar[Future[None] | None] = ContextVar("client_gone", default=None)
"""Within a request, it resolves once nobody waits for the answer. Only work without effects may end for that."""

_this_thread = threading.local()


class RequestThreads(Executor):
    """A pool in which a thread that has to wait gives its place to a new one, and ends with its request.

    In a fixed pool, enough requests that wait for the graph would hold up all those that do not need it.
    """

    def __init__(self, size: int) -> None:
        self._vacant, self._idle = size, 0
        self._waiting: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._changed = threading.Condition()

    def submit(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        result: Future[T] = Future()
        with self._changed:
            self._waiting.append((result, partial(work, *args, **kwargs)))
            self._changed.notify()
            self._fill_a_place()
        return result

    def _fill_a_place(self) -> None:
        if self._vacant and len(self._waiting) > self._idle:
            threading.Thread(target=self._serve, name="web", daemon=True).start()
            self._vacant -= 1
            self._idle += 1

    def _vacate(self) -> None:
        with self._changed:
            self._vacant += 1
            self._fill_a_place()

    def _serve(self) -> None:
        _this_thread.pool = self
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                self._idle -= 1
                request = self._waiting.popleft()
            _run(*request)
            del request
            if _this_thread.pool is None:
                connection.close()
                return
            with self._changed:
                self._idle += 1


def _run(result: Future[T], work: Callable[[], T]) -> None:
    if result.set_running_or_notify_cancel():
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)


def step_aside() -> None:
    """Give up this thread's place, if it has one among `RequestThreads`, and with it its connection to the database."""
    if pool := getattr(_this_thread, "pool", None):
        _this_thread.pool = None
        pool._vacate()
        if not connection.in_atomic_block:
            connection.close()
