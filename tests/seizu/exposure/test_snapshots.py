"""Snapshots as syncs come and go, on both back ends."""

from datetime import timedelta

import pytest
from django.db.models import F

from seizu.core import runtime
from seizu.exposure import snapshots
from seizu.exposure.models import StoredSnapshot
from seizu.graph.demo.company import demo_graph
from seizu.graph.models import Activity
from seizu.graph.queries import _graph_at, graph
from tests.support import estate
from tests.support.commands import run_command
from tests.support.neo4j import shared_neo4j
from tests.support.sync_replay import load_first_sync, next_sync

BEFORE, AFTER = ["load-test", "metrics-relay", "support-jump"], ["metrics-relay", "notebook"]


@pytest.fixture
def announced():
    found = []

    def note(snapshot, **_):
        found.append(snapshot)

    snapshots.taken.connect(note)
    yield found
    snapshots.taken.disconnect(note)


@pytest.fixture
def neo4j(db):
    server = shared_neo4j()
    server.run("CREATE INDEX replayed FOR (n:Replayed) ON (n.replayed)")
    load_first_sync(server)
    _graph_at.cache_clear()
    yield server
    runtime.run(graph().refresh())
    _graph_at.cache_clear()
    server.run("DROP INDEX replayed")
    server.run("MATCH (n) DETACH DELETE n")
    server.load(demo_graph())


def open_to_ssh(result):
    return sorted(row["name"] for row in result["rows"])


def test_each_import_gets_one_snapshot_and_the_one_before_can_be_opened(import_graph, ask, announced):
    assert snapshots.current().is_demo
    import_graph(estate.entries())
    assert open_to_ssh(ask("exposed", port=22)) == BEFORE
    first = snapshots.current()
    assert snapshots.previous(first) is None

    import_graph(estate.entries(estate.NEXT))
    snapshots.take_if_due()
    assert open_to_ssh(ask("exposed", port=22)) == AFTER
    assert snapshots.previous(snapshots.current()).facts == first.facts
    assert [it.provisional for it in announced] == [False] * 3


def test_neo4j_answers_as_an_import_does_at_once_and_never_from_half_a_sync(
    neo4j, import_graph, ask, configure, announced
):
    import_graph(estate.entries())
    imported = snapshots.current().facts
    configure(**neo4j.settings, QUERY_TIMEOUT_SECONDS=200)  # A Neo4j that has just started plans slowly.
    first = ask("exposed", port=22)
    assert open_to_ssh(first) == BEFORE
    assert "provisional" in first["not_checked"][0]
    assert snapshots.current().facts == imported

    Activity.objects.update(written_at=F("written_at") - timedelta(seconds=300))
    assert "provisional" not in " ".join(ask("exposed", port=22)["not_checked"])
    for _ in next_sync(neo4j):
        during = ask("exposed", port=22)
        assert open_to_ssh(during) == BEFORE
        assert "A sync is under way" in during["not_checked"][0]
    assert run_command("graph", "synced").returncode == 0
    assert open_to_ssh(ask("exposed", port=22)) == AFTER
    assert [it.provisional for it in announced] == [False, True, False, False]
    assert not StoredSnapshot.objects.filter(provisional=True).exists()
