"""`seizu ask`: run one turn, here or on a server, and print its stream for a terminal."""

import asyncio
import logging
import re
import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import orjson
from django.db import transaction

from chat.access import turn_of
from chat.agent.repair import REPAIR
from chat.agent.results import warnings_of
from chat.agent.slash_commands import QUERY_RAN_ID
from chat.agent.streaming import NO_ANSWER_ID
from chat.checks.verdict import FIELDS, verdict_note
from chat.log.parts import DONE
from chat.log.read import KEEP_ALIVE_SECONDS, hub
from chat.models import Message, Turn, TurnRequest
from chat.sessions.actions import create_session
from chat.turns.leases import drain, has_live_worker, reap, start_upkeep
from chat.turns.run import claim_and_run
from chat.turns.start import start_turn
from chat.turns.steering import stop_turn
from chat.web.shapes import MAX_MESSAGE, TurnShape
from profiles.choice import default_model
from seizu.accounts.audit import Actor
from seizu.accounts.models import User
from seizu.accounts.roles import first_admin, permissions_of, require, user_named
from seizu.config import config
from seizu.core import runtime, telemetry
from seizu.core.commands import RemoteCommand
from seizu.core.db import retry_in_db
from seizu.core.errors import Problem
from seizu.core.ids import new_id
from seizu.core.remote import Server, Unreachable
from seizu.core.storable import Json, storable_text, to_json

# A model's or a tool's text must not be able to steer the terminal.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_CHAT_IS_OFF = "Chat is turned off. Unset CHAT_ENABLED to turn it on."
_RETRY_SECONDS = (0, 0.5, 1, 2, 4, 8, 15, 30)
_SILENCE_SECONDS = 4 * KEEP_ALIVE_SECONDS


class Command(RemoteCommand):
    help = "Ask one question and stream the answer. Tool calls and notices go to standard error."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("question")
        parser.add_argument("--user", metavar="NAME", help="who asks; by default the first admin")
        parser.add_argument("--json", action="store_true", dest="as_json", help="print one JSON object at the end")

    def handle(self, server: Server | None, question: str, user: str | None, as_json: bool, **options: Any) -> None:
        if server and user:
            raise Problem("On a server you ask as yourself. Leave out --user.")
        printer = _Printer(quiet=as_json)
        turn = _ask_server(server, question, printer) if server else _ask_here(user, question, printer)
        if as_json:
            answer = _answer_to(turn, server)
            shown = {"text": answer["text"], "parts": answer["parts"]}
            shown |= {name: answer["metadata"][name] for name in FIELDS if name in answer["metadata"]}
            self.stdout.write(_json_line(turn | shown))
        if turn["outcome"] != "success":
            origin = server.origin if server else config.SEIZU_PUBLIC_URL
            raise SystemExit(_CONTROLS.sub("", _why_not_success(turn, origin)))


def _ask_here(user: str | None, question: str, printer: "_Printer") -> Json:
    check_question(question)
    asker = user_named(user) if user else first_admin()
    turn = _start(asker, storable_text(question))
    gateway_log = logging.getLogger("profiles.gateway")
    gateway_log.addFilter(_is_not_in_the_stream)
    following = runtime.submit(_run(turn, printer))
    try:
        following.result()
    except (KeyboardInterrupt, BrokenPipeError):
        stop_turn(turn.pk)
        runtime.run(drain(2))
        raise SystemExit(130) from None
    finally:
        gateway_log.removeFilter(_is_not_in_the_stream)
        telemetry.flush()
    return dict(TurnShape(turn_of(asker, turn.pk)).data)


def _ask_server(server: Server, question: str, printer: "_Printer") -> Json:
    _check_text(question)
    if not server.call("GET", "/config")["features"]["chat"]:
        raise Problem(_CHAT_IS_OFF)
    thread_id = server.call("POST", "/chat/sessions", json={})["thread_id"]
    asked = {"message": storable_text(question), "idempotency_key": new_id()}
    try:
        turn_id = server.call("POST", f"/chat/threads/{thread_id}/turns", json=asked)["turn_id"]
    except (Problem, KeyboardInterrupt):
        with suppress(Problem):  # This also stops a turn that began unseen.
            server.call("DELETE", f"/chat/sessions/{thread_id}")
        raise
    try:
        _follow(server, turn_id, printer)
    except (KeyboardInterrupt, BrokenPipeError):
        server.call("POST", f"/chat/turns/{turn_id}/cancel")
        raise SystemExit(130) from None
    except Problem as problem:
        printer.end_line()
        raise Problem(f"{problem} The answer is incomplete here. See {_page(server.origin, thread_id)}") from None
    return server.call("GET", f"/chat/turns/{turn_id}")


def _follow(server: Server, turn_id: str, printer: "_Printer") -> None:
    """Print the turn's stream, and pick it up where it broke off: at a proxy's time limit, or as a token expires."""
    route, last_id, failures = f"/chat/turns/{turn_id}/stream", "0", 0
    while True:
        try:
            with server.request("GET", route, headers={"Last-Event-ID": last_id}, timeout=_SILENCE_SECONDS) as stream:
                for event in _events(stream.iter_bytes()):
                    failures = 0
                    if event.get("data") == DONE:
                        return
                    if "data" in event:
                        printer.show([orjson.loads(event["data"])])
                        last_id = event["id"]
            raise Unreachable(f"{server.origin} ended the stream early.")
        except Problem as problem:
            is_passing = isinstance(problem, Unreachable) or problem.status == 503
            if not is_passing or failures == len(_RETRY_SECONDS):
                raise
        time.sleep(_RETRY_SECONDS[failures])
        failures += 1


def _events(chunks: Iterable[bytes]) -> Iterator[dict[str, str]]:
    """Read server-sent events. One that the connection's end cut short is left out."""
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n\n")
        for event in whole:
            yield dict(line.partition(": ")[::2] for line in event.decode().split("\n"))


def _answer_to(turn: Json, server: Server | None) -> Json:
    if server is None:
        stored = Message.objects.get(turn=turn["turn_id"], role="assistant")
        return {"text": stored.text, "parts": orjson.loads(stored.parts), "metadata": stored.metadata}
    messages: list[Json] = server.call("GET", "/chat/history", params={"thread_id": turn["thread_id"]})["messages"]
    for message in messages:
        if message["role"] == "assistant" and message["metadata"]["turn_id"] == turn["turn_id"]:
            return message
    raise Problem(f"The chat has moved on from this answer. See {_page(server.origin, turn['thread_id'])}")


def _is_not_in_the_stream(record: logging.LogRecord) -> bool:
    """Drop the gateway's warnings of failed calls, which the turn reports itself, unless a collector reads the log."""
    return record.levelno != logging.WARNING or config.SEIZU_LOG_FORMAT == "json"


def _page(origin: str, thread_id: str) -> str:
    return f"{origin}/app/chat/{thread_id}"


def _why_not_success(turn: Json, origin: str) -> str:
    if turn["outcome"] == "blocked":
        return f"The turn waits for your decision. Give it on the page {_page(origin, turn['thread_id'])}"
    return " ".join(turn["errors"]) or f"The turn's outcome is {turn['outcome']}."


def _json_line(value: Json) -> str:
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", to_json(value))


def check_question(question: str) -> None:
    if not config.CHAT_ENABLED:
        raise Problem(_CHAT_IS_OFF)
    _check_text(question)
    default_model()


def _check_text(question: str) -> None:
    if not question.strip():
        raise Problem('The question is empty. Try: seizu ask "Which instances face the internet?"')
    if len(question) > MAX_MESSAGE:
        raise Problem(f"The question is longer than the limit of {MAX_MESSAGE:,} characters.")


def _start(user: User, question: str) -> Turn:
    held = permissions_of(user.pk)
    require(held, "chat:use")
    # A question that is refused leaves no empty session behind.
    with transaction.atomic():
        session = create_session(Actor.of(user, "cli"), user)
        admission = start_turn(user, session.pk, TurnRequest(sorted(held), question), offer=config.is_cluster)
    return turn_of(user, admission.turn_id)


async def _run(turn: Turn, printer: "_Printer") -> None:
    """Print the turn's stream. This process runs the turn too, unless a cluster has a worker for it."""
    await start_upkeep("command")
    if not config.is_cluster or not await retry_in_db(has_live_worker):
        runtime.spawn(claim_and_run(turn.pk))
    async for batch in hub(reap).follow(turn):
        await asyncio.to_thread(printer.show, [orjson.loads(line) for line in batch.lines if line != DONE])


class _Printer:
    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet
        self._mid_line = False

    def show(self, parts: list[Json]) -> None:
        for part in () if self._quiet else parts:
            match part["type"]:
                case "text-delta" if part["id"] not in (NO_ANSWER_ID, QUERY_RAN_ID):
                    print(_CONTROLS.sub("", part["delta"]), end="", flush=True)
                    self._mid_line = not part["delta"].endswith("\n")
                case "text-end":
                    self.end_line()
                case "tool-input-available":
                    self._remark(f"→ {part['toolName']} {to_json(part['input'])}")
                case "tool-output-available":
                    self._show_result(part)
                case "tool-output-error":
                    self._remark(f"✗ {part['errorText']}")
                case "data-notice" if part["data"]["kind"] == REPAIR:
                    # With the answers, so that whoever saves them can tell which one stands.
                    self.end_line()
                    print(f"\n[{part['data']['message']}]\n", flush=True)
                case "data-notice" if part["data"]["message"]:
                    self._remark(part["data"]["message"])
                case "reset-step":
                    self._remark("(That reply is withdrawn.)")
                case "finish" if note := verdict_note(part["messageMetadata"]):
                    print(f"\n{_CONTROLS.sub('', note)}", flush=True)

    def _show_result(self, part: Json) -> None:
        if part.get("byUser"):
            print("".join(f"{_json_line(row)}\n" for row in part["output"]["rows"]), end="", flush=True)
        for warning in warnings_of(part["output"]):
            self._remark(warning)

    def end_line(self) -> None:
        if self._mid_line:
            print(flush=True)
        self._mid_line = False

    def _remark(self, text: str) -> None:
        self.end_line()
        print(_CONTROLS.sub("", text), file=sys.stderr, flush=True)
