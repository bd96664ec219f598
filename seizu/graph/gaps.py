"""What keeps a result from proving that there is nothing more.

A gap is something that a query needs and the graph lacks. An omission is something that the graph has and the result
leaves out: rows past the query's own limit, or nodes without a property that it tests. Where the survey cannot tell,
the graph is asked, and a probe that fails leaves a doubt in the result.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from seizu.core.errors import Problem
from seizu.core.storable import Json, to_json
from seizu.graph.advice import mismatches_in
from seizu.graph.analysis import Filter, Query, Role
from seizu.graph.backend import Backend, Limits, Rows
from seizu.graph.describing import stale_before, time_text
from seizu.graph.fair_queue import FairQueue
from seizu.graph.patterns import CLAUSES, Access, Element
from seizu.graph.schema import Required, Schema, fits, is_account, label_text, pattern_of, with_labels
from seizu.graph.tokens import Tokens, decode_escapes, literal, quoted

T = TypeVar("T")
Run = Callable[[str, Limits], Awaitable[Rows]]

_MAX_PROBES = 20
_MAX_REMEMBERED = 2000
_MIN_PROBE_SECONDS = 5
_MAX_PROPERTIES = 8
_MAX_LABELS = 3
_MAX_KINDS = 8

_PAGING = {"LIMIT", "SKIP", "OFFSET"}
_CLAUSE_WORDS = CLAUSES | _PAGING | {"WHERE", "ORDER", "FINISH"}
_ENDS_AN_EXPRESSION = _CLAUSE_WORDS | {"FILTER", "LET", "NEXT"}  # These three are Cypher 25's.
_BEFORE_A_VARIABLE = _PAGING | {"AS", "WITH", "RETURN", "BY", "DISTINCT", "WHERE", "AND", "OR", "XOR", "IN", "UNWIND"}
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


@dataclass(frozen=True)
class PropertyCounts:
    total: int
    having: int
    true: int
    false: int
    newest: int | None
    """The latest update tag among those that have it."""


class Prober:
    """Puts small questions to one version of the graph, and remembers the answers. They are not masked."""

    def __init__(self, backend: Backend, queue: FairQueue, version: str) -> None:
        self.version, self._backend, self._queue = version, backend, queue
        self._answers: dict[str, list[Json]] = {}

    async def rows(self, query: str, params: Json) -> list[Json]:
        probe = partial(self._backend.run, query, params, Limits(rows=0, bytes=0))
        return (await self._queue.run(probe, (self.version, query, to_json(params)))).rows

    async def exists(self, match: str, params: Json | None = None) -> bool:
        return bool(await self._remembered(f"MATCH {match} RETURN 1 AS found LIMIT 1", params or {}))

    async def count(self, match: str, params: Json) -> int:
        return int((await self._remembered(f"MATCH {match} RETURN count(*) AS total", params))[0]["total"])

    async def property_counts(self, pattern: str, key: str) -> PropertyCounts:
        query = f"""MATCH {pattern} WITH n.{quoted(key)} AS value, toIntegerOrNull(n.lastupdated) AS tag
            RETURN count(*) AS total, count(value) AS having, count(CASE WHEN value = true THEN 1 END) AS `true`,
                count(CASE WHEN value = false THEN 1 END) AS `false`,
                max(CASE WHEN value IS NOT NULL THEN tag END) AS newest"""
        return PropertyCounts(**(await self._remembered(query, {}))[0])

    async def _remembered(self, query: str, params: Json) -> list[Json]:
        if (key := to_json([query, params])) not in self._answers:
            answer = await self.rows(query, params)
            if len(self._answers) >= _MAX_REMEMBERED:
                self._answers.clear()
            self._answers[key] = answer
        return self._answers[key]


async def try_probe(work: Awaitable[T], seconds: float = 0) -> T | None:
    """Await a probe. Give None if the graph is slow to answer or fails, since a remark must not cost the result."""
    try:
        return await asyncio.wait_for(work, max(seconds, _MIN_PROBE_SECONDS))
    except (TimeoutError, Problem):
        return None


# Gaps.


@dataclass(frozen=True)
class Gap:
    text: str
    """It completes "The graph has no"."""
    role: Role
    pattern: str = ""
    """A match that would show it to be there after all."""


def gaps_in(query: Query, schema: Schema) -> list[Gap]:
    """List the gaps that the survey shows. A pattern or property is left out if its label is missing too."""
    gaps = [*_name_gaps(query, schema), *_pattern_gaps(query, schema), *_property_gaps(query, schema)]
    for mismatch in mismatches_in(query, schema):
        if mismatch.held:
            gaps.append(Gap(f"{mismatch.key} that is a {mismatch.given}", "required"))
    return list(dict.fromkeys(gaps))


async def still_open(gaps: list[Gap], prober: Prober) -> list[Gap]:
    """Keep those gaps of an outdated survey that the graph itself still has."""
    return [gap for gap in gaps if not (gap.pattern and await prober.exists(gap.pattern))]


def _name_gaps(query: Query, schema: Schema) -> Iterator[Gap]:
    synced = {sync.synced_type for sync in schema.survey.syncs}
    for name in query.used.names:
        known = schema.known.labels if name.is_label else schema.known.relationship_types
        if not known.isdisjoint(name.choice):
            continue
        role, names = query.conditions.role_at(name.index), "|".join(map(quoted, name.choice))
        if role == "negated" and not synced.isdisjoint(name.choice):
            role = "idle"  # Cartography looked, and there are none.
        kind, pattern = ("label", f"(:{names})") if name.is_label else ("relationship", f"()-[:{names}]->()")
        yield Gap(f"{kind} {' or '.join(name.choice)}", role, pattern)


def _pattern_gaps(query: Query, schema: Schema) -> Iterator[Gap]:
    if not schema.survey.complete:
        return
    for hop in query.hops:
        if hop.is_unknown(schema) and not hop.is_skippable(schema):
            yield Gap(str(hop), query.conditions.role_at(max(hop.source.start, hop.target.start)), str(hop))
    for node in query.used.nodes:
        is_known = all(not schema.known.labels.isdisjoint(choice) for choice in node.required)
        if node.labels and is_known and not schema.kinds(node.required):
            yield Gap(pattern_of(node.required, ""), query.conditions.role_at(node.start), pattern_of(node.required))


def _property_gaps(query: Query, schema: Schema) -> Iterator[Gap]:
    for access in query.conditions.accesses:
        subject, key = access.subject, access.key
        if not subject:
            continue
        if subject.is_node and schema.survey.complete:
            kinds = schema.kinds(subject.required)
            is_absent = bool(kinds) and not any(key in kind.properties for kind in kinds)
        else:
            is_absent = key not in schema.known.properties
        if is_absent:
            where = f" on {label_text(subject.required)}" if subject.required else ""
            pattern = f"{pattern_of(subject.required, is_node=subject.is_node)} WHERE n.{quoted(key)} IS NOT NULL"
            yield Gap(f"property {key}{where}", query.conditions.role_of(access), pattern)


async def scope_gaps(query: Query, schema: Schema, prober: Prober) -> list[Gap]:
    """Check that the graph has what a query starts from, such as an account, and anything there to test."""
    by_label: dict[Required, list[Filter]] = defaultdict(list)
    for each in query.filters:
        if _picks_a_start(each, query) and schema.kinds(each.required):
            by_label[each.required].append(each)
    gaps = []
    for required, filters in list(by_label.items())[:_MAX_PROBES]:
        start, params = _start_pattern(required, filters)
        if not await prober.exists(start, params):
            wanted = " or ".join(f"{each.key} {each.operator} {literal(each.value)}" for each in filters[:3])
            gaps.append(Gap(f"{label_text(required)} with {wanted}", "required"))
        elif is_account(required):
            gaps += await _account_gaps(query, schema, prober, filters)
    return gaps


def _picks_a_start(wanted: Filter, query: Query) -> bool:
    """Tell a start from the thing sought. A lone `name = 'root'` is the latter, and its absence is good news."""
    if not wanted.required or query.conditions.role_at(wanted.index) != "required":
        return False
    is_given = wanted.value in query.params.values()
    is_identity = wanted.key in ("id", "arn") and wanted.operator == "=" and bool(query.hops)
    return is_given or is_identity or (is_account(wanted.required) and wanted.key in ("name", "username"))


def _start_pattern(required: Required, filters: list[Filter]) -> tuple[str, Json]:
    tests = []
    for number, each in enumerate(filters):
        read = f"to{each.fold.title()}(n.{quoted(each.key)})" if each.fold else f"n.{quoted(each.key)}"
        tests.append(f"$v{number} IN {read}" if each.in_list else f"{read} {each.operator} $v{number}")
    params = {f"v{number}": each.value for number, each in enumerate(filters)}
    return f"{pattern_of(required)} WHERE {' OR '.join(tests)}", params


async def _account_gaps(query: Query, schema: Schema, prober: Prober, filters: list[Filter]) -> list[Gap]:
    account = filters[0].required
    start, params = _start_pattern(account, filters)
    where = f"in {' or '.join(str(each.value)[:80] for each in filters[:3])}"
    gaps = []
    for node in _held_by(account, query, schema)[:_MAX_PROBES]:
        if (role := query.conditions.role_at(node.start)) == "negated":
            continue
        holds = f"{start} MATCH (n)-[:RESOURCE]->{pattern_of(node.required, 'held')}"
        if not await prober.exists(holds, params):
            gaps.append(Gap(f"{label_text(node.required)} {where}", role))
            continue
        tested = [it for it in query.conditions.accesses if it.subject and it.subject.variable == node.variable]
        for key, role in dict.fromkeys((it.key, query.conditions.role_of(it)) for it in tested):
            if role != "negated" and not await prober.exists(f"{holds} WHERE held.{quoted(key)} IS NOT NULL", params):
                gaps.append(Gap(f"{label_text(node.required)} with the property {key} {where}", role))
    return gaps


def _held_by(account: Required, query: Query, schema: Schema) -> list[Element]:
    """Find the labelled nodes that the query reaches from an account, and that accounts hold."""
    hops = [*query.hops, *(hop.turned() for hop in query.hops if not hop.is_directed)]
    return [
        hop.target
        for hop in hops
        if hop.source.required == account and hop.types <= {"RESOURCE"} and not hop.repeats and hop.target.required
        if any(fits(link.target, hop.target.required) for link in schema.links(["RESOURCE"]))
    ]


# Omissions.


class Omissions:
    """Makes the remarks on one result. Each takes a probe or two, and one that fails is worded as a doubt."""

    def __init__(self, query: Query, prober: Prober, probe_seconds: float) -> None:
        self._query, self._prober, self._seconds = query, prober, probe_seconds

    async def of_limits(self, result: Rows, run: Run) -> list[str]:
        """Tell of what the query's own limits left out, and set the result's `limited`. `truncated` is for Seizu's."""
        limits = _OwnLimits(self._query)
        if not limits.may_cut(result):
            return []
        cut = await try_probe(limits.cut_columns(result, run), self._seconds)
        result.limited = set(result.columns) if cut is None else cut
        return [limits.warning(is_certain=cut is not None)] if result.limited else []

    async def of_missing_properties(self, schema: Schema | None, warnings: list[str]) -> list[str]:
        """Tell of nodes that a negative test passes over. A property that `warnings` already name is skipped."""
        tests = {
            (pattern_of(subject.required, is_node=subject.is_node), test.key): subject
            for test in self._query.conditions.negative_tests()
            if not any(f" property {test.key}." in warning for warning in warnings)
            for subject in _labelled_subjects(test, schema)
        }
        effect = "A test of a missing property is never true, not even with NOT, so they are left out unchecked."
        remarks = []
        for (pattern, key), subject in list(tests.items())[:_MAX_PROPERTIES]:
            things = f"{label_text(subject.required)} {'nodes' if subject.is_node else 'relationships'}"
            counts = await try_probe(self._prober.property_counts(pattern, key), self._seconds)
            if counts is None:
                remarks.append(f"Some {things} may have no {key[:80]}. {effect}")
            elif missing := counts.total - counts.having:
                if schema is not None and await try_probe(self._all_matches_have(subject, key, schema), self._seconds):
                    continue
                remarks.append(f"{missing:,} of {counts.total:,} {things} have no {key[:80]}. {effect}")
        return remarks

    async def _all_matches_have(self, node: Element, key: str, schema: Schema) -> bool:
        """Say whether the property is missing only from kinds of node that the pattern cannot match anyway."""
        ends = [
            (hop, end)
            for hop in self._query.hops
            for end in (hop.source, hop.target)
            if end is node or (end.declared is node and self._query.conditions.must_match(end.start))
        ]
        kinds = schema.kinds(node.required) if ends else []
        candidates = {it.labels for it in kinds if all(hop.admits(end, it.labels, schema) for hop, end in ends)}
        if not candidates or len(candidates) > _MAX_KINDS:
            return False
        for labels in candidates:
            counts = await self._prober.property_counts(pattern_of(with_labels(*labels)), key)
            if counts.having < counts.total:
                return False
        return True

    async def of_stale_nodes(self, schema: Schema) -> list[str]:
        """Tell of nodes that later syncs left behind."""
        cutoffs = {label: cutoff for label in self._query.labels if (cutoff := stale_before(schema, label))}
        remarks = []
        for label, (tag, oldest) in list(cutoffs.items())[:_MAX_LABELS]:
            stale = f"(n:{quoted(label)}) WHERE toIntegerOrNull(n.lastupdated) < $tag"
            count = await try_probe(self._prober.count(stale, {"tag": tag}), self._seconds)
            if count != 0:
                some = f"{count:,} of {schema.survey.labels[label]:,}" if count else "Some"
                remarks.append(
                    f"{some} {label} nodes are stale: later syncs left them behind, the oldest on {time_text(oldest)}. "
                    "Rows from them may no longer be true."
                )
        return remarks


def _labelled_subjects(access: Access, schema: Schema | None) -> list[Element]:
    """Return what the property is read from. With no label, that is the nodes that have it, if of a few kinds."""
    subject = access.subject
    if subject and subject.required:
        return [subject]
    if not (subject and subject.is_node and schema):
        return []
    kinds = [kind for kind in schema.survey.kinds if kind.labels and access.key in kind.properties]
    labels = sorted({schema.name_of(kind.labels) for kind in kinds})
    return [replace(subject, required=with_labels(label)) for label in labels] if len(labels) <= _MAX_LABELS else []


# A query's own limits.


@dataclass(frozen=True)
class _Limit:
    word: str
    """LIMIT, SKIP, OFFSET, or `slice` for a part of a collected list."""
    first: int
    last: int


class _OwnLimits:
    """Running a query again without its limits shows whether they left anything out."""

    def __init__(self, query: Query) -> None:
        self._text, self._params, self._tokens = query.text, query.params, query.tokens
        self._limits: list[_Limit] = []
        for limit in sorted([*_limit_clauses(query.tokens), *_slices(query.tokens)], key=lambda it: it.first):
            if not self._limits or limit.first > self._limits[-1].last:  # One within another goes with it.
                self._limits.append(limit)

    def may_cut(self, result: Rows) -> bool:
        """Say whether it takes another query to tell."""
        most = self._closing_limit()
        return bool(self._limits) and not result.truncated and (most is None or len(result.rows) >= most)

    async def cut_columns(self, result: Rows, run: Run) -> set[str]:
        whole = await run(self._without_limits(), Limits(rows=len(result.rows) + 1, bytes=0))
        if len(whole.rows) != len(result.rows):
            return set(result.columns)
        if self._closing_limit() is not None or not (differing := _differing_columns(result, whole)):
            return set()
        # A column that holds the time, or a random number, differs without any limit.
        return differing - _differing_columns(result, await run(self._text, Limits()))

    def warning(self, *, is_certain: bool) -> str:
        if (most := self._closing_limit()) is not None:
            more = "there are more" if is_certain else "there may be more"
            return f"The result fills the query's LIMIT of {most:,}, and {more}. It is not a count or a whole list."
        words = " or ".join(dict.fromkeys(limit.word for limit in self._limits))
        return f"The query's own {words} {'left' if is_certain else 'may have left'} rows out, so this is only a part."

    def _closing_limit(self) -> int | None:
        """Return the number in a query's only limit, if that is plain to see and bounds the whole result."""
        if [limit.word for limit in self._limits] != ["LIMIT"] or any(it.keyword == "UNION" for it in self._tokens):
            return None
        match [token.name or token.text for token in self._tokens[self._limits[0].first + 1 :] if token.symbol != ";"]:
            case [number] if number.isascii() and number.isdecimal():
                return int(number)
            case ["$", name] if isinstance(self._params.get(name), int):
                return int(self._params[name])
        return None

    def _without_limits(self) -> str:
        # One row more is enough, and spares Neo4j from sorting them all.
        replacement = " " if (most := self._closing_limit()) is None else f" LIMIT {most + 1}"
        text = decode_escapes(self._text)
        for limit in reversed(self._limits):
            text = text[: self._tokens[limit.first].start] + replacement + text[self._tokens[limit.last].end :]
        return text


def _limit_clauses(tokens: Tokens) -> Iterator[_Limit]:
    for index, token in enumerate(tokens):
        before, after = tokens.at(index - 1), tokens.at(index + 1)
        if token.keyword not in _PAGING or _is_name(tokens, index) or before.symbol in (",", "(", "[", "{", "=", "|"):
            continue
        is_name = after.name and after.keyword not in _CLAUSE_WORDS
        if is_name or after.kind == "number" or after.symbol in ("$", "(", "+"):
            yield _Limit(token.keyword, index, _end_of_expression(tokens, index + 1))


def _is_name(tokens: Tokens, index: int) -> bool:
    """Say whether a keyword stands for a variable, property, label or parameter here."""
    before, after = tokens.at(index - 1), tokens.at(index + 1)
    if before.symbol in (".", ":", "$") or after.keyword in ("AS", "AND", "OR", "XOR", "IS", "IN", "THEN", "END"):
        return True
    is_keyword = tokens.at(index - 2).symbol not in (".", ":", "$") and tokens.at(index - 2).keyword != "AS"
    # In `RETURN skip LIMIT 1` the word before is itself a variable.
    return before.keyword in _BEFORE_A_VARIABLE and is_keyword and after.kind != "number" and after.symbol != "$"


def _end_of_expression(tokens: Tokens, first: int) -> int:
    depth = 0
    for index in range(first, len(tokens)):
        token = tokens[index]
        depth += _DEPTH.get(token.symbol, 0)
        is_clause = token.keyword in _ENDS_AN_EXPRESSION and tokens.at(index - 1).symbol not in (".", "$")
        if depth < 0 or (depth == 0 and (is_clause or token.symbol == ";")):
            return index - 1
    return len(tokens) - 1


def _slices(tokens: Tokens) -> Iterator[_Limit]:
    """Find each `xs[..n]` of a list of rows: one that `collect` or a pattern made, or a comprehension over one."""
    openers: list[int] = []
    list_ends, names, last_rows = set[int](), set[str](), -1
    for index, token in enumerate(tokens):
        if token.symbol in ("(", "[", "{"):
            openers.append(index)
        elif token.symbol in (")", "]", "}") and openers:
            opener = openers.pop()
            if token.symbol == "]" and opener - 1 in list_ends:
                if any(inner.symbol == ".." for inner in tokens[opener : min(index, opener + 20)]):
                    yield _Limit("slice", opener, index)
            elif tokens.at(opener - 1).keyword == "COLLECT" or (token.symbol == "]" and last_rows > opener):
                list_ends.add(index)
        elif token.name in names and tokens.at(index - 1).symbol not in (".", ":", "$"):
            list_ends.add(index)
        if index in list_ends and tokens.at(index + 1).keyword == "AS":
            names.add(tokens.at(index + 2).name)
        if index in list_ends or (token.symbol == "-" and tokens.at(index + 1).symbol in ("[", "-", ">")):
            last_rows = index


def _differing_columns(one: Rows, other: Rows) -> set[str]:
    """Compare columns by position, since one without an alias is named after its expression."""

    def values(result: Rows, column: str) -> Counter[str]:
        return Counter(to_json(unordered(row.get(column))) for row in result.rows)

    pairs = zip(one.columns, other.columns, strict=True)
    return {left for left, right in pairs if values(one, left) != values(other, right)}


def unordered(value: Any) -> Any:
    """Sort a list, since `collect` promises no order."""
    return sorted(value, key=to_json) if isinstance(value, list) else value
