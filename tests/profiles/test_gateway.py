"""What follows a failed attempt: retry, reduce the context, fall back, or end with the cause."""

import socket
import time
from email.utils import formatdate
from itertools import count, takewhile

import pytest

from profiles import client
from profiles.client import Failure
from profiles.exchange import ContextOverflow, Declined, ModelError, Request
from profiles.gateway import retry_delay
from seizu.config import config
from seizu.core import runtime
from tests.support.gateway import QUESTION, Heard, Run
from tests.support.model import Hold, fail, say
from tests.support.programs import eventually, free_port
from tests.support.providers import Answer, Raw, delta, refusal

pytestmark = pytest.mark.usefixtures("quick_retries")


def error(status, message="No.", **headers):
    return refusal(status, {"error": {"message": message}}, **headers)


@pytest.fixture(params=["fast path", "public iterator"])
def either_path(request, monkeypatch):
    if request.param == "public iterator":
        monkeypatch.setattr(client, "_INNER_STREAMS", {})


def test_a_busy_provider_is_tried_again_by_one_layer_only(providers, spec, shape):
    providers.script(error(429), error(500), error(529), error(503, "Overloaded"))
    run = Run(spec(shape))

    with pytest.raises(ModelError, match=r"answered 503: Overloaded\. It was tried 4 times"):
        run.ask()

    assert len(providers.seen) == 4
    assert run.heard.events == ["attempt", "withdraw", "retry"] * 3 + ["attempt"]
    assert ([row.outcome for row in run.rows], run.usage["calls"], run.usage["cost_usd"]) == (["refused"] * 4, 0, 0)


@pytest.mark.parametrize(
    ("kind", "delays"), [("busy", [2, 8, 30]), ("connection", [1, 2, 4, 8, 16]), ("silence", [1]), ("fatal", [])]
)
def test_each_kind_of_failure_has_its_schedule_with_jitter(monkeypatch, kind, delays):
    monkeypatch.undo()

    waited = list(takewhile(bool, (retry_delay(Failure(kind, "failed"), made) for made in count())))

    assert all(delay < wait <= 1.2 * delay for delay, wait in zip(delays, waited, strict=True))


def test_retries_can_be_turned_off(providers, spec, configure):
    configure(CHAT_LLM_MAX_RETRIES=0)
    providers.script(Answer(["Half"], ends_early=True))

    with pytest.raises(ModelError, match="ended its reply early"):
        Run(spec()).ask()


def first_notice(run):
    call = run.begin()
    eventually(lambda: run.heard.notices)
    call.cancel()
    return run.heard.notices[0]


@pytest.mark.parametrize(("stated", "shown"), [("45", "in 45 s."), ("9999", "in 300 s.")])
def test_retry_after_is_honoured_up_to_five_minutes(providers, spec, shape, stated, shown):
    providers.script(error(429, Retry_After=stated))

    assert first_notice(Run(spec(shape))).endswith(f"answered 429. Trying again {shown}")


def test_the_wait_may_be_a_date_or_stand_in_geminis_body(providers, spec):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}]
    providers.script(error(503, Retry_After=formatdate(time.time() + 9999, usegmt=True)))
    providers.script(refusal(429, {"error": {"code": 429, "message": "Quota", "details": details}}))

    assert first_notice(Run(spec())).endswith("in 300 s.")
    assert first_notice(Run(spec("gemini"))).endswith("in 37 s.")


def test_a_reply_that_ends_early_is_withdrawn_charged_and_never_doubled(providers, spec, shape, either_path):
    providers.script(Answer(["Three hosts ", "are"], ends_early=True), Answer(["Three hosts."]))
    run = Run(spec(shape))

    reply = run.ask()

    assert [seen.path for seen in providers.seen] == [providers.seen[0].path] * 2
    assert reply.message.text == run.heard.shown == "Three hosts."
    broken, whole = run.rows
    assert (broken.outcome, broken.estimated, broken.output_tokens, whole.outcome) == ("broken", True, 4, "ok")


def test_a_user_sees_a_dropped_connection_retried_once_over(alice, model, unrepaired):
    model.script(say("Three ho", cut=True), fail(503), say("Three hosts."))

    answer = alice.ask("Which hosts?")

    assert (answer.text, answer.finish["outcome"]) == ("Three hosts.", "success")
    assert answer.of("reset-step")


@pytest.mark.parametrize(
    ("shape", "event"),
    [
        ("openai", {"error": {"message": "The server had an error", "type": "server_error"}}),
        ("openai", b'data: {"choices": [{"del\n\n'),
        ("deepseek", delta("insufficient_system_resource")),
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        ("gemini", {"error": {"code": 503, "message": "Overloaded", "status": "UNAVAILABLE"}}),
        ("ollama", b'{"error": "an error was encountered while running the model"}\n'),
    ],
)
def test_an_error_inside_the_stream_is_tried_again(providers, spec, shape, event):
    providers.script(Raw([event]))

    assert Run(spec(shape)).ask().message.text == "Done."
    assert len(providers.seen) == 2


def test_a_server_that_is_down_is_named_and_costs_nothing(spec, shape):
    port = free_port()
    run = Run(spec(shape, base_url=f"http://127.0.0.1:{port}"))

    with pytest.raises(ModelError, match=rf"at 127.0.0.1:{port} could not be reached.*tried 6 times"):
        run.ask()
    assert run.usage["input_tokens"] == 0


@pytest.mark.parametrize(
    ("setting", "answer", "said"),
    [
        ("CHAT_LLM_FIRST_EVENT_TIMEOUT_SECONDS", lambda hold: Raw([hold]), "did not begin its reply within 0.3 s"),
        ("CHAT_LLM_TIMEOUT_SECONDS", lambda hold: Answer(["Three", hold]), "fell silent for 0.3 s"),
    ],
)
def test_silence_is_bounded(providers, spec, configure, setting, answer, said):
    run, hold = Run(spec()), Hold()
    run.ask()
    configure(**{setting: 0.3}, CHAT_LLM_MAX_RETRIES=0)
    providers.script(answer(hold))

    with pytest.raises(ModelError, match=said):
        run.ask()
    eventually(lambda: hold.abandoned or not hold.reached)


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"model": "openai/gpt-4o", "reasoning": "high"}, "0.05"),
        ({"model": "openai/local", "reasoning": "high"}, "0.05"),
        ({"model": "openai/gpt-5", "reasoning": "minimal"}, "0.05"),
        ({"model": "openai/gpt-5"}, "0.15"),
        ({"model": "openai/gpt-5", "reasoning": "high"}, "0.25"),
        ({"model": "azure/not-listed", "reasoning": "high"}, "0.15"),
    ],
)
def test_a_model_that_reasons_is_given_longer_and_silence_is_tried_once_more(
    providers, spec, configure, fields, seconds
):
    configure(CHAT_LLM_FIRST_EVENT_TIMEOUT_SECONDS=0.05)
    said = rf"within {seconds} s\. .*FIRST_EVENT_TIMEOUT_SECONDS\. It was tried 2 times"

    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ModelError, match=said):
        Run(spec(base_url=f"http://127.0.0.1:{silent.getsockname()[1]}", **fields)).ask()


def test_a_pause_within_a_reply_may_be_longer_too(providers, spec, configure):
    configure(CHAT_LLM_TIMEOUT_SECONDS=0.02, CHAT_LLM_MAX_RETRIES=0)
    providers.script(Answer(["Three", Hold()]))

    with pytest.raises(ModelError, match=r"fell silent for 0\.1 s"):
        Run(spec(model="openai/gpt-5", reasoning="high")).ask()


@pytest.mark.parametrize("shape", ["anthropic", "openai", "gemini"])
def test_a_declined_reply_is_withdrawn_and_charged_and_the_fallback_keeps_the_turn(providers, spec, shape, either_path):
    providers.script(Answer(["No host is"], is_declined=True))
    run = Run(spec(shape), fallbacks=[spec("deepseek")])

    assert (run.ask().message.text, run.heard.shown) == ("Done.", "Done.")
    (notice,) = run.heard.notices
    assert ("declined to answer" in notice, "(category cyber)" in notice) == (True, shape == "anthropic")
    run.ask()
    assert [seen.path.split("/")[1] for seen in providers.seen] == [shape, "deepseek", "deepseek"]
    assert (run.rows[0].input_tokens, run.rows[0].cost_usd > 0) == (100, True)


def test_a_prompt_that_azures_filter_stops_is_declined(providers, spec):
    providers.script(refusal(400, {"error": {"message": "The response was filtered.", "code": "content_filter"}}))

    with pytest.raises(Declined, match="The response was filtered"):
        Run(spec(model="azure/gpt-4o")).ask()


def test_a_user_is_told_why_claude_declined_and_nothing_of_that_reply_runs(alice, providers, configure):
    configure(CHAT_LLM_MODEL="anthropic/claude-sonnet-4-5", CHAT_LLM_BASE_URL=providers.url("anthropic"))
    providers.script(Answer(["No host is"], calls=[("graph__query", {"query": "RETURN 1"})], is_declined=True))

    answer = alice.ask("Which hosts could be attacked?")

    assert (answer.finish["outcome"], answer.finish["stop_reason"]) == ("partial", "content_filter")
    assert ("cyber harm (category cyber)" in answer.text, "No host" in answer.text) == (True, False)
    assert (len(providers.seen), answer.of("tool-output-available")) == (1, [])


@pytest.mark.parametrize(
    ("shape", "status", "body"),
    [
        ("openai", 400, {"message": "Your input exceeds the context window of this model."}),
        ("openai", 400, {"message": "Too long.", "code": "context_length_exceeded"}),
        ("openai", 400, {"message": "request (4390 tokens) exceeds the available context size (4096 tokens)"}),
        ("openai", 500, {"message": "Context size has been exceeded.", "type": "server_error"}),
        ("deepseek", 400, {"message": "This model's maximum context length is 131072 tokens."}),
        ("anthropic", 400, {"message": "prompt is too long: 200251 tokens > 200000 maximum"}),
        ("anthropic", 400, {"message": "input length and `max_tokens` exceed context limit: 198981 + 21333 > 200000"}),
        ("anthropic", 413, {"type": "request_too_large", "message": "Request exceeds the maximum size"}),
        ("gemini", 400, {"message": "The input token count (9) exceeds the maximum number of tokens allowed (8)."}),
        ("ollama", 400, "the input length exceeds the context length"),
    ],
)
def test_an_overflow_goes_to_the_caller_without_retry_or_fallback(providers, spec, shape, status, body):
    providers.script(refusal(status, {"error": body}))

    with pytest.raises(ContextOverflow):
        Run(spec(shape), fallbacks=[spec()]).ask()
    assert len(providers.seen) == 1


def test_a_call_made_while_handling_an_overflow_has_its_own_error(providers, spec):
    providers.script(error(400, "prompt is too long"), error(503))
    gateway, request = Run(spec()).gateway, Request("assistant", "", [QUESTION])

    async def try_again():
        try:
            return await gateway.reply(request, Heard())
        except ContextOverflow:
            return await gateway.reply(request, Heard())

    assert runtime.run(try_again()).message.text == "Done."


def test_a_request_that_ollama_would_cut_is_an_overflow(providers, spec):
    with pytest.raises(ContextOverflow, match="16,384"):
        Run(spec("ollama")).ask(system="word " * 20_000)
    assert providers.seen == []


def test_a_refused_key_ends_the_call_and_appears_nowhere(providers, spec, shape, caplog, capfd):
    providers.script(error(401, f"Incorrect API key provided: {config.CHAT_LLM_API_KEY}"))

    with pytest.raises(ModelError) as raised:
        Run(spec(shape)).ask()

    assert str(raised.value).endswith("401: Incorrect API key provided: [key]. Check the key in CHAT_LLM_API_KEY.")
    assert config.CHAT_LLM_API_KEY not in caplog.text + "".join(capfd.readouterr())
    assert len(providers.seen) == 1


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (error(404, "No such model"), "404: No such model. Check the model's name and address."),
        (error(400, "Bad \0 \ud800 field"), "400: Bad \ufffd \ufffd field."),
        (refusal(429, {"error": {"message": "No credit", "code": "insufficient_quota"}}), "429: No credit."),
        (Raw([b"<html>Sign in</html>"], headers={"Content-Type": "text/html"}), "answered with a web page"),
        (Raw([{"choices": "none"}]), "not in openai's format"),
    ],
)
def test_what_no_retry_can_mend_ends_at_once_with_its_cause(providers, spec, answer, said):
    providers.script(answer)

    with pytest.raises(ModelError, match=said):
        Run(spec()).ask()
    assert len(providers.seen) == 1


def test_a_name_without_a_provider_says_how_to_write_it(spec):
    with pytest.raises(ModelError, match="openai/my-model"):
        Run(spec(model="my-model")).ask()


def test_fallbacks_follow_in_order_are_shown_and_keep_the_rest_of_the_turn(providers, spec):
    providers.script(*[error(500)] * 4, error(401))
    run = Run(spec(), fallbacks=[spec("gemini"), spec("ollama")])

    assert run.ask().model == "ollama/qwen3:4b"
    assert run.heard.events[-7:] == ["attempt", "withdraw", "fallback", "attempt", "withdraw", "fallback", "attempt"]
    assert run.heard.notices[-1].endswith("Going on with ollama/qwen3:4b.")

    assert (run.ask().model, run.heard.events, run.capacity.window) == ("ollama/qwen3:4b", ["attempt"], 16_384)


def test_when_every_model_fails_each_cause_is_named(providers, spec):
    providers.script(error(400, "First"), error(400, "Second"))

    with pytest.raises(ModelError, match=r"claude.*Second\. Before that: openai/gpt-4o.*First"):
        Run(spec(), fallbacks=[spec("anthropic")]).ask()


def test_a_stop_closes_the_connection_and_charges_an_estimate(providers, spec, shape, either_path):
    hold = Hold()
    providers.script(Answer(["Three hosts are exposed.", hold]))
    run = Run(spec(shape))
    call = run.begin()
    eventually(lambda: run.heard.shown)

    call.cancel()

    eventually(lambda: hold.abandoned and run.usage["calls"])
    (row,) = run.rows
    assert (row.outcome, row.estimated, row.output_tokens, row.input_tokens > 0) == ("stopped", True, 6, True)
