from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from typing import Any

from seizu.core.commands import RemoteCommand
from seizu.core.remote import Server
from seizu.core.storable import storable_text
from seizu.resources.registry import THE_OPERATOR
from seizu.resources.seeding import attachments_of, sections_in, seed
from seizu.resources.yamltext import MAX_CHARS, read_at_most


class Command(RemoteCommand):
    help = "Create and update what a YAML file describes, all or nothing. Nothing is deleted."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="check the file and say what would change")

    def handle(self, server: Server | None, file: Path, dry_run: bool, **options: Any) -> None:
        name, text = storable_text(str(file)), read_at_most(file, MAX_CHARS, "Split it, and seed each part.")
        document = sections_in(name, text)
        if server:
            body = {"name": name, "yaml": text, "packages": attachments_of(document, file.parent), "dry_run": dry_run}
            done = server.call("POST", "/seed", json=body)
        else:
            done = seed(THE_OPERATOR, name, document, file.parent, dry_run=dry_run)
        for warning in done["warnings"]:
            self.stderr.write(f"Warning: {warning}")
        for entry in done["entries"]:
            if (effect := entry["effect"]) != "unchanged":
                self.stdout.write(
                    f"Would {effect} {entry['what']}" if dry_run else f"{effect.title()}d {entry['what']}"
                )
        counts = Counter(entry["effect"] for entry in done["entries"])
        summary = f"{counts['create']} created, {counts['update']} updated, {counts['unchanged']} unchanged."
        self.stdout.write(f"Dry run, nothing saved: {summary}" if dry_run else summary)
