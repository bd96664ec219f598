"""As whom a model is called: which key or identity may go to its address, and keeping those out of messages."""

import asyncio
import os
import re
from importlib.metadata import PackageNotFoundError, distribution

from profiles.catalog import Model
from profiles.client import OLLAMA, Failure, azure_token_provider, litellm
from profiles.exchange import MOCK, ModelError
from seizu.config import CREDENTIAL_PREFIX, config
from seizu.core.storable import Json

_USUAL_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    OLLAMA: ("OLLAMA_API_KEY",),
}
# These can do without their key, by signing in as the server.
_CLOUD_KEY_VARIABLES = {
    "azure": ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"),
    "azure_ai": ("AZURE_AI_API_KEY",),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
}
# Given no key at all, LiteLLM would read the provider's usual variable, or refuse to call a server that needs none.
_NO_KEY = "no-key"
_SIGN_IN_AS_THE_MACHINE = ("vertex_ai", "sagemaker", "github_copilot", "chatgpt")
_SECRET_NAME = re.compile(rf"{CREDENTIAL_PREFIX}.*|.*_(KEY|TOKEN|SECRET)|AWS_BEARER_TOKEN_BEDROCK")
_LOOKS_SECRET = re.compile(r"\bsk-[\w*.-]{4,}|\bAIza[\w-]{10,}|(?<=[?&]key=)[^&\s'\"]+|(?<=://)[^/\s@]+(?=@)")
_SHORTEST_SECRET = 4


async def credentials_for(model: Model) -> Json:
    """Return LiteLLM's arguments for signing in. Raises `ModelError` if something is missing, or `Failure`."""
    cloud = model.spec.cloud
    arguments = cloud.model_dump(exclude_defaults=True, exclude={"server_identity"})
    if model.provider.startswith("vertex_ai"):
        _require("google-auth", "vertex", model)
    if variable := cloud.vertex_credentials:
        if not (secret := _named_key(variable)):
            raise ModelError(f"{model.spec.model} needs a service account's key. Set {variable} where Seizu runs.")
        return arguments | {"vertex_credentials": secret}
    if not (cloud.server_identity or cloud.aws_role_name):
        return arguments | {"api_key": _key_for(model)}
    if model.provider.startswith("azure"):
        return arguments | {"azure_ad_token": await _azure_token(model)}
    return arguments | {"api_key": ""}  # Any key would be sent in the identity's place, even one in the environment.


def _require(package: str, extra: str, model: Model) -> None:
    try:
        distribution(package)
    except PackageNotFoundError:
        raise ModelError(f"{model.spec.model} signs in with {package}. Install seizu[{extra}].") from None


async def _azure_token(model: Model) -> str:
    _require("azure-identity", "azure", model)
    if usual := next(filter(os.environ.get, _CLOUD_KEY_VARIABLES["azure"] + _CLOUD_KEY_VARIABLES["azure_ai"]), ""):
        raise ModelError(
            f"LiteLLM would send {usual} to {model} in place of the server's identity. "
            f"Move that key to a {CREDENTIAL_PREFIX} variable, and name it where it is needed."
        )
    try:
        return await asyncio.to_thread(lambda: azure_token_provider()())
    except Exception as error:
        raise Failure("fatal", "got no token from Microsoft Entra", str(error), is_free=True) from None


def _key_for(model: Model) -> str | None:
    """Return the key that may go to this model's address. With None, LiteLLM reads the provider's usual variable."""
    spec = model.spec
    if not spec.may_use_usual_key and model.provider.startswith(_SIGN_IN_AS_THE_MACHINE):
        raise ModelError(
            f"{spec.model} signs in with the server's own credentials, which are not sent to a profile's base URL. "
            f"Remove the base URL{', or set server_identity' if model.provider == 'vertex_ai' else ''}."
        )
    if key := _named_key(spec.key_variable):
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"{spec.key_variable} holds a line break or another character that no key has.")
        return key
    if not spec.may_use_usual_key:
        return _NO_KEY
    if model.provider not in _USUAL_KEY_VARIABLES:
        return _NO_KEY if _would_get_openais_key(model) else None
    if model.provider == "openai" and (key := os.environ.get("OPENAI_API_KEY", "").strip()):
        return key  # LiteLLM would keep the line break that ends a key which came from a file.
    if any(map(os.environ.get, _USUAL_KEY_VARIABLES[model.provider])):
        return None
    if model.address or model.provider == OLLAMA:
        return _NO_KEY
    raise ModelError(f"{spec.model} needs a key. {key_advice(model)}")


def _named_key(variable: str) -> str:
    if variable == "CHAT_LLM_API_KEY":
        return config.CHAT_LLM_API_KEY
    return os.environ.get(variable, "").strip() if variable.startswith(CREDENTIAL_PREFIX) else ""


def _would_get_openais_key(model: Model) -> bool:
    """Tell whether LiteLLM would fall back on OPENAI_API_KEY, as it does for a compatible provider without its own."""
    provider = model.provider
    if not os.environ.get("OPENAI_API_KEY") or os.environ.get(f"{provider.upper()}_API_KEY"):
        return False
    if provider.startswith((MOCK, "azure", *_SIGN_IN_AS_THE_MACHINE)):  # These sign in without a key.
        return False
    if provider not in litellm().openai_compatible_providers:
        return False
    try:
        _, _, own_key, _ = litellm().get_llm_provider(model.litellm_id, api_base=model.spec.base_url or None)
    except litellm().BadRequestError:  # The call itself will say what is wrong.
        return True
    return not own_key


def _usual_variables(model: Model) -> tuple[str, ...]:
    return (_USUAL_KEY_VARIABLES | _CLOUD_KEY_VARIABLES).get(model.provider, ()) if model.spec.may_use_usual_key else ()


def variable_in_use(model: Model) -> str:
    """Name the variable whose key is sent, if one is."""
    spec = model.spec
    if spec.cloud.server_identity or spec.cloud.aws_role_name:
        return ""
    if _named_key(spec.key_variable):
        return spec.key_variable
    return next(filter(os.environ.get, _usual_variables(model)), "")


def key_advice(model: Model) -> str:
    """Say which variable to check or set, for a key that is refused or missing."""
    if in_use := variable_in_use(model):
        return f"Check the key in {in_use}."
    if choices := list(filter(None, [model.spec.key_variable, *_usual_variables(model)[:1]])):
        return f"Set {' or '.join(choices)} where Seizu runs."
    return f"Name a {CREDENTIAL_PREFIX} variable in the profile, and set it where Seizu runs."


def without_keys(text: str) -> str:
    """Mask whatever may be a key in a provider's message."""
    secrets = [value.strip() for name, value in os.environ.items() if _SECRET_NAME.fullmatch(name)]
    for secret in sorted([config.CHAT_LLM_API_KEY, *secrets], key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[key]")
    return _LOOKS_SECRET.sub("[key]", text)
