"""Model profiles, spend caps, and the record of each call to a model."""

from decimal import Decimal

from django.conf import settings
from django.contrib.auth.models import Group
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from profiles.exchange import dollars
from seizu.core.ids import new_id
from seizu.resources.models import Limited


class ModelProfile(Limited):
    """Its fields are described and checked in `profiles.resource`."""

    description = models.TextField(blank=True)
    enabled = models.BooleanField(default=True)
    is_default = models.BooleanField("default", default=False)
    model = models.CharField(max_length=255)
    base_model = models.CharField(max_length=255, blank=True)
    base_url = models.CharField(max_length=500, blank=True)
    key_variable = models.CharField(max_length=128, blank=True)
    cloud = models.JSONField(null=True)
    window = models.PositiveIntegerField(null=True)
    prices = models.JSONField(null=True)
    tool_use = models.CharField(max_length=8, default="auto")
    reasoning_levels = models.JSONField(default=list)
    default_reasoning = models.CharField(max_length=8, null=True)  # noqa: DJ001
    cost_cap_usd = models.FloatField(default=0)
    economy = models.JSONField(null=True)
    fallbacks = models.JSONField(default=list)
    stages = models.JSONField(default=dict)
    policy = models.JSONField(default=dict)
    last_test = models.JSONField(null=True)
    called_tools_in_test = models.BooleanField(null=True)
    """Unknown until a test reaches the model."""

    class Meta(Limited.Meta):
        permissions = [("use_modelprofile", "Can chat with this profile")]
        constraints = [
            models.UniqueConstraint(fields=["name"], name="profile_names_differ"),
            models.UniqueConstraint(
                fields=["is_default"], condition=models.Q(is_default=True), name="one_default_profile"
            ),
            models.CheckConstraint(
                condition=models.Q(is_default=False) | models.Q(enabled=True), name="default_profile_is_enabled"
            ),
        ]

    @property
    def can_use_tools(self) -> bool:
        return self.called_tools_in_test is not False if self.tool_use == "auto" else self.tool_use == "yes"

    @property
    def starting_level(self) -> str:
        return self.default_reasoning or ("medium" if "medium" in self.reasoning_levels else self.reasoning_levels[0])


class Period(models.TextChoices):
    DAY = "day"
    MONTH = "month"


class SpendCap(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="+")
    group = models.ForeignKey(
        Group, models.CASCADE, null=True, blank=True, related_name="+", help_text="Its members share the amount."
    )
    period = models.CharField(max_length=8, choices=Period, default=Period.MONTH, help_text="By the calendar, in UTC.")
    limit_usd = models.DecimalField(
        "limit (USD)", max_digits=12, decimal_places=2, validators=[MinValueValidator(Decimal("0.01"))]
    )

    class Meta:
        default_permissions = ()
        constraints = [
            models.CheckConstraint(
                name="cap_has_one_holder",
                condition=Q(user__isnull=False, group__isnull=True) | Q(user__isnull=True, group__isnull=False),
                violation_error_message="Choose either a user or a group.",
            ),
            models.UniqueConstraint(name="one_cap_a_user_and_period", fields=["user", "period"]),
            models.UniqueConstraint(name="one_cap_a_group_and_period", fields=["group", "period"]),
        ]

    def __str__(self) -> str:
        return f"{self.user or self.group}: {dollars(float(self.limit_usd))} a {self.period}"


class Outcome(models.TextChoices):
    OPEN = "open", "Running"
    OK = "ok", "Answered"
    REFUSED = "refused", "Refused or not reached"
    BROKEN = "broken", "Broke off"
    STOPPED = "stopped", "Stopped"
    ABANDONED = "abandoned", "Abandoned"


class UsageRecord(models.Model):
    """One request to a model, and while that runs, its reservation. A turn's rows are its ledger.

    It holds plain values rather than keys, so that spend outlives its session and its user.
    """

    id = models.CharField(primary_key=True, max_length=32, default=new_id)
    at = models.DateTimeField(default=timezone.now)
    user_id = models.BigIntegerField()
    username = models.TextField("user")
    session_id = models.TextField()
    turn_id = models.TextField()
    claim = models.TextField()
    schedule_id = models.TextField(blank=True)
    profile_id = models.TextField(blank=True)
    profile_name = models.TextField("profile", blank=True)
    stage = models.TextField()
    host = models.TextField()
    model = models.TextField()
    tool_results = models.TextField(blank=True, help_text="The ids of the calls whose results the request carried.")
    outcome = models.CharField(max_length=16, choices=Outcome, default=Outcome.OK)
    is_last = models.BooleanField("closing answer", default=False)
    steps = models.IntegerField(default=1)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    reasoning_tokens = models.BigIntegerField(default=0)
    cache_read_tokens = models.BigIntegerField(default=0)
    cache_write_tokens = models.BigIntegerField(default=0)
    cost_usd = models.FloatField("cost (USD)", default=0)
    estimated = models.BooleanField(default=False)
    leeway_tokens = models.BigIntegerField(default=0, db_default=0)
    leeway_usd = models.FloatField(default=0, db_default=0)
    """How far past its reservation the reply was allowed to run."""

    class Meta:
        verbose_name = "model call"
        default_permissions = ()
        indexes = [
            models.Index(fields=["turn_id"], name="usage_by_turn"),
            models.Index(fields=["user_id", "at"], name="usage_by_user"),
            models.Index(fields=["at"], name="usage_by_time"),
            models.Index(fields=["at"], condition=models.Q(outcome="open"), name="usage_still_open"),
        ]

    def __str__(self) -> str:
        return f"{self.model} at {self.at:%Y-%m-%d %H:%M:%S} UTC"


class UsageReport(UsageRecord):
    """Gives the sums a page of their own in the admin."""

    class Meta:
        proxy = True
        verbose_name = verbose_name_plural = "usage"
        default_permissions = ()


class ArchivedRequest(models.Model):
    call = models.OneToOneField(UsageRecord, models.CASCADE, primary_key=True)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    body = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Request {self.pk}"
