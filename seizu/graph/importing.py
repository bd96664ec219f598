"""Reading a graph for the embedded engine: the JSON that `apoc.export.json.all` writes, or a file of Seizu 0.1.0."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import msgpack

from seizu.config import data_dir
from seizu.config.textfiles import open_text
from seizu.core.errors import Problem
from seizu.core.storable import Json, storable
from seizu.graph.backend import GraphRecords, Node, NodeRecord, Relationship, RelationshipRecord
from seizu.graph.dates import Dates, group_of, restore_dates
from seizu.graph.schema import Labels, Survey, labels_of

MAX_FILE_BYTES = 2**31
PROGRESS_EVERY = 100_000
_PIECE_CHARS = 2**18
_LONGEST_TOKEN = 16
"""Such as `-Infinity` or an escaped pair of surrogates. An error so near the end may be only where reading stopped."""
# Exports joined end to end keep their byte order marks, and DOS tools add an end mark.
_PADDING = "\ufeff\x1a \t\r\n"
_NOT_PADDING = re.compile(f"[^{_PADDING}]")
_DECODER = json.JSONDecoder()
_HOW = 'Export with: CALL apoc.export.json.all("graph.json", {})'
_UNLABELLED = "Unlabelled"


class Export:
    """An export that has been checked, and waits on disk to be written. All that is held of a node is its id.

    It takes two passes, because a property's values are judged together for whether they are dates.
    """

    def __init__(self, path: Path, nodes: IO[bytes], links: IO[bytes], tell: Callable[[str], None]) -> None:
        self._path, self._nodes, self._links, self._tell = path, nodes, links, tell
        self._numbers: dict[str, int] = {}
        self._dates, self._total = Dates(), 0

    def read(self) -> None:
        pack, size = msgpack.Packer(unicode_errors="surrogatepass").pack, self._path.stat().st_size
        for place, entry, position in _entries(self._path):
            where = f"{self._path}, {place}"
            if not isinstance(entry, dict) or entry.get("type") not in ("node", "relationship"):
                raise Problem(f'{where}: expected an object whose "type" is "node" or "relationship". {_HOW}')
            if entry["type"] == "relationship":
                start, end = _key(entry.get("start"), where), _key(entry.get("end"), where)
                name = _name(entry.get("label"), 'a relationship\'s "label"', where)
                self._dates.note(((name,), None), properties := _properties(entry, where))
                self._links.write(pack([place, start, name, end, properties]))
            elif (key := _key(entry, where)) in self._numbers:
                raise Problem(f"{where}: the node id {key} was already used. {_HOW}")
            else:
                self._numbers[key] = len(self._numbers)
                labels, properties = _labels(entry, where), _properties(entry, where)
                self._dates.note(group_of(labels, properties), properties)
                self._nodes.write(pack([labels, properties]))
            self._total += 1
            if not self._total % PROGRESS_EVERY:
                self._tell(f"Read {self._total:,} nodes and relationships, {position / size:.0%} of the file.")
        if not self._numbers:
            raise Problem(f"{self._path} holds no nodes. {_HOW}")

    @property
    def counts(self) -> tuple[int, int]:
        """Of nodes, and of relationships."""
        return len(self._numbers), self._total - len(self._numbers)

    def each_node(self) -> Iterator[NodeRecord]:
        for names, properties in self._unpacked(self._nodes, 0):
            self._dates.restore(group_of(labels := tuple(names), properties), properties)
            yield labels, properties

    def each_relationship(self) -> Iterator[RelationshipRecord]:
        for place, start, name, end, properties in self._unpacked(self._links, len(self._numbers)):
            for key in (start, end):
                if key not in self._numbers:
                    fault = f"the relationship joins the node {key}, which the file does not hold."
                    raise Problem(f"{self._path}, {place}: {fault}")
            self._dates.restore(((name,), None), properties)
            yield self._numbers[start], name, self._numbers[end], properties

    def _unpacked(self, spool: IO[bytes], before: int) -> Iterator[Any]:
        spool.seek(0)
        records = msgpack.Unpacker(spool, max_buffer_size=0, unicode_errors="surrogatepass")
        for count, record in enumerate(records, before + 1):
            yield record
            if not count % PROGRESS_EVERY:
                self._tell(f"Wrote {count:,} of {self._total:,}.")


@contextmanager
def read_export(path: Path, tell: Callable[[str], None] = lambda progress: None) -> Iterator[Export]:
    if not path.is_file():
        raise Problem(f"Cannot read {path}: {'It is not a plain file' if path.exists() else 'No such file'}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Problem(f"{path} is over 2 GB, too large for the embedded graph. Set NEO4J_URI instead.")
    try:
        with TemporaryFile(dir=data_dir()) as nodes, TemporaryFile(dir=data_dir()) as links:
            export = Export(path, nodes, links, tell)
            export.read()
            yield export
    except OSError as error:
        raise cannot_write(error) from None


def cannot_write(error: Exception) -> Problem:
    cause = error.strerror if isinstance(error, OSError) else error
    return Problem(f"Cannot write the graph to {data_dir()}, so it stays as it was: {cause}.")


def _entries(path: Path) -> Iterator[tuple[str, Any, int]]:
    """Yield each value of the file, with its place for messages and about how many bytes have been read."""
    with open_text(path) as file:
        for number, piece in enumerate(iter(partial(file.readline, _PIECE_CHARS), ""), 1):
            if (opening := piece.lstrip(_PADDING)).startswith("["):  # APOC's ARRAY_JSON format, often on one line.
                items = _Array(file, opening[1:], f"{path}, line {number} opens no whole JSON array")
                yield from ((f"item {count}", item, file.buffer.tell()) for count, item in enumerate(items, 1))
            elif line := (piece if piece.endswith("\n") else piece + file.readline()).strip(_PADDING):
                entry = _parse(line, f"{path}, line {number} is not one whole JSON object")
                yield f"line {number}", entry, file.buffer.tell()


class _Array:
    """The items of a JSON array that takes up the rest of a file."""

    def __init__(self, file: IO[str], start: str, fault: str) -> None:
        self._file, self._text, self._at, self._fault = file, start, 0, fault

    def __iter__(self) -> Iterator[Any]:
        mark = "]" if self._peek() == "]" else ","
        self._at += 1 if mark == "]" else 0
        while mark == ",":
            yield self._item()
            mark = self._peek()
            self._at += 1
        if mark != "]" or self._peek():
            reason = "Extra data" if mark == "]" else "Expecting ',' delimiter"
            raise Problem(f"{self._fault} ({reason}). {_HOW}")

    def _read_more(self) -> bool:
        rest = self._text[self._at :]
        more = self._file.read(max(_PIECE_CHARS, len(rest)))
        self._text, self._at = rest + more, 0
        return bool(more)

    def _peek(self) -> str:
        """Move to the next character that is not padding, and return it."""
        while not (found := _NOT_PADDING.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _item(self) -> Any:
        self._peek()
        while True:
            try:
                item, self._at = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = error.msg.startswith("Unterminated") or len(self._text) - error.pos < _LONGEST_TOKEN
                if not (may_be_cut and self._read_more()):
                    raise _not_json(error, self._fault) from None
            except (ValueError, RecursionError) as error:
                raise _not_json(error, self._fault) from None
            else:
                return item


def _parse(text: str, fault: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _not_json(error, fault) from None


def _not_json(error: Exception, fault: str) -> Problem:
    reason = "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", "a huge number")
    return Problem(f"{fault} ({reason}). {_HOW}")


def _key(entry: Any, place: str) -> str:
    key = entry.get("id") if isinstance(entry, dict) else None
    if isinstance(key, float) and key.is_integer():
        key = int(key)
    if not isinstance(key, str | int):
        raise Problem(f'{place}: a node, and each end of a relationship, needs an "id".')
    return str(key)


def _name(value: Any, what: str, place: str) -> str:
    if not isinstance(value, str) or not value or not value.isprintable():
        raise Problem(f"{place}: {what} must be a name, not {value!r:.40}.")
    return value


def _labels(entry: Json, place: str) -> tuple[str, ...]:
    labels = entry.get("labels") or []
    if not isinstance(labels, list):
        raise Problem(f'{place}: "labels" must be a list.')
    return tuple(dict.fromkeys(_name(label, "a label", place) for label in labels))


def _properties(entry: Json, place: str) -> Json:
    properties = entry.get("properties") or {}
    if not isinstance(properties, dict):
        raise Problem(f'{place}: "properties" must be an object.')
    return {key: value for key, value in storable(properties).items() if value is not None}


def read_old_file(path: Path, survey: Survey) -> GraphRecords | None:
    """Read the file that 0.1.0 wrote with `kglite`. Give None if it is damaged or holds less than was imported."""
    import kglite

    kglite.set_query_warning_policy("silent")
    try:
        graph: Any = kglite.load(str(path))
        nodes = {}
        for row in graph.cypher("MATCH (n) RETURN n", timeout_ms=0):
            labels = [it for it in row["n"]["labels"] if it != _UNLABELLED or it in survey.labels]
            properties = {key: value for key, value in row["n"]["properties"].items() if value is not None}
            nodes[row["n"]["id"]] = Node(labels_of(labels), properties)
        rows = graph.cypher("MATCH ()-[r]->() RETURN r", timeout_ms=0)
        found = sorted((row["r"] for row in rows), key=lambda link: link["id"])
    except (kglite.KgError, OSError):
        return None
    links = [Relationship(nodes[it["start"]], it["type"], nodes[it["end"]], it["properties"]) for it in found]
    if (len(nodes), len(links)) != (sum(kind.count for kind in survey.kinds), sum(survey.relationship_types.values())):
        return None
    records = GraphRecords([nodes[number] for number in sorted(nodes)], links)
    _remove_invented(records.nodes, survey)
    restore_dates(records)
    return records


def _remove_invented(nodes: list[Node], survey: Survey) -> None:
    """Remove the `id`, `type`, `label` or `name` that `kglite` gives to a node that never had one.

    The survey that was stored with the file lists the properties that each kind of node did have, which tells most of
    these from real ones. It cannot where other nodes of the same kind have a real one like it.
    """
    kinds: dict[tuple[Labels, str], list[Node]] = defaultdict(list)
    for node in nodes:
        kinds[node.labels, str(node.properties.get("_module_name") or "")].append(node)
    for kind in survey.kinds:
        group = kinds[kind.labels, kind.module]
        filed_under = min(kind.labels, key=lambda label: (survey.labels[label], label), default=_UNLABELLED)
        suspects = {
            "type": [node for node in group if node.properties.get("type") == filed_under],
            "label": [node for node in group if node.properties.get("label") == filed_under],
            "id": [node for node in group if type(node.properties.get("id")) is int],
            "name": [node for node in group if node.properties.get("name", 0) == node.properties.get("title")],
        }
        for key, held in suspects.items():
            if key not in kind.properties:
                is_invented = True
            elif key in ("type", "label"):
                # If no node has another value, this is the one that the survey saw.
                is_invented = len(held) < sum(key in node.properties for node in group)
            else:
                is_invented = key == "id" and kind.properties[key] != "integer"
            for node in held if is_invented else ():
                del node.properties[key]
