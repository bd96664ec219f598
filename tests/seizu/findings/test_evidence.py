"""A finding closes only when the graph shows it fixed."""

import shutil
from importlib import import_module

import pytest
from django.apps import apps

from seizu.config import config
from seizu.findings.models import Baseline, Sighting
from seizu.graph.models import SharedGraph
from tests.support import estate
from tests.support.commands import run_command
from tests.support.graph import link, node, refusal
from tests.support.scheduled_queries import Query, counts
from tests.support.schedules import fire_on_scans

PUBLIC = "MATCH (b:AWSS3Bucket) WHERE b.anonymous_access RETURN b.name AS name"
OPEN, PRIVATE, BARE = {"anonymous_access": True}, {"anonymous_access": False}, {}
DAY = 86_400


@pytest.fixture
def sync(import_graph):
    """Imports accounts with their buckets, a day later each time."""
    days = iter(range(1, 100))

    def load(*, day=None, unfinished=(), **accounts):
        tag = 1_790_000_000 + DAY * (day or next(days))
        entries = []
        for account, buckets in accounts.items():
            ended = tag - DAY if account in unfinished else tag
            record = {"grouptype": "AWSAccount", "syncedtype": "AWSAccount", "groupid": account, "lastupdated": ended}
            entries += [
                node(account, "AWSAccount", id=account, name=account, lastupdated=tag),
                node(f"{account} record", "ModuleSyncMetadata:SyncMetadata", id=f"{account} record", **record),
            ]
            for name, properties in buckets.items():
                entries += [node(name, "AWSS3Bucket", id=name, name=name, lastupdated=tag, **properties)]
                entries += [link(account, "RESOURCE", name)]
        import_graph(entries)

    return load


@pytest.fixture
def watch(admin):
    return lambda cypher=PUBLIC, **fields: Query(admin, cypher=cypher, key_columns=["name"], **fields)


def names(query, status="open"):
    return [row["name"] for row in query.findings(status)]


@pytest.mark.parametrize("left", [{"second": {}}, {}], ids=["its buckets", "the account too"])
def test_an_account_that_lost_all_of_a_label_keeps_its_findings_and_holds_up_no_other(watch, sync, left):
    second = {"b1": OPEN, "b2": OPEN, "b3": PRIVATE}
    sync(first={"a1": OPEN, "a2": OPEN, "a3": OPEN}, second=second)
    query = watch()
    assert counts(query.run()) == ("success", 5, 0, 5)

    sync(first={"a1": OPEN, "a2": PRIVATE}, **left)
    run = query.run()
    assert (counts(run), names(query, "resolved")) == (("partial", 0, 2, None), ["a2", "a3"])
    assert "(2): The account second no longer has the label AWSS3Bucket." in run["notes"][-1]
    sync(first={"a1": OPEN}, **left)
    assert counts(query.run()) == ("partial", 0, 0, None)

    sync(first={"a1": OPEN}, second=second | {"b2": PRIVATE})
    assert (counts(query.run()), names(query)) == (("success", 0, 1, 2), ["a1", "b1"])
    assert Baseline.objects.count() == 1


def test_accounts_without_ids_are_told_apart_by_name(watch, import_graph):
    def load(**owners):
        accounts = [node(name, "AWSAccount", name=name) for name in ("first", "second")]
        buckets = [node(name, "AWSS3Bucket", name=name, **OPEN) for name in owners]
        import_graph([*accounts, *buckets, *(link(owner, "RESOURCE", name) for name, owner in owners.items())])

    load(a1="first", a2="first", b1="second")
    query = watch()
    query.run()
    load(a1="first")
    assert (counts(query.run()), names(query)) == (("partial", 0, 1, None), ["a1", "b1"])


def test_a_source_that_lost_all_of_a_shared_label_keeps_its_findings(watch, import_graph):
    def users(**sources):
        import_graph(
            node(name, "UserAccount", id=name, name=name, mfa=False, _module_name=f"cartography:{source}")
            for name, source in sources.items()
        )

    users(ann="okta", bo="okta", cy="duo")
    query = watch("MATCH (u:UserAccount) WHERE NOT u.mfa RETURN u.name AS name")
    query.run()
    users(ann="okta")
    run = query.run()
    assert (counts(run), names(query)) == (("partial", 0, 1, None), ["ann", "cy"])
    assert "The source duo no longer has" in run["notes"][-1]


@pytest.mark.parametrize(
    "cypher",
    [
        "{match} RETURN b.name AS name ORDER BY name LIMIT 2",
        "{match} RETURN b.name AS name ORDER BY name LIMIT toInteger($n)",
        "{match} WITH b ORDER BY b.name LIMIT 2 RETURN b.name AS name",
        "CALL {{ {match} RETURN b ORDER BY b.name LIMIT $n }} RETURN b.name AS name",
        "RETURN 'b1' AS name UNION {match} RETURN b.name AS name ORDER BY name LIMIT 2",
        "{match} WITH b ORDER BY b.name WITH collect(b.name)[..2] AS names UNWIND names AS name RETURN name",
        "MATCH (b:AWSS3Bucket) WITH b ORDER BY b.name LIMIT 2 WHERE b.anonymous_access RETURN b.name AS name",
    ],
)
def test_a_limit_that_pushes_a_finding_out_resolves_nothing_and_one_that_cuts_nothing_is_no_bar(watch, sync, cypher):
    sync(only={"b1": OPEN, "b2": OPEN})
    query = watch(cypher.format(match="MATCH (b:AWSS3Bucket) WHERE b.anonymous_access"), params={"n": 2})
    assert counts(query.run()) == ("success", 2, 0, 2)
    sync(only={"a0": OPEN, "b1": OPEN, "b2": OPEN})
    assert counts(query.run()) == ("partial", 1, 0, None)
    sync(only={"b1": OPEN, "b2": PRIVATE})
    assert counts(query.run()) == ("success", 0, 2, 1)


def test_a_sample_in_a_column_that_is_no_key_is_no_bar(watch, sync):
    sync(only={"a": OPEN, "b": OPEN, "c": PRIVATE})
    query = watch(PUBLIC.replace("RETURN", "MATCH (other:AWSS3Bucket) RETURN collect(other.name)[..2] AS some,"))
    assert counts(query.run()) == ("success", 2, 0, 2)
    sync(only={"a": OPEN, "b": PRIVATE, "c": PRIVATE})
    assert counts(query.run()) == ("success", 0, 1, 1)


def test_a_skip_that_drops_rows_resolves_nothing(watch, sync):
    sync(only={"a": OPEN, "b": OPEN, "c": OPEN})
    query = watch(f"{PUBLIC} ORDER BY name SKIP 1")
    query.run()
    sync(only={"b": OPEN, "c": OPEN})
    assert (counts(query.run()), names(query)) == (("partial", 0, 0, None), ["b", "c"])


@pytest.mark.parametrize(
    ("before", "after", "why"),
    [
        ({"a": OPEN, "b": BARE}, {"a": {"is_public": True}, "b": BARE}, "gave way to is_public"),
        ({"a": OPEN, "b": OPEN}, {"a": {"is_public": True}, "b": OPEN}, "gave way to is_public"),
        ({"a": OPEN, "b": BARE}, {"a": {"access": "anyone"}, "b": BARE}, "gave way to access"),
        ({"a": OPEN, "b": PRIVATE}, {"a": BARE, "b": BARE}, "no longer recorded"),
        ({"a": OPEN, "b": PRIVATE}, {"a": BARE, "b": PRIVATE}, "no longer recorded"),
        ({"a": OPEN}, {"a": {"anonymous_access": "true"}}, "now of the type string"),
    ],
)
def test_a_property_that_was_renamed_or_dropped_resolves_nothing(watch, sync, before, after, why):
    sync(only=before)
    query = watch("MATCH (b:AWSS3Bucket {anonymous_access: true}) RETURN b.name AS name")
    query.run()
    for _ in range(2):
        sync(only=after)
        run = query.run()
        assert counts(run) == ("partial", 0, 0, None)
        assert why in run["notes"][-1]


def test_a_renamed_property_is_noticed_however_the_query_reads_it(watch, sync):
    sync(only={"a": OPEN, "b": PRIVATE})
    queries = [
        watch(f"{start} RETURN b.name AS name", name=start)
        for start in (
            "MATCH (b:AWSS3Bucket) WHERE b['anonymous_access']",
            "MATCH (b) WHERE b:AWSS3Bucket AND b.anonymous_access",
            "CALL { MATCH (b:AWSS3Bucket) RETURN b } WITH b WHERE b.anonymous_access",
            "MATCH (n:AWSS3Bucket) WITH collect(n) AS found UNWIND found AS b WITH b WHERE b.anonymous_access",
            "MATCH (b:AWSS3Bucket) WITH b, b.anonymous_access AS open WHERE open",
            "MATCH (b:AWSS3Bucket) WITH b, b.anonymous_access AS open WHERE {it: open} = {it: true}",
            "MATCH (b:AWSS3Bucket) WITH b, b.anonymous_access AS open WITH b, coalesce(null, open, false) AS o WHERE o",
        )
    ]
    assert {counts(query.run()) for query in queries} == {("success", 1, 0, 1)}
    sync(only={"a": {"is_public": True}, "b": {"is_public": False}})
    assert [counts(query.run()) for query in queries] == [("partial", 0, 0, None)] * len(queries)


@pytest.mark.parametrize(
    ("rest", "before", "after"),
    [
        ("WHERE b.website IS NOT NULL RETURN b.name AS name", {"website": "a.example"}, BARE),
        ("WHERE b.anonymous_access WITH b.name AS name, b.team AS team RETURN name, team", OPEN | {"team": 1}, PRIVATE),
    ],
)
def test_a_fix_may_take_away_a_property_whose_value_is_not_tested(watch, sync, rest, before, after):
    sync(only={"a": before})
    query = watch(f"MATCH (b:AWSS3Bucket) {rest}")
    query.run()
    sync(only={"a": after})
    assert counts(query.run()) == ("success", 0, 1, 0)


def test_a_node_that_can_no_longer_be_tested_is_not_fixed(watch, sync):
    sync(only={"a": {"logged": False}, "b": {"logged": False}, "c": {"logged": True}})
    query = watch("MATCH (b:AWSS3Bucket) WHERE NOT b.logged RETURN b.name AS name")
    query.run()
    sync(only={"a": BARE, "b": {"logged": True}, "c": {"logged": True}})
    assert (counts(query.run()), names(query)) == (("partial", 0, 1, None), ["a"])


def test_a_key_column_that_loses_its_values_resolves_nothing(watch, sync):
    sync(only={"a": OPEN | {"title": "A"}})
    query = watch("MATCH (b:AWSS3Bucket) WHERE b.anonymous_access RETURN b.title AS name")
    query.run()
    sync(only={"a": OPEN | {"heading": "A"}})
    assert counts(query.run())[2] == 0


@pytest.mark.parametrize("fixed", [{"a": PRIVATE}, {"a": BARE}, {"a": BARE | {"_ont_new": True}}, {}])
def test_the_last_problem_of_its_kind_is_resolved(watch, sync, fixed):
    sync(only={"a": OPEN, "b": BARE})
    query = watch()
    query.run()
    sync(only=fixed | {"b": BARE})
    assert counts(query.run()) == ("success", 0, 1, 0)


@pytest.mark.parametrize("left", [lambda many: {"b0": OPEN}, lambda many: dict.fromkeys(many, BARE)])
def test_a_sudden_loss_is_believed_only_when_the_next_sync_agrees(watch, sync, left):
    many = {f"b{number}": OPEN for number in range(30)}
    sync(only=many)
    query = watch()
    query.run()
    sync(only=left(many))
    assert counts(query.run()) == counts(query.run()) == ("partial", 0, 0, None)
    sync(only=many)
    assert counts(query.run()) == ("success", 0, 0, 30)
    for resolves in (False, True):
        sync(only=left(many))
        assert (query.run()["resolved"] >= 29) == resolves


def test_a_sync_that_stopped_before_its_analysis_resolves_nothing(watch, sync):
    sync(first={"a": OPEN}, second={"b": BARE})
    query = watch()
    query.run()
    for _ in range(2):
        sync(first={"a": BARE}, second={"b": BARE}, unfinished=["second"])
        assert "The sync stopped before it set anonymous_access again." in query.run()["notes"][-1]
    sync(first={"a": BARE}, second={"b": BARE})
    assert counts(query.run()) == ("success", 0, 1, 0)


def test_older_data_fires_no_watch_and_changes_no_finding(watch, sync, import_graph):
    sync(only={"a": OPEN, "b": PRIVATE}, day=5)
    query = watch(schedule=None, watch_scans=[{}])
    query.run()
    for older in (
        lambda: import_graph([node(1, "AWSS3Bucket", name="b", **OPEN)]),
        lambda: sync(only={"a": OPEN, "b": PRIVATE}, day=5),
        lambda: sync(only={"a": PRIVATE, "b": OPEN}, other={}, day=3),
    ):
        older()
        fire_on_scans()
        assert len(query.runs()) == 1
    for _ in range(2):
        run = query.run()
        assert counts(run) == ("partial", 0, 0, None)
        assert "older than what was seen before" in run["notes"][-1]
    sync(only={"a": PRIVATE, "b": OPEN}, day=6)
    fire_on_scans()
    assert (query.ended()["cause"], counts(query.ended())) == ("scan", ("success", 1, 1, 1))


def test_the_demo_graph_neither_stands_in_for_a_lost_graph_nor_touches_its_findings(admin, watch, sync):
    sync(only={"a": OPEN})
    query = watch()
    query.run()
    shutil.rmtree(config.SEIZU_DATA_DIR / "graph")
    SharedGraph.objects.all().delete()  # A cluster would otherwise take it from the database.
    status, code, message = refusal(admin, PUBLIC)
    assert (status, code) == (503, "graph_unavailable")
    assert "is not in this machine's data folder" in message
    assert "is not in this machine's data folder" in query.run()["error"]
    assert "FAIL" in run_command("doctor", "graph").stdout

    run_command("graph", "demo")
    assert admin.post("/query", json={"query": PUBLIC}).status_code == 200
    assert "The graph is now the demo graph" in query.run()["error"]
    assert names(query) == ["a"]


def test_the_demo_graphs_findings_are_marked_and_go_unresolved_when_a_real_graph_comes(watch, sync):
    query = watch(schedule=None, watch_scans=[{}])
    assert "demo graph" in query.run()["notes"][-1]
    sync(only={"a": OPEN}, day=-400)
    fire_on_scans()
    assert (counts(query.ended()), names(query), names(query, "resolved")) == (("success", 1, 0, 1), ["a"], [])


@pytest.mark.parametrize(("after", "resolved"), [({"a": PRIVATE, "b": OPEN}, 1), ({"a": {"open": True}}, 0), ({}, 0)])
def test_a_finding_from_before_censuses_were_kept_is_judged_by_the_graph_alone(watch, sync, after, resolved):
    sync(only={"a": OPEN})
    query = watch()
    query.run()
    Baseline.objects.get().sightings.update(assets_json="[]")
    Baseline.objects.all().delete()
    sync(only=after)
    assert query.run()["resolved"] == resolved


def test_a_real_sync_raises_and_resolves_exactly_what_changed(admin, import_graph):
    import_graph(estate.entries())
    flagged = "MATCH (i:AWSEC2Instance {exposed_internet: true}) RETURN i.id AS id"
    query = Query(admin, cypher=flagged, key_columns=["id"], schedule=None, watch_scans=[{"syncedtype": "AWSAccount"}])
    assert counts(query.run()) == ("success", 5, 0, 5)
    import_graph(estate.entries(estate.NEXT))
    fire_on_scans()
    assert counts(query.ended()) == ("success", 1, 2, 4)
    ids = estate.truth()["instances"]
    assert {row["id"] for row in query.findings("resolved")} == {ids["support-jump"], ids["load-test"]}


def test_a_finding_whose_key_held_a_credential_is_the_same_finding_once_that_is_masked(watch, sync):
    sync(only={"a": {"source": "https://bot:hunter2@git.example/a"}})
    query = watch("MATCH (b:AWSS3Bucket) RETURN b.source AS name")
    query.run()
    Sighting.objects.update(key="as 0.1.0 had it", row_json='{"name":"https://bot:hunter2@git.example/a"}')
    import_module("chat.schedules.migrations.0004_masked_urls").mask_stored_rows(apps, None)
    assert names(query) == ["https://[masked]@git.example/a"]
    assert counts(query.run()) == ("success", 0, 0, 1)


def test_a_finding_whose_key_was_spelt_otherwise_before_the_upgrade_is_not_resolved(admin, sync):
    sync(only={"a": {"made_dt": "2026-12-21T05:06Z[UTC]"}})
    cypher = "MATCH (b:AWSS3Bucket) RETURN b.name AS name, b.made_dt AS made"
    query = Query(admin, cypher=cypher, key_columns=["name", "made"])
    query.run()
    Sighting.objects.update(key="as 0.1.0 had it", row_json='{"name":"a","made":"2026-12-21T05:06Z[UTC]"}')
    Baseline.objects.all().delete()
    assert (query.run()["resolved"], names(query)) == (0, ["a"])
