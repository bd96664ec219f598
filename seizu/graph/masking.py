"""Keeping sensitive values in the graph: refusing a query that names one, and masking them in what comes back.

Sensitive are the properties in GRAPH_SENSITIVE_PROPERTIES, and the credentials in any URL. This keeps secrets out of
prompts and transcripts by accident. It is no barrier to a determined author of Cypher: filters see the real value, and
an allowed APOC function can get around it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from seizu.config import config
from seizu.core.storable import Json, to_json
from seizu.graph.patterns import Element, References
from seizu.graph.schema import Schema
from seizu.graph.tokens import Tokens

MASK = "[masked]"
_TO_TEXT = {"TOSTRING", "TOSTRINGORNULL", "TOSTRINGLIST", "+"}
_MASKED_URL = re.compile(r"[/=]\[masked\]")
_CUTS_TEXT = {(name, "(") for name in ("SPLIT", "REPLACE", "SUBSTRING", "LEFT", "RIGHT")}
# Of Cartography 0.143: build variables, credentials, phone numbers and addresses.
_DEFAULTS = (
    *("environment_variables", "env_vars", "GitHubActionsVariable.value", "CircleCIProjectEnvVar.value"),
    *("AWSSSMParameter.value", "SSMParameter.value"),
    *("masterauth_password", "registration_access_token", "verification_token"),
    *("mobile_phone", "primary_phone", "business_phones", "profile_phone", "phone_number"),
    *("street_address", "postal_address", "street", "postal_code", "zip_code", "second_email"),
)


@dataclass(frozen=True)
class SensitiveProperties:
    everywhere: frozenset[str]
    labels_by_key: dict[str, frozenset[str]]

    @property
    def is_on(self) -> bool:
        return bool(self.everywhere or self.labels_by_key)

    def covers(self, labels: Iterable[str], key: str) -> bool:
        return key in self.everywhere or not self.labels_by_key.get(key, frozenset()).isdisjoint(labels)


def sensitive() -> SensitiveProperties:
    return _parse_setting(tuple(config.GRAPH_SENSITIVE_PROPERTIES))


@lru_cache(maxsize=1)
def _parse_setting(entries: tuple[str, ...]) -> SensitiveProperties:
    pairs = [
        name.rpartition(".")[::2]
        for it in entries
        if it != "none"
        for name in (_DEFAULTS if it == "defaults" else [it])
    ]
    scoped = {key: frozenset(label for label, same in pairs if label and same == key) for label, key in pairs if label}
    return SensitiveProperties(frozenset(key for label, key in pairs if not label), scoped)


def masked_text(text: str) -> str:
    """Mask the credentials in text that may quote the graph, such as an error."""
    return piece_without_credentials(text) if sensitive().is_on else text


class Masker:
    """Applies the sensitive properties to one query. Without a survey it assumes that the graph holds them all."""

    def __init__(self, tokens: Tokens, used: References, schema: Schema | None) -> None:
        self._tokens, self._used, self._sensitive = tokens, used, sensitive()
        self._schema = schema if schema and schema.survey.complete else None
        self._pairs = {(it.keyword or it.symbol, tokens.at(index + 1).symbol) for index, it in enumerate(tokens)}
        self._held: dict[object, frozenset[str]] = {}
        self._mask_text = piece_without_credentials if self._pairs & _CUTS_TEXT else without_credentials

    def refusal(self, params: Json) -> str:
        """Say why the query may not run, if it could reveal a sensitive value."""
        if any(_MASKED_URL.search(text) for text in (to_json(params), *(token.text for token in self._tokens))):
            return f"A URL with {MASK} in it equals nothing in the graph. Match the rest, as with ENDS WITH."
        for access in self._used.accesses:
            if self._is_sensitive(access.subject, access.key):
                return self._named(access.subject, access.key)
        for subject, index in self._used.subscripts:
            key = self._subscript(index, params)
            if isinstance(key, str) and self._is_sensitive(subject, key):
                return self._named(subject, key)
            if (
                key is None
                and (subject or self._makes_maps or ("KEYS", "(") in self._pairs)
                and self._sensitive_keys(subject)
            ):
                return "A property read by a computed name may be a sensitive one. Name each property, as in n.name."
        if self._makes_maps and any(first in _TO_TEXT for first, _ in self._pairs) and self._sensitive_keys(None):
            # The embedded engine writes a map out as text, where Neo4j fails.
            return "All of a node's properties may include a sensitive one. Return the node, or name each property."
        return ""

    def _named(self, subject: Element | None, key: str) -> str:
        if key in self._sensitive.everywhere or (subject and subject.required):
            return f"The property {key} is sensitive, and Seizu does not read it. Leave it out of the query."
        return f"The property {key} is sensitive on some nodes. Leave it out, or give its node a label."

    def _subscript(self, index: int, params: Json) -> Any:
        """Return what stands in `x[…]`, or None if it is computed."""
        first, second, third = (self._tokens.at(index + ahead) for ahead in (1, 2, 3))
        if first.symbol == "$" and third.symbol == "]":
            return params.get(second.name)
        if first.kind == "string" and second.symbol == "]":
            return first.string
        return 0 if first.kind == "number" or first.symbol in ("-", "..") else None

    def _is_sensitive(self, subject: Element | None, key: str) -> bool:
        return key in self._sensitive.everywhere or (
            key in self._sensitive.labels_by_key and key in self._sensitive_keys(subject)
        )

    def _sensitive_keys(self, subject: Element | None) -> frozenset[str]:
        """List the sensitive properties that it may have. A value of unknown origin may be any node of the query."""
        if subject and not subject.is_node:
            return (
                self._sensitive.everywhere & self._schema.known.properties
                if self._schema
                else self._sensitive.everywhere
            )
        name = subject.required if subject else None
        if name not in self._held:
            self._held[name] = self._keys_of(subject) if subject else self._keys_of_any()
        return self._held[name]

    def _keys_of_any(self) -> frozenset[str]:
        nodes = [Element(True, "", 0)] if ("NODES", "(") in self._pairs else self._used.nodes
        return frozenset().union(*map(self._sensitive_keys, nodes))

    def _keys_of(self, node: Element) -> frozenset[str]:
        named = {label for choice in node.required for label in choice}
        keys = {key for key, labels in self._sensitive.labels_by_key.items() if named & labels}
        listed = self._sensitive.everywhere | self._sensitive.labels_by_key.keys()
        if self._schema is None:
            return frozenset(keys | self._sensitive.everywhere if named else listed)
        for kind in self._schema.kinds(node.required):
            keys.update(key for key in listed & kind.properties.keys() if self._sensitive.covers(kind.labels, key))
        return frozenset(keys)

    @property
    def _makes_maps(self) -> bool:
        return bool(self._pairs & {("PROPERTIES", "("), (".", "*")})

    def mask(self, rows: list[Json]) -> None:
        """Mask rows in place. A map does not say which node it came from, so it loses what any node would."""
        in_maps = self._sensitive.everywhere | (self._sensitive_keys(None) if self._makes_maps else frozenset())
        if self._sensitive.is_on:
            for row in rows:
                self._mask_each(row, row.items(), in_maps)

    def _mask_each(self, holder: Any, items: Iterable[tuple[Any, Any]], in_maps: frozenset[str]) -> None:
        for place, value in items:
            if isinstance(value, str):
                holder[place] = self._mask_text(value)
            elif isinstance(value, list):
                self._mask_each(value, enumerate(value), in_maps)
            elif isinstance(value, dict):
                labels, properties = value.get("labels"), value.get("properties")
                if isinstance(labels, list) and isinstance(properties, dict):
                    names = [label for label in labels if isinstance(label, str)]
                    scoped = self._sensitive.labels_by_key.keys() & properties.keys()
                    properties.update({key: MASK for key in scoped if self._sensitive.covers(names, key)})
                value.update(dict.fromkeys(in_maps & value.keys(), MASK))
                self._mask_each(value, value.items(), in_maps)


# URLs carry credentials before the host, in a parameter, or in a webhook's path. Every pattern starts at a literal and
# stops at the next URL, so the work grows only with the length of the text.

# JSON text may escape its slashes.
_SLASHES = r":(?://|\\/\\/)"
_PORT = r"\d{1,5}(?:[/\\?#;,)'\s\"]|$)"
_USER = r"[^\s\"<>/\\?#@:,;\[]*+"
# People leave `/`, `#` and `@` unescaped in a password, so it runs to the last `@` before the host.
_PASSWORD = rf"(?!{_PORT})(?>(?:(?!{_SLASHES})[^\s\"@])*)"
_USERINFO = re.compile(
    rf"""{_SLASHES}(?P<secret>
        {_USER}(?:@{_USER})?(?P<password>:{_PASSWORD})(?:@(?:[^\s"/\\?\#@,;]*+|[^\s"@.:,;]*+)(?=@))*
        |{_USER}
    )@(?!sha\d+:)""",
    re.VERBOSE,
)
_ENCODED_USERINFO = re.compile(r"%3A%2F%2F(?P<secret>(?>(?:(?!%2F|%3F|%40)[\w.~%+-])+))%40", re.IGNORECASE)
# With these schemes, a name without a password is an account or a container, and never a token.
_SCHEME_WITH_A_NAME = re.compile(
    r"(ssh|sftp|ftps?|git|rsync|abfss?|wasbs?|postgres(ql)?|mysql|mongodb(\+srv)?|codecommit|file)$", re.IGNORECASE
)

_SECRET_NAME = r"""(?:
    [\w.-]{0,40}?(?:token|secret|password|passwd|passphrase|pwd|signature|credential|authorization|jwt|hmac
        |(?:api|access|secret|private|account|subscription|licen[sc]e|app|auth|routing)[_-]?key)
    |sig|key|pass|auth|code(?==[^&\s]{16})
)"""
_PARAMETER = re.compile(
    rf"""(?:[?&\#]|\\u0026|&amp;){_SECRET_NAME}=(?P<secret>(?>(?:[^\s"'<>&\#\\]|\\/|\\u003d)+))
    |;{_SECRET_NAME}=(?P<of_a_connection>\{{[^{{}}]*+\}}|[^\s"';]++)
    |%(?:3F|26){_SECRET_NAME}%3D(?P<encoded>(?>(?:(?!%26)[\w.~%+-])+))""",
    re.VERBOSE | re.IGNORECASE,
)
_WEBHOOK = re.compile(
    r"""(?:hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/
    |\.office\.com/webhook(?:b2)?/|api\.telegram\.org/bot|events\.(?:eu\.)?pagerduty\.com/integration/)
    (?P<secret>[\w/@:-]++)""",
    re.VERBOSE,
)

# What `split` or `replace` leaves of a URL. Cloud and mail systems write their members' addresses in the same form.
_WITHOUT_SCHEME = re.compile(
    r"\A/{0,2}(?!(?i:user|group|serviceAccount|deleted|mailto|smtp|sip|arn):)"
    r"(?P<secret>[^\s/@:]++:[^\s/@]++)@(?!sha\d+:)"
)
_WITHOUT_HOST = re.compile(r"\A(?:https?|\w+(?:sql|db|dis)|postgres)://(?P<secret>[^\s/@:\[]*+:(?!\d*$)[^\s/@]++)\Z")


def without_credentials(text: str) -> str:
    """Mask the credentials of every URL in the text, and leave the rest as it is."""
    if "/" not in text and "%" not in text:
        return text
    if "@" in text:
        text = _USERINFO.sub(_masked_userinfo, text)
    if "%40" in text:
        text = _ENCODED_USERINFO.sub(_masked, text)
    if "=" in text or "%3" in text:
        text = _PARAMETER.sub(_masked, text)
    if "hook" in text or "telegram" in text or "pagerduty" in text:
        text = _WEBHOOK.sub(_masked, text)
    return text


def piece_without_credentials(text: str) -> str:
    """Do the same for text that a query may have cut out of a URL."""
    if ":" in text:
        text = _WITHOUT_HOST.sub(_masked, _WITHOUT_SCHEME.sub(_masked, text))
    return without_credentials(text)


def _masked(match: re.Match[str]) -> str:
    start, end = match.span(match.lastgroup or 0)
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def _masked_userinfo(match: re.Match[str]) -> str:
    """Mask the name along with a password, since a token is often given as the name."""
    if match["password"] is None:
        name, text = match["secret"], match.string
        has_a_name = _SCHEME_WITH_A_NAME.search(text, max(match.start() - 12, 0), match.start())
        # Azure DevOps repeats the organisation's name before the host.
        if has_a_name or name in ("", "git") or text.startswith(f"dev.azure.com/{name}/", match.end()):
            return match[0]
    return _masked(match)
