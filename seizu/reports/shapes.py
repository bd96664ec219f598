"""The shape of rows that each type of panel draws."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any

from django.template.defaultfilters import pluralize

from seizu.core.storable import Json
from seizu.graph.backend import QueryError, Rows

_FIRST_EPOCH = 10**8  # A smaller number is a count or a year, and no time.
_NEEDS = {
    "count": "one row with a number, as in `RETURN count(n) AS total`",
    "progress": "one row with two numbers, as in `RETURN 3 AS numerator, 4 AS denominator`",
    "bar": "rows of a label and a number, as in `RETURN n.region AS id, count(n) AS value`",
    "pie": "rows of a label and a number that is not negative, as in `RETURN n.region AS id, count(n) AS value`",
    "time": "rows of a date and numbers, as in `RETURN date(n.createdate_dt) AS time, count(n) AS users`",
    "autocomplete": "rows with text or a number, as in `RETURN DISTINCT n.region AS value`",
}


class _Misfit(Exception):
    pass


def shaped(kind: str, result: Rows) -> Rows:
    """Put rows in the shape that a type of panel draws. Rows that do not fit are an error, never a guess."""
    if kind == "graph":
        return result
    result = _unwrapped(result)
    if kind not in _SHAPES or not result.rows:
        return result
    try:
        rows = _SHAPES[kind](result.rows)
    except _Misfit:
        count = f"{len(result.rows):,} row{pluralize(len(result.rows))}"
        message = f"The type {kind} needs {_NEEDS[kind]}. This query gave {count} of {', '.join(result.columns)}."
        raise QueryError(" ".join([message, *result.warnings]), code="wrong_shape") from None
    warnings = result.warnings
    if kind == "time" and (undated := len(result.rows) - len(rows)):
        warnings = [*warnings, f"Rows without a time ({undated:,}) are not drawn."]
    return replace(result, columns=list(rows[0]) if rows else [], rows=rows, warnings=warnings)


def _unwrapped(result: Rows) -> Rows:
    """Spread a single column of maps or nodes, as in `RETURN {...} AS details`, into a column for each key."""
    values = [value for row in result.rows for value in row.values()]
    if len(result.columns) != 1 or not any(values) or not all(isinstance(it, dict | None) for it in values):
        return result
    rows = [_fields(value or {}) for value in values]
    return replace(result, columns=list(dict.fromkeys(name for row in rows for name in row)), rows=rows)


def _fields(value: Json) -> Json:
    is_node = value.keys() == {"id", "labels", "properties"} and isinstance(value["properties"], dict)
    return dict(value["properties"]) if is_node else value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _only(candidates: list[Any]) -> Any:
    if len(candidates) != 1:
        raise _Misfit
    return candidates[0]


def _number(row: Json, name: str) -> Any:
    """Read a number. Null, which an average of nothing gives, is drawn as no value and not as 0."""
    if name not in row or not (row[name] is None or _is_number(row[name])):
        raise _Misfit
    return row[name]


def _count(rows: list[Json]) -> list[Json]:
    row = _only(rows)
    return [{"total": _number(row, "total" if "total" in row else _only(list(row)))}]


def _progress(rows: list[Json]) -> list[Json]:
    return [{name: _number(_only(rows), name) for name in ("numerator", "denominator")}]


def _bars(rows: list[Json]) -> list[Json]:
    names = list(rows[0])
    value = "value" if "value" in names else _only([name for name in names if _is_number(rows[0][name])])
    label = "id" if "id" in names and value != "id" else _only([name for name in names if name != value])
    return [{"id": row.get(label), "value": _number(row, value)} for row in rows]


def _slices(rows: list[Json]) -> list[Json]:
    slices = _bars(rows)
    if any((each["value"] or 0) < 0 for each in slices):
        raise _Misfit
    return slices


def _moment(value: Any) -> date | datetime:
    """Read a day, a month or a time. Cartography writes times as text, and as seconds or milliseconds since 1970."""
    try:
        if _is_number(value) and value >= _FIRST_EPOCH:
            return datetime.fromtimestamp(value / 1000 if value >= _FIRST_EPOCH * 1000 else value, UTC)
        if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d(-\d\d)?", value):
            return date.fromisoformat(f"{value}-01"[:10])
        moment = datetime.fromisoformat(value.partition("[")[0] if isinstance(value, str) else "")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        raise _Misfit from None


def _series(rows: list[Json]) -> list[Json]:
    time = "time" if "time" in rows[0] else next(iter(rows[0]))
    names = [name for name in rows[0] if name != time]
    if not names:
        raise _Misfit
    dated = (row for row in rows if row.get(time) is not None)
    points = [{"time": _moment(row[time]).isoformat(), **{it: _number(row, it) for it in names}} for row in dated]
    return sorted(points, key=lambda point: point["time"])


def _options(rows: list[Json]) -> list[Json]:
    value = "value" if "value" in rows[0] else _only(list(rows[0]))
    if any(isinstance(row.get(value), list | dict) for row in rows):
        raise _Misfit
    return [{"value": row[value], "label": row.get("label")} for row in rows if row.get(value) is not None]


_SHAPES: dict[str, Callable[[list[Json]], list[Json]]] = {
    "count": _count,
    "progress": _progress,
    "bar": _bars,
    "pie": _slices,
    "time": _series,
    "autocomplete": _options,
}
