"""A real Neo4j on loopback that holds the demo graph."""

import atexit
import signal
import subprocess
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from itertools import pairwise
from pathlib import Path

import neo4j

from seizu.graph.demo.company import demo_graph
from seizu.graph.tokens import quoted
from tests.support.programs import eventually, missing, program
from tests.support.services import Service

JARS = Path(__file__).parents[3] / ".services" / "neo4j"
PASSWORD = "for-tests-only"
_CONFIGURATION = """
server.bolt.enabled=true
server.bolt.listen_address=127.0.0.1:{port}
server.bolt.advertised_address=127.0.0.1:{port}
server.bolt.telemetry.enabled=false
server.memory.pagecache.size={page_cache}
db.tx_log.preallocate=false
dbms.security.auth_enabled=true
dbms.security.allow_csv_import_from_file_urls=false
dbms.usage_report.enabled=false
"""


class Neo4j(Service):
    java_options = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms512m", "-Xmx1g", "-Xverify:none")
    page_cache = "64m"
    password = PASSWORD

    @property
    def settings(self):
        return {"NEO4J_URI": f"bolt://127.0.0.1:{self.port}", "NEO4J_PASSWORD": self.password}

    def start(self):
        if not (JARS / "fetched").exists():
            missing("Neo4j's jars: run `make test-tools`")
        (self.folder / "neo4j.conf").write_text(_CONFIGURATION.format(port=self.port, page_cache=self.page_cache))
        java = [program("java"), *self.java_options, "-cp", JARS / "*", Path(__file__).with_name("Launcher.java")]
        self._spawn([*java, self.password], stdin=subprocess.PIPE)
        self.driver = neo4j.GraphDatabase.driver(self.settings["NEO4J_URI"], auth=("neo4j", self.password))

    def _answers(self):
        # On a busy machine Java takes longer to start than the other services are given.
        log = self.folder / "log"
        return eventually(lambda: "Neo4j is ready" in log.read_text() or self.process.poll() is not None, 240)

    def stop(self, how=signal.SIGKILL):
        super().stop(how)

    def run(self, query, **params):
        """Run a query with no validator in the way and leave to write."""
        with self.driver.session() as session:
            return session.run(query, params).data()

    def running_queries(self):
        return [row["currentQuery"] for row in self.run("SHOW TRANSACTIONS YIELD currentQuery")]

    def load(self, records):
        nodes, links, element_ids = defaultdict(list), defaultdict(list), {}
        for node in records.nodes:
            nodes["".join(f":{quoted(label)}" for label in node.labels)].append(node)
        for labels, group in nodes.items():
            query = f"UNWIND $rows AS row CREATE (n{labels}) SET n = row RETURN elementId(n) AS id"
            created = self.run(query, rows=[node.properties for node in group])
            element_ids.update(zip(group, (row["id"] for row in created), strict=True))
        for link in records.relationships:
            links[link.type].append([element_ids[link.start], element_ids[link.end], link.properties])
        for kind, rows in links.items():
            ends = "MATCH (a) WHERE elementId(a) = row[0] MATCH (b) WHERE elementId(b) = row[1]"
            self.run(f"UNWIND $rows AS row {ends} CREATE (a)-[r:{quoted(kind)}]->(b) SET r = row[2]", rows=rows)


@cache
def shared_neo4j():
    """The test process's one Neo4j, since starting it is slow. A test that writes to it undoes that."""
    server = Neo4j()
    atexit.register(server.__exit__)
    server.start()
    records, order = demo_graph(), TopologicalSorter()
    for before, label in {pair for node in records.nodes for pair in pairwise(node.labels)}:
        order.add(label, before)
    # Neo4j lists a node's labels in the order in which it first met them.
    server.run("UNWIND $labels AS label CALL db.createLabel(label) RETURN 1", labels=list(order.static_order()))
    server.load(records)
    atexit.register(server.driver.close)
    return server
