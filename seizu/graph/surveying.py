"""Surveying a graph as it streams into the embedded engine."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from seizu.core.storable import Json
from seizu.graph.backend import GraphStream, NodeRecord, RelationshipRecord
from seizu.graph.schema import (
    ACCOUNT_LABELS,
    SYNC_LABEL,
    Account,
    Group,
    Kind,
    Labels,
    Link,
    Survey,
    Sync,
    labels_of,
    type_name,
)

_NO_TAG = -1


@dataclass
class _Extent:
    """Some nodes: how many, and their oldest and newest update tags."""

    count: int = 0
    oldest: int | None = None
    newest: int | None = None
    examples: Json = field(default_factory=dict)

    def add(self, tag: int) -> None:
        self.count += 1
        if tag != _NO_TAG:
            self.oldest = tag if self.oldest is None else min(self.oldest, tag)
            self.newest = max(self.newest or 0, tag)


class Surveyed:
    """Passes a graph on, and has its survey once all of it has been read."""

    def __init__(self, graph: GraphStream) -> None:
        self._graph, self._sorted = graph, cache(labels_of)
        self._labels: list[Labels] = []
        self._tags = array("q")
        self._label_counts, self._shapes = Counter[str](), Counter[tuple[Labels, str, Labels]]()
        self._kinds: dict[tuple[Labels, str], _Extent] = defaultdict(_Extent)
        self._link_examples: dict[str, Json] = defaultdict(dict)
        self._accounts: dict[int, tuple[Account, dict[Labels, _Extent]]] = {}
        self._syncs: list[Sync] = []

    def each_node(self) -> Iterator[NodeRecord]:
        for number, (as_given, properties) in enumerate(self._graph.each_node()):
            labels, tag = self._sorted(as_given), _tag(properties)
            self._labels.append(labels)
            self._tags.append(tag)
            self._label_counts.update(as_given)
            kind = self._kinds[labels, _text(properties, "_module_name")]
            kind.add(tag)
            kind.examples |= properties
            if any(label in ACCOUNT_LABELS for label in as_given):
                self._accounts[number] = _account(labels, properties), defaultdict(_Extent)
            if SYNC_LABEL in as_given:
                group, key, synced = (_text(properties, name) for name in ("grouptype", "groupid", "syncedtype"))
                self._syncs.append(Sync(group, key, synced, None if tag == _NO_TAG else tag))
            yield as_given, properties

    def each_relationship(self) -> Iterator[RelationshipRecord]:
        for start, name, end, properties in self._graph.each_relationship():
            self._shapes[self._labels[start], name, self._labels[end]] += 1
            self._link_examples[name] |= properties
            owner, thing = (end, start) if name == "OWNER" else (start, end)
            if name in ("RESOURCE", "OWNER") and owner in self._accounts:
                self._accounts[owner][1][self._labels[thing]].add(self._tags[thing])
            yield start, name, end, properties

    def survey(self) -> Survey:
        types = Counter[str]()
        for (_, name, _), count in self._shapes.items():
            types[name] += count
        all_examples = [*(kind.examples for kind in self._kinds.values()), *self._link_examples.values()]
        return Survey(
            labels=dict(self._label_counts),
            relationship_types=dict(types),
            properties=sorted({key for examples in all_examples for key in examples}),
            complete=True,
            kinds=[
                Kind(labels, it.count, it.oldest, it.newest, module, _types_in(it.examples))
                for (labels, module), it in self._kinds.items()
            ],
            links=[Link(*shape, count) for shape, count in self._shapes.items()],
            link_properties={name: _types_in(examples) for name, examples in self._link_examples.items()},
            accounts=[
                replace(account, holds=[Group(labels, it.count, it.oldest, it.newest) for labels, it in held.items()])
                for account, held in self._accounts.values()
            ],
            syncs=self._syncs,
        )


def _types_in(examples: Json) -> dict[str, str]:
    return {key: type_name(value) for key, value in examples.items()}


def _text(properties: Json, key: str) -> str:
    return str(properties.get(key) or "")


def _tag(properties: Json) -> int:
    tag = _text(properties, "lastupdated").partition(".")[0]
    return int(tag) if tag.isdecimal() and len(tag) < 19 else _NO_TAG


def _account(labels: Labels, properties: Json) -> Account:
    name, in_scope = _text(properties, "name") or _text(properties, "username"), properties.get("inscope")
    is_foreign = properties.get("foreign") is True and in_scope is not True
    return Account(labels, _text(properties, "id"), name, in_scope is not False, [], is_foreign)
