"""What the editor asks of the server: joining two edits, checking a draft, and running its panels."""

import pytest

from seizu.graph.backend import QueryError, Rows
from seizu.reports.drafts import Joining
from seizu.reports.shapes import shaped
from tests.support import estate
from tests.support.reports import COUNT, config_of, make_report, run_panel

A, B, C, D = ({"type": "count", "caption": name, "cypher": f"RETURN {name}"} for name in "abcd")
WIDE, ASKED_ANEW, AS_A_TABLE = {"w": 12}, {"cypher": "RETURN 9"}, {"type": "table"}


@pytest.mark.parametrize(
    ("mine", "theirs", "joined", "clashes"),
    [
        ([C, A, B], [A | ASKED_ANEW, B, C], [C, A | ASKED_ANEW, B], 0),
        ([A | WIDE, B, C], [B, C, A | ASKED_ANEW], [B, C, A | WIDE | ASKED_ANEW], 0),
        ([A, C], [D, A, B, C], [D, A, C], 0),
        ([A, B, C, D], [A, B, C, D], [A, B, C, D], 0),
        ([A, B, C, D], [A, B, C, COUNT], [A, B, C, D, COUNT], 0),
        ([A, C], [A, B | WIDE, C], [A, C], 1),
        ([A, B | WIDE, C], [A, C], [A, B | WIDE, C], 1),
        ([A | AS_A_TABLE, B, C], [A | ASKED_ANEW, B, C], [A | AS_A_TABLE, B, C], 1),
    ],
)
def test_two_edits_are_joined_panel_by_panel(mine, theirs, joined, clashes):
    sides = [{"name": "R", "config": config_of(*panels)} for panels in ([A, B, C], mine, theirs)]
    joining = Joining()
    assert joining.report(*sides)["config"]["rows"][0]["panels"] == joined
    assert len(joining.clashes) == clashes
    if clashes:
        assert Joining(take_theirs=[0]).report(*sides)["config"]["rows"][0]["panels"] == theirs


def test_a_faulty_panel_spoils_only_itself_and_is_not_run(alice):
    writes = {"type": "table", "cypher": "CREATE (n) RETURN n"}
    misspelt = {"type": "table", "findings": "list", "params": [{"name": "severity", "value": "severe"}]}
    checked = alice.post("/reports/check", json={"config": config_of(writes, COUNT, misspelt)}).json()
    assert ["fault" in panel for panel in checked["panels"][0]] == [True, False, True]
    assert alice.post("/reports/preview", json={"config": config_of(writes)}).status_code == 400


def test_findings_reach_a_reader_only_through_an_author_who_may_read_them(alice, viewer, admin, import_graph):
    import_graph(estate.entries())
    count = {"type": "count", "findings": "list", "threshold": 0}
    config = config_of(count, inputs=[{"input_id": "account", "type": "text", "default": ""}])
    report = make_report(alice, config=config, published=True)
    assert run_panel(viewer, report).json()["rows"] == [{"total": alice.get("/findings").json()["total"]}]
    misspelt = run_panel(viewer, report, inputs={"account": "prodd"}).json()
    assert (misspelt["rows"], "Did you mean prod?" in misspelt["warnings"][-1]) == ([{"total": 0}], True)

    permissions = ["reports:read", "reports:write"]
    admin.post("/roles", json={"name": "writers", "permissions": permissions}).raise_for_status()
    viewer.user.groups.set(viewer.user.groups.model.objects.filter(name="writers"))
    for panel, lacking in [(count, "findings:read"), (COUNT, "query:execute")]:
        for route, more in [("/reports/preview", {}), ("/reports", {"name": "Mine"})]:
            refused = viewer.post(route, json={"config": config_of(panel), **more})
            assert (refused.status_code, lacking in refused.text) == (403, True)


def test_a_time_chart_reads_each_way_of_writing_a_time():
    times = ["2024-03", "2024-02-01 01:00:00+01:00", 1704067200, 1704153600000, "2024-04-01T00:00:00Z[UTC]", None]
    result = shaped("time", Rows(["at", "n"], [{"at": at, "n": 1} for at in times]))
    days = ["2024-01-01T00", "2024-01-02T00", "2024-02-01T00", "2024-03-01", "2024-04-01T00"]
    assert [row["time"][:13] for row in result.rows] == days
    assert result.warnings == ["Rows without a time (1) are not drawn."]
    with pytest.raises(QueryError, match="needs rows of a date and numbers"):
        shaped("time", Rows(["year", "n"], [{"year": 2024, "n": 1}]))
