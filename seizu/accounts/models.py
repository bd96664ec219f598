"""Users, their identities at a provider, their tokens, and the audit log."""

import json
from typing import Any, NoReturn

from django.contrib.auth.models import AbstractUser, Group
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone
from django.utils.crypto import salted_hmac

from seizu.core.db import advisory_lock


class User(AbstractUser):
    _password: str | None
    access_ended_at = models.DateTimeField(null=True, editable=False)
    """No session or turn that began before this goes on."""

    @transaction.atomic
    def save(self, **options: Any) -> None:
        """Save the user, keep a superuser, and end what a deactivation ends."""
        fields = options.get("update_fields")
        may_change_access = fields is None or {"is_active", "is_superuser"}.intersection(fields)
        if may_change_access and (stored := self._lock()):
            if self._password is not None and self.access_ended_at != stored.access_ended_at:
                # Django's password form and command write back the whole row as they loaded it.
                self.is_active = self.is_active and stored.is_active
            self._keep_a_superuser(stored)
            self.access_ended_at = stored.access_ended_at
            # Activating does it too, for whoever was deactivated by SQL, or got a token at that very moment.
            if self.is_active != stored.is_active:
                self.end_sessions()
                self.tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
        super().save(**options)

    @transaction.atomic
    def clean(self) -> None:
        super().clean()
        if stored := self._lock():
            self._keep_a_superuser(stored)

    def end_sessions(self) -> None:
        """Sign the user out everywhere, stop their running turns, and void their one-time link."""
        self.access_ended_at = timezone.now()
        User.objects.filter(pk=self.pk).update(access_ended_at=self.access_ended_at)
        SignInLink.objects.filter(user=self).delete()

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        """Django ends every session that was begun with another value of this."""
        of_password: str = super()._get_session_auth_hash(secret)  # type: ignore[misc]
        if self.access_ended_at is None:
            return of_password
        return salted_hmac(of_password, str(self.access_ended_at.timestamp()), secret, algorithm="sha256").hexdigest()

    def _lock(self) -> "User | None":
        return User.objects.select_for_update(no_key=True).filter(pk=self.pk).first()

    def _keep_a_superuser(self, stored: "User") -> None:
        if stored.is_active and stored.is_superuser and not (self.is_active and self.is_superuser):
            _require_another_superuser(stored)


def _require_another_superuser(leaving: User) -> None:
    advisory_lock("superusers")  # Or two could leave at once, each counting on the other.
    lapsed = Identity.objects.filter(lapses_at__lte=timezone.now()).values("user")
    if not User.objects.filter(is_active=True, is_superuser=True).exclude(pk=leaving.pk).exclude(pk__in=lapsed):
        raise ValidationError(f"{leaving.username} is the last superuser. Make someone else one first.")


@receiver(post_delete, sender=User)
def _keep_a_superuser_from_deletion(instance: User, **_: Any) -> None:
    """Take the deletion back. Asked beforehand, each of several that go together would count on the others."""
    if instance.is_active and instance.is_superuser:
        _require_another_superuser(instance)


class Identity(models.Model):
    """Who a user is at their identity provider. External servers are told this, and never a local id."""

    class Cause(models.TextChoices):
        UNCONFIRMED = "unconfirmed", "the identity provider had not confirmed the account for too long"
        REFUSED = "refused", "the identity provider no longer confirms the account"
        MISSING_CLAIM = "missing_claim", "the account lacks a claim that Seizu requires"
        NO_ROLE = "no_role", "the identity provider gives the account no role"

    class LastMail(models.TextChoices):
        WARNING = "warning"
        LAPSED = "lapsed"

    user = models.OneToOneField(User, models.CASCADE, related_name="identity")
    issuer = models.CharField(max_length=500, help_text="The provider's `iss` claim, exactly.")
    subject = models.CharField(max_length=255, help_text="The user's `sub` claim, exactly.")
    # Of the user's roles, those that a sign-in gave, and so may take away.
    claimed_roles = models.ManyToManyField(Group, related_name="+", editable=False)
    has_default_role = models.BooleanField(default=False, editable=False)
    """Whether `claimed_roles` came from RBAC_DEFAULT_ROLE, and not from the claim."""

    refresh_token = models.TextField(blank=True, editable=False)
    """Encrypted."""
    refresh_expires_at = models.DateTimeField(null=True, editable=False)
    checked_at = models.DateTimeField("provider last asked", null=True, editable=False)
    userinfo_suffices = models.BooleanField(default=False, editable=False)
    """Whether, at the last sign-in, userinfo alone would have given the same access."""

    lapses_at = models.DateTimeField("access until", null=True, editable=False)
    lapse_cause = models.CharField("lapsed because", max_length=16, choices=Cause, blank=True, editable=False)
    mailed = models.CharField(max_length=8, choices=LastMail, blank=True, editable=False)
    unseen_lapse_at = models.DateTimeField(null=True, editable=False)
    """When a lapse began that has ended, and that no page has told the user of."""

    class Meta:
        verbose_name_plural = "identities"
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_an_identity")]

    def __str__(self) -> str:
        return str(self.user)


class ApiToken(models.Model):
    class Scope(models.TextChoices):
        API = "api"
        MCP = "mcp"

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=80, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(max_length=16, editable=False, help_text="The token's first characters.")
    scope = models.CharField(max_length=8, choices=Scope, default=Scope.API)
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)

    client = models.ForeignKey("oauth2_provider.Application", models.SET_NULL, null=True, editable=False)
    """The OAuth client that signed in. A pasted token has none of these three."""
    family = models.UUIDField(null=True, unique=True, editable=False)
    """What the client's refresh tokens have in common."""
    stale_at = models.DateTimeField(null=True, editable=False)
    """When the client must have replaced the secret."""

    class Meta:
        verbose_name = "API token"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.hint}…"

    @property
    def ending(self) -> str:
        """`revoked`, `expired`, or nothing."""
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else ""


class SignInLink(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Sign-in link for {self.user}"


class AppendOnlyError(TypeError):
    def __init__(self) -> None:
        super().__init__("Audit events cannot be changed or deleted.")


class _AppendOnly(models.QuerySet["AuditEvent"]):
    def update(self, **values: Any) -> NoReturn:
        raise AppendOnlyError

    def delete(self) -> NoReturn:
        raise AppendOnlyError


class SearchableJSON(json.JSONEncoder):
    """SQLite searches the stored text, in which `é` would otherwise be an escape."""

    def __init__(self, **options: Any) -> None:
        options["ensure_ascii"] = False
        super().__init__(**options)


class AuditEvent(models.Model):
    """Append-only. It holds plain values rather than keys, so that it outlives what it describes."""

    at = models.DateTimeField("time", default=timezone.now, db_index=True)
    user_id = models.BigIntegerField(null=True)
    username = models.CharField(max_length=150, blank=True)
    source = models.CharField(max_length=16)
    action = models.CharField(max_length=64)
    target = models.CharField(max_length=255, blank=True)
    outcome = models.CharField(max_length=32, default="ok")
    session_id = models.CharField(max_length=32, blank=True, db_index=True)
    turn_id = models.CharField(max_length=32, blank=True)
    details = models.JSONField(default=dict, encoder=SearchableJSON)

    objects = _AppendOnly.as_manager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.action} {self.target}"

    def save(self, **options: Any) -> None:
        if self.pk is not None:
            raise AppendOnlyError
        super().save(**options)

    def delete(self, *args: Any, **options: Any) -> NoReturn:
        raise AppendOnlyError
