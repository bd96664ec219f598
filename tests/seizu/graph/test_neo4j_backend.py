"""What only a real Neo4j can show."""

from dataclasses import replace

import pytest

from seizu.core import runtime
from seizu.graph import neo4j_backend
from seizu.graph.backend import Limits
from seizu.graph.queries import _graph_at, graph, survey
from tests.support.graph import column, query, refusal, tool
from tests.support.model import call
from tests.support.programs import eventually, free_port


def test_rows_are_streamed_and_the_query_ends_where_they_are_cut(neo4j, configure):
    configure(QUERY_TIMEOUT_SECONDS=0)
    rows = runtime.run(graph().run("MATCH (a), (b), (c), (d) RETURN 1 AS endless", {}, Limits(rows=3)))
    assert (len(rows.rows), rows.truncated) == (3, True)
    eventually(lambda: not any("endless" in text for text in neo4j.running_queries()))


def test_it_works_through_routing_too(alice, neo4j, configure):
    configure(NEO4J_URI=f"neo4j://127.0.0.1:{neo4j.port}", NEO4J_DATABASE="neo4j")
    assert column(alice, "RETURN point({x: 1, y: 2, z: 3}) AS p") == [{"x": 1, "y": 2, "z": 3}]


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("NEO4J_PASSWORD", "a-wrong-secret"),
        ("NEO4J_DATABASE", "absent"),
        ("NEO4J_URI", "bolt://127.0.0.1:{closed}"),
        ("NEO4J_URI", "neo4j://127.0.0.1:{closed}"),
        ("NEO4J_URI", "bolt://127.0.0.1:{http}"),
        ("NEO4J_URI", "bolt://neo4j:a-wrong-secret@127.0.0.1:{closed}"),
    ],
)
def test_a_graph_out_of_reach_names_the_setting_to_check(alice, model, neo4j, configure, setting, value):
    configure(**{setting: value.format(closed=free_port(), http=model.port)})
    status, code, message = refusal(alice, "RETURN 1")
    assert (status, code) == (503, "graph_unavailable")
    assert setting in message
    assert "a-wrong-secret" not in message


def test_the_model_is_told_that_the_graph_is_down(alice, model, configure):
    configure(NEO4J_URI=f"bolt://127.0.0.1:{free_port()}")
    model.script(call("graph__schema"))
    assert alice.ask("What is there?").finish["status"] == "completed"
    assert "Neo4j cannot be reached" in model.results()[0]


def test_queries_past_the_cap_wait_and_then_are_told_that_the_graph_is_busy(alice, neo4j, configure):
    configure(QUERY_MAX_CONCURRENT=1, QUERY_TIMEOUT_SECONDS=0)
    runtime.run(graph().refresh())
    endless = runtime.submit(graph().run("MATCH (a), (b), (c), (d) RETURN max(a.id) AS hog", {}, Limits()))
    try:
        eventually(lambda: any("AS hog" in text for text in neo4j.running_queries()))
        configure(QUERY_WAIT_SECONDS=0.2)
        assert refusal(alice, "RETURN 1")[:2] == (503, "graph_busy")
    finally:
        endless.cancel()
    configure(QUERY_WAIT_SECONDS=30)
    assert column(alice, "RETURN 1") == [1]
    eventually(lambda: not any("AS hog" in text for text in neo4j.running_queries()))


def test_another_process_takes_the_stored_survey_instead_of_scanning(alice, neo4j, resurvey):
    resurvey()
    first = runtime.run(graph().schema()).survey
    _graph_at.cache_clear()
    survey()
    assert runtime.run(graph().schema()).survey == first


def test_no_question_waits_for_the_first_scan_and_only_one_process_makes_it(alice, unsurveyed):
    reversed_arrow = "MATCH (:S3Bucket)-[:RESOURCE]->(a:AWSAccount) RETURN a"
    for _ in ("the process that scans", "another"):
        _graph_at.cache_clear()
        assert "still being surveyed" in query(alice, reversed_arrow)["coverage"]
        assert "Did you mean S3Bucket" in query(alice, "MATCH (b:Bucket) RETURN b")["warnings"][0]
        assert tool(alice, "schema")["labels"]["AWSAccount"] == 5
        eventually(lambda: unsurveyed.scans)
    survey()
    unsurveyed.release()
    assert "Reverse the arrow" in eventually(lambda: survey() or query(alice, reversed_arrow)["warnings"])[0]
    assert unsurveyed.scans == 1


def test_counts_are_the_same_where_neo4j_refuses_its_statistics(neo4j, monkeypatch):
    def outline():
        return replace(runtime.run(graph()._backend._outline()), read_at=0)

    expected = outline()
    # The Community edition has no lesser accounts, so a procedure that it lacks stands in.
    monkeypatch.setattr(neo4j_backend, "STATISTICS", "CALL db.stats.absent()")
    assert outline() == expected
