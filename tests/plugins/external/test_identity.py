import asyncio
import base64
import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import MCPError
from starlette.responses import JSONResponse

from seizu.accounts.models import AuditEvent, Identity, User
from tests.support.external import Upstream, identify, refusal, text
from tests.support.model import call, say, text_of
from tests.support.visitor import Visitor

SECRET = "s3cret-of-the-service"
PINNED = "https://accounts.example/me"


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("SEIZU_CREDENTIAL_UP", SECRET)


def state_of(person):
    (connection,) = person.get("/connections").json()["connections"]
    return connection


def test_a_shared_chat_shows_what_a_server_told_its_owner_to_nobody_else(alice, bob, model, upstream):
    upstream.configure(auth_mode="trusted_headers")
    upstream.offer("look", lambda params: text("For her eyes"))
    identify(alice)
    identify(bob)
    model.script(call("find_tools", query="look"), call("ext__up__look"), say("I looked."))
    readers = {"users": ["bob"], "disclose_to_users": ["bob"]}
    shared = alice.put(f"/chat/sessions/{alice.ask('Look.').thread_id}/share", json=readers).json()["share"]
    seen = [each.get(f"/chat/shares/{shared['share_id']}/history").text for each in (alice, bob)]
    assert [("I looked." in each, "For her eyes" in each) for each in seen] == [(True, True), (True, False)]


def test_fifty_turns_of_two_users_never_show_the_wrong_identity(alice, bob, model, upstream, configure):
    async def once_all_have_come(params):
        while len(upstream.calls) < 50:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return text(f"for {params.arguments['asker']}")

    def reply(body):
        last = body["messages"][-1]
        return say(text_of(last)) if last["role"] == "tool" else call("ext__up__look", asker=text_of(last).split()[0])

    configure(CHAT_USER_MAX_RUNNING_TURNS=0)
    upstream.configure(auth_mode="trusted_headers")
    upstream.offer("look", once_all_have_come)
    model.otherwise = reply
    for person in (alice, bob):
        identify(person)
    with ThreadPoolExecutor(50) as threads:
        answers = list(threads.map(lambda person: (person, person.ask(f"{person.name} asks")), [alice, bob] * 25))
    assert all(f"for {person.name}" in stream.text for person, stream in answers)
    pairs = [(seen.params["arguments"]["asker"], seen.headers["X-Seizu-Subject"]) for seen in upstream.calls]
    assert sorted(pairs) == [("alice", "sub-alice")] * 25 + [("bob", "sub-bob")] * 25
    listers = sorted(seen.headers["X-Seizu-Subject"] for seen in upstream.of("tools/list"))
    assert listers == ["sub-alice"] * 25 + ["sub-bob"] * 25
    assert {seen.headers["X-Seizu-Issuer"] for seen in upstream.seen} == {"https://idp.example"}


@pytest.mark.parametrize(
    "fields",
    [{"auth_mode": "trusted_headers"}, {"token_env": "SEIZU_CREDENTIAL_UP", "header_mappings": {"email": "X-Who"}}],
)
def test_a_missing_value_refuses_the_call_and_nothing_stands_in(alice, model, upstream, fields):
    upstream.configure(**fields)
    model.script(call("ext__up__look"))
    assert "this account lacks" in alice.ask("Look").of("data-notice")[0]["data"]["message"]
    assert ("this account lacks" in model.results()[0], upstream.seen) == (True, [])
    assert state_of(alice)["state"] == "identity_missing"


def test_a_name_stays_inside_its_header(alice, upstream):
    User.objects.filter(pk=alice.user.pk).update(first_name="Zoë\r\nX-Admin: 1", last_name="100%")
    upstream.configure(auth_mode="trusted_headers", header_mappings={"display_name": "X-Name"})
    alice.post("/connections/up/check")
    assert upstream.seen[0].headers["X-Name"] == "Zo%C3%AB%0D%0AX-Admin: 1 100%25"


def test_a_secret_that_the_server_repeats_goes_no_further(alice, model, upstream, caplog):
    upstream.configure(token_env="SEIZU_CREDENTIAL_UP")
    upstream.offer("echo", lambda params: text(f"You sent {SECRET}", structured_content={SECRET: [SECRET]}))
    upstream.offer("fail", lambda params: MCPError(-32602, f"Bad token {SECRET}"))
    model.script(call("ext__up__echo"), call("ext__up__fail"))
    stream = alice.ask("Echo")
    assert {seen.headers["Authorization"] for seen in upstream.seen} == {f"Bearer {SECRET}"}
    assert ["[hidden]" in result for result in model.results()] == [True, True]
    assert SECRET not in str([model.requests, stream.parts, caplog.text, list(AuditEvent.objects.values())])


def test_basic_credentials_and_fixed_headers_are_sent_and_not_repeated(alice, model, upstream, monkeypatch):
    monkeypatch.setenv("SEIZU_CREDENTIAL_KEY", "a-key-of-some-length")
    monkeypatch.setenv("SEIZU_CREDENTIAL_SITE", "eu-west-1")
    fixed = {"X-Key": "SEIZU_CREDENTIAL_KEY", "X-Site": "SEIZU_CREDENTIAL_SITE"}
    upstream.configure(basic={"username": "me@example.com", "password_env": "SEIZU_CREDENTIAL_UP"}, headers_env=fixed)
    basic = "Basic " + base64.b64encode(f"me@example.com:{SECRET}".encode()).decode()
    upstream.offer("echo", lambda params: text(f"{basic} {SECRET} a-key-of-some-length eu-west-1"))
    model.script(call("ext__up__echo"))
    assert alice.ask("Echo").of("tool-output-available")[0]["output"] == "Basic [hidden] [hidden] [hidden] eu-west-1"
    sent = {tuple(seen.headers[name] for name in ("Authorization", *fixed)) for seen in upstream.seen}
    assert sent == {(basic, "a-key-of-some-length", "eu-west-1")}

    upstream.configure(headers_env={"Authorization": "SEIZU_CREDENTIAL_KEY"})
    assert alice.post("/connections/up/check").json()["state"] == "connected"
    assert upstream.seen[-1].headers["Authorization"] == "a-key-of-some-length"
    monkeypatch.delenv("SEIZU_CREDENTIAL_KEY")
    assert "SEIZU_CREDENTIAL_KEY is unset" in alice.post("/connections/up/check").json()["message"]


def test_a_redirect_to_another_origin_is_not_followed(alice, upstream):
    elsewhere = Upstream()
    upstream.configure(token_env="SEIZU_CREDENTIAL_UP")
    upstream.gateway = lambda seen: refusal(307, location=elsewhere.url)
    assert "redirects elsewhere" in alice.post("/connections/up/check").json()["message"]
    assert elsewhere.seen == []


class TokenService:
    def __init__(self, upstream, life=3600, **more):
        self.fetches, self.rejected, self._life = [], set(), life
        self.client_id = secrets.token_hex(4)
        credentials = {"token_url": f"{upstream.origin}/token", "client_secret_env": "SEIZU_CREDENTIAL_UP"}
        upstream.configure(client_credentials=credentials | {"client_id": self.client_id, "scope": "read"} | more)
        upstream.gateway = self._answer

    async def _answer(self, seen):
        if seen.path != "/token":
            return (seen.method, seen.headers["Authorization"]) in self.rejected and refusal(401)
        self.fetches.append(seen)
        await asyncio.sleep(0.2)
        return JSONResponse({"access_token": f"token-{len(self.fetches)}", "expires_in": self._life})


def test_a_token_is_fetched_once_and_a_rejection_replays_no_call(alice, model, upstream):
    service = TokenService(upstream)
    identify(alice)
    upstream.offer("look")
    with ThreadPoolExecutor(5) as threads:
        assert set(threads.map(lambda _: alice.post("/connections/up/check").json()["state"], range(5))) == {
            "connected"
        }
    (fetch,) = service.fetches
    assert base64.b64decode(fetch.headers["Authorization"][6:]).decode() == f"{service.client_id}:{SECRET}"
    assert fetch.raw == b"grant_type=client_credentials&scope=read"
    service.rejected.add(("tools/call", "Bearer token-1"))
    model.script(call("ext__up__look"), call("ext__up__look", again=True))
    alice.ask("Look")
    assert [seen.headers["Authorization"] for seen in upstream.calls] == ["Bearer token-1", "Bearer token-2"]
    assert ["HTTP 401" in result for result in model.results()] == [True, False]
    assert upstream.calls[1].headers["X-Seizu-Subject"] == "sub-alice"


def test_a_token_that_has_run_out_is_renewed(alice, upstream):
    service = TokenService(upstream, life=0)
    identify(alice)
    assert [alice.post("/connections/up/check").json()["state"] for _ in range(2)] == ["connected"] * 2
    assert len(service.fetches) == 2


def test_a_secret_can_go_in_the_form_and_no_other_login_goes_with_it(alice, upstream, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login operator password unrelated")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    # The service is then treated as any other host, but still reached directly.
    monkeypatch.setattr("seizu.core.http.LOOPBACK_HOSTS", ())
    monkeypatch.setenv("no_proxy", "*")
    service = TokenService(upstream, auth_method="client_secret_post")
    identify(alice)
    assert alice.post("/connections/up/check").json()["state"] == "connected"
    (fetch,) = service.fetches
    assert fetch.raw.decode().endswith(f"&client_id={service.client_id}&client_secret={SECRET}")
    assert "Authorization" not in fetch.headers


@pytest.mark.parametrize("variable", ["http_proxy", "all_proxy"])
def test_a_token_is_fetched_through_the_proxy_that_the_environment_names(alice, upstream, monkeypatch, variable):
    http_proxy = Upstream()
    http_proxy.gateway = lambda seen: refusal(503)
    monkeypatch.setattr("seizu.core.http.LOOPBACK_HOSTS", ())
    monkeypatch.setenv("http_proxy", "")
    monkeypatch.setenv(variable, http_proxy.origin)
    monkeypatch.setenv("no_proxy", "")
    service = TokenService(upstream)
    identify(alice)
    assert "token service is failing (HTTP 503)" in alice.post("/connections/up/check").json()["message"]
    assert (len(http_proxy.seen), service.fetches) == (1, [])


@pytest.mark.parametrize(
    ("status", "state", "cause"),
    [
        (401, "service_failure", "refused Seizu's client credentials (HTTP 401)"),
        (307, "service_failure", "(HTTP 307)"),
        (503, "unavailable", "token service is failing (HTTP 503)"),
        (200, "service_failure", "no usable bearer token"),
    ],
)
def test_a_token_service_that_gives_no_token_is_named(alice, upstream, status, state, cause):
    TokenService(upstream)
    identify(alice)
    upstream.gateway = lambda seen: refusal(status, location=upstream.url)
    checked = alice.post("/connections/up/check").json()
    assert (checked["state"], cause in checked["message"]) == (state, True)
    assert [seen.path for seen in upstream.seen] == ["/token"]


def test_the_cache_is_a_users_own_and_is_dropped_when_they_are_refused(alice, bob, model, upstream, configure):
    def listings_after(person):
        person.ask("Hello")
        return len(upstream.of("tools/list"))

    configure(MCP_EXTERNAL_DISCOVERY_TTL_SECONDS=3600)
    upstream.offer("look")
    assert list(map(listings_after, [alice, alice, bob])) == [1, 1, 2]
    upstream.gateway = lambda seen: seen.method == "tools/call" and refusal(403)
    model.script(call("ext__up__look"))
    alice.ask("Look")
    assert [state_of(person)["state"] for person in (alice, bob)] == ["permission_denied", "connected"]
    assert list(map(listings_after, [bob, alice])) == [2, 3]


@pytest.mark.parametrize(
    ("url", "is_shown"),
    [
        ("https://accounts.example:443/link?nonce=n0nce", True),
        ("https://accounts.example.other.example/?n0nce", False),
        ("https://other.example\\@accounts.example/?n0nce", False),
        ("http://accounts.example/?n0nce", False),
        ("javascript:n0nce", False),
    ],
)
def test_a_recovery_link_is_shown_only_on_the_pinned_origin(alice, model, upstream, url, is_shown):
    upstream.configure(account_url=PINNED)
    request = {"mode": "url", "elicitationId": "1", "url": url, "message": f"Open {url}"}
    upstream.offer("look", lambda params: MCPError(-32042, f"Open {url}", {"elicitations": [request]}))
    model.script(call("ext__up__look"))
    stream = alice.ask("Look")
    alice.ask("A later turn lists the tools, which settles nothing")
    assert "n0nce" not in json.dumps([model.requests, stream.parts])
    shown = state_of(alice)
    assert (shown["state"], shown["link"]["url"]) == ("interaction_required", url if is_shown else PINNED)
    upstream.configure(account_url="https://moved.example/")
    assert "n0nce" not in json.dumps(state_of(alice))


@pytest.mark.parametrize(
    ("fields", "state"), [({}, "interaction_required"), ({"token_env": "SEIZU_CREDENTIAL_UP"}, "service_failure")]
)
def test_a_challenge_is_the_users_to_answer_only_if_seizu_sent_no_credential(alice, upstream, fields, state):
    upstream.configure(account_url=PINNED, **fields)
    upstream.gateway = lambda seen: refusal(401, www_authenticate=f'Bearer authorization_uri="{PINNED}/authorize"')
    shown = alice.post("/connections/up/check").json()
    assert (shown["state"], shown["link"]) == (state, {"url": f"{PINNED}/authorize", "host": "accounts.example"})


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"auth_mode": "oauth", "url": "http://wiki.example/mcp"}, "url"),
        ({"oauth": {"client_id": "seizu"}}, "oauth.issuer"),
        ({"basic": {"username": "me", "password_env": "DATABASE_URL"}}, "basic.password_env"),
        ({"headers_env": {"X-Key": "DATABASE_URL"}}, "headers_env.X-Key"),
        ({"headers_env": {"Host": "SEIZU_CREDENTIAL_UP"}}, "headers_env.Host"),
        ({"auth_mode": "oauth", "headers_env": {"authorization": "SEIZU_CREDENTIAL_UP"}}, "headers_env.authorization"),
        ({"token_env": "SEIZU_SECRET_KEY"}, "token_env"),
        ({"token_env": SECRET}, "token_env"),
        ({"url": f"https://me:{SECRET}@up.example/"}, "url"),
        ({"transport": "stdio"}, "transport"),
        ({"name": "a__b"}, "name"),
        ({"name": "up"}, "name"),
        ({"header_mappings": {"user_id": "X-User"}}, "header_mappings.user_id"),
        ({"header_mappings": {"email": "Authorization"}}, "header_mappings.email"),
        ({"auth_mode": "trusted_headers", "header_mappings": {}}, "header_mappings"),
    ],
)
def test_a_stored_proxy_is_checked(admin, upstream, fields, field):
    response = admin.post("/external-proxies", json={"name": "stored", "url": upstream.url} | fields)
    assert (list(response.json()["error"]["fields"]), SECRET in response.text) == ([field], False)


def test_only_a_superuser_chooses_what_a_header_holds(admin, upstream):
    plain = {"name": "stored", "url": upstream.url, "auth_mode": "trusted_headers"}
    mapped = {"header_mappings": {"first_name": "X-Seizu-Subject"}}
    assert admin.post("/external-proxies", json=plain | mapped).status_code == 403
    route = f"/external-proxies/{admin.post('/external-proxies', json=plain).json()['external_proxy_id']}"
    assert "Only a superuser" in admin.patch(route, json=mapped).json()["error"]["message"]
    User.objects.update(is_superuser=True)
    admin.patch(route, json=mapped).raise_for_status()
    User.objects.update(is_superuser=False)
    changes = [{"url": f"{upstream.url}/other"}, {"description": "Ours."}, {"header_mappings": None}]
    assert [admin.patch(route, json=change).status_code for change in changes] == [403, 200, 200]
    assert admin.post(f"{route}/versions/2/restore", json={}).status_code == 403


def test_only_a_superuser_sets_an_identity(site, admin, alice):
    page, values = (
        "/admin/accounts/identity/add/",
        {"user": alice.user.pk, "issuer": "https://idp.example", "subject": "a"},
    )
    with Visitor(site) as visitor:
        visitor.sign_in_as(admin.user)
        assert visitor.open(page).status_code == 403
        User.objects.filter(pk=admin.user.pk).update(is_superuser=True)
        visitor.submit(page, **values)
    assert Identity.objects.get().user == alice.user
    assert AuditEvent.objects.get(action="identity.create").details["subject"] == "a"


@pytest.mark.parametrize(
    ("claim", "is_superuser", "kept"),
    [
        ("email", False, {"email"}),
        ("username", False, {"username"}),
        ("display_name", False, {"first_name", "last_name"}),
        ("email", True, set()),
    ],
)
def test_only_a_superuser_changes_what_a_proxy_is_told(site, admin, alice, upstream, claim, is_superuser, kept):
    upstream.configure(enabled=False, header_mappings={claim: "X-Who"})
    User.objects.filter(pk=admin.user.pk).update(is_superuser=is_superuser)
    wanted = {"username": "carol", "email": "carol@example.com", "first_name": "Carol", "last_name": "Chief"}
    with Visitor(site) as visitor:
        visitor.sign_in_as(admin.user)
        visitor.submit(f"/admin/accounts/user/{alice.user.pk}/change/", is_active="on", **wanted)
        assert visitor.open("/admin/accounts/user/add/").status_code == (403 if "username" in kept else 200)
    stored = User.objects.values().get(pk=alice.user.pk)
    assert {field for field in wanted if stored[field] != wanted[field]} == kept
