"""Connecting a user's own account at a proxy, and disconnecting it: the changes, and the pages that lead to them."""

from urllib.parse import urlencode, urlsplit

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_POST

from confirmations import inputs
from confirmations.models import InputRequest
from plugins.external import connections
from plugins.external.connections import ProxyError, ProxySession
from plugins.external.models import Connection, OAuthRecord
from plugins.external.tools import CONNECT_KEY, ask_server
from seizu.accounts.access import public_address, signed_in_user
from seizu.accounts.audit import Actor, audit
from seizu.config import config, is_private_channel
from seizu.core import runtime
from seizu.core.errors import Conflict, NotFound, Problem
from seizu.resources.api import page_for
from seizu.resources.registry import Who


def connect_url(proxy_name: str, back_to: str = "") -> str:
    query = f"?{urlencode({'next': back_to}, safe='/')}" if back_to else ""
    return config.SEIZU_PUBLIC_URL + reverse("connection_connect", args=[proxy_name]) + query


def disconnect(actor: Actor, session: ProxySession) -> bool:
    """Erase the user's tokens for a proxy. Return whether its authorization server has revoked them too."""
    is_revoked = False
    if session.proxy.auth_mode == "oauth":
        from plugins.external import oauth

        is_revoked = runtime.run(oauth.revoke(session))
    with transaction.atomic():
        OAuthRecord.objects.filter(user=session.user_id, proxy=session.proxy.name).delete()
        Connection.objects.filter(user=session.user_id, proxy=session.proxy.name).delete()
        audit(actor, "connection.disconnect", session.proxy.name, revoked=is_revoked)
    return is_revoked


def _on_connected(actor: Actor, session: ProxySession) -> None:
    """Forget what the server told the account before, and let the turns that waited for this go on."""
    name = session.proxy.name
    with transaction.atomic():
        Connection.objects.filter(user=session.user_id, proxy=name).delete()
        audit(actor, "connection.connect", name, url=session.proxy.url)
    runtime.run(ask_server(session, is_check=True))
    waiting = InputRequest.objects.filter(call__owner=session.user_id, call__asker=name, key=CONNECT_KEY, action="")
    for request_id in waiting.filter(call__ending="").values_list("pk", flat=True):
        try:
            inputs.respond(actor, request_id, "accept", {})
        except (Conflict, NotFound):  # It has just ended, or its chat has.
            continue


# Pages


def _oauth_session(request: HttpRequest, name: str) -> ProxySession:
    session = connections.session_with(name, signed_in_user(request).pk)
    if session.proxy.auth_mode != "oauth":
        raise NotFound("This server does not use OAuth.")
    return session


def _failure(request: HttpRequest, name: str, problem: Problem) -> HttpResponse:
    detail = problem.server_message if isinstance(problem, ProxyError) else ""
    context = {"name": name, "problem": problem.message, "detail": detail}
    return render(request, "connections/connect.html", context, status=problem.status)


@require_GET
@page_for("chat:use")
def connect_page(request: HttpRequest, who: Who, name: str) -> HttpResponse:
    """Link to the sign-in page, and name its host. The server chose that page, so nobody is sent there unasked."""
    from plugins.external import oauth

    session, back_to = _oauth_session(request, name), request.GET.get("next", "")
    if len(back_to) > 200 or not (back_to.startswith("/") and url_has_allowed_host_and_scheme(back_to, None)):
        back_to = ""
    callback = public_address(request, reverse("connection_callback", args=[name]))
    if not is_private_channel(callback):
        return _failure(request, name, Problem("OAuth needs SEIZU_PUBLIC_URL to be an https address."))
    scopes, browser = connections.wanted_scopes(session), request.session.session_key or ""
    try:
        url = runtime.run(oauth.start(session, callback, browser, scopes, back_to))
    except Problem as problem:
        return _failure(request, name, problem)
    context = {"name": name, "proxy": session.proxy, "url": url, "host": urlsplit(url).netloc, "back_to": back_to}
    context["server"] = urlsplit(session.proxy.url).netloc
    return render(request, "connections/connect.html", context)


@require_GET
@page_for("chat:use")
def callback_page(request: HttpRequest, who: Who, name: str, issuer_hash: str = "") -> HttpResponse:
    from plugins.external import oauth

    session = _oauth_session(request, name)
    try:
        back_to = runtime.run(oauth.finish(session, request.build_absolute_uri(), request.session.session_key or ""))
    except Problem as problem:
        return _failure(request, name, problem)
    if back_to is not None:
        _on_connected(who.actor, session)
    return redirect(back_to or f"{reverse('connections')}#connection-{name}")


@require_POST
@page_for("chat:use")
def disconnect_page(request: HttpRequest, who: Who, name: str) -> HttpResponse:
    if disconnect(who.actor, _oauth_session(request, name)):
        messages.success(request, f"{name} is disconnected, and has revoked Seizu's access.")
    else:
        messages.warning(request, f"Seizu has erased its tokens for {name}. Withdraw the access on its own site too.")
    return redirect("connections")


pages = [
    path("connections/<str:name>/connect", connect_page, name="connection_connect"),
    path("connections/<str:name>/callback", callback_page, name="connection_callback"),
    path("connections/<str:name>/callback/<slug:issuer_hash>", callback_page),
    path("connections/<str:name>/disconnect", disconnect_page, name="connection_disconnect"),
]
