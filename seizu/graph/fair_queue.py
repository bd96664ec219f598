"""The one queue in front of a process's graph, and the results that it keeps for report panels.

People go before unattended work, which never has more than half of the slots. Among either, the next slot goes to the
user who holds the fewest, and neither one user nor the report panels hold all. Identical work shares one run, which
ends when the last of those who wait for it has gone. Everything here runs on the runtime loop.
"""

import asyncio
import time
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any, TypeVar

from seizu.config import config
from seizu.core.errors import Problem
from seizu.core.storable import to_json
from seizu.core.threads import client_gone
from seizu.graph.backend import GraphUnavailable, Rows

T = TypeVar("T")

MOST_WAITING_A_USER = 250
_STARVED_SECONDS = 5
_KEPT_BYTES = 20_000_000
_KEPT_RESULTS = 5000
_KEPT_SECONDS = 3600
"""A result's warnings give the age of the data in days."""


@dataclass(eq=False)
class Asker:
    """Whom some work on the graph is for."""

    user: Hashable
    is_waiting_in_person: bool = False
    reuses: Hashable = None
    """Set for a panel, which may be given a result that was kept for an asker with an equal value."""
    queued: int = 0
    """How many of its queries are waiting for a slot."""


_SEIZU_ITSELF = Asker("seizu")
_asker: ContextVar[Asker] = ContextVar("asker", default=_SEIZU_ITSELF)
_has_slot: ContextVar[bool] = ContextVar("has_slot", default=False)


def asker() -> Asker:
    return _asker.get()


@contextmanager
def asking(who: Asker) -> Iterator[None]:
    token = _asker.set(who)
    try:
        yield
    finally:
        _asker.reset(token)


class GraphBusy(GraphUnavailable):
    code = "graph_busy"
    HEADERS = {"Retry-After": "5"}

    def __init__(self, why: str) -> None:
        super().__init__(f"The graph is busy: {why}. Try again in a moment.", headers=self.HEADERS)


@dataclass(eq=False)
class _Job:
    work: Callable[[], Awaitable[Any]]
    context: Context = field(default_factory=copy_context)
    askers: list[Asker] = field(default_factory=list)
    queued_at: float = field(default_factory=time.monotonic)
    started: asyncio.Future[asyncio.Task[Any]] = field(default_factory=asyncio.Future)


class FairQueue:
    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._most_a_user = max(slots - max(slots // 4, 1), 1)
        self._most_unattended = max(slots // 2, 1)
        self._jobs: dict[Hashable, _Job] = {}
        """Those that somebody waits for, oldest first."""
        self._holders: dict[asyncio.Task[Any], Asker] = {}
        self._served_at: dict[Hashable, float] = {}

    async def run(self, work: Callable[[], Awaitable[T]], key: Hashable = None) -> T:
        """Do the work in a slot, or share that of others who gave this key. Work within it needs no other slot."""
        if _has_slot.get():
            return await work()
        who, key = asker(), key or object()
        if who.is_waiting_in_person and self._awaited_by(who.user) >= MOST_WAITING_A_USER:
            raise GraphBusy(f"{MOST_WAITING_A_USER} of your queries are waiting already")
        job = self._jobs.setdefault(key, _Job(work))
        job.askers.append(who)
        try:
            result: T = await _while_wanted(await self._start_of(job, who))
            return result
        finally:
            job.askers.remove(who)
            if not job.askers:
                del self._jobs[key]
                if job.started.done():
                    job.started.result().cancel()

    def _awaited_by(self, user: Hashable) -> int:
        return sum(who.user == user and who.is_waiting_in_person for job in self._jobs.values() for who in job.askers)

    async def _start_of(self, job: _Job, who: Asker) -> asyncio.Task[Any]:
        self._fill_slots()
        seconds = config.QUERY_WAIT_SECONDS if who.is_waiting_in_person else 0
        who.queued += 1
        try:
            async with asyncio.timeout(seconds or None):
                return await _while_wanted(job.started)
        except TimeoutError:
            raise GraphBusy(f"this query waited {seconds:g} s for its turn, and was not run") from None
        finally:
            who.queued -= 1

    def _fill_slots(self) -> None:
        while len(self._holders) < self._slots and (chosen := self._next()):
            job, who = chosen
            task = asyncio.create_task(_in_a_slot(job.work), context=job.context)
            self._holders[task], self._served_at[who.user] = who, time.monotonic()
            task.add_done_callback(self._release)
            job.started.set_result(task)

    def _release(self, task: asyncio.Task[Any]) -> None:
        del self._holders[task]
        if not task.cancelled():
            task.exception()  # It may have failed just as its last asker left.
        self._fill_slots()

    def _next(self) -> tuple[_Job, Asker] | None:
        """Choose a job, and which of its askers it counts against."""
        held = Counter(who.user for who in self._holders.values())
        unattended = sum(not who.is_waiting_in_person for who in self._holders.values())
        panels = sum(bool(who.reuses) for who in self._holders.values())
        starved_if_before = time.monotonic() - _STARVED_SECONDS

        def may_start(who: Asker) -> bool:
            has_room = who.is_waiting_in_person or unattended < self._most_unattended
            # A report's readers are many users, and would otherwise take every slot between them.
            return has_room and max(held[who.user], panels if who.reuses else 0) < self._most_a_user

        def precedence(candidate: tuple[_Job, Asker]) -> tuple[bool, bool, int, float]:
            job, who = candidate
            # People who keep the graph busy all day must not keep every alert from running.
            is_starved = not who.is_waiting_in_person and not unattended and job.queued_at < starved_if_before
            return not is_starved, not who.is_waiting_in_person, held[who.user], self._served_at.get(who.user, 0)

        waiting = (job for job in self._jobs.values() if not job.started.done())
        return min(
            ((job, who) for job in waiting for who in job.askers if may_start(who)), key=precedence, default=None
        )


async def _in_a_slot(work: Callable[[], Awaitable[T]]) -> T:
    _has_slot.set(True)
    return await work()


async def _while_wanted(shared: asyncio.Future[T]) -> T:
    """Wait for a future that others may wait for too, unless this request's client goes away."""
    if not shared.done():
        either: list[asyncio.Future[Any]] = [shared]
        if client := client_gone.get():
            either.append(asyncio.wrap_future(client))
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if not shared.done():
        raise Problem("The client went away, so the query was ended.", code="client_gone", status=499)
    return shared.result()


class KeptResults:
    """The most recently used results of one state of the graph."""

    def __init__(self) -> None:
        self._state: Hashable = None
        self._results: OrderedDict[Hashable, tuple[Rows, int, float]] = OrderedDict()
        self._bytes = 0

    def get(self, state: Hashable, key: Hashable) -> Rows | None:
        if state != self._state:
            self._state, self._bytes = state, 0
            self._results.clear()
        if key not in self._results:
            return None
        self._results.move_to_end(key)
        rows, _, kept_at = self._results[key]
        return rows if time.monotonic() - kept_at < _KEPT_SECONDS else None

    def keep(self, state: Hashable, key: Hashable, rows: Rows) -> None:
        if state != self._state or self.get(state, key):
            return
        if key in self._results:
            self._bytes -= self._results.pop(key)[1]
        size = len(to_json(rows.as_json())) + len(str(key))
        self._results[key] = rows, size, time.monotonic()
        self._bytes += size
        while self._bytes > _KEPT_BYTES or len(self._results) > _KEPT_RESULTS:
            self._bytes -= self._results.popitem(last=False)[1][1]
