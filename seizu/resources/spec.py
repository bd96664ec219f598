"""The fields of a resource, and errors that say where a value is wrong and how to fix it."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)

from seizu.config import CREDENTIAL_PREFIX
from seizu.core.errors import Problem
from seizu.core.storable import storable, to_json
from seizu.core.text import choose_among
from seizu.graph.tokens import decode_escapes, tokenize
from seizu.graph.validator import MAX_QUERY_CHARS, refusals

Path = tuple[str | int, ...]
S = TypeVar("S", bound="Spec")

MAX_BYTES = 2**20
_MAX_FAULTS = 10
_MESSAGES = {
    "missing": "This is required; add it.",
    "string_type": "Must be text; put the value in quotes.",
    "string_too_short": "Must not be empty.",
    "model_type": "Must be a map of fields.",
    "dict_type": "Must be a map.",
    "list_type": "Must be a list.",
    "bool_parsing": "Must be true or false.",
    "bool_type": "Must be true or false.",
}


def dotted(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path).removeprefix(".")


class Fault(ValueError):
    """What is wrong at one place. Raised in a validator, its path continues from the value being checked."""

    def __init__(self, message: str, *path: str | int) -> None:
        self.message = message
        self.path: Path = path

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.message}" if self.path else self.message


class Invalid(Problem):
    def __init__(self, *faults: Fault) -> None:
        self.faults = faults[:_MAX_FAULTS]
        fields: dict[str, list[str]] = {}
        for fault in self.faults:
            fields.setdefault(dotted(fault.path) or "non_field_errors", []).append(fault.message)
        super().__init__(" ".join(map(str, self.faults)), fields=fields)


def faults_of(error: Fault | Problem) -> Sequence[Fault]:
    if isinstance(error, Invalid):
        return error.faults
    return [error if isinstance(error, Fault) else Fault(error.message)]


class Spec(BaseModel):
    """A field's docstring is its help text in the admin, in OpenAPI and in the tool's schema."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: Any) -> Any:
        """A field left without a value, as `description:` is in YAML, counts as left out."""
        if not isinstance(data, dict):
            return data
        for name in data:
            if name not in cls.model_fields and cls.model_config.get("extra") == "forbid":
                raise Fault(f"There is no such field. {choose_among(name, cls.model_fields)}", name)
        return {name: value for name, value in data.items() if value is not None}


def _fault(error: Mapping[str, Any]) -> Fault:
    path = [step for step in error["loc"] if step != "[key]"]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, Fault):
        return Fault(cause.message, *path, *cause.path)
    message = _MESSAGES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    message = message.replace("Input should", "Must")
    return Fault(message if message.endswith((".", "?")) else f"{message}.", *path)


def parse(spec: type[S], data: Any, max_bytes: int = MAX_BYTES) -> S:
    data = storable(data)
    if len(to_json(data).encode()) > max_bytes:
        raise Invalid(Fault(f"It is larger than the limit of {max_bytes:,} bytes. Split it."))
    try:
        return spec.model_validate(data)
    except ValidationError as error:
        raise Invalid(*map(_fault, error.errors())) from None


def as_name(text: str) -> str:
    """Normalize a name. Names are matched, so an accent must be stored one way however it was typed."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def _one_line(text: str) -> str:
    if len(text.splitlines()) > 1:
        raise Fault("Must be one line.")
    return text


def _identifier(text: str) -> str:
    words = text.split("_")
    if not (text[:1].isalpha() and all(word.isascii() and word.isalnum() for word in words)) or text != text.lower():
        raise Fault("Use lower-case letters and digits, a letter first, with single underscores between words.")
    return text


def _read_only(query: str) -> str:
    if reasons := refusals(query):
        raise Fault(" ".join(reasons))
    return query


def parameters_in(query: str) -> list[str]:
    return tokenize(decode_escapes(query)).parameter_names()


def credential_variable(noun: str) -> AfterValidator:
    """Accept only the name of a variable that stored configuration may read. `noun` is what that variable holds."""

    def check(text: str) -> str:
        # The message leaves the value out, because it may be the secret itself.
        if text and not re.fullmatch(f"{CREDENTIAL_PREFIX}[A-Z0-9_]+", text):
            raise Fault(
                f"Give the name of a variable that starts with {CREDENTIAL_PREFIX}, in capitals, and never the {noun}."
            )
        return text

    return AfterValidator(check)


Name = Annotated[
    str,
    StringConstraints(min_length=1, max_length=150),
    BeforeValidator(lambda value: as_name(value) if isinstance(value, str) else value),
    AfterValidator(_one_line),
]
Description = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
Identifier = Annotated[str, StringConstraints(max_length=31), AfterValidator(_identifier)]
"""Two of these, joined by `__`, make a tool name that every provider accepts."""
_BOUNDED = StringConstraints(strip_whitespace=True, max_length=MAX_QUERY_CHARS)
Cypher = Annotated[str, _BOUNDED, AfterValidator(_read_only)]
CypherOrNone = Annotated[str, _BOUNDED, AfterValidator(lambda query: query and _read_only(query))]
