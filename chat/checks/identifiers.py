"""Finding identifiers in text: those that an answer names (`mentions_in`), and those that a value holds (`keys_in`).

Both use the same patterns, and give keys, which are the same for all spellings of one identifier.
"""

import ipaddress
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

from seizu.core.storable import Json

Kind = Literal["cve", "ghsa", "arn", "aws_account", "aws_resource", "ip", "package", "repository"]

_RESOURCES = (
    "i|ami|vol|snap|sg|sgr|vpc|vpce|subnet|eni|igw|eigw|nat|rtb|rtbassoc|acl|aclassoc|eipalloc|eipassoc|pcx|"
    "tgw-attach|tgw-rtb|tgw|vgw|cgw|vpn|dopt|lt|fs|fsap|fsmt|pl|key"
)
_IAM_ID = "A(?:KI|SI|RO|ID)A[A-Z0-9]{16,}+"
_START, _END = r"(?<![A-Za-z0-9])", r"(?![A-Za-z0-9])"
_VERSION = r"v?[0-9]++(?>(?:[.+-][A-Za-z0-9]++|[a-z]++[0-9]*+)*)"
_PATTERNS: dict[Kind, str] = {
    "arn": rf"{_START}arn:aws[a-z-]*+:[a-z0-9-]++:[a-z0-9*-]*+:[a-z0-9*-]*+:(?>(?:[\w+=.@/:*$#~%-]|,(?=\w)(?!arn:))+)",
    "cve": rf"{_START}(?i:CVE)-[0-9]{{4}}-[0-9]{{4,}}+{_END}",
    "ghsa": rf"{_START}(?i:GHSA)(?!(?i:-xxxx-xxxx))(?:-[A-Za-z0-9]{{4}}){{3}}{_END}(?!-[A-Za-z0-9]{{4}}{_END})",
    "aws_resource": rf"{_START}(?:(?:{_RESOURCES})-(?=[a-f]*+[0-9])[0-9a-f]{{7,}}+|{_IAM_ID}){_END}",
    "package": (
        rf"(?<![\w.@/:-])@?[A-Za-z][\w./:-]{{0,200}}?(?:(?:==|@)(?:[0-9a-f]{{40}}|{_VERSION})|:{_VERSION}){_END}"
    ),
    "ip": (
        rf"{_START}(?<![0-9]\.)(?:[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3}}"
        rf"|(?<!:)(?:[0-9A-Fa-f]{{0,4}}:){{2,7}}(?:[0-9A-Fa-f]{{1,4}}|(?<=::))(?!:[0-9A-Fa-f:]))"
        rf"(?>(?:/[0-9]{{1,3}}{_END}(?!\.[0-9]))?){_END}(?!\.[0-9])"
    ),
    "aws_account": rf"{_START}(?<![0-9]\.)(?<!-[0-9a-fA-F]{{4}}-)[0-9]{{12}}{_END}(?!\.[0-9])",
}
_COMPILED = {kind: re.compile(pattern) for kind, pattern in _PATTERNS.items()}
_MAY_HOLD_ONE = re.compile(r"[0-9]|arn:|(?i:ghsa)|A[A-Z]{19}")
_PIN = re.compile(r"(?:pkg:\w+/)?(.+)(==|@|:)(.+)")
# Models write these for a hyphen that must not break. Each is one character, so places in the text do not move.
_HYPHENS = re.compile("[\u2010\u2011\u2012\u2212]|(?<=CVE)\u2013|(?<=CVE.[0-9]{4})\u2013")
_EMPHASES = (
    re.compile(r"\*\*(?=\S)(.{1,500}?\*?)\*\*"),
    re.compile(r"(?<![\w/:.@=-])__?(?=[^\s_])(.{1,500}?)__?(?!\w)"),
)


@dataclass(frozen=True)
class Identifier:
    kind: Kind
    key: str
    text: str
    start: int
    is_sure: bool = True
    """If not, it may be prose, and counts only if the evidence knows it."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def identifiers_in(text: str) -> Iterator[Identifier]:
    """Find all but repositories. One may lie inside another, as an account's id does in an ARN; the outer is first."""
    if not _MAY_HOLD_ONE.search(text):
        return
    for kind, pattern in _COMPILED.items():
        for match in pattern.finditer(text):
            spelling = match[0]
            if kind == "arn":
                key = spelling = _bare_arn(match)
            elif kind == "ip":
                key = _address_key(spelling)
            elif kind == "package":
                key = _package_key(spelling)
            else:
                key = spelling.lower()
            if key:
                yield Identifier(kind, key, spelling, match.start())


def _bare_arn(match: re.Match[str]) -> str:
    """Remove the punctuation and the emphasis around an ARN."""
    arn, before = match[0].rstrip(".:"), match.string[match.start() - 1 : match.start()]
    return arn.removesuffix(before).rstrip(".:") if before in ("*", "_") else arn


def _address_key(spelling: str) -> str:
    try:
        address = ipaddress.ip_interface(spelling)
    except ValueError:
        return ""
    if not any(map(str.isdigit, spelling)):
        return ""
    return str(address).removesuffix(f"/{address.max_prefixlen}")


def _package_key(spelling: str) -> str:
    match = _PIN.fullmatch(spelling)
    assert match
    name, mark, version = match.groups()
    is_maven = name.count(":") == 1 and "." in name.partition(":")[0]
    is_action = "/" in name and mark == "@"
    if "//" in name or (mark == ":" and not is_maven) or ("." not in version and not is_action):
        return ""
    if mark == "@" and not is_action and _address_key(version):  # A login, such as root@10.0.0.1.
        return ""
    return _pin_key(name, version)


def _pin_key(name: str, version: str) -> str:
    return f"{name.replace(':', '/').replace('_', '-')}@{version.removeprefix('v')}".lower()


def _without_emphasis(markdown: str) -> str:
    """Remove Markdown's stars and underscores, which would be read as part of a name."""
    for emphasis in _EMPHASES:
        markdown = emphasis.sub(r" \1 ", markdown)
    return markdown


def _with_plain_hyphens(text: str) -> str:
    return text if text.isascii() else _HYPHENS.sub("-", text)


# Telling `owner/repository` from the other things that people write with a slash

_NAME = r"[A-Za-z0-9](?:[\w.-]{0,98}[A-Za-z0-9])?"
_ENDS = r"(?![A-Za-z0-9]|[_.-]++[A-Za-z0-9])"
_HOSTED = re.compile(
    rf"(?<![\w.-])(?:www\.)?(?:github\.com|gitlab\.com|bitbucket\.org)[/:]"
    rf"(?!(?:orgs|advisories|settings|apps|users|features|marketplace|topics)/)(?P<pair>{_NAME}/\.?{_NAME}){_ENDS}"
)
_PAIR = re.compile(
    rf"(?<![A-Za-z0-9./@~-])(?<![A-Za-z0-9]_)(?P<pair>[A-Za-z0-9][A-Za-z0-9-]{{0,38}}+/\.?{_NAME}){_ENDS}"
)
_COMMON_WORDS = frozenset(
    """
    and or either both he she his her him they yes no on off in out up down to from if else not non true false n a
    read write only execute list get put post create update delete add remove edit view push pull start stop
    allow deny grant revoke accept reject pass fail open closed fixed dismissed enable disable enabled disabled
    active inactive public private internal external inbound outbound ingress egress input output source destination
    client server request response before after old new min max low medium high critical risk severity
    internet facing third first party cross multi single long short built opt sign log end day zero prem cloud
    user users group groups role roles policy policies owner owners org repo repos repository repositories name
    admin maintain member key keys secret secrets value token tokens username password account accounts
    dev test staging prod production development tcp udp icmp ip http https ssh rdp ssl tls ipv4 ipv6 ci cd
    at by per re de un pre well self over under near real
    s3 ec2 ec rds iam x86 arm64 amd64 us eu ap sa ca me af
    """.split()  # noqa: SIM905
)
_NOT_OWNERS = frozenset(
    """
    src lib bin etc var usr tmp docs tests scripts config api app refs origin feature release hotfix fix dependabot
    application text image audio video multipart linux windows darwin role user group policy instance repository
    owner org your-org my-org
    """.split()  # noqa: SIM905
)
_ENGLISH = re.compile(r"-(?:[a-z]{2,}ed|facing|side|level|wide|free|time|date|run)(?:/|$)|/(?:re|de|un|non|not)-")
_FILE = re.compile(r"\.(?:py|ts|json|ya?ml|toml|txt|md|csv|xml|lock|sh|tf|png|pdf|html|log|java|conf|cfg|ini|env)$")


def _repository_key(pair: str) -> str:
    return pair.lower().removesuffix(".git")


def owner_key(pair: str) -> str:
    return pair.lower().partition("/")[0] + "/"


def _could_be_repository(pair: str) -> bool:
    """Rule out prose, numbers, dates, acronyms, files and media types."""
    sides = pair.lower().split("/")
    if pair.isupper() or sides[0] in _NOT_OWNERS or _FILE.search(sides[1]):
        return False
    if any(not re.search("[a-z]{2}", side) for side in sides):
        return False
    return not all(re.split("[-_]", side)[0] in _COMMON_WORDS for side in sides)


def _looks_like_repository(pair: str, *, among_repositories: bool) -> bool:
    """Say whether its shape alone is enough: small letters, joined as names are."""
    owner, name = pair.split("/")
    owner_words = re.split("[-_]", owner)
    if not pair.islower() or owner_words[0] in _COMMON_WORDS or name in _COMMON_WORDS or _ENGLISH.search(pair):
        return False
    joined = [re.search("[a-z][-_][a-z]", side) for side in (owner, name)]
    return any(joined) if among_repositories else all(joined) and set(owner_words).isdisjoint(re.split("[-_]", name))


# What an answer names

_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")
_A_VERSION = re.compile(r"(?i)(?:\b(?:versions?|release|build|section|firmware)[\s:`*]+|[=<>~^]=\s*)$")
_AN_AMOUNT = re.compile(r"(?i)\s*(?:bytes|ms|milliseconds|seconds|rows)\b")
_A_COMPARISON = re.compile(r"(?i)(?:\w\.\w+|\w|\w*(?:score|cvss|version|severity|count))==")
_EVERYWHERE = frozenset(["0.0.0.0/0", "::/0", "0.0.0.0"])
_ON_REPOSITORIES = re.compile(r"(?i)\b(?:repos?|repositor(?:y|ies)|github|gitlab)\b")
_CALLED_ONE = re.compile(r"(?i)\b(?:repo|repository):?[\s*_]+$")
_THEN_CALLED_ONE = re.compile(r"(?i)[\s*_]+(?:repo|repository)\b")
_NEAR_CHARS = 30


def mentions_in(markdown: str) -> list[Identifier]:
    """Give each spelling once, in order. What lies inside another identifier is part of that one."""
    written = _without_emphasis(_ESCAPED.sub(r"\1", markdown))
    text = _with_plain_hyphens(written)
    taken: set[int] = set()
    mentions = []
    for found in (*_mentioned_by_pattern(text), *_mentioned_repositories(text)):
        if taken.isdisjoint(places := range(found.start, found.end)):
            taken.update(places)
            mentions.append(replace(found, text=written[found.start : found.end]))
    distinct: dict[str, Identifier] = {}
    for mention in sorted(mentions, key=lambda mention: mention.start):
        if mention.is_sure or mention.text not in distinct:
            distinct[mention.text] = mention
    return list(distinct.values())


def _mentioned_by_pattern(text: str) -> Iterator[Identifier]:
    for found in identifiers_in(text):
        if not (
            (found.kind == "ip" and _A_VERSION.search(_before(text, found.start)))
            or (found.kind == "aws_account" and _AN_AMOUNT.match(text, found.end))
            or (found.kind == "package" and _A_COMPARISON.match(text, found.start))
        ):
            yield replace(found, is_sure=False) if found.key in _EVERYWHERE else found


def _mentioned_repositories(text: str) -> Iterator[Identifier]:
    if "/" not in text:
        return
    for match in _HOSTED.finditer(text):
        yield Identifier("repository", _repository_key(match["pair"]), match["pair"], match.start("pair"))
    among_repositories = bool(_ON_REPOSITORIES.search(text))
    for match in _PAIR.finditer(text):
        pair, before, after = match[0], _before(text, match.start()), text[match.end() : match.end() + _NEAR_CHARS]
        if _could_be_repository(pair) and not after.startswith("/"):
            is_code = before.endswith("`") and after.startswith("`")
            is_named = bool(_CALLED_ONE.search(before) or _THEN_CALLED_ONE.match(after))
            is_sure = is_code or is_named or _looks_like_repository(pair, among_repositories=among_repositories)
            yield Identifier("repository", _repository_key(pair), pair, match.start(), is_sure)


def _before(text: str, start: int) -> str:
    return text[max(start - _NEAR_CHARS, 0) : start]


# What a value holds

_IS_VERSION = re.compile(rf"(?:==?\s*)?({_VERSION})")
_IS_NAME = re.compile(r"@?[A-Za-z][\w./:-]{0,200}")
_NAME_FIELD = re.compile(r"(?i)name|package|pkg|dep|lib|artifact|component|action|module")
_OWNER_FIELD = re.compile(r"(?i)owner|org")
_REPOSITORY_FIELD = re.compile(r"(?i)repo|name")
_STEM = re.compile(r"\w+\.|[^\W_]+_(?=version)")
_BARRED_PIN = re.compile(rf"({_IS_NAME.pattern})\|({_VERSION})")
_WRITTEN_ESCAPE = re.compile(r"\\[nrt]")
_CUT_SHORT = re.compile(r"(?<![\w.:/@=-])[\w.:/@=-]++…")
_MAX_PAIRED = 8


def keys_in(value: Any) -> set[str]:
    """Give the keys in a JSON value. The names of fields and columns are left out, since whoever asked chose them."""
    keys: set[str] = set()
    texts: set[str] = set()
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str | int):
            texts.add(str(value))
        elif isinstance(value, list):
            waiting += value
        elif isinstance(value, dict):
            keys.update(paired_keys(value))
            waiting += value.values()
    for text in texts:
        if "/" in text and _PAIR.fullmatch(text) and _could_be_repository(text):
            keys.add(owner_key(text))
        elif "|" in text and (pin := _BARRED_PIN.fullmatch(text)):
            keys.update(_pin_keys(pin[1], pin[2]))
    return keys.union(_text_keys("\n".join(texts)))


def _text_keys(text: str) -> Iterator[str]:
    # A result may be JSON or a program's output inside a string, where a line break is written out.
    text = _with_plain_hyphens(_without_emphasis(_WRITTEN_ESCAPE.sub(" ", text).replace("\\/", "/")))
    if "…" in text:
        text = _CUT_SHORT.sub(" ", text)
    for found in identifiers_in(text):
        yield from _pin_keys(*found.key.rsplit("@", 1)) if found.kind == "package" else [found.key]
    if "/" in text:
        for match in _HOSTED.finditer(text):
            yield from (_repository_key(match["pair"]), owner_key(match["pair"]))
        yield from (_repository_key(match[0]) for match in _PAIR.finditer(text))


def _pin_keys(name: str, version: str) -> Iterator[str]:
    yield _pin_key(name, version)
    # A Maven artifact is often named without its group. An npm scope is part of the name.
    group, _, artifact = name.replace(":", "/").rpartition("/")
    if "." in group:
        yield _pin_key(artifact, version)


def paired_keys(fields: Json) -> Iterator[str]:
    """Join a package and its version, or an owner and its repository, from two fields of one row or node."""
    texts = {field: value for field, value in fields.items() if isinstance(value, str) and len(value) <= 200}
    for version_field, versions in islice(_version_fields(fields), _MAX_PAIRED):
        # In a row of two packages, `a.version` goes with `a.name` alone, and `parent_version` with `parent_name`.
        stem = _STEM.search(version_field)
        own = {field: text for field, text in texts.items() if stem and field.startswith(stem[0])}
        for name in _names(own, _NAME_FIELD) or _names(texts, _NAME_FIELD):
            yield from (key for version in versions for key in _pin_keys(name, version))
    for owner in _names(texts, _OWNER_FIELD):
        pairs = (f"{owner}/{name}" for name in _names(texts, _REPOSITORY_FIELD) if name != owner)
        yield from (_repository_key(pair) for pair in pairs if _PAIR.fullmatch(pair))


def _version_fields(fields: Json) -> Iterator[tuple[str, list[str]]]:
    """Give the fields that hold a version, or a list of them, as `collect` makes."""
    for field, value in fields.items():
        texts = (text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str))
        matches = (_IS_VERSION.fullmatch(text) for text in texts if "." in text and len(text) <= 200)
        if versions := [match[1] for match in matches if match]:
            yield field, versions


def _names(texts: dict[str, str], field_pattern: re.Pattern[str]) -> list[str]:
    names = [text for field, text in texts.items() if field_pattern.search(field) and _IS_NAME.fullmatch(text)]
    return names[:_MAX_PAIRED]
