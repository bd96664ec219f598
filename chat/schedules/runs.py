"""The life cycle that scheduled chats, scheduled queries and workflows share.

The clock, a scan or a person fires a schedule. With its trigger locked, that makes a run, which is skipped if another
is under way and else begins its work. Whoever ends the work calls `Run.finish`, and queues the run's deliveries in the
same transaction. A run that fails for a reason that may pass, and has had no effect, is made up for by another.
"""

import logging
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from chat.runs import UNDER_WAY, Kind, Run, RunStatus, ScheduledChat
from chat.schedules import triggers
from chat.schedules.models import ScheduledQuery, Subscription, Trigger, Workflow
from seizu.accounts.audit import SYSTEM, Actor
from seizu.core.db import OUTAGE, single_write
from seizu.core.errors import NotFound
from seizu.core.storable import Json
from seizu.delivery import outbox
from seizu.delivery.models import Destination
from seizu.resources.registry import Resource, Who
from seizu.resources.spec import S

M = TypeVar("M", ScheduledChat, ScheduledQuery, Workflow)

_SHOWN = ("status", "cause", "version", "error", "created_at", "ended_at", "retry_at")
logger = logging.getLogger(__name__)


class Schedules(Resource[M, S]):
    """A resource whose rows run unattended."""

    kind: Kind

    # What each kind supplies

    def is_on(self) -> bool:
        """Return whether this server runs schedules of this kind."""
        raise NotImplementedError

    def destinations_of(self, row: M) -> list[str]:
        raise NotImplementedError

    def begin(self, actor: Actor, row: M, run: Run) -> None:
        """Start a queued run's work, so that a worker takes it up once this transaction commits."""
        raise NotImplementedError

    def run_details(self, run: Run) -> Json:
        """Return what the API shows of a run besides the common fields."""
        raise NotImplementedError

    # Saving and deleting

    def after_save(self, who: Who, row: M, spec: S) -> None:
        triggers.set_trigger(self.kind, row)
        subscriber = {self.kind.value: row}
        Subscription.objects.filter(**subscriber).delete()
        for destination in Destination.objects.filter(name__in=self.destinations_of(row)):
            Subscription.objects.create(destination=destination, **subscriber)

    def before_delete(self, who: Who, row: M) -> None:
        triggers.delete_trigger(row.pk)
        runs = Run.objects.filter(kind=self.kind, schedule_id=row.pk)
        sources = [source for run in runs.only("kind", "activities") for source in run.sources]
        # The runs go first. That waits for one that is ending, whose deliveries must go too.
        runs.delete()
        outbox.forget(sources)

    # Firing

    @transaction.atomic
    def fire_if_due(self, schedule_id: str, now: datetime) -> None:
        if self.is_on() and triggers.claim_due_time(schedule_id, now):
            self._fire(schedule_id, "clock")

    def fire_if_scanned(self, trigger: Trigger, scans: triggers.Scans) -> None:
        """Fire for a sync that is news, or to make up for a run that may have read the graph too early."""
        if trigger.syncs_seen is None:
            seen, is_news = scans.starting_point(trigger.watch_scans), False
        else:
            seen, is_news = scans.since(trigger.syncs_seen, trigger.watch_scans)
        progress, was_owed = scans.status.progress, trigger.scan_owed
        has_progressed = trigger.waits_for_progress and progress not in ("", trigger.waits_for_progress)
        if is_news or has_progressed or (was_owed and progress):
            with transaction.atomic():
                if not trigger.claim(syncs_seen=seen, scan_owed=False, waits_for_progress="", fired_at=timezone.now()):
                    return
                # A scan that came during a run is offered until it starts one. Only its first skip is recorded.
                if not self._fire(trigger.pk, "scan", record_skip=not was_owed):
                    trigger.claim(scan_owed=True)
        elif seen != trigger.syncs_seen:
            with single_write():
                trigger.claim(syncs_seen=seen)

    @transaction.atomic
    def fire_after_another(self, schedule_id: str) -> None:
        """Fire because a workflow that names this schedule has ended, unless this one is turned off."""
        trigger = triggers.lock_trigger(schedule_id)
        if trigger and trigger.enabled:
            self._fire(schedule_id, "workflow")

    @transaction.atomic
    def fire_again(self, failed: Run) -> None:
        """Make up for a run that failed, unless another has begun since or the schedule has been turned off."""
        trigger = triggers.lock_trigger(failed.schedule_id)
        owed = Run.objects.filter(pk=failed.pk, retry_at__isnull=False)
        if trigger and trigger.enabled and owed.exists():
            self._fire(failed.schedule_id, "retry", record_skip=False)
        owed.update(retry_at=None)

    def _fire(self, schedule_id: str, cause: str, *, record_skip: bool = True) -> bool:
        """Start a run, and return False if one is under way. The claim stands if this fails, so nothing repeats it."""
        try:
            with transaction.atomic():
                row = self.model.objects.get(pk=schedule_id)
                run = Run(kind=self.kind, schedule_id=schedule_id, cause=cause)
                if self.run_under_way(schedule_id):
                    if record_skip:
                        self.skip(SYSTEM, row, run)
                    return False
                self._start(SYSTEM, row, run)
        except OUTAGE:
            raise
        except Exception:
            logger.exception("Could not fire %s %s", self.label, schedule_id)
        return True

    @transaction.atomic
    def run_now(self, actor: Actor, schedule_id: str, key: str = "") -> Run:
        """Run a schedule, even a disabled one. Without an idempotency key, a run under way answers for the request."""
        trigger, row = triggers.lock_trigger(schedule_id), self.model.objects.filter(pk=schedule_id).first()
        if trigger is None or row is None:
            raise NotFound(f"This {self.label} has just been deleted.")
        under_way = self.run_under_way(schedule_id)
        if existing := self.runs_of(schedule_id).filter(idempotency_key=key).first() if key else under_way:
            return existing
        run = Run(kind=self.kind, schedule_id=schedule_id, cause="manual", idempotency_key=key)
        if under_way:
            self.skip(actor, row, run)
        else:
            self._start(actor, row, run)
            triggers.count_as_fired(trigger)
        return run

    def _start(self, actor: Actor, row: M, run: Run) -> None:
        if failed := self.runs_of(row.pk).filter(retry_at__isnull=False).first():
            run.attempt = failed.attempt + 1
            Run.objects.filter(pk=failed.pk).update(retry_at=None)
        run.save(force_insert=True)
        self.begin(actor, row, run)

    def skip(self, actor: Actor, row: M, run: Run) -> None:
        run.status, run.stop_reason, run.ended_at = RunStatus.SKIPPED, "run_in_progress", timezone.now()
        run.save(force_insert=True)

    # Reading runs

    def runs_of(self, schedule_id: str) -> QuerySet[Run]:
        """Return a schedule's runs, newest first."""
        return Run.objects.filter(kind=self.kind, schedule_id=schedule_id).defer("tables_json").order_by("-pk")

    def run_under_way(self, schedule_id: str) -> Run | None:
        return self.runs_of(schedule_id).filter(status__in=UNDER_WAY).first()

    def show_runs(self, runs: Sequence[Run]) -> list[Json]:
        deliveries = outbox.deliveries_of(source for run in runs for source in run.sources)
        return [
            {
                "run_id": run.pk,
                **{name: getattr(run, name) for name in _SHOWN},
                **self.run_details(run),
                "deliveries": [delivery for source in run.sources for delivery in deliveries[source]],
            }
            for run in runs
        ]


def retry_due(kinds: Mapping[str, Schedules[Any, Any]], now: datetime) -> None:
    due = Run.objects.filter(retry_at__lte=now, kind__in=[kind for kind in kinds if kinds[kind].is_on()])
    for failed in list(due.only("kind", "schedule_id").order_by("retry_at")):
        kinds[failed.kind].fire_again(failed)


def fire_on_scans(kinds: Mapping[str, Schedules[Any, Any]]) -> None:
    """Look at the graph once for all watches. If it does not answer, raise a `Problem`: the next poll will do."""
    waiting = Q(watching=True) | Q(scan_owed=True) | ~Q(waits_for_progress="")
    # The triggers are read first: with a graph older than its trigger, a slow poll would see a change backwards.
    watches = list(Trigger.objects.filter(waiting, kind__in=[kind for kind in kinds if kinds[kind].is_on()]))
    if watches and (scans := triggers.read_scans()):
        for trigger in watches:
            kinds[trigger.kind].fire_if_scanned(trigger, scans)
