"""A chat's rows: sessions, their turns, what each streamed and showed to the model, and what users add to them."""

from dataclasses import dataclass, field, fields
from functools import cached_property

from django.db import models
from django.db.models import Q
from django.utils import timezone
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from chat.agent.protocols import Deadline
from profiles.exchange import ModelChoice
from seizu.accounts.models import User
from seizu.config import config
from seizu.core.ids import new_id

TITLE_LENGTH = 200
COMMENT_LENGTH = 2000
INTERACTIVE, SCHEDULED = "interactive", "scheduled"


class _Row(models.Model):
    """A model that the admin site does not show, and so needs none of Django's permissions."""

    class Meta:
        abstract = True
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)


class Session(_Row):
    id = models.CharField(primary_key=True, max_length=32, default=new_id)
    owner = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    title = models.CharField(max_length=TITLE_LENGTH, blank=True)
    origin = models.CharField(max_length=16, default=INTERACTIVE)
    head_id = models.CharField(max_length=32, blank=True)
    """The last turn of the branch that the session shows."""
    model_profile_id = models.CharField(max_length=32, blank=True)
    pinned = models.BooleanField(default=False, db_default=False)
    idempotency_key = models.CharField(max_length=64, blank=True, db_default="")
    retired = models.BooleanField(default=False)
    """Its deletion has begun, so it takes no new turn."""
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta(_Row.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["owner", "idempotency_key"], condition=Q(idempotency_key__gt=""), name="one_session_a_key"
            )
        ]
        indexes = [
            models.Index(fields=["owner", "-updated_at", "-id"], name="session_by_activity"),
            models.Index(fields=["owner", "-updated_at", "-id"], condition=Q(pinned=True), name="pinned_sessions"),
            models.Index(fields=["id"], condition=Q(retired=True), name="retired_sessions"),
        ]


class Status(models.TextChoices):
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"
    EXPIRED = "expired"


@dataclass(frozen=True)
class TurnRequest:
    """What is asked of a turn: a message, or to resume the turn before it."""

    permissions: list[str]
    """Those of the owner's that the turn may use."""
    message: str = ""
    attachment_ids: list[str] = field(default_factory=list)
    continue_response: bool = False
    resume_confirmation_id: str | None = None
    resume_elicitation_id: str | None = None
    bypass_confirmations: bool = False
    reasoning: str | None = None
    parent_turn_id: str | None = None

    unattended: bool = False
    """It is a scheduled run. Nobody is watching, so nothing may ask for approval or input."""
    schedule_id: str = ""
    briefing: str = ""
    """What the model reads after the message of a scheduled run."""
    time_limit_seconds: int = 0
    """Of a workflow's chat, in place of the setting."""
    bypass_tools: list[str] = field(default_factory=list)
    """If any are named, only these may bypass their confirmation."""

    decided: dict[str, str] = field(default_factory=dict)
    """The confirmations and continuations to resume, by the ids of their calls. `start_turn` fills it in."""
    answered: list[str] = field(default_factory=list)
    """Those of the calls that waited for input."""

    @property
    def time_limit(self) -> float:
        usual = config.CHAT_SCHEDULE_TIMEOUT_SECONDS if self.unattended else config.CHAT_TURN_TIMEOUT_SECONDS
        return self.time_limit_seconds or usual


class Turn(_Row):
    id = models.CharField(primary_key=True, max_length=32, default=new_id)
    session = models.ForeignKey(Session, models.PROTECT, related_name="turns", db_index=False)
    owner = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    parent_id = models.CharField(max_length=32, blank=True)
    idempotency_key = models.CharField(max_length=64)
    command = models.JSONField()
    """The fields of its `request`, and its `model_choice` under `models`. It never changes."""
    unattended = models.BooleanField(default=False, db_default=False)
    """A scheduled run's turn. It repeats the request's flag for those who do not load `command`."""

    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING)
    outcome = models.CharField(max_length=16, blank=True)
    stop_reason = models.CharField(max_length=32, blank=True)
    errors = models.JSONField(default=list)
    usage = models.JSONField(default=dict)

    claim = models.CharField(max_length=32, blank=True)
    """Names the one runner that may write. Empty until a worker takes the turn."""
    lease_at = models.DateTimeField(null=True)
    stop_requested = models.BooleanField(default=False)
    compact_requested = models.BooleanField(default=False)
    has_mail = models.BooleanField(default=False)
    """Whether steering or a request to compact has ever come. Most turns never have to look."""
    last_seq = models.PositiveIntegerField(default=0)
    log_swept = models.BooleanField(default=False)
    is_indexed = models.BooleanField(default=False, db_default=False)
    """Whether search has taken in its messages."""
    traceparent = models.CharField(max_length=55, blank=True)
    """The span that admitted it, if tracing was on."""

    created_at = models.DateTimeField(default=timezone.now)
    handed_off_at = models.DateTimeField(default=timezone.now)
    hand_offs = models.PositiveIntegerField(default=1)
    expires_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta(_Row.Meta):
        constraints = [
            models.UniqueConstraint(fields=["session", "idempotency_key"], name="one_turn_a_key"),
            models.UniqueConstraint(fields=["session"], condition=Q(status="running"), name="one_running_turn"),
        ]
        indexes = [
            models.Index(fields=["owner"], condition=Q(status="running"), name="running_turns"),
            models.Index(fields=["ended_at"], condition=Q(log_swept=False), name="turns_with_logs"),
            models.Index(fields=["owner", "id"], condition=Q(is_indexed=False), name="turns_to_index"),
        ]

    @cached_property
    def request(self) -> TurnRequest:
        names = self.command.keys() & {each.name for each in fields(TurnRequest)}
        return TurnRequest(**{name: self.command[name] for name in names})

    @cached_property
    def model_choice(self) -> ModelChoice:
        return ModelChoice.model_validate(self.command["models"])

    @property
    def deadline(self) -> Deadline:
        if self.expires_at is None:
            return Deadline()
        seconds = self.request.time_limit if self.unattended else (self.expires_at - self.created_at).total_seconds()
        start = self.expires_at.timestamp() - seconds
        return Deadline.of("This run" if self.unattended else "This turn", seconds, start=start)


class Event(_Row):
    """One batch of a turn's stream: a part on each line, numbered from `first_seq` to `last_seq`."""

    id = models.CharField(primary_key=True, max_length=32, default=new_id)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="events", db_index=False)
    first_seq = models.PositiveIntegerField()
    last_seq = models.PositiveIntegerField()
    lines = models.TextField()

    class Meta(_Row.Meta):
        constraints = [models.UniqueConstraint(fields=["turn", "last_seq"], name="events_in_order")]


class Message(_Row):
    """What people see: a question, or all that a turn streamed."""

    id = models.CharField(primary_key=True, max_length=40)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="messages")
    role = models.CharField(max_length=16)
    text = models.TextField()
    # Text, because PostgreSQL's JSON type would reorder a result's columns.
    parts = models.TextField()
    metadata = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now)


class TranscriptRow(_Row):
    """What the model sees, append-only. See `chat.agent.records` for the kinds and their data."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="transcript", db_index=False)
    step = models.CharField(max_length=128, blank=True)
    attempt = models.PositiveSmallIntegerField(default=0)
    position = models.PositiveIntegerField()
    kind = models.CharField(max_length=16)
    # Text, so that a request repeats the one before it byte for byte.
    data = models.TextField()

    class Meta(_Row.Meta):
        constraints = [
            models.UniqueConstraint(fields=["turn", "step", "attempt", "position"], name="transcript_in_order")
        ]


class StepRun(_Row):
    """One run of a plan's step. Its transcript is the turn's rows with the same `step` and `attempt`."""

    id = models.CharField(primary_key=True, max_length=32)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="+")
    step = models.CharField(max_length=128)
    attempt = models.PositiveSmallIntegerField()
    job = models.TextField()
    claim = models.CharField(max_length=32, blank=True)
    lease_at = models.DateTimeField(null=True)
    outcome = models.TextField(blank=True)
    """Empty until it has ended."""
    traceparent = models.CharField(max_length=55, blank=True)
    created_at = models.DateTimeField(default=timezone.now)


class Steering(_Row):
    """A message sent to a turn while it ran."""

    id = models.CharField(primary_key=True, max_length=32, default=new_id)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="steering", db_index=False)
    idempotency_key = models.CharField(max_length=64)
    position = models.PositiveIntegerField()
    text = models.TextField()
    bypass_confirmations = models.BooleanField(default=False, db_default=False)
    """Whether its sender asked for that. It counts if the message becomes the next turn."""

    class Meta(_Row.Meta):
        constraints = [models.UniqueConstraint(fields=["turn", "idempotency_key"], name="one_steering_a_key")]


class Pulse(_Row):
    """When a process of each role last reached the database, and since when one has done so without a break."""

    role = models.CharField(primary_key=True, max_length=16)
    beat_at = models.DateTimeField()
    steady_since = models.DateTimeField()


class Rating(models.TextChoices):
    UP = "up", "Good"
    DOWN = "down", "Bad"


class Feedback(models.Model):
    """A user's verdict on an answer. It holds nothing of the conversation, because admins read it."""

    turn = models.OneToOneField(Turn, models.CASCADE, primary_key=True, related_name="+")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    rating = models.CharField(max_length=4, choices=Rating)
    comment = models.TextField(blank=True)
    model = models.TextField(blank=True)
    outcome = models.CharField(max_length=16, blank=True)
    given_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        app_label = "feedback"
        default_permissions = ()
        verbose_name_plural = "feedback"

    def __str__(self) -> str:
        return f"{self.get_rating_display()} answer, says {self.user}"


class WatchStatus(models.TextChoices):
    UNCHECKED = "unchecked"
    CURRENT = "current"
    OUTDATED = "outdated"
    UNVERIFIED = "unverified", "Not confirmed"


WITHDRAWN = (WatchStatus.OUTDATED, WatchStatus.UNVERIFIED)


class Watch(_Row):
    """An answer whose calls run again after each sync, and what that last showed. See `chat.schedules.watches`."""

    turn = models.OneToOneField(Turn, models.CASCADE, primary_key=True, related_name="+")
    is_on = models.BooleanField(default=False)
    """Off, it is kept only for the mark on a withdrawn answer."""
    calls_json = models.TextField(default="[]")
    """Each call, with the rows that the answer saw."""
    unwatched = models.JSONField(default=list)
    """The other tools that the answer rests on, which cannot be run again."""

    status = models.CharField(max_length=16, choices=WatchStatus, default=WatchStatus.UNCHECKED)
    differences = models.JSONField(default=list)
    doubts = models.JSONField(default=list)
    checked_at = models.DateTimeField(null=True)
    changed_at = models.DateTimeField(null=True)
    """When it took this status."""
    owes_mail = models.BooleanField(default=False)

    progress = models.CharField(max_length=64, blank=True)
    """The graph's, at the last check."""
    due_at = models.DateTimeField(default=timezone.now)
    """When it is checked even without a sync."""
    claimed_at = models.DateTimeField(null=True)

    class Meta(_Row.Meta):
        app_label = "schedules"

    @property
    def is_withdrawn(self) -> bool:
        return self.status in WITHDRAWN

    @property
    def summary(self) -> str:
        if self.status == WatchStatus.OUTDATED:
            return "The results behind this answer have changed since it was written. Ask again before you act on it."
        if self.status == WatchStatus.UNVERIFIED:
            return "Seizu could not confirm the results behind this answer. Do not take it as true today."
        return ""


class Entry(_Row):
    """The search terms of a turn or a title. The migration adds each database's own full-text index on them."""

    source = models.CharField(max_length=40, unique=True)
    """The id of an ended turn, of a running turn's question, or of the session for its title."""
    session = models.ForeignKey(Session, models.CASCADE, related_name="+")
    turn_id = models.CharField(max_length=32, blank=True)
    terms = models.TextField()

    class Meta(_Row.Meta):
        app_label = "search"


class Share(models.Model):
    """A session's branch as it stood. Its readers hold `view_share` on it, through django-guardian."""

    id = models.CharField(primary_key=True, max_length=32, default=new_id)
    session = models.OneToOneField(Session, models.CASCADE, related_name="+")
    head_id = models.CharField(max_length=32)
    tools = models.JSONField(default=list)
    """The names of the tools that gave a result on the branch."""
    title = models.CharField(max_length=TITLE_LENGTH, blank=True)
    shared_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "sharing"
        default_permissions = ("view",)

    def __str__(self) -> str:
        return self.id


# With foreign keys of their own, grants are deleted with their share.
class UserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Share, models.CASCADE, related_name="user_grants")
    disclosed = models.JSONField(default=list)
    """Tools whose results the reader may not fetch, and the owner has agreed that the answers may quote to them."""

    class Meta(UserObjectPermissionBase.Meta):
        app_label = "sharing"
        default_permissions = ()


class GroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Share, models.CASCADE, related_name="group_grants")
    disclosed = models.JSONField(default=list)

    class Meta(GroupObjectPermissionBase.Meta):
        app_label = "sharing"
        default_permissions = ()

    def __str__(self) -> str:
        """Name it for an admin, who may not know the chat's title."""
        return f"a chat that {self.content_object.session.owner} shares with {self.group}"
