"""Neo4j, through its official driver, in read transactions, and its survey, which needs no APOC.

Links are counted from the relationships themselves. `db.schema.visualization` joins every label at one end of a
type to every label at its other end, and so reports patterns that do not exist.
"""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import neo4j
from neo4j import exceptions, graph, spatial
from neo4j import time as temporal

from seizu.config import config
from seizu.core.storable import Json, storable, storable_text
from seizu.graph.backend import GraphUnavailable, Limits, QueryError, QueryTimeout, Rows
from seizu.graph.schema import (
    ACCOUNT_LABELS,
    SYNC_LABEL,
    Account,
    Group,
    Kind,
    Link,
    Survey,
    Sync,
    Tally,
    labels_of,
    type_name,
)
from seizu.graph.settling import Surveyor
from seizu.graph.tokens import quoted

_SCAN_SECONDS = 1800

STATISTICS = "CALL db.stats.retrieve('GRAPH COUNTS') YIELD data RETURN data.nodes, data.relationships"
_TYPE_TOTAL = {"relationshipType", "count"}
_COUNTS_A_QUERY = 50

_KINDS = """
MATCH (n)
WITH labels(n) AS labels, n._module_name AS module, keys(n) AS keys, id(n) AS id, toIntegerOrNull(n.lastupdated) AS tag
WITH labels, module, keys, count(*) AS total, min(id) AS example, min(tag) AS oldest, max(tag) AS newest
WITH labels, module, sum(total) AS total, min(oldest) AS oldest, max(newest) AS newest,
     collect([keys, example]) AS shapes
UNWIND shapes AS shape
UNWIND shape[0] + [''] AS key
WITH labels, module, total, oldest, newest, key, min(shape[1]) AS example
OPTIONAL MATCH (n) WHERE id(n) = example
RETURN labels, total, oldest, newest, module, collect([key, n[key]])
"""
_LINKS = "MATCH (a)-[r]->(b) RETURN labels(a), type(r), labels(b), count(*)"
_LINK_PROPERTIES = """
MATCH ()-[r]->()
WITH type(r) AS type, keys(r) AS keys, min(id(r)) AS example
UNWIND keys + [''] AS key
WITH type, key, min(example) AS example
OPTIONAL MATCH ()-[r]->() WHERE id(r) = example
RETURN type, collect([key, r[key]])
"""
_ACCOUNTS = f"""
MATCH (t) WHERE {" OR ".join(f"t:{label}" for label in ACCOUNT_LABELS)}
CALL {{
    WITH t
    CALL {{ WITH t MATCH (t)-[:RESOURCE]->(n) RETURN n UNION ALL WITH t MATCH (t)<-[:OWNER]-(n) RETURN n }}
    WITH labels(n) AS labels, toIntegerOrNull(n.lastupdated) AS tag
    WITH labels, count(*) AS total, min(tag) AS oldest, max(tag) AS newest
    RETURN collect([labels, total, oldest, newest]) AS holds
}}
RETURN labels(t), t.id, coalesce(t.name, t.username), t.inscope, t.foreign, holds
"""
_SYNCS = f"MATCH (n:{SYNC_LABEL}) RETURN n.grouptype, n.groupid, n.syncedtype, toIntegerOrNull(n.lastupdated)"
_TALLY = f"""
CALL {{
    MATCH (n) WHERE NOT n:{SYNC_LABEL} AND NOT n:SyncMetadata RETURN n.lastupdated AS tag, size(keys(n)) AS size
    UNION ALL MATCH ()-[r]->() RETURN r.lastupdated AS tag, 1 AS size
}}
RETURN coalesce(toIntegerOrNull(tag), 0) AS tag, sum(size) AS size ORDER BY size DESC LIMIT 5000
"""
_INDEXES = """
SHOW INDEXES YIELD entityType, type, state, labelsOrTypes, properties
WHERE entityType = 'NODE' AND state = 'ONLINE' AND type IN ['RANGE', 'BTREE', 'TEXT'] AND size(properties) = 1
RETURN DISTINCT labelsOrTypes[0], properties[0]
"""


def _translate(value: Any) -> Any:
    match value:
        case graph.Node():
            return {"id": value.element_id, "labels": sorted(value.labels), "properties": dict(value)}
        case graph.Relationship():
            start, end = (node.element_id if node is not None else None for node in value.nodes)
            return {"id": value.element_id, "type": value.type, "start": start, "end": end, "properties": dict(value)}
        case graph.Path():
            return {"nodes": value.nodes, "relationships": value.relationships}
        case temporal.Duration():
            whole = {"months": value.months, "days": value.days, "seconds": value.seconds}
            return whole | {"nanoseconds": value.nanoseconds} if value.nanoseconds else whole
        case temporal.Date() | temporal.Time() | temporal.DateTime():
            return value.to_native()
        case spatial.Point():
            axes = ("longitude", "latitude", "height") if isinstance(value, spatial.WGS84Point) else ("x", "y", "z")
            return dict(zip(axes, value, strict=False))
    return value


def _text(value: object) -> str:
    return storable_text(str(value or ""))


def _operators(plan: Json, depth: int = 0) -> Iterator[Json]:
    arguments = plan.get("args", {})
    operation = f"{plan['operatorType'].partition('@')[0]} {arguments.get('Details', '')}".strip()
    yield {"depth": depth, "operation": operation, "estimated_rows": round(arguments.get("EstimatedRows", 0))}
    for child in plan.get("children", []):
        yield from _operators(child, depth + 1)


def _as_problem(error: Exception, seconds: float) -> Exception:
    if isinstance(error, exceptions.AuthError):
        return GraphUnavailable("Neo4j refused the sign-in. Check NEO4J_USER and NEO4J_PASSWORD.")
    if isinstance(error, exceptions.BrokenRecordError):
        return QueryError(f"A value cannot be read ({error.__cause__ or error}). Return it with toString().")
    if not isinstance(error, exceptions.Neo4jError):
        return GraphUnavailable(f"Neo4j cannot be reached ({str(error).splitlines()[0]}). Check NEO4J_URI.")
    code = error.code or ""
    if "TransactionTimedOut" in code:
        return QueryTimeout(seconds)
    if "AuthenticationRateLimit" in code or "CredentialsExpired" in code:
        return GraphUnavailable(
            f"Neo4j refused the sign-in: {str(error.message).splitlines()[0]} Check NEO4J_PASSWORD."
        )
    if "DatabaseNotFound" in code or "DatabaseUnavailable" in code:
        return GraphUnavailable(f"Neo4j: {error.message} Check NEO4J_DATABASE.")
    return QueryError(error.message or code)


def _connect(uri: str, user: str, password: str, connections: int) -> neo4j.AsyncDriver:
    try:
        return neo4j.AsyncGraphDatabase.driver(
            uri,
            auth=(user or "neo4j", password) if user or password else None,
            connection_timeout=5,
            liveness_check_timeout=10,
            max_connection_pool_size=connections,
            telemetry_disabled=True,
        )
    except exceptions.ConfigurationError:
        # The driver's message would repeat the address, which may hold a password.
        raise GraphUnavailable(
            "NEO4J_URI must be only a scheme, host and port. The rest goes in NEO4J_USER and NEO4J_PASSWORD."
        ) from None


class Neo4jBackend(Surveyor):
    def __init__(self, uri: str, user: str, password: str, database: str, most_at_once: int) -> None:
        super().__init__(hashlib.sha256(f"{uri} {user} {database}".encode()).hexdigest()[:16])
        # The survey and the version have connections of their own, so they neither wait for a query nor hold one up.
        self._driver = _connect(uri, user, password, most_at_once + 4)
        self._database, self.slots = database or None, most_at_once

    @asynccontextmanager
    async def _reading(self, seconds: float) -> AsyncIterator[neo4j.AsyncTransaction]:
        async with self._session(seconds) as session:
            yield await session.begin_transaction(timeout=seconds or None)

    @asynccontextmanager
    async def _session(self, seconds: float) -> AsyncIterator[neo4j.AsyncSession]:
        session = self._driver.session(database=self._database, default_access_mode=neo4j.READ_ACCESS)
        try:
            async with asyncio.timeout(seconds or None):
                yield session
        except TimeoutError:
            raise QueryTimeout(seconds) from None
        except (exceptions.Neo4jError, exceptions.DriverError) as error:
            raise _as_problem(error, seconds) from None
        except (OverflowError, ValueError) as error:
            raise QueryError(f"A value does not fit: {error}") from None
        finally:
            try:
                async with asyncio.timeout(0.25):
                    await session.close()
            except (TimeoutError, exceptions.Neo4jError, exceptions.DriverError):
                # Closing first runs a cut result to its end. Dropping the connection makes Neo4j stop instead.
                session.cancel()

    async def run(self, query: str, params: Json, limits: Limits) -> Rows:
        async with self._reading(config.QUERY_TIMEOUT_SECONDS) as transaction:
            result = await transaction.run(query, params)
            rows = Rows(storable(result.keys()))
            async for record in result:
                if not rows.add(storable(dict(record.items()), _translate), limits):  # type: ignore[no-untyped-call]
                    break
            return rows

    async def explain(self, query: str, params: Json) -> list[Json]:
        async with self._reading(config.QUERY_TIMEOUT_SECONDS) as transaction:
            summary = await (await transaction.run(f"EXPLAIN {query}", params)).consume()
            return list(_operators(summary.plan)) if summary.plan else []

    async def _values(self, query: str, seconds: float) -> list[list[Any]]:
        async with self._reading(seconds) as transaction:
            return await (await transaction.run(query)).values()

    async def _version(self) -> str:
        """Hash a bookmark, which names the last transaction that wrote. Any account may have one."""
        async with self._session(60) as session:
            await (await session.run("RETURN 1")).consume()
            bookmarks = sorted((await session.last_bookmarks()).raw_values)
        return hashlib.sha256(" ".join(bookmarks).encode()).hexdigest()[:32]

    async def _outline(self, seconds: float = 60) -> Survey:
        properties = sorted(name for (name,) in await self._values("CALL db.propertyKeys()", seconds))
        try:
            ((nodes, links),) = await self._values(STATISTICS, seconds)
            labels = {entry["label"]: entry["count"] for entry in nodes if "label" in entry}
            types = {entry["relationshipType"]: entry["count"] for entry in links if entry.keys() == _TYPE_TOTAL}
        except QueryError:
            # An account that is no administrator may be refused the statistics.
            labels = await self._count_each("db.labels", "(:{})", seconds)
            types = await self._count_each("db.relationshipTypes", "()-[:{}]->()", seconds)
        labels, types = ({name: count for name, count in counts.items() if count} for counts in (labels, types))
        return Survey(labels, types, properties)

    async def _count_each(self, procedure: str, shape: str, seconds: float) -> dict[str, int]:
        """Count each label or type. Neo4j answers from its count store, but is slow to plan so many at once."""
        names = [name for (name,) in await self._values(f"CALL {procedure}()", seconds)]
        counts: dict[str, int] = {}
        for first in range(0, len(names), _COUNTS_A_QUERY):
            query = " UNION ALL ".join(
                f"MATCH {shape.format(quoted(name))} WITH count(*) AS total RETURN {index} AS index, total"
                for index, name in enumerate(names[first : first + _COUNTS_A_QUERY], first)
            )
            counts |= {names[index]: total for index, total in await self._values(query, seconds)}
        return counts

    async def _scan(self) -> Survey:
        read = partial(self._values, seconds=_SCAN_SECONDS)
        outline = await self._outline(_SCAN_SECONDS)
        kinds = [
            Kind(labels_of(labels), count, oldest, newest, _text(module), {k: type_name(v) for k, v in examples if k})
            for labels, count, oldest, newest, module, examples in await read(_KINDS)
        ]
        link_properties = {
            name: {k: type_name(v) for k, v in examples if k} for name, examples in await read(_LINK_PROPERTIES)
        }
        # Neo4j's own list keeps every property that there has ever been.
        properties = {key for kind in kinds for key in kind.properties}
        properties.update(key for keys in link_properties.values() for key in keys)
        links = [Link(labels_of(a), name, labels_of(b), count) for a, name, b, count in await read(_LINKS)]
        accounts = []
        for labels, key, name, in_scope, foreign, holds in await read(_ACCOUNTS):
            groups = [Group(labels_of(held), count, oldest, newest) for held, count, oldest, newest in holds]
            is_foreign = foreign is True and in_scope is not True
            accounts.append(
                Account(labels_of(labels), _text(key), _text(name), in_scope is not False, groups, is_foreign)
            )
        syncs = [Sync(_text(kind), _text(key), _text(synced), at) for kind, key, synced, at in await read(_SYNCS)]
        indexes: dict[str, list[str]] = {}
        with suppress(QueryError):  # Listing them takes a privilege of its own.
            for label, key in sorted(await read(_INDEXES)):
                indexes.setdefault(label, []).append(key)
        return replace(
            outline,
            properties=sorted(properties),
            complete=True,
            kinds=kinds,
            links=links,
            link_properties=link_properties,
            accounts=accounts,
            syncs=syncs,
            indexes=indexes,
            tally=Tally({int(tag): size for tag, size in await read(_TALLY)}, time.time()),
        )
