"""Celery: the app, its periodic tasks, and the worker and beat.

Those two run on threads, so that the process keeps its signals for a clean shutdown. Every command imports this file,
so what only they need is imported as they start.
"""

import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import psycopg
import redis
from celery import Celery

from seizu.config import config
from seizu.config.servers import REDIS_TIMEOUTS, Sentinels, redis_tls_options, sentinels_in
from seizu.core import runtime, telemetry
from seizu.core.db import OUTAGE, release_connection
from seizu.core.lanes import Lane

_RETIRE_EVERY_SECONDS = min(max(config.CHAT_SESSION_REAP_IDLE_SECONDS / 10, 2.0), 600.0)
_LOOK_AT_GRAPH_SECONDS = min(max(config.GRAPH_SETTLE_SECONDS / 2, 1.0), 10.0)
_PERIODIC = (
    ("sweep", "chat.sweep", 2),
    ("watch scans", "timers.watch_scans", _LOOK_AT_GRAPH_SECONDS),
    ("check watched answers", "watches.poll", _LOOK_AT_GRAPH_SECONDS),
    ("retry deliveries", "delivery.sweep", 10),
    ("recheck single sign-on", "accounts.recheck", 10),
    ("sweep OAuth clients", "accounts.sweep_oauth", 3600),
    ("sweep query runs", "scheduled_queries.sweep", 30),
    ("retry failed runs", "timers.retry", 5),
    ("index", "chat.index", 30),
    ("survey the graph", "graph.survey", _LOOK_AT_GRAPH_SECONDS),
    ("take a snapshot", "exposure.snapshot", _LOOK_AT_GRAPH_SECONDS),
    ("follow findings", "findings.follow", _LOOK_AT_GRAPH_SECONDS),
    ("prune findings", "findings.prune", 3600),
    ("tidy", "profiles.tidy", 60),
    ("erase expired answers", "confirmations.tidy", 60),
    ("retire idle sessions", "chat.retire_idle", _RETIRE_EVERY_SECONDS),
    ("sweep sandboxes", "sandbox.sweep", 600),
    ("remove unsent files", "files.tidy", 3600),
)
DEFAULT_CONCURRENCY = 256
_QUIET_SECONDS = 10
logger = logging.getLogger(__name__)

worker_ready = threading.Event()
_worker: Any = None


def _broker() -> dict[str, Any]:
    """Return Celery's settings for its queue."""
    if not config.is_cluster:
        return {"broker_url": "memory://localhost/", "broker_transport": "seizu.core.embedded.base:LocalTransport"}
    # Left to read the URL itself, kombu checks no certificate. It gets the TLS options as redis-py reads them.
    tls = redis_tls_options(config.REDIS_URL)
    # A worker leaves a Redis that hangs, or whose host has vanished, within two health checks.
    options = {"max_retries": 0, "ack_emulation": False, "health_check_interval": 5, **REDIS_TIMEOUTS}
    if sentinels := sentinels_in(config.REDIS_URL):
        address = _sentinel_urls(sentinels)
        options |= {"master_name": sentinels.primary_name, "sentinel_kwargs": sentinels.own_options}
    else:
        url = urlsplit(config.REDIS_URL)
        others = urlencode([(name, value) for name, value in parse_qsl(url.query) if name not in tls])
        address = url._replace(query=others).geturl()
    return {"broker_url": address, "broker_use_ssl": tls or False, "broker_transport_options": options}


def _sentinel_urls(sentinels: Sentinels) -> str:
    """Write them as kombu does: a URL for each Sentinel, with the primary's password and database."""
    primary = sentinels.primary_options
    sign_in = ":".join(quote(primary[part] or "", safe="") for part in ("username", "password"))
    places = (f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in sentinels.hosts)
    return ";".join(f"sentinel://{sign_in}@{place}/{primary['db']}" for place in places)


app = Celery("seizu", fixups=[])
app.set_default()
app.conf.update(
    **_broker(),
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # A task is acknowledged before it runs and never retried. The database says who runs what,
    # and the sweeper hands off again whatever the broker loses, so Redis need not emulate acknowledgements.
    task_acks_late=False,
    # It cancels only tasks that are acknowledged late. Unset, Celery warns of itself whenever Redis is lost.
    worker_cancel_long_running_tasks_on_connection_loss=True,
    task_publish_retry=False,
    task_ignore_result=True,
    task_default_queue="seizu",
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1 if config.is_cluster else 0,
    beat_scheduler="chat.schedules.triggers:Scheduler",
    # A task that no worker took expires, so none pile up while the workers are away.
    beat_schedule={
        name: {"task": task, "schedule": float(seconds), "options": {"expire_seconds": max(round(seconds), 10)}}
        for name, task, seconds in _PERIODIC
    },
    result_expires=None,
    imports=[
        "seizu.tasks",
        "chat.tasks",
        "confirmations.inputs",
        "profiles.budget",
        "seizu.delivery.senders",
        "seizu.exposure.snapshots",
        "seizu.findings.feeds",
        "seizu.graph.queries",
    ],
)


def _run_or_exit(name: str, work: Callable[[], None]) -> None:
    """Run `work` on a thread, and end the process with it. Without its worker or beat it would only look healthy."""

    def run() -> None:
        try:
            work()
        except BaseException:
            logger.exception("The %s failed", name)
        exit_process(1)

    threading.Thread(target=run, name=name, daemon=True).start()


def start_worker(concurrency: int = DEFAULT_CONCURRENCY) -> None:
    _run_or_exit("worker", lambda: _work(concurrency))


def _work(concurrency: int) -> None:
    global _worker
    from profiles.gateway import warm_up

    warm_up()
    Lane.worker_threads = concurrency
    _worker = app.WorkController(
        hostname=f"seizu{os.getpid()}@{socket.gethostname()}",
        pool="threads",
        concurrency=concurrency,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        ready_callback=_on_worker_ready,
    )
    _worker.start()


def _on_worker_ready(consumer: object) -> None:
    from chat.turns import leases
    from chat.turns.start import hand_off_waiting

    runtime.run(leases.start_upkeep("worker"))
    try:
        hand_off_waiting(at_once=True)
    except OUTAGE as error:
        logger.warning("Left waiting turns to the sweeper: %s", error)
    release_connection()
    worker_ready.set()


def stop_worker() -> None:
    """Take no more turns or runs, and end those that are under way within the grace time."""
    from chat.schedules import workers
    from chat.turns import leases

    give_up_at = time.monotonic() + config.SEIZU_SHUTDOWN_GRACE_SECONDS
    was_ready = worker_ready.is_set()
    worker_ready.clear()
    if was_ready and config.is_cluster:
        _worker.consumer.call_soon(_worker.consumer.cancel_task_queue, app.conf.task_default_queue)
    runtime.run(leases.drain(config.SEIZU_SHUTDOWN_GRACE_SECONDS))
    workers.drain(give_up_at)


def start_beat() -> None:
    from chat.turns import leases

    if config.is_cluster:
        runtime.run(leases.start_upkeep("beat"))
    runtime.launch(leases.reap_forever())
    _run_or_exit("beat", _beat)


def _beat() -> None:
    from celery.beat import Service

    while True:
        try:
            Service(app, max_interval=2, scheduler_cls=app.conf.beat_scheduler).start()
        except OUTAGE as error:
            logger.warning("Beat is waiting for the database: %s", error)
            release_connection()
            time.sleep(1)


def on_shutdown_signal(begin: Callable[[], None]) -> None:
    """Run `begin` on a thread at the first SIGTERM or Ctrl-C. A second one ends the process at once."""

    def first(*_: object) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: exit_process(1))
        _run_or_exit("shutdown", begin)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, first)


def wait_forever() -> NoReturn:
    while True:
        time.sleep(1)


def exit_process(status: int) -> NoReturn:
    """Exit without joining the pools' threads, which may be waiting on a peer that is gone."""
    telemetry.flush()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _outage_in(record: logging.LogRecord) -> tuple[str, object] | None:
    if record.name == "psycopg.pool":
        return "The database", record.getMessage()
    arguments = record.args if isinstance(record.args, tuple) else ()
    for error in (record.exc_info[1] if record.exc_info else None, *arguments):
        while isinstance(error, BaseException):
            if isinstance(error, redis.ConnectionError | redis.TimeoutError):
                return "Redis", error
            if isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
                return "The database", error
            error = error.__cause__ or error.__context__
    return None


class OutageFilter(logging.Filter):
    """Turns all that is logged about an unreachable service into one line every few seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not (outage := _outage_in(record)):
            return True
        service, cause = outage
        if time.monotonic() < self._quiet_until.get(service, 0):
            return False
        self._quiet_until[service] = time.monotonic() + _QUIET_SECONDS
        record.msg, record.args = "%s is unavailable: %s", (service, " ".join(str(cause).split()))
        record.exc_info = record.exc_text = None
        return True


def condense_outages() -> None:
    """Keep an outage readable in the log. Libraries print a traceback for every failed attempt to reconnect."""
    for handler in logging.getLogger().handlers:
        handler.addFilter(OutageFilter())
