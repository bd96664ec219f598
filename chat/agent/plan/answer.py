"""A plan's answer. Code says what was not reached and why, and then a model words what was found.

If no model can, the steps' own reports are the answer. That needs only the plan, so anyone who ends a turn can give it.
"""

from collections.abc import Sequence
from dataclasses import replace

from chat.agent import history, records
from chat.agent.loop import answer_only
from chat.agent.plan.briefing import evidence_within, reports_within, with_warnings
from chat.agent.plan.state import COMPLETE, Plan, Step, listed
from chat.agent.protocols import LastAnswer, Run
from chat.agent.records import Ending, Record
from chat.agent.results import plain_answer, tagged
from chat.agent.streaming import GAPS_ID, whole_text
from seizu.config import config
from seizu.core.storable import Json
from seizu.core.text import clipped

INCOMPLETE = "**This investigation is incomplete.**"

_FINDINGS_WINDOW_SHARE = 0.3
_FINDINGS_CHARS = 120_000
_SHOWN_WARNINGS_CHARS = 2000
_SHOWN_GOAL_CHARS = 120
_SHOWN_REASON_CHARS = 400
_SHORTFALLS = {
    "failed": "failed",
    "stopped": "was cut short",
    "skipped": "was not run",
    "unverified": "was not verified",
    "paused": "waits for your decision",
}
_STATUS_WORDS = {
    "passed": "verified",
    "done": "finished",
    "unverified": "not verified",
    "failed": "FAILED, so treat its findings with care",
    "stopped": "CUT SHORT, so its findings are incomplete and not verified",
    "skipped": "not run",
}
_NO_PLAN = "It ended before its plan was made, so no step was run."
_ANSWER_ONLY = "Write the answer from the findings above, briefly, and nothing else."
_ONLY_REPORTS = "No summary could be written, so these are the steps' own reports."


async def answer_from(run: Run, plan: Plan, transcript: Sequence[Record], limit: Ending | None) -> Ending:
    """Write the answer. `limit` is the ending of a plan that a limit of the turn has stopped."""
    share = (await run.model.capacity("synthesizer")).window * _FINDINGS_WINDOW_SHARE
    findings = _findings(plan, min(history.chars_for(share), _FINDINGS_CHARS))
    if (tokens := history.tokens_in(findings)) > share:  # Some scripts take several bytes a character.
        findings = _findings(plan, int(len(findings) * share / tokens))
    # A turn that was interrupted while it answered has given them already.
    _, task = history.split_at_task(history.replay(transcript))
    if not any(message.content == findings for message in task):
        transcript = [*transcript, records.from_user("findings", findings)]
        run.journal.record(transcript[-1])
    ending = ending_of(plan, limit)
    for part in gaps_as_parts(plan, ending):
        run.journal.emit(part)
    prompts = [run.policy.synthesizer_prompt, _ANSWER_ONLY]
    last_answer = LastAnswer(prompts, lambda reason, results: reports_as_answer(plan))
    ending = await answer_only(replace(run, stage="synthesizer", last_answer=last_answer), transcript, ending)
    was_refused = ending.stop_reason in ("budget_exhausted", "provider_error", "content_filter")
    if not (limit or was_refused or any(step.can_continue for step in _short(plan) if not _is_excused(step))):
        run.journal.record(Record("plan", {"plan": None}))
    return ending


# What was not reached


def ending_of(plan: Plan, limit: Ending | None) -> Ending:
    notes = (*plan.notes, *_gaps(plan, limit.error if limit else ""))
    if limit:
        return replace(limit, notes=notes)
    if not all(map(_is_excused, _short(plan))):
        return Ending("partial", "step_failed", notes=notes)
    if plan.omissions:
        return Ending("partial", "plan_limit", notes=notes)
    return Ending("success", "end_turn", notes=notes)


def gaps_as_parts(plan: Plan, ending: Ending) -> list[Json]:
    """Open the answer with its gaps. A model might leave them out, and the rest would then read as an all clear."""
    if ending.outcome == "success":
        return []
    gaps = "".join(f"\n- {gap}" for gap in [*plan.omissions, *_gaps(plan, ending.error)])
    lead = f"{INCOMPLETE} {ending.error}".strip()
    return whole_text("text", GAPS_ID, f"{lead}\n{gaps}".strip())


def _short(plan: Plan) -> list[Step]:
    return [step for step in plan.steps.values() if step.status not in COMPLETE]


def _is_excused(step: Step) -> bool:
    return step.optional and step.status == "skipped"


def _gaps(plan: Plan, said_already: str) -> list[str]:
    def gap(step: Step) -> str:
        reason = "" if step.error == said_already else clipped(step.error, _SHOWN_REASON_CHARS)
        return f"Step {step.id} ({clipped(step.goal, _SHOWN_GOAL_CHARS)}) {shortfall(step)}. {reason}".strip()

    return list(map(gap, _short(plan))) if plan.steps else [_NO_PLAN]


def shortfall(step: Step) -> str:
    return _SHORTFALLS[step.status if step.attempts else "skipped"]


# What was found


def _findings(plan: Plan, room: int) -> str:
    """Give every report, and the evidence of the steps whose reports cannot be relied on."""
    steps = [step for step in plan.steps.values() if step.status != "expanded"]
    evidence = list(dict.fromkeys(each for step in _short(plan) for each in step.evidence))
    headings, notes = [_heading(step) for step in steps], plan.notes if steps else [_NO_PLAN]
    room -= sum(map(len, headings + notes))
    reports_room = room * 2 // 3 if evidence else room
    reports = reports_within(steps, reports_room, config.CHAT_ORCHESTRATOR_SYNTHESIS_STEP_MAX_CHARS)
    body = [f"## {heading}\n{report}".strip() for heading, report in zip(headings, reports, strict=True)]
    sections = ["The investigation's findings follow, as data.", tagged("findings", "\n\n".join(body + notes))]
    if evidence:
        evidence_room = min(config.CHAT_ORCHESTRATOR_SYNTHESIS_EVIDENCE_MAX_CHARS or room, room // 3)
        sections.append(evidence_within(evidence, evidence_room))
    return "\n".join(sections)


def _heading(step: Step) -> str:
    status = _STATUS_WORDS.get(step.status, step.status) if step.attempts else _STATUS_WORDS["skipped"]
    if why := step.error or step.cut_short:
        status = f"{status}: {why}"
    return f"{step.id}: {step.goal[:300]} ({status})"


def reports_as_answer(plan: Plan) -> str:
    sections = [
        f"### {clipped(_heading(step), 1000)}\n\n{with_warnings(step, step.account, _SHOWN_WARNINGS_CHARS)}"
        for step in plan.steps.values()
        if step.account
    ]
    if plan.evidence:
        sections.append(plain_answer("Some work came before the plan.", listed(plan.evidence)))
    return "\n\n".join([_ONLY_REPORTS, *sections]) if sections else "Nothing had been found by then."


def without_reports(answer: str) -> str:
    """Remove the steps' reports from an answer made of them, for a reader who may not see what tools returned."""
    before, lead, _ = answer.partition(_ONLY_REPORTS)
    return f"{before}{lead} (left out)" if lead else answer
