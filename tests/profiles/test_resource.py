import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from profiles.choice import choose_models
from profiles.exchange import ModelSpec
from profiles.models import ModelProfile, UsageRecord
from profiles.trial import try_tool_exchange
from seizu.accounts.models import AuditEvent
from seizu.core import runtime
from tests.support.client import error_of
from tests.support.model import call, fail, say, text_of

ROUTE = "/model-profiles"


def create(admin, name="Main", **fields):
    response = admin.post(ROUTE, json={"name": name, "model": "openai/gpt-5", **fields})
    assert response.status_code == 201, response.text
    return f"{ROUTE}/{response.json()['model_profile_id']}"


def defaults(admin):
    return [profile["name"] for profile in admin.get(ROUTE).json()["model_profiles"] if profile["is_default"]]


def test_the_first_profile_is_the_default_and_starts_with_the_usual_levels(admin):
    assert admin.get(ROUTE).json() == {"model_profiles": [], "next_cursor": None}
    profile = admin.get(create(admin)).json()
    create(admin, "Other")
    assert defaults(admin) == ["Main"]
    assert profile["reasoning_levels"] == ["low", "medium", "high"]
    assert profile["stages"]["router"]["reasoning"] == "none"


def test_there_is_always_one_enabled_default(admin):
    assert admin.post(ROUTE, json={"name": "Off", "model": "openai/gpt-5", "enabled": False}).status_code == 400
    main, other = create(admin), create(admin, "Other", enabled=False)
    assert list(admin.patch(main, json={"is_default": False}).json()["error"]["fields"]) == ["is_default"]
    assert list(admin.patch(main, json={"enabled": False}).json()["error"]["fields"]) == ["enabled"]
    assert admin.patch(other, json={"is_default": True}).status_code == 400
    assert error_of(admin.delete(main)) == (409, "default_profile")
    assert defaults(admin) == ["Main"]

    admin.patch(other, json={"is_default": True, "enabled": True}).raise_for_status()
    assert defaults(admin) == ["Other"]
    assert [admin.delete(route).status_code for route in (main, other)] == [204, 204]


def test_racing_changes_leave_one_default_and_one_of_each_name(admin):
    bodies = [{"name": f"P{number % 4}", "model": "openai/gpt-5", "is_default": True} for number in range(8)]
    with ThreadPoolExecutor(8) as threads:
        statuses = threads.map(lambda body: admin.post(ROUTE, json=body).status_code, bodies)
    assert sorted(statuses) == [201] * 4 + [409] * 4
    assert len(defaults(admin)) == 1


def test_a_restore_is_a_new_version_and_leaves_the_default_and_the_groups_alone(admin):
    main = create(admin, comment="First try")
    admin.patch(main, json={"model": "openai/gpt-6", "groups": ["seizu-admin"], "comment": "Newer"})
    create(admin, "Other", is_default=True)

    restored = admin.post(f"{main}/versions/1/restore").json()

    assert (restored["model"], restored["version"]) == ("openai/gpt-5", 3)
    assert (restored["is_default"], restored["groups"]) == (False, ["seizu-admin"])
    versions = admin.get(f"{main}/versions").json()["versions"]
    assert [version["comment"] for version in versions] == ["Restored version 1.", "Newer", "First try"]
    assert {version["created_by"] for version in versions} == {"adam"}
    assert admin.get(f"{main}/versions/2").json()["model"] == "openai/gpt-6"
    changes = AuditEvent.objects.filter(target="Main").order_by("pk").values_list("action", "username", "source")
    assert list(changes) == [(f"model_profile.{verb}", "adam", "rest") for verb in ("create", "update", "restore")]


URL = "http://localhost:1/v1"


@pytest.mark.parametrize(
    ("fields", "path", "advice"),
    [
        ({"key_variable": "OPENAI_API_KEY"}, "key_variable", "SEIZU_CREDENTIAL_"),
        ({"key_variable": "sk-secret"}, "key_variable", "never the key"),
        ({"fallbacks": [{"model": "a/b", "key_variable": "SEIZU_SECRET_KEY"}]}, "fallbacks[0].key_variable", "starts"),
        ({"base_url": "https://me:sk-secret@localhost"}, "base_url", "password"),
        ({"base_url": "localhost:8080"}, "base_url", "http://"),
        ({"reasoning_levels": ["huge"]}, "reasoning_levels[0]", "'xhigh'"),
        ({"default_reasoning": "none"}, "default_reasoning", "low, medium, high"),
        ({"stages": {"planer": {}}}, "stages.planer", "Did you mean planner?"),
        ({"stages": {"worker": {"window": 8000}}}, "stages.worker.model", "Name the model"),
        ({"cloud": {"aws_region_name": "eu-west-1"}}, "cloud.aws_region_name", "starts with bedrock/"),
        ({"cloud": {"aws_secret_access_key": "sk-secret"}}, "cloud.aws_secret_access_key", ""),
        ({"model": "vertex_ai/a", "cloud": {"vertex_location": "a.test/"}}, "cloud.vertex_location", "europe-west1"),
        ({"model": "vertex_ai/a", "cloud": {"vertex_credentials": "sk-secret"}}, "cloud.vertex_credentials", "never"),
        (
            {"economy": {"model": "azure/a", "key_variable": "SEIZU_CREDENTIAL_A", "cloud": {"server_identity": True}}},
            "economy.cloud.server_identity",
            "Remove one",
        ),
        ({"prices": {"input": 1}}, "prices.output", "required"),
        ({"cost_cap_usd": -1}, "cost_cap_usd", "0"),
        ({"groups": ["seizu-admins"]}, "groups", "Did you mean seizu-admin?"),
        ({"base_url": URL, "economy": {"model": "anthropic/haiku"}}, "economy.model", "base_url or key_variable"),
        (
            {"base_url": URL, "economy": {"model": "openai/mini", "key_variable": "SEIZU_CREDENTIAL_B"}},
            "economy.base_url",
            "which host",
        ),
    ],
)
def test_a_bad_value_is_refused_with_its_path_and_the_fix(admin, fields, path, advice):
    response = admin.post(ROUTE, json={"name": "Main", "model": "openai/gpt-5", **fields})
    assert error_of(response) == (400, "invalid")
    assert advice in response.json()["error"]["fields"][path][0]
    assert "sk-secret" not in response.text
    assert not ModelProfile.objects.exists()


@pytest.mark.parametrize(
    ("model", "cloud", "status"),
    [
        ("bedrock/a", {"aws_region_name": "eu-west-1"}, 200),
        ("bedrock/a", {"server_identity": True}, 403),
        ("bedrock/a", {"aws_role_name": "arn:aws:iam::111122223333:role/other"}, 403),
        ("vertex_ai/a", {"vertex_project": "other"}, 403),
        ("vertex_ai/a", {"vertex_credentials": "SEIZU_CREDENTIAL_A"}, 403),
    ],
)
def test_only_a_superuser_chooses_as_whom_a_cloud_is_called(root, admin, model, cloud, status):
    route = create(root, model=model, base_url=URL)

    assert admin.patch(route, json={"cloud": cloud}).status_code == status
    assert admin.patch(route, json={"fallbacks": [{"model": model, "cloud": cloud}]}).status_code == status
    assert root.patch(route, json={"cloud": cloud}).status_code == 200


def test_only_admins_reach_profiles(admin, alice):
    main = create(admin)
    responses = [alice.get(ROUTE), alice.post(ROUTE, json={}), alice.get(main), alice.patch(main, json={})]
    responses += [alice.delete(main), alice.get(f"{main}/versions"), alice.post(f"{main}/test")]
    assert {response.status_code for response in responses} == {403}


def test_users_are_offered_the_enabled_profiles_that_are_open_to_them(admin, alice, viewer):
    create(admin, "Zed", reasoning_levels=["high", "none"])
    create(admin, "Editors", groups=["seizu-editor"])
    create(admin, "Off", enabled=False)

    def offered(person):
        choices = person.get("/model-choices").json()["choices"]
        return [(it["name"], it["is_default"], it["reasoning_levels"], it["default_reasoning"]) for it in choices]

    assert offered(viewer) == [("Zed", True, ["none", "high"], "none")]
    assert offered(alice) == [*offered(viewer), ("Editors", False, ["low", "medium", "high"], "medium")]


LOOK_UP = call("look_up_ticket", server="web-1")


@pytest.fixture
def trial(model, db):
    spec = ModelSpec(model="openai/scripted", base_url=model.url, can_use_tools=False)
    return lambda: runtime.run(try_tool_exchange(spec, user_id=7))


def test_a_model_passes_by_calling_the_tool_and_using_its_result(model, trial):
    model.script(LOOK_UP)
    model.otherwise = lambda body: say("It is ", re.search(r"\d+", model.results()[0])[0])

    assert trial().passed
    assert list(UsageRecord.objects.values_list("user_id", "stage")) == [(7, "trial")] * 2


@pytest.mark.parametrize(
    ("script", "reached", "said"),
    [
        ([say("It is 12.")], True, "answered without calling the tool"),
        ([call("search")], True, "a tool that it was not offered"),
        ([call("look_up_ticket", "{server")], True, "arguments that do not fit"),
        ([LOOK_UP, say("I do not know.")], True, "did not use its result"),
        ([LOOK_UP, LOOK_UP], True, "called it again"),
        ([fail(400, "gemma does not support tools")], True, "does not support tools"),
        ([fail(401)], False, "answered 401"),
        ([fail(503)], False, "answered 503"),
    ],
)
def test_a_failure_is_named_and_not_tried_again(model, trial, script, reached, said):
    model.script(*script)

    result = trial()

    assert (result.passed, result.reached, len(model.requests)) == (False, reached, len(script))
    assert said in result.message


@pytest.fixture
def route(admin, model):
    body = {"name": "Local", "model": "openai/scripted", "base_url": model.url}
    return f"/model-profiles/{admin.post('/model-profiles', json=body).json()['model_profile_id']}"


def may_use_tools(person):
    return choose_models(person.user.pk, None, None).stages["assistant"].primary.can_use_tools


def test_a_model_that_calls_the_tool_and_uses_its_result_passes(admin, model, route):
    model.script(call("look_up_ticket", server="web-1"))
    model.otherwise = lambda body: say(re.search(r"\d+", text_of(body["messages"][-1]))[0])
    profile = admin.post(f"{route}/test").json()
    assert (profile["last_test"]["passed"], profile["can_use_tools"], profile["version"]) == (True, True, 1)


def test_a_model_that_calls_no_tool_loses_the_tool_loop_until_an_admin_says_otherwise(admin, route):
    assert "without calling the tool" in admin.post(f"{route}/test").json()["last_test"]["message"]
    assert not may_use_tools(admin)
    admin.patch(route, json={"tool_use": "yes"})
    assert may_use_tools(admin)


def test_the_result_does_not_carry_over_to_another_model(admin, route):
    admin.post(f"{route}/test")
    assert admin.patch(route, json={"model": "openai/better"}).json()["last_test"] is None
    assert may_use_tools(admin)


def test_a_model_that_was_not_reached_keeps_its_tools(admin, model, route):
    model.script(fail(401, "bad key"))
    result = admin.post(f"{route}/test").json()["last_test"]
    assert (result["passed"], result["reached"]) == (False, False)
    assert may_use_tools(admin)
