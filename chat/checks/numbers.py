"""Holding an answer's numbers against what follows from the results: cells, counts, sums, differences and shares.

Small counts follow from a table in many ways, so a figure is held only against the rows that its own words pick out.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, permutations

from chat.checks import wording
from chat.checks.answer import Answer
from chat.checks.arithmetic import added_up, worked_out
from chat.checks.claims import Claim, Reading, claims_of
from chat.checks.figures import PORTS, Figure, figures_in, numbers_in
from chat.checks.results import Fault, Result, Sources, texts_of
from chat.checks.tallies import Tally

_UNIT_IN_RESULTS = {
    "time": re.compile(r"(?i)days|(?<![a-z])age(?![a-z])|hours|timeout"),
    "size": re.compile(r"(?i)size|memory|bytes|[mg]i?b\b"),
    "port": re.compile(r"(?i)(?<![a-z])(?:from|to)?port"),
    "score": re.compile(r"(?i)cvss|score|epss"),
}
_UNIT_IN_TEXT = {
    "time": re.compile(r"([0-9][0-9,.]*) (?:day|hour|minute|second)"),
    "size": re.compile(r"([0-9][0-9,.]*) ?(?:[kmgt]i?b|bytes)"),
    "port": re.compile(r"(?<![\w.:-])(?<!, )([0-9]{1,5})(?![\w:-]|\.[0-9])"),
    "score": re.compile(r"(?<![\w.])([0-9]{1,2}\.[0-9]+)(?![\w.])"),
}
_CONVERSIONS = {
    "time": (1, 1 / 7, 1 / 30.4, 1 / 365, 1 / 60, 1 / 3600, 1 / 24),
    "size": (1, 1 / 1024, 1e-3, 2**-20, 1e-6, 2**-30),
}
_COUNTED = re.compile(r"(?<![\w:-])(?:([0-9][0-9,]*) of )?([0-9][0-9,]*) ([A-Za-z]\w+)")
_OF_TIME_OR_ACCOUNTS = wording.stems("days hours minutes accounts")
_MAX_NEIGHBOURS = 12
_MAX_DERIVED = 50
_MAX_FIGURES = 1500
_MOST_COUNTED_IN_TEXT = 100


def number_faults(answer: Answer, sources: Sources) -> list[Fault]:
    return [] if sources.is_general(answer) else list(_Numbers(answer, sources).faults())


def _contradictions(figures: list[Figure]) -> Iterator[Fault]:
    """Find where "X of Y" cannot be so, whatever the results are: X is more than Y, or the share beside it is off."""
    for at, (part, whole) in enumerate(pairwise(figures)):
        text = part.sentence.text
        if not (part.is_count and whole.is_count and wording.OUT_OF.fullmatch(text[part.end : whole.start].strip())):
            continue
        said = text[part.start : whole.end]
        if part.value > whole.value and part.value not in PORTS:
            yield Fault("unsupported_number", part.text, f"In “{said}”, the part is larger than the whole.")
        shares = [
            *(it for it in figures[at + 2 : at + 3] if re.fullmatch(r"[^,;:()]{0,30}\(", text[whole.end : it.start])),
            *(it for it in figures[max(at - 1, 0) : at] if re.fullmatch(r"\s?% \(", text[it.end : part.start])),
        ]
        for share in (it for it in shares if it.unit == "percent" and text[it.end :].lstrip(" %")[:1] in "()"):
            true = 100 * part.value / (whole.value or 1)
            if not (share.matches(true) or share.value == int(true) or part.is_rough or whole.is_rough):
                yield Fault("unsupported_number", share.text, f"{share.text}% is not what “{said}” comes to.")


class _Numbers:
    def __init__(self, answer: Answer, sources: Sources) -> None:
        self._answer, self._sources = answer, sources
        self._tallies = [Tally(result) for result in sources.results]
        nouns = {noun for each in self._tallies if each.result in sources.at_hand for noun in each.nouns}
        self._figures = [figures_in(sentence, nouns) for sentence in answer.prose]
        self._claims = [claim for figures in self._figures for claim in claims_of(figures)][:_MAX_FIGURES]

    def faults(self) -> Iterator[Fault]:
        doubtful = [claim for claim in self._claims if self._can_be_checked(claim.figure) and not self._follows(claim)]
        sound = [claim.figure for claim in self._claims if claim not in doubtful]
        for each in self._figures:
            yield from _contradictions(each)
        # What is worked out may rest on a figure that is itself worked out, before it or after it.
        for claim in [*doubtful[:_MAX_DERIVED], *doubtful[:_MAX_DERIVED]]:
            if claim.figure not in sound and not self._cut_at(claim.figure) and self._is_derived(claim, sound):
                sound.append(claim.figure)
        for figure in (claim.figure for claim in doubtful if claim.figure not in sound):
            if cut := self._cut_at(figure):
                message = f"{figure.text} is where a result of {cut.tool} was cut off, so it is not a count."
                yield Fault("cut_result", figure.text, message)
            elif figure.value not in numbers_in(self._sources.knowledge):
                said = " ".join(figure.before.split(" ")[-4:]) + figure.text + " ".join(figure.after.split(" ")[:4])
                message = f"{figure.text} in “{said.strip()}” does not follow from the results."
                yield Fault("unsupported_number", figure.text, message)

    def _cut_at(self, figure: Figure) -> Result | None:
        cut = (each for each in self._sources.at_hand if each.is_cut and len(each.rows) == figure.value)
        return next(cut, None) if figure.is_count else None

    def _can_be_checked(self, figure: Figure) -> bool:
        if figure.unit in _UNIT_IN_RESULTS:
            is_threshold = wording.A_THRESHOLD.search(figure.before[-12:])
            is_absent = figure.unit == "port" and wording.DENIAL.search(figure.sentence.text)
            return not (is_threshold or is_absent) and bool(_UNIT_IN_RESULTS[figure.unit].search(self._fields))
        if figure.unit == "percent":
            return not self._has_free_text
        if not figure.is_count:
            if figure.before.endswith((" at ", " of ")) and _UNIT_IN_RESULTS["score"].search(self._fields):
                return True
            is_large = figure.value >= 1000 and self._is_about_results(figure)
            return (
                is_large or figure.sentence.line.form == "row" or bool(wording.AN_AVERAGE.search(figure.sentence.text))
            )
        if figure.text.isalpha() and not self._is_english and figure.text.lower() in wording.WORDS_OF_OTHER_LANGUAGES:
            return False
        if (
            figure.text.isalpha()
            and figure.is_denominator
            and len(self._sources.at_hand) > 2
            and figure.after[:1] == "."
        ):
            return False
        if figure.text.isalpha() and {each.tool for each in self._sources.at_hand} == {"graph__schema"}:
            return False
        if self._has_free_text and figure.value <= _MOST_COUNTED_IN_TEXT:
            return False
        return figure.value > 0 and self._is_about_results(figure)

    def _is_about_results(self, figure: Figure) -> bool:
        """Tell a count of what was asked about from a fact about the world, where the language allows it."""
        counted = re.match(r" ((?:[\w-]+ ){0,2}?[A-Za-z]{3,}s)\b", figure.after)
        if not counted or not self._is_english or wording.ENGLISH.search(counted[1]):
            return True
        if figure.sentence is self._answer.prose[0] or figure.before.endswith("other "):
            return True
        is_small = figure.text[0].isdigit() and figure.value < 1000 and not figure.is_rough
        return not self._vocabulary.isdisjoint(wording.stems(figure.sentence.text if is_small else counted[1]))

    @cached_property
    def _is_english(self) -> bool:
        return self._sources.is_english(self._answer)

    @cached_property
    def _is_told_as_part(self) -> bool:
        return any(
            wording.A_PART.search(each.text) and not wording.ADVICE.match(each.text) for each in self._answer.prose
        )

    @cached_property
    def _fields(self) -> str:
        ports = " port" if any("tcp/" in text for each in self._sources.at_hand for text in each.row_texts) else ""
        return " ".join(f"{' '.join(each.columns)} {each.rest[:2000]}" for each in self._sources.at_hand) + ports

    @cached_property
    def _vocabulary(self) -> set[str]:
        requests = " ".join(f"{each.request} {' '.join(each.row_texts[:5])[:2000]}" for each in self._sources.results)
        return wording.stems(f"{self._sources.users_words[-2000:]} {requests} {self._fields} results rows resources")

    @cached_property
    def _has_free_text(self) -> bool:
        """Whether a result is prose, a program's output or a file, in which the model may have counted anything."""
        if self._sources.latest.attached and not any(len(each.columns) > 1 for each in self._sources.latest.results):
            return True
        return any(each.records is None and not each.tool.startswith("graph__") for each in self._sources.at_hand)

    def _follows(self, claim: Claim) -> bool:
        figure = claim.figure
        factors = _CONVERSIONS.get(figure.unit, (1,))
        return any(
            figure.value in numbers or any(figure.fits(number * factor) for number in numbers for factor in factors)
            for numbers in self._candidates(claim)
        )

    def _candidates(self, claim: Claim) -> Iterator[set[float]]:
        """Give the numbers that the figure may be."""
        yield self._users_numbers
        yield self._in_own_row(claim)
        if not self._is_english and not claim.figure.after[:1].isascii():
            yield {port for port in PORTS if port != 80}
        yield from self._of_results(claim)

    def _of_results(self, claim: Claim) -> Iterator[set[float]]:
        readings = {
            tally: Reading(claim, tally, self._sources.question, is_english=self._is_english)
            for tally in self._tallies_for(claim)
        }
        for tally, reading in readings.items():
            if claim.figure.unit == "percent":
                yield from self._shares(tally, reading)
            elif claim.figure.unit:
                yield from self._measures(claim.figure, tally, reading)
            else:
                yield from self._counts(claim, tally, reading)
                yield self._remarked(claim, tally.result)
        if claim.figure.is_count and not claim.is_denominator:
            yield set(self._enumerated(claim, readings))
            yield set(self._shared(claim)) if claim.is_numerator or not claim.noun or len(self._claims) < 3 else set()

    def _in_own_row(self, claim: Claim) -> set[float]:
        """Give the cells of the one row that a line opens with. Most figures of a long answer are such copies."""
        line = claim.figure.sentence.line
        if line.form not in ("row", "item") or claim.figure.unit or not line.words:
            return set()
        places = ((each, each.result.places.get(line.words[0].key, ())) for each in self._tallies)
        return {cell for each, found in places if len(found) == 1 for cell in each.cells(frozenset([found[0][0]]))}

    def _tallies_for(self, claim: Claim) -> list[Tally]:
        """Give the results that speak of what the claim does. "Four buckets" is not borne out by four users."""
        subjects = wording.subjects(claim.noun)
        if claim.figure.unit or not (subjects or self._is_english):
            return self._tallies
        nouns, words = wording.stems(claim.likely_noun), wording.stems(claim.scope)
        topics = {each: each.vocabulary | wording.stems(each.result.question) for each in self._tallies}
        about = [each for each in self._tallies if not subjects or any(map(each.holds, subjects))]
        by_noun = [each for each in about if nouns & topics[each] or not each.result.rows]
        by_words = [each for each in about if words - nouns & topics[each]]
        if any(each.result.rows for each in by_noun) and (subjects or by_words):
            return [*by_noun, *(each for each in by_words if each not in by_noun and not subjects)]
        return self._tallies if claim.is_denominator or not by_words else [*by_words, *by_noun]

    def _is_a_part(self, claim: Claim) -> bool:
        """Say whether the answer sets it against a larger count."""
        others = (each.figure for each in self._claims if each is not claim and each.figure.is_count)
        is_beside_one = not claim.is_alone and not claim.figure.after.partition(" ")[2].partition(",")[0].count(":")
        is_smaller = is_beside_one or any(each.value > claim.figure.value for each in others)
        return claim.is_numerator or (not claim.is_whole and is_smaller)

    def _counts(self, claim: Claim, tally: Tally, reading: Reading) -> Iterator[set[float]]:
        figure, result = claim.figure, tally.result
        is_told_as_part = figure.is_rough or self._is_told_as_part
        may_count = not result.is_cut or is_told_as_part or wording.ASKS_FOR_A_CHOICE.search(self._sources.question)
        nouns = wording.stems(claim.likely_noun.strip() or self._sources.question)
        is_an_average = not figure.is_count or figure.is_rough or wording.AN_AVERAGE.search(claim.scope)
        has_difference = (
            wording.NEGATION.search(f"{claim.context} {figure.after} {self._sources.question}")
            or figure.sentence.line.form == "row"
        )
        for rows in reading.rows(is_a_part=self._is_a_part(claim)):
            singles = reading.singles(rows)
            if not figure.is_count or figure.value > 20 or (figure.sentence.line.form == "row" and reading.is_bound):
                yield {
                    cell for cell in tally.cells(rows) if not figure.is_count or figure.is_rough or cell == int(cell)
                }
            for some in [rows, *singles] if may_count else singles:
                yield tally.counts(
                    some, nouns, is_sure=claim.has_sure_noun or (bool(claim.noun) and not self._is_english)
                )
                yield tally.differences(some) if has_difference or claim.is_numerator or not self._is_english else set()
            if is_an_average and may_count:
                yield tally.totals_and_averages(rows)
                yield {len(group) for group in tally.groups()} if figure.is_count and not reading.is_bound else set()
        if may_count and claim.after and not claim.is_whole and wording.AN_AVERAGE.search(claim.after.scope):
            yield tally.repeats(claim.after.figure.value)
        if figure.value > 20 and not claim.noun:
            yield tally.ports
        if figure.value > 20 and not reading.is_bound:
            yield {number for text in result.row_texts if figure.text in text for number in numbers_in(text)}

    def _shares(self, tally: Tally, reading: Reading) -> Iterator[set[float]]:
        found = reading.rows(is_a_part=True)
        if not reading.is_bound and tally.amounts() and len(tally.everything) <= _MAX_NEIGHBOURS:
            found |= {frozenset([row]) for row in tally.everything}
        for rows in found:
            for whole in [tally.everything, *(other for other in found if rows < other)]:
                yield tally.shares(rows, whole)
            yield {share for cell in tally.cells(rows) for share in (cell, 100 * cell)}

    def _measures(self, figure: Figure, tally: Tally, reading: Reading) -> Iterator[set[float]]:
        result, columns = tally.result, _UNIT_IN_RESULTS[figure.unit]
        for rows in reading.rows(is_a_part=False):
            yield tally.cells(rows, columns)
            yield set() if figure.unit == "port" else tally.totals_and_averages(rows, columns)
        rows_text = [] if tally.cells(tally.everything, columns) else result.row_texts
        text = " ".join([result.rest, result.request, *rows_text]).lower()
        yield numbers_in("; ".join(_UNIT_IN_TEXT[figure.unit].findall(text)))
        fields = re.findall(r'"(\w+)": ?([0-9.]+)', result.rest)
        yield numbers_in("; ".join(value for name, value in fields if columns.search(name)))

    def _remarked(self, claim: Claim, result: Result) -> set[float]:
        """Give the numbers outside a result's rows. Where it says what one counts, the figure must count the same."""
        if not result.is_table:
            return numbers_in(result.rest)
        nouns = wording.stems(claim.likely_noun)
        counted = [(numbers_in(f"{a}; {b}"), wording.stems(noun)) for a, b, noun in _COUNTED.findall(result.rest)]
        numbers = {number for numbers, stems in counted if stems & nouns for number in numbers} or {
            number for numbers, stems in counted if not stems & _OF_TIME_OR_ACCOUNTS for number in numbers
        }
        if "grade" in result.columns:
            numbers.clear()
        elif result.is_cut:
            numbers.discard(len(result.rows))
        if result.is_cut and isinstance(total := result.get("total"), int) and total > len(result.rows):
            numbers.add(total)
        if wording.REMAINDER.search(claim.scope) or wording.RULED_OUT.search(claim.figure.sentence.text):
            numbers.add(len(result.sentences("ruled_out")))
        return numbers | numbers_in(re.sub(r"(?i)limit\W+\d+|[<>=]+ ?[0-9]\b|\*[0-9.]+", "", result.request))

    @cached_property
    def _users_numbers(self) -> set[float]:
        questions = " ".join(exchange.question for exchange in self._sources.exchanges)
        about_files = " ".join(re.findall(r"<attached_file>\n(.*?)\n\n", self._sources.users_words, re.DOTALL))
        spelt = {wording.NUMBERS.get(word, 0) for word in questions.lower().split()}
        listed = {len(each.rows) + 1 for each in self._sources.results if not each.tool and len(each.columns) == 1}
        return numbers_in(f"{questions} {about_files}") | spelt | listed

    def _shared(self, claim: Claim) -> Iterator[float]:
        """Count the names that two results have in common, or if the words say so, that one has alone."""
        is_apart = not self._is_english or wording.NEGATION.search(claim.scope) or wording.REMAINDER.search(claim.scope)
        for (first, one), (second, other) in permutations(self._names, 2):
            if first is not second and one & other:
                yield len(one & other)
                yield from [len(one - other)] if is_apart else []
                yield from [len(one | other)] if claim.is_whole or wording.TOGETHER.search(claim.scope) else []

    @cached_property
    def _names(self) -> list[tuple[Result, set[str]]]:
        return [
            (result, values)
            for result in self._sources.results[:_MAX_NEIGHBOURS]
            for cells in list(result.columns.values())[:_MAX_NEIGHBOURS]
            if len(values := {text for cell in cells for text in texts_of(cell)}) > max(len(cells) / 2, 1)
        ]

    def _enumerated(self, claim: Claim, readings: dict[Tally, Reading]) -> Iterator[float]:
        """Count what the answer itself lists beside the figure."""
        sentence = claim.figure.sentence
        line = sentence.line
        listed = [word for each in line.leads_to for word in each.words]
        later = [word for each in line.sentences[line.sentences.index(sentence) :] for word in each.words]
        is_bound = any(reading.is_bound for reading in readings.values())
        stretches = [claim.stretch] if is_bound and not claim.is_alone else [claim.stretch, sentence.words, later]
        for reading in readings.values():
            yield from (reading.count_named(words) for words in [*stretches, listed])
        if not is_bound and all(reading.count_named(listed) <= len(line.leads_to) for reading in readings.values()):
            yield len(line.leads_to)

    def _is_derived(self, claim: Claim, sound: list[Figure]) -> bool:
        """Allow for arithmetic. A figure close to what its words describe is a miscount, unless they say so."""
        figure, line = claim.figure, claim.figure.sentence.line
        if any(map(figure.fits, added_up(claim, sound))):
            return True
        if claim.is_denominator and self._repeats(claim, sound):
            return True
        beside = [each.value for each in sound if each.sentence.line is line and each.unit != "percent"]
        if figure.unit == "percent":
            stated = [each.value for each in sound if each.is_count and each.sentence.line.form == "prose"]
            return any(map(figure.fits, worked_out(figure, [*beside, *self._totals, *stated], freely=False)))
        is_asked = bool(wording.SUPPOSES.search(self._sources.question))
        is_told = is_asked or bool(wording.WORKS_OUT.search(f"{claim.scope} {figure.before[-10:]}"))
        candidates = (number for each in self._of_results(claim) for number in each)
        is_close = any(abs(number - figure.value) <= max(2, number / 3) for number in candidates)
        if is_close and not is_told:
            return False
        own = (each.figure for each in self._claims if each.figure.sentence.line is line)
        claimed = {value for each in own for value, _ in each.readings}
        unclaimed = numbers_in(" ".join(each.text for each in line.sentences)) - claimed
        may_reach_far = is_asked or line.form == "row" or not is_close
        earlier = [each.value for each in reversed(sound) if may_reach_far or each.sentence.line is line.follows]
        operands = [*beside, *unclaimed, *self._asked_numbers, *self._totals, *earlier, *self._named_counts]
        operands += self._named_cells if figure.unit or not is_close or "than" in claim.scope else []
        is_free = not is_close or not wording.REMAINDER.search(claim.scope)
        return any(map(figure.fits, worked_out(figure, operands, freely=is_free)))

    @cached_property
    def _asked_numbers(self) -> set[float]:
        """The user's numbers, also those inside a word, as in "our 90-day policy"."""
        return self._users_numbers | {float(it) for it in re.findall(r"\b([0-9]{1,6})-[a-z]", self._sources.question)}

    @cached_property
    def _named_cells(self) -> list[float]:
        told = f"{self._sources.question} {self._answer.text[:2000]}"
        return [cell for it in self._tallies for rows in it.with_values(told).values() for cell in it.cells(rows)]

    def _repeats(self, claim: Claim, sound: list[Figure]) -> bool:
        """Say whether a whole is a count that another sentence has given."""
        nouns, sentence = wording.stems(claim.noun), claim.figure.sentence
        others = (each for each in self._claims if each.figure in sound and each.figure.sentence is not sentence)
        return any(
            claim.figure.fits(it.figure.value) for it in others if not nouns or nouns & wording.stems(it.likely_noun)
        )

    @cached_property
    def _totals(self) -> list[float]:
        latest = self._tallies[: len(self._sources.at_hand) + 1]
        return [it for each in latest for it in (len(each.everything), *each.sums(each.everything, each.amounts()))]

    @cached_property
    def _named_counts(self) -> list[float]:
        """How many rows the answer has spoken of. Where it names none, it means the one that was asked about."""
        words = [word for each in self._answer.prose for word in each.words]
        return [*map(len, self._answer.lists), *(each.count_named(words) or 1 for each in self._sources.at_hand)]
