"""Sandboxes whose files are on a disk that every worker sees. A runner, bubblewrap or Monty, supplies the isolation.

Code runs on a copy of the session's files, and what it changed is taken back once it has ended. So steps that run at
once never see each other's half-written files, each run knows exactly what it made, and no link, device or oversized
file reaches the session's folder. Nor does a run undo what another wrote meanwhile.
"""

import asyncio
import logging
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, Protocol, TypeVar

from filelock import FileLock

from plugins.sandbox.interface import (
    MAX_DEPTH,
    MAX_FILES,
    MEGABYTE,
    File,
    RunResult,
    disk_bytes,
    installation_id,
    is_keepable,
    no_such_file,
    notes_on,
    relative_path,
    sandbox_full,
    through_link,
    unwritable,
)
from seizu.config import config
from seizu.core.errors import Problem, Unavailable
from seizu.core.ids import new_id

T = TypeVar("T")
Versions = dict[str, tuple[int, ...]]
logger = logging.getLogger(__name__)


def sandboxes_folder() -> Path:
    if config.SANDBOX_DIR:
        return Path(config.SANDBOX_DIR).expanduser().absolute()
    return config.SEIZU_DATA_DIR / "sandboxes"


def walk(root: Path, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Yield every entry below a folder, with its relative path. No link is followed."""
    try:
        entries = sorted(os.scandir(root / prefix), key=lambda entry: entry.name)
    except OSError:
        return
    for entry in entries:
        try:
            status = entry.stat(follow_symlinks=False)
        except OSError:
            continue
        yield prefix + entry.name, status
        if stat.S_ISDIR(status.st_mode) and prefix.count("/") < MAX_DEPTH:
            yield from walk(root, f"{prefix}{entry.name}/")


def _size(status: os.stat_result) -> int:
    return status.st_size if stat.S_ISREG(status.st_mode) else 0


def _version(status: os.stat_result) -> tuple[int, ...]:
    """Return what shows a change to a file, its type first. It is empty for a folder."""
    if stat.S_ISDIR(status.st_mode):
        return ()
    return stat.S_IFMT(status.st_mode), status.st_ino, status.st_size, status.st_mtime_ns


def _claim_room(sandboxes: Path, wanted: int) -> int:
    """Take up to so many bytes of what all sandboxes may hold together, and return how many there was room for.

    The tally only grows, since nothing tells it of a deletion. So the files are counted before any room is refused.
    """
    if wanted <= 0 or not (limit := config.SANDBOX_TOTAL_DISK_MB * MEGABYTE):
        return max(wanted, 0)
    tally = sandboxes / ".tally"
    with FileLock(sandboxes / ".tally.lock"):
        noted = tally.read_text() if tally.exists() else ""
        if not noted.isdecimal() or (taken := int(noted)) + wanted > limit:
            taken = sum(_size(status) for files in sandboxes.glob("*/files") for _, status in walk(files))
        granted = max(min(wanted, limit - taken), 0)
        tally.write_text(str(taken + granted))
    return granted


def _all_are_full() -> str:
    return (
        f"All sandboxes together are at their limit of {config.SANDBOX_TOTAL_DISK_MB:,} MB. "
        "Delete files or old chats, or have an operator raise SANDBOX_TOTAL_DISK_MB."
    )


class Folder:
    """A sandbox's files. All of it blocks, so call it from a thread."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.root = home / "files"

    def create(self) -> None:
        self.home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.home.mkdir(mode=0o700)
        self.root.mkdir()

    def locked(self) -> FileLock:
        """Hold this from a look at the files to the write that depends on it. It holds between processes."""
        self.root.stat()  # The lock would make a removed sandbox's folder again.
        return FileLock(self.home / "lock")

    def sizes(self) -> dict[str, int]:
        """Return the size of everything in it, by path. A folder counts as an empty file."""
        return {path: _size(status) for path, status in walk(self.root)}

    def versions(self) -> Versions:
        return {path: _version(status) for path, status in walk(self.root)}

    def read(self, path: str, limit: int | None, offset: int) -> bytes:
        if not (target := self.locate(path)).is_file():
            raise no_such_file(path)
        with target.open("rb") as file:
            file.seek(min(offset, target.stat().st_size))
            return file.read(limit)

    def write(self, files: Mapping[str, bytes]) -> list[File]:
        written = [File(relative_path(path), len(content)) for path, content in files.items()]
        with self.locked():
            before = self.sizes()
            sizes = before | {file.path: file.size for file in written}
            if len(sizes) > MAX_FILES or sum(sizes.values()) > disk_bytes():
                raise sandbox_full()
            growth = sum(sizes.values()) - sum(before.values())
            if _claim_room(self.home.parent, growth) < growth:
                raise Problem(_all_are_full(), code="sandbox_full", status=413)
            for path, content in files.items():
                with self.replacing(path) as file:
                    file.write(content)
        return written

    @contextmanager
    def replacing(self, path: str) -> Iterator[BinaryIO]:
        """Write a file so that a reader on another worker sees the old one or the new one, and never half."""
        target, draft = self.locate(path), self.home / f"draft-{new_id()}"
        try:
            with draft.open("xb") as file:
                yield file
            self.make_folder(target.parent)
            draft.replace(target)
        except OSError as error:
            raise unwritable(path, error.strerror or "") from None
        finally:
            draft.unlink(missing_ok=True)

    def make_folder(self, target: Path) -> None:
        self.root.stat()  # A late write must not bring back a sandbox that has been removed.
        target.mkdir(parents=True, exist_ok=True)

    def locate(self, path: str) -> Path:
        # Code runs on a copy, from which no link is taken back, so nothing can race this check.
        target = self.root.resolve() / relative_path(path)
        if target.resolve() != target or not target.is_relative_to(self.root.resolve()):
            raise through_link(path)
        return target

    def list_files(self, path: str) -> list[File]:
        target, relative = self.locate(path), relative_path(path)
        if target.is_file():
            return [File(relative, target.stat().st_size)]
        if not target.is_dir():
            raise no_such_file(path)
        found = walk(self.root, f"{relative}/" if relative else "")
        return sorted(File(name, status.st_size) for name, status in found if stat.S_ISREG(status.st_mode))


class WorkingCopy:
    """The files that one run works on. All of it blocks."""

    def __init__(self, folder: Folder, root: Path, copied: Versions) -> None:
        """Make this when the copy is filled, and before code runs on it. `copied` is the folder's, from before that."""
        self._kept: list[File] = []
        self._dropped: list[str] = []
        self._clashes: list[str] = []
        self._copied, self._lacked_room = copied, False
        self._folder = folder
        self._root = root
        self._before = {path: _version(status) for path, status in walk(root)}

    def take_back(self) -> None:
        """Move the run's changes to the folder. Nothing may still be running, or it could swap a file for a link."""
        after = self._entries()
        changed = {path: status for path, status in after.items() if self._before.get(path) != _version(status)}
        try:
            lock = self._folder.locked().acquire()
        except OSError:  # The sandbox was lost during the run, whose output is still its result.
            self._dropped = sorted(changed)
            return
        with lock:
            now = self._folder.versions()
            theirs = {path for path, version in now.items() if version and version != self._copied.get(path)}
            self._take_deletions(after, theirs)
            self._take_changes(changed, set(after), theirs)

    def result(self, exit_code: int | None, output: str, limit: str) -> RunResult:
        notes = notes_on(limit, self._dropped)
        if self._lacked_room:
            notes += (_all_are_full(),)
        if self._clashes:
            clashes = "; ".join(self._clashes[:5])
            more = "; and more" if len(self._clashes) > 5 else ""
            notes += (f"Other work changed the same files during this run, and its versions stand: {clashes}{more}.",)
        return RunResult(exit_code, output, tuple(sorted(self._kept)), notes)

    def _take_deletions(self, after: dict[str, os.stat_result], theirs: set[str]) -> None:
        for path, version in sorted(self._before.items(), reverse=True):
            if path not in after or _version(after[path])[:1] != version[:1]:
                if path in theirs:
                    self._clashes.append(f"{path!r} was not deleted")
                    continue
                target = self._folder.root / path
                with suppress(OSError):
                    if target.is_dir():
                        target.rmdir()
                    else:
                        target.unlink()

    def _take_changes(self, changed: dict[str, os.stat_result], ours: set[str], theirs: set[str]) -> None:
        sizes = self._folder.sizes()
        held = sum(sizes.values())
        replaced = sum(sizes.get(path, 0) for path in changed if path not in theirs)
        wanted = min(sum(map(_size, changed.values())) - replaced, disk_bytes() - held)
        granted = _claim_room(self._folder.home.parent, wanted)
        self._lacked_room = granted < wanted
        room = held + granted if self._lacked_room else disk_bytes()
        for path in sorted(changed, key=lambda path: (_size(changed[path]), path)):
            place = _free_name(path, {*sizes, *ours}) if path in theirs else path
            size = _size(changed[path])
            has_slot = place in sizes or len(sizes) < MAX_FILES
            fits = has_slot and sum(sizes.values()) - sizes.get(place, 0) + size <= room
            if fits and is_keepable(place) and self._keep(path, place, changed[path]):
                sizes[place] = size
                if place != path:
                    self._clashes.append(f"your {path!r} is saved as {place!r}")
            else:
                self._dropped.append(path)

    def _entries(self) -> dict[str, os.stat_result]:
        """List the copy, first undoing any permissions that code took from itself, and so from a non-root Seizu."""
        entries = {}
        with suppress(OSError):
            self._root.chmod(0o700)
        for path, status in walk(self._root):
            entries[path] = status
            if (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)) and ~status.st_mode & 0o500:
                with suppress(OSError):
                    (self._root / path).chmod(0o700)
        return entries

    def _keep(self, path: str, place: str, status: os.stat_result) -> bool:
        try:
            if stat.S_ISDIR(status.st_mode):
                self._folder.make_folder(self._folder.locate(place))
            elif stat.S_ISREG(status.st_mode):
                with (self._root / path).open("rb") as source, self._folder.replacing(place) as target:
                    shutil.copyfileobj(source, target)
                self._kept.append(File(place, status.st_size))
            else:
                return False
        except (OSError, Problem):
            return False
        return True


def _free_name(path: str, taken: set[str]) -> str:
    whole = PurePosixPath(path)
    names = (str(whole.with_name(f"{whole.stem}-{number}{whole.suffix}")) for number in count(2))
    return next(name for name in names if name not in taken)


class Runner(Protocol):
    async def python(self, folder: Folder, code: str) -> RunResult: ...

    async def shell(self, folder: Folder, command: str) -> RunResult: ...


async def on_disk(work: Callable[..., T], *arguments: Any) -> T:
    try:
        return await asyncio.to_thread(work, *arguments)
    except OSError as error:
        logger.error("The sandboxes' folder failed: %s", error)
        message = f"The sandbox's disk failed: {error.strerror}. An operator should check SANDBOX_DIR."
        raise Unavailable(message, code="sandbox_unavailable") from None


@dataclass
class LocalSandbox:
    handle: str
    folder: Folder
    runner: Runner

    async def run_python(self, code: str) -> RunResult:
        return await self.runner.python(self.folder, code)

    async def run_shell(self, command: str) -> RunResult:
        return await self.runner.shell(self.folder, command)

    async def read(self, path: str, limit: int | None = None, offset: int = 0) -> bytes:
        return await on_disk(self.folder.read, path, limit, offset)

    async def write(self, files: Mapping[str, bytes]) -> Sequence[File]:
        return await on_disk(self.folder.write, files)

    async def list(self, path: str = "") -> Sequence[File]:
        return await on_disk(self.folder.list_files, path)


@dataclass
class LocalBackend:
    runner: Runner
    place: str = "disk"

    def _sandbox(self, handle: str) -> LocalSandbox:
        return LocalSandbox(handle, Folder(sandboxes_folder() / handle), self.runner)

    async def create(self) -> LocalSandbox:
        sandbox = self._sandbox(f"{installation_id()}-{new_id()}")
        await on_disk(sandbox.folder.create)
        return sandbox

    async def connect(self, handle: str) -> LocalSandbox | None:
        sandbox = self._sandbox(handle)
        return sandbox if await on_disk(sandbox.folder.root.is_dir) else None

    async def remove(self, handle: str) -> None:
        await on_disk(lambda: shutil.rmtree(sandboxes_folder() / handle, ignore_errors=True))

    async def handles(self, older_than_seconds: float) -> list[str]:
        root, ours, cutoff = sandboxes_folder(), f"{installation_id()}-*", time.time() - older_than_seconds
        return await on_disk(lambda: [home.name for home in root.glob(ours) if home.lstat().st_mtime <= cutoff])
