import re
import shutil
import sqlite3
import tarfile
from contextlib import closing
from datetime import timedelta

import pytest
from django.utils import timezone
from redis import Redis

from chat.models import Pulse
from chat.turns.leases import has_live_worker
from seizu.config import config
from seizu.core.errors import database_unavailable
from tests.support.commands import mistake, run_command
from tests.support.deployment import ROOT, Deployment
from tests.support.graph import node
from tests.support.model import call, fail, say, text_of
from tests.support.programs import eventually, free_port


def findings(*arguments):
    """The exit status, and what was said of each check."""
    result = run_command("doctor", *arguments)
    said = re.findall(r"^(\w+) +(\w+) +(.*(?:\n +Fix: .*)?)", result.stdout, re.MULTILINE)
    for state, name, text in said:
        assert state != "FAIL" or ("Fix: " in text and name in result.stderr)
    return result.returncode, {name: f"{state} {text}" for state, name, text in said}


def test_a_working_set_up_passes(site, model, configure):
    configure(SANDBOX_ENABLED=True, SANDBOX_BACKEND="monty")
    model.script(call("look_up_ticket", server="web-1"))
    model.otherwise = lambda body: say(text_of(body["messages"][-1]))
    never_stale = timezone.now() + timedelta(hours=1)
    Pulse.objects.create(role="beat", beat_at=never_stale, steady_since=never_stale)
    eventually(has_live_worker)
    status, said = findings("database", "redis", "worker", "beat")
    assert (status, {said[name].split()[0] for name in ("database", "worker", "beat")}) == (0, {"ok"})
    Pulse.objects.filter(role="beat").delete()
    status, said = findings()
    assert list(said) == ["database", "redis", "worker", "beat", "graph", "model", "sandbox", "proxies", "oidc"]
    assert (status, said["beat"].split()[0]) == ((1, "FAIL") if config.is_cluster else (0, "ok"))
    assert said["graph"].startswith("warn The demo graph")
    assert said["model"] == "ok openai/scripted called the tool and answered from its result."
    assert said["sandbox"].startswith("ok It uses monty. SANDBOX_BACKEND is monty.")


def test_it_notices_the_labels_of_an_old_cartography(import_graph):
    import_graph([node(1, "S3Bucket", id="old")])
    assert "before 0.139.1: it has S3Bucket and no AWSS3Bucket" in findings("graph")[1]["graph"]
    import_graph([node(1, "AWSS3Bucket:S3Bucket", id="new")])
    assert findings("graph")[1]["graph"].startswith("ok")


def test_each_failure_names_its_cause_and_a_fix(alice, model, configure):
    nowhere = f"127.0.0.1:{free_port()}"
    proxy = f'[{{"name": "wiki", "url": "http://{nowhere}/mcp", "token_env": "SEIZU_CREDENTIAL_UNSET"}}]'
    configure(NEO4J_URI=f"bolt://{nowhere}", MCP_EXTERNAL_PROXIES=proxy, SANDBOX_ENABLED=True, SANDBOX_BACKEND="e2b")
    model.script(fail(401, "Bad key sk-test-secret"))
    status, said = findings("graph", "model", "sandbox", "proxies")
    advice = {
        "graph": "NEO4J_URI",
        "model": "CHAT_LLM_API_KEY",
        "sandbox": "SANDBOX_API_KEY",
        "proxies": "wiki, as alice",
    }
    assert status == 1
    for name, words in advice.items():
        assert (said[name].split()[0], words in said[name]) == ("FAIL", True), said[name]
    assert "sk-test-secret" not in said["model"]
    configure(SANDBOX_BACKEND="monty", SANDBOX_DIR=__file__)
    status, said = findings("sandbox")
    assert (status, "check SANDBOX_DIR" in said["sandbox"]) == (1, True)
    assert "no check named disk" in mistake(run_command("doctor", "disk"))


def test_it_goes_on_when_a_clusters_services_are_down(tmp_path):
    nowhere = f"user:hunter2@127.0.0.1:{free_port()}"
    down = {"DATABASE_URL": f"postgresql://{nowhere}/seizu", "REDIS_URL": f"redis://{nowhere}", "SEIZU_SECRET_KEY": "k"}
    result = Deployment(tmp_path, **down).run("doctor", "redis", "worker", "sandbox")
    assert mistake(result) == "Failed: database, redis.\n"
    assert re.findall(r"^\w+", result.stdout, re.MULTILINE) == ["FAIL", "FAIL", "warn", "off"]
    assert (result.stdout.count("Fix: Start"), "hunter2" in result.stdout) == (2, False)


@pytest.mark.skipif(not config.is_cluster, reason="only a cluster has a queue outside the process")
def test_it_sees_a_worker_that_listens_to_another_queue(site, configure):
    eventually(has_live_worker)
    configure(REDIS_URL=config.REDIS_URL.removesuffix("/0") + "/1")
    with Redis.from_url(config.REDIS_URL) as unheard:
        unheard.lpush("seizu", "a task")
        status, said = findings("worker")
        unheard.flushdb()
    assert (status, "Fix: Give the workers this REDIS_URL" in said["worker"]) == (1, True)


def test_it_sees_a_damaged_page_in_sqlite(tmp_path):
    with tarfile.open(max(ROOT.glob("tests/release/*/data.tar.gz"))) as archive:
        database = tmp_path / "data/seizu.sqlite3"
        database.parent.mkdir()
        database.write_bytes(archive.extractfile(database.name).read())
    with closing(sqlite3.connect(database)) as opened:
        (page,) = opened.execute("SELECT rootpage FROM sqlite_master WHERE name = 'chat_message'").fetchone()
    with database.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"?" * 4096)
    result = Deployment(tmp_path).run("doctor", "database")
    assert (mistake(result), "restore a backup" in result.stdout) == ("Failed: database.\n", True)


def test_a_full_disk_is_named(alice, monkeypatch):
    usage = shutil.disk_usage(config.SEIZU_DATA_DIR)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=0))
    status, said = findings("worker", "beat")
    assert (status, said["database"][:13], "is full" in said["database"]) == (1, "FAIL The disk", True)
    assert "is full" in alice.get("/readyz").json()["error"]["message"]
    assert ("is full" in database_unavailable().message) != config.is_cluster
