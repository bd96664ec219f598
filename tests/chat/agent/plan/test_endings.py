"""However a plan is ended, it has an answer that says what is missing, and Continue takes up the rest."""

from chat.agent.plan.answer import INCOMPLETE
from tests.support.model import Hold, call, fail, say
from tests.support.planning import Investigator, begin, costing, states, statuses, step
from tests.support.programs import eventually
from tests.support.schedules import Scheduled
from tests.support.turns import die, kill_runners, steady_database


def with_a_step_that_hangs(model):
    cast = Investigator(model, step("quick"), step("slow"), step("after", "slow"))
    return cast.will(("worker", "slow"), call("probe__read", key="half"), say(Hold()))


def go_on(person, thread_id):
    return person.ask(None, thread_id, continue_response=True)


def test_the_time_limit_leaves_room_for_an_answer_and_continue_runs_only_the_rest(reader, model, configure):
    configure(CHAT_TURN_TIMEOUT_SECONDS=10, CHAT_RUN_RESERVE_PERCENT=40)
    cast = with_a_step_that_hangs(model)
    stream = reader.ask("Investigate")
    assert (stream.finish["outcome"], stream.finish["stop_reason"]) == ("partial", "timeout")
    assert statuses(stream) == {"quick": "passed", "slow": "stopped", "after": "skipped"}
    assert stream.text == (
        f"{INCOMPLETE} This turn could not finish within its time limit of 10 s.\n\n"
        "- Step slow (Do <slow>) was cut short.\n- Step after (Do <after>) was not run.The answer."
    )
    assert all(text in cast.text("synthesizer") for text in ("Report of quick.", "result of half", "CUT SHORT"))

    configure(CHAT_TURN_TIMEOUT_SECONDS=900)
    rest = go_on(reader, stream.thread_id)
    assert (rest.finish["outcome"], rest.text) == ("success", "The answer.")
    assert (len(cast.seen["planner"]), len(cast.seen["worker", "quick"]), model.probed) == (1, 1, ["half"])
    assert "result of half" in cast.text(("worker", "slow"))


def test_a_scheduled_run_whose_model_never_answers_delivers_the_reports(alice, model, probes, configure):
    configure(CHAT_SCHEDULE_TIMEOUT_SECONDS=7)
    with_a_step_that_hangs(model).will("synthesizer", say(Hold()))
    run = Scheduled(alice).run()
    assert (run["status"], run["stop_reason"]) == ("partial", "timeout")
    text = alice.history(run["thread_id"])[1]["text"]
    assert all(part in text for part in ("time limit of 7 s", "Step after", "Report of quick.", "result of half"))


def test_a_turn_whose_worker_dies_is_answered_from_what_its_steps_stored(reader, model):
    acting = model.hold_probe("effect")
    cast = Investigator(model, step("quick"), step("acts", "quick"), step("after", "acts"))
    cast.will(("worker", "acts"), call("probe__read", key="half"), *[call("probe__act", key="effect")] * 2)
    thread_id, turn_id = begin(reader)
    eventually(lambda: acting.reached)
    with steady_database():
        kill_runners()
        die(turn_id)
        stream = reader.read(turn_id)
    assert (stream.finish["outcome"], stream.finish["stop_reason"]) == ("partial", "worker_lost")
    assert statuses(stream) == {"quick": "passed", "acts": "stopped", "after": "skipped"}
    assert all(part in stream.text for part in ("stopped responding", "Step acts", "Report of quick.", "of half"))
    assert [part["fate"] for part in stream.of("tool-output-error")] == ["unknown"]
    assert (go_on(reader, thread_id).finish["outcome"], model.probed) == ("success", ["half", "effect"])


def test_a_death_after_the_gaps_were_given_is_named_too(reader, model):
    hold = Hold()
    Investigator(model, step("a")).rejects("a", "Thin.", "Thin.").will("synthesizer", say(hold))
    _, turn_id = begin(reader)
    hold.wait_until_reached()
    with steady_database():
        kill_runners()
        die(turn_id)
        text = reader.read(turn_id).text
    assert (text.count(INCOMPLETE), "then broke off. The worker that ran it stopped responding." in text) == (1, True)


def test_a_plan_that_ran_out_of_money_is_continued_on_a_new_budget(reader, model, priced):
    cast = Investigator(model, step("a"), step("b", "a"))
    cast.will(("verifier", "a"), costing(call("submit_verdict", passed=True, reason="Good."), 0.85))
    stream = reader.ask("Investigate")
    assert stream.finish["outcome"] == "budget_exhausted"
    assert all(part in stream.text for part in ("cost limit of $1", "Step b (Do <b>) was not run."))
    assert statuses(go_on(reader, stream.thread_id)) == {"a": "passed", "b": "passed"}
    assert len(cast.seen["worker", "a"]) == 1


def test_a_step_that_broke_off_is_tried_again_with_its_evidence(reader, model):
    cast = Investigator(model, step("a"), step("b", "a"))
    cast.will(("worker", "a"), call("probe__read", key="kept"), fail(400, "Out of order."))
    stream = reader.ask("Investigate")
    assert (stream.finish["outcome"], states(stream)["a"]["attempts"], model.probed) == ("success", 2, ["kept"])
    assert "result of kept" in cast.text(("worker", "a"))
    (setback,) = states(stream)["a"]["setbacks"]
    assert ("Attempt 1 broke off." in setback, "Out of order." in setback) == (True, True)


def test_a_step_that_broke_off_after_an_effect_waits_for_the_user(reader, model):
    cast = Investigator(model, step("a"), step("b", "a"))
    cast.will(("worker", "a"), call("probe__act", key="once"), fail(400), call("probe__act", key="once"))
    stream = reader.ask("Investigate")
    assert (statuses(stream), states(stream)["a"]["attempts"]) == ({"a": "failed", "b": "skipped"}, 1)
    assert "It had begun to change something" in stream.text
    assert (go_on(reader, stream.thread_id).finish["outcome"], model.probed) == ("success", ["once"])


def test_a_provider_that_stays_down_is_named_and_the_reports_are_the_answer(reader, model):
    cast = Investigator(model, step("a"), step("b")).will(("worker", "b"), *[fail(400, "Down.")] * 3)
    cast.will("synthesizer", *[fail(400, "Still down.")] * 2)
    stream = reader.ask("Investigate")
    assert (statuses(stream), states(stream)["b"]["attempts"]) == ({"a": "passed", "b": "failed"}, 3)
    assert all(part in stream.text for part in ("Step b (Do <b>) failed.", "Down.", "Report of a."))
    assert "Still down." in stream.finish["errors"][-1]


def test_a_declined_step_or_answer_is_named_and_not_asked_for_again(reader, model):
    declined = say("Nothing is", finish="content_filter")
    cast = Investigator(model, step("a"), step("b")).will(("worker", "b"), declined).will("synthesizer", declined)
    stream = reader.ask("Investigate")
    assert (statuses(stream), stream.finish["outcome"]) == ({"a": "passed", "b": "failed"}, "partial")
    assert (len(cast.seen["worker", "b"]), len(cast.seen["synthesizer"])) == (1, 1)
    assert [part in stream.text for part in ("declined to answer", "Report of a.", "Nothing is")] == [True, True, False]


def test_an_export_tells_what_each_step_did(reader, model):
    cast = Investigator(model, step("a"), step("b"), step("c", "b")).rejects("b", "Thin.", "Thin.")
    cast.will(("worker", "a"), call("probe__read", key="k"), say("Found <b>it</b>."))
    thread_id = reader.ask("Investigate").thread_id
    text = reader.get(f"/chat/sessions/{thread_id}/export", params={"format": "markdown"}).raise_for_status().text
    _, a, b, c = text.split("#### Step ")
    assert all(part in a for part in ("a: verified", r"Found \<b>it", "passed it. It is all there."))
    assert ('"key": "k"' in a, '"key": "k"' in b) == (True, False)
    assert all(part in b for part in ("b: failed, in 2 attempts", "Attempt 1 was rejected. Thin.", "Report of b."))
    assert all(part in c for part in ("c: not run", "It needs b, which failed.", INCOMPLETE, "The answer."))
