"""Describing the graph to a reader: its schema, and which sources and accounts it covers, and how fresh each is.

This is what `graph__schema` and `graph__coverage` answer, in a size that does not grow with the graph.
"""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from seizu.config import config
from seizu.core.storable import Json
from seizu.graph.backend import Status
from seizu.graph.joins import usual_joins
from seizu.graph.masking import MASK, masked_text, sensitive
from seizu.graph.schema import (
    ACCOUNT_LABELS,
    PROVIDERS,
    SYNC_LABEL,
    Account,
    Group,
    Kind,
    Labels,
    Schema,
    Sync,
    is_bookkeeping,
    likely_names,
    normalized,
    resembling,
    singular,
    with_labels,
    words_of,
)
from seizu.graph.tokens import quoted

OVERVIEW_LABELS = 80
OVERVIEW_TYPES = 50
OVERVIEW_JOINS = 10
OUTLINED_LABELS = 3
DETAILED_LABELS = 8
MAX_PROPERTIES = 80
MAX_PATTERNS = 30
MAX_MATCHES = 15
MAX_DESCRIPTION = 160
MAX_ACCOUNTS = 40
MAX_SOURCES = 60
MAX_LABELS = 8
_DAY = 86_400
STALE_AFTER = 3 * _DAY
NOT_SURVEYED = "The graph is still being surveyed, so only names and counts are known. Queries work meanwhile."
_COVERAGE_NOTE = "Whatever is not listed was never synced: call it undetermined, never safe."
_FILLER = {"the", "of", "in", "a", "an", "and", "or", "all", "with", "for", "to", "is", "are", "how", "many"}


@dataclass(frozen=True)
class Descriptions:
    labels: Mapping[str, str] = field(default_factory=dict)
    properties: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By label, then by property."""


def _search_words(search: str) -> list[str]:
    return [singular(word) for word in re.findall(r"[^\W_]+", search[:200].lower()) if word not in _FILLER][:8]


def _resolve(schema: Schema, asked: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return the real labels that are meant, and a note for each that was not given exactly."""
    labels, notes = [], []
    for name in dict.fromkeys(label.strip("(:`) ")[:80] for label in asked):
        if name in schema.known.labels:
            labels.append(name)
        elif config.GRAPH_HELP and (near := likely_names(name, schema.known.labels)[:2]):
            labels += near
            notes.append(f"For {name}, use the label {' or '.join(near)}.")
        else:
            alike = resembling(name, schema.known.labels) if config.GRAPH_HELP else []
            notes.append(
                f"The graph has no label {name}." + (f" Similar ones are {', '.join(alike)}." if alike else "")
            )
    return list(dict.fromkeys(labels)), notes


# The schema.


def overview(schema: Schema, search: str, descriptions: Descriptions) -> Json:
    """List the kinds of node and the relationship types that match a search, or the largest, and the usual joins."""
    words, kinds = _search_words(search), schema.labels_by_name
    labels = _best(kinds, words)
    types = _best({name: [name] for name in schema.survey.relationship_types}, words)
    more = _other_matches(schema, words, descriptions) if words and config.GRAPH_HELP else {}
    notes = ["Numbers are counts. Pass `labels` for the properties and relationships of a label."]
    if not (labels or types or more) and words:
        labels, types, words = list(kinds), list(schema.survey.relationship_types), []
        notes.insert(0, f"Nothing in the schema matches {search[:80]!r}. This is what the graph has.")
    shown = _largest(schema.survey.labels, labels, OVERVIEW_LABELS)
    shown_types = _largest(schema.survey.relationship_types, types, OVERVIEW_TYPES)
    if len(shown) < len(labels) or len(shown_types) < len(types):
        notes.append(
            f"This is cut to the largest {len(shown)} of {len(labels)} labels and {len(shown_types)} of {len(types)} "
            "relationship types. Pass `search` to find others by a word."
        )
    if config.GRAPH_HELP:
        touching = {label for name in shown for label in kinds[name]} if words else None
        more["joins"] = usual_joins(schema, touching)[:OVERVIEW_JOINS]
        # With these a query can follow a search at once.
        if words and len(shown) <= OUTLINED_LABELS:
            more["property_names"] = {label: _property_names(schema, label) for label in shown}
    more = {key: value for key, value in more.items() if value}
    return {"labels": shown, "relationship_types": shown_types, **more, "note": " ".join(notes)}


def _best(spellings: Mapping[str, Iterable[str]], words: list[str]) -> list[str]:
    """Pick the names that hold the most of the words in one of their spellings."""
    scores = {
        name: max(sum(word in text for word in words) for text in map(normalized, each))
        for name, each in spellings.items()
    }
    best = max(scores.values(), default=0)
    return [name for name, score in scores.items() if score == best and (best or not words)]


def _property_names(schema: Schema, label: str) -> str:
    names = [key for key in schema.properties(label) if not is_bookkeeping(key)]
    return ", ".join(names[:MAX_PROPERTIES]) + (" and more" if names[MAX_PROPERTIES:] else "")


def _largest(counts: dict[str, int], names: list[str], most: int) -> dict[str, int]:
    """Keep the largest, and accounts, which are few and which most queries start from."""
    ranked = sorted(names, key=lambda name: (name not in ACCOUNT_LABELS, -counts[name], name))
    return {name: counts[name] for name in sorted(ranked[:most])}


def _other_matches(schema: Schema, words: list[str], descriptions: Descriptions) -> Json:
    """Find properties that hold every word in their name or description, and labels that do in their description."""

    def holds(text: str) -> bool:
        text = text.lower()
        return all(word in text for word in words)

    by_name: dict[str, str] = {}
    by_meaning: dict[str, str] = {}
    for kind in sorted(schema.survey.kinds, key=lambda kind: (-kind.count, kind.labels)):
        label = schema.name_of(kind.labels)
        explained = descriptions.properties.get(label, {})
        for key in sorted(kind.properties):
            if holds(f"{key} {explained.get(key, '')}"):
                found = by_name if holds(key) else by_meaning
                found[f"{label}.{key}"] = _property(kind.labels, key, kind.properties[key], explained.get(key, ""))
    for name, types in sorted(schema.survey.link_properties.items()):
        by_name |= {f"[:{name}].{key}": _property((), key, types[key], "") for key in sorted(types) if holds(key)}
    described = {
        label: _short(text)
        for label in sorted(schema.labels_by_name)
        if (text := descriptions.labels.get(label)) and holds(f"{label} {text}")
    }
    matches = {"descriptions": described, "properties": by_name | by_meaning}
    return {key: dict(list(found.items())[:MAX_MATCHES]) for key, found in matches.items() if found}


def describe(schema: Schema, asked: list[str], descriptions: Descriptions) -> Json:
    """Give the properties and relationships of some labels."""
    types = [name for name in asked if name in schema.known.relationship_types - schema.known.labels]
    labels, notes = _resolve(schema, [name for name in asked[:50] if name not in types])
    if rest := labels[DETAILED_LABELS:]:
        notes.append(f"Only {DETAILED_LABELS} labels are described at once. Ask again for: {', '.join(rest)}.")
    if not schema.survey.complete:
        notes.append(NOT_SURVEYED)
    if labels and config.GRAPH_HELP:
        notes.append(f"Next call graph__query, starting with MATCH (n:{quoted(labels[0])}).")
    result: Json = {
        "labels": {label: _describe_label(schema, label, descriptions) for label in labels[:DETAILED_LABELS]}
    }
    if types:
        result["relationship_types"] = {
            name: schema.patterns(schema.links([name]))[:MAX_PATTERNS] for name in types[:DETAILED_LABELS]
        }
    labels = labels[:DETAILED_LABELS]
    met = {link.type for link in schema.links() if not set(labels).isdisjoint(link.source + link.target)}
    touching = {other for label in labels for kind in schema.kinds(with_labels(label)) for other in kind.labels}
    more = {
        "relationship_properties": _link_properties(schema, [*types[:DETAILED_LABELS], *sorted(met)]),
        "joins": config.GRAPH_HELP and usual_joins(schema, touching),
    }
    return result | {key: value for key, value in more.items() if value} | {"note": " ".join(notes)}


def _link_properties(schema: Schema, names: list[str]) -> Json:
    described = {}
    for name in names:
        types = schema.survey.link_properties.get(name, {})
        if keys := sorted(key for key in types if not is_bookkeeping(key))[:MAX_PROPERTIES]:
            described[name] = {key: _property((), key, types[key], "") for key in keys}
    return dict(list(described.items())[:MAX_PATTERNS])


def _describe_label(schema: Schema, label: str, descriptions: Descriptions) -> Json:
    explained = descriptions.properties.get(label, {})
    labels = {other for kind in schema.kinds(with_labels(label)) for other in kind.labels}
    kinds = sorted(name for name, its_labels in schema.labels_by_name.items() if label in its_labels)
    # Cartography's bookkeeping starts with an underscore, and is the first to be cut.
    types = sorted(schema.properties(label).items(), key=lambda item: item[0].startswith("_"))
    patterns = schema.patterns((link for link in schema.links() if label in link.source + link.target), [label])
    is_cut = len(types) > MAX_PROPERTIES or len(patterns) > MAX_PATTERNS
    described = {
        "count": schema.survey.labels[label],
        "description": _short(descriptions.labels.get(label, "")),
        "kinds": kinds[:OVERVIEW_LABELS] if kinds != [label] else None,
        "properties": {
            key: _property(labels, key, name, explained.get(key, "")) for key, name in types[:MAX_PROPERTIES]
        },
        "indexed": schema.survey.indexes.get(label),
        "relationships": patterns[:MAX_PATTERNS],
        "note": is_cut and f"Cut from {len(types)} properties and {len(patterns)} relationships. Use `search`.",
    }
    return {key: value for key, value in described.items() if value}


def _property(labels: Iterable[str], key: str, type_name: str, meaning: str) -> str:
    if sensitive().covers(labels, key):
        return "masked: do not query it"
    return f"{type_name}: {_short(meaning)}" if meaning else type_name


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= MAX_DESCRIPTION else text[: MAX_DESCRIPTION - 1] + "…"


# Coverage. Most of Cartography's modules write no sync record, so the nodes' own `lastupdated` is the main evidence.


def seconds_of(tag: int | None) -> int | None:
    """Read an update tag as a time. It is normally epoch seconds, but an operator may choose any number."""
    if tag and 10**12 <= tag < 4 * 10**12:
        return tag // 1000
    return tag if tag and 10**9 <= tag < 4 * 10**9 else None


def time_text(seconds: float) -> str:
    days = int(time.time() - seconds) // _DAY
    age = f" ({days:,} {'day' if days == 1 else 'days'} ago)" if days > 0 else ""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC{age}"


def _freshness(groups: Sequence[Group]) -> Json:
    tags = {group.oldest for group in groups} | {group.newest for group in groups}
    times = [seconds for tag in tags if (seconds := seconds_of(tag))]
    found: Json = {
        "nodes": sum(it.count for it in groups),
        "last_synced": time_text(max(times)) if times else "unknown",
    }
    return found | ({"oldest_data": time_text(min(times))} if times and max(times) - min(times) > _DAY else {})


def stale_before(schema: Schema, label: str) -> tuple[int, int] | None:
    """If some nodes of a label are far older than the newest, give the tag they lie below and the oldest's time."""
    kinds = schema.kinds(with_labels(label))
    newest_tag = max((kind.newest or 0 for kind in kinds), default=0)
    newest, oldest = (
        seconds_of(newest_tag),
        min(filter(None, (seconds_of(kind.oldest) for kind in kinds)), default=None),
    )
    if not (newest and oldest) or newest - oldest <= STALE_AFTER:
        return None
    return (newest - STALE_AFTER) * (newest_tag // newest), oldest


def sources_of(schema: Schema) -> dict[str, list[Kind]]:
    owners = {link.target: link.source for link in schema.links(["RESOURCE"])}
    sources = defaultdict(list)
    for kind in schema.survey.kinds:
        if SYNC_LABEL not in kind.labels:
            name = kind.module.rpartition(":")[2] or _prefix(schema, kind.labels, owners.get(kind.labels, ()))
            sources[name.lower()].append(kind)
    return dict(sorted(sources.items()))


def _prefix(schema: Schema, labels: Labels, owner: Labels) -> str:
    """Guess the source of a node without `_module_name` from the start of its label, or of its owner's."""
    for name in (schema.name_of(labels), *owner):
        if prefix := next((prefix for prefix in PROVIDERS if name.startswith(prefix)), ""):
            return prefix
    return next(iter(words_of(schema.name_of(owner or labels))), "other")


def _shown(account: Account, value: str, *keys: str) -> str:
    return MASK if any(sensitive().covers(account.labels, key) for key in keys) else masked_text(value)


def shown_id(account: Account) -> str:
    return _shown(account, account.id, "id")


def title_of(account: Account) -> str:
    return _shown(account, account.name, "name", "username") if account.name else shown_id(account)


def _held(account: Account, label: str) -> list[Group]:
    return [group for group in account.holds if label in group.labels]


def _describe_account(schema: Schema, account: Account, syncs: list[Sync]) -> Json:
    described = {"kind": schema.name_of(account.labels), "id": shown_id(account)}
    described |= {"name": title_of(account), **_freshness(account.holds)}
    if not account.in_scope or not account.holds:
        described["note"] = "Only referred to; its own resources were not synced."
    return described | _records(syncs)


def _records(syncs: list[Sync]) -> Json:
    """Group the types that have a sync record by when it was written."""
    by_time = defaultdict(set)
    for sync in syncs:
        by_time[time_text(seconds) if (seconds := seconds_of(sync.at)) else "unknown"].add(sync.synced_type)
    records = {at: sorted(types)[:20] for at, types in sorted(by_time.items())[:5]}
    return {"sync_records": records} if records else {}


def _by_name(accounts: Iterable[Account]) -> list[Account]:
    return sorted(accounts, key=lambda account: (account.labels, account.name, account.id))


def _holders(schema: Schema, label: str) -> tuple[list[Account], list[Account]]:
    """Return those of our accounts that hold such nodes, and the others of their kind."""
    ours = [account for account in schema.survey.accounts if not account.is_outside]
    holders = [account for account in ours if _held(account, label)]
    kinds, known = {account.labels for account in holders}, set(map(id, holders))
    others = [account for account in ours if account.labels in kinds and id(account) not in known]
    return _by_name(holders), _by_name(others)


def _titles(accounts: list[Account], most: int) -> str:
    return ", ".join(map(title_of, accounts[:most])) + (f" and {len(accounts) - most} more" if accounts[most:] else "")


def _label_coverage(schema: Schema, label: str) -> Json:
    holders, others = _holders(schema, label)
    # The stalest come first, since a long list is cut.
    holders.sort(key=lambda account: max(group.newest or 0 for group in _held(account, label)))
    each = [{"name": title_of(account), **_freshness(_held(account, label))} for account in holders[:MAX_ACCOUNTS]]
    found = {
        "accounts": each,
        "more_accounts": len(holders) - len(each),
        "accounts_with_none": _titles(others, MAX_ACCOUNTS),
    }
    return _freshness(schema.kinds(with_labels(label))) | {key: value for key, value in found.items() if value}


def coverage(schema: Schema, status: Status, labels: list[str], search: str) -> Json:
    """Report on some labels account by account, or on the sources and accounts that match a search."""
    found = _coverage(schema, labels, search)
    note = f"{status.caveat} {found['note']}".strip()
    return found | {"settled": status.is_settled, "as_of": status.as_of_text, "note": note}


def _coverage(schema: Schema, labels: list[str], search: str) -> Json:
    if not schema.survey.complete:
        return {"note": f"{NOT_SURVEYED} Say that coverage is unknown."}
    surveyed = {"surveyed": time_text(schema.survey.read_at)}
    if labels:
        real, notes = _resolve(schema, labels[:50])
        described = {label: _label_coverage(schema, label) for label in real[:MAX_LABELS]}
        return {"labels": described, **surveyed, "note": " ".join([*notes, _COVERAGE_NOTE])}
    found, notes = _sources_and_accounts(schema, _search_words(search)), [_COVERAGE_NOTE]
    if search and not any(found.values()):
        found = _sources_and_accounts(schema, [])
        notes.insert(0, f"No source or account matches {search[:80]!r}. This is what the graph has.")
    for key, most in (("sources", MAX_SOURCES), ("accounts", MAX_ACCOUNTS), ("outside_accounts", MAX_ACCOUNTS)):
        if len(found[key]) > most:
            notes.append(
                f"This is cut to {most} of {len(found[key])} {key.replace('_', ' ')}. Pass `search` to find others."
            )
            del found[key][most:]
    if found["outside_accounts"]:
        notes.append("An outside account is only named by one of ours, and was never synced.")
    return {**found, **surveyed, "note": " ".join(notes)}


def _sources_and_accounts(schema: Schema, words: list[str]) -> dict[str, list[Json]]:
    def matches(*texts: str) -> bool:
        return not words or any(word in normalized(text) for text in texts for word in words)

    syncs = defaultdict(list)
    for sync in schema.survey.syncs:
        syncs[sync.group_id].append(sync)
    owned = {account.id for account in schema.survey.accounts}
    loose = [sync for sync in schema.survey.syncs if sync.group_id not in owned]
    accounts = [
        account
        for account in _by_name(schema.survey.accounts)
        if matches(shown_id(account), title_of(account), *account.labels)
    ]
    return {
        "sources": [
            {"source": name, **_freshness(kinds), **_records([it for it in loose if name in it.group_type.lower()])}
            for name, kinds in sources_of(schema).items()
            if matches(name, *(label for kind in kinds for label in kind.labels))
        ],
        "accounts": [_describe_account(schema, it, syncs[it.id]) for it in accounts if not it.is_outside],
        "outside_accounts": [
            {"kind": schema.name_of(it.labels), "id": shown_id(it)} for it in accounts if it.is_outside
        ],
    }


def coverage_sentence(schema: Schema, labels: list[str], *, naming_accounts: bool) -> str:
    """Say what a query that found nothing looked at, in a sentence that an answer can repeat."""
    if not schema.survey.complete:
        return f"Unknown. {NOT_SURVEYED}"
    parts = []
    for label in [label for label in labels if label in schema.known.labels][:3]:
        extent, (holders, others) = _freshness(schema.kinds(with_labels(label))), _holders(schema, label)
        where = f" in {len(holders)} of {len(holders) + len(others)} accounts" if holders else ""
        if holders and naming_accounts:
            where += f" ({_titles(holders, 5)})"
        oldest = f", some not since {extent['oldest_data']}" if "oldest_data" in extent else ""
        parts.append(f"{extent['nodes']:,} {label} nodes{where}, last synced {extent['last_synced']}{oldest}")
    return f"The graph holds {'; '.join(parts)}." if parts else ""
