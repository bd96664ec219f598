"""Coordinating processes: offers of tasks, broadcasts and expiring locks, over Redis or else inside the one process.

The database is the authority, so none of them has to be reliable. An offer may be lost or doubled: a sweep makes
another, and a claim decides who acts. A broadcast may be lost. A lock keeps work apart but never decides who may write,
so while Redis is unreachable every lock counts as free. The locks' coroutines run on the runtime loop.
"""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Literal

from celery import current_app
from channels.layers import BaseChannelLayer, channel_layers
from django.db import transaction
from kombu.exceptions import OperationalError
from redis import Redis, RedisError, Sentinel
from redis import asyncio as aioredis

from seizu.config import config
from seizu.config.servers import REDIS_TIMEOUTS, sentinels_in
from seizu.core import runtime
from seizu.core.db import OUTAGE, release_connection
from seizu.core.ids import new_id

logger = logging.getLogger(__name__)

LOCK_TTL_SECONDS = 8
_WAIT_FOR_LOCK_SECONDS = 0.2

_TAKE = """
local taken = 0
for index, key in ipairs(KEYS) do
    local holder = redis.call('GET', key)
    if not holder or holder == ARGV[index + 1] then
        redis.call('SET', key, ARGV[index + 1], 'EX', ARGV[1])
        taken = taken + 1
    end
end
return taken
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end return 0"

Message = dict[str, Any]
SessionChange = Literal["started", "ended", "changed", "decided", "deleted"]
EVENTS_GROUP = "events"

_outbox: deque[tuple[str, Message]] = deque(maxlen=256)
_sender: asyncio.Task[None] | None = None
_finding_layer = threading.Lock()


@contextmanager
def redis_client() -> Iterator[Redis]:
    """Connect to Redis from a thread, for a check of its health."""
    if sentinels := sentinels_in(config.REDIS_URL):
        with (
            Sentinel(sentinels.hosts, sentinel_kwargs=sentinels.own_options) as asked,
            asked.master_for(sentinels.primary_name, **sentinels.primary_options) as client,
        ):
            yield client
    else:
        with Redis.from_url(config.REDIS_URL, **REDIS_TIMEOUTS) as client:
            yield client


def offer_task(task: str, row_id: str) -> bool:
    """Queue a task for a row. Return whether the queue took it."""
    try:
        current_app.send_task(task, [row_id], ignore_result=True)
    except (OperationalError, RedisError, OSError) as error:
        logger.warning("The queue did not take %s %s, so it will be offered again: %s", task, row_id, error)
        return False
    return True


@contextmanager
def background_work() -> Iterator[None]:
    """Wrap a task: leave what a database outage interrupts to the next sweep, and release the connection."""
    try:
        with suppress(*OUTAGE):
            yield
    finally:
        release_connection()


def _layer() -> BaseChannelLayer:
    # Channels makes the layer on first use. Two loops that start together would each make one, and one be lost.
    with _finding_layer:
        return channel_layers["default"]


def publish(group: str, message: Message) -> None:
    """Send from any thread, in order, without waiting."""
    _outbox.append((group, message))
    runtime.loop().call_soon_threadsafe(_start_sending)


def announce(user_id: int, session_id: str, change: SessionChange, turn_id: str | None = None) -> None:
    """Tell a user's open pages, once this transaction commits, that one of their chat sessions has changed."""
    activity = {"type": "activity", "change": change, "thread_id": session_id, "turn_id": turn_id}
    message = {"type": "activity", "user_id": user_id, "activity": activity}
    transaction.on_commit(lambda: publish(EVENTS_GROUP, message))


def _start_sending() -> None:
    global _sender
    if _outbox and (_sender is None or _sender.done()):
        _sender = runtime.spawn(_send_all())


async def _send_all() -> None:
    while _outbox:
        try:
            await _layer().group_send(*_outbox.popleft())
        except (RedisError, OSError) as error:
            logger.debug("Dropped a broadcast: %s", error)
            _outbox.clear()


async def flush_broadcasts() -> None:
    """Give what has been published a moment to leave, before the process exits."""
    _start_sending()
    if _sender:
        await asyncio.wait([_sender], timeout=1)


async def listen(group: str, handle: Callable[[Message], None]) -> None:
    """Pass each of the group's messages to `handle`, on the calling loop, for the life of the process."""
    channel = await _subscribe(group)

    async def receive() -> None:
        message = await _layer().receive(channel)
        try:
            handle(message)
        except Exception:
            logger.exception("Could not handle a broadcast")

    await runtime.repeat("receive a broadcast", receive)


async def _subscribe(group: str) -> str:
    channel = None
    while True:
        try:
            channel = channel or await _layer().new_channel()
            await _layer().group_add(group, channel)
        except (RedisError, OSError):
            await asyncio.sleep(1)
        else:
            return channel


class LockBusy(Exception):
    pass


class _LocalLocks:
    def __init__(self) -> None:
        self._holders: dict[str, str] = {}

    async def take(self, holders: Mapping[str, str]) -> bool:
        """Take or extend each named lock for its holder. Return whether all are now held."""
        return {name: self._holders.setdefault(name, holder) for name, holder in holders.items()} == holders

    async def release(self, name: str, holder: str) -> None:
        if self._holders.get(name) == holder:
            del self._holders[name]


class _SentinelPool(aioredis.SentinelConnectionPool, aioredis.BlockingConnectionPool):  # type: ignore[misc]
    """Waits for a free connection. An error would make the lock count as free."""


class _RedisLocks:
    def __init__(self) -> None:
        pool: aioredis.ConnectionPool
        size: dict[str, Any] = {"max_connections": 8, "timeout": 2}
        if sentinels := sentinels_in(config.REDIS_URL):
            asked = aioredis.Sentinel(sentinels.hosts, sentinel_kwargs=sentinels.own_options)
            options = size | sentinels.primary_options
            pool = _SentinelPool(sentinels.primary_name, asked, **options)  # type: ignore[no-untyped-call]
        else:
            pool = aioredis.BlockingConnectionPool.from_url(config.REDIS_URL, **size, **REDIS_TIMEOUTS)
        self._redis = aioredis.Redis(connection_pool=pool)

    async def take(self, holders: Mapping[str, str]) -> bool:
        taken = await self._run(_TAKE, list(holders), LOCK_TTL_SECONDS, *holders.values())
        return taken is None or taken == len(holders)

    async def release(self, name: str, holder: str) -> None:
        await self._run(_RELEASE, [name], holder)

    async def _run(self, script: str, names: list[str], *arguments: str | int) -> int | None:
        try:
            keys = [f"seizu:lock:{name}" for name in names]
            return int(await self._redis.eval(script, len(keys), *keys, *arguments))
        except (RedisError, OSError) as error:
            logger.debug("Going on without a lock: %s", error)
            return None


@cache
def locks() -> _RedisLocks | _LocalLocks:
    return _RedisLocks() if config.is_cluster else _LocalLocks()


async def wait_for_lock(name: str, holder: str, seconds: float) -> bool:
    """Take a lock within `seconds`. To hold it for longer than LOCK_TTL_SECONDS, extend it with `take`."""
    give_up_at = time.monotonic() + seconds
    while not await locks().take({name: holder}):
        if time.monotonic() >= give_up_at:
            return False
        await asyncio.sleep(0.02)
    return True


async def run_under_lock(name: str, work: Callable[[], Awaitable[None]], *, wait: bool = True) -> None:
    """Do long work, extending its lock meanwhile. Without `wait`, leave it to whoever holds the lock already."""
    lock = {name: new_id()}
    while not await locks().take(lock):
        if not wait:
            return
        await asyncio.sleep(_WAIT_FOR_LOCK_SECONDS)
    working = asyncio.ensure_future(work())
    try:
        while not (await asyncio.wait([working], timeout=LOCK_TTL_SECONDS / 4))[0]:
            await locks().take(lock)
        working.result()
    finally:
        working.cancel()
        await locks().release(name, lock[name])


@contextmanager
def holding_lock(name: str, *, wait_seconds: float) -> Iterator[None]:
    """Hold a lock for a short block, from a thread."""
    holder = new_id()
    if not runtime.run(wait_for_lock(name, holder, wait_seconds)):
        raise LockBusy(name)
    try:
        yield
    finally:
        runtime.run(locks().release(name, holder))
