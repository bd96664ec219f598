"""Finding the numbers that an answer claims, among those that are dates, versions, advice or parts of names."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Literal

from chat.checks import wording
from chat.checks.answer import LETTER, Sentence

Unit = Literal["", "percent", "time", "size", "port", "score"]

PORTS = (22, 80, 443, 1433, 3306, 3389, 5432, 6379, 8080, 8443, 9200, 27017, 65535, 65536)

_GROUPED = r"[0-9]{1,3}(?:[,. \u00a0\u202f'][0-9]{3}(?![0-9]))+(?:[.,][0-9]+)?"
_NUMBER = re.compile(
    rf"(?<!{LETTER})(?<![$€£#@/=\u2013-])(?<![0-9][.,:])(?<!::)(?<!{LETTER}\.)(?P<digits>{_GROUPED}|[0-9]+(?:[.,][0-9]+)?)"
    rf"(?P<scale>[kK]\b|M\b| million| thousand)?(?!{LETTER}|[.,:/\u2013-][0-9]|[/-]{LETTER}|\.x)"
)
_MONTH = (
    r"(?:jan|feb|fév|mar|mär|apr|avr|abr|ma[yi]|jun|jui|jul|aug|aoû|ago|sep|o[ck]t|nov|d[eé][czs]|dic|ene|янв|дек|сен)"
    r"(?:r?uary?|ch|z|il|e|y|i|ust|t|t?ember|ober|vier|rier|n|let|[ti]*embre|[ou]bre|[eo]ro|embro|\w+ря)?\b"
)
_DATE = re.compile(
    rf"(?i)\b[0-9]{{1,2}}\.? (?:de |of )?{_MONTH}|\b(?!des){_MONTH}\.? [0-9]{{1,2}}\b"
    r"|[0-9]+ ?[年月日년월일](?! ?[前間전간])|\b(?:19|20)[0-9]{2}\b"
)
_UNITS: dict[Unit, re.Pattern[str]] = {
    "percent": re.compile(r"(?i)\s?(?:[%％]|percent|per cent|prozent)"),
    "time": re.compile(
        r"(?i)\+?\s?(?:(?:business |working |more )?(?:second|minute|hour|day|week|month|year|tage?n?|"
        r"stunde|woche|monat|jahr|jour|heure|semaine|moi|an|día|dia|hora|semana|mese|año|"
        r"giorn[oi]|dagen|dni|дн\w+|ms|min)[sne]{0,2}\b|[hd]\b|[天日時小秒周週]|दिन|gün|일)"
    ),
    "size": re.compile(r"(?i)\s?(?:[kmgt]i?b|bytes?|bits?|characters|v?cpus?)\b"),
}
_A_PORT = re.compile(
    r"(?i)\b(?:ports?|puertos?|poort|porta|порт\w*|tcp|udp|ssh|rdp|https?)"
    r"(?: |, (?=[0-9]+(?:, | and | or )))(?:[0-9]+(?:, | and | or ))*$"
)
_A_SCORE = re.compile(r"(?i)\b(?:cvss|epss|scores?|rated)\b[^0-9,;]{0,25}$")
_A_LABEL = re.compile(
    r"(?i)(?:\b(?:top|first|last|next|step|phase|week|version|v|section|requirement|control|rule|statement|tier|level|priority|"
    r"row|line|page|option|number|no\.|status|code|error|"
    r"(?<!en )(?<!y )an?|limit(?: of)?|ersten|letzten)|(?:[0-9]|one|two|three|four|seven|nine) in|前|上位) ?$"
)
_A_PRODUCT = re.compile(r"(?:\S +[A-Z][\w.]*|^[A-Z]{2,}|^(?:Python|Java|Node\S*|Ubuntu|Windows|Postgre\w+)) $")
_NO_QUANTITY = re.compile(
    r"(?i)\s?(?:times|x\b|×|in [0-9]|thirds|quarters|fifths|番|"
    r"(?:\w+ )?(?:things(?! (?:are|can|in|that it)|,)|steps|ways|options|reasons|caveats|notes|"
    r"actions|points|sentences|hops|fixes|changes|recommendations|questions|queries|calls|checks|kinds|types|categories|"
    r"areas|patterns|weaknesses|problems|concerns|priorities|factors|limitations)\b)"
)
_NOT_CLAIMS = re.compile(
    r"(?i)#|no\.?|nr\.?|rank|priority|step|week|day|phase|order|item|.*\b(?:recommend\w*|target|versions?|fix(?:ed)?|sla|due|effort)\b.*"
)


@dataclass(frozen=True)
class Figure:
    text: str
    readings: tuple[tuple[float, float], ...]
    """Each value that it may mean, with half of its last digit. `1.234` has two."""
    sentence: Sentence
    start: int
    end: int
    unit: Unit = ""

    @property
    def value(self) -> float:
        return self.readings[0][0]

    @property
    def before(self) -> str:
        return self.sentence.text[max(self.start - 200, 0) : self.start]

    @property
    def after(self) -> str:
        return self.sentence.text[self.end : self.end + 200]

    @property
    def is_count(self) -> bool:
        return not self.unit and self.readings[0][1] == 0.5

    @property
    def is_rough(self) -> bool:
        ends = [match.end() for match in wording.ROUGHLY.finditer(self.before)]
        return self.after.startswith("+") or any(len(self.before) - end <= 4 for end in ends)

    @property
    def is_denominator(self) -> bool:
        link = next((it for it in wording.OUT_OF.finditer(self.before) if it.end() == len(self.before) - 1), None)
        if not link or not link[0].lower().startswith("of"):
            return bool(link)
        return bool(wording.BEFORE_A_WHOLE.search(self.before[: link.start()][-60:]))

    def matches(self, number: float) -> bool:
        """Say whether it is this number, to as many digits as it gives."""
        return any(abs(number - value) <= half + 1e-9 for value, half in self.readings)

    def fits(self, number: float) -> bool:
        return self.is_near(number) if self.is_rough else self.matches(number)

    def is_near(self, number: float) -> bool:
        """Say whether it is this number roughly. Only a round figure may be far off: "about 61" is not 59."""
        return any(
            abs(number - value) <= max(2 * half if value > 20 else half, 0 if value % 5 else value / 10)
            for value, half in self.readings
        )


def readings_of(digits: str, scale: int = 1) -> tuple[tuple[float, float], ...]:
    groups = re.split(r"[^0-9]", digits)
    readings = []
    if all(len(group) == 3 for group in groups[1:]) and not (len(groups) > 1 and groups[0] == "0"):
        readings.append((float("".join(groups)) * scale, 0.5 * scale))
    if len(groups) > 1:
        readings.append((float(f"{''.join(groups[:-1])}.{groups[-1]}") * scale, 0.5 * scale / 10 ** len(groups[-1])))
    return tuple(readings)


def numbers_in(text: str) -> set[float]:
    """Give every number that stands by itself in a result's or a user's text, apart from dates and times."""
    text = re.sub(r"\\[nt]|=|:(?<![0-9]:)", " ", text)
    found = (match["digits"] for match in _NUMBER.finditer(re.sub(r"(?<=[0-9]),(?![0-9]{3}\b)", ", ", text)))
    return {value for digits in found if len(digits) < 20 for value, _ in readings_of(digits)}


def figures_in(sentence: Sentence, nouns: Set[str] = frozenset()) -> list[Figure]:
    """Give its figures. "Three fixes" is a figure of speech, unless the results have such `nouns`."""
    if _NOT_CLAIMS.fullmatch(sentence.header):
        return []
    figures = [figure for figure in _written_in(sentence) if _is_a_claim(figure, nouns)]
    return sorted(figures, key=lambda figure: figure.start)


def _written_in(sentence: Sentence) -> Iterator[Figure]:
    text = sentence.text
    for word in sentence.words:
        if word.key in wording.NUMBERS and not sentence.is_code(word.start):
            readings = ((float(wording.NUMBERS[word.key]), 0.5),)
            yield Figure(word.text, readings, sentence, word.start, word.end, _unit(sentence, word.start, word.end))
    if not (matches := list(_NUMBER.finditer(text))):
        return
    dates = {position for date in _DATE.finditer(text) for position in range(*date.span())}
    for match in matches:
        # Twelve digits are an account, which is checked as a name.
        if match.start() not in dates and not sentence.is_code(match.start()) and len(match["digits"]) < 12:
            scale = {"": 1, "k": 1000, "t": 1000, "m": 10**6}[(match["scale"] or "").strip().lower()[:1]]
            yield Figure(
                match[0], readings_of(match["digits"], scale), sentence, *match.span(), _unit(sentence, *match.span())
            )


def _unit(sentence: Sentence, start: int, end: int) -> Unit:
    before = f"{sentence.header} {sentence.text[max(start - 60, 0) : start]}"
    for unit, pattern in _UNITS.items():
        if pattern.match(sentence.text, end):
            return unit
    if "%" in sentence.header or sentence.text[start - 1 : start] == "%":
        return "percent"
    if _A_PORT.search(before) and sentence.text[start].isdigit():
        return "port"
    return "score" if _A_SCORE.search(before) and not re.match(r" [a-z]+s\b", sentence.text[end:]) else ""


def _is_a_claim(figure: Figure, nouns: Set[str]) -> bool:
    before, after = figure.before, figure.after
    vague = _NO_QUANTITY.match(after)
    is_vague = vague and not (figure.is_denominator or wording.stems(vague[0].split()[-1]) & nouns)
    is_advice = wording.ADVICE.search(re.split(r"[;:] |, (?:and|but|so) (?=\w+ \w|$)", before)[-1])
    if _A_LABEL.search(before) or is_vague or (is_advice and not (figure.is_denominator and re.match(r" \w", after))):
        return False
    if figure.sentence.text.endswith(("?", "？")) or re.match(r" (?:year|month|week)s?\b(?! old| ago)", after):
        return False
    # In "80 (3 groups)", the first names what the second counts.
    if re.match(r"\W{0,2} \([0-9]+(?: [a-z]+)?\)", after) and (figure.value in PORTS or "ort" in before):
        return False
    if re.fullmatch(r"[A-Z][a-z]+ ", before) and figure.value < 10 and after.startswith((",", ":")):
        return False
    if figure.value in PORTS and figure.value > 100 and not figure.unit:
        return False
    if figure.unit:
        return not before.endswith("up to ") and not wording.ADVICE.search(re.split("[,;)] ", after)[0])
    # A number after a name, with nothing that it counts, is a version.
    return not (
        _A_PRODUCT.search(re.sub(r"(?:[0-9]+(?:, | or ))+$", "", before))
        and figure.text[0].isdigit()
        and not (figure.is_count and re.match(r" \w+s\b", after))
    )
