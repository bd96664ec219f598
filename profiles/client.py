"""Seizu's side of LiteLLM: loading it, sending a request through it, and telling from its errors what went wrong.

Every use of LiteLLM's internals is here. `pyproject.toml` bounds its version, and the tests run against it.
Every command loads this file, so LiteLLM and the HTTP libraries are imported only inside functions.
"""

import asyncio
import atexit
import gc
import json
import logging
import os
import re
import warnings
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, Literal

import orjson

from profiles.exchange import BudgetExhausted, ModelError
from seizu.core import runtime
from seizu.core.storable import Json

OLLAMA = "ollama_chat"

# By provider: the class of LiteLLM's inner stream, and its attribute that holds the HTTP response.
_INNER_STREAMS = {
    "openai": ("AsyncStream", "response"),
    "deepseek": ("OpenAIChatCompletionStreamingHandler", "http_response"),
    "anthropic": ("ModelResponseIterator", "_response"),
    "gemini": ("ModelResponseIterator", "response"),
    OLLAMA: ("OllamaChatCompletionResponseIterator", "http_response"),
}
_ANY_TOOL = {"type": "function", "function": {"name": "tool", "parameters": {"type": "object"}}}
_NO_TIME_LIMIT = 86_400  # `profiles.stream` keeps the time.

_loader = ThreadPoolExecutor(1, "litellm")
_litellm: Any = None
_is_calling_a_model = ContextVar("is_calling_a_model", default=False)


def litellm() -> Any:
    """Return the library. The first call takes seconds, so code on an event loop awaits `load_litellm` first."""
    return _litellm or _loader.submit(_load).result()


async def load_litellm() -> None:
    if not _litellm:
        await asyncio.wrap_future(_loader.submit(_load))


def _load() -> Any:
    """Import LiteLLM, set to fetch and print nothing of its own."""
    global _litellm
    if _litellm:
        return _litellm
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # Otherwise it looks for `.env` files of its own.
    warnings.filterwarnings("ignore", module=r"(litellm|pydantic)(\.|$)")
    import httpx
    import httpx2
    import litellm as library

    for client_class in (httpx.Client, httpx.AsyncClient, httpx2.Client, httpx2.AsyncClient):
        _refuse_redirects(client_class)
    library.suppress_debug_info = True
    library.disable_hf_tokenizer_download = True
    # This prices each stream for LiteLLM's own logs, which Seizu does not use, and delays a first token by 2 ms.
    library.utils.update_response_metadata = lambda *arguments, **options: None
    # Its messages quote providers' errors, which may quote a key. The gateway logs each failure itself.
    logging.getLogger("LiteLLM").disabled = True
    with suppress(Exception):  # A failure here costs only the time that it was meant to save.
        asyncio.run(_rehearse(library))
    gc.freeze()  # Or each full collection would walk all that was just imported, and stall every stream for 0.3 s.
    _litellm = library
    return library


def _refuse_redirects(client_class: Any) -> None:
    """Keep a conversation from following a redirect to another host.

    LiteLLM has no setting for it, and its providers each build a client that follows them. All end in `send`.
    """
    original = client_class.send

    @wraps(original)
    def send(client: Any, request: Any, **options: Any) -> Any:
        if _is_calling_a_model.get():
            options["follow_redirects"] = False
        return original(client, request, **options)

    client_class.send = send


async def _rehearse(library: Any) -> None:
    """Make a call that never leaves the process. A first call imports much, which would block the event loop."""
    import httpx
    import openai

    transport = httpx.MockTransport(lambda request: httpx.Response(200, text="data: [DONE]\n\n"))
    async with httpx.AsyncClient(transport=transport) as offline:
        stream = await library.acompletion(
            model="openai/rehearsal",
            messages=[{"role": "user", "content": "Hello"}],
            tools=[_ANY_TOOL],
            stream=True,
            api_key="none",
            client=openai.AsyncOpenAI(api_key="none", http_client=offline),
        )
        await stream.aclose()


@cache
def shipped_models() -> dict[str, str]:
    """Read LiteLLM's list of models without importing it. Each entry stays as JSON, which takes far less memory."""
    path = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    listed = orjson.loads(Path(str(path)).read_bytes())
    # Copied once the parsed list is gone, so that what is kept does not pin its memory.
    kept = orjson.dumps({name: orjson.dumps(entry).decode() for name, entry in listed.items()})
    del listed
    entries: dict[str, str] = orjson.loads(kept)
    return entries


@lru_cache(maxsize=1024)
def takes_parameters(provider: str, name: str, base_model: str | None, **parameters: str | float) -> bool:
    """Ask LiteLLM's translation of parameters, which knows refusals that its list of models has no flag for."""
    try:
        litellm().get_optional_params(model=name, custom_llm_provider=provider, base_model=base_model, **parameters)
    except (litellm().BadRequestError, ValueError):
        return False
    return True


@lru_cache(maxsize=256)
def uses_responses_api(provider: str, name: str, address: str, has_tools: bool, effort: str | None) -> bool:
    """Tell whether LiteLLM would move this call from Chat Completions to OpenAI's Responses API."""
    from litellm.responses.bridge_check import chat_completion_ends_in_responses_api as is_moved

    tools = [_ANY_TOOL] if has_tools else None
    return bool(is_moved(name, provider, tools=tools, reasoning_effort=effort, api_base=address or None))


@cache
def azure_token_provider() -> Callable[[], str]:
    """Sign in as the environment says: a managed identity, a workload identity or a service principal. It blocks."""
    from litellm.secret_managers.get_azure_ad_token_provider import get_azure_ad_token_provider

    provider: Callable[[], str] = get_azure_ad_token_provider()
    return provider


@cache
def _session() -> Any:
    """Make the connection pool that all calls share. LiteLLM picks the proxy and the authorities for each request."""
    from seizu.core.http import new_session

    session = new_session()
    atexit.register(lambda: runtime.submit(session.close()).result())  # Or a command ends with a complaint.
    return session


@asynccontextmanager
async def open_stream(arguments: Json) -> AsyncIterator[Any]:
    """Send a request, and give LiteLLM's stream of the reply. Raises `Failure` if the request is not accepted."""
    async with AsyncExitStack() as closing:
        closing.callback(_is_calling_a_model.reset, _is_calling_a_model.set(True))
        try:
            stream = await litellm().acompletion(
                **arguments,
                stream=True,
                stream_options={"include_usage": True},
                max_retries=0,  # The gateway is the one layer that retries.
                timeout=_NO_TIME_LIMIT,
                shared_session=_session(),
            )
            closing.push_async_callback(stream.aclose)
            await stream.fetch_stream()  # Some providers are not called until their stream is read.
        except Exception as error:
            raise diagnose(error) from None
        yield stream


def http_response(stream: Any, provider: str) -> Any:
    """Return the unread response beneath a stream. None for another provider or route, or a LiteLLM that differs."""
    class_name, attribute = _INNER_STREAMS.get(provider, ("", ""))
    inner = stream.completion_stream
    return getattr(inner, attribute, None) if type(inner).__name__ == class_name else None


def provider_has_finished(stream: Any) -> bool:
    """Tell a finish reason that the provider sent from one that LiteLLM made up for a stream that broke off."""
    return bool(stream.received_finish_reason or stream.intermittent_finish_reason)


def provider_usage(stream: Any) -> list[Json]:
    """Return the usage that the provider sent. LiteLLM's last chunk holds a guess where it sent none."""
    return [usage.model_dump() for chunk in stream.chunks if (usage := getattr(chunk, "usage", None))]


FailureKind = Literal["busy", "connection", "silence", "overflow", "declined", "stale", "order", "summary", "fatal"]
"""Three are mended by changing the request: `stale` is reasoning that the provider no longer accepts, `order` a history
whose roles do not alternate, and `summary` a summary of the reasoning, which OpenAI gives only to some accounts."""

_OVERFLOW = re.compile(
    "maximum context length|context_length_exceeded|exceeds? (the )?context (window|limit)"  # OpenAI, DeepSeek, vLLM
    "|input tokens exceed the configured limit"
    "|prompt is too long"  # Anthropic
    "|exceeds the maximum number of tokens"  # Gemini
    "|exceeds the context length|exceeded max context length"  # Ollama
    "|exceeds the available context size|exceed_context_size_error|context size has been exceeded",  # llama.cpp
    re.IGNORECASE,
)
_STALE = re.compile("Invalid `signature` in `thinking`|`redacted_thinking` block|blocks .* cannot be modified")
_OUT_OF_ORDER = re.compile("roles must alternate|Unexpected role 'user' after role 'tool'")
_NO_SUMMARY = re.compile(r"reasoning\.summary|generate reasoning summaries")
_DECLINED = re.compile(
    r"""["']code["']: ?["']content_filter["']"""  # Azure
    "|cyber_policy|flagged for possible cybersecurity risk|flagged as potentially violating"  # OpenAI
)
_GEMINI_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')
_STATUS_OF_TYPE = {"invalid_request_error": 400, "authentication_error": 401, "rate_limit_error": 429}


class Failure(Exception):
    """One attempt failed. Its kind decides what the gateway does next."""

    def __init__(
        self,
        kind: FailureKind,
        what: str,
        detail: str = "",
        status: int = 0,
        *,
        wait: float | None = None,
        is_free: bool = False,
    ) -> None:
        self.kind = kind
        self.what = what
        """It completes a sentence that begins with the model's name."""
        self.detail = detail
        self.status = status
        self.wait = wait
        """The seconds that the provider asked for."""
        self.is_free = is_free
        """The provider did no work, so the attempt is not charged."""


def failure_in_stream(error: Any) -> Failure:
    """Describe an error that came as an event, after the response's status had said that all was well."""
    fields = error if isinstance(error, dict) else {}
    code = fields.get("code")
    status = code if isinstance(code, int) and code >= 400 else _STATUS_OF_TYPE.get(str(fields.get("type")), 500)
    return Failure(_kind(status, json.dumps(error)), "failed during its reply", _message_in(error), status)


def diagnose(error: Exception) -> Failure:
    """Describe one of LiteLLM's errors by what caused it, because it gives most of them a status of 500."""
    causes = list(_causes(error))
    if refusal := _deepest(causes, "HTTPStatusError"):
        failure = _refused(refusal.response.status_code, refusal.response.headers, _body(refusal))
    elif proxy := _deepest(causes, "ClientHttpProxyError"):
        detail = f"the proxy answered {proxy.status}"
        failure = Failure(_kind(proxy.status, ""), "could not be reached", detail, is_free=True)
    elif broken := _deepest(causes, "TransportError", "ClientConnectionError", "ClientPayloadError", "ConnectionError"):
        if _deepest(causes, "ConnectError", "ConnectTimeout", "ClientConnectorError"):
            kind: FailureKind = "fatal" if _deepest(causes, "SSLError") else "connection"
            failure = Failure(kind, "could not be reached", str(broken), is_free=True)
        else:
            failure = Failure("connection", "dropped the connection")
    elif isinstance(causes[-1], StopAsyncIteration):
        failure = Failure("connection", "ended its reply early")
    else:
        status = getattr(causes[-1], "status_code", 0)
        kind = _kind(status if isinstance(status, int) else 0, str(error))
        failure = Failure(kind, "could not be called", str(causes[-1]).removeprefix("litellm."), is_free=True)
    if failure.kind == "fatal" and isinstance(error, litellm().ContextWindowExceededError):
        failure.kind = "overflow"
    return failure


def _causes(error: BaseException | None) -> Iterator[Exception]:
    """Follow the chain of causes, but not into an earlier attempt's error, which the caller may be handling."""
    seen = set()
    earlier = (Failure, ModelError, BudgetExhausted)
    while isinstance(error, Exception) and not isinstance(error, earlier) and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__


def _deepest(causes: list[Exception], *class_names: str) -> Any:
    """Find the last cause of one of these classes. They go by name, since several HTTP libraries have each."""
    for cause in reversed(causes):
        if any(base.__name__ in class_names for base in type(cause).__mro__):
            return cause
    return None


def _body(error: Any) -> str:
    with suppress(RuntimeError):  # The body was never read.
        if text := error.response.text:
            return str(text)
    kept = getattr(error, "text", "")
    return kept.decode(errors="replace") if isinstance(kept, bytes) else str(kept)


def _refused(status: int, headers: Mapping[str, str], body: str) -> Failure:
    from seizu.core.http import retry_after

    wait = retry_after(headers.get("retry-after", ""))
    if wait is None and (delay := _GEMINI_DELAY.search(body)):
        wait = float(delay[1])
    return Failure(_kind(status, body), f"answered {status}", _message_in(body), status, wait=wait, is_free=True)


def _kind(status: int, body: str) -> FailureKind:
    if status == 429:  # OpenAI says the same of an account without credit, which no wait will mend.
        return "fatal" if "insufficient_quota" in body else "busy"
    if status == 413 or _OVERFLOW.search(body):
        return "overflow"
    if status == 400 and _STALE.search(body):
        return "stale"
    if status == 400 and _NO_SUMMARY.search(body):
        return "summary"
    if _DECLINED.search(body):
        return "declined"
    if _OUT_OF_ORDER.search(body):  # A chat template says so: through vLLM with a 400, through llama.cpp with a 500.
        return "order"
    if status >= 500:
        return "busy"
    return "connection" if status == 408 else "fatal"


def _message_in(error: Any) -> str:
    """Dig the message out of a provider's JSON or a proxy's HTML."""
    if isinstance(error, str):
        with suppress(ValueError, RecursionError):
            error = json.loads(error)
    while isinstance(error, dict | list) and error:
        if isinstance(error, list):
            inner = error[0]
        else:
            # OpenRouter says only "Provider returned error", and keeps the provider's own words apart.
            if isinstance(relayed := error.get("metadata"), dict) and isinstance(relayed.get("raw"), str):
                return _message_in(relayed["raw"])
            inner = error.get("message") or error.get("Message") or error.get("error") or error.get("detail")
        if not inner:
            break
        error = inner
    text = str(error)
    return re.sub(r"<[^<>]*>", " ", text) if text.lstrip().startswith("<") else text
