"""The table of routes, the views that belong to no one feature, and what completes the OpenAPI document."""

import sys
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.plumbing import get_lib_doc_excludes
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework import serializers
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from chat.schedules import deliveries
from chat.schedules.api import chat_routes, query_routes, workflow_routes
from chat.schedules.chats import SCHEDULED_CHATS
from confirmations import api as confirmation_views
from plugins.external import api as connection_views
from seizu.accounts.access import GuardedView
from seizu.config import config
from seizu.console import views as console_views
from seizu.core.db import OUTAGE
from seizu.core.errors import NotFound, Problem, database_unavailable
from seizu.core.rest import Shape, problem_response
from seizu.core.storable import Json
from seizu.home import home, overview
from seizu.reports import editor as report_editor
from seizu.reports import views as report_views
from seizu.resources.api import all_routes
from seizu.resources.registry import resources

_TEXT = {"type": "string"}
_TOKEN: list[Json] = [{"token": []}]
_TOKEN_OR_COOKIE: list[Json] = [*_TOKEN, {"cookieAuth": []}]


class Features(Shape):
    chat = serializers.BooleanField()
    chat_schedules = serializers.BooleanField()


class ServerConfig(Shape):
    features = Features()


class ConfigView(APIView):
    authentication_classes = ()
    permission_classes = ()

    @extend_schema(responses=ServerConfig)
    def get(self, request: Request) -> Response:
        """Say which features are on. It needs no sign-in."""
        return Response({"features": {"chat": config.CHAT_ENABLED, "chat_schedules": SCHEDULED_CHATS.is_on()}})


def add_slash(request: HttpRequest, route: str) -> HttpResponse:
    return redirect(request.get_full_path(force_append_slash=True))


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    hint = " Routes have no trailing slash." if request.path.endswith("/") else ""
    return problem_response(NotFound(f"There is no such route.{hint}"))


def server_error(request: HttpRequest) -> HttpResponse:
    if not request.path.startswith("/api/"):
        return defaults.server_error(request)
    broken = Problem("Seizu hit an internal error, which is in the server's log.", code="internal_error", status=500)
    return problem_response(database_unavailable() if isinstance(sys.exception(), OUTAGE) else broken)


api: list[URLPattern | URLResolver] = [
    path("", include("chat.web.api")),  # First, because every turn looks it up.
    path("config", ConfigView.as_view()),
    path("schema", SpectacularJSONAPIView.as_view(permission_classes=[IsAuthenticated])),
    path("", include("plugins.api")),
    path("", include("plugins.skills.api")),
    path("", include("plugins.knowledge.resource")),
    path("", include("confirmations.api")),
    path("", include(console_views.api)),
    path("", include(report_editor.api)),
    path("", include(report_views.api)),
    path("", include("seizu.findings.api")),
    path("", include("profiles.choice")),
    path("", include(query_routes)),
    path("", include(workflow_routes)),
    path("", include(deliveries.api)),
    path("", include("seizu.resources.seeding")),
    path("", include(all_routes())),
]
pages: list[URLPattern | URLResolver] = [
    path("overview", overview, name="overview"),
    path("", include(confirmation_views.pages)),
    path("", include(console_views.pages)),
    path("", include(report_editor.pages)),
    path("", include(report_views.pages)),
    path("", include(deliveries.pages)),
    path("", include("seizu.findings.pages")),
    path("", include("seizu.explore.pages")),
]
if config.CHAT_ENABLED:
    api.append(path("", include("plugins.external.api")))
    pages.append(path("", include("chat.web.pages")))
    pages.append(path("", include(connection_views.pages)))
if SCHEDULED_CHATS.is_on():
    api.append(path("chat/", include(chat_routes)))
    pages.append(path("", include("chat.schedules.pages")))

urlpatterns = [
    path("", home, name="home"),
    path("api/v1/", include(api)),
    re_path("^api/", no_such_route),
    re_path("^app/?$", home),
    path("app/", include(pages)),
    path("accounts/", include("seizu.accounts.pages")),
    path("", include("seizu.accounts.oauth")),
    re_path("^(admin|accounts/login)$", add_slash),
    path("admin/", admin.site.urls),
]
handler403 = "seizu.accounts.access.page_refused"
handler500 = server_error


def _object(required: list[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": required}


def _answer(description: str, schema: Json, media_type: str = "application/json") -> Json:
    return {"description": description, "content": {media_type: {"schema": schema}}}


def _operation(name: str, description: str, security: list[Json], responses: Json, **more: Any) -> Json:
    return {"operationId": name, "description": description, "security": security, "responses": responses, **more}


def _error() -> Json:
    code = _TEXT | {"description": "For programs. It stays the same from release to release."}
    message = _TEXT | {"description": "For people. Its wording may change."}
    fields = {"type": "object", "description": "What is wrong with each field, by its name."}
    return _object(["error"], error=_object(["code", "message"], code=code, message=message, fields=fields))


def _probe(name: str, description: str, status: str) -> Json:
    answer = _answer("It does.", _object(["status"], status=_TEXT | {"const": status}))
    return {"get": _operation(name, description, [], {"200": answer}, tags=["health"])}


def _mcp() -> Json:
    description = "MCP over streamable HTTP. It keeps no session, and reports a fault in a message as JSON-RPC does."
    message = _answer("A JSON-RPC message.", {"type": "object"})
    refusal = {"description": "Seizu's error, a JSON-RPC error, or plain text for a wrong `Content-Type`."}
    responses = {"200": message, "202": {"description": "A notification was taken."}, "4XX": refusal}
    return {"post": _operation("mcp", description, _TOKEN, responses, requestBody=message, tags=["mcp"])}


def _stream() -> Json:
    description = "A turn's parts in the AI SDK's UI message stream, from the start or after `Last-Event-ID`."
    event = _object(["id", "data"], id=_TEXT, data=_TEXT)
    events = _answer("Each event holds a part as JSON, and the last `[DONE]`.", event, "text/event-stream")
    parameters = [
        {"in": "path", "name": "turn_id", "schema": _TEXT, "required": True},
        {"in": "header", "name": "Last-Event-ID", "schema": _TEXT},
    ]
    about = {"parameters": parameters, "tags": ["chat"]}
    return {"get": _operation("chat_turns_stream", description, _TOKEN_OR_COOKIE, {"200": events}, **about)}


def _other_paths() -> Json:
    document = {"200": _answer("OpenAPI 3.1.", {"type": "object"})}
    return {
        "/api/v1/healthz": _probe("healthz", "Whether the process serves.", "ok"),
        "/api/v1/readyz": _probe("readyz", "Whether a turn can run. If not, a 503 says what is missing.", "ready"),
        "/api/v1/schema": {"get": _operation("schema", "This document.", _TOKEN_OR_COOKIE, document, tags=["schema"])},
        **({"/api/v1/mcp": _mcp()} if config.MCP_ENABLED else {}),
        **({"/api/v1/chat/turns/{turn_id}/stream": _stream()} if config.CHAT_ENABLED else {}),
    }


def _with_id_named(path: str, operations: Json) -> str:
    """Name the id in a path. The views that resources share say `row_id`, where a client knows a `report_id`."""
    for resource in (*resources(), SCHEDULED_CHATS):
        if f"/{resource.name.replace('_', '-')}/{{row_id}}" in path:
            for operation in operations.values():
                next(each for each in operation["parameters"] if each["name"] == "row_id")["name"] = resource.id_field
            return path.replace("row_id", resource.id_field)
    return path


def complete_schema(result: Json, **_: Any) -> Json:
    """Add to the OpenAPI document the error shape, and the routes that Django does not serve."""
    paths = {_with_id_named(path, operations): operations for path, operations in result["paths"].items()}
    result["paths"] = dict(sorted((paths | _other_paths()).items()))
    result["components"]["schemas"]["Error"] = _error()
    result["components"]["responses"] = {
        "Error": _answer("A refusal or a failure.", {"$ref": "#/components/schemas/Error"})
    }
    for operations in result["paths"].values():
        for operation in operations.values():
            operation["responses"]["default"] = {"$ref": "#/components/responses/Error"}
    return result


def classes_that_describe_no_route() -> list[type]:
    return [*get_lib_doc_excludes(), GuardedView, Shape]  # type: ignore[no-untyped-call]
