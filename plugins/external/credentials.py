"""Seizu's own credentials for a proxy, and the HTTP client that carries them."""

import asyncio
import os
import re
import time
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import quote_plus, urlsplit

import httpx2

from plugins.external.connections import ProxyError, unavailable
from plugins.external.models import State
from plugins.external.proxies import ClientCredentials, Proxy
from seizu.core import http, runtime
from seizu.core.storable import Json

MAX_REPLY_BYTES = 10 * 2**20
_SHORTEST_KEY = 16
_TOKEN_FETCH_SECONDS = 30
_USUAL_TOKEN_LIFE_SECONDS = 300
_RENEW_EARLY_SECONDS = 30
_TLS = httpx2.create_ssl_context()  # It is slow to make, and holds nothing of a user's.


class ReplyTooLarge(Exception):
    pass


def new_client(
    url: str, headers: dict[str, str], *watchers: Callable[[httpx2.Response], Awaitable[None]]
) -> httpx2.AsyncClient:
    """Make a client that shares no connection or cookie, follows no redirect, and has no time limit of its own.

    A server and its token service both get one, so that they are reached by the same proxies and authorities.
    """

    async def limit_size(response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _BoundedStream(response.stream)

    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity", **headers},
        timeout=None,
        verify=_TLS,
        trust_env=urlsplit(url).hostname not in http.LOOPBACK_HOSTS,
        event_hooks={"response": [limit_size, *watchers]},
    )


class _BoundedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise ReplyTooLarge
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def service_failure(reason: str, server_message: str = "") -> ProxyError:
    return ProxyError(State.SERVICE_FAILURE, f"{reason} An administrator must fix that.", server_message=server_message)


def read_secret(variable: str) -> str:
    secret = os.environ.get(variable, "").strip()
    if not (secret and secret.isascii() and secret.isprintable()):
        raise service_failure(f"The variable {variable} is unset, or is not one line of ASCII.")
    return secret


async def credential_headers(proxy: Proxy) -> tuple[dict[str, str], list[str]]:
    """Return the headers that every user's requests carry, and the secrets that a reply must not repeat."""
    headers = {name: read_secret(variable) for name, variable in proxy.headers_env.items()}
    hidden = [read_secret(variable) for path, variable in proxy.variables.items() if path[0] != "headers_env"]
    # A short value is more likely a region or a tenant, which results must be able to name.
    hidden += [value for value in headers.values() if len(value) >= _SHORTEST_KEY]
    if proxy.basic:
        pair = f"{proxy.basic.username}:{read_secret(proxy.basic.password_env)}"
        headers["Authorization"] = f"Basic {b64encode(pair.encode()).decode()}"
    elif proxy.client_credentials:
        headers["Authorization"] = f"Bearer {await _granted_token(proxy.client_credentials)}"
    elif proxy.token_env:
        headers["Authorization"] = f"Bearer {read_secret(proxy.token_env)}"
    return headers, hidden


# Client credentials. Tokens stay in the process's memory, and are used on the runtime loop only.


@dataclass
class _Grant:
    token: str = field(default="", repr=False)
    renew_at: float = 0
    fetch: asyncio.Task[str | ProxyError] | None = None


_grants: dict[str, _Grant] = {}


async def _granted_token(credentials: ClientCredentials) -> str:
    """Callers that need a new token share one fetch, and its failure."""
    grant = _grants.setdefault(credentials.model_dump_json(), _Grant())
    if grant.token and time.monotonic() < grant.renew_at:
        return grant.token
    if grant.fetch is None or grant.fetch.done():
        grant.fetch = runtime.spawn(_renew(grant, credentials, read_secret(credentials.client_secret_env)))
    token = await asyncio.shield(grant.fetch)
    if isinstance(token, ProxyError):
        raise token
    return token


def drop_token(token: str) -> None:
    """Forget a token that was rejected. A late rejection of an old one leaves its successor alone."""
    for grant in _grants.values():
        if grant.token == token:
            grant.token = ""


async def _renew(grant: _Grant, credentials: ClientCredentials, secret: str) -> str | ProxyError:
    try:
        response = await _request_token(credentials, secret)
    except (httpx2.HTTPError, httpx2.InvalidURL, ReplyTooLarge, TimeoutError):
        return unavailable("Its token service could not be reached.")
    status = response.status_code
    if status == 429 or status >= 500:
        return unavailable(f"Its token service is failing (HTTP {status}).")
    if status != 200:
        return service_failure(f"Its token service refused Seizu's client credentials (HTTP {status}).")
    try:
        token, life = _token_in(response.json())
    except (ValueError, TypeError, KeyError):
        return service_failure("Its token service sent no usable bearer token.")
    grant.token, grant.renew_at = token, time.monotonic() + life - min(_RENEW_EARLY_SECONDS, life / 2)
    return token


async def _request_token(credentials: ClientCredentials, secret: str) -> httpx2.Response:
    wanted = {"grant_type": "client_credentials", "scope": credentials.scope, "audience": credentials.audience}
    form = {name: value for name, value in wanted.items() if value}
    client = new_client(credentials.token_url, {"Accept": "application/json"})
    if credentials.auth_method == "client_secret_post":
        form |= {"client_id": credentials.client_id, "client_secret": secret}
    else:
        client.auth = httpx2.BasicAuth(quote_plus(credentials.client_id), quote_plus(secret))
    async with asyncio.timeout(_TOKEN_FETCH_SECONDS), client:
        return await client.post(credentials.token_url, data=form)


def _token_in(body: Json) -> tuple[str, float]:
    token, life = body["access_token"], body.get("expires_in")
    if not re.fullmatch(r"[!-~]+", token) or str(body.get("token_type", "bearer")).lower() != "bearer":
        raise ValueError
    return token, float(_USUAL_TOKEN_LIFE_SECONDS if life is None else life)
