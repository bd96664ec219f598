"""The explorer and the graph view, on a graph that Cartography wrote."""

import re

from playwright.sync_api import expect

from tests.browser.chat_page import ChatPage
from tests.browser.test_accessibility import PHONE, findings
from tests.support import estate
from tests.support.model import call, say

SSH = "Instance support-jump is open to the internet on tcp/22"
RECORDS = "larkspur-patient-records"
# Cytoscape keeps its instance on its container. Each box is a label's, as Cytoscape itself measured it.
DRAWN = """(canvas) => {
    const { cy } = canvas.parentElement.parentElement._cyreg;
    const only = { includeNodes: false, includeEdges: false, includeOverlays: false, includeOutlines: false };
    const labels = cy.elements("node, .labelled").map((each) => each.boundingBox(only));
    const overlap = (a, b) => a.x1 + 4 < b.x2 && b.x1 + 4 < a.x2 && a.y1 + 8 < b.y2 && b.y1 + 8 < a.y2;
    return {
        names: cy.nodes().map((node) => node.data("label").replace("\\n", "")),
        places: cy.nodes().map((node) => node.renderedPosition()),
        collisions: labels.filter((a) => labels.some((b) => a !== b && overlap(a, b))).length,
        backward: cy.edges().filter((edge) => edge.source().position("x") >= edge.target().position("x")).length,
    };
}"""
THOUSAND = """async () => {
    const { graphIn, nodeGraph } = await import("/static/js/results/graph.js");
    const nodes = Array.from({ length: 1000 }, (_, id) => ({ id, name: `node-${id}` }));
    const links = nodes.slice(1).map(({ id }) => ({ source: id < 10 ? 0 : 1 + (id % 9), target: id, type: "has" }));
    document.getElementById("drawing").replaceChildren(nodeGraph(graphIn([{ nodes, links }])));
}"""


def drawn(scope):
    return scope.locator("graph-drawing canvas").first.evaluate(DRAWN)


def click_between(page, *names):
    """Click a node, or the link between two."""
    graph = drawn(page)
    places = [graph["places"][graph["names"].index(name)] for name in names]
    middle = {axis: sum(place[axis] for place in places) / len(places) for axis in "xy"}
    page.locator("graph-drawing").click(position=middle)


def test_an_analyst_follows_a_finding_to_its_path_its_fix_and_its_data(page, alice, model, import_graph):
    import_graph(estate.entries())
    alice.get("/findings")
    chat, loaded = ChatPage(page), []
    page.on("request", lambda request: loaded.append(request.url))
    page.goto("/")
    expect(page.get_by_role("region", name="How fresh it is")).to_contain_text("analytics")
    expect(page.get_by_role("region", name="Finish setting up")).to_have_count(0)
    assert not [url for url in loaded if "cytoscape" in url]
    page.get_by_role("link", name=SSH).click()
    assert drawn(page)["names"] == ["internet", "support-jump", "support-jump", RECORDS]
    chosen = page.locator(".graph-chosen")
    click_between(page, "internet", "support-jump")
    expect(chosen).to_contain_text("admits tcp/22 from 0.0.0.0/0")
    expect(chosen.locator(".badge")).to_have_text("likely")

    page.get_by_text("Try a fix").click()
    page.get_by_label("admits tcp/22").check()
    expect(page.locator(".graph-fixes .notice")).to_contain_text(["This cuts the path drawn.", "ci-deploy → prod"])
    page.get_by_text("row by row").click()
    expect(page.locator(".node-graph td:nth-child(2)")).to_have_text(["connects (cut)", "runs as", "reads"])
    page.get_by_role("button", name=RECORDS).press("Enter")
    expect(chosen).to_be_focused()
    chat.button("Expand").press("Enter")
    expect(page.locator(".node-graph td button", has_text="log-shipper").first).to_be_visible()
    with page.expect_download() as download:
        chat.button("Save as an image").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")

    page.locator(".path").get_by_role("link", name=RECORDS).click()
    expect(page.get_by_role("region", name="Findings")).to_contain_text(SSH)
    expect(page.get_by_role("region", name="Who can read it")).to_contain_text("log-shipper")
    chat.button("Who can read it").click()
    graph = drawn(page)
    assert ("gareth" in graph["names"], graph["collisions"], graph["backward"]) == (True, 0, 0)
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    assert findings(page) == []
    assert page.locator(".page-scroll").evaluate("(box) => box.scrollWidth") <= PHONE["width"]

    jump = estate.truth()["instances"]["support-jump"]
    query = "MATCH p = (:AWSEC2Instance {id: $id})-[:MEMBER_OF_EC2_SECURITY_GROUP]->() RETURN p"
    model.script(call("graph__query", query=query, params={"id": jump}), say(f"Start with `{jump}`."))
    chat.button("Ask about this").click()
    chat.wait_for_end()
    assert RECORDS in str(model.requests[0])
    chat.texts.locator("a.cited").click()
    expect(chosen).to_be_focused()
    expect(chosen.locator("strong")).to_have_text(jump)

    page.goto(page.get_by_title(f"Explore {jump}").get_attribute("href"))
    expect(page.get_by_role("region", name="Is it exposed?")).to_contain_text("Open to the internet on tcp/22")
    group = re.search(r"sg-\w+", page.get_by_role("region", name="Is it exposed?").inner_text())[0]
    page.get_by_role("searchbox").fill(group)
    chat.button("Search").click()
    expect(page.get_by_role("region", name="Findings")).to_contain_text(SSH)
    assert jump in drawn(page)["names"]
    assert findings(page) == []
    page.evaluate(THOUSAND)
    assert len(drawn(page)["names"]) == 1 + 9 + 9
    chat.button("Fold").click()
    graph = drawn(page)
    assert (len(graph["names"]), graph["collisions"], graph["backward"]) == (1000, 0, 0)
