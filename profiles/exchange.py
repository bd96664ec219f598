"""What crosses the gateway: the models that a turn may use, a request, its reply, and the ways a call can fail.

`chat.agent` imports this file, so it must not import Django.

Messages are langchain-core's, with text content. Their `additional_kwargs` are stored with them, and may hold:
`note`, text that the model reads after the content; `unparsed`, by call id, arguments that were not a JSON object;
and `provider`, fields that go back unchanged to the provider that made them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from seizu.config import MODEL_STAGES, Effort
from seizu.core.storable import Json

if TYPE_CHECKING:  # Its import takes a quarter of a second, which most commands need not pay.
    from langchain_core.messages import AIMessage, BaseMessage

MOCK = "mock"
STAGES = ("assistant", *MODEL_STAGES)

Finish = Literal["stop", "tool_calls", "length"]


class Prices(BaseModel, frozen=True):
    """US dollars for a million tokens. A missing cache price is the input price."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


class CloudOptions(BaseModel, frozen=True):
    """Where in a cloud a model runs, and as whom it is called. `profiles.resource` describes each."""

    server_identity: bool = False
    api_version: str = ""
    aws_region_name: str = ""
    aws_role_name: str = ""
    aws_external_id: str = ""
    vertex_project: str = ""
    vertex_location: str = ""
    vertex_credentials: str = ""


class ModelSpec(BaseModel, frozen=True):
    """One model, as a profile or the settings describe it."""

    model: str
    base_model: str = ""
    """What to look for in LiteLLM's list of models, if not `model`."""
    base_url: str = ""
    key_variable: str = ""
    """The variable that holds the key. If empty or unset, the provider's usual one, where that is allowed."""
    may_use_usual_key: bool = True
    cloud: CloudOptions = CloudOptions()
    reasoning: Effort = "default"
    temperature: float = 0.2
    max_tokens: int = 0
    window: int = 0
    prices: Prices | None = None
    """Like a `max_tokens` or `window` of 0, None leaves it to LiteLLM's list of models."""
    can_use_tools: bool = True


class StageModels(BaseModel, frozen=True):
    primary: ModelSpec
    fallbacks: tuple[ModelSpec, ...] = ()
    economy: ModelSpec | None = None


class ModelChoice(BaseModel, frozen=True):
    """The models for each stage of a turn. It is stored with the turn, so that later edits change nothing."""

    stages: dict[str, StageModels]
    profile_id: str | None = None
    profile_name: str = ""
    has_router: bool = False
    """Whether a model was named for the router, which then decides whether to plan."""
    cost_cap_usd: float = 0
    policy: Json = {}


@dataclass(frozen=True)
class Capacity:
    window: int
    max_output: int
    can_use_tools: bool = True


@dataclass(frozen=True)
class ToolOffer:
    name: str
    description: str
    schema: Json
    read_only: bool


@dataclass(frozen=True)
class Request:
    stage: str
    system: str
    messages: Sequence["BaseMessage"]
    tools: Sequence[ToolOffer] = ()
    may_call_tools: bool = True
    """When false the tools are still sent, so that the cached prefix holds, and the model is told not to call them."""
    is_last: bool = False
    """The closing answer, which the budget's reserve may pay for."""
    read_only: bool = True
    """Whether the run has only read so far, so that the economy model may take over."""
    is_past_its_share: bool = False
    """The step that asks has used its share of the budget, so the economy model takes over if it may."""
    max_tokens: int = 0
    """A limit on this reply below the model's ceiling; 0 is the ceiling."""
    estimated_tokens: int = 0
    """The caller's estimate of the whole input; 0 leaves it to the gateway."""


@dataclass(frozen=True)
class Reply:
    message: "AIMessage"
    finish: Finish
    input_tokens: int
    """As the provider reported them, cached ones included; 0 if it did not."""
    model: str = ""
    """The one that answered, which may be a fallback or the economy model."""
    cost_usd: float = 0
    charged_tokens: int = 0
    """Input and output, as the ledger counts them."""


class Listener:
    """Sees a reply as it arrives. This one ignores it."""

    async def before_attempt(self) -> None:
        """Raise if the caller may no longer start a request. It is awaited before each one."""

    def text(self, delta: str) -> None:
        """Take the next piece of the answer."""

    def reasoning(self, delta: str) -> None:
        """Take the next piece of the model's thinking."""

    def withdraw(self) -> None:
        """Discard what this attempt sent, because another attempt follows."""

    def notice(self, kind: str, message: str) -> None:
        """Tell the user of a pending retry or a change of model."""


class ModelError(Exception):
    """The call failed for good. The message is for the user and holds no key."""


class ContextOverflow(ModelError):
    """The request does not fit in the model's window."""


class Declined(ModelError):
    """The provider's safety filter stopped the reply, and would stop it again. What had come is withdrawn."""


class BudgetExhausted(Exception):
    """No call was made. The message states the limit."""

    def __init__(self, message: str, affordable_input: int = 0) -> None:
        super().__init__(message)
        self.affordable_input = affordable_input
        """For a last answer, the input tokens with which it would have been let through."""


def text_with_note(message: "BaseMessage") -> str:
    """Return what the model reads of a message."""
    text = message.content if isinstance(message.content, str) else message.text
    return "\n\n".join(filter(None, [text, message.additional_kwargs.get("note")]))


def dollars(amount: float) -> str:
    """Write an amount in cents, with more digits only where cents would hide it."""
    if amount >= 0.1 or round(amount, 6) == round(amount, 2):
        return f"${amount:,.2f}"
    digits = 4 if amount >= 0.01 else 6
    return f"${amount:.{digits}f}".rstrip("0")
