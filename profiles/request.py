"""Turns a request into LiteLLM's arguments: messages, tools and reasoning, each in the form that the model takes."""

import copy
import hashlib
import re
from base64 import b64encode
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import orjson
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.utils.json_schema import dereference_refs

from profiles.catalog import Model, estimate_tokens
from profiles.client import OLLAMA, FailureKind, takes_parameters, uses_responses_api
from profiles.exchange import MOCK, Request, text_with_note
from seizu.config import config
from seizu.core.storable import Json, to_json


class Prompt:
    """What one model is sent for a request. It holds no key, so it may be archived."""

    def __init__(
        self, request: Request, model: Model, stale_reasoning: Sequence[Json], refused: Collection[FailureKind]
    ) -> None:
        """`refused` has the kinds of failure that this model gave to earlier forms of a request."""
        self._model = model
        self._asks_for_summary = "summary" not in refused
        self._may_call_tools = request.may_call_tools
        self._tools = _tools(request, model)
        messages = [{"role": "system", "content": request.system}] if request.system else []
        messages += [_message(message, model, stale_reasoning) for message in request.messages]
        if "order" in refused or model.provider == "deepseek":
            messages = _join_user_messages(messages)
        if "order" in refused:
            messages = _acknowledge_results(messages)
        if _must_think_first(model):
            messages = _close_unsigned_calls(messages)
        if _takes_cache_marks(model) and config.CHAT_LLM_PROMPT_CACHE_ENABLED:
            _mark_for_caching(messages, self._tools)
        self._messages = messages
        self.estimated_tokens = request.estimated_tokens or estimate_tokens(len(orjson.dumps([self._tools, messages])))

    def arguments(self, max_tokens: int) -> Json:
        model = self._model
        arguments: Json = {"model": model.litellm_id, "messages": self._messages, "max_tokens": max_tokens}
        if self._tools:
            arguments["tools"] = self._tools
            if not self._may_call_tools:
                arguments["tool_choice"] = "none"
        if model.provider == MOCK:
            return arguments
        if model.provider == OLLAMA:
            arguments["num_ctx"] = model.window
        reasoning = _reasoning(model, max_tokens)
        arguments |= reasoning | _temperature(model, reasoning)
        effort = reasoning.get("reasoning_effort")
        is_moved = _goes_to_responses_api(model, bool(self._tools), effort)
        if is_moved:
            arguments |= self._for_responses_api(effort)
        if is_moved or _is_openais(model):  # A gateway may move it too.
            for tool in self._tools:
                # That API is strict unless told otherwise, and the model then fills in every optional argument.
                tool["function"]["strict"] = False
        return arguments

    def _for_responses_api(self, effort: str | None) -> Json:
        model = self._model
        # It stores a conversation unless told not to, and reasoning can then go back only encrypted.
        body: Json = {"store": False}
        if model.reasons:
            body["include"] = ["reasoning.encrypted_content"]
            if self._asks_for_summary and effort != "none":  # Without one, nothing comes while the model reasons.
                body["reasoning_summary"] = "auto"
        return {"model": f"{model.provider}/responses/{model.name.removeprefix('responses/')}", "extra_body": body}


def addressed(arguments: Json, model: Model, credentials: Json) -> Json:
    """Add where the request goes, and as whom."""
    sent = arguments | {"api_base": model.spec.base_url or None} | credentials
    if model.spec.base_model:
        sent["base_model"] = model.spec.base_model
    if model.is_openai_alias:
        sent["max_completion_tokens"] = sent.pop("max_tokens")
    headers = {}
    if model.provider in ("openai", "litellm_proxy") and model.address:
        # A LiteLLM proxy reports a stream's cost only when asked, and any compatible server may be one.
        headers["x-litellm-include-cost-in-streaming-usage"] = "true"
    if (url := urlsplit(model.address)).username:
        # LiteLLM fails on a password in the address. It goes in the key's place.
        login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        headers["Authorization"] = f"Basic {b64encode(login).decode()}"
        sent["api_base"] = url._replace(netloc=model.host).geturl()
    return sent | {"extra_headers": headers or None}


def _goes_to_responses_api(model: Model, has_tools: bool, effort: str | None) -> bool:
    """Newer models take tools only there. LiteLLM would judge an Azure deployment by its own name."""
    names = {"openai": [model.name], "azure": [model.name, model.base_name]}.get(model.provider, [])
    return any(uses_responses_api(model.provider, name, model.address, has_tools, effort) for name in names)


def _is_openais(model: Model) -> bool:
    """Tell whether this is a listed model of OpenAI's own, however it is reached."""
    seller = model.listing.get("litellm_provider")
    return seller in ("openai", "azure") or (seller == "openrouter" and model.name.startswith("openai/"))


def _takes(model: Model, **parameters: str | float) -> bool:
    if _is_openais(model) and model.provider != "azure":  # A gateway takes anything, and OpenAI then refuses it.
        return takes_parameters("openai", model.base_name.rpartition("/")[2], None, **parameters)
    return takes_parameters(model.provider, model.name, model.spec.base_model or None, **parameters)


# Messages

_RELAY_CACHE_MARKS = ("bedrock", "vertex_ai", "azure_ai", "openrouter", "litellm_proxy")


def _message(message: BaseMessage, model: Model, stale_reasoning: Sequence[Json]) -> Json:
    content = text_with_note(message)
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}
    if not isinstance(message, AIMessage):
        return {"role": "user", "content": content}
    kept = message.additional_kwargs.get("provider", {})
    kept = copy.deepcopy(kept) if kept.get("origin") == model.origin and kept not in stale_reasoning else {}
    reply: Json = {"role": "assistant", "content": content, **kept.get("message", {})}
    if message.tool_calls:
        reply["content"] = content or None
        reply["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": wire_name(call["name"]), "arguments": to_json(call["args"])},
                **kept.get("calls", {}).get(call["id"], {}),
            }
            for call in message.tool_calls
        ]
    if model.provider == "deepseek" and model.reasons:
        # DeepSeek thinks by default, and then refuses a reply that comes back without this field.
        reply.setdefault("reasoning_content", " ")
    return reply


def _join_user_messages(messages: list[Json]) -> list[Json]:
    """Join two in a row, which DeepSeek's reasoner has refused. For Anthropic and Gemini, LiteLLM joins them."""
    joined: list[Json] = []
    for message in messages:
        if joined and joined[-1]["role"] == message["role"] == "user":
            joined[-1]["content"] += f"\n\n{message['content']}"
        else:
            joined.append(message)
    return joined


def _acknowledge_results(messages: list[Json]) -> list[Json]:
    """Put a reply between results and a user's message, which Mistral's templates would count as a second in a row."""
    spaced = messages[:1]
    for before, message in pairwise(messages):
        if (before["role"], message["role"]) == ("tool", "user"):
            spaced.append({"role": "assistant", "content": "I have the results."})
        spaced.append(message)
    return spaced


def _close_unsigned_calls(messages: list[Json]) -> list[Json]:
    """Make the calls that a picked skill or another model began a turn with into a turn of their own."""
    roles = [message["role"] for message in messages]
    end = len(roles)
    if roles[-2:] == ["tool", "user"]:  # A closing note stays last.
        end -= 1
    start = max((position for position in range(end) if roles[position] == "user"), default=0)
    signed = (at for at in range(start, end) if messages[at].keys() & {"thinking_blocks", "reasoning_details"})
    cut = next(signed, end)
    if roles[cut - 1] != "tool":
        return messages
    closing = [{"role": "assistant", "content": "I have the results."}, {"role": "user", "content": "Go on."}]
    return [*messages[:cut], *closing, *messages[cut:]]


def _takes_cache_marks(model: Model) -> bool:
    """Claude caches only what is marked. On Bedrock and Vertex AI, its oldest models refuse a mark."""
    can_cache = model.listing.get("supports_prompt_caching") or not model.listing
    return model.provider == "anthropic" or (model.is_claude and model.provider in _RELAY_CACHE_MARKS and can_cache)


def _mark_for_caching(messages: list[Json], tools: Sequence[Json]) -> None:
    """Mark the prefixes that Anthropic is to cache. Tools come before the system prompt, so its mark covers both."""
    roles = [message["role"] for message in messages]
    marks = [0] if roles[0] == "system" else []
    if roles[-2:] in (["user", "user"], ["tool", "user"]):
        marks.append(len(roles) - 2)  # Before a closing note, which the next request may lack.
    else:  # Where the previous request ended.
        marks += [position - 1 for position, role in enumerate(roles) if role == "assistant" and position][-1:]
    marks.append(len(roles) - 1)
    sizes = (len(message["content"] or "") + len(orjson.dumps(message.get("tool_calls", ()))) for message in messages)
    chars_through = list(accumulate(sizes, initial=len(orjson.dumps(tools))))[1:]
    for position in marks:
        if estimate_tokens(chars_through[position]) >= config.CHAT_LLM_PROMPT_CACHE_MIN_TOKENS:
            messages[position]["cache_control"] = {"type": "ephemeral"}


# Tools. The gate still checks arguments against the original schema.

# What OpenAI, Anthropic and Gemini all take; Gemini is the one that refuses a leading digit.
_LEGAL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_FOLLOW_NO_REFERENCES = ("gemini", "vertex_ai", OLLAMA)
_BRANCHES = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_THE_ROOT = (*_BRANCHES, "not", "enum", "const", "$schema", "$id")
_HOLD_SCHEMAS = (*_BRANCHES, "items", "prefixItems", "additionalProperties")
_HOLD_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")


def wire_name(name: str) -> str:
    """Return a tool's name as providers accept it. It is the same in every request and process."""
    if _LEGAL_NAME.fullmatch(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", name)
    return f"{readable[:53]}_{hashlib.sha256(name.encode()).hexdigest()[:10]}"


def _tools(request: Request, model: Model) -> list[Json]:
    if not request.tools or not model.spec.can_use_tools:
        return []
    # Where a model cannot be told to leave its tools alone, it is not shown them.
    if not request.may_call_tools and (model.provider in (OLLAMA, MOCK) or not _takes(model, tool_choice="none")):
        return []
    # They are cached as JSON, so that each request has its own copy: LiteLLM rewrites schemas in place.
    return [
        orjson.loads(_tool(tool.name, tool.description, orjson.dumps(tool.schema), model.provider))
        for tool in request.tools
    ]


@lru_cache(maxsize=2048)
def _tool(name: str, description: str, original_schema: bytes, provider: str) -> bytes:
    schema = orjson.loads(original_schema)
    if provider in _FOLLOW_NO_REFERENCES or any(key in schema for key in (*_BRANCHES, "$ref")):
        schema = _inline_references(schema)
    parameters = _rewrite(_as_one_object(schema), _with_items)
    function = {"name": wire_name(name), "description": description, "parameters": parameters}
    return orjson.dumps({"type": "function", "function": function})


def _inline_references(schema: Json) -> Json:
    try:
        whole = dereference_refs(schema)
    except (KeyError, ValueError):  # It points outside itself, and nothing is fetched.
        whole = _rewrite(schema, lambda node: {key: value for key, value in node.items() if key != "$ref"})
    return {key: value for key, value in whole.items() if key not in ("$defs", "definitions")}


def _as_one_object(schema: Json) -> Json:
    """Fold a root's branches into its properties, because OpenAI and Anthropic take only a plain object there."""
    own = schema.get("properties", {})
    properties, required = dict(own), list(schema.get("required", ()))
    for keyword in _BRANCHES:
        for branch in (_as_one_object(each) for each in schema.get(keyword, ()) if isinstance(each, dict)):
            for name, shape in branch["properties"].items():
                known = properties.setdefault(name, shape)
                if known != shape and name not in own:
                    properties[name] = {"anyOf": [known, shape]}
            if keyword == "allOf":
                required += branch.get("required", ())
    root = {key: value for key, value in schema.items() if key not in _REFUSED_AT_THE_ROOT}
    root |= {"type": "object", "properties": properties}
    if required:
        root["required"] = list(dict.fromkeys(required))
    return root


def _with_items(node: Json) -> Json:
    """Give an array its `items`, without which OpenAI and Gemini refuse it."""
    kinds = node.get("type")
    is_array = kinds == "array" or (isinstance(kinds, list) and "array" in kinds)
    return node | {"items": {}} if is_array and "items" not in node else node


def _rewrite(schema: Any, change: Callable[[Json], Json]) -> Any:
    """Apply `change` to a schema and to each schema inside it."""
    if isinstance(schema, list):
        return [_rewrite(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    node = dict(change(schema))
    for keyword, held in node.items():
        if keyword in _HOLD_SCHEMAS:
            node[keyword] = _rewrite(held, change)
        elif keyword in _HOLD_NAMED_SCHEMAS and isinstance(held, dict):
            node[keyword] = {name: {} if each is True else _rewrite(each, change) for name, each in held.items()}
    return node


# Reasoning and temperature

_SMALLEST_BUDGET = 1024
_LARGEST_GEMINI_BUDGET = 24_576
_BUDGET_SHARES = {"minimal": 0, "low": 1 / 16, "medium": 3 / 16, "high": 3 / 8, "xhigh": 1 / 2}
_NEAREST_LEVELS = {
    "none": ("none", "minimal", "low"),
    "minimal": ("minimal", "low"),
    "low": ("low", "medium", "high"),
    "medium": ("medium", "high"),
    "high": ("high",),
    "xhigh": ("xhigh", "high"),
}


def _reasoning(model: Model, max_tokens: int) -> Json:
    level = model.spec.reasoning
    if level == "default" or not model.reasons:
        return {}
    if level != "none" and _takes_a_budget(model):
        return _thinking_budget(model, max_tokens)
    return next(({"reasoning_effort": near} for near in _NEAREST_LEVELS[level] if _has_level(model, near)), {})


def _must_think_first(model: Model) -> bool:
    """Tell whether the model takes no calls that its own thinking did not begin, as Claude with a thinking budget."""
    if model.provider == "openrouter" and re.match("google/gemini-(?![12])", model.name):
        return True  # Called directly, Gemini gets a placeholder for the signature from LiteLLM.
    if not model.is_claude or model.listing.get("supports_adaptive_thinking") or model.spec.reasoning == "none":
        return False
    return bool(_reasoning(model, model.max_output))


def _takes_a_budget(model: Model) -> bool:
    if model.is_claude and model.provider in ("anthropic", "bedrock", "vertex_ai"):
        return not model.listing.get("supports_adaptive_thinking")
    return model.provider in ("gemini", "vertex_ai") and model.name.startswith("gemini-2.5")


def _thinking_budget(model: Model, max_tokens: int) -> Json:
    """Give thinking at most half of the output, since the answer comes out of the same allowance."""
    most = max_tokens // 2 if model.is_claude else min(max_tokens // 2, _LARGEST_GEMINI_BUDGET)
    if most < _SMALLEST_BUDGET:
        # Left to themselves, Claude does not think, and Gemini thinks as much as it likes.
        return {} if model.is_claude else {"reasoning_effort": "minimal"}
    budget = min(most, max(_SMALLEST_BUDGET, int(max_tokens * _BUDGET_SHARES[model.spec.reasoning])))
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _has_level(model: Model, level: str) -> bool:
    listed = model.listing.get(f"supports_{level}_reasoning_effort")
    is_openai = model.provider in ("openai", "azure") or _is_openais(model)
    only_if_listed = level == "xhigh" or (level in ("none", "minimal") and is_openai)
    if listed is False or (listed is None and only_if_listed and model.provider != "deepseek"):
        return False
    return _takes(model, reasoning_effort=level)


def _temperature(model: Model, reasoning: Json) -> Json:
    if model.listing.get("supports_sampling_params") is False:
        return {}
    effort, temperature = reasoning.get("reasoning_effort"), model.spec.temperature
    if model.is_claude:
        if effort != "none" and (reasoning or model.listing.get("thinking_on_by_default")):
            return {"temperature": 1}  # The only one that it takes while it thinks.
        temperature = min(temperature, 1)
    at_level = {"reasoning_effort": effort} if effort else {}
    return {"temperature": temperature} if _takes(model, temperature=temperature, **at_level) else {}
