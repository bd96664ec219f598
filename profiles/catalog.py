"""What is known about a model: its provider, address, limits and price.

A spec speaks first, and then LiteLLM's list of models. `look_up` loads LiteLLM; the `shipped_` functions read its
list from the disk instead, for pages and commands that call no model.
"""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

import orjson

from profiles.client import OLLAMA, litellm, load_litellm, shipped_models
from profiles.exchange import MOCK, ModelError, ModelSpec, Prices, dollars
from seizu.config import config
from seizu.core.storable import Json

_CHARS_A_TOKEN = 4
_OLLAMA_WINDOW = 16_384
_HOSTS = {
    "openai": "api.openai.com",
    "anthropic": "api.anthropic.com",
    "gemini": "generativelanguage.googleapis.com",
    "deepseek": "api.deepseek.com",
    "openrouter": "openrouter.ai",
    OLLAMA: "localhost:11434",
}
_ADDRESS_VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
    "bedrock": ("AWS_BEDROCK_RUNTIME_ENDPOINT",),
    "vertex_ai": ("VERTEXAI_API_BASE",),
    OLLAMA: ("OLLAMA_API_BASE",),
}
# LiteLLM's `ollama` flattens the conversation into one prompt, and its `aiohttp_openai` always follows redirects.
_BETTER_PROVIDERS = {"ollama": OLLAMA, "aiohttp_openai": "openai"}
# LiteLLM looks for these in a name before it considers most providers, and would send the key elsewhere.
_DIVERTING_WORDS = ("replicate", "clarifai", "ft:gpt-3.5-turbo")
# Whatever the provider, it sends a name that holds one of these to OpenAI's old Completions API.
_TEXT_COMPLETERS = ("ft:babbage-002", "ft:davinci-002")
_LOCAL_BY_DEFAULT = (OLLAMA, "llamafile", "lemonade", "docker_model_runner", "vllm")
# A private address proves nothing for any other provider: it is a gateway, or a private link to a cloud.
_SELF_HOSTED = (
    *_LOCAL_BY_DEFAULT,
    *("openai", "openai_like", "custom_openai", "anthropic", "hosted_vllm", "lm_studio"),
    *("huggingface", "nvidia_nim", "oobabooga", "triton", "xinference"),
)
# One of these providers' model names on a private address means a gateway to them.
_NEVER_SELF_HOSTED = ("openai", "anthropic", "vertex_ai-language-models", "bedrock")
_PRIVATE_DOMAINS = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".corp", ".home.arpa", ".svc")
_LONG_INPUT_PRICE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    """Includes those read from and written to the provider's cache."""
    output: int = 0
    """Includes the reasoning."""
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0
    estimated: bool = False
    cost_usd: float | None = None
    """What they cost, if that is known without a tariff."""


def estimate_tokens(chars: int) -> int:
    return math.ceil(chars / _CHARS_A_TOKEN)


@dataclass(frozen=True)
class Tariff:
    tiers: tuple[tuple[int, Prices], ...]
    """Prices by the input size above which they apply, smallest first. None at all for a local model."""
    source: Literal["given", "listed", "assumed", "local"]

    @property
    def is_priced(self) -> bool:
        return any(prices.input or prices.output for _, prices in self.tiers)

    @property
    def summary(self) -> str:
        if not self.is_priced:
            return "Free: on your own network" if self.source == "local" else "Free"
        prices = self.tiers[0][1]
        figures = f"{dollars(prices.input)} in, {dollars(prices.output)} out"
        return f"Unknown, so {figures}" if self.source == "assumed" else figures

    def cost(self, tokens: Tokens) -> float:
        if self.source == "given" and not self.is_priced:
            return 0
        if tokens.cost_usd is not None:
            return tokens.cost_usd
        if not self.tiers:
            return 0
        prices = next(prices for above, prices in reversed(self.tiers) if tokens.input > above or not above)
        read = prices.input if prices.cache_read is None else prices.cache_read
        write = prices.input if prices.cache_write is None else prices.cache_write
        fresh = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
        cached = tokens.cache_read * read + tokens.cache_write * write
        return (fresh * prices.input + cached + tokens.output * prices.output) / 1e6


ASSUMED = Tariff(((0, Prices(input=15, output=75)),), "assumed")
"""For a hosted model with no known price. Hardly any model in LiteLLM's list costs more."""


@dataclass(frozen=True)
class Model:
    spec: ModelSpec
    provider: str
    name: str
    listing: Json
    """LiteLLM's entry; empty for a model that it does not know."""
    tariff: Tariff

    def __str__(self) -> str:
        return f"{self.spec.model} at {self.host}"

    @property
    def litellm_id(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def address(self) -> str:
        """The base URL, unless it is the provider's own."""
        return _address(self.spec, self.provider)

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc.rpartition("@")[2] or _HOSTS.get(self.provider, self.provider)

    @property
    def origin(self) -> str:
        """Who may be sent the reasoning and signatures of this model's replies."""
        maker = "anthropic" if self.is_claude else self.name.rpartition("/")[0]  # One host may serve several.
        return f"{self.provider}@{self.host}" + ("" if maker in ("", self.provider) else f"/{maker}")

    @property
    def base_name(self) -> str:
        """The name that says what kind of model it is."""
        return self.spec.base_model.rpartition("/")[2] or self.name

    @property
    def is_claude(self) -> bool:
        return self.provider == "anthropic" or "claude" in self.base_name

    @property
    def is_openai_alias(self) -> bool:
        """LiteLLM goes by the name alone there, so the base model's parameters are for Seizu to choose."""
        return bool(self.spec.base_model) and self.provider == self.listing.get("litellm_provider") == "openai"

    @property
    def reasons(self) -> bool:
        return bool(self.listing.get("supports_reasoning"))

    @property
    def may_reason(self) -> bool:
        """A hosted model that LiteLLM does not list is most often a new one, which reasons unasked."""
        return self.reasons or not (self.listing or _is_local(self.spec, self.provider))

    @property
    def window(self) -> int:
        assumed = config.CHAT_LLM_CONTEXT_WINDOW_FALLBACK_TOKENS
        if self.provider == OLLAMA:
            assumed = min(assumed, _OLLAMA_WINDOW)
        return self.spec.window or int(self.listing.get("max_input_tokens") or assumed)

    @property
    def max_output(self) -> int:
        """The most that one reply may hold. It always leaves most of a small window to the input."""
        chosen = self.spec.max_tokens
        wanted = (chosen, self.window // 2) if chosen else (config.CHAT_LLM_MAX_OUTPUT_TOKENS_CAP, self.window // 4)
        return int(min(filter(None, [*wanted, self.listing.get("max_output_tokens")]), default=1))


async def look_up(spec: ModelSpec) -> Model:
    """Describe a model that is about to be called. Raises `ModelError` for a name that LiteLLM cannot serve."""
    if spec.model == MOCK:
        return Model(spec, MOCK, MOCK, {}, _tariff(spec, MOCK, {}))
    await load_litellm()
    return _describe(spec)


@lru_cache(maxsize=256)
def _describe(spec: ModelSpec) -> Model:
    library = litellm()
    provider, name = _split(spec.model)
    if provider not in library.provider_list:
        try:
            name, provider, *_ = library.get_llm_provider(spec.model)
        except library.BadRequestError:
            raise ModelError(
                f"The model name {spec.model!r} names no provider that LiteLLM knows. Write it as provider/model; "
                f"for an OpenAI-compatible server that is openai/{spec.model}."
            ) from None
    if provider not in ("openai", "azure", "replicate", *library.openai_compatible_providers):
        for word in _DIVERTING_WORDS:
            if word in name:
                raise ModelError(
                    f"LiteLLM would send {provider}/{name} to another provider, because its name holds {word!r}. "
                    "Serve the model under another name."
                )
    if provider == OLLAMA:
        # LiteLLM would ask Ollama's default address about a model that it does not list, and block while it does.
        library.model_cost.setdefault(f"ollama/{name}", {"litellm_provider": "ollama", "mode": "chat"})
    if provider == "azure":
        # On the Responses API, LiteLLM streams only a name that it lists. Without a mode, Seizu ignores this entry.
        library.model_cost.setdefault(f"azure/{name.removeprefix('responses/')}", {"litellm_provider": "azure"})
    listing = _find_listing(library.model_cost.get, provider, spec.base_model or name, _is_local(spec, provider))
    only_completes = listing.get("litellm_provider") == "text-completion-openai" and not _address(spec, provider)
    if only_completes or any(word in name for word in _TEXT_COMPLETERS):
        raise ModelError(f"{spec.model} only completes text: it can neither chat nor call tools. Choose a chat model.")
    location, served = spec.cloud.vertex_location, library.model_cost.get(f"vertex_ai/{name}", {})
    if location and location not in served.get("supported_regions", [location]):
        # LiteLLM would send the conversation to one of those instead, and say so only in its log.
        regions = ", ".join(served["supported_regions"])
        raise ModelError(f"{spec.model} is not served in {location}. Set vertex_location to one of: {regions}.")
    return Model(spec, provider, name, listing, _tariff(spec, provider, listing))


def shipped_listing(provider: str, name: str, is_local: bool = False) -> Json:
    return _find_listing(lambda key: orjson.loads(shipped_models().get(key, "null")), provider, name, is_local)


def shipped_tariff(spec: ModelSpec) -> Tariff:
    provider, name = _split(spec.model)
    return _tariff(spec, provider, shipped_listing(provider, spec.base_model or name, _is_local(spec, provider)))


def _split(model: str) -> tuple[str, str]:
    """Return the provider and the name. The provider is empty for a bare name, which only LiteLLM can place."""
    provider, _, name = model.partition("/")
    return (_BETTER_PROVIDERS.get(provider, provider), name) if name else ("", model)


def _address(spec: ModelSpec, provider: str) -> str:
    variables = _ADDRESS_VARIABLES.get(provider, (f"{provider.upper()}_API_BASE",))
    return spec.base_url or next(filter(None, map(os.environ.get, variables)), "")


def is_private(address: str) -> bool:
    """Judge an address by how its host is written. A look-up could change its answer, and with it a price."""
    host = (urlsplit(address).hostname or "").removesuffix(".")
    try:
        return not ip_address(host).is_global
    except ValueError:
        return bool(host) and ("." not in host or host.endswith(_PRIVATE_DOMAINS))


def _is_local(spec: ModelSpec, provider: str) -> bool:
    if spec.base_model or (provider == OLLAMA and spec.model.endswith((":cloud", "-cloud"))):
        return False
    if address := _address(spec, provider):
        return provider in _SELF_HOSTED and is_private(address)
    return provider in _LOCAL_BY_DEFAULT or spec.model == MOCK


def _find_listing(listed: Callable[[str], Json | None], provider: str, name: str, is_local: bool) -> Json:
    """Find a model under its provider, or else under its maker. The result is empty for one that is not listed."""
    if provider == OLLAMA:
        provider = "ollama"
    parts = name.split("/")
    names = ["/".join(parts[start:]) for start in range(len(parts))]
    if name.startswith("ft:"):  # A fine-tune is priced by the model that it was made from.
        names.append(":".join(name.split(":")[:2]))
    names.append(parts[-1].replace(".", "-"))  # OpenRouter's claude-sonnet-4.6 is Anthropic's claude-sonnet-4-6.
    entries = [listed(key) or {} for each in names for key in (f"{provider}/{each}", each)]
    entries = [entry for entry in entries if entry.get("mode") in ("chat", "responses", "completion")]
    matches = [entry for entry in entries if entry["litellm_provider"].startswith(provider)]
    if not is_local:
        matches += entries
    elif provider != "ollama":  # Ollama is no gateway, so a model there that has a hosted one's name is still its own.
        matches += [entry for entry in entries if entry["litellm_provider"].startswith(_NEVER_SELF_HOSTED)]
    return matches[0] if matches else {}


def _tariff(spec: ModelSpec, provider: str, listing: Json) -> Tariff:
    if spec.prices:
        return Tariff(((0, spec.prices),), "given")
    if provider == "openrouter" and spec.model.endswith(":free"):
        return Tariff((), "listed")
    long_inputs = filter(None, map(_LONG_INPUT_PRICE.fullmatch, listing))
    tiers = sorted([(0, ""), *((int(found[2]) * 1000, found[1]) for found in long_inputs)])
    listed = Tariff(tuple((above, _prices(listing, suffix)) for above, suffix in tiers), "listed")
    # The list also says 0 for models that are paid by the hour, and for some whose price it lacks.
    if listed.is_priced:
        return listed
    return Tariff((), "local") if _is_local(spec, provider) else ASSUMED


def _prices(listing: Json, tier: str) -> Prices:
    def price(key: str) -> float | None:
        per_token = listing.get(key + tier, listing.get(key))
        return None if per_token is None else float(per_token) * 1e6

    return Prices(
        input=price("input_cost_per_token") or 0,
        output=price("output_cost_per_token") or 0,
        cache_read=price("cache_read_input_token_cost"),
        cache_write=price("cache_creation_input_token_cost") or None,
    )
