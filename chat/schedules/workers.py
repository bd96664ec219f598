"""What scheduled queries and workflows share: a worker claims a run, and does it as the schedule's last editor."""

import logging
import time
from collections.abc import Coroutine
from concurrent.futures import wait
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from chat.runs import Run, RunStatus
from chat.schedules.models import ScheduledQuery, Workflow
from chat.schedules.runs import Schedules
from chat.schedules.triggers import lock_trigger, next_runs
from chat.turns import leases
from seizu.accounts import lapse
from seizu.accounts.audit import SYSTEM, Actor, audit
from seizu.accounts.roles import permissions_of, require
from seizu.config import config
from seizu.core import runtime
from seizu.core.coordination import offer_task
from seizu.core.db import OUTAGE, release_connection, single_write, unsynced
from seizu.core.errors import Conflict, Problem
from seizu.core.storable import Json, storable_text
from seizu.graph.backend import QueryTimeout
from seizu.graph.fair_queue import Asker, asker, asking
from seizu.resources.registry import Action, NoArguments, Who
from seizu.resources.spec import S

T = TypeVar("T")
M = TypeVar("M", ScheduledQuery, Workflow)

CUT = "cut"
"""The `stop_reason` of a run that may have missed new findings."""
_RUNS_KEPT = 500
_RENEW_SECONDS = 3
# Longer than a turn's lease. One sync starts many runs at once, and their results can keep a worker busy for long.
_LOST_AFTER = timedelta(seconds=90)
_OFFER_AGAIN_AFTER = timedelta(seconds=5)
logger = logging.getLogger(__name__)

_under_way: dict[object, tuple["WorkerSchedules[Any, Any]", str]] = {}
"""The runs that this process has claimed or is about to."""


class WorkerSchedules(Schedules[M, S]):
    listed = ("name", "description", "enabled", "next_run_at", "last_run")
    fact_types = {"runs_as": str, "next_run_at": datetime | None, "last_run": Json | None}

    def __init__(self) -> None:
        description = f"Run a {self.label} now, with its actions."
        self.run_action = Action("run", description, self.run_on_request, self._describe_request, status=202)
        self.actions = (self.run_action,)

    # What each kind supplies

    def work(self, row: M, run: Run) -> None:
        """Do a claimed run, and end it with `finish` and `report`. A `Problem` fails it."""
        raise NotImplementedError

    def announce(self, row: M, run: Run) -> None:
        """Tell of a run that has just ended, in the same transaction."""
        raise NotImplementedError

    # As a resource

    def check(self, who: Who, row: M, spec: S) -> None:
        require(who.held, "query:execute")
        row.by_operator = who.user_id is None

    def consequence(self, row: M) -> str:
        return f"It will run unattended, with your permissions. {self._sent_to(row)}".strip()

    def standing(self, row: M) -> str:
        return f"It runs as whoever edited it last, who is now {runs_as(row)}."

    def facts(self, row: M) -> Json:
        """Give nothing from the graph, since a viewer reads these."""
        run = self.runs_of(row.pk).exclude(status=RunStatus.SKIPPED).first()
        due = next_runs([row.pk]).get(row.pk) if self.is_on() else None
        return {
            "runs_as": runs_as(row),
            "next_run_at": due and due.isoformat(),
            "last_run": run and {"run_id": run.pk, "status": run.status, "created_at": run.created_at.isoformat()},
        }

    def run_on_request(self, who: Who, row: M, arguments: NoArguments) -> M:
        require(who.held, "query:execute")
        if not self.is_on():
            message = f"{self.plural_label.capitalize()} are turned off by SCHEDULED_QUERIES_ENABLED."
            raise Conflict(message, code="turned_off")
        self.run_now(who.actor, row.pk)
        return row

    def _describe_request(self, row: M, _: NoArguments) -> str:
        return f"Run the {self.label} “{row.name}” now, as {runs_as(row)}. {self._sent_to(row)}".strip()

    def _sent_to(self, row: M) -> str:
        names = self.destinations_of(row)
        return f"Its rows are sent to {', '.join(names)}." if names else ""

    # A run's life

    def is_on(self) -> bool:
        return config.SCHEDULED_QUERIES_ENABLED

    def begin(self, actor: Actor, row: M, run: Run) -> None:
        transaction.on_commit(partial(self._offer, run.pk))
        if run.cause == "manual":
            audit(actor, f"{self.noun}.run_now", row.name, id=row.pk, run=run.pk)

    def _offer(self, run_id: str) -> None:
        offer_task(f"{self.name}.run", run_id)

    def execute(self, run_id: str) -> None:
        """Claim a queued run, and take it to its end. A process that is shutting down leaves it to the sweeper."""
        _under_way[mark := object()] = self, run_id
        try:
            if leases.Runner.accepting:
                self._execute(run_id)
        finally:
            del _under_way[mark]

    def _execute(self, run_id: str) -> None:
        queued = Run.objects.filter(pk=run_id, status=RunStatus.QUEUED)
        with single_write():
            if not queued.update(status=RunStatus.RUNNING, lease_at=Now()):
                return
        run = Run.objects.filter(pk=run_id).first()
        if run is None or (row := self._row_of(run)) is None:
            return
        try:
            with asking(Asker(row.updated_by_id)):
                self.work(row, run)
        except Problem as problem:
            self._fail(row, run_id, storable_text(problem.message[:2000]), retry=may_pass(problem))
        except OUTAGE:
            raise
        except Exception:
            logger.exception("Run %s of a %s failed", run_id, self.label)
            self._fail(row, run_id, "Seizu could not run it. The worker's log has the cause.")

    def sweep(self) -> None:
        """Offer again the runs that the queue lost, and fail those whose worker died."""
        runs = Run.objects.filter(kind=self.kind)
        for run in list(runs.filter(status=RunStatus.QUEUED, created_at__lt=timezone.now() - _OFFER_AGAIN_AFTER)):
            self._offer(run.pk)
        is_lost = leases.lease_is_stale() & Q(lease_at__lt=Now() - _LOST_AFTER)
        for run in list(runs.filter(is_lost, status=RunStatus.RUNNING)):
            self.give_up(run, is_lost)

    def give_up(self, run: Run, *only_if: Q) -> None:
        if row := self._row_of(run):
            self._fail(row, run.pk, "The worker stopped during the run.", *only_if, retry=True)

    def _row_of(self, run: Run) -> M | None:
        return self.model.objects.select_related("updated_by").filter(pk=run.schedule_id).first()

    @transaction.atomic
    def _fail(self, row: M, run_id: str, error: str, *only_if: Q, retry: bool = False) -> None:
        """Fail a run. It is loaded afresh, since an ending that was rolled back may have changed the caller's copy."""
        lock_trigger(row.pk)
        run = Run.objects.select_for_update().filter(pk=run_id).first()
        if run and self.finish(row, run, RunStatus.FAILURE, *only_if, retry=retry, error=error):
            self.report(row, run)

    def finish(self, row: M, run: Run, status: RunStatus, *only_if: Q, retry: bool = False, **ending: Any) -> bool:
        lock_trigger(row.pk)
        if retry and row.enabled and run.has_only_read:
            ending |= run.with_a_retry()
        return run.finish(status, *only_if, version=row.version, ran_as=runs_as(row), **ending)

    def report(self, row: M, run: Run) -> None:
        """Act on a run that has just ended, audit it, and drop the oldest runs."""
        if not run.waited:
            self.announce(row, run)
        run.save(update_fields=["notes", "thread_id", "waited"])
        actor = Actor.of(row.updated_by, "system") if row.updated_by else SYSTEM
        details: Json = {"id": row.pk, "version": row.version, "run": run.pk, "rows": run.row_count}
        outcome = "ok" if run.status == RunStatus.SUCCESS else run.status
        audit(actor, f"{self.noun}.run", row.name, outcome=outcome, error=run.error, **details)
        runs = self.runs_of(row.pk)
        if surplus := list(runs.values_list("pk", flat=True)[_RUNS_KEPT : _RUNS_KEPT + 1]):
            runs.filter(pk__lte=surplus[0]).delete()

    def ended_differently(self, run: Run) -> bool:
        """Say whether the last run had another status or error. One that fails every minute thus says so once.

        One whose result is cut says so again each day, since its silence would pass for having found nothing new.
        """
        reported = self.runs_of(run.schedule_id).filter(waited=False).exclude(status=RunStatus.SKIPPED)
        before = reported.exclude(pk=run.pk).first() or Run(status=RunStatus.SUCCESS)
        if run.stop_reason == CUT and before.created_at.date() != run.created_at.date():
            return True
        return (run.status, run.error, run.stop_reason) != (before.status, before.error, before.stop_reason)


def may_pass(problem: Problem) -> bool:
    """A query that ran out of time may only have met a busy moment."""
    return problem.status >= 500 or problem.code == QueryTimeout.code


def drain(give_up_at: float) -> None:
    """Let this process's runs end, and then give up the rest, so that their retries need not wait out a lease."""
    while _under_way and time.monotonic() < give_up_at:
        time.sleep(0.05)
    with suppress(*OUTAGE):
        for schedules, run_id in list(_under_way.values()):
            if run := Run.objects.filter(pk=run_id, status=RunStatus.RUNNING).first():
                schedules.give_up(run)


def runs_as(row: ScheduledQuery | Workflow) -> str:
    if row.updated_by:
        return row.updated_by.username
    return "the operator" if row.by_operator else "a deleted user"


def check_editor(row: ScheduledQuery | Workflow) -> None:
    if not row.by_operator and "query:execute" not in permissions_of(row.updated_by_id):
        why = lapse.explain(row.updated_by_id) or "They are now inactive or lack query:execute."
        raise Problem(f"It runs as {runs_as(row)}, who edited it last. {why} Change any field of it to make it yours.")


def wait_with_lease(run_id: str, work: Coroutine[Any, Any, T], seconds: float) -> T:
    """Wait for work, and renew the run's lease from this thread, since large results keep the shared ones busy.

    Time spent in the graph's queue does not count towards `seconds`.
    """
    release_connection()
    working, left = runtime.submit(work), seconds
    while wait([working], _RENEW_SECONDS).not_done:
        if not asker().queued:
            left -= _RENEW_SECONDS
        if left <= 0 and working.cancel():
            raise Problem(f"The run went past its limit of {seconds:g} s.")
        with suppress(*OUTAGE), unsynced(), single_write():
            Run.objects.filter(pk=run_id).update(lease_at=Now())
        release_connection()
    return working.result()
