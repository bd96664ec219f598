"""Scheduled work is late, never lost: it waits its turn, and is tried again after a failure that may pass."""

import time
from datetime import timedelta

import pytest
from django.utils import timezone

from chat.models import Turn
from chat.runs import Run
from chat.schedules import queries, runs, workers
from chat.tasks import SCHEDULES, sweep
from chat.turns.leases import Runner
from chat.turns.run import claim_turn
from tests.chat.schedules.test_workflows import Flow, activity, settle
from tests.chat.schedules.test_workflows import query as query_activity
from tests.support.graph import graph_is_full, waiting_for_the_graph
from tests.support.model import Hold, call, fail, say, text_of
from tests.support.programs import eventually, free_port
from tests.support.scheduled_queries import Query
from tests.support.schedules import HOURLY, Scheduled, tick
from tests.support.turns import ago, change, die, steady_database
from tests.support.visitor import Visitor

TO_HOOK = {"type": "deliver", "destination": "Hook"}


@pytest.fixture
def told(admin, webhook):
    """Gives the outcome of each run that the destination `Hook` has heard of."""
    admin.post("/destinations", json=webhook.destination("Hook")).raise_for_status()
    return lambda: settle() or [post.json["data"]["outcome"] for post in webhook.posts]


@pytest.fixture
def outage(configure):
    """Puts the graph out of reach, and gives the function that brings it back."""
    configure(NEO4J_URI=f"bolt://127.0.0.1:{free_port()}")
    return lambda: configure(NEO4J_URI="")


def retry(**later):
    runs.retry_due(SCHEDULES, timezone.now() + timedelta(**later))
    settle()


def history():
    return list(Run.objects.order_by("pk").values_list("cause", "status"))


def test_a_query_that_met_a_short_outage_runs_again_and_only_its_rows_are_told(admin, told, outage):
    query = Query(admin, cypher="RETURN 1 AS n", schedule=HOURLY, actions=[TO_HOOK])
    tick()
    assert query.ended()["retry_at"]
    outage()
    retry(seconds=0)
    assert history() == [("clock", "failure")]
    retry(seconds=11)
    retry(days=1)
    assert (history(), told()) == ([("clock", "failure"), ("retry", "success")], ["success"])
    assert [run["retry_at"] for run in query.runs()] == [None, None]


def test_a_long_outage_is_told_once_and_retries_end(admin, told, outage):
    Query(admin, cypher="RETURN 1 AS n", schedule=HOURLY, actions=[TO_HOOK])
    tick()
    assert told() == []
    for _ in range(7):
        retry(days=1)
    assert (history(), told()) == ([("clock", "failure"), *[("retry", "failure")] * 5], ["failure"])


def test_the_next_firing_takes_a_retrys_place_and_does_not_keep_a_failure_quiet(admin, told, outage):
    query = Query(admin, cypher="RETURN 1 AS n", actions=[TO_HOOK])
    for minutes in (0, 2):
        tick(minutes=minutes)
        settle()
    assert (told(), [bool(run["retry_at"]) for run in query.runs()]) == (["failure"], [True, False])
    admin.patch(query.route, json={"enabled": False}).raise_for_status()
    retry(days=1)
    assert (len(history()), query.runs()[0]["retry_at"]) == (2, None)


def test_a_faulty_query_is_told_at_once_and_not_tried_again(admin, told):
    query = Query(admin, cypher="RETURN 1 / 0 AS n", actions=[TO_HOOK])
    tick()
    assert (told(), query.runs()[0]["retry_at"]) == (["failure"], None)


def test_a_workflow_is_tried_again_only_while_it_has_had_no_effect(admin, outage):
    reading = query_activity("RETURN 1 AS n")
    flows = Flow(admin, reading, activity("log"), name="A"), Flow(admin, activity("log"), reading, name="B")
    assert [bool(flow.run()["retry_at"]) for flow in flows] == [True, False]
    outage()
    retry(seconds=11)
    assert [[run["status"] for run in flow.runs()] for flow in flows] == [["success", "failure"], ["failure"]]


def test_queries_wait_their_turn_without_a_thread_or_a_time_limit(admin, configure, monkeypatch):
    monkeypatch.setattr(queries, "_TIME_LIMIT_SECONDS", 5)
    monkeypatch.setattr(workers, "_RENEW_SECONDS", 1)
    for number in range(10):
        Query(admin, name=f"Query {number}", cypher=f"RETURN {number} AS n")
    with graph_is_full(configure):
        configure(QUERY_WAIT_SECONDS=0.01)
        tick()
        eventually(lambda: waiting_for_the_graph() == 8)
        since = timezone.now()
        eventually(lambda: Run.objects.filter(lease_at__gt=since + timedelta(seconds=5)).exists())
        assert Run.objects.filter(status="queued").count() == 2
    settle()
    assert history() == [("clock", "success")] * 10


def test_a_run_that_is_still_under_way_at_shutdown_is_made_up_for(admin, told, configure, monkeypatch):
    Query(admin, cypher="RETURN 1 AS n", schedule=HOURLY, actions=[TO_HOOK])
    with graph_is_full(configure):
        tick()
        eventually(waiting_for_the_graph)
        workers.drain(time.monotonic())
    eventually(lambda: not workers._under_way)
    with monkeypatch.context() as stopping:
        stopping.setattr(Runner, "accepting", False)
        runs.retry_due(SCHEDULES, ago(-11))
        queries.SCHEDULED_QUERIES.execute(Run.objects.get(cause="retry").pk)
        assert history() == [("clock", "failure"), ("retry", "queued")]
    Run.objects.update(created_at=ago(10))
    queries.SCHEDULED_QUERIES.sweep()
    assert (told(), history()[1]) == (["success"], ("retry", "success"))


def test_a_cut_result_says_each_day_that_it_cannot_see_new_findings(admin, told, webhook):
    cypher = "UNWIND range(1, 3) AS n RETURN n LIMIT 2"
    query = Query(admin, cypher=cypher, key_columns=["n"], actions=[TO_HOOK | {"when": "change"}])
    query.run()
    Run.objects.update(created_at=ago(86_400))
    query.run()
    Run.objects.update(created_at=timezone.now())
    query.run()
    assert told() == ["partial", "partial"]
    assert all("left out cannot be seen" in post.json["data"]["summary"] for post in webhook.posts)


def test_chats_leave_room_for_people_and_their_owners_take_turns(alice, bob, model, configure):
    configure(CHAT_SCHEDULE_MAX_RUNNING=2)
    holds = {name: Hold() for name in ("a0", "a1", "a2", "a3", "b0")}

    def reply(body):
        asked = text_of(body["messages"][-1])
        return say(*(hold for name, hold in holds.items() if f"Digest {name}" in asked), "Done.")

    model.otherwise = reply
    turns = {}
    for name, hold in holds.items():
        turns[name] = Scheduled(alice if "a" in name else bob, prompt=f"Digest {name}").begin()["turn_id"]
        if len(turns) <= 2:
            hold.wait_until_reached()
    assert bob.ask("And me?").text == "Done."
    change(turns["b0"], created_at=ago(3600))
    sweep()
    holds["a0"].release()
    holds["b0"].wait_until_reached()
    assert (holds["a2"].reached, holds["a3"].reached) == (False, False)
    assert Turn.objects.get(pk=turns["b0"]).deadline.seconds_left > 500
    for hold in holds.values():
        hold.release()
    settle()
    assert history() == [("manual", "success")] * 5


def test_a_chat_is_tried_again_after_its_provider_or_its_worker_failed(alice, model, told, monkeypatch):
    digest = Scheduled(alice, destinations=["Hook"])
    with monkeypatch.context() as stopping:
        stopping.setattr(Runner, "accepting", False)
        tick()
        turn_id = Run.objects.get().turn_id
        assert claim_turn(turn_id, "a worker that dies")
    die(turn_id)
    with steady_database():
        sweep()
    assert told() == []
    with Visitor(alice.address) as visitor:
        visitor.sign_in_as(alice.user)
        assert "It will be tried again" in visitor.open(f"/app/scheduled-chats/{digest.id}").text
    model.script(fail(400), fail(400))
    for _ in range(4):
        retry(days=1)
    assert [status for _, status in history()] == ["failure", "failure", "failure", "success"]
    assert told() == ["failure", "success"]


def test_a_chat_that_has_had_an_effect_is_not_tried_again(alice, model, probes, told):
    digest = Scheduled(alice, destinations=["Hook"], bypass_confirmations=True)
    model.script(call("probe__act", key="once"), fail(400))
    tick()
    assert (told(), model.probed, digest.runs()[0]["retry_at"]) == (["failure"], ["once"], None)
