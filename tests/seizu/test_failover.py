"""Real processes, on a PostgreSQL with a replica and a Redis that a Sentinel watches."""

import json
import signal

import psycopg
import pytest

from tests.support.authorization import connect
from tests.support.deployment import Deployment, wait_for_output
from tests.support.failover import Standby, WatchedRedis
from tests.support.model import Hold, call, say
from tests.support.programs import eventually
from tests.support.services import PgBouncer
from tests.support.visitor import signed_in_by_the_printed_link


@pytest.fixture(scope="module")
def seizu(tmp_path_factory, _model_server, _upstream):
    proxies = json.dumps([{"name": "up", "url": _upstream.url, "auth_mode": "oauth", "connect_timeout_seconds": 100}])
    folder = tmp_path_factory.mktemp("failover")
    with Deployment(folder, cluster=True, model=_model_server, MCP_EXTERNAL_PROXIES=proxies) as seizu:
        seizu.standby = seizu.enter_context(Standby(seizu.migrated().postgres))
        seizu.watched = seizu.enter_context(WatchedRedis())
        both = f"postgresql://seizu@127.0.0.1:{seizu.standby.port},127.0.0.1:{seizu.postgres.port}/postgres"
        seizu.env |= {"DATABASE_URL": both, "REDIS_URL": seizu.watched.url}
        worker = seizu.spawn("worker")
        seizu.start_web()
        wait_for_output(worker, "is ready")
        seizu.admin, _ = signed_in_by_the_printed_link(seizu)
        yield seizu


def test_a_worker_uses_the_account_that_the_web_process_connected_and_only_one_refreshes(seizu, model, authority):
    admin = seizu.admin
    connect(admin, "ada")
    authority.refuse_together(2)
    model.script(call("ext__up__mine"), say("Seen."))
    turn_id = admin.begin(admin.new_session(), "My tickets?")
    assert admin.post("/connections/up/check").json()["state"] == "connected"
    (result,) = admin.read(turn_id).of("tool-output-available")
    assert (result["output"], authority.refreshes) == ("Tickets of ada", ["ada"])


def test_a_turn_survives_the_failover_of_redis_and_of_postgresql(seizu, model):
    admin, promoted = seizu.admin, seizu.watched.replica.client
    first, second = Hold(), Hold()
    model.script(say("Before, ", first, "between ", second, "and after."), say("And the next."))
    with admin.watch(admin.begin(admin.new_session(), "Go on")) as stream:
        stream.until("text-delta")
        seizu.watched.lose_primary()
        promoted.config_resetstat()  # It has counted what it replicated.
        eventually(lambda: "cmdstat_brpop" in promoted.info("commandstats") and promoted.pubsub_channels("seizu2*"))
        heard = promoted.pubsub(ignore_subscribe_messages=True)
        heard.psubscribe("seizu2*")
        assert heard.get_message(timeout=60) is None  # It has read the subscription's receipt.
        first.release()
        stream.until(lambda so_far: "between" in so_far.text)
        eventually(heard.get_message)
        eventually(lambda: "cmdstat_eval" in promoted.info("commandstats"))

        seizu.postgres.stop(signal.SIGINT)  # It sends the replica its last commits.
        seizu.standby.promote()
        second.release()
        stream.to_the_end()
    assert (stream.check().text, stream.finish["outcome"]) == ("Before, between and after.", "success")
    eventually(seizu.is_ready)
    following = admin.ask("Still there?")
    assert (following.text, "cmdstat_lpush" in promoted.info("commandstats")) == ("And the next.", True)
    with psycopg.connect(seizu.standby.url) as database:
        found = database.execute("SELECT status FROM chat_turn WHERE id = %s", [following.turn_id])
        assert found.fetchone() == ("completed",)


def test_a_transaction_pooler_is_refused(seizu):
    with PgBouncer(seizu.standby, mode="transaction") as pooler:
        refused = seizu.run("token", "admin", DATABASE_URL=pooler.url)
    assert (refused.returncode, "Set its pool_mode to session" in refused.stderr) == (1, True)
