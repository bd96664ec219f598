"""Each user's own OAuth access to a proxy. The MCP SDK runs the flow, and the database holds what it must keep.

So any process can begin a flow, end it or refresh a token: the SDK locks a record before it spends a refresh token.
This imports the SDK, which is slow, so it is loaded only when a proxy has the auth mode `oauth`.
"""

import base64
from datetime import timedelta
from functools import partial

from cryptography.fernet import Fernet, InvalidToken
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac
from mcp.client.oauth import (
    AuthorizationFailedError,
    AuthorizationRequiredError,
    OAuthApp,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    UserAuth,
)

from plugins.external.connections import ProxyError, ProxySession, not_connected
from plugins.external.credentials import new_client, read_secret, service_failure
from plugins.external.models import OAuthRecord, State
from plugins.external.proxies import OAuthClient
from seizu.core.db import in_db, single_write
from seizu.core.errors import Problem

_STALE = "This sign-in took too long, was already used, or began in another browser or at another address."
_FAILED_SIGN_INS = {
    "access_denied": "The sign-in was canceled, or the server does not let you in.",
    **dict.fromkeys(["unknown_state", "expired", "wrong_user", "wrong_session", "settings_changed"], _STALE),
}


class _Store:
    """The SDK's `OAuthStore`, for one user at one proxy. It can reach no other's rows, nor decrypt them."""

    def __init__(self, session: ProxySession) -> None:
        self._owner = {"user_id": session.user_id, "proxy": session.proxy.name}
        self._url = session.proxy.url

    async def get(self, key: StoreKey, /) -> str | None:
        return await in_db(lambda: self._value(key, self._rows(key).first()))

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        return await in_db(self._swap, key, expected, value, ttl)

    def _rows(self, key: StoreKey) -> QuerySet[OAuthRecord]:
        return OAuthRecord.objects.filter(**self._owner, key=str(key))

    def _cipher(self, key: StoreKey) -> Fernet:
        secret = salted_hmac("external oauth", f"{self._owner} {key}", algorithm="sha256")
        return Fernet(base64.urlsafe_b64encode(secret.digest()))

    def _value(self, key: StoreKey, row: OAuthRecord | None) -> str | None:
        if row is None or (row.expires_at and row.expires_at <= timezone.now()):
            return None
        try:
            return self._cipher(key).decrypt(row.sealed).decode()
        except InvalidToken:  # The secret key has changed.
            return None

    def _swap(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None) -> bool:
        row, now = self._rows(key).first(), timezone.now()
        if self._value(key, row) != expected:
            return False
        # No two writes are sealed alike, so the sealed text serves as the row's version.
        unchanged = self._rows(key).filter(sealed=row.sealed if row else "")
        if value is None:
            with single_write():
                return bool(unchanged.delete()[0])
        sealed = self._cipher(key).encrypt(value.encode()).decode()
        expires_at = None if ttl is None else now + timedelta(seconds=ttl)
        if row:
            with single_write():
                return bool(unchanged.update(sealed=sealed, expires_at=expires_at))
        place = {"key": str(key), "kind": key.kind, "url": self._url}
        try:
            with transaction.atomic():
                OAuthRecord.objects.filter(expires_at__lte=now).delete()
                OAuthRecord.objects.create(**self._owner, **place, sealed=sealed, expires_at=expires_at)
        except IntegrityError:
            return False
        return True


def _app(session: ProxySession, callback: str | None = None) -> OAuthApp:
    """`callback` is the proxy's redirect URI, which only a sign-in needs."""
    proxy, client = session.proxy, None
    options = proxy.oauth or OAuthClient()
    if options.client_id:
        secret = read_secret(options.client_secret_env) if options.client_secret_env else None
        client = RegisteredClient(issuer=options.issuer, client_id=options.client_id, client_secret=secret)
    settings = ServerSettings(
        client=client,
        issuer=options.issuer or None,
        scopes=options.scope.split() or None,
        # The path must tell authorization servers apart. The proxy's own does, once its issuer is fixed.
        redirect_uri=callback if options.issuer or not callback else f"{callback}/{{issuer_hash}}",
        allow_fixed_redirect_uri=bool(options.issuer),
        assume_pkce_support=options.assume_pkce,
    )
    return OAuthApp(
        "Seizu",
        store=_Store(session),
        server_settings={proxy.url: settings},
        http_client_factory=partial(new_client, proxy.url, {}),
    )


def auth_for(session: ProxySession, callback: str | None = None) -> UserAuth:
    return _app(session, callback).auth(session.proxy.url, user_id=str(session.user_id))


async def start(session: ProxySession, callback: str, browser: str, scopes: list[str], back_to: str) -> str:
    """Find the authorization server, register with it if need be, and return the address of its sign-in page."""
    try:
        begun = await auth_for(session, callback).start_authorization(
            session_id=browser, additional_scopes=scopes, data={"back_to": back_to}
        )
    except OAuthError as error:
        raise diagnose(error) from None
    return begun.url


async def finish(session: ProxySession, called_url: str, browser: str) -> str | None:
    """Trade the code for tokens. Return the `back_to` of `start`, or None if this answer had been taken already."""
    try:
        ended = await _app(session).finish_authorization(called_url, user_id=str(session.user_id), session_id=browser)
    except AuthorizationFailedError as error:
        raise Problem(_FAILED_SIGN_INS.get(error.reason) or f"The sign-in failed. {_cause(error)}") from None
    except OAuthError as error:
        raise diagnose(error) from None
    return None if ended.repeated else str(ended.data["back_to"])


async def revoke(session: ProxySession) -> bool:
    """Erase the user's tokens, and say whether the authorization server has revoked them too."""
    try:
        return await auth_for(session).delete_tokens()
    except (OAuthError, ProxyError):
        return False


def diagnose(error: OAuthError) -> ProxyError:
    if isinstance(error, AuthorizationRequiredError):
        is_step_up = error.challenge is not None and error.challenge.insufficient_scope
        return not_connected(error.challenge.scopes if error.challenge and is_step_up else ())
    if isinstance(error, OAuthUnavailableError):
        failure = ProxyError(State.UNAVAILABLE, "It or its authorization server could not be reached, or is failing.")
    elif isinstance(error, PreRegistrationRequiredError):
        advice = "Its authorization server lets no client register, so the proxy needs an issuer and a client_id."
        return service_failure(advice, server_message=f"The issuer is {error.issuer}")
    elif error.reason == "pkce_not_advertised":
        return service_failure("Its authorization server does not list PKCE. If it has that, set assume_pkce.")
    else:
        failure = service_failure("OAuth does not work with it as it is set up.")
    failure.server_message = _cause(error)
    return failure


def _cause(error: OAuthError) -> str:
    """Keep the SDK's first sentence. The rest is advice for programmers."""
    return str(error).partition(". ")[0][:500] + "."
