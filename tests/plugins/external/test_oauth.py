from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from mcp.shared.auth import OAuthClientInformationFull

from plugins.external.models import OAuthRecord
from seizu.accounts.models import AuditEvent
from tests.support.authorization import connect, way_back
from tests.support.external import refusal, text
from tests.support.model import call, say, text_of
from tests.support.schedules import Scheduled
from tests.support.visitor import Visitor

CONNECT = "ext__up__seizu_connect"


@pytest.fixture
def tab(site):
    with ExitStack() as tabs:

        def open_as(person):
            visitor = tabs.enter_context(Visitor(site))
            visitor.sign_in_as(person.user)
            return visitor

        yield open_as


def status(person):
    (connection,) = person.get("/connections").json()["connections"]
    return connection["state"], connection["has_account"], connection["connect_url"]


def outputs(stream):
    return [part.get("output") or part["errorText"] for part in stream.of("tool-output-available", "tool-output-error")]


def tickets(person, model):
    model.script(call("ext__up__mine"), say("Seen."))
    (output,) = outputs(person.ask("My tickets?"))
    return output


def offered(model):
    return [name for tool in model.requests[-1]["tools"] if (name := tool["function"]["name"]).startswith("ext__")]


def pause_of(person, stream):
    (part,) = stream.of("tool-approval-request")
    return person.get(f"/elicitations/{part['approvalId']}").json()


def resume(person, request):
    return person.ask(thread_id=request["thread_id"], resume_elicitation_id=request["elicitation_id"])


def test_two_users_see_their_own_data_and_a_third_sees_none(authority, model, alice, bob, viewer, tab):
    assert status(alice) == ("not_connected", False, "/app/connections/up/connect")
    assert connect(tab(alice), "alice-there") == "/app/connections#connection-up"
    connect(tab(bob), "bob-there")
    assert status(alice) == ("connected", True, None)
    assert [tickets(each, model) for each in (alice, bob)] == ["Tickets of alice-there", "Tickets of bob-there"]
    assert offered(model) == ["ext__up__close", "ext__up__mine"]

    authority.upstream.seen.clear()
    assert f"Call {CONNECT}" in tickets(viewer, model)
    assert (offered(model), authority.upstream.seen) == ([CONNECT], [])
    assert AuditEvent.objects.filter(action="connection.connect", target="up").count() == 2


def test_tokens_are_sealed_for_their_owner_and_never_shown(authority, model, alice, bob, tab, settings):
    connect(tab(alice), "alice-there")
    connect(tab(bob), "bob-there")
    stored = str([list(OAuthRecord.objects.values()), list(AuditEvent.objects.values())])
    assert [token for token in (*authority.access, *authority.refresh) if token in stored] == []
    authority.upstream.offer("mine", lambda _: text(authority.upstream.calls[-1].headers["Authorization"]))
    assert tickets(alice, model) == "Bearer [hidden]"

    tokens = OAuthRecord.objects.filter(kind="tokens")
    tokens.filter(user=bob.user).update(sealed=tokens.get(user=alice.user).sealed)
    assert "not connected" in tickets(bob, model)
    settings.SECRET_KEY = "another"
    assert "not connected" in tickets(alice, model)
    connect(tab(alice), "alice-there")
    assert status(alice) == ("connected", True, None)


def test_a_shared_chat_shows_what_an_account_returned_only_to_its_owner(authority, model, alice, bob, viewer, tab):
    connect(tab(alice), "alice-there")
    connect(tab(bob), "bob-there")
    model.script(call("ext__up__mine"), say("You have some."))
    readers = {"users": ["bob", "vera"], "disclose_to_users": ["bob", "vera"]}
    shared = alice.put(f"/chat/sessions/{alice.ask('My tickets?').thread_id}/share", json=readers).json()["share"]
    seen = [each.get(f"/chat/shares/{shared['share_id']}/history").text for each in (alice, bob, viewer)]
    assert ["You have some." in each for each in seen] == [True, True, True]
    assert ["Tickets of alice-there" in each for each in seen] == [True, False, False]


def test_the_user_is_told_which_server_gets_their_access(authority, alice, tab):
    server = authority.upstream.origin.removeprefix("http://")
    assert f"goes to <strong>{server}</strong>" in tab(alice).open("/app/connections/up/connect").text


def test_a_turn_pauses_until_its_user_has_connected(authority, model, alice, bob, tab):
    model.script(call(CONNECT), call("ext__up__mine"), say("One."))
    paused = alice.ask("My tickets?")
    request = pause_of(alice, paused)
    assert (paused.finish["outcome"], paused.of("data-notice")) == ("blocked", [])
    connect(tab(bob), "bob-there")
    assert alice.admit(paused.thread_id, resume_elicitation_id=request["elicitation_id"]).status_code == 409

    assert connect(tab(alice), "alice-there", start=request["connect_url"]) == f"/app/chat/{paused.thread_id}"
    assert outputs(resume(alice, request)) == [
        "up is connected. Its tools are: ext__up__close, ext__up__mine.",
        "Tickets of alice-there",
    ]


def test_saying_yes_connects_nothing(authority, model, alice):
    model.script(call(CONNECT), say("I could not look."))
    request = pause_of(alice, alice.ask("My tickets?"))
    alice.post(f"/elicitations/{request['elicitation_id']}/response", json={"action": "accept"}).raise_for_status()
    assert outputs(resume(alice, request)) == ["The user has still not connected up."]


def test_a_call_that_loses_its_access_pauses_and_then_runs_once(authority, model, alice, tab):
    connect(visitor := tab(alice), "alice-there")

    def after_withdrawal(body):
        authority.withdraw("alice-there")
        return call("ext__up__mine")

    model.otherwise = after_withdrawal
    request = pause_of(alice, alice.ask("My tickets?"))
    assert status(alice) == ("not_connected", True, "/app/connections/up/connect")
    connect(visitor, "alice-there")
    model.script(say("One."))
    assert outputs(resume(alice, request)) == ["Tickets of alice-there"]
    assert "inputResponses" not in authority.upstream.calls[-1].params


def test_a_call_that_needs_another_scope_asks_for_it(authority, model, alice, tab):
    connect(visitor := tab(alice), "alice-there")
    model.script(call("ext__up__close"), say("Closed."))
    request = pause_of(alice, alice.ask("Close it", bypass_confirmations=True))
    assert "needs more access" in request["message"]
    assert alice.post("/connections/up/check").json()["connect_url"]
    for client in authority.clients.values():
        client.scope = "read write"
    connect(visitor, "alice-there")
    again = resume(alice, request)
    (approval,) = again.of("tool-approval-request")
    alice.post(f"/confirmations/{approval['approvalId']}/decision", json={"decision": "approved"}).raise_for_status()
    done = alice.ask(thread_id=again.thread_id, resume_confirmation_id=approval["approvalId"])
    assert (outputs(done), status(alice)) == (["Closed by alice-there"], ("connected", True, None))


def test_an_unattended_run_uses_its_owners_account_and_says_when_there_is_none(authority, model, alice, tab):
    scheduled = Scheduled(alice)
    stream = alice.read(scheduled.run()["turn_id"])
    (notice,) = stream.of("data-notice")
    assert notice["data"]["message"].startswith("The tools of up are not available")
    assert offered(model) == []
    connect(tab(alice), "alice-there")
    model.script(call("ext__up__mine"), say("One."))
    assert outputs(alice.read(scheduled.run()["turn_id"])) == ["Tickets of alice-there"]


def test_requests_that_are_refused_together_refresh_once(authority, model, alice, tab):
    connect(tab(alice), "alice-there")
    model.otherwise = lambda body: (
        say(text_of(body["messages"][-1])) if body["messages"][-1]["role"] == "tool" else call("ext__up__mine")
    )
    authority.refuse_together(3)
    with ThreadPoolExecutor() as threads:
        streams = list(threads.map(alice.ask, ["My tickets?"] * 3))
    assert (list(map(outputs, streams)), authority.refreshes) == ([["Tickets of alice-there"]] * 3, ["alice-there"])


def test_an_outage_of_the_token_service_disconnects_nobody(authority, model, alice, tab):
    connect(tab(alice), "alice-there")
    authority.access.clear()
    authority.upstream.gateway = lambda seen: refusal(503) if seen.path == "/token" else authority.gateway(seen)
    assert "could not be reached, or is failing" in tickets(alice, model)
    assert status(alice) == ("unavailable", True, None)


def test_a_way_back_works_only_in_the_browser_that_set_out(authority, alice, bob, tab):
    visitor = tab(alice)
    url = way_back(visitor, "alice-there", start="/app/connections/up/connect?next=//elsewhere.example")
    for other in (tab(bob), tab(alice)):
        assert "began in another browser" in other.get(url).text
    assert (status(alice)[1], status(bob)[1]) == (False, False)
    assert [visitor.get(url).headers["Location"] for _ in range(2)] == ["/app/connections#connection-up"] * 2
    assert "was canceled" in visitor.get(way_back(visitor, "")).text
    assert (status(alice)[0], AuditEvent.objects.filter(action="connection.connect").count()) == ("connected", 1)


def test_tokens_end_with_disconnecting_and_deactivation_and_go_to_no_other_url(authority, model, alice, bob, tab):
    connect(tab(alice), "alice-there")
    connect(tab(bob), "bob-there")
    assert alice.post("/connections/up/disconnect").json()["state"] == "not_connected"
    assert {grant.subject for grant in authority.refresh.values()} == {"bob-there"}

    authority.upstream.configure(auth_mode="oauth", url=f"{authority.upstream.origin}/other")
    authority.upstream.seen.clear()
    assert ("not connected" in tickets(bob, model), status(bob)[1], authority.upstream.seen) == (True, False, [])
    bob.user.is_active = False
    bob.user.save()
    assert not OAuthRecord.objects.exists()


def test_a_client_that_the_operator_registered_is_used(authority, model, alice, tab, site, monkeypatch):
    authority.serve(registers=False)
    refused = (visitor := tab(alice)).open("/app/connections/up/connect")
    assert (refused.status_code, "needs an issuer and a client_id" in refused.text) == (502, True)

    monkeypatch.setenv("SEIZU_CREDENTIAL_UP", "the client's secret")
    authority.clients["seizu"] = OAuthClientInformationFull(
        client_id="seizu",
        client_secret="the client's secret",
        token_endpoint_auth_method="client_secret_post",
        redirect_uris=[f"{site}/app/connections/up/callback"],
        scope="read write",
    )
    client = {"issuer": authority.upstream.origin, "client_id": "seizu", "client_secret_env": "SEIZU_CREDENTIAL_UP"}
    authority.upstream.configure(oauth=client | {"scope": "read write"})
    connect(visitor, "alice-there")
    assert [grant.scopes for grant in authority.access.values()] == [["read", "write"]]
    authority.access.clear()
    assert (tickets(alice, model), authority.refreshes) == ("Tickets of alice-there", ["alice-there"])
