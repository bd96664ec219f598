"""The graph as one SQLite file, which is written once and then read by any number of engine processes."""

import datetime
import heapq
import sqlite3
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgpack

from seizu.core.storable import Json
from seizu.graph.backend import GraphStream
from seizu.graph.cypher.syntax import Direction
from seizu.graph.cypher.temporal import Temporal

INDEXED = ("id", "arn", "name")
_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16000;
CREATE TABLE summary (content BLOB);
CREATE TABLE nodes (id INTEGER PRIMARY KEY, kind INTEGER, properties BLOB);
CREATE TABLE relationships (id INTEGER PRIMARY KEY, properties BLOB);
CREATE TABLE names (key TEXT, value TEXT, node INTEGER, PRIMARY KEY (key, value, node)) WITHOUT ROWID;
CREATE TABLE links (id INTEGER PRIMARY KEY, type INTEGER, source INTEGER, source_kind INTEGER, target INTEGER,
    target_kind INTEGER);
CREATE TEMP TABLE unsorted_names (key TEXT, value TEXT, node INTEGER);
"""
_INDEXES = """
INSERT INTO names SELECT * FROM unsorted_names ORDER BY key, value, node;
CREATE INDEX by_kind ON nodes (kind);
CREATE INDEX by_source ON links (source, type, target_kind, target);
CREATE INDEX by_target ON links (target, type, source_kind, source);
"""
_FEW = 8

Kinds = frozenset[int]
"""Each list of labels that a node has is a kind, and has a number."""


def _pack(value: Any) -> bytes:
    packed: bytes = msgpack.packb(value, default=_pack_date)
    return packed


def _pack_date(value: datetime.date) -> Any:
    moment = Temporal.of(value)
    return msgpack.ExtType(0, _pack([value.toordinal(), moment.time, moment.offset, moment.zone_name]))


def _unpack_date(code: int, packed: bytes) -> Temporal:
    day, *others = msgpack.unpackb(packed)
    return Temporal(datetime.date.fromordinal(day), *others)


def _unpack(packed: bytes) -> Json:
    value: Json = msgpack.unpackb(packed, ext_hook=_unpack_date)
    return value


def write_graph_file(graph: GraphStream, path: Path) -> None:
    """Write a graph as it comes. All that is held of a node is its kind."""
    kind_numbers: dict[tuple[str, ...], int] = {}
    types: dict[str, int] = {}
    keys: Json = {}
    kinds, shapes = array("I"), Counter[tuple[int, int, int]]()
    with closing(sqlite3.connect(path)) as database:
        database.executescript(_TABLES)
        insert = database.cursor().execute
        for number, (labels, properties) in enumerate(graph.each_node()):
            kinds.append(kind_numbers.setdefault(labels, len(kind_numbers)))
            keys |= properties
            insert("INSERT INTO nodes VALUES (?, ?, ?)", (number, kinds[number], _pack(properties)))
            for key in INDEXED:
                if isinstance(value := properties.get(key), str):
                    insert("INSERT INTO unsorted_names VALUES (?, ?, ?)", (key, value, number))
        for number, (source, name, target, properties) in enumerate(graph.each_relationship()):
            link = number, types.setdefault(name, len(types)), source, kinds[source], target, kinds[target]
            shapes[kinds[source], types[name], kinds[target]] += 1
            keys |= properties
            insert("INSERT INTO relationships VALUES (?, ?)", (number, _pack(properties)))
            insert("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", link)
        summary = {
            "labels": list(kind_numbers),
            "kinds": kinds.tolist(),
            "types": list(types),
            "shapes": [(*shape, count) for shape, count in shapes.items()],
            "keys": list(keys),
        }
        insert("INSERT INTO summary VALUES (?)", [_pack(summary)])
        database.executescript(_INDEXES)


class Node:
    """A node, whose properties are read when they are first asked for."""

    __slots__ = ("_graph", "_packed", "_properties", "id")

    def __init__(self, graph: "GraphFile", number: int, packed: bytes = b"") -> None:
        self._graph, self.id, self._packed = graph, number, packed
        self._properties: Json | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        return self._graph.labels[self._graph.kinds[self.id]]

    @property
    def properties(self) -> Json:
        if self._properties is None:
            self._properties = _unpack(self._packed) if self._packed else self._graph.properties("nodes", self.id)
            self._packed = b""
        return self._properties

    def __eq__(self, other: object) -> bool:
        return type(other) is Node and other.id == self.id

    def __hash__(self) -> int:
        return self.id


class Relationship:
    __slots__ = ("_graph", "end", "id", "start", "type")

    def __init__(self, graph: "GraphFile", number: int, name: str, start: int, end: int) -> None:
        self._graph, self.id, self.type, self.start, self.end = graph, number, name, start, end

    @property
    def properties(self) -> Json:
        return self._graph.properties("relationships", self.id)

    @property
    def nodes(self) -> tuple[Node, Node]:
        return Node(self._graph, self.start), Node(self._graph, self.end)

    def other(self, node: int) -> int:
        return self.end if node == self.start else self.start

    def __eq__(self, other: object) -> bool:
        return type(other) is Relationship and other.id == self.id

    def __hash__(self) -> int:
        return self.id


Neighbours = Callable[..., list[Relationship]]
"""Gives the relationships of one node, or with a second node only those between the two."""


def _among(column: str, numbers: Collection[int]) -> str:
    """Write a test of a column. For many numbers, `+` has SQLite read on through the index and not seek each."""
    return f"{'+' if len(numbers) > _FEW else ''}{column} IN ({', '.join(map(str, sorted(numbers)))})"


class GraphFile:
    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True, cached_statements=512
        )
        self._database.executescript("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -32000")
        summary = _unpack(self._database.execute("SELECT content FROM summary").fetchone()[0])
        self.labels: list[tuple[str, ...]] = [tuple(labels) for labels in summary["labels"]]
        """The labels of each kind."""
        self.kinds = array("I", summary["kinds"])
        """The kind of each node."""
        self.sizes = Counter(self.kinds)
        self.types: list[str] = summary["types"]
        self.shapes: list[list[int]] = summary["shapes"]
        """How many relationships there are of each source's kind, type and target's kind."""
        self.keys: list[str] = summary["keys"]
        self.properties = lru_cache(maxsize=20_000)(self._read_properties)

    def _read_properties(self, table: str, number: int) -> Json:
        return _unpack(self._database.execute(f"SELECT properties FROM {table} WHERE id = ?", (number,)).fetchone()[0])

    def scan(self, kinds: Kinds, having: Collection[tuple[str, str | bool | None]] = ()) -> Iterator[Node]:
        """Yield the nodes of these kinds, in the order of the import.

        `having` only saves time: it passes over nodes whose bytes lack a key with its value, or for None, the key.
        """
        needles = [_pack(key) + (b"" if value is None else _pack(value)) for key, value in having]
        select, tests = "SELECT id, properties FROM nodes", " AND instr(properties, ?)" * len(needles)
        if len(kinds) > _FEW and sum(self.sizes[kind] for kind in kinds) > len(self.kinds) / 4:
            cursors = [self._database.execute(f"{select} WHERE {_among('kind', kinds)}{tests}", needles)]
        else:
            cursors = [self._database.execute(f"{select} WHERE kind = ?{tests}", [kind, *needles]) for kind in kinds]
        return (Node(self, number, packed) for number, packed in heapq.merge(*cursors))

    def named(self, key: str, value: str) -> list[int]:
        """Find the nodes that have this text in one of the INDEXED properties."""
        return [
            row[0] for row in self._database.execute("SELECT node FROM names WHERE key=? AND value=?", (key, value))
        ]

    def relationships(self) -> Iterator[Relationship]:
        for number, kind, source, target in self._database.execute("SELECT id, type, source, target FROM links"):
            yield Relationship(self, number, self.types[kind], source, target)

    def neighbours(self, direction: Direction, types: Collection[int], kinds: Kinds | None = None) -> Neighbours:
        """Prepare to follow relationships of these types, to nodes of these kinds."""
        sides = {"out": [("source", "target")], "in": [("target", "source")]}
        selects: list[str] = []
        selects_between = []
        for near, far in sides.get(direction, sides["out"] + sides["in"]):
            select = f"SELECT id, type, source, target FROM links INDEXED BY by_{near} WHERE {near} = ?1"
            if len(types) < len(self.types) or len(types) <= _FEW:
                select += f" AND {_among('type', types)}"
            if selects:
                select += " AND source <> target"
            selects.append(select if kinds is None else f"{select} AND {_among(f'{far}_kind', kinds)}")
            selects_between.append(f"{select} AND {far}_kind = ?2 AND {far} = ?3")
        around, between = " UNION ALL ".join(selects), " UNION ALL ".join(selects_between)
        execute, names = self._database.execute, self.types

        def follow(node: int, other: int | None = None) -> list[Relationship]:
            rows = execute(around, (node,)) if other is None else execute(between, (node, self.kinds[other], other))
            return [Relationship(self, number, names[kind], source, target) for number, kind, source, target in rows]

        return follow if types else lambda *nodes: []
