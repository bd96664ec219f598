"""The pages of reports, and the routes from which a page gets each panel's rows."""

from collections.abc import Coroutine, Iterator
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from seizu.core import runtime
from seizu.core.errors import Conflict, Forbidden
from seizu.core.rest import Shape, Text
from seizu.core.storable import Json
from seizu.core.text import choose_among
from seizu.graph.backend import Limits
from seizu.graph.fair_queue import Asker, asking
from seizu.graph.queries import is_demo
from seizu.reports.models import Report, Space
from seizu.reports.resource import REPORTS, SPACES
from seizu.reports.running import at_version, configuration_of, drawing_of, run_options, run_panel
from seizu.resources.api import ResourceView, page_for
from seizu.resources.registry import Who
from seizu.resources.spec import Fault, Invalid

_VERSIONS_SHOWN = 50

_page = page_for("reports:read")


def directory(who: Who) -> Json:
    """Group every report that the user sees: the pinned ones, then by space."""
    reports = sorted(REPORTS.visible(who).defer("config"), key=lambda report: report.name.casefold())
    spaces = list(Space.objects.order_by("name")) if "spaces:read" in who.held else []
    filed: dict[str | None, list[Report]] = {space.pk: [] for space in spaces}
    loose: list[Report] = []
    for report in reports:
        filed.get(report.space_id, loose).append(report)
    groups: list[Json] = [
        {"name": "Pinned", "reports": [report for report in reports if report.pinned]},
        *(group for space in spaces for group in _groups_in(space, filed[space.pk])),
        {"name": "Published", "reports": [report for report in loose if report.is_shared and not report.pinned]},
        {"name": "Private", "reports": [report for report in loose if not report.is_shared and not report.pinned]},
    ]
    return {"groups": [group for group in groups if group["reports"] or "space" in group], "spaces": spaces}


def _groups_in(space: Space, reports: list[Report]) -> Iterator[Json]:
    """Give the space's own reports, its overview first, and then those of each sub-space that has any."""
    own = [report for report in reports if not report.subspace_id or report.pk == space.overview_id]
    own.sort(key=lambda report: report.pk != space.overview_id)
    yield {"name": space.name, "space": space, "reports": own, "is_empty": not reports}
    for key, subspace in sorted(space.subspaces.items(), key=lambda pair: pair[1]["name"].casefold()):
        within = [report for report in reports if report.subspace_id == key and report.pk != space.overview_id]
        yield {"name": f"{space.name} / {subspace['name']}", "subspace": subspace, "reports": within}


def _show(request: HttpRequest, who: Who, report: Report, version: int | None = None) -> HttpResponse:
    try:
        shown = at_version(who, report, version)
    except Conflict:
        raise Forbidden("Drawing an earlier version needs the permission query:execute.") from None
    context = {
        "report": report,
        "shown": shown,
        "etag": REPORTS.etag(report),
        "versions": REPORTS.records(who, report).defer("config")[:_VERSIONS_SHOWN],
        "most_versions": _VERSIONS_SHOWN,
        "is_demo": is_demo(),
    }
    try:
        context["drawing"] = drawing_of(configuration_of(shown))
    except Invalid as invalid:  # The rules for queries are settings, and may have narrowed since it was saved.
        context["fault"] = invalid.message
    return render(request, "reports/report.html", context | directory(who))


@require_safe
@_page
def all_reports(request: HttpRequest, who: Who) -> HttpResponse:
    return render(request, "reports/list.html", directory(who))


@require_safe
@_page
def home(request: HttpRequest, who: Who) -> HttpResponse:
    dashboard = REPORTS.visible(who).filter(is_dashboard=True).first()
    return _show(request, who, dashboard) if dashboard else all_reports(request)


@require_safe
@_page
def report_page(request: HttpRequest, who: Who, report_id: str, version: int | None = None) -> HttpResponse:
    return _show(request, who, REPORTS.get(who, report_id), version)


class _RunRequest(Shape):
    version = serializers.IntegerField(
        required=False, allow_null=True, help_text="The version that the caller has before them; by default the latest."
    )

    def validate(self, attrs: Json) -> Json:
        """Refuse a field such as `cypher`, so that nobody takes the rows for their own query's."""
        for name in self.initial_data:
            if name not in self.fields:
                raise Invalid(Fault(f"There is no such field. {choose_among(name, self.fields)}", name))
        return attrs


class OptionsRequest(_RunRequest):
    input_id = Text(trim_whitespace=False)


class PanelRequest(_RunRequest):
    row = serializers.IntegerField(min_value=0, help_text="Counted from 0, as is `panel`.")
    panel = serializers.IntegerField(min_value=0)
    inputs = serializers.DictField(required=False, allow_null=True, help_text="Values by input_id.")
    details = serializers.BooleanField(
        required=False, allow_null=True, help_text="Run the panel's details_cypher instead."
    )


class ReportRows(BaseModel, defer_build=True):
    columns: list[str]
    rows: list[Json]
    truncated: bool
    warnings: list[str]


class PanelRows(ReportRows):
    """A panel with `access` also gives the rest of that tool's answer."""

    not_checked: list[str] = []
    ruled_out: list[Json] = []
    as_of: str | None = None
    total: int | None = None


class RunningView(ResourceView):
    def required_permission(self) -> str:
        return "reports:read"

    def answer(self, running: Coroutine[Any, Any, Json]) -> Response:
        with asking(Asker(self.who.user_id, is_waiting_in_person=True)):
            return Response(runtime.run(running))


class PanelView(RunningView):
    @extend_schema(operation_id="reports_run_panel", tags=["reports"], request=PanelRequest, responses=PanelRows)
    def post(self, request: Request, row_id: str) -> Response:
        """Run a panel's stored query. 400 `wrong_shape` if its rows do not fit the panel's type.

        An earlier `version` needs `query:execute`, and is otherwise 409 `version_conflict`.
        """
        return self.answer(run_panel(self.who, row_id, Limits(), **PanelRequest.read(request.data)))


class OptionsView(RunningView):
    @extend_schema(operation_id="reports_options", tags=["reports"], request=OptionsRequest, responses=ReportRows)
    def post(self, request: Request, row_id: str) -> Response:
        """List the choices of an autocomplete input, up to 5,000."""
        return self.answer(run_options(self.who, row_id, **OptionsRequest.read(request.data)))


class ListedSubspace(BaseModel, defer_build=True):
    subspace_id: str
    name: str
    description: str


class SubspaceList(BaseModel, defer_build=True):
    subspaces: list[ListedSubspace]


class SubspacesView(ResourceView):
    resource = SPACES

    @extend_schema(operation_id="spaces_list_subspaces", tags=["spaces"], responses=SubspaceList)
    def get(self, request: Request, row_id: str) -> Response:
        """List a space's sub-spaces. To change them, set the space's `subspaces`."""
        subspaces = SPACES.get(self.who, row_id).subspaces
        return Response({"subspaces": [{"subspace_id": key, **subspaces[key]} for key in sorted(subspaces)]})


api = [
    path("spaces/<str:row_id>/subspaces", SubspacesView.as_view()),
    path("reports/<str:row_id>/run_panel", PanelView.as_view()),
    path("reports/<str:row_id>/options", OptionsView.as_view()),
]
pages = [
    path("reports", home, name="reports"),
    path("reports/all", all_reports, name="all_reports"),
    path("reports/<str:report_id>", report_page, name="report"),
    path("reports/<str:report_id>/versions/<int:version>", report_page, name="report"),
]
