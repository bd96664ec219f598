import pytest

from tests.support.model import Hold, call, say, thought
from tests.support.requests import all_text, last_text

FIRST = "Three buckets are public, and the one that matters holds cust"


@pytest.mark.parametrize(
    "continuation",
    [
        ["omer records."],
        ["customer records."],
        [" holds customer records."],
        ["the one that matters holds customer records."],
        ["\n", "the one that ", "matters holds cu", "stomer records."],
        [FIRST + "omer records."],
    ],
)
def test_a_cut_reply_is_continued_without_a_seam(reader, model, unrepaired, continuation):
    model.script(say(FIRST, finish="length"), say(*continuation))
    stream = reader.ask("Which?")
    whole = FIRST + "omer records."
    assert (stream.text, stream.finish["outcome"]) == (whole, "success")
    assert reader.history(stream.thread_id)[1]["text"] == whole
    assert model.requests[1]["messages"][-2]["content"] == FIRST
    reader.ask("Thanks", stream.thread_id)
    assert [message["content"] for message in model.requests[-1]["messages"][2:-1]] == [whole]


def test_past_the_limit_of_continuations_the_user_can_continue(reader, model):
    model.script(*(say(word, finish="length") for word in ("One ", "two ", "three ")), say("four."))
    stream = reader.ask("Count")
    assert (stream.text, stream.finish["stop_reason"]) == ("One two three ", "output_limit")
    assert stream.of("finish")[0]["finishReason"] == "length"
    assert reader.ask(None, stream.thread_id, continue_response=True).text == "four."
    assert "One two three" in all_text(model.requests[-1])
    assert [message["role"] for message in reader.history(stream.thread_id)] == ["user", "assistant", "assistant"]


def test_a_reply_past_the_length_limit_is_not_continued(reader, model, configure):
    configure(CHAT_LLM_MAX_RESPONSE_CHARS=10)
    model.script(say(FIRST, finish="length"))
    assert reader.ask("Which?").finish["stop_reason"] == "output_limit"
    assert len(model.requests) == 1


def test_a_retried_continuation_doubles_nothing(reader, model, unrepaired):
    model.script(say(FIRST, finish="length"), say("omer " + "lost " * 200, cut=True), say("omer records."))
    stream = reader.ask("Which?")
    assert stream.of("reset-step")
    assert stream.text == reader.history(stream.thread_id)[1]["text"] == FIRST + "omer records."


def test_a_stop_during_a_continuation_keeps_the_first_part_for_the_model(reader, model):
    hold, thread_id = Hold(), reader.new_session()
    model.script(say(FIRST, finish="length"), say(hold))
    turn_id = reader.begin(thread_id, "Which?")
    hold.wait_until_reached()
    reader.stop(turn_id)
    assert reader.read(turn_id).text == FIRST
    reader.ask(None, thread_id, continue_response=True)
    assert all_text(model.requests[-1]).count(FIRST) == 1


def test_an_empty_reply_is_asked_for_once_more(reader, model):
    model.script(say(thought("Hmm.")), say("Here."))
    stream = reader.ask("Well?")
    assert (stream.text, stream.finish["outcome"]) == ("Here.", "success")
    assert "reply was empty" in last_text(model.requests[1])


def test_two_empty_replies_give_a_plain_account(reader, model):
    model.script(call("probe__read", key="a"), say(" \n"), say())
    stream = reader.ask("Well?")
    assert (stream.finish["outcome"], stream.finish["stop_reason"]) == ("partial", "empty_reply")
    assert "result of a" in reader.history(stream.thread_id)[1]["text"]
    assert len(model.requests) == 3


def test_a_filtered_reply_is_not_called_a_success(reader, model):
    model.script(say("The exploit is", finish="content_filter"))
    stream = reader.ask("How?")
    assert (stream.finish["outcome"], stream.of("finish")[0]["finishReason"]) == ("partial", "content-filter")
    assert ("The exploit" in stream.text, len(model.requests)) == (False, 1)


@pytest.mark.parametrize(
    ("first", "rest"), [("The account is 100", "100200300."), ("It is open to the", " theft of keys.")]
)
def test_a_continuation_that_only_looks_like_a_repeat_loses_nothing(reader, model, first, rest, unrepaired):
    model.script(say(first, finish="length"), say(rest))
    assert reader.ask("Which?").text == first + rest
