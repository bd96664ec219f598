"""Seizu as real processes, started with its own commands."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx

from tests.support.client import Person
from tests.support.migrated import fill_postgres, fill_sqlite
from tests.support.programs import eventually, free_port
from tests.support.services import PgBouncer, Postgres, Redis

SEIZU = str(Path(sys.executable).with_name("seizu"))
ROOT = Path(__file__).parents[2]


class Deployment(ExitStack):
    """Leaving its `with` block ends every process that it started."""

    def __init__(self, folder, *, cluster=False, model=None, probes=False, program=SEIZU, **settings):
        from tests.support.settings import CLEAN_ENVIRONMENT

        super().__init__()
        self.folder, self.is_cluster, self.port = Path(folder), cluster, free_port()
        self.program = program
        self.address = f"http://127.0.0.1:{self.port}"
        self.env = CLEAN_ENVIRONMENT | {"SEIZU_DATA_DIR": str(self.folder / "data")}
        if model:
            self.env |= {"CHAT_LLM_MODEL": "openai/scripted", "CHAT_LLM_BASE_URL": model.url, "CHAT_LLM_API_KEY": "k"}
        if probes:
            self.env |= {"DJANGO_SETTINGS_MODULE": "tests.support.probed_settings", "PYTHONPATH": str(ROOT)}
            self.env["SEIZU_TEST_PROBE_URL"] = model.probe_url
        self.env |= {name: str(value) for name, value in settings.items()}
        self.web = self.beat = None
        self.workers = []

    def __enter__(self):
        if self.is_cluster:
            self.postgres, self.redis = self.enter_context(Postgres()), self.enter_context(Redis())
            is_pooled = os.environ.get("SEIZU_TEST_MODE") == "cluster"
            database = self.enter_context(PgBouncer(self.postgres)) if is_pooled else self.postgres
            self.env |= {"DATABASE_URL": database.url, "REDIS_URL": self.redis.url, "SEIZU_SECRET_KEY": "k" * 50}
        return self

    def run(self, *arguments, stdin=None, **settings):
        options = {"env": self.env | settings, "cwd": self.folder, "capture_output": True, "text": True}
        return subprocess.run([self.program, *map(str, arguments)], input=stdin, check=False, **options)

    def spawn(self, *arguments):
        log = self.folder / f"{arguments[0]}-{len(list(self.folder.glob('*.log')))}.log"
        with log.open("wb") as output:
            options = {"env": self.env, "cwd": self.folder, "stdout": output, "stderr": output}
            process = subprocess.Popen([self.program, *arguments], **options)
        process.output = log.read_text
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def migrated(self):
        """Spare the processes the migration of an empty database. A first start from nothing has tests of its own."""
        if self.is_cluster:
            fill_postgres(self.env["DATABASE_URL"])
        else:
            fill_sqlite(Path(self.env["SEIZU_DATA_DIR"]) / "seizu.sqlite3")
        return self

    def start(self, workers=1, beat=True):
        if self.program == SEIZU:
            self.migrated()
        self.web = self.spawn("serve", f"--port={self.port}")
        if self.is_cluster:
            self.workers += [self.spawn("worker") for _ in range(workers)]
            self.beat = self.spawn("beat") if beat else None
            for worker in self.workers:
                wait_for_output(worker, "is ready")
        wait_for_output(self.web, "Seizu is at")
        if self.workers or not self.is_cluster:
            eventually(self.is_ready, 240)
        return self

    def start_web(self):
        self.web = self.spawn("serve", f"--port={self.port}")
        wait_for_output(self.web, "Seizu is at")

    def is_ready(self):
        try:
            with Person(self.address) as anyone:
                return anyone.get(f"{self.address}/readyz").status_code == 200
        except httpx.TransportError:
            return False

    def person(self, name="alice", role="seizu-editor"):
        assert self.migrated().run("adduser", name, "--role", role).returncode == 0
        person = Person(self.address, self.run("token", name).stdout.strip(), name)
        self.callback(person.close)
        return person


def wait_for_output(process, text):
    eventually(lambda: text in process.output() or process.poll() is not None, 120)
    assert text in process.output(), process.output()
