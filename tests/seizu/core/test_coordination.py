import subprocess
import sys

import pytest
import redis
from pydantic import ValidationError

from seizu.config import Config
from seizu.core import coordination, runtime
from tests.support.programs import free_port, program
from tests.support.services import Redis
from tests.support.settings import CLEAN_ENVIRONMENT
from tests.support.tls import self_signed


def test_a_lock_has_one_holder_and_only_they_release_it(db):
    with coordination.holding_lock("a name", wait_seconds=0):
        runtime.run(coordination.locks().release("a name", "someone else"))
        with pytest.raises(coordination.LockBusy), coordination.holding_lock("a name", wait_seconds=0):
            pass
    with coordination.holding_lock("a name", wait_seconds=0):
        assert runtime.run(coordination.locks().take({"a name": "someone else"})) is False


# Each URL gets a fresh process, since the clients are made from it once.
PROGRAM = """
import seizu.settings, seizu.celery
from seizu.core import coordination, runtime

coordination.offer_task("chat.sweep", "row")
runtime.run(coordination.locks().take({"lock": "holder"}))
coordination.publish("group", {"type": "hint"})
runtime.run(coordination.flush_broadcasts())
"""
SENTINEL = "sentinel"
QUEUE, LOCKS, LAYER = "cmdstat_lpush", "cmdstat_eval", "cmdstat_publish"


class RedisWithTls(Redis):
    """Its plain port is for the test to ask what arrived."""

    def __init__(self, watching=None):
        """With `watching`, it is that one's Sentinel, and has the same certificate."""
        super().__init__()
        self.tls_port, self._role = free_port(), []
        self.keys = watching.keys if watching else self.folder
        self.certificate = watching.certificate if watching else self_signed(self.keys)[1]
        if watching:
            (self.folder / "sentinel.conf").write_text(
                f"sentinel monitor main 127.0.0.1 {watching.tls_port} 1\n"
                "sentinel rename-command main PUBLISH SPUBLISH"  # Its greetings must not count as Seizu's messages.
            )
            trust = ["--tls-replication", "yes", "--tls-ca-cert-file", self.certificate]
            self._role = ["sentinel.conf", "--sentinel", *trust]

    def start(self):
        files = ["--tls-cert-file", self.certificate, "--tls-key-file", self.keys / "key.pem"]
        ports = ["--bind", "127.0.0.1", "--port", str(self.port), "--tls-port", str(self.tls_port)]
        self._spawn(
            [program("redis-server"), *(self._role or ["--save", ""]), *ports, *files, "--tls-auth-clients", "no"]
        )


@pytest.fixture(scope="module")
def server():
    with RedisWithTls() as server, RedisWithTls(watching=server) as server.sentinel:
        yield server


@pytest.mark.parametrize(
    ("host", "query", "is_in_trust_store", "arrives"),
    [
        ("127.0.0.1", "", True, True),
        ("127.0.0.1", "", False, False),
        ("localhost", "", True, False),
        ("127.0.0.1", "?ssl_ca_certs={certificate}&ssl_min_version=771", False, True),
        ("localhost", "?ssl_ca_certs={certificate}", False, False),
        ("localhost", "?ssl_ca_certs={certificate}&ssl_check_hostname=no", False, True),
        (SENTINEL, "?ssl_ca_certs={certificate}", False, True),
        (SENTINEL, "", False, False),
    ],
    ids=[
        *("trusted", "untrusted", "other-host", "own-authority", "own-authority-other-host", "host-unchecked"),
        *("sentinel", "untrusted-sentinel"),
    ],
)
def test_the_queue_locks_and_layer_reach_only_a_redis_that_proves_itself(
    server, tmp_path, host, query, is_in_trust_store, arrives
):
    watched = f"sentinels://127.0.0.1:{server.sentinel.tls_port}/main"
    url = watched if host == SENTINEL else f"rediss://{host}:{server.tls_port}/0"
    environment = CLEAN_ENVIRONMENT | {
        "REDIS_URL": url + query.format(certificate=server.certificate),
        "DATABASE_URL": f"postgresql://127.0.0.1:{server.port}/unused",
        "SEIZU_SECRET_KEY": "k",
        "DJANGO_SETTINGS_MODULE": "seizu.settings",
        **({"SSL_CERT_FILE": server.certificate} if is_in_trust_store else {}),
    }
    with redis.Redis.from_url(server.url) as client:
        client.config_resetstat()
        command = [sys.executable, "-c", PROGRAM]
        ran = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        arrived = client.info("commandstats").keys() & {QUEUE, LOCKS, LAYER}

    assert ran.returncode == 0, ran.stderr
    assert arrived == ({QUEUE, LOCKS, LAYER} if arrives else set())
    assert ("CERTIFICATE_VERIFY_FAILED" in ran.stderr) != arrives


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("redis://redis/0?ssl_ca_certs=ca.pem", "must start with rediss://"),
        ("rediss://redis/0?ssl_cert_reqs=CERT_REQUIRED", "required, optional or none"),
    ],
)
def test_a_tls_option_that_only_some_clients_would_take_is_refused(url, advice):
    with pytest.raises(ValidationError, match=advice):
        Config(REDIS_URL=url)
