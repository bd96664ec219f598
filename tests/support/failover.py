"""A replica of PostgreSQL, and a Redis with a replica and a Sentinel, on loopback."""

import shutil
import signal
import subprocess
from contextlib import ExitStack, suppress
from urllib.parse import quote

import psycopg
import redis

from tests.support.programs import eventually, free_port, program
from tests.support.services import OWNER, Postgres, Service


class Standby(Postgres):
    def __init__(self, primary):
        super().__init__()
        if OWNER:
            shutil.chown(self.folder, **OWNER)
        copy = [program("pg_basebackup"), "-d", primary.url, "-D", self.folder / "data", "-R", "-N", "-c", "fast"]
        subprocess.run(copy, check=True, capture_output=True, cwd=self.folder, **OWNER)

    def promote(self):
        with psycopg.connect(self.url) as database:
            assert database.execute("SELECT pg_promote()").fetchone() == (True,)


class _Node(Service):
    def __init__(self, password, *lines, role=()):
        super().__init__()
        self.password, self._role = password, role
        lines = ["bind 127.0.0.1", f"port {self.port}", f'requirepass "{password}"', *lines]
        (self.folder / "redis.conf").write_text("\n".join(lines))
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=None)

    def start(self):
        self._spawn([program("redis-server"), "redis.conf", *self._role])

    def _answers(self):
        with suppress(redis.RedisError):
            return self.client.ping()


class WatchedRedis(ExitStack):
    """The URL's first Sentinel is down, and its passwords need escaping."""

    def __enter__(self):
        password = "p@ss/w;rd"
        data = ['save ""', "repl-diskless-sync-delay 0", f'masterauth "{password}"']
        self.primary = self.enter_context(_Node(password, *data))
        self.replica = self.enter_context(_Node(password, *data, f"replicaof 127.0.0.1 {self.primary.port}"))
        eventually(lambda: self.replica.client.info("replication")["master_link_status"] == "up")
        watch = [
            f"sentinel monitor main 127.0.0.1 {self.primary.port} 1",
            f'sentinel auth-pass main "{password}"',
            "sentinel down-after-milliseconds main 2000",
            "sentinel failover-timeout main 5000",
        ]
        self.sentinel = self.enter_context(_Node("another", *watch, role=["--sentinel"]))
        eventually(lambda: self.sentinel.client.sentinel_slaves("main"))
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{self.sentinel.port}"
        self.url = f"sentinel://:{quote(password, safe='')}@{hosts}/main/2?sentinel_password=another"
        return self

    def lose_primary(self):
        """Kill the primary, and wait until the Sentinel has promoted the replica."""
        assert self.replica.client.role()[0] == b"slave"
        self.primary.stop(signal.SIGKILL)
        eventually(lambda: self.sentinel.client.sentinel_master("main")["port"] == self.replica.port)
