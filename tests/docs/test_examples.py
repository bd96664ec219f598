"""The examples of the README and docs/, taken from the Markdown and run against the test server.

A test claims the blocks under a heading with `@runs`, and gets their text in order. Settings are all loaded by one test
and configuration files all seeded by another, so those need no claim.
"""

import io
import json
import re
import socket
import socketserver
import threading
from base64 import b64decode
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.utils import timezone
from dotenv import dotenv_values

from chat.models import Session
from plugins import registry
from seizu.config import Config
from tests.support import packages
from tests.support.cartography import install_in
from tests.support.commands import mistake, run_command
from tests.support.files import attach
from tests.support.graph import as_export, node, query
from tests.support.manual import BLOCKS, ROOT
from tests.support.mcp import McpClient
from tests.support.model import Hold, call, say, text_of
from tests.support.oauth import laptop  # noqa: F401
from tests.support.programs import eventually, program
from tests.support.reports import make_report, run_panel
from tests.support.terminal import run_shell

_RESTORED = "tests/release/test_upgrade_and_restore.py takes it from the page and runs it."
EXEMPT = [
    ("quickstart.md#start-seizu", "It installs and serves. tests/seizu/test_start.py runs `seizu serve`."),
    ("operating.md#deploying-and-operating", "It takes minutes. tests/wheel/check.py installs the package."),
    ("identity-providers.md#keycloak", "It needs Keycloak. tests/browser/check_keycloak.py takes it from the page."),
    ("operating.md#docker", "It needs a container engine. tests/seizu/test_compose.py runs what it can without one."),
    ("operating.md#back-up-embedded", _RESTORED),
    ("operating.md#restore-embedded", _RESTORED),
    ("operating.md#back-up-a-cluster", _RESTORED),
    ("operating.md#restore-a-cluster", _RESTORED),
    ("operating.md#move-to-a-cluster", "tests/seizu/test_restore.py takes it from the page and runs it."),
    ("performance.md#measurements", "A benchmark, of which tests/bench/test_faults.py runs one round."),
]
"""One entry for each block that no test here runs."""
CLAIMED = set()
ADDRESS = "http://127.0.0.1:8000"
COUNT_ACCOUNTS = call("graph__query", query="MATCH (a:AWSAccount {inscope: true}) RETURN count(a) AS n")


def is_configuration(block):
    return block.language == "yaml" and not block.text.startswith("cases:")


def needs_a_claim(block):
    return block.language != "dotenv" and not is_configuration(block)


def runs(*places):
    """Tests unpack `blocks`, so that one more under the same heading fails them."""
    CLAIMED.update(places)
    texts = [block.text for place in places for block in BLOCKS if block.place == place and needs_a_claim(block)]
    return pytest.mark.parametrize("blocks", [texts], ids=[places[0]])


def configuration(place):
    (text,) = (block.text for block in BLOCKS if block.place == place and is_configuration(block))
    return text


def seed(text):
    Path("seeded.yaml").write_text(text)
    return run_command("seed", "seeded.yaml")


def json_values(text):
    """The values in a run of JSON texts, as curl and jq print them."""
    values = []
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        values.append(value)
        text = text[end:]
    return values


def holds(whole, part):
    """Whether `part` is `whole` with some fields left out."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shell(alice, person):
    """A terminal on the server, with a user named `admin`, and Alice's token."""
    for name in ("curl", "jq"):
        program(name)
    person("admin", "seizu-admin")
    variables = {"API": f"{alice.address}/api/v1", "TOKEN": alice.token}
    return lambda script, **more: run_shell(script.replace(ADDRESS, alice.address), **variables | more)


def test_every_block_is_run_or_exempt():
    unclaimed = [block.place for block in BLOCKS if needs_a_claim(block) and block.place not in CLAIMED]
    assert sorted(unclaimed) == sorted(place for place, _ in EXEMPT)
    named = [path for _, reason in EXEMPT for path in re.findall(r"tests/\S+\.py", reason)]
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_every_block_of_settings_loads():
    blocks = [block for block in BLOCKS if block.language == "dotenv"]
    assert blocks
    for block in blocks:
        values = dotenv_values(stream=io.StringIO(block.text))
        assert len(values) == len(re.findall(r"(?m)^[^#\n]", block.text)), block.place
        settings = {name: value for name, value in values.items() if name in Config.model_fields}
        for other in values.keys() - settings.keys():
            assert re.fullmatch(r"SEIZU_CREDENTIAL_\w+|(ANTHROPIC|OPENAI|OPENROUTER)_API_KEY", other), block.place
        Config(**settings)


def test_the_proxy_in_the_settings_is_listed(alice, configure):
    (text,) = (block.text for block in BLOCKS if block.place == "mcp.md#add-a-server")
    configure(MCP_EXTERNAL_PROXIES=dotenv_values(stream=io.StringIO(text))["MCP_EXTERNAL_PROXIES"])
    assert [each["name"] for each in alice.get("/connections").json()["connections"]] == ["wiki"]


@runs("graph.md#cartographys-rules", "reports.md#reports-schedules-and-delivery", "rest.md#seed-and-export")
def test_every_configuration_file_seeds_and_its_queries_work(blocks, shell, admin):
    import_rules, report_error, round_trip, seed_error = blocks
    cartography = install_in(Path("cartography").resolve())
    shell(import_rules.replace("/opt/cartography", str(cartography)))
    packages.written(Path("acme"), packages.plugin())
    for block in sorted(filter(is_configuration, BLOCKS), key=lambda block: not block.text.startswith("destinations:")):
        done = seed(block.text.replace("aws_s3_block_public_access", "unblocked"))  # The stand-in's name for it.
        assert (done.returncode, done.stderr) == (0, ""), block.place
        assert not done.stdout.startswith("0 created, 0 updated"), block.place

    stored = admin.get("/scheduled-queries").json()["scheduled_queries"]
    cypher = [admin.get(f"/scheduled-queries/{each['scheduled_query_id']}").json().get("cypher") for each in stored]
    for each in admin.get("/query-examples").json()["query_examples"]:
        cypher.append(admin.get(f"/query-examples/{each['query_example_id']}").json()["cypher"])
    results = [query(admin, text) for text in filter(None, cypher)]
    accounts = [row["id"] for row in query(admin, "MATCH (a:AWSAccount {inscope: true}) RETURN a.id AS id")["rows"]]
    for report in admin.get("/reports").json()["reports"]:
        for panel in (0, 1):
            inputs = {"inputs": {"account": accounts[0]}} if report["name"] == "Storage" else {}
            results.append(run_panel(admin, report["report_id"], panel, **inputs).raise_for_status().json())
    assert [bool(result["rows"]) for result in results] == [True] * 6
    assert [result["warnings"] for result in results[:2]] == [[], []]
    tool = "/tools/storage__unencrypted/call"
    found = [admin.post(tool, json={"arguments": {"account": each}}).json()["result"]["rows"] for each in accounts]
    assert any(found)

    assert re.findall(r"(\d+) created, (\d+) updated", shell(round_trip)) == [("0", "0")] * 2
    misspelt = configuration("reports.md#reports-schedules-and-delivery").replace("cypher: buckets", "cypher: bukets")
    assert report_error.removeprefix("config") in mistake(seed(misspelt))
    misspelt = "model_profiles: {cheap: {name: Cheap, model: openai/cheap, grups: []}}"
    assert seed_error.partition(": ")[2] in mistake(seed(misspelt))


@runs("README.md#seizu", "quickstart.md#name-a-model", "quickstart.md#connect-your-own-graph")
def test_the_first_questions_are_answered(blocks, shell, model):
    make, first_question, check_the_model, check_the_graph = blocks
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
    assert all(line.split()[1] in targets for line in make.splitlines())
    model.otherwise = lambda body: say(f"You said: {text_of(body['messages'][-1])}")
    assert shell(first_question.replace(".venv/bin/", "")).startswith("You said: Can any internet-facing")
    model.script(call("look_up_ticket", server="web-1"))
    assert re.search(r"(?s)ok +model .*You said: Can any", shell(check_the_model))
    assert re.search(r"(?s)warn +graph +The demo graph.*You said: Which accounts", shell(check_the_graph))


@runs("quickstart.md#look-at-the-demo-graph", "chat.md#run-cypher-yourself", "graph.md#coverage")
def test_cypher_needs_no_model(blocks, shell, alice):
    in_a_terminal, in_chat, coverage = blocks
    assert '{"bucket":"tidewater-data-shipment-lake","tag":"sensitive"}' in shell(in_a_terminal)
    (result,) = alice.ask(in_chat).of("tool-output-available")
    assert result["output"]["rows"]
    nothing = query(alice, "MATCH (b:S3Bucket) WHERE size(b.name) = 0 RETURN b")
    assert nothing["coverage"].startswith(coverage.partition(", last synced")[0])


@runs("chat.md#files")
def test_a_column_of_a_file_is_a_parameter(blocks, alice):
    first, second = (row["id"] for row in query(alice, "MATCH (i:AWSEC2Instance) RETURN i.id AS id LIMIT 2")["rows"])
    scan = attach(alice, "scan.csv", f"host,severity,cvss\n{first},Critical,9.8\n{second},Critical,8\n".encode())
    (result,) = alice.ask(blocks[0], attachment_ids=[scan]).of("tool-output-available")
    assert result["output"]["rows"] == [{"i.id": first}]


@runs("quickstart.md#add-a-colleague", "security.md#access-security-and-audit", "mcp.md#mcp")
def test_people_and_mcp_clients_get_in(blocks, shell, alice):
    add_a_colleague, add_a_viewer, make_a_token, client_settings = blocks
    assert re.search(r"http://\S+/accounts/\S+", shell(add_a_colleague))
    assert re.search(r"http://\S+/accounts/\S+", shell(add_a_viewer))
    assert {"dana", "erin"} <= {user["username"] for user in alice.get("/users").json()["users"]}
    server = json.loads(client_settings.replace("TOKEN", shell(make_a_token).strip()))["mcpServers"]["seizu"]
    client = McpClient(alice)
    client.url = server["url"].replace(ADDRESS, alice.address)
    client.token = server["headers"]["Authorization"].removeprefix("Bearer ")
    assert "graph__query" in client.tools()


@runs("rest.md#the-command-line-from-another-machine")
def test_the_command_line_works_from_another_machine(blocks, shell, admin, model, laptop):  # noqa: F811
    (script,) = blocks
    laptop.user = admin.user
    model.script(COUNT_ACCOUNTS, say("There are four."))
    assert re.search(r"(?s)Signed in.*There are four.*nothing saved: 0 created, 0 updated.*Signed out", shell(script))


@runs("rest.md#a-turn-with-curl", "rest.md#calling-a-tool", "rest.md#attaching-a-file")
def test_curl_runs_a_turn_a_query_an_approved_call_and_an_upload(blocks, shell, model):
    sign_in, ask, excerpt, read_and_query, call_a_tool, upload = blocks
    model.script(COUNT_ACCOUNTS, say("There are four."))
    Path("hosts.csv").write_text("host,team\nweb-1,shop\n")
    stream, _, rest = shell(sign_in + ask + read_and_query + call_a_tool + upload).partition("There are four.\n")

    sent, shown = (dict(re.findall(r"id: (\d+)\ndata: (.*)", text)) for text in (stream, excerpt))
    assert sent.popitem() == shown.popitem()
    assert [data for number, data in shown.items() if not holds(json.loads(sent[number]), json.loads(data))] == []
    account, decision, deletion, file = json_values(rest)
    assert (len(account["rows"]), decision, list(deletion), file["filename"]) == (
        1,
        "approved",
        ["result"],
        "hosts.csv",
    )


class CuttingRelay(socketserver.ThreadingTCPServer):
    """Stands in front of the server, and breaks the connection that carries the first words of an answer."""

    daemon_threads = True

    def __init__(self, address, after_the_cut):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.after_the_cut, self.cuts = urlsplit(address).port, after_the_cut, 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.port)) as server:
            threading.Thread(target=self._pass_on, args=[client, server], daemon=True).start()
            self._pass_on(server, client)

    def _pass_on(self, source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
                if b"text-delta" in data and not self.cuts:
                    self.cuts += 1
                    self.after_the_cut()
                    break
            target.shutdown(socket.SHUT_RDWR)


@runs("rest.md#a-stream-in-python", "rest.md#an-approval-in-python")
def test_python_reads_a_broken_stream_and_approves_a_call(blocks, alice, model, unrepaired, monkeypatch, capsys):
    read_a_stream, approve = blocks
    hold, program_state = Hold(), {}
    model.script(say("Two are ", hold, "public."))
    with CuttingRelay(alice.address, hold.release) as relay:
        monkeypatch.setenv("API", f"http://127.0.0.1:{relay.server_address[1]}/api/v1")
        monkeypatch.setenv("TOKEN", alice.token)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        exec(read_a_stream, program_state)
        assert (relay.cuts, capsys.readouterr().out) == (1, "Two are public.\n[success]\n")

        model.script(call("reports__delete", report_id=make_report(alice, name="Scratch")), say("It is gone."))
        monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
        exec(approve, program_state)
        relay.shutdown()
    assert re.fullmatch(r"Delete .*Scratch.* \[y/N\] It is gone\.\n", capsys.readouterr().out)
    assert alice.get("/reports").json()["reports"] == []


@runs("skills.md#write-a-skill", "skills.md#packages", "skills.md#skills-and-tools")
def test_a_skill_is_written_installed_and_picked(blocks, shell, admin, model):
    skill, manifest, install_and_use, upload, pick_a_shipped_skill = blocks
    files = {"skills/triage/SKILL.md": skill, "plugin.json": manifest}
    packages.written(Path("acme"), files)
    assert "warning" not in shell(f"exec 2>&1\n{install_and_use}").lower()
    (loaded,) = model.results()
    assert "Put critical alerts first" in loaded
    assert re.search(r'"top": ?3', loaded)
    assert "cartography__open_alerts" in [tool["function"]["name"] for tool in model.requests[-1]["tools"]]
    assert packages.usable(admin) == []

    Path("acme.zip").write_bytes(packages.zipped(files))
    assert json.loads(shell(upload, TOKEN=admin.token))["plugin_id"] == "acme"
    admin.ask(pick_a_shipped_skill)
    assert re.search(r'"cve": ?"Log4Shell"', model.results()[0])


@runs("reports.md#scheduled-chats", "reports.md#webhooks")
def test_a_schedule_is_made_and_a_webhook_gets_the_payload(blocks, shell, admin, webhook, monkeypatch):
    schedule_a_chat, make_a_key, payload = blocks
    program("openssl")
    key = shell(make_a_key).strip()
    assert len(b64decode(key.removeprefix("whsec_"))) == 32
    monkeypatch.setenv("SEIZU_CREDENTIAL_HOOK_KEY", key)
    admin.post("/destinations", json=webhook.destination("Security channel")).raise_for_status()
    assert json.loads(shell(schedule_a_chat))["next_run_at"]

    seed(configuration("reports.md#scheduled-queries"))
    queries = admin.get("/scheduled-queries").json()["scheduled_queries"]
    (stored,) = (each for each in queries if each["name"] == "Public buckets")
    admin.post(f"/scheduled-queries/{stored['scheduled_query_id']}/run").raise_for_status()
    sent, shown = eventually(lambda: webhook.posts)[0].json, json.loads(payload)
    sent["data"]["tables"][0]["rows"].sort(key=lambda row: row["name"])
    assert sent["data"]["summary"].startswith(shown["data"].pop("summary").removesuffix("…"))
    assert holds(sent, shown | {"timestamp": sent["timestamp"]}), json.dumps(sent)


@runs("chat.md#answer-checks", "security.md#the-audit-log", "models.md#spend-caps-and-usage", "security.md#retention")
def test_a_turn_leaves_its_records(blocks, shell, alice, model, configure):
    evidence, read_the_audit_log, read_the_archive, retention = blocks
    configure(SEIZU_REQUEST_ARCHIVE_SECONDS=600)
    find_it = call("graph__query", query="MATCH (c:CVE {id: 'CVE-2021-44228'}) RETURN c.id")
    model.script(call("graph__query", query="CREATE ()"), find_it, say("CVE-2021-44228 is there."))
    answer = alice.ask("Is Log4Shell there?")
    (entry,) = answer.finish["evidence"]
    assert entry | {"tool_call_id": "call_…", "turn_id": "…"} == json.loads(evidence)
    assert [row["outcome"] for row in json_values(shell(read_the_audit_log))] == ["query_refused"]
    assert [message["role"] for message in json_values(shell(read_the_archive))] == ["user", "tool", "tool"]

    configure(CHAT_SESSION_REAP_ENABLED=True)
    Session.objects.update(updated_at=timezone.now() - timedelta(days=31))
    assert answer.thread_id in shell(retention)
    assert alice.get("/chat/sessions").json()["sessions"] == []


@runs("chat.md#try-the-planner")
def test_the_planner_is_tried_alone(blocks, shell, model):
    model.script(call("submit_plan", steps=[{"id": "find", "goal": "Find them."}]))
    assert "find: Find them." in shell(*blocks)


@runs("models.md#score-a-model")
def test_a_model_is_scored_on_your_own_questions(blocks, shell, model):
    score, cases = blocks
    Path("ours.yaml").write_text(cases)
    seed(f"model_profiles: {{economy: {{name: Economy, model: openai/scripted, base_url: '{model.url}'}}}}")
    # The first line would ask all 70 questions, whose answers tests/chat/evaluation/test_command.py computes.
    assert re.findall(r"Right +0 of (\d+)", shell(score.partition("\n")[2])) == ["5", "3"]
    assert len(Path("run.jsonl").read_text().splitlines()) == 3


@runs("graph.md#settled-data")
def test_a_syncs_job_says_that_it_has_ended(blocks, shell, admin):
    by_command, by_route = blocks[0].splitlines()
    assert "The graph is settled" in shell(by_command)
    assert json.loads(shell(by_route, TOKEN=admin.token))["settled"]


@runs("access.md#who-can-reach-what")
def test_an_access_tool_is_called(blocks, shell):
    (asking,) = blocks
    assert "legacy-portal" in {row["name"] for row in json.loads(shell(asking))["result"]["rows"]}


@runs("graph.md#import-a-graph")
def test_a_graph_is_imported_and_the_demo_comes_back(blocks, shell, alice, configure, tmp_path):
    export_with_apoc, import_and_undo = blocks
    configure(SEIZU_DATA_DIR=tmp_path / "data")
    # The tests' Neo4j has no APOC, so only the name of the file is taken from that block.
    Path(export_with_apoc.split('"')[1]).write_text(as_export(node(1, "AWSAccount", id="ours")))
    accounts = []
    for line in import_and_undo.splitlines():
        shell(line)
        accounts.append(len(query(alice, "MATCH (a:AWSAccount) RETURN a.id")["rows"]))
    assert accounts == [1, 5]


@runs("skills.md#the-sandbox", "operating.md#check-a-set-up")
def test_doctor_makes_the_checks_that_it_is_asked_for(blocks, shell, configure):
    check_the_sandbox, check_a_set_up = blocks
    configure(SANDBOX_ENABLED=True, SANDBOX_BACKEND="monty")
    assert re.search(r"ok +sandbox +It uses monty", shell(check_the_sandbox))
    # The first line also wants a beat, which this server lacks. tests/seizu/test_doctor.py runs it.
    checked = re.findall(r"(?m)^(?:ok|off|warn) +(\w+)", shell(check_a_set_up.partition("\n")[2]))
    assert [name for name in checked if name != "database"] == ["graph", "sandbox", "proxies"]


@runs("architecture.md#tests", "architecture.md#add-a-tool")
def test_a_contributors_test_passes_and_their_tool_runs(blocks, alice, model):
    a_test, a_tool = blocks
    defined = {}
    exec(a_test, defined)
    defined["test_it_answers"](alice, model)
    exec(a_tool, defined)
    try:
        called = alice.post(
            "/tools/aws__account_of/call", json={"arguments": {"arn": "arn:aws:iam::111122223333:root"}}
        )
    finally:
        registry.unregister(defined["tool"])
    assert called.json() == {"result": {"account": "111122223333"}}
