"""A report that is being edited: what can be drawn of it so far, and how it is joined with someone else's edit."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from difflib import SequenceMatcher, unified_diff
from typing import Any

from seizu.core.editing import is_same, merge
from seizu.core.storable import Json, storable
from seizu.reports.models import MAX_PANELS, Configuration, Panel
from seizu.reports.running import drawn_inputs, drawn_panel
from seizu.resources.spec import Fault, Invalid, Spec, parse
from seizu.resources.yamltext import BadYaml, from_yaml, line_of, to_yaml

_ALIKE = 0.5
_MOST_LINES = 40
_WORDS_COMPARED = 300
_WHAT_IT_SHOWS = ("type", "cypher", "details_cypher", "rule", "access", "findings", "params")


class _OutlinedRow(Spec):
    name: Any = ""
    panels: list[Json]


class Outline(Spec):
    """A configuration whose parts may be unfinished."""

    inputs: list[Json] = []
    queries: dict[str, str] = {}
    rows: list[_OutlinedRow] = []


def outline_of(config: Json) -> Json:
    outline = parse(Outline, config)
    if max(len(outline.rows), len(outline.inputs), sum(len(row.panels) for row in outline.rows)) > MAX_PANELS:
        raise Invalid(Fault(f"A report has at most {MAX_PANELS} panels. Split it.", "rows"))
    return outline.model_dump()


def examine(config: Json) -> Json:
    """Give what a page draws from, with a `fault` in place of each panel that could not be saved."""
    outline = outline_of(config)
    checked: Json = {"yaml": to_yaml(storable(config)) if config else "", "inputs": [], "panels": [], "fault": None}
    try:
        shared = parse(Configuration, outline | {"rows": []})
    except Invalid as invalid:
        return checked | {"fault": invalid.faults[0].message}
    panels = [[_drawn(shared, panel) for panel in row["panels"]] for row in outline["rows"]]
    return checked | {"inputs": drawn_inputs(shared), "panels": panels}


def _drawn(shared: Configuration, fields: Json) -> Json:
    try:
        panel = parse(Panel, fields)
        shared.check_panel(panel, ())
    except Invalid as invalid:
        return {"fault": invalid.faults[0].message}
    except Fault as fault:
        return {"fault": fault.message}
    return drawn_panel(shared, panel)


def read_yaml(text: str) -> Json:
    """Return the configuration without its defaults. A refusal names the lines."""
    try:
        document = from_yaml(text) or {}
    except BadYaml as error:
        raise Invalid(Fault(f"On {error}")) from None
    try:
        return parse(Configuration, document).model_dump(mode="json", exclude_defaults=True)
    except Invalid as invalid:
        raise Invalid(*(Fault(f"Line {line_of(document, it.path)}: {it}") for it in invalid.faults)) from None


# Joining two edits


@dataclass
class Joining:
    """Joins two edits of one report, panel by panel. A part that both changed is a clash, and stays as mine."""

    take_theirs: Collection[int] = ()
    """The clashes, by their place in `clashes`, that go the other way."""
    changes: list[str] = field(default_factory=list)
    """What the other edit did where it does not clash."""
    clashes: list[Json] = field(default_factory=list)

    def report(self, base: Json, mine: Json, theirs: Json) -> Json:
        """Each side is `{name, config}`."""
        sides = (base, mine, theirs)
        name = self._part("the report's name", base["name"], mine["name"], theirs["name"], _never)
        configs = [outline_of(side["config"]) for side in sides]
        inputs = self._items(self._input, *(config["inputs"] for config in configs))
        was, own, other = (config["queries"] for config in configs)
        queries = {
            key: self._part(f"the query “{key}”", was.get(key), own.get(key), other.get(key), _never)
            for key in sorted(was | own | other)
        }
        rows = self._items(self._row, *(config["rows"] for config in configs))
        joined = {"inputs": inputs, "queries": {key: text for key, text in queries.items() if text}, "rows": rows}
        return {"name": name, "config": {key: value for key, value in joined.items() if value}}

    def _part(self, label: str, base: Any, mine: Any, theirs: Any, join: Callable[[Any, Any, Any], Any]) -> Any:
        """None stands for a part that is not there, and for one that `join` cannot join."""
        if is_same(theirs, base) or is_same(theirs, mine):
            return mine
        is_untouched = is_same(mine, base)
        joined = theirs if is_untouched else None if None in (base, mine, theirs) else join(base, mine, theirs)
        if is_untouched or joined is not None:
            self.changes.append(f"{'Added' if base is None else 'Removed' if theirs is None else 'Changed'} {label}")
            return joined
        self.clashes.append({"label": label, "mine": _edit(base, mine), "theirs": _edit(base, theirs)})
        return theirs if len(self.clashes) - 1 in self.take_theirs else mine

    def _input(self, base: Any, mine: Any, theirs: Any) -> Any:
        known = mine or theirs or base or {}
        return self._part(f"the input “{known.get('label') or known.get('input_id')}”", base, mine, theirs, _never)

    def _panel(self, base: Any, mine: Any, theirs: Any) -> Any:
        known = mine or theirs or base or {}
        label = f"the panel “{known['caption']}”" if known.get("caption") else f"a {known.get('type')} panel"
        return self._part(label, base, mine, theirs, _joined_panel)

    def _row(self, base: Any, mine: Any, theirs: Any) -> Any:
        name = (mine or theirs or base)["name"]
        label = f"the section “{name}”" if name else "a section"
        if None in (base, mine, theirs):
            return self._part(label, base, mine, theirs, _never)
        name = self._part(f"the name of {label}", base["name"], mine["name"], theirs["name"], _never)
        return {"name": name, "panels": self._items(self._panel, base["panels"], mine["panels"], theirs["panels"])}

    def _items(self, join: Callable[[Any, Any, Any], Any], *sides: list[Json]) -> list[Json]:
        before = dict(enumerate(sides[0]))
        mine, theirs = _traced(sides[0], sides[1], "mine"), _traced(sides[0], sides[2], "theirs")
        added = [item for key, item in mine.items() if key not in before]
        # Both may have added the same, as when a save went through and only its answer was lost.
        theirs = {key: item for key, item in theirs.items() if key in before or item not in added}
        if _is_reordered(theirs):
            self.changes.append("Changed the order" + (", but yours stands" if _is_reordered(mine) else ""))
        leading, other = (mine, theirs) if _is_reordered(mine) else (theirs, mine)
        order = list(leading)
        for previous, key in zip([None, *other], other, strict=False):
            if key not in order:
                order.insert(0 if previous is None else order.index(previous) + 1, key)
        joined = (join(before.get(key), mine.get(key), theirs.get(key)) for key in order)
        return [item for item in joined if item is not None]


def _never(base: Any, mine: Any, theirs: Any) -> None:
    return None


def _joined_panel(base: Json, mine: Json, theirs: Json) -> Json | None:
    """Join a new size or title with a new query, but never halves of two queries, which nobody asked."""
    was, own, other = ([side.get(name) for name in _WHAT_IT_SHOWS] for side in (base, mine, theirs))
    if not (is_same(own, was) or is_same(other, was) or is_same(own, other)):
        return None
    joined, changes = merge(base, mine, theirs)
    return None if any(change.clashes for change in changes) else dict(joined)


def _is_reordered(items: dict[Any, Json]) -> bool:
    kept = [key for key in items if isinstance(key, int)]
    return kept != sorted(kept)


def _traced(base: list[Json], edited: list[Json], side: str) -> dict[Any, Json]:
    """Key each item by its place in `base`, since none has an id: the same items first, and then the most alike."""
    origins: dict[int, int] = {}
    for index, item in enumerate(edited):
        same = (place for place, old in enumerate(base) if place not in origins.values() and is_same(old, item))
        if (place := next(same, None)) is not None:
            origins[index] = place
    new = {index: _words(item) for index, item in enumerate(edited) if index not in origins}
    old = {place: _words(item) for place, item in enumerate(base) if place not in origins.values()}
    pairs = [(-SequenceMatcher(None, old[at], new[index]).quick_ratio(), index, at) for index in new for at in old]
    for unlike, index, place in sorted(pairs):
        is_alike = -unlike >= _ALIKE or (index == place and len(base) == len(edited))
        if is_alike and index not in origins and place not in origins.values():
            origins[index] = place
    return {origins.get(index, f"{side} {index}"): item for index, item in enumerate(edited)}


def _words(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [word for item in items for word in _words(item)][:_WORDS_COMPARED]
    return str(value).split()


def _edit(before: Any, after: Any) -> list[str]:
    """Show one side's edit as lines that begin with + or -."""
    if after is None:
        return ["Removed it."]
    old, new = (
        (it if isinstance(it, str) else to_yaml(it, sort_keys=True) if it else "").splitlines()
        for it in (before, after)
    )
    lines = [line for line in list(unified_diff(old, new, lineterm="", n=0))[2:] if not line.startswith("@@")]
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "…"]
