"""The history of the estate: what came, went or changed from one settled sync to the next.

Only the latest estate is stored whole. Each sync before it is kept as its differences.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from typing import Literal, NamedTuple, get_args

import orjson
from django.db.models import Q

from seizu.config import config
from seizu.core.errors import NotFound
from seizu.core.storable import Json
from seizu.core.text import choose_among
from seizu.findings.describing import digest
from seizu.findings.evidence import CENSUS, Asset, Census, Doubt, Evidence, Needs
from seizu.findings.models import Change, Estate, Sync
from seizu.findings.tracking import insert_rows
from seizu.graph.backend import Status

What = Literal["exposure", "administrator", "grant", "asset"]
TOPICS: tuple[str, ...] = get_args(What)

_CAUSES_SHOWN = 20
_CHANGES_OF_ONE = 50
_COLUMNS = ["sync_id", "key", "what", "asset_id", "asset_name", "asset_kind", "account", "before", "after", "doubt"]


class Item(NamedTuple):
    """One thing that is so of one asset."""

    what: What
    asset_id: str
    name: str
    kind: str
    account: str
    label: str
    text: str


def key_of(what: What, asset_id: str, part: str = "") -> str:
    """`part` tells apart the items of which an asset has several."""
    return f"{what} {asset_id} {part}"


@dataclass
class _Estate:
    items: dict[str, Item] = field(default_factory=dict)
    held: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each item that is missing but not known to have gone: the id of its last census, and its `missed_in`."""
    censuses: dict[str, str] = field(default_factory=dict)
    latest: str = ""
    accounts: dict[str, str] = field(default_factory=dict)
    kinds: list[str] = field(default_factory=list)

    @classmethod
    def load(cls) -> "_Estate | None":
        if (row := Estate.objects.first()) is None:
            return None
        stored = orjson.loads(zlib.decompress(row.content))
        items = {key: Item(*values) for key, values in stored["items"].items()}
        return cls(items, stored["held"], stored["censuses"], stored["latest"], row.accounts, row.kinds)

    def packed(self) -> Estate:
        whole = {"items": self.items, "held": self.held, "censuses": self.censuses, "latest": self.latest}
        content = zlib.compress(orjson.dumps(whole, default=tuple), 1)
        return Estate(pk=1, content=content, accounts=self.accounts, kinds=self.kinds)


@dataclass(frozen=True)
class Differences:
    sync: Sync
    estate: Estate
    changes: list[tuple[str, ...]]
    is_first: bool


def compare(
    items: dict[str, Item], status: Status, as_of: datetime, census: Census, needs_of: Callable[[str, str], Needs]
) -> Differences:
    """Compare an estate with the stored one. `needs_of` says what an item of some topic and kind rests on.

    An item that is missing has gone only on the evidence that closes a finding. Until then it is carried along.
    """
    stored = _Estate.load()

    @cache
    def census_of(census_id: str) -> Census:
        return CENSUS.validate_json(old.censuses[census_id])

    old = stored or _Estate()
    if is_first := stored is None or census_of(old.latest).is_demo != census.is_demo:
        old = _Estate()
    text = CENSUS.dump_json(census.as_baseline(None if is_first else census_of(old.latest))).decode()
    new = _Estate(dict(items), {}, {digest(text): text}, digest(text), old.accounts | census.titles)
    evidence, changes = Evidence(status, census, None), list[tuple[str, ...]]()

    @cache
    def doubt_of(like: Item, is_there: bool, census_id: str, missed_in: str) -> tuple[Doubt | None, str]:
        assets = [Asset(like.label, "", "", [like.account] if like.account else [], [])]
        needs, then = needs_of(like.what, like.kind) if is_there else Needs(), census_of(census_id)
        doubts = evidence.of_a_new_sync(needs, then, assets) + evidence.against_resolving(needs, then, assets, [])
        return evidence.lasting(doubts, assets, missed_in)

    def note(key: str, item: Item, before: str, after: str, doubt: str = "") -> None:
        changes.append((digest(key), *item[:5], before, after, doubt))

    for key, item in () if is_first else items.items():
        before = old.items[key].text if key in old.items else ""
        if before != item.text or key in old.held:
            note(key, item, before, item.text)
    for key, item in old.items.items():
        if key in items:
            continue
        census_id, missed_in = old.held.get(key, (old.latest, ""))
        like = item._replace(asset_id="", name="", text="")
        doubt, missed_in = doubt_of(like, key_of("asset", item.asset_id) in items, census_id, missed_in)
        if doubt:
            new.items[key], new.held[key], new.censuses[census_id] = (
                item,
                (census_id, missed_in),
                old.censuses[census_id],
            )
        if not doubt or key not in old.held:
            note(key, item, item.text, "", doubt.reason if doubt else "")
    new.kinds = sorted({*old.kinds, *(item.kind for item in items.values())})
    return Differences(
        Sync(version=status.version, as_of=as_of, is_demo=status.is_demo), new.packed(), changes, is_first
    )


def store(found: Differences) -> None:
    """Call it in the transaction that stores the findings of the same sync."""
    if found.is_first:
        Sync.objects.all().delete()
    # The same data is looked at again when the settings or the access model have changed.
    sync = Sync.objects.order_by("pk").last()
    if sync is None or sync.version != found.sync.version:
        sync = found.sync
        sync.save()
    insert_rows(Change, _COLUMNS, ((sync.pk, *change) for change in found.changes))
    found.estate.save()


def prune(now: datetime) -> None:
    """Delete the syncs before the history begins. The last of them stays, bare, as what the next is compared with."""
    old = Sync.objects.filter(as_of__lt=now - timedelta(days=config.FINDINGS_HISTORY_DAYS))
    latest = Sync.objects.order_by("pk").last()
    if latest and (last := old.exclude(pk=latest.pk).order_by("pk").last()):
        Change.objects.filter(sync_id__lte=last.pk).delete()
        Sync.objects.filter(pk__lt=last.pk).delete()


# Reading


def changes_to(asset_ids: Sequence[str], version: str) -> list[Json]:
    """List what one sync changed about some assets, leaving out what it merely failed to see."""
    found = Change.objects.filter(sync__version=version, asset_id__in=asset_ids, doubt="").select_related("sync")
    accounts = Estate.objects.values_list("accounts", flat=True).first() or {}
    rows = [row for change in found.order_by("pk")[:200] if (row := _net([change], accounts))]
    return sorted(rows, key=lambda row: (row["id"] != asset_ids[0], TOPICS.index(row["what"])))[:_CAUSES_SHOWN]


def changes_of(asset_ids: Sequence[str]) -> list[Json]:
    """List the latest changes to one asset, which may go by several ids, newest first."""
    found = Change.objects.filter(asset_id__in=asset_ids).select_related("sync").order_by("-pk")[:_CHANGES_OF_ONE]
    accounts = Estate.objects.values_list("accounts", flat=True).first() or {}
    return [row for change in found if (row := _net([change], accounts))]


def for_a_page(rows: list[Json]) -> list[Json]:
    return [row | {"at": datetime.fromisoformat(row["at"]), "change": row["change"].replace("_", " ")} for row in rows]


def changes_since(since: datetime | None, kind: str = "", account: str = "", most: int = 0) -> Json:
    """Compare the latest sync with the last one up to `since`, or else with the one before it."""
    syncs = list(Sync.objects.order_by("pk"))
    estate = Estate.objects.defer("content").first()
    if not syncs or estate is None:
        raise NotFound("No settled sync has been recorded yet, so there is no history.", code="no_history")
    start, gaps = _start_of(syncs, since)
    found = Change.objects.filter(_narrowed(estate, kind, account), sync_id__gt=start.pk)
    by_id, runs = {sync.pk: sync for sync in syncs}, defaultdict(list)
    for change in found.filter(sync_id__lte=syncs[-1].pk).order_by("pk").iterator():
        change.sync = by_id[change.sync_id]
        runs[change.key].append(change)
    rows = [row for run in runs.values() if (row := _net(run, estate.accounts))]
    rows.sort(key=lambda row: (TOPICS.index(row["what"]), row["change"], row["name"]))
    return {
        "rows": rows[: most or None],
        "total": len(rows),
        "truncated": bool(most) and len(rows) > most,
        "counts": dict(Counter(f"{row['what']} {row['change']}" for row in rows)),
        "compared_with": _time(start),
        "as_of": _time(syncs[-1]),
        "not_checked": gaps,
    }


def _start_of(syncs: list[Sync], since: datetime | None) -> tuple[Sync, list[str]]:
    first, last = syncs[0], syncs[-1]
    if first is last:
        return first, [f"Only the sync of {first} is recorded, so what changed before or since is unknown."]
    if since is None:
        return syncs[-2], []
    if since < first.as_of:
        return first, [f"The history begins with the sync of {first}. What changed before that is unknown."]
    if since >= last.as_of:
        return last, [f"There has been no settled sync since {last}, so what changed after that is unknown."]
    return next(sync for sync in reversed(syncs) if sync.as_of <= since), []


def _narrowed(estate: Estate, kind: str, account: str) -> Q:
    """A name that matches nothing is refused, since no rows would read as no change."""
    narrowed, kinds = Q(), [*TOPICS, *estate.kinds]
    if kind:
        if kind not in kinds:
            raise NotFound(f"The history has no kind {kind[:80]!r}. {choose_among(kind, kinds)}")
        narrowed &= Q(what=kind) | Q(asset_kind=kind)
    if account:
        names: Mapping[str, str] = estate.accounts
        if not (ids := [key for key, name in names.items() if account.casefold() in (key, name.casefold())]):
            raise NotFound(f"There is no account {account[:80]!r}. {choose_among(account, [*names.values(), *names])}")
        narrowed &= Q(account__in=ids)
    return narrowed


def _net(run: list[Change], accounts: Mapping[str, str]) -> Json | None:
    """Sum up the changes of one item, oldest first."""
    first, last = run[0], run[-1]
    meanwhile = [it.after for it in run if not it.doubt and it.after != first.before]
    if last.doubt:
        change, more = "unverified", {"because": f"It is missing, but may still be there. {last.doubt}"}
    elif first.before != last.after:
        change, more = "changed" if first.before and last.after else "came" if last.after else "went", {}
    elif meanwhile:
        change, more = "changed_back" if first.before else "came_and_went", {"meanwhile": meanwhile[-1]}
    else:
        return None
    asset = {"id": last.asset_id, "name": last.asset_name, "kind": last.asset_kind, "account": last.account}
    asset["account_name"] = accounts.get(last.account, "")
    said = {"what": last.what, "change": change, "before": first.before, "after": last.after}
    return asset | said | more | {"at": _time(last.sync)}


def _time(sync: Sync) -> str:
    return sync.as_of.isoformat(timespec="seconds")
