"""Starting Seizu as a newcomer does: real processes, an empty data folder and no settings."""

from importlib.metadata import version

import pytest

from tests.support.commands import mistake
from tests.support.deployment import Deployment
from tests.support.graph import as_export, column, node
from tests.support.visitor import signed_in_by_the_printed_link


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A data folder that was empty until `seizu ask` answered in it."""
    with Deployment(tmp_path_factory.mktemp("start")) as seizu:
        result = seizu.run("ask", "Anyone there?")
    assert (result.returncode, result.stdout.endswith("Anyone there?\n")) == (0, True), result
    return seizu.folder


def test_serve_prints_a_link_and_commands_work_beside_it(folder, tmp_path):
    with Deployment(folder) as seizu:
        seizu.start()
        admin, page = signed_in_by_the_printed_link(seizu)
        assert (page.status_code, page.url.path) == (200, "/")
        assert ("Connect your own graph" in page.text, "Choose a model" in page.text) == (True, True)
        assert "Set CHAT_LLM_MODEL" in seizu.web.output()

        assert seizu.run("ask", "And now?").stdout.endswith("And now?\n")
        assert [each["title"] for each in admin.get("/chat/sessions").json()["sessions"]] == [
            "And now?",
            "Anyone there?",
        ]

        assert column(admin, "MATCH (n:AWSAccount) RETURN count(n)") == [5]
        (tmp_path / "graph.json").write_text(as_export(node(1, "AWSAccount", id="own")))
        assert seizu.run("graph", "import", tmp_path / "graph.json").returncode == 0
        assert column(admin, "MATCH (n:AWSAccount) RETURN n.id") == ["own"]

        assert "Another `seizu serve`" in mistake(seizu.run("serve", "--port=0"))


def test_with_chat_off_its_routes_and_pages_are_gone_and_the_rest_works(folder):
    with Deployment(folder, CHAT_ENABLED="false", CHAT_LLM_PROVIDER="openai") as seizu:
        admin, page = signed_in_by_the_printed_link(seizu.start())
        assert (page.status_code, page.url.path) == (200, "/")
        assert admin.get("/config").json()["features"]["chat"] is False
        gone = [admin.open("/app/chat"), admin.get("/chat/sessions"), admin.get("/chat/turns/any/stream")]
        assert [response.status_code for response in gone] == [404] * 3
        assert "no such route" in gone[2].text
        assert not [path for path in admin.get("/schema").json()["paths"] if "/chat/" in path]
        assert column(admin, "RETURN 1") == [1]


def test_commands_print_utf8_whatever_the_output_encoding(folder):
    seizu, words = Deployment(folder), "Zoë → 東京 ✓"
    answered = seizu.run("ask", words, PYTHONIOENCODING="cp1252")
    assert (answered.returncode, answered.stdout.endswith(f"{words}\n")) == (0, True), answered
    assert words in mistake(seizu.run("seed", f"{words}.yaml", PYTHONIOENCODING="latin-1"))


def test_a_port_in_use_is_named(folder, model):
    assert f"127.0.0.1:{model.port}" in mistake(Deployment(folder).run("serve", f"--port={model.port}"))


def test_a_provider_with_no_model_stops_start_up(folder):
    assert "CHAT_LLM_MODEL" in mistake(Deployment(folder).run("serve", "--port=0", CHAT_LLM_PROVIDER="anthropic"))


@pytest.mark.parametrize(("arguments", "cause"), [(["adduser", "dana"], "--role"), (["graph", "import"], "file")])
def test_a_wrong_argument_gives_one_line(folder, arguments, cause):
    assert cause in mistake(Deployment(folder).run(*arguments))


def test_bad_settings_stop_start_up_by_name_and_keep_their_values_secret(tmp_path):
    bad = {"CHAT_HISTORY_LIMIT": "-1", "CHAT_ENABLED": "perhaps", "NEO4J_URI": "http://u:hunter2@localhost"}
    bad["SEIZU_PUBLIC_URL"] = "https://example.com/seizu"
    line = mistake(Deployment(tmp_path).run("serve", **bad))
    assert all(name in line for name in bad)
    assert "hunter2" not in line


def test_a_misspelt_setting_is_named_beside_the_commands_own_output(tmp_path):
    (tmp_path / ".env").write_text("CHAT_LLM_MODLE=openai/gpt\n")
    result = Deployment(tmp_path).run("version")
    assert (result.returncode, result.stdout) == (0, f"{version('seizu')}\n")
    assert "CHAT_LLM_MODLE is not a setting" in result.stderr


def test_an_empty_variable_does_not_hide_the_env_files_value(tmp_path):
    (tmp_path / ".env").write_text("CHAT_HISTORY_LIMIT=many\nCHAT_ENABLED=perhaps\n")
    line = mistake(Deployment(tmp_path).run("serve", CHAT_HISTORY_LIMIT="", CHAT_ENABLED="true", NEO4J_URI="nowhere"))
    assert ("CHAT_HISTORY_LIMIT" in line, "CHAT_ENABLED" in line) == (True, False)


def test_half_a_cluster_stops_start_up(tmp_path):
    assert "REDIS_URL" in mistake(Deployment(tmp_path).run("serve", DATABASE_URL="postgresql://127.0.0.1:1/seizu"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# From Notepad\r\nexport CHAT_HISTORY_LIMIT = 'many'\r\n".encode("utf-16"), "CHAT_HISTORY_LIMIT"),
        (b"CHAT_ENABLED=true\n\nCHAT_LLM_MODEL: gpt\n", ".env, line 3"),
        ("CHAT_ENABLED=true\n\ufeffCHAT_HISTORY_LIMIT=many\n".encode(), "CHAT_HISTORY_LIMIT"),
        ("\u200bNEO4J_URI=bolt://127.0.0.1:1\n".encode(), r"line 1: expected NAME=value, and '\u200bNEO4J_URI'"),
        ("NEO4J_PASSWORD=“hunter2”\n".encode(), "line 1: the value is in curly quotes"),
    ],
    ids=["bad-value", "bad-line", "joined-files", "invisible-character", "curly-quotes"],
)
def test_a_fault_in_the_env_file_is_named(tmp_path, content, cause):
    (tmp_path / ".env").write_bytes(content)
    assert cause in mistake(Deployment(tmp_path).run("serve"))
