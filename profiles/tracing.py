"""The span of one request to a model, in OpenTelemetry's conventions for generative AI."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from profiles.budget import Reservation
from profiles.client import Failure
from profiles.exchange import text_with_note
from profiles.reply import PartialReply
from seizu.config import config
from seizu.core import telemetry
from seizu.core.storable import Json
from seizu.core.telemetry import Span, best_effort

_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}
_METRIC_LABELS = (telemetry.PROVIDER, telemetry.MODEL, telemetry.STAGE)


@contextmanager
def model_call_span(reply: PartialReply, sent: Json, reservation: Reservation) -> Iterator[None]:
    """Trace the request in this block. The reservation must have been charged by its end."""
    with telemetry.open_span(telemetry.CHAT) as span:
        if span is None:
            yield
            return
        _describe_request(span, reply, sent)
        sent_at = time.monotonic()
        try:
            yield
            _describe_reply(span, reply)
        except BaseException as error:
            _describe_failure(span, error)
            raise
        finally:
            _describe_usage(span, reply, reservation, sent_at)


@best_effort
def _describe_request(span: Span, reply: PartialReply, sent: Json) -> None:
    request, model = reply.request, reply.model
    provider = _PROVIDER_NAMES.get(model.provider, model.provider)
    if span.agent and telemetry.PROVIDER not in span.agent.attributes:
        span.agent.set({telemetry.PROVIDER: provider})
    span.name(model.name)
    span.set(
        {
            telemetry.PROVIDER: provider,
            telemetry.MODEL: model.name,
            telemetry.STAGE: request.stage,
            telemetry.STREAM: True,
            telemetry.MAX_TOKENS: sent["max_tokens"],
            telemetry.TEMPERATURE: sent.get("temperature"),
            telemetry.EFFORT: sent.get("reasoning_effort"),
            telemetry.THINKING_BUDGET: sent.get("thinking", {}).get("budget_tokens"),
        }
    )
    if config.TELEMETRY_RECORD_PROMPTS:
        tools = [{"type": "function", **tool["function"]} for tool in sent.get("tools", ())]
        span.prompts(
            {
                telemetry.SYSTEM_PROMPT: [{"type": "text", "content": request.system}],
                telemetry.INPUT_MESSAGES: [_message(message) for message in request.messages],
                telemetry.TOOL_DEFINITIONS: tools,
            }
        )


@best_effort
def _describe_reply(span: Span, reply: PartialReply) -> None:
    span.set({telemetry.OUTCOME: "ok", telemetry.FINISH_REASONS: [reply.finish]})
    if config.TELEMETRY_RECORD_CONTENT:
        parts = _text("reasoning", str(reply.reasoning)) + _text("text", str(reply.text))
        parts += [{"type": "tool_call", "name": call.name, "arguments": call.arguments} for call in reply.calls]
        message = {"role": "assistant", "parts": parts, "finish_reason": reply.finish}
        span.content({telemetry.OUTPUT_MESSAGES: [message]})


@best_effort
def _describe_failure(span: Span, error: BaseException) -> None:
    kind = error.kind if isinstance(error, Failure) else None
    span.set({telemetry.OUTCOME: kind or telemetry.outcome_of(error), telemetry.ERROR_TYPE: kind})


@best_effort
def _describe_usage(span: Span, reply: PartialReply, reservation: Reservation, sent_at: float) -> None:
    tokens = reservation.tokens
    span.set(
        {
            telemetry.INPUT_TOKENS: tokens.input,
            telemetry.OUTPUT_TOKENS: tokens.output,
            telemetry.REASONING_TOKENS: tokens.reasoning,
            telemetry.CACHE_READ_TOKENS: tokens.cache_read,
            telemetry.CACHE_WRITE_TOKENS: tokens.cache_write,
            telemetry.ESTIMATED: tokens.estimated,
            telemetry.COST: float(reply.model.tariff.cost(tokens)),
        }
    )
    span.measure(telemetry.MODEL_CALLS, 1, *_METRIC_LABELS, telemetry.OUTCOME)
    if reply.began_at:
        span.set({telemetry.FIRST_TOKEN: reply.began_at - sent_at})
        span.measure(telemetry.MODEL_FIRST_TOKENS, reply.began_at - sent_at, *_METRIC_LABELS)


def _text(kind: str, text: str) -> list[Json]:
    return [{"type": kind, "content": text}] if text else []


def _message(message: BaseMessage) -> Json:
    text = text_with_note(message)
    if isinstance(message, ToolMessage):
        return {"role": "tool", "parts": [{"type": "tool_call_response", "id": message.tool_call_id, "response": text}]}
    if isinstance(message, AIMessage):
        calls = [
            {"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": call["args"]}
            for call in message.tool_calls
        ]
        return {"role": "assistant", "parts": _text("text", text) + calls}
    return {"role": "user", "parts": _text("text", text)}
