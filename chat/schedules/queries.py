"""Scheduled queries: Cypher or a rule with a trigger and actions, run as whoever edited it last.

They work with chat turned off, except for the chat action.
"""

import logging
from collections.abc import Collection
from functools import partial
from typing import Annotated, Any, Literal, Self, get_args

import orjson
from django.db import transaction
from django.utils import timezone
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from chat.runs import Kind, Run, RunStatus
from chat.schedules.chats import start_chat
from chat.schedules.models import ScheduledQuery
from chat.schedules.triggers import (
    Schedule,
    WatchedScan,
    check_one_trigger,
    run_again_after_sync,
)
from chat.schedules.workers import CUT, WorkerSchedules, check_editor, wait_with_lease
from seizu.core.db import OUTAGE
from seizu.core.errors import NotFound, Problem
from seizu.core.storable import Json, to_json
from seizu.core.text import choose_among
from seizu.delivery import destinations, outbox
from seizu.delivery.models import Notice, Table
from seizu.exposure.tables import Question, fault_in
from seizu.findings import lifecycle, sources
from seizu.findings.lifecycle import Comparison, Result
from seizu.graph.queries import columns_of
from seizu.graph.rules.evaluation import KEY_COLUMNS
from seizu.graph.rules.models import catalogue
from seizu.resources.registry import Who, register
from seizu.resources.spec import CypherOrNone, Description, Fault, Name, Spec, as_name, parameters_in

DEMO_NOTE = "This is the demo graph, of an invented company."
_TIME_LIMIT_SECONDS = 600
_COUNTS = ("row_count", "new", "resolved", "total")
_CANNOT_SEE = "A new finding in the part that was left out cannot be seen, and gets no alert. Narrow the query."
_NEEDS_A_USER = "A chat needs a user, and `seizu seed` saved this version. Change a field as the user to chat as."
logger = logging.getLogger(__name__)


class QueryAction(Spec):
    type: Literal["log", "deliver", "chat"]
    destination: Annotated[str, StringConstraints(max_length=150), AfterValidator(as_name)] = ""
    """For deliver: a destination's name."""
    prompt: Annotated[str, StringConstraints(strip_whitespace=True, max_length=8000)] = ""
    """For chat."""
    when: Literal["rows", "change"] = "rows"
    """change acts only when a finding is new or resolved."""

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        for kind, name in (("deliver", "destination"), ("chat", "prompt")):
            if self.type == kind and not getattr(self, name):
                raise Fault(f"An action of type {kind} needs this; add it.", name)
            if self.type != kind and getattr(self, name):
                raise Fault(f"Only an action of type {kind} uses this; remove it.", name)
        return self


class Source(Spec):
    type: Name
    """rule or access. An access tool's id has no prefix, and its arguments are params."""
    id: Name


def as_map(params: Any) -> Any:
    """Also read a list of names and values, as a report's panels have."""
    if isinstance(params, list) and all(isinstance(it, dict) and it.keys() == {"name", "value"} for it in params):
        if len(values := {str(it["name"]): it["value"] for it in params}) < len(params):
            raise Fault("A name is given twice. Remove one.")
        return values
    return params


class ScheduledQueryFields(Spec):
    name: Name
    description: Description = ""
    enabled: bool = True
    cypher: CypherOrNone = ""
    params: Annotated[Json, BeforeValidator(as_map)] = {}
    source: Source | None = None
    """Instead of cypher."""
    key_columns: list[Name] = []
    """Columns that tell one finding from another."""
    schedule: Schedule | None = None
    watch_scans: list[WatchedScan] = Field([], title="Watched scan", max_length=15)
    """Instead of a schedule: when a matching SyncMetadata node changes."""
    actions: list[QueryAction] = Field([], title="Action", max_length=10)
    """What to do when there are rows."""

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        check_one_trigger(self.schedule, self.watch_scans)
        if not self.cypher and not self.source:
            raise Fault("Say what it runs: give either cypher or source.", "cypher")
        if self.source and (self.cypher or (self.params and self.source.type != "access")):
            raise Fault("Give either source, or cypher and params, and remove the other.", "source")
        for name in parameters_in(self.cypher):
            if name not in self.params:
                raise Fault(f"The query uses ${name}. Give it a value here.", "params")
        return self

    @model_validator(mode="after")
    def _actions_fit(self) -> Self:
        for index, action in enumerate(self.actions):
            if action.when == "change" and not (self.key_columns or self.source):
                raise Fault("Changes are told by key_columns; add them.", "actions", index, "when")
            if action.type == "chat" and any(other.type == "chat" for other in self.actions[:index]):
                raise Fault("A run starts one chat. Join the prompts.", "actions", index, "type")
        return self


class ScheduledQueries(WorkerSchedules[ScheduledQuery, ScheduledQueryFields]):
    name, noun, kind = "scheduled_queries", "scheduled_query", Kind.QUERY
    about = "Cypher with a trigger and actions."
    model, spec = ScheduledQuery, ScheduledQueryFields
    seed_after = ("destinations",)

    def check(self, who: Who, row: ScheduledQuery, spec: ScheduledQueryFields) -> None:
        super().check(who, row, spec)
        if spec.source:
            _check_source(spec.source, spec.params)
        for index, action in enumerate(spec.actions):
            if action.destination:
                destinations.check_destination(action.destination, "actions", index, "destination")
        asked = spec.model_dump(include={"cypher", "source", "key_columns"})
        # Only a change is checked, so that a query which was saved with a wrong column can be turned off.
        if spec.key_columns and any(getattr(row, name) != value for name, value in asked.items()):
            _check_key_columns(spec)

    def before_delete(self, who: Who, row: ScheduledQuery) -> None:
        super().before_delete(who, row)
        lifecycle.forget(row.pk)

    def warnings(self, row: ScheduledQuery) -> list[str]:
        return [_NEEDS_A_USER] if row.by_operator and any(action["type"] == "chat" for action in row.actions) else []

    # Its part in a run's life

    def destinations_of(self, row: ScheduledQuery) -> list[str]:
        return [action["destination"] for action in row.actions if action["destination"]]

    def work(self, row: ScheduledQuery, run: Run) -> None:
        check_editor(row)
        named = {row.source["type"]: row.source["id"]} if row.source else {}
        rule_id, access = named.get("rule", ""), named.get("access", "")
        source = sources.Source(row.pk, row.cypher, row.params, rule_id, row.key_columns, row.name, access=access)
        result = wait_with_lease(run.pk, lifecycle.examine(source), _TIME_LIMIT_SECONDS)
        check_editor(row)  # They may have been deactivated during the read.
        _succeed(row, run, result)

    def announce(self, row: ScheduledQuery, run: Run) -> None:
        _take_actions(row, run)

    def run_details(self, run: Run) -> Json:
        details = {name: getattr(run, name) for name in ("ran_as", *_COUNTS, "notes")}
        return details | {"summary": summary_of(run), "thread_id": run.thread_id or None}


SCHEDULED_QUERIES = register(ScheduledQueries())


def _check_source(source: Source, params: Json) -> None:
    if source.type == "access":
        if source.id not in get_args(Question):
            raise Fault(f"There is no such access tool. {choose_among(source.id, get_args(Question))}", "source", "id")
        if fault := fault_in(source.id, params, params):
            raise Fault(fault, "params")
        return
    if source.type != "rule":
        advice = choose_among(source.type, ["rule", "access"])
        raise Fault(f"There is no such type of source. {advice}", "source", "type")
    try:
        catalogue().rule(source.id)
    except NotFound as error:
        raise Fault(error.message, "source", "id") from None


def _check_key_columns(spec: ScheduledQueryFields) -> None:
    """Refuse a key column that the result cannot have. Where the columns are not written out, the run checks."""
    if spec.source and spec.source.type == "access":
        return
    if spec.source:
        returned = [columns_of(check.query) for check in catalogue().rule(spec.source.id).checks]
        returned.append(list(KEY_COLUMNS))
    else:
        returned = [columns_of(spec.cypher)]
    if not all(returned):
        return
    columns = dict.fromkeys(name for names in returned for name in names)
    for index, name in enumerate(spec.key_columns):
        if name not in columns:
            raise Fault(f"The result has no column {name}. {choose_among(name, columns)}", "key_columns", index)


# Ending a run


def _succeed(query: ScheduledQuery, run: Run, result: Result) -> None:
    """Commit the findings, the deliveries and the chat with the run, so that no news is lost or told twice."""
    reading, found = result.reading, result.found
    rows, notes = reading.result.rows, reading.result.warnings[:15]
    ending: Json = {"row_count": len(rows), "notes": notes, "tables_json": _tables_json(rows, found)}
    if found:
        notes += found.notes
        ending |= {"new": len(found.new), "resolved": len(found.resolved), "total": found.total}
        if reading.result.truncated or reading.result.limited or reading.failed:
            notes.append(_CANNOT_SEE)
            ending["stop_reason"] = CUT
    if reading.is_demo:
        notes.append(DEMO_NOTE)
    with transaction.atomic():
        status = RunStatus.SUCCESS if result.is_whole else RunStatus.PARTIAL
        if not SCHEDULED_QUERIES.finish(query, run, status, **ending):
            return
        if found:
            lifecycle.store(query.pk, found, run.ended_at or timezone.now())
        if result.waits_for_sync:
            run.waited = run_again_after_sync(query.pk, reading.status) and not result.has_news
        SCHEDULED_QUERIES.report(query, run)


# Actions


def _take_actions(query: ScheduledQuery, run: Run) -> None:
    has_changed = SCHEDULED_QUERIES.ended_differently(run)
    for action in query.actions:
        if action["type"] == "chat" and _has_rows_for(run, action["when"]):
            _start_chat(query, run, action["prompt"])
    due = [action for action in query.actions if has_changed or _has_rows_for(run, action["when"])]
    notice = _notice_of(query, run)
    if any(action["type"] == "log" for action in due):
        transaction.on_commit(partial(logger.info, "Scheduled query ran: %s", _as_data(notice)))
    outbox.queue(run.source, [action["destination"] for action in due if action["type"] == "deliver"], notice)


def _has_rows_for(run: Run, when: str) -> bool:
    return bool(run.new or run.resolved or (run.row_count and (when == "rows" or run.new is None)))


def _start_chat(query: ScheduledQuery, run: Run, prompt: str) -> None:
    """Set the run's thread, or add a note that says why there is none."""
    try:
        if query.updated_by_id is None:
            raise Problem(_NEEDS_A_USER)
        data = _as_data(_notice_of(query, run))
        run.thread_id = start_chat("query", query.updated_by_id, query.pk, query.name, prompt, data).session_id or ""
    except Problem as problem:
        run.notes.append(f"No chat was started. {problem.message}")
    except OUTAGE:
        raise
    except Exception:
        logger.exception("Could not start the chat of query run %s", run.pk)
        run.notes.append("No chat was started. The worker's log has the cause.")


# What a run says of itself


def _notice_of(query: ScheduledQuery, run: Run) -> Notice:
    return run.notice(
        query.name,
        {name: getattr(run, name) for name in _COUNTS},
        summary=" ".join([summary_of(run), *run.notes]),
        tables=orjson.loads(run.tables_json),
        path=run.get_absolute_url(),
    )


def _as_data(notice: Notice) -> str:
    return to_json(notice.model_dump(include={"title", "outcome", "summary", "error", "tables"}) | notice.data)


def _tables_json(rows: list[Json], found: Comparison | None) -> str:
    """Keep the first rows of each kind. The three tables together fit what an unattended chat is given."""
    if found is None:
        return to_json([Table.first_of("Rows", rows, len(rows)).model_dump()] if rows else [])
    kinds: dict[str, Collection[str]] = {
        "New": [seen.row_json for seen in found.new.values()],
        "Resolved": found.resolved.values(),
        "Still open": found.still_open,
    }
    tables = (Table.first_of(title, map(orjson.loads, texts), len(texts)) for title, texts in kinds.items() if texts)
    return to_json([table.model_dump() for table in tables])


def summary_of(run: Run) -> str:
    if run.status == RunStatus.SKIPPED:
        return "Skipped, because the run before it was still under way."
    if run.status == RunStatus.FAILURE:
        return "Nothing is counted as new or resolved."
    if run.row_count is None:
        return ""
    if run.new is None:
        rows = "1 row" if run.row_count == 1 else f"{run.row_count:,} rows"
        return f"{rows}, and the result is incomplete." if run.status == RunStatus.PARTIAL else f"{rows}."
    if run.total is None and run.resolved:
        return f"At least {run.new:,} new and {run.resolved:,} resolved. The total is unknown."
    if run.total is None:
        return f"At least {run.new:,} new. The result is incomplete, so nothing is resolved and the total is unknown."
    return f"{run.new:,} new, {run.resolved:,} resolved, {run.total:,} in all."
