"""`seizu login`: OAuth's code flow, with the code coming back to a port on this machine (RFC 8252)."""

import base64
import hashlib
import queue
import secrets
import sys
import threading
import webbrowser
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from seizu.config import config
from seizu.core.commands import RemoteCommand
from seizu.core.errors import Problem
from seizu.core.remote import CLIENT_ID, Server, changing_credentials, checked_token, origin_of
from seizu.core.storable import Json

_WAIT_MINUTES = 10


class Command(RemoteCommand):
    help = "Sign in to a server in your browser, for `ask`, `seed`, `export` and `plugin`."
    needs_server = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        how = parser.add_mutually_exclusive_group()
        how.add_argument("--no-browser", action="store_true", help="only print the address to open on this machine")
        how.add_argument("--token-stdin", action="store_true", help="keep a pasted token, where there is no browser")

    def handle(self, server: Server, no_browser: bool, token_stdin: bool, **options: Any) -> None:
        tokens = _pasted(server) if token_stdin else self._through_browser(server, opens=not no_browser)
        with changing_credentials() as stored:
            replaced, stored[server.origin] = stored.get(server.origin, {}), tokens
        if "refresh_token" in replaced:
            with suppress(Problem):
                server.oauth("revoke", token=replaced["refresh_token"])
        self.stdout.write(f"Signed in to {server.origin}.")
        if not config.SEIZU_API_URL:
            self.stdout.write(f"Give commands --api-url, or set SEIZU_API_URL={server.origin}")
        if config.SEIZU_TOKEN:
            self.stderr.write("Warning: SEIZU_TOKEN is set, and commands use it instead.")

    def _through_browser(self, server: Server, *, opens: bool) -> Json:
        issuer = server.issuer()
        if origin_of(issuer) != server.origin:
            raise Problem(f"This server signs people in at {origin_of(issuer)}. Use that address, or --token-stdin.")
        state, verifier = secrets.token_urlsafe(16), secrets.token_urlsafe(32)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        with _listening(state) as (redirect_uri, answers):
            asked = {"response_type": "code", "client_id": CLIENT_ID, "redirect_uri": redirect_uri, "state": state}
            asked |= {"code_challenge": challenge, "code_challenge_method": "S256"}
            address = f"{server.origin}/oauth/authorize?{urlencode(asked)}"
            self.stderr.write(f"Open this in a browser on this machine. Without one, use --token-stdin.\n{address}")
            if opens:  # On a thread, because some browsers return only when they are closed.
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            try:
                answer = answers.get(timeout=_WAIT_MINUTES * 60)
            except queue.Empty:
                raise Problem(f"Nobody answered in {_WAIT_MINUTES} minutes. Run `seizu login` again.") from None
        if "code" not in answer:
            raise Problem("Access was denied in the browser, so you are not signed in.")
        # Or one server could pass the user on to another, and be handed that one's code (RFC 9207).
        if answer.get("iss") != issuer:
            raise Problem(f"The answer came from another server than {server.origin}, so it was not used.")
        proof = {"code": answer["code"], "code_verifier": verifier, "redirect_uri": redirect_uri}
        tokens = server.oauth("token", grant_type="authorization_code", **proof)
        if "access_token" not in tokens:
            raise Problem(f"The server refused the sign-in ({tokens.get('error')!a}). Run `seizu login` again.")
        return tokens


def _pasted(server: Server) -> Json:
    token = checked_token(sys.stdin.readline().strip("\ufeff \t\r\n"), "Standard input")
    server.call("GET", "/tools", token=token, params={"limit": 1})
    return {"access_token": token}


@contextmanager
def _listening(state: str) -> Iterator[tuple[str, queue.Queue[dict[str, str]]]]:
    """Give an address for the browser to come back to, and the queue in which its answer arrives."""
    answers: queue.Queue[dict[str, str]] = queue.Queue()

    class Callback(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            answer = dict(parse_qsl(urlsplit(self.path).query))
            if answer.get("state") != state:
                self.send_error(404)
                return
            page = b"<!doctype html><title>Seizu</title><p>You can close this tab, and go back to your terminal."
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)
            answers.put(answer)

        def log_message(self, *_: Any) -> None:
            """The request line holds the code."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Callback) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}/seizu-login", answers
        finally:
            listener.shutdown()
