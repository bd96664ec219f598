"""The query console's page, the names that it completes, and its history. Queries themselves go to `POST /query`."""

from datetime import datetime
from typing import Annotated

import orjson
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field, StringConstraints
from rest_framework.request import Request
from rest_framework.response import Response

from seizu.accounts.access import GuardedView
from seizu.console.models import history_of, remember
from seizu.core import runtime
from seizu.core.errors import NotFound
from seizu.core.storable import Json
from seizu.graph.queries import graph, is_demo
from seizu.graph.validator import MAX_QUERY_CHARS
from seizu.resources.api import page_for
from seizu.resources.registry import Who
from seizu.resources.spec import Spec, parse

_MOST_BYTES_REMEMBERED = 64 * 1024


@require_safe
@page_for("query:execute")
def console(request: HttpRequest, who: Who) -> HttpResponse:
    return render(request, "console/console.html", {"is_demo": is_demo()})


class GraphName(BaseModel, defer_build=True):
    name: str
    count: int
    properties: dict[str, str] = Field(description="Each one's type.")


class GraphLink(BaseModel, defer_build=True):
    source: list[str]
    type: str
    target: list[str]


class GraphNames(BaseModel, defer_build=True):
    labels: list[GraphName]
    relationship_types: list[GraphName]
    main_labels: list[str] = Field(description="For each kind of node, the most telling of its labels.")
    links: list[GraphLink] = Field(description="The labels that each type of relationship joins.")


class NamesView(GuardedView):
    permission = "query:execute"

    @extend_schema(operation_id="graph_names", responses=GraphNames)
    def get(self, request: Request) -> Response:
        """List the graph's labels and relationship types, and once it has been surveyed their properties."""
        schema = runtime.run(graph().schema())
        survey = schema.survey
        labels = [
            {"name": name, "count": count, "properties": schema.properties(name)}
            for name, count in sorted(survey.labels.items())
        ]
        types = [
            {"name": name, "count": count, "properties": survey.link_properties.get(name, {})}
            for name, count in sorted(survey.relationship_types.items())
        ]
        links = [{"source": link.source, "type": link.type, "target": link.target} for link in survey.links]
        main = sorted({schema.name_of(kind.labels) for kind in survey.kinds if kind.labels} or survey.labels)
        return Response({"labels": labels, "relationship_types": types, "main_labels": main, "links": links})


class QueryToRemember(Spec):
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUERY_CHARS)]
    params: Json = {}


class RememberedQuery(BaseModel, defer_build=True):
    query_id: str
    query: str
    params: Json
    ran_at: datetime


class QueryHistory(BaseModel, defer_build=True):
    queries: list[RememberedQuery]


class HistoryView(GuardedView):
    permission = "query:execute"

    @extend_schema(operation_id="query_history_list", responses=QueryHistory)
    def get(self, request: Request) -> Response:
        """List your last 100 queries of the console, newest first. Nobody else can."""
        queries = [
            {"query_id": it.digest, "query": it.query, "params": orjson.loads(it.params_json), "ran_at": it.ran_at}
            for it in history_of(self.user.pk)
        ]
        return Response({"queries": queries})

    @extend_schema(operation_id="query_history_add", request=QueryToRemember, responses={204: None})
    def post(self, request: Request) -> Response:
        """Put a query, of up to 64 KiB with its parameters, first in your history. It is not run."""
        asked = parse(QueryToRemember, request.data, _MOST_BYTES_REMEMBERED)
        remember(self.user.pk, asked.query, asked.params)
        return Response(status=204)

    @extend_schema(operation_id="query_history_clear", responses={204: None})
    def delete(self, request: Request) -> Response:
        """Empty your history. The audit log keeps its own record of what you ran."""
        history_of(self.user.pk).delete()
        return Response(status=204)


class PastQueryView(GuardedView):
    permission = "query:execute"

    @extend_schema(operation_id="query_history_delete", responses={204: None})
    def delete(self, request: Request, query_id: str) -> Response:
        """Take one query out of your history."""
        if not (query_id.isalnum() and history_of(self.user.pk).filter(digest=query_id).delete()[0]):
            raise NotFound("Your history has no query with this query_id.")
        return Response(status=204)


api = [
    path("graph/names", NamesView.as_view()),
    path("query-history", HistoryView.as_view()),
    path("query-history/<str:query_id>", PastQueryView.as_view()),
]
pages = [path("query-console", console, name="query_console")]
