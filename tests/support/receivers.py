"""A webhook and an SMTP server on loopback, and destinations that lead to them."""

import email
import email.policy
import json
import socket
import socketserver
import threading
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

SIGNING_KEY = b"a key that only these tests know"


class _OnAThread:
    daemon_threads = True

    def start(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


@dataclass
class Post:
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _PostHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(Post(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.answering.wait()
        status, headers, body = self.server.answers.pop(0) if self.server.answers else (200, {}, "ok")
        self.send_response(status)
        for name, value in {"Content-Length": len(body.encode()), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Webhook(_OnAThread, ThreadingHTTPServer):
    """Gathers `posts`. It answers with `answers`, each (status, headers, body), and after them with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _PostHandler)
        self.url, self.posts, self.answers = f"http://127.0.0.1:{self.server_port}", [], []
        self.answering = threading.Event()
        self.answering.set()
        self.environment = {
            "SEIZU_CREDENTIAL_HOOK_URL": f"{self.url}/services/private-path",
            "SEIZU_CREDENTIAL_HOOK_KEY": f"whsec_{b64encode(SIGNING_KEY).decode()}",
        }
        self.start()

    def destination(self, name="Hook", kind="webhook"):
        """The body of `POST /destinations`."""
        signed = {"secret_env": "SEIZU_CREDENTIAL_HOOK_KEY"} if kind == "webhook" else {}
        return {"name": name, "type": kind, "url_env": "SEIZU_CREDENTIAL_HOOK_URL", **signed}


class _SmtpHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self._say("220 ready")
        recipients = []
        while line := self.rfile.readline().decode().strip():
            verb = line.split()[0].upper()
            if refusal := next((reply for start, reply in self.server.refusals.items() if start in line), None):
                self._say(refusal)
            elif verb == "EHLO":
                self._say("250-ready", *["250-STARTTLS"] * bool(self.server.tls), "250 AUTH PLAIN")
            elif verb == "STARTTLS":
                self._say("220 go on")
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
                self.setup()
            elif line.startswith("AUTH XOAUTH2 "):
                self._check_token(b64decode(line.split()[2]).decode())
            elif verb == "AUTH":
                self.server.logins.append(tuple(b64decode(line.split()[2]).decode().split("\0")[1:]))
                self._say("235 welcome")
            elif verb == "DATA":
                self._say("354 go on")
                self._take(recipients)
                self._say("250 taken")
            else:
                recipients += [line.partition("<")[2].partition(">")[0]] * (verb == "RCPT")
                self._say("221 bye" if verb == "QUIT" else "250 ok")

    def _check_token(self, sent):
        if sent in [f"user={user}\x01auth=Bearer {token}\x01\x01" for user, token in self.server.tokens.items()]:
            return self._say("235 2.7.0 Authentication successful")
        self._say("334 " + b64encode(b'{"status": "401"}').decode())
        return self._say("535 5.7.3 Authentication unsuccessful" if self.rfile.readline() == b"\r\n" else "501 syntax")

    def _take(self, recipients):
        raw = b"".join(line.removeprefix(b".") for line in iter(self.rfile.readline, b".\r\n"))
        message = email.message_from_bytes(raw.replace(b"\r\n", b"\n"), policy=email.policy.default)
        message.recipients = recipients
        self.server.messages.append(message)

    def _say(self, *lines):
        self.wfile.write("".join(f"{line}\r\n" for line in lines).encode())


class Mailbox(_OnAThread, socketserver.ThreadingTCPServer):
    """Gathers `messages`. A command that holds a key of `refusals` gets its value as the reply."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _SmtpHandler)
        self.port, self.messages, self.logins, self.refusals, self.tls = self.server_address[1], [], [], {}, None
        self.tokens = {}
        """By user, the token that XOAUTH2 takes."""
        self.environment = {"SMTP_URL": f"smtp+plain://127.0.0.1:{self.port}", "SMTP_FROM": "Seizu <seizu@example.com>"}
        self.start()

    def destination(self, name="Mail", recipients=("team@example.com",)):
        return {"name": name, "type": "email", "recipients": list(recipients)}


class Statsd(socket.socket):
    """A UDP listener."""

    def __init__(self):
        super().__init__(socket.AF_INET, socket.SOCK_DGRAM)
        self.bind(("127.0.0.1", 0))
        self.setblocking(False)
        self.environment = {"STATSD_HOST": "127.0.0.1", "STATSD_PORT": self.getsockname()[1]}

    def datagrams(self):
        """Take those that have come."""
        found = []
        with suppress(BlockingIOError):
            while True:
                found.append(self.recv(2**16).decode())
        return found


def text_of(message, subtype="plain"):
    return message.get_body([subtype]).get_content()


@pytest.fixture
def webhook(monkeypatch):
    with Webhook() as receiver:
        for name, value in receiver.environment.items():
            monkeypatch.setenv(name, value)
        yield receiver
        receiver.answering.set()


@pytest.fixture
def mailbox(configure):
    with Mailbox() as receiver:
        configure(**receiver.environment)
        yield receiver
