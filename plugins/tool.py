"""What a tool is, and what it is told about its caller."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

from jsonschema import Draft202012Validator

from confirmations.approvals import Proposal
from confirmations.inputs import Answers
from seizu.accounts.audit import Actor
from seizu.accounts.models import ApiToken
from seizu.accounts.roles import PERMISSIONS
from seizu.core.db import in_db, retry_in_db
from seizu.core.errors import Conflict, Problem
from seizu.core.storable import Json
from seizu.graph.backend import Limits
from seizu.resources.registry import Who
from seizu.resources.spec import Spec

T = TypeVar("T")


class InDoubt(Problem):
    """A call with effects failed in a way that does not show whether it took them."""


async def _nothing_to_record() -> None:
    pass


@dataclass(frozen=True)
class Discovered:
    """The external tools of one user, as one turn found them."""

    tools: Mapping[str, "Tool"] = field(default_factory=dict)
    unavailable: Mapping[str, str] = field(default_factory=dict)
    """Why a server gave none, by the start of its tools' names."""
    unoffered: Mapping[str, "Tool"] = field(default_factory=dict)
    """Tools that the model no longer needs, and that a paused call may still name."""
    notices: Sequence[str] = ()
    """What the user is told of the servers that gave none."""


@dataclass(frozen=True)
class Column:
    values: list[Any]
    about: str
    """How many there are, and where they came from."""
    warnings: list[str]


class Attachments(Protocol):
    """The files that the user has attached in a chat. Only a chat turn has them."""

    async def read(self, arguments: Json, limits: Limits) -> Json:
        """Answer `attachments__read`."""

    async def column(self, reference: Json) -> Column:
        """Give the values that a query's parameter refers to."""


@dataclass(frozen=True)
class Caller:
    actor: Actor
    permission_cap: frozenset[str] = PERMISSIONS
    """A call has the user's present permissions, less any that are not in here."""
    limits: Limits = field(default_factory=Limits)
    session_id: str = ""
    """A chat session's id, or what `token_session` gives."""
    turn_id: str = ""
    step_id: str = ""
    call_id: str = ""
    parent_call_id: str = ""
    """The delegation that makes the call."""
    bypass_confirmations: bool = False
    bypass_covers: Callable[[str], bool] | None = None
    """Limits the bypass. It takes a tool's name, and may read the database."""
    unattended: bool = False
    """Nobody is there to approve a call or to answer a server's questions."""
    discovered: Discovered = field(default_factory=Discovered)
    user_texts: Callable[[], list[str]] = list
    """Reads from the database what the user has written in this session. A URL in it is fetched without asking."""
    answers: Answers | None = None
    """Set by the gate, for a call that goes on from a request for input."""
    approved_revision: str = ""
    """Set by the gate: the `Proposal.revision` that a person approved. See `expect_revision`."""
    before_effect: Callable[[], Awaitable[None]] = _nothing_to_record
    """Awaited just before a tool that is not read-only runs. If it raises, the tool does not run."""
    delegate: Callable[["Caller", Json], Awaitable[Json]] | None = None
    """Runs `sandbox__delegate`. That takes the loop, so only a chat turn has it."""
    attachments: Attachments | None = None

    @property
    def is_delegation(self) -> bool:
        return bool(self.parent_call_id)

    def who(self) -> Who:
        """Return the user with their present permissions. It reads the database."""
        return Who.of(self.actor, self.permission_cap)

    def expect_revision(self, revision: str) -> None:
        """Refuse if another revision was approved. Call it in the transaction that writes, so nothing can slip in."""
        if self.approved_revision not in ("", revision):
            raise Conflict("The target changed after the user was asked, so nothing ran.", code="target_changed")

    async def database(self, work: Callable[..., T], *args: Any) -> T:
        """Do work that is safe to repeat. A turn outlasts a database outage, where a request answers 503 at once."""
        return await (retry_in_db(work, *args) if self.turn_id else in_db(work, *args))


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input_schema: Json
    permission: str
    run: Callable[[Caller, Json], Awaitable[Any]]
    """Returns JSON or text, or raises a `Problem` that says what to fix."""
    read_only: bool = False
    confirm: Callable[[Caller, Json], Awaitable[Proposal | None]] | None = None
    """Says what a call would do, and changes nothing. None means that this call needs no confirmation.

    It raises a `Problem` for a call that would fail, so that nobody is asked about it.
    """
    unconfirmed_because: str = ""
    """Why a tool with effects may run without asking, always or when `confirm` returns None."""
    destructive: bool = True
    """Whether its effects may remove or overwrite something. This and the next two are hints for MCP clients."""
    idempotent: bool = False
    open_world: bool = False
    over_mcp: bool = True
    also_needs: tuple[str, ...] = ()
    """Permissions besides `permission`."""
    normalize: Callable[[Json], Json] | None = None
    """Mends the form of a read-only tool's arguments before they are checked."""
    brief: str = ""
    """A few words for chat's model, if the tool is offered with every request. It then gets a bare schema too."""

    @cached_property
    def for_chat(self) -> tuple[str, Json]:
        """Give the description and the schema that chat's model sees. Calls are checked against the whole schema."""
        return (self.brief, _bare(self.input_schema)) if self.brief else (self.description, self.input_schema)

    @property
    def family(self) -> str:
        return self.name.partition("__")[0]

    @property
    def declares_effects(self) -> bool:
        """A tool that says nothing of its effects is never offered and never runs."""
        return bool(self.read_only or self.confirm or self.unconfirmed_because)

    @property
    def may_ask(self) -> bool:
        return self.confirm is not None

    @cached_property
    def validator(self) -> Draft202012Validator:
        return Draft202012Validator(self.input_schema)


def _bare(schema: Json) -> Json:
    """Keep only the names, types and choices of a schema, and which names are required."""
    bare = {key: schema[key] for key in ("type", "enum", "required") if schema.get(key)}
    if "items" in schema:
        bare["items"] = _bare(schema["items"])
    if "properties" in schema:
        bare["properties"] = {name: _bare(each) for name, each in schema["properties"].items()}
    return bare


def token_session(token: ApiToken | None) -> str:
    """Name the session of a call outside chat: its token, by the first characters that the admin shows."""
    return f"token:{token.hint}" if token else ""


def arguments_schema(required: Json | None = None, optional: Json | None = None) -> Json:
    properties = (required or {}) | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required or ()), "additionalProperties": False}


def schema_of(spec: type[Spec]) -> tuple[Json, Json]:
    """Give small schemas of a spec's required and optional fields. The model reads them; the spec does the checking."""
    whole = spec.model_json_schema()
    fields = _compact(whole, whole.get("$defs", {}))["properties"]
    required = {name: fields.pop(name) for name in whole.get("required", ())}
    return required, fields


def _compact(schema: Json, definitions: Json) -> Json:
    if reference := schema.get("$ref"):
        schema = definitions[reference.rpartition("/")[2]] | schema
    compact: Json = {key: schema[key] for key in ("type", "enum", "description", "required") if key in schema}
    if schema.get("default") not in (None, "", [], {}):
        compact["default"] = schema["default"]
    if len(kinds := [kind for kind in schema.get("anyOf", ()) if kind != {"type": "null"}]) == 1:
        return _compact(kinds[0], definitions) | compact
    if "properties" in schema:
        compact["properties"] = {name: _compact(inner, definitions) for name, inner in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            compact[key] = _compact(schema[key], definitions)
    return compact


def as_caller(work: Callable[[Who, Json], T]) -> Callable[[Caller, Json], Awaitable[T]]:
    """Make a tool's `run` or `confirm` from work that blocks on the database and checks the user's permissions."""

    async def run(caller: Caller, arguments: Json) -> T:
        return await in_db(lambda: work(caller.who(), arguments))

    return run
