"""Evidence, and the results that it leads to."""

import csv

import pytest
from playwright.sync_api import expect

from seizu.reports.models import Report
from tests.browser.chat_page import ChatPage
from tests.browser.test_accessibility import findings
from tests.support.model import Hold, Reply, call, say
from tests.support.planning import Investigator, step
from tests.support.sandbox import turn_on

LOG4SHELL = "CVE-2021-44228"
CVES = "MATCH (c:CVE) WHERE c.id STARTS WITH 'CVE-'\nRETURN c.id AS cve ORDER BY cve"
PATHS = "MATCH path = (:GitHubRepository {name: $name})-[:REQUIRES]->() RETURN path"
STREAM = """async (text) => {
    const { MarkdownStream } = await import("/static/js/markdown.js");
    const { Lexer } = await import("/static/vendor/marked/marked.esm.js");
    const [stream, whole] = [new MarkdownStream(), new MarkdownStream()];
    const { lex } = Lexer.prototype;
    let longest = 0;
    const finished = [];
    Lexer.prototype.lex = function (source) {
        longest = Math.max(longest, source.length);
        return lex.call(this, source);
    };
    const observer = new MutationObserver(() => {});
    for (let end = 0; end < text.length; end += 173) {
        stream.show(text.slice(0, end), false);
        const leaves = [...stream.element.querySelectorAll("p, li, tr, pre")].slice(finished.length, -30);
        for (const leaf of leaves) observer.observe(leaf, { subtree: true, childList: true, characterData: true });
        finished.push(...leaves);
    }
    stream.show(text, false);
    Lexer.prototype.lex = lex;
    const streamed = stream.element.innerHTML;
    for (const each of [stream, whole]) each.show(text, true);
    const touched = observer.takeRecords().length + finished.filter((leaf) => !stream.element.contains(leaf)).length;
    const isSame = [streamed, stream.element.innerHTML].every((html) => html === whole.element.innerHTML);
    return { longest, touched, watched: finished.length, isSame };
}"""


@pytest.fixture
def chat(browse, alice, model):
    return ChatPage(browse(alice, permissions=["clipboard-read", "clipboard-write"])).open()


def copied(chat, label):
    chat.button(label).last.click()
    expect(chat.button(label).last).to_have_text("Copied")
    return chat.page.evaluate("navigator.clipboard.readText()")


def test_an_identifier_leads_to_its_row_from_any_later_page(chat, model, configure, unrepaired):
    cast = Investigator(model, step("look")).will(("worker", "look"), call("graph__query", query=CVES), say("Seen."))
    chat.ask("Investigate")
    cast.will("loop", say("Yes."))
    chat.ask("Sure?")
    text = f"{LOG4SHELL} and/or CVE-2021-4422, not 10.0.0.1."
    cast.will("loop", say(f"**{text}**\n\n```cypher\n{CVES}\n```"))
    chat.ask("And 10.0.0.1?")
    configure(CHAT_HISTORY_LIMIT=4)
    for _ in ("live", "stored"):
        marks = chat.answer.locator(".cited")
        expect(marks).to_have_text([LOG4SHELL, "CVE-2021-4422", "10.0.0.1"])
        notes = marks.evaluate_all("(all) => all.map((each) => getComputedStyle(each, '::after').content)")
        assert notes == ["none", '"not in the evidence"', '"from your question"']
        expect(chat.answer.locator(".markdown p")).to_have_text(text)
        expect(chat.answer.locator(".evidence")).to_contain_text("Not in the evidence: CVE-2021-4422.")
        expect(chat.answer.locator(".evidence")).to_contain_text("not that what is said of it is true")
        chat.page.reload()
    assert copied(chat, "Copy the code") == CVES
    expect(chat.answers).to_have_count(2)
    expect(chat.page.locator(".plan")).to_have_count(0)
    cell = chat.page.locator("td.is-cited")
    for _ in ("as it came", "sorted"):
        chat.texts.get_by_role("link", name=LOG4SHELL, exact=True).click()
        expect(cell).to_have_text(LOG4SHELL)
        expect(cell).to_be_in_viewport()
        expect(cell).to_be_focused()
        chat.button("cve").dblclick()


def test_a_delegations_work_is_inside_its_call(chat, model, configure, tmp_path):
    turn_on(configure, tmp_path, "monty")
    work = [
        call("graph__query", query=CVES),
        call("sandbox__run_python", code="print('one')\n1 / 0"),
        say("My report."),
    ]
    model.script(call("sandbox__delegate", task="Look"), *work, say(f"It is {LOG4SHELL}."))
    chat.ask("Go")
    expect(chat.texts).to_have_text([f"It is {LOG4SHELL}."])
    chat.texts.get_by_role("link", name=LOG4SHELL, exact=True).click()
    expect(chat.page.locator(".tool .tool td.is-cited")).to_be_in_viewport()
    expect(chat.page.locator(".tool .tool .step-status").last).to_have_text("Exit 1")
    expect(chat.page.locator(".tool .markdown")).to_have_text("My report.")


def test_a_query_is_run_edited_drawn_and_saved_with_no_model(chat, model, console):
    console.allow("status of 400")
    page = chat.page
    chat.box.fill("/cyph")
    page.get_by_role("option", name="/cypher").click()
    expect(chat.box).to_have_value("/cypher ")
    chat.ask("/cypher MATCH (r:GitHubRepo) RETURN r.name")
    page.reload()
    expect(page.locator(".tool summary")).to_contain_text("0 rows, 1 warning")
    expect(page.locator(".result .notice")).to_contain_text("GitHubRepository")
    expect(page.locator(".cypher-keyword")).to_have_text(["MATCH", "RETURN"])
    assert copied(chat, "Copy the query") == "MATCH (r:GitHubRepo) RETURN r.name"

    chat.button("Edit and run").click()
    editor = page.locator(".query-editor")
    editor.get_by_label("Cypher").fill("CREATE (n)")
    chat.button("Run").click()
    expect(editor.get_by_role("alert")).to_contain_text("CREATE")
    editor.get_by_label("Cypher").fill(PATHS)
    editor.get_by_label("Parameters").fill('{"name": "search-tools"}')
    page.keyboard.press("Control+Enter")
    expect(editor.locator(".node-graph summary")).to_contain_text("9 nodes and 8 links")
    chat.button("Add to the chat").click()
    expect(chat.answers).to_have_count(2)
    expect(chat.answer.locator(".node-graph summary")).to_contain_text("9 nodes and 8 links")
    chat.answer.get_by_role("button", name="Table").click()
    expect(chat.answer.locator("tbody tr")).to_have_count(8)

    for title, kind, report in [("Needs", "Graph", "A new private report"), ("Rows", "Table", "Needs")]:
        chat.answer.get_by_role("button", name="Save as a panel").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_label("Title").fill(title)
        dialog.get_by_label("Show as").select_option(label=kind)
        dialog.get_by_label("Report").select_option(label=report)
        dialog.get_by_role("button", name="Save").click()
        expect(dialog).to_have_count(0)
    expect(chat.answer.get_by_role("link", name="Needs")).to_have_attribute(
        "href", Report.objects.get().get_absolute_url()
    )
    page.goto(Report.objects.get().get_absolute_url())
    expect(page.locator(".panel .node-graph summary")).to_contain_text("9 nodes and 8 links")
    expect(page.locator(".panel tbody tr")).to_have_count(8)
    assert model.requests == []


def test_marks_and_a_querys_controls_pass_axe_in_both_themes(chat, model, unrepaired):
    paths = call("graph__query", query=PATHS, params={"name": "billing-api"})
    model.script(paths, say("`tidewater-demo/billing-api` has CVE-2099-0001, not 10.0.0.1."))
    chat.ask("And 10.0.0.1?")
    chat.page.locator(".evidence summary").click()
    chat.page.locator("a.cited").click()
    chat.button("Edit and run").click()
    chat.button("Run").click()
    expect(chat.page.locator(".query-editor canvas").first).to_be_visible()
    for theme in ("light", "dark"):
        chat.page.emulate_media(color_scheme=theme)
        assert findings(chat.page) == []


def test_a_very_long_answer_streams_without_going_over_what_is_finished(chat):
    sections = (f"Part {n} has **bold** words. {'More words here. ' * 20}\n\n```\ncode {n}\n```\n\n" for n in range(80))
    rows = (f"| service-{n} | `package-{n}` | Upgrade it to the next release |\n" for n in range(450))
    items = (f"{n}. Rotate the key of **service-{n}** and tell its team\n" for n in range(1, 450))
    text = "".join([*sections, "| a | b | c |\n|---|---|--:|\n", *rows, "\nThen:\n\n", *items, "\nThe end."])
    assert len(text) > 20_000 * 4
    seen = chat.page.evaluate(STREAM, text)
    assert (seen["touched"], seen["isSame"]) == (0, True)
    assert seen["watched"] > 1000
    assert seen["longest"] < 2500


def test_an_empty_result_shows_its_warning_and_once_what_was_covered(chat):
    chat.ask("/cypher MATCH (a:AWSAccount {name: 'Production'}) RETURN a.id")
    expect(chat.answer.locator(".result .notice")).to_contain_text("Did you mean 'production'?")
    expect(chat.answer.get_by_text("The graph holds 5 AWSAccount nodes")).to_have_count(1)


def downloaded(chat):
    with chat.page.expect_download() as download:
        chat.button("Download CSV").last.click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return download.value.suggested_filename, list(csv.reader(file))


def test_a_query_of_ones_own_gives_fifty_thousand_rows_to_page_sort_and_download(chat):
    chat.ask(
        "/cypher UNWIND range(1, 50000) AS n RETURN n, 'arn:aws:s3:::a-bucket-of-some-length-' + toString(n) AS arn"
    )
    for _ in ("live", "stored"):
        expect(chat.answer.locator(".result-footer")).to_contain_text("1\u2013100 of 50,000 rows")
        expect(chat.answer.locator("tbody tr")).to_have_count(100)
        chat.page.reload()
    chat.button("n").dblclick()
    expect(chat.answer.locator("tbody td").first).to_have_text("50000")
    name, (heading, *lines) = downloaded(chat)
    assert (name, heading) == ("Query result.csv", ["n", "arn"])
    assert sorted(int(n) for n, _ in lines) == list(range(1, 50_001))


def test_the_csv_of_a_cut_result_says_so_inside_and_the_whole_is_one_press_away(chat, model):
    model.script(call("graph__query", query="UNWIND range(1, 150) AS n RETURN n"))
    chat.ask("Count")
    chat.page.locator(".tool summary").click()
    name, (heading, *lines) = downloaded(chat)
    assert (name, heading[:2]) == (
        "Query result (incomplete).csv",
        ["n", "INCOMPLETE: there are more than these 100 rows."],
    )
    assert heading[2].startswith("WARNING: The result is cut at 100 rows")
    assert lines == [[str(n), *[""] * len(heading[1:])] for n in range(1, 101)]
    chat.button("Get all rows").click()
    expect(chat.page.locator(".query-editor .result-footer")).to_contain_text("of 150 rows")


def test_an_answer_that_was_stopped_inside_an_identifier_and_resumed_is_one_answer(chat, model, unrepaired):
    looking = Reply(["Looking."], [("graph__query", {"query": CVES})])
    model.script(looking, say("The worst is **CVE-2021-4422", Hold()), say("The worst is **CVE-2021-44228**, by far."))
    chat.send("Which is the worst?")
    expect(chat.texts.last).to_contain_text("CVE-2021-4422")
    chat.button("Stop").click()
    expect(chat.answer.locator(".evidence")).to_contain_text("Not in the evidence: CVE-2021-4422.")
    chat.button("Resume").click()
    for _ in ("live", "stored"):
        expect(chat.page.locator("strong a.cited")).to_have_text([LOG4SHELL])
        expect(chat.texts).to_have_text(["Looking.", f"The worst is {LOG4SHELL}, by far."])
        expect(chat.page.locator(".evidence summary")).to_contain_text(["1 of 1 name found"])
        expect(chat.page.locator("#transcript .notice")).to_have_count(0)
        expect(chat.button("Copy the answer")).to_have_count(1)
        expect(chat.page.locator(".usage")).to_have_count(1)
        assert copied(chat, "Copy the answer") == f"Looking.\n\nThe worst is **{LOG4SHELL}**, by far."
        chat.page.reload()


def test_failed_checks_grounds_and_blind_spots_are_shown_with_the_answer(chat, model):
    count = call("graph__query", query="MATCH (a:AWSAccount) WHERE a.name IS NOT NULL RETURN a.name AS name")
    model.script(count, say("There are 90."), say("We have 70 accounts. The data of `data` and `ghost-admin` is old."))
    chat.ask("How many accounts?")
    marks = chat.answer.locator(".cited")
    expect(marks).to_have_text(["70", "data", "ghost-admin"])
    expect(chat.answer).not_to_contain_text("There are 90.")
    expect(chat.answer.locator(".evidence")).to_contain_text("Failed check: 70 in")
    none = call("graph__query", query="MATCH (b:AWSS3Bucket) WHERE size(b.name) > 99 RETURN b.name")
    model.script(none, call("access__exposed", kind="bucket"), say("No bucket has so long a name."))
    chat.ask("Any long names?")
    expect(chat.answer.locator(".evidence")).to_contain_text("Grounds: graph__query found nothing. The graph holds")
    expect(chat.answer.locator(".blind-spots")).to_contain_text("not checked")
