"""What a drawing of paths asks of the access model: the steps around a node, and what some fixes would cut."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from seizu.exposure.edges import INTERNET, Cause, Edge, Trail
from seizu.exposure.estate import Estate

Step = tuple[str, str, str]
"""Its source, how, and its target."""

_MOST_FIXES = 100
_MOST_SOURCES_SEARCHED = 25
_MOST_OTHER_WAYS = 5


def steps_around(estate: Estate, node: str) -> list[Edge]:
    """List the steps to a node, and then those from it."""
    asset = estate.assets[node]
    inward = [way.edges[-1] for way in estate.exposures.found.get(node, ())]
    inward += estate.identities.edges_to.get(node, ())
    if node in estate.store_ids:
        inward += [*estate.stores.users_of(asset, "read", {}), *estate.stores.users_of(asset, "write", {})]
    return list(dict.fromkeys([*inward, *estate.steps_from(node)]))


class Trial:
    """Paths, held against an estate. A step that it does not have, as after a later sync, is never called cut."""

    def __init__(self, estate: Estate, paths: Sequence[Sequence[Step]]) -> None:
        self._estate, self._paths = estate, paths
        self._from, self._writers = cache(self._steps_from), cache(self._writers_of)
        self._edges = {step: self._edges_of(step) for path in paths for step in path}

    def _steps_from(self, node: str) -> dict[tuple[str, str], list[Edge]]:
        found: dict[tuple[str, str], list[Edge]] = {}
        for edge in self._estate.steps_from(node):
            found.setdefault((edge.how, edge.target), []).append(edge)
        return found

    def _writers_of(self, store: str) -> list[Edge]:
        return list(self._estate.stores.users_of(self._estate.assets[store], "write", {}))

    def _edges_of(self, step: Step) -> list[Edge]:
        """One step can be several edges, as when two ports are open."""
        source, how, target = step
        if source not in self._estate.assets:
            return []
        if how == "writes" and source != INTERNET and target in self._estate.store_ids:
            return [edge for edge in self._writers(target) if edge.source == source]
        return self._from(source).get((how, target), [])

    def fixes(self) -> list[Cause]:
        """List the changes that bear on the paths, those on the most first."""
        counts = Counter(
            it
            for path in self._paths
            for it in dict.fromkeys(
                it for step in path for edge in self._edges[step] for group in edge.needs for it in group
            )
        )
        ranked = sorted(counts, key=lambda it: (-counts[it], it.is_costly))
        return list({it.id: it for it in ranked}.values())[:_MOST_FIXES]

    def cut(self, without: Collection[str]) -> list[Step]:
        return [step for step, edges in self._edges.items() if edges and not any(it.survives(without) for it in edges)]

    def other_ways(self, without: Collection[str]) -> list[str]:
        """Say where the start of a cut path would still lead to its end."""
        cut = set(self.cut(without))
        ends = [(path[0][0], *path[-1][1:]) for path in self._paths if cut.intersection(path)]
        sources = list(dict.fromkeys(source for source, _, _ in ends if source in self._estate.assets))
        searched = sources[:_MOST_SOURCES_SEARCHED]
        found = list(dict.fromkeys(it for source in searched for it in self._ways_from(source, ends, without)))
        sentences = found[:_MOST_OTHER_WAYS]
        if more := len(found) - len(sentences):
            sentences.append(f"Another way also remains for {more:,} more of the paths that are cut.")
        if len(sources) > len(searched):
            sentences.append(f"Other ways were looked for from only {len(searched)} of {len(sources):,} starts.")
        return sentences

    def _ways_from(self, source: str, ends: list[Step], without: Collection[str]) -> Iterator[str]:
        reached = self._estate.onward(source, without)
        for _, how, target in (end for end in ends if end[0] == source):
            trail: Trail | None = reached.get(target)
            if how == "writes" and target in self._estate.store_ids:
                writers = [it for it in self._writers(target) if it.source in reached and it.survives(without)]
                trail = min((reached[it.source].then(it) for it in writers), key=lambda it: it[:3], default=None)
            if trail and trail.edge:
                nodes = [source, *(edge.target for edge in reversed(list(trail.edges())))]
                names = [self._estate.assets[it].name for it in nodes]
                yield f"A {trail.grade} way to {names[-1]} would remain: {' → '.join(names)}."
