"""`seizu restore`: a backup into an empty data folder, or from embedded mode into a cluster's PostgreSQL."""

import gzip
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import zlib
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.cache import cache
from django.db import DatabaseError, connection, connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import JSONField, Model
from filelock import FileLock, Timeout
from psycopg.types.json import Jsonb

from chat.models import Session
from plugins.sandbox.local import sandboxes_folder
from seizu.accounts.audit import OPERATOR, audit
from seizu.accounts.models import User
from seizu.config import config, data_dir
from seizu.core import runtime
from seizu.core.commands import SeizuCommand, exclusive_setup, note_installed_release, prepare_database
from seizu.core.errors import Problem
from seizu.delivery.outbox import HOLD_PENDING
from seizu.graph.queries import graph
from seizu.management.commands.backup import DATABASE, hold_deliveries, scratch_folder

_CONTENTS = (DATABASE, "secret_key", "graph", "sandboxes")
_SOURCE = "backup"
# Django's own records, and indexes that PostgreSQL makes for itself.
_NOT_COPIED = ("django_migrations", "seizu_cache", "search_words", "sqlite_")
_MIGRATE = "import django; django.setup(); from seizu.core.commands import prepare_database; prepare_database()"


class Command(SeizuCommand):
    help = "Restore a backup where there is no data yet. In a cluster, an embedded server's backup moves to PostgreSQL."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, file: Path, **options: Any) -> None:
        try:
            with FileLock(data_dir() / "serve.lock", timeout=0), scratch_folder(data_dir()) as scratch:
                _unpack(file, scratch)
                if config.is_cluster:
                    self._into_a_cluster(scratch)
                else:
                    _into_a_data_folder(file, scratch)
        except Timeout:
            raise Problem(f"A server is using {data_dir()}. Stop it, and move that folder aside.") from None
        except OSError as error:
            raise Problem(f"Cannot restore {file}: {error.strerror or error}.") from None
        except sqlite3.Error as error:
            raise Problem(f"Cannot use the database in {file}: {error}.") from None
        self.stdout.write(f"Restored {file}. Anything that it had yet to deliver is listed under failed deliveries.")

    def _into_a_cluster(self, unpacked: Path) -> None:
        prepare_database()
        has_database = (unpacked / DATABASE).exists()
        if has_database and User.objects.exists():
            raise Problem(
                "The database in DATABASE_URL has users already. Point it at an empty one, and start nothing."
            )
        if not has_database and not User.objects.exists():
            raise Problem("This backup holds only files, and the database is empty. Run pg_restore first.")
        _check_room_for_files(unpacked)
        if has_database:
            _migrate(unpacked)
        # The database is committed last, so that a restore which fails can be run again.
        with exclusive_setup(), transaction.atomic():
            if has_database:
                _copy_rows(unpacked / DATABASE)
            with connection.cursor() as cursor:
                cursor.execute(HOLD_PENDING)
            audit(OPERATOR, "backup.restore", users=User.objects.count(), chats=Session.objects.count())
            _move_files(unpacked)
        if not config.NEO4J_URI:
            runtime.run(graph().refresh())  # This makes the imported graph the whole cluster's.
        key = unpacked / "secret_key"
        if has_database and key.exists() and key.read_text().strip() != settings.SECRET_KEY:
            self.stdout.write(
                "SEIZU_SECRET_KEY is not the backup's key, so everyone must sign in again. Tokens still work. "
                "To spare them that, set it to the backup's file secret_key before you start Seizu."
            )


def _into_a_data_folder(file: Path, unpacked: Path) -> None:
    if not (unpacked / DATABASE).exists():
        raise Problem(f"{file} holds only files, as a cluster's backup does. Restore it with DATABASE_URL set.")
    if any(data_dir().glob(f"{DATABASE}*")):
        raise Problem(f"{data_dir()} holds a database already. Move that folder aside, or set another SEIZU_DATA_DIR.")
    _check_room_for_files(unpacked)
    hold_deliveries(unpacked / DATABASE)
    _move_files(unpacked)
    for name in ("secret_key", DATABASE):
        if (unpacked / name).exists():
            with (unpacked / name).open("rb+") as written:
                os.fsync(written.fileno())
            (unpacked / name).replace(data_dir() / name)


# The files


def _unpack(file: Path, folder: Path) -> None:
    """Unpack plain files and folders, and only those that a backup has."""
    try:
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                parts = PurePosixPath(member.name).parts
                if not parts or parts[0] not in _CONTENTS or ".." in parts:
                    continue
                if member.isdir():
                    folder.joinpath(*parts).mkdir(mode=0o700, parents=True, exist_ok=True)
                elif member.isfile() and (content := archive.extractfile(member)):
                    (target := folder.joinpath(*parts)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    target.touch(mode=member.mode & 0o100 | 0o600)
                    with target.open("wb") as copy:
                        shutil.copyfileobj(content, copy)
                    os.utime(target, (member.mtime, member.mtime))
            while stream.read(2**16):  # The checksum is at the very end.
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise Problem(f"{file} is damaged, or `seizu backup` did not write it ({error}).") from None


def _places(unpacked: Path) -> Iterator[tuple[Path, Path]]:
    """Pair each file or sandbox of the backup with where it belongs."""
    for name, folder in (("graph", data_dir() / "graph"), ("sandboxes", sandboxes_folder())):
        # The manifest goes last, since it makes the graph the one in use.
        for source in sorted((unpacked / name).glob("*"), key=lambda path: path.suffix == ".json"):
            yield source, folder / source.name


def _check_room_for_files(unpacked: Path) -> None:
    for _, target in _places(unpacked):
        if target.is_dir():
            raise Problem(f"The sandbox {target} exists already. Move {target.parent} aside.")


def _move_files(unpacked: Path) -> None:
    for source, target in _places(unpacked):
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.move(source, target)


# From SQLite to PostgreSQL


def _migrate(unpacked: Path) -> None:
    """Bring the backup up to this release, in a process of its own, since migrations use the default database."""
    environment = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "REDIS_URL")}
    environment["SEIZU_DATA_DIR"] = str(unpacked.absolute())
    command = [sys.executable, "-P", "-c", _MIGRATE]
    done = subprocess.run(command, env=environment, cwd=unpacked, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise Problem(f"The backup could not be brought up to this release. {cause}")


@contextmanager
def _opened(path: Path) -> Iterator[BaseDatabaseWrapper]:
    given = {"default": {}, _SOURCE: {"ENGINE": "django.db.backends.sqlite3", "NAME": path}}
    connections.settings[_SOURCE] = connections.configure_settings(given)[_SOURCE]
    try:
        with closing(connections[_SOURCE]) as source:
            yield source
    finally:
        del connections[_SOURCE], connections.settings[_SOURCE]


def _copy_rows(path: Path) -> None:
    """Replace every row, the roles and permissions of a new install included, so that all ids stay as they are."""
    models = {
        model._meta.db_table: model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy
    }
    with _opened(path) as source, source.cursor() as reading, connection.cursor() as writing:
        for table in source.introspection.table_names():
            is_unknown = table not in models and not table.startswith(_NOT_COPIED)
            if is_unknown and reading.execute(f"SELECT 1 FROM {source.ops.quote_name(table)}").fetchone():
                fix = "Use the settings that its server had, such as OIDC_ISSUER."
                raise Problem(f"The backup has rows in {table}, for which this set-up has no place. {fix}")
        writing.execute(f"TRUNCATE {', '.join(map(connection.ops.quote_name, models))} CASCADE")
        try:
            for model in models.values():
                _copy_table(model, writing)
            connection.check_constraints()
        except DatabaseError as error:
            cause = " ".join(str(error).split())[:300]
            raise Problem(f"PostgreSQL refused a row, so nothing was restored: {cause}") from None
        # SQLite remembers the highest id that it ever gave. The audit log may still name a row that had it.
        for table, highest in reading.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0").fetchall():
            if table in models:
                column = models[table]._meta.pk.column
                writing.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [table, column, highest])
        writing.execute("ANALYZE")
    cache.clear()
    note_installed_release()


def _copy_table(model: type[Model], cursor: Any) -> None:
    fields, quote = model._meta.local_concrete_fields, connection.ops.quote_name
    rows = model._base_manager.using(_SOURCE).order_by().values_list(*(field.attname for field in fields))
    statement = (
        f"COPY {quote(model._meta.db_table)} ({', '.join(quote(str(field.column)) for field in fields)}) FROM STDIN"
    )
    with connection.wrap_database_errors, cursor.copy(statement) as copy:
        for row in rows.iterator(chunk_size=20):  # A row may hold an attached file.
            copy.write_row([_prepared(field, value) for field, value in zip(fields, row, strict=True)])


def _prepared(field: Any, value: Any) -> Any:
    if value is None and isinstance(field, JSONField) and not field.null:
        return Jsonb(None)
    return field.get_db_prep_save(value, connection)
