from typing import Any

from seizu.core.commands import RemoteCommand
from seizu.core.remote import Server
from seizu.resources.registry import THE_OPERATOR
from seizu.resources.seeding import export


class Command(RemoteCommand):
    help = "Print the configuration as YAML that `seizu seed` reads. It holds no keys."

    def handle(self, server: Server | None, **options: Any) -> None:
        exported = server.call("GET", "/export") if server else export(THE_OPERATOR)
        self.stdout.write(exported["yaml"], ending="")
        for warning in exported["warnings"]:
            self.stderr.write(f"Warning: {warning}")
