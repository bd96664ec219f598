"""The REST routes and pages for a user's connections, each proxy's catalogue, and input requests. None runs a tool."""

from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from confirmations import inputs
from confirmations.api import answering_actor
from confirmations.models import InputRequest
from plugins.external import connecting, connections, proxies
from plugins.external.connections import ProxySession
from plugins.external.models import Connection, State
from plugins.external.proxies import Proxy
from plugins.external.tools import CONNECT_KEY, PERMISSION, WRITE_PERMISSION, ask_server, discover
from seizu.accounts.access import GuardedView, signed_in_user
from seizu.accounts.audit import Actor
from seizu.accounts.roles import permissions_of
from seizu.core import runtime
from seizu.core.rest import PageQuery, Pagination, Shape, Text
from seizu.core.storable import Json
from seizu.resources.api import page_for
from seizu.resources.registry import Who

# What a user is shown


def _all_statuses(user_id: int) -> list[Json]:
    return [_status(session, row) for session, row in connections.last_seen(user_id)]


def _status(session: ProxySession, row: Connection | None) -> Json:
    proxy, has_account = session.proxy, connections.has_tokens(session)
    lacks_account = proxy.auth_mode == "oauth" and not has_account
    row = Connection(state=State.NOT_CONNECTED) if lacks_account else row or Connection(state=State.UNKNOWN)
    may_connect = row.state == State.NOT_CONNECTED or (has_account and row.wanted_scopes)
    link = proxy.link_to_show(row.link)
    server_message = row.server_message if link or not row.link else ""
    if row.state == State.NEEDS_ACTION:
        link = link or proxy.link_to_show(proxy.account_url)
    return {
        "name": proxy.name,
        "description": proxy.description,
        "state": row.state,
        "label": State(row.state).label,
        "message": row.message,
        "server_message": server_message,
        "link": link,
        "checked_at": row.checked_at,
        "has_account": has_account,
        "connect_url": connecting.connect_url(proxy.name) if may_connect else None,
    }


def _check(user_id: int, name: str) -> Json:
    runtime.run(ask_server(connections.session_with(name, user_id), is_check=True))
    (seen,) = connections.last_seen(user_id, [proxies.named(name, user_id)])
    return _status(*seen)


def _catalogue(user_id: int, name: str) -> Json:
    (listing,) = runtime.run(discover(connections.last_seen(user_id, [proxies.named(name, user_id)])))
    proxy, may_write = listing.session.proxy, WRITE_PERMISSION in permissions_of(user_id)
    tools = [
        {
            "name": tool.name,
            "remote_name": tool.remote_name,
            "description": tool.description,
            "input_schema": tool.input_schema,
            "annotations": tool.hints,
            "requires_confirmation": tool.needs_confirmation(proxy),
            "may_call": may_write or tool.only_reads(proxy),
        }
        for tool in listing.tools
    ]
    return {"tools": tools, "error": listing.failure or None}


# REST


class LinkShape(Shape):
    url = Text()
    host = Text()


class ConnectionShape(Shape):
    name = Text()
    description = Text()
    state = serializers.ChoiceField(State.choices)
    message = Text()
    server_message = Text()
    link = LinkShape(allow_null=True)
    checked_at = serializers.DateTimeField(allow_null=True)
    has_account = serializers.BooleanField(help_text="Seizu holds OAuth tokens of yours for it.")
    connect_url = Text(allow_null=True, help_text="The page on which you connect your account, if that is needed.")


class ConnectionList(Shape):
    connections = ConnectionShape(many=True)
    next_cursor = Text(allow_null=True)


class ExternalToolShape(Shape):
    name = Text()
    remote_name = Text()
    description = Text()
    input_schema = serializers.DictField()
    annotations = serializers.DictField()
    requires_confirmation = serializers.BooleanField()
    may_call = serializers.BooleanField(help_text="False if it may change things, and your role may not.")


class Catalogue(Shape):
    tools = ExternalToolShape(many=True)
    error = Text(allow_null=True)


class ElicitationShape(Shape):
    """An input request. The answer's content is never sent back."""

    elicitation_id = Text(source="pk")
    proxy = Text(source="call.asker")
    tool_name = Text(source="call.tool_name")
    mode = serializers.ChoiceField(["form", "url"])
    message = Text()
    requested_schema = serializers.DictField(source="form", allow_null=True)
    link = serializers.SerializerMethodField()
    connect_url = serializers.SerializerMethodField()
    status = serializers.ChoiceField(["pending", "accepted", "declined", "canceled", "expired", "consumed"])
    awaited = serializers.BooleanField(source="call.awaited", help_text="A paused turn has yet to be told the answer.")
    delegated = serializers.BooleanField(source="call.delegated", help_text="A later, identical call uses the answer.")
    thread_id = Text(source="call.session_id")
    turn_id = Text(source="call.turn_id")
    tool_call_id = Text(source="call.call_id")
    created_at = serializers.DateTimeField(source="call.created_at")
    expires_at = serializers.DateTimeField(source="call.expires_at", allow_null=True)

    def get_link(self, request: InputRequest) -> Json | None:
        proxy = self._proxies.get(request.call.asker)
        return proxy.link_to_show(request.url) if proxy and request.status == "pending" else None

    def get_connect_url(self, request: InputRequest) -> str | None:
        """Set if the request is to connect your account. Finishing on that page accepts the request."""
        if request.key != CONNECT_KEY:
            return None
        return connecting.connect_url(request.call.asker, f"/app/chat/{request.call.session_id}")

    @cached_property
    def _proxies(self) -> dict[str, Proxy]:
        """A link is judged by the proxy's account URL as it is now."""
        return {proxy.name: proxy for proxy in proxies.configured()}


class ElicitationResponse(Shape):
    action = serializers.ChoiceField(["accept", "decline", "cancel"])
    content = serializers.DictField(required=False, allow_null=True, help_text="The values, when you accept a form.")


class ChatUsersView(GuardedView):
    permission = "chat:use"


class ConnectionsView(ChatUsersView):
    @extend_schema(parameters=[PageQuery], responses=ConnectionList)
    def get(self, request: Request) -> Response:
        """List the external MCP servers that are open to you, each with what it last answered. None is contacted."""
        paging = Pagination("connections")
        page = paging.paginate_queryset(_all_statuses(self.user.pk), request)
        return paging.get_paginated_response(ConnectionShape(page, many=True).data)


class CheckView(ChatUsersView):
    @extend_schema(request=None, responses=ConnectionShape)
    def post(self, request: Request, name: str) -> Response:
        """List a server's tools afresh, as you, and return the connection's new state. No tool is called."""
        return Response(ConnectionShape(_check(self.user.pk, name)).data)


class DisconnectView(ChatUsersView):
    @extend_schema(request=None, responses=ConnectionShape)
    def post(self, request: Request, name: str) -> Response:
        """Erase your OAuth tokens for a server, and ask it to revoke them."""
        session = connections.session_with(name, self.user.pk)
        connecting.disconnect(Actor.of(self.user, "rest"), session)
        return Response(ConnectionShape(_status(session, None)).data)


class CatalogueView(GuardedView):
    permission = PERMISSION

    @extend_schema(responses=Catalogue)
    def get(self, request: Request, name: str) -> Response:
        """List the tools that a server offers you, and which need confirmation. If it fails, `error` says why."""
        return Response(_catalogue(self.user.pk, name))


class ElicitationView(ChatUsersView):
    @extend_schema(responses=ElicitationShape)
    def get(self, request: Request, elicitation_id: str) -> Response:
        """Get a question that an external server asked you: a form in `requested_schema`, or a `link`."""
        return Response(ElicitationShape(inputs.owned(self.user.pk, elicitation_id)).data)


class ResponseView(ChatUsersView):
    @extend_schema(request=ElicitationResponse, responses=ElicitationShape)
    def post(self, request: Request, elicitation_id: str) -> Response:
        """Answer a server's question. This runs nothing: resume its turn with `resume_elicitation_id`.

        An answer is final. A different one is 409 `elicitation_STATUS`, such as `elicitation_expired`.
        """
        body = ElicitationResponse.read(request.data)
        answered = inputs.respond(answering_actor(request), elicitation_id, body["action"], body.get("content") or {})
        return Response(ElicitationShape(answered).data)


# Pages


@require_safe
@page_for("chat:use")
def connections_page(request: HttpRequest, who: Who) -> HttpResponse:
    return render(request, "connections/list.html", {"connections": _all_statuses(signed_in_user(request).pk)})


@require_POST
@page_for("chat:use")
def check_page(request: HttpRequest, who: Who, name: str) -> HttpResponse:
    _check(signed_in_user(request).pk, name)
    return redirect(f"{reverse('connections')}#connection-{name}")


@require_safe
@page_for(PERMISSION)
def catalogue_page(request: HttpRequest, who: Who, name: str) -> HttpResponse:
    found = _catalogue(signed_in_user(request).pk, name)
    tools = [tool | {"parameters": _parameters_of(tool["input_schema"])} for tool in found["tools"]]
    return render(request, "connections/catalogue.html", {"name": name, "tools": tools, "error": found["error"]})


def _parameters_of(schema: Json) -> list[Json]:
    return [
        {
            "name": name,
            "type": _type_of(inner),
            "required": name in schema.get("required", ()),
            "description": inner.get("description", "") if isinstance(inner, dict) else "",
        }
        for name, inner in schema["properties"].items()
    ]


def _type_of(schema: Any) -> str:
    match schema:
        case {"type": "array", "items": {"type": _} as items}:
            return f"array of {_type_of(items)}"
        case {"type": str(kind)}:
            return kind
        case {"type": list(kinds)}:
            return " or ".join(map(str, kinds))
        case {"anyOf": list(choices)} | {"oneOf": list(choices)}:
            return " or ".join(dict.fromkeys(map(_type_of, choices)))
        case {"$ref": str(reference)}:
            return reference.rpartition("/")[2]
    return "any"


urlpatterns = [
    path("connections", ConnectionsView.as_view()),
    path("connections/<str:name>/check", CheckView.as_view()),
    path("connections/<str:name>/disconnect", DisconnectView.as_view()),
    path("connections/<str:name>/tools", CatalogueView.as_view()),
    path("elicitations/<str:elicitation_id>", ElicitationView.as_view()),
    path("elicitations/<str:elicitation_id>/response", ResponseView.as_view()),
]
pages = [
    path("connections", connections_page, name="connections"),
    path("connections/<str:name>", catalogue_page, name="connection_tools"),
    path("connections/<str:name>/check", check_page, name="connection_check"),
    *connecting.pages,
]
