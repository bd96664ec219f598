"""Finding a thing by what people call it, and gathering what is known of it.

An asset is what the access model evaluates. Anything else in the graph is a node, of which there is only its record.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from seizu.core import runtime
from seizu.core.errors import Problem
from seizu.core.storable import Json, as_text
from seizu.exposure import answers
from seizu.exposure.edges import INTERNET
from seizu.exposure.estate import OUTSIDE, Estate
from seizu.exposure.facts import STORES, Asset
from seizu.exposure.network import listed
from seizu.exposure.rows import Answer, step_of
from seizu.graph.backend import Limits
from seizu.graph.queries import graph
from seizu.graph.tokens import quoted

MOST_MATCHES = 50
MOST_ROWS = 200
_MOST_RULED_OUT = 20
_OWNER_TAG = re.compile(r"owner|team|contact|maintainer|squad", re.IGNORECASE)
_SEARCH = """
MATCH (n)
WHERE n.id IS NOT NULL
WITH n, coalesce(toString(n.id) = $text OR $text IN [n.name, n.arn, n.privateipaddress, n.dnsname], false) AS exact
WHERE exact OR n.id =~ $pattern OR n.name =~ $pattern
RETURN n.id AS id, n.name AS name, labels(n) AS labels, exact
ORDER BY exact DESC LIMIT 500
"""


@dataclass(frozen=True)
class Match:
    id: str
    name: str
    kind: str
    account: str = ""
    label: str = ""
    """Only a node has one."""
    is_exact: bool = False
    is_exposed: bool = False


def addresses_of(asset: Asset) -> list[str]:
    return list(dict.fromkeys(it for each in asset.interfaces for it in (each.public_address, each.ipv6_address) if it))


def match_of(estate: Estate, asset: Asset, *, is_exact: bool = False) -> Match:
    account = "" if asset.kind == "account" else estate.account_name(asset.account)
    kind, is_exposed = asset.kind.replace("_", " "), asset.id in estate.exposures.found
    return Match(asset.id, asset.name, kind, account, is_exact=is_exact, is_exposed=is_exposed)


def asset_called(estate: Estate, identifier: str) -> Asset | None:
    """Find an asset by its id or its ARN, which nothing else has."""
    return estate.assets.get(identifier) or next((it for it in estate.assets.values() if it.arn == identifier), None)


def matching_assets(estate: Estate, text: str) -> Iterator[Match]:
    wanted = (text.removeprefix("s3://").rstrip("/") or text).lower()
    for asset in estate.assets.values():
        names = [it.lower() for it in (asset.id, asset.name, asset.arn, *asset.aliases, *addresses_of(asset))]
        if asset.id != OUTSIDE and any(wanted in name for name in names):
            yield match_of(estate, asset, is_exact=wanted in names)


def matching_nodes(estate: Estate, text: str) -> Iterator[Match]:
    params = {"text": text, "pattern": f"(?is).*{re.escape(text)}.*"}
    rows, schema = runtime.run(graph().run(_SEARCH, params, Limits())).rows, runtime.run(graph().schema())
    by_arn = {it.arn: it for it in estate.assets.values() if it.arn}
    for row in rows:
        node_id, label = as_text(row["id"]), schema.name_of(tuple(row["labels"]))
        if asset := estate.assets.get(node_id) or by_arn.get(node_id):
            yield match_of(estate, asset, is_exact=row["exact"])
        elif label:
            yield Match(node_id, as_text(row["name"] or node_id), label, label=label, is_exact=row["exact"])


def best_first(matches: list[Match]) -> list[Match]:
    once: dict[tuple[str, str], Match] = {}
    for match in sorted(matches, key=lambda it: (not it.is_exact, bool(it.label), not it.is_exposed, it.name, it.id)):
        once.setdefault((match.id, match.label), match)
    return list(once.values())


def record_of(label: str, node_id: str) -> Json | None:
    """Read a node as a query returns it, with `labels` and `properties`."""
    ids = [node_id, *([int(node_id)] if re.fullmatch("[0-9]{1,18}", node_id) else [])]
    if label not in runtime.run(graph().schema()).known.labels:
        return None
    query = f"MATCH (n:{quoted(label)}) WHERE n.id IN $ids RETURN n LIMIT 1"
    return next((row["n"] for row in runtime.run(graph().run(query, {"ids": ids}, Limits())).rows), None)


# An asset's page


@dataclass
class Section:
    """One answer of the access model about an asset."""

    key: str
    title: str
    total: int
    rows: list[Json]
    ruled_out: list[Json]
    not_checked: list[str]

    @classmethod
    def of(cls, key: str, title: str, answer: Answer) -> "Section":
        rows = list(islice(answer.each_row(), MOST_ROWS))
        return cls(key, title, answer.total, rows, answer.ruled_out[:_MOST_RULED_OUT], answer.not_checked)


@dataclass
class Openness:
    """Whether the internet reaches an asset itself."""

    ways: list[Json] = field(default_factory=list)
    near_miss: str = ""
    not_checked: list[str] = field(default_factory=list)


def tags_of(asset: Asset) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Give the tags that name an owner, and the others."""
    tags = sorted(asset.tags.items())
    return [it for it in tags if _OWNER_TAG.search(it[0])], [it for it in tags if not _OWNER_TAG.search(it[0])]


def openness_of(estate: Estate, asset: Asset) -> Openness | None:
    """None for a kind of which that is not asked."""
    if asset.kind not in answers.EXPOSED_KINDS:
        return None
    answer = answers.exposed(estate, asset.kind, asset.account if asset.account in estate.ours else None)
    ways = [
        {"grade": str(way.grade), "ports": listed(way.ports), "steps": [step_of(estate, it) for it in way.edges]}
        for way in sorted(estate.exposures.found.get(asset.id, ()), key=lambda way: way.grade)
    ]
    near_miss = next((it["because"] for it in answer.ruled_out if it["id"] == asset.id), "")
    return Openness(ways, near_miss, answer.not_checked)


def sections_of(estate: Estate, asset: Asset) -> list[Section]:
    """Ask each question that fits the asset's kind. The access model refuses the others."""
    is_store = asset.kind in STORES
    questions: list[tuple[str, str, Callable[[], Answer]]] = [
        ("paths", "Paths from the internet", lambda: answers.paths(estate, target=asset.id)),
        ("who", "Who can read it" if is_store else "Who can reach it", lambda: answers.who_can(estate, asset.id)),
        *([("write", "Who can write to it", lambda: answers.who_can(estate, asset.id, "write"))] if is_store else []),
        *([] if is_store else [("reach", "What it reaches", lambda: answers.reach(estate, asset.id))]),
    ]
    sections = []
    for key, title, ask in questions[-1:] if asset.id == INTERNET else questions:
        with suppress(Problem):
            sections.append(Section.of(key, title, ask()))
    return sections
