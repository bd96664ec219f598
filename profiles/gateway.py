"""The one path to a model.

A call goes through three layers, which this file has in order. `Gateway.reply` picks the model, and falls back on
another if it fails for good or declines. `_call_with_retries` tries one model again while that may help. `attempt`
gets one answer to a request, in the form that the provider takes: it reserves a share of the budget, sends the prompt
through LiteLLM, reads the reply and charges for it.
"""

import asyncio
import logging
import random
from collections import Counter, defaultdict
from contextlib import suppress

from profiles import budget
from profiles.advice import explain
from profiles.catalog import Model, Tokens, look_up
from profiles.choice import configured_specs
from profiles.client import OLLAMA, Failure, FailureKind, litellm
from profiles.credentials import credentials_for
from profiles.exchange import (
    MOCK,
    Capacity,
    ContextOverflow,
    Declined,
    Listener,
    ModelChoice,
    ModelError,
    ModelSpec,
    Reply,
    Request,
)
from profiles.reply import PartialReply
from profiles.request import Prompt, addressed
from profiles.stream import receive
from profiles.tracing import model_call_span
from seizu.config import config
from seizu.core.db import OUTAGE, release_connection, retry_in_db
from seizu.core.errors import Problem
from seizu.core.storable import Json, to_json

logger = logging.getLogger(__name__)

RETRY_DELAYS: dict[FailureKind, tuple[float, ...]] = {
    "busy": (2, 8, 30),
    "connection": (1, 2, 4, 8, 16),
    "silence": (1,),
}
_LONGEST_RETRY_DELAY = 300
_USUAL_OUTPUT = 1000
_USUAL_OUTPUT_WITH_REASONING = 4000


class Gateway:
    """Makes the model calls of one turn or step, and remembers what it learns from them."""

    def __init__(self, choice: ModelChoice, account: budget.Account) -> None:
        self._choice = choice
        self._account = account
        self._is_economising = False
        self._failed: set[ModelSpec] = set()
        self._refused_forms: defaultdict[ModelSpec, set[FailureKind]] = defaultdict(set)
        self._stale_reasoning: list[Json] = []
        self._last_output: dict[str, int] = {}

    async def reply(self, request: Request, listener: Listener) -> Reply:
        """Get a reply from the first model that gives one. Raises `ModelError` or `BudgetExhausted`."""
        errors: list[str] = []
        while True:
            economy = await self._economy_model(request)
            if economy and request.is_past_its_share and not self._is_economising:
                self._is_economising = True
                listener.notice("economy", f"This step has used its share, so it goes on with {economy.model}.")
            spec, *fallbacks = self._candidates(request, economy)
            can_economise = economy is not None and economy != spec
            try:
                return await self._call_with_retries(request, await look_up(spec), listener, can_economise)
            except budget.SwitchToEconomy:
                assert economy
                self._is_economising = True
                listener.notice("economy", f"This turn is near its budget, so it goes on with {economy.model}.")
            except ContextOverflow:
                raise
            except ModelError as error:
                errors.append(str(error))
                if fallbacks or isinstance(error, Declined):
                    listener.withdraw()
                if not fallbacks:
                    raise type(error)(" Before that: ".join(reversed(errors))) from None
                self._failed.add(spec)
                listener.notice("fallback", f"{error} Going on with {fallbacks[0].model}.")

    async def _call_with_retries(
        self, request: Request, model: Model, listener: Listener, can_economise: bool
    ) -> Reply:
        retries: Counter[FailureKind] = Counter()
        while True:
            try:
                return await self.attempt(request, model, listener, can_economise)
            except Failure as failure:
                explanation = explain(failure, model)
                logger.warning("Turn %s: %s", self._account.turn_id, explanation)
                if failure.kind == "overflow":
                    raise ContextOverflow(explanation) from None
                if failure.kind == "declined":
                    raise Declined(explanation) from None
                delay = retry_delay(failure, retries[failure.kind])
                if delay is None:
                    tries = f" It was tried {retries.total() + 1} times." if retries.total() else ""
                    raise ModelError(explanation + tries) from None
                retries[failure.kind] += 1
                when = f" in {delay:.0f} s" if delay >= 1 else ""
                listener.withdraw()
                listener.notice("retry", f"{model} {failure.what}. Trying again{when}.")
            await asyncio.sleep(delay)

    async def attempt(self, request: Request, model: Model, listener: Listener, can_economise: bool = False) -> Reply:
        """Ask once, and again only if the request's form is refused. Raises `Failure`."""
        while True:
            try:
                return await self._send(request, model, listener, can_economise)
            except Failure as failure:
                if not self._adapt(failure, request, model):
                    raise

    async def _send(self, request: Request, model: Model, listener: Listener, can_economise: bool) -> Reply:
        """Make one request. If it fails, whatever the provider did before that is charged."""
        credentials = await credentials_for(model)
        prompt = Prompt(request, model, self._stale_reasoning, self._refused_forms[model.spec])
        if model.provider == OLLAMA and prompt.estimated_tokens > model.window:  # It would cut it and say nothing.
            raise Failure("overflow", f"has a window of {model.window:,} tokens, and the request is larger")
        max_output = min(request.max_tokens or model.max_output, model.max_output)
        expected = Tokens(prompt.estimated_tokens, min(max_output, self._expected_output(request.stage, model)))
        wanted = budget.ReservationRequest(
            self._account, self._choice, request, model, expected, max_output, can_economise
        )

        async with budget.reserved(wanted) as reservation:
            arguments = prompt.arguments(reservation.output_limit)
            if config.SEIZU_REQUEST_ARCHIVE_SECONDS:
                await retry_in_db(budget.archive, wanted.id, to_json(arguments))
            await listener.before_attempt()
            partial = PartialReply(request, model, listener, prompt.estimated_tokens)
            with model_call_span(partial, arguments, reservation), reservation.charging(partial.tokens):
                reply = await receive(partial, addressed(arguments, model, credentials))

        self._last_output[request.stage] = reservation.tokens.output
        return reply

    def _expected_output(self, stage: str, model: Model) -> int:
        """Guess a reply's length. Reserving the most it may hold would refuse calls that cost a thirtieth of that."""
        thinks = model.reasons and model.spec.reasoning != "none"
        usual = _USUAL_OUTPUT_WITH_REASONING if thinks else _USUAL_OUTPUT
        return max(usual, self._last_output.get(stage, 0))

    def _adapt(self, failure: Failure, request: Request, model: Model) -> bool:
        """Learn from a refusal of the request's form. Returns whether another is worth sending at once."""
        if failure.kind in ("order", "summary") and failure.kind not in self._refused_forms[model.spec]:
            self._refused_forms[model.spec].add(failure.kind)
            return True
        if failure.kind == "stale":
            # Newer Claude models refuse a thinking block once anything before it has changed, as pruning does.
            sent = filter(None, (message.additional_kwargs.get("provider") for message in request.messages))
            newly_stale = [fields for fields in sent if fields not in self._stale_reasoning]
            self._stale_reasoning += newly_stale
            return bool(newly_stale)
        return False

    def _candidates(self, request: Request, economy: ModelSpec | None) -> list[ModelSpec]:
        """List the models that may take this request, in order."""
        first, *others = self._working_models(request.stage)
        if request.tools and request.may_call_tools:
            others = [spec for spec in others if spec.can_use_tools]
        cheaper = [economy] if economy and self._is_economising else []
        return list(dict.fromkeys([*cheaper, first, *others]))

    def _working_models(self, stage: str) -> list[ModelSpec]:
        """List a stage's models. One that has failed for good is not asked again while another is left."""
        models = self._choice.stages[stage]
        listed = [models.primary, *models.fallbacks]
        return [spec for spec in listed if spec not in self._failed] or listed[-1:]

    async def _economy_model(self, request: Request) -> ModelSpec | None:
        """Return the stage's economy model, if it could take this request."""
        spec = self._choice.stages[request.stage].economy
        if spec and request.read_only and spec not in self._failed and (spec.can_use_tools or not request.tools):
            with suppress(ModelError):  # A mistake in its name must not fail turns that never need it.
                model = await look_up(spec)
                if request.estimated_tokens + model.max_output <= model.window:
                    return spec
        return None

    async def capacity(self, stage: str) -> Capacity:
        """Return the limits of the model that would take the stage's next call."""
        model = await self._current_model(stage)
        return Capacity(model.window, model.max_output, model.spec.can_use_tools)

    async def spend(self) -> Json:
        """Return what the turn has spent, and what is left of its budget."""
        model = await self._current_model("assistant")
        return await retry_in_db(budget.balance, self._account, self._choice.cost_cap_usd, model.tariff.is_priced)

    async def _current_model(self, stage: str) -> Model:
        *earlier, last = self._working_models(stage)
        for spec in earlier:
            with suppress(ModelError):
                return await look_up(spec)
        return await look_up(last)


def retry_delay(failure: Failure, retries_made: int) -> float | None:
    """Return the seconds to wait before the next attempt, or None if there is to be none."""
    allowed = config.CHAT_LLM_MAX_RETRIES
    if allowed and failure.kind == "connection":
        allowed += 2
    elif failure.kind == "silence":  # Each try takes minutes, and is paid for.
        allowed = min(allowed, 1)
    if failure.kind not in RETRY_DELAYS or retries_made >= allowed:
        return None
    if failure.wait is not None:
        return min(failure.wait, _LONGEST_RETRY_DELAY)
    delays = RETRY_DELAYS[failure.kind]
    return delays[min(retries_made, len(delays) - 1)] * random.uniform(1, 1.2)


def warm_up() -> None:
    """Load LiteLLM before a turn has to wait for it, unless only the mock is set up."""
    try:
        with suppress(Problem, *OUTAGE):
            if all(spec.model == MOCK for spec in configured_specs()):
                return
    finally:
        release_connection()
    litellm()
