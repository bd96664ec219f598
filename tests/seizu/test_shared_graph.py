"""A cluster's machines are data folders here, and must all answer from one embedded graph."""

import pytest

from seizu.config import config
from seizu.graph import sharing
from seizu.graph.models import SharedGraph
from seizu.graph.queries import is_demo
from tests.support.commands import run_command
from tests.support.graph import column, node, refusal

pytestmark = pytest.mark.skipif(not config.is_cluster, reason="Only a cluster has several machines.")
THINGS = "MATCH (n:Thing) RETURN n.id"


@pytest.fixture
def move_to(import_graph, configure, tmp_path):
    return lambda machine: configure(SEIZU_DATA_DIR=tmp_path / machine)


def test_every_machine_has_the_last_import_or_the_demo(alice, import_graph, move_to, monkeypatch):
    monkeypatch.setattr(sharing, "_PART_BYTES", 5000)
    for machine, thing in (("a", "first"), ("b", "second"), ("b", "third")):
        move_to(machine)
        import_graph([node(1, "Thing", id=thing)])
        for other in "abc":
            move_to(other)
            assert (column(alice, THINGS), is_demo()) == ([thing], False)
    assert len(list((config.SEIZU_DATA_DIR / "graph-copies").glob("*.graph"))) == 2
    run_command("graph", "demo")
    move_to("a")
    assert (column(alice, THINGS), is_demo()) == ([], True)


def test_a_graph_from_before_the_upgrade_is_shared_and_a_damaged_copy_is_replaced(alice, import_graph, move_to):
    import_graph([node(1, "Thing", id="kept")])
    SharedGraph.objects.all().delete()
    move_to("other")
    assert "is not in this machine's data folder" in refusal(alice, THINGS)[2]
    move_to("data")
    assert alice.post("/tools/graph__schema/call", json={}).is_success
    move_to("other")
    assert alice.post("/tools/graph__schema/call", json={}).is_success
    (copy,) = (config.SEIZU_DATA_DIR / "graph-copies").glob("*.graph")
    copy.write_bytes(b"damaged")
    assert refusal(alice, THINGS)[:2] == (503, "graph_unavailable")
    assert column(alice, THINGS) == ["kept"]
