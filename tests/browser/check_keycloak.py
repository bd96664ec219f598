"""A real Keycloak on loopback, set up by the manual's recipe. `make test-keycloak` runs this; `make test` does not."""

import os
import signal
from contextlib import suppress
from datetime import timedelta

import httpx
import pytest
from django.db.models import F
from playwright.sync_api import expect
from starlette.responses import JSONResponse

from seizu.accounts.audit import OPERATOR
from seizu.accounts.models import Identity, User
from seizu.accounts.tokens import create_token
from seizu.tasks import recheck
from tests.support.client import Person
from tests.support.commands import run_command
from tests.support.external import refusal, text
from tests.support.manual import BLOCKS, ROOT, settings_under
from tests.support.model import call, say
from tests.support.programs import eventually
from tests.support.services import Service
from tests.support.terminal import run_shell

HOME = ROOT / ".services" / "keycloak"
RECIPE = "identity-providers.md#keycloak"
PASSWORD = "for this test only"

pytestmark = pytest.mark.timeout(900)


class Keycloak(Service):
    def start(self):
        self.address = f"http://127.0.0.1:{self.port}"
        options = ["--http-host=127.0.0.1", f"--http-port={self.port}", "--cache=local", "--db=dev-mem"]
        first_user = ["--bootstrap-admin-username=admin", f"--bootstrap-admin-password={PASSWORD}"]
        self._spawn([HOME / "bin" / "kc.sh", "start-dev", *options, *first_user], patience=600)

    def stop(self, how=signal.SIGTERM):
        super().stop(how)

    def _answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.address}/realms/master", trust_env=False).is_success

    def shell(self, script):
        path = f"{HOME / 'bin'}{os.pathsep}{os.environ['PATH']}"
        sign_in = f"kcadm.sh config credentials --server {self.address} --realm master --user admin --password "
        return run_shell(f"{sign_in}'{PASSWORD}'\n{script}", PATH=path, KC_OPTS=f"-Duser.home={self.folder}")

    def manage(self, method, path, body=None):
        form = {"grant_type": "password", "client_id": "admin-cli", "username": "admin", "password": PASSWORD}
        with httpx.Client(base_url=self.address, timeout=60, trust_env=False) as client:
            token = client.post("/realms/master/protocol/openid-connect/token", data=form).json()["access_token"]
            headers = {"Authorization": f"Bearer {token}"}
            return client.request(method, f"/admin/realms{path}", json=body, headers=headers).raise_for_status()

    def add_user(self, name, *roles):
        """Return the user's path in the admin API."""
        about = {"username": name, "firstName": name, "lastName": "Test", "email": f"{name}@example.com"}
        password = [{"type": "password", "value": PASSWORD}]
        made = self.manage(
            "POST", "/main/users", about | {"enabled": True, "emailVerified": True, "credentials": password}
        )
        user = made.headers["Location"].partition("/admin/realms")[2]
        self.manage("POST", f"{user}/role-mappings/realm", self.roles(*roles))
        return user

    def roles(self, *names):
        return [self.manage("GET", f"/main/roles/{name}").json() for name in names]


@pytest.fixture(scope="module")
def _keycloak(_server):
    with Keycloak() as server:
        server.manage("POST", "", {"realm": "main", "enabled": True})
        server.add_user("dana")
        (recipe,) = (block.text for block in BLOCKS if (block.place, block.language) == (RECIPE, "sh"))
        server.shell(recipe.replace("https://seizu.example.com", _server))
        yield server


@pytest.fixture
def keycloak(_keycloak, configure, console):
    settings = settings_under(RECIPE)
    settings["OIDC_ISSUER"] = settings["OIDC_ISSUER"].replace("https://keycloak.example.com", _keycloak.address)
    configure(**settings)
    console.allow("status of 403")
    return _keycloak


def give_password(page, name):
    page.locator("#username").fill(name)
    page.locator("#password").fill(PASSWORD)
    page.locator("#kc-login").click()


def sign_in(browse, name):
    page = browse()
    page.goto("/accounts/oidc/login/")
    give_password(page, name)
    page.wait_for_url(lambda url: "/realms/" not in url)
    return page


def roles_of(name):
    return list(User.objects.get(username=name).groups.values_list("name", flat=True))


def recheck_now():
    Identity.objects.update(checked_at=F("checked_at") - timedelta(minutes=16))
    recheck()


def test_the_recipe_signs_a_user_in_with_their_role(keycloak, browse, configure):
    assert "accepts the client" in run_command("doctor", "oidc").stdout
    expect(sign_in(browse, "dana").get_by_role("link", name="Findings")).to_be_visible()
    assert (roles_of("dana"), User.objects.get().email) == (["seizu-editor"], "dana@example.com")
    keycloak.add_user("nobody")
    expect(sign_in(browse, "nobody").locator("body")).to_contain_text("gives you no role")
    configure(OIDC_CLIENT_SECRET="wrong")
    assert "refuses the client" in run_command("doctor", "oidc").stdout


def test_without_the_mapper_the_missing_claim_is_named(keycloak, browse, configure, site):
    plain = {"clientId": "plain", "secret": "its-secret", "redirectUris": [f"{site}/accounts/oidc/callback/"]}
    keycloak.manage("POST", "/main/clients", plain)
    configure(OIDC_CLIENT_ID="plain")
    expect(sign_in(browse, "dana").locator("body")).to_contain_text("no claim “realm_access.roles”")


@pytest.mark.parametrize("removal", ["deleted", "disabled", "unassigned"])
def test_removal_there_ends_access_here(keycloak, browse, site, removal):
    user = keycloak.add_user(removal, "seizu-viewer", "seizu-admin")
    page = sign_in(browse, removal)
    with Person(site, create_token(OPERATOR, User.objects.get())) as program:
        keycloak.manage("DELETE", f"{user}/role-mappings/realm", keycloak.roles("seizu-admin"))
        for _ in range(2):
            recheck_now()
        assert (roles_of(removal), program.get("/reports").status_code) == (["seizu-viewer"], 200)

        match removal:
            case "deleted":
                keycloak.manage("DELETE", user)
            case "disabled":
                keycloak.manage("PUT", user, {"enabled": False})
            case "unassigned":
                keycloak.manage("DELETE", f"{user}/role-mappings/realm", keycloak.roles("seizu-viewer"))
        recheck_now()
        assert program.get("/reports").status_code == 401
    page.goto("/app/reports")
    assert "/accounts/login/" in page.url


def test_two_users_reach_an_mcp_server_that_keycloak_protects(keycloak, browse, site, upstream, model, alice, bob):
    issuer, refused, names = f"{keycloak.address}/realms/main", set(), []

    def gateway(seen):
        if seen.path != "/mcp":
            return JSONResponse({"resource": upstream.url, "authorization_servers": [issuer]})
        header = {"Authorization": seen.headers.get("Authorization", "none")}
        who = httpx.get(f"{issuer}/protocol/openid-connect/userinfo", headers=header, trust_env=False)
        if who.is_error or header["Authorization"] in refused:
            return refusal(401, www_authenticate="Bearer")
        names.append(who.json()["preferred_username"])
        return None

    client = {"clientId": "mcp", "publicClient": True, "redirectUris": [f"{site}/app/connections/up/callback"]}
    keycloak.manage("POST", "/main/clients", client)
    upstream.configure(oauth={"issuer": issuer, "client_id": "mcp", "scope": "openid profile"})
    upstream.gateway = gateway
    upstream.offer("mine", lambda _: text(f"Tickets of {names[-1]}"))

    def tickets(person):
        model.script(call("ext__up__mine"), say("Seen."))
        person.ask("My tickets?")
        return model.results()[0]

    for person in (alice, bob):
        keycloak.add_user(f"{person.name}-there")
        page = browse(person)
        page.goto("/app/connections/up/connect")
        page.get_by_role("link", name="Continue to").click()
        give_password(page, f"{person.name}-there")
        expect(page.locator(".connection .badge")).to_have_text("Connected")
    for person in (alice, bob, alice):
        assert f"Tickets of {person.name}-there" in tickets(person)
        refused.add(upstream.calls[-1].headers["Authorization"])  # The next call must refresh.
    page.get_by_role("button", name="Disconnect").click()
    eventually(lambda: "has revoked" in page.content())
