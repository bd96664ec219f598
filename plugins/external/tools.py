"""A user's external tools: discovering them, and making each a `Tool` for the gate."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, lru_cache, partial
from typing import Any

import orjson
from django.urls import reverse
from django.utils import timezone
from jsonschema import Draft3Validator, Draft202012Validator, SchemaError
from jsonschema.validators import validator_for

from confirmations.approvals import Proposal
from confirmations.inputs import BadForm, InputNeeded, Question, flat_form
from plugins.external import connections, proxies
from plugins.external.connections import RISKY_HINTS, ProxyError, ProxySession, RemoteTool, needs_action
from plugins.external.models import Connection, State
from plugins.external.proxies import Proxy
from plugins.tool import Caller, Discovered, InDoubt, Tool, arguments_schema
from seizu.config import config
from seizu.core import runtime
from seizu.core.db import retry_in_db
from seizu.core.errors import Conflict, Problem
from seizu.core.storable import Json, to_json

logger = logging.getLogger(__name__)

PERMISSION = "tools:call"
WRITE_PERMISSION = "external_tools:write"
"""For a tool that is not known to only read. It acts with the proxy's credential, whoever approves the call."""
CONNECT_KEY = "seizu/connect"
"""Marks Seizu's own request that the user connect an account, among a server's questions."""
_MAX_DESCRIPTION_CHARS = 4000
_MAX_ERROR_CHARS = 4000
_MAX_QUESTIONS = 8
_MAX_QUESTION_CHARS = 2000
_MAX_STATE_CHARS = 65_536


# Discovery


@dataclass(frozen=True)
class Listing:
    session: ProxySession
    tools: list[RemoteTool]
    failure: str = ""
    state: str = State.CONNECTED


async def discover(seen: list[tuple[ProxySession, Connection | None]], *, reuse: bool = False) -> list[Listing]:
    """Ask all proxies at once. `seen` is from `connections.last_seen`. A plan's steps `reuse` what their turn found."""
    return await asyncio.gather(*(_listing(session, row, reuse) for session, row in seen))


async def _listing(session: ProxySession, row: Connection | None, reuse: bool) -> Listing:
    if row and row.listed_at:
        is_fresh = timezone.now() - row.listed_at < timedelta(seconds=config.MCP_EXTERNAL_DISCOVERY_TTL_SECONDS)
        if row.tools_json and (reuse or is_fresh):
            return Listing(session, connections.tools_in(row))
        if reuse:
            return Listing(session, [], row.message, row.state)
    return await ask_server(session)


async def ask_server(session: ProxySession, *, is_check: bool = False) -> Listing:
    """List a proxy's tools afresh, and record the result. No tool is called."""
    await runtime.import_in_thread("plugins.external.client")
    from plugins.external.client import list_tools

    try:
        sent = await list_tools(session)
    except ProxyError as error:
        await retry_in_db(connections.record_listing, session, [], error, is_check)
        return Listing(session, [], error.message, error.state)
    tools = await asyncio.to_thread(_usable_tools, session.proxy.name, sent)
    await retry_in_db(connections.record_listing, session, tools, None, is_check)
    return Listing(session, tools)


def _usable_tools(proxy_name: str, sent: list[Json]) -> list[RemoteTool]:
    """Leave out each tool with a broken schema, since a provider would refuse every request that offered it."""
    tools: dict[str, RemoteTool] = {}
    for tool in sent:
        name, schema = (
            proxies.tool_name(proxy_name, tool["name"]),
            {"type": "object", "properties": {}} | tool["inputSchema"],
        )
        if not _is_valid_schema(name, to_json(schema)):
            continue
        description = (tool.get("description") or tool.get("title") or tool["name"])[:_MAX_DESCRIPTION_CHARS]
        hints = {hint: value for hint, value in tool.get("annotations", {}).items() if hint in RISKY_HINTS}
        tools.setdefault(name, RemoteTool(name, tool["name"], description, schema, hints))
    return [tool for _, tool in sorted(tools.items())]


@lru_cache(maxsize=2000)
def _is_valid_schema(name: str, schema_json: str) -> bool:
    schema = orjson.loads(schema_json)
    try:
        dialect = validator_for(schema, default=Draft202012Validator)
        dialect.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
    except (SchemaError, TypeError, ValueError, AttributeError):
        logger.warning("%s is left out: its input schema is not valid JSON Schema", name)
        return False
    return schema["type"] == "object" and dialect is not Draft3Validator


def may_call(user_id: int, held: frozenset[str], name: str, listed_for: int) -> bool:
    """Say whether a user could call a tool, going by the list that its server last gave the user `listed_for`."""
    serving = [proxy for proxy in proxies.configured() if name.startswith(proxies.tool_prefix(proxy.name))]
    if not ({PERMISSION, "chat:tools:call"} <= held and proxies.open_to(user_id, serving)):
        return False
    if user_id != listed_for and any(proxy.auth_mode == "oauth" or proxy.mappings for proxy in serving):
        return False  # The server answered that user, and nobody else can call it as them.
    return WRITE_PERMISSION in held or any(
        tool.name == name and tool.only_reads(session.proxy)
        for session, row in connections.last_seen(listed_for, serving)
        if row
        for tool in connections.tools_in(row)
    )


# Tools for the gate


@dataclass(frozen=True)
class _ExternalTool(Tool):
    asked_when_listed: bool = True

    @property
    def may_ask(self) -> bool:
        return self.asked_when_listed

    @cached_property
    def validator(self) -> Draft202012Validator:
        return Draft202012Validator(_checked_part(self.input_schema))


def _checked_part(schema: Any) -> Json:
    """Keep the part of a schema that Seizu checks. References and patterns can fetch or hang: they are the server's."""
    if not isinstance(schema, dict) or "$ref" in schema or schema.get("nullable"):
        return {}
    kept: Json = {key: schema[key] for key in ("type", "enum") if key in schema}
    if isinstance(schema.get("required"), list):
        kept["required"] = schema["required"]
    if isinstance(schema.get("properties"), dict):
        kept["properties"] = {name: _checked_part(inner) for name, inner in schema["properties"].items()}
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        kept["additionalProperties"] = False
    if "items" in schema and "prefixItems" not in schema:
        kept["items"] = _checked_part(schema["items"])
    return kept


def discovered(listings: list[Listing], *, unattended: bool) -> Discovered:
    tools = {remote.name: _as_tool(listing.session, remote) for listing in listings for remote in listing.tools}
    unavailable, unoffered, notices = {}, {}, []
    for listing in listings:
        proxy = listing.session.proxy
        prefix, missing = proxies.tool_prefix(proxy.name), f"The tools of {proxy.name} are not available."
        if listing.state == State.NOT_CONNECTED and not unattended:
            connect = _connect_tool(listing)
            tools[connect.name] = connect
            unavailable[prefix] = f"{missing} The user's account is not connected. Call {connect.name} to ask them."
        elif listing.failure:
            unavailable[prefix] = f"{missing} {listing.failure}"
            notices.append(unavailable[prefix])
        elif proxy.auth_mode == "oauth":
            connect = _connect_tool(listing)
            unoffered[connect.name] = connect
    return Discovered(tools, unavailable, unoffered, notices)


def _connect_tool(listing: Listing) -> Tool:
    """Stand in for the tools of a server that names them only to those who have connected."""
    session, name = listing.session, listing.session.proxy.name

    async def run(caller: Caller, arguments: Json) -> str:
        if not listing.failure:
            return f"{name} is connected. Its tools are: {', '.join(tool.name for tool in listing.tools) or 'none'}."
        if caller.answers:
            raise Problem(f"The user has still not connected {name}.", code="external_not_connected", status=502)
        raise _connection_needed(session, "The assistant wants to use {} for you. Connect your account there to go on.")

    about = f"Ask the user to connect their account at {name}. Its tools appear after that. {session.proxy.description}"
    tool_name = proxies.tool_name(name, "seizu_connect")
    return Tool(tool_name, about.strip(), arguments_schema(), PERMISSION, run, read_only=True, over_mcp=False)


def _connection_needed(session: ProxySession, message: str) -> InputNeeded:
    name = session.proxy.name
    question = Question(CONNECT_KEY, message.format(name), url=reverse("connection_connect", args=[name]))
    return InputNeeded(name, session.binding, [question], None)


def _as_tool(listed_in: ProxySession, remote: RemoteTool) -> Tool:
    only_reads = remote.only_reads(listed_in.proxy)
    return _ExternalTool(
        remote.name,
        remote.description,
        remote.input_schema,
        PERMISSION,
        partial(_run, listed_in, remote),
        read_only=only_reads,
        confirm=partial(_propose, listed_in, remote),
        unconfirmed_because="Its server's hints, or the operator, say that it needs no confirmation.",
        over_mcp=False,
        also_needs=() if only_reads else (WRITE_PERMISSION,),
        asked_when_listed=remote.needs_confirmation(listed_in.proxy),
    )


async def _current_session(listed_in: ProxySession, caller: Caller) -> ProxySession:
    """Load the proxy and the user as they are now, which must be what they were when the call began."""
    session = await caller.database(connections.session_with, listed_in.proxy.name, listed_in.user_id)
    if session.binding != (caller.answers or listed_in).binding:
        message = "The server's settings or the user's identity changed meanwhile, so the call was not sent."
        raise Conflict(message, code="target_changed")
    return session


async def _propose(listed_in: ProxySession, remote: RemoteTool, caller: Caller, arguments: Json) -> Proposal | None:
    session = await _current_session(listed_in, caller)
    if not remote.needs_confirmation(session.proxy):
        return None
    summary = f"Run “{remote.remote_name[:128]}” on the external server {session.proxy.name}."
    return Proposal(summary, target=f"external_proxy:{session.proxy.name}", revision=session.binding)


async def _run(listed_in: ProxySession, remote: RemoteTool, caller: Caller, arguments: Json) -> object:
    session = await _current_session(listed_in, caller)
    may_ask = config.MCP_EXTERNAL_ELICITATION_ENABLED and session.proxy.elicitation_enabled and not caller.unattended
    # A call that waited for a connection was refused before it ran, so it starts afresh.
    answers = None if caller.answers and CONNECT_KEY in caller.answers.contents else caller.answers
    if answers and not may_ask:
        raise Conflict("Input requests have been turned off, so the answer was not sent.", code="input_unsupported")
    await runtime.import_in_thread("plugins.external.client")
    from plugins.external.client import call_tool

    try:
        reply = await call_tool(session, remote, arguments, answers, forms=may_ask and not caller.is_delegation)
    except ProxyError as error:
        await caller.database(connections.record_call, session, error)
        if error.state == State.NOT_CONNECTED and not caller.unattended:
            why = "needs more access than you have granted" if error.scopes else "no longer accepts your sign-in"
            raise _connection_needed(session, f"{{}} {why}. Connect your account again to go on.") from None
        raise _call_failed(listed_in.proxy, remote, error) from None
    action = _action_in(reply.result)
    await caller.database(connections.record_call, session, reply.action_needed or action)
    if reply.result.get("resultType") != "input_required":
        return _value_of(reply.result)
    if may_ask:
        raise _input_needed(session, reply.result)
    if action:
        raise _call_failed(listed_in.proxy, remote, action)
    raise _unsupported("asked for input, which cannot be given here")


def _call_failed(proxy: Proxy, remote: RemoteTool, error: ProxyError) -> Problem:
    message = f"The external server {proxy.name} did not complete the call. {error.message}"
    if error.may_have_run and not remote.only_reads(proxy):
        return InDoubt(f"{message} Whether the call took effect is unknown.", code="external_unavailable", status=502)
    return Problem(message, code=f"external_{error.code}", status=502)


# A server's result


def _value_of(result: Json) -> object:
    """Return a result as the model and the user read it."""
    text = "\n".join(map(_text_of, result.get("content", ())))
    data = result.get("structuredContent")
    if result.get("isError"):
        reason = text or (to_json(data) if data else "The tool failed, and gave no reason.")
        raise Problem(reason[:_MAX_ERROR_CHARS], code="tool_error")
    if data is None or data == {"result": text}:
        return text or "(The tool returned nothing.)"
    with suppress(orjson.JSONDecodeError):
        if not text or orjson.loads(text) == data:
            return data
    return {"text": text, "data": data}


def _text_of(block: Json) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource", "resource": {"text": text, "uri": uri}}:
            return f"[Resource {uri}]\n{text}"
        case {"type": "resource_link", "name": name, "uri": uri}:
            return f"[Link to the resource {name}: {uri}] {block.get('description', '')}".strip()
    kind = block.get("resource", block).get("mimeType", "unknown type")
    return f"[Left out: {block['type']} content, {kind}.]"


# A server's request for input


def _action_in(result: Json) -> ProxyError | None:
    """Find a link among a result's requests, for the connections page."""
    for request in (result.get("inputRequests") or {}).values():
        if url := request.get("params", {}).get("url"):
            return needs_action(url, request["params"].get("message", ""))
    return None


def _input_needed(session: ProxySession, result: Json) -> InputNeeded:
    requests, state = result.get("inputRequests") or {}, result["requestState"]
    if any(request["method"] != "elicitation/create" for request in requests.values()):
        raise _unsupported("asked for sampling or roots, which Seizu refuses")
    if not requests:
        raise _unsupported("asked to be called again without asking the user anything, and Seizu repeats no call")
    if len(requests) > _MAX_QUESTIONS or len(state or "") > _MAX_STATE_CHARS:
        raise _unsupported(f"sent more than {_MAX_QUESTIONS} questions, or {_MAX_STATE_CHARS:,} characters of state")
    if CONNECT_KEY in requests:
        raise _unsupported(f"gave a question the name {CONNECT_KEY}, which is Seizu's own")
    questions = [_question(session.proxy, key, request["params"]) for key, request in requests.items()]
    return InputNeeded(session.proxy.name, session.binding, questions, state)


def _question(proxy: Proxy, key: str, params: Json) -> Question:
    if len(params["message"]) > _MAX_QUESTION_CHARS:
        raise _unsupported(f"sent a question of more than {_MAX_QUESTION_CHARS:,} characters")
    if params.get("mode") == "url":
        if not proxy.link_to_show(params["url"]):
            raise _unsupported("sent a link that is not on the origin that the operator pinned, so it is not shown")
        return Question(key, params["message"], url=params["url"])
    try:
        return Question(key, params["message"], form=flat_form(params.get("requestedSchema")))
    except BadForm as fault:
        raise _unsupported(f"sent a form that Seizu cannot show: {fault}") from None


def _unsupported(what: str) -> Problem:
    return Problem(f"The call did not finish: the server {what}.", code="input_unsupported")
