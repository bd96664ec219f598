"""An answer, and the wording of its rows and their steps."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from seizu.exposure.edges import INTERNET, Edge, Grade
from seizu.exposure.estate import Estate

Row = dict[str, Any]


@dataclass
class Answer:
    total: int
    each_row: Callable[[], Iterator[Row]]
    """Best first."""
    ruled_out: list[Row]
    not_checked: list[str]

    @cached_property
    def rows(self) -> list[Row]:
        return list(self.each_row())


def row_of(
    estate: Estate, node: str, grade: Grade, edges: Iterable[Edge], without: Collection[str] = (), **more: Any
) -> Row:
    asset = estate.assets[node]
    row: Row = brief(estate, node) | {"account": asset.account or None}
    row |= {"account_name": estate.account_name(asset.account) or None, "grade": str(grade)}
    if node in estate.store_ids:
        row["sensitive"] = node in estate.sensitive
    return row | more | {"steps": [step_of(estate, edge, without, is_first=not n) for n, edge in enumerate(edges)]}


def step_of(estate: Estate, edge: Edge, without: Collection[str] = (), *, is_first: bool = True) -> Row:
    """Word a step. Models read many, so it leaves out a grade that is `likely`, and what the step before has said."""
    source, target = estate.assets[edge.source], estate.assets[edge.target]
    step = {"from": source.name} | ({"from_id": source.id, "from_kind": source.kind} if is_first else {})
    step |= {"to": target.name, "to_id": target.id, "to_kind": target.kind}
    step |= {"how": edge.how, "because": edge.reason(without)} | ({"grade": str(edge.grade)} if edge.grade else {})
    return step | ({"fix": causes[0].id} if (causes := edge.causes(without)) else {})


def ruled_out_rows(estate: Estate, reasons: Iterable[tuple[str, str]]) -> list[Row]:
    return [brief(estate, node) | {"because": because} for node, because in dict(reasons).items()]


def how_of(edges: Sequence[Edge]) -> str:
    if any(edge.escalates for edge in edges):
        return "escalates"
    return "assumes" if any(edge.how in ("assumes", "runs_as", "signs_in") for edge in edges) else "direct"


def brief(estate: Estate, node: str) -> Row:
    asset = estate.assets[node]
    return (
        {"id": "anyone", "name": "anyone", "kind": "anyone"}
        if node == INTERNET
        else {"id": node, "name": asset.name, "kind": asset.kind}
    )
