"""The queue in front of the graph: its order, and what people see of it."""

import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import wraps
from urllib.parse import urlsplit

import pytest

from seizu.accounts.models import AuditEvent
from seizu.core import runtime
from seizu.graph import fair_queue
from seizu.graph.fair_queue import Asker, FairQueue, GraphBusy, asking
from seizu.graph.queries import graph
from tests.support.client import error_of
from tests.support.graph import column, graph_is_full, node, waiting_for_the_graph
from tests.support.model import call
from tests.support.programs import eventually
from tests.support.reports import make_report, run_panel


class Line:
    """Work that is named, and runs until it is told to end."""

    def __init__(self, slots):
        self.queue, self.started, self._ends, self.waits = FairQueue(slots), [], {}, {}

    async def ask(self, user, *names, in_person=True, reuses=None):
        for name in names:
            with asking(Asker(user, in_person, reuses)):
                self.waits[user, name] = asyncio.create_task(self.queue.run(lambda name=name: self._work(name), name))
        await self._settle()

    async def _work(self, name):
        self.started.append(name)
        await self._ends.setdefault(name, asyncio.Event()).wait()
        return name

    async def end(self, *names):
        for name in names:
            self._ends[name].set()
            await self._settle()

    async def leave(self, user, name):
        self.waits[user, name].cancel()
        await self._settle()

    async def _settle(self):
        for _ in range(12):
            await asyncio.sleep(0)


def on_a_loop(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


@on_a_loop
async def test_no_user_holds_every_slot_and_the_one_who_holds_fewest_is_next():
    line = Line(4)
    await line.ask("ann", "a1", "a2", "a3", "a4", "a5")
    assert line.started == ["a1", "a2", "a3"]
    await line.ask("ben", "b1", "b2")
    await line.ask("cat", "c1")
    await line.end("a1", "a2", "a3")
    assert line.started[3:] == ["b1", "c1", "a4", "b2"]


@on_a_loop
async def test_the_readers_of_reports_leave_a_slot_for_a_question():
    line = Line(4)
    for reader in "abcd":
        await line.ask(reader, f"panel {reader}", reuses="a report")
    await line.ask("eve", "question")
    assert line.started == ["panel a", "panel b", "panel c", "question"]


@on_a_loop
async def test_schedules_have_half_of_the_slots_and_go_after_people():
    line = Line(4)
    await line.ask("ops", "s1", "s2", "s3", in_person=False)
    await line.ask("sam", "t1", in_person=False)
    assert line.started == ["s1", "s2"]
    await line.ask("ann", "a1", "a2", "a3")
    await line.end("s1", "s2", "a1")
    assert line.started[2:] == ["a1", "a2", "a3", "t1", "s3"]


@on_a_loop
async def test_people_cannot_keep_schedules_from_ever_running(monkeypatch):
    line = Line(2)
    await line.ask("ann", "a1", "a2", "a3")
    await line.ask("ben", "b1", "b2")
    await line.ask("ops", "s1", "s2", in_person=False)
    await line.end("a1")
    monkeypatch.setattr(fair_queue, "_STARVED_SECONDS", 0)
    await line.end("a2", "b1")
    assert line.started == ["a1", "b1", "a2", "s1", "b2"]


@on_a_loop
async def test_a_shared_run_has_its_best_askers_place_and_ends_with_its_last():
    line = Line(2)
    await line.ask("ops", "s1", "same", in_person=False)
    await line.ask("ann", "same")
    await line.ask("ben", "same", "b1")
    assert line.started == ["s1", "same"]
    await line.leave("ann", "same")
    await line.end("same")
    assert [line.waits[user, "same"].result() for user in ("ops", "ben")] == ["same", "same"]
    await line.ask("cat", "left early", "c1")
    await line.leave("cat", "left early")
    await line.leave("ben", "b1")
    assert line.started == ["s1", "same", "b1", "c1"]


@on_a_loop
async def test_one_user_cannot_make_the_line_endless(monkeypatch):
    monkeypatch.setattr(fair_queue, "MOST_WAITING_A_USER", 2)
    line = Line(1)
    await line.ask("ann", "a1", "a2", "a3")
    await line.ask("ben", "b1")
    assert isinstance(line.waits["ann", "a3"].exception(), GraphBusy)
    assert not line.waits["ben", "b1"].done()


@pytest.fixture
def in_background():
    with ThreadPoolExecutor(70) as threads:
        yield threads.submit


def test_the_time_limit_starts_when_a_query_runs_and_too_long_a_wait_is_busy(alice, configure, in_background):
    with graph_is_full(configure):
        configure(QUERY_WAIT_SECONDS=0.1)
        refused = alice.post("/query", json={"query": "RETURN 1"})
        assert (*error_of(refused), refused.headers["Retry-After"]) == (503, "graph_busy", "5")
        configure(QUERY_WAIT_SECONDS=60, QUERY_TIMEOUT_SECONDS=0.01)
        answer = in_background(column, alice, "RETURN 1")
        eventually(waiting_for_the_graph)
        with pytest.raises(TimeoutError):
            answer.result(0.1)
        configure(QUERY_TIMEOUT_SECONDS=30)
    assert answer.result() == [1]


def web_threads():
    return {thread for thread in threading.enumerate() if thread.name == "web"}


def test_more_readers_than_threads_share_one_run_and_hold_up_nobody(alice, bob, model, configure, in_background):
    report = make_report(alice, {"type": "count", "cypher": "RETURN rand() AS total"})
    model.script(call("graph__query", query="RETURN 1"))
    with graph_is_full(configure):
        turn_id = bob.begin(bob.new_session(), "How many?")
        panels = [in_background(run_panel, alice, report) for _ in range(10)]
        queries = [in_background(column, alice, "RETURN rand()") for _ in range(50)]
        eventually(lambda: waiting_for_the_graph() == 61)
        assert len(bob.get("/chat/sessions").json()["sessions"]) == 1
        bob.stop(turn_id)
        assert bob.read(turn_id).finish["status"] == "canceled"
        assert waiting_for_the_graph() == 60
        waiting = web_threads()
    assert len({panel.result().json()["rows"][0]["total"] for panel in panels}) == 1
    assert len({answer.result()[0] for answer in queries}) == 1
    assert AuditEvent.objects.filter(action="report.query", outcome="ok").count() == 10
    eventually(lambda: len(waiting - web_threads()) >= 50)


@contextmanager
def request_left_open(person, path, body):
    content = json.dumps(body)
    headers = {"Host": "localhost", "Authorization": f"Bearer {person.token}", "Content-Length": len(content)}
    headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(("127.0.0.1", urlsplit(person.address).port)) as line:
        line.sendall(f"POST /api/v1{path} HTTP/1.1\r\n{head}\r\n{content}".encode())
        yield


def test_a_query_ends_when_its_client_has_gone(alice, configure):
    configure(QUERY_TIMEOUT_SECONDS=0, QUERY_WAIT_SECONDS=0, API_REQUEST_TIMEOUT=0, QUERY_MAX_CONCURRENT=1)
    endless = "UNWIND range(1, 100000) AS a RETURN max(reduce(t = a, b IN range(1, 100000) | t + b % 7)) AS total"
    over_mcp = {"name": "graph__query", "arguments": {"query": endless + "s"}}
    requests = [
        ("/query", {"query": endless}),
        (f"/reports/{make_report(alice, {'type': 'count', 'cypher': endless})}/run_panel", {"row": 0, "panel": 0}),
        ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": over_mcp}),
    ]
    with ExitStack() as clients:
        for path, body in requests:
            clients.enter_context(request_left_open(alice, path, body))
        eventually(lambda: waiting_for_the_graph() == 2)
    assert column(alice, "RETURN 1") == [1]


def test_a_panel_is_kept_until_the_graph_changes_and_only_for_the_same_permissions(
    alice, bob, viewer, import_graph, configure
):
    def total(person, panel=0):
        response = run_panel(person, report, panel)
        return response.json()["rows"][0]["total"] if response.is_success else error_of(response)[1]

    configure(QUERY_MAX_CONCURRENT=1)
    import_graph([node(1, "Thing", id="a")])
    counts = ["MATCH (n:Thing) RETURN count(n) AS total", "RETURN datetime.realtime().year AS total"]
    report = make_report(alice, *({"type": "count", "cypher": each} for each in counts), published=True)
    assert (total(alice), total(alice, 1) > 2000) == (1, True)
    with graph_is_full(configure):
        configure(QUERY_WAIT_SECONDS=0.05)
        assert (total(bob), total(viewer), total(alice, 1)) == (1, "graph_busy", "graph_busy")
    import_graph([node(1, "Thing", id="a"), node(2, "Thing", id="b")])
    assert total(bob) == 2


def test_a_write_to_neo4j_ends_what_was_kept(alice, neo4j):
    report = make_report(alice, {"type": "count", "cypher": "MATCH (n:AWSAccount) RETURN count(n) AS total"})
    before = run_panel(alice, report).json()["rows"][0]["total"]
    neo4j.run("CREATE (:AWSAccount {passing: true})")
    try:
        during = run_panel(alice, report).json()
    finally:
        neo4j.run("MATCH (n {passing: true}) DELETE n")
        runtime.run(graph().settle())
    assert (during["rows"], "A sync is under way" in during["warnings"][0]) == ([{"total": before + 1}], True)
    assert not any("A sync is under way" in each for each in run_panel(alice, report).json()["warnings"])
