"""A PostgreSQL, a PgBouncer and a Redis of the tests' own, on loopback, which they may restart."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.programs import eventually, free_port, program

# PostgreSQL and PgBouncer refuse to run as root.
OWNER = {"user": "nobody"} if os.geteuid() == 0 else {}


class Service:
    def __init__(self, port=None):
        self.port = port or free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="seizu-service-"))
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _spawn(self, command, patience=60, **options):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **options)
        eventually(lambda: self.process.poll() is not None or self._answers(), patience)
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def stop(self, how=signal.SIGINT):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
            self.process.wait()


class Postgres(Service):
    """`stop(signal.SIGQUIT)` is a crash."""

    @property
    def url(self):
        return f"postgresql://seizu@127.0.0.1:{self.port}/postgres"

    def start(self):
        data = self.folder / "data"
        if not data.exists():
            if OWNER:
                shutil.chown(self.folder, **OWNER)
            initdb = [program("initdb"), "-D", data, "-U", "seizu", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
            subprocess.run(initdb, check=True, capture_output=True, cwd=self.folder, **OWNER)
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder, "-c", "fsync=off", "-N", "200"]
        self._spawn([program("postgres"), "-D", data, *options], **OWNER)

    def _answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


class PgBouncer(Postgres):
    """It stands in for the PostgreSQL behind it."""

    def __init__(self, postgres, port=None, mode="session"):
        super().__init__(port)
        self._settings = f"""
[databases]
* = host=127.0.0.1 port={postgres.port} user=seizu
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {self.port}
unix_socket_dir =
auth_type = any
pool_mode = {mode}
default_pool_size = 180
max_client_conn = 200
server_login_retry = 1
"""

    def start(self):
        self.folder.chmod(0o755)
        (self.folder / "pgbouncer.ini").write_text(self._settings)
        self._spawn([program("pgbouncer"), "pgbouncer.ini"], **OWNER)

    def stop(self, how=signal.SIGKILL):
        """Any other signal waits for the clients, in one version or another."""
        super().stop(how)


class Redis(Service):
    """It keeps nothing on disk, so a restart empties it."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        self._spawn([program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""])

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.RedisError:
            return False
