"""Names with no fixed pattern: tying those that a result holds to their row, and telling which others are invented.

A word that no result holds is marked only if its shape or its place says that it names something in the estate.
"""

import ipaddress
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from chat.checks import wording
from chat.checks.answer import Answer, Line, Sentence, Word
from chat.checks.identifiers import identifiers_in
from chat.checks.results import Result, Sources
from seizu.core.storable import Json

_DOMAINS = "com|net|org|io|dev|app|cloud|co|ai|internal|local|corp|lan|example|test|gov|edu|eu|de|uk|fr|nl|jp|us"
_KINDS = {
    "s3": re.compile(r"s3://([a-z0-9.-]+)(?:/.*)?"),
    "email": re.compile(r"([\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,})"),
    "digest": re.compile(r"(?:.*@)?(sha256:[0-9a-f]{8,})"),
    "host": re.compile(rf"(?:[a-z]+://)?((?:[a-z0-9-]+\.)+(?:{_DOMAINS}))(?::[0-9]+)?(?:/.*)?"),
}
NAME_KINDS = (*_KINDS, "name")

_JOINED = re.compile(r"[^\W_][\w.]*(?:[-/][\w.]+)+")
_BUCKET_IN = re.compile(r"(?:arn:aws:s3:::([a-z0-9.-]+)(?:/.*)?|([a-z0-9.-]+)\.s3[a-z0-9.-]*\.amazonaws\.com)")
_COMMON_TERMS = re.compile(
    r"""[a-z]{2}(-gov)?-[a-z]+-[0-9][a-z]? | (public|authenticated|bucket-owner|log-delivery)-.*
    | (x|aws|amazon|your|my)[-/].* | [a-z]+-id
    | (read|write)-(only|write|all) | (internet|public)-facing | (cross|multi|non|pre|least|third|end|in|no|not)-.*
    | (sha|aes|utf|tls|rsa|cwe|iso|soc|nist|cis|pci)-.* | elbsecuritypolicy-.* | sse-.* | [0-9./:-]+(t[0-9:.]+z?)?
    | .*\.(py|js|ts|json|ya?ml|toml|txt|md|csv|xml|lock|sh|tf|jar|class|conf|xlsx|png|pdf|html)
    | (.*[.@])?example\.(com|org|net)
    | [a-z0-9-]+\.amazonaws\.com | [a-z-]+\.[a-z]+ | .*(xxx|\.\.\.).*""",
    re.VERBOSE,
)
# Settings, commands and managed rules begin with a service or a verb, or end with a state.
_A_SETTING = re.compile(
    r"""(https?|tls|ssl|ssm|ec2|s3|ebs|rds|iam|kms|sts|eks|ecr|elb|vpc|cloud(front|trail|watch)|guardduty|all|any|
    get|put|list|describe|modify|delete|update|assume|block|allow|deny|max|min|content|id)-.*
    | .*-(enabled|disabled|required|prohibited|check|based|only|level|specific)""",
    re.VERBOSE,
)
_REFERENCE_SITES = re.compile(
    r"(?:^|\.)(?:amazon|github|githubusercontent|gitlab|google|microsoft|okta|nist|cisa|mitre|owasp|apache|cve|first|"
    r"cisecurity|kubernetes|docker|python|npmjs|neo4j|readthedocs|snyk|wikipedia|mozilla|osv|cncf)\.[a-z]+$"
)
_METADATA_SERVICES = ("169.254.169.254", "169.254.170.2", "fd00:ec2::254", "127.0.0.1")
_BETWEEN_ITEMS = re.compile(r"(?: ?\([^()]{0,60}\))?(?:[,、，] ?|,? (?:and|or|und|et|y|e|en|och|и) )")
_NOT_NAMES = frozenset(["total", "none", "all", "other", "others", "n/a", "unknown", "yes", "no", "true", "false"])
_MAX_NAMES = 1000


def names_in(answer: Answer, sources: Sources, identifiers: list[str]) -> list[Json]:
    """List the answer's names as evidence, but for those that are, or lie in, one of the `identifiers`."""
    return list(_Names(answer, sources, "\n".join(identifiers).lower()).entries())


def reconsidered(entry: Json, answer: Answer, sources: Sources) -> Json | None:
    """Drop an identifier that no result holds if it is common knowledge or a suggestion. Link a bucket's ARN."""
    text = entry["text"]
    if entry["source"] != "none":
        return entry
    if (bucket := _BUCKET_IN.fullmatch(text)) and (place := _place_of(bucket[1], sources)):
        return entry | place
    befores = [each.text.partition(text)[0] for each in answer.sentences if text in each.text]
    if entry["kind"] == "ip" and (text.removesuffix("/32") in _METADATA_SERVICES or _is_suggested_range(text, befores)):
        return None
    was_looked_for = any(text.lower() in each.request.lower() and each.is_empty for each in sources.results)
    sentences = [each for each in answer.sentences if text in each.text]
    if was_looked_for and all(wording.NEGATION.search(each.text) for each in sentences):
        return None
    if entry["kind"] == "cve" and all(_is_about_a_version(each, sources) for each in sentences):
        return None
    is_tool = (
        entry["kind"] in ("repository", "package") and befores and all(map(wording.A_TOOL_OR_SETTING.search, befores))
    )
    return None if is_tool or (entry["kind"] == "repository" and text.startswith("aws/")) else entry


def _is_about_a_version(sentence: Sentence, sources: Sources) -> bool:
    """Say whether it tells what is generally known of a version that was found, where no result speaks of CVEs."""
    versions = [word.key for word in sentence.words if re.fullmatch(r"[0-9]+(?:\.[0-9]+)+", word.key)]
    has_cves = any("cve-" in text for result in sources.results for text in result.row_texts)
    return not has_cves and any(version in result.places for result in sources.results for version in versions)


def _is_suggested_range(text: str, befores: list[str]) -> bool:
    with suppress(ValueError):
        cues = (wording.A_PROPOSAL, wording.AN_EXAMPLE)
        is_suggested = bool(befores) and all(any(cue.search(before) for cue in cues) for before in befores)
        return is_suggested and "/" in text and ipaddress.ip_interface(text).is_private
    return False


def _holds(text: str, key: str, *, may_go_on: bool = False) -> bool:
    """Say whether the text has this name whole. In JSON, a line break before it is written out."""
    end = "" if may_go_on else r"(?![^\W_]|[-_][^\W_])"
    return key in text and bool(re.search(rf"(?:(?<![^\W_])(?<![^\W_][-_])|(?<=\\[nt])){re.escape(key)}{end}", text))


def _place_of(key: str, sources: Sources, *, anywhere: bool = True) -> Json | None:
    """Find the first result that holds a name: as a value, or else `anywhere` in its text."""
    is_digest = key.startswith("sha256:")

    def place(result: Result, row: int | None) -> Json | None:
        if not result.call_id or any(_holds(echo, key) for echo in result.echoes):
            return None
        where = {"tool_call_id": result.call_id, "turn_id": result.turn_id, "row": row if result.is_table else None}
        return {"source": "result", **where}

    for result in sources.results:
        if key in result.places and (found := place(result, result.places[key][0][0])):
            return found
    for result in sources.results if anywhere else ():
        texts: list[tuple[int | None, str]] = [*enumerate(result.row_texts), (None, result.vouching_rest)]
        for row, text in texts:
            if _holds(text, key, may_go_on=is_digest) and (found := place(result, row)):
                return found
    return None


class _Names:
    def __init__(self, answer: Answer, sources: Sources, identifiers: str) -> None:
        self._answer, self._sources, self._identifiers = answer, sources, identifiers
        self._values = {key for result in sources.results for key in answer.keys & result.places.keys()}

    def entries(self) -> Iterator[Json]:
        done: set[str] = set()
        for sentence in self._answer.sentences:
            for word in sentence.words:
                if word.text not in done and len(done) < _MAX_NAMES and (entry := self._entry(word, sentence)):
                    done.add(word.text)
                    yield entry

    def _entry(self, word: Word, sentence: Sentence) -> Json | None:
        is_listed = (sentence, word.start) in self._among_values
        is_joined = bool(_JOINED.fullmatch(word.key))
        if word.key.isalpha() and not (word.is_quoted or word.is_bold or is_listed):
            return None
        kind, key = _kind_of(word.key)
        if not re.search(r"[^\W\d_]", key) or key in _NOT_NAMES or self._is_identifier(word):
            return None
        is_sure = self._is_sure(word, sentence, kind, key, is_listed=is_listed, is_joined=is_joined)
        entry = {"text": word.text, "kind": kind}
        if place := _place_of(key, self._sources, anywhere=is_sure):
            return entry | place
        if not is_sure or self._is_explained(key, sentence):
            return None
        source = "question" if _holds(self._sources.users_words, key) else "none"
        # The user's own plain words need no mark. What they could have mistyped or pasted gets one, as identifiers do.
        if source == "question" and kind == "name":
            return None
        return entry | {"source": source, "tool_call_id": None, "turn_id": None, "row": None}

    def _is_identifier(self, word: Word) -> bool:
        if word.key in self._identifiers and re.search(rf"^{re.escape(word.key)}(?:$|\W)", self._identifiers, re.M):
            return True
        return any(found.kind != "aws_account" for found in identifiers_in(word.text)) and "sha256:" not in word.key

    def _is_sure(
        self, word: Word, sentence: Sentence, kind: str, key: str, *, is_listed: bool, is_joined: bool
    ) -> bool:
        """Say whether the word claims to name something in the estate."""
        if kind == "name" and not (is_listed or is_joined):
            return False
        before = sentence.text[max(word.start - 200, 0) : word.start]
        if wording.A_PROPOSAL.search(before[-80:]) or sentence.text[word.end : word.end + 2].startswith(
            ("-", "*", "…")
        ):
            return kind == "digest"
        if kind == "host":
            is_known = _REFERENCE_SITES.search(key) or key.count(".") == 1 or _COMMON_TERMS.fullmatch(key)
            is_a_link = word.key.startswith("http") and word.key.count("/") > 2
            return not (is_known or is_a_link)
        if _COMMON_TERMS.fullmatch(key) and not is_listed:
            return False
        if kind != "name":
            return True
        if is_listed or self._families[key.partition("-")[0]] > 1:
            return not word.in_command or self._families[key.partition("-")[0]] > 1
        is_a_term = "/" in key or _A_SETTING.fullmatch(key) or wording.A_TOOL_OR_SETTING.search(before)
        if self._sources.is_general(self._answer) or is_a_term or sentence.text.endswith("?"):
            return False
        if before.endswith("(") and sentence.text[word.end : word.end + 1] == ")":
            return any(value.rpartition("-")[0] == key.rpartition("-")[0] for value in self._joined_values)
        is_a_field = word.in_command and before.endswith('": "')
        return word.is_quoted or ((word.is_bold or is_a_field) and not self._pieces.isdisjoint(key.split("-")))

    def _is_explained(self, key: str, sentence: Sentence) -> bool:
        """Say whether it came from something that is no evidence, or is what the answer looked for in vain."""
        results = self._sources.results
        if _holds(self._sources.asides, key) or any(
            _holds(each.rest.lower(), key) for each in results if each.is_table
        ):
            return True
        asked_of = [result for result in results if _holds(result.request.lower(), key)]
        is_a_label = key.isalpha() and key in self._values
        if asked_of and (is_a_label or wording.DENIAL.search(sentence.text)):
            return True
        return any(not result.is_table or _was_matched(key, result) for result in asked_of)

    @cached_property
    def _joined_values(self) -> set[str]:
        return {
            key for result in self._sources.results for key in result.places if "-" in key and _JOINED.fullmatch(key)
        }

    @cached_property
    def _families(self) -> Counter[str]:
        """How many values begin with each word, such as the company's name. Fewer than three make no family."""
        counts = Counter(key.partition("-")[0] for key in self._joined_values)
        least = min(3, max(len(self._joined_values), 2))
        return Counter({start: count for start, count in counts.items() if count >= least and len(start) > 4})

    @cached_property
    def _pieces(self) -> set[str]:
        return {piece for key in self._joined_values for piece in key.split("-")}

    @cached_property
    def _among_values(self) -> set[tuple[Sentence, int]]:
        """The places of words that stand where their neighbours in a list, column or series are values of a result."""
        places: set[tuple[Sentence, int]] = set()
        for lines in self._answer.lists:
            for group in _columns(lines):
                values = [word for _, word in group if word.key in self._values and self._is_spelt_so(word)]
                if len(values) >= max(len(lines) / 2, 1) and len(lines) > 1:
                    places.update((each, word.start) for each, word in group if any(_alike(word, it) for it in values))
        for sentence in self._answer.prose:
            shaped = [
                word
                for word in sentence.words
                if word.is_quoted or word.is_bold or word.key in self._values or "-" in word.key
            ]
            for one, other in pairwise(shaped):
                if _BETWEEN_ITEMS.fullmatch(sentence.text, one.end, other.start) and _alike(one, other):
                    pairs = ((one, other), (other, one))
                    places.update(
                        (sentence, word.start) for word, beside in pairs if self._is_key(beside) and _could_follow(word)
                    )
        return places

    def _is_spelt_so(self, word: Word) -> bool:
        """Tell the value `bucket` from the heading "Bucket"."""
        results = self._sources.results
        cells = (each.rows[row][column] for each in results for row, column in each.places.get(word.key, ())[:1])
        return word.text.islower() or any(word.text in str(cell) for cell in cells)

    def _is_key(self, word: Word) -> bool:
        """Say whether it is a value that tells rows apart, and so a name and not a state or a setting."""
        return any(len({row for row, _ in result.places.get(word.key, ())}) == 1 for result in self._sources.results)


def _kind_of(word: str) -> tuple[str, str]:
    """Give a word's kind, and the name in it that a result would hold."""
    for kind, pattern in _KINDS.items():
        if match := pattern.fullmatch(word):
            bucket = _BUCKET_IN.fullmatch(match[1])
            return ("s3", bucket[2]) if bucket else (kind, match[1])
    return "name", word


def _was_matched(key: str, result: Result) -> bool:
    """Say whether the call could have found its rows only if the graph has this name."""
    has_choices = re.search(r"(?i)\b(?:OR|XOR|OPTIONAL|UNION|UNWIND|NOT|IN)\b|<>", result.request)
    return not (result.is_empty or has_choices or (result.tool == "graph__query" and key in result.echoes))


def _columns(lines: list[Line]) -> list[list[tuple[Sentence, Word]]]:
    """Give the word that opens each item of a list, or for each column of a table the word that opens each cell."""
    columns: dict[int, list[tuple[Sentence, Word]]] = {}
    for line in lines:
        for index, sentence in enumerate(line.sentences if line.form == "row" else line.sentences[:1]):
            if sentence.words:
                first = sentence.words[0]
                stands_alone = not re.match(r" [^\W\d]", sentence.text[first.end : first.end + 2])
                if first.is_quoted or stands_alone or "-" in first.key:
                    columns.setdefault(index, []).append((sentence, first))
                for at, word in enumerate(sentence.words[1:3] if line.form == "item" else (), 1):
                    if "-" in word.key or len(sentence.words) == 2:
                        columns.setdefault(-at, []).append((sentence, word))
    return list(columns.values())


def _alike(word: Word, value: Word) -> bool:
    same_style = (word.is_quoted, word.is_bold) == (value.is_quoted, value.is_bold)
    return same_style and (word.text.islower() == value.text.islower()) and word.key not in _NOT_NAMES


def _could_follow(word: Word) -> bool:
    return bool(re.fullmatch(r"[^\W_][\w-]*", word.key)) and "_" not in word.key
