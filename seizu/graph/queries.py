"""The one way in to the graph. Every query is validated, queued, run by a back end, masked and given its warnings here.

The methods of `Graph` run on the runtime loop.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial

from celery import shared_task

from seizu.accounts.audit import Actor, audit
from seizu.config import config
from seizu.core import runtime
from seizu.core.errors import Problem
from seizu.core.storable import Json, to_json
from seizu.graph import describing
from seizu.graph.advice import MAX_WARNINGS, mismatches_in, name_warnings, quoted_name_warnings, value_warnings
from seizu.graph.analysis import Query
from seizu.graph.backend import Backend, Limits, QueryError, Rows, Status
from seizu.graph.embedded_backend import EmbeddedBackend, serves_the_demo
from seizu.graph.fair_queue import FairQueue, KeptResults, asker
from seizu.graph.gaps import Gap, Omissions, Prober, gaps_in, scope_gaps, still_open, try_probe
from seizu.graph.masking import Masker, masked_text
from seizu.graph.quirks import quirk_remarks
from seizu.graph.schema import Schema
from seizu.graph.tokens import quoted, tokenize
from seizu.graph.validator import body_start, refusals

_UNCHECKED = "The schema could not be read, so this query's labels and properties were not checked."
_SURVEY_TASK_SECONDS = 5
_CLOCKS_AND_DICE = {"date", "datetime", "localdatetime", "time", "localtime", "timestamp", "rand", "randomuuid"}
logger = logging.getLogger(__name__)


class _Checked(Query):
    """A query that may run."""

    def __init__(self, text: str, params: Json, schema: Schema | None) -> None:
        super().__init__(text, params)
        self.schema, self.masker = schema, Masker(self.tokens, self.used, schema)
        if refusal := self.masker.refusal(self.params):
            raise QueryError(refusal, code="query_refused")

    @property
    def depends_only_on_the_graph(self) -> bool:
        """Whether it calls nothing that may read the clock or draw a number, as any function with a namespace may."""
        return not any(
            token.name.lower() in _CLOCKS_AND_DICE or "." in token.name or self.tokens.at(index - 1).symbol == "."
            for index, token in enumerate(self.tokens)
            if token.name and self.tokens.at(index + 1).symbol == "("
        )


class Graph:
    def __init__(self, backend: Backend, *, is_neo4j: bool) -> None:
        self._backend = backend
        self._is_neo4j = is_neo4j
        self._queue, self._kept = FairQueue(backend.slots), KeptResults()
        self._prober = Prober(backend, self._queue, "")

    async def schema(self) -> Schema:
        return await self._backend.schema()

    async def status(self) -> Status:
        return await self._backend.status()

    async def refresh(self) -> None:
        await self._backend.refresh()

    async def settle(self) -> Status:
        await self._backend.settle()
        return await self.status()

    def prober(self, status: Status) -> Prober:
        if self._prober.version != status.version:
            self._prober = Prober(self._backend, self._queue, status.version)
        return self._prober

    async def coverage(self, labels: Sequence[str] = (), search: str = "") -> Json:
        status = await self.status()
        return describing.coverage(await self.schema(), status, list(labels), search)

    async def run(self, query: str, params: Json, limits: Limits, *, exploring: bool = False) -> Rows:
        """Run a query. `exploring` says that the caller may write any, so a hint may show other values too."""
        checked = await self._check(query, params)
        if any(token.keyword == "EXPLAIN" for token in checked.tokens[: body_start(checked.tokens)]):
            raise QueryError("EXPLAIN returns no rows. Leave it out, or ask graph__explain for the plan.")
        if config.GRAPH_HELP and (lacking := [name for name in checked.tokens.parameter_names() if name not in params]):
            name = lacking[0][:80]
            raise QueryError(f'The parameter ${name} has no value. Pass params: {{"{name}": ...}}, or write it in.')
        # With the state in the key, nobody shares a run that began before a write which they may have seen.
        status = await self._backend.status_in_use()
        state, key = (status, checked.schema), (query, to_json(checked.params), limits, exploring)
        reuses = asker().reuses if checked.depends_only_on_the_graph else None
        if reuses and (kept := self._kept.get(state, (reuses, key))):
            return kept.copy()
        rows = await self._queue.run(partial(self._rows_with_warnings, checked, limits, exploring), (state, key))
        if reuses and await self.status() == status:
            self._kept.keep(state, (reuses, key), rows)
        return rows.copy()

    async def _rows_with_warnings(self, checked: _Checked, limits: Limits, exploring: bool) -> Rows:
        """Run a query and its probes in one slot, so that no probe fails for having had to wait."""
        began = time.monotonic()
        try:
            rows = await self._masked_rows(checked, checked.text, limits)
        except QueryError as error:
            raise QueryError(" ".join([error.message, *await self._warnings(checked)]), code=error.code) from None
        # A probe may have to run the query again without its limits, so it is given a multiple of the query's time.
        await self._add_warnings(checked, rows, exploring, probe_seconds=3 * (time.monotonic() - began))
        return rows

    async def read_all(self, query: str) -> list[Json]:
        """Give every row of one of Seizu's own fixed queries. It is checked and masked, but gets no warnings."""
        reading = partial(self._masked_rows, await self._check(query, {}), query, Limits(rows=0, bytes=0))
        return (await self._queue.run(reading)).rows

    async def gaps(self, query: str, params: Json) -> list[Gap]:
        """List what the query would need in order to find anything, and the graph lacks."""
        status = await self.status()
        schema, prober, parsed = await self.schema(), self.prober(status), Query(query, params)
        if not schema.survey.complete:
            raise QueryError(describing.NOT_SURVEYED, code="not_surveyed")
        gaps = gaps_in(parsed, schema)
        if not self._is_current(schema, status):
            gaps = await still_open(gaps, prober)
        return gaps if any(gap.role == "required" for gap in gaps) else gaps + await scope_gaps(parsed, schema, prober)

    async def has_label(self, label: str) -> bool:
        status, schema = await self.status(), await self.schema()
        if self._is_current(schema, status):
            return label in schema.known.labels
        return await self.prober(status).exists(f"(:{quoted(label)})")

    async def explain(self, query: str, params: Json) -> Json:
        checked = await self._check(query, params)
        return {"plan": await self._plan(checked), "warnings": await self._warnings(checked)}

    async def validate(self, query: str, params: Json) -> Json:
        try:
            checked = await self._check(query, params)
        except QueryError as error:
            return {"valid": False, "errors": refusals(query) or [error.message], "warnings": []}
        errors, warnings = [], await self._warnings(checked)
        try:
            await self._plan(checked)
        except QueryError as error:
            # Only Neo4j can say that Cypher is invalid; the embedded engine lacks some of the language.
            if self._is_neo4j:
                errors.append(error.message)
            else:
                warnings.append(f"The embedded engine cannot run this query. {error.message}")
        return {"valid": not errors, "errors": errors, "warnings": warnings}

    async def _check(self, query: str, params: Json) -> _Checked:
        if errors := refusals(query):
            raise QueryError(" ".join(errors), code="query_refused")
        schema = None
        with suppress(QueryError):
            schema = await self.schema()
        return _Checked(query, params, schema)

    async def _plan(self, query: _Checked) -> list[Json]:
        as_written = tokenize(query.text)
        body = query.text[as_written.at(body_start(as_written)).start :]
        planning = partial(self._backend.explain, body, query.params)
        return await self._queue.run(planning)

    async def _masked_rows(self, query: _Checked, text: str, limits: Limits) -> Rows:
        try:
            rows = await self._backend.run(text, query.params, limits)
        except QueryError as error:
            raise QueryError(masked_text(error.message), code=error.code) from None
        query.masker.mask(rows.rows)
        return rows

    async def _sample(self, query: str, params: Json) -> list[Json]:
        """Run one of Seizu's own bounded queries whose values may be shown. It is checked and masked like any other."""
        return (await self._masked_rows(await self._check(query, params), query, Limits(bytes=0))).rows

    async def _add_warnings(self, query: _Checked, rows: Rows, exploring: bool, probe_seconds: float) -> None:
        # Read after the rows: if the graph is settled now, nothing was being written while they were read.
        status = await self._backend.status_in_use()
        schema = await self._schema_for(query, status)
        omissions = Omissions(query, self.prober(status), probe_seconds)
        syncing = [status.caveat] if status.state == "syncing" else []
        limited = await omissions.of_limits(rows, lambda text, limits: self._masked_rows(query, text, limits))
        advice = await self._advice(query, rows, schema, exploring) if config.GRAPH_HELP else []
        missing = await omissions.of_missing_properties(schema, advice)
        if schema:
            missing += await quirk_remarks(query, schema, self.prober(status), probe_seconds)
        stale = await omissions.of_stale_nodes(schema) if schema and config.GRAPH_HELP else []
        if rows.coverage and status.state == "unknown":
            rows.coverage += f" {status.caveat}"
        rows.doubts = [*syncing, *limited, *missing]
        rows.remarks = [*rows.doubts, *stale]
        rows.warnings[:0] = [*syncing, *advice, *limited, *missing, *stale]

    async def _advice(self, query: _Checked, rows: Rows, schema: Schema | None, exploring: bool) -> list[str]:
        """Say why the query may have found nothing. If no name or type explains that, set the result's coverage."""
        is_empty = rows.is_empty
        found = _name_warnings(query, schema, found_nothing=is_empty)
        if schema and (is_empty or (query.has_optional_parts and rows.has_an_empty_column)):
            found += quoted_name_warnings(query.tokens, schema) if is_empty else []
            found += [it.warning for it in mismatches_in(query, schema)]
            is_unexplained = is_empty and not found
            found += await value_warnings(query.filters, schema, self._sample, show_others=exploring and is_unexplained)
            if is_unexplained:
                rows.coverage = describing.coverage_sentence(schema, query.labels, naming_accounts=exploring)
        return list(dict.fromkeys(found))[:MAX_WARNINGS]

    async def _warnings(self, query: _Checked) -> list[str]:
        if not config.GRAPH_HELP:
            return []
        with suppress(Problem):
            return _name_warnings(query, await self._schema_for(query, await self.status()), found_nothing=False)
        return [_UNCHECKED]

    async def _schema_for(self, query: _Checked, status: Status) -> Schema | None:
        """Return the schema, unless the graph has since gained something that it would call missing for this query."""
        if query.schema is None or self._is_current(query.schema, status):
            return query.schema
        schema = await self.schema()
        gaps = [] if self._is_current(schema, status) else gaps_in(query, schema)
        return schema if await try_probe(still_open(gaps, self.prober(status))) == gaps else None

    def is_surveyed(self, schema: Schema, status: Status) -> bool:
        """Say whether the survey is as recent as it can be."""
        return schema.survey.complete and (status.state == "syncing" or self._is_current(schema, status))

    def _is_current(self, schema: Schema, status: Status) -> bool:
        return schema.survey.version == status.version or not self._is_neo4j


def _name_warnings(query: _Checked, schema: Schema | None, *, found_nothing: bool) -> list[str]:
    if schema:
        return name_warnings(query, schema, found_nothing=found_nothing)
    return [] if query.schema else [_UNCHECKED]


@cache
def _graph_at(neo4j_uri: str, user: str, password: str, database: str, most_at_once: int) -> Graph:
    if neo4j_uri:
        # Only here, so that a start without Neo4j does not wait for its driver to load.
        from seizu.graph.neo4j_backend import Neo4jBackend

        return Graph(Neo4jBackend(neo4j_uri, user, password, database, most_at_once), is_neo4j=True)
    return Graph(EmbeddedBackend(most_at_once), is_neo4j=False)


def graph() -> Graph:
    account = config.NEO4J_USER, config.NEO4J_PASSWORD, config.NEO4J_DATABASE
    return _graph_at(config.NEO4J_URI, *account, config.QUERY_MAX_CONCURRENT)


def columns_of(query: str) -> list[str]:
    """List a query's columns without running it. Empty if they are not written out, as after `RETURN *`."""
    from seizu.graph.cypher.parser import parse  # Only here, so that no start waits for the parser to load.
    from seizu.graph.cypher.syntax import Projection

    with suppress(QueryError):
        last = parse(query).parts[0][-1]
        if isinstance(last, Projection) and not last.star:
            return [name for name, _ in last.items]
    return []


def declare_synced(actor: Actor) -> Status:
    """Mark the graph as settled, as a sync's job asks. It returns once the graph has been surveyed again."""
    audit(actor, "graph.synced")
    return runtime.run(graph().settle())


def is_demo() -> bool:
    return not config.NEO4J_URI and serves_the_demo()


@shared_task(name="graph.survey")
def survey() -> None:
    """Watch for syncs and keep the schema fresh while nobody is asking. A long scan goes on after the task."""
    with suppress(TimeoutError):
        runtime.run(asyncio.wait_for(_refresh(), _SURVEY_TASK_SECONDS))


async def _refresh() -> None:
    try:
        await graph().refresh()
    except Problem as problem:
        logger.warning("Could not look at the graph: %s", problem.message)
