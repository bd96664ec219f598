"""An OAuth client of Seizu's, written out by hand, and a user who answers its request without a browser."""

import base64
import hashlib
import html
import re
import webbrowser
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from tests.support.client import Person
from tests.support.visitor import Visitor

CALLBACK = "http://127.0.0.1:1/callback"
VERIFIER = "v" * 43
_CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def answer(visitor, path, button="allow"):
    """Press a button on the consent page, and return the address to which the browser would go."""
    page = visitor.submit(path, **{button: ""})
    assert page.status_code == 200, page.text
    return html.unescape(re.search(r'content="0; url=([^"]+)"', page.text)[1])


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


@pytest.fixture
def laptop(site, tmp_path, monkeypatch):
    """Where `seizu login` runs. Its browser is signed in as `user`, presses `button`, and goes back through `edit`."""
    laptop = SimpleNamespace(user=None, button="allow", edit=str)
    laptop.credentials = tmp_path / "config" / "seizu-cli" / "credentials.json"

    def browse(address):
        with Visitor(site) as visitor:
            visitor.sign_in_as(laptop.user)
            visitor.get(laptop.edit(answer(visitor, address.removeprefix(site), laptop.button)))

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr(webbrowser, "open", browse)
    return laptop


class OAuthClient(Person):
    def register(self, **metadata):
        usual = {"client_name": "Notes", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
        response = self.post(f"{self.address}/oauth/register", json=usual | metadata)
        self.client_id = response.json().get("client_id")
        return response

    def consent_path(self, **changes):
        asked = {"response_type": "code", "client_id": self.client_id, "redirect_uri": CALLBACK, "state": "s 1"}
        asked |= {"code_challenge": _CHALLENGE, "code_challenge_method": "S256", "resource": f"{self.base_url}mcp"}
        return "/oauth/authorize?" + urlencode({name: it for name, it in (asked | changes).items() if it is not None})

    def send_form(self, endpoint="token", auth=None, **fields):
        return self.post(f"{self.address}/oauth/{endpoint}", data={"client_id": self.client_id} | fields, auth=auth)

    def redeem(self, code, **changes):
        fields = {"code": code, "code_verifier": VERIFIER, "redirect_uri": CALLBACK} | changes
        return self._keep(self.send_form(grant_type="authorization_code", **fields))

    def refresh(self, token=None, **more):
        token = token or self.tokens["refresh_token"]
        return self._keep(self.send_form(grant_type="refresh_token", refresh_token=token, **more))

    def code_from(self, visitor, **changes):
        return query_of(answer(visitor, self.consent_path(**changes)))["code"]

    def sign_in(self, visitor, **changes):
        assert self.redeem(self.code_from(visitor, **changes)).status_code == 200
        return self

    def _keep(self, response):
        if response.status_code == 200:
            self.tokens = response.json()
        return response

    def rpc(self, method="tools/list", token=None, **params):
        headers = {"Authorization": f"Bearer {token or self.tokens['access_token']}"}
        headers["Accept"] = "application/json, text/event-stream"
        return self.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers=headers)
