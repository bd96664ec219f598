"""One run of a step: the one loop with another prompt, a share of the budget and a report at the end."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Protocol, TypeVar

from pydantic import BaseModel

from chat.agent import history, records
from chat.agent.history import Messages
from chat.agent.loop import Start, run_loop
from chat.agent.plan.shares import Shares
from chat.agent.plan.state import Evidence, JobOutcome
from chat.agent.protocols import Deadline, LastAnswer, Run
from chat.agent.records import Ending, Record
from chat.agent.results import call_line, plain_report, shortened, untagged
from chat.agent.streaming import NestedJournal
from chat.agent.tools import FinishedCalls
from seizu.config import config

T = TypeVar("T")

_EVIDENCE_CHARS = 4000
_EVIDENCE_CALLS = 40
_REPORT = "Call no more tools. Write your report now: the findings with their identifiers, then what is still unknown."
_NARROW_REPORT = "In a few lines only: what did you establish, what is unfinished, and what is unknown?"
_GO_ON = "You were stopped early, and may now go on. Do what is left of your step, and then write a whole new report."


class Job(BaseModel):
    """One run of a step. It is stored, and any worker can take it."""

    id: str
    step_id: str
    goal: str
    brief: str
    steering: dict[str, str] = {}
    tools: list[str]
    shares: Shares = {}
    deadline: Deadline = Deadline()
    """The one that all the turn's steps have."""
    max_actions: int
    plan_size: int
    effects: list[Record] = []
    """Those that it must not repeat."""
    earlier_runs: list[str]
    continues: int
    """How many of the last of `earlier_runs` this one goes on from. The others were earlier attempts."""
    skills: dict[str, object] = {}
    """The turn's pinned skills, which the dispatcher adds."""

    def continued(self, earlier: Sequence[T]) -> Sequence[T]:
        """Pick, from one item for each earlier run, those of the runs that this one goes on from."""
        return earlier[len(earlier) - self.continues :]


class Workers(Protocol):
    async def run(self, job: Job, set_waiting: Callable[[bool], None], /) -> JobOutcome:
        """Have the job run once, somewhere. It has an outcome by its deadline, even if its worker dies.

        `set_waiting` is told when the job begins to wait for a slot, and when it has one.
        """


async def run_job(run: Run, job: Job, earlier: Sequence[list[Record]], decided: Collection[str]) -> Ending:
    """Run a step on a `StepModel`. `earlier` has the transcript of each of the job's earlier runs."""
    transcript = _with_unknown_results(list(chain(*job.continued(earlier))))
    if not transcript:
        transcript = [records.from_user("question", job.brief, topic=job.goal)]
        run.journal.record(transcript[0])
    elif history.final_answer(history.messages_in(transcript)) is not None:
        transcript.append(records.from_user("resumption", _GO_ON))
        run.journal.record(transcript[-1])
    finished = FinishedCalls(chain(job.effects, *map(_with_unknown_results, earlier)))
    decided_calls = [call_id for call_id in _unanswered(transcript) if call_id in decided]
    policy = run.policy.model_copy(
        update={
            "system_prompt": f"{run.policy.system_prompt}\n\n{run.policy.worker_prompt}",
            "max_actions": job.max_actions,
            "no_new_call_limit": config.CHAT_ORCHESTRATOR_STUCK_CALL_WINDOW,
        }
    )
    last_answer = LastAnswer([_REPORT, _NARROW_REPORT], partial(plain_report, job.goal))
    journal = NestedJournal(run.journal, step_id=job.step_id)
    run = replace(run, journal=journal, policy=policy, stage="worker", last_answer=last_answer)
    try:
        return await run_loop(run, Start(transcript, finished, decided_calls, job.tools))
    finally:
        journal.flush()


def job_outcome(ending: Ending, attempt: Sequence[Sequence[Record]], cost_usd: float) -> JobOutcome:
    """Say what a run came to, however it ended. `attempt` has the transcripts that it went on from, then its own."""
    transcript = _with_unknown_results(list(chain(*attempt)))
    messages = history.messages_in(transcript)
    succeeded = (call for call, result in history.answered_calls(messages) if result.status == "success")
    return JobOutcome(
        stop_reason=ending.stop_reason,
        error=ending.error,
        broke_off=ending.outcome == "failure" or ending.stop_reason == "content_filter",
        report=history.final_answer(messages) or "",
        evidence=evidence_in(messages),
        effects=effects_in(transcript),
        used=sorted(
            {str(call["args"].get("name") if call["name"] == "load_skill" else call["name"]) for call in succeeded}
        ),
        unanswered=records.left_open(attempt[-1]),
        cost_usd=cost_usd,
    )


def evidence_in(messages: Messages) -> list[Evidence]:
    evidence = [
        Evidence(call=call_line(call), result=shortened(untagged(result.text), _EVIDENCE_CHARS))
        for call, result in history.answered_calls(messages)
        if "__" in call["name"] and history.fate_of(result) != "not_run"  # The loop's own tools find nothing.
    ]
    return evidence[-_EVIDENCE_CALLS:]


def effects_in(transcript: Sequence[Record]) -> list[Record]:
    """Give the least transcript that tells `FinishedCalls` which calls have begun to change more than the sandbox."""
    answered = {call["id"]: (call, result) for call, result in history.answered_calls(history.messages_in(transcript))}
    effects = []
    for call_id, start in records.starts_in(transcript).items():
        if start.data.get("name", "").startswith("sandbox__"):
            continue
        if call_id in answered:
            call, result = answered[call_id]
            brief = history.with_result(result, shortened(untagged(result.text), _EVIDENCE_CHARS))
            effects += [records.tool_calls([call]), start, Record("message", history.to_stored(brief))]
        else:  # Of a delegation's call, its caller's transcript has only the start.
            effects.append(start)
    return effects


def _unanswered(transcript: Sequence[Record]) -> dict[str, str]:
    """Give the calls that have no result, as tool names by call id."""
    messages = history.messages_in(transcript)
    answered = {call["id"] for call, _ in history.answered_calls(messages)}
    calls = (call for message in messages for call in history.calls_of(message))
    return {call["id"]: call["name"] for call in calls if call["id"] not in answered}


def _with_unknown_results(transcript: list[Record]) -> list[Record]:
    started = records.starts_in(transcript)
    in_doubt = {call_id: name for call_id, name in _unanswered(transcript).items() if call_id in started}
    return transcript + [records.interrupted(call_id, name, was_started=True) for call_id, name in in_doubt.items()]
