"""Model profiles as a managed resource: their fields and checks, and who may send which credential where."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from django.utils import timezone
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from profiles.catalog import shipped_listing
from profiles.choice import LEVELS, primary_spec, same_provider, specs_of
from profiles.exchange import MOCK
from profiles.models import ModelProfile
from profiles.policy import policy_with
from profiles.trial import try_tool_exchange
from seizu.accounts.audit import audit
from seizu.config import Effort
from seizu.core import runtime
from seizu.core.errors import Conflict, Problem
from seizu.core.storable import Json, storable_text
from seizu.resources import changes
from seizu.resources.registry import Action, NoArguments, Resource, Seeded, Who, register
from seizu.resources.roles import CredentialUse, check_credential_uses
from seizu.resources.spec import Description, Fault, Invalid, Name, Path, Spec, credential_variable, parse

_WHAT_IS_TESTED = ("model", "base_url", "key_variable", "cloud")
# Their usual key goes to their own host alone. For any other provider, LiteLLM picks credentials from the environment.
_PLAIN_PROVIDERS = (
    *("openai", "anthropic", "gemini", "deepseek", "openrouter"),
    *("ollama", "ollama_chat", "hosted_vllm", MOCK),
)


def _model_id(text: str) -> str:
    if not text.isprintable() or " " in text or "://" in text or text.startswith("/") or text.endswith("/"):
        raise Fault("Must be a LiteLLM model id without spaces, such as anthropic/claude-sonnet-4-6.")
    return text


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def _base_url(text: str) -> str:
    if text and not (_is_web_address(text) and text.isprintable() and " " not in text):
        raise Fault("Must be a URL that starts with https:// or http://, such as http://localhost:8080/v1.")
    if "@" in urlsplit(text).netloc or "?" in text or "#" in text:
        raise Fault("Leave out any user, password, ? and #. A secret belongs in the key's variable.")
    return text.rstrip("/")


def _policy(overlay: Json) -> Json:
    try:
        policy_with(overlay)
    except Problem as problem:
        raise Fault(problem.message) from None
    return overlay


ModelId = Annotated[str, StringConstraints(strip_whitespace=True, max_length=255), AfterValidator(_model_id)]
BaseUrl = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=500), AfterValidator(_base_url), Field(title="Base URL")
]
KeyVariable = Annotated[str, StringConstraints(strip_whitespace=True, max_length=128), credential_variable("key")]
Window = Annotated[int, Field(ge=1024, le=100_000_000)]
Dollars = Annotated[float, Field(ge=0, le=1_000_000)]


class TokenPrices(Spec):
    """US dollars for a million tokens. A missing cache price is the input price."""

    input: Dollars = Field(title="Input, $ per million")
    output: Dollars = Field(title="Output, $ per million")
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


def _like(pattern: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if text and not re.fullmatch(pattern, text, re.ASCII):
            raise Fault(f"Must be written like {example}.")
        return text

    return AfterValidator(check)


Option = Annotated[str, StringConstraints(strip_whitespace=True, max_length=600)]
# A region becomes part of a host's name, so it must hold nothing else.
_REGION = "[a-z][a-z0-9-]*"
_PROVIDERS_OF_OPTIONS = {
    "server_": ("azure", "azure_ai", "bedrock", "vertex_ai"),
    "api_": ("azure", "azure_ai"),
    "aws_": ("bedrock",),
    "vertex_": ("vertex_ai",),
}


class Cloud(Spec):
    server_identity: bool = False
    """Sign in as the server, even at a base URL: by its managed identity, IAM role or default Google credentials."""
    api_version: Annotated[Option, _like(r"[\w.-]+", "v1 or 2025-04-01-preview")] = Field("", title="API version")
    """Azure's version of its API, such as v1."""
    aws_region_name: Annotated[Option, _like(_REGION, "eu-west-1")] = Field("", title="AWS region")
    """Bedrock's region, such as eu-west-1."""
    aws_role_name: Annotated[Option, _like(r"arn:[\w-]+:iam::\d{12}:role/[!-~]+", "arn:aws:iam::ACCOUNT:role/NAME")] = (
        Field("", title="AWS role")
    )
    """The ARN of a role that the server assumes to call Bedrock."""
    aws_external_id: Annotated[Option, _like(r"[\w+=,.@:/-]{2,}", "seizu-prod")] = Field("", title="AWS external id")
    """The external id that the role's trust policy asks for."""
    vertex_project: Annotated[Option, _like(r"[a-z0-9][a-z0-9.:-]*", "acme-prod")] = ""
    """The Google Cloud project's id."""
    vertex_location: Annotated[Option, _like(_REGION, "europe-west1 or global")] = ""
    """Vertex AI's region, such as europe-west1 or global."""
    vertex_credentials: KeyVariable = ""
    """The name of the variable that holds a service account's key: its JSON, or the path of that file."""

    def check_for(self, model: str, key_variable: str, *path: str | int) -> None:
        for name in self.model_dump(exclude_defaults=True):
            providers = _PROVIDERS_OF_OPTIONS[name.partition("_")[0] + "_"]
            if model.partition("/")[0] not in providers:
                raise Fault(f"This is only for a model that starts with {'/ or '.join(providers)}/.", *path, name)
        if (self.server_identity or self.aws_role_name) and (key_variable or self.vertex_credentials):
            name = "server_identity" if self.server_identity else "aws_role_name"
            raise Fault("Sign in either this way or with a key's variable. Remove one of them.", *path, name)


class OtherModel(Spec):
    model: ModelId = ""
    """A LiteLLM model id. With the profile's provider, and no URL or key here, it shares the profile's."""
    base_model: ModelId = ""
    reasoning: Literal["inherit", Effort] = "inherit"
    base_url: BaseUrl = ""
    key_variable: KeyVariable = ""
    cloud: Cloud | None = None
    """A model that shares the profile's URL and key shares these too, and changes only those that it gives."""
    window: Window | None = None
    """Like the prices, it is taken from the profile only for the profile's own model."""
    prices: TokenPrices | None = None

    @model_validator(mode="after")
    def _has_model(self) -> Self:
        self.cloud = None if self.cloud == Cloud() else self.cloud
        if not self.model and self.model_dump(exclude={"reasoning"}, exclude_defaults=True):
            raise Fault("Name the model that this base model, URL, key, option, window or price is for.", "model")
        if self.cloud:
            self.cloud.check_for(self.model, self.key_variable, "cloud")
        return self


class RouterModel(OtherModel):
    reasoning: Literal["inherit", Effort] = "none"


class LowReasoningModel(OtherModel):
    reasoning: Literal["inherit", Effort] = "low"


class Stages(Spec):
    router: RouterModel = Field(RouterModel(), title="Router stage")
    """Decides whether to plan. Left empty, the profile's model decides in its first reply."""
    planner: LowReasoningModel = Field(LowReasoningModel(), title="Planner stage")
    """Writes plans. Left empty, it uses the profile's model at the level low."""
    worker: OtherModel = Field(OtherModel(), title="Worker stage")
    """Runs a plan's steps. Left empty, it uses the profile's model and the user's level."""
    worker_summary: OtherModel = Field(OtherModel(), title="Summary stage")
    """Sums up a step. Left empty, it follows the worker."""
    sandbox: LowReasoningModel = Field(LowReasoningModel(), title="Sandbox stage")
    """Runs sandbox delegations. Left empty, it uses the worker's model at the level low."""
    verifier: OtherModel = Field(OtherModel(), title="Verifier stage")
    """Checks steps. Left empty, it uses the profile's model and the user's level."""
    synthesizer: LowReasoningModel = Field(LowReasoningModel(), title="Synthesizer stage")
    """Writes a plan's answer. Left empty, it uses the profile's model at the level low."""


class ProfileFields(Spec):
    name: Name
    description: Description = ""
    enabled: bool = True
    """A disabled profile cannot be picked, and its chats must pick another."""
    is_default: bool = Field(False, title="Default")
    """Answers when the user picks nothing. The first profile is the default."""
    model: Annotated[ModelId, Field(min_length=1)]
    """A LiteLLM model id, such as anthropic/claude-sonnet-4-6, or openai/NAME for a compatible server."""
    base_model: ModelId = ""
    """The model behind a deployment's name, an alias or an ARN, such as openai/gpt-5. It gives prices and limits."""
    base_url: BaseUrl = ""
    """For a self-hosted model or a proxy. The provider's usual key is then never used."""
    key_variable: KeyVariable = ""
    """The name of the variable that holds the key. It starts with SEIZU_CREDENTIAL_."""
    cloud: Cloud | None = Field(None, title="Cloud options")
    """For Azure, Bedrock and Vertex AI: where the model runs, and as whom it is called."""
    window: Window | None = None
    """Context window in tokens. It and the prices are needed only for a model that LiteLLM does not know."""
    prices: TokenPrices | None = None
    """US dollars for a million tokens. A missing cache price is the input price, and 0 makes the model free."""
    tool_use: Literal["auto", "yes", "no"] = "auto"
    """Whether the model may call tools. With auto it may, unless it failed to in its last test."""
    reasoning_levels: Annotated[list[Effort], Field(min_length=1)] = ["low", "medium", "high"]
    """The levels that users may pick. With default, no level is sent to the provider."""
    default_reasoning: Effort | None = None
    """The level when the user picks none. Left empty: medium if it is offered, else the first."""
    cost_cap_usd: Dollars = Field(0, title="Cost cap, $")
    """What one turn may cost, if that is less than CHAT_RUN_COST_BUDGET_USD. 0 sets no cap."""
    groups: list[Name] = Field([], title="Only for")
    """The roles whose members may use it. With none, everyone who can chat may."""
    economy: OtherModel | None = Field(None, title="Economy model")
    """Takes over read-only work past the budget's soft limit."""
    fallbacks: list[OtherModel] = Field([], title="Fallback", max_length=5)
    """Tried in order when a model still fails after its retries. The user is told."""
    stages: Stages = Stages()
    """Other models for the stages of an investigation. A direct answer always uses the main one."""
    policy: Annotated[Json, AfterValidator(_policy)] = {}
    """Overlays the loop's policy; missing keys inherit from the settings."""

    @model_validator(mode="after")
    def _settle(self) -> Self:
        self.reasoning_levels = [level for level in LEVELS if level in self.reasoning_levels]
        if self.default_reasoning not in (None, *self.reasoning_levels):
            raise Fault(f"Must be one of the levels offered: {', '.join(self.reasoning_levels)}.", "default_reasoning")
        self.groups = sorted(set(self.groups))
        self.cloud = None if self.cloud == Cloud() else self.cloud
        if self.cloud:
            self.cloud.check_for(self.model, self.key_variable, "cloud")
        if self.economy == OtherModel():
            self.economy = None
        for path, other in self.other_models():
            self._check_other(path, other)
        return self

    def other_models(self) -> list[tuple[Path, OtherModel]]:
        others: list[tuple[Path, OtherModel]] = [(("economy",), self.economy)] if self.economy else []
        others += [(("fallbacks", index), other) for index, other in enumerate(self.fallbacks)]
        return others + [(("stages", stage), other) for stage, other in self.stages if other.model]

    def _check_other(self, path: Path, other: OtherModel) -> None:
        """Beside a profile's own URL, require that it is plain which host another model and its key go to."""
        if not other.model:
            raise Fault("This is required; add it.", *path, "model")
        if not self.base_url or other.base_url:
            return
        if same_provider(self.model, other.model) and other.key_variable:
            raise Fault("Say which host this key is for: the profile's URL, or the provider's own.", *path, "base_url")
        signs_in = other.cloud and (
            other.cloud.server_identity or other.cloud.aws_role_name or other.cloud.vertex_credentials
        )
        if not same_provider(self.model, other.model) and not (other.key_variable or signs_in):
            message = "The profile's URL and key are for its own provider. Give this model a base_url or key_variable."
            raise Fault(message, *path, "model")


def run_test(who: Who, profile: ModelProfile, _: NoArguments | None = None) -> ModelProfile:
    """Make one real tool-calling exchange, outside any transaction, and keep what it showed."""
    assert who.user_id is not None
    spec = primary_spec(profile, profile.starting_level)
    trial = runtime.run(try_tool_exchange(spec, who.user_id))
    message = storable_text(f"{trial.message} {trial.remedy}".strip())
    result = {"passed": trial.passed, "reached": trial.reached, "message": message}
    # A model that could not be reached has shown nothing about its tool calls.
    verdict = {"called_tools_in_test": trial.passed} if trial.reached else {}
    stored = ModelProfile.objects.filter(pk=profile.pk)
    with changes.changing():
        if stored.values(*_WHAT_IS_TESTED).first() == {name: getattr(profile, name) for name in _WHAT_IS_TESTED}:
            stored.update(last_test=result | {"at": timezone.now().isoformat()}, **verdict)
        outcome = "ok" if trial.passed else "failed"
        audit(who.actor, "model_profile.test", profile.name, outcome=outcome, id=profile.pk, message=message)
    return PROFILES.get(who, profile.pk, "write")


TEST = Action("test", "Make one tool-calling exchange with the model; `last_test` has the result.", run_test)


def _credential_uses(profile: ModelProfile) -> Iterator[CredentialUse]:
    for spec in specs_of(profile):
        provider, _, name = spec.model.partition("/")
        if not (name or spec.key_variable or spec.base_url):  # A bare name, such as gpt-4o, goes to its maker.
            provider = shipped_listing("", spec.model).get("litellm_provider", provider)
        place = f"{provider} at {spec.base_url}" if spec.base_url else provider
        # A role or a project decides whose account sees the conversation.
        terms = spec.cloud.model_dump_json(include={"server_identity", "aws_role_name", "vertex_project"})
        if variable := spec.cloud.vertex_credentials or spec.key_variable:
            yield CredentialUse(variable, place, terms)
        elif provider not in _PLAIN_PROVIDERS:
            yield CredentialUse("the server's own credentials", place, terms)
        elif provider == "openai" and spec.base_url and os.environ.get("OPENAI_CUSTOM_HEADERS"):
            yield CredentialUse("OPENAI_CUSTOM_HEADERS", place)


def _check_base_models(spec: ProfileFields) -> None:
    named = [(path, other.model, other.base_model) for path, other in spec.other_models()]
    for path, model, base_model in [((), spec.model, spec.base_model), *named]:
        if base_model and not shipped_listing(model.partition("/")[0], base_model):
            raise Fault("LiteLLM lists no such model. Check its name, or give prices instead.", *path, "base_model")


class _Flags(Spec):
    is_default: bool = False
    enabled: bool = True


def _flags(key: str, entry: Json) -> _Flags:
    """Read the two flags of a seed file's entry, before the rest of it is checked."""
    try:
        return parse(_Flags, {name: entry.get(name) for name in _Flags.model_fields})
    except Invalid as invalid:
        raise Fault(invalid.faults[0].message, key, *invalid.faults[0].path) from None


class Profiles(Resource[ModelProfile, ProfileFields]):
    name, noun = "model_profiles", "model_profile"
    about = "models, with their limits and fallbacks."
    model, spec = ModelProfile, ProfileFields
    listed = ("name", "description", "model", "enabled", "is_default")
    fact_types = {"last_test": Json | None, "can_use_tools": bool}
    state = ("is_default", "groups")
    audited = ("enabled", *_WHAT_IS_TESTED, "base_model", "prices")
    actions = (TEST,)
    has_tools = False
    seed_after = ("roles",)

    def check(self, who: Who, row: ModelProfile, spec: ProfileFields) -> None:
        _check_base_models(spec)
        wanted = _credential_uses(ModelProfile(**spec.model_dump(mode="json")))
        stored = (use for profile in ModelProfile.objects.all() for use in _credential_uses(profile))
        check_credential_uses(who, wanted, stored)
        others = ModelProfile.objects.exclude(pk=row.pk)
        if not others.exists():
            spec.is_default = True
        if row.is_default and not spec.is_default:
            raise Fault("One profile is always the default. Make another the default instead.", "is_default")
        if spec.is_default and not spec.enabled:
            raise Fault("The default profile must be enabled. Make another the default first.", "enabled")
        if spec.is_default:
            others.filter(is_default=True).update(is_default=False)

    def before_delete(self, who: Who, row: ModelProfile) -> None:
        if row.is_default and ModelProfile.objects.exclude(pk=row.pk).exists():
            raise Conflict("This is the default profile. Make another the default first.", code="default_profile")

    def write(self, row: ModelProfile, fields: Json) -> None:
        if any(getattr(row, name) != fields[name] for name in _WHAT_IS_TESTED):
            row.last_test = row.called_tools_in_test = None
        super().write(row, fields)

    def facts(self, row: ModelProfile) -> Json:
        return {"last_test": row.last_test, "can_use_tools": row.can_use_tools}

    def in_seed_order(self, entries: Mapping[str, Json]) -> list[str]:
        flags = {key: _flags(key, entry) for key, entry in entries.items()}
        keys = sorted(entries, key=lambda key: (not flags[key].is_default, not flags[key].enabled))
        if len(keys) > 1 and flags[keys[1]].is_default:
            raise Fault(f"{keys[0]} is the default too. Keep one.", keys[1], "is_default")
        return keys

    def from_file(self, entry: Json, seeded: Seeded) -> Json:
        """A file moves the default by naming one. Where it names none, the default stays."""
        is_default = _flags("", entry).is_default
        return {name: value for name, value in entry.items() if name != "is_default" or is_default}

    def in_export_order(self) -> list[ModelProfile]:
        return sorted(super().in_export_order(), key=lambda profile: not profile.is_default)


PROFILES = register(Profiles())
