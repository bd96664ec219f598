"""Telling which strings of an exported graph were dates."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from seizu.core.storable import Json
from seizu.graph.backend import GraphRecords
from seizu.graph.cypher.temporal import ISO_DAY, JAVA_DATE

Group = tuple[tuple[str, ...], str | None]
"""A kind of node and the module that wrote it, or a type of relationship and None."""

_STAMP = re.compile(ISO_DAY)
_DRIVER = re.compile(rf"{ISO_DAY}T\d\d:\d\d:\d\d\.\d{{6}}000(?:[+-]\d\d:\d\d)?", re.ASCII)
_ONLY_JAVA = re.compile(r"\]$|T\d\d:\d\d(?:Z|[+-]\d\d:\d\d)$")
_NANOSECONDS = re.compile(r"\.\d{6}(?!000)\d{3}")

# The modules of Cartography 0.143 that store datetimes. Their timestamps that are text have a space, or are named here.
_MODULES_WITH_DATETIMES = frozenset(
    {"aws", "bigfix", "circleci", "databricks", "miradore", "modal", "orca", "salesforce", "snowflake"}
    | {"supabase", "zoom"}
)
_TEXT_FROM_AWS = re.compile(r"GuardDuty|Lambda|EC2Image|EC2ReservedInstance|CloudTrail|SecurityHub")


def group_of(labels: tuple[str, ...], properties: Json) -> Group:
    return labels, str(properties.get("_module_name", ""))


@dataclass
class _Stamps:
    """What the values of one property that start with a date have in common."""

    are_all_written: bool = True
    has_a_certain_one: bool = False


class Dates:
    """Turns the strings that were dates in Neo4j back into dates, since JSON writes a date and text alike.

    APOC writes a datetime as Java does, and a script that uses the Python driver writes nine decimals and an offset.
    Cartography also stores many timestamps as text: Python's, with a space for the T, or just as an API gave them.
    All values of one property of one kind of node are judged together. Where nothing settles it they stay text, and the
    engine refuses to compare such text with a date.
    """

    def __init__(self) -> None:
        self._seen: dict[Group, dict[str, _Stamps]] = defaultdict(lambda: defaultdict(_Stamps))
        self._stores_datetimes = cache(_stores_datetimes)

    def note(self, group: Group, properties: Json) -> None:
        for key, text in properties.items():
            if type(text) is str and _STAMP.match(text):
                stamps = self._seen[group][key]
                if not _is_written_as_a_date(text):
                    stamps.are_all_written = False
                elif _ONLY_JAVA.search(text) or _DRIVER.fullmatch(text):
                    stamps.has_a_certain_one = True

    def restore(self, group: Group, properties: Json) -> None:
        """Call it once every value has been noted."""
        for key, stamps in self._seen[group].items():
            if type(text := properties.get(key)) is not str or not _STAMP.match(text):
                continue
            if key.endswith("_dt"):
                was_date = True
            elif stamps.are_all_written and (stamps.has_a_certain_one or self._stores_datetimes(*group)):
                was_date = "T" in text
            else:
                was_date = text.endswith("]") and _is_written_as_a_date(text)
            if was_date:
                properties[key] = _parse_date(text) or text


def _is_written_as_a_date(text: str) -> bool:
    # Cartography's dates come from Python, which has no nanoseconds.
    return bool(JAVA_DATE.fullmatch(text) or _DRIVER.fullmatch(text)) and not _NANOSECONDS.search(text)


def _stores_datetimes(labels: tuple[str, ...], module: str | None) -> bool:
    name = (module or "").removeprefix("cartography:").partition(".")[0]
    return name in _MODULES_WITH_DATETIMES and not any(map(_TEXT_FROM_AWS.search, labels))


def restore_dates(records: GraphRecords) -> None:
    held = [(group_of(node.labels, node.properties), node.properties) for node in records.nodes]
    held += [(((link.type,), None), link.properties) for link in records.relationships]
    dates = Dates()
    for step in (dates.note, dates.restore):
        for group, properties in held:
            step(group, properties)


def _parse_date(text: str) -> date | None:
    stamp, _, zone = text.removesuffix("]").partition("[")
    try:
        if "T" not in stamp:
            return date.fromisoformat(stamp)
        value = datetime.fromisoformat(stamp)
        return value.astimezone(ZoneInfo(zone)) if zone else value
    except (ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
        return None
