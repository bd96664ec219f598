"""Using the database from an event loop, and through an outage."""

import asyncio
import contextvars
import select
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, ParamSpec, Self, TypeVar

import psycopg
from django.db import InterfaceError, InternalError, OperationalError, connection, transaction
from django.db.backends.signals import connection_created
from django.dispatch import receiver

P = ParamSpec("P")
T = TypeVar("T")

# PostgreSQL reports a transaction that it ended for idling as an InternalError.
OUTAGE = (OperationalError, InterfaceError, InternalError)
OUTAGE_SECONDS = 120
RETRY_SECONDS = 0.25
# A frozen process must not keep a turn's row locked for so long that a live one's lease runs out.
LIMIT_IDLING = "SET idle_in_transaction_session_timeout = 5000"

_threads = ThreadPoolExecutor(max_workers=6, thread_name_prefix="db")


class PooledConnection(psycopg.Connection[Any]):
    @classmethod
    def connect(cls, *args: Any, **options: Any) -> Self:
        """Set the limit with a statement, since PgBouncer refuses it as a parameter of the connection."""
        made = super().connect(*args, **options)
        made.execute(LIMIT_IDLING)
        return made


@receiver(connection_created)
def _check_pooled_connection(connection: Any, **_: Any) -> None:
    """Replace the whole pool when one of its connections is dead, as all are after PostgreSQL restarts.

    With `CONN_HEALTH_CHECKS` the pool sleeps 1, 2 and then 4 s after each dead one, and leases would run out.
    """
    # A server that ends a connection says so or closes it, so only one with something to read is worth a round trip.
    if getattr(connection, "pool", None) and _has_input(connection.connection) and not connection.is_usable():
        connection.pool.drain()
        connection.close()
        connection.connect()


def _has_input(pooled: Any) -> bool:
    poller = select.poll()
    poller.register(pooled, select.POLLIN)
    return bool(poller.poll(0))


def release_connection() -> None:
    """Give a PostgreSQL connection back to the pool. SQLite's stays with its thread."""
    if not connection.in_atomic_block:
        connection.close_if_unusable_or_obsolete()


def single_write() -> AbstractContextManager[None]:
    """Wrap a write of one statement. On SQLite it is a transaction, so that it queues with the other writers.

    PostgreSQL gets none, because a process that froze before its commit would keep the row locked.
    """
    return transaction.atomic() if connection.vendor == "sqlite" else nullcontext()


@contextmanager
def unsynced() -> Iterator[None]:
    """Let SQLite commit without waiting for the disk, for writes that a power cut may take.

    The next ordinary commit syncs these too. Inside a transaction it does nothing.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    connection.ensure_connection()
    sqlite = connection.connection
    sqlite.execute("PRAGMA synchronous=NORMAL")
    try:
        yield
    finally:
        # Django closes a connection that it could not roll back, and the next one starts synced.
        if connection.connection is sqlite:
            sqlite.execute("PRAGMA synchronous=FULL")


def advisory_lock(name: str) -> None:
    """Wait for other transactions that gave this name, and keep them out until this one ends.

    SQLite has one writer anyway.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


def queue_on(threads: Executor, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    """Run `work` on one of these threads, in the caller's context, and release its connection afterwards."""

    def unit_of_work() -> T:
        try:
            return work(*args, **kwargs)
        finally:
            release_connection()

    return threads.submit(contextvars.copy_context().run, unit_of_work)


async def in_thread(threads: Executor, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return await asyncio.wrap_future(queue_on(threads, work, *args, **kwargs))


async def in_db(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return await in_thread(_threads, work, *args, **kwargs)


async def retry_in_db(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Try again through an outage. A commit may succeed unseen, so `work` must be safe to repeat."""
    give_up_at = time.monotonic() + OUTAGE_SECONDS
    while True:
        try:
            return await in_db(work, *args, **kwargs)
        except OUTAGE:
            if time.monotonic() > give_up_at:
                raise
        await asyncio.sleep(RETRY_SECONDS)
