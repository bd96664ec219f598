"""A cluster's embedded graph is kept in PostgreSQL, and each machine copies the file when it first needs it."""

import os
import zlib
from functools import partial
from pathlib import Path

from django.db import transaction
from django.db.models import Value

from seizu.core.db import advisory_lock
from seizu.graph.models import Import, SharedGraph, SharedGraphPart

_PART_BYTES = 2**22


def look_up() -> tuple[str, bool]:
    """Return the name of the cluster's graph file or nothing, and whether a graph has been imported, in one query."""
    imports = Import.objects.values_list(Value(""), flat=True)
    found = set(SharedGraph.objects.values_list("file", flat=True).union(imports))
    return max(found, default=""), "" in found


@transaction.atomic
def publish(path: Path, manifest_json: str, *, is_demo: bool, replacing: bool) -> None:
    """Make a graph file the cluster's. Without `replacing`, one that it has already stays."""
    advisory_lock("shared graph")
    if not replacing and SharedGraph.objects.exists():
        return
    SharedGraph.objects.all().delete()
    shared = SharedGraph.objects.create(
        file=path.name, size=path.stat().st_size, is_demo=is_demo, manifest_json=manifest_json
    )
    with path.open("rb") as file:
        for position, part in enumerate(iter(partial(file.read, _PART_BYTES), b"")):
            SharedGraphPart.objects.create(graph=shared, position=position, content=zlib.compress(part, 1))


def fetch(folder: Path) -> str | None:
    """See that the folder has the cluster's graph file, and return its manifest. Call it for one folder at a time."""
    while shared := SharedGraph.objects.first():
        if (folder / shared.file).exists() or _download(shared, folder):
            return shared.manifest_json
    return None


def _download(shared: SharedGraph, folder: Path) -> bool:
    """Return False if another graph has taken this one's place meanwhile."""
    # The newest file stays, for an engine that has been told of it but has not opened it yet.
    for old in sorted(folder.glob("*.graph"), key=lambda file: file.stat().st_mtime_ns)[:-1]:
        old.unlink()
    draft = folder / "draft"
    try:
        with draft.open("wb") as file:
            while file.tell() < shared.size:
                part = SharedGraphPart.objects.filter(graph=shared, position=file.tell() // _PART_BYTES).first()
                if part is None:
                    if SharedGraph.objects.filter(pk=shared.pk).exists():
                        raise OSError("the database lacks a part of it, so import it again")
                    return False
                file.write(zlib.decompress(part.content))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(folder / shared.file)
    finally:
        draft.unlink(missing_ok=True)
    return True
