"""The configuration as one file: seeding it, all or nothing, and exporting it, for the commands and over REST."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path as FilePath
from typing import Annotated, Any, Literal

from django.conf import settings
from django.urls import path as route
from django.utils.text import slugify
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from seizu.accounts.access import GuardedView, held_by
from seizu.accounts.audit import audit
from seizu.accounts.roles import require
from seizu.core.editing import is_same
from seizu.core.errors import Forbidden, Problem
from seizu.core.storable import Json, storable
from seizu.core.text import choose_among
from seizu.resources import changes
from seizu.resources.models import Managed
from seizu.resources.registry import AnyResource, Attachment, Beside, Who, resources
from seizu.resources.spec import Fault, Path, Spec, dotted, faults_of, parse
from seizu.resources.yamltext import MAX_CHARS, from_named_yaml, line_of, to_yaml

_SEEDED = "Seeded from"


def sections_in(file: str, text: str) -> Json:
    document = from_named_yaml(file, text)
    if document is None:
        raise Problem(f"{file} is empty. `seizu export` prints a file to start from.")
    if not isinstance(document, dict):
        raise Problem(f"{file}, line 1: Expected sections, such as `toolsets:`. `seizu export` prints an example.")
    return document


def attachments_of(document: Json, folder: FilePath) -> Json:
    """Pack what a file's entries name beside it, for a server. That never looks on its own disk."""
    attached: dict[str, Attachment] = {}
    for resource in resources():
        section = document.get(resource.name)
        entries = section.values() if isinstance(section, dict) else section if isinstance(section, list) else ()
        for entry in entries:
            if isinstance(entry, dict):
                attached |= resource.attachments(storable(entry), folder)
    return {name: attachment.model_dump() for name, attachment in attached.items()}


def seed(who: Who, file: str, document: Json, beside: Beside, *, dry_run: bool) -> Json:
    seeding = _Seeding(who, file, document, beside)
    with changes.rehearsal() if dry_run else changes.changing():
        seeding.run()
    entries = [{"effect": effect, "what": what} for effect, what in seeding.effects]
    return {"entries": entries, "warnings": seeding.warnings}


class _Seeding:
    def __init__(self, who: Who, file: str, document: Json, beside: Beside) -> None:
        self._who, self._file, self._document, self._beside = who, file, document, beside
        self._seeded: dict[str, dict[str, Any]] = defaultdict(dict)
        self.effects: list[tuple[str, str]] = []
        """`create`, `update` or `unchanged` for each entry, with words that name it."""
        self.warnings: list[str] = []
        self._late: list[tuple[AnyResource, str, Json, int]] = []
        """The entries that have `late_keys`, each with its key and its place among the effects."""

    def run(self) -> None:
        known = [name for each in resources() for name in (each.name, *each.older_sections, *each.other_sections)]
        for name in self._document:
            if name not in known:
                self._warn((name,), f"Skipped, because Seizu does not read this section. {choose_among(name, known)}")
        for resource in resources():
            for section in (resource.name, *resource.older_sections):
                self._apply_section(resource, section)
        for late in self._late:
            self._apply_late(*late)
        for resource in resources():
            self._apply_other_sections(resource)

    def _apply_section(self, resource: AnyResource, section: str) -> None:
        entries = self._document.get(section) or {}
        if isinstance(entries, list) and not resource.chosen_ids:
            entries = dict(enumerate(entries))
        with self._faults_under(lambda path: (section, *path)):
            if not isinstance(entries, dict):
                raise Fault(f"Must be a map from a key to each {resource.label}.")
            for key, entry in entries.items():
                if not isinstance(entry, dict):
                    raise Fault(f"Must be a map of the {resource.label}'s fields.", key)
            entries = {key: storable(entry) for key, entry in entries.items()}
            keys = resource.in_seed_order(entries)
        for key in keys:
            self._apply(resource, section, key, entries[key])

    def _apply(self, resource: AnyResource, section: str, key: str, entry: Json) -> None:
        def in_file(path: Path) -> Path:
            return (section, key) if path == (resource.id_field,) else (section, key, *resource.path_in_file(path))

        if late := {name: entry.pop(name) for name in resource.late_keys if name in entry}:
            self._late.append((resource, key, late, len(self.effects)))
        with self._faults_under(in_file):
            if section != resource.name:
                entry = resource.from_older_section(key, entry)
            entry = resource.with_files(key, entry, self._beside)
            comment = f"{_SEEDED} {FilePath(self._file).name[:200]}."
            fields = {"comment": comment} | resource.from_file(entry, self._seeded)
            if stored := resource.match(storable(key), fields):
                for other_key, other in self._seeded[section].items():
                    if other.pk == stored.pk:
                        raise Fault(f"{dotted((section, other_key))} has this name too. Rename one.", "name")
                before = resource.read(stored)
                row = changes.replace(resource, self._who, stored.pk, fields)
                effect = "unchanged" if is_same(resource.read(row), before) else "update"
                if row.version != stored.version and stored.updated_by and not _was_seeded(stored):
                    replaced = f"This replaces version {stored.version}, which {stored.updated_by.username} saved."
                    self._warn((section, key), f"{replaced} That version can be restored.")
            else:
                chosen_id = {resource.id_field: key} if resource.chosen_ids else {}
                row, effect = changes.create(resource, self._who, fields | chosen_id), "create"
        self._seeded[section][key] = row
        self.effects.append((effect, f"{resource.label} {row.name}"))
        if effect != "unchanged":
            for warning in resource.warnings(row):
                self._warn((section, key), warning)

    def _apply_late(self, resource: AnyResource, key: str, late: Json, place: int) -> None:
        row = self._seeded[resource.name][key]
        with self._faults_under(lambda path: (resource.name, key, *resource.path_in_file(path))):
            updated = changes.update(resource, self._who, row.pk, resource.late_fields(late, self._seeded))
        effect, what = self.effects[place]
        if effect == "unchanged" and resource.read(updated) != resource.read(row):
            self.effects[place] = "update", what

    def _apply_other_sections(self, resource: AnyResource) -> None:
        if given := [name for name in resource.other_sections if name in self._document]:
            before = _state_of(resource)
            with self._faults_under(lambda path: path or (given[0],)):
                resource.after_seeding(self._who, self._document, self._seeded)
            effect = "unchanged" if _state_of(resource) == before else "update"
            self.effects.append((effect, ", ".join(given)))

    @contextmanager
    def _faults_under(self, in_file: Callable[[Path], Path]) -> Iterator[None]:
        try:
            yield
        except (Fault, Problem) as error:
            lines = (self._at(in_file(fault.path), fault.message) for fault in faults_of(error))
            raise (Forbidden if isinstance(error, Forbidden) else Problem)("\n".join(lines)) from None

    def _warn(self, path: Path, message: str) -> None:
        self.warnings.append(self._at(path, message))

    def _at(self, path: Path, message: str) -> str:
        return f"{self._file}, line {line_of(self._document, path)}: {dotted(path)}: {message}"


def _was_seeded(row: Managed) -> bool:
    return row.records().filter(version=row.version, history_change_reason__startswith=_SEEDED).exists()


def _state_of(resource: AnyResource) -> dict[str, Json]:
    return {row.pk: resource.read(row) | resource.facts(row) for row in resource.exported()}


def export(who: Who) -> Json:
    for resource in resources():
        require(who.held, resource.permission("read"))
        if resource.exported().exclude(pk__in=resource.visible(who)).exists():
            raise Forbidden(f"An export would hold {resource.plural_label} that your role does not see.")
    warnings = [warning for resource in resources() for warning in resource.export_warnings()]
    return {"yaml": to_yaml(_document()), "warnings": warnings}


@changes.changing()  # So that no change falls between two sections.
def _document() -> Json:
    rows = {resource: resource.in_export_order() for resource in resources()}
    keys = {resource.name: _keys(resource, found) for resource, found in rows.items()}
    document: Json = {}
    for resource, found in rows.items():
        document |= resource.other_exports(keys)
        for row in found:
            entry = resource.to_file(resource.without_defaults(resource.read(row)), keys)
            document.setdefault(resource.name, {})[keys[resource.name][row.pk]] = entry
    return document


def _keys(resource: AnyResource, rows: list[Managed]) -> dict[str, str]:
    """Make each row a key from its name, since generated ids differ between installs."""
    ids: dict[str, str] = {}
    for row in rows:
        stem = row.pk if resource.chosen_ids else slugify(row.name) or resource.noun
        candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        ids[next(key for key in candidates if key not in ids)] = row.pk
    return {row_id: key for key, row_id in ids.items()}


class SeedFile(Spec):
    yaml: Annotated[str, Field(max_length=MAX_CHARS)]
    """The file's text."""
    name: Annotated[str, Field(max_length=4096)] = "config.yaml"
    """What to call the file in messages and in the list of versions."""
    packages: dict[str, Attachment] = {}
    """By each plugin's `source`, its files."""
    dry_run: bool = False


class SeededEntry(BaseModel, defer_build=True):
    effect: Literal["create", "update", "unchanged"]
    what: str


class Seeded(BaseModel, defer_build=True):
    entries: list[SeededEntry]
    warnings: list[str]


class Exported(BaseModel, defer_build=True):
    yaml: str
    warnings: list[str]


class SeedView(GuardedView):
    permission = "admin:access"

    @extend_schema(operation_id="seed", request=SeedFile, responses=Seeded)
    def post(self, request: Request) -> Response:
        """Apply a configuration file, all or nothing. Each entry needs the permission to write its resource."""
        sent = parse(SeedFile, request.data, settings.UPLOAD_LIMITS[request.path])
        who, document = Who(self.actor, held_by(request)), sections_in(sent.name, sent.yaml)
        return Response(seed(who, sent.name, document, sent.packages, dry_run=sent.dry_run))


class ExportView(GuardedView):
    permission = "admin:access"

    @extend_schema(operation_id="export", responses=Exported)
    def get(self, request: Request) -> Response:
        """Get the configuration as a file to seed. It needs the permission to read every resource."""
        exported = export(Who(self.actor, held_by(request)))
        audit(self.actor, "configuration.export")
        return Response(exported)


urlpatterns = [route("seed", SeedView.as_view()), route("export", ExportView.as_view())]
