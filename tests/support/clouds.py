"""A stand-in for the hosted providers and their sign-in services, which refuses what their documentation rules out.

Unless it is scripted, its model does what `seizu doctor` asks of it.
"""

import json
import re
import struct
import time
import zlib
from dataclasses import replace
from urllib.parse import unquote

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.providers import FORMATS, Answer, Providers, Raw, delta, refusal

KEY = "your-key"
SERVERS_AWS_KEY, ROLES_AWS_KEY = "AKIASERVER", "ASIAROLE"
ROLE = "arn:aws:iam::111122223333:role/seizu-models"
_THOUGHT, _SIGNATURE = "Look it up.", "c2lnbmVk"
_ASSUMED = f"""<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>{ROLES_AWS_KEY}</AccessKeyId>
<SecretAccessKey>unused</SecretAccessKey><SessionToken>unused</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
</Credentials></AssumeRoleResult></AssumeRoleResponse>"""
_NOT_ASSUMED = "<ErrorResponse><Error><Code>AccessDenied</Code><Message>Not allowed.</Message></Error></ErrorResponse>"


def error(status, message, **fields):
    return refusal(status, {"error": {"message": message, **fields}})


class Clouds(Providers):
    def __init__(self, folder):
        super().__init__()
        key = rsa.generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        self._private_key = key.decode()
        (folder / "server.json").write_text(self.service_account("server"))
        self.environment = {
            "ANTHROPIC_API_BASE": self.url("anthropic"),
            "OPENAI_BASE_URL": self.url("openai"),
            "OPENROUTER_API_BASE": self.url("openrouter"),
            "OLLAMA_API_BASE": self.url("ollama"),
            "AWS_BEDROCK_RUNTIME_ENDPOINT": self.url("bedrock"),
            "AWS_ENDPOINT_URL": self.url("sts/"),
            "AWS_ACCESS_KEY_ID": SERVERS_AWS_KEY,
            "AWS_SECRET_ACCESS_KEY": "unused",
            "AWS_CONFIG_FILE": str(folder / "none"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "none"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "VERTEXAI_API_BASE": self.url("v1"),
            "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "server.json"),
            "NO_GCE_CHECK": "true",
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "IDENTITY_ENDPOINT": self.url("entra/token"),
            "IDENTITY_HEADER": "unused",
        }

    def reset(self):
        super().reset()
        self.is_verified = True
        """Whether OpenAI gives this organization summaries of reasoning."""

    def service_account(self, name):
        fields = {"type": "service_account", "client_email": f"{name}@example.test", "private_key": self._private_key}
        return json.dumps(fields | {"token_uri": self.url(f"google/{name}")})

    def _reply_to(self, shape, seen):
        if shape in ("sts", "google", "entra"):
            return _sign_in(shape, self.seen.pop())
        if self._script and isinstance(self._script[0], Raw):
            return self._script.popleft()
        if fault := getattr(self, f"_fault_at_{shape}", lambda seen: None)(seen):
            return fault
        answer = self._script.popleft() if self._script else _own_answer(json.dumps(seen.body))
        if "/responses" in seen.path:
            return Raw(_responses(answer, seen.body)) if seen.body.get("stream") else error(400, "Expected a stream.")
        if shape == "bedrock":
            return Raw(_converse(answer), headers={"Content-Type": "application/vnd.amazon.eventstream"})
        if shape == "openrouter":
            return Raw(_openrouter(answer, seen.body["model"]))
        shape = "anthropic" if "/anthropic/" in seen.path else {"v1": "gemini", "azure": "openai"}.get(shape, shape)
        return Raw(FORMATS[shape](answer))

    def _fault_at_anthropic(self, seen):
        return None if KEY in seen.headers.values() else error(401, "invalid x-api-key")

    def _fault_at_openai(self, seen):
        if seen.headers.get("Authorization") != f"Bearer {KEY}":
            return error(401, "Incorrect API key provided.")
        return self._fault_for_gpt_5_5(seen)

    def _fault_at_azure(self, seen):
        """Its one deployment runs GPT-5.5."""
        sent = {seen.headers.get("api-key"), seen.headers.get("Authorization", "").removeprefix("Bearer ")} - {None, ""}
        if sent not in ({KEY}, {"entra-token"}):
            return error(401, "Access denied due to invalid subscription key or wrong API endpoint.")
        if "/anthropic/" in seen.path:
            return None
        if "prod-chat" not in (seen.body.get("model"), *seen.path.split("/")):
            return error(404, "The API deployment for this resource does not exist.", code="DeploymentNotFound")
        if not re.search(r"/openai/v1/|api-version=2025-0[24]-01-preview", seen.path):
            return error(404, "Resource not found", code="404")
        return self._fault_for_gpt_5_5(seen)

    def _fault_for_gpt_5_5(self, seen):
        body = seen.body
        if refused := body.keys() & {"max_tokens", "temperature"}:
            return error(400, f"Unsupported parameter: '{min(refused)}' is not supported with this model.")
        if "/chat/" in seen.path and body.get("tools") and body.get("reasoning_effort", "none") != "none":
            return error(400, "Function tools with reasoning_effort are not supported in /v1/chat/completions.")
        if body.get("reasoning", {}).get("summary") and not self.is_verified:
            return error(400, "Your organization must be verified to generate reasoning summaries.")
        return None

    def _fault_at_bedrock(self, seen):
        signed = re.match(r"AWS4-HMAC-SHA256 Credential=\w+/\d+/([\w-]+)/bedrock/", seen.headers["Authorization"])
        if not signed and seen.headers["Authorization"] != f"Bearer {KEY}":
            return refusal(403, {"Message": "Invalid API Key format: Must start with pre-defined prefix"})
        model = unquote(seen.path.split("/")[3])
        if model.startswith("anthropic.claude-sonnet"):
            return refusal(
                400, {"message": f"Invocation of model ID {model} with on-demand throughput isn't supported."}
            )
        if signed and model.startswith(("us.", "eu.")) and not signed[1].startswith(model[:2]):
            return refusal(400, {"message": "The provided model identifier is invalid."})
        return None

    def _fault_at_v1(self, seen):
        """Vertex AI, where LiteLLM allows no other first part of a path."""
        if not seen.headers["Authorization"].startswith("Bearer google-"):
            return error(401, "Request had invalid authentication credentials.")
        if "/projects/acme-prod/" not in seen.path:
            return error(403, "Permission 'aiplatform.endpoints.predict' denied on resource.")
        return None

    def _fault_at_openrouter(self, seen):
        if seen.headers.get("Authorization") != f"Bearer {KEY}":
            return error(401, "User not found.", code=401)
        messages, model = seen.body["messages"], seen.body["model"]
        asked_at = max(position for position, message in enumerate(messages) if message["role"] == "user")
        for message in messages[asked_at:]:
            calls = message.get("tool_calls")
            if calls and message.get("reasoning_details") != _reasoning_details(model, calls[0]["id"]):
                raw = json.dumps({"error": {"message": "Function call is missing a thought_signature."}})
                return error(400, "Provider returned error", code=400, metadata={"raw": raw})
        return None


def _sign_in(service, seen):
    if service == "sts":
        is_trusted = seen.body.get("RoleArn") == ROLE and f"={SERVERS_AWS_KEY}/" in seen.headers["Authorization"]
        is_trusted &= seen.body.get("ExternalId", "seizu") == "seizu"
        return Raw([_ASSUMED.encode()]) if is_trusted else Raw([_NOT_ASSUMED.encode()], 403)
    if service == "google":
        return refusal(200, {"access_token": f"google-{seen.path.rpartition('/')[2]}", "expires_in": 3600})
    if "cognitiveservices.azure.com" not in seen.path:
        return refusal(400, {"message": "No such resource."})
    return refusal(200, {"access_token": "entra-token", "expires_on": int(time.time()) + 3600, "token_type": "Bearer"})


def _own_answer(request):
    if ticket := re.search(r"Ticket number: (\d+)", request):
        return Answer([f"It is {ticket[1]}."])
    if "look_up_ticket" in request:
        return Answer(thought=_THOUGHT, signature=_SIGNATURE, calls=[("look_up_ticket", {"server": "web-1"})])
    return Answer(["Done."])


def _responses(answer, body):
    """OpenAI's Responses API. A tool is strict unless it says otherwise, and then has all its arguments filled in."""
    tools, output = {tool["name"]: tool for tool in body.get("tools", ())}, []
    if answer.thought:
        output.append({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": answer.signature})
        if body.get("reasoning", {}).get("summary"):
            yield {"type": "response.reasoning_summary_text.delta", "output_index": 0, "delta": answer.thought}
    for text in answer.text:
        yield {"type": "response.output_text.delta", "output_index": len(output), "item_id": "m", "delta": text}
    for name, arguments in answer.calls:
        if tools[name].get("strict") is not False:
            arguments = dict.fromkeys(tools[name]["parameters"]["properties"], "") | arguments
        call = {"type": "function_call", "id": "fc", "call_id": "c1", "name": name, "arguments": json.dumps(arguments)}
        place = {"output_index": len(output), "item_id": "fc"}
        yield {"type": "response.output_item.added", **place, "item": call | {"arguments": ""}}
        yield {"type": "response.function_call_arguments.delta", **place, "delta": call["arguments"]}
        output.append(call)
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    whole = {"id": "r", "created_at": 1, "status": "completed", "output": output, "usage": usage}
    yield {"type": "response.completed", "response": whole}


def _reasoning_details(model, call_id):
    """Claude signs the text of its thought. Gemini's signature is a block of its own, which names its call."""
    thought = {"type": "reasoning.text", "text": _THOUGHT, "index": 0}
    if "claude" in model:
        return [thought | {"signature": _SIGNATURE}]
    return [thought, {"type": "reasoning.encrypted", "data": _SIGNATURE, "id": call_id, "index": 0}]


def _openrouter(answer, model):
    if answer.calls:
        thought, *others = _reasoning_details(model, "c0")
        for text in (_THOUGHT[:4], _THOUGHT[4:]):
            yield delta(reasoning=text, reasoning_details=[{"type": "reasoning.text", "text": text, "index": 0}])
        del thought["text"]
        yield delta(reasoning_details=others or [thought])
    yield from FORMATS["openai"](replace(answer, thought=""))


def _converse(answer):
    """Bedrock's ConverseStream, in AWS's binary framing."""

    def event(kind, **payload):
        names = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
        headers = b"".join(
            struct.pack(f">B{len(n)}sBH", len(n), n.encode(), 7, len(v)) + v.encode() for n, v in names.items()
        )
        body = json.dumps(payload).encode()
        frame = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        frame += struct.pack(">I", zlib.crc32(frame)) + headers + body
        return frame + struct.pack(">I", zlib.crc32(frame))

    blocks = []
    if answer.thought:
        pieces = ({"text": answer.thought}, {"signature": answer.signature})
        blocks.append((None, [{"reasoningContent": piece} for piece in pieces]))
    if answer.text:
        blocks.append((None, [{"text": text} for text in answer.text]))
    for name, arguments in answer.calls:
        blocks.append(({"toolUse": {"toolUseId": "t1", "name": name}}, [{"toolUse": {"input": json.dumps(arguments)}}]))
    yield event("messageStart", role="assistant")
    for index, (start, pieces) in enumerate(blocks):
        if start:
            yield event("contentBlockStart", contentBlockIndex=index, start=start)
        yield from (event("contentBlockDelta", contentBlockIndex=index, delta=piece) for piece in pieces)
        yield event("contentBlockStop", contentBlockIndex=index)
    reason = "content_filtered" if answer.is_declined else "tool_use" if answer.calls else "end_turn"
    yield event("messageStop", stopReason=reason)
    usage = {"inputTokens": 100 - answer.cache_read, "outputTokens": 20, "totalTokens": 120}
    yield event("metadata", usage=usage | {"cacheReadInputTokens": answer.cache_read}, metrics={"latencyMs": 1})
