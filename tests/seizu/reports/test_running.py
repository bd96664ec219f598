import pytest

from seizu.accounts.models import AuditEvent
from seizu.graph.backend import QueryError, Rows
from seizu.reports.shapes import shaped
from tests.support.gate import take_away
from tests.support.reports import COUNT, config_of, make_report, run_panel, seed_sample

OVERDUE = 5


def test_a_viewer_runs_a_published_panel_and_no_cypher_of_their_own(viewer):
    report = seed_sample()
    assert run_panel(viewer, report, OVERDUE, inputs={"days": 30}).json()["rows"] == [{"age": 45, "host": "web-2"}]
    assert viewer.post("/query", json={"query": "RETURN 1"}).status_code == 403
    assert run_panel(viewer, report, 1, cypher="RETURN 2 AS total").status_code == 400
    event = AuditEvent.objects.get(action="report.query")
    assert (event.username, event.target, event.outcome) == ("vera", "Patching", "ok")
    assert (event.details["params"], event.details["rows"]) == ({"age": 30, "part": "web"}, 1)


def test_inputs_are_checked_and_stay_values(viewer):
    report = seed_sample()
    assert run_panel(viewer, report, OVERDUE, inputs={"days": 0, "part": "' OR true //"}).json()["rows"] == []
    for inputs, field in [
        ({}, "inputs.days"),
        ({"days": [1]}, "inputs.days"),
        ({"days": 1, "part": "x" * 1001}, "inputs.part"),
        ({"days": 1, "age": 1}, "inputs.age"),
    ]:
        assert list(run_panel(viewer, report, OVERDUE, inputs=inputs).json()["error"]["fields"]) == [field]
    assert [run_panel(viewer, report, panel).status_code for panel in (0, 8, -1)] == [404, 404, 400]


def test_an_input_cannot_replace_a_fixed_parameter(alice):
    panel = {"type": "count", "cypher": "RETURN $n AS total", "params": [{"name": "n", "value": 0}]}
    report = make_report(alice, config=config_of(panel, inputs=[{"input_id": "n", "type": "text"}]))
    assert run_panel(alice, report, inputs={"n": 5}).json()["rows"] == [{"total": 0}]


def test_a_viewer_cannot_run_a_query_that_was_taken_out(alice, viewer):
    report = make_report(alice, published=True)
    alice.patch(f"/reports/{report}", json={"config": config_of(COUNT | {"cypher": "RETURN 2 AS total"})})
    assert run_panel(viewer, report, version=1).status_code == 409
    assert run_panel(viewer, report, version=2).json()["rows"] == [{"total": 2}]
    assert run_panel(alice, report, version=1).json()["rows"] == [{"total": 1}]


def test_saving_a_query_needs_the_right_to_run_one(alice):
    report = make_report(alice)
    take_away(alice, "query:execute")
    assert alice.post("/reports", json={"name": "Mine", "config": config_of()}).status_code == 403
    assert alice.patch(f"/reports/{report}", json={"name": "Renamed"}).status_code == 200


def test_a_failed_query_is_audited(alice):
    answer = run_panel(alice, make_report(alice, COUNT | {"cypher": "RETURN 'many' AS total"}))
    assert "RETURN count(n) AS total" in answer.json()["error"]["message"]
    assert AuditEvent.objects.get(action="report.query").outcome == "wrong_shape"


@pytest.mark.parametrize(
    ("kind", "rows", "expected"),
    [
        ("count", [{"count(n)": 4}], [{"total": 4}]),
        ("count", [{"total": None}], [{"total": None}]),
        ("bar", [{"n": 2, "region": "eu"}], [{"id": "eu", "value": 2}]),
        ("table", [{"n": {"id": "1", "labels": ["A"], "properties": {"name": "a"}}}], [{"name": "a"}]),
        ("autocomplete", [{"region": None}, {"region": "eu"}], [{"value": "eu", "label": None}]),
    ],
)
def test_rows_with_one_reading_are_shaped(kind, rows, expected):
    assert shaped(kind, Rows(list(rows[0]), rows)).rows == expected


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("count", [{"total": 1}, {"total": 2}]),
        ("count", [{"a": 1, "b": 2}]),
        ("progress", [{"done": 1, "all": 2}]),
        ("bar", [{"region": "eu", "a": 1, "b": 2}]),
        ("pie", [{"id": "a", "value": -1}]),
    ],
)
def test_rows_that_do_not_fit_are_never_guessed_at(kind, rows):
    with pytest.raises(QueryError, match=f"The type {kind} needs"):
        shaped(kind, Rows(list(rows[0]), rows))
