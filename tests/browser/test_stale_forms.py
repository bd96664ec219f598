"""Two tabs, two clicks and unsaved edits, as a person meets them."""

import pytest
from playwright.sync_api import expect

from seizu.accounts.models import User
from tests.browser.test_accessibility import findings
from tests.support.packages import install, plugin, zipped
from tests.support.programs import eventually
from tests.support.reports import make_report, make_space
from tests.support.schedules import Scheduled

SEND_TWICE = """async (form) => {
    const send = () => fetch(form.action, {method: "POST", body: new FormData(form)});
    await Promise.all([send(), send()]);
}"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.fixture
def tabs(browse, admin):
    first = browse(admin)

    def open_both(path):
        pages = first, first.context.new_page()
        for page in pages:
            page.goto(path)
        return pages

    return open_both


def test_a_stale_tab_does_not_reactivate_a_user(tabs, bob):
    one, other = tabs(f"/admin/accounts/user/{bob.user.pk}/change/")
    one.get_by_label("Active").uncheck()
    one.get_by_label("seizu-editor").uncheck()
    press(one, "Save")
    expect(one.locator(".messagelist")).to_contain_text("changed successfully")

    other.get_by_label("First name").fill("<b>Bob</b>")
    other.get_by_label("seizu-viewer").check()
    press(other, "Save")
    expect(other.get_by_role("alert")).to_contain_text("Active was yes, and is now no.")
    expect(other.get_by_role("alert")).to_contain_text("Roles was seizu-editor, and is now empty.")
    assert findings(other) == []
    press(other, "Save")
    expect(other.locator(".messagelist")).to_contain_text("changed successfully")
    saved = User.objects.values_list("first_name", "is_active", "groups__name").get(pk=bob.user.pk)
    assert saved == ("<b>Bob</b>", False, "seizu-viewer")


def test_a_stale_tab_does_not_lift_a_plugins_limits(tabs, admin):
    install(admin, plugin())
    one, other = tabs("/admin/skills/plugin/acme/change/")
    one.get_by_label("seizu-admin").check()
    one.get_by_label("triage is on").uncheck()
    press(one, "Save")
    expect(one.locator(".messagelist")).to_contain_text("saved")

    other.get_by_label("Enabled").uncheck()
    press(other, "Save")
    expect(other.get_by_role("alert")).to_contain_text("Limit to roles was empty, and is now seizu-admin.")
    press(other, "Save")
    expect(other.locator(".messagelist")).to_contain_text("saved")
    saved = admin.get("/plugins/acme").json()
    assert (saved["enabled"], saved["groups"], saved["skills_off"]) == (False, ["seizu-admin"], ["triage"])


def test_a_stale_dialog_does_not_share_a_report_again(page, alice, console):
    report = make_report(alice, space_id=make_space(alice))
    page.goto(f"/app/reports/{report}")
    press(page, "More")
    press(page, "Move to a space")
    alice.post(f"/reports/{report}/move").raise_for_status()
    console.allow("status of 412")
    press(page, "Move")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("“Space” was changed")
    assert alice.get(f"/reports/{report}").json()["space_id"] is None


def test_a_stale_schedule_form_keeps_both_edits(page, alice, console):
    monthly = {"type": "monthly", "days_of_month": [1]}
    digest = Scheduled(alice, schedule=monthly, bypass_confirmations=True, deliver="news")
    page.goto(f"/app/scheduled-chats/{digest.id}/edit")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("Digest")
    assert digest.get()["version"] == 1

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Prompt").fill("Anything else?")
    digest.change(bypass_confirmations=False, enabled=False)
    console.allow("status of 409")
    press(page, "Save")
    expect(page.locator(".conflict")).to_contain_text("Bypass confirmations was yes, and is now no.")
    press(page, "Save")
    expect(page.get_by_role("region", name="Prompt")).to_have_text("Anything else?")
    saved = digest.get()
    assert (saved["bypass_confirmations"], saved["enabled"], saved["deliver"]) == (False, False, "news")


def test_a_save_that_is_sent_twice_makes_one_object(page, alice, console):
    page.goto("/app/reports/new")
    page.get_by_label("Name").fill("Once")
    page.route("**/api/v1/reports", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("Once")
    assert len(alice.get("/reports").json()["reports"]) == 1

    page.goto("/accounts/tokens/")
    page.get_by_label("Name").fill("Once")
    console.allow("status of 400", "ERR_FAILED")
    page.locator("form.token-box").evaluate(SEND_TWICE)
    assert alice.user.tokens.filter(name="Once").count() == 1

    page.goto("/app/scheduled-chats/new")
    page.get_by_label("Name", exact=True).fill("Once")
    page.get_by_label("Prompt").fill("What is new?")
    page.route("**/api/v1/chat/schedules", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Create")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    press(page, "Create")
    expect(page.get_by_role("heading", level=1)).to_have_text("Once")
    assert len(alice.get("/chat/schedules").json()["schedules"]) == 1


def test_run_now_saves_the_edits_first(browse, admin):
    query = admin.post("/scheduled-queries", json={"name": "Q", "cypher": "RETURN 1 AS n", "watch_scans": [{}]}).json()
    route, page = f"/scheduled-queries/{query['scheduled_query_id']}", browse(admin)
    page.goto(f"/admin/scheduled_queries/scheduledquery/{query['scheduled_query_id']}/change/")
    page.get_by_label("Cypher:").fill("RETURN 2 AS n")
    page.get_by_role("button", name="run now").click()
    expect(page.locator(".messagelist")).to_contain_text("It is running")
    assert admin.get(route).json()["cypher"] == "RETURN 2 AS n"
    eventually(lambda: [run["version"] for run in admin.get(f"{route}/runs").json()["runs"]] == [2])


def test_an_upload_asks_before_it_overwrites_an_edited_skill(browse, admin):
    install(admin, plugin("First."))
    page = browse(admin)
    page.goto("/admin/skills/plugin/acme/skills/triage/")
    page.get_by_label("Instructions").click()
    page.get_by_label("Instructions").fill("Mine.")
    page.once("dialog", lambda dialog: dialog.dismiss())
    press(page, "Remove this skill")
    press(page, "Save")
    expect(page.get_by_text("saved, in revision 2")).to_be_visible()

    package = {"name": "a.zip", "mimeType": "application/zip", "buffer": zipped(plugin("Second."))}
    page.goto("/admin/skills/plugin/add/")
    page.get_by_label("Package:").set_input_files(package)
    press(page, "Install")
    expect(page.locator(".errorlist")).to_contain_text("also edited in Seizu: triage")
    assert admin.get("/plugins/acme/skills/triage").json()["body"] == "Mine."
    page.get_by_label("Package:").set_input_files(package)
    page.get_by_label("Skills edited in Seizu").select_option("replace")
    press(page, "Install")
    expect(page.get_by_text("Updated acme: revision 3")).to_be_visible()
    assert admin.get("/plugins/acme/skills/triage").json()["body"] == "Second."
