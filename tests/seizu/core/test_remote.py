# ruff: noqa: F811
import io
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.utils import timezone

from chat.models import Session, Turn
from seizu.accounts.models import ApiToken, AuditEvent
from seizu.core.remote import Server
from tests.support.commands import mistake, run_command
from tests.support.deployment import Deployment
from tests.support.model import Hold, call, fail, say
from tests.support.oauth import laptop  # noqa: F401
from tests.support.packages import plugin, skill_md, written
from tests.support.programs import eventually

CONFIGURATION = """
spaces:
  cloud: {name: Cloud}
plugins:
  acme: {source: ../acme}
colour: blue
"""


@pytest.fixture
def as_user(site, configure):
    return lambda person: configure(SEIZU_API_URL=site, SEIZU_TOKEN=person.token)


@pytest.fixture
def logged_in(laptop, alice, site, configure):
    laptop.user = alice.user
    configure(SEIZU_API_URL=site)
    assert run_command("login").stdout == f"Signed in to {site}.\n"


def printed(*arguments):
    done = run_command(*arguments)
    return done.returncode, done.stdout, done.stderr


def expire_access():
    ApiToken.objects.exclude(family=None).update(stale_at=timezone.now())


def test_seed_export_and_plugin_print_the_same_here_and_on_a_server(person, as_user, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "acme", plugin(files={"data.bin": os.urandom(2**20)}))
    (tmp_path / "acme" / "link").symlink_to("plugin.json")
    written(tmp_path / "skills", {"notes/SKILL.md": skill_md("notes")})
    files = {
        "a.yaml": CONFIGURATION.encode("utf-16"),
        "b.yaml": CONFIGURATION.replace("Cloud", "Cloud, description: x"),
    }
    files |= {"lost.yaml": "plugins:\n  gone: {source: nowhere}\n", "typo.yaml": "spaces:\n  a: {nmae: A}\n"}
    written(tmp_path / "files", files)
    steps = [
        *("seed files/a.yaml --dry-run", "seed files/a.yaml", "seed files/a.yaml", "seed files/b.yaml"),
        *("seed files/lost.yaml", "seed files/typo.yaml", "plugin install skills", "plugin install acme"),
        *("plugin install skills --name other", "plugin disable acme__triage", "plugin disable other"),
        *("plugin enable acme__nope", "plugin enable nope", "plugin list", "plugin purge acme", "export"),
    ]
    here = [printed(*step.split()) for step in steps]
    assert [step for step, (status, *_) in zip(steps, here, strict=True) if status] == [*steps[4:6], *steps[11:13]]

    request.getfixturevalue("_database").restore()
    as_user(person("adam", "seizu-admin"))
    assert [printed(*step.split()) for step in steps] == here
    assert {event.username for event in AuditEvent.objects.filter(action__startswith="plugin.", source="rest")} == {
        "adam"
    }

    # A large package is exported by its digest, and is not looked for.
    Path("exported.yaml").write_text(here[-1][1])
    assert "0 created, 0 updated" in run_command("seed", "exported.yaml").stdout


def test_a_seed_is_held_to_its_users_permissions_and_reads_nothing_on_the_server(admin, alice, as_user, tmp_path):
    folder = written(tmp_path / "acme", plugin())
    refused = admin.post("/seed", json={"yaml": f"plugins:\n  acme: {{source: {folder}}}\n"})
    assert (refused.status_code, "were not sent" in refused.text) == (400, True)

    file = tmp_path / "config.yaml"
    file.write_text("spaces:\n  a: {name: A}\nroles:\n  web: {name: Web, permissions: [web:access]}\n")
    as_user(admin)
    assert "line 4: roles.web: Only a superuser" in mistake(run_command("seed", file))
    assert admin.get("/spaces").json()["spaces"] == []
    as_user(alice)
    assert "admin:access" in mistake(run_command("export"))


def test_ask_prints_the_same_here_and_on_a_server(alice, model, as_user):
    def ask_three(*who):
        answer = [call("graph__query", query="RETURN 1 AS n"), say("One\u2028", "\x1b[2Jline.")]
        model.script(*answer, *answer, fail(400))
        text, (_, as_json, _), failed = (printed("ask", "How many?", *who, *more) for more in ([], ["--json"], []))
        turn = json.loads(as_json)
        return text, failed, list(turn), turn["text"], [part["type"] for part in turn["parts"]]

    here = ask_three("--user", "alice")
    assert (here[0][:2], here[1][0]) == ((0, "One\u2028[2Jline.\n"), 1)
    as_user(alice)
    assert ask_three() == here
    assert "--user" in mistake(run_command("ask", "How many?", "--user", "bob"))


def test_an_answer_goes_on_where_it_was_when_the_token_expires(logged_in, model, laptop):
    def expire_meanwhile():
        hold.wait_until_reached()
        before = laptop.credentials.read_text()
        expire_access()
        eventually(lambda: laptop.credentials.read_text() != before)
        hold.release()

    model.script(say("First half, ", hold := Hold(), "second half."))
    with ThreadPoolExecutor(1) as thread:
        thread.submit(expire_meanwhile)
        assert printed("ask", "Go on.") == (0, "First half, second half.\n", "")


def test_a_refused_question_leaves_no_session(alice, model, as_user, configure):
    model.script(say(hold := Hold(), "Done."))
    configure(CHAT_USER_MAX_RUNNING_TURNS=1)
    alice.begin(alice.new_session(), "First.")
    hold.wait_until_reached()
    as_user(alice)
    assert "running" in mistake(run_command("ask", "Second."))
    assert Session.objects.count() == 1


def test_a_real_process_makes_no_folder_and_ctrl_c_stops_the_turn(alice, model, site, tmp_path):
    model.script(say("Looking", hold := Hold(), "."))
    with Deployment(tmp_path, SEIZU_TOKEN=alice.token, XDG_CONFIG_HOME=str(tmp_path / "config")) as machine:
        process = machine.spawn("--api-url", site, "ask", "Anything?")
        eventually(lambda: "Looking" in process.output())
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.output()) == (130, "Looking")
        assert "--api-url is for these commands" in mistake(machine.run("adduser", "eve", "--api-url", site))
    eventually(lambda: hold.abandoned and Turn.objects.get().status == "canceled")
    assert [path.suffix for path in tmp_path.iterdir()] == [".log"]


def test_a_login_is_private_bound_to_its_server_and_ends_with_logout(logged_in, laptop, site):
    assert [path.stat().st_mode & 0o777 for path in (laptop.credentials, laptop.credentials.parent)] == [0o600, 0o700]
    assert run_command("plugin", "list", "--api-url", f"{site.upper()}/api/v1/").returncode == 0
    elsewhere = site.replace("127.0.0.1", "localhost")
    assert "not signed in" in mistake(run_command("plugin", "list", "--api-url", elsewhere))

    expire_access()
    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(lambda _: Server(site).call("GET", "/plugins")["plugins"], range(3)))

    run_command("login").check_returncode()
    assert run_command("logout").stdout == f"Signed out of {site}.\n"
    assert [(it.scope, it.ending) for it in ApiToken.objects.exclude(family=None)] == [("api", "revoked")] * 2
    assert "not signed in" in mistake(run_command("export"))


def test_a_revoked_login_says_how_to_get_another(logged_in, site):
    ApiToken.objects.update(revoked_at=timezone.now())
    assert f"revoked. Run `seizu login --api-url {site}`." in mistake(run_command("plugin", "list"))


def test_a_denial_or_another_servers_answer_stores_nothing(laptop, alice, site):
    laptop.user, laptop.button = alice.user, "deny"
    assert "denied" in run_command("login", "--api-url", site).stderr
    laptop.button, laptop.edit = "allow", lambda address: address.replace("iss=http", "iss=https")
    assert "another server" in run_command("login", "--api-url", site).stderr
    assert not laptop.credentials.exists()


def test_a_pasted_token_is_checked_and_kept(laptop, alice, site, monkeypatch):
    def paste(text):
        monkeypatch.setattr("sys.stdin", io.StringIO(text))
        return run_command("login", "--token-stdin", "--api-url", site)

    assert "unknown" in mistake(paste("seizu_wrong\n"))
    assert "one token" in mistake(paste(""))
    paste(f"\ufeff{alice.token}\r\n").check_returncode()
    assert "revision" in run_command("plugin", "--api-url", site, "list").stdout
    laptop.credentials.write_text("[")
    assert "damaged" in mistake(run_command("export", "--api-url", site))


def test_a_wrong_address_is_named(configure, webhook):
    configure(SEIZU_TOKEN="seizu_secret")
    malformed = ["", "seizu.example", "https://seizu.example/app", "https://me:pw@seizu.example", "https://a:99999"]
    for address in malformed:
        assert "a scheme and host" in mistake(run_command("export", "--api-url", address))
    assert "unencrypted" in mistake(run_command("export", "--api-url", "http://seizu.example"))
    assert "not as Seizu does" in mistake(run_command("export", "--api-url", "/".join(webhook.url.split("/")[:3])))
    assert "Name the server" in mistake(run_command("login"))
