"""What commands share: a mistake told in one line, and a database that is migrated before it is used."""

import re
from argparse import SUPPRESS, ArgumentParser, _SubParsersAction
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any, NoReturn

from django.core.cache import cache
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from filelock import FileLock

from seizu.config import config, data_dir
from seizu.config.textfiles import UnreadableText
from seizu.core.db import LIMIT_IDLING, OUTAGE, PooledConnection, release_connection
from seizu.core.errors import Problem

_ADVISORY_LOCK = int.from_bytes(b"seizu")
_INSTALLED = "installed-release"
_OPTIONAL_APPS = {"socialaccount"}  # Installed only while OIDC_ISSUER is set.


class _BriefParser(CommandParser):
    def error(self, message: str) -> NoReturn:
        if self.called_from_command_line:
            self.exit(2, f"{message[0].upper()}{message[1:]}. See: {self.prog} --help\n")
        raise CommandError(message)


def _parsers_in(parser: ArgumentParser) -> Iterator[ArgumentParser]:
    yield parser
    for action in parser._actions:
        for subparser in action.choices.values() if isinstance(action, _SubParsersAction) else ():
            yield from _parsers_in(subparser)


class SeizuCommand(BaseCommand):
    """A command that works on an empty data folder and reports a user's mistake in one line."""

    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--no-color", "--force-color", "--traceback")
    }
    needs_database = True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        for each in _parsers_in(parser):
            each.__class__ = _BriefParser  # Django offers no way to choose the class.
        return parser

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            if self.needs_database:
                prepare_database()
            return super().execute(*args, **options)
        except (Problem, UnreadableText) as problem:
            raise SystemExit(str(problem)) from None
        except CommandError as error:
            raise SystemExit(str(error)) from None


class RemoteCommand(SeizuCommand):
    """A command that can work on a server. `handle` gets that as `server`, or None for this machine's data."""

    needs_server = False

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        for each in _parsers_in(parser):
            each.add_argument("--api-url", metavar="URL", default=SUPPRESS, help="the server; else SEIZU_API_URL")
        return parser

    def execute(self, *args: Any, **options: Any) -> str | None:
        address = options.get("api_url", config.SEIZU_API_URL or None)
        if address is None and self.needs_server:
            raise SystemExit("Name the server, with --api-url https://seizu.example.com or SEIZU_API_URL.")
        if address is None:
            return super().execute(*args, server=None, **options)
        from seizu.core.remote import Server  # Every process imports this file, and few need the HTTP client.

        self.needs_database = False
        try:
            server = Server(address)
        except Problem as problem:
            raise SystemExit(str(problem)) from None
        with closing(server):
            return super().execute(*args, server=server, **options)


class ClusterCommand(SeizuCommand):
    def execute(self, *args: Any, **options: Any) -> str | None:
        if not config.is_cluster:
            raise SystemExit(
                "This command is for a cluster: set DATABASE_URL and REDIS_URL, or just run `seizu serve`."
            )
        return super().execute(*args, **options)


def prepare_database() -> None:
    try:
        if config.is_cluster:
            _check_server()
        migrate_if_needed()
    except (DatabaseError, *OUTAGE) as error:
        raise UnusableDatabase(f"Cannot use the database ({str(error).splitlines()[0]}).", _fix_for(error)) from None
    finally:
        release_connection()


def _fix_for(error: Exception) -> str:
    if not config.is_cluster:
        return "See that this user can write SEIZU_DATA_DIR and that its disk has room, or restore a backup."
    if not isinstance(error, OperationalError):
        return "Point DATABASE_URL at a primary server, and at a database that its user owns and only Seizu uses."
    return "Start PostgreSQL, and check the host, user, password and database in DATABASE_URL."


def _check_server() -> None:
    """Connect without the pool. That reports only that it timed out, where a plain connection says why."""
    ask = "SELECT pg_backend_pid(), pg_postmaster_start_time()"
    parameters = connection.get_connection_params() | {"autocommit": True}
    connect = partial(PooledConnection.connect, **parameters)
    with connection.wrap_database_errors, connect() as one, connect() as other:
        is_shared = one.execute(ask).fetchone() == other.execute(ask).fetchone()
    if is_shared:  # The migration lock would be left with a session that another client then gets.
        cause = "DATABASE_URL leads to a pooler that shares a session between clients."
        raise UnusableDatabase(cause, "Set its pool_mode to session, or connect to PostgreSQL directly.")


class UnusableDatabase(SystemExit):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause} {fix}")
        self.cause, self.fix = cause, fix


@contextmanager
def exclusive_setup() -> Iterator[None]:
    """Keep out other processes that migrate or create the first user."""
    if not config.is_cluster:
        with FileLock(data_dir() / "setup.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
        # On a busy machine a migration may think between statements for longer than a turn's transaction may.
        cursor.execute("SET idle_in_transaction_session_timeout = 0")
        try:
            yield
        finally:
            cursor.execute(LIMIT_IDLING)
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_ADVISORY_LOCK])


def migrate_if_needed() -> None:
    with exclusive_setup():
        executor = MigrationExecutor(connection)
        _refuse_newer_data(executor.loader)
        is_behind = executor.migration_plan(executor.loader.graph.leaf_nodes())
        # `migrate` also installs the permissions and skills of a release, which may have no migration of its own.
        # The cache may drop the note, which then costs one needless run.
        if is_behind or cache.get(_INSTALLED, []) < _release():
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
            note_installed_release()


def note_installed_release() -> None:
    cache.set(_INSTALLED, _release(), timeout=None)


def _release() -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version("seizu"))[:3]]


def _refuse_newer_data(loader: MigrationLoader) -> None:
    known = {*loader.disk_migrations, *(old for each in loader.disk_migrations.values() for old in each.replaces)}
    if unknown := [key for key in loader.applied_migrations if key not in known and key[0] not in _OPTIONAL_APPS]:
        cause = f"A newer Seizu than this {version('seizu')} has migrated the database ({'.'.join(min(unknown))})."
        raise UnusableDatabase(cause, "Install that release again, or restore the backup from before the upgrade.")
