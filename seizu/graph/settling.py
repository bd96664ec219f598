"""Whether Neo4j is settled and as of when, and keeping its survey up to date as syncs come and go.

Cartography rewrites the graph in place, and clears flags long before it sets them again. Neo4j is settled once it has
gone unwritten for GRAPH_SETTLE_SECONDS, or a sync's own job says so. A graph that never goes quiet is settled in parts:
each sync stamps all that it writes with one update tag, and has ended when no more is written with that tag.
"""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.core.cache import cache
from django.db.models.functions import Now
from pydantic import TypeAdapter, ValidationError

from seizu.config import config
from seizu.core import runtime
from seizu.core.coordination import run_under_lock
from seizu.core.db import OUTAGE, in_db, single_write
from seizu.core.errors import Problem
from seizu.graph.backend import QueryError, Status
from seizu.graph.models import Activity
from seizu.graph.schema import Schema, Survey, Tally

_TALLY_PERIODS = 3
"""An analysis job writes no tags, so a part must be quiet for longer than the whole."""
_OVERDUE_PERIODS = 72
"""After so many settling times without quiet, alerts stop waiting for it. Nothing is resolved even then."""
_WATCHED_WITHIN = timedelta(minutes=1)
_RECORD_LOOK_SECONDS = 5
_UPDATE_SECONDS = 60
"""How often a process that is in use looks for a newer survey, and for labels that a sync has added."""
_RETRY_SECONDS = 600
"""How long Neo4j is left alone after a scan that it could not finish."""
GRACE_SECONDS = 3
"""How long after a scan of a settled graph has begun a caller waits for it. A small graph is read by then."""
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Observation:
    """One look at Neo4j's version, against what earlier looks saw."""

    version: str
    settled_version: str
    as_of: datetime | None
    syncing_seconds: float | None
    is_vouched: bool

    @property
    def is_settled(self) -> bool:
        return self.version == self.settled_version

    @property
    def is_long_sync(self) -> bool:
        return (self.syncing_seconds or 0) >= _tally_seconds()

    def status(self, survey: Survey) -> Status:
        as_of = self.as_of.timestamp() if self.as_of else None
        if self.is_settled:
            return Status(self.version, "settled", as_of, progress=self.version)
        if self.syncing_seconds is None:
            return Status(self.version, "unknown", as_of)
        tally = survey.tally
        is_vouched = self.is_vouched and survey.version == self.settled_version
        if not is_vouched and (tally.growing is None or not self._was_taken_in_this_sync(tally)):
            return Status(self.version, "syncing", as_of)
        return Status(
            self.version,
            "syncing",
            as_of,
            ended_tags=frozenset(tally.sizes).difference(() if is_vouched else tally.growing or ()),
            is_vouched=is_vouched,
            is_overdue=tally.overtaken or self.syncing_seconds >= _OVERDUE_PERIODS * config.GRAPH_SETTLE_SECONDS,
            progress=str(tally.at),
        )

    def compare(self, earlier: Tally, later: Tally) -> Tally:
        """Tell from two tallies of a graph that is being written which syncs are still at work."""
        if self.syncing_seconds is None or not earlier.at:
            return later
        if not self.is_long_sync or later.at - earlier.at < _tally_seconds():
            return earlier
        growing = [tag for tag, size in later.sizes.items() if size > earlier.sizes.get(tag, 0)]
        overwritten = any(later.sizes.get(tag, 0) < earlier.sizes[tag] for tag in earlier.growing or ())
        overtaken = self._was_taken_in_this_sync(earlier) and (earlier.overtaken or overwritten)
        return Tally(later.sizes, later.at, growing, overtaken)

    def _was_taken_in_this_sync(self, tally: Tally) -> bool:
        return time.time() - tally.at <= (self.syncing_seconds or 0)


def _tally_seconds() -> float:
    return _TALLY_PERIODS * config.GRAPH_SETTLE_SECONDS


def _record_look(graph: str, version: str) -> Observation:
    """Record that Neo4j is at this version."""
    seen, now = _activity(graph, version)
    period = timedelta(seconds=config.GRAPH_SETTLE_SECONDS)
    changes: dict[str, Any] = {}
    if version != seen.version:
        # A write that fell while nobody watched may be days old.
        was_watched = now - seen.looked_at <= max(period, _WATCHED_WITHIN)
        since = (seen.syncing_since or now) if was_watched else None
        changes = {"version": version, "written_at": now, "syncing_since": since}
    elif version != seen.settled_version and now - seen.written_at >= period:
        changes = {"settled_version": version, "as_of": seen.written_at, "syncing_since": None, "vouched_at": None}
    if changes or (now - seen.looked_at).total_seconds() >= _RECORD_LOOK_SECONDS:
        with single_write():
            Activity.objects.filter(pk=graph, version=seen.version).update(looked_at=now, **changes)
    for name, value in changes.items():
        setattr(seen, name, value)
    return Observation(
        version,
        settled_version=seen.settled_version,
        as_of=seen.as_of,
        syncing_seconds=(now - seen.syncing_since).total_seconds() if seen.syncing_since else None,
        is_vouched=seen.vouched_at is not None and (now - seen.vouched_at).total_seconds() < _tally_seconds(),
    )


def _record_sync_end(graph: str, version: str) -> Observation:
    """Record that a sync's own job says it has ended, with Neo4j at this version."""
    seen, now = _activity(graph, version)
    written_at = seen.written_at if version == seen.version else now
    times = {"written_at": written_at, "as_of": written_at, "looked_at": now, "vouched_at": now, "syncing_since": None}
    with single_write():
        Activity.objects.filter(pk=graph).update(version=version, settled_version=version, **times)
    return Observation(version, settled_version=version, as_of=written_at, syncing_seconds=None, is_vouched=True)


def _activity(graph: str, version: str) -> tuple[Activity, datetime]:
    first_look = {"version": version, "looked_at": Now(), "written_at": Now()}
    with_clock = Activity.objects.annotate(now=Now())
    if (seen := with_clock.filter(pk=graph).first()) is None:
        Activity.objects.get_or_create(pk=graph, defaults=first_look)
        seen = with_clock.get(pk=graph)
    return seen, seen.now


class Surveyor(ABC):
    """Keeps a graph's schema and status at hand. One process scans after each sync, and the others read its survey."""

    def __init__(self, name: str) -> None:
        self._name, self._key = name, f"graph-survey:{name}"
        self._schema: Schema | None = None
        self._seen: Observation | None = None
        self._opening = asyncio.Lock()
        self._update: asyncio.Task[None] | None = None
        self._next_update = self._next_scan = self._next_record = self._grace_ends = 0.0

    @abstractmethod
    async def _version(self) -> str:
        """Return text that changes with every write."""

    @abstractmethod
    async def _outline(self) -> Survey:
        """Read the names and counts, which cost no scan."""

    @abstractmethod
    async def _scan(self) -> Survey: ...

    async def schema(self) -> Schema:
        known = self._schema or await self._open()
        if time.monotonic() >= self._next_update:
            self._start_update()
        if not known.survey.complete:
            await self._wait_briefly()
        return self._schema or known

    async def status(self) -> Status:
        seen = await self._observe()
        known = (self._schema or await self._open()).survey
        if known.version != seen.version:
            if seen.syncing_seconds is None:
                self._start_update()
                await self._wait_briefly()
            else:
                await self._adopt_stored()
        return seen.status(self._schema.survey if self._schema else known)

    async def status_in_use(self) -> Status:
        return await self.status()

    async def refresh(self) -> None:
        """Scan if that is due, and wait for it."""
        if self._update:
            await asyncio.wait([self._update])
        await asyncio.shield(self._start_update())

    async def settle(self) -> None:
        self._seen = await in_db(_record_sync_end, self._name, await self._version())
        self._next_scan = 0
        await asyncio.shield(runtime.spawn(self._scan_under_lock(self._seen)))

    async def _observe(self) -> Observation:
        version, seen = await self._version(), self._seen
        if not (seen and seen.is_settled and seen.version == version and time.monotonic() < self._next_record):
            self._seen = seen = await in_db(_record_look, self._name, version)
            self._next_record = time.monotonic() + _RECORD_LOOK_SECONDS
        return seen

    async def _open(self) -> Schema:
        async with self._opening:
            await self._adopt_stored()
            if self._schema is None:
                outline = Schema(await self._outline())
                self._schema = self._schema or outline
            return self._schema

    def _start_update(self) -> asyncio.Task[None]:
        if self._update is None or self._update.done():
            self._update, self._grace_ends = runtime.spawn(self._catch_up()), time.monotonic() + GRACE_SECONDS
        return self._update

    async def _wait_briefly(self) -> None:
        if self._update and (grace := self._grace_ends - time.monotonic()) > 0:
            await asyncio.wait([self._update], timeout=grace)

    async def _catch_up(self) -> None:
        try:
            seen = await self._observe()
            await self._adopt_stored()
            if not (self._schema and self._schema.survey.complete):
                self._schema = Schema(await self._outline())
            if time.monotonic() >= self._next_scan and await self._is_due(seen):
                await self._scan_under_lock(seen)
        except Problem as problem:
            logger.warning("The graph's schema could not be read: %s", problem.message)
        finally:
            self._next_update = time.monotonic() + min(_UPDATE_SECONDS, config.GRAPH_SCHEMA_REFRESH_SECONDS)

    async def _is_due(self, seen: Observation) -> bool:
        if self._schema is None or not (known := self._schema.survey).complete:
            return True
        age = time.time() - known.read_at
        if age > config.GRAPH_SCHEMA_REFRESH_SECONDS:
            return True
        if known.version == seen.version:
            return False
        if seen.syncing_seconds is None:
            return True
        if seen.is_long_sync and time.time() - known.tally.at >= _tally_seconds():
            return True
        if age <= _UPDATE_SECONDS:
            return False
        now = await self._outline()
        return (
            now.labels.keys() != known.labels.keys() or now.relationship_types.keys() != known.relationship_types.keys()
        )

    async def _scan_under_lock(self, seen: Observation) -> None:
        try:
            await run_under_lock(self._key, lambda: self._scan_and_store(seen))
        except QueryError:
            self._next_scan = time.monotonic() + _RETRY_SECONDS
            raise

    async def _scan_and_store(self, seen: Observation) -> None:
        await self._adopt_stored()  # The lock's last holder may have just finished.
        if not (seen.is_settled and seen.is_vouched):
            seen = await self._observe()
        if not await self._is_due(seen):
            return
        survey = await self._scan()
        tally = seen.compare(self._schema.survey.tally, survey.tally) if self._schema else survey.tally
        self._schema = Schema(survey := replace(survey, version=seen.version, tally=tally))
        with suppress(*OUTAGE):
            await in_db(self._store, survey)

    async def _adopt_stored(self) -> None:
        with suppress(*OUTAGE, ValidationError):
            if (stored := await in_db(self._load, self._read_at())) and stored.read_at > self._read_at():
                self._schema = Schema(stored)

    def _read_at(self) -> float:
        return self._schema.survey.read_at if self._schema and self._schema.survey.complete else 0

    def _store(self, survey: Survey) -> None:
        text = TypeAdapter(Survey).dump_json(survey)
        cache.set_many({self._key: text, f"{self._key}:at": survey.read_at}, timeout=None)

    def _load(self, newer_than: float) -> Survey | None:
        text = cache.get(self._key) if cache.get(f"{self._key}:at", 0) > newer_than else None
        return TypeAdapter(Survey).validate_json(text) if text else None
