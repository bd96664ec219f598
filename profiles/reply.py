"""A reply while it arrives, whatever its wire format: its text, reasoning, tool calls and usage."""

import json
import secrets
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from langchain_core.messages import AIMessage, ToolCall

from profiles.catalog import ASSUMED, Model, Tokens, estimate_tokens
from profiles.client import Failure
from profiles.exchange import Finish, Listener, Reply, Request
from profiles.request import wire_name
from seizu.core.storable import Json, storable, storable_text

_MOST_TOKENS = 10**10
_MOST_DOLLARS = 10**6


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
