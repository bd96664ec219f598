"""The rows of a result that some words pick out, and the numbers that follow from those rows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, pairwise, permutations
from typing import Any

from chat.checks import wording
from chat.checks.answer import WORD
from chat.checks.results import Result, texts_of

Rows = frozenset[int]

_NO_AMOUNT = re.compile(r"(?i)port(?![a-z])|(?<![a-z])id$|version$|lastupdated|firstseen|date$|time$|_at$|cvss|score")
_A_PORT_OR_SCORE = re.compile(r"(?i)port|cvss|score")
_A_NEGATIVE_NAME = re.compile(r"(?i)(?<![a-z])(?:no|not|non|without|missing|disabled|un\w+)(?![a-z])")
_LABELLED = re.compile(r"\(\s*(\w+)\s*:\s*(\w+)")
_RETURNED = re.compile(r"(?i)\b(\w+)\.(\w+)(?: AS (\w+))?")
_MAX_COLUMNS = 16
_MAX_GROUPS = 10


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float) and not isinstance(cell, bool)


class Tally:
    def __init__(self, result: Result) -> None:
        self.result = result
        self.everything: Rows = frozenset(range(len(result.rows)))
        self._columns = {name: cells for name, cells in result.columns.items() if name != "steps"}

    # What the result is about

    @cached_property
    def vocabulary(self) -> set[str]:
        """The stems of all that its call, its columns and its values speak of."""
        return self.nouns | wording.stems(self.result.request) | self._rows_by_stem.keys()

    @cached_property
    def nouns(self) -> set[str]:
        """What its rows and columns can be counted as."""
        labels = " ".join(label for _, label in _LABELLED.findall(self.result.request))
        rows = "principals identities resources assets" if "grade" in self._columns else "rows results"
        kinds = " ".join(set(map(str, self._columns.get("kind", ()))))
        return wording.stems(f"{labels} {rows} {kinds} {self.result.tool} {' '.join(self._columns)}")

    @cached_property
    def _column_nouns(self) -> dict[str, set[str]]:
        """A column is known by its name, and by the property or the kind of node that it came from."""
        labels = dict(_LABELLED.findall(self.result.request))
        origins = {
            found[3] or found[0]: labels.get(found[1], "") if found[2] in ("name", "id", "arn") else found[2]
            for found in _RETURNED.finditer(self.result.request)
        }
        return {name: wording.stems(f"{name} {origins.get(name, '')}") for name in self._columns}

    def holds(self, subject: re.Pattern[str]) -> bool:
        if "kind" in self._columns and "grade" in self._columns:
            return any(subject.search(kind) for kind in self._rows_by_value.get("kind", ()))
        return self.result.is_about(subject)

    def has_column_of(self, noun: str) -> bool:
        return any(stems & wording.stems(noun) for stems in self._column_nouns.values())

    # Picking rows

    def with_values(self, text: str) -> dict[str, Rows]:
        """Give the rows of each value that the text spells out, unless all rows have it."""
        text = text.lower()
        words = WORD.findall(text)
        joined = [joint.join(pair) for pair in pairwise(words) for joint in ("", "_")]
        keys = [*words, *joined, *(piece for word in words for piece in re.split("[/:]+", word))]
        keys += [key.removesuffix("s") for key in keys] + [phrase for phrase in self.result.phrases if phrase in text]
        keys += [wording.in_english(word).removesuffix("s") for word in words]
        found = {key: frozenset(row for row, _ in self.result.places[key]) for key in keys if key in self.result.places}
        found |= {word: self._rows_by_number[word] for word in words if word in self._rows_by_number}
        return {key: rows for key, rows in found.items() if rows != self.everything}

    def with_stems(self, text: str) -> set[Rows]:
        """Give the rows with a value that is like a word of the text, as `java21` is like "Java"."""
        found = (rows for stem in wording.stems(text) for rows in self._rows_by_stem.get(stem, {}).values())
        return {frozenset(rows) for rows in found} - {self.everything}

    def with_flags(self, text: str, *, is_negated: bool | None) -> set[Rows]:
        """Give the rows on the told side of each yes or no that the text speaks of. None means either side."""
        sides: set[Rows] = set()
        stems = wording.stems(text) - self._plain_nouns
        for name, yes in self._flags.items():
            if stems & self._column_nouns[name]:
                either = is_negated is None or _A_NEGATIVE_NAME.search(name)
                sides |= {yes, self.everything - yes} if either else {self.everything - yes if is_negated else yes}
        return sides

    @cached_property
    def _plain_nouns(self) -> set[str]:
        return wording.stems(
            " ".join(label for _, label in _LABELLED.findall(self.result.request.partition("RETURN")[0]))
        )

    @cached_property
    def _flags(self) -> dict[str, Rows]:
        """The rows that say yes, for each column that is true or false, or that some rows lack."""
        return {
            name: frozenset(row for row, cell in enumerate(cells) if cell)
            for name, cells in self._columns.items()
            if any(cell is None or isinstance(cell, bool) for cell in cells) and not _NO_AMOUNT.search(name)
        }

    @cached_property
    def _rows_by_value(self) -> dict[str, dict[str, set[int]]]:
        columns: dict[str, dict[str, set[int]]] = {}
        for name, cells in list(self._columns.items())[:_MAX_COLUMNS]:
            columns[name] = defaultdict(set)
            for row, cell in enumerate(cells):
                for value in [str(cell)] if _is_number(cell) and _NO_AMOUNT.search(name) else texts_of(cell):
                    columns[name][value].add(row)
        return columns

    @cached_property
    def _rows_by_stem(self) -> dict[str, dict[str, set[int]]]:
        stems: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for name, values in self._rows_by_value.items():
            for value, rows in values.items():
                for stem in wording.stems(value[:80]):
                    stems[stem][name] |= rows
        return dict(stems)

    @cached_property
    def _rows_by_number(self) -> dict[str, Rows]:
        columns = (values for name, values in self._rows_by_value.items() if _A_PORT_OR_SCORE.search(name))
        return {port.rpartition("/")[2]: frozenset(rows) for values in columns for port, rows in values.items()}

    @property
    def ports(self) -> set[float]:
        return {int(port) for port in self._rows_by_number if port.isdecimal()}

    @cached_property
    def halves(self) -> set[Rows]:
        """Both sides of each yes or no, and of each column with two values."""
        pairs = (values for values in self._rows_by_value.values() if len(values) == 2)
        sides = {*self._flags.values(), *(frozenset(rows) for values in pairs for rows in values.values())}
        return sides | {self.everything - rows for rows in sides}

    def groups(self, most_values: int = 1) -> Iterator[Rows]:
        """Give the rows of each value of a column that has few, or those of several values together."""
        for values in self._rows_by_value.values():
            if len(values) <= _MAX_GROUPS:
                for count in range(1, most_values + 1):
                    yield from (frozenset().union(*some) for some in combinations(values.values(), count))

    def beyond(self, threshold: str) -> Iterator[Rows]:
        """Give the rows on either side of a number, a date or a version, in each column that compares with it."""
        limit = _sort_key(threshold)
        for cells in self._columns.values():
            keys = {row: _sort_key(str(cell)) for row, cell in enumerate(cells) if str(cell)[:1].isdigit()}
            yield frozenset(row for row, key in keys.items() if key[: len(limit)] < limit)
            yield frozenset(row for row, key in keys.items() if key[: len(limit)] <= limit)
            yield frozenset(row for row, key in keys.items() if key > limit)
            yield frozenset(row for row, key in keys.items() if key >= limit)

    # Counting them

    def counts(self, rows: Rows, nouns: set[str], *, is_sure: bool) -> set[float]:
        """Give how many of something these rows hold. With a noun that the result does not know, it may be anything."""
        named = [name for name, stems in self._column_nouns.items() if stems & nouns]
        keys = [name for name in named if self._rows_by_value.get(name)]
        is_known = bool(nouns & self.vocabulary) or not is_sure
        counts: set[float] = {
            sum(not held.isdisjoint(rows) for held in self._rows_by_value[name].values())
            for name in (keys if is_known else self._rows_by_value)
        }
        amounts = self.amounts(named)
        is_of_keys = (
            keys and rows != self.everything and all(any(it in self._column_nouns[key] for key in keys) for it in nouns)
        )
        if not (is_sure and (set(named) & amounts.keys() or is_of_keys)):
            counts.add(len(rows))
        if not (is_sure and keys and len(rows) > 1) or set(named) & amounts.keys():
            counts.update(self.sums(rows, amounts))
        return counts

    def repeats(self, times: float) -> set[float]:
        """Give how many values of each column have so many rows each."""
        return {sum(len(rows) == times for rows in values.values()) for values in self._rows_by_value.values()}

    def amounts(self, named: list[str] | None = None) -> dict[str, list[float]]:
        """Give the columns that can be added up. A list stands for its length."""
        has_lists = "collect(" in self.result.request.lower()
        return {
            name: cells
            for name, cells in self._numbers.items()
            if not _NO_AMOUNT.search(name)
            and (name in (named or ()) or (has_lists if name in self._lists else self.result.may_hold_counts))
        }

    @staticmethod
    def sums(rows: Rows, amounts: dict[str, list[float]]) -> list[float]:
        return [sum(cells[row] for row in rows) for cells in amounts.values()]

    def differences(self, rows: Rows) -> set[float]:
        return {abs(one - other) for one, other in combinations(self.sums(rows, self.amounts()), 2)}

    def cells(self, rows: Rows, names: re.Pattern[str] | None = None) -> set[float]:
        return {cells[row] for cells in self._measured(names).values() for row in rows}

    def _measured(self, names: re.Pattern[str] | None) -> dict[str, list[float]]:
        numbers = self._numbers.items()
        return {name: cells for name, cells in numbers if name not in self._lists and (not names or names.search(name))}

    def totals_and_averages(self, rows: Rows, names: re.Pattern[str] | None = None) -> set[float]:
        columns = self._measured(names)
        sums = self.sums(rows, columns)
        medians = {sorted(cells[row] for row in rows)[len(rows) // 2] for cells in columns.values() if rows}
        parts = [len(rows), *self.sums(rows, self.amounts())]
        return {*sums, *medians, *(total / part for total in sums for part in parts if part and part != total)}

    def shares(self, rows: Rows, whole: Rows) -> set[float]:
        """Give the percentages within some rows, and theirs of a whole."""
        sums, totals = self.sums(rows, self.amounts()), self.sums(whole, self.amounts())
        within = {100 * part / total for part, total in permutations(sums, 2) if 0 <= part <= total and total}
        pairs = [*zip(sums, totals, strict=True), (len(rows), len(whole))]
        return {*within, *(100 - share for share in within), *(100 * part / total for part, total in pairs if total)}

    @cached_property
    def _lists(self) -> set[str]:
        return {name for name, cells in self._columns.items() if any(isinstance(cell, list) for cell in cells)}

    @cached_property
    def _numbers(self) -> dict[str, list[float]]:
        names = [name for name, cells in self._columns.items() if name in self._lists or any(map(_is_number, cells))]
        return {name: [_amount(cell) for cell in self._columns[name]] for name in names[:_MAX_COLUMNS]}


def _amount(cell: Any) -> float:
    if isinstance(cell, list):
        return len(cell)
    return float(cell) if _is_number(cell) else 0


def _sort_key(text: str) -> tuple[int, ...]:
    return tuple(int(digits) for digits in re.findall(r"[0-9]{1,15}", text.replace(",", ""))[:3])
