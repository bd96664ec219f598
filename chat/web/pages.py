"""The chat page, its list of sessions, and the questions that it suggests."""

import asyncio
from contextlib import suppress
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from rest_framework.exceptions import ValidationError

from chat.access import chat_of, readable_session
from chat.files.attachments import MAX_PER_MESSAGE
from chat.models import COMMENT_LENGTH, SCHEDULED, TITLE_LENGTH, Session
from chat.schedules.deliveries import delivered_run
from chat.sessions.actions import MOST_PINNED, note_visit
from chat.sessions.history import history_page
from chat.sessions.search import SESSIONS_A_PAGE, list_sessions
from chat.sessions.sharing import readable_share, shared_history, shared_with
from chat.web import shapes
from profiles.choice import ProfileChoices, default_model, profiles_for
from profiles.exchange import MOCK
from seizu.accounts.access import held_by, signed_in_user
from seizu.accounts.models import User
from seizu.config import config
from seizu.core.errors import NotFound, Problem
from seizu.core.ids import could_be_id
from seizu.core.storable import Json
from seizu.graph.queries import graph, is_demo

_SUGGESTIONS_SHOWN = 4
_SCHEMA_WAIT_SECONDS = 8
# A topic, a question, and the labels of which the graph must have one.
_SUGGESTIONS = (
    (
        "Exposure",
        "Which EC2 instances are open to the internet, and on which ports?",
        {"EC2Instance", "AWSEC2Instance"},
    ),
    ("Vulnerabilities", "Which critical CVEs affect us, and where?", {"CVE"}),
    ("Identity", "Which AWS users and roles have administrator access?", {"AWSPrincipal"}),
    ("Data", "Which S3 buckets are public?", {"S3Bucket", "AWSS3Bucket"}),
    ("Code", "Which repositories have the most open Dependabot alerts?", {"GitHubDependabotAlert"}),
    ("Kubernetes", "Which Kubernetes services are reachable from outside their cluster?", {"KubernetesService"}),
    ("Google Cloud", "Which GCP instances are exposed to the internet?", {"GCPInstance"}),
    ("Azure", "Which Azure storage accounts allow plain HTTP?", {"AzureStorageAccount"}),
    ("Okta", "Which Okta users have no second factor?", {"OktaUser"}),
    ("Entra ID", "Which Entra users belong to the most groups?", {"EntraUser"}),
    ("GitHub", "Which of our GitHub repositories are public?", {"GitHubRepository"}),
    ("Databases", "Which RDS instances are public or unencrypted?", {"RDSInstance", "AWSRDSInstance"}),
)
_SUGGESTIONS_FOR_ANY_GRAPH = (
    ("Overview", "What kinds of assets does the graph hold, and how many of each?"),
    ("Freshness", "When was each part of the graph last synced?"),
    ("Coverage", "Which security questions can this graph not answer?"),
    ("Help", "What can you do for me?"),
)


async def suggestions() -> list[Json]:
    """Choose questions for an empty chat by what the graph holds."""
    present: frozenset[str] = frozenset()
    with suppress(Problem, TimeoutError):
        async with asyncio.timeout(_SCHEMA_WAIT_SECONDS):
            present = (await graph().schema()).known.labels
    fitting = [(topic, question) for topic, question, labels in _SUGGESTIONS if labels & present]
    shown = [*fitting, *_SUGGESTIONS_FOR_ANY_GRAPH][:_SUGGESTIONS_SHOWN]
    return [{"topic": topic, "question": question} for topic, question in shown]


def last_opened(request: HttpRequest) -> Session | None:
    """Return the chat that this browser showed last, if that is still the user's."""
    with suppress(Problem):
        return chat_of(signed_in_user(request), request.COOKIES.get("last_chat", ""))
    return None


def _chat_user(request: HttpRequest) -> User:
    if "chat:use" not in held_by(request):
        raise PermissionDenied("Chat needs the permission chat:use, which your role does not have.")
    return signed_in_user(request)


def _sidebar(user: User, limit: int = SESSIONS_A_PAGE, cursor: str | None = None, q: str = "") -> dict[str, Any]:
    sessions, next_cursor = list_sessions(user, limit, cursor, q, pinned=None if q else False)
    context = {"sessions": sessions, "next_cursor": next_cursor, "q": q}
    if q or cursor:
        return context
    shares = shared_with(user).order_by("-shared_at")[:SESSIONS_A_PAGE]
    return context | {"pinned": list_sessions(user, MOST_PINNED, pinned=True)[0], "shares": shares}


def _opening(request: HttpRequest, user: User, thread_id: str, share_id: str) -> Json:
    """Return what the page would otherwise ask the API for before it could show anything."""
    if share_id:
        share = readable_share(user, share_id)
        history = shared_history(share, user, held_by(request), config.CHAT_HISTORY_LIMIT, None)
        return {"session": shapes.SharedChat(share).data, "history": shapes.History(history).data}
    if thread_id:
        session = readable_session(user, thread_id)
        note_visit(session)
        history = history_page(session, config.CHAT_HISTORY_LIMIT, None)
        return {"session": shapes.SessionShape(session).data, "history": shapes.History(history).data}
    return {}


@require_safe
@never_cache
@login_required
def chat_page(request: HttpRequest, thread_id: str = "", share_id: str = "") -> HttpResponse:
    user = _chat_user(request)
    try:
        opening = _opening(request, user, thread_id, share_id)
    except NotFound:
        # Owners send readers the address that their own browser shows.
        if could_be_id(thread_id) and (share := shared_with(user).filter(session_id=thread_id).first()):
            return redirect("shared_chat", share.pk)
        if run := delivered_run(thread_id):  # The link in a delivery, opened by one of its other readers.
            return redirect(run)
        raise Http404 from None
    context = {
        "session": opening.get("session"),
        "opening": opening | dict(ProfileChoices({"choices": profiles_for(user.pk)}).data),
        "is_read_only": bool(share_id) or opening.get("session", {}).get("origin") == SCHEDULED,
        "is_demo": is_demo(),
        "is_mock": default_model() == MOCK,
        "max_message": shapes.MAX_MESSAGE,
        "max_file_bytes": config.CHAT_ATTACHMENT_MAX_BYTES,
        "max_files": MAX_PER_MESSAGE,
        "title_length": TITLE_LENGTH,
        "comment_length": COMMENT_LENGTH,
    }
    return render(request, "chat/chat.html", context | _sidebar(user))


@require_safe
@never_cache
@login_required
def session_list(request: HttpRequest) -> HttpResponse:
    try:
        query = shapes.SessionQuery.read(request.GET)
        del query["pinned"]
        context = _sidebar(_chat_user(request), **query)
    except (ValidationError, Problem) as error:
        raise BadRequest(str(error)) from None
    return render(request, "chat/session_list.html", context)


urlpatterns = [
    path("chat", chat_page, name="chat"),
    path("chat/<str:thread_id>", chat_page, name="chat"),
    path("chat/shared/<str:share_id>", chat_page, name="shared_chat"),
    path("chat-sessions", session_list, name="chat_sessions"),
]
