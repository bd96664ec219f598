"""The REST routes of scheduled chats, of a scheduled query's runs and findings, and of a workflow's runs."""

from datetime import datetime
from typing import Annotated, Any, Self

import orjson
from django.db.models import QuerySet
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, StringConstraints, model_validator
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chat.runs import Run
from chat.schedules import triggers
from chat.schedules.chats import SCHEDULED_CHATS, check_not_in_minutes, check_owner
from chat.schedules.models import Trigger
from chat.schedules.queries import SCHEDULED_QUERIES
from chat.schedules.runs import Schedules
from chat.schedules.triggers import Schedule, WatchedScan
from chat.schedules.workflows import WORKFLOWS
from seizu.accounts.access import GuardedView
from seizu.core.errors import NotFound
from seizu.core.ids import could_be_id
from seizu.core.rest import PageQuery, Pagination
from seizu.core.storable import Json
from seizu.findings.models import Sighting
from seizu.resources.api import ResourceView, routes
from seizu.resources.spec import Spec, parse

_CHAT_RUNS_A_PAGE = 50
_MOST_SUGGESTED = 2000


# Scheduled chats


class RunRequest(Spec):
    idempotency_key: Annotated[str, StringConstraints(min_length=8, max_length=64)] = ""
    """A key that has been used answers with its run."""


class PreviewRequest(Spec):
    schedule: Schedule
    scheduled_chat_id: str = ""
    """Of the one that is being edited, since an interval counts from its last run."""

    @model_validator(mode="after")
    def _suits_a_chat(self) -> Self:
        check_not_in_minutes(self.schedule)
        return self


class SchedulePreview(BaseModel, defer_build=True):
    next_runs: list[datetime]
    warnings: list[str]


class ScanList(BaseModel, defer_build=True):
    scans: list[WatchedScan]


class ScheduledRun(BaseModel, defer_build=True):
    run_id: str
    scheduled_chat_id: str
    thread_id: str | None
    turn_id: str | None
    version: int
    cause: str
    status: str
    stop_reason: str
    error: str
    news: bool | None
    cost_usd: float
    created_at: datetime
    ended_at: datetime | None
    retry_at: datetime | None
    deliveries: list[dict[str, Any]]


class RunList(BaseModel, defer_build=True):
    runs: list[ScheduledRun]
    next_cursor: str | None


class RunSession(ScheduledRun):
    title: str
    origin: str
    updated_at: datetime


class RunSessionList(BaseModel, defer_build=True):
    sessions: list[RunSession]
    next_cursor: str | None


class ChatView(ResourceView):
    resource = SCHEDULED_CHATS


class RunNow(ChatView):
    @extend_schema(operation_id="schedules_run", request=RunRequest, responses={202: ScheduledRun})
    def post(self, request: Request, row_id: str) -> Response:
        """Start a run, even of a paused schedule. While one is under way the answer is that run, or with a new
        `idempotency_key` a `skipped` one. Another user's schedule is 403 `not_owner`."""
        check_owner(self.who, SCHEDULED_CHATS.get(self.who, row_id, "write"))
        run = SCHEDULED_CHATS.run_now(self.actor, row_id, parse(RunRequest, dict(request.data)).idempotency_key)
        return Response(SCHEDULED_CHATS.show_runs([run])[0], 202)


class ChatRuns(ChatView):
    @extend_schema(operation_id="schedules_list_runs", parameters=[PageQuery], responses=RunList)
    def get(self, request: Request, row_id: str) -> Response:
        """List a scheduled chat's runs, newest first."""
        runs = SCHEDULED_CHATS.runs_of(SCHEDULED_CHATS.get(self.who, row_id).pk)
        pages = Pagination("runs", _CHAT_RUNS_A_PAGE)
        return pages.get_paginated_response(SCHEDULED_CHATS.show_runs(pages.paginate_queryset(runs, request)))


class Sessions(ChatView):
    @extend_schema(operation_id="schedules_list_sessions", parameters=[PageQuery], responses=RunSessionList)
    def get(self, request: Request, row_id: str) -> Response:
        """List the runs that have a transcript."""
        runs = SCHEDULED_CHATS.runs_of(SCHEDULED_CHATS.get(self.who, row_id).pk)
        pages = Pagination("sessions", _CHAT_RUNS_A_PAGE)
        page = pages.paginate_queryset(runs.filter(session__retired=False), request)
        sessions = [
            shown | {name: getattr(run.session, name) for name in ("title", "origin", "updated_at")}
            for run, shown in zip(page, SCHEDULED_CHATS.show_runs(page), strict=True)
        ]
        return pages.get_paginated_response(sessions)


class Preview(ChatView):
    @extend_schema(operation_id="schedules_preview", request=PreviewRequest, responses=SchedulePreview)
    def post(self, request: Request) -> Response:
        """Give the next three times of a schedule, and any warnings about it."""
        asked, last_run = parse(PreviewRequest, dict(request.data)), None
        if asked.scheduled_chat_id:
            row = SCHEDULED_CHATS.get(self.who, asked.scheduled_chat_id)
            last_run = Trigger.objects.filter(pk=row.pk).values_list("fired_at", flat=True).first()
        next_runs = [triggers.first_run(asked.schedule, timezone.now(), last_run)]
        while len(next_runs) < 3:
            next_runs.append(triggers.next_after(asked.schedule, next_runs[-1]))
        return Response({"next_runs": next_runs, "warnings": triggers.warnings_about(asked.schedule)})


class Scans(GuardedView):
    permission = "query:execute"

    @extend_schema(operation_id="schedules_list_scans", responses=ScanList)
    def get(self, request: Request) -> Response:
        """List up to 2,000 scans that the graph has, for `watch_scans`. It needs `query:execute`."""
        return Response({"scans": triggers.watchable_scans()[:_MOST_SUGGESTED]})


# Scheduled queries


class FindingsQuery(PageQuery):
    status = serializers.ChoiceField(["open", "resolved"], default="open")


class QueryRun(BaseModel, defer_build=True):
    run_id: str
    status: str
    cause: str
    version: int | None
    ran_as: str
    created_at: datetime
    ended_at: datetime | None
    retry_at: datetime | None
    row_count: int | None
    new: int | None
    resolved: int | None
    total: int | None
    error: str
    notes: list[str]
    summary: str
    thread_id: str | None
    deliveries: list[Json]


class QueryRunWithTables(QueryRun):
    tables: list[Json]


class QueryRunList(BaseModel, defer_build=True):
    runs: list[QueryRun]
    next_cursor: str | None


class QueryFinding(BaseModel, defer_build=True):
    key: str
    row: Json
    first_seen_at: datetime
    resolved_at: datetime | None


class QueryFindingList(BaseModel, defer_build=True):
    findings: list[QueryFinding]
    next_cursor: str | None


class QueryResultsView(ResourceView):
    """Runs and findings hold the graph's data, so the right to read the query is not enough."""

    resource = SCHEDULED_QUERIES

    def required_permission(self) -> str:
        return "query:execute"

    def query_id(self, row_id: str) -> str:
        return SCHEDULED_QUERIES.get(self.who, row_id, "write").pk


class QueryRuns(QueryResultsView):
    @extend_schema(operation_id="scheduled_queries_runs", parameters=[PageQuery], responses=QueryRunList)
    def get(self, request: Request, row_id: str) -> Response:
        """List a scheduled query's runs, newest first. It needs the permissions to write the query."""
        pages, runs = Pagination("runs"), SCHEDULED_QUERIES.runs_of(self.query_id(row_id))
        return pages.get_paginated_response(SCHEDULED_QUERIES.show_runs(pages.paginate_queryset(runs, request)))


class OneQueryRun(QueryResultsView):
    @extend_schema(operation_id="scheduled_queries_get_run", responses=QueryRunWithTables)
    def get(self, request: Request, row_id: str, run_id: str) -> Response:
        """Give a run with `tables`, the rows that its actions got."""
        return _with_tables(SCHEDULED_QUERIES, SCHEDULED_QUERIES.runs_of(self.query_id(row_id)), run_id)


class Findings(QueryResultsView):
    @extend_schema(operation_id="scheduled_queries_findings", parameters=[FindingsQuery], responses=QueryFindingList)
    def get(self, request: Request, row_id: str) -> Response:
        """List the query's open or resolved findings, each with its `key`, `row` and times."""
        found = Sighting.objects.filter(source_id=self.query_id(row_id)).order_by("-pk")
        found = found.filter(resolved_at__isnull=FindingsQuery.read(request.query_params)["status"] == "open")
        pages = Pagination("findings")
        shown = [
            {
                "key": it.key,
                "row": orjson.loads(it.row_json),
                "first_seen_at": it.first_seen_at,
                "resolved_at": it.resolved_at,
            }
            for it in pages.paginate_queryset(found, request)
        ]
        return pages.get_paginated_response(shown)


# Workflows


class ActivityRun(BaseModel, defer_build=True):
    place: str
    type: str
    output: str
    status: str
    row_count: int | None
    error: str
    notes: list[str]
    thread_id: str | None


class WorkflowRun(BaseModel, defer_build=True):
    run_id: str
    status: str
    cause: str
    version: int | None
    ran_as: str
    created_at: datetime
    ended_at: datetime | None
    retry_at: datetime | None
    error: str
    notes: list[str]
    activities: list[ActivityRun]
    deliveries: list[Json]


class WorkflowRunWithTables(WorkflowRun):
    tables: list[Json]


class WorkflowRunList(BaseModel, defer_build=True):
    runs: list[WorkflowRun]
    next_cursor: str | None


class WorkflowRunsView(ResourceView):
    def required_permission(self) -> str:
        return "query:execute"

    def runs(self, row_id: str) -> QuerySet[Run]:
        return WORKFLOWS.runs_of(WORKFLOWS.get(self.who, row_id).pk)


class WorkflowRuns(WorkflowRunsView):
    @extend_schema(operation_id="workflows_runs", parameters=[PageQuery], responses=WorkflowRunList)
    def get(self, request: Request, row_id: str) -> Response:
        """List a workflow's runs, newest first. They hold the graph's data, so it needs `query:execute`."""
        pages = Pagination("runs")
        return pages.get_paginated_response(WORKFLOWS.show_runs(pages.paginate_queryset(self.runs(row_id), request)))


class OneWorkflowRun(WorkflowRunsView):
    @extend_schema(operation_id="workflows_get_run", responses=WorkflowRunWithTables)
    def get(self, request: Request, row_id: str, run_id: str) -> Response:
        """Give a run with `tables`, the first rows of each of its queries."""
        return _with_tables(WORKFLOWS, self.runs(row_id), run_id)


def _with_tables(schedules: Schedules[Any, Any], runs: QuerySet[Run], run_id: str) -> Response:
    if not (run := could_be_id(run_id) and runs.defer(None).filter(pk=run_id).first()):
        raise NotFound(f"This {schedules.label} has no such run. List its runs to find it.")
    return Response(schedules.show_runs([run])[0] | {"tables": orjson.loads(run.tables_json)})


chat_routes = [
    path("schedules/preview", Preview.as_view()),
    path("schedules/scans", Scans.as_view()),
    path("schedules/<str:row_id>/run", RunNow.as_view()),
    path("schedules/<str:row_id>/runs", ChatRuns.as_view()),
    path("schedules/<str:row_id>/sessions", Sessions.as_view()),
    *routes(SCHEDULED_CHATS),
]
query_routes = [
    path("scheduled-queries/<str:row_id>/runs", QueryRuns.as_view()),
    path("scheduled-queries/<str:row_id>/runs/<str:run_id>", OneQueryRun.as_view()),
    path("scheduled-queries/<str:row_id>/findings", Findings.as_view()),
]
workflow_routes = [
    path("workflows/<str:row_id>/runs", WorkflowRuns.as_view()),
    path("workflows/<str:row_id>/runs/<str:run_id>", OneWorkflowRun.as_view()),
]
