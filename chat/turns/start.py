"""Starting a turn: one transaction stores the request, and then the turn is handed off to the workers.

A hand-off may be lost or doubled. The sweeper repeats it, and the claim in `run.py` decides who runs the turn.
"""

import textwrap
from dataclasses import asdict, dataclass, replace
from datetime import timedelta

import orjson
from django.db import IntegrityError, connection, transaction
from django.db.models import F
from django.utils import timezone

from chat import branches
from chat.access import chat_of, session_busy, session_of
from chat.agent import records, slash_commands
from chat.agent.streaming import EARLIER_TEXT
from chat.files import attachments
from chat.log import parts
from chat.log.write import Batch, RunIdentity, insert_batches
from chat.models import Message, Session, Status, Turn, TurnRequest
from chat.turns.leases import EXPIRED, reap
from confirmations import approvals, inputs
from profiles.budget import check_spend_caps
from profiles.choice import choose_models
from profiles.exchange import ModelChoice
from seizu.accounts.audit import Actor
from seizu.accounts.models import User
from seizu.accounts.roles import BYPASS, lent_to_the_model, require
from seizu.config import config
from seizu.core.coordination import announce, offer_task
from seizu.core.db import single_write
from seizu.core.errors import Conflict, NotFound, OverLimit, Problem, Unavailable
from seizu.core.ids import could_be_id, new_id
from seizu.core.storable import to_json
from seizu.core.telemetry import traceparent

_AUTOMATIC_TITLE_LENGTH = 60
_FIRST_HAND_OFF_WAIT_SECONDS = 2
_LONGEST_HAND_OFF_WAIT_SECONDS = 16


@dataclass(frozen=True)
class Admission:
    turn_id: str
    created: bool


def start_turn(
    owner: User, session_id: str, request: TurnRequest, *, key: str = "", offer: bool = True, follows_on: bool = False
) -> Admission:
    """Start a turn, or find the one that the idempotency key has started before.

    Without `offer`, the caller runs the turn itself. A turn that `follows_on` takes the place of one that is ending,
    so the limit on a user's running turns does not apply to it. Nor does it to a scheduled run. Dead turns that are in
    the way are ended first.
    """
    limit = 0 if follows_on or request.unattended else config.CHAT_USER_MAX_RUNNING_TURNS
    while True:
        try:
            turn = _admit(owner, session_id, request, key or new_id(), limit)
            break
        except (Problem, IntegrityError) as refusal:
            # A used key is refused at the latest by its unique index, so a new one costs no query of its own.
            if key and (earlier := started_before(owner, session_id, key)):
                return earlier
            is_crowded = isinstance(refusal, Problem) and refusal.code in ("session_busy", "too_many_running_turns")
            if not (is_crowded and reap(owner=owner)):
                raise
    if offer:
        transaction.on_commit(lambda: hand_off(turn.pk, unattended=request.unattended))
    return Admission(turn.pk, created=True)


def started_before(owner: User, session_id: str, key: str) -> Admission | None:
    """Find the turn that this key started. If it still waits for a worker, it is handed off again or expires."""
    if not could_be_id(session_id):
        return None
    same_key = Turn.objects.filter(session_id=session_id, session__retired=False, owner=owner, idempotency_key=key)
    reap(idempotency_key=key, owner=owner)
    turn = same_key.only("status", "claim").first()
    if turn is None:
        return None
    if turn.status == Status.EXPIRED:
        message = f"{EXPIRED.error} Use a new idempotency key."
        raise Unavailable(message, code="turn_expired", headers={"X-Seizu-Chat-Admission": "expired"})
    if turn.status == Status.RUNNING and not turn.claim:
        hand_off(turn.pk)
    return Admission(turn.pk, created=False)


@transaction.atomic
def _admit(owner: User, session_id: str, request: TurnRequest, key: str, limit: int) -> Turn:
    """Check that the turn may start, and store it."""
    if limit and connection.features.has_select_for_update:
        # Else requests to different sessions could pass the limit together. SQLite has one writer anyway.
        list(User.objects.select_for_update(no_key=True).filter(pk=owner.pk).values("pk"))
    load_session = session_of if request.unattended else chat_of
    session = load_session(owner, session_id, lock=True)
    request = replace(request, permissions=lent_to_the_model(owner, request.permissions))
    held = frozenset(request.permissions)
    # A scheduled run starts without the permission too, and the gate then refuses it each bypass.
    if request.bypass_confirmations and not request.unattended:
        require(held, BYPASS)
    _check_room(session, limit)
    if slash_commands.is_query(request.message):  # It calls no model, so no spend cap holds it back.
        for permission in slash_commands.QUERY_PERMISSIONS:
            require(held, permission)
        slash_commands.query_arguments(request.message)
    else:
        check_spend_caps(owner.pk)
    parent_id = _parent_id(session, request)
    models = choose_models(owner.pk, session.model_profile_id or None, request.reasoning)
    if request.resume_confirmation_id or request.resume_elicitation_id:
        request = _with_decisions(session, request)
    elif session.head_id:  # Any other turn leaves a pause behind.
        approvals.cancel_awaited(Actor.of(owner, "chat"), session.pk)
    return _store(session, request, models, key, parent_id)


def _check_room(session: Session, limit: int) -> None:
    running = Turn.objects.filter(status=Status.RUNNING)
    running = running.filter(owner=session.owner_id, unattended=False) if limit else running.filter(session=session)
    busy_sessions = list(running.values_list("session_id", flat=True))
    if session.pk in busy_sessions:
        raise session_busy()
    if limit and len(busy_sessions) >= limit:
        message = f"You have {len(busy_sessions)} turns running, and the limit is {limit}. Wait for one, or stop one."
        raise OverLimit(message, code="too_many_running_turns", headers={"Retry-After": "5"})


def _parent_id(session: Session, request: TurnRequest) -> str:
    if request.parent_turn_id == branches.ROOT and request.message:
        return ""
    if request.parent_turn_id and not session.turns.filter(pk=request.parent_turn_id).exists():
        raise NotFound("parent_turn_id: this session has no such turn.")
    parent_id = request.parent_turn_id or session.head_id
    if request.continue_response and not parent_id:
        raise Conflict("There is nothing to continue: this session has no turn yet.", code="nothing_to_continue")
    return parent_id


def _with_decisions(session: Session, request: TurnRequest) -> TurnRequest:
    """Add the user's decisions on all the calls of the pause that the request resumes. None may be open."""
    owner_id = session.owner_id
    if request.resume_confirmation_id:
        paused = approvals.owned(owner_id, request.resume_confirmation_id, source="chat", session_id=session.pk).turn_id
    else:
        paused = inputs.owned(owner_id, request.resume_elicitation_id or "", call__session_id=session.pk).call.turn_id
    confirmations = [each for each in approvals.batch_of(owner_id, session.pk, paused) if each.awaited]
    questions = list(inputs.continuations(owner_id, session.pk, turn_id=paused, awaited=True))
    size = len(confirmations) + len(questions)
    if not size:
        message = "No turn is waiting for this, or the conversation has gone on. Send a message instead."
        raise Conflict(message, code="confirmation_not_awaited")
    if undecided := [each for each in confirmations if each.status == "pending"]:
        raise Conflict(f"{len(undecided)} of this pause's {size} calls are undecided.", code="confirmation_pending")
    if waiting := [each for each in questions if each.status == "pending"]:
        raise Conflict(f"{len(waiting)} of this pause's {size} calls still need input.", code="elicitation_pending")
    answered = {each.call_id: each.pk for each in questions}
    decided = {each.call_id: each.pk for each in confirmations} | answered
    return replace(request, decided=decided, answered=list(answered))


def _store(session: Session, request: TurnRequest, models: ModelChoice, key: str, parent_id: str) -> Turn:
    """Write the turn, its question and the start of its stream, and make it the session's head."""
    # An unattended turn waits for as long as it takes, and its time starts when it is claimed.
    seconds = 0 if request.unattended else request.time_limit
    turn = Turn.objects.create(
        session=session,
        owner_id=session.owner_id,
        parent_id=parent_id,
        idempotency_key=key,
        command=asdict(request) | {"models": models.model_dump(mode="json")},
        unattended=request.unattended,
        expires_at=timezone.now() + timedelta(seconds=seconds) if seconds else None,
        last_seq=1,
        traceparent=traceparent(),
    )
    transcript = []
    if request.message:
        transcript.append(_store_question(turn, request))
    elif request.continue_response:
        transcript.append(records.resumption(_cut_off_text(parent_id)))
    opening = Batch(RunIdentity(turn.pk), [to_json(parts.opening(turn.pk))], transcript, first_position=0)
    insert_batches([(opening, turn.last_seq)])
    Session.objects.filter(pk=session.pk).update(
        head_id=turn.pk,
        updated_at=turn.created_at,
        title=session.title or _title_from(request.message),
        model_profile_id=models.profile_id or "",
    )
    announce(session.owner_id, session.pk, "started", turn.pk)
    return turn


def _store_question(turn: Turn, request: TurnRequest) -> records.Record:
    """Store the question as people see it, and return it as the model does."""
    held, text = frozenset(request.permissions), request.message
    files = attachments.attach(turn.session, turn.pk, request.attachment_ids, held)
    shown = to_json([{"type": "text", "text": text}, *({"type": "file", **file.shown()} for file in files)])
    metadata = {"turn_id": turn.pk}
    Message.objects.create(id=f"{turn.pk}-q", turn=turn, role="user", text=text, parts=shown, metadata=metadata)
    return records.question(text + attachments.for_the_model(files, held), timezone.now().date(), request.briefing)


def _cut_off_text(turn_id: str) -> str:
    """Return the text that this turn's answer was cut off in, or nothing if it was whole or ended at a call."""
    for message in branches.back_to_question(turn_id):
        ending = message.metadata
        if message.role == "user" or (ending["status"] == Status.COMPLETED and ending["stop_reason"] != "output_limit"):
            break
        shown = orjson.loads(message.parts)
        for index, part in reversed(list(enumerate(shown))):
            if part["type"] in ("dynamic-tool", "steering-message"):
                return ""
            if parts.is_models_text(part) and (part["text"].strip() or shown[index - 1]["type"] == EARLIER_TEXT):
                return parts.passages(shown[: index + 1])[-1]
    return ""


def _title_from(question: str) -> str:
    line = " ".join(question[:1000].split())
    if len(line) <= _AUTOMATIC_TITLE_LENGTH:
        return line
    return textwrap.wrap(line, _AUTOMATIC_TITLE_LENGTH - 1, break_on_hyphens=False)[0] + "…"


def hand_off(turn_id: str, *, unattended: bool = False) -> bool:
    """Offer the turn to the workers, and return whether the queue took it."""
    return offer_task("chat.run_unattended_turn" if unattended else "chat.run_turn", turn_id)


def hand_off_waiting(*, at_once: bool = False) -> None:
    """Offer again each turn that nobody has claimed, waiting longer each time."""
    now, offered = timezone.now(), []
    unclaimed = Turn.objects.filter(status=Status.RUNNING, claim="")
    for turn in list(unclaimed.only("handed_off_at", "hand_offs", "unattended").order_by("unattended", "pk")):
        wait = min(_FIRST_HAND_OFF_WAIT_SECONDS * 2 ** min(turn.hand_offs - 1, 10), _LONGEST_HAND_OFF_WAIT_SECONDS)
        if turn.unattended:  # Most likely it is only waiting for room.
            wait = _LONGEST_HAND_OFF_WAIT_SECONDS
        if at_once or turn.handed_off_at + timedelta(seconds=wait) <= now:
            if not hand_off(turn.pk, unattended=turn.unattended):
                break
            offered.append(turn.pk)
    if offered:
        with single_write():
            Turn.objects.filter(pk__in=offered, claim="").update(handed_off_at=now, hand_offs=F("hand_offs") + 1)
