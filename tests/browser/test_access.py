"""Answers of the access model, in a chat and in a report."""

import csv

from playwright.sync_api import expect

from tests.browser.chat_page import ChatPage
from tests.browser.test_accessibility import findings
from tests.support import estate
from tests.support.model import call, say
from tests.support.reports import make_report


def test_a_chat_shows_grades_steps_near_misses_and_blind_spots(browse, alice, model, import_graph):
    import_graph(estate.entries())
    model.script(call("access__exposed", kind="instance", port=22), call("access__exposed", kind="snapshot"))
    model.script(say("`support-jump` and `load-test`, and possibly `metrics-relay`. `build-cache` has no route."))
    chat = ChatPage(browse(alice, viewport={"width": 1100, "height": 1300})).open()
    chat.ask("Who can SSH in?")
    ssh, snapshots = chat.answer.locator(".tool").all()
    expect(ssh.locator(".step-status")).to_contain_text("2 likely, 1 possible")
    expect(snapshots).to_have_attribute("data-tone", "warn")

    ssh.locator("summary").first.click()
    expect(ssh.locator(".access-rows .badge")).to_have_text(["likely", "likely", "possible"])
    guess = ssh.locator(".access-rows > li").last
    guess.get_by_text("metrics-relay").first.click()
    expect(guess.locator(".access-steps")).to_contain_text("IPv6")
    ssh.get_by_text("Ruled out").click()
    expect(ssh.locator(".access-notes li", has_text="build-cache")).to_be_visible()
    snapshots.locator("summary").first.click()
    expect(snapshots.locator(".access-notes li").first).to_be_visible()
    assert findings(chat.page) == []

    with chat.page.expect_download() as download:
        ssh.get_by_role("button", name="Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines(keepends=True)))
    assert (rows[-1]["name"], rows[-1]["grade"], "IPv6" in rows[-1]["steps"]) == ("metrics-relay", "possible", True)
    assert any(heading.startswith("WARNING: Not checked: ") for heading in rows[0])


def test_a_panel_is_not_green_over_what_was_not_checked(page, alice, import_graph):
    import_graph(estate.entries())

    def exposed(kind):
        return {
            "type": "count",
            "caption": kind,
            "access": "exposed",
            "threshold": 0,
            "params": [{"name": "kind", "value": kind}],
        }

    to_the_lake = {"access": "paths", "params": [{"name": "target", "value": "larkspur-data-lake"}]}
    panels = [
        exposed("bucket"),
        exposed("snapshot"),
        {"type": "graph", **to_the_lake},
        {"type": "table", **to_the_lake, "w": 6},
    ]
    panels.append({"type": "table", "access": "fixes"})
    page.goto(f"/app/reports/{make_report(alice, *panels)}")
    buckets, snapshots, graph, table, fixes = (page.locator(".panel").nth(index) for index in range(5))
    expect(buckets.locator(".figure > *")).to_have_text(["2", "Over the limit of 0"])
    expect(snapshots.locator(".figure > *")).to_have_text(["0"])
    expect(snapshots.locator(".access-notes li").first).to_be_visible()
    graph.get_by_text("row by row").click()
    sources = graph.locator("td:first-child", has_text="booking-api").locator(".muted")
    expect(sources).to_have_text(["load balancer", "instance", "role"])
    expect(table.locator(".access-steps > li").last).to_contain_text("larkspur-data-lake")
    expect(fixes.locator(".access-change").first).to_contain_text("It cuts")
    assert findings(page) == []
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator(".page-scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    buckets.get_by_role("button", name="Details").click()
    expect(page.get_by_role("dialog").locator(".access-rows > li")).to_have_count(2)
