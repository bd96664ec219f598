"""Workflows, in upstream Seizu's format: stages that run in order, each of activities that run together."""

import asyncio
import logging
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from django.db import transaction
from django.utils.text import get_text_list
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from chat.runs import Kind, Run, RunStatus
from chat.schedules.activities import (
    LONGEST_CHAT_MINUTES,
    NO_STATSD,
    TYPES,
    ChatFailed,
    Job,
    Output,
    Parameters,
    Slack,
)
from chat.schedules.models import Workflow
from chat.schedules.triggers import Schedule, WatchedScan, check_one_trigger, run_again_after_sync
from chat.schedules.workers import WorkerSchedules, check_editor, may_pass, wait_with_lease
from seizu.config import config
from seizu.core.db import OUTAGE, single_write
from seizu.core.errors import Conflict, Problem
from seizu.core.storable import Json, storable_text, to_json
from seizu.core.text import choose_among
from seizu.delivery import outbox
from seizu.delivery.models import Table
from seizu.graph.backend import Status
from seizu.resources.registry import Keys, NoArguments, Seeded, Who, register
from seizu.resources.spec import Description, Fault, Invalid, Name, Spec, as_name, parse

_STAGE_SECONDS = 600
logger = logging.getLogger(__name__)


def _snake_case(name: str) -> str:
    if name and not (name.isascii() and name.isidentifier() and name.islower()):
        raise Fault("Use lower-case letters, digits and underscores, such as recent_cves.")
    return name


OutputName = Annotated[str, StringConstraints(max_length=100), AfterValidator(_snake_case)]


class Activity(Spec):
    type: Name
    """query, log, statsd, slack or agent_chat."""
    input: OutputName = ""
    """The output of an activity of an earlier stage."""
    output: OutputName = ""
    """The name by which later stages take its rows."""
    parameters: Json = {}
    """They depend on the type."""

    @cached_property
    def parsed(self) -> Parameters | None:
        """None for a type that Seizu does not run."""
        return parse(TYPES[self.type], self.parameters) if self.type in TYPES else None

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        try:
            if self.parsed:
                self.parsed.check_input(has_input=bool(self.input))
        except Invalid as invalid:
            raise Fault(invalid.faults[0].message, "parameters", *invalid.faults[0].path) from None
        return self


class Stage(Spec):
    activities: list[Activity] = Field(min_length=1, max_length=10)
    """They run together."""


class WorkflowFields(Spec):
    name: Name
    description: Description = ""
    enabled: bool = True
    """A workflow with a type of activity that Seizu does not run is always stored disabled."""
    schedule: Schedule | None = None
    watch_scans: list[WatchedScan] = Field([], title="Watched scan", max_length=15)
    """Instead of a schedule. With neither, it runs on request or after another workflow."""
    stages: list[Stage] = Field(min_length=1, max_length=20)
    """They run in order. A failure ends the run after its stage."""
    trigger_workflows: list[Name] = Field([], max_length=20)
    """The ids or names of the workflows to start after a run in which nothing failed."""

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.schedule or self.watch_scans:
            check_one_trigger(self.schedule, self.watch_scans)
        outputs: list[str] = []
        for number, stage in enumerate(self.stages):
            earlier = list(outputs)
            for index, activity in enumerate(stage.activities):
                path = "stages", number, "activities", index
                if activity.input and activity.input not in earlier:
                    advice = choose_among(activity.input, earlier)
                    raise Fault(f"No earlier stage has this output. {advice}", *path, "input")
                if activity.output in outputs:
                    raise Fault("Another activity has this output. Rename one.", *path, "output")
                outputs += filter(None, [activity.output])
        return self


def _activities_of(row: Workflow) -> Iterator[Json]:
    return (activity for stage in row.stages for activity in stage["activities"])


def _slack_activities_of(row: Workflow) -> list[Slack]:
    return [parse(Slack, each["parameters"]) for each in _activities_of(row) if each["type"] == "slack"]


def _why_it_cannot_run(row: Workflow) -> str:
    if not (lacking := sorted({each["type"] for each in _activities_of(row)} - TYPES.keys())):
        return ""
    lacks, has = get_text_list([*lacking], "or"), get_text_list([*TYPES], "and")
    return f"It is disabled, because Seizu has no activity of type {lacks}. It runs {has}."


def _in_order(triggered: Mapping[str, list[str]], names: Mapping[str, str], *path: str | int) -> list[str]:
    """Put each workflow after those that it triggers, and refuse a cycle."""
    try:
        return list(TopologicalSorter(triggered).static_order())
    except CycleError as error:
        cycle = " → ".join(names[each] for each in reversed(error.args[1]))
        raise Fault(f"Workflows would start each other without end: {cycle}. Take one out.", *path) from None


class Workflows(WorkerSchedules[Workflow, WorkflowFields]):
    name, noun, kind = "workflows", "workflow", Kind.WORKFLOW
    about = "stages of queries, logs, metrics, Slack messages and chats."
    model, spec = Workflow, WorkflowFields
    fact_types = {**WorkerSchedules.fact_types, "warnings": list[str]}
    has_tools = False
    seed_after = ("destinations",)

    def check(self, who: Who, row: Workflow, spec: WorkflowFields) -> None:
        super().check(who, row, spec)
        if any(activity.parsed is None for stage in spec.stages for activity in stage.activities):
            spec.enabled = False
        others = list(Workflow.objects.exclude(pk=row.pk).only("name", "trigger_workflows"))
        names = {each.pk: each.name for each in others} | {row.pk: spec.name}
        ids = {name: pk for pk, name in names.items()} | {pk: pk for pk in names}
        for index, given in enumerate(spec.trigger_workflows):
            if given not in ids:
                advice = choose_among(given, sorted(each.name for each in others))
                raise Fault(f"No workflow has this id or name. {advice}", "trigger_workflows", index)
        spec.trigger_workflows = list(dict.fromkeys(ids[given] for given in spec.trigger_workflows))
        triggered = {each.pk: each.trigger_workflows for each in others} | {row.pk: spec.trigger_workflows}
        _in_order(triggered, names, "trigger_workflows")

    def before_delete(self, who: Who, row: Workflow) -> None:
        if starters := [each.name for each in Workflow.objects.order_by("name") if row.pk in each.trigger_workflows]:
            message = f"It is in the trigger_workflows of {', '.join(starters[:5])}. Take it out of there first."
            raise Conflict(message, code="workflow_in_use")
        super().before_delete(who, row)

    def warnings(self, row: Workflow) -> list[str]:
        types = {activity["type"] for activity in _activities_of(row)}
        found = [_why_it_cannot_run(row), *(slack.why_undeliverable() for slack in _slack_activities_of(row))]
        if "statsd" in types and not config.STATSD_HOST:
            found.append(NO_STATSD)
        if "agent_chat" in types and row.by_operator:
            found.append("Its chats run as the first admin, because `seizu seed` saved it.")
        for each in _activities_of(row):
            if each["type"] in TYPES and (
                unknown := each["parameters"].keys() - TYPES[each["type"]].model_fields.keys()
            ):
                found.append(f"Seizu's {each['type']} activity ignores {', '.join(sorted(unknown))}.")
        return list(dict.fromkeys(filter(None, found)))

    def facts(self, row: Workflow) -> Json:
        return super().facts(row) | {"warnings": self.warnings(row)}

    def run_on_request(self, who: Who, row: Workflow, arguments: NoArguments) -> Workflow:
        if reason := _why_it_cannot_run(row):
            raise Conflict(reason, code="unsupported_activity")
        return super().run_on_request(who, row, arguments)

    # In a file, `trigger_workflows` holds keys or names.

    def in_seed_order(self, entries: Mapping[str, Json]) -> list[str]:
        names = {key: as_name(str(entry.get("name"))) for key, entry in entries.items()}
        keys = {name: key for key, name in names.items()} | {key: key for key in entries}
        triggered = {key: [keys[it] for it in _names_in(entry) if it in keys] for key, entry in entries.items()}
        return _in_order(triggered, names)

    def from_file(self, entry: Json, seeded: Seeded) -> Json:
        if not (given := _names_in(entry)):
            return entry
        rows = seeded[self.name]
        return entry | {"trigger_workflows": [rows[it].pk if it in rows else it for it in given]}

    def to_file(self, fields: Json, keys: Keys) -> Json:
        triggered = [keys[self.name][pk] for pk in fields.get("trigger_workflows", ())]
        return fields | {"trigger_workflows": triggered} if triggered else fields

    # Its part in a run's life

    def destinations_of(self, row: Workflow) -> list[str]:
        names = (name for slack in _slack_activities_of(row) for name in slack.destinations().values())
        return list(dict.fromkeys(filter(None, names)))

    def run_details(self, run: Run) -> Json:
        cut_off = {"status": "unknown"} if run.ended_at else {}
        activities = [each | cut_off if each["status"] == RunStatus.RUNNING else each for each in run.activities]
        return {"ran_as": run.ran_as, "notes": run.notes, "activities": activities}

    def work(self, row: Workflow, run: Run) -> None:
        if reason := _why_it_cannot_run(row):
            raise Problem(reason)
        running = _Running(row, run)
        for number, stage in enumerate(parse(WorkflowFields, self.read(row)).stages, 1):
            check_editor(row)
            if not running.run_stage(number, stage):
                break
        with transaction.atomic():
            if self.finish(row, run, running.status, retry=running.may_pass, **running.ending()):
                run.waited |= running.waits
                self.report(row, run)

    def announce(self, row: Workflow, run: Run) -> None:
        """A workflow that broke sends no rows, which its channels would take for good news. So they are told."""
        if self.ended_differently(run):
            summary = "It works again." if run.status == RunStatus.SUCCESS else " ".join(run.notes)
            notice = run.notice(row.name, {}, summary=summary, path=run.get_absolute_url())
            has_told = run.status != RunStatus.FAILURE and any(outbox.deliveries_of(run.sources).values())
            outbox.queue(run.source, [] if has_told else self.destinations_of(row), notice)
            if run.status != RunStatus.SUCCESS:
                logger.warning("The workflow %s ended as %s: %s", row, run.status, to_json(run.error or summary))
        if run.status != RunStatus.FAILURE:
            for workflow_id in sorted(row.trigger_workflows):
                transaction.on_commit(partial(self.fire_after_another, workflow_id), robust=True)


WORKFLOWS = register(Workflows())


def _names_in(entry: Json) -> list[str]:
    """Return an entry's `trigger_workflows`, or nothing if they are malformed, which saving will report."""
    given = entry.get("trigger_workflows")
    return list(map(as_name, given)) if isinstance(given, list) and all(isinstance(it, str) for it in given) else []


class _Running:
    """A run on its way through the stages. Each activity's record is stored as its stage begins and ends."""

    def __init__(self, workflow: Workflow, run: Run) -> None:
        self.waits = self.may_pass = False
        self._workflow, self._run = workflow, run
        self._outputs: dict[str, Output] = {}
        self._tables: list[Json] = []
        self._syncing: Status | None = None

    def run_stage(self, number: int, stage: Stage) -> bool:
        """Run a stage's activities together, and return whether the next stage is to follow."""
        records: list[Json] = [
            {"place": f"{number}.{index}", "type": activity.type, "output": activity.output, "status": "running"}
            | {"row_count": None, "error": "", "notes": [], "thread_id": None}
            for index, activity in enumerate(stage.activities, 1)
        ]
        self._run.activities += records
        if not self._store():
            return False

        async def together() -> None:
            await asyncio.gather(*map(self._perform, stage.activities, records))

        has_chat = any(activity.type == "agent_chat" for activity in stage.activities)
        wait_with_lease(self._run.pk, together(), _STAGE_SECONDS + (60 * LONGEST_CHAT_MINUTES if has_chat else 0))
        self._store()
        if self.status == RunStatus.FAILURE:
            return False
        # Once an activity has had an effect, a second run would repeat it.
        if self._syncing and self._run.has_only_read:
            with transaction.atomic():
                self.waits = run_again_after_sync(self._workflow.pk, self._syncing)
        return not self.waits

    def _store(self) -> bool:
        with single_write():
            going = Run.objects.filter(pk=self._run.pk, status=RunStatus.RUNNING)
            return bool(going.update(activities=self._run.activities, tables_json=to_json(self._tables)))

    async def _perform(self, activity: Activity, record: Json) -> None:
        assert activity.parsed
        job = Job(self._workflow, self._run, record["place"], self._outputs.get(activity.input))
        try:
            output = await activity.parsed.perform(job)
        except ChatFailed as failed:
            record |= {"status": RunStatus.FAILURE, "error": failed.message, "thread_id": failed.thread_id}
        except Problem as problem:
            record |= {"status": RunStatus.FAILURE, "error": storable_text(problem.message[:2000])}
            self.may_pass |= may_pass(problem)
        except OUTAGE:
            self.may_pass = True
            record |= {"status": RunStatus.FAILURE, "error": "The database could not be reached."}
        except Exception:
            logger.exception("Activity %s of run %s failed", job.place, job.run.pk)
            record |= {"status": RunStatus.FAILURE, "error": "Seizu could not run it. The worker's log has the cause."}
        else:
            status = RunStatus.SUCCESS if output.is_whole else RunStatus.PARTIAL
            record |= {"status": status, "row_count": len(output.rows), "notes": output.notes}
            record["thread_id"] = output.thread_id
            self._keep(activity, record["place"], output)

    def _keep(self, activity: Activity, place: str, output: Output) -> None:
        self._syncing = self._syncing or output.met_sync
        if activity.output:
            self._outputs[activity.output] = output
        if activity.type == "query" and output.rows:
            title = activity.output or f"Activity {place}"
            self._tables.append(Table.first_of(title, output.plain_rows(), len(output.rows)).model_dump())

    @property
    def status(self) -> RunStatus:
        statuses = {record["status"] for record in self._run.activities}
        return next((each for each in (RunStatus.FAILURE, RunStatus.PARTIAL) if each in statuses), RunStatus.SUCCESS)

    def ending(self) -> Json:
        records = self._run.activities
        errors = (f"Activity {it['place']} ({it['type']}): {it['error']}" for it in records if it["error"])
        notes = list(dict.fromkeys(note for record in records for note in record["notes"]))
        if self.waits:
            notes.append("The later stages are left to another run, which follows the sync.")
        return {"error": " ".join(errors), "notes": notes}
