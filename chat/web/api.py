"""The REST routes of chat. A question begins at `TurnsView`, and its answer is read from `streams.py`."""

from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.http import HttpResponse
from django.urls import path
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.response import Response

from chat.access import ChatView, readable_session, readable_turn, session_of, turn_of
from chat.files import attachments
from chat.files.models import PNG
from chat.models import Session, Status, TurnRequest, Watch
from chat.schedules import watches
from chat.sessions import actions, history, sharing
from chat.sessions.search import SESSIONS_A_PAGE, list_sessions
from chat.turns.leases import reap, running_turn_id
from chat.turns.start import start_turn, started_before
from chat.turns.steering import steer, stop_turn
from chat.web import shapes
from chat.web.pages import suggestions
from confirmations.models import Confirmation, InputRequest
from profiles.budget import usage_of
from seizu.accounts.access import GuardedView, held_by, signed_in_user
from seizu.accounts.audit import audit
from seizu.config import config
from seizu.core import runtime
from seizu.core.errors import NotFound, Problem, TooLarge
from seizu.core.rest import PAGE_SIZE, PageQuery, Pagination, page_of
from seizu.core.storable import Json, to_json

# Turns


class TurnsView(ChatView):
    @extend_schema(request=shapes.NewTurn, responses={201: shapes.AdmissionShape, 200: shapes.AdmissionShape})
    def post(self, request: Request, thread_id: str) -> Response:
        """Start a turn, and read its answer from its stream. A key that was used before answers 200 with its turn.

        409 `session_busy` while another turn runs, and `confirmation_pending` or `elicitation_pending` while a call of
        the pause to resume is open. 429 `too_many_running_turns` or `spend_cap`. 503 `turn_expired` if no worker took
        the key's turn in time: nothing ran, so send it under a new key. 409 `profile_unavailable` if the
        session's profile is gone or closed to you, 400 `reasoning_unavailable`, 404 `no_such_attachment`, and 403
        `read_only` for a scheduled run's session.
        """
        body = shapes.NewTurn(data=request.data)
        if body.is_valid():
            asked = dict(body.validated_data)
            key = asked.pop("idempotency_key")
            admission = start_turn(self.user, thread_id, TurnRequest(sorted(held_by(request)), **asked), key=key)
        else:
            # A key that has been used answers for its turn, whatever comes with it.
            key = None if "idempotency_key" in body.errors else body.initial_data["idempotency_key"]
            if not (key and (earlier := started_before(self.user, thread_id, key))):
                raise ValidationError(body.errors)
            admission = earlier
        if admission.created:
            return Response({"turn_id": admission.turn_id, "status": "created"}, 201)
        return Response({"turn_id": admission.turn_id, "status": "existing"})


class ActiveTurnView(ChatView):
    @extend_schema(responses={200: shapes.ActiveTurn, 204: None})
    def get(self, request: Request, thread_id: str) -> Response:
        """Get the id of the session's running turn, or 204 if it has none."""
        turn_id = running_turn_id(readable_session(self.user, thread_id).pk)
        return Response({"turn_id": turn_id}) if turn_id else Response(status=204)


class TurnView(ChatView):
    @extend_schema(responses=shapes.TurnShape)
    def get(self, request: Request, turn_id: str) -> Response:
        """Get how a turn stands or ended, and what it has used."""
        turn = readable_turn(self.user, turn_id)
        if turn.status == Status.RUNNING:
            if reap(pk=turn_id):
                turn = readable_turn(self.user, turn_id)
            else:
                turn.usage = usage_of(turn_id)
        return Response(shapes.TurnShape(turn).data)


class CancelView(ChatView):
    throttle_classes = ()  # A script that has run away must still be able to stop what it started.

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, turn_id: str) -> Response:
        """Stop a turn, and keep what it has shown. 204, also when repeated or late."""
        stop_turn(turn_of(self.user, turn_id).pk)
        return Response(status=204)


class SteerView(ChatView):
    @extend_schema(request=shapes.NewSteering, responses={202: shapes.SteeringShape})
    def post(self, request: Request, turn_id: str) -> Response:
        """Add a message to a running turn, up to 50 times. One that the turn never reads becomes the next turn.

        409 `turn_ended`, or `options_differ` if the message states other options than the turn has.
        """
        steering_id = steer(turn_of(self.user, turn_id).pk, **shapes.NewSteering.read(request.data))
        return Response({"steering_id": steering_id}, 202)


class FeedbackView(ChatView):
    @extend_schema(request=shapes.NewFeedback, responses=shapes.FeedbackShape)
    def put(self, request: Request, turn_id: str) -> Response:
        """Rate an answer. Admins see the rating and the comment, but not the chat. 409 `turn_running` until it ends."""
        feedback = actions.rate_answer(self.actor, self.user, turn_id, **shapes.NewFeedback.read(request.data))
        return Response(shapes.FeedbackShape(feedback).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, turn_id: str) -> Response:
        """Take back a rating and its comment."""
        actions.withdraw_rating(self.actor, self.user, turn_id)
        return Response(status=204)


class WatchView(ChatView):
    @extend_schema(responses=shapes.WatchShape)
    def get(self, request: Request, turn_id: str) -> Response:
        """Get what the last check of a watched answer found. 404 if it is not watched and bears no mark."""
        if not (watch := Watch.objects.filter(turn=turn_of(self.user, turn_id)).defer("calls_json").first()):
            raise NotFound("This answer is not watched.")
        return Response(shapes.WatchShape(watch).data)

    @extend_schema(request=None, responses=shapes.WatchShape)
    def put(self, request: Request, turn_id: str) -> Response:
        """Watch an answer: run its read-only calls again now, and after each settled sync.

        409 `nothing_to_watch`, `turn_running`, `too_many_watched` or `too_many_calls`.
        """
        return Response(shapes.WatchShape(watches.start_watching(self.actor, self.user, turn_id)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, turn_id: str) -> Response:
        """Stop watching an answer. One that is outdated or unverified keeps its mark."""
        watches.stop_watching(self.actor, self.user, turn_id)
        return Response(status=204)


class WatchesView(ChatView):
    @extend_schema(operation_id="chat_watches_list", parameters=[PageQuery], responses=shapes.WatchList)
    def get(self, request: Request) -> Response:
        """List the answers that you watch, newest first."""
        mine = Watch.objects.filter(is_on=True, turn__owner=self.user, turn__session__retired=False)
        listed = mine.annotate(thread_id=F("turn__session_id")).defer("calls_json").order_by("-pk")
        pages = Pagination("watches")
        return pages.get_paginated_response(
            shapes.ListedWatch(pages.paginate_queryset(listed, request), many=True).data
        )


# Sessions


def _created_or_found(session: Session, is_new: bool) -> Response:
    return Response(shapes.SessionShape(session).data, 201 if is_new else 200)


class SessionsView(ChatView):
    @extend_schema(operation_id="chat_sessions_list", parameters=[shapes.SessionQuery], responses=shapes.SessionList)
    def get(self, request: Request) -> Response:
        """List or search your chats, last active first. Scheduled runs are not among them."""
        page, cursor = list_sessions(self.user, **shapes.SessionQuery.read(request.query_params))
        return Response(shapes.SessionList({"sessions": page, "next_cursor": cursor}).data)

    @extend_schema(request=shapes.NewSession, responses={201: shapes.SessionShape, 200: shapes.SessionShape})
    def post(self, request: Request) -> Response:
        """Create a session. A repeated `idempotency_key` answers 200 with the same one."""
        given = {name: value for name, value in shapes.NewSession.read(request.data).items() if value}
        return _created_or_found(*actions.get_or_create_session(self.actor, self.user, **given))


class SessionView(ChatView):
    @extend_schema(responses=shapes.SessionShape)
    def get(self, request: Request, thread_id: str) -> Response:
        """Get a session's title, origin and profile."""
        return Response(shapes.SessionShape(readable_session(self.user, thread_id)).data)

    @extend_schema(request=shapes.SessionChange, responses=shapes.SessionShape)
    def patch(self, request: Request, thread_id: str) -> Response:
        """Rename or pin a session, or pick its profile. 409 `too_many_pinned`, or `profile_locked` after a turn."""
        session = session_of(self.user, thread_id)
        actions.change_session(self.actor, self.user, session, shapes.SessionChange.read(request.data))
        return Response(shapes.SessionShape(session).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, thread_id: str) -> Response:
        """Stop the session's turn and delete the session.

        503 `turn_still_running` if the turn takes over 5 s to stop: delete again, and a 404 then means that it is gone.
        """
        actions.delete_session(self.actor, session_of(self.user, thread_id, even_retired=True))
        return Response(status=204)


class HistoryView(ChatView):
    @extend_schema(parameters=[shapes.HistoryQuery], responses=shapes.History)
    def get(self, request: Request) -> Response:
        """Get the newest page of a session's branch, oldest message first. `next_cursor` goes back.

        A page ends early once it passes 10 MB.
        """
        query = shapes.HistoryQuery.read(request.query_params)
        session = readable_session(self.user, query["thread_id"])
        actions.note_visit(session)
        page = history.history_page(session, query.get("limit", config.CHAT_HISTORY_LIMIT), query.get("cursor"))
        return Response(shapes.History(page).data)


class CompactView(ChatView):
    @extend_schema(request=None, responses=shapes.Compaction)
    def post(self, request: Request, thread_id: str) -> Response:
        """Shorten what the model is sent. The stored history stays whole."""
        return Response({"status": actions.compact_session(self.actor, self.user, thread_id)})


class BranchView(ChatView):
    @extend_schema(request=shapes.BranchChoice, responses={204: None})
    def put(self, request: Request, thread_id: str) -> Response:
        """Move to the newest branch through a turn, and cancel the calls that wait. 409 `session_busy`."""
        actions.switch_branch(self.actor, self.user, thread_id, **shapes.BranchChoice.read(request.data))
        return Response(status=204)


class CopyView(ChatView):
    @extend_schema(request=shapes.Keyed, responses={201: shapes.SessionShape, 200: shapes.SessionShape})
    def post(self, request: Request, thread_id: str) -> Response:
        """Copy the branch into a new chat. A repeated `idempotency_key` answers 200 with the same copy."""
        key = shapes.Keyed.read(request.data).get("idempotency_key") or ""
        return _created_or_found(*actions.copy_session(self.actor, self.user, thread_id, key))


class ExportView(ChatView):
    @extend_schema(
        parameters=[shapes.ExportQuery],
        responses={(200, "application/json"): shapes.Export, (200, "text/markdown"): str},
    )
    def get(self, request: Request, thread_id: str) -> HttpResponse:
        """Download the branch: as Markdown with its calls and warnings, or as JSON with their results too."""
        form = shapes.ExportQuery.read(request.query_params)["format"]
        session = readable_session(self.user, thread_id)
        messages, _ = history.page_of_messages(session.pk, session.head_id, limit=0, cursor=None)
        if form == "json":
            shown = {message.turn_id for message in messages}
            watched = [watch for watch in history.watches_in(session.pk) if watch.pk in shown]
            content = to_json(shapes.Export({"session": session, "messages": messages, "watches": watched}).data)
            kind, suffix = "application/json", "json"
        else:
            content = history.as_markdown(session, messages)
            kind, suffix = "text/markdown; charset=utf-8", "md"
        audit(self.actor, "session.export", form, session_id=session.pk)
        name = f"{slugify(session.title, allow_unicode=True)[:60] or 'chat'}.{suffix}"
        return HttpResponse(content, kind, headers={"Content-Disposition": content_disposition_header(True, name)})


class SuggestionsView(ChatView):
    @extend_schema(responses=shapes.Suggestions)
    def get(self, request: Request) -> Response:
        """List the questions that an empty chat offers for this graph."""
        return Response({"suggestions": runtime.run(suggestions())})


# Files


class _UnreadBody(BaseParser):
    """Takes any body and leaves it unread. The CSRF check asks for the form, which DRF refuses without a parser."""

    media_type = "*/*"

    def parse(self, *arguments: Any, **options: Any) -> Json:
        return {}


class FilesView(ChatView):
    parser_classes = [_UnreadBody]

    @extend_schema(
        parameters=[shapes.FileName],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses={201: shapes.FileShape},
    )
    def post(self, request: Request) -> Response:
        """Upload a CSV, workbook, JSON or text file as the body. Name its `file_id` in a turn's `attachment_ids`.

        400 `unreadable_file`, 413 `too_large` or `file_quota`, or 503 `uploads_busy`.
        """
        if request.content_type.startswith("multipart/"):
            message = "Send the file itself as the body, with its name in the query: `?name=hosts.csv`."
            raise Problem(message, code="unsupported_media_type", status=415)
        name, limit = shapes.FileName.read(request.query_params)["name"], config.CHAT_ATTACHMENT_MAX_BYTES
        if (size := int(request.META.get("CONTENT_LENGTH") or 0)) > limit:
            raise TooLarge(limit)
        file = attachments.upload(self.actor, held_by(request), name, size, lambda: request.read(size))
        return Response(file.shown(), 201)


class FileView(ChatView):
    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def get(self, request: Request, file_id: str) -> HttpResponse:
        """Download a file."""
        file = attachments.file_of(self.user.pk, file_id)
        # Anything but a PNG could be a page with scripts, so it is only ever saved.
        is_shown = file.media_type == PNG
        headers = {
            "Content-Type": PNG if is_shown else "application/octet-stream",
            "Content-Disposition": content_disposition_header(not is_shown, file.name) or "",
            "Cache-Control": "private, no-store",
        }
        return HttpResponse(bytes(file.content), headers=headers)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, file_id: str) -> Response:
        """Remove a file that was never sent; otherwise 409."""
        attachments.discard(self.actor, attachments.file_of(self.user.pk, file_id))
        return Response(status=204)


# Sharing


class SharingView(ChatView):
    @extend_schema(responses=shapes.Sharing)
    @transaction.atomic
    def get(self, request: Request, thread_id: str) -> Response:
        """Get who may read your chat, and the `revision` to send with a change."""
        session = session_of(self.user, thread_id, lock=True)  # So the readers and their revision are of one moment.
        return Response(
            shapes.Sharing({"share": sharing.share_of(session), "revision": sharing.revision_of(session)}).data
        )

    @extend_schema(request=shapes.Readers, responses=shapes.Sharing)
    def put(self, request: Request, thread_id: str) -> Response:
        """Replace the chat's readers. They see the branch as it stood when it was first shared or last refreshed.

        409 `share_changed` if `revision` is stale, or `nothing_to_share` before the first answer.
        """
        body = shapes.Readers.read(request.data)
        sharing.share_session(
            self.actor,
            self.user,
            thread_id,
            sharing.Readers(body["users"], body["groups"]),
            disclose_to=sharing.Readers(body["disclose_to_users"], body["disclose_to_groups"]),
            refresh=body["refresh"],
            revision=body["revision"],
        )
        return self.get(request, thread_id)

    @extend_schema(parameters=[shapes.Seen], responses={204: None})
    def delete(self, request: Request, thread_id: str) -> Response:
        """Stop sharing the chat. 409 `share_changed` if `revision` is stale."""
        sharing.stop_sharing(self.actor, self.user, thread_id, **shapes.Seen.read(request.query_params))
        return Response(status=204)


class SharesView(ChatView):
    @extend_schema(operation_id="chat_shares_list", parameters=[PageQuery], responses=shapes.SharedChats)
    def get(self, request: Request) -> Response:
        """List the chats that are shared with you."""
        pages = Pagination("shares", SESSIONS_A_PAGE)
        page = pages.paginate_queryset(sharing.shared_with(self.user).order_by("-pk"), request)
        return pages.get_paginated_response(shapes.SharedChat(page, many=True).data)


class ShareView(ChatView):
    @extend_schema(responses=shapes.SharedChat)
    def get(self, request: Request, share_id: str) -> Response:
        """Get a shared chat's title and owner."""
        return Response(shapes.SharedChat(sharing.readable_share(self.user, share_id)).data)


class SharedHistoryView(ChatView):
    @extend_schema(parameters=[PageQuery], responses=shapes.History)
    def get(self, request: Request, share_id: str) -> Response:
        """Get a page of a shared chat. A hidden result's part and a hidden answer's `metadata` have `withheld`."""
        query, share = PageQuery.read(request.query_params), sharing.readable_share(self.user, share_id)
        limit = query.get("limit", config.CHAT_HISTORY_LIMIT)
        page = sharing.shared_history(share, self.user, held_by(request), limit, query.get("cursor"))
        return Response(shapes.History(page).data)


# What waits for the user, in all of their sessions or in one


def _newest_first(request: Request, rows: QuerySet[Any], session_field: str) -> tuple[list[Any], str | None]:
    query = shapes.ConfirmationQuery.read(request.query_params)
    if "thread_id" in query:
        rows = rows.filter(**{session_field: session_of(signed_in_user(request), query["thread_id"]).pk})
    return page_of(rows.order_by("-pk"), query.get("limit", PAGE_SIZE), query.get("cursor"))


class ConfirmationsView(GuardedView):
    @extend_schema(
        operation_id="confirmations_list", parameters=[shapes.ConfirmationQuery], responses=shapes.ConfirmationList
    )
    def get(self, request: Request) -> Response:
        """List your confirmations, newest first."""
        page, cursor = _newest_first(request, Confirmation.objects.filter(owner=self.user), "session_id")
        return Response(shapes.ConfirmationList({"confirmations": page, "next_cursor": cursor}).data)


class ElicitationsView(ChatView):
    @extend_schema(
        operation_id="elicitations_list", parameters=[shapes.ConfirmationQuery], responses=shapes.ElicitationList
    )
    def get(self, request: Request) -> Response:
        """List the input requests that external servers have made of you, newest first."""
        rows = InputRequest.objects.filter(call__owner=self.user).select_related("call")
        page, cursor = _newest_first(request, rows, "call__session_id")
        listed = {"elicitations": page, "next_cursor": cursor}
        return Response(shapes.ElicitationList(listed).data)


# REST and MCP calls wait for confirmation too, so that list is served even when chat is off.
urlpatterns = [path("confirmations", ConfirmationsView.as_view())]
if config.CHAT_ENABLED:
    urlpatterns += [
        path("chat/threads/<str:thread_id>/turns", TurnsView.as_view()),
        path("chat/threads/<str:thread_id>/turns/active", ActiveTurnView.as_view()),
        path("chat/threads/<str:thread_id>/compact", CompactView.as_view()),
        path("chat/turns/<str:turn_id>", TurnView.as_view()),
        path("chat/turns/<str:turn_id>/cancel", CancelView.as_view()),
        path("chat/turns/<str:turn_id>/steer", SteerView.as_view()),
        path("chat/turns/<str:turn_id>/feedback", FeedbackView.as_view()),
        path("chat/turns/<str:turn_id>/watch", WatchView.as_view()),
        path("chat/watches", WatchesView.as_view()),
        path("chat/sessions", SessionsView.as_view()),
        path("chat/sessions/<str:thread_id>", SessionView.as_view()),
        path("chat/sessions/<str:thread_id>/branch", BranchView.as_view()),
        path("chat/sessions/<str:thread_id>/copy", CopyView.as_view()),
        path("chat/sessions/<str:thread_id>/export", ExportView.as_view()),
        path("chat/sessions/<str:thread_id>/share", SharingView.as_view()),
        path("chat/files", FilesView.as_view()),
        path("chat/files/<str:file_id>", FileView.as_view()),
        path("chat/history", HistoryView.as_view()),
        path("chat/suggestions", SuggestionsView.as_view()),
        path("chat/shares", SharesView.as_view()),
        path("chat/shares/<str:share_id>", ShareView.as_view()),
        path("chat/shares/<str:share_id>/history", SharedHistoryView.as_view()),
        path("elicitations", ElicitationsView.as_view()),
    ]
