"""Running a report's stored queries. The reader chooses a panel and gives values for inputs, and never any Cypher."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import orjson

from seizu.accounts.audit import audit
from seizu.accounts.roles import require
from seizu.core.db import in_db
from seizu.core.errors import Conflict, NotFound, Problem
from seizu.core.storable import Json, storable, to_json
from seizu.core.text import choose_among
from seizu.exposure.tables import table
from seizu.findings.tables import findings_table
from seizu.graph.backend import Limits, QueryError, Rows
from seizu.graph.fair_queue import asker, asking
from seizu.graph.queries import graph
from seizu.graph.rules.evaluation import NotEvaluated, evaluate_stored
from seizu.reports.models import Configuration, Panel, Param, Report, plain_value
from seizu.reports.resource import REPORTS
from seizu.reports.shapes import shaped
from seizu.resources.registry import Who
from seizu.resources.spec import Fault, Invalid, parse

_OPTION_LIMITS = Limits(rows=5000)
_GAPS_NAMED = 3
QUESTIONS = {
    "list": "Findings, worst first",
    "by_severity": "Findings by severity",
    "by_account": "Findings by account",
    "by_fix": "Fixes that close the most findings",
    "by_day": "Findings over time, in all accounts",
    "one": "One finding",
    "exposed": "What is exposed to the internet",
    "who_can": "Who can reach a resource",
    "reach": "What something can reach",
    "admins": "Who is an administrator",
    "paths": "Attack paths",
    "fixes": "Changes that cut the most paths",
}
"""What people call each value of a panel's `findings` and `access`."""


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
    return await _run(who, report_id, version, lambda config: _options_query(config, input_id), _OPTION_LIMITS)


async def run_draft(who: Who, config: Json, *, inputs: Json, details: bool, input_id: str | None) -> Json:
    """Run the first panel of a configuration that is not saved, or an input's query. It needs what saving would."""
    draft = await in_db(parse, Configuration, config)
    for permission in draft.permissions:
        require(who.held, permission)
    query = _options_query(draft, input_id) if input_id else _panel_query(draft, 0, 0, inputs, details=details)
    what = {"query": query.cypher or query.rule or query.access or query.findings}
    return await _audited(who, "report.preview", "", what, query, _OPTION_LIMITS if input_id else Limits())


@dataclass(frozen=True)
class _Query:
    place: str
    kind: str
    cypher: str
    params: Json
    rule: str = ""
    threshold: float | None = None
    access: str = ""
    findings: str = ""

    async def rows(self, who: Who, limits: Limits) -> Rows:
        result: Rows
        if self.findings:
            result = await findings_table(who, self.findings, self.kind, self.params, limits)
        elif self.access:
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
        latest = REPORTS.get(who, report_id)
        report = at_version(who, latest, version)
        query = choose(configuration_of(report))
        if query.findings and report is not latest:
            require(who.held, "findings:read")
        return report, query

    report, query = await in_db(load)
    what = {"id": report.pk, "version": report.version, "place": query.place}
    with asking(replace(asker(), reuses=(report.pk, who.held))):
        return await _audited(who, "report.query", report.name, what, query, limits)


async def _audited(who: Who, action: str, target: str, what: Json, query: _Query, limits: Limits) -> Json:
    def record(outcome: str, **details: Any) -> None:
        audit(who.actor, action, target, outcome=outcome, **what, params=query.params, **details)

    try:
        result = await query.rows(who, limits)
    except Problem as problem:
        code, message = problem.code, problem.message
        await in_db(lambda: record(code, error=message))
        raise
    await in_db(lambda: record("ok", rows=len(result.rows), truncated=result.truncated))
    return result.as_json()


def _options_query(config: Configuration, input_id: str) -> _Query:
    for index, each in enumerate(config.inputs):
        if each.input_id == input_id and each.cypher:
            return _Query(f"inputs[{index}].cypher", each.type, config.cypher_of(each.cypher), {})
    raise NotFound("This report has no autocomplete input with this input_id.")


def _panel_query(config: Configuration, row: int, index: int, inputs: Json, *, details: bool) -> _Query:
    place = f"rows[{row}].panels[{index}]"
    panel = dict(config.panels()).get(("rows", row, "panels", index))
    if panel is None:
        raise NotFound(f"This report has no {place}. Both numbers count from 0.")
    field, kind = ("details_cypher", "table") if details else ("cypher", panel.type)
    if panel.rule and not getattr(panel, field):
        return _Query(f"{place}.rule", kind, "", {}, panel.rule, panel.threshold)
    values = _input_values(config, inputs)
    if (panel.access or panel.findings) and not getattr(panel, field):
        arguments = {param.name: _value_of(param, values) for param in config.arguments_for(panel)}
        place += ".access" if panel.access else ".findings"
        return _Query(place, kind, "", arguments, "", panel.threshold, panel.access or "", panel.findings or "")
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


# What a page draws from


def drawn_panel(config: Configuration, panel: Panel) -> Json:
    def query(text: str) -> Json | None:
        if not text:
            return None
        input_ids = (param.input_id for param in config.params_of(panel, text) if param.input_id)
        return {"cypher": config.cypher_of(text), "inputs": list(dict.fromkeys(input_ids))}

    fields = panel.model_dump(exclude_none=True, exclude={"cypher", "details_cypher", "params"})
    source: Json | None = {"cypher": f"// Cartography's rule {panel.rule}", "inputs": []} if panel.rule else None
    if question := panel.access or panel.findings:
        params = config.arguments_for(panel)
        lines = (f"{it.name}: {f'${it.input_id}' if it.input_id else it.value}" for it in params)
        input_ids = list(dict.fromkeys(it.input_id for it in params if it.input_id))
        source = {"cypher": "\n".join([QUESTIONS[question], *lines]), "inputs": input_ids}
    counted = source if panel.type == "count" else None
    return fields | {"query": source or query(panel.cypher), "details": query(panel.details_cypher) or counted}


def drawn_inputs(config: Configuration) -> list[Json]:
    return [each.model_dump(exclude_none=True, exclude={"cypher"}) for each in config.inputs]


def drawing_of(config: Configuration) -> Json:
    rows = [{"name": row.name, "panels": [drawn_panel(config, it) for it in row.panels]} for row in config.rows]
    return {"inputs": drawn_inputs(config), "rows": rows}
