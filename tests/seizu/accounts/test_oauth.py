from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core import serializers
from django.db.models import F
from django.utils import timezone
from oauth2_provider.models import AccessToken, Application, Grant, RefreshToken

from seizu.accounts.models import ApiToken, AuditEvent, Identity
from seizu.tasks import sweep_oauth
from tests.support.client import Person
from tests.support.gate import decide
from tests.support.oauth import CALLBACK, OAuthClient, answer, query_of
from tests.support.visitor import Visitor


@pytest.fixture
def visitor(site, alice):
    with Visitor(site) as visitor:
        visitor.sign_in_as(alice.user)
        yield visitor


@pytest.fixture
def app(site):
    with OAuthClient(site) as app:
        assert app.register().status_code == 201
        yield app


def refusal(response):
    assert response.status_code in (400, 401, 429), response.text
    return response.json()["error"]


def trail():
    events = AuditEvent.objects.filter(action__regex="^(oauth|token)").exclude(source="cli").order_by("pk")
    return [(event.action, event.outcome, event.username) for event in events]


def test_a_refusal_leads_to_the_metadata(app, site, configure):
    metadata = "/.well-known/oauth-protected-resource/api/v1/mcp"
    assert app.post("/mcp").headers["WWW-Authenticate"] == f'Bearer resource_metadata="{site}{metadata}", scope="mcp"'
    assert 'error="invalid_token"' in app.rpc(token="dead").headers["WWW-Authenticate"]
    resource = app.get(site + metadata).json()
    assert (resource["resource"], resource["authorization_servers"]) == (f"{site}/api/v1/mcp", [site])
    server = app.get(f"{site}/.well-known/oauth-authorization-server").json()
    assert (server["issuer"], server["code_challenge_methods_supported"]) == (site, ["S256"])
    assert (server["response_types_supported"], server["scopes_supported"]) == (["code"], ["mcp"])

    configure(SEIZU_PUBLIC_URL="https://seizu.example")
    assert f'"https://seizu.example{metadata}"' in app.post("/mcp").headers["WWW-Authenticate"]
    configure(MCP_ENABLED=False)
    assert {app.get(site + metadata).status_code, app.post(f"{site}/oauth/register").status_code} == {404}


def test_a_token_works_only_at_mcp_and_its_approval_outlasts_a_refresh(app, visitor, alice):
    def call():
        return app.rpc("tools/call", name="reports__delete", arguments={"report_id": report}).json()["result"]

    report = alice.post("/reports", json={"name": "Old"}).json()["report_id"]
    app.sign_in(visitor, scope="api offline_access")
    assert (app.tokens["scope"], app.tokens["expires_in"]) == ("mcp", 3600)
    confirmation = call()["structuredContent"]["confirmation_id"]
    assert app.refresh(scope="api").json()["scope"] == "mcp"
    with Person(app.address, app.tokens["access_token"]) as itself:
        decision = itself.post(f"/confirmations/{confirmation}/decision", json={"decision": "approved"})
        assert decision.status_code == 401
        assert itself.get(app.address + app.consent_path()).headers["location"].startswith("/accounts/login/")

    decide(alice, confirmation)
    call()
    assert alice.get(f"/reports/{report}").status_code == 404


def test_a_stale_token_is_refreshed_and_no_secret_is_stored(app, visitor, caplog):
    first = app.sign_in(visitor).tokens
    ApiToken.objects.exclude(family=None).update(stale_at=timezone.now())
    assert app.rpc().status_code == 401
    assert app.refresh().status_code == app.rpc().status_code == 200
    assert {app.rpc(token=it).status_code for it in (first["access_token"], app.tokens["refresh_token"])} == {401}

    models = (ApiToken, AuditEvent, AccessToken, RefreshToken, Grant)
    kept = serializers.serialize("json", [row for model in models for row in model.objects.all()]) + caplog.text
    secrets = [tokens[name] for tokens in (first, app.tokens) for name in ("access_token", "refresh_token")]
    assert [secret for secret in secrets if secret[:8] in kept] == []
    assert trail()[:2] == [("oauth.consent", "ok", "alice"), ("token.create", "ok", "alice")]

    ApiToken.objects.exclude(family=None).update(expires_at=timezone.now())
    assert refusal(app.refresh()) == "invalid_grant"


def test_refreshes_may_race_but_a_token_that_is_reused_later_ends_the_sign_in(app, visitor):
    spent = app.sign_in(visitor).tokens["refresh_token"]
    with ThreadPoolExecutor(3) as threads:
        assert sorted(each.status_code for each in threads.map(app.refresh, [spent] * 3)) == [200, 400, 400]
    assert app.rpc().status_code == 200

    RefreshToken.objects.update(revoked=F("revoked") - timedelta(minutes=1))
    assert refusal(app.refresh(spent)) == refusal(app.refresh()) == "invalid_grant"
    assert trail()[-1] == ("token.revoke", "ok", "alice")
    assert app.rpc().status_code == 401


@pytest.mark.parametrize("how", ["page", "access_token", "refresh_token", "deactivation"])
def test_a_sign_in_ends_for_good(app, visitor, alice, how):
    app.sign_in(visitor)
    assert "Notes (local)" in visitor.open("/accounts/tokens/").text
    if how == "page":
        visitor.submit(f"/accounts/tokens/{ApiToken.objects.exclude(family=None).get().pk}/revoke")
    elif how == "deactivation":
        code = app.code_from(visitor)
        for alice.user.is_active in (False, True):
            alice.user.save()
        assert refusal(app.redeem(code)) == "invalid_grant"
    else:
        with OAuthClient(app.address) as other:
            other.register()
            other.send_form("revoke", token=app.tokens[how])
            assert refusal(other.refresh(app.tokens["refresh_token"])) == "invalid_grant"
        assert app.rpc().status_code == app.send_form("revoke", token=app.tokens[how]).status_code == 200
    assert (app.rpc().status_code, refusal(app.refresh())) == (401, "invalid_grant")
    assert (("token.revoke", "ok", "alice") in trail()) == (how != "deactivation")


def test_a_token_follows_its_users_roles_and_pauses_while_they_have_lapsed(app, visitor, alice):
    assert "graph__query" in app.sign_in(visitor).rpc().text
    alice.user.groups.clear()
    assert app.rpc().json()["result"]["tools"] == []

    identity = Identity.objects.create(user=alice.user, issuer="i", subject="s", lapses_at=timezone.now())
    assert (app.rpc().status_code, refusal(app.refresh())) == (401, "invalid_grant")
    assert "lapsed" in app.rpc().text
    identity.delete()
    assert app.rpc().status_code == app.refresh().status_code == 200


def test_a_code_needs_its_verifier_and_works_once(app, visitor):
    code = app.code_from(visitor, nonce="n" * 300)
    for wrong in ({"code_verifier": "w" * 43}, {"code_verifier": ""}, {"redirect_uri": f"{CALLBACK}/other"}):
        assert refusal(app.redeem(code, **wrong)) in ("invalid_grant", "invalid_request")
    assert app.redeem(code).status_code == 200
    assert refusal(app.redeem(code)) == "invalid_grant"
    for grant in ("password", "client_credentials", ""):
        assert refusal(app.send_form(grant_type=grant, username="alice", password="x")) == "unsupported_grant_type"
    for malformed in (app.redeem("\0"), app.refresh("\0", client_id="\0"), app.send_form("revoke?%zz", token="t")):
        assert refusal(malformed).startswith("invalid_")


def test_a_client_with_a_secret_must_send_it(app, visitor):
    secret = app.register(token_endpoint_auth_method=None).json()["client_secret"]
    stored = Application.objects.get(client_id=app.client_id).client_secret
    code = app.code_from(visitor)
    assert refusal(app.redeem(code)) == refusal(app.redeem(code, client_secret=stored)) == "invalid_client"
    assert app.redeem(code, auth=(app.client_id, secret)).status_code == 200
    assert app.refresh(client_secret=secret).status_code == 200


def test_the_user_is_asked_every_time_and_may_deny(app, visitor, site):
    app.sign_in(visitor)
    path = app.consent_path(approval_prompt="auto", prompt="none")
    assert visitor.open(path).status_code == 200
    assert app.get(site + path).headers["location"].startswith("/accounts/login/")
    assert visitor.post(site + path, data={"allow": ""}).status_code == 403

    assert query_of(answer(visitor, path, "deny")) == {"error": "access_denied", "state": "s 1", "iss": site}
    assert (trail()[-1], Grant.objects.count()) == (("oauth.consent", "denied", "alice"), 0)


def test_a_bad_request_is_explained_and_sends_the_browser_nowhere(app, visitor):
    cases = [
        ({"code_challenge": None}, "Code challenge required"),
        ({"code_challenge_method": "plain"}, "S256"),
        ({"code_challenge_method": None}, "S256"),
        ({"code_challenge": "c" * 200}, "S256"),
        ({"resource": "https://other.example/mcp"}, "another address"),
        ({"redirect_uri": "https://other.example/callback"}, "Mismatching redirect"),
        ({"redirect_uri": "http://127.0.0.1:x/callback"}, "redirect"),
        ({"client_id": "swept"}, "client_id"),
        ({"client_id": "\0"}, "cannot connect"),
        ({"response_type": "token"}, "unauthorized_client"),
    ]
    for changes, reason in cases:
        path = app.consent_path(**changes)
        for page in (visitor.open(path), visitor.submit(path, allow="")):
            assert (page.status_code, reason in page.text, "refresh" in page.text) == (400, True, False), changes
    assert not Grant.objects.exists()


def test_registration_takes_what_real_clients_send_and_no_unsafe_address(app):
    uris = ["https://vscode.dev/redirect", "http://localhost/", "http://[::1]:33418", "cursor://anysphere.mcp/callback"]
    grants = ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"]
    made = app.register(redirect_uris=[*uris, "com.example.app:/done"], grant_types=grants, client_name="a\u202e\n b")
    assert (made.json()["grant_types"], made.json()["client_name"]) == (grants[:2], "a b")

    unsafe = ["http://example.com/", "javascript://x/%0aalert(1)", "data:text/html,x", "https://a.example/#b", "/"]
    unsafe += ["https://claude.ai@b.example/", "https://cl\u0430ude.ai/", "https://a.example/ https://b.example/"]
    assert {refusal(app.register(redirect_uris=[uri])) for uri in unsafe} == {"invalid_redirect_uri"}
    wrong = [{"redirect_uris": []}, {"redirect_uris": [1]}, {"grant_types": ["password"]}, {"client_name": {}}]
    assert {refusal(app.register(**each)) for each in wrong} == {"invalid_client_metadata"}
    assert [app.register().status_code for _ in range(17)] == [201] * 16 + [429]


def test_unused_clients_are_swept(app, visitor):
    def left_after(days):
        Application.objects.update(created=timezone.now() - timedelta(days=days))
        ApiToken.objects.exclude(family=None).update(expires_at=timezone.now() + timedelta(days=30 - days))
        sweep_oauth()
        return set(Application.objects.values_list("name", flat=True)) - {"Seizu command line"}

    app.sign_in(visitor).register(client_name="Never used")
    assert [left_after(days) for days in (6, 8, 89, 91)] == [{"Notes", "Never used"}, {"Notes"}, {"Notes"}, set()]
    assert Application.objects.get().client_id == "seizu-cli"
