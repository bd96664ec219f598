"""What a model costs when its name is not plainly in LiteLLM's list."""

import pytest

from profiles.catalog import look_up, shipped_tariff
from profiles.exchange import BudgetExhausted, ModelSpec, Prices
from profiles.models import SpendCap
from seizu.core import runtime
from tests.support.client import error_of
from tests.support.commands import run_command
from tests.support.gateway import Run
from tests.support.model import call, say, text_of
from tests.support.providers import Answer, Raw, delta
from tests.support.visitor import Visitor

ARN = "bedrock/arn:aws:bedrock:us-east-1:111122223333"
SONNET, GPT_5, UNKNOWN = "$3.00 in, $15.00 out", "$1.25 in, $10.00 out", "Unknown, so $15.00 in, $75.00 out"
LOCAL = "Free: on your own network"
AT_THE_ASSUMED_PRICE = (1000 * 15 + 100 * 75) / 1e6


def reporting(headers=None, **usage):
    counted = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100, **usage}
    events = [delta(content="Done."), delta("stop"), delta() | {"choices": [], "usage": counted}, b"data: [DONE]\n\n"]
    return Raw(events, headers=headers or {})


@pytest.mark.parametrize(
    ("model", "fields", "price"),
    [
        ("openrouter/anthropic/claude-sonnet-4.6", {}, SONNET),
        ("bedrock/converse/anthropic.claude-sonnet-4-6", {}, SONNET),
        (f"{ARN}:inference-profile/global.anthropic.claude-sonnet-4-6", {}, SONNET),
        (f"{ARN}:application-inference-profile/x1", {}, UNKNOWN),
        (f"{ARN}:application-inference-profile/x1", {"base_model": "anthropic/claude-sonnet-4-6"}, SONNET),
        ("openai/responses/gpt-5", {}, GPT_5),
        ("openai/ft:gpt-4o-mini-2024-07-18:acme::x1", {}, "$0.30 in, $1.20 out"),
        ("openai/not-yet-listed", {}, UNKNOWN),
        ("azure/prod-chat", {"base_url": "https://10.0.0.4"}, UNKNOWN),
        ("azure/prod-chat", {"base_model": "gpt-5"}, GPT_5),
        ("sagemaker/meta-textgeneration-llama-2-7b-f", {}, UNKNOWN),
        ("litellm_proxy/gpt-5", {"base_url": "http://10.0.0.4:4000"}, GPT_5),
        ("litellm_proxy/smart", {"base_url": "http://10.0.0.4:4000"}, UNKNOWN),
        ("openai/claude-sonnet-4-6", {"base_url": "http://gateway:4000"}, SONNET),
        ("openai/smart", {"base_url": "http://gateway:4000", "base_model": "claude-sonnet-4-6"}, SONNET),
        ("openai/smart", {"base_url": "http://gateway:4000", "base_model": "misspelt"}, UNKNOWN),
        ("openai/qwen3", {"base_url": "https://models.example/v1"}, UNKNOWN),
        ("openai/qwen3", {"base_url": "https://models.example/v1", "prices": Prices(input=0, output=0)}, "Free"),
        ("openrouter/acme/small:free", {}, "Free"),
        ("ollama/gpt-oss:120b-cloud", {}, UNKNOWN),
        ("ollama/qwen3:8b", {}, LOCAL),
        ("ollama/gpt-4o", {}, LOCAL),
        ("openai/deepseek-chat", {"base_url": "http://[::1]:8080/v1"}, LOCAL),
        ("openai/qwen3", {"base_url": "http://host.docker.internal:8080/v1"}, LOCAL),
        ("hosted_vllm/openai/gpt-oss-120b", {"base_url": "http://192.168.1.9:8000/v1"}, LOCAL),
    ],
)
def test_the_price_that_is_shown_is_the_one_that_is_charged(providers, model, fields, price):
    spec = ModelSpec(model=model, **fields)
    assert (runtime.run(look_up(spec)).tariff.summary, shipped_tariff(spec).summary) == (price, price)


@pytest.mark.parametrize(
    ("model", "usage", "cost", "estimated"),
    [
        ("openrouter/acme/new", {"cost": 0.25}, 0.25, False),
        (
            "openrouter/acme/new",
            {"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}},
            0.21,
            False,
        ),
        (
            "openrouter/acme/new",
            {"cost": 0.2, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.2}},
            0.2,
            False,
        ),
        ("openrouter/acme/new", {}, AT_THE_ASSUMED_PRICE, True),
        ("litellm_proxy/smart", {"cost": 0.25}, 0.25, False),
        ("litellm_proxy/smart", {"cost": 0}, AT_THE_ASSUMED_PRICE, True),
        ("openai/gpt-4o", {"cost": 0.25}, 0.25, False),
        ("openai/gpt-4o", {"cost": -1}, 0.0035, False),
        ("openai/smart", {"cost": 0.25}, 0.25, False),
        ("openai/smart", {"cost": "much"}, 0, False),
    ],
)
def test_a_reported_cost_is_charged(providers, spec, model, usage, cost, estimated):
    providers.script(reporting(**usage))
    run = Run(spec(model=model))

    assert (run.ask().cost_usd, run.usage["cost_usd"]) == pytest.approx((cost, cost))
    assert run.usage["estimated"] == estimated
    is_asked = providers.seen[0].headers.get("x-litellm-include-cost-in-streaming-usage") == "true"
    assert is_asked != model.startswith("openrouter/")


@pytest.mark.parametrize(
    ("upstream", "prices", "cost"),
    [
        ("https://models.example/v1", None, AT_THE_ASSUMED_PRICE),
        ("http://vllm:8000/v1", None, 0),
        ("https://models.example/v1", Prices(input=0, output=0), 0),
    ],
)
def test_a_private_proxy_that_reports_no_cost_is_judged_by_where_it_sent_the_call(
    providers, spec, upstream, prices, cost
):
    providers.script(reporting({"x-litellm-call-id": "c1", "x-litellm-model-api-base": upstream}))
    assert Run(spec(model="openai/smart", prices=prices)).ask().cost_usd == pytest.approx(cost)


@pytest.mark.parametrize(
    ("model", "answer"),
    [("litellm_proxy/smart", Answer(["Done."], tokens=(200_000, 1))), ("openai/smart", reporting(cost=3))],
)
def test_the_turns_cost_limit_binds_a_model_without_a_listed_price(providers, spec, model, answer):
    providers.script(answer)
    run = Run(spec(model=model))
    run.ask()
    with pytest.raises(BudgetExhausted, match=r"cost limit of \$2"):
        run.ask()


@pytest.mark.parametrize(
    ("settings", "is_capped"),
    [({}, False), ({"CHAT_LLM_BASE_MODEL": "gpt-4o"}, True), ({"CHAT_LLM_PRICES": (2.5, 10)}, True)],
)
def test_a_spend_cap_binds_the_model_of_the_settings(alice, model, configure, settings, is_capped):
    configure(**settings)
    SpendCap.objects.create(user=alice.user, limit_usd=1, period="day")
    model.script(say("Done.", usage={"prompt_tokens": 1_000_000, "completion_tokens": 1}))
    admitted = alice.admit(alice.ask("First").thread_id, "Second")
    assert admitted.status_code == (429 if is_capped else 201)


def test_the_admin_and_the_doctor_name_each_model_at_the_assumed_price(site, root, model):
    fallback = {"model": "azure/prod-chat", "base_url": model.url}
    body = {"name": "Main", "model": "openai/scripted", "base_url": model.url, "fallbacks": [fallback]}
    profile_id = root.post("/model-profiles", json=body).raise_for_status().json()["model_profile_id"]
    model.otherwise = lambda body: say(text_of(body["messages"][-1]))

    def warned():
        model.script(call("look_up_ticket", server="web-1"))
        with Visitor(site) as visitor:
            visitor.sign_in_as(root.user)
            page = visitor.open(f"/admin/profiles/modelprofile/{profile_id}/change/").raise_for_status().text
        return ["azure/prod-chat has no known price" in text for text in (page, run_command("doctor", "model").stdout)]

    assert warned() == [True, True]
    misspelt = root.patch(f"/model-profiles/{profile_id}", json={"fallbacks": [fallback | {"base_model": "gtp-5"}]})
    assert (error_of(misspelt)[0], list(misspelt.json()["error"]["fields"])) == (400, ["fallbacks[0].base_model"])
    root.patch(f"/model-profiles/{profile_id}", json={"fallbacks": [fallback | {"base_model": "gpt-5"}]})
    assert warned() == [False, False]


@pytest.mark.parametrize("model", ["azure/prod-chat", "openai/prod-chat"])
def test_a_base_model_gives_its_window_and_its_parameters(providers, spec, model):
    run = Run(spec(model=model, base_model="gpt-5", reasoning="high"))
    run.ask()

    assert (run.capacity.window, providers.body["reasoning_effort"]) == (272_000, "high")
    assert providers.body.keys() & {"max_tokens", "temperature", "max_completion_tokens"} == {"max_completion_tokens"}


@pytest.mark.parametrize(
    ("model", "base_model"),
    [("litellm_proxy/gpt-5", ""), ("litellm_proxy/smart", "gpt-5"), ("openrouter/openai/gpt-5", "")],
)
def test_gpt_5_behind_a_gateway_gets_no_temperature_and_a_level_that_it_has(providers, spec, model, base_model):
    Run(spec(model=model, base_model=base_model, reasoning="none")).ask()
    assert (providers.body["reasoning_effort"], "temperature" in providers.body) == ("minimal", False)


def test_claude_behind_a_gateway_thinks_at_the_only_temperature_that_it_takes(providers, spec):
    Run(spec(model="litellm_proxy/claude-sonnet-4-5", reasoning="high")).ask()
    assert (providers.body["reasoning_effort"], providers.body["temperature"]) == ("high", 1)
