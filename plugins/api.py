"""REST routes that list and call tools, all through the gate, and the one that says that a sync has ended."""

from dataclasses import asdict
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from confirmations.api import page_url
from plugins import registry
from plugins.gate import call_tool
from plugins.outcomes import Parked, Refusal, Result
from plugins.tool import Caller, token_session
from seizu.accounts.access import GuardedView, held_by
from seizu.core import runtime
from seizu.core.errors import Problem
from seizu.core.rest import PageQuery, Pagination, Shape, Text
from seizu.core.storable import Json
from seizu.graph.fair_queue import GraphBusy
from seizu.graph.queries import declare_synced


class CypherRequest(Shape):
    query = Text(trim_whitespace=False, help_text="One read-only Cypher statement.")
    params = serializers.DictField(required=False, allow_null=True, help_text="Values for the query's $parameters.")


class QueryResult(Shape):
    columns = serializers.ListField(child=serializers.CharField())
    rows = serializers.ListField(child=serializers.DictField())
    truncated = serializers.BooleanField()
    warnings = serializers.ListField(child=serializers.CharField())
    coverage = serializers.CharField(required=False)


class Validation(Shape):
    valid = serializers.BooleanField()
    errors = serializers.ListField(child=serializers.CharField())  # type: ignore[assignment]
    warnings = serializers.ListField(child=serializers.CharField())


class GraphStatus(Shape):
    settled = serializers.BooleanField()
    as_of = serializers.DateTimeField(allow_null=True)


class ToolShape(Shape):
    name = serializers.CharField()
    description = serializers.CharField()
    input_schema = serializers.DictField()


class ToolList(Shape):
    tools = ToolShape(many=True)
    next_cursor = serializers.CharField(allow_null=True)


class ToolCallRequest(Shape):
    arguments = serializers.DictField(default=dict, help_text="As the tool's `input_schema` describes them.")


class ToolResult(Shape):
    result = serializers.JSONField()


class ParkedCall(Shape):
    confirmation_id = Text()
    url = Text(help_text="The page on which to approve or deny it.")
    summary = Text()
    denied_before = serializers.BooleanField()


class GateView(GuardedView):
    def call(self, name: str, arguments: Json) -> Result | Parked:
        token: Any = self.request.auth
        caller = Caller(self.actor, session_id=token_session(token))
        outcome = runtime.run(call_tool(caller, name, arguments))
        if isinstance(outcome, Refusal):
            headers = GraphBusy.HEADERS if outcome.code == GraphBusy.code else None
            raise Problem(outcome.message, code=outcome.code, status=outcome.status, headers=headers)
        return outcome

    def read(self, name: str, arguments: Json) -> Any:
        outcome = self.call(name, arguments)
        assert isinstance(outcome, Result)
        return outcome.value


def _cypher(request: Request) -> Json:
    return {name: value for name, value in CypherRequest.read(request.data).items() if value is not None}


class QueryView(GateView):
    @extend_schema(request=CypherRequest, responses=QueryResult)
    def post(self, request: Request) -> Response:
        """Run a read-only Cypher query, as the tool `graph__query`. It needs `query:execute`.

        A query that would write is 400 `query_refused`. One that fails is 400 `query_failed` or `query_timeout`, or
        503 `graph_unavailable` or `graph_busy`. An empty result that no warning explains says in `coverage` what the
        graph holds.
        """
        return Response(self.read("graph__query", _cypher(request)))


class ValidateView(GateView):
    @extend_schema(request=CypherRequest, responses=Validation)
    def post(self, request: Request) -> Response:
        """Check a query without running it. It needs `query:validate`. A faulty query is 200, with `valid: false`."""
        return Response(self.read("graph__validate_query", _cypher(request)))


class SyncedView(GuardedView):
    permission = "scheduled_queries:write"

    @extend_schema(operation_id="graph_synced", request=None, responses=GraphStatus)
    def post(self, request: Request) -> Response:
        """Say that a sync has ended, so that scan watches and findings need not wait for quiet.

        It needs `scheduled_queries:write`, and answers once the graph has been surveyed again.
        """
        status = declare_synced(self.actor)
        return Response({"settled": status.is_settled, "as_of": status.as_of_text})


class ToolsView(GuardedView):
    @extend_schema(parameters=[PageQuery], responses=ToolList)
    def get(self, request: Request) -> Response:
        """List the tools that you may call, with their schemas. External servers' tools are only for chat."""
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
            for tool in registry.available(held_by(request), "rest")
        ]
        pages = Pagination("tools")
        return pages.get_paginated_response(pages.paginate_queryset(tools, request))


class ToolCallView(GateView):
    @extend_schema(request=ToolCallRequest, responses={200: ToolResult, 202: ParkedCall})
    def post(self, request: Request, name: str) -> Response:
        """Call a tool. One that needs approval answers 202, and runs once when you repeat the call after approving.

        An unknown tool is 404 `unknown_tool`, and arguments that do not fit are 400 `invalid_arguments`. Asking again
        after denials is 403 `denied`, or 429 `confirmation_denial_limit`. An approval that another call has just spent
        is 409 `already_used`, and a fault in the tool itself is 500 `tool_failed`.
        """
        outcome = self.call(name, ToolCallRequest.read(request.data)["arguments"])
        if isinstance(outcome, Result):
            return Response({"result": outcome.value})
        url = page_url(outcome.confirmation_id, request.build_absolute_uri("/").rstrip("/"))
        return Response(ParkedCall(asdict(outcome) | {"url": url}).data, status=202)


urlpatterns = [
    path("query", QueryView.as_view()),
    path("query/validate", ValidateView.as_view()),
    path("graph/synced", SyncedView.as_view()),
    path("tools", ToolsView.as_view()),
    path("tools/<str:name>/call", ToolCallView.as_view()),
]
