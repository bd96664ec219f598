"""What Seizu needs from a graph database: the interface, its errors, and the shapes that go in and come back."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal, Protocol

from seizu.core.errors import Problem, Unavailable
from seizu.core.storable import Json, to_json
from seizu.graph.schema import Schema


class QueryError(Problem):
    """The query is at fault, and its author can fix it."""

    code = "query_failed"


class QueryTimeout(QueryError):
    code = "query_timeout"

    def __init__(self, seconds: float) -> None:
        super().__init__(f"The query ran past its limit of {seconds:g} s. Narrow it with labels, filters or a LIMIT.")


class GraphUnavailable(Unavailable):
    code = "graph_unavailable"


@dataclass(frozen=True)
class Limits:
    """Bounds on one result; 0 is no bound."""

    rows: int = 50_000
    bytes: int = 10_000_000


@dataclass
class Rows:
    columns: list[str]
    rows: list[Json] = field(default_factory=list)
    truncated: bool = False
    warnings: list[str] = field(default_factory=list)
    coverage: str = ""
    """For an empty result, what the graph holds of the labels in the query."""
    limited: set[str] = field(default_factory=set)
    """The columns that a limit of the query's own may have left values out of: all of them, if it left out rows."""
    remarks: list[str] = field(default_factory=list)
    """Those of the warnings that are about the data, and not about the query's names and values."""
    doubts: list[str] = field(default_factory=list)
    """Those of the remarks that keep it from proving that there is nothing more."""
    _size: int = 0

    def add(self, row: Json, limits: Limits) -> bool:
        """Keep a row if it fits. Once one does not, say that the result is cut and return False."""
        self._size += len(to_json(row).encode()) + 1
        if limits.rows and len(self.rows) >= limits.rows:
            limit = f"{limits.rows:,} rows"
        elif limits.bytes and self._size > limits.bytes:
            limit = f"{limits.bytes:,} bytes, after {len(self.rows):,} rows"
        else:
            self.rows.append(row)
            return True
        self.truncated = True
        self.warnings.append(f"The result is cut at {limit}; there are more. Count, filter or return fewer properties.")
        return False

    def copy(self) -> "Rows":
        """Make a result that its reader may add to or cut. The rows themselves are shared."""
        lists = {name: getattr(self, name).copy() for name in ("columns", "rows", "warnings", "remarks", "doubts")}
        return replace(self, limited=set(self.limited), **lists)

    @property
    def is_empty(self) -> bool:
        """No rows, or the one row that aggregates give over nothing: zeros, nulls and empty lists."""
        return not self.truncated and len(self.rows) <= 1 and not any(any(row.values()) for row in self.rows)

    @property
    def has_an_empty_column(self) -> bool:
        return any(all(row.get(column) in (None, 0, []) for row in self.rows) for column in self.columns)

    def as_json(self) -> Json:
        result = {"columns": self.columns, "rows": self.rows, "truncated": self.truncated, "warnings": self.warnings}
        return result | ({"coverage": self.coverage} if self.coverage else {})


@dataclass(frozen=True)
class Status:
    version: str
    """It changes whenever the graph does."""
    state: Literal["settled", "syncing", "unknown"] = "settled"
    """`unknown` until Seizu has watched for long enough, if it has seen no write meanwhile."""
    as_of: float | None = None
    """When the data that last settled was written."""
    is_demo: bool = False
    ended_tags: frozenset[int] = frozenset()
    """While it is syncing, the update tags of the syncs that are known to have ended."""
    is_vouched: bool = False
    """Whether a sync's job said so of those."""
    is_overdue: bool = False
    """Whether it has been syncing for so long, or so often, that alerts cannot wait for quiet."""
    progress: str = ""
    """It changes whenever more of the graph may have settled, and is empty while none has."""

    @property
    def is_settled(self) -> bool:
        return self.state == "settled"

    @property
    def as_of_text(self) -> str | None:
        return datetime.fromtimestamp(self.as_of, UTC).isoformat(timespec="seconds") if self.as_of else None

    def has_ended(self, tag: int | None) -> bool:
        return self.is_settled or (tag or 0) in self.ended_tags

    @property
    def caveat(self) -> str:
        if self.is_settled:
            return ""
        if self.state == "unknown":
            return "Seizu has not watched the graph for long enough to tell whether a sync is under way."
        if self.is_overdue:
            return (
                "A sync is under way, and the graph never goes quiet, so this may lack rows or hold passing ones. "
                "Have each sync's job end with `seizu graph synced`."
            )
        return "A sync is under way, so this may lack rows or hold passing ones. Ask again when it has ended."


@dataclass(eq=False, slots=True)
class Node:
    labels: tuple[str, ...]
    properties: Json


@dataclass(slots=True)
class Relationship:
    start: Node
    type: str
    end: Node
    properties: Json = field(default_factory=dict)


NodeRecord = tuple[tuple[str, ...], Json]
"""Labels and properties."""
RelationshipRecord = tuple[int, str, int, Json]
"""Start, type, end and properties. Nodes are numbered from 0, in the order in which they came."""


class GraphStream(Protocol):
    """A graph on its way into the embedded engine, which reads all of its nodes and then its relationships."""

    def each_node(self) -> Iterator[NodeRecord]: ...

    def each_relationship(self) -> Iterator[RelationshipRecord]: ...


@dataclass
class GraphRecords:
    """A whole graph in memory."""

    nodes: list[Node] = field(default_factory=list)
    relationships: list[Relationship] = field(default_factory=list)

    def each_node(self) -> Iterator[NodeRecord]:
        return ((node.labels, node.properties) for node in self.nodes)

    def each_relationship(self) -> Iterator[RelationshipRecord]:
        numbers = {node: number for number, node in enumerate(self.nodes)}
        return ((numbers[it.start], it.type, numbers[it.end], it.properties) for it in self.relationships)


class Backend(Protocol):
    """It runs whatever it is given at once. `seizu.graph.fair_queue` decides what and when."""

    slots: int
    """How many queries it may be given at a time."""

    async def schema(self) -> Schema:
        """Return what is known of the graph now, without waiting for a scan of a large one."""

    async def status(self) -> Status: ...

    async def status_in_use(self) -> Status:
        """Give the status of what `run` reads. Unlike `status` and `schema`, it looks for no other machine's import."""

    async def refresh(self) -> None:
        """Bring the schema up to date, if that is due."""

    async def settle(self) -> None:
        """Mark the graph as settled, because a sync's job says that it has ended."""

    async def run(self, query: str, params: Json, limits: Limits) -> Rows: ...

    async def explain(self, query: str, params: Json) -> list[Json]:
        """List the plan's operators, without running the query."""
