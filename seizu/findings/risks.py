"""What the access model finds, as findings: one for each asset that is exposed, trusts outsiders or is privileged.

Severity joins the way in with what lies behind it, and drops a step where the graph is not sure of the path.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, lru_cache
from typing import NamedTuple

from seizu.core.db import in_db
from seizu.core.storable import Json
from seizu.exposure import snapshots
from seizu.exposure.edges import Cause, Edge, Grade
from seizu.exposure.estate import Estate
from seizu.exposure.facts import Asset
from seizu.exposure.network import Exposure, Ports, listed
from seizu.exposure.rows import step_of
from seizu.exposure.snapshots import Snapshot
from seizu.findings.describing import ACCESS, MOST_WEIGHT, Description, Subject, Verdicts, digest
from seizu.findings.models import Severity

CRITICAL, HIGH, MEDIUM, LOW = Severity
_PATHS_KEPT = 5
_WEB = {Ports("tcp", 80, 80), Ports("tcp", 443, 443)}
_ALLOWS = {"reads": "read", "writes": "write to", "lists": "list", "assumes": "assume", "calls": "invoke"}
_UNSURE = {
    Grade.CONDITIONAL: "It is a step lower because a recorded condition may stop it.",
    Grade.POSSIBLE: "It is a step lower because it rests on something that Cartography does not record.",
}


class Worth(IntEnum):
    NOTHING, DATA, SENSITIVE, ACCOUNT = range(4)


class Door(NamedTuple):
    """A sort of way in, and its severity for each `Worth` behind it."""

    says: str
    severities: tuple[Severity, Severity, Severity, Severity]


_PORT = Door("Anyone can connect to it, and not only on the web's ports.", (HIGH, HIGH, CRITICAL, CRITICAL))
_PUBLIC = Door("Anyone can use it, with no credentials of yours.", (MEDIUM, HIGH, CRITICAL, CRITICAL))
_TRUST = _PUBLIC._replace(says="Whoever meets its trust's conditions can assume it, and those are not recorded.")
_SERVICE = Door("It serves the internet, so an attacker needs a flaw in it.", (LOW, MEDIUM, HIGH, CRITICAL))
_OUTSIDER = Door("An account outside the graph holds this access.", (LOW, MEDIUM, HIGH, HIGH))
_NEIGHBOUR = Door("Whoever administers another of your accounts holds this access.", (LOW, LOW, MEDIUM, MEDIUM))


class Stake(NamedTuple):
    """A data store or an account that a way in leads to."""

    target: str
    worth: Worth
    grade: Grade
    edges: tuple[Edge, ...]


class Behind(NamedTuple):
    """All that an asset leads to."""

    stakes: list[Stake]
    """The most valuable first."""
    surest: list[Stake]
    """For each worth, the one with the best grade."""
    measures: dict[str, int]
    says: str


class Way(NamedTuple):
    door: Door
    grade: Grade
    edges: tuple[Edge, ...]


@dataclass(slots=True)
class Concern:
    """One thing that is wrong with an asset."""

    kind: str
    title: str
    severity: Severity
    grade: Grade
    why: list[str]
    ways: Sequence[tuple[Edge, ...]]
    """It ends when each of these is cut. The first is the worst."""
    measures: dict[str, int]
    stakes: Sequence[Stake] = ()
    summary: str = ""
    instead: str = ""
    weight: int = 0


@dataclass
class Assessment:
    descriptions: dict[str, Description] = field(default_factory=dict)
    """By the asset's id."""
    concerns: dict[str, list[Concern]] = field(default_factory=dict)
    folded: set[str] = field(default_factory=set)
    """The problems that are shown by other assets' findings."""


def problem_of(asset_id: str) -> str:
    return digest([ACCESS, asset_id])


def subject_of(estate: Estate, asset: Asset) -> Subject:
    return Subject(asset.id, asset.name, asset.kind, asset.account, estate.account_name(asset.account))


def assess(estate: Estate) -> Assessment:
    assessor = _Assessor(estate)
    found = Assessment(folded=set(map(problem_of, assessor.folded)))
    for asset_id, concern in (*assessor.exposed(), *assessor.trusting(), *assessor.privileged()):
        found.concerns.setdefault(asset_id, []).append(concern)
    for asset_id, concerns in found.concerns.items():
        found.descriptions[asset_id] = assessor.describe(estate.assets[asset_id], concerns)
    return found


async def verdicts() -> Verdicts:
    """Say what the access model makes of the assets that a rule may name."""
    return await in_db(_verdicts_of, await snapshots.latest())


def _verdicts_of(snapshot: Snapshot) -> Verdicts:
    return _kept_verdicts(snapshot.estate)


@lru_cache(maxsize=1)
def _kept_verdicts(estate: Estate) -> Verdicts:
    found = assess(estate)
    subjects = {
        name: subject_of(estate, asset)
        for asset in estate.facts.assets.values()
        for name in (asset.arn or asset.id, asset.id)
    }
    problems = {(it.kind, key): problem_of(key) for key, concerns in found.concerns.items() for it in concerns}
    exposures = estate.exposures
    return Verdicts(
        subjects, problems, {k: why for k, why in exposures.near_misses.items() if k not in exposures.found}
    )


def ports_of(ways: Iterable[Exposure]) -> list[Ports]:
    """List the ports that a caller connects to. A balancer's way also names the port that it sends to."""
    return sorted({port for way in ways for port in (way.ports if len(way.edges) == 1 else way.ports[:1])})


def ports_in_words(ports: Sequence[Ports], most: int = 3) -> str:
    return "every port" if any(it.protocol == "all" for it in ports) else listed(ports, most)


def _noun(asset: Asset) -> str:
    kind = {"api": "API", "sso_user": "Identity Center user"}.get(asset.kind) or asset.kind.replace("_", " ")
    return f"{kind} {asset.name}"


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _lowered(severity: Severity, grade: Grade) -> Severity:
    return severity if grade == Grade.LIKELY else Severity(min(severity + 1, LOW))


def _cut(edges: Sequence[Edge]) -> tuple[Cause, ...]:
    """Choose the changes that cut a way: its first step's, or else the first that it has."""
    for edge in edges:
        for group in filter(None, edge.needs):
            return group
    return ()


def _balancers_shown_by_their_targets(estate: Estate) -> set[str]:
    """Find the balancers of which each open port leads to a known target, with nothing unknown beside it."""
    found, forwarded = estate.exposures.found, defaultdict[str, set[Ports]](set)
    for way in (way for ways in found.values() for way in ways if len(way.edges) > 1 and way.ports):
        forwarded[way.edges[0].target].add(way.ports[0])
    return {
        node
        for node in forwarded.keys() - set(estate.facts.loose_targets)
        if estate.assets[node].kind == "load_balancer" and forwarded[node].issuperset(ports_of(found.get(node, ())))
    }


class _Assessor:
    def __init__(self, estate: Estate) -> None:
        self._estate, self._ours = estate, set(estate.ours)
        self._stakes, self._step = cache(self._stakes_of), cache(self._step_of)
        self.folded = _balancers_shown_by_their_targets(estate)

    # What lies behind an asset

    def _worth(self, node: str) -> Worth:
        if node in self._estate.store_ids:
            return Worth.SENSITIVE if node in self._estate.sensitive else Worth.DATA
        return Worth.ACCOUNT if node in self._ours else Worth.NOTHING

    def _stakes_of(self, start: str) -> Behind:
        """What an administrator reaches through the account is left out, since the account stands for it."""
        stakes = []
        for node, trail in self._estate.onward(start, past_accounts=False).items():
            if (worth := self._worth(node)) and not (trail.edge and trail.edge.source in self._ours):
                stakes.append(Stake(node, worth, trail.grade, tuple(trail.edges())[::-1]))
        return self._summed_up(stakes)

    def _summed_up(self, stakes: list[Stake]) -> Behind:
        stakes.sort(key=lambda it: (-it.worth, it.grade, len(it.edges), it.target))
        by_worth: dict[Worth, list[Stake]] = defaultdict(list)
        for stake in stakes:
            by_worth[stake.worth].append(stake)
        names = {worth: listed(self._estate.assets[it.target].name for it in each) for worth, each in by_worth.items()}
        phrases = {
            Worth.ACCOUNT: "administrator access to {}",
            Worth.SENSITIVE: "sensitive data in {}",
            Worth.DATA: "data in {}",
        }
        says = "; and to ".join(phrases[worth].format(text) for worth, text in names.items())
        measures = {
            "the number of accounts that it leads to": len(by_worth.get(Worth.ACCOUNT, ())),
            "the number of sensitive stores that it leads to": len(by_worth.get(Worth.SENSITIVE, ())),
        }
        return Behind(stakes, [each[0] for each in by_worth.values()], measures, says and f"It leads to {says}.")

    def _behind(self, asset: Asset) -> tuple[tuple[Edge, ...], Behind]:
        """Give the steps from an asset to where its stakes begin. Workloads that share a role share one search."""
        if asset.kind in ("load_balancer", "api", "cluster", "key"):
            return (), self._summed_up([])
        steps = self._estate.identities.edges_from.get(asset.id, ())
        if len(steps) == 1 and steps[0].how == "runs_as" and steps[0].grade == Grade.LIKELY:
            return tuple(steps), self._stakes(steps[0].target)
        return (), self._stakes(asset.id)

    def _weighed(self, asset: Asset, kind: str, title: str, ways: list[Way], measures: dict[str, int]) -> Concern:
        lead, behind = self._behind(asset)
        nothing = Stake(asset.id, Worth.NOTHING, Grade.LIKELY, ())

        def rank(pair: tuple[Way, Stake]) -> tuple[Severity, int, Grade]:
            way, stake = pair
            grade = max(way.grade, stake.grade)
            return _lowered(way.door.severities[stake.worth], grade), -stake.worth, grade

        way, stake = min(((way, stake) for way in ways for stake in (*behind.surest, nothing)), key=rank)
        severity, _, grade = rank((way, stake))
        if asset.id in self._estate.store_ids:
            is_sensitive = stake.worth == Worth.SENSITIVE
            at_stake = f"Its kind, name and tags {'mark' if is_sensitive else 'do not mark'} its data as sensitive."
        elif asset.kind in ("load_balancer", "api"):
            at_stake = "Of what it sends requests to, only what the graph records has a finding of its own."
        elif asset.kind in ("cluster", "key"):
            at_stake = "What lies behind it is not evaluated."
        else:
            at_stake = behind.says or "The graph shows no data store or administrator behind it."
        why = [way.door.says, at_stake, *([_UNSURE[grade]] if severity != way.door.severities[stake.worth] else [])]
        shown = [it._replace(edges=lead + it.edges) for it in behind.stakes[:_PATHS_KEPT] if it.edges]
        cheap = (it for each in shown[:1] for edge in each.edges[::-1] for it in _cut([edge]) if not it.is_costly)
        lessens = next(cheap, None)
        return Concern(
            kind,
            title,
            severity,
            way.grade,
            why,
            ways=[way.edges, *(it.edges for it in ways if it is not way)],
            measures=measures | behind.measures | {"The graph is now surer of it.": Grade.POSSIBLE - way.grade},
            stakes=shown,
            summary=behind.says if shown else way.edges[-1].reason(),
            instead=f"If it has to stay, narrow what lies behind it. {lessens.change}" if lessens else "",
            weight=20 * stake.worth + 10 * (Grade.POSSIBLE - grade) + min(len(behind.stakes), 9),
        )

    # The three concerns

    def exposed(self) -> Iterator[tuple[str, Concern]]:
        for node, exposures in self._estate.exposures.found.items():
            if node in self.folded or node not in self._estate.facts.assets:
                continue  # The findings are of a balancer's targets, or of the roles that trust a provider.
            asset, best = self._estate.assets[node], min(it.grade for it in exposures)
            surest = [it for it in exposures if it.grade == best]
            allows = list(dict.fromkeys(_ALLOWS.get(it.edges[-1].how, "use") for it in exposures if not it.ports))
            measures = {f"Anyone can now {it} it.": 1 for it in allows}
            if ports := ports_of(exposures):
                measures["the number of open ports"] = sum(it.high - it.low + 1 for it in ports)
            if ports := ports_of(surest):
                where = ports_in_words(ports)
                if all(len(it.edges) > 1 for it in surest):
                    where += f", through {_noun(self._estate.assets[surest[0].edges[0].target])}"
                title = f"{_sentence(_noun(asset))} {'may be' if best else 'is'} open to the internet on {where}"
            elif asset.kind == "cluster":
                title = f"{_sentence(_noun(asset))} has a public endpoint"
            else:
                verbs = " and ".join(allows[:2])
                title = f"Anyone {'may be able to' if best else 'can'} {verbs} {_noun(asset)}"
            ways = [Way(_door_of(asset, it), it.grade, it.edges) for it in exposures]
            yield node, self._weighed(asset, "exposed", title, ways, measures)

    def _trusts(self) -> Iterator[Way]:
        """Give the steps from outside an asset's account that no one principal of the graph takes."""
        estate = self._estate
        for source, edges in estate.identities.edges_from.items():
            kind = estate.assets[source].kind
            if kind == "identity_provider" and (opening := estate.exposures.found.get(source)):
                yield from (Way(_TRUST, opening[0].grade, (*opening[0].edges, edge)) for edge in edges)
            elif kind == "account":
                door = _NEIGHBOUR if source in self._ours else _OUTSIDER
                across = (it for it in edges if it.how == "assumes" and estate.assets[it.target].account != source)
                yield from (Way(door, edge.grade, (edge,)) for edge in across)
        for node, outsiders in estate.stores.outsiders.items():
            for access in ("read", "write") if outsiders else ():
                edges = list(estate.stores.users_of(estate.assets[node], access, {}))
                yield from (Way(_OUTSIDER, edge.grade, (edge,)) for edge in edges if edge.source in outsiders)

    def trusting(self) -> Iterator[tuple[str, Concern]]:
        by_asset = defaultdict(list)
        for way in self._trusts():
            by_asset[way.edges[-1].target].append(way)
        for node, ways in by_asset.items():
            asset, parties = self._estate.assets[node], [self._party(way.edges[-1].source) for way in ways]
            verb = "trusts" if asset.kind == "role" else "is shared with"
            measures = {
                f"{_sentence(party)} can now {_ALLOWS.get(way.edges[-1].how, 'use')} it.": 1
                for party, way in zip(parties, ways, strict=True)
            }
            title = f"{_sentence(_noun(asset))} {verb} {listed(parties)}"
            yield node, self._weighed(asset, "outside", title, ways, measures)

    def _party(self, node: str) -> str:
        party = self._estate.assets[node]
        if party.kind != "account":
            return party.name
        return f"all of account {party.name}" if node in self._ours else f"outside account {node}"

    def privileged(self) -> Iterator[tuple[str, Concern]]:
        estate = self._estate
        for node, trail in estate.back_from(estate.ours).items():
            asset = estate.assets[node]
            if asset.kind not in ("user", "role", "sso_user") or ":role/aws-service-role/" in asset.arn:
                continue
            outright = estate.identities.administers.get(node)
            edges = (outright,) if outright and outright.grade <= trail.grade else tuple(trail.edges())
            account, lacks_mfa = estate.account_name(edges[-1].target), asset.kind == "user" and asset.mfa is False
            escalates = any(edge.escalates and edge.how != "administers" for edge in edges)
            verb = "can make itself" if escalates else "is" if len(edges) == 1 else "can become"
            title = f"{_sentence(_noun(asset))} {verb} an administrator of {account}"
            severity, why, instead = LOW, "Being an administrator is no fault. It is listed for review.", ""
            if escalates:
                severity = MEDIUM if asset.kind == "role" else HIGH
                why = "Its policies do not read as an administrator's, but they let it become one."
            elif lacks_mfa:
                severity, why = HIGH, "It has no MFA, so one stolen password or access key gives the whole account."
            if lacks_mfa and not escalates:
                title, instead = f"{title}, without MFA", f"If it has to stay one, give {_noun(asset)} an MFA device."
            lowered = _lowered(severity, trail.grade)
            measures = {f"It now leads to account {edges[-1].target}.": 1, "It has no MFA now.": int(lacks_mfa)}
            reasons = [why, *([_UNSURE[trail.grade]] if lowered != severity else [])]
            concern = Concern("privilege", title, lowered, trail.grade, reasons, [edges], measures, instead=instead)
            concern.summary, concern.weight = edges[0].reason(), 50 if lacks_mfa or escalates else 0
            yield node, concern

    # In words

    def _step_of(self, edge: Edge) -> Json:
        return step_of(self._estate, edge) | {"grade": str(edge.grade)}

    def _path(self, edges: Sequence[Edge]) -> Json:
        end = self._estate.assets[edges[-1].target]
        return {"target": {"id": end.id, "name": end.name, "kind": end.kind}, "steps": list(map(self._step, edges))}

    def describe(self, asset: Asset, concerns: list[Concern]) -> Description:
        """The worst concern speaks for the asset. The finding closes when none is left."""
        worst, *others = sorted(concerns, key=lambda it: (it.severity, -it.weight))
        causes = {it.id: it for concern in (worst, *others) for way in concern.ways for it in _cut(way)}
        paths = [worst.ways[0] + it.edges for it in worst.stakes] or [worst.ways[0]]
        paths += [*worst.ways[1:], *(it.ways[0] for it in others)][:_PATHS_KEPT]
        involved = {
            node for edges in paths for edge in edges for node in (edge.target, *(c.holder for c in _cut([edge])))
        }
        return Description(
            problem=problem_of(asset.id),
            source="access",
            source_name="Access model",
            asset=subject_of(self._estate, asset),
            title=worst.title,
            summary=worst.summary,
            severity=worst.severity,
            why=[*worst.why, *(f"Also: {it.title}." for it in others)],
            fix=list(dict.fromkeys(it.change for it in causes.values())),
            fix_id=digest(sorted(causes) or asset.id),
            instead=worst.instead,
            weight=min(worst.weight, MOST_WEIGHT),
            measures={name: int(value) for it in concerns for name, value in it.measures.items() if value},
            grade=str(worst.grade),
            paths=[self._path(edges) for edges in paths],
            involves=sorted(involved - {asset.id}),
        )


def _door_of(asset: Asset, way: Exposure) -> Door:
    if asset.kind in ("api", "cluster") or (way.ports and _WEB.issuperset(ports_of([way]))):
        return _PORT if asset.kind == "database" else _SERVICE
    return _PORT if way.ports else {"function": _SERVICE, "role": _TRUST}.get(asset.kind, _PUBLIC)
