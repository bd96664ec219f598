"""The embedded graph: its files, and the few engine processes that query it. A query is stopped by ending its process.

On disk it is a graph file, and a manifest that names the file and holds its survey. Replacing the manifest is the one
step that swaps graphs, so a failed import leaves the old graph whole. A cluster queries the graph in its database, of
which each machine keeps a copy.
"""

import asyncio
import os
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import astuple, dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import orjson
from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from seizu.config import config, data_dir
from seizu.core.db import in_db, in_thread
from seizu.core.ids import new_id
from seizu.core.storable import Json
from seizu.graph import sharing
from seizu.graph.backend import GraphStream, GraphUnavailable, Limits, QueryError, QueryTimeout, Rows, Status
from seizu.graph.cypher.graph_file import write_graph_file
from seizu.graph.demo.company import demo_graph
from seizu.graph.importing import cannot_write, read_old_file
from seizu.graph.models import Import, SharedGraph
from seizu.graph.schema import Schema, Survey
from seizu.graph.surveying import Surveyed

_ENGINES = 4
_INHERITED = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "SYSTEMROOT")
_copying = ThreadPoolExecutor(1, thread_name_prefix="graph")


@dataclass(frozen=True)
class Manifest:
    file: str
    demo: bool
    survey: Survey

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.survey)

    @property
    def path(self) -> Path:
        return _folder() / self.file

    @property
    def is_old(self) -> bool:
        """Whether Seizu 0.1.0 wrote the file, which must then be converted."""
        return self.file.endswith(".kgl")


class _Copy(Manifest):
    """This machine's copy of its cluster's graph."""

    @property
    def path(self) -> Path:
        return _copies() / self.file


class DamagedGraph(GraphUnavailable):
    def __init__(self) -> None:
        fix = "Run `seizu graph import FILE` again, or `seizu graph demo`."
        super().__init__(f"The embedded graph's files are damaged or missing. {fix}")


def _folder() -> Path:
    return data_dir() / "graph"


def _copies() -> Path:
    return data_dir() / "graph-copies"


def _manifest_path() -> Path:
    return _folder() / "current.json"


@lru_cache(maxsize=1)
def _read_manifest(path: Path, stamp: tuple[int, int]) -> Manifest:
    return TypeAdapter(Manifest).validate_json(path.read_bytes())


def stored_manifest() -> Manifest | None:
    try:
        status = _manifest_path().stat()
        return _read_manifest(_manifest_path(), (status.st_ino, status.st_mtime_ns))
    except FileNotFoundError:
        return None
    except ValidationError:
        raise DamagedGraph from None


def _holds_the_demo() -> bool:
    try:
        return (manifest := stored_manifest()) is None or manifest.demo
    except DamagedGraph:
        return False


def serves_the_demo() -> bool:
    if config.is_cluster and (is_demo := SharedGraph.objects.values_list("is_demo", flat=True).first()) is not None:
        return is_demo
    return _holds_the_demo() and not Import.objects.exists()


def _current_manifest() -> Manifest:
    """Return the stored graph, converted if it is an old one; on first use, the demo graph."""
    if (manifest := stored_manifest()) and not manifest.is_old:
        return manifest
    with FileLock(data_dir() / "graph.lock"):
        manifest = stored_manifest()
        if manifest is None:
            return _write(demo_graph(), demo=True)
        if not manifest.is_old:
            return manifest
        records = demo_graph() if manifest.demo else read_old_file(manifest.path, manifest.survey)
        if records is None:
            raise DamagedGraph
        return _write(records, demo=manifest.demo, read_at=manifest.survey.read_at)


def replace_graph(records: GraphStream, *, demo: bool = False) -> Manifest:
    with FileLock(data_dir() / "graph.lock"):
        manifest = _write(records, demo=demo)
        if config.is_cluster:
            _publish(manifest, replacing=True)
    return manifest


def _publish(manifest: Manifest, *, replacing: bool) -> None:
    try:
        content = TypeAdapter(Manifest).dump_json(manifest).decode()
        sharing.publish(manifest.path, content, is_demo=manifest.demo, replacing=replacing)
    except OSError:
        raise DamagedGraph from None


def _copy_of_the_shared_graph() -> _Copy | None:
    """A cluster that has no graph yet takes one that this machine has from a backup or an earlier release."""
    if not SharedGraph.objects.exists() and not _holds_the_demo():
        _publish(_current_manifest(), replacing=False)
    try:
        _copies().mkdir(exist_ok=True)
        with FileLock(_copies() / "lock"):
            content = sharing.fetch(_copies())
    except OSError as error:
        raise GraphUnavailable(f"Cannot copy the graph to {_copies()}: {error.strerror or error}.") from None
    return _Copy(**vars(TypeAdapter(Manifest).validate_json(content))) if content else None


def _write(records: GraphStream, *, demo: bool, read_at: float | None = None) -> Manifest:
    surveyed, path = Surveyed(records), _folder() / f"{new_id()}.graph"
    kept = [path.name]
    # The previous file stays for an engine that has been told of it but has not opened it yet.
    with suppress(DamagedGraph):
        kept += [previous.file] if (previous := stored_manifest()) else []
    try:
        with ExitStack() as on_failure:
            _folder().mkdir(exist_ok=True)
            on_failure.callback(path.unlink, missing_ok=True)
            write_graph_file(surveyed, path)
            survey = surveyed.survey()
            manifest = Manifest(path.name, demo, replace(survey, read_at=read_at or survey.read_at))
            with _manifest_path().with_suffix(".draft").open("wb") as draft:
                draft.write(TypeAdapter(Manifest).dump_json(manifest))
                draft.flush()
                os.fsync(draft.fileno())
            Path(draft.name).replace(_manifest_path())
            on_failure.pop_all()
    except (OSError, sqlite3.Error) as error:
        raise cannot_write(error) from None
    for file in [*_folder().glob("*.graph"), *_folder().glob("*.kgl*")]:
        if file.name not in kept:
            file.unlink()
    return manifest


# Querying it.


@dataclass
class _Engine:
    file: str
    process: asyncio.subprocess.Process

    async def ask(self, request: Json) -> Json | None:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(orjson.dumps(request) + b"\n")
        line = await self.process.stdout.readline()
        return orjson.loads(line) if line.endswith(b"\n") else None

    def end(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()


class EmbeddedBackend:
    def __init__(self, most_at_once: int = _ENGINES) -> None:
        self.slots = min(most_at_once, _ENGINES)
        self._idle: list[_Engine] = []
        self._copy: _Copy | None = None

    async def _follow_the_cluster(self) -> bool:
        """Bring this machine's copy up to date, and return whether a graph has been imported on any machine."""
        file, was_imported = await in_db(sharing.look_up)
        if not file and _holds_the_demo():
            self._copy = None
        elif not (self._copy and self._copy.file == file and self._copy.path.exists()):
            self._copy = await in_thread(_copying, _copy_of_the_shared_graph)
        return was_imported

    async def _manifest(self) -> Manifest:
        if self._copy:
            return self._copy
        manifest = stored_manifest()
        return manifest if manifest and not manifest.is_old else await asyncio.to_thread(_current_manifest)

    async def _engine(self, manifest: Manifest) -> _Engine:
        while self._idle:
            engine = self._idle.pop()
            if engine.file == manifest.file and engine.process.returncode is None:
                return engine
            engine.end()
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "seizu.graph.cypher.engine", str(manifest.path)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            limit=2**30,
            # Out of Ctrl-C's reach. A session of its own would get as much CPU as the whole server.
            process_group=0,
        )
        return _Engine(manifest.file, process)

    async def _ask(self, request: Json) -> Json:
        manifest, seconds = await self._manifest(), config.QUERY_TIMEOUT_SECONDS
        try:
            async with asyncio.timeout(seconds or None):
                engine, answer = await self._engine(manifest), None
                try:
                    answer = await engine.ask(request | {"seconds": seconds})
                finally:
                    if answer is None or answer.keys() & {"damaged", "spent"}:
                        engine.end()
                    else:
                        self._idle.append(engine)
        except TimeoutError:
            raise QueryTimeout(seconds) from None
        if answer is None:
            raise QueryError("The embedded engine stopped, most likely out of memory. Narrow the query with filters.")
        if "damaged" in answer:
            if isinstance(manifest, _Copy):
                manifest.path.unlink(missing_ok=True)
                raise GraphUnavailable("This machine's copy of the graph was damaged, and will be replaced. Try again.")
            raise DamagedGraph
        if "error" in answer:
            raise QueryError(answer["error"])
        return answer

    async def run(self, query: str, params: Json, limits: Limits) -> Rows:
        answer = await self._ask({"query": query, "params": params, "limits": astuple(limits)})
        return Rows(answer["columns"], answer["rows"], answer["truncated"], answer["warnings"])

    async def explain(self, query: str, params: Json) -> list[Json]:
        plan: list[Json] = (await self._ask({"query": query}))["plan"]
        return plan

    async def schema(self) -> Schema:
        may_be_lost = await self._follow_the_cluster() if config.is_cluster else True
        # The demo graph must not stand in for an imported one that is lost, or is on another machine.
        if may_be_lost and not self._copy and _holds_the_demo() and (imported := await in_db(Import.objects.first)):
            raise GraphUnavailable(
                f"The graph that was imported at {imported} is not in this machine's data folder. "
                "Run `seizu graph import FILE` here, or `seizu graph demo` to go back to the demo graph."
            )
        return (await self._manifest()).schema

    async def status(self) -> Status:
        if config.is_cluster:
            await self._follow_the_cluster()
        return await self.status_in_use()

    async def status_in_use(self) -> Status:
        manifest = await self._manifest()
        return Status(manifest.file, as_of=manifest.survey.read_at, is_demo=manifest.demo, progress=manifest.file)

    async def refresh(self) -> None:
        """Record a graph that came without an import, as from a backup. Its survey came with it."""
        if config.is_cluster:
            await self._follow_the_cluster()
        if not self._copy and not _holds_the_demo() and not await in_db(Import.objects.exists):
            await in_db(Import.record)

    async def settle(self) -> None:
        """Do nothing, since an import is settled at once."""
