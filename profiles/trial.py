"""The smallest tool loop, which shows whether a model can be reached and can use tools."""

import secrets
from dataclasses import dataclass

from profiles.advice import cause_of, remedy_for
from profiles.budget import Account
from profiles.catalog import look_up
from profiles.client import Failure
from profiles.exchange import (
    MOCK,
    BudgetExhausted,
    Listener,
    ModelChoice,
    ModelError,
    ModelSpec,
    Reply,
    Request,
    ToolOffer,
)
from seizu.core.ids import new_id

_TRIAL_SYSTEM = "You answer questions about servers. Use the tool to find what you do not know."
_TRIAL_QUESTION = "What is the ticket number of the server web-1? Look it up, then tell me the number."
_TRIAL_TOOL = ToolOffer(
    "look_up_ticket",
    "Returns the ticket number of a server.",
    {"type": "object", "properties": {"server": {"type": "string"}}, "required": ["server"]},
    read_only=True,
)


@dataclass(frozen=True)
class Trial:
    passed: bool
    reached: bool
    """Whether the result says something of the model. False for a bad address or key, or a busy provider."""
    message: str
    remedy: str = ""
    """What to change, where the provider's answer shows it."""


async def try_tool_exchange(spec: ModelSpec, user_id: int) -> Trial:
    """Run the smallest tool loop: two calls, without retries, charged to the user under the stage `trial`."""
    # Every command loads this file, and few of them need langchain-core.
    from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

    from profiles.gateway import Gateway

    if spec.model == MOCK:
        return Trial(False, True, "The mock only echoes. It calls no tools.")
    gateway = Gateway(ModelChoice(stages={}), Account(user_id, "", new_id(), ""))
    messages: list[BaseMessage] = [HumanMessage(_TRIAL_QUESTION)]
    request = Request("trial", _TRIAL_SYSTEM, messages, [_TRIAL_TOOL])
    ticket = str(100 + secrets.randbelow(900))
    try:
        model = await look_up(spec.model_copy(update={"can_use_tools": True}))
        reply = await gateway.attempt(request, model, Listener())
        if not (fault := _fault_in_call(reply)):
            messages.append(reply.message)
            for call in reply.message.tool_calls:
                messages.append(ToolMessage(f"Ticket number: {ticket}", tool_call_id=call["id"]))
            fault = _fault_in_answer(await gateway.attempt(request, model, Listener()), ticket)
    except (ModelError, BudgetExhausted) as error:
        return Trial(False, False, str(error))
    except Failure as failure:
        remedy = remedy_for(failure, model)
        refused_tools = failure.status in (400, 422, 500) and "tool" in failure.detail.lower() and not remedy
        return Trial(False, refused_tools, cause_of(failure, model), remedy)
    return Trial(not fault, True, f"{spec.model} {fault or 'called the tool and answered from its result'}.")


def _fault_in_call(reply: Reply) -> str | None:
    if reply.finish == "length":
        return "reached its output limit before it had called the tool"
    if not reply.message.tool_calls:
        return f"answered without calling the tool. It said: {reply.message.text[:200]!r}"
    call = reply.message.tool_calls[0]
    if call["name"] != _TRIAL_TOOL.name:
        return f"called {call['name'][:80]!r}, a tool that it was not offered"
    return None if isinstance(call["args"].get("server"), str) else "called the tool with arguments that do not fit it"


def _fault_in_answer(reply: Reply, ticket: str) -> str | None:
    if ticket in reply.message.text:
        return None
    if reply.message.tool_calls:
        return "called the tool, and then called it again instead of answering"
    return f"called the tool, but did not use its result. It said: {reply.message.text[:200]!r}"
