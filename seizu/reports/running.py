"""Running a report's stored queries. The reader chooses a panel and gives values for inputs, and never any Cypher."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import orjson
from django.template.defaultfilters import pluralize

from seizu.accounts.audit import audit
from seizu.core.db import in_db
from seizu.core.errors import Conflict, NotFound, Problem
from seizu.core.storable import Json, storable, to_json
from seizu.core.text import choose_among
from seizu.exposure.tables import table
from seizu.graph.backend import Limits, QueryError, Rows
from seizu.graph.fair_queue import asker, asking
from seizu.graph.queries import graph
from seizu.graph.rules.evaluation import NotEvaluated, evaluate_stored
from seizu.reports.models import Configuration, Param, Report, plain_value
from seizu.reports.resource import REPORTS
from seizu.resources.registry import Who
from seizu.resources.spec import Fault, Invalid, parse

_OPTION_LIMITS = Limits(rows=5000)
_GAPS_NAMED = 3
_NEEDS = {
    "count": "one row with a number, as in `RETURN count(n) AS total`",
    "progress": "one row with two numbers, as in `RETURN 3 AS numerator, 4 AS denominator`",
    "bar": "rows of a label and a number, as in `RETURN n.region AS id, count(n) AS value`",
    "pie": "rows of a label and a number that is not negative, as in `RETURN n.region AS id, count(n) AS value`",
    "autocomplete": "rows with text or a number, as in `RETURN DISTINCT n.region AS value`",
}


@lru_cache(maxsize=32)
def _checked(config: str) -> Configuration:
    """Parse a configuration once: every panel of a page asks for it, and checking it reads all of its queries."""
    return parse(Configuration, orjson.loads(config))


def configuration_of(report: Report) -> Configuration:
    return _checked(to_json(report.config))


def at_version(who: Who, report: Report, version: int | None) -> Report:
    """Load a version. A query that an editor has taken out of a report is no longer its readers' to run."""
    if version is None or version == report.version:
        return report
    if "query:execute" not in who.held:
        raise Conflict(f"This report is now at version {report.version}. Load it again.", code="version_conflict")
    earlier: Report = REPORTS.record(who, report, version).instance
    return earlier


async def run_panel(
    who: Who,
    report_id: str,
    limits: Limits,
    *,
    row: int,
    panel: int,
    inputs: Json | None = None,
    details: bool | None = False,
    version: int | None = None,
) -> Json:
    def choose(config: Configuration) -> _Query:
        return _panel_query(config, int(row), int(panel), storable(inputs or {}), details=bool(details))

    return await _run(who, report_id, version, choose, limits)


async def run_options(who: Who, report_id: str, *, input_id: str, version: int | None = None) -> Json:
    def choose(config: Configuration) -> _Query:
        for index, each in enumerate(config.inputs):
            if each.input_id == input_id and each.cypher:
                return _Query(f"inputs[{index}].cypher", each.type, config.cypher_of(each.cypher), {})
        raise NotFound("This report has no autocomplete input with this input_id.")

    return await _run(who, report_id, version, choose, _OPTION_LIMITS)


@dataclass(frozen=True)
class _Query:
    place: str
    kind: str
    cypher: str
    params: Json
    rule: str = ""
    threshold: float | None = None
    access: str = ""

    async def rows(self, limits: Limits) -> Rows:
        if self.access:
            result = await self._access_rows(limits)
        elif self.rule:
            result = await self._rule_rows(limits)
        else:
            result = shaped(self.kind, await graph().run(self.cypher, self.params, limits))
        if not result.warnings and self._meets_its_threshold(result):
            result.warnings = await self._reasons_to_doubt()
        return result

    async def _access_rows(self, limits: Limits) -> Rows:
        """Return an access tool's answer, or for a count the number of its rows, of every grade."""
        found = await table(self.access, self.params, limits)
        if self.kind != "count":
            return found
        return replace(found, columns=["total"], rows=[{"total": found.total}], truncated=False, ruled_out=None)

    async def _rule_rows(self, limits: Limits) -> Rows:
        """Return a rule's findings, or for a count their number. A zero that may have missed something is no value."""
        evaluation = await evaluate_stored(self.rule)
        found = evaluation.rows(Limits() if self.kind == "count" else limits)
        if not found.rows and all(it.has_failed or it.status == "not_evaluated" for it in evaluation.checks):
            raise NotEvaluated(" ".join([f"The rule {self.rule} was not evaluated.", *found.warnings]))
        found.truncated |= bool(found.doubts)
        if self.kind != "count":
            return found
        total = None if found.truncated and not found.rows else len(found.rows)
        return Rows(["total"], [{"total": total}], found.truncated, found.warnings)

    def _meets_its_threshold(self, result: Rows) -> bool:
        match self.kind, result.rows, self.threshold:
            case "count", [{"total": int() | float() as total}], float() as most:
                return total <= most
            case "progress", [
                {"numerator": int() | float() as part, "denominator": int() | float() as whole}
            ], float() as least:
                return 100 * part >= least * whole
        return False

    async def _reasons_to_doubt(self) -> list[str]:
        """Warn of a result that the data could not have made bad. The page calls none good that has a warning."""
        if caveat := (await graph().status()).caveat:
            return [caveat]
        try:
            gaps = await graph().gaps(self.cypher, self.params) if self.cypher else []
        except QueryError as error:
            return [f"Seizu could not check that the graph holds what this tests. {error.message}"]
        return [f"The graph has no {gap.text}, so this figure proves nothing." for gap in gaps[:_GAPS_NAMED]]


async def _run(
    who: Who, report_id: str, version: int | None, choose: Callable[[Configuration], _Query], limits: Limits
) -> Json:
    def load() -> tuple[Report, _Query]:
        report = at_version(who, REPORTS.get(who, report_id), version)
        return report, choose(configuration_of(report))

    def record(outcome: str, **details: Any) -> None:
        what: Json = {"id": report.pk, "version": report.version, "place": query.place, "params": query.params}
        audit(who.actor, "report.query", report.name, outcome=outcome, **what, **details)

    report, query = await in_db(load)
    try:
        with asking(replace(asker(), reuses=(report.pk, who.held))):
            result = await query.rows(limits)
    except Problem as problem:
        code, message = problem.code, problem.message
        await in_db(lambda: record(code, error=message))
        raise
    await in_db(lambda: record("ok", rows=len(result.rows), truncated=result.truncated))
    return result.as_json()


def _panel_query(config: Configuration, row: int, index: int, inputs: Json, *, details: bool) -> _Query:
    place = f"rows[{row}].panels[{index}]"
    panel = dict(config.panels()).get(("rows", row, "panels", index))
    if panel is None:
        raise NotFound(f"This report has no {place}. Both numbers count from 0.")
    field, kind = ("details_cypher", "table") if details else ("cypher", panel.type)
    if panel.rule and not getattr(panel, field):
        return _Query(f"{place}.rule", kind, "", {}, panel.rule, panel.threshold)
    values = _input_values(config, inputs)
    if panel.access and not getattr(panel, field):
        arguments = {param.name: _value_of(param, values) for param in config.arguments_for(panel)}
        return _Query(f"{place}.access", kind, "", arguments, threshold=panel.threshold, access=panel.access)
    if not (text := getattr(panel, field)):
        raise NotFound(f"{place} has no {field}.")
    params = {param.name: _value_of(param, values) for param in config.params_of(panel, text)}
    return _Query(f"{place}.{field}", kind, config.cypher_of(text), params, threshold=panel.threshold)


def _input_values(config: Configuration, given: Json) -> Json:
    known = [each.input_id for each in config.inputs]
    for name, value in given.items():
        if name not in known:
            raise Invalid(Fault(f"This report has no such input. {choose_among(name, known)}", "inputs", name))
        try:
            plain_value(value)
        except Fault as fault:
            raise Invalid(Fault(fault.message, "inputs", name)) from None
    return {each.input_id: each.default.value for each in config.inputs if each.default} | given


def _value_of(param: Param, values: Json) -> Any:
    if param.input_id is None:
        return param.value
    if param.input_id not in values:
        raise Invalid(Fault("This panel needs a value for this input; add it.", "inputs", param.input_id))
    return values[param.input_id]


class _Misfit(Exception):
    pass


def shaped(kind: str, result: Rows) -> Rows:
    """Put rows in the shape that a type of panel draws. Rows that do not fit are an error, never a guess."""
    if kind == "graph":
        return result
    result = _unwrapped(result)
    if kind not in _SHAPES or not result.rows:
        return result
    try:
        rows = _SHAPES[kind](result.rows)
    except _Misfit:
        count = f"{len(result.rows):,} row{pluralize(len(result.rows))}"
        message = f"The type {kind} needs {_NEEDS[kind]}. This query gave {count} of {', '.join(result.columns)}."
        raise QueryError(" ".join([message, *result.warnings]), code="wrong_shape") from None
    return replace(result, columns=list(rows[0]) if rows else [], rows=rows)


def _unwrapped(result: Rows) -> Rows:
    """Spread a single column of maps or nodes, as in `RETURN {...} AS details`, into a column for each key."""
    values = [value for row in result.rows for value in row.values()]
    if len(result.columns) != 1 or not any(values) or not all(isinstance(it, dict | None) for it in values):
        return result
    rows = [_fields(value or {}) for value in values]
    return replace(result, columns=list(dict.fromkeys(name for row in rows for name in row)), rows=rows)


def _fields(value: Json) -> Json:
    is_node = value.keys() == {"id", "labels", "properties"} and isinstance(value["properties"], dict)
    return dict(value["properties"]) if is_node else value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _only(candidates: list[Any]) -> Any:
    if len(candidates) != 1:
        raise _Misfit
    return candidates[0]


def _number(row: Json, name: str) -> Any:
    """Read a number. Null, which an average of nothing gives, is drawn as no value and not as 0."""
    if name not in row or not (row[name] is None or _is_number(row[name])):
        raise _Misfit
    return row[name]


def _count(rows: list[Json]) -> list[Json]:
    row = _only(rows)
    return [{"total": _number(row, "total" if "total" in row else _only(list(row)))}]


def _progress(rows: list[Json]) -> list[Json]:
    return [{name: _number(_only(rows), name) for name in ("numerator", "denominator")}]


def _bars(rows: list[Json]) -> list[Json]:
    names = list(rows[0])
    value = "value" if "value" in names else _only([name for name in names if _is_number(rows[0][name])])
    label = "id" if "id" in names and value != "id" else _only([name for name in names if name != value])
    return [{"id": row.get(label), "value": _number(row, value)} for row in rows]


def _slices(rows: list[Json]) -> list[Json]:
    slices = _bars(rows)
    if any((each["value"] or 0) < 0 for each in slices):
        raise _Misfit
    return slices


def _options(rows: list[Json]) -> list[Json]:
    value = "value" if "value" in rows[0] else _only(list(rows[0]))
    if any(isinstance(row.get(value), list | dict) for row in rows):
        raise _Misfit
    return [{"value": row[value], "label": row.get("label")} for row in rows if row.get(value) is not None]


_SHAPES: dict[str, Callable[[list[Json]], list[Json]]] = {
    "count": _count,
    "progress": _progress,
    "bar": _bars,
    "pie": _slices,
    "autocomplete": _options,
}
