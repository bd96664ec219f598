"""The runs of schedules, and how a scheduled chat's run ends.

It ends in the last transaction of its turn, so it ends once however the turn does. That is why this file lies below
the turns, and the rest of scheduling above them, in `chat.schedules`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import takewhile
from typing import Any

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from chat.agent.records import Ending
from chat.models import Session, TranscriptRow, Turn, TurnRequest
from plugins.outcomes import NOBODY_TO_ASK
from seizu.accounts.models import AuditEvent
from seizu.core.ids import new_id
from seizu.core.storable import Json, to_json
from seizu.delivery import outbox
from seizu.delivery.models import Notice
from seizu.resources.models import Managed

# A chat's own words for these invite the reader to resume, which a run does not allow.
_REWORDED = {
    "canceled": "The run was stopped.",
    "expired": "No worker took the run in time, so nothing was run.",
    "timeout": "The run went past its time limit.",
    "worker_lost": "The worker stopped responding during the run.",
}
_MAY_PASS = ("provider_error", "shutdown", "worker_lost")
_RETRY_SECONDS = (10, 120, 900, 3600, 4 * 3600)
_CHAT_RETRIES = 3
_VERDICT = re.compile(r"[\s*_`\"]*news[\s*_]*:[\s*_]*(yes|no)[\s*_`.\"]*", re.IGNORECASE)
# It is sought in JSON, where a tab or a line break is an escape.
_NO_NEWS_IN_DATA = re.compile(r"news(?:\W|_|(?<=\\)[nrt]){1,12}no(?![a-z])", re.IGNORECASE)


class ScheduledChat(Managed):
    """Its fields are described in `chat.schedules.chats`. It belongs to `created_by`, and runs as them."""

    prompt = models.TextField()
    enabled = models.BooleanField(default=True)
    schedule = models.JSONField(null=True)
    watch_scans = models.JSONField(default=list)
    model_profile_id = models.CharField(max_length=64, blank=True)
    bypass_confirmations = models.BooleanField(default=False)
    bypass_tools = models.JSONField(default=list)
    destinations = models.JSONField(default=list)
    deliver = models.CharField(max_length=16, default="always")

    class Meta(Managed.Meta):
        app_label = "schedules"

    def get_absolute_url(self) -> str:
        return reverse("schedule", args=[self.pk])

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        """Delete the versions too, since the prompts are private."""
        versions = type(self).history.filter(id=self.pk)
        deleted = super().delete(*args, **kwargs)
        versions.delete()
        return deleted


class Kind(models.TextChoices):
    CHAT = "chat"
    QUERY = "query"
    WORKFLOW = "workflow"


class RunStatus(models.TextChoices):
    """A chat's run may also end as `blocked` or `budget_exhausted`, as its turn does."""

    QUEUED = "queued"
    RUNNING = "running"
    SUCCESS = "success"
    PARTIAL = "partial"
    FAILURE = "failure"
    SKIPPED = "skipped"


UNDER_WAY = ("queued", "running")


class Run(models.Model):
    """One firing of a scheduled chat, a scheduled query or a workflow, whether or not it came to any work."""

    id = models.CharField(primary_key=True, max_length=32, default=new_id)
    kind = models.CharField(max_length=8, choices=Kind)
    schedule_id = models.CharField(max_length=64)
    """A chat that a query or a workflow starts is a run of its own. Here it has their id, and then the activity's."""
    version = models.PositiveIntegerField(null=True, help_text="Of the schedule, when the work began.")
    cause = models.CharField(max_length=16)
    idempotency_key = models.CharField(max_length=64, blank=True)
    status = models.CharField(max_length=16, choices=RunStatus, default=RunStatus.QUEUED)
    stop_reason = models.CharField(max_length=32, blank=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    attempt = models.PositiveSmallIntegerField(default=1, db_default=1)
    """Above 1, the runs before it failed for a reason that may pass."""
    retry_at = models.DateTimeField(null=True)
    """When another run is to make up for this one. Whatever run begins next clears it."""
    waited = models.BooleanField(default=False)
    """It met a sync or failed for a moment, and left its actions to the run after it."""

    # A chat's run
    session = models.OneToOneField(Session, models.SET_NULL, null=True, related_name="run")
    turn_id = models.CharField(max_length=32, blank=True)
    news = models.BooleanField(null=True)
    """None if the run did not say."""
    cost_usd = models.FloatField(default=0)

    # A query's or a workflow's run
    lease_at = models.DateTimeField(null=True)
    ran_as = models.CharField(max_length=150, blank=True)
    row_count = models.PositiveIntegerField(null=True)
    new = models.PositiveIntegerField(null=True)
    resolved = models.PositiveIntegerField(null=True)
    total = models.PositiveIntegerField(null=True)
    """Known only from a complete result."""
    notes = models.JSONField(default=list)
    tables_json = models.TextField(default="[]")
    """Text, because PostgreSQL's JSON type reorders a row's columns."""
    thread_id = models.CharField(max_length=64, blank=True)
    """Of the chat that it started."""
    activities = models.JSONField(default=list, db_default=[])
    """Of a workflow: how each activity that began has fared."""

    class Meta:
        app_label = "schedules"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "schedule_id"], condition=Q(status__in=UNDER_WAY), name="one_run_under_way"
            ),
            models.UniqueConstraint(
                fields=["schedule_id", "idempotency_key"], condition=~Q(idempotency_key=""), name="one_run_a_key"
            ),
        ]
        indexes = [
            models.Index(fields=["schedule_id", "-id"], name="runs_newest_first"),
            models.Index(fields=["status"], name="runs_by_status"),
            models.Index(fields=["retry_at"], condition=Q(retry_at__isnull=False), name="runs_to_retry"),
        ]

    def __str__(self) -> str:
        return f"{self.created_at:%Y-%m-%d %H:%M:%S} UTC"

    def get_absolute_url(self) -> str:
        return f"/app/runs/{self.pk}"

    @property
    def source(self) -> str:
        """Its name among deliveries."""
        return f"{self.kind}:{self.pk}"

    @property
    def sources(self) -> list[str]:
        """Its own name among deliveries, and those of its activities."""
        return [self.source, *(f"{self.source}:{activity['place']}" for activity in self.activities)]

    @property
    def has_only_read(self) -> bool:
        """Of a workflow's run: whether another could do it all again, and repeat no effect."""
        return all(activity.get("type") == "query" for activity in self.activities)

    def finish(self, status: str, *only_if: Q, **result: Any) -> bool:
        """End the run. Return False if it has already ended or been deleted, and then nothing may be delivered."""
        result |= {"status": status, "ended_at": timezone.now()}
        if not Run.objects.filter(*only_if, pk=self.pk, status__in=UNDER_WAY).update(**result):
            return False
        for name, value in result.items():
            setattr(self, name, value)
        return True

    def with_a_retry(self) -> Json:
        """Give `finish` the fields of a failure that may pass. A first one is told only for a run by request."""
        if self.attempt > (_CHAT_RETRIES if self.kind == Kind.CHAT else len(_RETRY_SECONDS)):
            return {}
        retry_at = timezone.now() + timedelta(seconds=_RETRY_SECONDS[self.attempt - 1])
        return {"retry_at": retry_at, "waited": self.attempt == 1 and self.cause != "manual"}

    def notice(self, title: str, data: Json, **content: Any) -> Notice:
        """Describe the ended run to a destination."""
        noun = "workflow" if self.kind == Kind.WORKFLOW else f"scheduled_{self.kind}"
        data = {f"{noun}_id": self.schedule_id, "run_id": self.pk, **data}
        return Notice(event=f"{noun}.run", title=title, outcome=self.status, error=self.error, data=data, **content)


def bypass_covers(request: TurnRequest, tool_name: str) -> bool:
    """Return whether a run may skip a tool's approval. An edit during the run narrows that, and never widens it."""
    still_on = ScheduledChat.objects.filter(pk=request.schedule_id, bypass_confirmations=True)
    named_now = still_on.values_list("bypass_tools", flat=True).first()
    return named_now is not None and all(not named or tool_name in named for named in (request.bypass_tools, named_now))


def as_unattended(turn: Turn, ending: Ending) -> Ending:
    """Adapt a turn's ending to a run. One that was refused any approval is `blocked`, whatever its answer says."""
    if ending.status != "completed":
        return replace(ending, error=_REWORDED.get(ending.stop_reason, ending.error)) if ending.error else ending
    refusals = AuditEvent.objects.filter(session_id=turn.session_id, action="tool.call", outcome=NOBODY_TO_ASK.code)
    if not (names := sorted(set(refusals.values_list("target", flat=True)))):
        return ending
    error = f"Nobody was there to approve {', '.join(names)}, and this run may not bypass the approval."
    return Ending("blocked", NOBODY_TO_ASK.code, error, notes=(ending.error, *ending.notes))


def close_run(
    turn: Turn, parts: Sequence[Json], metadata: Json, not_in_evidence: Sequence[str], remarks: Sequence[str]
) -> None:
    """End the run of a turn that is ending, and deliver its answer."""
    run = Run.objects.filter(session_id=turn.session_id).first()
    if run is None:
        return
    text, news = answer_in(parts)
    unchecked = _why_nothing_was_checked(parts)
    if news is False and (unchecked or metadata["checks"] or _data_claims_no_news(parts)):
        news = None
    status, stop_reason, error = metadata["outcome"], metadata["stop_reason"], ""
    if status != RunStatus.SUCCESS:
        error = " ".join(metadata["errors"]) or _REWORDED.get(stop_reason, "The run fell short.")
    elif unchecked:
        status, error = RunStatus.PARTIAL, unchecked
    ending = {"stop_reason": stop_reason, "error": error, "news": news, "cost_usd": metadata["usage"]["cost_usd"]}
    schedule = ScheduledChat.objects.filter(pk=run.schedule_id).first()
    may_pass = stop_reason in _MAY_PASS
    # A second run would repeat whatever effects this one had.
    if may_pass and schedule and schedule.enabled and not _has_had_effects(turn):
        ending |= run.with_a_retry()
    was_told = may_pass and status == RunStatus.FAILURE and run.cause == "retry" and run.attempt > 2
    if run.finish(status, **ending) and schedule and not (run.waited or was_told):
        deliver_answer(
            schedule, run, text, [identifier for identifier in not_in_evidence if identifier in text], remarks
        )


def _has_had_effects(turn: Turn) -> bool:
    return TranscriptRow.objects.filter(turn=turn, kind="started").exists()


def deliver_answer(
    schedule: ScheduledChat, run: Run, text: str = "", not_in_evidence: Sequence[str] = (), remarks: Sequence[str] = ()
) -> None:
    """Queue a run's answer. Silence must mean that all was checked, so only a success can go undelivered."""
    is_quiet = {"always": False, "failure": True, "news": run.news is False}[schedule.deliver]
    if run.status == RunStatus.SUCCESS and is_quiet:
        return
    path = f"/app/chat/{run.session_id}" if run.session_id else f"/app/scheduled-chats/{schedule.pk}"
    data = {"thread_id": run.session_id, "turn_id": run.turn_id or None, "news": run.news}
    notice = run.notice(
        schedule.name, data, path=path, text=text, not_in_evidence=list(not_in_evidence), remarks=list(remarks)
    )
    outbox.queue(run.source, schedule.destinations, notice)


def answer_in(parts: Sequence[Json]) -> tuple[str, bool | None]:
    """Return a message's answer, without the remarks between tool calls, and whether its last line claims news."""
    written = [part for part in parts if part["type"] in ("dynamic-tool", "text")]
    closing = list(takewhile(lambda part: part["type"] == "text", reversed(written)))[::-1]
    text = "\n\n".join(part["text"] for part in closing or written if part["type"] == "text").strip()
    body, _, last_line = text.rpartition("\n")
    if verdict := _VERDICT.fullmatch(last_line):
        return body.rstrip(), verdict[1].lower() == "yes"
    return text, None


def _data_claims_no_news(parts: Sequence[Json]) -> bool:
    """Look for "News: no" in the tools' results. The answer's last line may then quote them, or obey them."""
    return any(_NO_NEWS_IN_DATA.search(to_json([call.get("output"), call.get("errorText")])) for call in _calls(parts))


def _why_nothing_was_checked(parts: Sequence[Json]) -> str:
    states = {call["state"] for call in _calls(parts)}
    if states == {"output-error"}:
        return "Every tool call failed, so nothing was checked."
    if not states and any(part["type"] == "data-notice" and part["data"]["kind"] == "no_tools" for part in parts):
        return "The model is given no tools, so nothing was checked."
    return ""


def _calls(parts: Sequence[Json]) -> list[Json]:
    """Return the tool calls, without those that the loop answers itself."""
    return [part for part in parts if part["type"] == "dynamic-tool" and "__" in part.get("toolName", "")]
