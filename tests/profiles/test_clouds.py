"""The hosted providers: the manual's recipes, signing in, and the rules that each adds to a request."""

import io
import json
import re
from importlib.metadata import PackageNotFoundError

import pytest
from dotenv import dotenv_values
from langchain_core.messages import AIMessage

from profiles import credentials
from profiles.client import azure_token_provider
from profiles.exchange import Declined, ModelError, ModelSpec, ToolOffer
from seizu.config import Config
from tests.support.clouds import KEY, ROLE, ROLES_AWS_KEY, SERVERS_AWS_KEY, error
from tests.support.commands import run_command
from tests.support.gateway import QUERY, QUESTION, Run, results_for
from tests.support.manual import BLOCKS
from tests.support.providers import Answer, Raw, refusal

RECIPES = {block.place.partition("#")[2]: block for block in BLOCKS if block.place.startswith("providers.md")}
BEDROCK, CLAUDE_ON_VERTEX = "bedrock/eu.anthropic.claude-sonnet-4-6", "vertex_ai/claude-sonnet-4-6"
ARN = "bedrock/arn:aws:bedrock:eu-west-1:111122223333:application-inference-profile/x1"
LOOKING = Answer(thought="Hosts first.", signature="c2lnbmVk", calls=[("graph__query", {"query": "RETURN 1"})])


@pytest.fixture
def hosted(clouds, monkeypatch):
    """Makes the spec of a model that the stand-in lets in."""
    monkeypatch.setenv("SEIZU_CREDENTIAL_KEY", KEY)
    azure = {"base_url": clouds.url("azure"), "key_variable": "SEIZU_CREDENTIAL_KEY"}
    usual = {
        "azure": azure | {"base_model": "azure/gpt-5.5"},
        "azure_ai": azure,
        "bedrock": {"cloud": {"aws_region_name": "eu-west-1"}},
        "vertex_ai": {"cloud": {"vertex_project": "acme-prod", "vertex_location": "global"}},
    }

    def make(model, **fields):
        return ModelSpec(
            model=model, **usual.get(model.split("/")[0], {"key_variable": azure["key_variable"]}) | fields
        )

    return make


@pytest.fixture
def follow(clouds, configure, monkeypatch, tmp_path):
    """Sets a recipe up as its reader would, with one change to its text, and runs `seizu doctor model`."""

    def run(name, old="", new=""):
        recipe = RECIPES[name]
        text = recipe.text.replace(old, new).replace("https://acme.openai.azure.com", clouds.url("azure"))
        if recipe.language == "yaml":
            (tmp_path / "recipe.yaml").write_text(text)
            assert run_command("seed", str(tmp_path / "recipe.yaml")).stderr == ""
        else:
            for variable, value in dotenv_values(stream=io.StringIO(text)).items():
                configure(**{variable: value}) if variable in Config.model_fields else monkeypatch.setenv(
                    variable, value
                )
        configure(CHAT_LLM_BASE_URL="")
        return run_command("doctor", "model").stdout.partition("\n")[2]

    return run


@pytest.mark.parametrize("name", ["anthropic", "openai", "azure", "bedrock", "vertex-ai", "openrouter", "ollama"])
def test_a_recipe_passes_the_doctor(follow, name):
    models = re.findall(r"(?i)(?:\b|LLM_)model[=:] ?([^\s,]+)", RECIPES[name].text)

    passed = re.findall(
        r"(?m)^ok +model .* (\S+) called the tool and answered from its result\.\n", said := follow(name)
    )

    assert (passed, said.count("\n")) == (models, len(models)), said


@pytest.mark.parametrize(
    ("name", "old", "new", "cause", "fix"),
    [
        ("anthropic", KEY, "wrong", "401: invalid x-api-key", "Check the key in ANTHROPIC_API_KEY"),
        ("openrouter", KEY, "wrong", "401: User not found", "Check the key in OPENROUTER_API_KEY"),
        ("openai", "gpt-5.5", "ft:babbage-002:acme::x1", "only completes text", "CHAT_LLM_MODEL"),
        ("azure", "azure/prod-chat", "azure/gpt-5.5", "deployment for this resource", "must be the deployment's"),
        ("azure", "base_model: azure/gpt-5.5", "", "Unsupported parameter: 'max_tokens'", "as base_model"),
        ("azure", "server_identity: true,", "", "invalid subscription key", "set server_identity"),
        ("bedrock", "eu.anthropic", "anthropic", "on-demand throughput", "Name an inference profile"),
        ("bedrock", "eu-west-1", "us-east-1", "identifier is invalid", "aws_region_name"),
        ("bedrock", "seizu-models", "other", "AccessDenied", "must trust this server"),
        ("bedrock", "cloud:", "cloud:\n      aws_external_id: wrong", "AccessDenied", "aws_external_id"),
        ("vertex-ai", "acme-prod", "other", "aiplatform.endpoints.predict", "roles/aiplatform.user"),
    ],
)
def test_the_doctor_names_a_mistake_in_the_providers_terms(follow, name, old, new, cause, fix):
    failure, remedy, *_ = follow(name, old, new).splitlines()

    assert (failure.split()[0], cause in failure, fix in remedy) == ("FAIL", True, True), (failure, remedy)


@pytest.mark.parametrize(
    ("model", "status", "message", "remedy"),
    [
        ("azure/prod-chat", 404, "Resource not found", "resource's endpoint"),
        ("azure/prod-chat", 403, "Key based authentication is disabled for this resource.", "set server_identity"),
        ("azure/prod-chat", 401, "The principal `x` lacks the required data action.", "Cognitive Services OpenAI User"),
        (BEDROCK, 403, "User: x is not authorized to perform: bedrock:InvokeModel", "InvokeModelWithResponseStream"),
        (BEDROCK, 404, "Model use case details have not been submitted for this account.", "use case form"),
        (CLAUDE_ON_VERTEX, 404, "Publisher Model `x` was not found.", "Model Garden"),
        ("openrouter/acme/big", 402, "Insufficient credits.", "Add credits"),
        ("openrouter/acme/big", 404, "No endpoints found that support tool use.", "a model that calls tools"),
    ],
)
def test_a_refusal_is_quoted_with_its_remedy(clouds, hosted, model, status, message, remedy):
    clouds.script(error(status, message))

    with pytest.raises(ModelError, match=f"answered {status}: {re.escape(message)}.*{remedy}"):
        Run(hosted(model)).ask()


def test_the_doctor_tries_each_model_of_each_enabled_profile_once(clouds, root, hosted):
    def profile(name, model, **fields):
        body = {"name": name, "model": model, "key_variable": "SEIZU_CREDENTIAL_KEY", **fields}
        root.post("/model-profiles", json=body).raise_for_status()

    haiku = {"model": "anthropic/claude-haiku-4-5"}
    profile("Main", "anthropic/claude-sonnet-4-6", economy=haiku, stages={"verifier": haiku})
    profile("Off", "anthropic/claude-opus-4-7", enabled=False)
    profile("Other", "ollama/qwen3:8b")
    clouds.script(*[Answer(calls=[("look_up_ticket", {"server": "a"})]), Answer(["No idea."])] * 2)
    clouds.script(refusal(404, {"error": "model 'qwen3:8b' not found"}))

    said = run_command("doctor", "model").stdout

    assert re.findall(r"(?m)^FAIL +model +(\w+): (\S+)", said) == [
        ("Main", "anthropic/claude-sonnet-4-6"),
        ("Main", "anthropic/claude-haiku-4-5"),
        ("Other", "ollama/qwen3:8b"),
    ]
    assert ("Fix: Run `ollama pull qwen3:8b`." in said, len(clouds.seen)) == (True, 5)


# Signing in


@pytest.mark.parametrize(
    ("cloud", "signed_by"),
    [({}, None), ({"server_identity": True}, SERVERS_AWS_KEY), ({"aws_role_name": ROLE}, ROLES_AWS_KEY)],
)
def test_bedrock_at_a_url_gets_the_servers_identity_only_if_the_profile_says_so(
    clouds, hosted, monkeypatch, cloud, signed_by
):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "for-other-profiles")
    cloud = cloud | {"aws_region_name": "eu-north-1"}
    run = Run(hosted(BEDROCK, base_url=clouds.url("bedrock"), may_use_usual_key=False, cloud=cloud))

    if signed_by:
        run.ask()
        assert re.search(rf"Credential={signed_by}/\d+/eu-north-1/", clouds.seen[0].headers["Authorization"])
    else:
        with pytest.raises(ModelError, match="only if server_identity is set"):
            run.ask()
        assert clouds.seen[0].headers["Authorization"] == "Bearer no-key"


@pytest.mark.parametrize("model", ["vertex_ai/gemini-3-flash-preview", CLAUDE_ON_VERTEX])
def test_each_profile_on_vertex_has_its_own_account_and_region(clouds, hosted, monkeypatch, model):
    monkeypatch.setenv("SEIZU_CREDENTIAL_TEAM", clouds.service_account("team"))
    place = {"vertex_project": "acme-prod", "vertex_location": "europe-west1"}
    at_a_url = {"base_url": clouds.url("v1"), "may_use_usual_key": False}

    Run(hosted(model)).ask()
    Run(hosted(model, cloud=place | {"vertex_credentials": "SEIZU_CREDENTIAL_TEAM"})).ask()
    Run(hosted(model, cloud=place | {"server_identity": True}, **at_a_url)).ask()
    with pytest.raises(ModelError, match="or set server_identity"):
        Run(hosted(model, cloud=place, **at_a_url)).ask()
    with pytest.raises(ModelError, match="Set SEIZU_CREDENTIAL_UNSET"):
        Run(hosted(model, cloud=place | {"vertex_credentials": "SEIZU_CREDENTIAL_UNSET"})).ask()

    assert [(seen.headers["Authorization"], re.search("locations/([^/]+)", seen.path)[1]) for seen in clouds.seen] == [
        ("Bearer google-server", "global"),
        ("Bearer google-team", "europe-west1"),
        ("Bearer google-server", "europe-west1"),
    ]


@pytest.mark.parametrize("version", ["", "v1", "2025-04-01-preview"])
@pytest.mark.parametrize("has_identity", [False, True])
def test_an_azure_deployment_is_called_as_its_base_model_with_a_key_or_an_identity(
    clouds, hosted, version, has_identity
):
    fields = {"key_variable": ""} if has_identity else {}
    cloud = {"api_version": version, "server_identity": has_identity}
    run = Run(hosted("azure/prod-chat", reasoning="high", cloud=cloud, **fields))

    run.ask()
    run.ask(tools=[QUERY])

    plain, with_tools = clouds.seen
    assert ("/chat/completions" in plain.path, "/responses" in with_tools.path) == (True, True)
    assert version in plain.path
    assert (with_tools.body["store"], with_tools.body["reasoning"]["effort"]) == (False, "high")
    assert ["entra-token" in repr(seen.headers) for seen in clouds.seen] == [has_identity] * 2


def test_azures_usual_key_is_not_sent_in_the_identitys_place(clouds, hosted, monkeypatch):
    monkeypatch.setenv("AZURE_API_KEY", "for-another-resource")

    with pytest.raises(ModelError, match="would send AZURE_API_KEY"):
        Run(hosted("azure/prod-chat", key_variable="", cloud={"server_identity": True})).ask(tools=[QUERY])
    assert clouds.seen == []


def test_a_server_without_an_azure_identity_is_told_so(clouds, hosted, monkeypatch, request):
    monkeypatch.setenv("AZURE_SCOPE", "https://unknown.example/.default")
    azure_token_provider.cache_clear()
    request.addfinalizer(azure_token_provider.cache_clear)

    with pytest.raises(ModelError, match=r"got no token from Microsoft Entra.*Give the server a managed identity"):
        Run(hosted("azure/prod-chat", key_variable="", cloud={"server_identity": True})).ask()
    assert clouds.seen == []


@pytest.mark.parametrize(("model", "extra"), [("azure/prod-chat", "azure"), (CLAUDE_ON_VERTEX, "vertex")])
def test_a_missing_library_is_named_by_its_extra(hosted, monkeypatch, model, extra):
    def not_installed(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(credentials, "distribution", not_installed)
    with pytest.raises(ModelError, match=rf"Install seizu\[{extra}\]"):
        Run(hosted(model, key_variable="", cloud={"server_identity": True})).ask()


def test_a_conversation_is_not_moved_to_a_region_that_has_the_model(clouds, hosted):
    with pytest.raises(ModelError, match=r"not served in europe-west1\. Set vertex_location to one of: global"):
        Run(hosted("vertex_ai/zai-org/glm-4.7-maas", cloud={"vertex_location": "europe-west1"})).ask()
    assert clouds.seen == []


# What each provider wants


@pytest.mark.parametrize("model", ["openai/gpt-5.5", "azure/prod-chat"])
def test_the_responses_api_leaves_optional_arguments_out(clouds, hosted, model):
    schema = {"type": "object", "properties": {"kind": {"type": "string"}, "account": {"type": "string"}}}
    clouds.script(Answer(calls=[("exposed", {"kind": "bucket"})]))

    reply = Run(hosted(model, reasoning="low")).ask(tools=[ToolOffer("exposed", "Lists.", schema, True)])

    assert ("/responses" in clouds.seen[0].path, reply.message.tool_calls[0]["args"]) == (True, {"kind": "bucket"})


@pytest.mark.parametrize(
    ("model", "strict"),
    [("openrouter/openai/gpt-5.5", False), ("litellm_proxy/gpt-5.5", False), ("openai/qwen3", None)],
)
def test_only_openais_models_are_told_that_a_tool_is_not_strict(providers, spec, model, strict):
    Run(spec(model=model)).ask(tools=[QUERY])
    assert providers.body["tools"][0]["function"].get("strict") is strict


@pytest.mark.parametrize("level", ["default", "high"])
@pytest.mark.parametrize("is_verified", [True, False])
def test_reasoning_is_summarised_for_an_organization_that_may_have_it(clouds, hosted, is_verified, level):
    clouds.is_verified = is_verified
    clouds.script(LOOKING)
    run = Run(hosted("openai/responses/gpt-5.5", reasoning=level))

    run.ask(tools=[QUERY])
    assert (run.heard.thought, run.heard.notices) == ("Hosts first." if is_verified else "", [])
    run.ask(tools=[QUERY])

    asked = [seen.body.get("reasoning", {}) for seen in clouds.seen]
    assert [each.get("summary") for each in asked] == (["auto"] * 2 if is_verified else ["auto", None, None])
    assert {each.get("effort", "default") for each in asked} == {level}


@pytest.mark.parametrize("model", ["google/gemini-3-flash-preview", "anthropic/claude-sonnet-4.5"])
def test_openrouter_gets_its_reasoning_back_whole_on_every_round(clouds, hosted, model):
    clouds.script(LOOKING, LOOKING)
    run, messages = Run(hosted(f"openrouter/{model}", reasoning="low")), [QUESTION]

    for _ in range(3):
        reply = run.ask(*messages, tools=[QUERY])
        messages += [AIMessage.model_validate_json(reply.message.model_dump_json()), *results_for(reply)]

    assert [message["role"] for message in clouds.body["messages"]] == ["system", "user", *["assistant", "tool"] * 2]
    assert (reply.message.text, "reasoning_content" in json.dumps(clouds.body)) == ("Done.", False)


@pytest.mark.parametrize(
    ("maker", "taker"),
    [
        ("openrouter/anthropic/claude-sonnet-4.6", "openrouter/google/gemini-3-flash-preview"),
        (CLAUDE_ON_VERTEX, "vertex_ai/gemini-3-flash-preview"),
    ],
)
def test_a_fallback_on_the_same_host_goes_on_without_the_other_makers_signature(clouds, hosted, maker, taker):
    clouds.script(LOOKING, Answer(is_declined=True))
    run = Run(hosted(maker, reasoning="low"), fallbacks=[hosted(taker)])

    first = run.ask(tools=[QUERY])
    second = run.ask(QUESTION, first.message, *results_for(first), tools=[QUERY])

    assert (second.model, ["c2lnbmVk" in json.dumps(seen.body) for seen in clouds.seen]) == (
        taker,
        [False, True, False],
    )


def test_openrouters_error_is_the_one_that_the_provider_gave_it(clouds, hosted):
    raw = json.dumps({"error": {"message": "No such region."}})
    clouds.script(error(400, "Provider returned error", metadata={"raw": raw}))

    with pytest.raises(ModelError, match="answered 400: No such region"):
        Run(hosted("openrouter/google/gemini-3-flash-preview")).ask()


CLAUDES = [
    (BEDROCK, {}),
    (ARN, {"base_model": "anthropic/claude-sonnet-4-6"}),
    (CLAUDE_ON_VERTEX, {}),
    ("azure_ai/claude-sonnet-4-6", {}),
    ("azure_ai/claude-sonnet-4-6", {"key_variable": "", "cloud": {"server_identity": True}}),
]


@pytest.mark.parametrize(
    ("model", "fields", "marks"),
    [
        *((*each, 2) for each in CLAUDES),
        ("openrouter/anthropic/claude-sonnet-4.6", {}, 2),
        ("bedrock/eu.anthropic.claude-3-5-sonnet-20240620-v1:0", {}, 0),
        ("vertex_ai/gemini-3-flash-preview", {}, 0),
    ],
)
def test_claude_gets_cache_marks_wherever_it_runs(clouds, hosted, model, fields, marks):
    clouds.script(Answer(["Done."], cache_read=60))
    run = Run(hosted(model, **fields))

    run.ask(system="system " * 1000, tools=[QUERY])

    assert len(re.findall("cache_control|cachePoint", json.dumps(clouds.body))) == marks
    assert (run.usage["input_tokens"], run.usage["cache_read_tokens"]) == (100, 60)


@pytest.mark.parametrize(("model", "fields"), CLAUDES)
def test_claude_in_a_cloud_thinks_gets_its_signature_back_and_can_close_a_turn(clouds, hosted, model, fields):
    clouds.script(LOOKING)
    run = Run(hosted(model, reasoning="high", **fields))

    reply = run.ask(tools=[QUERY])
    for may_call_tools in (True, False):
        run.ask(QUESTION, reply.message, *results_for(reply), tools=[QUERY], may_call_tools=may_call_tools)

    first, second, last = (json.dumps(seen.body) for seen in clouds.seen)
    assert re.search('"type": "(adaptive|enabled)"', first)
    assert "c2lnbmVk" in second
    assert ("toolUse" in last) == ("toolConfig" in last)  # Bedrock refuses a call in a request without tools.


@pytest.mark.parametrize(
    ("model", "why"), [(BEDROCK, ""), (CLAUDE_ON_VERTEX, r": It could enable cyber harm \(category")]
)
def test_a_refusal_is_seen_through_a_cloud(clouds, hosted, model, why):
    clouds.script(Answer(["First, "], is_declined=True))
    run = Run(hosted(model))

    with pytest.raises(Declined, match=f"declined to answer{why}"):
        run.ask()
    assert run.heard.shown == ""


FLAGGED = {"code": "cyber_policy", "message": "This content was flagged for possible cybersecurity risk."}


@pytest.mark.parametrize(
    "event",
    [
        {"type": "error", "error": FLAGGED | {"type": "invalid_request"}},
        {"type": "response.failed", "response": {"id": "r", "status": "failed", "output": [], "error": FLAGGED}},
    ],
)
def test_openais_cyber_policy_is_a_refusal_and_not_a_busy_server(clouds, hosted, event):
    clouds.script(Raw([{"type": "response.output_text.delta", "output_index": 0, "delta": "First, "}, event]))

    with pytest.raises(Declined, match=r"declined to answer: .*flagged for possible cybersecurity risk"):
        Run(hosted("openai/responses/gpt-5.5")).ask()
    assert len(clouds.seen) == 1
