"""`seizu restore`, and what `seizu backup` leaves behind. tests/release/ has the restores within one mode."""

import io
import json
import os
import shutil
import signal
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from django.utils import timezone

from seizu.config import config
from seizu.delivery.models import Delivery
from seizu.management.commands import backup
from tests.release.test_upgrade_and_restore import BACKUP, RELEASES, follow
from tests.release.working_day import SETTINGS, check_all_is_there
from tests.support.client import Person
from tests.support.commands import mistake, run_command
from tests.support.deployment import Deployment

embedded = pytest.mark.skipif(config.is_cluster, reason="A cluster's database is backed up with pg_dump.")


def test_a_first_release_moves_to_postgresql_and_its_graph_reaches_another_machine(tmp_path):
    record = json.loads((RELEASES[0] / "record.json").read_bytes())
    shutil.copy(RELEASES[0] / "data.tar.gz", tmp_path / BACKUP)
    with tarfile.open(tmp_path / BACKUP) as archive:
        (tmp_path / "old.sqlite3").write_bytes(archive.extractfile("seizu.sqlite3").read())
        sandbox_files = [it.name for it in archive if it.isfile() and it.name.startswith("sandboxes/")]
    with Deployment(tmp_path, cluster=True, **SETTINGS) as seizu, Person(seizu.address, record["token"]) as adam:
        follow(seizu.migrated(), "Move to a cluster")
        assert sandbox_files
        assert all(Path(seizu.env["SEIZU_DATA_DIR"], name).is_file() for name in sandbox_files)
        with closing(sqlite3.connect(tmp_path / "old.sqlite3")) as old, psycopg.connect(seizu.postgres.url) as new:
            for table in ("accounts_user", "accounts_auditevent", "chat_message", "profiles_usagerecord"):
                before, after = ({key for (key,) in each.execute(f"SELECT id FROM {table}")} for each in (old, new))
                assert before
                assert before <= after
        seizu.env["SEIZU_DATA_DIR"] = str(tmp_path / "another machine")
        seizu.start_web()
        check_all_is_there(seizu, record)
        assert adam.post("/spaces", json={"name": "After the move"}).status_code == 201
        assert adam.get("/chat/sessions", params={"q": "runs them"}).json()["sessions"]
        assert "has users already" in mistake(seizu.run("restore", BACKUP))


def archive_of(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


@embedded
def test_what_waited_to_be_delivered_is_held_however_the_backup_is_unpacked(db, tmp_path, configure):
    waiting = {"destination_name": "Hook", "notice_json": "{}", "last_attempt": 8, "next_attempt_at": timezone.now()}
    Delivery.objects.create(source="query:1", **waiting)
    assert run_command("backup", tmp_path / BACKUP).returncode == 0
    assert Delivery.objects.get().status == "pending"
    with tarfile.open(tmp_path / BACKUP) as archive:
        (unpacked := tmp_path / "unpacked").write_bytes(archive.extractfile("seizu.sqlite3").read())
    held = "SELECT status, next_attempt_at, notice_json, error LIKE '%may have been sent%' FROM delivery_delivery"
    with closing(sqlite3.connect(unpacked)) as copy, copy:
        assert copy.execute(held).fetchall() == [("failed", None, "{}", True)]
        copy.execute("UPDATE delivery_delivery SET status = 'pending', error = ''")  # As 0.1.0 left it.
    configure(SEIZU_DATA_DIR=tmp_path / "data")
    older = archive_of(tmp_path / "older.tar.gz", {"./seizu.sqlite3": unpacked.read_bytes(), "graph/../../out": b"x"})
    assert run_command("restore", older).returncode == 0
    with closing(sqlite3.connect(tmp_path / "data/seizu.sqlite3")) as restored:
        assert restored.execute(held).fetchall() == [("failed", None, "{}", True)]
    assert not list(tmp_path.rglob("out"))
    assert "holds a database already" in mistake(run_command("restore", older))


@embedded
def test_a_bad_backup_names_its_fault_and_leaves_nothing(tmp_path, configure):
    configure(SEIZU_DATA_DIR=tmp_path / "data")
    whole = archive_of(tmp_path / BACKUP, {"seizu.sqlite3": b"no database" * 100, "graph/a": b"a"}).read_bytes()
    files_only = archive_of(tmp_path / BACKUP, {"graph/current.json": b"{}"}).read_bytes()
    faults = {b"text": "is damaged", whole[:-4]: "is damaged", whole: "not a database", files_only: "only files"}
    for content, fault in faults.items():
        (tmp_path / BACKUP).write_bytes(content)
        assert fault in mistake(run_command("restore", tmp_path / BACKUP))
    assert "No such file" in mistake(run_command("restore", tmp_path / "absent"))
    assert {path.name for path in (tmp_path / "data").iterdir()} <= {"serve.lock"}


def test_an_interrupted_backup_leaves_nothing_and_the_next_clears_up_after_a_killed_one(db, tmp_path, monkeypatch):
    with monkeypatch.context() as stopping:
        stopping.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
        assert run_command("backup", tmp_path / BACKUP, "--files-only").returncode == 128 + signal.SIGTERM
    assert list(tmp_path.iterdir()) == []
    with backup.scratch_folder(tmp_path) as in_use:
        (left := tmp_path / ".seizu-backup-killed").mkdir()
        (left / "seizu.sqlite3").write_text("everyone's chats")
        assert run_command("backup", tmp_path / BACKUP, "--files-only").returncode == 0
        assert set(tmp_path.iterdir()) == {in_use, tmp_path / BACKUP}
