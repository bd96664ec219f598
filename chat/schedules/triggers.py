"""When a schedule runs: by the clock, or after a Cartography sync.

A schedule that goes by the clock is a `PeriodicTask` whose `start_time` is its next run. From then on beat sends the
task every half minute, until a worker claims that due time by moving it on. So a lost message loses no run, and two
beats start one. A crontab would not do: it has no month's end, and skips or repeats an hour when the clocks change.
"""

import asyncio
import logging
import re
from calendar import monthrange
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, partial
from itertools import count
from time import monotonic
from typing import Annotated, Any, Literal, Self, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.text import get_text_list
from django_celery_beat.models import IntervalSchedule, PeriodicTask, PeriodicTasks
from django_celery_beat.schedulers import SCHEDULE_SYNC_MAX_INTERVAL, DatabaseScheduler, ModelEntry
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from chat.runs import ScheduledChat
from chat.schedules.models import ScheduledQuery, Trigger, Workflow
from seizu.core import runtime
from seizu.core.db import OUTAGE, release_connection, single_write, unsynced
from seizu.core.errors import Problem
from seizu.core.storable import Json, to_json
from seizu.core.text import choose_among
from seizu.graph.backend import GraphUnavailable, Limits, Status
from seizu.graph.queries import graph
from seizu.resources.spec import Fault, Spec

T = TypeVar("T")
SyncsSeen = dict[str, list[int]]

SCAN_FIELDS = ("grouptype", "syncedtype", "groupid")
_SCAN_QUERY = (
    "MATCH (s:SyncMetadata) "
    "RETURN s.grouptype AS grouptype, s.syncedtype AS syncedtype, s.groupid AS groupid, s.lastupdated AS lastupdated"
)
_FIRST_LOOK_SECONDS = 3
_RESEND_SECONDS = 30
_ON_TIME = timedelta(seconds=30)
_POSTPONED = timedelta(minutes=10)
logger = logging.getLogger(__name__)

_FIELDS_BY_TYPE = {
    "interval": ("interval_minutes",),
    "hourly": ("interval_hours",),
    "daily": ("days_of_week", "hour"),
    "monthly": ("days_of_month",),
}
_zones = cache(available_timezones)


def _zone(name: str) -> str:
    if name != "UTC" and name not in _zones():
        advice = choose_among(name, sorted(_zones()))
        raise Fault(f"There is no such time zone. {advice if advice.endswith('?') else 'Use one like Europe/Paris.'}")
    return name


def _in_order(days: list[int]) -> list[int]:
    return sorted(set(days))


class Schedule(Spec):
    type: Literal["interval", "hourly", "daily", "monthly"]
    interval_minutes: Annotated[int, Field(ge=1, le=1440)] | None = None
    interval_hours: Annotated[int, Field(ge=1, le=8760)] | None = None
    days_of_week: Annotated[list[Annotated[int, Field(ge=0, le=6)]], AfterValidator(_in_order)] = []
    """0 is Monday."""
    days_of_month: Annotated[list[Annotated[int, Field(ge=1, le=31)]], AfterValidator(_in_order)] = []
    hour: Annotated[int, Field(ge=0, le=23)] | None = None
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        needed = _FIELDS_BY_TYPE[self.type]
        allowed = ["type", "timezone", *needed]
        if self.type == "monthly":
            allowed.append("hour")
        for name, value in self:
            if value in (None, []) and name in needed:
                raise Fault(f"A schedule of type {self.type} needs this; add it.", name)
            if value not in (None, []) and name not in allowed:
                raise Fault(f"A schedule of type {self.type} does not use this; remove it.", name)
        return self


# An AWS account id is often written without quotes.
_Match = Annotated[
    str, StringConstraints(max_length=255), BeforeValidator(lambda value: str(value) if type(value) is int else value)
]


class WatchedScan(Spec):
    grouptype: _Match = ""
    syncedtype: _Match = ""
    groupid: _Match = ""


def check_one_trigger(schedule: Schedule | None, watch_scans: list[WatchedScan]) -> None:
    if not schedule and not watch_scans:
        raise Fault("Say when it runs: give either schedule or watch_scans.", "schedule")
    if schedule and watch_scans:
        raise Fault("Give either schedule or watch_scans, and remove the other.", "watch_scans")


# The calendar


def first_run(schedule: Schedule, now: datetime, last_run: datetime | None = None) -> datetime:
    """Return when a schedule runs that has just been made, changed or turned on."""
    if interval := _interval(schedule):
        return max(now, last_run + interval) if last_run else now
    return next_after(schedule, now)


def following(schedule: Schedule, due: datetime, now: datetime) -> datetime:
    """Return the run after the one that was `due` and is fired `now`. Any others that were missed are dropped."""
    # An interval counts from the due time when it can, so that beat's own delay does not add up.
    is_steady = _interval(schedule) and now - due < _ON_TIME
    return next_after(schedule, due if is_steady else now)


def next_after(schedule: Schedule, moment: datetime) -> datetime:
    """Return the next run, in UTC. A repeated hour is taken the first time, and a skipped one after the jump."""
    if interval := _interval(schedule):
        return moment.astimezone(UTC) + interval
    zone, hour = ZoneInfo(schedule.timezone), time(schedule.hour or 0)
    # From the day before, because a jump can push a late hour past midnight.
    days = (moment.astimezone(zone).date() + timedelta(days=offset) for offset in count(-1))
    runs = (datetime.combine(day, hour, zone).astimezone(UTC) for day in days if _is_chosen(schedule, day))
    return next(run for run in runs if run > moment)


def warnings_about(schedule: Schedule) -> list[str]:
    if not (late := [day for day in schedule.days_of_month if day > 28]):
        return []
    days = get_text_list([str(day) for day in late], "and")
    together = " Days that then fall together run once." if len(late) > 1 or 28 in schedule.days_of_month else ""
    return [f"Not every month has day {days}. A shorter month runs on its last day instead.{together}"]


def _interval(schedule: Schedule) -> timedelta:
    return timedelta(minutes=schedule.interval_minutes or 0, hours=schedule.interval_hours or 0)


def _is_chosen(schedule: Schedule, day: date) -> bool:
    if schedule.type == "daily":
        return day.weekday() in schedule.days_of_week
    last = monthrange(day.year, day.month)[1]
    return any(min(chosen, last) == day.day for chosen in schedule.days_of_month)


# Scans


@dataclass(frozen=True)
class Scans:
    """Cartography's records of its syncs, at one moment."""

    status: Status
    records: list[Json]
    sizes: dict[int, int]
    """How much each sync has written, by its tag."""

    def starting_point(self, watch_scans: Sequence[Json]) -> SyncsSeen:
        """Return what a new watch starts from. The demo graph's records do not count."""
        return {} if self.status.is_demo else dict(self._marks(watch_scans))

    def since(self, seen: SyncsSeen, watch_scans: Sequence[Json]) -> tuple[SyncsSeen, bool]:
        """Add the syncs that have ended to those that a watch has seen, and return whether any of them is news.

        A sync that was taken to have ended, and then wrote more, is news again.
        """
        if self.status.is_demo:
            return seen, False
        oldest = min(seen.values(), default=[0, 0])[0]
        ended = {key: mark for key, mark in self._marks(watch_scans) if self._can_fire(mark[0])}
        changed = {key: mark for key, mark in ended.items() if key not in seen or mark > seen[key]}
        return seen | changed, any(mark[0] >= oldest for mark in changed.values())

    def _can_fire(self, tag: int) -> bool:
        return self.status.has_ended(tag) or (self.status.is_overdue and tag in self.sizes)

    def _marks(self, watch_scans: Sequence[Json]) -> Iterator[tuple[str, list[int]]]:
        """Yield the tag and size of each watched record. A field that a watch leaves empty matches anything."""
        for record in self.records:
            if any(all(watch.get(name) in (None, "", record[name]) for name in SCAN_FIELDS) for watch in watch_scans):
                tag = _number_in(record["lastupdated"])
                yield to_json([record[name] for name in SCAN_FIELDS]), [tag, self.sizes.get(tag, 0)]


def _number_in(tag: str) -> int:
    """Read a tag. Cartography's are whole numbers, and the digits of any other, such as a date, keep its order."""
    return int(re.sub(r"\D", "", re.sub(r"\.0+$", "", tag), flags=re.ASCII)[:30] or 0)


def read_scans(seconds: float = 30) -> Scans | None:
    """Return None while the graph's survey is behind. Raise a `Problem` if the graph does not answer."""

    async def read() -> Scans | None:
        status = await graph().status()
        records, schema = await _scan_records(), await graph().schema()
        has_changed = status.state != "syncing" and (await graph().status()).version != status.version
        if has_changed or not graph().is_surveyed(schema, status):
            return None
        return Scans(status, records, schema.survey.tally.sizes)

    return _within(seconds, read())


def watchable_scans() -> list[Json]:
    """List each watch that would match exactly one kind of record."""
    found = {tuple(record[name] for name in SCAN_FIELDS) for record in _within(30, _scan_records())}
    return [dict(zip(SCAN_FIELDS, values, strict=True)) for values in sorted(found)]


async def _scan_records() -> list[Json]:
    found = await graph().run(_SCAN_QUERY, {}, Limits(rows=0, bytes=0))
    return [{name: "" if value is None else str(value) for name, value in row.items()} for row in found.rows]


def _within(seconds: float, reading: Coroutine[Any, Any, T]) -> T:
    try:
        return runtime.run(asyncio.wait_for(reading, seconds))
    except TimeoutError:
        raise GraphUnavailable(f"The graph did not answer within {seconds:g} s.") from None


# Stored triggers. Call whatever changes one inside a transaction.


def lock_trigger(schedule_id: str) -> Trigger | None:
    """Keep firings out until this transaction ends. Take it before any lock on the schedule's runs."""
    return Trigger.objects.select_for_update().filter(pk=schedule_id).first()


def set_trigger(kind: str, row: ScheduledChat | ScheduledQuery | Workflow) -> None:
    """Bring the trigger in line with a saved schedule. An edit that leaves its timing alone leaves the next run."""
    trigger = lock_trigger(row.pk) or Trigger.objects.create(pk=row.pk, kind=kind)
    if (trigger.schedule, trigger.watch_scans, trigger.enabled) == (row.schedule, row.watch_scans, row.enabled):
        return
    timing = {"schedule": row.schedule, "watch_scans": row.watch_scans, "enabled": row.enabled}
    watching = row.enabled and bool(row.watch_scans)
    trigger.claim(**timing, watching=watching, syncs_seen=None, scan_owed=False, waits_for_progress="")
    if row.enabled and row.schedule:
        _set_next_run(trigger, first_run(Schedule.model_validate(row.schedule), timezone.now(), trigger.fired_at))
    else:
        PeriodicTask.objects.filter(name=row.pk).delete()
    if watching:
        transaction.on_commit(partial(_take_first_look, trigger))


def _take_first_look(trigger: Trigger) -> None:
    """Make a scan count that ends before the next poll. If the graph is away, that poll takes the first look."""
    with suppress(Problem):
        if scans := read_scans(_FIRST_LOOK_SECONDS):
            with single_write():
                trigger.claim(syncs_seen=scans.starting_point(trigger.watch_scans))


def delete_trigger(schedule_id: str) -> None:
    Trigger.objects.filter(pk=schedule_id).delete()
    PeriodicTask.objects.filter(name=schedule_id).delete()


def next_runs(schedule_ids: Iterable[str]) -> dict[str, datetime]:
    """Return when each of these schedules is due, leaving out those that do not go by the clock or are turned off."""
    return dict(PeriodicTask.objects.filter(name__in=schedule_ids).values_list("name", "start_time"))


def claim_due_time(schedule_id: str, now: datetime) -> bool:
    """Move the next run on if it is due, and return whether the caller is to fire it."""
    trigger, due = lock_trigger(schedule_id), next_runs([schedule_id]).get(schedule_id)
    if trigger is None or due is None or due > now:
        return False
    try:
        schedule = Schedule.model_validate(trigger.schedule)
    except ValidationError as error:  # This machine may lack a time zone that another accepted.
        logger.error("Postponed %s, whose schedule cannot be read: %s", trigger, error)
        _set_next_run(trigger, now + _POSTPONED)
        return False
    _set_next_run(trigger, following(schedule, due, now))
    return trigger.claim(fired_at=now)


def count_as_fired(trigger: Trigger) -> None:
    """Note a run that was asked for. An interval counts from the last run, whatever started it."""
    now = timezone.now()
    trigger.claim(fired_at=now, scan_owed=False, waits_for_progress="")
    if trigger.enabled and trigger.schedule:
        _set_next_run(trigger, next_after(Schedule.model_validate(trigger.schedule), now))


def run_again_after_sync(schedule_id: str, status: Status) -> bool:
    """Have another run follow one that met a sync. Return False if none will, because the schedule is turned off."""
    enabled = Trigger.objects.filter(pk=schedule_id, enabled=True)
    return bool(enabled.update(waits_for_progress=status.progress or "none", revision=F("revision") + 1))


def _set_next_run(trigger: Trigger, due: datetime) -> None:
    if PeriodicTask.objects.filter(name=trigger.pk).update(start_time=due):
        # Beat watches one row for changes. Writing that in this transaction would make all firings wait for each other.
        transaction.on_commit(PeriodicTasks.update_changed, robust=True)
        return
    every = {"every": _RESEND_SECONDS, "period": IntervalSchedule.SECONDS}
    PeriodicTask.objects.create(
        name=trigger.pk,
        task="timers.tick",
        args=to_json([trigger.kind, trigger.pk]),
        start_time=due,
        interval=IntervalSchedule.objects.filter(**every).first() or IntervalSchedule.objects.create(**every),
        # One message outlives the wait for the next, so a worker that comes back finds one at once.
        expire_seconds=2 * _RESEND_SECONDS,
    )


# Beat


class _Entry(ModelEntry):  # type: ignore[misc]
    def save(self) -> None:
        """Write only beat's own counts. The library rewrites the whole row, which could undo a worker's claim."""
        counts = {"last_run_at": self.model.last_run_at, "total_run_count": self.model.total_run_count}
        with unsynced(), single_write():
            PeriodicTask.objects.filter(pk=self.model.pk).update(**counts)


class Scheduler(DatabaseScheduler):  # type: ignore[misc]
    Entry = _Entry
    _next_look_at = 0.0
    _loaded_change: datetime | None = None

    def enabled_models_qs(self) -> Any:
        """Load only the tasks that come due before the library next reloads them all."""
        self._loaded_change = PeriodicTasks.last_change()
        horizon = timezone.now() + timedelta(seconds=2 * SCHEDULE_SYNC_MAX_INTERVAL)
        return super().enabled_models_qs().exclude(start_time__gt=horizon).prefetch_related("interval")

    def schedule_changed(self) -> bool:
        """Look for changes once a second at most.

        The library looks several times for each task that it sends, and misses a change whose stamp is not the latest,
        as one from a machine with a slower clock is.
        """
        if monotonic() < self._next_look_at:
            return False
        self._next_look_at = monotonic() + 1
        try:
            return bool(PeriodicTasks.last_change() != self._loaded_change)
        except OUTAGE:
            return False
        finally:
            release_connection()
