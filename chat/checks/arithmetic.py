"""The numbers that an answer may work out from those that it has already given."""

from collections.abc import Iterable, Iterator
from itertools import combinations, permutations
from math import ceil

from chat.checks import wording
from chat.checks.claims import Claim
from chat.checks.figures import Figure

_MAX_OPERANDS = 16


def added_up(claim: Claim, sound: list[Figure]) -> Iterator[float]:
    """Give the sums for which its place speaks: of the list below it, of its column, or of its sentence."""
    sentence = claim.figure.sentence
    counts = [each for each in sound if each.unit == claim.figure.unit and not each.is_denominator]
    yield sum(each.value for each in counts if each.sentence.line in sentence.line.leads_to)
    yield sum(each.value for each in sound if each.is_denominator and each.sentence.line in sentence.line.leads_to)
    is_a_heading = not claim.before and ":" in claim.figure.after
    if (
        claim.is_whole
        or is_a_heading
        or wording.TOGETHER.search(f"{claim.scope} {sentence.line.sentences[0].text[:20]}")
    ):
        beside = [each.value for each in counts if each.sentence is sentence][:_MAX_OPERANDS]
        yield from [sum(beside), *map(sum, combinations(beside, 2))] if beside[1:] else []
        yield sum(each.value for each in counts if each.sentence.header == sentence.header != "")


def worked_out(figure: Figure, operands: Iterable[float], *, freely: bool) -> Iterator[float]:
    """Give what one step makes of some numbers. `freely` allows for more than a share or a remainder."""
    for one, other in permutations([each for each in dict.fromkeys(operands) if each][:_MAX_OPERANDS], 2):
        if figure.unit == "percent":
            yield from (100 * one / other, 100 - 100 * one / other)
            continue
        yield one - other
        if freely:
            yield from (one + other, one + one, ceil(one / other), one % other, one * other, ceil(one * other / 100))
