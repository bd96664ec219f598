"""The MCP client: listing and calling a proxy's tools as one user, and saying why that failed.

It brings in the MCP SDK, which takes a second to import, so `tools` loads it only when there is a proxy to ask.
"""

import asyncio
import logging
import math
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

import anyio
import httpx2
import mcp_types as types
from mcp import ClientSession, MCPError
from mcp.client.oauth import Challenge, OAuthError, UserAuth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.inbound import mcp_param_headers, x_mcp_header_map
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_MODERN_VERSION
from pydantic import ValidationError

from confirmations.inputs import Answers
from plugins.external import oauth
from plugins.external.connections import ProxyError, ProxySession, RemoteTool, needs_action, unavailable
from plugins.external.credentials import MAX_REPLY_BYTES, ReplyTooLarge, credential_headers, drop_token, new_client
from plugins.external.models import State
from seizu.config import config
from seizu.core import http, runtime
from seizu.core.errors import Problem
from seizu.core.storable import Json, storable, to_json

T = TypeVar("T")

_MAX_TOOLS = 1000
_MAX_PAGES = 200
_MAX_LISTING_BYTES = 2 * 2**20
_SHORTEST_SECRET = 6
_CLOSING_SECONDS = 3
_CANCEL_NOTICE_SECONDS = 1

_URL_ELICITATION_REQUIRED = -32042
_NOT_UNDERSTOOD = (types.METHOD_NOT_FOUND, types.INVALID_REQUEST, types.INVALID_PARAMS)
_NOT_UNDERSTOOD_STATUSES = (400, 404, 405, 406, 415, 422)
# The SDK puts these in the form of a server's refusal, though the server took the request.
_NO_ANSWER = ("Unexpected content type", "server answered a request with 202")
_RATE_LIMIT = re.compile(
    r"rate[ _-]?limit(ed\b|[ _]?(\w+ ){0,2}(exceeded|reached|hit)\b)|(exceeded|reached|hit) (\w+ ){0,3}rate[ -]?limit"
    r"|too many requests",
    re.IGNORECASE,
)
_DELAY = re.compile(
    r"(?:retry|again|resets?)[ _-](?:after|in)\W{1,3}(\d{1,9}(?:\.\d+)?) ?(ms|milli|s|m|h)?(?:(?<=m)(\d{1,2})s)?",
    re.IGNORECASE,
)
_UNITS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}

_SEIZU = types.Implementation(name="seizu", version=version("seizu"))

# The SDK logs what a server sent when it cannot read it, and that may echo a token or a user's answers.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class _Refused(Problem):
    """A working server's own answer: that this request failed."""

    code = "tool_error"


class _RateLimited(ProxyError):
    def __init__(self, delay: float | None) -> None:
        wait = f" It asks for a wait of {delay:g} s." if delay else ""
        super().__init__(State.RATE_LIMITED, f"It is limiting the rate of requests.{wait}")
        self.delay = config.MCP_EXTERNAL_RATE_LIMIT_DEFAULT_WAIT_SECONDS if delay is None else delay


@dataclass(frozen=True)
class Reply:
    result: Json
    """As the protocol writes it: a tool's result, or a request for input."""
    action_needed: ProxyError | None = None


# Listing and calling


async def list_tools(user: ProxySession) -> list[Json]:
    async def attempt() -> list[Json]:
        operation = _Operation(user)
        return await operation.perform(partial(_all_pages, operation))

    try:
        return await _retry_rate_limits(attempt, within=user.proxy.connect_timeout_seconds)
    except _Refused as refusal:
        raise ProxyError(State.UNAVAILABLE, "It would not list its tools.", server_message=refusal.message) from None


async def _all_pages(operation: "_Operation", session: ClientSession) -> list[Json]:
    tools: list[Json] = []
    cursor, size = None, 0
    for _ in range(_MAX_PAGES):
        page = await session.list_tools(params=None if cursor is None else types.PaginatedRequestParams(cursor=cursor))
        tools += (more := [operation.as_json(tool) for tool in page.tools])
        size += len(to_json(more))
        if len(tools) > _MAX_TOOLS or size > _MAX_LISTING_BYTES:
            break
        cursor = page.next_cursor
        # Older servers may end with an empty cursor. Since 2026-07-28 that is a cursor like any other.
        if cursor is None or not (cursor or session.discover_result):
            return tools
    limits = f"{_MAX_TOOLS:,} tools, {_MAX_PAGES} pages or {_MAX_LISTING_BYTES:,} bytes"
    raise unavailable(f"Its list of tools passes the limit of {limits}.")


async def call_tool(
    user: ProxySession, tool: RemoteTool, arguments: Json, answers: Answers | None, forms: bool
) -> Reply:
    """Call a tool, or go on with its call. `forms` tells the server that the user can be shown one."""
    return await _retry_rate_limits(partial(_call_once, user, tool, arguments, answers, forms))


async def _call_once(
    user: ProxySession, tool: RemoteTool, arguments: Json, answers: Answers | None, forms: bool
) -> Reply:
    operation = _Operation(user, forms=forms)
    resuming: Json = {}
    if answers:
        responses = {key: types.ElicitResult(action="accept", content=it) for key, it in answers.contents.items()}
        resuming = {"input_responses": responses, "request_state": answers.state}

    async def call(session: ClientSession) -> Any:
        if session.discover_result:
            operation.headers.update(mcp_param_headers(x_mcp_header_map(tool.input_schema), arguments))
        return await session.call_tool(tool.remote_name, arguments, allow_input_required=True, **resuming)

    try:
        sent = await operation.perform(call, user.proxy.timeout_seconds)
    except _Refused as refusal:
        if operation.action_needed:
            raise operation.action_needed from None
        if not refusal.message.startswith(_NO_ANSWER):
            raise
        invalid = unavailable("Its reply is not valid MCP.")
        invalid.may_have_run = True
        raise invalid from None
    except ProxyError as error:
        error.may_have_run = error.state == State.UNAVAILABLE and operation.has_begun
        raise
    result = operation.as_json(sent)
    if isinstance(sent, types.InputRequiredResult):
        # The state goes back to the server untouched, and to nobody else.
        return Reply(result | {"resultType": "input_required", "requestState": sent.request_state})
    if result.get("isError"):
        if operation.action_needed:
            raise operation.action_needed
        # An error result comes from a tool that ran, perhaps in part, and an approval is for one run.
        limit = rate_limit_in(" ".join(block.get("text", "") for block in result["content"]))
        if limit and not tool.needs_confirmation(user.proxy):
            raise limit
    return Reply(result, operation.action_needed)


async def _retry_rate_limits(attempt: Callable[[], Awaitable[T]], within: float = math.inf) -> T:
    """Wait out rate limits. A wait past the cap is not begun, since a shorter one would only meet the same refusal."""
    give_up_at = time.monotonic() + within
    for _ in range(config.MCP_EXTERNAL_RATE_LIMIT_RETRIES):
        try:
            return await attempt()
        except _RateLimited as limit:
            if limit.delay > min(config.MCP_EXTERNAL_RATE_LIMIT_MAX_WAIT_SECONDS, give_up_at - time.monotonic()):
                raise
            await asyncio.sleep(limit.delay)
    return await attempt()


# The transport


class _Operation:
    """One listing or call, over a transport of its own and within a time limit.

    The transport lives in a task of its own, so that nobody waits while it is taken down.
    """

    def __init__(self, user: ProxySession, *, forms: bool = False) -> None:
        self.action_needed: ProxyError | None = None
        """What an older server asked for while it ran the call."""
        self.headers: httpx2.Headers
        self._user, self._proxy = user, user.proxy
        self._auth: UserAuth | None = None
        self._hidden: list[str] = []
        self._response: httpx2.Response | None = None
        self._modes = types.ElicitationCapability(
            url=types.UrlElicitationCapability(), form=types.FormElicitationCapability() if forms else None
        )
        self._outcome: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._begun: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._working, self._open = anyio.CancelScope(), anyio.CancelScope()

    @property
    def has_begun(self) -> bool:
        """Whether the work itself, past any handshake, may have reached the server."""
        return self._begun.done()

    async def perform(self, work: Callable[[ClientSession], Awaitable[T]], seconds: float | None = None) -> T:
        """Connect, and do the work. Without `seconds`, the work shares the time for connecting."""
        limit = self._proxy.connect_timeout_seconds
        runtime.spawn(self._run(work))
        try:
            first = [self._outcome, self._begun] if seconds else [self._outcome]
            await asyncio.wait(first, timeout=limit, return_when=asyncio.FIRST_COMPLETED)
            if seconds and self.has_begun:
                await asyncio.wait([self._outcome], timeout=(limit := seconds))
        finally:
            self._outcome.cancel()
            self._working.cancel()
            self._open.deadline = anyio.current_time() + _CLOSING_SECONDS
        if self._outcome.cancelled():
            raise unavailable(f"It did not answer within {limit:g} s.")
        outcome: T | Problem = self._outcome.result()
        if isinstance(outcome, Problem):
            raise outcome
        return outcome

    def cleaned(self, value: Any) -> Any:
        """Return a server's words as storable JSON, without any secret or recovery link that they repeat."""
        return storable(value, self._without_secrets)

    def as_json(self, model: types.Result | types.Tool) -> Json:
        sent: Json = self.cleaned(model.model_dump(mode="json", by_alias=True, exclude_none=True))
        return sent

    def _without_secrets(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._without_secrets(key): item for key, item in value.items()}
        if isinstance(value, str):
            for secret in self._hidden:
                if len(secret) >= _SHORTEST_SECRET:
                    value = value.replace(secret, "[hidden]")
        return value

    def _settle(self, outcome: object) -> None:
        if not self._outcome.done():
            self._outcome.set_result(outcome)

    def _fail(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if failure := _diagnose(error, self._response):
            failure.link, failure.server_message = self.cleaned([failure.link, failure.server_message])
        self._settle(failure or _Refused(self.cleaned(str(error))[:2000]))

    async def _run(self, work: Callable[[ClientSession], Awaitable[object]]) -> None:
        try:
            with self._open:
                async with self._session() as session:
                    await self._work_in(session, work)
        except Exception as error:
            self._fail(error)

    async def _work_in(self, session: ClientSession, work: Callable[[ClientSession], Awaitable[object]]) -> None:
        with self._working:
            try:
                await self._negotiate(session)
                await anyio.lowlevel.checkpoint_if_cancelled()
                self._begun.set_result(None)
                self._settle(await work(session))
            except Exception as error:
                self._fail(error)
        if self._working.cancelled_caught:
            # The SDK has queued its notice of cancellation, which closing at once would lose.
            await anyio.sleep(_CANCEL_NOTICE_SECONDS)

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[ClientSession]:
        headers = self._user.identity_headers()
        credentials, self._hidden = await credential_headers(self._proxy)
        headers |= credentials
        if self._proxy.auth_mode == "oauth":
            self._auth = oauth.auth_for(self._user)
            # Without this, someone who has not connected would be shown what the server shows a stranger.
            await self._auth.get_access_token()
        async with (
            self._transport(headers) as (reading, writing),
            ClientSession(
                reading,
                writing,
                client_info=_SEIZU,
                elicitation_callback=self._cancel_elicitation,
                elicitation_capabilities=self._modes,
                validate_tool_results=False,
            ) as session,
        ):
            yield session

    @asynccontextmanager
    async def _transport(self, headers: dict[str, str]) -> AsyncIterator[Any]:
        url = self._proxy.url
        client = new_client(url, headers, self._watch)
        self.headers = client.headers
        if self._auth:
            client.auth = self._auth
        if self._proxy.transport == "sse":
            async with sse_client(
                url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=None
            ) as streams:
                yield streams
        else:
            async with client, streamable_http_client(url, http_client=client, max_sse_event_size=None) as streams:
                yield streams

    async def _watch(self, response: httpx2.Response) -> None:
        token = response.request.headers.get("Authorization", "").rpartition(" ")[2]
        self._hidden.append(token)
        if response.status_code == 401 and token:
            drop_token(token)
        if self._auth and Challenge.from_response(response, self._proxy.url):
            return  # The SDK refreshes the token and sends the request again, or says why it cannot.
        is_sse = self._proxy.transport == "sse"
        if is_sse or response.request.method == "POST":
            self._response = response
        if is_sse and response.is_error:
            # That transport only logs a refused message, and would leave its request waiting.
            self._fail(
                _error_in_response(response) or unavailable(f"It refused the request (HTTP {response.status_code}).")
            )

    async def _negotiate(self, session: ClientSession) -> None:
        is_legacy = self._proxy.transport == "sse" or self._proxy.protocol_mode == "legacy"
        if is_legacy or not await self._is_modern(session):
            self._modes.form = None
            await session.initialize()

    async def _is_modern(self, session: ClientSession) -> bool:
        try:
            reply = await session.send_discover(LATEST_MODERN_VERSION)
        except MCPError as error:
            if _wants_handshake(error, self._response):
                return False
            raise
        # Some older servers answer any method, and some name only the handshake's versions.
        with suppress(ValidationError):
            if LATEST_MODERN_VERSION in (found := types.DiscoverResult.model_validate(reply)).supported_versions:
                session.adopt(found)
                return True
        return False

    async def _cancel_elicitation(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        """Cancel an older server's question. It holds the call open, so no reload or other worker could answer."""
        if isinstance(params, types.ElicitRequestURLParams):
            self.action_needed = needs_action(*self.cleaned([params.url, params.message]))
            self._hidden.append(params.url)
        return types.ElicitResult(action="cancel")


# Reading a failure


def _diagnose(error: BaseException, response: httpx2.Response | None) -> ProxyError | None:
    """Say why a server could not be used, or None for an error that a working server gave as its answer.

    The SDK reports most HTTP errors alike, so the response itself is looked at.
    """
    if isinstance(error, ProxyError):
        return error
    if isinstance(error, OAuthError):
        return oauth.diagnose(error)
    if isinstance(error, MCPError):
        return _diagnose_protocol_error(error, response)
    if response is not None and (failure := _error_in_response(response)):
        return failure
    if isinstance(error, ReplyTooLarge):
        return unavailable(f"Its reply is larger than the limit of {MAX_REPLY_BYTES:,} bytes.")
    if isinstance(error, httpx2.RequestError):
        return unavailable(f"It could not be reached, or the connection broke ({type(error).__name__}).")
    return unavailable(f"Its reply is not valid MCP ({type(error).__name__}).")


def _diagnose_protocol_error(error: MCPError, response: httpx2.Response | None) -> ProxyError | None:
    if error.code == _URL_ELICITATION_REQUIRED:
        match error.error.data:
            case {"elicitations": [{"url": str(url)} as first, *_]}:
                return needs_action(url, str(first.get("message", "")))
        return needs_action()
    if response is not None and (failure := _error_in_response(response, error.error.message)):
        return failure
    if isinstance(error, ConnectionClosedError):
        return unavailable("It closed the connection without an answer.")
    if error.code == types.PARSE_ERROR:
        return unavailable("Its reply is not valid MCP.")
    return rate_limit_in(error.error.message)


def _error_in_response(response: httpx2.Response, error_text: str = "") -> ProxyError | None:
    status, challenge = response.status_code, response.headers.get("WWW-Authenticate", "")
    found = re.search(r'\bauthorization_ur[il]="([^"]*)"', challenge)
    link = found[1] if found else ""
    if status == 401:
        # A challenge to a request that carried Seizu's own credential is about that credential.
        if "Authorization" not in response.request.headers and (link or "resource_metadata=" in challenge):
            return needs_action(link)
        message = "It does not accept Seizu's own credentials (HTTP 401). An administrator must fix that."
        return ProxyError(State.SERVICE_FAILURE, message, link=link)
    if status == 403:
        return ProxyError(State.DENIED, "It denies this user access (HTTP 403).", link=link)
    if status == 429:
        delay = http.retry_after(response.headers.get("Retry-After", ""))
        return _RateLimited(_delay_in(error_text) if delay is None else delay)
    if 300 <= status < 400:
        return unavailable(f"It redirects elsewhere (HTTP {status}), and Seizu does not follow. Check its URL.")
    return unavailable(f"It is failing (HTTP {status}).") if status >= 500 else None


def _wants_handshake(error: MCPError, response: httpx2.Response | None) -> bool:
    """Say whether a refusal of `server/discover` shows an older server, and not a failing or unwilling one."""
    if _diagnose(error, response):
        return False
    match error.code, error.error.data:
        case types.UNSUPPORTED_PROTOCOL_VERSION, {"supported": list(versions)}:
            return any(version in versions for version in HANDSHAKE_PROTOCOL_VERSIONS)
    return error.code in _NOT_UNDERSTOOD or (response is not None and response.status_code in _NOT_UNDERSTOOD_STATUSES)


def rate_limit_in(error_text: str) -> _RateLimited | None:
    start = error_text[:1000]
    return _RateLimited(_delay_in(start)) if _RATE_LIMIT.search(start) else None


def _delay_in(text: str) -> float | None:
    found = _DELAY.search(text[:1000])
    return float(found[1]) * _UNITS[(found[2] or "s").lower()] + int(found[3] or 0) if found else None
