"""Running a turn on a worker: claim it, load its conversation, run the agent, and store how it ended.

`leases.Runner` interrupts the work on a stop, a time-out or a lost claim. `setup.py` gives the agent its model, tools
and skills, and `end.py` holds the last transaction.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from chat import branches, tracing
from chat.access import session_lock
from chat.agent import slash_commands
from chat.agent.loop import Start
from chat.agent.plan.orchestrator import answer_turn
from chat.agent.records import Ending, Record, failure
from chat.agent.streaming import RecordingJournal
from chat.agent.tools import FinishedCalls
from chat.checks.verdict import AnswerReview
from chat.files.attachments import tools_for_files
from chat.log.write import RunIdentity, log_writer
from chat.models import Status, Turn
from chat.turns.end import end_own_turn
from chat.turns.leases import TIMED_OUT, Runner, claim_with, earliest_useful_expiry, reap
from chat.turns.sandbox import sandbox_session_for
from chat.turns.setup import NOT_ALLOWED, TurnSetup
from chat.turns.steering import TurnInbox, start_follow_up
from chat.turns.steps import StepDispatcher
from seizu.core import coordination
from seizu.core.db import retry_in_db, single_write

_SESSION_LOCKED = failure("session_locked", "Other work kept this session locked. Send the message again.")
_LOCK_WAIT_SECONDS = 3 * coordination.LOCK_TTL_SECONDS


@dataclass(frozen=True)
class ClaimedTurn:
    setup: TurnSetup
    start: Start
    resumed: list[Record]
    """What earlier turns did for its question, with any unfinished plan. A new message leaves all that behind."""


async def claim_and_run(turn_id: str) -> None:
    """Run the turn to its end, unless another worker has it. Call this on the runtime loop."""
    if Runner.accepting and (claimed := await claim_with(claim_turn, turn_id)):
        with tracing.turn_running(claimed.setup.turn):
            await TurnRunner(claimed).run()


def claim_turn(turn_id: str, claim: str) -> ClaimedTurn | None:
    """Become the turn's only runner, if nobody else is, and load what it needs. Safe to repeat with the same claim."""
    is_free = Q(claim="", stop_requested=False) & ~Q(expires_at__lt=earliest_useful_expiry())
    claimable = Turn.objects.filter(is_free | Q(claim=claim), pk=turn_id, status=Status.RUNNING)
    with single_write():
        is_mine = claimable.update(claim=claim, lease_at=Now())
    turn = Turn.objects.select_related("owner").filter(pk=turn_id).first() if is_mine else None
    if turn is None:
        reap(pk=turn_id)
        return None
    request = turn.request
    if turn.unattended and turn.expires_at is None and request.time_limit:
        turn.expires_at = timezone.now() + timedelta(seconds=request.time_limit)
        with single_write():
            claimable.update(expires_at=turn.expires_at)
    resumed = [] if request.message else branches.since_question(turn_id)
    finished_calls = FinishedCalls(resumed if request.continue_response else ())
    start = Start(branches.transcript(turn_id), finished_calls, list(request.decided), tools_for_files(request))
    return ClaimedTurn(TurnSetup(turn), start, resumed)


class TurnRunner(Runner):
    """Answers the turn, and holds its session's lock meanwhile against compaction and deletion."""

    def __init__(self, claimed: ClaimedTurn) -> None:
        self._claimed = claimed
        self._turn = turn = claimed.setup.turn
        seconds_left = (turn.expires_at - timezone.now()).total_seconds() if turn.expires_at else None
        super().__init__(RunIdentity(turn.pk, turn.claim), seconds_left, TIMED_OUT)

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            await coordination.locks().release(session_lock(self._turn.session_id), self._turn.claim)

    async def work(self) -> Ending:
        turn, setup = self._turn, self._claimed.setup
        if "chat:use" not in setup.held:
            return NOT_ALLOWED
        lock = session_lock(turn.session_id)
        if not await coordination.wait_for_lock(lock, turn.claim, _LOCK_WAIT_SECONDS):
            return _SESSION_LOCKED
        self.locks[lock] = turn.claim

        journal = RecordingJournal(self.log)
        run = await setup.build_run(self.log.author, journal, TurnInbox(turn))
        run = replace(run, deadline=turn.deadline)
        if slash_commands.is_query(turn.request.message):
            return await slash_commands.run_query(run, turn.request.message)
        if sandbox := sandbox_session_for(run, setup.skills):
            run = sandbox.run
        run = replace(run, review=AnswerReview(self.log))
        start, resumed, has_router = self._claimed.start, self._claimed.resumed, turn.model_choice.has_router
        return await answer_turn(run, journal, start, StepDispatcher(setup), resumed, has_router=has_router)

    async def finish(self, ending: Ending) -> None:
        unwritten = await log_writer().take_last_batch(self.log)
        if not self.log.is_abandoned:
            await retry_in_db(end_own_turn, ending, unwritten, start_follow_up)
