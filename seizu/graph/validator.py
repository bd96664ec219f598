"""Deciding from its text alone that a query only reads the graph.

Cypher reserves no words, so `set` may be a label, a key or a variable. A word is taken for a clause unless the
tokens around it prove that it is a name. Read transactions stand behind this check, but they do not stop
`LOAD CSV`, `USE`, `SHOW` or a procedure that calls out.

It reads tokens, and not the embedded engine's syntax tree: safety must not rest on a parser that differs from Neo4j's.
"""

import enum
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from seizu.config import config
from seizu.graph.tokens import Token, Tokens, Unreadable, decode_escapes, tokenize

MAX_QUERY_CHARS = 100_000

SCHEMA_PROCEDURES = frozenset(
    {"db.labels", "db.relationshiptypes", "db.propertykeys"}
    | {"db.schema.visualization", "db.schema.nodetypeproperties", "db.schema.reltypeproperties"}
)
BUILT_IN_FUNCTIONS = frozenset(
    {
        f"{kind}.{function}"
        for kind in ("date", "datetime", "localdatetime", "localtime", "time")
        for function in ("realtime", "statement", "transaction", "truncate")
    }
    | {"datetime.fromepoch", "datetime.fromepochmillis", "point.distance", "point.withinbbox"}
    | {"duration.between", "duration.indays", "duration.inmonths", "duration.inseconds"}
    | {"vector.similarity.cosine", "vector.similarity.euclidean"}
    # Cypher 25's
    | {f"coll.{name}" for name in ("distinct", "flatten", "indexof", "insert", "max", "min", "remove", "sort")}
    | {"string.indexof", "string.join", "string.regexreplace"}
)

_WRITES = {"CREATE", "INSERT", "MERGE", "SET", "REMOVE", "DELETE", "DETACH", "NODETACH", "FOREACH", "DROP"}
_REFUSED = {word: f"{word} changes the graph, and Seizu only reads it." for word in _WRITES} | {
    "USE": "USE is not allowed: queries run on the configured database.",
    "SHOW": "SHOW is not allowed. Use the schema to see what the graph holds.",
    "TERMINATE": "TERMINATE is not allowed: it is an administration command.",
}
_OPENERS = {
    *("MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "CALL", "FINISH", "ORDER", "SKIP", "OFFSET", "LIMIT"),
    *("LET", "WHEN", "FILTER", "FOR", "{"),  # Cypher 25's
}
_BEFORE_OPERAND = {
    *("MATCH", "WITH", "UNWIND", "RETURN", "WHERE", "YIELD", "BY", "SKIP", "LIMIT", "OFFSET", "FILTER", "LET"),
    *("AND", "OR", "XOR", "IN", "IS", "CONTAINS", "WHEN", "ON", "INDEX", "SCAN", "SEEK"),
}
_AFTER_OPERAND = _BEFORE_OPERAND | {"AS", "THEN", "ELSE", "END", "ORDER", "UNION", "STARTS", "ENDS", "ASC", "DESC"}
_PREFIXES = {"NOT", "DISTINCT", "CASE"}
_BRACKETS = {"(": ")", "[": "]", "{": "}"}


class _Slot(enum.Enum):
    """What may stand at a position, judging by what came before."""

    NAME = enum.auto()
    OPERAND = enum.auto()
    CLAUSE = enum.auto()
    EITHER = enum.auto()  # After `*`, say: a factor follows in `2 * x`, a clause in `WITH * MATCH`.


def refusals(query: str) -> list[str]:
    """List every reason to refuse the query. With none, it may run."""
    if len(query) > MAX_QUERY_CHARS:
        return [f"The query is longer than the limit of {MAX_QUERY_CHARS:,} characters."]
    decoded = decode_escapes(query)
    try:
        tokens = tokenize(decoded)
        tokenize(query)
    except Unreadable as error:
        return [str(error)]
    found = [*_forbidden(tokens)]
    # Engines differ on where escapes count and on what ends a comment, so every reading must be harmless.
    for reading in dict.fromkeys([query, decode_escapes(decoded), query.replace("\r", " ")]):
        if reading != decoded:
            with suppress(Unreadable):
                found.extend(_forbidden(tokenize(reading)))
    return list(dict.fromkeys(found or _malformed(tokens)))


def body_start(tokens: Tokens) -> int:
    """Find the first token after `EXPLAIN`, `PROFILE` and `CYPHER 5 option=value`."""
    index = 0
    while (word := tokens.at(index).keyword) in ("EXPLAIN", "PROFILE", "CYPHER"):
        index += 1
        if word == "CYPHER":
            if tokens.at(index).kind == "number":
                index += 1
            while tokens.at(index + 1).symbol == "=":
                index += 3
    return index


def _forbidden(tokens: Tokens) -> Iterator[str]:
    slot, variables, start, procedure_at = _Slot.CLAUSE, set[str](), body_start(tokens), -1
    for index, token in enumerate(tokens):
        word, following = token.keyword, tokens.at(index + 1)
        if token.symbol == ";" and following.kind != "end":
            yield "Send one statement at a time."
        elif (word, following.keyword) == ("LOAD", "CSV"):
            yield "LOAD CSV is not allowed: it reads files and addresses outside the graph."
        elif word == "IN" and tokens.at(index - 1).symbol == "}" and _opens_transactions(tokens, index + 1):
            yield "CALL ... IN TRANSACTIONS is for writes, and Seizu only reads the graph."
        elif (word in _REFUSED or word == "CALL") and not _is_name(tokens, index, slot, variables):
            procedure_at = index + 1
            yield from _check_procedure(tokens, procedure_at) if word == "CALL" else [_REFUSED[word]]
        elif token.name and not _continues_name(tokens, index) and index != procedure_at:
            yield from _check_function(tokens, index)
        if token.name and (slot in (_Slot.NAME, _Slot.OPERAND) or following.symbol == "="):
            variables.add(token.name.upper())
        slot = _Slot.CLAUSE if index < start else _next_slot(slot, token, tokens.at(index - 1))


def _opens_transactions(tokens: Tokens, index: int) -> bool:
    words = [tokens.at(index + ahead).keyword for ahead in range(4)]
    return words[0] == "TRANSACTIONS" or ("CONCURRENT", "TRANSACTIONS") in pairwise(words)


def _next_slot(slot: _Slot, token: Token, previous: Token) -> _Slot:
    if symbol := token.symbol:
        if symbol in (":", "$") or (symbol == "." and previous.kind != "number"):
            return _Slot.NAME
        if symbol == "!" and slot in (_Slot.NAME, _Slot.OPERAND):
            return _Slot.NAME
        if symbol in ("(", "[", ",", "=", "<", "-", "/", "^", "|", "&", "~", ".."):
            return _Slot.OPERAND
        return _Slot.EITHER if symbol in ("*", "+", ">", "!", "%", ".") else _Slot.CLAUSE
    word = token.keyword
    if slot is _Slot.NAME:
        return _Slot.CLAUSE
    if word in _PREFIXES or (slot is _Slot.EITHER and word in _AFTER_OPERAND):
        return _Slot.EITHER
    if slot is not _Slot.CLAUSE:
        return _Slot.CLAUSE
    if word == "AS":
        return _Slot.NAME
    if word in ("THEN", "ELSE"):
        return _Slot.EITHER
    return _Slot.OPERAND if word in _BEFORE_OPERAND else _Slot.CLAUSE


def _is_name(tokens: Tokens, index: int, slot: _Slot, variables: set[str]) -> bool:
    following = tokens.at(index + 1)
    if slot in (_Slot.NAME, _Slot.OPERAND) or following.symbol in (":", ",", "}"):
        return True
    if slot is _Slot.CLAUSE:
        return False
    if following.kind == "end" or following.symbol in (".", ")", "]", "=", "<", ">", "*", "/", "%", "^", "|", ";"):
        return True
    # `NOT set IN x` uses a variable, unless `in` is itself one, or is being defined as in `CREATE in = (a)`.
    is_operator = following.keyword in _AFTER_OPERAND - variables and tokens.at(index + 2).symbol not in ("=", ".")
    return is_operator and tokens[index].keyword in variables


def _continues_name(tokens: Tokens, index: int) -> bool:
    return tokens.at(index - 1).symbol == "." and bool(tokens.at(index - 2).name)


def _dotted_name(tokens: Tokens, index: int) -> tuple[str, Token]:
    """Return the name that starts at `index`, and the token after it."""
    pieces = [tokens.at(index).name]
    while tokens.at(index + 1).symbol == "." and tokens.at(index + 2).name:
        index += 2
        pieces.append(tokens[index].name)
    return ".".join(pieces), tokens.at(index + 1)


def _is_allowed(name: str, built_in: frozenset[str]) -> bool:
    name = name.lower()
    extra = [entry.lower() for entry in config.QUERY_VALIDATOR_ALLOWED_PROCEDURES]
    namespaces = tuple(entry.removesuffix("*") for entry in extra if entry.endswith((".*", ".")))
    return name in built_in or name in extra or name.startswith(namespaces)


def _check_procedure(tokens: Tokens, index: int) -> Iterator[str]:
    name, _ = _dotted_name(tokens, index)
    if tokens.at(index).symbol not in ("{", "(") and not _is_allowed(name, SCHEMA_PROCEDURES):
        yield f"The procedure {name[:80]} is not allowed. Use plain Cypher, or db.labels() and the like."


def _check_function(tokens: Tokens, index: int) -> Iterator[str]:
    name, following = _dotted_name(tokens, index)
    if "." in name and following.symbol == "(" and not _is_allowed(name, BUILT_IN_FUNCTIONS):
        yield f"The function {name[:80]} is not allowed. Use Cypher's own functions."


def _malformed(tokens: Tokens) -> Iterator[str]:
    first = tokens.at(body_start(tokens))
    if first.kind == "end":
        yield "The query is empty."
    elif first.keyword == "SELECT":
        yield "That is SQL. Write Cypher, such as MATCH (n:Label) RETURN count(n), with a label from graph__schema."
    elif (first.symbol or first.keyword) not in _OPENERS:
        yield f"A read query starts with MATCH, WITH, UNWIND, RETURN or CALL, not with {first.text[:40]}."
    elif fault := _bracket_fault(tokens) or _number_fault(tokens):
        yield fault
    elif not any(token.keyword in ("RETURN", "CALL", "FINISH") for token in tokens):
        yield "The query has no RETURN clause."


def _number_fault(tokens: Tokens) -> str:
    """Refuse a name that starts with a digit, unless it is a parameter's. Another engine may split `1SET` in two."""
    for before, token in pairwise(tokens):
        if token.kind == "word" and token.text[0].isdecimal() and before.symbol != "$":
            return f"{token.text[:40]} is neither a number nor a name. Put a space in it, or backticks around it."
    return ""


def _bracket_fault(tokens: Tokens) -> str:
    expected = []
    for token in tokens:
        if token.symbol in _BRACKETS:
            expected.append(_BRACKETS[token.symbol])
        elif token.symbol in _BRACKETS.values() and (not expected or expected.pop() != token.symbol):
            return f"The {token.symbol} at character {token.start + 1} closes nothing that is open there."
    return f"The query lacks a closing {expected[-1]}." if expected else ""
