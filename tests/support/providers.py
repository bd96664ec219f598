"""One server that speaks five providers' wire formats, each at its own path."""

import asyncio
import json
import threading
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.model import Hold
from tests.support.programs import free_port


@dataclass
class Answer:
    """What to say, in whichever format is asked for."""

    text: list = field(default_factory=list)
    """Pieces of text, and Holds."""
    thought: str = ""
    signature: str = ""
    calls: list = field(default_factory=list)
    cut_by_limit: bool = False
    tokens: tuple | None = (100, 20)
    """Input, with the cached part, and output."""
    cache_read: int = 0
    cache_write: int = 0
    ends_early: bool = False
    """The response ends properly, but before the reply has."""
    is_declined: bool = False


@dataclass
class Raw:
    pieces: list
    """Bytes, events and Holds, sent as they are."""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    peer: tuple


def refusal(status, body, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw([json.dumps(body).encode()], status, {"Content-Type": "application/json", **headers})


def delta(finish=None, **fields):
    envelope = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return envelope | {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def _each(pieces, event):
    return (piece if isinstance(piece, Hold) else event(piece) for piece in pieces)


def _openai(answer, cache=lambda read: {"prompt_tokens_details": {"cached_tokens": read}}):
    yield delta(role="assistant", content="")
    if answer.thought:
        yield from (delta(reasoning_content=piece) for piece in (answer.thought[:3], answer.thought[3:]))
    yield from _each(answer.text, lambda text: delta(content=text))
    for index, (name, arguments) in enumerate(answer.calls):
        opening = {"id": f"c{index}", "type": "function", "function": {"name": name, "arguments": ""}}
        yield delta(tool_calls=[{"index": index, **opening}])
        yield delta(tool_calls=[{"index": index, "function": {"arguments": json.dumps(arguments)}}])
    if answer.ends_early:
        return
    reason = "length" if answer.cut_by_limit else "tool_calls" if answer.calls else "stop"
    yield delta("content_filter" if answer.is_declined else reason)
    if answer.tokens:
        sent, made = answer.tokens
        usage = {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made}
        yield delta() | {"choices": [], "usage": usage | cache(answer.cache_read)}
    yield b"data: [DONE]\n\n"


def _deepseek(answer):
    yield b": keep-alive\n\n"
    yield from _openai(answer, lambda read: {"prompt_cache_hit_tokens": read})


def _anthropic_blocks(answer):
    if answer.thought:
        thinking = [{"type": "thinking_delta", "thinking": part} for part in (answer.thought[:3], answer.thought[3:])]
        signature = {"type": "signature_delta", "signature": answer.signature}
        yield {"type": "thinking", "thinking": ""}, [*thinking, signature]
        yield {"type": "redacted_thinking", "data": "b3BhcXVl"}, []
    if answer.text:
        yield {"type": "text", "text": ""}, _each(answer.text, lambda text: {"type": "text_delta", "text": text})
    for number, (name, arguments) in enumerate(answer.calls):
        text = json.dumps(arguments) if arguments else ""
        pieces = [{"type": "input_json_delta", "partial_json": part} for part in (text[:4], text[4:])]
        yield {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}, pieces


def _anthropic(answer):
    sent, made = answer.tokens or (0, 0)
    cached = {"cache_read_input_tokens": answer.cache_read, "cache_creation_input_tokens": answer.cache_write}
    usage = {"input_tokens": sent - sum(cached.values()), "output_tokens": min(made, 1), **cached}
    yield {"type": "message_start", "message": {"id": "m", "role": "assistant", "content": [], "usage": usage}}
    yield {"type": "ping"}
    for index, (block, pieces) in enumerate(_anthropic_blocks(answer)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from _each(pieces, lambda piece, at=index: {"type": "content_block_delta", "index": at, "delta": piece})
        yield {"type": "content_block_stop", "index": index}
    if not answer.ends_early:
        reason = "max_tokens" if answer.cut_by_limit else "tool_use" if answer.calls else "end_turn"
        usage = {"output_tokens": made, "output_tokens_details": {"thinking_tokens": 5 if answer.thought else 0}}
        details = {"type": "refusal", "category": "cyber", "explanation": "It could enable cyber harm."}
        stop = {"stop_reason": "refusal", "stop_details": details} if answer.is_declined else {"stop_reason": reason}
        yield {"type": "message_delta", "delta": stop, "usage": usage}
        yield {"type": "message_stop"}


def _gemini(answer):
    def candidate(*parts, **fields):
        return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, "index": 0, **fields}]}

    if answer.thought:
        yield candidate({"text": answer.thought, "thought": True})
    yield from _each(answer.text, lambda text: candidate({"text": text}))
    if calls := [{"functionCall": {"name": name, "args": arguments}} for name, arguments in answer.calls]:
        yield candidate(calls[0] | ({"thoughtSignature": answer.signature} if answer.signature else {}), *calls[1:])
    if not answer.ends_early:
        reason = "SAFETY" if answer.is_declined else "MAX_TOKENS" if answer.cut_by_limit else "STOP"
        last = candidate({"text": ""}, finishReason=reason)
        if answer.tokens:
            sent, made = answer.tokens
            output = {"candidatesTokenCount": made - 5, "thoughtsTokenCount": 5, "totalTokenCount": sent + made}
            last["usageMetadata"] = {"promptTokenCount": sent, "cachedContentTokenCount": answer.cache_read, **output}
        yield last


def _ollama(answer):
    def line(ending=None, **message):
        event = {"model": "qwen3:4b", "message": {"role": "assistant", "content": "", **message}, "done": bool(ending)}
        return json.dumps(event | (ending or {})).encode() + b"\n"

    if answer.thought:
        yield line(thinking=answer.thought)
    yield from _each(answer.text, lambda text: line(content=text))
    for name, arguments in answer.calls:
        yield line(tool_calls=[{"function": {"name": name, "arguments": arguments}}])
    if not answer.ends_early:
        counts = dict(zip(("prompt_eval_count", "eval_count"), answer.tokens or (), strict=False))
        yield line({"done_reason": "length" if answer.cut_by_limit else "stop", **counts})


FORMATS = {"openai": _openai, "deepseek": _deepseek, "anthropic": _anthropic, "gemini": _gemini, "ollama": _ollama}


def _as_bytes(event):
    if isinstance(event, bytes):
        return event
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


class Providers:
    def __init__(self):
        self.port = free_port()
        self.reset()
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._serve(), loop).result()

    def reset(self):
        self.seen = []
        self._script = deque()

    def url(self, shape):
        return f"http://127.0.0.1:{self.port}/{shape}"

    def script(self, *answers):
        self._script.extend(answers)

    @property
    def body(self):
        return self.seen[-1].body

    async def _serve(self):
        app = web.Application(client_max_size=2**26)
        app.add_routes([web.route("*", "/{shape}/{rest:.*}", self._answer)])
        runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self.port).start()

    def _reply_to(self, shape, seen):
        answer = self._script.popleft() if self._script else Answer(["Done."])
        return answer if isinstance(answer, Raw) else Raw(FORMATS[shape](answer))

    async def _answer(self, request):
        peer = request.transport.get_extra_info("peername")
        is_form = request.content_type == "application/x-www-form-urlencoded" or not request.can_read_body
        body = dict(await request.post()) if is_form else await request.json()
        self.seen.append(seen := Seen(request.path_qs, dict(request.headers), body, peer))
        raw = self._reply_to(request.match_info["shape"], seen)
        response = web.StreamResponse(status=raw.status, headers={"Content-Type": "text/event-stream"} | raw.headers)
        for piece in raw.pieces:
            if isinstance(piece, Hold):
                await piece.wait()
            else:
                await response.prepare(request)
                await response.write(_as_bytes(piece))
        return response
