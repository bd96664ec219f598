import asyncio
import time
from types import SimpleNamespace

import pytest
from django.core.cache import cache

from seizu.config import config
from seizu.core import runtime
from seizu.graph import embedded_backend, settling
from seizu.graph.backend import GraphRecords
from seizu.graph.neo4j_backend import Neo4jBackend
from seizu.graph.queries import _graph_at, graph
from tests.support.neo4j import shared_neo4j


@pytest.fixture
def neo4j(db, configure):
    """A real Neo4j with the demo graph, set as the graph to use."""
    server = shared_neo4j()
    configure(**server.settings, QUERY_TIMEOUT_SECONDS=120)  # It plans slowly on a busy machine.
    runtime.run(graph().settle())
    return server


@pytest.fixture(params=["embedded", "neo4j"])
def backend(request):
    """Runs a test on the demo graph in each back end. It is the Neo4j server, or None."""
    return request.getfixturevalue("neo4j") if request.param == "neo4j" else None


@pytest.fixture
def own_graph(configure, tmp_path):
    """An embedded graph that the test may replace."""
    configure(SEIZU_DATA_DIR=tmp_path / "data")


@pytest.fixture
def resurvey(neo4j):
    """Has the graph scanned again, now and after the test."""

    def scan():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(config, "GRAPH_SCHEMA_REFRESH_SECONDS", 0)
            began = time.time()
            runtime.run(graph().settle())
            assert runtime.run(graph().schema()).survey.read_at > began

    yield scan
    scan()


@pytest.fixture
def unsurveyed(neo4j, monkeypatch):
    """A Neo4j that nobody has surveyed. A scan is counted in `scans`, and lasts until `release()`."""
    scan, released = Neo4jBackend._scan, asyncio.Event()
    held = SimpleNamespace(scans=0, release=lambda: runtime.loop().call_soon_threadsafe(released.set))

    async def slow_scan(backend):
        held.scans += 1
        await released.wait()
        return await scan(backend)

    monkeypatch.setattr(Neo4jBackend, "_scan", slow_scan)
    monkeypatch.setattr(settling, "GRACE_SECONDS", 0)
    _graph_at.cache_clear()
    cache.clear()
    yield held
    held.release()
    runtime.run(graph().refresh())
    _graph_at.cache_clear()


@pytest.fixture
def add(request, backend, own_graph):
    """Puts nodes and relationships in the graph: alone on the embedded engine, and beside the demo on Neo4j."""
    resurvey = backend and request.getfixturevalue("resurvey")

    def load(nodes, relationships=()):
        records = GraphRecords(list(nodes), list(relationships))
        if not backend:
            embedded_backend.replace_graph(records)
            return
        for node in records.nodes:
            node.properties["passing"] = True
        backend.load(records)
        resurvey()

    yield load
    if backend:
        backend.run("MATCH (n {passing: true}) DETACH DELETE n")
