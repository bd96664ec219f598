"""An archive of the data folder that is whole even while a server writes to it. Unpacked, it is a data folder."""

import os
import shutil
import signal
import sqlite3
import stat
import sys
import tarfile
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from filelock import FileLock, Timeout

from plugins.sandbox.local import sandboxes_folder
from seizu.config import config, data_dir
from seizu.core.commands import SeizuCommand
from seizu.core.errors import Problem
from seizu.delivery.outbox import HOLD_PENDING

DATABASE = "seizu.sqlite3"
_SCRATCH = ".seizu-backup-"


class Command(SeizuCommand):
    help = "Write the data folder to a new .tar.gz file. It is safe beside a running server, and migrates nothing."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--files-only", action="store_true", help="leave the database out, as a cluster must")

    def handle(self, file: Path, files_only: bool, **options: Any) -> None:
        if config.is_cluster and not files_only:
            raise Problem("A cluster's database is in PostgreSQL. Back it up with pg_dump, and add --files-only here.")
        if unread := write_backup(file, with_database=not files_only):
            self.stderr.write(f"Warning: {len(unread):,} sandbox files could not be read, such as {unread[0]!r}.")
        self.stdout.write(f"Wrote {file}, {file.stat().st_size:,} bytes. It holds private data: keep it so.")


def write_backup(target: Path, *, with_database: bool) -> list[str]:
    """Write the archive, which appears only when complete. Return the sandbox files that could not be read."""
    if target.exists():
        raise Problem(f"{target} exists. Name a new file.")
    if target.resolve().is_relative_to(data_dir().resolve()):
        raise Problem(f"{target} is inside the data folder, and would be lost with it. Name a file elsewhere.")
    try:
        with scratch_folder(target.parent) as scratch:
            draft = scratch / "draft"
            draft.touch(mode=0o600)
            with tarfile.open(draft, "w:gz", compresslevel=6) as archive:
                if with_database:
                    _add_database(archive, scratch)
                _add_key_and_graph(archive)
                unread = list(_add_sandboxes(archive, scratch))
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.rename(target)
    except OSError as error:
        raise Problem(f"Cannot write {target}: {error.strerror or error}.") from None
    return unread


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Make a private folder that goes even if the process is told to stop. What a killed one left goes now."""
    for left in parent.glob(f"{_SCRATCH}*"):
        with suppress(Timeout, OSError):
            if not left.is_symlink() and left.stat().st_uid == os.geteuid() and any(left.iterdir()):
                with FileLock(left / "lock", timeout=0):
                    shutil.rmtree(left)
    stops = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda caught, _: sys.exit(128 + caught)) for number in stops}
    try:
        with tempfile.TemporaryDirectory(dir=parent, prefix=_SCRATCH) as name, FileLock(Path(name, "lock")):
            yield Path(name)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def hold_deliveries(copy: Path) -> None:
    """Keep what waits in a copy of the database from being sent, since the original may go on to send it."""
    with closing(sqlite3.connect(copy)) as database, database:
        database.execute(HOLD_PENDING)


def _private(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    member.mode = 0o700 if member.isdir() or member.mode & stat.S_IXUSR else 0o600
    return member


def _add_database(archive: tarfile.TarFile, scratch: Path) -> None:
    live = Path(settings.DATABASES["default"]["NAME"])
    if not live.exists():
        raise Problem(f"{live.parent} holds no database. Set SEIZU_DATA_DIR as it is set for the server.")
    try:
        with closing(sqlite3.connect(live, timeout=20)) as database:
            database.execute("VACUUM INTO ?", [str(scratch / live.name)])
        hold_deliveries(scratch / live.name)
    except sqlite3.Error as error:
        raise Problem(f"Cannot copy the database to {scratch.parent}: {error}. No backup was written.") from None
    archive.add(scratch / live.name, DATABASE, filter=_private)


def _add_key_and_graph(archive: tarfile.TarFile) -> None:
    with FileLock(data_dir() / "graph.lock"):
        for name in ("secret_key", "graph"):
            if (path := data_dir() / name).exists():
                archive.add(path.resolve(), name, filter=_private)


def _add_sandboxes(archive: tarfile.TarFile, scratch: Path) -> Iterator[str]:
    """Add the sandboxes, and yield what is unreadable. Code may be running: follow no link, and copy files first."""
    if not (root := sandboxes_folder().resolve()).is_dir():
        return
    unlisted: list[OSError] = []
    for folder, _, names, descriptor in os.fwalk(root, onerror=unlisted.append):
        place = Path("sandboxes", Path(folder).relative_to(root))
        member = tarfile.TarInfo(str(place))
        member.type, member.mtime = tarfile.DIRTYPE, int(os.fstat(descriptor).st_mtime)
        archive.addfile(_private(member))
        for name in names:
            try:
                if not stat.S_ISREG(os.lstat(name, dir_fd=descriptor).st_mode):
                    continue
                source = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            except OSError as error:
                if not isinstance(error, FileNotFoundError):
                    yield str(place / name)
            else:
                _add_copy(archive, source, str(place / name), scratch)
    yield from (str(error.filename) for error in unlisted if not isinstance(error, FileNotFoundError))


def _add_copy(archive: tarfile.TarFile, descriptor: int, name: str, scratch: Path) -> None:
    with open(descriptor, "rb") as source, tempfile.TemporaryFile(dir=scratch) as copy:
        shutil.copyfileobj(source, copy)
        member, status = tarfile.TarInfo(name), os.fstat(descriptor)
        member.size, member.mtime, member.mode = copy.tell(), int(status.st_mtime), status.st_mode
        copy.seek(0)
        archive.addfile(_private(member), copy)
