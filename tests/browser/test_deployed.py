"""A cluster with the Compose file's commands and settings, behind the sample nginx with TLS. No container is run."""

import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.chat_page import ChatPage
from tests.support import compose
from tests.support.client import Person, error_of
from tests.support.deployment import SEIZU, Deployment, wait_for_output
from tests.support.mcp import LEGACY, MODERN, McpClient
from tests.support.model import Hold, say
from tests.support.nginx import Nginx
from tests.support.oauth import OAuthClient
from tests.support.packages import plugin, upload
from tests.support.programs import eventually
from tests.support.reports import make_report
from tests.support.visitor import Visitor


class Composed(Deployment):
    """Compose's service names and ports are exchanged for loopback, and its Neo4j for the demo graph."""

    def __enter__(self):
        super().__enter__()
        self.nginx = self.enter_context(Nginx(self.port))
        chosen = {"SEIZU_PUBLIC_URL": self.nginx.address, "SEIZU_TRUSTED_PROXIES": "1", "NEO4J_URI": ""}
        self.services = compose.services(compose.new_variables(self.folder) | chosen)
        self.env |= {name: value or "" for name, value in self.services["web"]["environment"].items()}
        self.env |= {"DATABASE_URL": self.postgres.url, "REDIS_URL": self.redis.url}
        self.env["PATH"] = f"{Path(SEIZU).parent}{os.pathsep}{self.env['PATH']}"
        return self

    def _on_loopback(self, command):
        return [word.replace("0.0.0.0", "127.0.0.1").replace("8000", str(self.port)) for word in command]

    def up(self, name):
        name_of_program, *arguments = self._on_loopback(self.services[name]["command"])
        assert name_of_program == "seizu"
        return self.spawn(*arguments)

    def health(self):
        """The exit status of each service's health check."""
        options = {"env": self.env, "cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        checks = [self.services[name]["healthcheck"]["test"][1:] for name in compose.SEIZU_SERVICES]
        return [each.wait() for each in [subprocess.Popen(self._on_loopback(check), **options) for check in checks]]


@pytest.fixture(scope="module")
def seizu(tmp_path_factory, _model_server):
    """Its model is one that takes LiteLLM, and its processes log what they import."""
    folder = tmp_path_factory.mktemp("deployed")
    settings = {"CHAT_LLM_MODEL": "hosted_vllm/scripted", "SANDBOX_ENABLED": True, "SANDBOX_BACKEND": "monty"}
    with Composed(folder, cluster=True, model=_model_server, **settings) as seizu:
        seizu.health_before = seizu.health()
        seizu.env["PYTHONPROFILEIMPORTTIME"] = "1"
        seizu.web, seizu.worker, seizu.beat = map(seizu.up, compose.SEIZU_SERVICES)
        del seizu.env["PYTHONPROFILEIMPORTTIME"]
        for process, text in ((seizu.web, "works once"), (seizu.worker, "is ready"), (seizu.beat, "is running")):
            wait_for_output(process, text)
        eventually(seizu.is_ready)
        yield seizu


@pytest.fixture(scope="module")
def operator(seizu):
    with Person(seizu.nginx.address, seizu.run("token", "admin").stdout.strip(), tls=seizu.nginx.trust) as person:
        yield person


def test_each_health_check_fails_until_its_process_runs(seizu):
    assert (seizu.health_before, seizu.health()) == ([1, 1, 1], [0, 0, 0])


def test_the_deployment_check_is_clean_only_with_tls(seizu):
    check = ("check", "--deploy", "--fail-level=WARNING")
    clean = seizu.run(*check)
    assert (clean.stdout, clean.stderr) == ("System check identified no issues (3 silenced).\n", "")
    assert seizu.run(*check, SEIZU_PUBLIC_URL="http://localhost").returncode == 1


def test_the_printed_link_signs_in_and_the_page_streams_over_its_socket(seizu, browse, model):
    chat, sockets = ChatPage(browse(ignore_https_errors=True)), []
    chat.page.on("websocket", lambda socket: sockets.append(socket.url))
    chat.page.goto(re.search(r"https://\S+/accounts/link/\S+", seizu.web.output())[0])
    chat.page.get_by_role("button", name="Sign in as admin").click()
    chat.page.get_by_role("link", name="Ask a question").click()
    chat.page.wait_for_url(f"{seizu.nginx.address}/app/chat")
    model.script(say("So far, ", hold := Hold(), "so good."))
    chat.send("How is it going?")
    expect(chat.texts).to_have_text(["So far,"])
    hold.release()
    chat.wait_for_end()
    assert sockets == [f"wss://localhost:{seizu.nginx.port}/ws/chat"]

    cookies = {cookie["name"]: cookie for cookie in chat.page.context.cookies()}
    assert (cookies["csrftoken"]["secure"], cookies["sessionid"]["secure"]) == (True, True)
    headers = {"Cookie": "; ".join(f"{name}={cookie['value']}" for name, cookie in cookies.items())}
    headers["X-CSRFToken"] = cookies["csrftoken"]["value"]
    with Person(seizu.nginx.address, tls=seizu.nginx.trust) as page:
        origins = (seizu.nginx.address, seizu.nginx.address.replace("https", "http"), "https://elsewhere.example")
        posts = [page.post("/chat/sessions", json={}, headers=headers | {"Origin": origin}) for origin in origins]
    assert [response.status_code for response in posts] == [201, 403, 403]


def test_a_stream_arrives_while_it_is_written_and_only_the_worker_loads_litellm(seizu, operator, model):
    model.script(say("So far, ", hold := Hold(), "so good."))
    with operator.watch(operator.begin(operator.new_session(), "How is it going?")) as stream:
        assert stream.until("text-delta").text.startswith("So")
        hold.release()
        assert stream.to_the_end().check().text == "So far, so good."
    loaded = [bool(re.search(r"\| +litellm\b", each.output())) for each in (seizu.web, seizu.worker, seizu.beat)]
    assert loaded == [False, True, False]


@pytest.mark.parametrize("protocol", [MODERN, LEGACY])
def test_mcp_answers_and_links_to_the_public_address(seizu, operator, protocol):
    client = McpClient(operator, protocol, can=None, token=operator.token)
    assert client.call("graph__query", query="RETURN 1 AS one").structured_content["rows"] == [{"one": 1}]
    waiting = client.call("reports__delete", report_id=make_report(operator, name=protocol)).structured_content
    assert waiting["url"] == f"{seizu.nginx.address}/app/confirmations/{waiting['confirmation_id']}"


def test_an_oauth_client_signs_in_at_the_public_address(seizu):
    address, link = seizu.nginx.address, re.search(r"/accounts/link/\S+", seizu.run("signin", "admin").stdout)[0]
    with Visitor(address, tls=seizu.nginx.trust) as visitor, OAuthClient(address, tls=seizu.nginx.trust) as app:
        visitor.headers["Origin"] = address
        visitor.submit(link)
        metadata = re.search(r'resource_metadata="(\S+)"', app.post("/mcp").headers["WWW-Authenticate"])[1]
        assert app.get(metadata).json()["authorization_servers"] == [address]
        server = app.get(f"{address}/.well-known/oauth-authorization-server").json()
        assert (server["issuer"], server["token_endpoint"]) == (address, f"{address}/oauth/token")
        app.register()
        assert "graph__query" in app.sign_in(visitor).rpc().text


def test_uploads_are_held_to_seizus_limits_and_not_to_nginxs(operator):
    content = b"host\n" * 400_000
    stored = operator.post("/chat/files", params={"name": "hosts.txt"}, content=content).raise_for_status().json()
    assert operator.get(f"/chat/files/{stored['file_id']}").content == content
    assert error_of(operator.post("/chat/files", params={"name": "hosts.txt"}, content=content * 31))[0] == 413
    assert upload(operator, plugin(files={"skills/triage/noise.bin": os.urandom(2_000_000)})).status_code == 201


def test_plain_http_is_sent_to_https_but_probes_answer_it(seizu, operator):
    public = f"{seizu.nginx.address}/app/chat?a=b"
    assert operator.get("/config").headers["Strict-Transport-Security"] == "max-age=31536000"
    with httpx.Client(trust_env=False) as plain:
        assert plain.get(f"http://127.0.0.1:{seizu.nginx.plain_port}/app/chat?a=b").headers["Location"] == public
        said_plain = {"X-Forwarded-Proto": "http"}
        assert plain.get(f"{seizu.address}/app/chat?a=b", headers=said_plain).headers["Location"] == public
        assert plain.get(f"{seizu.address}/api/v1/config").status_code == 200
        for probe in ("healthz", "readyz"):
            assert plain.get(f"{seizu.address}/{probe}", headers=said_plain | {"Host": "pod"}).status_code == 200
