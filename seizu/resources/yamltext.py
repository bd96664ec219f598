"""YAML in and out. What is read remembers its lines, and is never guessed at.

Only `true`, `false`, `null` and plain decimal numbers are more than text. So an account id that starts with 0, a
date and the country `NO` stay as they were typed, where YAML 1.1 would make them an octal, a timestamp and false.
"""

import re
from pathlib import Path as FilePath
from typing import Any

import yaml
from yaml.composer import Composer

from seizu.config.textfiles import read_text
from seizu.core.errors import Problem
from seizu.resources.spec import Path

MAX_CHARS = 10_000_000
MAX_VALUES = 500_000
MAX_DEPTH = 32

_TAG = "tag:yaml.org,2002:"
_PLAIN_TYPES = {
    "null": r"|~|null|Null|NULL",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9](_?[0-9]){0,18})",
    "float": r"-?(0|[1-9][0-9]{0,17})\.[0-9]+([eE][-+][0-9]{1,3})?",
}
_STANDARD_TAGS = {_TAG + name for name in (*_PLAIN_TYPES, "str", "map", "seq")}
_USUAL_MISTAKES = {
    "```": "Remove the ``` lines around it.",
    " *\t": "Indent with spaces, not tabs.",
    r"[ -]*([\w-]+:)?\xa0": "It has a no-break space, as text copied from a web page does. Type a plain one.",
}


class BadYaml(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


class _Map(dict[str, Any]):
    lines: dict[str | int, int]


class _List(list[Any]):
    lines: dict[str | int, int]


def read_yaml_file(file: FilePath, max_bytes: int, advice: str) -> Any:
    """Read an operator's file, naming it in any refusal. `advice` says what to do about one that is too large."""
    return from_named_yaml(str(file), read_at_most(file, max_bytes, advice))


def read_at_most(file: FilePath, max_bytes: int, advice: str) -> str:
    if file.is_file() and file.stat().st_size > max_bytes:
        raise Problem(f"{file} is larger than the limit of {max_bytes:,} bytes. {advice}")
    return read_text(file)


def from_named_yaml(file: str, text: str) -> Any:
    try:
        return from_yaml(text)
    except BadYaml as error:
        raise Problem(f"{file}, {error}") from None


def line_of(document: Any, path: Path) -> int:
    """Return the line of the value at `path`, or of the nearest thing around it that is there."""
    line = 1
    for step in path:
        if step not in getattr(document, "lines", ()):
            break
        line, document = document.lines[step], document[step]
    return line


def _line(marked: Any) -> int:
    return int(marked.start_mark.line) + 1


class _BoundedComposer(Composer):
    """Limits depth and size, counting what each alias stands for as if it were written out."""

    def __init__(self) -> None:
        Composer.__init__(self)
        self._sizes: dict[str, tuple[int, int]] = {}
        self._depth = self._values = self._chars = 0

    def compose_node(self: Any, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._sizes:
                raise BadYaml(_line(event), f"*{event.anchor} needs a finished &{event.anchor} before it.")
            self._count(event, *self._sizes[event.anchor])
            return super().compose_node(parent, index)
        if self._depth > MAX_DEPTH:
            raise BadYaml(_line(event), f"This is nested more than {MAX_DEPTH} levels deep.")
        if event.tag and event.tag not in _STANDARD_TAGS:
            raise BadYaml(_line(event), f"The tag {event.tag[:80]} is not supported. Put text with a ! in quotes.")

        self.anchors.pop(event.anchor, None)  # YAML lets an anchor be used again, and PyYAML does not.
        self._sizes.pop(event.anchor, None)
        values, chars = self._values, self._chars
        self._count(event, 1, len(getattr(event, "value", "")))
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._sizes[event.anchor] = (self._values - values, self._chars - chars)
        if event.tag and not (event.tag == f"{_TAG}str" and isinstance(node, yaml.ScalarNode)):
            node.tag = self.resolve(type(node), node.value, (True, False))  # So `!!int 010` is no octal either.
        return node

    def _count(self, event: Any, values: int, chars: int) -> None:
        self._values, self._chars = self._values + values, self._chars + chars
        if self._values > MAX_VALUES or self._chars > MAX_CHARS:
            limit = f"{MAX_VALUES:,} values or {MAX_CHARS:,} characters"
            raise BadYaml(_line(event), f"With its aliases written out, this is over the limit of {limit}.")


_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_BoundedComposer, _SafeLoader):  # type: ignore[misc]
    yaml_implicit_resolvers = {
        None: [(_TAG + name, re.compile(rf"({pattern})\Z")) for name, pattern in _PLAIN_TYPES.items()]
    }

    def __init__(self, text: str) -> None:
        _SafeLoader.__init__(self, text)
        _BoundedComposer.__init__(self)

    def construct_list(self, node: yaml.SequenceNode) -> _List:
        items = _List(self.construct_sequence(node))
        items.lines = dict(enumerate(map(_line, node.value)))
        return items

    def construct_map(self, node: yaml.MappingNode) -> _Map:
        own, merged = _Map(), []
        own.lines = {}
        for key_node, value_node in node.value:
            key, value, line = key_node.value, self.construct_object(value_node), _line(key_node)
            if not isinstance(key, str):
                raise BadYaml(line, "A key must be text. Put text that starts with { or [ in quotes.")
            if key == "<<" and not key_node.style:
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(other, _Map) for other in merged):
                    raise BadYaml(line, "<< takes a map, or a list of maps.")
            elif key in own:
                raise BadYaml(line, f"{key[:80]} is also on line {own.lines[key]}. Remove or rename one.")
            else:
                own[key], own.lines[key] = value, line
        for other in merged:
            for key in other:
                if key not in own:
                    own[key], own.lines[key] = other[key], other.lines[key]
        return own


_Loader.add_constructor(f"{_TAG}seq", _Loader.construct_list)
_Loader.add_constructor(f"{_TAG}map", _Loader.construct_map)


def from_yaml(text: str) -> Any:
    try:
        loader, document = _Loader(text), None
        while loader.check_node():
            node = loader.get_node()
            if (value := loader.construct_document(node)) is not None:
                if document is not None:
                    raise BadYaml(_line(node), "A second document starts here. Remove the --- before it.")
                document = value
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(text, error) from None
    except yaml.reader.ReaderError as error:
        character = chr(error.character) if error.character >= 0 else "\0"
        line = text.count("\n", 0, max(text.find(character), 0)) + 1
        raise BadYaml(line, f"YAML does not allow the character U+{ord(character):04X}. Remove it.") from None
    return document


def _syntax_error(text: str, error: yaml.MarkedYAMLError) -> BadYaml:
    line = error.problem_mark.line if error.problem_mark else 0
    # The parser often notices a mistake only on the line after it.
    for number, written in list(enumerate(text.split("\n")[: line + 1]))[:-3:-1]:
        for pattern, fix in _USUAL_MISTAKES.items():
            if re.match(pattern, written):
                return BadYaml(number + 1, f"This is not valid YAML. {fix}")
    begun = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
    fix = "Check the indentation, and quote text with : or #."
    return BadYaml(line + 1, f"This is not valid YAML: {error.problem}{begun}. {fix}")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Outside double quotes, a reader turns YAML's other line breaks into plain ones or spaces.
        style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
        return self.represent_scalar(f"{_TAG}str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(value: Any, *, sort_keys: bool = False) -> str:
    """Write YAML. Text of several lines keeps them, so that a change to one line of a query shows as one line."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=sort_keys, allow_unicode=True, width=2**20)
