"""The report editor, from an empty page to what its readers see."""

import json

from playwright.sync_api import expect

from tests.browser.test_accessibility import PHONE, findings
from tests.browser.test_reports import button
from tests.support import estate
from tests.support.reports import config_of, make_report

DESKTOP = {"width": 1360, "height": 1200}


def card(page, title):
    return page.locator(".panel-card").filter(has=button(page, f"Edit {title}"))


def drag(page, handle, x, y):
    handle.hover()
    page.mouse.down()
    page.mouse.move(x, y, steps=2)
    page.mouse.up()


def test_an_editor_publishes_findings_and_an_access_question_without_cypher(browse, alice, viewer, import_graph):
    import_graph(estate.entries())
    listed = alice.get("/findings").json()
    worst, critical = listed["findings"][0], listed["by_severity"]["critical"]
    page = browse(alice, viewport=DESKTOP, color_scheme="dark")
    form = page.get_by_role("dialog")
    page.goto(f"/app/findings/{worst['finding_id']}")
    page.get_by_role("link", name="Report on this").click()
    fix = alice.get(f"/findings/{worst['finding_id']}").json()["fix"]
    expect(card(page, "The finding and its fix")).to_contain_text(fix)
    card(page, "Its paths").get_by_text("row by row").click()
    expect(card(page, "Its paths")).to_contain_text(worst["asset"]["name"])
    button(page, "Remove Its paths").click()

    button(page, "Add a section").click()
    page.keyboard.type("<b>Around it</b>")
    button(page, "Add a panel").last.click()
    form.get_by_label("Severity").select_option("Critical")
    form.get_by_label("Show as").select_option("Number")
    form.get_by_label("Limit").fill("0")
    form.get_by_label("Title").fill("Critical")
    expect(form.locator(".figure > *")).to_have_text([str(critical), "Over the limit of 0"])
    assert findings(page) == []
    button(form, "Done").click()

    button(page, "Add a panel").last.click()
    form.get_by_label("What it shows").select_option("What is exposed to the internet")
    form.get_by_label("Kind").select_option("Bucket")
    button(form, "Done").click()
    button(page, "Add a panel").last.click()
    form.get_by_label("What it shows").select_option("Findings over time, in all accounts")
    form.get_by_label("Title").fill("Trend")
    page.reload()
    expect(card(page, "Trend").locator(".legend li").first).to_have_text(f"critical{critical}")

    button(page, "Inputs").click()
    button(form, "Choice of account").click()
    button(form, "Done").click()
    expect(page.locator('.panel-card [data-state="drawn"]')).to_have_count(4)
    button(page, "Move Trend").press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    box = card(page, "Trend").bounding_box()
    drag(page, button(page, "Move Critical"), box["x"] + 20, box["y"] + 60)
    corner = button(page, "Resize Trend").bounding_box()
    drag(page, button(page, "Resize Trend"), corner["x"] + 12 + box["width"] / 3, corner["y"] + 12)
    button(page, "Remove Critical").click()
    button(page, "Undo").click()
    expect(page.locator('.panel-card [data-state="drawn"]')).to_have_count(4)
    assert findings(page) == []
    page.set_viewport_size(PHONE)
    assert page.locator(".page-scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    button(page, "Publish").click()
    button(form, "Publish").click()
    expect(page.locator(".standing")).to_contain_text("Published")
    assert page.evaluate("Object.keys(localStorage)") == []

    reader = browse(viewer, viewport=DESKTOP)
    reader.goto(page.url)
    titles = ["The finding and its fix", "Critical", "Trend", "What is exposed to the internet"]
    expect(reader.locator(".panel h3")).to_have_text(titles)
    expect(reader.locator(".report-row h2").last).to_have_text("<b>Around it</b>")
    expect(reader.locator('[data-type="time"]')).to_have_css("--w", "8")
    expect(reader.locator(".one-finding")).to_contain_text(worst["title"])
    buckets = reader.locator(".access-rows summary strong")
    expect(buckets).to_have_count(2)
    reader.get_by_label("Account").fill(worst["asset"]["account_name"])
    reader.keyboard.press("Enter")
    in_account = alice.get("/findings", params={"severity": "critical", "account": worst["asset"]["account"]}).json()
    assert in_account["total"] < critical
    expect(reader.locator(".figure strong")).to_have_text(str(in_account["total"]))


def test_a_draft_outlives_leaving_another_editors_save_and_a_deletion(page, alice, bob, console):
    def text(caption, words):
        return {"type": "markdown", "caption": caption, "markdown": words}

    def write(title, words):
        button(page, f"Edit {title}").click()
        form.get_by_label("Text", exact=True).fill(words)
        button(form, "Done").click()

    def bob_writes(index, words):
        config = bob.get(f"/reports/{report}").json()["config"]
        config["rows"][0]["panels"][index]["markdown"] = words
        bob.patch(f"/reports/{report}", json={"config": config}).raise_for_status()

    exact = [{"name": "half", "value": 2.0}, {"name": "big", "value": 2**62 + 1}]
    query = {"type": "table", "cypher": "RETURN 1 / $half AS half, $big AS big", "params": exact}
    report = make_report(alice, text("One", "First"), text("Two", "Second"), query, published=True)
    form = page.get_by_role("dialog")
    console.allow("status of 409", "status of 404")
    page.goto(f"/app/reports/{report}/edit")
    write("One", "Mine")
    page.get_by_role("link", name="Leave the editor").click()
    bob_writes(1, "Theirs")
    page.get_by_role("link", name="Edit", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Changed the panel “Two”")
    expect(page.locator(".markdown")).to_have_text(["Mine", "Theirs"])

    write("Two", "Mine too")
    bob_writes(0, "<i>Bob's</i> first")
    bob_writes(1, "Bob's second")
    button(page, "Save").click()
    expect(form.locator("ins").nth(1)).to_contain_text("<i>Bob's</i> first")
    form.get_by_label("Keep mine").first.check()
    form.get_by_label("Take bob's").last.check()
    assert findings(page) == []
    button(form, "Join the edits").click()
    expect(page.locator(".markdown")).to_have_text(["Mine", "Bob's second"])
    button(page, "Save").click()
    expect(page.locator(".standing")).to_contain_text("Version 5")
    saved = alice.get(f"/reports/{report}").json()["config"]
    wanted = config_of(text("One", "Mine"), text("Two", "Bob's second"), query)
    assert json.dumps(saved, sort_keys=True) == json.dumps(wanted, sort_keys=True)

    page.get_by_role("link", name="Edit", exact=True).click()
    write("One", "Last")
    bob.delete(f"/reports/{report}").raise_for_status()
    button(page, "Save").click()
    button(page, "Save mine as a new report").click()
    expect(page.locator(".standing")).to_contain_text("Private")
    expect(page.locator(".markdown")).to_have_text(["Last", "Bob's second"])
