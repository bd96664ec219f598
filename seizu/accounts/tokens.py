"""API tokens and one-time sign-in links, of which only hashes are stored, and checking a request's credential."""

import asyncio
import hashlib
import secrets
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.db import transaction
from django.db.models import F, Q
from django.http import HttpRequest, parse_cookie
from django.urls import reverse
from django.utils import timezone
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from seizu.accounts import lapse
from seizu.accounts.audit import Actor, Source, audit, audit_hourly
from seizu.accounts.models import ApiToken, SignInLink, User
from seizu.accounts.roles import permissions_of, require
from seizu.core import runtime
from seizu.core.db import OUTAGE, in_db
from seizu.core.errors import Problem, Unauthenticated
from seizu.core.rest import header
from seizu.core.storable import storable_text

LINK_LIFETIME = timedelta(hours=1)
MAX_NAME = 80
CHECK_SECONDS = 2
MCP_PATH = "/api/v1/mcp"
RESOURCE_METADATA_PATH = f"/.well-known/oauth-protected-resource{MCP_PATH}"
_DEAD_TOKEN = "The token is unknown, expired or revoked."


def digest(secret: str) -> str:
    # A fast hash is enough for 256 random bits.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@transaction.atomic
def create_token(
    actor: Actor, user: User, scope: str = ApiToken.Scope.API, *, name: str = "", lifetime: timedelta | None = None
) -> str:
    secret = f"seizu_{secrets.token_urlsafe(32)}"
    chosen: dict[str, Any] = {"name": storable_text(name), "scope": scope}
    chosen["expires_at"] = timezone.now() + lifetime if lifetime else None
    token = ApiToken.objects.create(user=user, digest=digest(secret), hint=secret[:12], **chosen)
    audit(actor, "token.create", user.username, token=token.hint, **chosen)
    return secret


@transaction.atomic
def revoke_token(actor: Actor, token: ApiToken, **details: str) -> None:
    if ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        audit(actor, "token.revoke", token.user.username, token=token.hint, **details)


def working() -> Q:
    """Match the tokens that are neither revoked nor expired."""
    return Q(revoked_at=None) & (Q(expires_at=None) | Q(expires_at__gt=timezone.now()))


def create_sign_in_link(actor: Actor, user: User) -> str:
    """Return the link's path. Any earlier link of the user stops working."""
    secret = secrets.token_urlsafe(32)
    with transaction.atomic():
        SignInLink.objects.filter(user=user).delete()
        SignInLink.objects.create(user=user, digest=digest(secret), expires_at=timezone.now() + LINK_LIFETIME)
        audit(actor, "sign_in_link.create", user.username)
    # The first `reverse` imports every view, which can take longer than PostgreSQL lets a transaction idle.
    return reverse("sign_in_link", args=[secret])


def usable_sign_in_link(secret: str) -> SignInLink | None:
    return SignInLink.objects.filter(digest=digest(secret), expires_at__gt=timezone.now(), user__is_active=True).first()


@transaction.atomic
def redeem_sign_in_link(secret: str) -> User | None:
    link = usable_sign_in_link(secret)
    if link is None or not SignInLink.objects.filter(pk=link.pk).delete()[0]:
        return None
    audit(Actor.of(link.user, "web"), "sign_in_link.use", link.user.username)
    lapse.restore(link.user, Actor.of(link.user, "web"))
    return link.user


@dataclass(frozen=True)
class Credential:
    """A token or a session cookie, which can be checked again for as long as the connection lasts."""

    token_digest: str = ""
    session_key: str = ""

    def user(self) -> User:
        return self.token(ApiToken.Scope.API).user if self.token_digest else self._session_user()

    def user_with(self, permission: str) -> User:
        user = self.user()
        require(permissions_of(user.pk), permission)
        return user

    def token(self, scope: str) -> ApiToken:
        tokens = ApiToken.objects.select_related("user").annotate(lapses_at=F("user__identity__lapses_at"))
        source: Source = "mcp" if scope == ApiToken.Scope.MCP else "rest"
        try:
            token = tokens.get(digest=self.token_digest)
        except ApiToken.DoesNotExist:
            # Nothing of an unknown token is kept: it may be a secret for somewhere else.
            audit_hourly("token:unknown", Actor(None, "", source), "token.refuse", outcome="unknown")
            raise Unauthenticated(_DEAD_TOKEN) from None
        if token.ending or not token.user.is_active:
            fault, message = token.ending or "deactivated", _DEAD_TOKEN
        elif lapse.is_due(token.lapses_at) and (message := lapse.explain(token.user_id)):
            fault = "lapsed"
        elif token.scope not in (ApiToken.Scope.API, scope):
            fault = "wrong_scope"
            message = f"A token of scope {token.scope} does not work here. Use one of scope {scope}."
        elif token.stale_at and token.stale_at <= timezone.now():
            raise Unauthenticated("The token has expired. Refresh it.")  # That is routine, so it is not audited.
        else:
            return token
        actor = Actor.of(token.user, source)
        audit_hourly(
            f"token:{token.pk}:{fault}", actor, "token.refuse", actor.username, outcome=fault, token=token.hint
        )
        raise Unauthenticated(message)

    def _session_user(self) -> User:
        request = HttpRequest()
        request.session = SessionStore(self.session_key if self.session_key.isalnum() else None)
        user = auth.get_user(request)
        if not isinstance(user, User):
            raise Unauthenticated
        return user


def bearer_credential(authorization: str) -> Credential | None:
    scheme, _, secret = authorization.strip().partition(" ")
    return Credential(token_digest=digest(secret.strip())) if scheme.lower() == "bearer" else None


def credential_of(scope: Mapping[str, Any]) -> Credential:
    """Read the credential of a stream or a socket, which Django's middleware never sees."""
    return bearer_credential(header(scope, "authorization")) or Credential(
        session_key=parse_cookie(header(scope, "cookie")).get(settings.SESSION_COOKIE_NAME, "")
    )


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, ApiToken] | None:
        if not (credential := bearer_credential(request.META.get("HTTP_AUTHORIZATION", ""))):
            return None
        token = credential.token(ApiToken.Scope.API)
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


_Key = tuple[Credential, str]
_checks: dict[_Key, asyncio.Task[Problem]] = {}
_waiting: Counter[_Key] = Counter()


async def _check_until_refused(credential: Credential, permission: str) -> Problem:
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        try:
            with suppress(*OUTAGE):
                await in_db(credential.user_with, permission)
        except Problem as refusal:
            return refusal


async def until_revoked(credential: Credential, permission: str) -> Problem:
    """Wait for a sign-out, deactivation, revocation or lost permission. All who hold a credential share one check."""
    key = (credential, permission)
    if key not in _checks or _checks[key].done():
        _checks[key] = runtime.spawn(_check_until_refused(credential, permission))
    _waiting[key] += 1
    try:
        return await asyncio.shield(_checks[key])
    finally:
        _waiting[key] -= 1
        if not _waiting[key]:
            del _waiting[key]
            _checks.pop(key).cancel()
