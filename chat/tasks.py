"""Chat's Celery tasks: running turns, steps and schedules, and the periodic upkeep."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from celery import shared_task
from django.db import transaction
from django.utils import timezone

from chat.files.attachments import remove_abandoned
from chat.models import Event, Session, Turn
from chat.schedules import runs, watches
from chat.schedules.chats import SCHEDULED_CHATS
from chat.schedules.queries import SCHEDULED_QUERIES
from chat.schedules.workflows import WORKFLOWS
from chat.sessions.actions import finish_deletions, retire_idle
from chat.sessions.search import catch_up
from chat.turns.leases import Runner, reap
from chat.turns.run import claim_and_run
from chat.turns.start import hand_off_waiting
from chat.turns.steps import claim_and_run_step
from plugins.builtin.sandbox import OUTSIDE_CHAT
from plugins.sandbox.models import Memo, SandboxRecord
from plugins.sandbox.sessions import choose_backend, discard, forget_sandbox
from seizu.config import config
from seizu.core import runtime
from seizu.core.coordination import LockBusy, background_work, holding_lock
from seizu.core.errors import Problem
from seizu.core.lanes import Lane

SCHEDULES: dict[str, runs.Schedules[Any, Any]] = {
    each.kind: each for each in (SCHEDULED_CHATS, SCHEDULED_QUERIES, WORKFLOWS)
}
_LOGS_A_SWEEP = 500
_INDEX_BATCHES_A_RUN = 100
_UNCLAIMED_SANDBOX_SECONDS = 600  # A sandbox is made before its row is written.
_IDLE_SANDBOX_OUTSIDE_CHAT = timedelta(days=1)
logger = logging.getLogger(__name__)

# One firing at a time, or a person's write would wait behind those of all the schedules that fell due together.
_firings = Lane(lambda: 1)
_chats = Lane(lambda: config.CHAT_SCHEDULE_MAX_RUNNING, one_in=4)
_queries, _watches = Lane(lambda: 8), Lane(lambda: 4)
_workflows = Lane(lambda: 32)  # One may spend hours waiting for its chat.


@shared_task(name="chat.run_turn")
def run_turn(turn_id: str) -> None:
    runtime.run(claim_and_run(turn_id))


@shared_task(name="chat.run_unattended_turn")
def run_unattended_turn(turn_id: str) -> None:
    with background_work():
        for owner_id in list(Turn.objects.filter(pk=turn_id, claim="").values_list("owner_id", flat=True)):
            _chats.run(turn_id, lambda: runtime.run(claim_and_run(turn_id)), owner_id)


@shared_task(name="chat.run_step")
def run_step(run_id: str) -> None:
    if Runner.accepting:
        runtime.run(claim_and_run_step(run_id))


@shared_task(name="chat.sweep")
def sweep() -> None:
    """Finish whatever a crash or an outage left undone. Each part is safe to run twice at once."""
    with background_work(), suppress(LockBusy), holding_lock("sweep", wait_seconds=0):
        reap()
        hand_off_waiting()
        finish_deletions()
        _sweep_logs()


def _sweep_logs() -> None:
    if not config.CHAT_TURN_RETENTION_SECONDS:
        return
    cutoff = timezone.now() - timedelta(seconds=config.CHAT_TURN_RETENTION_SECONDS)
    old = Turn.objects.filter(log_swept=False, ended_at__lt=cutoff).values_list("pk", flat=True)
    if turn_ids := list(old[:_LOGS_A_SWEEP]):
        with transaction.atomic():
            Turn.objects.filter(pk__in=turn_ids).update(log_swept=True)
            Event.objects.filter(turn_id__in=turn_ids).delete()


@shared_task(name="chat.index")
def index() -> None:
    with background_work(), suppress(LockBusy), holding_lock("index", wait_seconds=0):
        catch_up(_INDEX_BATCHES_A_RUN)


@shared_task(name="chat.retire_idle")
def retire_idle_sessions() -> None:
    with background_work():
        retire_idle()


@shared_task(name="files.tidy")
def tidy_files() -> None:
    with background_work():
        remove_abandoned()


@shared_task(name="sandbox.sweep")
def sweep_sandboxes() -> None:
    """Remove the sandboxes that a crash, an outage or a deleted user left behind. Safe to run twice at once."""
    if not config.SANDBOX_ENABLED:
        return
    try:
        with background_work():
            _forget_sessionless_sandboxes()
            if backend := choose_backend().backend:
                found = runtime.run(backend.handles(_UNCLAIMED_SANDBOX_SECONDS))
                for handle in set(found) - set(SandboxRecord.objects.values_list("handle", flat=True)):
                    discard(backend.place, handle)
    except Problem as problem:
        logger.warning("Sandboxes were not swept. %s", problem.message)


def _forget_sessionless_sandboxes() -> None:
    sessions = Session.objects.values("pk")
    orphans = SandboxRecord.objects.exclude(pk__in=sessions).exclude(
        session_id__startswith=OUTSIDE_CHAT, used_at__gte=timezone.now() - _IDLE_SANDBOX_OUTSIDE_CHAT
    )
    memos = Memo.objects.exclude(session_id__in=sessions)
    for session_id in {*orphans.values_list("pk", flat=True), *memos.values_list("session_id", flat=True)}:
        with transaction.atomic():
            forget_sandbox(session_id)


def _in_lane(lane: Lane, work: Callable[[str], None], row_id: str) -> None:
    lane.run(row_id, background_work()(partial(work, row_id)))


@shared_task(name="timers.tick")
def fire_schedule(kind: str, schedule_id: str) -> None:
    """Beat sends this for a schedule's own `PeriodicTask`."""
    _in_lane(_firings, lambda due: SCHEDULES[kind].fire_if_due(due, timezone.now()), schedule_id)


@shared_task(name="timers.retry")
def retry_runs() -> None:
    with background_work():
        runs.retry_due(SCHEDULES, timezone.now())


@shared_task(name="timers.watch_scans")
def watch_scans() -> None:
    try:
        with background_work():
            runs.fire_on_scans(SCHEDULES)
    except Problem as problem:
        logger.warning("Could not look for new scans: %s", problem.message)


@shared_task(name="watches.poll")
def poll_watches() -> None:
    with background_work():
        watches.offer_due()


@shared_task(name="watches.check")
def check_watch(turn_id: str) -> None:
    _in_lane(_watches, watches.check, turn_id)


@shared_task(name="scheduled_queries.run")
def run_query(run_id: str) -> None:
    _in_lane(_queries, SCHEDULED_QUERIES.execute, run_id)


@shared_task(name="workflows.run")
def run_workflow(run_id: str) -> None:
    _in_lane(_workflows, WORKFLOWS.execute, run_id)


@shared_task(name="scheduled_queries.sweep")
def sweep_runs() -> None:
    with background_work():
        SCHEDULED_QUERIES.sweep()
        WORKFLOWS.sweep()
