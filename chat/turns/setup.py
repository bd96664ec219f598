"""What the agent gets for a turn or one of its steps: the model gateway, the tool gate and the skills.

All three act as the turn's owner, with the permissions that the owner held at the turn's start and still holds.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from chat.agent import records, slash_commands
from chat.agent.context import CacheDiagnostics
from chat.agent.protocols import Inbox, Journal, Model, Run
from chat.agent.records import failure
from chat.agent.streaming import notice_part
from chat.files.exchange import with_files
from chat.files.querying import BranchFiles
from chat.log.write import RunIdentity
from chat.models import Message, Steering, Turn, TurnRequest
from chat.runs import bypass_covers
from plugins import registry
from plugins.builtin.sandbox import PREFIX
from plugins.external import connections, proxies
from plugins.external.tools import PERMISSION, discover, discovered
from plugins.gate import call_tool, resume_call, resume_input
from plugins.knowledge.models import library_for
from plugins.outcomes import Outcome, Result, SkillCard
from plugins.skills.pinned import PinnedSkill, PinnedSkills, Servers, load_skill, pin_skills, read_file, render
from plugins.tool import Caller, Tool
from profiles.budget import Account
from profiles.exchange import ToolOffer
from profiles.gateway import Gateway
from profiles.policy import policy_with
from seizu.accounts.audit import Actor
from seizu.accounts.roles import permissions_of
from seizu.config import config
from seizu.core.storable import Json
from seizu.graph.backend import Limits
from seizu.resources.models import shared_stamps

NOT_ALLOWED = failure("permission_denied", "You no longer have the permission chat:use.")


class TurnSetup:
    """The permissions, tools and skills of a turn, from which its own run and those of its steps are built."""

    def __init__(self, turn: Turn, skills: PinnedSkills | None = None) -> None:
        """Load it from the database, in a thread. A step is given the skills that its turn began with."""
        self.turn = turn
        self.held = permissions_of(turn.owner_id).intersection(turn.request.permissions)
        with shared_stamps():
            self._tools = registry.available(self.held, "chat")
            self._knowledge = library_for(self.held)
            configured = proxies.configured()
        self.skills = skills or pin_skills(turn.owner_id, self.held, servers=Servers.of(configured))
        may_call_external = {PERMISSION, "chat:tools:call"} <= self.held
        self._proxies = connections.last_seen(turn.owner_id, configured if may_call_external else [])

    async def build_run(self, identity: RunIdentity, journal: Journal, inbox: Inbox, plan_size: int = 1) -> Run:
        turn, request = self.turn, self.turn.request
        listings = await discover(self._proxies, reuse=bool(identity.step))
        external = discovered(listings, unattended=request.unattended)
        if not identity.step:
            for reason in external.notices:
                journal.emit(notice_part("external_server", reason))
        model_limits = Limits(config.CHAT_TOOL_RESULT_MAX_ROWS, config.CHAT_TOOL_RESULT_MAX_BYTES)
        caller = Caller(
            Actor.of(turn.owner, "chat"),
            permission_cap=frozenset(request.permissions),
            limits=Limits() if slash_commands.is_query(request.message) else model_limits,
            session_id=turn.session_id,
            turn_id=turn.pk,
            step_id=identity.step,
            bypass_confirmations=request.bypass_confirmations,
            bypass_covers=partial(bypass_covers, request) if request.schedule_id else None,
            unattended=request.unattended,
            user_texts=partial(_user_texts, turn.session_id),
            discovered=external,
            attachments=BranchFiles(turn.session_id, turn.pk),
        )
        account = Account(turn.owner_id, turn.session_id, turn.pk, identity.claim, request.schedule_id, steps=plan_size)
        model: Model = Gateway(turn.model_choice, account)
        if config.CHAT_LLM_CACHE_DIAGNOSTICS:
            model = CacheDiagnostics(model, f"{turn.session_id} {identity.step}".strip())
        available = [*self._tools, *registry.permitted(external.tools, self.held, "chat")]
        tools = TurnTools(caller, available, journal, request)
        skills = TurnSkills(caller, self.skills, (tool.name for tool in available))
        policy = policy_with(turn.model_choice.policy)
        return Run(model, tools, skills, journal, inbox, policy, knowledge=self._knowledge)


async def call_again(turn: Turn, name: str, arguments: Json) -> Outcome:
    """Repeat a read-only call of an ended turn, as its owner is now, and without the model's limits on its size."""
    actor, cap = Actor.of(turn.owner, "chat"), frozenset(turn.request.permissions)
    caller = Caller(actor, cap, session_id=turn.session_id, turn_id=turn.pk, call_id="watch", unattended=True)
    return await call_tool(caller, name, arguments)


def _user_texts(session_id: str) -> list[str]:
    """Return the user's own words in a session, as far as they may hold a URL."""
    with_link = {"turn__session_id": session_id, "text__contains": "://"}
    asked = Message.objects.filter(role="user", **with_link).values_list("text", flat=True)
    return [*asked, *Steering.objects.filter(**with_link).values_list("text", flat=True)]


class TurnTools:
    """The agent's tools. Each call goes through the gate, which commits a `started` row before any effect.

    A worker that freezes just after that commit may still make the call when it wakes. By then the call has been
    reported as unknown, so nobody repeats it.
    """

    def __init__(self, caller: Caller, tools: list[Tool], journal: Journal, request: TurnRequest) -> None:
        self.caller = caller
        self.tools = tools
        self.offers = [ToolOffer(tool.name, *tool.for_chat, tool.read_only) for tool in tools]
        self._journal = journal
        self._request = request

    def copy_with(self, tools: list[Tool] | None = None, journal: Journal | None = None, **caller: Any) -> "TurnTools":
        """Return a copy with other tools, another journal or other fields of the caller."""
        tools = self.tools if tools is None else tools
        return TurnTools(replace(self.caller, **caller), tools, journal or self._journal, self._request)

    async def call(self, call_id: str, name: str, arguments: Json) -> Outcome:
        async def record_start() -> None:
            self._journal.record(records.started(call_id, name))
            await self._journal.commit()

        caller = replace(self.caller, call_id=call_id, before_effect=record_start)
        if paused_id := self._request.decided.get(call_id):
            resume = resume_input if call_id in self._request.answered else resume_call
            return await resume(caller, paused_id)
        if name.startswith(PREFIX) and any(offer.name == name for offer in self.offers):
            return await with_files(caller, self._journal, lambda: call_tool(caller, name, arguments))
        return await call_tool(caller, name, arguments)


class TurnSkills:
    """The agent's skills: those that were pinned when the turn began, and whose tools it has."""

    def __init__(self, caller: Caller, pinned: PinnedSkills, tool_names: Iterable[str]) -> None:
        self._caller = caller
        self._pinned = pinned.within(set(tool_names).__contains__)
        self.cards = self._pinned.cards

    async def load(self, call_id: str, arguments: Json) -> tuple[SkillCard | None, Outcome]:
        def read(pin: PinnedSkill) -> str:
            if file := arguments.get("file"):
                return read_file(pin.digest, pin.skill(), file)
            return render(pin.digest, pin.skill(), arguments.get("inputs", {})).for_chat()

        pin, outcome = await load_skill(replace(self._caller, call_id=call_id), self._pinned, arguments, read)
        if pin and isinstance(outcome, Result):
            return pin.card, Result(outcome.value, is_instructions=True)
        return None, outcome
