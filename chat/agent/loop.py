"""The one loop: ask the model, run what it calls, and go round until it answers.

A direct answer, a plan's step, a sandbox delegation and a scheduled run are all this loop, each with its own `Run`.
`context` holds what the model sees, `tools` runs what it calls, and `streaming` shows both to the user. `repair` has
an answer checked before it stands.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from chat.agent import history, records
from chat.agent.context import Context, OutOfRoom
from chat.agent.protocols import LastAnswer, PendingInput, Run
from chat.agent.records import Ending, Record, failure
from chat.agent.repair import Repairer
from chat.agent.results import plain_answer
from chat.agent.streaming import ReplyStream, notice_part, steering_part, stream_step
from chat.agent.tools import CallRunner, FinishedCalls, LoopGuard, Toolset
from profiles.exchange import BudgetExhausted, Capacity, ContextOverflow, Declined, Finish, ModelError, Reply
from seizu.config import config
from seizu.core.storable import Json

HANDED_OVER = Ending("success", "handed_over")
_ANSWERED = Ending("success", "end_turn")
_CUT_SHORT = {"length": Ending("partial", "output_limit", "The answer reached the output limit.")}
_EMPTY = Ending("partial", "empty_reply", "The model gave no answer.")
_CIRCLING = Ending("partial", "loop_detected", "The model kept repeating the same calls, so it was stopped.")
_CALL_TOO_LARGE = Ending("partial", "call_too_large", "A tool call was twice too large for the model's output limit.")
_OVERFLOWED = Ending(
    "partial", "context_overflow", "The provider refused the request as too large, even after it was halved."
)
_AT_THE_LIMIT = "This needs more than {} tool calls, so it goes on as an investigation."
_NO_TOOLS = "This model is given no tools, so it cannot read the graph. An admin can change that in its profile."


@dataclass(frozen=True)
class Start:
    """Where a run begins."""

    transcript: Sequence[Record]
    finished: FinishedCalls = field(default_factory=FinishedCalls)
    decided_calls: Sequence[str] = ()
    """The ids of parked calls on which the user has now decided."""
    tools: Sequence[str] = ()
    """The tools to disclose from the first request."""


async def run_loop(run: Run, start: Start) -> Ending:
    """Run until the model answers, a call waits for a person, or a limit is reached."""
    try:
        loop = _Loop(run, await run.model.capacity(run.stage), start)
        return await loop.until_answered(start.decided_calls)
    except ModelError as error:
        return failure("provider_error", str(error))


async def answer_only(run: Run, transcript: Sequence[Record], ending: Ending) -> Ending:
    """Skip to the end of the loop: one last answer, with tools off."""
    loop = _Loop(run, await run.model.capacity(run.stage), Start(transcript))
    if (await loop.read_input()).compact:
        with suppress(OutOfRoom):
            await loop.context.fit(manual=True)
    return await loop.answer_anyway(ending)


def _with_shortfall(ending: Ending, shortfall: Ending | None) -> Ending:
    """Add to an ending why its last answer is missing or cut. An earlier reason for stopping stays the main one."""
    if shortfall is None or shortfall.error == ending.error:
        return ending
    if ending.outcome == "success":
        return replace(shortfall, notes=ending.notes)
    return replace(ending, notes=(*ending.notes, shortfall.error))


def _declined(error: Declined) -> Ending:
    return Ending("partial", "content_filter", f"{error} Reword the question, or ask it with another model.")


class _StopEarly(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class _Loop:
    def __init__(self, run: Run, capacity: Capacity, start: Start) -> None:
        self.run = run
        self.context = Context(run, capacity, start.transcript)
        self.toolset = Toolset(run, self.context)
        self.toolset.disclose(start.tools, config.CHAT_LLM_DISCLOSE_SKILL_TOOLS_MAX_TOKENS)
        self.context.set_preamble(self.toolset.system_prompt, self.toolset.offers)
        self.calls = CallRunner(run, self.context, self.toolset, start.finished)
        self.guard = LoopGuard(run.policy)
        self.repairer = Repairer(run, self.context)
        self.retried: set[str] = set()
        """The kinds of bad reply that have had their second try."""
        self.nudge: history.Messages = []
        """A prompt for the second try. It goes last in that request, and is not stored."""
        self.refused: Ending | None = None
        """Why the provider or the budget gave no whole reply to the latest request for a last answer."""

    async def until_answered(self, decided_calls: Sequence[str]) -> Ending:
        if not self.context.capacity.can_use_tools:
            self.run.journal.emit(notice_part("no_tools", _NO_TOOLS))
        await self.context.add_background()
        try:
            ending = await self.resume_calls(decided_calls) if decided_calls else None
            while ending is None:
                if self.run.deadline.is_near:
                    raise _StopEarly(records.out_of_time(self.run.deadline.reason))
                ending = await self.go_round()
        except _StopEarly as stop:
            return await self.answer_anyway(stop.ending)
        except BudgetExhausted as limit:
            return await self.answer_anyway(records.over_budget(limit))
        except OutOfRoom as error:
            return await self.answer_anyway(Ending("partial", "context_overflow", str(error)))
        except Declined as error:
            return await self.answer_anyway(_declined(error))
        return ending

    async def go_round(self) -> Ending | None:
        """Ask the model once, and act on its reply. None means that the run goes on."""
        pending = await self.read_input()
        if picked := self.toolset.picked_skills():
            with stream_step(self.run.journal):
                self.context.add(records.tool_calls(picked))
                await self.run_calls(picked, unparsed={})
        self.context.set_preamble(self.toolset.system_prompt, self.toolset.offers)
        await self.context.fit(spare=history.size(self.nudge), manual=pending.compact)
        try:
            with stream_step(self.run.journal) as stream:
                reply = await self.context.ask(stream, self.nudge, read_only=self.calls.has_only_read)
                return await self.act_on(await self.repairer.checked(reply, stream), stream)
        except ContextOverflow:
            self.retry_once("overflow", otherwise=_OVERFLOWED)
            self.context.halve()
            return None

    async def read_input(self) -> PendingInput:
        """Add the messages that the user has sent meanwhile."""
        pending = await self.run.inbox.collect()
        for steering_id, text in pending.steering.items():
            self.context.add(records.steering(steering_id, text))
            self.run.journal.emit(steering_part(steering_id, text))
        return pending

    async def act_on(self, reply: Reply, stream: ReplyStream) -> Ending | None:
        policy, calls = self.run.policy, history.calls_of(reply.message)
        if calls and reply.finish == "length":
            prompt = policy.cut_call_prompt
            if self.keep_answer(stream):  # Some providers refuse two replies in a row, so the prompt is stored too.
                self.context.add(records.from_user("loop", prompt))
                prompt = ""
            self.retry_once("cut_call", prompt, otherwise=_CALL_TOO_LARGE)
            return None
        stream.close()
        if not calls and not reply.message.text.strip():
            self.retry_once("empty", policy.empty_reply_prompt, otherwise=_EMPTY)
            return None
        self.retried, self.nudge = set(), []
        self.context.add(Record("message", history.to_stored(reply.message)))
        if not calls:
            return _CUT_SHORT.get(reply.finish, _ANSWERED)
        return await self.run_calls(calls, reply.message.additional_kwargs.get("unparsed", {}))

    def retry_once(self, kind: str, prompt: str = "", *, otherwise: Ending) -> None:
        """Give each kind of bad reply one more try, until a good reply clears them all."""
        if kind in self.retried:
            raise _StopEarly(otherwise)
        self.retried.add(kind)
        if prompt:
            self.nudge = [history.user_message("loop", prompt)]

    async def run_calls(self, calls: list[Json], unparsed: dict[str, str]) -> Ending | None:
        policy = self.run.policy
        self.calls.announce(calls)
        verdict = self.guard.judge(calls)
        if verdict == "stop":
            for call in calls:
                self.calls.refuse(call, "It repeats earlier calls.")
            raise _StopEarly(_CIRCLING)
        await self.calls.run(calls, unparsed)
        if pause := self.pause():
            return pause
        if self.calls.hit_limit and self.run.hands_over_at_limit:
            self.run.journal.emit(notice_part("hand_over", _AT_THE_LIMIT.format(policy.max_actions)))
            return HANDED_OVER
        if self.calls.hit_limit:
            limit = f"The turn reached its limit of {policy.max_actions} tool calls."
            raise _StopEarly(Ending("partial", "action_limit", limit))
        if verdict == "warn":
            self.context.add_note(policy.loop_warning_prompt)
            self.run.journal.emit(notice_part("loop_warning", "The model was repeating itself, and was told so."))
        self.context.note_headroom()
        return None

    async def resume_calls(self, call_ids: Sequence[str]) -> Ending | None:
        """Run the parked calls again, now that the user has decided on them."""
        calls = [call for each in self.context.messages for call in history.calls_of(each) if call["id"] in call_ids]
        with stream_step(self.run.journal):
            self.calls.announce(calls)
            for call in calls:
                self.run.journal.record(Record("resumed", {"tool_call_id": call["id"]}))
            await self.calls.run(calls, unparsed={})
        return self.pause()

    def pause(self) -> Ending | None:
        """Give the ending of a run that waits for a person, or that its caller is to take over."""
        if self.calls.has_parked:
            return Ending("blocked", "confirmation_required")
        return HANDED_OVER if self.toolset.has_handed_over else None

    async def answer_anyway(self, ending: Ending) -> Ending:
        """End an early stop with an answer from what was found: the model's, or else a list of the calls."""
        if ending.outcome == "budget_exhausted":
            self.repairer.give_up()
        was_silent = ending.stop_reason in ("empty_reply", "content_filter")
        last = self.run.last_answer or LastAnswer(
            [] if was_silent else [self.run.policy.last_answer_prompt], plain_answer
        )
        for prompt in last.prompts:
            if "content_filter" in (ending.stop_reason, self.refused and self.refused.stop_reason):
                break  # The same conversation would be declined again.
            if finish := await self.ask_without_tools(f"{ending.error} {prompt}".strip()):
                return _with_shortfall(ending, self.refused or _CUT_SHORT.get(finish))
        if not self.calls.results and ending.stop_reason == "context_overflow":
            return failure(ending.stop_reason, ending.error)
        with stream_step(self.run.journal) as stream:
            stream.text(last.fallback(ending.error, self.calls.results))
            self.keep_answer(stream)
        return _with_shortfall(ending, self.refused or (None if was_silent else _EMPTY))

    async def ask_without_tools(self, prompt: str) -> Finish | None:
        """Ask for a last answer. None means that no text came."""
        nudge, self.refused = [history.user_message("loop", prompt)], None
        try:
            await self.context.fit(spare=history.size(nudge), may_summarise=False)
            with stream_step(self.run.journal) as stream:
                try:
                    reply = await self.context.ask(stream, nudge, may_call_tools=False, is_last=True)
                    finish = (await self.repairer.checked(reply, stream, is_last=True)).finish
                except ContextOverflow:
                    raise
                except Declined as error:
                    finish, self.refused = "length", _declined(error)
                except ModelError as error:  # Any text that came before the failure is kept, as a cut answer.
                    finish, self.refused = "length", Ending("partial", "provider_error", str(error))
                except BudgetExhausted as limit:
                    finish, self.refused = "length", records.over_budget(limit)
                return finish if self.keep_answer(stream) else None
        except OutOfRoom:
            return None
        except ContextOverflow:
            if "overflow" in self.retried:
                return None
            self.retried.add("overflow")
            self.context.halve()
            return await self.ask_without_tools(prompt)

    def keep_answer(self, stream: ReplyStream) -> bool:
        """Record the streamed text as the answer, and say whether there was any."""
        stream.close()
        if not stream.whole_text.strip():
            return False
        self.context.add(records.answer(stream.whole_text))
        return True
