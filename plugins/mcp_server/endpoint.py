"""The door of the MCP server. Django's middleware never runs here, so it checks the host, origin and token itself."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from plugins.tool import Caller, token_session
from seizu.accounts.audit import Actor
from seizu.accounts.models import ApiToken
from seizu.accounts.rates import count_request
from seizu.accounts.roles import permissions_of
from seizu.accounts.tokens import RESOURCE_METADATA_PATH, bearer_credential
from seizu.config import config
from seizu.core import runtime
from seizu.core.db import OUTAGE, in_db
from seizu.core.errors import Forbidden, NotFound, Problem, Unauthenticated, database_unavailable
from seizu.core.rest import Receive, Scope, Send, header, send_problem

_PEER = "seizu.peer"


@dataclass(frozen=True)
class Peer:
    """The client of one request."""

    caller: Caller
    held: frozenset[str]
    origin: str
    """The address at which it reached Seizu."""


async def endpoint(scope: Scope, receive: Receive, send: Send) -> None:
    if not config.MCP_ENABLED:
        await send_problem(send, NotFound("The MCP server is turned off, by MCP_ENABLED."))
        return
    try:
        peer = await in_db(_authenticate, header(scope, "authorization"), _checked_origin(scope))
    except (Problem, *OUTAGE) as refusal:
        await send_problem(send, refusal if isinstance(refusal, Problem) else database_unavailable())
        return
    # The SDK takes a second to import, which neither start-up nor other requests should wait for.
    server = await runtime.import_in_thread("plugins.mcp_server.server")
    await server.serve(scope | {_PEER: peer}, receive, send)


def peer_of(context: Any) -> Peer:
    """Return the client that `endpoint` let in, from the SDK's context of its request."""
    peer: Peer = context.request.scope[_PEER]
    return peer


def _checked_origin(scope: Scope) -> str:
    host, origin = header(scope, "host").lower(), header(scope, "origin").lower()
    own = f"{scope.get('scheme', 'http')}://{host}"
    if origin and origin not in (own, *map(str.lower, settings.CSRF_TRUSTED_ORIGINS)):
        raise Forbidden("A page of another site may not call this server.", code="bad_origin")
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        raise Problem("Seizu does not answer to this host name. Set SEIZU_PUBLIC_URL.", code="bad_host", status=421)
    return own


def _authenticate(authorization: str, origin: str) -> Peer:
    credential = bearer_credential(authorization)
    try:
        if credential is None:
            raise Unauthenticated("Sign in with OAuth, or send `Authorization: Bearer TOKEN`.")
        token = credential.token(ApiToken.Scope.MCP)
    except Unauthenticated as refusal:
        metadata = (config.SEIZU_PUBLIC_URL or origin) + RESOURCE_METADATA_PATH
        error = 'error="invalid_token", ' if credential else ""
        refusal.headers["WWW-Authenticate"] = f'Bearer {error}resource_metadata="{metadata}", scope="mcp"'
        raise
    caller = Caller(Actor.of(token.user, "mcp"), session_id=token_session(token))
    count_request(token.user_id, token.pk)
    return Peer(caller, permissions_of(token.user_id), origin)
