"""Which models a turn uses: a user's pick, resolved into a spec for each stage from a profile or the settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, get_args

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from profiles.catalog import ASSUMED, shipped_tariff
from profiles.exchange import MOCK, STAGES, ModelChoice, ModelSpec, StageModels, dollars
from profiles.models import ModelProfile
from seizu.accounts.access import GuardedView
from seizu.config import MODEL_STAGES, STAGE_LEVELS, Effort, config
from seizu.core.errors import Conflict, Problem
from seizu.core.ids import could_be_id
from seizu.core.rest import PageQuery, Pagination, Shape
from seizu.core.storable import Json
from seizu.resources.models import usable_by

LEVELS: tuple[Effort, ...] = get_args(Effort)
_FOLLOWS = {"worker_summary": "worker", "sandbox": "worker"}


def choose_models(user_id: int, profile_id: str | None, reasoning: str | None) -> ModelChoice:
    """Resolve a pick, or with none the default profile. Without any profile, the settings decide."""
    if profile := check_profile(user_id, profile_id):
        return _from_profile(profile, _offered(reasoning or profile.starting_level, profile.reasoning_levels))
    return _from_settings(_offered(reasoning or "default", LEVELS))


def check_profile(user_id: int, profile_id: str | None) -> ModelProfile | None:
    """Return this profile, or given none the default. Raises `profile_unavailable` unless the user may use it."""
    if profile_id:
        found = list(ModelProfile.objects.filter(enabled=True, pk=profile_id)) if could_be_id(profile_id) else []
    elif not (found := list(ModelProfile.objects.filter(is_default=True))):
        return None
    if usable := usable_by(user_id, found):
        return usable[0]
    # One message for every cause, so that it tells nothing about profiles that the user may not see.
    why = "This model profile was deleted, disabled or is" if profile_id else "The default model profile is"
    raise Conflict(f"{why} not open to you. Pick another, or ask an admin.", code="profile_unavailable")


def _offered(level: str, levels: Sequence[str]) -> str:
    if level not in levels:
        message = f"This model does not offer that level. Pick one of: {', '.join(levels)}."
        raise Problem(f"reasoning: {message}", code="reasoning_unavailable", fields={"reasoning": [message]})
    return level


def profiles_for(user_id: int) -> list[ModelProfile]:
    """List what the user may pick, the default first."""
    return usable_by(user_id, ModelProfile.objects.filter(enabled=True).order_by("-is_default", "name"))


def default_model() -> str:
    """Name the model that answers when nobody picks one. Raises if the settings name a provider but no model."""
    return ModelProfile.objects.filter(is_default=True).values_list("model", flat=True).first() or _model_setting()


def configured_specs() -> set[ModelSpec]:
    """Collect every model that a turn may be given. Profiles take the place of the settings."""
    profiles = ModelProfile.objects.filter(enabled=True)
    return {spec for profile in profiles for spec in specs_of(profile)} or set(_in_order(_from_settings("default")))


def specs_of(profile: ModelProfile) -> set[ModelSpec]:
    """Collect every model that a turn on this profile may call, each with the URL and the key that it would get."""
    return set(_in_order(_from_profile(profile, "default")))


def models_to_try(profile: ModelProfile | None) -> list[ModelSpec]:
    """List each model of a profile, or else of the settings, once and as a turn first gets it. The main one leads."""
    choice = _from_profile(profile, profile.starting_level) if profile else _from_settings("default")
    distinct: dict[ModelSpec, ModelSpec] = {}
    for spec in _in_order(choice):
        distinct.setdefault(spec.model_copy(update={"reasoning": "default", "max_tokens": 0}), spec)
    return list(distinct.values())


def _in_order(choice: ModelChoice) -> list[ModelSpec]:
    stages = choice.stages.values()
    return [spec for models in stages for spec in (models.primary, *models.fallbacks, models.economy) if spec]


def assumed_price_warnings(specs: Iterable[ModelSpec]) -> list[str]:
    prices = ASSUMED.tiers[0][1]
    return [
        f"{model} has no known price. Unless its provider reports a cost, it counts at {dollars(prices.input)} "
        f"for a million tokens in and {dollars(prices.output)} out."
        for model in sorted({spec.model for spec in specs if shipped_tariff(spec) == ASSUMED})
    ]


def same_provider(model: str, other: str) -> bool:
    """Compare prefixes only: LiteLLM guesses the provider of a bare name, and two bare names may differ in it."""
    return model == other or ("/" in model and "/" in other and model.split("/")[0] == other.split("/")[0])


def _overlay(cloud: Json | None, other: Json | None) -> Json:
    return {name: value for options in (cloud, other) for name, value in (options or {}).items() if value}


def primary_spec(profile: ModelProfile, level: str) -> ModelSpec:
    return _spec(
        level,
        model=profile.model,
        base_model=profile.base_model,
        base_url=profile.base_url,
        key_variable=profile.key_variable,
        may_use_usual_key=not profile.base_url,
        cloud=profile.cloud or {},
        window=profile.window or 0,
        prices=profile.prices,
        can_use_tools=profile.can_use_tools,
    )


def _from_profile(profile: ModelProfile, level: str) -> ModelChoice:
    main = primary_spec(profile, level)

    def spec_of(other: Json) -> ModelSpec:
        # A URL and its key travel as a pair: both are the profile's, or both are this model's own.
        shares = same_provider(main.model, other["model"]) and not (other["base_url"] or other["key_variable"])
        base_url, key = (main.base_url, main.key_variable) if shares else (other["base_url"], other["key_variable"])
        is_main = (other["model"], base_url) == (main.model, main.base_url)
        return _spec(
            level,
            model=other["model"],
            base_model=other["base_model"] or (main.base_model if is_main else ""),
            base_url=base_url,
            key_variable=key,
            may_use_usual_key=not (main.base_url or base_url),
            cloud=_overlay(profile.cloud if shares else None, other["cloud"]),
            window=other["window"] or (main.window if is_main else 0),
            prices=other["prices"] or (main.prices if is_main else None),
            can_use_tools=main.can_use_tools or not is_main,
        )

    return ModelChoice(
        stages=_stages(main, spec_of, profile.stages, profile.economy, profile.fallbacks),
        has_router=bool(profile.stages.get("router", {}).get("model")),
        profile_id=profile.pk,
        profile_name=profile.name,
        cost_cap_usd=profile.cost_cap_usd,
        policy=profile.policy,
    )


def _model_setting() -> str:
    provider, model = config.CHAT_LLM_PROVIDER, config.CHAT_LLM_MODEL
    if not model and provider not in (None, MOCK):
        raise Problem(f"Bad setting. CHAT_LLM_MODEL: CHAT_LLM_PROVIDER={provider} needs a model.", code="no_model")
    return model or MOCK


def _from_settings(level: str) -> ModelChoice:
    main_model, base_url, prices = _model_setting(), config.CHAT_LLM_BASE_URL, config.CHAT_LLM_PRICES
    of_the_main_model: Json = {
        "base_model": config.CHAT_LLM_BASE_MODEL,
        "window": config.CHAT_LLM_CONTEXT_WINDOW_TOKENS,
        "prices": {"input": prices[0], "output": prices[1]} if prices else None,
    }

    def spec_of(other: Json) -> ModelSpec:
        model = MOCK if main_model == MOCK else other["model"]
        # With a base URL every model is behind it, and that host gets no other provider's usual key.
        is_same_provider = same_provider(main_model, model)
        return _spec(
            level,
            model=model,
            base_url=base_url,
            key_variable="CHAT_LLM_API_KEY" if is_same_provider or base_url else "",
            may_use_usual_key=is_same_provider or not base_url,
            **(of_the_main_model if model == main_model else {}),
        )

    overrides = {}
    for stage in MODEL_STAGES:
        model, stage_level = config.stage_settings(stage)
        overrides[stage] = {"model": model, "reasoning": stage_level or STAGE_LEVELS.get(stage, "inherit")}
    economy = {"model": config.CHAT_LLM_ECONOMY_MODEL} if config.CHAT_LLM_ECONOMY_MODEL else None
    stages = _stages(spec_of({"model": main_model}), spec_of, overrides, economy)
    return ModelChoice(stages=stages, has_router=bool(overrides["router"]["model"]))


def _spec(level: str, **fields: Any) -> ModelSpec:
    shared = {"temperature": config.CHAT_LLM_TEMPERATURE, "max_tokens": config.CHAT_LLM_MAX_TOKENS}
    return ModelSpec.model_validate({"reasoning": level, **shared, **fields})


def _stages(
    main: ModelSpec,
    spec_of: Callable[[Json], ModelSpec],
    overrides: Mapping[str, Json],
    economy: Json | None,
    fallbacks: Sequence[Json] = (),
) -> dict[str, StageModels]:
    """Resolve each stage. An override, the economy model and a fallback may name a `model` and fix a `reasoning`."""

    def resolved(stage: str, other: Json, inherited: ModelSpec) -> ModelSpec:
        level = inherited.reasoning if other.get("reasoning", "inherit") == "inherit" else other["reasoning"]
        update = {"reasoning": level}
        if stage == "planner" and config.CHAT_ORCHESTRATOR_PLANNER_MAX_TOKENS:
            update["max_tokens"] = config.CHAT_ORCHESTRATOR_PLANNER_MAX_TOKENS
        return (spec_of(other) if other.get("model") else inherited).model_copy(update=update)

    stages: dict[str, StageModels] = {}
    for stage in STAGES:
        inherited = stages[_FOLLOWS[stage]].primary if stage in _FOLLOWS else main
        primary = resolved(stage, overrides.get(stage, {}), inherited)
        others = (resolved(stage, other, primary) for other in fallbacks)
        stages[stage] = StageModels(
            primary=primary,
            fallbacks=tuple(other for other in others if other != primary),
            economy=resolved(stage, economy, primary) if economy else None,
        )
    return stages


# What a user may pick, over REST. The routes that manage profiles derive from `profiles.resource`.


class ProfileChoice(Shape):
    model_profile_id = serializers.CharField(source="pk")
    name = serializers.CharField()
    description = serializers.CharField()
    is_default = serializers.BooleanField()
    reasoning_levels = serializers.ListField(child=serializers.CharField())
    default_reasoning = serializers.CharField(source="starting_level")


class ProfileChoices(Shape):
    choices = ProfileChoice(many=True)


class ChoicesPage(ProfileChoices):
    next_cursor = serializers.CharField(allow_null=True)


class ChoicesView(GuardedView):
    permission = "chat:use"

    @extend_schema(parameters=[PageQuery], responses=ChoicesPage)
    def get(self, request: Request) -> Response:
        """List the model profiles that the caller may pick, the default first, with their reasoning levels."""
        pages = Pagination("choices")
        page = pages.paginate_queryset(profiles_for(self.user.pk), request)
        return pages.get_paginated_response(ProfileChoice(page, many=True).data)


urlpatterns = [path("model-choices", ChoicesView.as_view())]
