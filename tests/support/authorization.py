"""OAuth in front of the `upstream` MCP server: the SDK's own authorization server, with people who sign in by name.

A refresh token works once, and using it twice ends the whole grant, as at providers that rotate them.
"""

import asyncio
import html
import re
import secrets
import time
from contextvars import ContextVar
from urllib.parse import parse_qs

import pytest
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.routes import create_auth_routes, create_protected_resource_routes
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthToken
from pydantic import AnyHttpUrl
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import Route

from tests.support.external import refusal, text

_CONSENT = """<!doctype html><title>Tickets</title><link rel="icon" href="data:,">
<form method="post"><label>Account <input name="account"></label><button>Allow</button></form>"""
_caller = ContextVar("caller")


class Authority:
    """The tool `mine` lists the caller's own tickets. `close` changes things, and needs the scope `write`."""

    def __init__(self, upstream):
        self.upstream = upstream
        self.clients, self.access, self.refresh, self.refreshes = {}, {}, {}, []
        self._asked, self._codes, self._spent = {}, {}, {}
        self.serve(registers=True)
        upstream.gateway = self.gateway
        upstream.offer("mine", lambda _: text(f"Tickets of {_caller.get().subject}"))
        upstream.offer("close", lambda _: text(f"Closed by {_caller.get().subject}"), hints={"destructiveHint": True})

    def serve(self, registers):
        issuer = AnyHttpUrl(self.upstream.origin)
        options = ClientRegistrationOptions(enabled=registers), RevocationOptions(enabled=True)
        routes = create_auth_routes(self, issuer, None, *options)
        routes += create_protected_resource_routes(AnyHttpUrl(self.upstream.url), [issuer], ["read"])
        self._app = Starlette(routes=[*routes, Route("/consent/{id}", self._consent, methods=["GET", "POST"])])

    def gateway(self, seen):
        if seen.path != "/mcp":
            return self._app
        token = self.access.get(seen.headers.get("Authorization", "").removeprefix("Bearer "))
        if not token or token.resource != self.upstream.url:
            return refusal(401, www_authenticate='Bearer error="invalid_token"')
        if seen.method == "tools/call" and seen.params["name"] == "close" and "write" not in token.scopes:
            return refusal(403, www_authenticate='Bearer error="insufficient_scope", scope="write"')
        _caller.set(token)
        return None

    async def _consent(self, request):
        if request.method == "GET":
            return HTMLResponse(_CONSENT)
        client, asked = self._asked.pop(request.path_params["id"])
        answer = {"error": "access_denied"}
        if account := parse_qs((await request.body()).decode()).get("account"):
            answer = {"code": secrets.token_hex(16)}
            grant = {"client_id": client.client_id, "subject": account[0], "expires_at": time.time() + 600}
            self._codes[answer["code"]] = AuthorizationCode(**answer, **grant, **asked.model_dump(exclude={"state"}))
        return RedirectResponse(construct_redirect_uri(str(asked.redirect_uri), state=asked.state, **answer), 303)

    def _issue(self, grant):
        shared = grant.model_dump(include={"client_id", "scopes", "resource", "subject"})
        access, refresh = f"access-{secrets.token_hex(16)}", f"refresh-{secrets.token_hex(16)}"
        self.access[access] = AccessToken(token=access, **shared)
        self.refresh[refresh] = RefreshToken(token=refresh, **shared)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(grant.scopes))

    def withdraw(self, account):
        for tokens in (self.access, self.refresh):
            for token in [token for token, grant in tokens.items() if grant.subject == account]:
                del tokens[token]

    def refuse_together(self, count):
        """End every access token, and hold the next requests until `count` of them can be refused at once."""
        arrived, all_here = [], asyncio.Event()

        async def gateway(seen):
            arrived.append(seen)
            if len(arrived) >= count:
                all_here.set()
            await all_here.wait()
            return self.gateway(seen)

        self.access.clear()
        self.upstream.gateway = gateway

    # What the SDK's routes ask of a provider

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, asked):
        self._asked[key := secrets.token_hex(8)] = client, asked
        return f"{self.upstream.origin}/consent/{key}"

    async def load_authorization_code(self, client, code):
        return self._codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self._issue(code)

    async def load_refresh_token(self, client, token):
        if spent := self._spent.get(token):
            self.withdraw(spent.subject)
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, grant, scopes):
        self._spent[grant.token] = self.refresh.pop(grant.token)
        self.refreshes.append(grant.subject)
        return self._issue(grant)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, grant):
        self.withdraw(grant.subject)


def way_back(visitor, account, start="/app/connections/up/connect"):
    """Go through the server's sign-in. Return the address to which it sends the browser."""
    page = visitor.open(start)
    assert page.status_code == 200, page.text
    onward = html.unescape(re.search(r'href="([^"]+)"[^>]*>Continue to', page.text)[1])
    return visitor.post(visitor.get(onward).headers["Location"], data={"account": account}).headers["Location"]


def connect(visitor, account, **start):
    answer = visitor.get(way_back(visitor, account, **start))
    assert answer.status_code == 302, answer.text
    return answer.headers["Location"]


@pytest.fixture
def authority(upstream):
    upstream.configure(auth_mode="oauth", description="The team's tickets")
    return Authority(upstream)
