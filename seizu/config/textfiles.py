"""Reading text: bytes in an unknown encoding, an operator's file, and `.env`."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet
from dotenv.parser import Binding, parse_stream

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# What Windows, Macs and DOS save. Hebrew's cp1255 is left out, because it wins over cp1252 on short French text.
LEGACY = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1256", "mac-roman", "cp850"),
    *("cp932", "gb18030", "big5hkscs", "cp949"),
)
_HEAD_BYTES = 2**16
_NAME = re.compile(r"[\w.-]+", re.ASCII)
_IN_CURLY_QUOTES = re.compile("[\u2018\u201c\u201e].*[\u2019\u201c\u201d]")


class UnreadableText(Exception):
    pass


def encoding_of(content: bytes, legacy: Sequence[str] = ()) -> str:
    """Name the content's encoding: a Unicode one, or one of `legacy`. What does not look like text is called UTF-8."""
    found = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=[*_UNICODE, *legacy],
        no_match_encoding=legacy[0] if legacy else "utf-8",
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def decode(content: bytes, legacy: Sequence[str] = LEGACY, errors: str = "strict") -> tuple[str, str]:
    """Return the text, and the name of its encoding if that is a guess. Raises `UnicodeError`."""
    encoding = encoding_of(content, legacy)
    return content.decode(encoding, errors), "" if encoding in _UNICODE or content.isascii() else encoding


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open an operator's file. It must be Unicode: a wrong guess would change a password or a query's value."""
    try:
        with path.open("rb") as raw:
            encoding = encoding_of(raw.read(_HEAD_BYTES))
        with path.open(encoding=encoding) as text:
            yield text
    except OSError as error:
        raise UnreadableText(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise UnreadableText(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None


def read_text(path: Path) -> str:
    with open_text(path) as text:
        return text.read()


def load_env_file(path: Path) -> None:
    """Copy the file into the environment, where providers look for keys too. A variable that has a value wins."""
    if not path.is_file():
        return
    for name, value in _values_in(path).items():
        try:
            os.environ[name] = os.environ.get(name) or value
        except ValueError:
            raise UnreadableText(f"{path}: {name} holds a NUL, or a character outside the locale (set LANG).") from None


def _values_in(path: Path) -> dict[str, str]:
    """Parse the file and name any bad line, which `dotenv_values` would skip."""
    values = {}
    # Files that were joined end to end keep their byte order marks.
    for binding in parse_stream(io.StringIO(read_text(path).replace("\ufeff", ""))):
        if fault := _fault_in(binding):
            statement = binding.original.string  # It starts with the blank lines before it.
            line = binding.original.line + statement[: -len(statement.lstrip())].count("\n")
            raise UnreadableText(f"{path}, line {line}: {fault}")
        if binding.key and binding.value:
            values[binding.key] = binding.value
    return values


def _fault_in(binding: Binding) -> str:
    if binding.error or (binding.key and binding.value is None):
        return "expected NAME=value, with any quotes closed."
    if binding.key and not _NAME.fullmatch(binding.key):
        return f"expected NAME=value, and {binding.key!a} is not a name."
    if _IN_CURLY_QUOTES.fullmatch(binding.original.string.partition("=")[2].strip()):
        return "the value is in curly quotes. Use straight ones."
    return ""
