"""The one way to a tool, for chat, plan steps, the sandbox, MCP and REST.

Every call is traced and audited, and passes these stages in order:

1. permission: the tool exists, and the user may call it at this moment;
2. validation: the arguments fit the tool's schema;
3. confirmation: a call that needs approval is parked until its owner decides;
4. execution: the approval is spent and the start audited, and only then does the tool run;
5. size limit: a long result is cut, and says so.

A parked call comes back through `resume_call` or `resume_input`, and passes every stage again.
A stage refuses by raising a `Problem`, which the caller gets as a `Refusal`. All of it runs on the runtime loop.
"""

import asyncio
import logging
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from confirmations import approvals, inputs
from confirmations.approvals import Proposal
from confirmations.models import Confirmation, Continuation, Status, digest_of
from plugins import registry
from plugins.outcomes import (
    NOBODY_TO_ASK,
    Outcome,
    Parked,
    ParkedForInput,
    Refusal,
    Result,
    bad_arguments_message,
    schema_faults,
    trace_tool_name,
    traced_call,
)
from plugins.tool import Caller, InDoubt, Tool
from seizu.accounts.audit import audit
from seizu.accounts.roles import BYPASS, permissions_of
from seizu.core import runtime
from seizu.core.db import retry_in_db
from seizu.core.errors import Conflict, Forbidden, NotFound, Problem, Unavailable
from seizu.core.ids import new_id
from seizu.core.storable import Json, as_text, storable, storable_text, to_json
from seizu.graph.fair_queue import Asker, asking

logger = logging.getLogger(__name__)
# A tool that cuts its own rows to the limit adds column names and warnings around them.
_ENVELOPE_BYTES = 8192
# Measuring a longer result would hold up every other turn, so a thread does it.
_ROWS_ON_THE_LOOP = 1000


@dataclass
class _Call:
    """One passage through the gate."""

    caller: Caller
    name: str
    arguments: Json
    given: Tool | None = None
    confirmation_id: str = ""
    continuation: Continuation | None = None
    """The answered request for input that this call goes on from."""
    attempt: str = field(default_factory=new_id)
    """Makes a repeated write harmless, and pairs the audit rows of a start and its end."""


async def call_tool(caller: Caller, name: str, arguments: Json, given: Tool | None = None) -> Outcome:
    """Call a tool by name. `given` is a tool that was made for this call, such as the loading of a pinned skill."""
    call = _Call(caller, name, arguments, given)
    return await _traced_and_audited(call, _first_attempt(call))


async def _first_attempt(call: _Call) -> Outcome:
    caller = call.caller
    if call.name in caller.discovered.tools and not caller.unattended:
        # A delegation does not wait for an external server's questions. The next identical call uses their answers.
        digest = digest_of(call.name, call.arguments)
        call.continuation = await caller.database(inputs.answered_for, caller.actor.user_id, caller.session_id, digest)
        if call.continuation:
            return await _after_input(call, call.continuation)
    return await _check_and_run(call)


async def _check_and_run(call: _Call) -> Outcome:
    tool, held, proposal = await _check(call)
    if proposal is None:
        return await _execute(call, tool)
    if call.caller.is_delegation:
        return _NOT_FOR_A_DELEGATION
    if await _bypasses_confirmation(call.caller, tool, held):
        return await _execute(call, tool, bypassed=proposal)
    if call.caller.unattended:
        return NOBODY_TO_ASK
    return await _run_if_approved(call, tool, proposal)


async def _check(call: _Call) -> tuple[Tool, frozenset[str], Proposal | None]:
    """Return the tool, the caller's permissions, and what must be approved, if anything. Nothing is changed."""
    tool, held = await call.caller.database(_check_permission, call)
    _check_arguments(call, tool)
    return tool, held, await _proposal(call, tool)


# 1. Permission


def _check_permission(call: _Call) -> tuple[Tool, frozenset[str]]:
    """Return the tool and the caller's permissions, as both are at this moment."""
    caller, source = call.caller, call.caller.actor.source
    held = permissions_of(caller.actor.user_id) & caller.permission_cap
    for prefix, reason in caller.discovered.unavailable.items():
        if call.name.startswith(prefix) and call.name not in caller.discovered.tools:
            raise Unavailable(reason, code="external_unavailable")
    tool = call.given or registry.find(call.name, source, caller.discovered)
    if tool is None or not tool.declares_effects:
        names = ", ".join(tool.name for tool in registry.available(held, source)) or "none"
        raise NotFound(f"There is no tool named {call.name[:128]!r}. The tools are: {names}.", code="unknown_tool")
    trace_tool_name(tool.name)
    if missing := registry.needed_for(tool, source) - held:
        raise Forbidden(f"{call.name} needs the permission {min(missing)}, which you lack.")
    return tool, held


# 2. Validation


def _check_arguments(call: _Call, tool: Tool) -> None:
    if tool.normalize and tool.read_only and isinstance(call.arguments, dict):
        call.arguments = tool.normalize(call.arguments)
    faults = schema_faults(tool.validator, call.arguments)
    # What is shown, stored and run must be one and the same.
    if not faults and (tool.confirm or not tool.read_only) and storable(call.arguments) != call.arguments:
        faults = "they hold a NUL character, half a surrogate pair, a number out of range or too deep a nesting"
    if faults:
        raise Problem(bad_arguments_message(tool.name, faults), code="invalid_arguments")


# 3. Confirmation


async def _proposal(call: _Call, tool: Tool) -> Proposal | None:
    """Ask the tool what this call would do. None means that it needs no approval."""
    if tool.confirm is None:
        return None
    with _crash_as(Problem, tool, "Nothing ran."):
        proposal = await tool.confirm(call.caller, call.arguments)
    if proposal is None and not (tool.read_only or tool.unconfirmed_because):
        proposal = Proposal(f"Run {tool.name}.")
    if proposal and call.continuation:
        summary = f"{proposal.summary} The call goes on with your answers."
        proposal = replace(proposal, summary=summary, revision=f"{proposal.revision} {call.continuation.pk}")
    return proposal


async def _bypasses_confirmation(caller: Caller, tool: Tool, held: frozenset[str]) -> bool:
    if not (caller.bypass_confirmations and BYPASS in held):
        return False
    return caller.bypass_covers is None or await caller.database(caller.bypass_covers, tool.name)


async def _run_if_approved(call: _Call, tool: Tool, proposal: Proposal, *, asked_again: bool = False) -> Outcome:
    """Run the call if an approval of this very proposal stands, and otherwise park it."""
    caller = call.caller
    unsaved = Confirmation(
        **_fields_to_park(call),
        source=caller.actor.source,
        step_id=caller.step_id,
        continuation=call.continuation,
        asked_again=asked_again,
    )
    confirmation, denied_before = await caller.database(approvals.request, caller.actor, unsaved, proposal)
    call.confirmation_id = confirmation.pk
    if confirmation.state != Status.APPROVED:
        return Parked(confirmation.pk, confirmation.summary, confirmation.diff, denied_before)
    return await _execute(call, tool, approved=proposal)


def _fields_to_park(call: _Call) -> dict[str, Any]:
    return {
        "id": call.attempt,
        "owner_id": call.caller.actor.user_id or 0,
        "session_id": call.caller.session_id,
        "turn_id": call.caller.turn_id,
        "call_id": call.caller.call_id,
        "tool_name": call.name,
        "arguments_json": to_json(call.arguments),
        "action_digest": digest_of(call.name, call.arguments),
    }


# 4. Execution


async def _execute(
    call: _Call, tool: Tool, *, approved: Proposal | None = None, bypassed: Proposal | None = None
) -> Outcome:
    answers = inputs.answers_to(call.continuation) if call.continuation else None
    caller = replace(call.caller, approved_revision=approved.revision if approved else "", answers=answers)
    # In this order, a crash leaves an approval unspent or a call in doubt, and never an effect without a trace.
    if not tool.read_only:
        await caller.before_effect()
    if approved or bypassed or answers or not tool.read_only:
        await caller.database(_commit_start, call, bypassed)
    failure, consequence = (Problem, "") if tool.read_only else (InDoubt, "Whether it took effect is unknown.")
    try:
        with _crash_as(failure, tool, consequence), asking(Asker(caller.actor.user_id, not caller.unattended)):
            value = await tool.run(caller, call.arguments)
    except inputs.InputNeeded as needed:
        unsaved = Continuation(**_fields_to_park(call), delegated=caller.is_delegation)
        ids = await caller.database(inputs.park, caller.actor, unsaved, needed)
        return _LEFT_FOR_THE_USER if caller.is_delegation else ParkedForInput(ids[0], elicitation_ids=tuple(ids))
    return Result(await _within_limit(value, caller.limits.bytes))


@transaction.atomic
def _commit_start(call: _Call, bypassed: Proposal | None) -> None:
    """Check the permissions once more, spend the approval and audit the start: all of it, or none."""
    _, held = _check_permission(call)
    if bypassed:
        if BYPASS not in held:
            raise Forbidden(f"Bypassing a confirmation needs the permission {BYPASS}, which you lack.")
        _audit(call, "confirmation.bypass", summary=bypassed.summary, acts_on=bypassed.target, diff=bypassed.diff)
    if call.confirmation_id and not approvals.consume(call.confirmation_id, call.attempt):
        message = "The approval has just been used, withdrawn or outlived, so this call did not run."
        raise Conflict(message, code="already_used")
    if call.continuation and not inputs.consume(call.continuation.pk, call.attempt):
        message = "The answer has just been used, withdrawn or outlived, so this call did not go on."
        raise Conflict(message, code="already_used")
    _audit(call, "tool.start", arguments=call.arguments)


@contextmanager
def _crash_as(failure: type[Problem], tool: Tool, consequence: str) -> Iterator[None]:
    """Turn a tool's own bug into this kind of `Problem`. Its details go only to the log."""
    try:
        yield
    except Problem:
        raise
    except Exception:
        logger.exception("The tool %s failed", tool.name)
        message = f"{tool.name} failed with an internal error; see the server's log. {consequence}"
        raise failure(message.strip(), code="tool_failed", status=500) from None


# 5. Size limit


async def _within_limit(value: object, limit: int) -> object:
    rows = value.get("rows") if isinstance(value, dict) else None
    if isinstance(rows, list) and len(rows) > _ROWS_ON_THE_LOOP:
        return await asyncio.to_thread(_cut_to, value, limit)
    return _cut_to(value, limit)


def _cut_to(value: object, limit: int) -> object:
    value = storable(value)
    content = as_text(value).encode()
    if not limit or len(content) <= limit + _ENVELOPE_BYTES:
        return value
    if isinstance(value, dict):
        # What a result says of its own gaps must not be the part that is cut off.
        gaps = {name: value[name] for name in ("truncated", "warnings", "not_checked") if name in value}
        content = to_json(gaps | value).encode()
    return f"{content[:limit].decode(errors='ignore')}\n[The result is cut at {limit:,} of {len(content):,} bytes.]"


# Trace and audit, around every stage


async def _traced_and_audited(call: _Call, attempt: Awaitable[Outcome]) -> Outcome:
    async def outcome_or_refusal() -> Outcome:
        try:
            return await attempt
        except Problem as problem:
            return _refusal(problem)

    try:
        outcome = await traced_call(call.caller.call_id, call.arguments, outcome_or_refusal())
    except (Exception, asyncio.CancelledError):
        runtime.spawn(retry_in_db(_audit_end, call, Refusal("interrupted", "")))
        raise
    await asyncio.shield(call.caller.database(_audit_end, call, outcome))
    return outcome


def _refusal(problem: Problem) -> Refusal:
    return Refusal(problem.code, storable_text(problem.message), problem.status, isinstance(problem, InDoubt))


def _audit_end(call: _Call, outcome: Outcome) -> None:
    details: Json
    match outcome:
        case Result(value):
            details = {"outcome": "ok", "result_bytes": len(to_json(value).encode())}
        case Refusal(code, message):
            details = {"outcome": code, "result_bytes": 0, "error": message}
        case Parked():
            details = {"outcome": "parked", "result_bytes": 0}
    _audit(call, "tool.call", arguments=call.arguments, **details)


def _audit(call: _Call, action: str, **details: Any) -> None:
    caller = call.caller
    links = {
        "call_id": caller.call_id,
        "step_id": caller.step_id,
        "confirmation_id": call.confirmation_id,
        "parent_call_id": caller.parent_call_id,
    }
    details |= {name: value for name, value in links.items() if value}
    place = {"session_id": caller.session_id, "turn_id": caller.turn_id}
    audit(caller.actor, action, call.name, attempt=call.attempt, **place, **details)


# Resuming a parked call


async def resume_call(caller: Caller, confirmation_id: str) -> Outcome:
    """Go on with a call that waits for approval, with its stored arguments. It stays parked while undecided.

    If its target has changed since the approval, a turn's call is parked anew, and any other is refused.
    """
    actor = caller.actor
    try:
        confirmation = await caller.database(
            lambda: approvals.owned(actor.user_id, confirmation_id, source=actor.source, session_id=caller.session_id)
        )
    except Problem as problem:
        return _refusal(problem)
    caller = replace(caller, call_id=confirmation.call_id)
    call = _Call(caller, confirmation.tool_name, confirmation.arguments, confirmation_id=confirmation.pk)
    return await _traced_and_audited(call, _after_decision(call, confirmation))


async def _after_decision(call: _Call, confirmation: Confirmation) -> Outcome:
    caller, status = call.caller, confirmation.status
    if status == Status.PENDING:
        return Parked(confirmation.pk, confirmation.summary, confirmation.diff)
    if confirmation.continuation_id:
        call.continuation = await _stored_continuation(caller, confirmation.continuation_id)
    if status != Status.APPROVED:
        await _withdraw_answers(call, status)
        await caller.database(approvals.stop_awaiting, confirmation.pk)
        return _NOT_APPROVED[status]
    try:
        tool, _, proposal = await _check(call)
        if proposal is None or proposal.digest != confirmation.proposal_digest:
            raise Conflict(_TARGET_CHANGED, code="target_changed")
        return await _execute(call, tool, approved=proposal)
    except Problem as problem:
        # The caller is told that it did not run, so the approval must not linger for a later call.
        await caller.database(approvals.withdraw, caller.actor, confirmation, problem.code)
        await _withdraw_answers(call, problem.code)
        if problem.code != "target_changed" or not caller.turn_id or call.continuation:
            raise
        # Most often an earlier call of its batch changed it. Left to the model, this one might never be made again.
        tool, _, proposal = await _check(call)
        if proposal is None:
            raise
        return await _run_if_approved(call, tool, proposal, asked_again=True)


async def resume_input(caller: Caller, continuation_id: str) -> Outcome:
    """Go on with a call whose server asked for input, with its stored arguments and state."""
    continuation = await _stored_continuation(caller, continuation_id)
    call = _Call(caller, continuation.tool_name, continuation.arguments, continuation=continuation)
    return await _traced_and_audited(call, _after_input(call, continuation))


async def _after_input(call: _Call, continuation: Continuation) -> Outcome:
    if refusal := _NOT_ANSWERED.get(continuation.status):
        await _withdraw_answers(call, refusal.code)
        return refusal
    try:
        return await _check_and_run(call)
    except Problem as problem:
        await _withdraw_answers(call, problem.code)
        raise


async def _stored_continuation(caller: Caller, continuation_id: str) -> Continuation:
    return await caller.database(inputs.continuations(caller.actor.user_id, caller.session_id, pk=continuation_id).get)


async def _withdraw_answers(call: _Call, reason: str) -> None:
    if call.continuation:
        await call.caller.database(inputs.withdraw, call.caller.actor, call.continuation, reason)


# What the caller is told of a call that does not go on

_NOT_APPROVED = {
    Status.DENIED.value: Refusal(
        "denied",
        "The user denied this action, so it did not run. Do not try it again, by this or another way, "
        "unless the user asks you to.",
        403,
    ),
    Status.EXPIRED.value: Refusal(
        "expired", "The request for approval expired, so the action did not run. Ask again if it is still wanted.", 409
    ),
    Status.CANCELED.value: Refusal("canceled", "The request for approval was canceled. The action did not run.", 409),
    Status.CONSUMED.value: Refusal(
        "already_used", "This approval has already been used, and the action was not run a second time.", 409
    ),
}
_NOT_ANSWERED = {
    "declined": Refusal(
        "denied", "The user declined the server's question, so the call did not finish. Do not try it again.", 403
    ),
    "canceled": Refusal(
        "canceled", "The server's question was canceled, so the call did not finish. Do not try it again.", 409
    ),
    "expired": Refusal("expired", "The server's question expired, so the call did not finish.", 409),
    "consumed": Refusal("already_used", "This answer has already been sent, and was not sent a second time.", 409),
}
_LEFT_FOR_THE_USER = Refusal(
    "input_required",
    "The server needs input from the user, who has been shown its question. Do not call again now. Report the tool "
    "and its exact arguments: once the user has answered, the identical call will go on with that answer.",
    409,
)
_NOT_FOR_A_DELEGATION = Refusal(
    "confirmation_required",
    "This call needs confirmation, which a delegation cannot ask for, so it did not run. Say so in your report.",
    403,
)
_TARGET_CHANGED = (
    "The target changed after the user was asked, so the approval no longer applies and nothing ran. "
    "Look at the target again, and repeat the call if it is still right."
)
