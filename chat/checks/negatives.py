"""A "no" needs a call that could have found a yes. This finds those that have none, and the grounds of the others."""

import re
from collections.abc import Iterator

from chat.checks import wording
from chat.checks.answer import Answer, Sentence
from chat.checks.figures import figures_in
from chat.checks.results import Fault, Result, Sources
from seizu.core.storable import Json
from seizu.core.text import clipped

_DESCRIBE_THE_GRAPH = ("graph__schema", "graph__coverage", "rules__search")
_ABOUT_THE_GRAPH = re.compile(
    r"(?i)\b(?:labels?|propert(?:y|ies)|relationships?|schema|sync\w*|coverage|sources?|rules? (?:for|on|about))\b"
)
_OF_THE_GRAPH = re.compile(r"(?i)\bnodes? ha(?:s|ve) no\b|^\W*no\W+the last (?:\w+ )?sync|^\W*no\W+\w+ was last synced")
_ABOUT_ITSELF = re.compile(
    r"(?i)^\W*(?:no\W+)?I\b(?! (?:found|see|(?:did|could)(?: not|n't) find))|^news\W|^no model is set|\?$"
)
_MISSPELT_VALUE = re.compile(r"Did you mean|Compare it with|Write 'x' IN")
_SYNCED = re.compile(r"last synced ([0-9-]{10}) ([0-9:]{5}) UTC")


def denials_in(answer: Answer) -> list[Sentence]:
    return [each for each in answer.prose if wording.DENIAL.search(each.text) and not _ABOUT_ITSELF.search(each.text)]


def negative_faults(answer: Answer, sources: Sources) -> Iterator[Fault]:
    denials = [each for each in denials_in(answer) if len(each.words) < 3 or each.text not in sources.question]
    if not denials or sources.is_general(answer) or wording.UNDETERMINED.search(answer.text):
        return
    looked = [result for result in sources.at_hand if result.tool not in _DESCRIBE_THE_GRAPH]
    verdict = next(
        (each for each in denials if each in answer.prose[:2] or each.text.lower().startswith("verdict")), None
    )
    if verdict and (fault := _verdict_fault(verdict, looked, answer, sources)):
        yield fault
        return
    # In an answer of several parts, one "no" may rest on a query that failed while the others worked.
    sound = [result for result in looked if not _why_blind(result)]
    for denial in denials:
        for subject in wording.subjects(denial.text):
            blind = [result for result in looked if result not in sound and subject.search(result.request)]
            if blind and not any(result.is_about(subject) for result in sound):
                yield _ungrounded(denial, _why_blind(blind[-1]))
                return


def _verdict_fault(verdict: Sentence, looked: list[Result], answer: Answer, sources: Sources) -> Fault | None:
    if not looked:
        is_of_the_graph = _ABOUT_THE_GRAPH.search(sources.question) or _OF_THE_GRAPH.search(answer.text[:200])
        if sources.at_hand and is_of_the_graph:
            return None
        return _ungrounded(
            verdict,
            "No call that looked for it succeeded." if sources.latest.has_failed_calls else "No call looked for it.",
        )
    sound = [result for result in looked if not _why_blind(result)]
    if not sound:
        return _ungrounded(verdict, _why_blind(looked[-1]))
    subjects = wording.subjects(sources.question)
    usable = [result for result in sources.results if result.tool not in _DESCRIBE_THE_GRAPH and not _why_blind(result)]
    if subjects and not any(result.is_about(subject) for subject in subjects for result in usable):
        return _ungrounded(verdict, "The calls looked at other things.")
    is_the_answer = verdict is answer.prose[0] or not any(map(figures_in, answer.prose[:1]))
    asked = [word for sentence in Answer(sources.question).sentences for word in sentence.words]
    is_of_known_rows = wording.ASKS_FOR_A_CHOICE.search(sources.question) or any(it.named(asked) for it in sound)
    if (
        is_the_answer
        and not is_of_known_rows
        and all(result.is_cut for result in sound)
        and not wording.A_PART.search(answer.text)
    ):
        message = f"A result of {sound[-1].tool} was cut off, so it cannot show that there is none."
        return Fault("cut_result", verdict.text, message)
    if all(_is_passed_over(result, answer, sources) for result in sound):
        return _ungrounded(verdict, f"{sound[-1].tool} found {len(sound[-1].rows):,}, and the answer names none.")
    return None


def _ungrounded(denial: Sentence, reason: str) -> Fault:
    text = clipped(denial.text, 200)
    return Fault("ungrounded_negative", text, f"“{text}” is not shown by the results. {reason}")


def _why_blind(result: Result) -> str:
    """Say why an empty result would have been empty whatever the estate holds. A sound one says what it covered."""
    warnings = result.sentences("warnings")
    if not result.is_empty or not warnings:
        return ""
    if result.get("coverage") or "not_checked" in result.output:
        warnings = [each for each in warnings if _MISSPELT_VALUE.search(each) or each.startswith("A sync is under way")]
    return f"The call could not have found it: {clipped(warnings[0], 300)}" if warnings else ""


def _is_passed_over(result: Result, answer: Answer, sources: Sources) -> bool:
    """Say whether a search found something of which the answer takes no notice."""
    if not result.is_filtered or not result.is_table or result.is_empty or result not in sources.latest.results:
        return False
    words = [word for sentence in answer.sentences for word in sentence.words]
    has_a_no = any(not any(cells) for cells in result.columns.values())
    asks_of_one = re.search(r"\w[-@]\w", sources.question) or any(word.is_quoted for word in words)
    return not (has_a_no or asks_of_one or result.named(words, answer.text) or any(map(figures_in, answer.prose)))


def grounds_of(answer: Answer, sources: Sources) -> list[Json]:
    """Describe the empty results that an answer rests on: the call, what it covered, and how old that is."""
    looked = [result for result in sources.at_hand if result.call_id and result.is_table]
    empty = [result for result in looked if result.is_empty and not _why_blind(result)]
    is_only_source = len(empty) == len(looked) and bool(sources.latest.results)
    return [_ground(result) for result in empty] if is_only_source or denials_in(answer) else []


def _ground(result: Result) -> Json:
    covered = str(result.get("coverage") or "")
    synced = min((f"{day}T{time}:00+00:00" for day, time in _SYNCED.findall(covered)), default=None)
    return {
        "tool_call_id": result.call_id,
        "turn_id": result.turn_id,
        "tool": result.tool,
        "covered": covered,
        "as_of": result.get("as_of") or synced,
        "warnings": result.sentences("warnings"),
    }
