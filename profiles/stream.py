"""Reads a model's reply as it streams in: from bytes to events, and from events to text, tool calls and usage.

LiteLLM makes every request. For five providers the response's bytes are then read here, because LiteLLM's own
iterator costs 580 µs a chunk against 120 µs. All others take that iterator, and a test holds the two to one result.
"""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

import orjson
from langchain_core.messages import HumanMessage

from profiles import client
from profiles.catalog import is_private
from profiles.client import OLLAMA, Failure, failure_in_stream
from profiles.exchange import MOCK, Reply
from profiles.reply import PartialReply
from seizu.config import config
from seizu.core.storable import Json

_GRACE_SECONDS = 1  # For the end of a response whose last event has come.
# Many providers send nothing while a model reasons, so both limits on silence grow with its level.
_PATIENCE = {"none": 1, "minimal": 1, "low": 2, "default": 3, "medium": 3, "high": 5, "xhigh": 7}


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
