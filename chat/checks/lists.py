"""Holding an answer's lists against the rows behind them. A list must be whole, or say that it is a part."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from chat.checks import wording
from chat.checks.answer import Answer, Line, Sentence, Word
from chat.checks.figures import Figure, figures_in
from chat.checks.results import Fault, Result, Sources, texts_of
from chat.checks.tallies import Tally

_ASIDE = re.compile(r"(?: [\w-]+){0,3} \(([^()]*(?:,| and )[^()]*)\)")
_MAX_NAMED = 10
_MAX_GROUPS = 6


def list_faults(answer: Answer, sources: Sources) -> Iterator[Fault]:
    listings = [_Listing(result, answer) for result in sources.at_hand if result.rows]
    listings = [listing for listing in listings if listing.named]
    is_a_choice = bool(wording.ASKS_FOR_A_CHOICE.search(sources.question))
    is_a_part = is_a_choice or any(_says_part(sentence, listings) for sentence in answer.prose)
    yield from _miscounted(answer, listings)
    if wording.ASKS_FOR_A_BREAKDOWN.search(sources.question) and not is_a_part and len(sources.at_hand) == 1:
        yield from _lost_groups(answer, sources.at_hand[0])
    for listing in listings:
        size = len(listing.result.rows)
        if size == len(listing.rows_of) and size in _numbers_asked(sources.question) and answer.lists:
            yield from _leaves_out(listing, list(listing.rows_of))
            continue
        if is_a_part or any(other.replaces(listing) for other in listings):
            continue
        is_a_list = bool(wording.ASKS_FOR_A_LIST.search(sources.question)) or listing.is_enumerated
        if listing.result.is_cut:
            yield from _told_as_whole(listing, answer, sources, is_a_list=is_a_list)
        elif is_a_list and (listing.result.call_id or len(listing.result.columns) > 1):
            yield from _omitted(listing, answer, sources)
    if not (listings or is_a_part) and sources.at_hand and all(result.is_cut for result in sources.at_hand):
        for sentence in answer.prose:
            if wording.ALL.search(sentence.text) and not wording.UNDETERMINED.search(answer.text):
                yield _cut(sentence.text, sources.at_hand[-1])
                return


def _numbers_asked(question: str) -> set[int]:
    """Give the length that a question sets, as in "top 5" or "the five oldest"."""
    words = (
        re.findall(r"(?i)\b(?:top|first|the) (?=(\w+))", question) if wording.ASKS_FOR_A_CHOICE.search(question) else []
    )
    return {int(word) if word.isdecimal() else wording.NUMBERS.get(word.lower(), 0) for word in words}


def _says_part(sentence: Sentence, listings: list["_Listing"]) -> bool:
    """Words like "such as" make a list a part only where they come before its rows."""
    if wording.SAYS_IT_IS_A_PART.search(sentence.text):
        return True
    if others := wording.SO_MANY_MORE.search(sentence.text):
        more = int(others[1]) if others[1].isdecimal() else wording.NUMBERS.get(others[1].lower())
        if more is None or any(listing.may_have(more) for listing in listings):
            return not wording.RULED_OUT.search(sentence.text)
    if not (cue := wording.GIVES_EXAMPLES.search(sentence.text)):
        return False
    following = [word for word in sentence.words if word.start > cue.start() or not cue[0].isascii() or cue[0] == "etc"]
    if sentence is sentence.line.sentences[-1]:
        following += [word for line in sentence.line.leads_to for word in line.words]
    return any(listing.column in listing.result.named(following) for listing in listings)


class _Listing:
    """The column of a result from which an answer names most, and which of its values the answer names."""

    def __init__(self, result: Result, answer: Answer) -> None:
        self.result, self._answer = result, answer
        by_column = result.named((word for each in answer.sentences for word in each.words), answer.text)
        variety = {column: len(set(map(str, result.columns[column]))) for column in by_column}
        self.column = max(
            by_column,
            key=lambda column: (
                column == "name" and "grade" in result.columns,
                len(by_column[column]),
                variety[column],
            ),
            default="",
        )
        self.rows_of: dict[str, list[int]] = {}
        for row, cell in enumerate(result.columns.get(self.column, ())):
            for value in texts_of(cell):
                self.rows_of.setdefault(value, []).append(row)
        self.named = set(by_column.get(self.column, ()))
        # A row may be named by its id where the others go by their names.
        for column, values in by_column.items():
            cells = result.columns[column]
            if column != self.column and len(set(map(str, cells))) == len(cells):
                rows = {row for row, cell in enumerate(cells) if isinstance(cell, str) and cell in values}
                own = (result.rows[row].get(self.column) for row in rows)
                self.named.update(value for value in own if isinstance(value, str) and value in self.rows_of)

    @property
    def named_rows(self) -> set[int]:
        return {row for value in self.named for row in self.rows_of[value]}

    @property
    def is_enumerated(self) -> bool:
        """Whether its names stand together, in a list, a table or the opening, and not here and there."""
        listed = [[word for line in lines for word in line.words] for lines in self._answer.lists]
        counts = [len(self.result.named(words).get(self.column, ())) for words in listed]
        if any(count and 2 * count >= len(lines) for count, lines in zip(counts, self._answer.lists, strict=True)):
            return True
        opening = next((each.words for each in self._answer.prose if len(each.words) > 3), [])
        is_of_names = len(self.rows_of) == len(self.result.rows)
        return is_of_names and 1 < len(self.result.named(opening).get(self.column, ())) == len(self.named)

    def may_have(self, more: int) -> bool:
        """Say whether so many rows may be left after those that are named."""
        return more <= len(self.result.rows) - len(self.named) or (self.result.is_cut and more > len(self.named))

    def replaces(self, other: "_Listing") -> bool:
        """Say whether this is a narrower result that the answer gives whole, and that the other's list is really of."""
        is_whole = self is not other and not self.result.is_cut and len(self.named) == len(self.rows_of)
        return is_whole and 2 * len(self.named & other.named) >= len(other.named)

    def peers(self, told: str, *, is_english: bool) -> list[str]:
        """Give the values whose rows are like the named ones in all that those share, since a list may be a selection.

        If the selection is nearly the whole, it must be by something that the words in `told` speak of.
        """
        named = self.named_rows
        is_collected = len(self.rows_of) > len(self.result.rows)
        alike = set(named) if is_collected and len(named) == 1 else set(range(len(self.result.rows)))
        # "With their version" asks to see a column, and selects by none.
        asked_of = wording.stems(re.sub(r"\b(?:their|its|per|by) \w+", "", told))
        for column, cells in self.result.columns.items():
            if column == self.column or (kept := _selected(cells, named, told)) is None:
                continue
            # An access tool's rows are already what was asked for.
            dropped = [rows for rows in self.rows_of.values() if alike.intersection(rows) and kept.isdisjoint(rows)]
            is_nearly_all = "grade" in self.result.columns or len(dropped) == 1
            own, others = (" ".join({str(cells[row]) for row in rows}).lower() for rows in (kept, alike - kept))
            pieces = set(re.findall(r"[\w.]{3,}", own)) ^ set(re.findall(r"[\w.]{3,}", others))
            is_told = wording.stems(column) & asked_of or any(piece[:6] in told for piece in pieces)
            if is_told or not (is_nearly_all and is_english):
                alike &= kept
        return [value for value, rows in self.rows_of.items() if alike.intersection(rows)]


def _selected(cells: list[Any], named: set[int], told: str) -> set[int] | None:
    """Give the rows that a filter on this column would keep along with the named ones."""
    own = [cells[row] for row in named]
    by_size = wording.A_THRESHOLD.search(told) or re.search(r"critical|high|large|old|stale", told)
    if by_size and all(type(cell) in (int, float) for cell in own) and len(set(own)) > 1:
        return {row for row, cell in enumerate(cells) if isinstance(cell, int | float) and min(own) <= cell <= max(own)}
    values = set(map(str, own))
    variety = len(set(map(str, cells)))
    is_shared = len(values) == 1 and (len(named) > 1 or variety < len(cells) or isinstance(own[0], bool))
    # Several values of a column make a selection only if the words name each.
    if is_shared or (
        variety <= _MAX_GROUPS and variety < len(cells) and all(value.lower() in told for value in values)
    ):
        return {row for row, cell in enumerate(cells) if str(cell) in values}
    return {row for row, cell in enumerate(cells) if cell} if all(own) else None


def _omitted(listing: _Listing, answer: Answer, sources: Sources) -> Iterator[Fault]:
    asked = sources.question.lower()
    if len(listing.named) == len(listing.rows_of) or all(value.lower() in asked for value in listing.named):
        return
    if wording.ASKS_TO_COMPARE.search(asked):
        return
    if _is_a_passing_mention(listing, sources) or _has_all_asked_for(listing, asked):
        return
    # The first sentence says what the list is of. In another language, it would not use the columns' words.
    opening = next((sentence.text for sentence in answer.prose[:1] if sentence.line.form == "prose"), "")
    peers = listing.peers(f"{asked} {opening.lower()}", is_english=sources.is_english(answer))
    # The list may be of those that another result or a file has too, or of those that it lacks.
    for other in sources.results:
        if other is not listing.result and other.rows and len(peers) > len(listing.named):
            text = "\n".join(other.row_texts)
            held = {value for value in peers if value.lower() in text}
            if listing.named in (held, set(peers) - held):
                return
    shared = set.intersection(*map(wording.stems, listing.named)) & wording.stems(f"{asked} {opening}")
    digits = [it for it in re.findall(r"[0-9]{4,}", asked) if all(it in value for value in listing.named)]
    peers = [value for value in peers if shared <= wording.stems(value) and all(it in value for it in digits)]
    missing = [value for value in peers if value not in listing.named and value.lower() not in asked]
    missing = [value for value in missing if not _is_named_by_its_owner(value, answer)]
    own = set().union(*map(wording.stems, listing.named))
    if missing and wording.EXCEPT.search(asked):
        excepted = wording.stems(asked) - own
        missing = [value for value in missing if excepted.isdisjoint(wording.stems(value))]
    counts = [(figure.value, figure.is_denominator) for sentence in answer.prose for figure in figures_in(sentence)]
    says_how_many = (len(listing.named), False) in counts and (len(peers), True) in counts
    if missing and (len(listing.named) > len(missing) or len(missing) == 1) and not says_how_many:
        yield from _leaves_out(listing, [value for value in peers if value in listing.named or value in missing])


def _is_named_by_its_owner(value: str, answer: Answer) -> bool:
    """People say "GitHub" for `token.actions.githubusercontent.com`."""
    domain = re.fullmatch(r"[\w.-]+\.(\w+)\.(?:com|net|io)", value)
    return domain is not None and any(len(key) > 3 and domain[1].startswith(key) for key in answer.keys)


def _lost_groups(answer: Answer, result: Result) -> Iterator[Fault]:
    """Find a breakdown whose lines each count a group of rows, and that has no line for one of them."""
    tally = Tally(result)
    for lines in answer.lists:
        labels = [re.split("[:(]", line.sentences[0].text)[0] for line in lines if line.sentences]
        groups = [list(tally.with_values(label).values()) or list(tally.with_stems(label)) for label in labels]
        has_counts = all(any(map(figures_in, line.sentences)) for line in lines)
        if len(labels) > 1 and has_counts and all(groups) and not result.is_cut:
            left = tally.everything.difference(*(rows for each in groups for rows in each))
            if 2 * len(left) <= len(tally.everything) and any(left == rows for rows in tally.groups()):
                message = f"The breakdown has no line for {len(left)} of the {len(result.rows)} rows."
                yield Fault("omitted_rows", ", ".join(labels), message)


def _is_a_passing_mention(listing: _Listing, sources: Sources) -> bool:
    """Say whether it names one group of rows, or one count among those of several results."""
    is_of_groups = len(listing.rows_of) < len(listing.result.rows)
    return len(listing.named) == 1 and (is_of_groups or len(sources.at_hand) > 1)


def _has_all_asked_for(listing: _Listing, asked: str) -> bool:
    """Say whether it has every row of a kind that the question speaks of. It may name others by way of explaining."""
    tally = Tally(listing.result)
    kinds = [
        *tally.with_values(asked).values(),
        *tally.with_flags(asked, is_negated=bool(wording.NEGATION.search(asked))),
    ]
    named = listing.named_rows
    left = len(listing.result.rows) - len(named)
    return any(len(rows) > 1 and rows <= named and (left > 1 or rows == named) for rows in kinds)


def _leaves_out(listing: _Listing, peers: list[str]) -> Iterator[Fault]:
    if missing := [value for value in peers if value not in listing.named]:
        shown = ", ".join(missing[:_MAX_NAMED]) + (
            f" and {len(missing) - _MAX_NAMED} more" if missing[_MAX_NAMED:] else ""
        )
        found = f"{len(listing.named)} of the {len(peers)} that {listing.result.tool or 'the file'} found"
        message = f"The list names {found}, and leaves out {shown}."
        yield Fault("omitted_rows", shown, message)


def _told_as_whole(listing: _Listing, answer: Answer, sources: Sources, *, is_a_list: bool) -> Iterator[Fault]:
    result = listing.result
    totals = {
        cell
        for each in sources.at_hand
        if each.may_hold_counts
        for row in each.rows[:1]
        for cell in row.values()
        if type(cell) is int
    }
    totals |= {result.get("total"), *(len(each.rows) for each in sources.at_hand if not each.is_cut)}
    figures = [figure for sentence in answer.prose for figure in figures_in(sentence) if figure.is_count]
    has_a_total = any(figure.value > len(result.rows) and figure.value in totals for figure in figures)
    says_all = next((sentence for sentence in answer.prose if wording.ALL.search(sentence.text)), None)
    # In sorted rows, a list that ends before the cut has lost nothing to it.
    ends_early = "order by" in result.request.lower() and wording.A_THRESHOLD.search(sources.question)
    counts_them = any(figure.value == len(listing.named) > 1 for figure in figures)
    is_of_many = (
        counts_them or bool(answer.lists) or 2 * len(listing.named) > len(listing.rows_of) or len(listing.named) > 3
    )
    names_all = len(listing.named) == len(listing.rows_of)
    if not has_a_total and (names_all or ((says_all or is_a_list or counts_them) and is_of_many and not ends_early)):
        yield _cut((says_all or answer.sentences[0]).text, result)


def _cut(text: str, result: Result) -> Fault:
    message = f"A result of {result.tool} was cut off at {len(result.rows):,} rows, and the answer treats it as whole."
    return Fault("cut_result", text, message)


def _miscounted(answer: Answer, listings: list[_Listing]) -> Iterator[Fault]:
    """Find a count that introduces a list of another length, as in "Four buckets: a, b and c"."""
    for sentence in answer.prose:
        listed = [word for line in sentence.line.leads_to for word in line.words]
        has_names = sentence.text.endswith(":") and any(each.result.named(listed) for each in listings)
        top = re.search(r"(?i)\btop ([0-9]+)\b", sentence.text) if has_names else None
        if top and int(top[1]) == len(sentence.line.leads_to) + 1:
            yield Fault("omitted_rows", top[0], f"The answer says “{top[0]}” and then lists {int(top[1]) - 1}.")
        nouns = wording.stems("things changes") if has_names and len(sentence.words) < 7 else set()
        counts = [figure for figure in figures_in(sentence, nouns) if figure.is_count and not figure.is_rough]
        if sentence.line.form == "row" or not counts or _says_part(sentence, listings):
            continue
        parts = [figure for figure in counts if not figure.is_denominator]
        for figure in parts:
            has_aside = bool(_ASIDE.match(figure.after))
            told = {figure.value} if has_aside else {*(it.value for it in counts), sum(it.value for it in parts)}
            lengths = _lengths(figure, listings) if has_aside or figure is parts[0] else set()
            if lengths and not told & lengths and figure.value <= 2 * max(lengths):
                kind = "omitted_rows" if figure.value > max(lengths) else "unsupported_number"
                yield Fault(kind, figure.text, f"The answer says {figure.text} and then lists {max(lengths)}.")


def _lengths(figure: Figure, listings: list[_Listing]) -> set[int]:
    """Give each way to count the list that follows a figure. There is none unless it lists a result's names."""
    sentence, line = figure.sentence, figure.sentence.line
    if aside := _ASIDE.match(figure.after):
        start, end = (figure.end + at for at in aside.span(1))
        words, items = [word for word in sentence.words if start <= word.start < end], 0
    elif line.leads_to and sentence is line.sentences[-1]:
        if not sentence.text.endswith(":") and all(
            figures_in(each.sentences[0]) for each in line.leads_to if each.sentences
        ):
            return set()
        words, items = [word for each in line.leads_to for word in each.words], len(line.leads_to)
    elif colon := re.search(r"[:—](?:\s|$)|：", sentence.text[figure.end :]):
        words, items = [word for word in sentence.words if word.start > figure.end + colon.start()], 0
    else:
        words, items = [word for word in sentence.words if word.start > figure.end], -1
    lengths: set[int] = set()
    is_announced = items > 0 and sentence.text.endswith(":") and len(figures_in(sentence)) <= 1
    if (
        is_announced
        and figure.value == items + 1
        and not any(figures_in(it) for each in line.leads_to for it in each.sentences)
    ):
        lengths.add(items)
    for listing in listings:
        result, named = listing.result, listing.result.named(words)
        cells = [cell for cells in result.columns.values() for cell in cells]
        sums = [sum(cell for cell in cells if type(cell) is int) for cells in result.columns.values()]
        if result.may_hold_counts and any(type(cell) is int and cell == figure.value for cell in [*cells, *sums]):
            return set()
        # With no colon, the names may be only those that stand out among all the rows.
        if items < 0 and (figure.value == len(result.rows) or not _is_a_series(figure, words, listing)):
            continue
        noun = wording.stems(" ".join(figure.after.split()[:2]))
        if any(len(found) == figure.value and noun & wording.stems(column) for column, found in named.items()):
            return set()
        values = named.get(listing.column, set())
        # Where each item opens with a name, the names after it only explain.
        if items > 0 and all(_opens_with_one_name(each, listing) for each in line.leads_to):
            values = result.named(each.words[0] for each in line.leads_to)[listing.column]
        if items == 0 and len(values) > figure.value and not _stand_together(words, listing):
            continue
        is_grouped = len(values) > items or 4 * len(listing.rows_of) < 3 * len(result.rows)
        if values and (
            4 * len(values) >= 3 * items if items > 0 else len(values) > 1 or items < 0 or result.named(words[:1])
        ):
            rows = {row for value in values for row in listing.rows_of[value]}
            lengths |= {len(values), items if items > 0 else len(values), len(rows) if is_grouped else items}
    return lengths


def _opens_with_one_name(line: Line, listing: _Listing) -> bool:
    places = _places(line.words[:4], listing)
    return places[:1] == [0] and all(line.words[at].key.startswith(("i-", "arn:")) for at in places[1:])


def _places(words: list[Word], listing: _Listing) -> list[int]:
    return [index for index, word in enumerate(words) if listing.column in listing.result.named([word])]


def _stand_together(words: list[Word], listing: _Listing) -> bool:
    return all(later - earlier <= 4 for earlier, later in pairwise(_places(words, listing)))


def _is_a_series(figure: Figure, words: list[Word], listing: _Listing) -> bool:
    """Say whether the words end their sentence with names, as in "Two are, a and b"."""
    places = _places(words, listing)
    is_one_of_two = figure.value == 2 and re.search(r"(?:,|namely|nämlich) \S+\.$", figure.sentence.text)
    if (
        len(places) < (1 if is_one_of_two else 2)
        or 2 * len(listing.rows_of) < len(listing.result.rows)
        or any(word.key in ("but", "except", "besides", "unlike", "than", "to", "from") for word in words)
    ):
        return False
    has_other_counts = any(word.key.isdigit() for word in words[places[0] :])
    return len(words) - places[-1] <= 2 and not has_other_counts
