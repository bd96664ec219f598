"""Import a graph of half a million nodes and a million relationships, and time typical queries on the embedded engine.

Times are of the processor, so that other work on the machine matters less.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import django
import psutil

ACCOUNTS, LABELS, SYNCED_AT = 200, 100, 1_790_000_000
QUERIES = {
    "Start, and a first query": "RETURN 1",
    "Count a label": "MATCH (n:Thing0) RETURN count(n)",
    "Find a node by id": "MATCH (n:Thing0 {id: 'arn:aws:thing0:item-77'}) RETURN n.name",
    "Find a node by id, with no label": "MATCH (n {id: 'arn:aws:thing3:item-77'}) RETURN n.name",
    "The first 100 of a label": "MATCH (n:Thing0) RETURN n LIMIT 100",
    "An account's nodes of a label": "MATCH (:AWSAccount {name: 'account-7'})-[:RESOURCE]->(n:Thing0) RETURN n.id",
    "Filter a label by a flag": "MATCH (n:Thing0) WHERE n.exposed RETURN n.id",
    "Filter, and follow two hops": "MATCH (n:Thing8 {exposed: true})-[:USES]->()-[:USES]->(m) RETURN n.id, m.id",
    "Group a label by a property": "MATCH (n:Thing0) RETURN n.state, count(*)",
    "Group a label by account": "MATCH (a:AWSAccount)-[:RESOURCE]->(n:Thing0) RETURN a.name, count(n)",
    "A label's nodes that lack a relationship": "MATCH (n:Thing0) WHERE NOT (n)<-[:USES]-() RETURN count(n)",
    "Rule out a path of up to 8 hops": "MATCH p = shortestPath((:Thing90 {name: 'item-5'})"
    "-[*..8]-(:Thing45 {name: 'item-9'})) RETURN length(p)",
    "Search every node's text": "MATCH (n) WHERE n.name CONTAINS 'm-7777' RETURN count(n)",
}


def entries(nodes):
    """The nth label has 1/n of the first one's nodes. Each node has an account, and uses one other node."""
    whole = sum(1 / rank for rank in range(1, LABELS + 1))
    sizes = [round(nodes / whole / rank) for rank in range(1, LABELS + 1)]
    for number in range(ACCOUNTS):
        properties = {"id": str(number), "name": f"account-{number}", "lastupdated": SYNCED_AT}
        yield {"type": "node", "id": f"a{number}", "labels": ["AWSAccount"], "properties": properties}
    for label, size in enumerate(sizes):
        for number in range(size):
            key, used = f"{label}-{number}", f"{label // 2}-{number * 7 % 1000}"
            properties = {
                "id": f"arn:aws:thing{label}:item-{number}",
                "name": f"item-{number}",
                "state": ["running", "stopped", "pending"][number % 3],
                "region": f"us-east-{number % 4}",
                "exposed": number % 50 == 0 or None,
                "lastupdated": SYNCED_AT,
                "_module_name": "cartography:aws",
            }
            yield {"type": "node", "id": key, "labels": [f"Thing{label}", "Asset"], "properties": properties}
            for start, kind, end in ((f"a{number % ACCOUNTS}", "RESOURCE", key), (key, "USES", used)):
                ends = {"start": {"id": start}, "end": {"id": end}}
                yield {"type": "relationship", "label": kind, "properties": {"lastupdated": SYNCED_AT}, **ends}


def engines():
    return [child for child in psutil.Process().children() if "seizu.graph.cypher.engine" in child.cmdline()]


def main(nodes, folder):
    from seizu.core import runtime
    from seizu.graph.backend import Limits
    from seizu.graph.embedded_backend import EmbeddedBackend

    with (folder / "export.json").open("w") as file:
        file.writelines(json.dumps(entry) + "\n" for entry in entries(nodes))
    subprocess.run([sys.executable, "manage.py", "graph", "import", file.name], check=True)
    used, size = resource.getrusage(resource.RUSAGE_CHILDREN), sum(it.stat().st_size for it in folder.glob("graph/*"))
    print(
        f"The file has {(folder / 'export.json').stat().st_size / 2**20:,.0f} MB, and the graph {size / 2**20:,.0f} MB"
    )
    print(f"Import: {used.ru_utime + used.ru_stime:.0f} s, {used.ru_maxrss / 1024:,.0f} MB")
    backend, before = EmbeddedBackend(), 0
    for name, query in QUERIES.items():
        rows = runtime.run(backend.run(query, {}, Limits())).rows
        (engine,) = engines()
        now = sum(engine.cpu_times()[:2])
        print(f"{name:<45}{now - before:>6.2f} s {engine.memory_info().rss / 2**20:>6,.0f} MB {len(rows):>6,} rows")
        before = now


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500_000)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"DJANGO_SETTINGS_MODULE": "seizu.settings", "SEIZU_DATA_DIR": scratch, "NEO4J_URI": ""}
        os.environ["QUERY_TIMEOUT_SECONDS"] = "0"
        django.setup()
        main(parser.parse_args().nodes, Path(scratch))
