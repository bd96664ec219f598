import csv
import re

from playwright.sync_api import expect

from seizu.reports.models import Report
from tests.browser.test_accessibility import findings
from tests.support.reports import COUNT, config_of, make_report, seed_sample


def panel(page, kind):
    return page.locator(f'.panel[data-type="{kind}"]')


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def choose(page, action):
    button(page, "More").click()
    page.locator("#report-menu").get_by_text(action, exact=True).click()


def test_a_viewer_sees_every_type_of_panel_on_the_dashboard(browse, viewer):
    seed_sample()
    page = browse(viewer, viewport={"width": 360, "height": 800}, locale="en-US")
    page.goto("/app/reports")
    expect(panel(page, "markdown").locator("strong")).to_have_text("now")
    expect(panel(page, "count").locator(".figure > *")).to_have_text(["1,234", "Over the limit of 1,000"])
    expect(panel(page, "progress")).to_contain_text("75%3 of 4Below the target of 90%")
    expect(panel(page, "bar").locator(".bars li")).to_have_text(["Data1", "Web3"])
    short, long = (bar.bounding_box()["width"] for bar in panel(page, "bar").locator("rect").all())
    assert round(long / short, 1) == 3
    expect(panel(page, "pie").locator(".legend li")).to_have_text(["Data1 (25%)", "Web3 (75%)"])
    expect(panel(page, "table")).to_contain_text("Fill in Older than to see this.")
    expect(panel(page, "vertical-table").locator(".record :is(strong, dt, dd)")).to_have_text(["Web", "owner", "Wen"])
    panel(page, "graph").get_by_text("row by row").click()
    expect(panel(page, "graph").locator("td")).to_have_text(["Proxy", "calls", "Store"])
    expect(panel(page, "graph").locator(".graph-legend li")).to_have_text(["edge", "core"])
    assert page.locator(".page-scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    button(page, "Details: Open").click()
    expect(page.get_by_role("dialog").locator("td")).to_have_text(["1235"])
    expect(page.locator("#report-menu .nav-link")).to_have_text(["Versions"])


def test_inputs_keep_their_type_and_live_in_the_address(page):
    page.goto(f"/app/reports/{seed_sample()}?days=7")
    hosts = panel(page, "table").locator("td:last-child")
    expect(hosts).to_have_text(["web-10", "web-2"])
    page.get_by_label("Host contains").fill("")
    page.keyboard.press("Enter")
    expect(hosts).to_have_text(["web-10", "web-2", "db-1"])
    page.reload()
    expect(hosts).to_have_text(["web-10", "web-2", "db-1"])
    button(page, "host").click()
    expect(hosts).to_have_text(["db-1", "web-2", "web-10"])
    page.go_back()
    expect(hosts).to_have_text(["web-10", "web-2"])


def test_each_panel_has_its_own_state(page, alice, console):
    console.allow("status of 400")
    report = make_report(
        alice,
        {"type": "pie", "cypher": "RETURN 'x' AS id"},
        {"type": "bar", "cypher": "UNWIND [] AS x RETURN x"},
        {"type": "table", "cypher": "UNWIND range(1, 50001) AS n RETURN n"},
        {"type": "count", "threshold": 0, "cypher": "MATCH (a:AWSAcount) RETURN count(a) AS total"},
        {"type": "graph", "cypher": "MATCH p = (:AWSAccount)-[:RESOURCE]->(:AWSS3Bucket) RETURN p LIMIT 1"},
        {"type": "progress", "cypher": "RETURN 1.0 / 3 AS numerator, 10.0 ^ 21 AS denominator"},
    )
    page.goto(f"/app/reports/{report}")
    expect(panel(page, "progress")).to_contain_text("0.333 of 1,000,000,000,000,000,000,000")
    expect(panel(page, "pie").locator(".notice.error")).to_contain_text("needs rows of a label and a number")
    expect(panel(page, "bar")).to_contain_text("No rows.")
    expect(panel(page, "table").locator(".notice.warning")).to_contain_text("cut at 50,000 rows")
    button(page, "Next").click()
    expect(panel(page, "table").locator("td").first).to_have_text("101")
    expect(panel(page, "count")).to_contain_text("Did you mean AWSAccount?")
    expect(panel(page, "count").locator(".badge")).to_have_count(0)
    expect(panel(page, "graph")).to_contain_text("2 nodes and 1 link")


def test_text_stays_text_on_the_page_and_in_a_spreadsheet(page, alice):
    texts = ["=1+1", " @SUM(A1)", "-2", '<img src="x">, é\nnext']
    table = {"type": "table", "caption": "<b>Odd</b>", "cypher": "UNWIND $texts AS t RETURN t AS `+text`, -2 AS n"}
    page.goto(f"/app/reports/{make_report(alice, table | {'params': [{'name': 'texts', 'value': texts}]})}")
    expect(page.locator(".panel td:first-child")).to_have_text(texts)
    expect(page.locator(".panel h3")).to_have_text("<b>Odd</b>")
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        columns = list(zip(*csv.reader(file), strict=True))
    assert columns == [("'+text", "'=1+1", "' @SUM(A1)", "'-2", texts[3]), ("n", "-2", "-2", "-2", "-2")]


def test_an_editor_edits_and_restores_a_report(page, alice, console):
    page.goto(f"/app/reports/{make_report(alice)}/edit")
    button(page, "YAML").click()
    box = page.get_by_label("Configuration")
    console.allow("status of 400")
    box.fill("rows:\n- panels:\n  - type: count\n    cyper: RETURN 2")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Line 4: rows[0].panels[0].cyper")
    page.reload()
    expect(box).to_have_value(re.compile("cyper"))
    box.fill(box.input_value().replace("cyper", "cypher"))
    button(page, "Save").click()
    expect(page.locator(".standing")).to_contain_text("Version 2")
    expect(page.locator(".figure")).to_have_text("2")
    choose(page, "Versions")
    button(page, "Restore version 1").click()
    expect(page.locator(".standing")).to_contain_text("Version 3")
    expect(page.locator(".figure")).to_have_text("1")


def test_an_editor_shares_pins_clones_and_deletes(page, alice):
    make_report(alice, COUNT)
    page.goto("/app/reports")
    dialog, standing = page.get_by_role("dialog"), page.locator(".standing")

    def act(action, confirm=None):
        expect(page.locator(".figure")).to_have_text("1")
        choose(page, action)
        if confirm:
            button(dialog, confirm).click()

    button(page, "New space").click()
    dialog.get_by_label("Name").fill("Cloud")
    button(dialog, "Create").click()
    expect(page.locator(".report-group h2")).to_have_text(["Cloud", "Private"])
    page.locator(".report-group a").click()
    act("Publish", "Publish")
    expect(standing).to_contain_text("Published")
    act("Pin")
    expect(standing).to_contain_text("Pinned")
    act("Move to a space")
    dialog.get_by_label("Space").select_option(label="Cloud")
    button(dialog, "Move").click()
    expect(standing).to_contain_text("In Cloud")
    act("Clone", "Clone")
    expect(page).to_have_title("Copy of Findings · Seizu")
    act("Delete", "Delete")
    expect(page.locator(".report-group a")).to_have_text(["Findings", "Findings"])


def test_the_admin_files_a_report(browse, admin):
    report = seed_sample()
    page = browse(admin)
    page.goto(f"/admin/reports/report/{report}/change/")
    page.locator("#id_space_id").select_option(label="Platform")
    button(page, "Save").click()
    expect(page.locator(".messagelist .success")).to_be_visible()
    assert Report.objects.values_list("space__name", "version").get(pk=report) == ("Platform", 1)
    assert page.goto("/admin/reports/report/add/").ok


def test_axe_finds_nothing_on_a_report(page):
    page.goto(f"/app/reports/{seed_sample()}?days=7")
    expect(page.locator('[data-state="drawn"]')).to_have_count(7)
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        assert findings(page) == []


def test_a_panel_outwaits_the_browsers_usual_time_limit(page, alice):
    page.add_init_script("AbortSignal.timeout = () => AbortSignal.abort()")
    page.goto(f"/app/reports/{make_report(alice, COUNT | {'cypher': 'RETURN 427 AS total'})}")
    expect(panel(page, "count").get_by_text("427", exact=True)).to_be_visible()


def test_a_typed_name_is_its_choice_or_no_such_value_and_never_a_green_zero(page, alice):
    accounts = "MATCH (a:AWSAccount {inscope: true}) RETURN a.id AS value, a.name AS label"
    public = "MATCH (a:AWSAccount)-[:RESOURCE]->(b:RDSInstance) WHERE a.id + '' = $account AND b.publicly_accessible"
    share = "RETURN 9 - n AS numerator, 9 AS denominator"
    config = config_of(
        {"type": "count", "threshold": 0, "cypher": f"{public} RETURN count(b)"},
        {"type": "progress", "threshold": 90, "cypher": f"{public} WITH count(b) AS n {share}"},
        inputs=[{"input_id": "account", "label": "Account", "type": "autocomplete", "cypher": accounts}],
    )
    page.goto(f"/app/reports/{make_report(alice, config=config)}")

    def enter(text):
        page.get_by_label("Account").fill(text)
        page.keyboard.press("Enter")

    enter("Sandbox")
    expect(panel(page, "count").locator(".figure > *")).to_have_text(["1", "Over the limit of 0"])
    enter("production")
    expect(page.locator(".panel .badge.success, .tone-good")).to_have_count(3)
    enter("prod")
    expect(panel(page, "count")).to_contain_text("no such value as “prod”")
    expect(panel(page, "progress")).to_contain_text("no such value as “prod”")
    expect(page.locator(".panel .badge.success, .tone-good")).to_have_count(0)
