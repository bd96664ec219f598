from typing import Any

from seizu.core.commands import RemoteCommand
from seizu.core.errors import Problem
from seizu.core.remote import Server, changing_credentials


class Command(RemoteCommand):
    help = "End the sign-in that `seizu login` made, and forget its tokens."
    needs_server = True

    def handle(self, server: Server, **options: Any) -> None:
        with changing_credentials() as stored:
            tokens = stored.pop(server.origin, None)
        if tokens is None:
            self.stdout.write(f"You were not signed in to {server.origin}.")
        elif "refresh_token" not in tokens:
            self.stdout.write("The pasted token is forgotten here. It works until you revoke it under API tokens.")
        else:
            try:
                if refusal := server.oauth("revoke", token=tokens["refresh_token"]):
                    raise Problem(f"The server refused ({refusal.get('error')!a}).")
            except Problem as problem:
                raise Problem(f"{problem} The sign-in is forgotten here. Revoke it under API tokens.") from None
            self.stdout.write(f"Signed out of {server.origin}.")
