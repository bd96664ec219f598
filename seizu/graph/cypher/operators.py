"""The operators that take the values of all their operands: arithmetic, comparisons, `=~`, and reading into a value."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from seizu.graph.backend import QueryError
from seizu.graph.cypher.graph_file import Node, Relationship
from seizu.graph.cypher.syntax import Unsupported
from seizu.graph.cypher.temporal import Duration, Temporal, quotient, remainder
from seizu.graph.cypher.values import ALIKE, NUMBERS, Point, checked, compare, equals, mismatch, text_of, type_of


def _cannot(verb: str, left: Any, right: Any) -> QueryError:
    return QueryError(f"Type mismatch: cannot {verb} {type_of(left)} and {type_of(right)}.")


def _are_numbers(left: Any, right: Any) -> bool:
    return type(left) in NUMBERS and type(right) in NUMBERS


def _fitting(number: float) -> float:
    return checked(number) if type(number) is int else number


def add(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return None
    if _are_numbers(left, right):
        return _fitting(left + right)
    match left, right:
        case (list(), _) | (_, list()):
            return (left if type(left) is list else [left]) + (right if type(right) is list else [right])
        case (str(), str() | int() | float() | Temporal() | Duration() | Point()) | (int() | float(), str()):
            return text_of(left) + text_of(right)
        case (Temporal() | Duration() | Point(), str()):
            return text_of(left) + right
        case (Temporal() | Duration(), Duration()):
            return left.plus(right)
        case (Duration(), Temporal()):
            return right.plus(left)
    raise _cannot("add", left, right)


def _concatenate(left: Any, right: Any) -> Any:
    types = {type(value) for value in (left, right) if value is not None}
    if not (types <= {str} or types <= {list}):
        raise _cannot("concatenate", left, right)
    return add(left, right)


def _subtract(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return None
    if _are_numbers(left, right):
        return _fitting(left - right)
    if type(left) in (Temporal, Duration) and type(right) is Duration:
        return left.plus(right.times(-1))
    raise _cannot("subtract", left, right)


def _multiply(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return None
    if _are_numbers(left, right):
        return _fitting(left * right)
    for duration, factor in ((left, right), (right, left)):
        if type(duration) is Duration and type(factor) in NUMBERS:
            return duration.times(factor)
    raise _cannot("multiply", left, right)


def _divide(left: Any, right: Any) -> Any:
    if type(right) is int and right == 0 and type(left) is float:
        raise Unsupported("dividing a float by the integer 0", "Test the divisor with CASE first.")
    if type(right) is int and right == 0:
        raise QueryError("/ by zero")
    if left is None or right is None:
        return None
    if type(left) is int and type(right) is int:
        if (left, right) == (-(2**63), -1):
            raise Unsupported("dividing the smallest integer by -1", "Use toFloat() first.")
        return quotient(left, right)
    if _are_numbers(left, right):
        return left / right if right else left * math.copysign(math.inf, right)
    if type(left) is Duration and type(right) in NUMBERS and right:
        return left.divided(right)
    raise _cannot("divide", left, right)


def _modulo(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return None
    if not _are_numbers(left, right):
        raise _cannot("take the remainder of", left, right)
    if type(left) is int and type(right) is int:
        if not right:
            raise QueryError("/ by zero")
        return remainder(left, right)
    return math.fmod(left, right) if right and math.isfinite(left) else math.nan


def _power(base: Any, exponent: Any) -> Any:
    if base is None or exponent is None:
        return None
    if not _are_numbers(base, exponent):
        raise _cannot("take the power of", base, exponent)
    if abs(base) == 1 and not math.isfinite(exponent):
        return math.nan
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base) if float(exponent) % 2 == 1 else math.inf


def _comparison(results: dict[int, bool | None]) -> Callable[[Any, Any], bool | None]:
    return lambda left, right: None if (order := compare(left, right)) is None else results.get(order, False)


def _differs(left: Any, right: Any) -> bool | None:
    return None if (same := equals(left, right)) is None else not same


def _is_in(item: Any, items: Any) -> bool | None:
    if items is None:
        return None
    if type(items) is not list:
        items = [items]
    if type(item) is str and item in items:
        return True
    result: bool | None = False
    for other in items:
        if same := equals(item, other):
            return True
        if same is None:
            result = None
    return result


def _text_test(test: Callable[[str, str], bool]) -> Callable[[Any, Any], bool | None]:
    return lambda left, right: test(left, right) if type(left) is str and type(right) is str else None


def _matches(text: Any, regex: Any) -> bool | None:
    if type(text) is not str or regex is None:
        return None
    if type(regex) is not str:
        raise mismatch("=~", "STRING", regex)
    return _java_regex(regex).fullmatch(text) is not None


def read_property(subject: Any, key: str) -> Any:
    kind = type(subject)
    if kind is Node or kind is Relationship:
        return subject.properties.get(key)
    if kind is dict:
        return subject.get(key)
    if kind is Temporal or kind is Duration:
        return subject.component(key)
    if kind is Point:
        axes = dict(zip("xyz", subject.coordinates, strict=False)) | subject.axes
        if key.lower() not in axes:
            raise Unsupported(f"the field {key[:80]} of this point", f"Read {', '.join(axes)}.")
        return axes[key.lower()]
    if subject is None:
        return None
    instead = " For a date in text, write datetime(text) first." if kind is str else ""
    raise QueryError(f"Type mismatch: .{key[:80]} expected a map but was {type_of(subject)}.{instead}")


def _index(subject: Any, index: Any) -> Any:
    if subject is None or index is None:
        return None
    if type(subject) is list:
        if type(index) is not int:
            raise mismatch("a list's index", "INTEGER", index)
        if not -(2**31) <= index < 2**31:
            raise Unsupported("a list's index beyond 32 bits", "Use a smaller one.")
        return subject[index] if -len(subject) <= index < len(subject) else None
    if type(subject) not in (dict, Node, Relationship):
        raise mismatch("[]", "a list or a map", subject)
    if type(index) is not str:
        raise mismatch("a map's key", "STRING", index)
    return read_property(subject, index)


def _slice(items: Any, first: Any, last: Any) -> Any:
    if items is None or first is None or last is None:
        return None
    for bound in (first, last):
        if type(bound) is not int or not -(2**31) <= bound < 2**31:
            raise Unsupported("a slice whose bounds are not integers of 32 bits", "Use toInteger().")
    return (items if type(items) is list else [items])[first:last]


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "%": _modulo,
    "^": _power,
    "||": _concatenate,
    "POSITIVE": lambda value: value,
    "NEGATIVE": lambda value: _subtract(0, value),
    "INDEX": _index,
    "SLICE": _slice,
}
TESTS: dict[str, Callable[..., bool | None]] = {
    "=": equals,
    "<>": _differs,
    "IN": _is_in,
    "=~": _matches,
    "<": _comparison({-1: True, ALIKE: None}),
    "<=": _comparison({-1: True, 0: True, ALIKE: True}),
    ">": _comparison({1: True, ALIKE: None}),
    ">=": _comparison({1: True, 0: True, ALIKE: True}),
    "STARTS WITH": _text_test(str.startswith),
    "ENDS WITH": _text_test(str.endswith),
    "CONTAINS": _text_test(str.__contains__),
    "IS NULL": lambda value: value is None,
    "IS NOT NULL": lambda value: value is not None,
}

# Neo4j refuses a query in which an operand is known beforehand to be of another type than these.
OPERAND_TYPES: dict[str, list[tuple[type, ...]]] = {
    "-": [(*NUMBERS, Temporal, Duration), (*NUMBERS, Duration)],
    "*": [(*NUMBERS, Duration)] * 2,
    "/": [(*NUMBERS, Duration), NUMBERS],
    **dict.fromkeys(("%", "^", "NEGATIVE", "POSITIVE"), [NUMBERS] * 2),
    "||": [(str, list)] * 2,
    "=~": [(str,)] * 2,
    "IN": [(), (list,)],
    "SLICE": [(list,)],
}
ADDED_TO: dict[type, tuple[type, ...]] = {
    **dict.fromkeys((str, int, float), (str, int, float)),
    Temporal: (Duration,),
    Duration: (Duration, Temporal),
}


# Regular expressions. `=~` takes Java's, which are translated into Python's. What has no exact equal is refused.

_PIECE = re.compile(
    r"""
    \\Q(?P<quoted>.*?)(?:\\E|\Z)
    |\(\?(?P<on>[a-zA-Z]*)(?:-(?P<off>[a-zA-Z]+))?(?P<scope>[:)])
    |\(\?<(?P<named>[a-zA-Z][a-zA-Z0-9]*)>
    |(?P<opener>\((?:\?(?:[=!>]|<[=!]))?)
    |(?P<repeat>(?:[*+?]|\{\d+(?:,\d*)?\})[?+]?)
    |\[(?P<negated>\^?)(?P<members>\]?(?>(?:[^\]\\]|\\.)*))\]
    |(?P<other>\\[pP]\{\w+\}|\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\[1-9]\d?|\\.|.)
    """,
    re.VERBOSE | re.DOTALL,
)
_MEMBER = re.compile(r"\\p\{\w+\}|\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\.|&&|.", re.DOTALL)
_SAME_ESCAPE = re.compile(r"\\(?:[dDwWsStnrfa]|x[0-9a-fA-F]{2}|u(?![dD][89a-fA-F])[0-9a-fA-F]{4})")
_LINE_ENDS = r"\n\r\x85\u2028\u2029"
_END = r"(?=(?:\r\n|(?<!\r)\n|[\r\x85\u2028\u2029])?\Z)"
_ANCHORS = {"^": r"\A", r"\A": r"\A", "$": _END, r"\Z": _END, r"\z": r"\Z", r"\b": r"(?u:\b)", r"\B": r"(?!(?u:\b))"}
_CLASSES = {
    r"\p{Alpha}": "a-zA-Z",
    r"\p{Digit}": "0-9",
    r"\p{Alnum}": "a-zA-Z0-9",
    r"\p{XDigit}": "0-9a-fA-F",
    r"\p{Lower}": "a-z",
    r"\p{Upper}": "A-Z",
    r"\p{Space}": r"\s",
    r"\p{Punct}": r"!-/:-@\[-`{-~",
}


def _lacking(piece: str) -> Unsupported:
    instead = r"Use plain classes such as [a-z], \d, \w and \s, groups, look-ahead, and the flags (?i) and (?s)."
    return Unsupported(f"{piece[:40]} in a regular expression", instead)


@lru_cache(maxsize=256)
def _java_regex(source: str) -> re.Pattern[str]:
    # Python takes flags only at the start or around a group, so each piece is given its own.
    pieces, flags, can_repeat = [], [frozenset[str]()], False
    for piece in _PIECE.finditer(source):
        if piece["scope"]:
            if set(piece["on"] + (piece["off"] or "")) - set("is"):
                raise _lacking(piece[0])
            changed = flags[-1].union(piece["on"]).difference(piece["off"] or "")
            if piece["scope"] == ":":
                flags.append(changed)
                pieces.append("(?:")
            else:
                flags[-1] = changed
        elif piece["named"] or piece["opener"]:
            flags.append(flags[-1])
            pieces.append(piece["opener"] or "(")
        elif piece["repeat"]:
            if not can_repeat:
                raise QueryError(
                    f"Invalid Regex: {piece[0]} repeats nothing in '{source[:80]}'. For any text, write .*"
                )
            pieces.append(piece[0])
        elif piece[0] in (")", "|"):
            if piece[0] == ")" and len(flags) > 1:
                flags.pop()
            pieces.append(piece[0])
        elif piece["quoted"] is not None:
            pieces += [_cased(re.escape(character), flags[-1]) for character in piece["quoted"]]
        else:
            pieces.append(_cased(_atom(piece, flags[-1]), flags[-1]))
        can_repeat = not (piece["scope"] or piece["named"] or piece["opener"] or piece["repeat"] or piece[0] == "|")
    try:
        return re.compile("".join(pieces), re.ASCII)
    except (re.error, OverflowError) as error:
        if "look-behind" in str(error):
            raise _lacking("a look-behind of varying length") from None
        raise QueryError(f"Invalid Regex: {getattr(error, 'msg', error)} in '{source[:80]}'.") from None


def _cased(atom: str, flags: frozenset[str]) -> str:
    return f"(?i:{atom})" if "i" in flags else f"(?:{atom})"


def _atom(piece: re.Match[str], flags: frozenset[str]) -> str:
    text = piece[0]
    if piece["members"]:
        members = _MEMBER.findall(piece["members"])
        if "--" in piece["members"]:
            raise _lacking("-- within [ ]")
        return f"[{piece['negated']}{''.join('-' if it == '-' else _character(it) for it in members)}]"
    if text == ".":
        return "(?s:.)" if "s" in flags else f"[^{_LINE_ENDS}]"
    if text in ("[", "{", "\\") or piece["members"] is not None:
        raise QueryError(f"Invalid Regex: a stray {text} in '{piece.string[:80]}'. Put a backslash before it.")
    if re.fullmatch(r"\\[1-9]", text):
        return text
    return _ANCHORS.get(text) or f"[{_character(text)}]"


def _character(text: str) -> str:
    """Translate a character, or an escape that stands for some, as it is written within [ ]."""
    if text in _CLASSES or _SAME_ESCAPE.fullmatch(text):
        return _CLASSES.get(text, text)
    if text in ("[", "&&") or (len(text) > 1 and text[1].isalnum()):
        raise _lacking(text if text.startswith("\\") else f"{text} within [ ]")
    return re.escape(text[-1])
