"""Reading what a figure is said to count: its noun, whether it is a part or a whole, and the rows that it is about."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from chat.checks import wording
from chat.checks.answer import WORD, Word
from chat.checks.figures import Figure
from chat.checks.tallies import Rows, Tally

# A clause that opens with "with" or "which" goes on about the one before.
_CLAUSE_END = re.compile(
    r"[;,，、；—]\s?(?!\s?(?:with|at|which|where|all)\b)|\s(?:and|but|while|whereas|against|versus|und|et|y|e|och|и)\s"
)
_ASIDE = re.compile(r"[(（)）:：]")
_NOUN_PHRASE = re.compile(r"(?:[^\W\d]{0,2}|[\s-])((?:[^\s,;:()，、。]+ ?){1,4})")
_A_LIMIT = re.compile(rf"(?:{wording.A_THRESHOLD.pattern}) ?[^\s0-9]{{0,10}} ?([0-9][0-9,.-]*)", re.IGNORECASE)
_MAX_CONTEXT_CHARS = 600
_MAX_COMBINED = 12
_MAX_SINGLES = 100


@dataclass(eq=False)
class Claim:
    figure: Figure
    before: "Claim | None"
    """The count before it in its sentence."""
    after: "Claim | None" = None

    @cached_property
    def is_denominator(self) -> bool:
        return self.figure.is_denominator

    @cached_property
    def is_numerator(self) -> bool:
        """It is the X of "X of Y" or of "X of them"."""
        following = self.after.figure.start - self.figure.end if self.after and self.after.is_denominator else 99
        return not self.is_denominator and (following < 40 or bool(wording.OF_THOSE.match(self.figure.after)))

    @cached_property
    def is_whole(self) -> bool:
        figure = self.figure
        said = wording.BEFORE_A_TOTAL.search(figure.before[-30:]) or wording.AFTER_A_TOTAL.match(figure.after)
        return self.is_denominator or bool(said)

    @cached_property
    def noun(self) -> str:
        """The words right after it, as in "7 critical alerts", or else those of the count that it belongs with."""
        found = _NOUN_PHRASE.match(self.figure.after)
        words = wording.FUNCTION_WORD.split(found[1])[0] if found else ""
        if WORD.search(words) and not words[0].isdigit():
            return words
        return self.after.noun if self.after and self.is_numerator else ""

    @property
    def has_sure_noun(self) -> bool:
        """In "three score 9.8", the word after it is no noun."""
        return bool(re.search(r"s\b", self.noun))

    @cached_property
    def likely_noun(self) -> str:
        """What a bare number counts, going by the count before it or by its place in a table."""
        sentence = self.figure.sentence
        return self.noun or (self.before.likely_noun if self.before else "") or f"{sentence.header} {self._row_label}"

    @cached_property
    def scope(self) -> str:
        """The words that say which rows it is about."""
        figure, sentence = self.figure, self.figure.sentence
        if self.is_denominator:
            return self.noun
        if self.before and sentence.text[self.before.figure.end : figure.start] == " (" and figure.after[:1] == ")":
            return self.before.scope
        return " ".join([self._row_label, sentence.header, self._lead, figure.after[: self._end - figure.end]])

    @cached_property
    def context(self) -> str:
        """The words around it, which may narrow it too. A whole is not narrowed by what is said of its part."""
        sentence = self.figure.sentence
        line = sentence.line
        if self.is_denominator:
            earlier = [each.text for each in line.sentences[: line.sentences.index(sentence)]]
            own = re.match(r"(?: [\w-]+){1,2} (?:with|without|that)(?: [\w-]+){1,3}", self.figure.after)
            above = [each.text for each in line.follows.sentences] if line.follows and not self.before else []
            return " ".join([*above, *earlier, self.figure.before, own[0] if own else ""])[-_MAX_CONTEXT_CHARS:]
        lines = [each for each in (line.follows, line) if each]
        return " ".join(each.text for line in lines for each in line.sentences)[-_MAX_CONTEXT_CHARS:]

    @cached_property
    def stretch(self) -> list[Word]:
        """The words of its sentence that are no other count's."""
        sentence, following = self.figure.sentence, self._next
        start = self.figure.start - len(self._lead) if self.before or following else 0
        end = following.figure.start - len(following._lead) if following else len(sentence.text)
        return [word for word in sentence.words if start <= word.start < end]

    @property
    def neighbours(self) -> list["Claim"]:
        return [each for each in (self.before, self._next) if each and not each.is_denominator]

    @property
    def is_alone(self) -> bool:
        return not (self.before or self._next)

    @property
    def _next(self) -> "Claim | None":
        return self.after.after if self.after and self.after.is_denominator else self.after

    @cached_property
    def _row_label(self) -> str:
        sentence = self.figure.sentence
        cells = sentence.line.sentences[: sentence.line.sentences.index(sentence)]
        return (
            " ".join(cell.text for cell in cells if not cell.text.isdigit() or "port" in cell.header.lower())
            if sentence.line.form == "row"
            else ""
        )

    @cached_property
    def _lead(self) -> str:
        """Its clause up to it. Words after an earlier count are that one's, unless a colon has ended it."""
        text, start = self.figure.sentence.text, self.figure.start
        begins = max((end.end() for end in _CLAUSE_END.finditer(text) if end.end() <= start), default=0)
        if self.before and self.before.figure.start >= begins:
            colon = re.search("[:：]", text[self.before.figure.end : start])
            begins = self.before.figure.end + colon.end() if colon else start
        return text[begins:start]

    @cached_property
    def _end(self) -> int:
        text, following = self.figure.sentence.text, self._next
        ends = [found.start() for sign in (_CLAUSE_END, _ASIDE) if (found := sign.search(text, self.figure.end))]
        return min([*ends, following.figure.start if following else len(text)])


def claims_of(figures: list[Figure]) -> list[Claim]:
    """Tie each figure of a sentence to the counts beside it."""
    claims, last = [], None
    for figure in figures:
        claims.append(claim := Claim(figure, last))
        if figure.is_count:
            if last:
                last.after = claim
            last = claim
    return claims


class Reading:
    """The sets of one result's rows that a claim may be about."""

    def __init__(self, claim: Claim, tally: Tally, question: str, *, is_english: bool) -> None:
        self._claim, self._tally, self._question, self._is_english = claim, tally, question, is_english
        self._is_negated = bool(wording.NEGATION.search(claim.scope))

    @cached_property
    def _values(self) -> set[Rows]:
        """The rows that it must be about. What the call itself asked for, or a name that has no numbers, binds none."""
        claim, tally = self._claim, self._tally
        asked = tally.result.filters
        found = {rows for key, rows in tally.with_values(claim.scope).items() if key not in asked or tally.amounts()}
        if not found and not wording.stems(claim.noun.partition(" ")[0]) & (tally.nouns | wording.stems(asked)):
            found = tally.with_stems(claim.noun.partition(" ")[0])
        if not found and tally.amounts() and not claim.is_denominator:
            found = tally.with_stems(claim.scope)
        if not (found or wording.stems(claim.scope)) and claim.is_alone and not claim.is_whole:
            found = {rows for key, rows in tally.with_values(self._question).items() if key not in asked}
            found |= {tally.everything - rows for rows in found}
        has_numbers = tally.amounts() or claim.figure.unit or not claim.figure.is_count
        return {rows for rows in found if len(rows) > 1 or has_numbers}

    @cached_property
    def _flags(self) -> set[Rows]:
        if not (wording.stems(self._claim.scope) or self._claim.is_whole or self._claim.before):
            return self._tally.with_flags(self._question, is_negated=None)
        return self._tally.with_flags(self._claim.scope, is_negated=self._is_negated if self._is_english else None)

    @property
    def _is_the_rest(self) -> bool:
        """It counts "the other" rows, after some that were named."""
        earlier = [word for each in self._claim.figure.sentence.line.sentences for word in each.words]
        return self._claim.figure.before.lower().endswith("the other ") and bool(self._tally.result.named(earlier))

    @property
    def is_bound(self) -> bool:
        return bool(self._values)

    def count_named(self, words: list[Word]) -> int:
        """Count the names among some words, of the rows that it must be about."""
        result = self._tally.result
        is_a_label = self._claim.figure.after.startswith("):")
        own = self._tally.everything if is_a_label or not self._values else frozenset().union(*self._values)
        words = [it for it in words if any(row in own for key in result.spellings(it) for row, _ in result.places[key])]
        return result.count_named(words)

    def singles(self, rows: Rows) -> list[Rows]:
        """Give each row by itself, where rows have counts of their own."""
        own = rows & frozenset().union(*self._values) if self._values else rows
        return [frozenset([row]) for row in own] if self._tally.amounts() and len(own) <= _MAX_SINGLES else []

    def rows(self, *, is_a_part: bool) -> set[Rows]:
        claim, tally = self._claim, self._tally
        bound = _combined(self._values)
        if self._flags and (claim.is_numerator or (self._is_english and (is_a_part or claim.is_denominator))):
            bound = {rows & side for rows in bound or [tally.everything] for side in self._flags}
        if wording.EXCEPT.search(claim.scope):
            bound |= {tally.everything - rows for rows in bound}
        elif not claim.scope.strip() and wording.EXCEPT.search(self._question):
            bound |= {
                tally.everything,
                *(tally.everything - rows for rows in tally.with_values(self._question).values()),
            }
        found = bound or {tally.everything}
        if claim.is_denominator and claim.before and claim.before.figure.value == claim.figure.value:
            return found
        found |= {rows & other for other in self._narrower() | self._guessed(is_a_part=is_a_part) for rows in found}
        if self._values and claim.is_alone:
            series = re.findall(r"(?:,| and| or|:) `?([\w.-]+)|([\w.-]+)`?(?:,| and| or)", claim.figure.sentence.text)
            found |= {frozenset().union(*self._values, *tally.with_values(" ".join(map("".join, series))).values())}
        if self._is_the_rest and len(found) > 1:
            found.discard(tally.everything)
        may_be_whole = claim.is_whole or claim.figure.before.lower().endswith(
            ("the ", "these ", "those ", "your ", "our ")
        )
        return found | {tally.everything} if may_be_whole and not claim.is_denominator else found

    def _narrower(self) -> set[Rows]:
        """Give the ways in which the words around it may narrow it further."""
        claim, tally = self._claim, self._tally
        around = f"{claim.context} {claim.figure.sentence.text[:400] if claim.is_denominator else ''} {self._question}"
        found = _combined({*tally.with_values(around).values(), *tally.with_stems(claim.scope)})
        found |= set() if claim.noun or claim.is_whole else tally.with_stems(self._question)
        if not (self._values or self._flags or claim.is_denominator):
            found -= {rows for each in claim.neighbours for rows in tally.with_values(each.scope).values()}
        if claim.is_denominator:
            return found | tally.with_flags(claim.context, is_negated=None)
        sides = self._flags or tally.with_flags(around, is_negated=None)
        found |= {*sides, *(rows & side for rows in found for side in sides)}
        if limit := _A_LIMIT.search(claim.figure.sentence.text) or _A_LIMIT.search(self._question):
            found.update(tally.beyond(limit[1]))
        return found

    def _guessed(self, *, is_a_part: bool) -> set[Rows]:
        """Give the plain divisions of the rows, for words such as "risky" that no column or value is like."""
        claim, tally = self._claim, self._tally
        if claim.is_denominator or self._flags:
            return set()
        found: set[Rows] = set()
        has_new_words = bool(wording.stems(claim.scope) - tally.vocabulary) or not claim.scope.isascii()
        is_a_loose_part = is_a_part and not self._values
        if claim.is_numerator and not self._values and len(tally.amounts()) == 1:
            found.update(tally.everything - rows for rows in self.singles(tally.everything))
        is_unexplained = has_new_words or (is_a_loose_part and not tally.has_column_of(claim.noun))
        # A call that chose its rows has answered the question, so only a part of them needs a guess.
        if is_unexplained and (is_a_part or not tally.result.is_filtered or not claim.figure.after[:3].isascii()):
            found |= set() if claim.is_whole and " " not in claim.noun.strip() else tally.halves
            if is_a_loose_part and (has_new_words or not self._is_english):
                found.update(tally.groups(3 if wording.TOGETHER.search(claim.scope) else 1))
        return found


def _combined(selections: set[Rows]) -> set[Rows]:
    """Give each of them, the rows in any, and the rows in two or in all."""
    if not 1 < len(selections) <= _MAX_COMBINED:
        return set(selections)
    both = {one & other for one, other in combinations(selections, 2)}
    return {*selections, *both, frozenset.union(*selections), frozenset.intersection(*selections)} - {frozenset()}
