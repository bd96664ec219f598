"""One user's connection to one proxy: who they are there, the tools that it offers them, and how it last answered."""

import hashlib
import string
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from urllib.parse import quote

import orjson
from django.db.models import QuerySet
from django.utils import timezone

from plugins.external import proxies
from plugins.external.models import Connection, OAuthRecord, State
from plugins.external.proxies import Proxy
from seizu.accounts.models import Identity, User
from seizu.config import config
from seizu.core.db import single_write
from seizu.core.errors import Problem
from seizu.core.storable import Json, to_json

RISKY_HINTS = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": True}
_HARMLESS_HINTS = {"destructiveHint": False, "idempotentHint": True, "openWorldHint": False}
_MAX_SCOPES = 100
_UNESCAPED = string.punctuation.replace("%", "")


class ProxyError(Problem):
    """Why a proxy could not be used.

    `message` is Seizu's own, and may go to the model. `link` and `server_message` are for the user alone.
    """

    status = 502
    may_have_run = False
    scopes: Sequence[str] = ()
    """What a call needs that the user has not granted."""

    def __init__(self, state: State, message: str, *, link: str = "", server_message: str = "") -> None:
        super().__init__(message, code=state.value)
        self.state, self.link, self.server_message = state, link, server_message


def unavailable(message: str) -> ProxyError:
    return ProxyError(State.UNAVAILABLE, message)


def not_connected(scopes: Sequence[str] = ()) -> ProxyError:
    wanted = "grant it more access" if scopes else "connect their account"
    error = ProxyError(State.NOT_CONNECTED, f"The user must first {wanted}, on the Connections page.")
    error.scopes = scopes
    return error


def needs_action(link: str = "", server_message: str = "") -> ProxyError:
    message = "It needs the user to do something on its own site first. The Connections page says what."
    return ProxyError(State.NEEDS_ACTION, message, link=link, server_message=server_message)


@dataclass(frozen=True)
class ProxySession:
    """One user at one proxy."""

    user_id: int
    proxy: Proxy
    claims: dict[str, str]

    @property
    def binding(self) -> str:
        """A digest of where calls go, and as whom. A listing, an approval or a parked call lapses when it changes."""
        sent = [self.claims[claim] for claim in sorted(self.proxy.mappings)]
        return hashlib.sha256(repr((self.proxy.digest, sent)).encode()).hexdigest()

    def identity_headers(self) -> dict[str, str]:
        if missing := [claim for claim in self.proxy.mappings if not self.claims[claim].strip()]:
            lacking = " and ".join(claim.replace("_", " ") for claim in missing)
            message = f"It must be told the user's {lacking}, which this account lacks. An administrator can fix that."
            raise ProxyError(State.NO_IDENTITY, message)
        return {header: _header_value(self.claims[claim]) for claim, header in self.proxy.mappings.items()}


def _header_value(text: str) -> str:
    """Escape a claim, so that two different values never look the same, and none can end its header."""
    # HTTP drops the spaces at either end of a value.
    return quote(text, safe=f"{_UNESCAPED} " if text == text.strip() else _UNESCAPED)


def _claims_of(user_id: int) -> dict[str, str]:
    user = User.objects.get(pk=user_id)
    identity = Identity.objects.filter(user=user).first() or Identity()
    own = {name: getattr(user, name) for name in proxies.USER_FIELDS}
    return own | {"display_name": user.get_full_name(), "issuer": identity.issuer, "subject": identity.subject}


def session_with(proxy_name: str, user_id: int) -> ProxySession:
    return ProxySession(user_id, proxies.named(proxy_name, user_id), _claims_of(user_id))


def last_seen(user_id: int, configured: list[Proxy] | None = None) -> list[tuple[ProxySession, Connection | None]]:
    """Pair each proxy that is open to this user with what it last said, if that still holds for them."""
    configured = proxies.open_to(user_id, proxies.configured() if configured is None else configured)
    if not configured:
        return []
    claims = _claims_of(user_id)
    rows = {row.binding: row for row in Connection.objects.filter(user_id=user_id)}
    sessions = [ProxySession(user_id, proxy, claims) for proxy in configured]
    return [(session, rows.get(session.binding)) for session in sessions]


def has_tokens(session: ProxySession) -> bool:
    """Say whether the user has connected an account by OAuth. Its tokens may have lapsed since."""
    proxy = session.proxy
    kept = OAuthRecord.objects.filter(user=session.user_id, proxy=proxy.name, url=proxy.url, kind="tokens")
    return proxy.auth_mode == "oauth" and kept.exists()


def wanted_scopes(session: ProxySession) -> list[str]:
    return (_row(session).values_list("wanted_scopes", flat=True).first() or "").split()


@dataclass(frozen=True)
class RemoteTool:
    """A server's tool as Seizu keeps it, with the operator's policy on it."""

    name: str
    remote_name: str
    description: str
    input_schema: Json
    hints: dict[str, bool]

    def only_reads(self, proxy: Proxy) -> bool:
        return self.hints.get("readOnlyHint", False) and not self._is_always_confirmed(proxy)

    def needs_confirmation(self, proxy: Proxy) -> bool:
        if self._is_always_confirmed(proxy):
            return True
        if self.hints.get("readOnlyHint") or _HARMLESS_HINTS.items() <= self.hints.items():
            return False
        return bool(RISKY_HINTS.items() & self.hints.items()) or proxy.require_confirmation

    def _is_always_confirmed(self, proxy: Proxy) -> bool:
        names = (self.name, proxies.tool_prefix(proxy.name) + self.remote_name, self.remote_name)
        return any(name in config.MCP_EXTERNAL_CONFIRMATION_REQUIRED_TOOLS for name in names)


def tools_in(row: Connection) -> list[RemoteTool]:
    return [RemoteTool(**tool) for tool in orjson.loads(row.tools_json or "[]")]


def record_listing(session: ProxySession, tools: list[RemoteTool], error: ProxyError | None, is_check: bool) -> None:
    """Save a listing, or why it failed.

    A listing proves nothing about what a call asked the user to do, so only the user's own check clears that.
    """
    listing = {"tools_json": "" if error else to_json(list(map(asdict, tools))), "listed_at": timezone.now()}
    if not (error or is_check):
        with single_write():
            if _row(session).filter(state=State.NEEDS_ACTION, from_call=True).update(**listing):
                return
    values = _state(session.proxy, error) | listing | {"binding": session.binding, "from_call": False}
    row = Connection(user_id=session.user_id, proxy=session.proxy.name, **values)
    with single_write():
        Connection.objects.bulk_create(
            [row], update_conflicts=True, unique_fields=["user", "proxy"], update_fields=list(values)
        )


def record_call(session: ProxySession, error: ProxyError | None) -> None:
    """Save how a call went. If the proxy refused the user, drop their listing too."""
    values = _state(session.proxy, error)
    if error and error.state not in (State.UNAVAILABLE, State.RATE_LIMITED):
        values |= {"tools_json": "", "listed_at": None}
    if error and error.scopes:
        values["wanted_scopes"] = " ".join(sorted({*wanted_scopes(session), *error.scopes})[:_MAX_SCOPES])
    with single_write():
        _row(session).update(**values, from_call=True)


def _row(session: ProxySession) -> QuerySet[Connection]:
    return Connection.objects.filter(user_id=session.user_id, proxy=session.proxy.name, binding=session.binding)


def _state(proxy: Proxy, error: ProxyError | None) -> Json:
    values: Json = {"state": State.CONNECTED, "message": "", "link": "", "server_message": ""}
    if error:
        values |= {"state": error.state, "message": error.message}
        # The words that come with a link are meant to be read with it, and often repeat it.
        if not error.link or proxy.link_to_show(error.link):
            values |= {"link": error.link, "server_message": error.server_message[:1000]}
    return values | {"checked_at": timezone.now()}
