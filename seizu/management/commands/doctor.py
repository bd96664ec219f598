"""`seizu doctor`. Each check uses a part as a turn would, and says what to do if it fails."""

import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from django.contrib.auth.models import Group
from django.db import DatabaseError, connection
from django.db.models.functions import Now
from django.urls import reverse
from kombu.exceptions import OperationalError
from redis import RedisError, ResponseError

from chat.models import Pulse
from chat.turns.leases import LEASE
from plugins.external import connections, proxies
from plugins.external.models import State
from plugins.external.tools import ask_server
from plugins.sandbox.interface import Backend
from plugins.sandbox.sessions import probe
from profiles.choice import assumed_price_warnings, configured_specs, models_to_try
from profiles.exchange import MOCK, ModelSpec
from profiles.models import ModelProfile
from profiles.trial import Trial, try_tool_exchange
from seizu.accounts import oidc
from seizu.accounts.models import User
from seizu.celery import app
from seizu.config import config
from seizu.core import runtime
from seizu.core.commands import SeizuCommand, UnusableDatabase, prepare_database
from seizu.core.coordination import redis_client
from seizu.core.db import release_connection
from seizu.core.errors import Problem, full_disk
from seizu.graph.backend import Limits
from seizu.graph.queries import graph, is_demo


@dataclass(frozen=True)
class Result:
    state: Literal["ok", "off", "warn", "FAIL"]
    text: str
    fix: str = ""


Results = Iterator[Result]
_QUEUE_SECONDS = 5


def _database(username: str) -> Results:
    if cause := full_disk():
        yield Result(
            "FAIL", cause, f"Make room on the disk of {config.SEIZU_DATA_DIR}. A running server then recovers."
        )
        return
    try:
        prepare_database()
    except UnusableDatabase as refusal:
        yield Result("FAIL", refusal.cause, refusal.fix)
        return
    if fault := _fault_in_the_database():
        yield fault
        return
    version = ".".join(map(str, connection.get_database_version()))
    place = "" if config.is_cluster else f" in {config.SEIZU_DATA_DIR}"
    yield Result("ok", f"{connection.display_name} {version}{place}, with every migration applied.")


def _fault_in_the_database() -> Result | None:
    """Check for damage or a replica, either of which may well be migrated."""
    with connection.cursor() as cursor:
        try:
            cursor.execute("SHOW transaction_read_only" if config.is_cluster else "PRAGMA quick_check(1)")
            (answer,) = cursor.fetchone()
        except DatabaseError as error:
            answer = str(error)
    if answer in ("off", "ok"):
        return None
    if config.is_cluster:
        return Result("FAIL", "It takes no writes.", "Point DATABASE_URL at the primary server, not at a replica.")
    return Result("FAIL", f"It is damaged: {answer}", "Stop the server, and restore a backup to a new folder.")


def _redis(username: str) -> Results:
    if not config.is_cluster:
        yield Result("off", "Embedded mode needs none.")
        return
    try:
        with redis_client() as redis:
            redis.set("seizu:doctor", 1, ex=1)
        yield Result("ok", "It answers, and takes writes.")
    except ResponseError as error:
        fix = "Point REDIS_URL at a primary with free memory, and at a database number that it has."
        yield Result("FAIL", f"It answers, but refuses: {error}", fix)
    except RedisError as error:
        yield Result("FAIL", str(error), "Start Redis, and check the host, port and password in REDIS_URL.")


def _process(role: str) -> Results:
    """Check that a worker or beat runs. Embedded, `seizu serve` is both, and need not have been started."""
    if Pulse.objects.filter(role=role if config.is_cluster else "worker", beat_at__gte=Now() - LEASE).exists():
        yield Result("ok", "It is running." if config.is_cluster else "It is running, inside `seizu serve`.")
    elif config.is_cluster:
        fix = f"Start `seizu {role}` with the same DATABASE_URL and REDIS_URL."
        yield Result("FAIL", f"None has been heard from in the last {LEASE.seconds} s.", fix)
    else:
        yield Result("warn", "No server is running on this data folder.", "Start `seizu serve`.")


def _worker(username: str) -> Results:
    """Check the queue too: a worker with another REDIS_URL is alive in the database, and never gets a turn."""
    (result,) = _process("worker")
    with suppress(RedisError, OperationalError):  # The check of Redis reports these.
        if config.is_cluster and result.state == "ok" and not _queue_empties():
            fix = "Give the workers this REDIS_URL. If they have it, they are all busy: start another."
            result = Result("FAIL", f"One is running, but the queue has not emptied in {_QUEUE_SECONDS} s.", fix)
    yield result


def _queue_empties() -> bool:
    app.send_task("chat.sweep", expires=_QUEUE_SECONDS)
    give_up_at = time.monotonic() + _QUEUE_SECONDS
    with redis_client() as redis:
        while (waiting := redis.llen(app.conf.task_default_queue)) and time.monotonic() < give_up_at:
            time.sleep(0.05)
    return not waiting


def _graph(username: str) -> Results:
    name = "Neo4j" if config.NEO4J_URI else "The embedded graph"
    load = "Run a Cartography sync into it, or set NEO4J_DATABASE to the database that has one."
    replace = "Set NEO4J_URI to your Cartography graph, or run `seizu graph import FILE`."
    try:
        rows = runtime.run(graph().run("MATCH (n) RETURN count(n) AS nodes", {}, Limits()))
    except Problem as problem:
        start = "Start Neo4j, and check NEO4J_URI, NEO4J_USER, NEO4J_PASSWORD and NEO4J_DATABASE."
        yield Result("FAIL", problem.message, start if config.NEO4J_URI else replace)
        return
    if not (nodes := rows.as_json()["rows"][0]["nodes"]):
        yield Result("FAIL", f"{name} answers, but has no nodes.", load if config.NEO4J_URI else replace)
    elif is_demo():
        yield Result("warn", f"The demo graph of an invented company, with {nodes:,} nodes.", replace)
    elif old := runtime.run(_old_labels()):
        said = f"{name} has {nodes:,} nodes, from a Cartography before 0.139.1: it has {old[0]} and no AWS{old[0]}."
        yield Result("warn", said, "Upgrade Cartography and sync again. The shipped skills use the newer labels.")
    else:
        yield Result("ok", f"{name} has {nodes:,} nodes.")


async def _old_labels() -> list[str]:
    has = graph().has_label
    return [old for old in ("EC2Instance", "S3Bucket", "RDSInstance") if await has(old) and not await has(f"AWS{old}")]


def _model(username: str) -> Results:
    """Try every model that a turn may get, since a fallback is otherwise first called when it is needed."""
    user_id = user.pk if (user := _acting_user(username)) else 0
    profiles: list[ModelProfile | None] = [*ModelProfile.objects.filter(enabled=True).order_by("-is_default", "name")]
    trials: dict[ModelSpec, Trial] = {}
    for profile in profiles or [None]:
        for spec in models_to_try(profile):
            if spec not in trials:
                trials[spec] = runtime.run(try_tool_exchange(spec, user_id))
            yield _verdict_on(spec, trials[spec], profile)
    remedy = "base_model or prices in its profile" if profiles else "CHAT_LLM_BASE_MODEL or CHAT_LLM_PRICES"
    for warning in assumed_price_warnings(configured_specs()):
        yield Result("warn", warning, f"Set {remedy}. A price of 0 makes it free.")


def _verdict_on(spec: ModelSpec, trial: Trial, profile: ModelProfile | None) -> Result:
    name = f"{profile.name}: " if profile else ""
    if spec.model == MOCK:
        fix = "Set CHAT_LLM_MODEL and CHAT_LLM_API_KEY, or add a model profile in the admin."
        return Result("warn", f"{name}No model is set, so Seizu only echoes.", fix)
    if trial.passed and not spec.can_use_tools:
        return Result("warn", f"{name}{trial.message} Its profile gives it no tools.", "Set tool_use to yes.")
    if trial.passed:
        return Result("ok", name + trial.message)
    if trial.reached:
        state: Literal["warn", "FAIL"] = "warn" if profile and profile.tool_use == "no" else "FAIL"
        return Result(state, name + trial.message, "Choose a model that calls tools.")
    where = "the profile in the admin" if profile else "CHAT_LLM_MODEL, CHAT_LLM_API_KEY and CHAT_LLM_BASE_URL"
    return Result("FAIL", name + trial.message, trial.remedy or f"Check {where}.")


async def _fault_in_a_sandbox(backend: Backend) -> str:
    """Run code for real: choosing a back end touches neither the sessions' folder nor E2B's service."""
    try:
        sandbox = await backend.create()
        try:
            ran = await sandbox.run_python("6 * 7")
        finally:
            await backend.remove(sandbox.handle)
    except Problem as problem:
        return problem.message
    return "" if ran.output.endswith("42\n") else " ".join([f"Its output was {ran.output[-300:]!r}.", *ran.notes])


def _sandbox(username: str) -> Results:
    if not config.SANDBOX_ENABLED:
        yield Result("off", "SANDBOX_ENABLED=true lets the assistant run code.")
        return
    choice = runtime.run(probe())
    why = f"SANDBOX_BACKEND is {config.SANDBOX_BACKEND}. {' '.join(choice.reasons)}"
    if choice.backend and (fault := runtime.run(_fault_in_a_sandbox(choice.backend))):
        place = "SANDBOX_API_KEY, SANDBOX_DOMAIN and SANDBOX_TEMPLATE" if choice.name == "e2b" else "SANDBOX_DIR"
        yield Result("FAIL", f"It uses {choice.name}, but no code ran. {fault} {why}", f"Check {place}.")
    elif choice.backend:
        yield Result("ok", f"It uses {choice.name}. {why}")
    elif config.SANDBOX_BACKEND == "e2b" or (config.SANDBOX_BACKEND == "auto" and config.SANDBOX_API_KEY):
        yield Result("FAIL", f"No back end works. {why}", "Install seizu[e2b], and set SANDBOX_API_KEY.")
    else:
        fix = "Install bubblewrap and allow user namespaces, or pydantic-monty. SANDBOX_BACKEND=auto tries both."
        yield Result("FAIL", f"No back end works. {why}", fix)


def _proxies(username: str) -> Results:
    if not config.MCP_EXTERNAL_ENABLED:
        yield Result("off", "MCP_EXTERNAL_ENABLED is false.")
        return
    if not (configured := proxies.configured()):
        yield Result("off", "No external MCP server is set up.")
        return
    if (user := _acting_user(username)) is None:
        yield Result("warn", "A proxy is asked on behalf of a user, and there is none.", "Run `seizu adduser`.")
        return
    usable = proxies.open_to(user.pk, configured)
    for proxy in configured:
        if proxy not in usable:
            yield Result("warn", f"{proxy.name} is not open to {user.username}.", "Name another user with --user.")
    asked = [runtime.submit(ask_server(session, is_check=True)) for session, _ in connections.last_seen(user.pk)]
    listings = [each.result() for each in asked]
    for listing, (session, row) in zip(listings, connections.last_seen(user.pk, configured), strict=True):
        about = f"{session.proxy.name}, as {user.username}:"
        if not listing.failure:
            yield Result("ok", f"{about} it offers {len(listing.tools)} tools.")
        elif row and row.state in (State.NOT_CONNECTED, State.NEEDS_ACTION, State.DENIED, State.NO_IDENTITY):
            fix = "Open /app/connections as that user, or name another with --user."
            yield Result("warn", f"{about} {listing.failure}", fix)
        else:
            place = "MCP_EXTERNAL_PROXIES" if session.proxy.name in proxies.from_settings() else "the admin"
            fix = f"See that the server runs, and check its URL and credentials in {place}."
            yield Result("FAIL", f"{about} {listing.failure}", fix)


def _oidc(username: str) -> Results:
    if not config.OIDC_ISSUER:
        yield Result("off", "OIDC_ISSUER turns single sign-on on.")
        return
    yield _provider()
    if not config.SEIZU_PUBLIC_URL:
        yield Result("warn", "The redirect URI follows the address in the browser.", "Set SEIZU_PUBLIC_URL.")
    if (role := config.RBAC_DEFAULT_ROLE) != oidc.NO_DEFAULT and not Group.objects.filter(name=role).exists():
        yield Result("FAIL", f"There is no role named {role}.", "Set RBAC_DEFAULT_ROLE to a role, or to none.")
    if role == oidc.NO_DEFAULT and not config.RBAC_ROLE_CLAIM:
        fix = "Set RBAC_ROLE_CLAIM, or RBAC_DEFAULT_ROLE with OIDC_REQUIRED_CLAIMS."
        yield Result("warn", "Nobody new can sign in, because nothing gives them a role.", fix)


def _provider() -> Result:
    callback = (config.SEIZU_PUBLIC_URL or "http://127.0.0.1:8000") + reverse("oidc_callback")
    try:
        answer = oidc.answer_to_unissued_code(oidc.discover(), callback)
    except Problem as fault:
        return Result("FAIL", fault.message, "See that the provider runs, and that OIDC_ISSUER is its issuer.")
    fix = "Check OIDC_CLIENT_ID and OIDC_CLIENT_SECRET, and that the client may use the authorization code flow."
    if answer in ("invalid_client", "unauthorized_client"):
        return Result("FAIL", f"The provider refuses the client ({answer}).", fix)
    if answer != "invalid_grant":
        return Result("warn", f"The provider answers, but does not say if it knows the client ({answer}).", fix)
    return Result("ok", f"{config.OIDC_ISSUER} accepts the client. Its redirect URI must be {callback}")


def _acting_user(username: str) -> User | None:
    """Return the user who was named, or else the first superuser, or else the first user."""
    users = User.objects.filter(is_active=True, **({"username": username} if username else {}))
    if (user := users.order_by("-is_superuser", "pk").first()) is None and username:
        raise Problem(f"There is no active user named {username}.")
    return user


CHECKS: dict[str, Callable[[str], Results]] = {
    "database": _database,
    "redis": _redis,
    "worker": _worker,
    "beat": lambda username: _process("beat"),
    "graph": _graph,
    "model": _model,
    "sandbox": _sandbox,
    "proxies": _proxies,
    "oidc": _oidc,
}
NEED_THE_DATABASE = {"worker", "beat", "model", "proxies", "oidc"}


class Command(SeizuCommand):
    help = "Check the set-up, and say how to fix what fails. The models' check makes two small calls to each."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"only these, of: {', '.join(CHECKS)}")
        parser.add_argument("--user", default="", help="on whose behalf the model and the proxies are asked")

    def handle(self, *, checks: list[str], user: str, **options: Any) -> None:
        if unknown := set(checks) - set(CHECKS):
            raise Problem(f"There is no check named {min(unknown)}. The checks are: {', '.join(CHECKS)}.")
        wanted = set(checks or CHECKS)
        if wanted & NEED_THE_DATABASE:
            wanted.add("database")
        failed = []
        for name in [name for name in CHECKS if name in wanted]:
            if "database" in failed and name in NEED_THE_DATABASE:
                results = [Result("warn", "Not checked, since it needs the database.")]
            else:
                results = _run(name, user)
            for result in results:
                print(f"{result.state:<5}{name:<9}{' '.join(result.text.split())}", flush=True)
                if result.fix:
                    print(f"{'':<14}Fix: {result.fix}", flush=True)
            if any(result.state == "FAIL" for result in results):
                failed.append(name)
        if failed:
            raise Problem(f"Failed: {', '.join(failed)}.")


def _run(name: str, username: str) -> list[Result]:
    """Run one check. If it breaks, that must not keep the others from running."""
    try:
        return list(CHECKS[name](username))
    except Problem as problem:
        return [Result("FAIL", problem.message, f"Correct that, and run `seizu doctor {name}` again.")]
    except Exception as error:
        fix = "Check that SEIZU_DATA_DIR can be written and has room, and that this part's files are intact."
        return [Result("FAIL", f"The check broke: {type(error).__name__}: {error}", fix)]
    finally:
        release_connection()
