"""Reading an upload: decoding it, checking it, and describing it so that code and a model need not guess.

A table or JSON is never rewritten, and each guess about it is a note. Only a workbook is converted, to CSV.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from chat.files import workbooks
from chat.files.tables import Table, counted, read_table
from seizu.config import config
from seizu.config.textfiles import decode
from seizu.core.errors import Problem

WORKBOOK = "application/vnd.ms-excel"
_CSV, _JSON, _JSON_LINES = "text/csv", "application/json", "application/jsonl"
_ZIP_OR_OFFICE = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_TEXT = {
    b"\x1f\x8b": "compressed. Unpack it",
    b"%PDF-": "a PDF. Attach its text",
    **dict.fromkeys((b"\x89PNG", b"\xff\xd8\xff", b"GIF8"), "an image. Attach a table, JSON or text"),
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".psv", ".xls", ".xlsx")
_LINE_CHARS = 2000
_MAX_JSON_COLUMNS = 300


@dataclass(frozen=True)
class Reading:
    text: str
    media_type: str
    summary: str
    notes: tuple[str, ...] = ()


def read_upload(name: str, content: bytes) -> Reading:
    try:
        if content.startswith(_ZIP_OR_OFFICE):
            return _as_workbook(content)
        return _as_text(PurePosixPath(name).suffix.lower(), content)
    except Problem as problem:
        raise Problem(f"{name} cannot be attached: {problem.message}", code="unreadable_file") from None


def fewest_characters(content: bytes) -> int:
    """Bound the text without parsing it. A line break may take eight bytes, and a workbook be mostly pictures."""
    return 0 if content.startswith((*_ZIP_OR_OFFICE, *_NOT_TEXT)) else len(content.rstrip(b"\0\x1a")) // 8


def _as_text(suffix: str, content: bytes) -> Reading:
    text, guessed = _decoded(content)
    # Some programs export text under a workbook's suffix.
    if suffix in _TABLE_SUFFIXES and not (suffix.startswith(".xls") and text.lstrip().startswith("<")):
        table = read_table(text := _unfenced(text))
        reading = Reading(text, _CSV, table.summary, table.notes)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        reading = _as_json(_unfenced(text))
    else:
        reading = Reading(text, "text/plain", counted(text.rstrip().count("\n") + 1, "line"))
    if not guessed:
        return reading
    guess = f"It is not Unicode, and was read as {guessed}. If letters look wrong, save it as UTF-8."
    return replace(reading, notes=(guess, *reading.notes))


def _as_workbook(content: bytes) -> Reading:
    try:
        text, notes = workbooks.convert(content, config.CHAT_ATTACHMENT_MAX_BYTES)
    except workbooks.Unreadable as error:
        raise Problem(str(error)) from None
    tables = {name: read_table(sheet, ",") for name, sheet in workbooks.sheets_in(text).items()}
    if len(tables) == 1:
        [table] = tables.values()
        return Reading(text, WORKBOOK, table.summary, (*notes, *table.notes))
    for name, table in tables.items():
        notes.append(" ".join([f"Sheet {name} has {table.summary}: {', '.join(table.columns)[:300]}.", *table.notes]))
    rows = counted(sum(table.count for table in tables.values()), "row")
    return Reading(text, WORKBOOK, f"{len(tables)} sheets, {rows}", tuple(notes))


def _decoded(content: bytes) -> tuple[str, str]:
    """Give the text with plain line feeds, and the name of its encoding if that is a guess."""
    for start, advice in _NOT_TEXT.items():
        if content.startswith(start):
            raise Problem(f"it is {advice}.")
    try:
        text, guessed = decode(content)
    except UnicodeError as error:
        place = f" (byte {error.start + 1:,})" if isinstance(error, UnicodeDecodeError) else ""
        raise Problem(f"it is not text in one encoding{place}. Save it as UTF-8.") from None
    text = re.sub(r"\r+\n?" if "\r\r\n" in text else r"\r\n?", "\n", text).lstrip("\ufeff").rstrip("\0\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Problem(f"it is not text: line {line:,} has a NUL byte. Remove that, or attach a CSV, JSON or text file.")
    if not text.strip():
        raise Problem("it is empty.")
    return text, guessed


def _unfenced(text: str) -> str:
    """Remove the Markdown fence that text saved from a chat or a wiki may have. Lines keep their numbers."""
    opening, rest = re.match(r"\s*```\w*\n", text), text.rstrip()
    inside = rest[opening.end() : -3] if opening and rest.endswith("\n```") else ""
    return "\n" * opening[0].count("\n") + inside if opening and inside.strip() else text


def _as_json(text: str) -> Reading:
    values = _json_values(text)
    if len(values) > 1:
        return Reading(text, _JSON_LINES, f"{len(values):,} JSON values in a row")
    summary = f"JSON, {counted(len(values[0]), 'item')}" if isinstance(values[0], list) else "JSON"
    return Reading(text, _JSON, summary)


def _json_values(text: str) -> list[Any]:
    """Read one value, or one after another: tools write either under any of JSON's suffixes."""
    decoder, values, not_space = json.JSONDecoder(), [], re.compile(r"\S")
    position = 0
    try:
        while start := not_space.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        place = f" at line {error.lineno:,}, column {error.colno:,}" if isinstance(error, json.JSONDecodeError) else ""
        raise Problem(f"it is not valid JSON{place}. Mend it, or attach the file as .txt.") from None
    return values


# Any stored file as a table, for the model to page and filter.


def as_table(text: str, media_type: str) -> Table:
    """Read a file, or one sheet of a workbook. Text, and JSON that is no list of records, have a row for each line."""
    if media_type in (_CSV, WORKBOOK):
        return read_table(text, "," if media_type == WORKBOOK else "")
    if media_type in (_JSON, _JSON_LINES):
        values = _json_values(text)
        whole = values[0] if len(values) == 1 else values
        if table := _records_table(whole):
            return table
        text = json.dumps(whole, indent=1, ensure_ascii=False)
    return _lines_table(text)


def _records_table(value: Any) -> Table | None:
    """Make a table of a list, or of the one list in an object such as `{"findings": [...]}`."""
    lists = [key for key, item in value.items() if isinstance(item, list)] if isinstance(value, dict) else []
    notes = []
    if len(lists) == 1:
        rest = json.dumps({key: item for key, item in value.items() if key not in lists}, ensure_ascii=False)
        if len(rest) > _LINE_CHARS:
            return None
        value, notes = value[lists[0]], [f"The rows are the items of {lists[0][:100]}. The rest is {rest}."]
    if not isinstance(value, list):
        return None
    records = [dict(_fields(item)) if isinstance(item, dict) else {"value": _cell(item)} for item in value]
    columns = list(dict.fromkeys(key for record in records for key in record))
    # A few records that each hold a long list, as in Trivy's report, would hide what is in those lists.
    is_nested = any(len(cell) > 10 * _LINE_CHARS for record in records for cell in record.values())
    if is_nested or not 0 < len(columns) <= _MAX_JSON_COLUMNS:
        return None
    return Table(columns, len(records), lambda: ([it.get(key, "") for key in columns] for it in records), tuple(notes))


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict) and value and prefix.count(".") < 4:
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield prefix + key, _cell(value)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _lines_table(text: str) -> Table:
    def rows() -> Iterator[list[str]]:
        for number, line in enumerate(text.split("\n"), 1):
            # A long line is parted at spaces, so that a search for a word still finds it.
            for piece in re.findall(rf".{{1,{_LINE_CHARS}}}(?:\s|$)|.{{1,{_LINE_CHARS}}}", line.strip()):
                yield [str(number), piece]

    return Table(["line", "text"], sum(1 for _ in rows()), rows)
