"""A turn's work: the loop's own answer or, where the request needs it, a plan that is run and then answered."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from chat.agent import history, records
from chat.agent.loop import HANDED_OVER, Start, run_loop
from chat.agent.plan import planner, stages
from chat.agent.plan.answer import answer_from, shortfall
from chat.agent.plan.briefing import brief_for
from chat.agent.plan.shares import shares_of
from chat.agent.plan.stages import OutOfTime, Verdict
from chat.agent.plan.state import JobOutcome, Plan, Status, Step, unfinished_plan
from chat.agent.plan.steps import Job, Workers, effects_in
from chat.agent.protocols import LoopTool, Run
from chat.agent.records import Ending, Record
from chat.agent.slash_commands import skill_calls
from chat.agent.streaming import RecordingJournal, steering_part
from plugins.outcomes import Outcome, Result
from profiles.exchange import BudgetExhausted, ToolOffer
from profiles.policy import max_actions_of_sub_run
from seizu.config import config
from seizu.core.ids import new_id
from seizu.core.storable import Json, to_json

_BRIEF_WINDOW_SHARE = 0.3
_STEERING_POLL_SECONDS = 1
_MOST_FAULTS = 3
_LASTING_FAULTS = ("permission_denied", "context_overflow", "content_filter")
_USABLE = ("passed", "done", "unverified")
_LOST = ("failed", "stopped", "skipped")
_FILLER = "the and for that this with was were are not but its has have had does did from which step report"


async def _acknowledge(call_id: str, arguments: Json) -> Outcome:
    return Result("The investigation has begun. Its findings will follow.")


_START_PLAN = LoopTool(
    ToolOffer(
        "start_plan",
        "Hand over a request that needs several separate investigations, not just a few queries.",
        {"type": "object", "properties": {}},
        read_only=False,
    ),
    _acknowledge,
    hands_over=True,
)


async def answer_turn(
    run: Run, journal: RecordingJournal, start: Start, workers: Workers, resumed: Sequence[Record], *, has_router: bool
) -> Ending:
    """Answer directly, or by a plan. `resumed` is all that earlier turns did for this turn's question.

    `journal` is that of the run and of its tools too, since they record which effects have started.
    """
    plan, limit = unfinished_plan(resumed), None
    if plan is None:
        has_planned = any(record.kind == "plan" for record in resumed)
        if (ending := await _answer_directly(run, start, has_router, has_planned)) != HANDED_OVER:
            return ending
    if plan is None or not plan.steps:
        messages = history.replay([*start.transcript, *journal.records])
        plan = planner.empty_plan(messages, effects_in([*resumed, *journal.records]))
        journal.record(plan.as_record())
        try:
            await planner.fill_in(run, plan, messages)
        except BudgetExhausted as refusal:
            limit = _ending_at(refusal)
    if plan.steps:
        plan.reopen(on_request=not start.decided_calls)
        limit = await _Scheduler(run, workers, plan).run_plan()
    if any(step.status == "paused" for step in plan.steps.values()):
        return Ending("blocked", "confirmation_required", notes=tuple(plan.notes))
    return await answer_from(replace(run, loop_tools=[_START_PLAN]), plan, [*start.transcript, *journal.records], limit)


async def _answer_directly(run: Run, start: Start, has_router: bool, has_planned: bool) -> Ending:
    """Run the loop, or give `HANDED_OVER` if the request needs a plan. Without a router, that costs no extra call."""
    if not (config.CHAT_ORCHESTRATOR_ENABLED and run.tools.offers and run.policy.allows(_START_PLAN.offer.name)):
        return await run_loop(run, start)
    run = replace(run, hands_over_at_limit=not has_planned)
    messages = history.replay(start.transcript) if has_router else []
    # The router would judge a resumed request as it did before, and have all its work done again.
    if not has_router or history.origin_of(messages[-1]) == "resumption":
        return await run_loop(replace(run, loop_tools=[_START_PLAN]), start)
    has_calls_waiting = start.decided_calls or skill_calls(messages, run.skills.cards)
    if not has_calls_waiting and await planner.router_says_plan(run, messages):
        return HANDED_OVER
    return await run_loop(run, start)


def _ending_at(refusal: BudgetExhausted) -> Ending:
    return records.out_of_time(str(refusal)) if isinstance(refusal, OutOfTime) else records.over_budget(refusal)


class _Scheduler:
    """Runs a plan. A step starts as soon as its own dependencies have passed: there are no waves."""

    def __init__(self, run: Run, workers: Workers, plan: Plan) -> None:
        self.run = run
        self.workers = workers
        self.plan = plan
        self.deadline = run.deadline.for_its_parts()
        self.limit: Ending | None = None
        """Set once the turn's time or budget has stood in a step's way. Nothing starts after that."""
        self.schema = ""
        self.active: set[str] = set()
        self.changed = asyncio.Event()
        self.reading = asyncio.Lock()

    async def run_plan(self) -> Ending | None:
        """Run until every step has ended, is paused, or waits for one that is. Return the limit that it met, if any."""
        self.post_plan(list(self.plan.steps.values()))
        await self.fetch_schema()
        async with asyncio.TaskGroup() as tasks:
            while True:
                await self.read_steering()
                self.changed.clear()
                self.close_unreachable()
                for step in self.ready():
                    self.active.add(step.id)
                    tasks.create_task(self.take(step))
                if not self.active:
                    return self.limit
                with suppress(TimeoutError):
                    async with asyncio.timeout(_STEERING_POLL_SECONDS):
                        await self.changed.wait()

    async def fetch_schema(self) -> None:
        """Fetch the graph's schema once for all the steps, if the user may query."""
        if self.run.policy.allows("graph__schema") and any(o.name == "graph__schema" for o in self.run.tools.offers):
            outcome = await self.run.tools.call(new_id(), "graph__schema", {})
            self.schema = to_json(outcome.value) if isinstance(outcome, Result) else ""

    async def read_steering(self) -> None:
        """Take the user's new messages, for verifiers, later steps and the answer. A running step reads its own."""
        async with self.reading:
            steering = (await self.run.inbox.collect(steering_only=True)).steering
        for steering_id, text in steering.items():
            self.run.journal.record(records.steering(steering_id, text))
            self.run.journal.emit(steering_part(steering_id, text))
        if steering:
            self.plan.steering |= steering
            self.run.journal.record(self.plan.as_record())

    # Which steps can run

    def waiting(self) -> list[Step]:
        return [step for step in self.plan.steps.values() if step.status == "pending" and step.id not in self.active]

    def needs(self, step: Step) -> list[Step]:
        # A step mapped over an expanded one can expand at once. Each of its children then waits for its own.
        if step.map_over and self.plan.steps[step.map_over].status == "expanded":
            return []
        return self.plan.awaited_by(step)

    def ready(self) -> list[Step]:
        ready = [step for step in self.waiting() if all(each.status in _USABLE for each in self.needs(step))]
        limit = config.CHAT_ORCHESTRATOR_MAX_PARALLEL
        return ready[: max(limit - len(self.active), 0)] if limit else ready

    def close_unreachable(self) -> None:
        while any(map(self.close_if_unreachable, self.waiting())):
            pass

    def close_if_unreachable(self, step: Step) -> bool:
        lost = [each for each in self.needs(step) if each.status in _LOST]
        if for_good := [each for each in lost if not each.can_continue]:
            why = f"It needs {for_good[0].id}, which {shortfall(for_good[0])}."
            self.move(step, step.status_if_left if step.optional else "failed", why)
        elif not self.leave_at_limit(step) and lost:
            self.move(step, step.status_if_left, f"It needs {lost[0].id}, which {shortfall(lost[0])}.", for_now=True)
        return step.status != "pending"

    def leave_at_limit(self, step: Step) -> bool:
        """Leave the step for a later turn if this one is out of time or budget, and say whether it is."""
        if self.limit is None and self.deadline.is_near:
            self.limit = records.out_of_time(self.deadline.reason)
        if self.limit:
            self.move(step, step.status_if_left, self.limit.error, for_now=True)
        return self.limit is not None

    # Running one

    async def take(self, step: Step) -> None:
        spend = await self.run.model.spend()
        if step.optional and spend["past_soft_limit"] and not step.runs:
            self.move(step, "skipped", "It was optional, and the budget was running low.", for_now=True)
        elif step.map_over:
            await self.expand(step)
        else:
            await self.run_until_settled(step, spend)
        self.active.discard(step.id)
        self.changed.set()

    async def expand(self, step: Step) -> None:
        try:
            children = await stages.expand(self.run, self.plan, step)
        except BudgetExhausted as refusal:
            self.limit = self.limit or _ending_at(refusal)
            self.leave_at_limit(step)
            return
        if children:
            self.move(step, "expanded")
            self.plan.steps |= {child.id: child for child in children}
            self.post_plan(children)
        else:
            step.map_over = ""
            self.move(step, "pending")

    async def run_until_settled(self, step: Step, spend: Json) -> None:
        """Run a step, verify it, and try again while that can help."""
        faults = 0
        while True:
            outcome = await self.run_once(step, await self.job_for(step, spend))
            if outcome.stop_reason == "confirmation_required":
                self.move(step, "paused")
                return
            if outcome.stop_reason == "budget_exhausted":
                self.limit = self.limit or records.over_budget(outcome.error)
                step.forget_an_empty_start()
            if outcome.stop_reason in ("budget_exhausted", "timeout") and self.leave_at_limit(step):
                return
            if outcome.broke_off:
                faults += 1
                is_retried = self.after_fault(step, outcome, faults)
            else:
                is_retried = self.after_verdict(step, outcome, await self.verify(step))
            if not is_retried or self.leave_at_limit(step):
                return
            spend = await self.run.model.spend()

    async def job_for(self, step: Step, spend: Json) -> Job:
        room = history.chars_for((await self.run.model.capacity("worker")).window * _BRIEF_WINDOW_SHARE)
        tools = [step.required_action, *step.tools] if step.required_action else [*step.tools]
        if config.CHAT_LLM_DISCLOSE_SKILL_TOOLS:
            tools += [tool for card in self.run.skills.cards if card.id in step.skills for tool in card.tools]
        return Job(
            id=new_id(),
            step_id=step.id,
            goal=step.goal,
            brief=brief_for(self.plan, step, self.schema, room),
            steering=self.plan.steering,
            tools=tools,
            shares=shares_of(spend, self.plan.levels_left(), len(self.active)),
            deadline=self.deadline,
            max_actions=max_actions_of_sub_run(spend),
            plan_size=len(self.plan.steps),
            effects=self.plan.effects + step.effects,
            earlier_runs=list(step.runs),
            continues=step.runs_of_attempt,
        )

    async def run_once(self, step: Step, job: Job) -> JobOutcome:
        began = time.monotonic()

        def set_waiting(is_waiting: bool) -> None:
            nonlocal began
            began = time.monotonic()
            self.move(step, "pending" if is_waiting else "running")

        if not step.runs_of_attempt:
            step.attempts += 1
        step.runs_of_attempt += 1
        step.runs.append(job.id)
        self.move(step, "running")
        await self.run.journal.commit()
        outcome = await self.workers.run(job, set_waiting)
        step.seconds += time.monotonic() - began
        step.take_in(outcome)
        for call_id, was_started in outcome.unanswered.items():
            self.run.journal.emit(records.interrupted_part(call_id, was_started=was_started) | {"step_id": step.id})
        return outcome

    async def verify(self, step: Step) -> Verdict:
        self.move(step, "verifying")
        await self.read_steering()
        try:
            return await stages.verify(self.run, self.plan, step)
        except BudgetExhausted as refusal:
            self.limit = self.limit or _ending_at(refusal)
            return Verdict(None, str(refusal))

    def after_fault(self, step: Step, outcome: JobOutcome, faults: int) -> bool:
        """Fail a step that broke off, or return True to have it tried again."""
        step.runs_of_attempt = 0
        if step.effects:
            # Its next attempt might make the same change in other words, so only the user may ask for one.
            why = f"{outcome.error} It had begun to change something, so it was not tried again."
        elif faults >= _MOST_FAULTS or outcome.stop_reason in _LASTING_FAULTS or not self.has_attempts_left(step):
            why = outcome.error
        else:
            step.setbacks.append(f"Attempt {step.attempts} broke off. {outcome.error}")
            return True
        self.move(step, "failed", why, for_now=True)
        return False

    def after_verdict(self, step: Step, outcome: JobOutcome, verdict: Verdict) -> bool:
        """Settle a step as its verdict says, or return True to have it tried again."""
        if verdict.passed:
            step.verdict = verdict.reason
            self.move(step, "passed" if self.run.policy.verify_steps else "done")
            return False
        if verdict.passed is None:
            self.move(step, "unverified", verdict.reason, for_now=True)
            return False
        # A step that ran out of new calls would again, and one that is told the same twice will not mend it.
        is_stuck = outcome.stop_reason == "loop_detected"
        if is_stuck or not self.has_attempts_left(step) or _was_said_before(verdict.reason, step.rejections):
            self.move(step, "failed", verdict.reason)
            return False
        step.runs_of_attempt = 0
        step.rejections.append(verdict.reason)
        step.setbacks.append(f"Attempt {step.attempts} was rejected. {verdict.reason}")
        return True

    def has_attempts_left(self, step: Step) -> bool:
        # A step that has paused would ask the user the same again.
        return not step.was_paused and not 0 < config.CHAT_ORCHESTRATOR_MAX_ITERATIONS <= step.attempts

    # Showing and recording, always in the same commit

    def post_plan(self, new_steps: list[Step]) -> None:
        self.run.journal.emit(self.plan.as_part())
        for step in new_steps:
            self.run.journal.emit(step.as_part())
        self.run.journal.record(self.plan.as_record())

    def move(self, step: Step, status: Status, error: str = "", *, for_now: bool = False) -> None:
        step.status, step.error, step.can_continue = status, error, for_now
        self.run.journal.emit(step.as_part())
        self.run.journal.record(Record("plan", {"step": step.model_dump()}))


def _was_said_before(rejection: str, earlier: Sequence[str]) -> bool:
    return any(_is_same_rejection(rejection, each) for each in earlier)


def _is_same_rejection(one: str, other: str) -> bool:
    """Compare two rejections by their words, since a verifier words each verdict afresh."""
    first, second = (set(re.findall(r"\w{3,}", text.casefold())).difference(_FILLER.split()) for text in (one, other))
    if min(len(first), len(second)) < 6:  # In a very short one, a single shared word would carry the ratio.
        return one.casefold().split() == other.casefold().split()
    return len(first & second) / len(first | second) >= 0.4
