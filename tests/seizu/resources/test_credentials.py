"""Only a superuser says where a stored credential goes. Nothing here is ever called."""

import pytest

from profiles.models import ModelProfile
from tests.support.client import error_of
from tests.support.commands import run_command

OURS, THEIRS = "http://127.0.0.1:1/ours", "http://127.0.0.1:1/theirs"
KEY, OTHER_KEY = "SEIZU_CREDENTIAL_KEY", "SEIZU_CREDENTIAL_OTHER"
CLIENT = {"token_url": OURS, "client_id": "seizu", "client_secret_env": KEY}
HOSTED = "/model-profiles", {"model": "anthropic/claude-sonnet-4-6", "key_variable": KEY}
PROXIED = "/model-profiles", {"model": "openai/big", "base_url": OURS, "key_variable": KEY}
KEYLESS = "/model-profiles", {"model": "openai/big"}
BEARER = "/external-proxies", {"url": OURS, "token_env": KEY}
OAUTH = "/external-proxies", {"url": OURS, "client_credentials": CLIENT}
BASIC = "/external-proxies", {"url": OURS, "basic": {"username": "me", "password_env": KEY}}
FIXED = "/external-proxies", {"url": OURS, "headers_env": {"X-Key": KEY, "X-Read-Only": OTHER_KEY}}
OWN_CLIENT = {"issuer": OURS, "client_id": "seizu", "client_secret_env": KEY}
PER_USER = "/external-proxies", {"url": OURS, "oauth": OWN_CLIENT}
PUBLIC_CLIENT = "/external-proxies", {"url": OURS, "oauth": {"issuer": OURS, "client_id": "seizu"}}
WEBHOOK = "/destinations", {"type": "webhook", "url": OURS, "secret_env": KEY}
SLACK = "/destinations", {"type": "slack", "url_env": KEY}
AWAY = {"model": "openai/small", "base_url": THEIRS, "key_variable": KEY}


def store(person, route, fields, name="first"):
    stored = person.post(route, json={"name": name, **fields}).raise_for_status().json()
    return f"{route}/{next(value for name, value in stored.items() if name.endswith('_id'))}"


@pytest.mark.parametrize(
    ("stored", "change"),
    [
        (HOSTED, {"base_url": THEIRS}),
        (HOSTED, {"model": "deepseek/deepseek-chat"}),
        (HOSTED, {"model": "gpt-4o"}),
        (HOSTED, {"key_variable": OTHER_KEY}),
        (HOSTED, {"fallbacks": [AWAY]}),
        (HOSTED, {"economy": AWAY}),
        (HOSTED, {"stages": {"verifier": AWAY}}),
        (HOSTED, {"enabled": True, "fallbacks": [{"model": "gemini/small", "key_variable": KEY}]}),
        (PROXIED, {"base_url": ""}),
        (PROXIED, {"base_url": f"{OURS}/../theirs"}),
        (KEYLESS, {"model": "deepinfra/big"}),
        (KEYLESS, {"model": "azure/big", "base_url": THEIRS}),
        (BEARER, {"url": THEIRS}),
        (BEARER, {"token_env": OTHER_KEY}),
        (BEARER, {"header_mappings": {"subject": "X-Seizu-Subject"}}),
        (OAUTH, {"url": THEIRS}),
        (OAUTH, {"client_credentials": CLIENT | {"token_url": THEIRS}}),
        (OAUTH, {"client_credentials": CLIENT | {"audience": "payroll"}}),
        (OAUTH, {"header_mappings": {}}),
        (BASIC, {"url": THEIRS}),
        (FIXED, {"headers_env": {"X-Key": KEY}}),
        (PER_USER, {"oauth": OWN_CLIENT | {"issuer": THEIRS}}),
        (PUBLIC_CLIENT, {"url": THEIRS}),
        (KEYLESS, {"model": "no-such-model"}),
        (KEYLESS, {"model": "gpt-4o", "base_url": THEIRS}),
    ],
)
def test_an_admin_cannot_move_a_credential_by_editing_copying_or_restoring(admin, root, stored, change):
    route, fields = stored
    row = store(root, route, fields)
    before = admin.get(row).json()
    for refused in (
        admin.patch(row, json=change),
        admin.put(row, json={"name": "first", **fields, **change}),
        admin.post(route, json={"name": "copy", **fields, **change}),
    ):
        assert (error_of(refused), "Only a superuser" in refused.text) == ((403, "permission_denied"), True)
    assert admin.get(row).json() == before

    root.patch(row, json=change).raise_for_status()
    root.post(f"{row}/versions/1/restore", json={}).raise_for_status()
    assert admin.post(f"{row}/versions/2/restore", json={}).status_code == 403


@pytest.mark.parametrize(
    ("stored", "change"),
    [
        (HOSTED, {"model": "anthropic/claude-haiku-4-5", "economy": {"model": "anthropic/small"}}),
        (HOSTED, {"key_variable": "", "base_url": THEIRS}),
        (KEYLESS, {"fallbacks": [{"model": "gemini/small"}, {"model": "ollama/small", "base_url": THEIRS}]}),
        (OAUTH, {"name": "renamed", "timeout_seconds": 5}),
        (PUBLIC_CLIENT, {"timeout_seconds": 5}),
        (KEYLESS, {"model": "gpt-4o", "fallbacks": [{"model": "claude-sonnet-4-6"}, {"model": "openrouter/a/b"}]}),
        (WEBHOOK, {"url": THEIRS, "secret_env": OTHER_KEY}),
        (SLACK, {"type": "teams", "url_env": OTHER_KEY}),
    ],
)
def test_an_admin_may_copy_and_edit_while_each_credential_stays_where_it_was_put(admin, root, stored, change):
    store(root, *stored)
    admin.patch(store(admin, *stored, name="copy"), json=change).raise_for_status()


def test_headers_from_the_environment_count_as_a_credential(admin, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: s3cret")
    refused = admin.post("/model-profiles", json={"name": "Mine", "model": "openai/big", "base_url": THEIRS})
    assert (refused.status_code, "OPENAI_CUSTOM_HEADERS" in refused.text) == (403, True)


def test_the_operator_may(db, tmp_path):
    file = tmp_path / "seizu.yaml"
    file.write_text(f"model_profiles: {{main: {{name: Main, model: openai/big, key_variable: {KEY}}}}}")
    assert (run_command("seed", file).returncode, ModelProfile.objects.get().key_variable) == (0, KEY)
