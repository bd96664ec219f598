"""Reads a model's reply as it streams in: from bytes to events, and from events to text, tool calls and usage.

LiteLLM makes every request. For five providers the response's bytes are then read here, because LiteLLM's own
iterator costs 580 µs a chunk against 120 µs. All others take that iterator, and a test holds the two to one result.
"""

import asyncio
import json
import re
import secrets
import time
from collections.abc import AsyncGenerator, Callable, Collection, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import orjson
from langchain_core.messages import AIMessage, HumanMessage, ToolCall

from profiles import client
from profiles.catalog import ASSUMED, Model, Tokens, estimate_tokens, is_private
from profiles.client import OLLAMA, Failure, failure_in_stream
from profiles.exchange import MOCK, Finish, Listener, Reply, Request
from profiles.request import wire_name
from seizu.config import config
from seizu.core.storable import Json, storable, storable_text

_MOST_TOKENS = 10**10
_MOST_DOLLARS = 10**6
_GRACE_SECONDS = 1  # For the end of a response whose last event has come.
# Many providers send nothing while a model reasons, so both limits on silence grow with its level.
_PATIENCE = {"none": 1, "minimal": 1, "low": 2, "default": 3, "medium": 3, "high": 5, "xhigh": 7}


class PartialReply:
    """A reply while it arrives. Every wire format is read into one of these, which tells the listener."""

    def __init__(self, request: Request, model: Model, listener: Listener, estimated_input: int) -> None:
        self.request, self.model = request, model
        self._estimated_input = estimated_input
        self._tool_names = {wire_name(tool.name): tool.name for tool in request.tools}
        self.text, self.reasoning = _Text(listener.text), _Text(listener.reasoning)
        self._splitter = ThinkSplitter(self.reasoning.add, self.text.add)
        self._reasoning_to_return: list[str] = []
        self.calls: list[_Call] = []
        self.provider_fields: Json = {}
        """What must go back to the provider with this message."""
        self.reported = Tokens()
        self.finish: Finish | Literal["content_filter"] | None = None
        self.why_declined = ""
        self.began_at: float | None = None
        self.is_over = False
        """The stream has said that nothing follows."""
        self.is_relayed = False
        """A gateway has passed the call on to a hosted model."""

    def add_text(self, piece: str) -> None:
        self.began_at = self.began_at or time.monotonic()
        self._splitter.add(piece)

    def add_reasoning(self, piece: str, *, goes_back: bool = False) -> None:
        self.began_at = self.began_at or time.monotonic()
        self.reasoning.add(piece)
        if goes_back:
            self._reasoning_to_return.append(piece)

    def add_thinking_block(self, block: Json) -> None:
        """Keep a piece of one of Anthropic's blocks, to send back. A signature closes a block."""
        blocks = self.provider_fields.setdefault("thinking_blocks", [])
        if block.get("type") == "redacted_thinking":
            blocks.append({"type": "redacted_thinking", "data": block["data"]})
            return
        if not blocks or blocks[-1].get("signature", True):
            blocks.append({"type": "thinking", "thinking": "", "signature": ""})
        blocks[-1]["thinking"] += block.get("thinking") or ""
        blocks[-1]["signature"] = block.get("signature") or ""

    def add_reasoning_detail(self, piece: Json) -> None:
        """Keep a piece of one of OpenRouter's blocks, to send back. A signature holds only for a block's whole text."""
        blocks = self.provider_fields.setdefault("reasoning_details", [])
        text = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
        last = blocks[-1] if blocks else {}
        if text and not last.get("signature") and all(last.get(key) == piece.get(key) for key in ("type", "index")):
            joined = (last.get(text) or "") + (piece.get(text) or "")
            last |= {key: value for key, value in piece.items() if value} | {text: joined}
        else:
            blocks.append(dict(piece))

    def add_call(self, index: Any, their_id: Any, name: str | None, arguments: Any, **provider_fields: Any) -> None:
        """Add a piece of a tool call. Neither an index nor an id can be trusted to be there, or to differ."""
        self.began_at = self.began_at or time.monotonic()
        name = name or ""
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        if not (name or arguments or provider_fields):
            return
        same_index = [call for call in self.calls if index is None or call.index == index]
        same_id = [call for call in same_index if their_id and call.their_id == their_id]
        call = (same_id or same_index)[-1] if same_index else None
        if call is None or call.ends_before(their_id, name, arguments, self._tool_names):
            call = _Call(index, their_id, name or (call.name if call else ""))
            self.calls.append(call)
        elif name != call.name:
            call.name += name
        if call.arguments == "{}" and arguments.lstrip().startswith("{"):  # That was a placeholder.
            call.arguments = ""
        call.their_id = call.their_id or their_id
        call.arguments += arguments
        call.provider_fields |= provider_fields

    def set_finish(self, reason: str) -> None:
        match reason := reason.lower():
            case "error" | "abort" | "aborted" | "insufficient_system_resource" | "malformed_function_call":
                raise Failure("busy", f"gave up on its reply ({reason})")
            case "length" | "max_tokens" | "model_context_window_exceeded":
                self.finish = "length"
            case "content_filter" | "refusal" | "safety" | "recitation" | "blocklist" | "prohibited_content" | "spii":
                self.finish = "content_filter"
            case _:
                self.finish = "stop"

    def set_stop_details(self, details: Json | None) -> None:
        """Keep the category and the explanation that Claude gives with a refusal."""
        if details:
            category = f"(category {details['category']})" if details.get("category") else ""
            self.why_declined = f"{str(details.get('explanation') or '').rstrip('.')} {category}".strip()

    def set_usage(self, **counts: Any) -> None:
        sane: Json = {name: int(n) for name, n in counts.items() if type(n) in (int, float) and 0 < n < _MOST_TOKENS}
        self.reported = replace(self.reported, **sane)

    def set_cost(self, *parts: Any) -> None:
        """Add up the costs that the provider reported. Gateways say 0 when they know no price, so that is no report."""
        if costs := [cost for cost in parts if type(cost) in (int, float) and 0 < cost < _MOST_DOLLARS]:
            self.reported = replace(self.reported, cost_usd=sum(costs))

    def tokens(self) -> Tokens:
        """Return what the provider reported, with estimates for what it did not."""
        tokens, reasoning_chars = self.reported, len(str(self.reasoning))
        call_chars = sum(len(call.name) + len(call.arguments) for call in self.calls)
        seen = estimate_tokens(len(str(self.text)) + reasoning_chars + call_chars)
        if not (tokens.input and self.finish and (tokens.output or not seen)):
            tokens = replace(
                tokens,
                input=tokens.input or self._estimated_input,
                output=tokens.output if self.finish and tokens.output else max(tokens.output, seen),
                reasoning=tokens.reasoning or estimate_tokens(reasoning_chars),
                estimated=True,
            )
        source = self.model.tariff.source
        if tokens.cost_usd is None and (source == "assumed" or (source == "local" and self.is_relayed)):
            return replace(tokens, cost_usd=ASSUMED.cost(tokens), estimated=True)
        return tokens

    def close(self) -> Reply:
        """Pass on any text that was held back, and return the whole reply. Raises `Failure` for a declined one."""
        if self.finish == "content_filter":  # Its text may end before the point, and its calls may be cut.
            raise Failure("declined", "declined to answer", self.why_declined)
        self._splitter.close()
        self.reasoning.close()
        self.text.close()
        if self.finish is None or self.finish == "stop":
            self.finish = "tool_calls" if self.calls else "stop"
        calls, unparsed, call_fields = [], {}, {}
        for call in self.calls:
            call_id, arguments = f"call_{secrets.token_hex(12)}", call.parse()
            name = self._tool_names.get(call.name) or storable_text(call.name)
            calls.append(ToolCall(id=call_id, name=name, args=arguments or {}))
            if arguments is None:
                unparsed[call_id] = storable_text(call.arguments)
            if call.provider_fields:
                call_fields[call_id] = call.provider_fields
            for block in self.provider_fields.get("reasoning_details", ()):
                if call.their_id and block.get("id") == call.their_id:  # That is how a signature finds its call.
                    block["id"] = call_id
        extra: Json = {"unparsed": unparsed} if unparsed else {}
        if (fields := self._fields_to_return()) or call_fields:
            extra["provider"] = storable({"origin": self.model.origin, "message": fields, "calls": call_fields})
        message = AIMessage(str(self.text), tool_calls=calls, additional_kwargs=extra)
        used = self.tokens()
        cost = self.model.tariff.cost(used)
        return Reply(message, self.finish, self.reported.input, self.model.spec.model, cost, used.input + used.output)

    def _fields_to_return(self) -> Json:
        fields, provider = dict(self.provider_fields), self.model.provider
        # DeepSeek and Anthropic want the reasoning of every reply back; the others that of a reply with calls.
        if not self.calls and provider != "deepseek" and "thinking_blocks" not in fields:
            return {}
        if signed := [block for block in fields.pop("thinking_blocks", ()) if block.get("signature", True)]:
            fields["thinking_blocks"] = signed
        wants_only_signatures = provider in ("gemini", "vertex_ai") or "reasoning_details" in fields
        if self._reasoning_to_return and not wants_only_signatures:
            fields["reasoning_content"] = "".join(self._reasoning_to_return)
        return fields


async def receive(reply: PartialReply, arguments: Json) -> Reply:
    """Call the model and read its reply. Raises `Failure` unless that arrives whole."""
    if reply.model.provider == MOCK:
        return await _echo(reply)
    try:
        await _read_within_time(reply, arguments)
    except Failure as failure:
        # After the finish, only the usage can be lost.
        if not (reply.finish and failure.kind in ("connection", "silence")):
            raise
    if not reply.finish and not (reply.is_over and reply.began_at):
        raise Failure("connection", "ended its reply early")
    return reply.close()


async def _echo(reply: PartialReply) -> Reply:
    questions = (message.text for message in reversed(reply.request.messages) if isinstance(message, HumanMessage))
    for word in re.findall(r"\S+\s*", f"No model is set, so this is an echo: {next(questions, '')}"):
        reply.add_text(word)
        await asyncio.sleep(0)
    return reply.close()


async def _read_within_time(reply: PartialReply, arguments: Json) -> None:
    now = asyncio.get_running_loop().time
    model = reply.model
    scale = _PATIENCE[model.spec.reasoning if model.reasons else "default"] if model.may_reason else 1
    patience = config.CHAT_LLM_FIRST_EVENT_TIMEOUT_SECONDS * scale
    try:
        async with (
            asyncio.timeout(patience or None) as timeout,
            client.open_stream(arguments) as stream,
            aclosing(_read(stream, reply)) as progress,
        ):
            async for _ in progress:
                if reply.is_over:
                    patience = _GRACE_SECONDS
                elif reply.began_at:
                    patience = config.CHAT_LLM_TIMEOUT_SECONDS * scale
                if not timeout.expired():
                    timeout.reschedule(now() + patience if patience else None)
    except TimeoutError:
        silence = "fell silent for" if reply.began_at else "did not begin its reply within"
        raise Failure("silence", f"{silence} {patience:g} s") from None


async def _read(stream: Any, reply: PartialReply) -> AsyncGenerator[None, None]:
    """Read the stream into the reply, and yield whenever events have come."""
    provider = reply.model.provider
    try:
        if (response := client.http_response(stream, provider)) is None:
            async for chunk in stream:
                _read_openai(chunk.model_dump(exclude={"usage"}, exclude_none=True), reply)
                if not client.provider_has_finished(stream):
                    reply.finish = None
                yield
            for usage in client.provider_usage(stream):
                _read_openai_usage(usage, reply)
            return
        _read_headers(response.headers, reply)
        parser = _EventParser(reply)
        # It reads past the closing event, to the end of the body, so that the connection can be used again.
        async with aclosing(response.aiter_bytes()) as body:
            async for received in body:
                if parser.feed(received):
                    yield
        parser.feed(b"\n\n")
    except Failure:
        raise
    except (AttributeError, LookupError, TypeError) as error:
        raise Failure("fatal", f"sent a reply that is not in {provider}'s format", repr(error)) from None
    except Exception as error:
        failure = client.diagnose(error)
        failure.is_free = False
        raise failure from None


def _read_headers(headers: Mapping[str, str], reply: PartialReply) -> None:
    if "html" in headers.get("content-type", ""):
        raise Failure("fatal", "answered with a web page", status=404, is_free=True)
    # A LiteLLM proxy names the server that it passed the call on to.
    reply.is_relayed = "x-litellm-call-id" in headers and not is_private(headers.get("x-litellm-model-api-base", ""))


class _EventParser:
    """Reads server-sent events or JSON lines. Only a line feed ends a line: U+2028 and its kin are text."""

    def __init__(self, reply: PartialReply) -> None:
        self._reply = reply
        self._read_event = _READERS[reply.model.provider]
        self._line = self._data = b""

    def feed(self, received: bytes) -> bool:
        """Return whether these bytes completed an event. A keep-alive comment is none."""
        has_event = False
        *lines, self._line = (self._line + received).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line[5:]
            elif line.startswith(b"error:"):  # llama.cpp
                raise failure_in_stream(_parse_json(line[6:]) or line[6:].decode(errors="replace"))
            elif not line.strip():
                if self._data.strip():
                    raise Failure("connection", "sent a broken event")
                continue
            elif line.startswith(b"{") or (self._data and not line.startswith((b":", b"event:", b"id:", b"retry:"))):
                self._data += line
            else:
                continue
            if self._data.strip() == b"[DONE]":
                self._reply.is_over = True
            elif (event := _parse_json(self._data)) is None:
                continue
            elif error := event.get("error"):
                raise failure_in_stream(error)
            else:
                self._read_event(event, self._reply)
            self._data, has_event = b"", True
        return has_event


def _parse_json(data: bytes) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass
    try:  # Slower, but it takes half a surrogate pair, a raw control character and a bad byte.
        return json.loads(data.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return None


def _read_openai(event: Json, reply: PartialReply) -> None:
    """Read an event of OpenAI's format, which is also DeepSeek's and that of LiteLLM's iterator."""
    for choice in event.get("choices") or ():
        if delta := choice.get("delta") or choice.get("message"):
            _read_openai_delta(delta, reply)
        if reason := choice.get("finish_reason"):
            reply.set_finish(reason)
    if usage := event.get("usage"):
        _read_openai_usage(usage, reply)


def _read_openai_delta(delta: Json, reply: PartialReply) -> None:
    if thought := delta.get("reasoning_content"):
        reply.add_reasoning(thought, goes_back="thinking_blocks" not in delta)
    elif thought := delta.get("reasoning"):
        reply.add_reasoning(thought)
    if details := (delta.get("provider_specific_fields") or {}).get("stop_details"):  # Claude, through LiteLLM
        reply.set_stop_details(details)
    elif text := delta.get("content") or delta.get("refusal"):
        reply.add_text(text if isinstance(text, str) else "".join(part.get("text", "") for part in text))
    for piece in delta.get("tool_calls") or ():
        function = piece.get("function") or {}
        fields = {name: piece[name] for name in ("provider_specific_fields", "extra_content") if piece.get(name)}
        reply.add_call(piece.get("index"), piece.get("id"), function.get("name"), function.get("arguments"), **fields)
    for block in delta.get("thinking_blocks") or ():
        reply.add_thinking_block(block)
    for piece in delta.get("reasoning_details") or ():
        reply.add_reasoning_detail(piece)
    if items := delta.get("reasoning_items"):
        reply.provider_fields["reasoning_items"] = items


def _read_openai_usage(usage: Json, reply: PartialReply) -> None:
    of_input, of_output = usage.get("prompt_tokens_details") or {}, usage.get("completion_tokens_details") or {}
    reply.set_usage(
        input=usage.get("prompt_tokens"),
        output=usage.get("completion_tokens"),
        reasoning=of_output.get("reasoning_tokens"),
        cache_read=of_input.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"),
        cache_write=of_input.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"),
    )
    # With your own key for the vendor, OpenRouter's cost is only its fee.
    vendors_bill = (usage.get("cost_details") or {}).get("upstream_inference_cost") if usage.get("is_byok") else None
    reply.set_cost(usage.get("cost"), vendors_bill)


def _read_anthropic(event: Json, reply: PartialReply) -> None:
    match event.get("type"):
        case "content_block_delta":
            _read_anthropic_block(event["index"], event["delta"], reply)
        case "content_block_start":
            _read_anthropic_block(event["index"], event["content_block"], reply)
        case "message_start":
            _read_anthropic_usage(event["message"].get("usage") or {}, reply)
        case "message_delta":
            _read_anthropic_usage(event.get("usage") or {}, reply)
            reply.set_stop_details(event["delta"].get("stop_details"))
            if reason := event["delta"].get("stop_reason"):
                reply.set_finish(reason)
        case "message_stop":
            reply.is_over = True


def _read_anthropic_block(index: int, block: Json, reply: PartialReply) -> None:
    if text := block.get("text"):
        reply.add_text(text)
    elif block["type"] == "tool_use":
        reply.add_call(index, block.get("id"), block["name"], block.get("input") or None)
    elif block["type"] == "input_json_delta":
        reply.add_call(index, None, None, block["partial_json"])
    elif block["type"] == "redacted_thinking" or block.get("thinking") or block.get("signature"):
        reply.add_thinking_block(block)
        if thought := block.get("thinking"):
            reply.add_reasoning(thought)


def _read_anthropic_usage(usage: Json, reply: PartialReply) -> None:
    # Its `input_tokens` leaves out what the cache held or took. A closing event may repeat it alone.
    read = usage.get("cache_read_input_tokens") or reply.reported.cache_read
    written = usage.get("cache_creation_input_tokens") or reply.reported.cache_write
    fresh = usage.get("input_tokens")
    reply.set_usage(
        input=None if fresh is None else max(fresh + read + written, 0 if fresh else reply.reported.input),
        output=usage.get("output_tokens"),
        reasoning=(usage.get("output_tokens_details") or {}).get("thinking_tokens"),
        cache_read=read,
        cache_write=written,
    )


def _read_gemini(event: Json, reply: PartialReply) -> None:
    if usage := event.get("usageMetadata"):
        thoughts = usage.get("thoughtsTokenCount", 0)
        reply.set_usage(
            input=usage.get("promptTokenCount"),
            output=usage.get("candidatesTokenCount", 0) + thoughts,
            reasoning=thoughts,
            cache_read=usage.get("cachedContentTokenCount"),
        )
    if reason := event.get("promptFeedback", {}).get("blockReason"):
        reply.finish, reply.why_declined = "content_filter", reason
    for candidate in event.get("candidates", ()):
        for part in candidate.get("content", {}).get("parts", ()):
            _read_gemini_part(part, reply)
        if reason := candidate.get("finishReason"):
            reply.set_finish(reason)


def _read_gemini_part(part: Json, reply: PartialReply) -> None:
    signature = part.get("thoughtSignature")
    if call := part.get("functionCall"):
        fields = {"provider_specific_fields": {"thought_signature": signature}} if signature else {}
        reply.add_call(len(reply.calls), None, call.get("name"), call.get("args"), **fields)
        return
    if text := part.get("text"):
        if part.get("thought"):
            reply.add_reasoning(text)
        else:
            reply.add_text(text)
    if signature:
        kept = reply.provider_fields.setdefault("provider_specific_fields", {"thought_signatures": []})
        kept["thought_signatures"].append(signature)


def _read_ollama(event: Json, reply: PartialReply) -> None:
    message = event.get("message") or {}
    if thought := message.get("thinking"):
        reply.add_reasoning(thought, goes_back=True)
    if text := message.get("content"):
        reply.add_text(text)
    for call in message.get("tool_calls") or ():
        reply.add_call(len(reply.calls), None, call["function"].get("name"), call["function"].get("arguments"))
    if event.get("done"):
        reply.set_finish(event.get("done_reason") or "stop")
        reply.set_usage(input=event.get("prompt_eval_count"), output=event.get("eval_count"))
        reply.is_over = True


_READERS = {
    "openai": _read_openai,
    "deepseek": _read_openai,
    "anthropic": _read_anthropic,
    "gemini": _read_gemini,
    OLLAMA: _read_ollama,
}


@dataclass
class _Call:
    """A tool call, as far as its pieces have come."""

    index: Any
    their_id: Any
    name: str
    arguments: str = ""
    provider_fields: Json = field(default_factory=dict)

    def parse(self) -> Json | None:
        """Return the arguments if they are one JSON object, or empty."""
        try:
            value = json.loads(self.arguments.strip() or "null", strict=False)
        except (ValueError, RecursionError):
            return None
        return storable(value or {}) if value is None or isinstance(value, dict) else None

    def ends_before(self, their_id: Any, name: str, arguments: str, offered: Collection[str]) -> bool:
        """Tell whether a piece with the same index begins another call."""
        if name and self.name:
            if their_id and self.their_id and their_id != self.their_id and (not self.arguments or self._is_whole()):
                return True
            if name != self.name:
                return bool(self.arguments) or (self.name in offered and name in offered)
        return arguments.lstrip().startswith("{") and self._is_whole() and (bool(name) or self.arguments != "{}")

    def _is_whole(self) -> bool:
        return self.arguments.rstrip().endswith("}") and self.parse() is not None


class _Text:
    """Collects and passes on storable text. The first half of a surrogate pair waits for its second."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._pieces: list[str] = []
        self._half = ""

    def __str__(self) -> str:
        return "".join(self._pieces)

    def add(self, piece: str) -> None:
        piece, self._half = self._half + piece, ""
        if "\ud800" <= piece[-1:] <= "\udbff":
            piece, self._half = piece[:-1], piece[-1]
        self._emit(piece)

    def close(self) -> None:
        self._emit(self._half)

    def _emit(self, piece: str) -> None:
        if piece:
            self._pieces.append(storable_text(piece))
            self._show(self._pieces[-1])


class ThinkSplitter:
    """Sends a leading `<think>` block one way and the rest another. A tag later in the answer is just text."""

    _OPEN, _CLOSE = "<think>", "</think>"

    def __init__(self, thought: Callable[[str], None], answer: Callable[[str], None]) -> None:
        self._thought, self._answer = thought, answer
        self._state: Literal["start", "thinking", "after thinking", "answer"] = "start"
        self._held = ""
        """Text that may turn out to be part of a tag."""

    def add(self, piece: str) -> None:
        text, self._held = self._held + piece, ""
        if self._state == "start":
            if text.lstrip().startswith(self._OPEN):
                text, self._state = text.lstrip().removeprefix(self._OPEN), "thinking"
            elif self._OPEN.startswith(text.lstrip()):
                self._held = text
            else:
                self._state = "answer"
        if self._state == "thinking":
            thought, closed, text = text.partition(self._CLOSE)
            if closed:
                self._state = "after thinking"
            elif (tag := thought.rfind("<")) >= 0 and self._CLOSE.startswith(thought[tag:]):
                thought, self._held = thought[:tag], thought[tag:]
            self._thought(thought)
        if self._state == "after thinking" and (text := text.lstrip()):
            self._state = "answer"
        if self._state == "answer":
            self._answer(text)

    def close(self) -> None:
        if self._state == "thinking":
            self._thought(self._held)
        else:
            self._answer(self._held)
