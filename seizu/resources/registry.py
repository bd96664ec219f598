"""What a resource is, and the list of them. Changes, versions, REST, the admin, seeding and tools derive from it."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from graphlib import TopologicalSorter
from pathlib import Path as FilePath
from typing import Any, Generic, Self, TypeVar

from django.db.models import Q, QuerySet

from seizu.accounts.audit import OPERATOR, SYSTEM, Actor
from seizu.accounts.roles import PERMISSIONS, permissions_of, require
from seizu.core.errors import NotFound
from seizu.core.ids import could_be_id
from seizu.core.rest import PAGE_SIZE, page_of
from seizu.core.storable import Json, storable_text, to_json
from seizu.resources.models import M, Managed
from seizu.resources.spec import Invalid, Path, S, Spec, as_name, parse
from seizu.resources.yamltext import to_yaml

Seeded = Mapping[str, Mapping[str, Any]]
"""The rows that a file has given so far, by section and key."""
Keys = Mapping[str, Mapping[str, str]]
"""The keys that rows have in an export, by section and id."""


@dataclass(frozen=True)
class Who:
    """An actor, with the permissions that count for this call."""

    actor: Actor
    held: frozenset[str]

    @classmethod
    def of(cls, actor: Actor, cap: frozenset[str] = PERMISSIONS) -> Self:
        return cls(actor, permissions_of(actor.user_id) & cap)

    @property
    def user_id(self) -> int | None:
        """None for the operator, who acts through the command line."""
        return self.actor.user_id


THE_OPERATOR = Who(OPERATOR, PERMISSIONS)
THE_SYSTEM = Who(SYSTEM, PERMISSIONS)


class Attachment(Spec):
    """A folder or an archive that a configuration file names, as it is sent to a server."""

    zip: str = ""
    """Its files as a zip archive, in base64."""
    name: str = ""
    """For a package that does not name itself."""
    warnings: list[str] = []
    error: str = ""
    """Why it could not be read. That counts only if it is needed."""
    exists: bool = True


Beside = FilePath | Mapping[str, Attachment]
"""What lies beside a configuration file: its folder, or what was sent with it."""


class NoArguments(Spec):
    pass


@dataclass(frozen=True)
class Action:
    """Something more that can be done to a row. It becomes `POST /things/{id}/NAME` and the tool `things__NAME`."""

    name: str
    description: str
    run: Callable[[Who, Any, Any], Managed]
    """Takes the row and the parsed arguments, writes through `changes`, and returns the row to show.

    Its tool runs it once beforehand in a transaction that is taken back, so it may change only the database.
    """
    says: Callable[[Any, Any], str] | None = None
    """For the row and the arguments, the sentence that a person approves."""
    arguments: type[Spec] = NoArguments
    status: int = 200


class Resource(Generic[M, S]):
    """A kind of versioned configuration, such as reports. Subclass it, and `register` an instance."""

    name: str
    """The plural, such as `model_profiles`: it names the permissions, route, section of a file and tools."""
    noun: str
    """The singular, such as `model_profile`."""
    about: str
    """What they are, in a few words for the model that follow "List things:"."""
    model: type[M]
    spec: type[S]
    listed: Sequence[str] = ("name",)
    """The fields that a list shows."""
    fact_types: Mapping[str, Any] = {}
    """The type of each of `facts`, for OpenAPI."""
    state: Sequence[str] = ()
    """Fields outside the versions. A restore leaves them alone, and so does a replacement that omits them."""
    audited: Sequence[str] = ()
    """Fields besides `state` whose new values the audit row holds."""
    unique_names = True
    chosen_ids = False
    """Whether the creator gives the id. A file's key is then the id; otherwise entries are matched by name."""
    actions: Sequence[Action] = ()
    has_routes = True
    has_tools = True
    update_tool = "update"
    unasked_because = ""
    """Why what `creates_unasked` allows needs no confirmation."""
    seed_after: Sequence[str] = ()
    """Resources that this one refers to."""
    older_sections: Sequence[str] = ()
    """Top-level keys of a file whose entries `from_older_section` rewrites as this resource's."""
    late_keys: Sequence[str] = ()
    """Keys of an entry that refer to what is seeded after it. `late_fields` reads them at the end."""
    other_sections: Sequence[str] = ()
    """Top-level keys of a file that `after_seeding` reads and `other_exports` writes."""

    @property
    def id_field(self) -> str:
        return f"{self.noun}_id"

    @property
    def label(self) -> str:
        return self.noun.replace("_", " ")

    @property
    def plural_label(self) -> str:
        return self.name.replace("_", " ")

    # Who may do what.

    def permission(self, verb: str) -> str:
        """Name the permission to `read`, `write` or `delete` any row."""
        return f"{self.name}:{verb}"

    def visible(self, who: Who) -> QuerySet[M]:
        """Select the rows that someone sees. Any other is not found, for reading and changing alike."""
        return self.model._default_manager.all()

    def visible_versions(self, who: Who, row: M) -> Q:
        """Select the versions of a visible row that can be listed, read and restored."""
        return Q()

    def check(self, who: Who, row: M, spec: S) -> None:
        """Refuse or complete what is about to be saved. The row is as it was; a new one has `version` 0."""

    def before_delete(self, who: Who, row: M) -> None:
        """Refuse a deletion, or clear the way for it."""

    def deleted_with(self, row: M) -> list[str]:
        """Name what deleting the row also deletes, for the person who is asked to confirm that."""
        return []

    def creates_unasked(self, fields: Json) -> bool:
        """Say whether the `create` tool runs without a confirmation for these arguments."""
        return False

    def consequence(self, row: M) -> str:
        """Add a sentence for the person who is asked to approve creating this row."""
        return ""

    def standing(self, row: M) -> str:
        """Add a sentence for the person who is asked to approve changing or deleting this row."""
        return ""

    # Between the fields and the row. By default each field is the column of the same name.

    def read(self, row: M) -> Json:
        return {name: getattr(row, name) for name in self.spec.model_fields}

    def write(self, row: M, fields: Json) -> None:
        for name, value in fields.items():
            setattr(row, name, value)

    def after_save(self, who: Who, row: M, spec: S) -> None:
        """Write what lies outside the row, in the same transaction."""

    def facts(self, row: M) -> Json:
        """Return what is shown beside the fields, and cannot be set."""
        return {}

    def listed_facts(self, rows: Sequence[M]) -> list[Json]:
        """Return the `listed` facts of a page of rows, for a resource that can fetch them together."""
        return [self.facts(row) for row in rows]

    # Between the fields and an entry of a configuration file.

    def in_seed_order(self, entries: Mapping[str, Json]) -> list[str]:
        return list(entries)

    def from_older_section(self, key: str, entry: Json) -> Json:
        return entry

    def with_files(self, key: str, entry: Json, beside: Beside) -> Json:
        """Read in the files that an entry names."""
        return entry

    def attachments(self, entry: Json, folder: FilePath) -> dict[str, Attachment]:
        """Pack those files, for a server. `folder` holds the configuration file."""
        return {}

    def from_file(self, entry: Json, seeded: Seeded) -> Json:
        return entry

    def late_fields(self, entry: Json, seeded: Seeded) -> Json:
        return {}

    def path_in_file(self, path: Path) -> Path:
        return path

    def match(self, key: str, fields: Json) -> M | None:
        rows = self.exported().order_by("pk")
        return rows.filter(**{"pk": key} if self.chosen_ids else {"name": as_name(str(fields.get("name")))}).first()

    def warnings(self, row: M) -> list[str]:
        """List what the operator should know about a row that seeding has just written."""
        return []

    def after_seeding(self, who: Who, document: Json, seeded: Seeded) -> None:
        """Apply `other_sections`. A fault's path starts at the top of the file."""

    def exported(self) -> QuerySet[M]:
        return self.model._default_manager.all()

    def export_warnings(self) -> list[str]:
        """List what an export lacks, for the operator."""
        return []

    def in_export_order(self) -> list[M]:
        return sorted(self.exported(), key=lambda row: (row.name, row.pk))

    def to_file(self, fields: Json, keys: Keys) -> Json:
        return fields

    def other_exports(self, keys: Keys) -> Json:
        return {}

    # Loading rows and versions for someone, and the shapes in which they are shown. These are not for overriding.

    def get(self, who: Who, row_id: str, verb: str = "read") -> M:
        require(who.held, self.permission(verb))
        if could_be_id(row_id) and (row := self.visible(who).filter(pk=row_id).first()):
            return row
        raise NotFound(f"There is no {self.label} with this {self.id_field}. List them to find it.")

    def shown(self, row: M, facts: Json | None = None) -> Json:
        return {
            self.id_field: row.pk,
            **self.read(row),
            **(self.facts(row) if facts is None else facts),
            "version": row.version,
            "created_at": row.created_at.isoformat(),
            "updated_at": row.updated_at.isoformat(),
            "updated_by": row.updated_by and row.updated_by.username,
        }

    def summary(self, row: M, facts: Json | None = None) -> Json:
        whole = self.shown(row, facts)
        return {name: whole[name] for name in (self.id_field, *self.listed, "version", "updated_at")}

    def listing(self, who: Who, limit: int = PAGE_SIZE, cursor: str = "", q: str = "") -> Json:
        require(who.held, self.permission("read"))
        rows = self.visible(who).filter(name__icontains=storable_text(q)).select_related("updated_by").order_by("pk")
        page, next_cursor = page_of(rows, limit, cursor)
        return {self.name: list(map(self.summary, page, self.listed_facts(page))), "next_cursor": next_cursor}

    def etag(self, row: M) -> str:
        """Return a tag that any edit changes. State, such as who sees a report, changes without a new version."""
        fields = self.read(row)
        marks = (hashlib.sha256(to_json(fields[name]).encode()).hexdigest()[:8] for name in self.state)
        return '"{}"'.format("-".join([str(row.version), *marks]))

    def without_defaults(self, fields: Json) -> Json:
        """Return the fields as a person would write them. What today's checks would refuse is given whole."""
        try:
            brief = parse(self.spec, fields).model_dump(mode="json", exclude_defaults=True)
        except Invalid:
            return fields
        return {name: brief.get(name, value) for name, value in fields.items() if name in brief or name in self.state}

    def versioned(self, fields: Json) -> Json:
        return {name: value for name, value in fields.items() if name not in self.state}

    def records(self, who: Who, row: M) -> QuerySet[Any]:
        return row.records().filter(self.visible_versions(who, row))

    def record(self, who: Who, row: M, number: int) -> Any:
        if 0 < number <= row.version and (record := self.records(who, row).filter(version=number).first()):
            return record
        raise NotFound(f"This {self.label} has no such version. Its latest is {row.version}.")

    def version(self, who: Who, row: M, number: int) -> Json:
        record = self.record(who, row, number)
        return {self.id_field: row.pk, **self.versioned(self.read(record.instance)), **_about_version(record)}

    def versions(self, who: Who, row: M, limit: int = PAGE_SIZE, cursor: str = "") -> Json:
        page, next_cursor = page_of(self.records(who, row), limit, cursor)
        return {"versions": [_about_version(record) for record in page], "next_cursor": next_cursor}

    def diffs(self, records: QuerySet[Any], limit: int) -> list[Json]:
        """Give each of the newest records with the `lines` of its unified diff from the one before, as YAML."""
        found = list(records[: limit + 1])
        fields = (self.without_defaults(self.versioned(self.read(record.instance))) for record in found)
        texts = [*(to_yaml(each).splitlines() for each in fields), []]
        return [
            {"record": record, "lines": list(unified_diff(texts[index + 1], texts[index], lineterm=""))[2:]}
            for index, record in enumerate(found[:limit])
        ]


def _about_version(record: Any) -> Json:
    return {
        "version": record.version,
        "comment": record.history_change_reason or "",
        "created_at": record.updated_at.isoformat(),
        "created_by": record.history_user and record.history_user.username,
    }


AnyResource = Resource[Any, Any]
R = TypeVar("R", bound=AnyResource)

_resources: dict[str, AnyResource] = {}


def register(resource: R) -> R:
    _resources[resource.name] = resource
    return resource


def resources() -> list[AnyResource]:
    """List every resource, each after those that it refers to."""
    order = TopologicalSorter({name: resource.seed_after for name, resource in sorted(_resources.items())})
    return [_resources[name] for name in order.static_order() if name in _resources]
