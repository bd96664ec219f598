"""The graph through the REST API, and files for `seizu graph import`."""

import asyncio
import json
from contextlib import contextmanager

import pytest

from seizu.core import runtime
from seizu.graph.backend import GraphRecords, Node, Relationship
from seizu.graph.importing import read_export
from seizu.graph.queries import graph
from tests.support.commands import run_command
from tests.support.programs import eventually


def query(person, cypher, **params):
    response = person.post("/query", json={"query": cypher, "params": params})
    assert response.status_code == 200, response.text
    return response.json()


def column(person, cypher, **params):
    """The values of a one-column result."""
    return [value for row in query(person, cypher, **params)["rows"] for value in row.values()]


def refusal(person, cypher):
    """A failed query's status, code and message."""
    response = person.post("/query", json={"query": cypher})
    error = response.json()["error"]
    return response.status_code, error["code"], error["message"]


def tool(person, name, **arguments):
    return person.post(f"/tools/graph__{name}/call", json={"arguments": arguments}).raise_for_status().json()["result"]


@contextmanager
def graph_is_full(configure):
    """Leave the graph one slot, and occupy that as a long query would, but without its CPU."""
    configure(QUERY_MAX_CONCURRENT=1)
    began = []

    async def long_query():
        began.append(True)
        await asyncio.Event().wait()

    holding = runtime.submit(graph()._queue.run(long_query))
    try:
        eventually(lambda: began)
        yield
    finally:
        holding.cancel()


def waiting_for_the_graph():
    return sum(len(job.askers) for job in list(graph()._queue._jobs.values()) if not job.started.done())


def node(number, labels, **properties):
    return {"type": "node", "id": str(number), "labels": labels.split(":"), "properties": properties}


def link(start, kind, end, **properties):
    ends = {"start": {"id": str(start)}, "end": {"id": str(end)}}
    return {"type": "relationship", "id": f"{start}-{end}", "label": kind, "properties": properties, **ends}


def as_export(*entries):
    return "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)


def records_in(path):
    """The whole of an export, as an import reads it."""
    with read_export(path) as export:
        nodes = [Node(*record) for record in export.each_node()]
        links = [Relationship(nodes[a], name, nodes[b], held) for a, name, b, held in export.each_relationship()]
    return GraphRecords(nodes, links)


@pytest.fixture
def import_graph(db, configure, tmp_path):
    """Imports an export's entries, as `seizu graph import` does, into a data folder of the test's own."""
    configure(SEIZU_DATA_DIR=tmp_path / "data")

    def load(entries):
        (tmp_path / "graph.jsonl").write_text(as_export(*entries))
        done = run_command("graph", "import", tmp_path / "graph.jsonl")
        assert done.returncode == 0, done.stderr

    return load
