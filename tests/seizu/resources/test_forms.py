"""Stale and repeated saves, on every form of the admin."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib import admin as django_admin
from django.contrib.auth.models import Group
from django.test import RequestFactory
from django.utils import timezone

from profiles.models import SpendCap
from seizu.accounts.admin import AdminSite, EditingAdmin
from seizu.accounts.models import ApiToken, Identity, User
from seizu.core.editing import merge
from tests.support.client import error_of
from tests.support.forms import Form, at_the_pages
from tests.support.packages import install, plugin
from tests.support.reports import config_of, make_report
from tests.support.schedules import HOURLY

PASSWORD = "a long enough secret"
# For each admin that can save: what its add form needs, and a field of text with two more values for it.
WORDS = ("description", "Mine", "Theirs")
FORMS = {
    "accounts/user": ({"username": "new", "password1": PASSWORD, "password2": PASSWORD}, "last_name", "Mine", "Theirs"),
    "accounts/identity": ({"user": None, "issuer": "https://idp.example", "subject": "1"}, "subject", "Mine", "Theirs"),
    "profiles/spendcap": ({"user": None, "limit_usd": "5"}, "limit_usd", "6.00", "7.00"),
    "profiles/modelprofile": ({"name": "New", "model": "openai/new"}, *WORDS),
    "resources/role": ({"name": "New"}, *WORDS),
    "plugins/toolset": ({"toolset_id": "new", "name": "New"}, *WORDS),
    "external/externalproxy": ({"name": "new", "url": "https://mcp.example", "enabled": []}, *WORDS),
    "knowledge/graphnote": ({"name": "New", "text": "A fact."}, "text", "Mine", "Theirs"),
    "knowledge/queryexample": ({"name": "New", "cypher": "RETURN 1"}, "name", "Mine", "Theirs"),
    "delivery/destination": ({"name": "New", "type": "email", "recipients": "a@example.com"}, *WORDS),
    "scheduled_queries/scheduledquery": ({"name": "New", "cypher": "RETURN 1", "watch_scans__0__groupid": "1"}, *WORDS),
    "schedules/workflow": ({"name": "New", "stages": "- activities: [{type: log}]"}, *WORDS),
    "reports/space": ({"name": "New"}, *WORDS),
    "reports/report": ({"name": "New"}, "name", "Mine", "Theirs"),
}


@pytest.fixture
def root(admin):
    User.objects.filter(pk=admin.user.pk).update(is_superuser=True)
    admin.user.refresh_from_db()
    visitor = at_the_pages(admin)
    yield visitor
    visitor.close()


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as threads:
        return [future.result() for future in [threads.submit(call) for call in calls]]


def test_every_admin_that_saves_counts_a_repeat_once_and_refuses_a_stale_save(root, admin):
    request = RequestFactory().get("/")
    request.user = admin.user
    saving = {
        model._meta.label_lower.replace(".", "/"): model
        for model, page in django_admin.site._registry.items()
        if page.has_change_permission(request)
    }
    assert saving.keys() == {*FORMS, "skills/plugin"}
    for name, (needed, field, mine, theirs) in FORMS.items():
        rows, count = saving[name].objects, saving[name].objects.count()
        new = Form.at(root, f"/admin/{name}/add/")
        new.fill(_continue="1", **{key: admin.user.pk if value is None else value for key, value in needed.items()})
        path, again = at_once(new.save, new.save)
        assert (again, rows.count()) == (path, count + 1), name

        stale = Form.at(root, path).fill(**{field: mine})
        Form.at(root, path).fill(**{field: theirs}).save()
        conflict = stale.refused()
        assert f"is now {theirs}. You changed this too" in conflict.said, name
        assert (conflict[field], Form.at(root, path)[field]) == (mine, theirs), name
        conflict.save()
        assert Form.at(root, path)[field] == mine, name


def test_a_new_admin_is_guarded_and_may_not_save_rows_unchecked():
    class Listed(django_admin.ModelAdmin):
        list_display, list_editable = ["name", "scope"], ["scope"]

    site = AdminSite(name="other")
    site.register(Identity)
    site.register(ApiToken, Listed)
    assert all(isinstance(page, EditingAdmin) for page in site._registry.values())
    assert [error.id for error in site.check(None) if error.id.startswith("seizu")] == ["seizu.E001"]


@pytest.mark.parametrize("kind", ["user", "role"])
def test_of_several_saves_at_once_one_wins(root, admin, bob, kind):
    role = admin.post("/roles", json={"name": "Mine"}).json()["role_id"]
    path, field = {"user": (f"accounts/user/{bob.user.pk}", "last_name"), "role": (f"resources/role/{role}", "name")}[
        kind
    ]
    forms = [Form.at(root, f"/admin/{path}/change/").fill(**{field: f"Name {number}"}) for number in range(6)]
    statuses = [response.status_code for response in at_once(*(form.send for form in forms))]
    assert sorted(statuses) == [200] * 5 + [302]
    assert Form.at(root, f"/admin/{path}/change/")[field] == f"Name {statuses.index(302)}"


def test_what_the_form_does_not_edit_is_no_conflict(root, admin, bob):
    form = Form.at(root, f"/admin/accounts/user/{bob.user.pk}/change/")
    User.objects.filter(pk=bob.user.pk).update(last_login=(now := timezone.now()), password="!changed")
    form.fill(first_name="Bob").save()
    assert User.objects.values_list("first_name", "last_login", "password").get(username="bob") == (
        "Bob",
        now,
        "!changed",
    )

    query = admin.post("/scheduled-queries", json={"name": "Q", "cypher": "RETURN 1", "watch_scans": [{}]}).json()
    form = Form.at(root, f"/admin/scheduled_queries/scheduledquery/{query['scheduled_query_id']}/change/")
    admin.post(f"/scheduled-queries/{query['scheduled_query_id']}/run").raise_for_status()
    form.fill(description="Ran meanwhile").save()


def test_edits_of_different_tools_are_joined_though_the_entries_have_moved(root, admin):
    def tools(**numbers):
        return {name: {"cypher": f"RETURN {number}"} for name, number in numbers.items()}

    admin.post("/toolsets", json={"toolset_id": "mine", "name": "Mine", "tools": tools(m=1, z=2)}).raise_for_status()
    stale = Form.at(root, "/admin/plugins/toolset/mine/change/")
    stale.fill(tools__0__cypher="RETURN 10", tools__2__key="n", tools__2__cypher="RETURN 11", comment="Why")
    admin.patch("/toolsets/mine", json={"tools": tools(a=3, m=1)}).raise_for_status()
    conflict = stale.fill(name="").refused()
    assert "required" in conflict.said
    conflict = conflict.fill(name="Mine").refused()
    assert conflict["comment"] == "Why"
    admin.patch("/toolsets/mine", json={"enabled": False}).raise_for_status()
    conflict = conflict.refused()
    assert "Enabled was yes, and is now no." in conflict.said
    conflict.save()
    saved = admin.get("/toolsets/mine").json()
    assert {name: tool["cypher"] for name, tool in saved["tools"].items()} == {
        "a": "RETURN 3",
        "m": "RETURN 10",
        "n": "RETURN 11",
    }
    assert not saved["enabled"]


def test_what_was_typed_outlives_the_deletion_of_its_row(root, admin):
    cap = SpendCap.objects.create(group=Group.objects.get(name="seizu-viewer"), limit_usd=5)
    report = make_report(admin)
    install(admin, plugin())
    typed = {
        f"/admin/profiles/spendcap/{cap.pk}/change/": {"limit_usd": "9"},
        f"/admin/reports/report/{report}/change/": {"name": "In the admin"},
        "/admin/skills/plugin/acme/skills/triage/": {"body": "Typed."},
    }
    forms = [Form.at(root, path).fill(**values) for path, values in typed.items()]
    cap.delete()
    admin.delete(f"/reports/{report}").raise_for_status()
    admin.delete("/plugins/acme").raise_for_status()
    for form in forms:
        again = form.refused()
        assert "has been deleted" in again.said
        again.save()
    assert SpendCap.objects.get().limit_usd == 9
    reports = [admin.get(f"/reports/{each['report_id']}").json() for each in admin.get("/reports").json()["reports"]]
    assert {each["name"]: each["config"] for each in reports} == {"In the admin": config_of()}
    assert admin.get("/plugins/acme/skills/triage").json()["body"] == "Typed."


def test_a_deletion_is_confirmed_again_if_the_row_has_changed(root, admin):
    cap = SpendCap.objects.create(user=admin.user, limit_usd=5)
    install(admin, plugin())
    paths = (f"profiles/spendcap/{cap.pk}", "plugins/toolset/cartography", "skills/plugin/acme")
    forms = [Form.at(root, f"/admin/{path}/delete/") for path in paths]
    SpendCap.objects.update(period="day")
    for route in ("/toolsets/cartography", "/plugins/acme"):
        admin.patch(route, json={"enabled": False}).raise_for_status()
    for form in forms:
        again = form.refused()
        assert "Nothing was deleted" in again.said
        again.save()
    assert not SpendCap.objects.exists()
    assert [admin.get(route).status_code for route in ("/toolsets/cartography", "/plugins/acme")] == [404, 404]


def test_a_number_that_becomes_true_is_a_change(admin):
    example = admin.post("/query-examples", json={"name": "Q", "cypher": "RETURN $a", "params": {"a": 1}}).json()
    route = f"/query-examples/{example['query_example_id']}"
    admin.patch(route, json={"params": {"a": True}}).raise_for_status()
    assert admin.get(route).json()["params"]["a"] is True


def test_a_skill_conflicts_only_with_edits_of_itself(root, admin):
    install(admin, plugin("One.\n\nTwo.\n\nThree.", parameters=[{"name": "top"}]))
    path = "/admin/skills/plugin/acme/skills/triage/"
    first, second = Form.at(root, path), Form.at(root, path)
    new = Form.at(root, "/admin/skills/plugin/write/?plugin=acme").fill(name="other", description="D", body="B")
    assert at_once(new.save, new.save) == ["/admin/skills/plugin/acme/skills/other/"] * 2
    first.fill(body="1.\n\nTwo.\n\nThree.", **{"parameters-0-description": "How many"}).save()

    assert "-One.+1." in Form(root, root.post(second.action, data=second.values | {"remove": "1"})).said
    second.fill(body="One.\n\nTwo.\n\n3.", **{"parameters-1-name": "days"}).refused().save()
    skill = admin.get("/plugins/acme/skills/triage").json()
    assert skill["body"] == "1.\n\nTwo.\n\n3."
    assert [(each["name"], each["description"]) for each in skill["parameters"]] == [("top", "How many"), ("days", "")]


def test_an_item_that_holds_a_comma_survives_an_edit_of_its_list(root, admin):
    cypher = 'WITH 1 AS a, 2 AS b RETURN coalesce(a, b), 3 AS `say "hi"`, 4 AS id'
    fields = {"name": "Q", "cypher": cypher, "watch_scans": [{}], "key_columns": ["coalesce(a, b)", 'say "hi"']}
    row_id = admin.post("/scheduled-queries", json=fields).json()["scheduled_query_id"]
    form = Form.at(root, f"/admin/scheduled_queries/scheduledquery/{row_id}/change/")
    shown = form["key_columns"]
    form = form.fill(key_columns=f'{shown}, "open').refused()
    assert "Put quotes around a whole item" in form.said
    form.fill(key_columns=f"{shown},id").save()
    assert admin.get(f"/scheduled-queries/{row_id}").json()["key_columns"] == [*fields["key_columns"], "id"]


def test_a_request_with_a_key_creates_one_row(alice, bob):
    report = make_report(alice)
    for route, body, id_field in [
        ("/reports", {"name": "New"}, "report_id"),
        (f"/reports/{report}/clone", {}, "report_id"),
        ("/spaces", {"name": "New"}, "space_id"),
        ("/chat/schedules", {"name": "New", "prompt": "Hi", "schedule": HOURLY}, "scheduled_chat_id"),
        ("/query-example-proposals", {"name": "New", "cypher": "RETURN 1"}, "query_example_id"),
    ]:
        keyed = body | {"idempotency_key": "the-same-key"}
        answers = at_once(*[lambda route=route, keyed=keyed: alice.post(route, json=keyed).raise_for_status()] * 3)
        assert len({answer.json()[id_field] for answer in answers}) == 1, route
    assert len(alice.get("/reports").json()["reports"]) == 3
    bob.post("/reports", json={"name": "New", "idempotency_key": "the-same-key"}).raise_for_status()
    assert len(bob.get("/reports").json()["reports"]) == 1


def test_if_match_notices_a_change_that_makes_no_version(alice):
    route = f"/reports/{make_report(alice, published=True)}"
    read = alice.get(route)
    alice.post(f"{route}/publish", json={"published": False}).raise_for_status()
    stale = {"If-Match": read.headers["ETag"]}
    for method, path in [
        ("PUT", ""),
        ("PATCH", ""),
        ("DELETE", ""),
        ("POST", "/publish"),
        ("POST", "/versions/1/restore"),
    ]:
        response = alice.request(method, route + path, json={} if path else read.json(), headers=stale)
        assert error_of(response) == (412, "version_conflict")
        assert ": “Published” was changed." in response.json()["error"]["message"]
    assert alice.delete(route, headers={"If-Match": f"W/{alice.get(route).headers['ETag']}"}).status_code == 204


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "merged", "clashes"),
    [
        (["a", "b"], ["a", "b", "c"], ["a"], ["a", "c"], [False]),
        (["a", "b"], ["a"], ["b"], ["a"], [True]),
        ({"a": 1}, {"a": 1}, {"a": True}, {"a": True}, [False]),
        ("a\nb\nc", "A\nb\nc", "a\nb\nC", "A\nb\nC", [False]),
        ("a\nb", "a\nb\nc", "a\nb\nd", "a\nb\nc", [True]),
        ("a\nb\nc", "a\nB\nc", "c", "a\nB\nc", [True]),
        ({"a": 1, "b": 1}, {"a": 2}, {"a": 2, "b": 3}, {"a": 2}, [False, True]),
        ({"a": 1}, {"a": 1, "b": 2}, {}, {"b": 2}, [False]),
    ],
)
def test_edits_are_joined_unless_they_clash(base, mine, theirs, merged, clashes):
    value, changes = merge(base, mine, theirs)
    assert (value, [change.clashes for change in changes]) == (merged, clashes)
