"""Checking an answer as a whole, and wording the verdict for a terminal, an export or a delivery.

`evidence` and `names` tie its names to rows. `numbers`, `lists` and `negatives` check what it says of them.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import takewhile

import orjson

from chat.agent.streaming import EARLIER_TEXT
from chat.checks import wording
from chat.checks.answer import Answer
from chat.checks.evidence import evidence_for, evidence_note
from chat.checks.identifiers import mentions_in
from chat.checks.lists import list_faults
from chat.checks.names import NAME_KINDS, names_in, reconsidered
from chat.checks.negatives import grounds_of, negative_faults
from chat.checks.numbers import number_faults
from chat.checks.results import Fault, Sources
from chat.log.parts import DONE, Fold, is_models_text, passages
from chat.log.read import read_stored
from chat.log.write import TurnLog
from seizu.core.db import retry_in_db
from seizu.core.storable import Json
from seizu.core.text import clipped

logger = logging.getLogger(__name__)

FIELDS = ("evidence", "checks", "grounds", "caveats")
"""What a verdict adds to a message's metadata."""

_NEAR_TURNS, _FAR_TURNS = 3, 100
_PLAIN_WORDS = re.compile(r"(?!.* and )(?>(?:[A-Za-z']++[.!?]*+(?:\s+|$))*)")
_MAX_FAULTS = 20
_GRADES = {
    "conditional": "Conditional, since a recorded condition may stop it",
    "possible": "Only possible, since it rests on something that Cartography does not record",
}
_WITHOUT_DETAILS = {
    "unsupported_name": "A name is in no result.",
    "unsupported_number": "A number does not follow from the results.",
    "omitted_rows": "A list leaves out rows of a result.",
    "cut_result": "A result that was cut off is treated as whole.",
    "ungrounded_negative": "A “no” is not shown by the results.",
    "conditional": "A row is conditional.",
    "possible": "A row is only possible.",
    "not_checked": "Something was not checked.",
}


@dataclass
class Verdict:
    evidence: list[Json] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    grounds: list[Json] = field(default_factory=list)
    caveats: list[Json] = field(default_factory=list)

    @property
    def metadata(self) -> Json:
        """The fields of `finish` and of the stored message."""
        sometimes = {name: value for name, value in (("grounds", self.grounds), ("caveats", self.caveats)) if value}
        return {"evidence": self.evidence, "checks": [asdict(fault) for fault in self.faults], **sometimes}


class AnswerReview:
    """Checks an answer for the loop, while there is still time to repair it."""

    def __init__(self, log: TurnLog) -> None:
        self._log = log

    async def faults(self, text: str) -> list[str]:
        if _claims_nothing(text):
            return []
        # The stored log has the results of a plan's steps too, wherever they ran.
        await self._log.commit()
        return await retry_in_db(self._faults)

    def _faults(self) -> list[str]:
        turn_id = self._log.author.turn_id
        message = Fold(orjson.loads(line) for line in read_stored(turn_id).lines if line != DONE)
        faults, text = check_answer(turn_id, message, is_whole=True).faults, closing_text(message).replace("\\", "")
        # A remark between calls cannot be taken back.
        return [fault.message for fault in faults if fault.kind != "unsupported_name" or fault.text in text]


def check_answer(turn_id: str, message: Fold, *, is_whole: bool) -> Verdict:
    """Hold a turn's answer against its branch. One that was cut short is not blamed for what it never came to."""
    identifiers = evidence_for(turn_id, message)
    written = [part for part in message.parts if part["type"] == EARLIER_TEXT or is_models_text(part)]
    text, has_calls = "\n\n".join(passages(written)), any(part["type"] == "dynamic-tool" for part in message.parts)
    if not text or (_claims_nothing(text) and not has_calls):
        return Verdict(identifiers)
    whole, last = Answer(text), closing_text(message)
    closing = whole if last == text and is_whole else Answer(last if is_whole else re.sub(r"\S+$", "", last[-60_000:]))
    try:
        sources = Sources(turn_id, message.parts, _NEAR_TURNS)
        verdict = _judge(whole, closing, sources, identifiers, is_whole=is_whole)
        if verdict.faults and not sources.reaches_the_start:
            sources = Sources(turn_id, message.parts, _FAR_TURNS)
            verdict = _judge(whole, closing, sources, identifiers, is_whole=is_whole)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
        # A result of a shape that nobody foresaw must not keep its turn from ending, nor pass for checked.
        logger.exception("The answer of turn %s could not be checked", turn_id)
        caveat = {"kind": "not_checked", "message": "This answer could not be held against its results."}
        return Verdict(identifiers, list(_name_faults(identifiers)), caveats=[caveat | {"tool_call_id": None}])
    return verdict


def _claims_nothing(text: str) -> bool:
    """Say whether it is a few plain words, with no name, number, list or "no" that could be wrong."""
    cues = (wording.DENIAL, wording.ALL)
    return (
        bool(_PLAIN_WORDS.fullmatch(text))
        and not any(cue.search(text) for cue in cues)
        and wording.NUMBERS.keys().isdisjoint(re.split(r"\W", text.lower()))
    )


def closing_text(message: Fold) -> str:
    """Give the answer proper, without the remarks between calls."""
    since_calls = takewhile(lambda part: part["type"] != "dynamic-tool", reversed(message.parts))
    return "\n\n".join(
        passages([part for part in since_calls if part["type"] == EARLIER_TEXT or is_models_text(part)][::-1])
    )


def _judge(whole: Answer, closing: Answer, sources: Sources, identifiers: list[Json], *, is_whole: bool) -> Verdict:
    kept = [entry for each in identifiers if (entry := reconsidered(each, whole, sources))]
    evidence = kept + names_in(whole, sources, [entry["text"] for entry in identifiers])
    faults = number_faults(closing, sources)
    if is_whole:
        faults += [*list_faults(closing, sources), *negative_faults(closing, sources)]
    distinct: dict[str, Fault] = {}
    for fault in faults:
        distinct.setdefault("cut" if fault.kind == "cut_result" else fault.text, fault)
    faults = [*list(_name_faults(evidence))[:_MAX_FAULTS], *list(distinct.values())[:_MAX_FAULTS]]
    return Verdict(evidence, faults, grounds_of(closing, sources), _caveats(closing, sources))


def _name_faults(evidence: Sequence[Json]) -> Iterator[Fault]:
    for entry in evidence:
        if entry["source"] == "none":
            yield Fault("unsupported_name", entry["text"], f"{entry['text']} is in no result.")


def _caveats(answer: Answer, sources: Sources) -> list[Json]:
    """Give the results' own doubts, whether or not the answer passes them on: weak grades and blind spots."""
    words = [word for sentence in answer.sentences for word in sentence.words]
    caveats: dict[str, Json] = {}
    for result in sources.at_hand:
        if "grade" not in result.columns and not result.get("not_checked"):
            continue
        named, rows = result.named(words, answer.text), result.rows
        if result not in sources.latest.results:
            rows = [row for row in rows if any(str(row.get(key)) in named.get(key, ()) for key in ("id", "name"))]
            if not rows:
                continue
        messages = [("not_checked", f"Not checked: {sentence}") for sentence in result.sentences("not_checked")]
        for grade, meaning in reversed(_GRADES.items()):
            if names := [_title(row) for row in rows if row.get("grade") == grade]:
                messages.insert(0, (grade, f"{meaning}: {clipped(', '.join(dict.fromkeys(names)), 500)}."))
        for kind, message in messages:
            caveats.setdefault(message, {"kind": kind, "message": message, "tool_call_id": result.call_id})
    return sorted(caveats.values(), key=lambda caveat: caveat["kind"] == "not_checked")


def _title(row: Json) -> str:
    """Name a row so that it is told from others of its name: an instance from its role, one path from the next."""
    title = " ".join(str(part) for part in (row.get("kind"), row.get("name") or row.get("id")) if part)
    return f"the path from {row['entry.name']} to {title}" if row.get("entry.name") else title


def remarks_on(metadata: Json) -> list[str]:
    """Word all but the names, which `evidence_note` has. A message of an earlier release has none of these fields."""
    checks = [check for check in metadata.get("checks", ()) if check["kind"] != "unsupported_name"]
    return [
        *(f"Failed check: {check['message']}" for check in checks),
        *(caveat["message"] for caveat in metadata.get("caveats", ())),
        *map(_in_words, metadata.get("grounds", ())),
    ]


def verdict_note(metadata: Json) -> str:
    return "\n".join(filter(None, [evidence_note(metadata["evidence"]), *remarks_on(metadata)]))


def _in_words(ground: Json) -> str:
    age = f"The data is from {ground['as_of']}." if ground["as_of"] else ""
    return " ".join(
        filter(None, [f"Grounds: {ground['tool']} found nothing.", ground["covered"] or age, *ground["warnings"]])
    )


def still_in(text: str, evidence: Sequence[Json]) -> list[Json]:
    """Keep the entries that a text has, after part of it was cut out or a half-written name was finished."""
    left = {mention.text for mention in mentions_in(text)}
    names = {word.text for sentence in Answer(text).sentences for word in sentence.words}
    return [entry for entry in evidence if entry["text"] in (names if entry["kind"] in NAME_KINDS else left)]


def without_details(metadata: Json) -> Json:
    """Say only which kinds of doubt there are, for a reader who may not see the results that the messages quote."""
    kept = {name: value for name, value in metadata.items() if name != "grounds"}
    for name, blank in (("checks", {"text": ""}), ("caveats", {"tool_call_id": None})):
        if name in kept:
            kinds = dict.fromkeys(each["kind"] for each in kept[name])
            kept[name] = [{"kind": kind, "message": _WITHOUT_DETAILS[kind], **blank} for kind in kinds]
    return kept
