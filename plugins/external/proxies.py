"""External MCP servers, called proxies: what an operator says of one, which are configured, and who may edit them.

They come from MCP_EXTERNAL_PROXIES and from the database, where they are a managed resource.
"""

import hashlib
import re
from functools import lru_cache
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import orjson
from django.contrib import admin
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from plugins.external.models import Connection, ExternalProxy, OAuthRecord
from seizu.accounts.models import User
from seizu.config import CREDENTIAL_PREFIX, ConfigError, config, is_private_channel
from seizu.core.errors import Forbidden, NotFound
from seizu.core.text import choose_among
from seizu.resources.admin import ManagedAdmin
from seizu.resources.models import stamp_of
from seizu.resources.registry import Resource, Who, register
from seizu.resources.roles import CredentialUse, check_credential_uses, is_superuser
from seizu.resources.spec import Description, Fault, Invalid, Name, Spec, parse

USER_FIELDS = ("email", "username", "first_name", "last_name")
_CLAIMS = ("issuer", "subject", *USER_FIELDS, "display_name")
_DEFAULT_MAPPINGS = {"issuer": "X-Seizu-Issuer", "subject": "X-Seizu-Subject"}
_PROTOCOL_HEADER = re.compile(
    r"(proxy-)?authorization|host|cookie|connection|upgrade|te|last-event-id|(accept|content|transfer|mcp)(-.*)?"
)
_FIELD_OF_AUTH_MODE = {"bearer": "token_env", "basic": "basic", "client_credentials": "client_credentials"}
_SECRET_FIELDS = {"basic": "password_env", "oauth": "client_secret_env", "client_credentials": "client_secret_env"}
_MAX_URL_CHARS = 2048
_MAX_TOOL_NAME_CHARS = 64
_PORTS = {"http": 80, "https": 443}


def tool_prefix(proxy_name: str) -> str:
    return f"ext__{proxy_name}__"


def tool_name(proxy_name: str, remote_name: str) -> str:
    """Name a server's tool for the gate.

    MCP allows longer names than model providers do, and dots. A name that must change ends in a digest.
    """
    exact = tool_prefix(proxy_name) + remote_name
    legal = re.sub(r"[^A-Za-z0-9_-]", "_", exact)
    if legal == exact and len(exact) <= _MAX_TOOL_NAME_CHARS:
        return exact
    digest = hashlib.sha256(remote_name.encode(errors="replace")).hexdigest()[:8]
    return f"{legal[: _MAX_TOOL_NAME_CHARS - 9]}_{digest}"


def _origin_of(url: str) -> tuple[str, str, int] | None:
    """Return the origin of a plain web address, which every browser reads as Python does, or else None."""
    if len(url) > _MAX_URL_CHARS or not (url.isascii() and url.isprintable()) or " " in url or "\\" in url:
        return None
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in _PORTS or not parts.hostname or "@" in parts.netloc:
        return None
    return parts.scheme, parts.hostname, _PORTS[parts.scheme] if port is None else port


# Fields


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*", text):
        raise Fault("Use lower-case letters and digits, a letter first, with one _ or - between words.")
    return text


def _url(text: str) -> str:
    if text and (_origin_of(text) is None or "#" in text):
        raise Fault("Give an http:// or https:// URL in ASCII, with no space, password or # in it.")
    return text


def _variable(text: str) -> str:
    # The message leaves the value out, because it may be the secret itself.
    if text and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", text):
        raise Fault("Give the name of an environment variable, in capitals, and never the secret.")
    return text


def _is_own_header(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name)) and not _PROTOCOL_HEADER.fullmatch(name.lower())


def _fixed_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, variable in headers.items():
        if not (variable and (_is_own_header(name) or name.lower() == "authorization")):
            raise Fault("Map a header of its own to a variable, as in `X-Api-Key: SEIZU_CREDENTIAL_WIKI`.", name)
    return headers


def _mappings(mappings: dict[str, str]) -> dict[str, str]:
    for claim, header in mappings.items():
        if claim not in _CLAIMS:
            raise Fault(f"Map a claim to a header, as in `email: X-Email`. {choose_among(claim, _CLAIMS)}", claim)
        if not _is_own_header(header):
            raise Fault("Give a header of its own, such as X-Seizu-Subject.", claim)
    if len({header.lower() for header in mappings.values()}) < len(mappings):
        raise Fault("Two claims have the same header. Change one.")
    return mappings


Url = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500), AfterValidator(_url)]
Variable = Annotated[str, StringConstraints(strip_whitespace=True, max_length=128), AfterValidator(_variable)]
Word = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]


class ClientCredentials(Spec):
    token_url: Url = Field(min_length=1, title="Token URL")
    client_id: Word = Field(min_length=1)
    client_secret_env: Variable = Field(min_length=1, title="Client secret variable")
    """The name of the environment variable that holds the secret."""
    scope: Word = ""
    audience: Word = ""
    auth_method: Literal["client_secret_basic", "client_secret_post"] = "client_secret_basic"


class BasicCredentials(Spec):
    username: Word = Field(min_length=1, pattern="^[^:]*$")
    password_env: Variable = Field(min_length=1, title="Password variable")
    """The name of the environment variable that holds the password or API token."""


class OAuthClient(Spec):
    issuer: Url = ""
    """The authorization server, if not the one that the MCP server names. client_id needs it."""
    client_id: Word = ""
    """A client that you registered there. Without it, Seizu registers itself."""
    client_secret_env: Variable = Field(default="", title="Client secret variable")
    """The name of the environment variable that holds its secret, if it has one."""
    scope: Word = Field(default="", pattern=r"^[ !#-\[\]-~]*$")
    """The scopes to ask for, separated by spaces, if not those that the MCP server suggests."""
    assume_pkce: bool = Field(default=False, title="Assume PKCE")
    """For an authorization server that has PKCE and does not say so, as Entra does."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.client_secret_env and not self.client_id:
            raise Fault("A client's secret needs its id.", "client_id")
        if (self.client_id or self.issuer) and not is_private_channel(self.issuer):
            raise Fault("Give the https:// issuer URL of the client's authorization server.", "issuer")
        return self


class Proxy(Spec):
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=31), AfterValidator(_name)]
    """Its tools are called ext__NAME__TOOL."""
    description: Description = ""
    """Shown to users on their connections page."""
    enabled: bool = True
    groups: list[Name] = Field([], title="Only for")
    """The roles whose members may use it. With none, everyone who may call tools in chat may."""
    url: Url = Field(min_length=1, title="URL")
    transport: Literal["streamable_http", "sse"] = "streamable_http"
    protocol_mode: Literal["auto", "legacy"] = "auto"
    """auto tries MCP 2026-07-28 first. legacy always opens with the older handshake, as SSE does."""
    connect_timeout_seconds: float = Field(default=10, gt=0, le=120)
    """The longest wait to connect, or for the list of tools. A silent server delays each turn by this much."""
    timeout_seconds: float = Field(default=120, gt=0, le=3600)
    """The longest wait for one call."""
    auth_mode: Literal["none", "bearer", "basic", "oauth", "client_credentials", "trusted_headers"] = "none"
    """With oauth, each user connects an account of their own."""
    token_env: Variable = Field(default="", title="Token variable")
    """For bearer: the name of the environment variable that holds the token."""
    header_mappings: Annotated[dict[str, str], AfterValidator(_mappings)] | None = None
    """The header for each claim: issuer, subject, email, username, first_name, last_name or display_name.
    Left empty, client_credentials and trusted_headers send X-Seizu-Issuer and X-Seizu-Subject."""
    client_credentials: ClientCredentials | None = None
    """For the auth mode of that name."""
    basic: BasicCredentials | None = None
    """For the auth mode of that name."""
    oauth: OAuthClient | None = Field(default=None, title="OAuth")
    """For the auth mode of that name, where the defaults do not do."""
    headers_env: Annotated[dict[str, Variable], AfterValidator(_fixed_headers)] = Field({}, title="Fixed headers")
    """Headers for every request, each with the name of the environment variable that holds its value."""
    require_confirmation: bool = True
    """Whether to ask before a tool whose server does not say how risky it is."""
    elicitation_enabled: bool = Field(default=False, title="Input requests")
    """Whether it may pause a call to ask the user. MCP_EXTERNAL_ELICITATION_ENABLED must be on as well."""
    account_url: Url = Field(default="", title="Account URL")
    """Where users manage their access. A link from the server is shown only if it is on this origin."""

    @model_validator(mode="before")
    @classmethod
    def _infer_auth_mode(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("auth_mode") is None:
            for mode, field in (*_FIELD_OF_AUTH_MODE.items(), ("oauth", "oauth")):
                if data.get(field):
                    return data | {"auth_mode": mode}
        return data

    @model_validator(mode="after")
    def _fits_auth_mode(self) -> Self:
        for mode, field in _FIELD_OF_AUTH_MODE.items():
            if bool(getattr(self, field)) != (self.auth_mode == mode):
                raise Fault(f"The auth_mode {mode} needs this, and no other takes it.", field)
        if self.auth_mode == "trusted_headers" and not self.mappings:
            raise Fault("Map at least one claim, or leave this out for the issuer and subject.", "header_mappings")
        if self.oauth and self.auth_mode != "oauth":
            raise Fault("Only the auth_mode oauth takes this.", "oauth")
        if self.auth_mode == "oauth" and not is_private_channel(self.url):
            raise Fault("Users' tokens are sent only to an https:// URL, or to this machine.", "url")
        return self

    @model_validator(mode="after")
    def _sets_no_header_twice(self) -> Self:
        taken = {header.lower() for header in self.mappings.values()}
        if self.auth_mode not in ("none", "trusted_headers"):
            taken.add("authorization")
        for name in self.headers_env:
            if name.lower() in taken:
                raise Fault("The auth_mode, a claim or another entry sets this header already.", "headers_env", name)
            taken.add(name.lower())
        return self

    @model_validator(mode="after")
    def _sort_groups(self) -> Self:
        self.groups = sorted(set(self.groups))
        return self

    @property
    def mappings(self) -> dict[str, str]:
        if self.header_mappings is None:
            return _DEFAULT_MAPPINGS if self.auth_mode in ("client_credentials", "trusted_headers") else {}
        return self.header_mappings

    @property
    def has_own_mappings(self) -> bool:
        return not self.mappings.items() <= _DEFAULT_MAPPINGS.items()

    @property
    def variables(self) -> dict[tuple[str, ...], str]:
        """The environment variables that it reads, by the path of the field that names each."""
        named: dict[tuple[str, ...], str] = {("headers_env", name): it for name, it in self.headers_env.items()}
        named["token_env",] = self.token_env
        for group, name in _SECRET_FIELDS.items():
            named[group, name] = getattr(getattr(self, group), name, "")
        return {path: variable for path, variable in named.items() if variable}

    @property
    def digest(self) -> str:
        """Changes with anything that decides where a call goes, or as whom."""
        reach = {"name", "url", "transport", "auth_mode", "token_env", "client_credentials"}
        reach |= {name for name in ("basic", "oauth") if getattr(self, name)}
        headers = sorted(self.mappings.items()) + sorted(self.headers_env.items())
        return hashlib.sha256((self.model_dump_json(include=reach) + repr(headers)).encode()).hexdigest()

    def link_to_show(self, url: str) -> dict[str, str] | None:
        """Return a server's link as a user is shown it, or None unless it is on the origin of `account_url`."""
        origin = _origin_of(url)
        if origin is None or origin != _origin_of(self.account_url):
            return None
        return {"url": url, "host": urlsplit(url).netloc.lower()}


# The configured proxies


def from_settings() -> dict[str, Proxy]:
    return _parse_setting(config.MCP_EXTERNAL_PROXIES)


@lru_cache(maxsize=1)
def _parse_setting(text: str) -> dict[str, Proxy]:
    try:
        entries = orjson.loads(text or "[]")
    except orjson.JSONDecodeError as error:
        raise _bad_setting(f"it is not valid JSON at character {error.pos + 1}.") from None
    if not isinstance(entries, list):
        raise _bad_setting('it must be a JSON list, such as [{"name": "wiki", "url": "https://wiki.example/mcp"}].')
    proxies: dict[str, Proxy] = {}
    for number, entry in enumerate(entries, 1):
        try:
            proxy = parse(Proxy, entry)
        except Invalid as invalid:
            raise _bad_setting(f"entry {number}: {invalid.message}") from None
        if proxies.setdefault(proxy.name, proxy) is not proxy:
            raise _bad_setting(f"two entries have the name {proxy.name}. Change one.")
    return proxies


def _bad_setting(reason: str) -> ConfigError:
    return ConfigError(f"Bad setting. MCP_EXTERNAL_PROXIES: {reason}")


def _all_proxies() -> list[Proxy]:
    """List them by name. The settings win a name that both have."""
    rows = ExternalProxy.objects.all() if stamp_of(ExternalProxy) else ()
    proxies = {row.name: _stored(row) for row in rows} | from_settings()
    return [proxy for _, proxy in sorted(proxies.items())]


def _stored(row: ExternalProxy) -> Proxy:
    proxy = Proxy.model_validate(PROXIES.read(row))
    if row.is_limited and not proxy.groups:  # Its roles are gone, and none would mean everyone.
        proxy.enabled = False
    return proxy


def configured() -> list[Proxy]:
    return [proxy for proxy in _all_proxies() if proxy.enabled] if config.MCP_EXTERNAL_ENABLED else []


def open_to(user_id: int, proxies: list[Proxy]) -> list[Proxy]:
    """Leave out those that are limited to roles that the user lacks. A superuser may use any."""
    if not any(proxy.groups for proxy in proxies):
        return proxies
    user = User.objects.get(pk=user_id)
    held = set(user.groups.values_list("name", flat=True))
    return [proxy for proxy in proxies if user.is_superuser or not proxy.groups or held.intersection(proxy.groups)]


def named(name: str, user_id: int) -> Proxy:
    if found := open_to(user_id, [proxy for proxy in configured() if proxy.name == name]):
        return found[0]
    raise NotFound("There is no such external server, or it has been turned off, or it is not open to your role.")


def mapped_user_fields() -> set[str]:
    """Name the user fields that some proxy is told. One that is turned off counts, since it may be turned on."""
    claims = {claim for proxy in _all_proxies() for claim in proxy.mappings}
    if "display_name" in claims:
        claims |= {"first_name", "last_name"}
    return claims.intersection(USER_FIELDS)


# The resource


class Proxies(Resource[ExternalProxy, Proxy]):
    name, noun = "external_proxies", "external_proxy"
    about = "MCP servers whose tools the assistant may use."
    model, spec = ExternalProxy, Proxy
    listed = ("name", "description", "url", "enabled", "auth_mode")
    audited = (
        *("enabled", "url", "auth_mode", "token_env", "header_mappings", "headers_env", "account_url"),
        *_SECRET_FIELDS,
    )
    state = ("groups",)
    has_tools = False
    seed_after = ("roles",)

    def check(self, who: Who, row: ExternalProxy, spec: Proxy) -> None:
        if spec.name in from_settings():
            raise Fault("MCP_EXTERNAL_PROXIES has a proxy of this name. Choose another.", "name")
        if row.is_limited and not (spec.groups or row.groups):
            raise Fault("The roles that it was limited to are gone, so nobody may use it. Name another.", "groups")
        for path, variable in spec.variables.items():
            # Otherwise a stored proxy could send away any of the server's secrets.
            if not variable.startswith(CREDENTIAL_PREFIX):
                raise Fault(f"Give the name of a variable that starts with {CREDENTIAL_PREFIX}.", *path)
        if spec.has_own_mappings and not (row.version and Proxy.model_validate(self.read(row)).digest == spec.digest):
            _check_may_map(who)
        stored = (Proxy.model_validate(PROXIES.read(other)) for other in ExternalProxy.objects.all())
        check_credential_uses(who, _credential_uses(spec), (use for proxy in stored for use in _credential_uses(proxy)))

    def before_delete(self, who: Who, row: ExternalProxy) -> None:
        Connection.objects.filter(proxy=row.name).delete()
        OAuthRecord.objects.filter(proxy=row.name).delete()


def _credential_uses(proxy: Proxy) -> list[CredentialUse]:
    # The headers count, since a server that trusts the credential believes them, or their absence.
    headers = repr([sorted(proxy.mappings.items()), sorted(proxy.headers_env.items())])
    client = proxy.client_credentials
    place = f"{client.token_url} and {proxy.url}" if client else proxy.url
    terms = proxy.model_dump_json(include=set(_SECRET_FIELDS)) + headers
    names = list(proxy.variables.values())
    # A registered client may get its users' tokens unasked, and many issuers do not bind those to one server.
    if proxy.oauth and proxy.oauth.client_id:
        names.append(f"the OAuth client {proxy.oauth.client_id}")
    return [CredentialUse(name, place, terms) for name in names]


def _check_may_map(who: Who) -> None:
    # Otherwise an admin could put their own first name, say, in the header by which a server knows its users.
    if not is_superuser(who):
        raise Forbidden(
            "Only a superuser may set header_mappings, or change the name, URL, transport or credentials of a proxy "
            "that has them, since they decide who the server takes a user to be."
        )


PROXIES = register(Proxies())


@admin.register(ExternalProxy)
class ProxyAdmin(ManagedAdmin):
    described_by = PROXIES
    introduction = "Once it is saved, try it with Check on the Connections page."
    list_display = ["name", "url", "auth_mode", "enabled", "version", "updated_at"]
    headings = {
        "Transport": ["transport", "protocol_mode", "connect_timeout_seconds", "timeout_seconds"],
        "Policy": ["groups", "require_confirmation", "elicitation_enabled", "account_url"],
        "Identity": ["auth_mode", "token_env", "header_mappings", "headers_env"],
    }
