"""Calls through LiteLLM: when it is loaded, and where it may send a conversation and a key."""

import json
import subprocess
import sys
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from profiles.client import litellm
from profiles.exchange import ModelError
from tests.support.deployment import ROOT
from tests.support.gateway import MODELS, QUERY, Run
from tests.support.model import Hold
from tests.support.programs import eventually
from tests.support.providers import Answer, delta, refusal
from tests.support.settings import CLEAN_ENVIRONMENT
from tests.support.tls import self_signed


def forget_clients():
    """Each of LiteLLM's clients reads the environment once."""
    litellm().in_memory_llm_clients_cache.flush_cache()


@pytest.fixture
def set_proxies(monkeypatch):
    def set_only(**variables):
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            monkeypatch.setenv(name, variables.get(name, ""))
        forget_clients()

    yield set_only
    forget_clients()


@pytest.fixture
def plain_server():
    """Starts a server that closes the connection after each answer, as HTTP/1.0 does. Returns its port."""
    servers = []

    def start(tls=None, **methods):
        servers.append(server := HTTPServer(("127.0.0.1", 0), type("Handler", (BaseHTTPRequestHandler,), methods)))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server.server_port

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(("variable", "scheme"), [("http_proxy", "http://"), ("http_proxy", ""), ("all_proxy", "")])
def test_a_request_goes_through_the_proxy_that_the_environment_names(providers, spec, set_proxies, variable, scheme):
    set_proxies(**{variable: f"{scheme}127.0.0.1:{providers.port}"})

    assert Run(spec(base_url="http://models.invalid/openai")).ask().message.text == "Done."
    assert providers.seen[0].headers["Host"] == "models.invalid"


def test_a_password_in_the_address_does_not_hide_its_host_from_no_proxy(providers, spec, set_proxies, plain_server):
    set_proxies(http_proxy=f"http://127.0.0.1:{plain_server()}", no_proxy="127.0.0.1")

    assert Run(spec(base_url=f"http://me:word@127.0.0.1:{providers.port}/openai")).ask().message.text == "Done."
    assert providers.seen[0].headers["Authorization"] == f"Basic {b64encode(b'me:word').decode()}"


def test_a_proxy_that_cannot_reach_the_model_is_asked_again(providers, spec, set_proxies, plain_server, quick_retries):
    set_proxies(https_proxy=f"http://127.0.0.1:{plain_server(do_CONNECT=lambda request: request.send_error(502))}")
    run = Run(spec(base_url="https://models.invalid/v1"))

    with pytest.raises(ModelError, match=r"could not be reached: the proxy answered 502\. It was tried 4 times"):
        run.ask()
    assert run.usage["calls"] == 0


@pytest.mark.parametrize(
    "model",
    [
        *MODELS.values(),
        *("openai/responses/gpt-5", "aiohttp_openai/big", "azure/big", "openrouter/acme/big", "litellm_proxy/big"),
        *("hosted_vllm/big", "groq/big", "mistral/big", "cohere_chat/big", "bedrock/anthropic.claude-sonnet-4-6"),
    ],
)
def test_a_conversation_does_not_follow_a_redirect(providers, spec, monkeypatch, model):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):  # So that boto3 looks nowhere else for them.
        monkeypatch.setenv(name, "unused")
    providers.script(refusal(307, {}, Location=f"{providers.url('openai')}/elsewhere"))

    with pytest.raises(ModelError, match=r"answered 307.*Redirects are not followed"):
        Run(spec(model=model, base_url=f"{providers.url('openai')}/v1")).ask()
    assert len(providers.seen) == 1


def test_other_requests_of_the_process_still_follow_redirects(providers):
    litellm()
    providers.script(refusal(307, {}, Location=f"{providers.url('openai')}/elsewhere"))
    assert httpx.post(f"{providers.url('openai')}/first", json={}, follow_redirects=True).status_code == 200


@pytest.mark.parametrize("name", ["deep-research-7b", "qwen2-audio", "gpt-j-6b", "marco-o1", "my-codex"])
def test_a_name_that_only_resembles_one_of_openais_gets_a_plain_request(providers, spec, name):
    for each in ("in-house", name):
        Run(spec(model=f"openai/{each}", reasoning="high")).ask(tools=[QUERY], may_call_tools=False)

    plain, seen = providers.seen
    assert (seen.path, seen.body) == (plain.path, plain.body | {"model": name})


@pytest.mark.parametrize("own_key", ["", "their-own-key"])
def test_openais_key_goes_to_no_other_provider(providers, spec, monkeypatch, own_key):
    monkeypatch.setenv("OPENAI_API_KEY", "only-for-openai")
    monkeypatch.setenv("DEEPINFRA_API_KEY", own_key)
    Run(spec(model="deepinfra/acme/big", key_variable="")).ask()
    assert providers.seen[0].headers["Authorization"] == f"Bearer {own_key or 'no-key'}"


def test_a_line_break_after_openais_key_is_not_sent(providers, spec, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "from-a-file\n")
    Run(spec(key_variable="")).ask()
    assert providers.seen[0].headers["Authorization"] == "Bearer from-a-file"


def test_the_project_that_the_environment_names_reaches_the_provider(providers, spec, monkeypatch):
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_security")
    Run(spec(model="openai/for-a-project", base_url=f"{providers.url('openai')}/project")).ask()

    assert "proj_security" in providers.seen[0].headers.values()


def test_tls_needs_a_trusted_certificate_and_a_stream_that_breaks_off_is_tried_again(
    providers, spec, plain_server, quick_retries, monkeypatch, tmp_path
):
    def answer(request):
        request.rfile.read(int(request.headers["Content-Length"]))
        request.send_response(200)
        request.end_headers()
        for event in replies.pop(0):
            request.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
            eventually(lambda: run.heard.shown)

    tls, certificate = self_signed(tmp_path)
    replies = [[delta(content="Ha"), delta(content="lf")], [delta("stop", content="Whole.")]]
    run = Run(spec(base_url=f"https://127.0.0.1:{plain_server(tls, do_POST=answer)}"))
    with pytest.raises(ModelError, match="CERTIFICATE_VERIFY_FAILED"):
        run.ask()

    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    forget_clients()
    assert run.ask().message.text == "Whole."


def test_many_streams_at_once_each_arrive_whole_and_leave_their_connections_usable(providers, spec):
    holds = [Hold() for _ in range(24)]
    providers.script(*(Answer(["One, ", hold, "two, ", "three."]) for hold in holds))
    replies = [Run(spec()).begin() for _ in holds]
    for hold in holds:
        hold.wait_until_reached()
    for hold in holds:
        hold.release()

    assert {reply.result(120).message.text for reply in replies} == {"One, two, three."}
    assert Run(spec()).ask().message.text == "Done."
    assert providers.seen[-1].peer in [seen.peer for seen in providers.seen[:-1]]


@pytest.mark.parametrize("model", [*MODELS.values(), "hosted_vllm/big", "openai/responses/gpt-5"])
def test_a_url_that_any_admin_may_add_gets_no_key_from_the_environment(providers, spec, monkeypatch, model):
    for name in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "DEEPSEEK", "OLLAMA", "HOSTED_VLLM"):
        monkeypatch.setenv(f"{name}_API_KEY", "s3cret")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "s3cret")
    providers.script(refusal(401, {}))

    with pytest.raises(ModelError, match="answered 401"):
        Run(spec(model=model, key_variable="", may_use_usual_key=False)).ask()
    assert "s3cret" not in repr(providers.seen)


@pytest.mark.parametrize("model", ["anthropic/my-replicate", "ollama/clarifai-7b", "gemini/ft:gpt-3.5-turbo"])
def test_a_word_in_a_models_name_does_not_change_its_provider(providers, spec, model):
    with pytest.raises(ModelError, match="to another provider"):
        Run(spec(model=model)).ask()
    assert providers.seen == []


@pytest.mark.parametrize("model", ["openai/ft:babbage-002:acme::x1", "groq/ft:davinci-002", "gpt-3.5-turbo-instruct"])
def test_a_model_that_only_completes_text_is_named_as_one(providers, spec, model):
    with pytest.raises(ModelError, match="only completes text"):
        Run(spec(model=model, base_url=providers.url("openai") if "/" in model else "")).ask()
    assert providers.seen == []


# LiteLLM costs seconds and a few hundred megabytes, so only a fresh process shows when it is loaded.
PROGRAM = """
import sys, threading

def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("reached for", arguments)
        raise OSError
    if event == "import" and arguments[0] == "litellm":
        print("imported on", threading.current_thread().name)

sys.addaudithook(refuse_the_network)

import django
django.setup()

from profiles.choice import choose_models
from profiles.gateway import warm_up
from profiles.exchange import MOCK, ModelSpec
from profiles.budget import check_spend_caps
from seizu.config import config
from seizu.core.commands import prepare_database
from tests.support.gateway import QUERY, Run

prepare_database()
import seizu.urls
warm_up()
Run(ModelSpec(model=MOCK)).ask(tools=[QUERY], may_call_tools=False)
print("mock:", "litellm" in sys.modules)

config.CHAT_LLM_MODEL = "openai/o3"
choose_models(1, None, None), check_spend_caps(1)
print("admission:", "litellm" in sys.modules)

warm_up()
print("warm:", "litellm" in sys.modules)
assert Run(ModelSpec(model="openai/gpt-4o")).capacity.window == 128_000
"""


def test_litellm_is_loaded_only_for_a_real_model_and_then_quietly_and_offline(tmp_path):
    settings = {"SEIZU_DATA_DIR": str(tmp_path), "DJANGO_SETTINGS_MODULE": "seizu.settings", "PYTHONPATH": str(ROOT)}
    environment = {name: value for name, value in CLEAN_ENVIRONMENT.items() if "LITELLM" not in name} | settings

    ran = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, cwd=tmp_path, capture_output=True, text=True)

    assert (ran.stderr, ran.stdout) == ("", "mock: False\nadmission: False\nimported on litellm_0\nwarm: True\n")


def test_litellm_does_not_price_a_call_that_seizu_prices_itself(spec, shape, monkeypatch):
    priced = []
    monkeypatch.setattr(litellm().Logging, "response_cost_calculator", lambda *_, **options: priced.append(options))

    assert Run(spec(shape)).ask().cost_usd >= 0
    assert priced == []
