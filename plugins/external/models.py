"""The proxies that are kept in the database, what each proxy last told each user, and users' OAuth tokens."""

from django.conf import settings
from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver

from seizu.accounts.models import User
from seizu.resources.models import Limited, stamped


@stamped
class ExternalProxy(Limited):
    """`proxies.Proxy` says what its fields may hold."""

    description = models.TextField(blank=True)
    enabled = models.BooleanField(default=True)
    url = models.TextField("URL")
    transport = models.CharField(max_length=32)
    protocol_mode = models.CharField(max_length=16)
    connect_timeout_seconds = models.FloatField()
    timeout_seconds = models.FloatField()
    auth_mode = models.CharField(max_length=32)
    token_env = models.CharField(max_length=128, blank=True)
    header_mappings = models.JSONField(null=True)
    client_credentials = models.JSONField(null=True)
    basic = models.JSONField(null=True)
    oauth = models.JSONField(null=True)
    headers_env = models.JSONField(default=dict)
    require_confirmation = models.BooleanField(default=True)
    elicitation_enabled = models.BooleanField(default=False)
    account_url = models.TextField(blank=True)

    class Meta(Limited.Meta):
        permissions = [("use_externalproxy", "Can use this proxy")]
        verbose_name_plural = "external proxies"


class State(models.TextChoices):
    UNKNOWN = "unknown", "Not checked yet"
    CONNECTED = "connected", "Connected"
    NOT_CONNECTED = "not_connected", "Not connected"
    NEEDS_ACTION = "interaction_required", "Needs your action"
    DENIED = "permission_denied", "Access denied"
    SERVICE_FAILURE = "service_failure", "Service sign-in failed"
    NO_IDENTITY = "identity_missing", "Identity missing"
    RATE_LIMITED = "rate_limited", "Rate limited"
    UNAVAILABLE = "unavailable", "Unavailable"


class Connection(models.Model):
    """What one proxy last told one user."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    proxy = models.CharField(max_length=31, help_text="Its name: one from the settings has no row.")
    binding = models.CharField(max_length=64, help_text="Of the proxy and the identity that this is true for.")
    state = models.CharField(max_length=32, choices=State)
    message = models.TextField(blank=True)
    server_message = models.TextField(blank=True)
    link = models.TextField(blank=True)
    checked_at = models.DateTimeField()
    from_call = models.BooleanField(default=False, help_text="The state is from a call, and not from a listing.")
    # Text, because PostgreSQL's JSON type reorders a schema's properties.
    tools_json = models.TextField(blank=True, help_text="Empty if the listing failed.")
    listed_at = models.DateTimeField(null=True, help_text="Null once the listing has been dropped.")
    wanted_scopes = models.TextField(blank=True, default="", help_text="What calls lacked, to ask for at a sign-in.")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user", "proxy"], name="one_connection_a_user_and_proxy")]

    def __str__(self) -> str:
        return f"{self.proxy}: {self.state}"


class OAuthRecord(models.Model):
    """What the MCP SDK keeps for one user at one proxy: tokens, a sign-in under way, or a client's registration."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    proxy = models.CharField(max_length=31)
    url = models.TextField()
    key = models.CharField(max_length=128)
    kind = models.CharField(max_length=64)
    sealed = models.TextField(help_text="Encrypted for this user, proxy and key.")
    expires_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user", "proxy", "key"], name="one_oauth_record_a_key")]

    def __str__(self) -> str:
        return f"{self.proxy}: {self.kind}"


@receiver(post_save, sender=User)
def _erase_tokens_on_deactivation(instance: User, **_: object) -> None:
    if not instance.is_active:
        OAuthRecord.objects.filter(user=instance).delete()
