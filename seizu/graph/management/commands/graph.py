from argparse import ArgumentParser
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from seizu.accounts.audit import OPERATOR
from seizu.config import config
from seizu.core.commands import SeizuCommand
from seizu.core.errors import Problem
from seizu.graph.demo.company import demo_graph
from seizu.graph.embedded_backend import replace_graph
from seizu.graph.importing import read_export
from seizu.graph.models import Import
from seizu.graph.queries import declare_synced


class Command(SeizuCommand):
    help = "Replace the embedded graph, which a running server uses from its next query, or say that a sync has ended."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("import", help="load APOC's JSON-lines export").add_argument("file", type=Path)
        actions.add_parser("demo", help="go back to the demo graph")
        actions.add_parser("synced", help="say that Cartography has finished writing to Neo4j")

    def handle(self, action: str, file: Path | None = None, **options: Any) -> None:
        if action == "synced":
            if not config.NEO4J_URI:
                self.stderr.write("NEO4J_URI is not set. The embedded graph is settled as soon as it is imported.")
            self.stdout.write(f"The graph is settled, as of {declare_synced(OPERATOR).as_of_text}.")
            return
        if config.NEO4J_URI:
            raise Problem("NEO4J_URI is set, so the embedded graph is not in use. Unset it first.")
        if file:
            nodes, relationships = self._import(file)
            Import.record()
        else:
            replace_graph(demo := demo_graph(), demo=True)
            nodes, relationships = len(demo.nodes), len(demo.relationships)
            Import.objects.all().delete()
        self.stdout.write(f"The embedded graph now has {nodes:,} nodes and {relationships:,} relationships.")

    def _import(self, file: Path) -> tuple[int, int]:
        with suppress(MemoryError), read_export(file, partial(print, flush=True)) as export:
            replace_graph(export)
            return export.counts
        # Only now has the memory been freed.
        raise Problem(f"There is not enough memory to import {file}, so the graph stays as it was.")
