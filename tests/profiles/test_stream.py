"""Reading replies, in every wire format and in the odd forms that servers send."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from profiles import client
from profiles.exchange import MOCK, ModelSpec
from profiles.reply import ThinkSplitter
from tests.support.gateway import QUERY, QUESTION, Run, results_for
from tests.support.model import Hold
from tests.support.providers import Answer, Providers, Raw, delta, refusal

DONE = b"data: [DONE]\n\n"
CALLS = [("graph__query", {"query": "RETURN 1"}), ("graph__query", {})]
ONE, TWO = '{"query": "1"}', '{"query": "2"}'


def calls_of(reply):
    return [(call["name"], call["args"]) for call in reply.message.tool_calls]


def test_it_reads_text_reasoning_calls_and_usage(providers, spec, shape):
    providers.script(Answer(["Let me ", "look."], "Hosts first.", "c2ln", CALLS))
    run = Run(spec(shape))

    reply = run.ask(tools=[QUERY])

    assert (reply.message.text, run.heard.pieces, run.heard.thought) == (
        "Let me look.",
        ["Let me ", "look."],
        "Hosts first.",
    )
    assert (calls_of(reply), reply.finish, reply.input_tokens) == (CALLS, "tool_calls", 100)
    assert (run.usage["output_tokens"], run.usage["estimated"]) == (20, False)


@pytest.mark.parametrize(
    "answer",
    [
        Answer(["Let me ", "look."], "Hosts first.", "c2ln", CALLS, cache_read=40),
        Answer(["Cut", " short"], cut_by_limit=True),
        Answer(["Nothing ", "counted."], tokens=None),
    ],
)
def test_the_fast_path_and_the_public_iterator_agree(providers, spec, shape, answer, monkeypatch):
    def outcome():
        providers.script(answer)
        run = Run(spec(shape))
        reply = run.ask(tools=[QUERY])
        extra = json.dumps(reply.message.additional_kwargs, sort_keys=True)
        for call in reply.message.tool_calls:
            extra = extra.replace(call["id"], "id")
        return reply.message.text, calls_of(reply), reply.finish, extra, run.heard.thought, run.usage

    with monkeypatch.context() as only_fast:
        only_fast.delattr(client, "provider_has_finished")
        fast = outcome()
    monkeypatch.setattr(client, "_INNER_STREAMS", {})

    assert outcome() == fast


def piece(index=None, id=None, name=None, arguments=None):  # noqa: A002
    fields = {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
    return {key: value for key, value in fields.items() if value is not None}


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([piece(None, "a", "q", ONE), piece(None, "b", "q", TWO)], id="no index"),
        pytest.param([piece(0, None, "q", ONE), piece(1, None, "q", TWO)], id="no id"),
        pytest.param([piece(name="q"), piece(arguments=ONE), piece(name="q"), piece(arguments=TWO)], id="neither"),
        pytest.param([piece(0, "a", "q", ""), piece(0, arguments=ONE), piece(0, "b", "q", TWO)], id="shared index"),
        pytest.param([piece(0, "a", "q", ONE), piece(1, "a", "q", TWO)], id="shared id"),
        pytest.param([piece(0, "a", "q", ONE), piece(0, "a", "q", ""), piece(0, arguments=TWO)], id="both shared"),
        pytest.param(
            [piece(0, "a", "q", ONE[:4]), piece(1, "b", "q", TWO), piece(0, arguments=ONE[4:])], id="interleaved"
        ),
        pytest.param(
            [piece(0, "a", "q", ONE[:4]), piece(0, "b", "q", ONE[4:]), piece(1, "c", "q", TWO), piece(1, "c", "q", "")],
            id="name repeated, id changing",
        ),
        pytest.param([piece(0, "a", "q", "{}"), piece(0, arguments=ONE), piece(1, "b", "q", TWO)], id="placeholder"),
        pytest.param([piece(0, "a", "q", json.loads(ONE)), piece(1, "b", "q", json.loads(TWO))], id="objects"),
    ],
)
def test_calls_are_told_apart_whatever_their_index_and_id(providers, spec, pieces):
    providers.script(Raw([*(delta(tool_calls=[each]) for each in pieces), delta("stop"), DONE]))

    reply = Run(spec()).ask()

    assert (calls_of(reply), reply.finish) == ([("q", {"query": "1"}), ("q", {"query": "2"})], "tool_calls")
    assert len({call["id"] for call in reply.message.tool_calls} - {"a", "b", "c", None}) == 2


def test_empty_arguments_are_an_empty_object_and_broken_ones_are_kept_as_text(providers, spec):
    sent = ["", "null", '{"query": "RETURN', "[1]", "[" * 100_000]
    pieces = [piece(index, "a", "q", arguments) for index, arguments in enumerate(sent)]
    providers.script(Raw([delta("length", tool_calls=pieces), DONE]))

    reply = Run(spec()).ask()

    unparsed = reply.message.additional_kwargs["unparsed"]
    assert [unparsed.get(call["id"]) for call in reply.message.tool_calls] == [None, None, *sent[2:]]
    assert (calls_of(reply), reply.finish) == ([("q", {})] * 5, "length")


def test_it_takes_chunks_without_choices_and_events_cut_anywhere(providers, spec):
    events = [{"choices": []}, {"choices": None}, {}, delta(content="a\u2028b\u0085 é"), {"choices": [{"delta": None}]}]
    body = b"".join(b"data:" + json.dumps(event, ensure_ascii=False).encode() + b"\r\n\r\n" for event in events)
    providers.script(Raw([*(body[at : at + 3] for at in range(0, len(body), 3)), DONE]))

    assert Run(spec()).ask().message.text == "a\u2028b\u0085 é"


def test_it_takes_a_whole_reply_from_a_server_that_does_not_stream(providers, spec):
    whole = {"choices": [{"message": {"content": "All at once."}, "finish_reason": "stop"}]}
    providers.script(Raw([json.dumps(whole, indent=2).encode()], headers={"Content-Type": "application/json"}))

    assert Run(spec()).ask().message.text == "All at once."


def test_surrogate_pairs_are_rejoined_and_what_cannot_be_stored_is_replaced(providers, spec, shape):
    providers.script(Answer(["ok \ud83d", "\ude00 \0 \udc00 \ud83d"], calls=[("q", {"query": "\ud83d\0"})]))
    run = Run(spec(shape))

    reply = run.ask()

    assert reply.message.text == run.heard.shown == "ok 😀 \ufffd \ufffd \ufffd"
    assert calls_of(reply) == [("q", {"query": "\ufffd\ufffd"})]


def test_a_leading_think_block_is_reasoning(providers, spec, shape):
    providers.script(Answer(["<th", "ink>Count them.</", "think>\n\nThree, see <think>."]))
    run = Run(spec(shape))

    assert (run.ask().message.text, run.heard.thought) == ("Three, see <think>.", "Count them.")


@settings(derandomize=True, deadline=None)
@given(st.sets(st.integers(1, 40)))
@pytest.mark.parametrize(
    ("whole", "thought", "answer"),
    [
        ("\n<think>a </t < b</think>\n\nc </think> d", "a </t < b", "c </think> d"),
        ("<think>never closed </thi", "never closed </thi", ""),
        (" <thin air", "", " <thin air"),
        ("<thi", "", "<thi"),
    ],
)
def test_a_think_block_may_be_cut_anywhere(whole, thought, answer, cuts):
    thoughts, answers = [], []
    splitter = ThinkSplitter(thoughts.append, answers.append)
    edges = [0, *sorted(cuts), 99]
    for start, end in pairwise(edges):
        splitter.add(whole[start:end])
    splitter.close()

    assert ("".join(thoughts), "".join(answers)) == (thought, answer)


@pytest.mark.parametrize("model", ["hosted_vllm/any", "openrouter/any", "azure/gpt-4o"])
def test_other_providers_take_the_public_iterator(providers, spec, model):
    providers.script(refusal(429, {}, Retry_After="0"), Answer(["Let me look."], calls=CALLS))

    reply = Run(spec(model=model)).ask(tools=[QUERY])

    assert (reply.message.text, calls_of(reply), reply.input_tokens) == ("Let me look.", CALLS, 100)


def test_a_model_that_litellm_moves_to_the_responses_api_keeps_its_reasoning(providers, spec):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "b3BhcXVl"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "graph__query", "arguments": ONE}
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    whole = {"id": "r", "created_at": 1, "status": "completed", "output": [thought, call], "usage": usage}
    events = [
        {"type": "response.output_item.added", "output_index": 1, "item": call | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "output_index": 1, "item_id": "fc_1", "delta": ONE},
        {"type": "response.completed", "response": whole},
    ]
    providers.script(Raw(events), Raw(events))
    run = Run(spec(model="openai/gpt-5.5", reasoning="low"))

    reply = run.ask(tools=[QUERY])
    run.ask(QUESTION, reply.message, *results_for(reply), tools=[QUERY])

    assert (calls_of(reply), reply.input_tokens) == ([("graph__query", {"query": "1"})], 100)
    assert (providers.seen[1].path, providers.body["reasoning"]) == (
        "/openai/responses",
        {"effort": "low", "summary": "auto"},
    )
    assert thought in providers.body["input"]
    assert (providers.body.get("store"), providers.body.get("include")) == (False, ["reasoning.encrypted_content"])


def test_chat_completions_get_no_field_of_the_responses_api(providers, spec):
    Run(spec(model="openai/gpt-5.5", reasoning="low")).ask()

    assert providers.seen[0].path == "/openai/chat/completions"
    assert not providers.body.keys() & {"store", "include"}


def test_a_connection_serves_the_next_call(spec, shape):
    """It has a server of its own, because calls take turns among the idle connections that other tests leave."""
    server = Providers()
    run = Run(spec(shape, base_url=server.url(shape)))
    run.ask()
    run.ask()

    assert server.seen[0].peer == server.seen[1].peer


def test_a_reply_ends_though_the_server_keeps_its_response_open(providers, spec):
    providers.script(Raw([delta("stop", content="Done."), DONE, Hold()]))

    assert Run(spec()).ask().message.text == "Done."


def test_the_mock_streams_an_echo_and_records_a_call(db):
    run = Run(ModelSpec(model=MOCK))

    assert run.ask().message.text.endswith("Which hosts are exposed?")
    assert len(run.heard.pieces) > 1
    assert (run.usage["calls"], run.usage["cost_usd"], run.usage["estimated"]) == (1, 0, True)
