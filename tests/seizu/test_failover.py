"""Real processes, on a PostgreSQL with a replica and a Redis that a Sentinel watches."""

import signal

import psycopg

from tests.support.deployment import Deployment, wait_for_output
from tests.support.failover import Standby, WatchedRedis
from tests.support.model import Hold, say
from tests.support.programs import eventually
from tests.support.services import PgBouncer


def test_a_turn_survives_the_failover_of_redis_and_of_postgresql(tmp_path, model):
    with Deployment(tmp_path, cluster=True, model=model) as seizu:
        alice = seizu.person()
        standby, watched = seizu.enter_context(Standby(seizu.postgres)), seizu.enter_context(WatchedRedis())
        both = f"postgresql://seizu@127.0.0.1:{standby.port},127.0.0.1:{seizu.postgres.port}/postgres"
        seizu.env |= {"DATABASE_URL": both, "REDIS_URL": watched.url}
        worker = seizu.spawn("worker")
        seizu.start_web()
        wait_for_output(worker, "is ready")

        first, second = Hold(), Hold()
        model.script(say("Before, ", first, "between ", second, "and after."), say("And the next."))
        with alice.watch(alice.begin(alice.new_session(), "Go on")) as stream:
            stream.until("text-delta")
            watched.lose_primary()
            promoted = watched.replica.client
            eventually(lambda: "cmdstat_brpop" in promoted.info("commandstats") and promoted.pubsub_channels("seizu2*"))
            first.release()
            stream.until(lambda so_far: "between" in so_far.text)
            eventually(lambda: {"cmdstat_eval", "cmdstat_publish"} <= promoted.info("commandstats").keys())

            seizu.postgres.stop(signal.SIGINT)  # It sends the replica its last commits.
            standby.promote()
            second.release()
            stream.to_the_end()
        assert (stream.check().text, stream.finish["outcome"]) == ("Before, between and after.", "success")
        eventually(seizu.is_ready)
        assert alice.ask("Still there?").text == "And the next."
        assert "cmdstat_lpush" in promoted.info("commandstats")
        with psycopg.connect(standby.url) as database:
            assert database.execute("SELECT count(*) FROM chat_turn WHERE status = 'completed'").fetchone() == (2,)

        pooler = seizu.enter_context(PgBouncer(standby, mode="transaction"))
        refused = seizu.run("token", "alice", DATABASE_URL=pooler.url)
        assert (refused.returncode, "Set its pool_mode to session" in refused.stderr) == (1, True)
