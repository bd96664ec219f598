"""Every setting: typed, and read once from the environment and a `.env` file in the working folder."""

import os
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self
from urllib.parse import unquote, urlsplit

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, create_model, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from seizu.config.servers import check_database_url, check_redis_url
from seizu.config.textfiles import UnreadableText, load_env_file

CREDENTIAL_PREFIX = "SEIZU_CREDENTIAL_"
"""Stored configuration may name only such variables, so that it cannot send away the server's other secrets."""
MODEL_STAGES = {
    "router": "decides whether to plan",
    "planner": "writes plans",
    "worker": "runs a plan's steps",
    "worker_summary": "sums up a step",
    "sandbox": "runs sandbox delegations",
    "verifier": "verifies steps",
    "synthesizer": "writes a plan's answer",
}
"""The stages of a turn that may have a model and a reasoning level of their own, and what each does."""


class ConfigError(Exception):
    """For a setting that the app which uses it checks."""


def _url_with(*schemes: str) -> AfterValidator:
    def check(value: str) -> str:
        url = urlsplit(value)
        if value and (url.scheme not in schemes or not value.startswith(f"{url.scheme}://")):
            raise ValueError(f"must be a URL that starts with {' or '.join(f'{s}://' for s in schemes[:2])}")
        try:
            _ = url.port
        except ValueError:
            raise ValueError("has a port that is not a number; percent-encode any / # or ? in a password") from None
        return value.rstrip("/")

    return AfterValidator(check)


def _origin(address: str) -> str:
    url = urlsplit(address)
    if address and (not url.hostname or "@" in url.netloc or address != f"{url.scheme}://{url.netloc}"):
        raise ValueError("must be a scheme and host, such as https://seizu.example.com; Seizu cannot run under a path")
    return address


def _split_names(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _split_headers(value: object) -> object:
    if not isinstance(value, str):
        return value
    pairs = [(name.strip(), unquote(text).strip()) for name, _, text in (it.partition("=") for it in value.split(","))]
    headers = {name: text for name, text in pairs if name or text}
    if not all(re.fullmatch(r"[\w.-]+=[ -~]+", f"{name}={text}", re.ASCII) for name, text in headers.items()):
        raise ValueError("must be name=value pairs in ASCII, separated by commas; write a comma in a value as %2C")
    return headers


def _host_patterns(names: tuple[str, ...]) -> tuple[str, ...]:
    hosts = tuple(name.lower().removesuffix(".") for name in names)
    if not all(re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*", host, re.ASCII) for host in hosts):
        raise ValueError("must be host names in ASCII, such as osv.dev or *.example.com, with no scheme, port or path")
    return hosts


def _networks(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(str(ip_network(name)) for name in names)


def _pair(prices: tuple[float, ...]) -> tuple[float, ...]:
    if len(prices) not in (0, 2):
        raise ValueError("must be two prices, for input and for output, such as 3,15")
    return prices


def _sensitive_marks(marks: tuple[str, ...]) -> tuple[str, ...]:
    for mark in marks:
        if not re.fullmatch(r"defaults|none|name:.+|tag:[^=]+(=.+)?", mark):
            raise ValueError(f"{mark} is none of tag:KEY, tag:KEY=VALUE, name:PATTERN, defaults and none")
    return marks


def _masked_properties(names: tuple[str, ...]) -> tuple[str, ...]:
    """Refuse a slip in `defaults`. Taken for a property, it would silently turn the default masking off."""
    if any(name.lower() in ("default", "defaults") and name != "defaults" for name in names):
        raise ValueError("write defaults, in small letters and with its s")
    if any(";" in name for name in names):
        raise ValueError("separate the properties with commas")
    return names


def is_private_channel(address: str) -> bool:
    """Say whether nobody on the way can read or change what is sent there."""
    try:
        url = urlsplit(address)
        if url.scheme != "http":
            return url.scheme == "https" and bool(url.hostname)
        return url.hostname == "localhost" or ip_address(url.hostname or "").is_loopback
    except ValueError:
        return False


Count = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_names)]
PricePair = Annotated[tuple[Amount, ...], NoDecode, BeforeValidator(_split_names), AfterValidator(_pair)]
Headers = Annotated[dict[str, str], NoDecode, BeforeValidator(_split_headers)]
HttpUrl = Annotated[str, _url_with("https", "http")]
Origin = Annotated[HttpUrl, AfterValidator(_origin)]
BoltUrl = Annotated[str, _url_with("bolt", "neo4j", "bolt+s", "neo4j+s", "bolt+ssc", "neo4j+ssc")]
HostPatterns = Annotated[Names, AfterValidator(_host_patterns)]
MaskedProperties = Annotated[Names, AfterValidator(_masked_properties)]
Networks = Annotated[Names, AfterValidator(_networks)]
LogLevel = Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(str.upper)]
Share = Annotated[float, Field(gt=0, le=1)]
Percent = Annotated[float, Field(ge=0, le=100)]
Effort = Literal["default", "none", "minimal", "low", "medium", "high", "xhigh"]
Provider = Literal["mock", "litellm", "openai", "anthropic", "gemini", "deepseek"]
STAGE_LEVELS = {"router": "none", "planner": "low", "sandbox": "low", "synthesizer": "low"}
"""The stages that do not follow the user's reasoning level."""


def _stage_fields() -> Iterator[tuple[str, Any]]:
    for stage, job in MODEL_STAGES.items():
        name = f"CHAT_LLM_{stage.upper()}"
        yield f"{name}_MODEL", (str, Field(default="", description=f"The model that {job}."))
        level = f"Its reasoning level; by default {STAGE_LEVELS.get(stage, 'inherited')}."
        yield f"{name}_REASONING_EFFORT", (Effort | None, Field(default=None, description=level))


if TYPE_CHECKING:
    _StageSettings = BaseSettings
else:
    _StageSettings = create_model("_StageSettings", __base__=BaseSettings, **dict(_stage_fields()))


class Config(_StageSettings):
    model_config = SettingsConfigDict(
        case_sensitive=True, env_ignore_empty=True, str_strip_whitespace=True, use_attribute_docstrings=True
    )

    is_remote_command: ClassVar[bool] = False
    """Whether this process only talks to a server, and so has no data folder and no database."""

    SEIZU_DATA_DIR: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: platformdirs.user_data_path("seizu")
    )
    """Folder for the embedded database, the embedded graph and the generated secret key."""
    SEIZU_SECRET_KEY: str = Field(default="", repr=False)
    """Signs sessions. Generated in embedded mode, required in a cluster."""
    SEIZU_PUBLIC_URL: Origin = ""
    """The address at which people reach Seizu. `https` turns on secure cookies, HSTS and a redirect from HTTP."""
    SEIZU_API_URL: str = ""
    """The server that `ask`, `seed`, `export` and `plugin` work on, instead of this machine's data."""
    SEIZU_TOKEN: str = Field(default="", repr=False)
    """Their token for it, of scope `api`. Without one they use what `seizu login` keeps."""
    SEIZU_HSTS_SECONDS: Count = 31_536_000
    """How long browsers refuse plain HTTP to that host, on any port, if the address is `https`."""
    SEIZU_TRUSTED_PROXIES: Count = 0
    """How many reverse proxies in front of Seizu add to `X-Forwarded-For`. Sign-in is throttled by that address."""
    SEIZU_LOG_LEVEL: LogLevel = "INFO"
    """The least severe log message to print."""
    SEIZU_LOG_FORMAT: Literal["plain", "json"] = "plain"
    """With `json`, each log line is an object that names its turn, step and trace."""
    SEIZU_SHUTDOWN_GRACE_SECONDS: Amount = 25
    """How long running turns may go on after SIGTERM."""
    API_REQUEST_TIMEOUT: Amount = 60
    """Seconds that a request may take, streams aside."""
    API_USER_REQUESTS_PER_MINUTE: Count = 6000
    """REST and MCP requests that one web process takes from one user, whose tokens and pages count together."""
    API_TOKEN_REQUESTS_PER_MINUTE: Count = 3000
    """Likewise from one token."""
    DATABASE_URL: Annotated[str, AfterValidator(check_database_url)] = Field(default="", repr=False)
    """PostgreSQL, on one host or several. Set it together with `REDIS_URL` to run as a cluster."""
    REDIS_URL: Annotated[str, AfterValidator(check_redis_url)] = Field(default="", repr=False)
    """Redis, for the task queue, locks and live delivery. `rediss://` is with TLS, and `sentinel://` with failover."""

    OIDC_ISSUER: HttpUrl = ""
    """The OpenID Connect provider's issuer, without `/.well-known/...`. It turns single sign-on on."""
    OIDC_CLIENT_ID: str = ""
    """Seizu's client id at the provider."""
    OIDC_CLIENT_SECRET: str = Field(default="", repr=False)
    """Its secret, unless it is a public client."""
    OIDC_SCOPES: Names = ("profile", "email", "offline_access")
    """The scopes to ask for besides `openid`. `offline_access` asks for a refresh token."""
    OIDC_SESSION_SECONDS: Annotated[int, Field(ge=60, le=366 * 86_400)] = 43_200
    """How long a sign-in through the provider lasts; at least 60."""
    OIDC_REQUIRED_CLAIMS: Names = ()
    """Claims that everyone must have, such as Google's `hd=example.com`. Repeat a claim to allow more values."""
    OIDC_RECHECK_SECONDS: Annotated[int, Field(ge=1, le=366 * 86_400)] = 900
    """How often the provider is asked whether someone with a refresh token is still there."""
    OIDC_LAPSE_SECONDS: Annotated[int, Field(ge=1, le=3660 * 86_400)] = 1_209_600
    """How long someone keeps their tokens and schedules after the provider last vouched for them."""
    RBAC_ROLE_CLAIM: str = ""
    """The claim that names a user's roles, such as `groups` or `realm_access.roles`."""
    RBAC_DEFAULT_ROLE: str = "none"
    """The role of someone who signs in through the provider and would have none. `none` refuses them."""

    NEO4J_URI: BoltUrl = ""
    """The Cartography graph. Without it Seizu uses its embedded graph."""
    NEO4J_USER: str = ""
    """Neo4j user; `neo4j` if only a password is set."""
    NEO4J_PASSWORD: str = Field(default="", repr=False)
    """Neo4j password."""
    NEO4J_DATABASE: str = ""
    """Neo4j database, if not the user's home database."""
    QUERY_TIMEOUT_SECONDS: Amount = 30
    """Time limit of one Cypher query, from when it starts to run."""
    QUERY_WAIT_SECONDS: Amount = 25
    """How long a person's query waits for its turn. Scheduled work waits for as long as it takes."""
    QUERY_VALIDATOR_ALLOWED_PROCEDURES: Names = ()
    """Procedures and namespaced functions to allow, separated by commas. `apoc.coll.*` allows a namespace."""
    QUERY_MAX_CONCURRENT: Annotated[int, Field(ge=1, le=500)] = 16
    """Queries that one process runs at once, and on the embedded graph at most 4. Others wait."""
    GRAPH_HELP: bool = True
    """Query warnings, coverage, descriptions and team notes. Turn it off only to measure what they are worth."""
    GRAPH_SCHEMA_REFRESH_SECONDS: Annotated[float, Field(ge=1, allow_inf_nan=False)] = 3600
    """The age at which Neo4j's schema and coverage are read again, in the background."""
    GRAPH_SETTLE_SECONDS: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 300
    """How long Neo4j must go unwritten for a sync to count as ended."""
    GRAPH_SENSITIVE_PROPERTIES: MaskedProperties = ("defaults",)
    """Properties to mask, each `property` or `Label.property`. `defaults` stands for the list for Cartography."""
    ACCESS_SENSITIVE_DATA: Annotated[Names, AfterValidator(_sensitive_marks)] = ("defaults",)
    """Marks of sensitive data: `tag:KEY`, `tag:KEY=VALUE` or `name:PATTERN`, with `*`; `defaults`; or `none`."""

    CHAT_ENABLED: bool = True
    """Whether the chat routes and pages exist."""
    CHAT_HISTORY_LIMIT: Count = 100
    """Messages in one page of history, unless the request says otherwise."""
    CHAT_TOOL_RESULT_MAX_ROWS: Count = 100
    """Rows of one tool result that the chat model sees."""
    CHAT_TOOL_RESULT_MAX_BYTES: Count = 200_000
    """Bytes of one tool result that the chat model sees."""
    CHAT_TURN_TIMEOUT_SECONDS: Amount = 900
    """Time limit of a turn, its wait for a worker included."""
    CHAT_TURN_RETENTION_SECONDS: Amount = 600
    """How long a finished turn's event log is kept for exact replay. History is kept regardless."""
    CHAT_SCHEDULES_ENABLED: bool = True
    """Whether users may schedule chats. Off, their routes are gone and nothing stored fires."""
    CHAT_SCHEDULE_TIMEOUT_SECONDS: Amount = 600
    """Time limit of a scheduled chat's run, from when a worker takes it up."""
    CHAT_SCHEDULE_MAX_RUNNING: Annotated[int, Field(ge=1)] = 16
    """Scheduled chats that one worker runs at once, in at most a quarter of its threads. Others wait."""
    CHAT_SESSION_REAP_ENABLED: bool = False
    """Whether beat deletes idle sessions."""
    CHAT_SESSION_REAP_IDLE_SECONDS: Amount = 2_592_000
    """How long a session must have gone unused to be idle."""
    CHAT_SESSION_REAP_DRY_RUN: bool = False
    """Makes beat log how many sessions it would delete, and delete none."""
    CHAT_USER_MAX_RUNNING_TURNS: Count = 10
    """Turns that one user may have running at once."""
    CHAT_ATTACHMENT_MAX_BYTES: Annotated[int, Field(ge=1)] = 60_000_000
    """Size of one attached file, and of a workbook's sheets as CSV."""
    CHAT_ATTACHMENT_INLINE_MAX_CHARS: Annotated[int, Field(ge=1)] = 20_000
    """Characters of a message's files that go into the prompt. The model reads the rest with a tool."""
    CHAT_USER_MAX_FILE_BYTES: Count = 1_000_000_000
    """Size of one user's attachments and downloads together."""
    CHAT_SESSION_MEMORY_MAX_ENTRIES: Count = 30
    """Delegations whose findings a session remembers."""
    CHAT_SESSION_MEMORY_MAX_RECEIPTS: Count = 40
    """Sandbox files that a session remembers."""
    CHAT_SESSION_MEMORY_DIGEST_MAX_CHARS: Count = 2000
    """Characters of that memory that a prompt is given."""

    CHAT_LLM_PROVIDER: Provider | None = None
    """`litellm` if a model is set, else `mock`. A provider's own name is put before a bare model name."""
    CHAT_LLM_MODEL: str = ""
    """A LiteLLM model id, such as `anthropic/claude-sonnet-4-6`."""
    CHAT_LLM_API_KEY: str = Field(default="", repr=False)
    """The model's key. Without it the provider's usual variable is read."""
    CHAT_LLM_BASE_URL: HttpUrl = ""
    """Address of a self-hosted model or a proxy."""
    CHAT_LLM_BASE_MODEL: str = ""
    """The model behind a deployment's name, an alias or an ARN, for its prices and limits, such as `openai/gpt-5`."""
    CHAT_LLM_PRICES: PricePair = ()
    """The model's prices in US dollars for a million tokens, as `input,output`. `0,0` makes it free."""
    CHAT_LLM_TEMPERATURE: Annotated[Amount, Field(le=2)] = 0.2
    """Sampling temperature."""
    CHAT_LLM_MAX_TOKENS: Count = 0
    """Output tokens of one reply; 0 derives it from the model."""
    CHAT_LLM_MAX_OUTPUT_TOKENS_CAP: Count = 32_768
    """Upper bound on the derived output limit."""
    CHAT_LLM_TIMEOUT_SECONDS: Amount = 60
    """The longest silence once a reply has begun. A reasoning model gets up to seven times this, by its level."""
    CHAT_LLM_FIRST_EVENT_TIMEOUT_SECONDS: Amount = 120
    """The longest wait for a reply to begin. A reasoning model gets up to seven times this, by its level."""
    CHAT_LLM_MAX_RETRIES: Count = 3
    """Retries after a 429 or 5xx. A failed connection gets two more, and silence just one; 0 turns all retries off."""
    CHAT_LLM_SYSTEM_PROMPT: str = ""
    """Replaces the built-in system prompt."""
    CHAT_LLM_PROGRESSIVE_DISCLOSURE: bool = True
    """Whether the model starts with the graph tools and finds the rest as it needs them."""
    CHAT_LLM_DISCLOSE_SKILL_TOOLS: bool = True
    """Whether a plan's step starts with the tools of the skills that it names."""
    CHAT_LLM_DISCLOSE_SKILL_TOOLS_MAX_TOKENS: Count = 6000
    """Tokens of tool schemas that a step starts with."""
    CHAT_LLM_MAX_AUTO_ACTIONS: Count = 12
    """Tool calls in one turn, after which the model must answer."""
    CHAT_LLM_MAX_PARALLEL_TOOL_CALLS: Count = 4
    """Read-only tool calls that run at once."""
    CHAT_LLM_CONTEXT_WINDOW_TOKENS: Count = 0
    """The model's context window; 0 takes it from LiteLLM's list of models."""
    CHAT_LLM_CONTEXT_WINDOW_FALLBACK_TOKENS: Annotated[int, Field(ge=1024)] = 32_768
    """The window assumed for a model that LiteLLM does not know."""
    CHAT_LLM_REPAIR_ANSWERS: bool = True
    """Whether an answer that fails a check is sent back to the model once. If not, it is only marked."""
    CHAT_LLM_MAX_CONTINUATIONS: Count = 2
    """How often a reply that the output limit cut is continued without asking."""
    CHAT_LLM_MAX_RESPONSE_CHARS: Count = 60_000
    """A reply this long is not continued."""
    CHAT_LLM_CONTEXT_MAX_MESSAGES: Count = 80
    """Messages of earlier turns that are sent whole."""
    CHAT_LLM_CONTEXT_MAX_TOKENS: Count = 40_000
    """Tokens of earlier turns that are sent."""
    CHAT_LLM_CONTEXT_WINDOW_SHARE: Share = 0.5
    """The share of the window that earlier turns may fill."""
    CHAT_LLM_CONTEXT_SAFETY_MARGIN: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    """The share of the window that is left free, because token counts are estimates."""
    CHAT_LLM_HISTORY_COMPACTION: bool = True
    """Whether turns that no longer fit are condensed. If not, they are left out."""
    CHAT_LLM_HISTORY_COMPACTION_TARGET: Share = 0.5
    """How full the history's budget is after condensing."""
    CHAT_LLM_HISTORY_SUMMARY_MAX_TOKENS: Count = 1500
    """Size of the block of condensed turns, and of a hand-off summary."""
    CHAT_LLM_PROMPT_CACHE_ENABLED: bool = True
    """Whether requests to Claude carry cache marks, at Anthropic, a cloud, OpenRouter or `litellm_proxy/`."""
    CHAT_LLM_PROMPT_CACHE_MIN_TOKENS: Count = 1024
    """The shortest prefix that gets a cache mark."""
    CHAT_LLM_CACHE_DIAGNOSTICS: bool = False
    """Whether to log why a request missed the provider's cache, such as `tools_changed` or `messages_truncated`."""
    CHAT_LLM_ECONOMY_MODEL: str = ""
    """A cheaper model for read-only work past the budget's soft limit."""

    CHAT_RUN_COST_BUDGET_USD: Amount = 2
    """What one turn may cost."""
    CHAT_RUN_TOKEN_BUDGET: Count = 0
    """Tokens that one turn may use; 0 derives it: no limit for a paid model, else `CHAT_RUN_UNPRICED_TOKEN_BUDGET`."""
    CHAT_RUN_UNPRICED_TOKEN_BUDGET: Count = 2_000_000
    """Tokens that one turn may use on a free model."""
    CHAT_RUN_RESERVE_PERCENT: Annotated[Percent, Field(lt=100)] = 20
    """The part of the budget that is kept for a last answer, and of each time limit, up to three minutes."""
    CHAT_RUN_SOFT_LIMIT_PERCENT: Percent = 75
    """Past this part of the budget, read-only work moves to the economy model."""
    CHAT_RUN_MAX_LLM_CALLS: Count = 0
    """Model calls in one turn; 0 derives it: 8, plus `CHAT_RUN_LLM_CALLS_PER_STEP` for each step."""
    CHAT_RUN_LLM_CALLS_PER_STEP: Count = 96
    """Model calls that a turn may make for each of its steps. A turn without a plan is one step."""
    CHAT_RUN_UNPRICED_LLM_CALLS_PER_STEP: Count = 24
    """The same on a free model, if it is the lower."""

    CHAT_ORCHESTRATOR_ENABLED: bool = True
    """Whether a request may become a plan."""
    CHAT_ORCHESTRATOR_MAX_STEPS: Count = 8
    """Steps of a plan, before any is mapped over items."""
    CHAT_ORCHESTRATOR_MAX_ITERATIONS: Count = 3
    """Attempts at one step."""
    CHAT_ORCHESTRATOR_PLANNER_MAX_TOKENS: Count = 0
    """Output tokens of one plan, its thinking included; 0 takes the limit of any other reply."""
    CHAT_ORCHESTRATOR_SYNTHESIS_STEP_MAX_CHARS: Count = 0
    """What the final answer is given of one step's report; with 0, the reports share the room."""
    CHAT_ORCHESTRATOR_SYNTHESIS_EVIDENCE_MAX_CHARS: Count = 0
    """What the final answer is given of the results of steps that did not pass; with 0, a third of the room."""
    CHAT_ORCHESTRATOR_MAX_EXPANSION: Count = 8
    """Items that a mapped step covers; 0 runs it as written."""
    CHAT_ORCHESTRATOR_MAX_PARALLEL: Count = 8
    """Steps of one plan that run at once."""
    CHAT_ORCHESTRATOR_MAX_RUNNING_STEPS: Count = 200
    """Steps that run at once in the whole cluster."""
    CHAT_ORCHESTRATOR_WORKER_MAX_ACTIONS: Count = 24
    """Tool calls in one step, when neither a cost nor a token budget is set."""
    CHAT_ORCHESTRATOR_STEP_TIMEOUT_SECONDS: Amount = 600
    """Time limit of one attempt at a step."""
    CHAT_ORCHESTRATOR_STEP_PICKUP_SECONDS: Amount = 0.25
    """How long a step waits for a free worker before its own turn runs it."""
    CHAT_ORCHESTRATOR_STEP_SHARE_HARD_MULTIPLE: Amount = 3
    """A step that spends this many times its share of the budget is stopped."""
    CHAT_ORCHESTRATOR_STUCK_CALL_WINDOW: Count = 8
    """Calls in a row with no new one, after which a step is warned and then stopped."""
    CHAT_ORCHESTRATOR_DEPENDENCY_CONTEXT_MAX_CHARS: Count = 16_000
    """What a step is given of its dependencies' reports, in all."""

    ACTION_CONFIRMATION_TTL_SECONDS: Amount = 1800
    """How long a confirmation can be decided and used."""
    ACTION_CONFIRMATION_DENIAL_RETRIES: Count = 1
    """How often an action that was denied may ask again."""
    ACTION_CONFIRMATION_SESSION_DENIAL_LIMIT: Count = 5
    """Unexpired denials in a session after which it may ask for nothing more."""
    MCP_ENABLED: bool = True
    """Whether Seizu serves MCP. Off, `/api/v1/mcp` answers 404."""
    MCP_ENABLED_BUILTINS: Names = ()
    """The families of built-in tools that MCP clients get, such as `graph,reports`, or `none`. Empty is all."""
    MCP_CONFIRMATION_ELICITATION_MODE: Literal["url", "form", "permission", "off"] = "url"
    """How an MCP client is asked for approval."""
    MCP_EXTERNAL_ENABLED: bool = True
    """Whether external MCP servers are used. Off, none is listed or called, and the stored ones are kept."""
    MCP_EXTERNAL_PROXIES: str = Field(default="", repr=False)
    """External MCP servers, as a JSON list with the fields of the admin's form."""
    MCP_EXTERNAL_CONFIRMATION_REQUIRED_TOOLS: Names = ()
    """External tools that always ask, whatever their server says of them."""
    MCP_EXTERNAL_DISCOVERY_TTL_SECONDS: Amount = 0
    """How long a user's list of external tools is kept between turns; 0 lists them every turn."""
    MCP_EXTERNAL_ELICITATION_ENABLED: bool = False
    """Whether a proxy that also opts in may pause a call to ask the user for input."""
    MCP_EXTERNAL_RATE_LIMIT_RETRIES: Count = 2
    """How often a request that an external server refused for its rate limit is sent again; 0 is never."""
    MCP_EXTERNAL_RATE_LIMIT_DEFAULT_WAIT_SECONDS: Amount = 5
    """The wait after such a refusal, if it names none."""
    MCP_EXTERNAL_RATE_LIMIT_MAX_WAIT_SECONDS: Amount = 60
    """A refusal that names a longer wait than this is not waited out."""
    MCP_EXTERNAL_PLUGIN_URL_MATCH_MODE: Literal["name", "lax", "strict"] = "name"
    """How a plugin's MCP server is matched to a proxy: by name, by URL and then name, or by exactly one URL."""
    SEIZU_REQUEST_ARCHIVE_SECONDS: Amount = 0
    """How long the bodies of model requests are kept for audit; 0 keeps none."""

    SMTP_URL: Annotated[str, _url_with("smtp", "smtps", "smtp+plain")] = Field(default="", repr=False)
    """The mail server, as `smtp://user:password@host`. `smtp` needs STARTTLS, `smtps` TLS, and `smtp+plain` neither."""
    SMTP_FROM: str = ""
    """The sender of email, such as `Seizu <seizu@example.com>`."""
    SMTP_OAUTH_TOKEN_URL: HttpUrl = ""
    """Where to get a token for the user in `SMTP_URL`, who then signs in by XOAUTH2, as Microsoft 365 requires."""
    SMTP_OAUTH_CLIENT_ID: str = ""
    """The client that asks for that token."""
    SMTP_OAUTH_CLIENT_SECRET: str = Field(default="", repr=False)
    """Its secret."""
    SMTP_OAUTH_SCOPE: str = "https://outlook.office365.com/.default"
    """The token's scope."""
    DELIVERY_TIMEOUT_SECONDS: Annotated[Amount, Field(gt=0, le=120)] = 30
    """The longest wait for a destination, in one attempt."""
    SCHEDULED_QUERIES_ENABLED: bool = True
    """Whether scheduled queries and workflows run."""
    STATSD_HOST: str = ""
    """Where a workflow's `statsd` activity sends its gauges, over UDP. Without it none is sent."""
    STATSD_PORT: Annotated[int, Field(ge=1, le=65535)] = 8125
    """The port of `STATSD_HOST`."""
    FINDINGS_RULES: Names = ("all",)
    """The imported rules that raise findings after each sync: `all`, `none`, or ids. `-ID` leaves one out."""
    FINDINGS_HISTORY_DAYS: Annotated[int, Field(ge=1, le=3660)] = 180
    """How long changes to the estate, closed findings and the chart's counts are kept."""

    SANDBOX_ENABLED: bool = False
    """Whether the assistant may run code."""
    SANDBOX_BACKEND: Literal["auto", "bubblewrap", "monty", "e2b"] = "auto"
    """`auto` takes E2B if `SANDBOX_API_KEY` is set, else bubblewrap if it works here, else Monty."""
    SANDBOX_TIMEOUT_SECONDS: Amount = 120
    """Time limit of one run of code."""
    SANDBOX_DELEGATION_TIMEOUT_SECONDS: Amount = 300
    """Time limit of a whole delegation, which then reports what it has."""
    SANDBOX_LLM_MODEL: str = ""
    """The model that runs delegations, unless `CHAT_LLM_SANDBOX_MODEL` names one."""
    SANDBOX_MAX_OUTPUT_BYTES: Count = 50_000
    """Bytes kept of a run's output, from its two ends, and of a file that the model reads."""
    SANDBOX_STUCK_REPEAT_LIMIT: Count = 3
    """Repeated calls in a row, after which a delegation is told to stop and report."""
    SANDBOX_MEMORY_MB: Annotated[int, Field(ge=64)] = 1024
    """Memory of one run, all its processes together; at least 64."""
    SANDBOX_DISK_MB: Annotated[int, Field(ge=1)] = 256
    """Size of one session's files in all; at least 1."""
    SANDBOX_TOTAL_DISK_MB: Count = 10_240
    """Size of all sessions' files in `SANDBOX_DIR` together."""
    SANDBOX_MAX_PROCESSES: Annotated[int, Field(ge=8)] = 64
    """Processes and threads of one run; at least 8."""
    SANDBOX_MAX_RUNNING: Annotated[int, Field(ge=1)] = 4
    """Runs at once in one worker process, on bubblewrap or Monty; at least 1. Further runs wait."""
    SANDBOX_CORE_TOOLS: Names = ("graph__query", "graph__schema", "graph__validate_query", "graph__explain")
    """The tools that every delegation gets besides the sandbox's own. The access tools come with `graph__query`."""
    SANDBOX_DIR: str = ""
    """Folder for sessions' files, if not `sandboxes` in the data folder. A cluster's processes must share it."""
    SANDBOX_PYTHON: str = ""
    """The Python that bubblewrap runs, with its installed libraries, if not Seizu's own."""
    SANDBOX_API_KEY: str = Field(default="", repr=False)
    """The key for E2B."""
    SANDBOX_DOMAIN: str = ""
    """The domain of a self-hosted E2B."""
    SANDBOX_TEMPLATE: str = ""
    """The E2B template, if not `base`."""

    WEB_SEARXNG_URL: HttpUrl = Field(default="", repr=False)
    """A SearXNG for `web__search`. Without it, searches go to DuckDuckGo."""
    WEB_ALLOWED_HOSTS: HostPatterns = ()
    """Hosts that `web__fetch` reads without asking, separated by commas. `*.example.com` allows those below it."""
    WEB_PRIVATE_NETWORKS: Networks = ()
    """Ranges that are not public and that `web__fetch` may reach even so, such as `10.20.0.0/16`."""
    WEB_TIMEOUT_SECONDS: Amount = 20
    """Time limit of one search or fetch, redirects included."""
    WEB_FETCH_MAX_BYTES: Annotated[int, Field(ge=1)] = 2_000_000
    """How much of a page is read, after decompression."""

    TELEMETRY_ENABLED: bool = True
    """Off, nothing is exported even if an endpoint is set."""
    TELEMETRY_OTLP_ENDPOINT: HttpUrl = Field(default="", repr=False)
    """The base URL of a collector that takes OTLP over HTTP. Without it no traces or metrics are made."""
    TELEMETRY_OTLP_HEADERS: Headers = Field(default_factory=dict, repr=False)
    """Headers for the collector, as `name=value` pairs separated by commas."""
    TELEMETRY_SERVICE_NAME: str = "seizu"
    """The `service.name` of traces and metrics."""
    TELEMETRY_RECORD_CONTENT: bool = False
    """Whether spans hold questions, replies, steps' goals, tools' arguments and results, and the text of errors."""
    TELEMETRY_RECORD_PROMPTS: bool = False
    """Whether spans hold all that each model call was sent, the conversation included, and skills' instructions."""
    TELEMETRY_CONTENT_MAX_CHARS: Count = 8000
    """Characters in one attribute of content or prompts. A longer one keeps both its ends."""

    @model_validator(mode="after")
    def _check_mode(self) -> Self:
        if self.DATABASE_URL and not self.REDIS_URL:
            raise ValueError("REDIS_URL: a cluster needs it as well as DATABASE_URL; set both or neither")
        if self.REDIS_URL and not self.DATABASE_URL:
            raise ValueError("DATABASE_URL: a cluster needs it as well as REDIS_URL; set both or neither")
        if self.is_cluster and not self.SEIZU_SECRET_KEY:
            raise ValueError("SEIZU_SECRET_KEY: a cluster needs it; give every process the same 50 random characters")
        return self

    @model_validator(mode="after")
    def _check_single_sign_on(self) -> Self:
        if self.OIDC_ISSUER and not self.OIDC_CLIENT_ID:
            raise ValueError("OIDC_CLIENT_ID: single sign-on needs it as well as OIDC_ISSUER; set both or neither")
        if self.OIDC_CLIENT_ID and not self.OIDC_ISSUER:
            raise ValueError("OIDC_ISSUER: single sign-on needs it as well as OIDC_CLIENT_ID; set both or neither")
        if self.OIDC_ISSUER and not is_private_channel(self.OIDC_ISSUER):
            raise ValueError("OIDC_ISSUER: must start with https://, unless the provider is on this machine")
        if "/.well-known/" in self.OIDC_ISSUER:
            raise ValueError("OIDC_ISSUER: leave out /.well-known/ and what follows it")
        if not all(part.strip() for entry in self.OIDC_REQUIRED_CLAIMS for part in entry.partition("=")):
            raise ValueError("OIDC_REQUIRED_CLAIMS: write each as claim=value, such as hd=example.com")
        return self

    @model_validator(mode="after")
    def _check_mail_sign_in(self) -> Self:
        names = ("SMTP_OAUTH_TOKEN_URL", "SMTP_OAUTH_CLIENT_ID", "SMTP_OAUTH_CLIENT_SECRET")
        if not (given := [name for name in names if getattr(self, name)]):
            return self
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"{missing[0]}: signing in by OAuth needs it as well as {given[0]}")
        if not is_private_channel(self.SMTP_OAUTH_TOKEN_URL):
            raise ValueError("SMTP_OAUTH_TOKEN_URL: must start with https://")
        if not (url := urlsplit(self.SMTP_URL)).username or url.password:
            raise ValueError("SMTP_URL: with OAuth it names a mailbox and no password: smtp://me%40example.com@host")
        return self

    @model_validator(mode="after")
    def _fold_provider_into_models(self) -> Self:
        self.CHAT_LLM_SANDBOX_MODEL = self.stage_settings("sandbox")[0] or self.SANDBOX_LLM_MODEL
        if self.CHAT_LLM_PROVIDER == "mock":
            self.CHAT_LLM_MODEL = ""
        elif self.CHAT_LLM_PROVIDER not in (None, "litellm"):
            for name in ("CHAT_LLM_MODEL", *(f"CHAT_LLM_{each.upper()}_MODEL" for each in ("economy", *MODEL_STAGES))):
                if (model := getattr(self, name)) and "/" not in model:
                    setattr(self, name, f"{self.CHAT_LLM_PROVIDER}/{model}")
        return self

    def stage_settings(self, stage: str) -> tuple[str, Effort | None]:
        """Return the model and the reasoning level that are set for one of `MODEL_STAGES`."""
        name = f"CHAT_LLM_{stage.upper()}"
        return getattr(self, f"{name}_MODEL"), getattr(self, f"{name}_REASONING_EFFORT")

    @property
    def is_cluster(self) -> bool:
        return bool(self.DATABASE_URL)


def data_dir() -> Path:
    """Return the data folder, which is made on first use."""
    folder = config.SEIZU_DATA_DIR
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SystemExit(f"Bad setting. SEIZU_DATA_DIR: cannot use {folder} as a folder: {error.strerror}.") from None
    if not os.access(folder, os.W_OK):
        raise SystemExit(f"Bad setting. SEIZU_DATA_DIR: {folder} is not writable.")
    return folder


def stray_setting_warnings(names: Iterable[str]) -> Iterator[str]:
    """Warn of variables that were meant as settings and are not. A misspelt limit would otherwise just not apply."""
    prefixes = tuple({name.partition("_")[0] + "_" for name in Config.model_fields})
    for name in sorted(set(names) - Config.model_fields.keys()):
        spelt = name.upper()
        # Kubernetes sets NAME_PORT and NAME_SERVICE_HOST for every service, and one is likely to be named seizu.
        if not spelt.startswith(prefixes) or re.search(r"^SEIZU_(CREDENTIAL|TEST)_|_(PORT|SERVICE_HOST)(_|$)", spelt):
            continue
        if nearest := get_close_matches(spelt, Config.model_fields, n=1, cutoff=0.8):
            yield f"Warning: {name} is not a setting, so it is ignored. Did you mean {nearest[0]}?"
        elif spelt.startswith(("SEIZU_", "CHAT_")):  # Other programs use the rest of our prefixes too.
            yield f"Warning: {name} is not a setting, so it is ignored. See docs/settings.md."


def _describe(error: ValidationError) -> str:
    # The value is left out because it may be a secret.
    problems = (
        "".join(f"{name}: " for name in problem["loc"][:1]) + problem["msg"].removeprefix("Value error, ")
        for problem in error.errors()
    )
    return f"Bad setting. {'; '.join(problems)}."


try:
    load_env_file(Path(".env"))
    config = Config()
except UnreadableText as error:
    raise SystemExit(str(error)) from None
except ValidationError as error:
    raise SystemExit(_describe(error)) from None
