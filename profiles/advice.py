"""What to tell a person about a failed call: the provider's own words, and what to change, in that provider's terms."""

import re

from profiles.catalog import Model
from profiles.client import OLLAMA, Failure
from profiles.credentials import key_advice, variable_in_use, without_keys
from seizu.core.storable import storable_text

_LONGEST_DETAIL = 400
_BASE_MODEL = (
    "Give the model behind this name as base_model or CHAT_LLM_BASE_MODEL, so that it gets its own parameters."
)
_AZURE_SIGN_IN = "Give Seizu the resource's key, or set server_identity in a profile."
_BEDROCK_POLICY = "Allow bedrock:InvokeModelWithResponseStream on the inference profile, and its model in each region."
_GOOGLE_SIGN_IN = "Check the service account's key that vertex_credentials names, or else the default credentials."

# The start of a provider's name, a pattern for the failure's words, and the remedy. The first that fits is given.
_REMEDIES = (
    ("azure", "got no token", "Give the server a managed identity, and set AZURE_CLIENT_ID if it is user-assigned."),
    ("azure", "(?i)api.version", "Set api_version to v1, or to a version that the resource has."),
    ("azure", "404: .*deployment", "The name after azure/ must be the deployment's, which need not be the model's."),
    ("azure", "answered 404", "The base URL is the resource's endpoint. If that is right, set api_version to v1."),
    ("azure", "403: .*(Virtual Network|Public access)", "Let this server through the resource's network rules."),
    ("azure", "40[13]: .*([Pp]rincipal|data action)", "Give the identity the role Cognitive Services OpenAI User."),
    ("azure", "403: Key based authentication", "Remove the key, and set server_identity."),
    ("azure", "Missing credentials", _AZURE_SIGN_IN),
    ("bedrock", "on-demand throughput", "Name an inference profile: put us., eu. or global. before the model's id."),
    ("bedrock", "model identifier is invalid", "Check the model's id, and that aws_region_name has the model."),
    ("bedrock", "use case details", "Submit Anthropic's use case form for this account, in the Bedrock console."),
    ("bedrock", "AssumeRole", "The role in aws_role_name must trust this server, with aws_external_id if it asks."),
    ("bedrock", "locate credentials", "Give the server an IAM role, or name the variable of a Bedrock API key."),
    ("bedrock", "403: .*(not authorized|have access)", _BEDROCK_POLICY),
    ("vertex_ai", "403: .*(has not been used|is disabled)", "Enable aiplatform.googleapis.com in the project."),
    ("vertex_ai", "answered 403", "Give the service account roles/aiplatform.user in the project."),
    ("vertex_ai", "answered 404", "Enable the model in Model Garden, and check that vertex_location has it."),
    ("vertex_ai", "resolve project_id", "Set vertex_project."),
    ("vertex_ai", "answered 401|could not be called: .*(credentials|invalid_grant)", _GOOGLE_SIGN_IN),
    ("openrouter", "answered 402", "Add credits to the account, or raise the key's limit."),
    ("openrouter", "404: .*data policy", "Choose a model whose providers your OpenRouter privacy settings allow."),
    ("openrouter", "404: .*tool use", "Choose a model that calls tools."),
    (OLLAMA, "404: model .* not found", "Run `ollama pull {name}`."),
    (OLLAMA, "could not be reached", "Start `ollama serve`, or give its address as the base URL."),
    (OLLAMA, "answered 404", "Give Ollama's address without /v1 or /api."),
    ("", "answered 3\\d\\d", "Redirects are not followed, so give the final address as the base URL."),
    ("", "answered 404|answered with a web page", "Check the model's name and address."),
    ("", "did not begin its reply", "Lower the reasoning level, or raise CHAT_LLM_FIRST_EVENT_TIMEOUT_SECONDS."),
    ("", "fell silent", "Lower the reasoning level, or raise CHAT_LLM_TIMEOUT_SECONDS."),
)
_WRONG_PARAMETER = re.compile("Unsupported (parameter|value)|Function tools with reasoning_effort")


def explain(failure: Failure, model: Model) -> str:
    """Say what went wrong and what to change, with no key in it."""
    return f"{cause_of(failure, model)} {remedy_for(failure, model)}".strip()


def cause_of(failure: Failure, model: Model) -> str:
    detail = " ".join(storable_text(without_keys(failure.detail)).split())[:_LONGEST_DETAIL].rstrip(".")
    what = "declined to answer" if failure.kind == "declined" else failure.what  # It may have come as an error.
    return f"{model} {what}: {detail}." if detail else f"{model} {what}."


def remedy_for(failure: Failure, model: Model) -> str:
    words = " ".join(f"{failure.what}: {failure.detail}".split())
    for provider, pattern, remedy in _REMEDIES:
        if model.provider.startswith(provider) and re.search(pattern, words):
            return remedy.format(name=model.name)
    if _WRONG_PARAMETER.search(words) and not model.listing:
        return _BASE_MODEL
    if failure.status not in (401, 403) and not (failure.status == 400 and "API key" in words):
        return ""
    if model.provider == "bedrock" and not variable_in_use(model):
        return "Check the server's AWS credentials. With a base URL, they are used only if server_identity is set."
    if model.spec.cloud.server_identity:
        return "Check what the server's identity is allowed."
    if model.provider.startswith("azure") and not (model.spec.key_variable or variable_in_use(model)):
        return _AZURE_SIGN_IN
    return key_advice(model)
