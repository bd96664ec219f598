import asyncio

import pytest
from mcp import MCPError
from starlette.responses import JSONResponse, PlainTextResponse

from plugins.external.client import rate_limit_in
from seizu.core.http import retry_after
from tests.support import gate
from tests.support.external import refusal, text
from tests.support.model import Hold, call, fail
from tests.support.programs import eventually


def state_after_check(person):
    return person.post("/connections/up/check").json()["state"]


def rpc_error(status, code, data=None):
    return JSONResponse({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "No.", "data": data}}, status)


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        (rpc_error(200, -32601), "connected"),
        (rpc_error(400, -32000), "connected"),
        (rpc_error(400, -32022, {"supported": ["2025-11-25"]}), "connected"),
        (rpc_error(400, -32022, {"supported": ["2099-01-01"]}), "unavailable"),
        (refusal(401), "service_failure"),
        (rpc_error(401, -32601), "service_failure"),
        (refusal(403), "permission_denied"),
        (refusal(429, retry_after="3600"), "rate_limited"),
        (refusal(503), "unavailable"),
        (PlainTextResponse("{", media_type="application/json"), "unavailable"),
    ],
)
def test_only_incompatibility_leads_to_the_handshake(alice, upstream, answer, state):
    upstream.gateway = lambda seen: seen.method == "server/discover" and answer
    assert state_after_check(alice) == state
    assert (len(upstream.of("server/discover")), len(upstream.of("initialize"))) == (1, state == "connected")


def test_legacy_mode_opens_with_the_handshake(alice, model, upstream):
    upstream.configure(protocol_mode="legacy")
    upstream.offer("look")
    model.script(call("ext__up__look"))
    assert alice.ask("Look").of("tool-output-available")[0]["output"] == "Done there."
    assert (upstream.seen[0].method, upstream.of("server/discover")) == ("initialize", [])


@pytest.mark.parametrize(("mode", "listed"), [("auto", ["first", "second"]), ("legacy", ["first"])])
def test_an_empty_cursor_ends_only_an_older_servers_list(alice, upstream, mode, listed):
    def page(seen):
        is_first = "cursor" not in seen.body.get("params", {})
        tools = [{"name": "first" if is_first else "second", "inputSchema": {"type": "object"}}]
        result = {"tools": tools, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        result |= {"nextCursor": ""} if is_first else {}
        return JSONResponse({"jsonrpc": "2.0", "id": seen.body["id"], "result": result})

    upstream.configure(protocol_mode=mode)
    upstream.gateway = lambda seen: seen.method == "tools/list" and page(seen)
    assert [tool["remote_name"] for tool in alice.get("/connections/up/tools").json()["tools"]] == listed


def test_a_silent_server_costs_a_notice_and_not_the_turn(alice, model, upstream):
    hold = Hold()
    upstream.configure({"name": "slow", "url": f"{upstream.origin}/slow", "connect_timeout_seconds": 0.5})
    upstream.gateway = lambda seen: seen.path == "/slow" and hold.wait()
    upstream.offer("look")
    model.script(call("ext__up__look"), call("ext__slow__look"))
    stream = alice.ask("Look")
    hold.release()
    (notice,) = (part["data"]["message"] for part in stream.of("data-notice"))
    assert notice == "The tools of slow are not available. It did not answer within 0.5 s."
    assert (stream.finish["outcome"], len(upstream.calls), upstream.of("initialize")) == ("success", 1, [])
    assert notice in model.results()[1]


def test_all_proxies_are_asked_at_once(alice, upstream):
    async def wait_for_both():
        while len({seen.path for seen in upstream.seen}) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    upstream.configure({"name": "other", "url": f"{upstream.origin}/other"})
    upstream.gateway = lambda seen: wait_for_both()
    assert alice.ask("Hello").of("data-notice") == []


def test_a_call_that_outlasts_its_limit_is_in_doubt_and_not_repeated(alice, model, upstream):
    hold = Hold()
    upstream.configure(timeout_seconds=0.3, require_confirmation=False)
    upstream.offer("act", lambda params: hold.wait(), hints=None)
    model.script(call("ext__up__act"), fail(400), call("ext__up__act"))
    stream = alice.ask("Act")
    assert stream.of("tool-output-error")[0]["fate"] == "unknown"
    assert "within 0.3 s. Whether the call took effect is unknown" in model.results()[0]
    alice.ask(None, stream.thread_id, continue_response=True)
    hold.release()
    assert "Not run again" in model.results()[1]
    assert gate.trail().count(("tool.start", "ok")) == 1


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_stop_reaches_a_running_call(alice, model, upstream, mode):
    hold = Hold()
    upstream.configure(protocol_mode=mode)
    upstream.offer("slow", lambda params: hold.wait())
    model.script(call("ext__up__slow"))
    turn_id = alice.begin(alice.new_session(), "Go")
    hold.wait_until_reached()
    alice.stop(turn_id)
    assert alice.read(turn_id).finish["status"] == "canceled"
    eventually(lambda: hold.abandoned if mode == "auto" else upstream.of("notifications/cancelled"))
    hold.release()


@pytest.mark.parametrize(
    ("failure", "attempts"),
    [
        (refusal(429, retry_after="0"), 3),
        (refusal(429), 3),
        (refusal(429, retry_after="61"), 1),
        (text("API rate limit exceeded. Retry after 20ms.", is_error=True), 3),
        (text("API rate limit exceeded. Retry after 2 minutes.", is_error=True), 1),
        (MCPError(-32000, "Too many requests"), 3),
        (text("Not found", is_error=True), 1),
        (text("An article on what to do when a rate limit is exceeded"), 1),
        (refusal(503, retry_after="0"), 1),
    ],
)
def test_only_a_rate_limit_is_waited_out_within_a_count_and_a_cap(alice, model, upstream, configure, failure, attempts):
    configure(MCP_EXTERNAL_RATE_LIMIT_DEFAULT_WAIT_SECONDS=0.01)
    upstream.gateway = lambda seen: seen.method == "tools/call" and isinstance(failure, JSONResponse) and failure
    upstream.offer("look", lambda params: failure)
    model.script(call("ext__up__look"))
    alice.ask("Look")
    assert len(upstream.calls) == attempts


@pytest.mark.parametrize("refused_at_the_door", [False, True])
def test_an_approved_call_is_sent_again_only_if_it_did_not_run(alice, model, upstream, refused_at_the_door):
    partly_done = "Filed 3 of 5 tickets, then: rate limit exceeded. Retry after 1ms."
    upstream.gateway = lambda seen: refused_at_the_door and [seen] == upstream.calls and refusal(429, retry_after="0")
    upstream.offer("file", lambda params: text(partly_done, is_error=True), hints={"readOnlyHint": False})
    model.script(call("ext__up__file"))
    paused = alice.ask("File them")
    (request,) = paused.of("tool-approval-request")
    gate.decide(alice, request["approvalId"])
    alice.ask(None, paused.thread_id, resume_confirmation_id=request["approvalId"])
    assert (len(upstream.calls), partly_done in model.results()[0]) == (1 + refused_at_the_door, True)


@pytest.mark.parametrize(
    "reply",
    [
        PlainTextResponse(": working\n\n", media_type="text/event-stream"),
        PlainTextResponse("<p>Done</p>", media_type="text/html"),
        PlainTextResponse("", 202),
    ],
    ids=["cut off", "a page", "accepted"],
)
def test_a_call_that_is_taken_but_not_answered_is_in_doubt(alice, model, upstream, reply):
    upstream.configure(require_confirmation=False)
    upstream.offer("act", hints=None)
    upstream.gateway = lambda seen: seen.method == "tools/call" and reply
    model.script(call("ext__up__act"))
    assert (alice.ask("Act").of("tool-output-error")[0].get("fate"), len(upstream.calls)) == ("unknown", 1)


def test_a_call_succeeds_once_the_limit_has_passed(alice, model, upstream):
    upstream.gateway = lambda seen: [seen] == upstream.calls and refusal(429, retry_after="0")
    upstream.offer("look")
    model.script(call("ext__up__look"))
    assert alice.ask("Look").of("tool-output-available")[0]["output"] == "Done there."


def test_the_delay_that_a_refusal_names_is_read():
    named = {"Retry after 44s.": 44, "try again in 2 minutes": 120, "resets in 1m30s": 90, "retry-after: 7": 7}
    assert {words: rate_limit_in(f"Rate limit exceeded. {words}").delay for words in named} == named
    assert [retry_after(header) for header in ("12", "Wed, 21 Oct 2015 07:28:00 GMT", "soon")] == [12, 0, None]


def test_a_reply_past_the_limit_is_refused(alice, upstream):
    upstream.gateway = lambda seen: PlainTextResponse(" " * (11 * 2**20), media_type="application/json")
    assert "larger than the limit" in alice.post("/connections/up/check").json()["message"]
