"""Splitting Cypher into tokens, and writing names and values as Cypher.

This is the one lexer, shared by the validator, the warnings and the embedded engine. It knows no grammar, so it accepts
any syntax that Neo4j does. The engine's process imports it, and so it must not import the settings.
"""

import re
from dataclasses import dataclass
from typing import Literal

from seizu.core.storable import storable_text

Kind = Literal["word", "quoted", "string", "number", "symbol", "end"]

# Where a name ends must be where Neo4j ends it, or the tail of `a$` or `x€with` would be read as a token of its own.
# So a name takes in everything but spaces, ASCII punctuation and the Unicode dashes and arrowheads of patterns.
_LETTER = r"[^\s!-#%-/:-@\[-^`{-~\u2010-\u2015\u27e8\u27e9\u3008\u3009\ufe58\ufe63-\ufe65\uff0d\uff1c\uff1e]"
_TOKEN = re.compile(
    rf"""
    (?P<space>[^\S\x85]+|//[^\r\n]*|/\*.*?\*/)
    |(?P<string>'(?>(?:[^'\\]++|\\.)*)'|"(?>(?:[^"\\]++|\\.)*)")
    |(?P<quoted>`(?>(?:[^`]++|``)*)`)
    |(?P<number>(?:0[xX][0-9a-fA-F_]++|0o[0-7_]++
        |[0-9][0-9_]*+(?>(?:\.[0-9_]++)?)(?>(?:[eE][+-]?[0-9_]++)?))(?!{_LETTER}))
    |(?P<word>(?!\$){_LETTER}+)
    |(?P<unclosed>['"`]|/\*)
    |(?P<symbol>\.\.|.)
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\\\|\\u+([0-9a-fA-F]{4})")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
_UNCLOSED = {"'": "A string", '"': "A string", "`": "A name in backticks", "/*": "A comment"}


class Unreadable(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Token:
    kind: Kind
    text: str
    start: int = 0

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def keyword(self) -> str:
        return self.text.upper() if self.kind == "word" else ""

    @property
    def symbol(self) -> str:
        return self.text if self.kind == "symbol" else ""

    @property
    def name(self) -> str:
        """The identifier that this token spells, or nothing."""
        if self.kind == "quoted":
            return self.text[1:-1].replace("``", "`")
        return self.text if self.kind == "word" else ""

    @property
    def string(self) -> str:
        """The text that a string literal stands for."""
        return re.sub(r"\\(.)", lambda escape: _CONTROLS.get(escape[1], escape[1]), self.text[1:-1])


class Tokens(list[Token]):
    def at(self, index: int) -> Token:
        return self[index] if 0 <= index < len(self) else Token("end", "")

    def follows(self, index: int, *words: str) -> bool:
        """Say whether these keywords and symbols come right after the token at `index`."""
        return all(self.at(place).text.upper() == word for place, word in enumerate(words, index + 1))

    def parameter_names(self) -> list[str]:
        after = (self.at(index + 1) for index, token in enumerate(self) if token.symbol == "$")
        return list(dict.fromkeys(it.name or it.text for it in after if it.name or it.kind == "number"))


def tokenize(query: str) -> Tokens:
    tokens = Tokens()
    for match in _TOKEN.finditer(query):
        kind, text = match.lastgroup, match.group()
        if kind == "unclosed":
            raise Unreadable(f"{_UNCLOSED[text]} that opens on line {_line_of(match)} is never closed.")
        if kind in ("word", "symbol") and not text.isprintable():
            # Engines differ on whether these part two words or join them.
            code = next(ord(character) for character in text if not character.isprintable())
            raise Unreadable(f"Line {_line_of(match)} has the invisible character U+{code:04X}. Take it out.")
        if kind != "space":
            tokens.append(Token(kind, text, match.start()))  # type: ignore[arg-type]
    return tokens


def _line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def decode_escapes(query: str) -> str:
    r"""Replace `\uXXXX` wherever it stands, as Neo4j does before it reads a query."""
    return storable_text(_ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else match[0], query))


def quoted(name: str) -> str:
    """Write a label, type or key as Cypher, whatever it holds."""
    if name.isascii() and name.isidentifier():
        return name
    return "`" + name.replace("\\u0060", "`").replace("`", "``") + "`"


def literal(value: object) -> str:
    """Write a value as Cypher for a message. Long text is cut."""
    if not isinstance(value, str):
        return str(value).lower()
    text = value[:120].replace("\\", "\\\\").replace("'", "\\'")
    return f"'{text}…'" if len(value) > 120 else f"'{text}'"
