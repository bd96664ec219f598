"""Plugins, and their packages in the database. A package never changes, so what has been read of one can be kept."""

import difflib
import hashlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Literal, get_args

import orjson
from django.db import models

from plugins.skills.archive import BadPackage, Files, Source
from plugins.skills.package import (
    Contents,
    Draft,
    SkillFields,
    own_files,
    read_package,
    skill_fields,
    with_skill,
    without_skill,
)
from plugins.skills.skillfile import Skill, portable_name, text_of
from seizu.core.errors import Conflict, NotFound
from seizu.core.storable import Json
from seizu.resources.models import Limited
from seizu.resources.spec import parse

EditsChoice = Literal["keep", "replace"]
EDITS_CHOICES = get_args(EditsChoice)

_BATCH = 500
_PURGED = "This revision of the plugin has been purged."
_MAX_COMPARED_BYTES = 2**20


class Blob(models.Model):
    """One file's content, stored once however many revisions hold it."""

    sha256 = models.CharField(primary_key=True, max_length=64)
    content = models.BinaryField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.sha256


class Package(models.Model):
    """Its files never change, and it is deleted only by a purge, so that a running turn can go on reading it."""

    digest = models.CharField(primary_key=True, max_length=64)
    contents = models.JSONField()
    files = models.JSONField()
    """The hash of each file, by its path."""
    edits = models.JSONField(default=dict)
    """Each skill written, edited or removed in Seizu, with its fingerprint in the last package that was published."""

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.digest


class Plugin(Limited):
    """Which package is in use, and the operator's choices. Its versions are the plugin's revisions."""

    digest = models.CharField(max_length=64)
    enabled = models.BooleanField(default=True)
    skills_off = models.JSONField(default=list)

    class Meta(Limited.Meta):
        permissions = [("use_plugin", "Can use the plugin's skills")]


def store_package(draft: Draft) -> str:
    if not Package.objects.filter(pk=draft.digest).exists():
        contents = {draft.hashes[path]: content for path, content in draft.files.items()}
        for hashes in _batches(contents):
            known = set(Blob.objects.filter(pk__in=hashes).values_list("pk", flat=True))
            new = [Blob(sha256, contents[sha256]) for sha256 in hashes if sha256 not in known]
            Blob.objects.bulk_create(new, batch_size=50)
        Package.objects.create(digest=draft.digest, contents=draft.contents.model_dump(mode="json"), files=draft.hashes)
    return draft.digest


def discard_packages(digests: Iterable[str]) -> None:
    """Delete these packages, and each file that no other holds."""
    for batch in _batches(digests):
        Package.objects.filter(pk__in=batch).delete()
    held = {sha256 for files in Package.objects.values_list("files", flat=True).iterator() for sha256 in files.values()}
    for batch in _batches(set(Blob.objects.values_list("pk", flat=True)) - held):
        Blob.objects.filter(pk__in=batch).delete()


def _batches(items: Iterable[str]) -> Iterator[list[str]]:
    rest = iter(items)
    while batch := list(islice(rest, _BATCH)):
        yield batch


@lru_cache(maxsize=2048)
def contents_of(digest: str) -> Contents:
    return Contents.model_validate(_column(digest, "contents"))


@lru_cache(maxsize=32)
def hashes_of(digest: str) -> dict[str, str]:
    return dict(sorted(_column(digest, "files").items()))


def _column(digest: str, name: str) -> Json:
    found: Json | None = Package.objects.filter(pk=digest).values_list(name, flat=True).first()
    if found is None:
        raise NotFound(_PURGED)
    return found


def file_of(digest: str, path: str) -> bytes | None:
    sha256 = hashes_of(digest).get(path)
    return _read({path: sha256})[path] if sha256 else None


def files_of(digest: str, folder: str = "") -> Files:
    return _read({path: sha256 for path, sha256 in hashes_of(digest).items() if path.startswith(folder)})


def draft_of(digest: str) -> Draft:
    return Draft(contents_of(digest), files_of(digest))


def _read(hashes: dict[str, str]) -> Files:
    blobs = {blob.pk: blob for batch in _batches(set(hashes.values())) for blob in Blob.objects.filter(pk__in=batch)}
    if not blobs.keys() >= set(hashes.values()):
        raise NotFound(_PURGED)
    return {path: bytes(blobs[sha256].content) for path, sha256 in hashes.items()}


def decode_file(content: bytes) -> str | None:
    """Decode a file, or return None if it is not text."""
    try:
        text = text_of(content)
    except UnicodeError:
        return None
    return None if "\ufffd" in text and b"\0" in content else text


def diff_packages(before: str, after: str) -> Iterator[str]:
    """Yield the lines of a unified diff between two packages, given by digest. `before` is empty for none."""
    old, new = hashes_of(before) if before else {}, hashes_of(after)
    for path in sorted(old.keys() | new.keys()):
        if old.get(path) != new.get(path):
            if path in old and path in new:
                yield f"@@ {path} @@"
            else:
                yield f"@@ {path} ({'new' if path in new else 'removed'}) @@"
            yield from _diff_file(file_of(before, path) if before else None, file_of(after, path))


def _diff_file(*versions: bytes | None) -> list[str]:
    old, new = (decode_file(it or b"") if len(it or b"") <= _MAX_COMPARED_BYTES else None for it in versions)
    if old is None or new is None:
        return [" (Not text, or too large to compare.)"]
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[3:]
    return [" …" if line.startswith("@@") else line for line in lines] or [" (No line differs.)"]


# What becomes of the skills that were edited in Seizu when their package is published again.


class EditedSkills(Conflict):
    code = "edited_skills"
    advice = "Set edits to keep, for Seizu's, or to replace, for the package's."

    def __init__(self, skill_ids: list[str]) -> None:
        self.reason = f"The package changes skills that were also edited in Seizu: {', '.join(skill_ids)}."
        super().__init__(f"{self.reason} {self.advice}")


def edits_of(digest: str) -> dict[str, str]:
    return Package.objects.filter(pk=digest).values_list("edits", flat=True).first() or {}


def edits_note(digest: str) -> str:
    """Return a sentence that names the edited skills, if there are any."""
    edited = ", ".join(sorted(edits_of(digest)))
    return edited and f"What was written, edited or removed in Seizu is kept: {edited}."


def store_edit(draft: Draft, skill_id: str) -> str:
    """Store a package in which a person has changed this skill, and return its digest."""
    edits = {skill_id: ""}
    if digest := _installed_digest(draft):
        edits = {skill_id: _fingerprint(draft_of(digest), skill_id)} | edits_of(digest)
    return _store_with_edits(draft, {each: base for each, base in edits.items() if _fingerprint(draft, each) != base})


def store_upload(upload: Draft, choice: EditsChoice | None = None) -> str:
    """Store a package with the installed one's edits carried over, and return its digest.

    Where the package has changed an edited skill too, there must be a choice. `replace` carries nothing over.
    """
    if choice == "replace":
        return _store_with_edits(upload, {})
    digest = _installed_digest(upload)
    if not digest or digest == upload.digest or not (edits := edits_of(digest)):
        return store_package(upload)
    installed = draft_of(digest)
    theirs = {skill_id: _fingerprint(upload, skill_id) for skill_id in sorted(edits)}
    kept = {skill_id: mark for skill_id, mark in theirs.items() if mark != _fingerprint(installed, skill_id)}
    if choice is None and (clashes := [skill_id for skill_id, mark in kept.items() if mark != edits[skill_id]]):
        raise EditedSkills(clashes)
    for skill_id in kept:
        upload = _with_edit(upload, installed, skill_id)
    return _store_with_edits(upload, kept)


def _store_with_edits(draft: Draft, edits: dict[str, str]) -> str:
    Package.objects.filter(pk=store_package(draft)).update(edits=edits)
    return draft.digest


def _installed_digest(draft: Draft) -> str | None:
    return Plugin.objects.filter(pk=draft.contents.id).values_list("digest", flat=True).first()


def _fingerprint(package: Draft, skill_id: str) -> str:
    """Return a hash of what the form can edit, or nothing for a skill that is not there."""
    if not (skill := package.contents.skills.get(skill_id)):
        return ""
    fields = skill_fields(skill, package.files[skill.path])
    return hashlib.sha256(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)).hexdigest()


def _with_edit(upload: Draft, installed: Draft, skill_id: str) -> Draft:
    name, skills = upload.contents.name, upload.contents.skills
    mine, theirs = installed.contents.skills.get(skill_id), skills.get(skill_id)
    if mine is None:
        files = without_skill(upload.files, skills[skill_id], upload.contents)
    else:
        path = theirs.path if theirs else f"skills/{portable_name(mine.name)}/SKILL.md"
        files = upload.files if theirs else _moved(installed, mine, path) | upload.files
        fields = parse(SkillFields, skill_fields(mine, installed.files[mine.path]))
        if not theirs and path in upload.files:
            raise BadPackage(f"{path} would overwrite {skill_id}, which was edited in Seizu. Set edits to replace.")
        files = with_skill(files, name, mine.name, path, fields)
    return read_package(Source(name, files), name)


def _moved(package: Draft, skill: Skill, path: str) -> Files:
    """Return a skill's own files, as they lie once its SKILL.md is at this path."""
    own = own_files(package.files, skill, package.contents)
    folder = path.removesuffix("SKILL.md")
    return {path if it == skill.path else folder + it.removeprefix(skill.folder): package.files[it] for it in own}
