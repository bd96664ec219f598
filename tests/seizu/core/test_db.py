import time
from contextlib import ExitStack

import psycopg
import pytest
from django.db import connection

from seizu.accounts.models import User
from seizu.config import config
from seizu.core.commands import exclusive_setup
from seizu.core.db import release_connection

pytestmark = pytest.mark.skipif(not config.is_cluster, reason="runs with SEIZU_TEST_MODE=cluster")


def test_a_pool_full_of_dead_connections_costs_no_query_and_no_wait(db):
    release_connection()
    with ExitStack() as held:
        pooled = [held.enter_context(connection.pool.connection()) for _ in range(8)]
        pids = [each.execute("SELECT pg_backend_pid()").fetchone()[0] for each in pooled]
    with psycopg.connect(**connection.get_connection_params()) as other:
        ended = other.execute("SELECT pg_terminate_backend(pid, 5000) FROM unnest(%s::int[]) pid", [pids])
        assert ended.fetchall() == [(True,)] * 8

    started = time.monotonic()
    for _ in pids:
        assert User.objects.count() == 0
        release_connection()
    assert time.monotonic() - started < 3


def test_an_idle_transaction_is_limited_on_every_connection_but_while_migrating(db):
    def limit(on):
        return on.execute("SHOW idle_in_transaction_session_timeout").fetchone()[0]

    with exclusive_setup():
        assert limit(connection.connection) == "0"
    assert limit(connection.connection) == "5s"
    with ExitStack() as held:
        assert {limit(held.enter_context(connection.pool.connection())) for _ in range(4)} == {"5s"}
