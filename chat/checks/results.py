"""What an answer is held against: the results of its branch, and what the user wrote and attached."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import orjson

from chat import branches
from chat.checks import wording
from chat.checks.answer import WORD, Answer, Word
from chat.checks.sightings import NEVER_EVIDENCE, echoes_in, stored_messages
from chat.models import TranscriptRow
from seizu.core.storable import Json, to_json

_OWN_LIMIT = re.compile(r"fills the query's LIMIT|rows out, so this is only a part")
_ATTACHMENT = re.compile(r"<attached_file>\n(.*?)\n\n(.*?)\n</attached_file>", re.DOTALL)
_KNOWLEDGE = re.compile(r"<team_knowledge>(.*?)</team_knowledge>")
_A_NUMBER = re.compile(r"-?[0-9]{1,11}(?:\.[0-9]+)?")
_MAX_ROWS = 2000
_MAX_NAME_CHARS = 300


@dataclass(eq=False)
class Result:
    """One call's result, or an attached table. Whatever list of records it holds is its rows."""

    tool: str
    arguments: Json
    output: Any
    call_id: str | None = None
    turn_id: str | None = None
    question: str = ""

    def get(self, name: str) -> Any:
        return self.output.get(name) if isinstance(self.output, dict) else None

    @cached_property
    def records(self) -> list[Json] | None:
        fields = self.output if isinstance(self.output, dict) else {"rows": self.output}
        if _is_records(fields.get("rows")):
            return list(fields["rows"][:_MAX_ROWS])
        lists = [value for name, value in fields.items() if name != "warnings" and _is_records(value)]
        return max(lists, key=len)[:_MAX_ROWS] if lists else None

    @cached_property
    def rows(self) -> list[Json]:
        """The records with each node's properties as columns."""
        return [dict(_flat(record)) for record in self.records or ()]

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        names = dict.fromkeys(name for row in self.rows for name in row)
        return {name: [row.get(name) for row in self.rows] for name in names}

    @cached_property
    def row_texts(self) -> list[str]:
        return [to_json(record).lower() for record in self.records or ()]

    @cached_property
    def rest(self) -> str:
        """All of it but its rows."""
        if isinstance(self.output, dict):
            rest = {name: value for name, value in self.output.items() if not self._holds_the_rows(value)}
            return to_json(rest)
        return to_json(self.output) if self.records is None else ""

    @cached_property
    def vouching_rest(self) -> str:
        """The same in lower case, without the remarks of a table, which repeat its query."""
        if self.is_table:
            return to_json([self.get(name) for name in ("coverage", "ruled_out", "not_checked")]).lower()
        return self.rest.lower()

    def _holds_the_rows(self, value: Any) -> bool:
        return bool(self.records and isinstance(value, list) and value and value[0] is self.records[0])

    @cached_property
    def request(self) -> str:
        return f"{self.tool} {to_json(self.arguments)}"

    @cached_property
    def echoes(self) -> set[str]:
        return echoes_in(self.tool, self.arguments, self.output)

    def sentences(self, name: str) -> list[str]:
        return [str(each) for each in value] if isinstance(value := self.get(name), list) else []

    def is_about(self, subject: re.Pattern[str]) -> bool:
        """Only a query with labels says plainly what it looked at. Any other call may have looked at anything."""
        if self.tool != "graph__query" or not re.search(r"\(\s*\w*\s*:", self.request):
            return True
        return bool(subject.search(self.request) or any(map(subject.search, self.row_texts)))

    @cached_property
    def may_hold_counts(self) -> bool:
        return self.tool != "graph__query" or bool(re.search(r"(?i)\b(?:count|sum|size)\s*[({]", self.request))

    @cached_property
    def filters(self) -> str:
        """The part of its call that chose its rows, in lower case."""
        return re.sub(r"(?s)\bRETURN\b.*", "", self.request).lower()

    @property
    def is_filtered(self) -> bool:
        return self.tool.startswith("access__") or bool(re.search(r"\bwhere\b|\{\s*(?!key\b)\w+\s*:", self.filters))

    @property
    def is_table(self) -> bool:
        return _is_records(self.get("rows"))

    @property
    def is_cut(self) -> bool:
        return self.get("truncated") is True or any(map(_OWN_LIMIT.search, self.sentences("warnings")))

    @property
    def is_empty(self) -> bool:
        """No rows, or the one row that aggregates give over nothing."""
        if self.records is None or self.is_cut or len(self.records) > 1:
            return False
        return not any(value for record in self.records for value in record.values())

    @cached_property
    def places(self) -> dict[str, list[tuple[int, str]]]:
        """The row and column of each value, under every spelling by which an answer may name it."""
        places = defaultdict(list)
        for column, cells in self.columns.items():
            texts = [(row, text.lower()) for row, cell in enumerate(cells) for text in texts_of(cell)]
            distinct = {text for _, text in texts}
            shared = _shared_prefix(distinct)
            for row, text in texts:
                last = text.rpartition("/")[2].rpartition(":")[2]
                for key in {text, *(short for short in (last, text[shared:]) if len(short) > 2)}:
                    places[key].append((row, column))
        return dict(places)

    @cached_property
    def phrases(self) -> list[str]:
        """The values that are more than one word."""
        return [key for key in self.places if 2 < len(key) < 80 and not WORD.fullmatch(key)]

    def named(self, words: Iterable[Word], text: str = "") -> dict[str, set[str]]:
        """Give, by column, the values that these words or this text name."""
        keys = [key for word in words for key in self.spellings(word)]
        if text := text.lower():
            keys += [phrase for phrase in self.phrases if phrase in text]
        named: dict[str, set[str]] = defaultdict(set)
        for key in keys:
            for row, column in self.places[key]:
                values = texts_of(self.rows[row][column])
                named[column].update(value for value in values if len(values) == 1 or value.lower().endswith(key))
        return dict(named)

    def count_named(self, words: Iterable[Word]) -> int:
        """Count the values that these words name, in the column of which they name most."""
        return max(map(len, self.named(words).values()), default=0)

    def spellings(self, word: Word) -> list[str]:
        if word.key in self.places:
            return [word.key]
        if word.key.startswith("sha256:"):
            return [key for key in self.places if key.startswith(word.key)]
        return [piece for piece in re.split("[/:]+", word.key) if piece in self.places]


def texts_of(cell: Any) -> list[str]:
    cells = cell if isinstance(cell, list) else [cell]
    return [text for text in cells if isinstance(text, str) and 0 < len(text) <= _MAX_NAME_CHARS]


def _shared_prefix(names: set[str]) -> int:
    """Give the length of the words, such as `acme-`, with which all the names begin."""
    if len(names) < 2:
        return 0
    first, last = min(names), max(names)
    return max((at + 1 for at, sign in enumerate(first) if sign == "-" and last.startswith(first[: at + 1])), default=0)


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _flat(record: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    is_node = isinstance(record.get("properties"), dict) and "id" in record
    for name, value in (record["properties"] if is_node else record).items():
        if isinstance(value, dict) and prefix.count(".") < 2:
            yield from _flat(value, f"{prefix}{name}.")
        elif not name.startswith("_"):
            yield prefix + name, value


@dataclass
class Exchange:
    """A question and all that was fetched for it, over however many turns."""

    question: str = ""
    attached: str = ""
    results: list[Result] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)
    """What the model read or made that is no evidence: errors, skills, plans and the names of files."""
    has_failed_calls: bool = False

    def read(self, turn_id: str, role: str, parts: Sequence[Json]) -> None:
        for part in parts:
            if part["type"] == "steering-message":
                self.read(turn_id, "user", part["parts"])
            elif part["type"] == "text" and role == "user":
                self._read_question(part["text"])
            elif part["type"] == "dynamic-tool":
                self._read_call(turn_id, part)
            elif part["type"] in ("file", "data-file"):
                self.asides.append(to_json(part))

    def _read_question(self, text: str) -> None:
        if "<attached_file>" not in text:
            self.question = f"{self.question}\n{text}".strip()
            return
        self.attached += text
        for _, body in _ATTACHMENT.findall(text):
            lines = body.splitlines()[:_MAX_ROWS]
            with suppress(csv.Error, IndexError):
                records = csv.DictReader(lines, delimiter=max(",;\t|", key=lines[0].count), restkey="", restval="")
                rows = [{name: _typed(cell) for name, cell in record.items()} for record in records]
                self.results.append(Result("", {}, {"rows": rows}, question=self.question))

    def _read_call(self, turn_id: str, call: Json) -> None:
        name, output = call.get("toolName", ""), call.get("output", {})
        if call["state"] != "output-available" or "__" not in name or name in NEVER_EVIDENCE:
            self.has_failed_calls |= call["state"] == "output-error" and "__" in name
            if name != "sandbox__delegate":
                self.asides.append(to_json([call.get("errorText"), output]))
        elif "recalled" not in call:
            if "modelRows" in call and call["modelRows"] < len(output["rows"]):
                output = output | {"rows": output["rows"][: call["modelRows"]], "truncated": True}
            if isinstance(output, str) and output.startswith(("{", "[")):
                with suppress(orjson.JSONDecodeError):
                    output = orjson.loads(output)
            arguments = call["input"] if isinstance(call.get("input"), dict) else {}
            self.results.append(Result(name, arguments, output, call["toolCallId"], turn_id, self.question))


def _typed(cell: Any) -> Any:
    if not (isinstance(cell, str) and _A_NUMBER.fullmatch(cell)):
        return cell
    return float(cell) if "." in cell else int(cell)


class Sources:
    """The exchanges of a branch's last turns. The newest is the one that is being answered."""

    def __init__(self, turn_id: str, parts: Sequence[Json], most_turns: int) -> None:
        turn_ids = branches.turn_ids(turn_id, most_turns)
        self._turn_ids = turn_ids
        self.reaches_the_start = len(turn_ids) < most_turns
        self.exchanges = [Exchange()]
        for each, role, stored in stored_messages(turn_ids):
            if role == "user":
                self.exchanges.append(Exchange())
            if role == "user" or each != turn_id:
                self.exchanges[-1].read(each, role, stored)
        self.exchanges[-1].read(turn_id, "assistant", parts)
        self.latest = self.exchanges[-1]
        self.question = self.latest.question
        self.results = [result for exchange in reversed(self.exchanges) for result in exchange.results]
        """All of them, those of the newest exchange first."""

    @cached_property
    def at_hand(self) -> list[Result]:
        """The results for this question. A follow-up that made no call rests on the last that there were."""
        if self.latest.has_failed_calls:
            return self.latest.results
        return next((exchange.results for exchange in reversed(self.exchanges) if exchange.results), [])

    @cached_property
    def users_words(self) -> str:
        return "\n".join(f"{exchange.question}\n{exchange.attached}" for exchange in self.exchanges).lower()

    @cached_property
    def asides(self) -> str:
        return "\n".join([self.knowledge, *(aside for each in self.exchanges for aside in each.asides)]).lower()

    @cached_property
    def knowledge(self) -> str:
        """The team's notes that the model was given, which are in the transcript alone."""
        rows = TranscriptRow.objects.filter(turn_id__in=self._turn_ids, data__contains="<team_knowledge>")
        return " ".join(note for data in rows.values_list("data", flat=True) for note in _KNOWLEDGE.findall(data))

    def is_general(self, answer: Answer) -> bool:
        """Nothing was looked up, and nothing had to be."""
        if self.results or self.latest.has_failed_calls:
            return False
        if wording.ASKS_FOR_ADVICE.search(self.question):
            return True
        return not (wording.ABOUT_THE_ESTATE.search(self.question) or wording.CLAIMS_A_LOOK.search(answer.text))

    def is_english(self, answer: Answer) -> bool:
        text = f"{self.question} {answer.text}"
        return len({word.lower() for word in wording.ENGLISH.findall(text)}) > 2 or not wording.FOREIGN.search(text)


@dataclass(frozen=True)
class Fault:
    """A failed check. `text` is what the answer says, or for omitted rows what it lacks."""

    kind: str
    text: str
    message: str
