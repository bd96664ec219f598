"""Seizu attached to a Neo4j while Cartography writes it."""

from datetime import timedelta

import pytest
from django.db.models import F

from seizu.core import runtime
from seizu.graph.demo.company import demo_graph
from seizu.graph.models import Activity
from seizu.graph.queries import _graph_at, graph
from tests.support import estate
from tests.support.commands import run_command
from tests.support.graph import query, tool
from tests.support.neo4j import shared_neo4j
from tests.support.programs import eventually
from tests.support.reports import make_report, run_panel
from tests.support.scheduled_queries import Query, counts
from tests.support.schedules import fire_on_scans
from tests.support.sync_replay import load_first_sync, next_sync

FLAGGED = "MATCH (i:AWSEC2Instance {exposed_internet: true}) RETURN i.id AS id"
IN_ANALYTICS = FLAGGED.replace("MATCH ", "MATCH (:AWSAccount {name: 'analytics'})-[:RESOURCE]->")
UNFLAGGED = "MATCH (i:AWSEC2Instance) WHERE i.exposed_internet IS NULL RETURN i.id AS id"
HEARTBEAT = "MERGE (n:Heartbeat) SET n.beats = coalesce(n.beats, 0) + 1"


@pytest.fixture(scope="module")
def _demo_restored():
    server = shared_neo4j()
    server.run("CREATE INDEX replayed FOR (n:Replayed) ON (n.replayed)")
    yield
    server.run("DROP INDEX replayed")
    server.run("MATCH (n) DETACH DELETE n")
    server.load(demo_graph())


@pytest.fixture
def live(_demo_restored, db, configure):
    """A Neo4j that holds the estate's first sync, and that Seizu has not seen yet."""
    server = shared_neo4j()
    configure(**server.settings)
    load_first_sync(server)
    _graph_at.cache_clear()
    yield server
    runtime.run(graph().refresh())
    _graph_at.cache_clear()


def beat():
    runtime.run(graph().refresh())
    fire_on_scans()


def pass_the_settling_time():
    beat()
    Activity.objects.update(written_at=F("written_at") - timedelta(seconds=300))
    beat()


def watcher(admin, name, cypher, **watched):
    watch = Query(admin, name=name, cypher=cypher, key_columns=["id"], schedule=None, watch_scans=[watched])
    watch.run()
    return watch


def later_runs(watch):
    watch.ended()
    return [counts(run) for run in watch.runs()[-2::-1]]


def test_a_watch_fires_once_after_the_sync_and_no_run_in_between_changes_a_finding(admin, root, live, webhook):
    root.post("/destinations", json=webhook.destination()).raise_for_status()
    assert "settled, as of" in run_command("graph", "synced").stdout
    broad = watcher(admin, "Broad", FLAGGED, syncedtype="AWSAccount")
    narrow = watcher(admin, "Narrow", IN_ANALYTICS, groupid="410000000002")
    told = [{"type": "deliver", "destination": "Hook", "when": "change"}]
    clocked = Query(admin, name="Clocked", cypher=UNFLAGGED, key_columns=["id"], actions=told)
    assert counts(clocked.run()) == ("success", 5, 0, 5)

    for _ in next_sync(live):
        beat()
        assert counts(clocked.run()) == ("partial", 0, 0, None)
        assert query(admin, FLAGGED)["warnings"][0].startswith("A sync is under way")
    beat()
    assert (later_runs(broad), later_runs(narrow), tool(admin, "coverage")["settled"]) == ([], [], False)

    pass_the_settling_time()
    beat()
    assert (later_runs(broad), later_runs(narrow)) == ([("success", 1, 2, 4)], [("success", 1, 0, 1)])
    ids = estate.truth()["instances"]
    assert {row["id"] for row in broad.findings("resolved")} == {ids["support-jump"], ids["load-test"]}
    assert (counts(clocked.ended()), len(webhook.posts)) == (("success", 1, 0, 6), 2)
    assert (query(admin, FLAGGED)["warnings"], tool(admin, "coverage")["settled"]) == ([], True)


def test_a_sync_that_pauses_for_longer_than_the_settling_time_resolves_nothing_and_is_not_missed(admin, live):
    run_command("graph", "synced")
    watch = watcher(admin, "Prod", FLAGGED, groupid="410000000001")
    for _ in next_sync(live):
        pass_the_settling_time()
        watch.ended()
        assert watch.findings("resolved") in ([], [{"id": estate.truth()["instances"]["load-test"]}])
    pass_the_settling_time()
    assert counts(watch.ended())[::3] == ("success", 4)
    assert [sum(run[column] for run in later_runs(watch)) for column in (1, 2)] == [1, 2]


def test_a_survey_taken_during_a_sync_gives_no_false_warning_afterwards(alice, live):
    sync = next_sync(live)
    for _ in range(7):
        next(sync)
    assert "has the property exposed_internet" in query(alice, FLAGGED)["warnings"][0]
    list(sync)
    during = query(alice, FLAGGED)
    assert (len(during["rows"]), [warning[:19] for warning in during["warnings"]]) == (4, ["A sync is under way"])
    assert "Did you mean AWSS3Bucket" in query(alice, "MATCH (b:AWSS3Buckets) RETURN b")["warnings"][1]
    pass_the_settling_time()
    assert query(alice, FLAGGED)["warnings"] == []
    assert "exposed_internet" in str(tool(alice, "schema", labels=["AWSEC2Instance"]))


def test_at_first_sight_it_raises_findings_but_calls_nothing_clear(admin, live):
    none = "MATCH (u:AWSUser {name: 'root'}) RETURN count(u)"
    report_id = make_report(admin, {"type": "count", "threshold": 0, "cypher": none})
    assert counts(Query(admin, cypher=FLAGGED, key_columns=["id"]).run()) == ("success", 5, 0, 5)
    assert "whether a sync is under way" in query(admin, none)["coverage"]
    assert "whether a sync is under way" in run_panel(admin, report_id, 0).json()["warnings"][0]
    assert (tool(admin, "coverage")["settled"], tool(admin, "coverage")["as_of"]) == (False, None)
    assert admin.post("/graph/synced").json()["settled"]
    assert run_panel(admin, report_id, 0).json()["warnings"] == []


def test_a_sync_that_says_it_has_ended_is_believed_though_others_go_on_writing(admin, live):
    run_command("graph", "synced")
    watch = watcher(admin, "Broad", FLAGGED, syncedtype="AWSAccount")
    list(next_sync(live))
    admin.post("/graph/synced").raise_for_status()
    live.run(HEARTBEAT)
    beat()
    assert later_runs(watch) == [("success", 1, 2, 4)]


def keep_writing(live, until, write=HEARTBEAT):
    def tick():
        live.run(write)
        beat()
        live.run(write)
        return until()

    eventually(tick, 200)


def test_a_graph_that_never_goes_quiet_is_settled_sync_by_sync(admin, live, configure):
    run_command("graph", "synced")
    watch = watcher(admin, "Broad", FLAGGED, syncedtype="AWSAccount")
    Activity.objects.update(vouched_at=None)
    for _ in next_sync(live):
        beat()
    assert later_runs(watch) == []
    configure(GRAPH_SETTLE_SECONDS=1)
    keep_writing(live, until=lambda: watch.findings("resolved"))
    assert [sum(run[column] for run in later_runs(watch)) for column in (1, 2)] == [1, 2]


def test_syncs_that_never_pause_still_alert_and_say_that_they_cannot_resolve(admin, live, configure):
    run_command("graph", "synced")
    watch = watcher(admin, "Broad", FLAGGED, syncedtype="AWSAccount")
    list(next_sync(live))
    configure(GRAPH_SETTLE_SECONDS=1)
    again = "MATCH (n) SET n.lastupdated = timestamp()"
    keep_writing(live, until=lambda: any(run["new"] for run in watch.runs()[:-1]), write=again)
    (run,) = [run for run in watch.runs()[:-1] if run["new"]]
    assert counts(run) == ("partial", 1, 0, None)
    assert "never goes quiet" in run["notes"][0]
