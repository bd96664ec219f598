"""The query console, from an empty editor to a panel and a question."""

import csv

from playwright.sync_api import expect

from tests.browser.chat_page import ChatPage
from tests.browser.test_accessibility import PHONE, findings
from tests.browser.test_reports import button
from tests.support import estate
from tests.support.model import say

BUCKETS = "MATCH (a:AWSAccount {id: $account})-[:RESOURCE]->(b:AWSS3Bucket)"


def test_an_analyst_writes_mends_keeps_and_asks_about_a_query(browse, alice, model, import_graph, console):
    import_graph(estate.entries())
    prod = "MATCH (a:AWSAccount {name: 'prod'})-[:RESOURCE]->(b:AWSS3Bucket) RETURN a.id AS id, b.name AS name"
    wanted = alice.post("/query", json={"query": f"{prod} ORDER BY name"}).json()["rows"]
    page = browse(alice, color_scheme="dark")
    editor, offers, keys = page.get_by_label("Cypher"), page.get_by_role("listbox").get_by_role("option"), page.keyboard
    page.goto("/app/query-console")
    expect(page.locator("#label-list button").nth(1)).to_be_visible()

    def complete(typed, offered):
        keys.type(typed)
        expect(offers.first.locator("span").first).to_have_text(offered)
        keys.press("Enter")

    keys.insert_text("MATCH (a:AWSAcount {id: $account}) RETURN 1")
    button(page, "Use AWSAccount").click()
    for _ in " RETURN 1":
        keys.press("Backspace")
    keys.insert_text("-[")
    complete(":", "RESOURCE")
    keys.insert_text("]->(b")
    complete(":awss3b", "AWSS3Bucket")
    keys.insert_text(") RETURN b")
    complete(".nam", "name")
    keys.insert_text(" AS name, '=<b>1</b>' AS odd, b.regoin AS region ORDER BY name")
    page.get_by_label("$account", exact=True).fill(wanted[0]["id"])
    expect(page.locator(".underlined")).to_have_text("regoin")
    button(page, "Use region").click()
    expect(editor).to_contain_text(f"{BUCKETS} RETURN b.name AS name")
    keys.press("Control+Enter")
    expect(page.locator("#outcome td:first-child")).to_have_text([row["name"] for row in wanted])
    expect(page.locator("#outcome td").nth(1)).to_have_text("=<b>1</b>")
    assert findings(page) == []
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    lines = list(csv.reader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert lines[1:] == [[row["name"], "'=<b>1</b>", "us-east-1"] for row in wanted]
    button(page, "Save as a panel").click()
    page.get_by_label("Title").fill("Buckets")
    button(page.get_by_role("dialog"), "Save").click()
    report = page.get_by_role("link", name="Buckets", exact=True).get_attribute("href").split("/")[-1]
    assert len(alice.post(f"/reports/{report}/run_panel", json={"row": 0, "panel": 0}).json()["rows"]) == len(wanted)

    console.allow("status of 400")
    for query, shown in [("MATCH (n) DELETE n", "DELETE"), (f"MATCH p = {BUCKETS[6:]} RETURN p, b", "nodes and")]:
        editor.press("Control+a")
        keys.insert_text(query)
        keys.press("Control+Enter")
        expect(page.locator("#outcome")).to_contain_text(shown)
    button(page, "Table").click()
    expect(page.locator("#outcome th").nth(1)).to_have_text("b.name")
    expect(page.get_by_role("cell", name=f"(prod)-[:RESOURCE]->({wanted[0]['name']})")).to_be_visible()
    button(page, "Raw").click()
    expect(page.locator(".raw")).to_contain_text('"truncated": false')
    page.set_viewport_size(PHONE)
    assert page.locator(".page-scroll").evaluate("box => box.scrollWidth <= box.clientWidth")

    page.reload()
    expect(editor).to_contain_text("RETURN p, b")
    button(page, "Open the sidebar").click()
    expect(page.locator("#history a")).to_have_count(3)
    page.locator("#history a").last.click()
    expect(editor).to_contain_text("b.region")
    button(page, "Run").click()
    model.script(say("Nothing odd."))
    button(page, "Ask about this").click()
    button(page, "Ask").click()
    expect(ChatPage(page).answers.last).to_contain_text("Nothing odd.")
    assert wanted[-1]["name"] in str(model.requests[0])
