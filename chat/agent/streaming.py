"""Turning replies, as they arrive, into stream parts; and the journals that stand in front of a turn's own."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from secrets import token_hex

from chat.agent.protocols import Journal
from chat.agent.records import Record
from profiles.exchange import BudgetExhausted, ContextOverflow, Declined, Listener
from seizu.core.storable import Json

NO_ANSWER_ID = "no-answer"
"""The id of the text part that stands in for an answer. It is Seizu's, and not the model's."""
GAPS_ID = "plan-gaps"
"""The id of the text part in which Seizu opens the answer of an incomplete plan with what it lacks."""
EARLIER_TEXT = "data-earlier-text"
"""The part that holds an earlier turn's cut text, of which the next text part is the rest."""

_SEAM_CHARS = 400
_MIN_OVERLAP = 12
# A shorter overlap is believed only of whole words. Digits repeat honestly, and " the" may begin " theft".
_REPEATED_WORDS = re.compile(r"\b[^\W\d]{3,}| ?\b[^\W\d]+( [^\W\d]+)+")
_PIECE_CHARS = 1000
_FLUSH_SECONDS = 0.25


def notice_part(kind: str, message: str, part_id: str = "") -> Json:
    return {"type": "data-notice", "id": part_id or token_hex(4), "data": {"kind": kind, "message": message}}


def whole_text(kind: str, part_id: str, text: str) -> list[Json]:
    return [
        {"type": f"{kind}-start", "id": part_id},
        {"type": f"{kind}-delta", "id": part_id, "delta": text},
        {"type": f"{kind}-end", "id": part_id},
    ]


def call_part(call: Json) -> Json:
    about = {"toolCallId": call["id"], "toolName": call["name"], "input": call["args"], "dynamic": True}
    return {"type": "tool-input-available", **about}


def steering_part(steering_id: str, text: str) -> Json:
    return {"type": "steering-message", "id": steering_id, "parts": [{"type": "text", "text": text}]}


class SilentListener(Listener):
    """Listens to a model call whose reply is not for the user, who still learns why it is slow."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._retry_id = ""

    async def before_attempt(self) -> None:
        self._clear_retry_notice()
        await self._journal.commit()

    def notice(self, kind: str, message: str) -> None:
        self._clear_retry_notice()
        part = notice_part(kind, message)
        self._retry_id = part["id"] if kind == "retry" else ""
        self._journal.emit(part)

    def _clear_retry_notice(self) -> None:
        if self._retry_id:
            self._journal.emit(notice_part("retry", "", self._retry_id))
        self._retry_id = ""


class ReplyStream(SilentListener):
    """Shows one reply. Its text stays open, over any continuations, until the reply is recorded.

    The seam is the start of a continuation, which is held back until it is known how much of it is a repeat.
    """

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal)
        self.open_parts: dict[str, str] = {}
        """The id of the open `text` and `reasoning` parts."""
        self._lasting_notices: list[tuple[str, str]] = []
        self._earlier_turn_text = ""
        self._continued_text = ""
        self._deltas: list[str] = []
        self._seam: str | None = None
        self._is_blank = True

    @property
    def whole_text(self) -> str:
        return self._continued_text + "".join(self._deltas)

    @property
    def finishes_earlier_text(self) -> bool:
        return bool(self._earlier_turn_text)

    def text(self, delta: str) -> None:
        if self._seam is None:
            self._end("reasoning")
            self._deltas.append(delta)
            self._add("text", delta)
            return
        self._seam += delta
        may_be_a_repeat = self._seam.strip() in (self._earlier_turn_text + self._continued_text)[-_SEAM_CHARS:]
        if len(self._seam) >= _SEAM_CHARS or not may_be_a_repeat:
            self.close_seam()

    def reasoning(self, delta: str) -> None:
        self._add("reasoning", delta)

    def notice(self, kind: str, message: str) -> None:
        super().notice(kind, message)
        if kind != "retry":
            self._lasting_notices.append((kind, message))

    def carry_on(self, cut_text: str) -> None:
        """Take the reply as the rest of the text that an earlier turn was cut off in."""
        self._earlier_turn_text, self._seam = cut_text, ""

    def expect_continuation(self) -> None:
        self._continued_text, self._deltas, self._seam = self.whole_text, [], ""

    def close_seam(self) -> None:
        held, self._seam = self._seam, None
        if not held:
            return
        earlier = self._earlier_turn_text
        rest = _without_overlap(earlier + self._continued_text, held)
        if held.strip() and not rest.strip() and not self._continued_text:
            # The earlier text was whole after all. This turn takes over its last character, and so has an answer.
            last = len(earlier.rstrip()) - 1
            self._earlier_turn_text, self._continued_text = earlier[:last], earlier[last:]
            self._add("text", self._continued_text)
        self.text(rest)

    def withdraw(self) -> None:
        """Take back what the last attempt showed."""
        self._seam = "" if self._earlier_turn_text or self._continued_text else None
        if self._is_blank:
            return
        self._journal.emit({"type": "reset-step"})
        self.open_parts, self._deltas, self._retry_id, self._is_blank = {}, [], "", True
        for kind, message in self._lasting_notices:
            super().notice(kind, message)
        self._add("text", self._continued_text)

    def discard(self) -> None:
        """Take back the whole reply."""
        self._continued_text = ""
        self.withdraw()

    def close(self) -> None:
        """End the open parts. Record the reply with no await in between."""
        self._end("reasoning")
        self._end("text")

    def _add(self, kind: str, delta: str) -> None:
        if not delta:
            return
        if kind not in self.open_parts:
            if kind == "text" and self._earlier_turn_text:
                self._journal.emit({"type": EARLIER_TEXT, "id": "earlier", "data": {"text": self._earlier_turn_text}})
            self.open_parts[kind], self._is_blank = token_hex(4), False
            self._journal.emit({"type": f"{kind}-start", "id": self.open_parts[kind]})
        self._journal.emit_delta(f"{kind}-delta", self.open_parts[kind], delta)

    def _end(self, kind: str) -> None:
        if part_id := self.open_parts.pop(kind, None):
            self._journal.emit({"type": f"{kind}-end", "id": part_id})


def _without_overlap(before: str, after: str) -> str:
    """Remove from a continuation the words that it repeats from the end of what it continues."""
    for head, tail in ((before, after), (before, after.lstrip()), (before.rstrip(), after.lstrip())):
        for size in range(min(len(head), len(tail), _SEAM_CHARS), min(_MIN_OVERLAP, len(head) or 1) - 1, -1):
            if head.endswith(tail[:size]):
                return tail[size:].removeprefix(before[len(head) :])
    for start in range(max(len(before) - _MIN_OVERLAP, 0), len(before)):
        if after.startswith(before[start:]) and _REPEATED_WORDS.fullmatch(before, start):
            return after[len(before) - start :]
    return after


@contextmanager
def stream_step(journal: Journal) -> Iterator[ReplyStream]:
    """Open a step of the stream. One left with text open is closed, and its text recorded, by whoever ends the turn."""
    journal.emit({"type": "start-step"})
    stream = ReplyStream(journal)
    try:
        yield stream
    except (BudgetExhausted, ContextOverflow, Declined):
        stream.discard()
        raise
    finally:
        if not stream.open_parts:
            journal.emit({"type": "finish-step"})


class RecordingJournal:
    """Keeps a copy of what is recorded, for whoever goes on from this run."""

    def __init__(self, journal: Journal) -> None:
        self.records: list[Record] = []
        self._journal = journal
        self.emit, self.emit_delta, self.commit = journal.emit, journal.emit_delta, journal.commit

    def record(self, record: Record) -> None:
        self.records.append(record)
        self._journal.record(record)


@dataclass
class _Passage:
    kind: str
    id: str = field(default_factory=lambda: token_hex(4))
    text: str = ""
    sent: int = 0


class NestedJournal:
    """For work that runs beside other work. Each part carries `labels`, and none resets what others have shown.

    Text and thinking go as `data-passage` parts of up to 1,000 characters, each replaced as it grows.
    """

    def __init__(self, journal: Journal, **labels: str) -> None:
        self._journal = journal
        self._labels = labels
        self._scope = token_hex(4)
        self._passages: dict[str, _Passage] = {}
        self._timer: asyncio.TimerHandle | None = None
        self.record, self.commit = journal.record, journal.commit

    def emit_delta(self, part_type: str, part_id: str, delta: str) -> None:
        self._passages[part_id].text += delta
        self._timer = self._timer or asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)

    def emit(self, part: Json) -> None:
        self.flush()
        if part["type"] == "steering-message":  # The turn itself shows the message, once.
            part = notice_part("steering", "Your message was read here.")
        kind = part["type"].partition("-")[0]
        if part["type"] == "reset-step":
            for passage in self._passages.values():
                for start in range(0, passage.sent, _PIECE_CHARS):
                    self._send(passage, start, "")
        if part["type"] in ("start-step", "reset-step", "finish-step"):
            self._passages = {}
        elif kind in ("text", "reasoning"):
            self._passages.setdefault(part["id"], _Passage(kind))
        elif kind == "data":
            scoped = {"id": f"{self._scope}-{part['id']}", "data": part["data"] | self._labels}
            self._journal.emit(self._labels | part | scoped)
        else:
            self._journal.emit(self._labels | part)

    def flush(self) -> None:
        """Send the text that is waiting. Call this when the work ends, however it ends."""
        if self._timer:
            self._timer.cancel()
        self._timer = None
        for passage in self._passages.values():
            if passage.sent < len(passage.text):
                for start in range(passage.sent - passage.sent % _PIECE_CHARS, len(passage.text), _PIECE_CHARS):
                    self._send(passage, start, passage.text[start : start + _PIECE_CHARS])
                passage.sent = len(passage.text)

    def _send(self, passage: _Passage, start: int, text: str) -> None:
        data = {"passage": passage.id, "kind": passage.kind, "text": text, **self._labels}
        self._journal.emit({"type": "data-passage", "id": f"{passage.id}-{start}", "data": data, **self._labels})
