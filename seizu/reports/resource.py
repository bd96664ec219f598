"""Managing spaces and reports: who sees one, what may be saved, its actions, its form in a file and in the admin."""

import itertools
from collections.abc import Callable
from typing import Annotated, Any

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from pydantic import Field, StringConstraints, field_serializer

from seizu.accounts.roles import require
from seizu.core.errors import Conflict, Forbidden
from seizu.core.ids import could_be_id
from seizu.core.storable import Json
from seizu.core.text import choose_among
from seizu.reports.models import SHARED, Configuration, Report, Space
from seizu.resources import changes
from seizu.resources.admin import ManagedAdmin
from seizu.resources.registry import Action, Keys, Resource, Seeded, Who, register
from seizu.resources.spec import Description, Fault, Name, Path, Spec

_WHO_SEES_IT = "Everyone who can read reports will see it and the results of its queries."
_ONLY_ITS_AUTHOR = "Only its author will see it."


class Subspace(Spec):
    name: Name
    description: Description = ""


class SpaceFields(Spec):
    name: Name
    description: Description = ""
    overview_id: str | None = Field(None, title="Overview")
    """The report of this space that is listed first."""
    subspaces: dict[Name, Subspace] = Field({}, title="Sub-space", max_length=100)
    """Headings under which its reports are listed, by id."""

    @field_serializer("subspaces", mode="wrap")
    def _in_one_order(self, subspaces: dict[str, Subspace], serialize: Any) -> Any:
        """Sort them, since PostgreSQL does not keep the order of keys."""
        return serialize(dict(sorted(subspaces.items())))


class Spaces(Resource[Space, SpaceFields]):
    name, noun = "spaces", "space"
    about = "shared folders of reports."
    model, spec = Space, SpaceFields
    listed = ("name", "description", "report_count")
    fact_types = {"report_count": int}
    state = ("overview_id",)
    late_keys = ("overview",)

    def check(self, who: Who, row: Space, spec: SpaceFields) -> None:
        report_id = spec.overview_id
        if report_id and not (could_be_id(report_id) and Report.objects.filter(pk=report_id, space=row.pk).exists()):
            raise Fault("Must be a report that is filed in this space.", "overview_id")

    def after_save(self, who: Who, row: Space, spec: SpaceFields) -> None:
        """The reports of a sub-space that is removed stay in the space."""
        row.reports.exclude(subspace_id__in=["", *spec.subspaces]).update(subspace_id="")

    def late_fields(self, entry: Json, seeded: Seeded) -> Json:
        key = entry["overview"]
        return {"overview_id": None if key is None else _seeded_id(seeded, "reports", key, "overview")}

    def path_in_file(self, path: Path) -> Path:
        return ("overview",) if path == ("overview_id",) else path

    def to_file(self, fields: Json, keys: Keys) -> Json:
        overview = keys["reports"].get(fields.pop("overview_id"))
        return fields | {"overview": overview} if overview else fields

    def before_delete(self, who: Who, row: Space) -> None:
        if count := row.reports.count():
            held = "a report. Move or delete it" if count == 1 else f"{count} reports. Move or delete them"
            raise Conflict(f"This space holds {held} first.", code="space_not_empty")

    def facts(self, row: Space) -> Json:
        return {"report_count": row.reports.count()}


class ReportFields(Spec):
    name: Name
    config: Configuration = Field(Configuration(), title="Configuration")
    """Its inputs, queries and rows of panels."""
    space_id: str | None = Field(None, title="Space")
    """Filing a report in a space shares it."""
    subspace_id: Annotated[str, StringConstraints(max_length=150)] = Field("", title="Sub-space")
    """The id of one of that space's sub-spaces."""
    published: bool = False
    """Shares it with everyone who can read reports. Otherwise only its author sees it, unless it is in a space."""
    pinned: bool = False
    """Lists it first, for everyone."""
    is_dashboard: bool = Field(False, title="Default dashboard")
    """Shows it at /app/reports, for everyone. It must be shared."""

    @field_serializer("config")
    def _as_written(self, config: Configuration) -> Json:
        return config.model_dump(mode="json", exclude_defaults=True)

    @property
    def is_shared(self) -> bool:
        return self.published or self.space_id is not None


# What can be done to a report besides editing it, and the words in which a person is asked to approve that.


class Cloning(Spec):
    name: Name | None = None


class Publishing(Spec):
    published: bool = True


class Moving(Spec):
    space_id: str | None = None
    """Leave it out to take the report out of its space."""
    subspace_id: str = ""


class Pinning(Spec):
    pinned: bool = True


class SettingDashboard(Spec):
    is_dashboard: bool = True


def _name_of_copy(report: Report, asked: Cloning) -> str:
    stem = f"Copy of {report.name}"[:140].rstrip()
    taken = set(Report.objects.filter(SHARED, name__startswith=stem).values_list("name", flat=True))
    names = (stem if number == 1 else f"{stem} ({number})" for number in itertools.count(1))
    return asked.name or next(name for name in names if name not in taken)


def _says_clone(report: Report, asked: Cloning) -> str:
    where = f"is filed in the space “{report.space}”. {_WHO_SEES_IT}" if report.space else "is private."
    return f"Copy the report “{report}” as “{_name_of_copy(report, asked)}”. The copy {where}"


def _says_publish(report: Report, asked: Publishing) -> str:
    if asked.published:
        return f"Publish the report “{report}”. {_WHO_SEES_IT}"
    after = f"It stays shared through the space “{report.space}”." if report.space else _ONLY_ITS_AUTHOR
    return f"Unpublish the report “{report}”. {after}"


def _says_move(report: Report, asked: Moving) -> str:
    if asked.space_id is None:
        after = "It stays published." if report.published else _ONLY_ITS_AUTHOR
        return f"Take the report “{report}” out of its space. {after}"
    return f"File the report “{report}” in the space “{_space(asked.space_id)}”. {_WHO_SEES_IT}"


def _says_pin(report: Report, asked: Pinning) -> str:
    return f"{'Pin' if asked.pinned else 'Unpin'} the report “{report}”, for everyone who sees it."


def _says_dashboard(report: Report, asked: SettingDashboard) -> str:
    if asked.is_dashboard:
        return f"Make the report “{report}” everyone's default dashboard."
    return f"Stop using the report “{report}” as everyone's default dashboard."


def _clone(who: Who, report: Report, asked: Cloning) -> Report:
    copy = {"name": _name_of_copy(report, asked), "config": report.config}
    copy |= {"space_id": report.space_id, "subspace_id": report.subspace_id}
    return changes.create(REPORTS, who, copy | {"comment": f"Copied from version {report.version} of {report}."})


def _setter(name: str, description: str, says: Callable[[Report, Any], str], arguments: type[Spec]) -> Action:
    """Make an action that sets the fields of its arguments."""

    def run(who: Who, report: Report, asked: Spec) -> Report:
        return changes.update(REPORTS, who, report.pk, asked.model_dump(), verb=name)

    return Action(name, description, run, says, arguments)


class Reports(Resource[Report, ReportFields]):
    name, noun = "reports", "report"
    about = "pages of panels drawn from live queries."
    model, spec = Report, ReportFields
    state = ("space_id", "subspace_id", "published", "pinned", "is_dashboard")
    listed = ("name", *state, "url")
    fact_types = {"url": str}
    unique_names = False  # A clash would give away the name of someone's private report.
    update_tool = "create_version"
    unasked_because = "A new private report changes nothing that exists, and only its author sees it."
    seed_after = ("spaces",)
    other_sections = ("dashboard",)
    actions = (
        Action("clone", "Copy a report, into the same space if it has one.", _clone, _says_clone, Cloning, status=201),
        _setter("publish", "Share a report with every reader, or stop.", _says_publish, Publishing),
        _setter("move", "File a report in a space, which shares it.", _says_move, Moving),
        _setter("pin", "Pin a report to the top of the list, or unpin it.", _says_pin, Pinning),
        _setter("set_dashboard", "Make a shared report the default dashboard.", _says_dashboard, SettingDashboard),
    )

    def visible(self, who: Who) -> QuerySet[Report]:
        return Report.objects.filter(SHARED if who.user_id is None else SHARED | Q(created_by=who.user_id))

    def visible_versions(self, who: Who, row: Report) -> Q:
        """Sharing a report does not share its private drafts."""
        return Q() if row.created_by_id == who.user_id else SHARED

    def check(self, who: Who, row: Report, spec: ReportFields) -> None:
        # Saving a query is running it, since every reader of the report may run it.
        if spec.model_dump(mode="json")["config"] != row.config:
            for permission in spec.config.permissions:
                require(who.held, permission)
        if spec.space_id is not None and not _space(spec.space_id):
            raise Fault("There is no space with this id. List the spaces to find it, or leave it out.", "space_id")
        _check_subspace(row, spec)
        if not spec.is_shared:
            _check_private(who, row, spec)
        elif self.exported().exclude(pk=row.pk).filter(name=spec.name).exists():
            raise changes.NameTaken(Fault("Another shared report has this name. Choose another.", "name"))
        if spec.is_dashboard:
            Report.objects.exclude(pk=row.pk).filter(is_dashboard=True).update(is_dashboard=False)

    def after_save(self, who: Who, row: Report, spec: ReportFields) -> None:
        Space.objects.filter(overview=row).exclude(pk=row.space_id or "").update(overview=None)
        if row.is_shared:  # Sharing makes no version, so the present one is marked as having been shared.
            row.history.filter(version=row.version).update(published=row.published, space_id=row.space_id)

    def creates_unasked(self, fields: Json) -> bool:
        return not any(fields.get(name) for name in self.state)

    def consequence(self, row: Report) -> str:
        return f"It is filed in the space “{row.space}”. {_WHO_SEES_IT}" if row.space else ""

    def standing(self, row: Report) -> str:
        """A private report may have the name of a shared one."""
        if not row.is_shared:
            return ""
        shared = f"It is shared, in the space “{row.space}”." if row.space else "It is published."
        return f"{shared} It is everyone's default dashboard." if row.is_dashboard else shared

    def facts(self, row: Report) -> Json:
        return {"url": row.get_absolute_url()}

    def from_file(self, entry: Json, seeded: Seeded) -> Json:
        fields: Json = {name: entry[name] for name in ("name", "pinned") if name in entry}
        beside = ("name", "pinned", "space", "subspace")
        fields["config"] = {name: value for name, value in entry.items() if name not in beside}
        if "space" in entry or "subspace" in entry:
            fields["subspace_id"] = entry.get("subspace")
        space = entry.get("space")
        if "space" in entry:
            fields["space_id"] = None if space is None else _seeded_id(seeded, "spaces", space, "space")
        if space is None or self.match("", fields) is None:
            fields["published"] = True
        return fields

    def path_in_file(self, path: Path) -> Path:
        if path == ("subspace_id",):
            return ("subspace",)
        return path[1:] if path[:1] == ("config",) else path

    def after_seeding(self, who: Who, document: Json, seeded: Seeded) -> None:
        if document["dashboard"] is not None:
            report_id = _seeded_id(seeded, "reports", document["dashboard"], "dashboard")
            changes.update(self, who, report_id, {"is_dashboard": True}, verb="set_dashboard")

    def exported(self) -> QuerySet[Report]:
        """Private reports stay out, because seeding would publish them."""
        return Report.objects.filter(SHARED)

    def export_warnings(self) -> list[str]:
        count = Report.objects.exclude(SHARED).count()
        return [f"Private reports ({count}) are left out. To keep them, back up the database."] if count else []

    def to_file(self, fields: Json, keys: Keys) -> Json:
        """Seeding keeps a pin or a space that an entry omits, so their absence is written out."""
        entry = {"name": fields["name"], "pinned": fields["pinned"]}
        if keys["spaces"]:
            entry["space"] = keys["spaces"].get(fields["space_id"])
        if fields["subspace_id"]:
            entry["subspace"] = fields["subspace_id"]
        return entry | dict(fields.get("config", {}))

    def other_exports(self, keys: Keys) -> Json:
        dashboard = Report.objects.filter(is_dashboard=True).first()
        return {"dashboard": keys["reports"][dashboard.pk]} if dashboard else {}


def _space(space_id: str) -> Space | None:
    return Space.objects.filter(pk=space_id).first() if could_be_id(space_id) else None


def _check_subspace(row: Report, spec: ReportFields) -> None:
    known = space.subspaces if spec.subspace_id and (space := _space(spec.space_id or "")) else {}
    if spec.subspace_id in ("", *known):
        return
    if spec.subspace_id != row.subspace_id:
        raise Fault(f"Its space has no such sub-space. {choose_among(spec.subspace_id, known)}", "subspace_id")
    spec.subspace_id = ""  # It is leaving the space that has this one.


def _check_private(who: Who, row: Report, spec: ReportFields) -> None:
    if spec.is_dashboard:
        raise Fault("The default dashboard must be published or filed in a space.", "is_dashboard")
    if row.created_by_id is None:  # A seeded report has no author, and nobody would see it again.
        row.created_by_id = who.user_id
    if row.created_by_id != who.user_id and "admin:access" not in who.held:
        raise Forbidden("Only its author or an admin can make a report private.")


def _seeded_id(seeded: Seeded, section: str, key: Any, field: str) -> str:
    ids: dict[str, str] = {str(known): row.pk for known, row in seeded[section].items()}
    if str(key) not in ids:
        raise Fault(f"Must be a key of this file's `{section}`. {choose_among(str(key), ids)}", field)
    return ids[str(key)]


SPACES, REPORTS = register(Spaces()), register(Reports())


@admin.register(Space)
class SpaceAdmin(ManagedAdmin):
    described_by = SPACES

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        reports = obj.reports.order_by("name").values_list("pk", "name") if obj else []
        form.base_fields["overview_id"].widget = forms.Select(choices=[("", "None"), *reports])
        return form


@admin.register(Report)
class ReportAdmin(ManagedAdmin):
    described_by = REPORTS
    as_yaml = ["config"]
    list_display = ["name", "space", "published", "pinned", "is_dashboard", "version", "updated_at", "updated_by"]
    view_on_site = False

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        spaces = Space.objects.order_by("name").values_list("pk", "name")
        form.base_fields["space_id"].widget = forms.Select(choices=[("", "None"), *spaces])
        return form
