"""The report editor's page, the reports that it can start from, and the routes that check, run and join its drafts."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from seizu.accounts.roles import require
from seizu.core.errors import NotFound
from seizu.core.storable import Json
from seizu.exposure.answers import EXPOSED_KINDS
from seizu.findings import listing, triage
from seizu.findings.models import Finding
from seizu.graph.rules.models import catalogue
from seizu.reports import drafts
from seizu.reports.models import FINDINGS_SHOWN_AS
from seizu.reports.resource import REPORTS
from seizu.reports.running import QUESTIONS, run_draft
from seizu.reports.views import PanelRows, RunningView, directory
from seizu.resources.api import page_for
from seizu.resources.registry import Who
from seizu.resources.spec import MAX_BYTES, Spec, parse

_FINDINGS_OFFERED = 300


def _panel(kind: str, caption: str, w: int, params: Json | None = None, **fields: Any) -> Json:
    given = {"params": [{"name": name, "value": value} for name, value in params.items()]} if params else {}
    return {"type": kind, "caption": caption, **fields, **given, "w": w}


def _report(name: str, **rows: list[Json]) -> Json:
    return {"name": name, "config": {"rows": [{"name": title, "panels": panels} for title, panels in rows.items()]}}


_STARTERS = [
    {
        "needs": "findings:read",
        "about": "How many there are, how that has changed, the worst, and what to fix first.",
        **_report(
            "Findings overview",
            Standing=[
                _panel("count", "Critical", 4, {"severity": "critical"}, findings="list", threshold=0),
                _panel("count", "High", 4, {"severity": "high"}, findings="list"),
                _panel("count", "With no owner", 4, {"owner": "none"}, findings="list"),
                _panel("time", QUESTIONS["by_day"], 8, findings="by_day"),
                _panel("bar", "By account", 4, findings="by_account"),
            ],
            Work=[
                _panel("table", "Worst first", 6, findings="list"),
                _panel("table", "What to fix first", 6, findings="by_fix"),
            ],
        ),
    },
    {
        "needs": "query:execute",
        "about": "What faces the internet, where that leads, and who is an administrator.",
        **_report(
            "Exposure and access",
            Exposure=[
                _panel("count", "Public buckets", 4, {"kind": "bucket"}, access="exposed", threshold=0),
                _panel("count", "Open to SSH", 4, {"port": 22}, access="exposed", threshold=0),
                _panel("count", QUESTIONS["paths"], 4, access="paths", threshold=0),
                _panel("table", QUESTIONS["exposed"], 6, access="exposed"),
                _panel("table", QUESTIONS["fixes"], 6, access="fixes"),
            ],
            Access=[_panel("table", QUESTIONS["admins"], 12, access="admins")],
        ),
    },
]


def _report_on(finding: Finding) -> Json:
    which = {"key": finding.problem}
    panels = [_panel("table", "The finding and its fix", 12, which, findings="one")]
    if listing.in_full(finding)["paths"]:
        panels.append(_panel("graph", "Its paths", 12, which, findings="one"))
    return {"name": " ".join(finding.title.split())[:150], "config": {"rows": [{"panels": panels}]}}


def _choices(who: Who, named: Finding | None) -> Json:
    """List what the forms offer, so that nobody has to know a name."""
    choices: Json = {"questions": QUESTIONS, "shown_as": FINDINGS_SHOWN_AS, "kinds": EXPOSED_KINDS, "rules": []}
    choices |= {"accounts": [], "owners": [], "findings": []}
    if listing.READ in who.held:
        worst = list(listing.matching(who, listing.Filters())[:_FINDINGS_OFFERED])
        choices["findings"] = [(it.problem, it.title) for it in dict.fromkeys([named, *worst]) if it]
        choices["accounts"] = listing.accounts()
        choices["owners"] = list(triage.possible_owners().values_list("username", flat=True))
    try:
        return choices | {
            "rules": sorted(((it.id, it.name) for it in catalogue().rules.values()), key=lambda it: it[1])
        }
    except NotFound:
        return choices


@require_safe
@page_for("reports:read")
def edit_page(request: HttpRequest, who: Who, report_id: str = "") -> HttpResponse:
    require(who.held, "reports:write")
    report = REPORTS.get(who, report_id, "write") if report_id else None
    finding_id = "" if report else request.GET.get("finding", "")
    finding = listing.finding_of(who, finding_id) if finding_id else None
    opened: Json = _report_on(finding) if finding else {"name": "", "config": {}}
    if report:
        opened = {"id": report.pk, "version": report.version, "name": report.name, "config": report.config}
    editing = {
        "opened": opened,
        "draft_key": report_id or f"new{finding_id}",
        "starters": [starter for starter in _STARTERS if starter["needs"] in who.held],
        "choices": _choices(who, finding),
    }
    return render(request, "reports/edit.html", {"report": report, "editing": editing} | directory(who))


class DraftToCheck(Spec):
    config: Json = {}
    yaml: str | None = None
    """Instead of `config`. It is refused, with its lines, unless it could be saved."""


class CheckedDraft(BaseModel, defer_build=True):
    config: Json
    yaml: str
    fault: str | None = Field(description="What is wrong with its inputs or queries. No panel is checked then.")
    inputs: list[Json]
    panels: list[list[Json]] = Field(description="By row. One that could not be saved has only a `fault`.")


class DraftToRun(Spec):
    config: Json
    inputs: Json = {}
    """Values by input_id."""
    details: bool = False
    input_id: str | None = None
    """List this input's choices instead."""


class DraftSide(Spec):
    name: str
    config: Json


class DraftToJoin(Spec):
    base: DraftSide
    """The report as it was when the edit began."""
    mine: DraftSide
    take_theirs: list[int] = []
    """The clashes, counted from 0, in which the saved report wins."""


class JoinedDraft(BaseModel, defer_build=True):
    joined: DraftSide
    theirs: DraftSide
    version: int
    updated_by: str | None
    changes: list[str]
    clashes: list[Json]


class _DraftView(RunningView):
    def required_permission(self) -> str:
        return "reports:write"


class CheckView(_DraftView):
    @extend_schema(operation_id="reports_check", tags=["reports"], request=DraftToCheck, responses=CheckedDraft)
    def post(self, request: Request) -> Response:
        """Check an unsaved configuration panel by panel, and give it as both JSON and YAML. Nothing is run."""
        asked = parse(DraftToCheck, request.data)
        config = asked.config if asked.yaml is None else drafts.read_yaml(asked.yaml)
        return Response({"config": config, **drafts.examine(config)})


class PreviewView(_DraftView):
    @extend_schema(operation_id="reports_preview", tags=["reports"], request=DraftToRun, responses=PanelRows)
    def post(self, request: Request) -> Response:
        """Run the first panel of an unsaved configuration. It needs the permissions that saving it would."""
        return self.answer(run_draft(self.who, **parse(DraftToRun, request.data).model_dump()))


class JoinView(_DraftView):
    @extend_schema(operation_id="reports_join", tags=["reports"], request=DraftToJoin, responses=JoinedDraft)
    def post(self, request: Request, row_id: str) -> Response:
        """Join an edit with what has been saved since it began. Nothing is saved."""
        report = REPORTS.get(self.who, row_id, "write")
        asked = parse(DraftToJoin, request.data, 2 * MAX_BYTES)
        joining, theirs = drafts.Joining(asked.take_theirs), {"name": report.name, "config": report.config}
        joined = joining.report(asked.base.model_dump(), asked.mine.model_dump(), theirs)
        saved = {"version": report.version, "updated_by": report.updated_by.username if report.updated_by else None}
        outcome = {"changes": joining.changes, "clashes": joining.clashes}
        return Response({"joined": joined, "theirs": theirs, **saved, **outcome})


api = [
    path("reports/check", CheckView.as_view()),
    path("reports/preview", PreviewView.as_view()),
    path("reports/<str:row_id>/join", JoinView.as_view()),
]
pages = [
    path("reports/new", edit_page, name="new_report"),
    path("reports/<str:report_id>/edit", edit_page, name="edit_report"),
]
