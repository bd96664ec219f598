import pytest
from playwright.sync_api import expect

from tests.browser.chat_page import ChatPage
from tests.support.model import call, fail, say, thought
from tests.support.programs import npm_package

PHONE = {"width": 360, "height": 740}
WIDE = "arn:aws:iam::123456789012:role/" + "long" * 30
ANSWER = f"## Found\n\n[{WIDE}](/app/chat)\n\n| a | b |\n|---|---|\n| `{WIDE}` | 2 |\n\n```\n{WIDE}\n```"


def findings(page):
    page.evaluate((npm_package("axe-core") / "axe.min.js").read_text())
    violations = page.evaluate("axe.run({ preload: false })")["violations"]
    return [(each["id"], node["html"], node["failureSummary"]) for each in violations for node in each["nodes"]]


@pytest.fixture
def thread_id(alice, model, unrepaired):
    query = call("graph__query", query=f"RETURN '{WIDE}' AS arn")
    model.script(query, say(thought(WIDE), ANSWER), fail(400, WIDE))
    thread_id = alice.ask(WIDE).thread_id
    alice.ask("Again", thread_id)
    return thread_id


def open_everything(page, thread_id):
    chat = ChatPage(page).open(thread_id)
    chat.wait_for_end("failed")
    for summary in page.locator(".step summary").all():
        summary.click()
    return chat


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing(browse, alice, thread_id, theme):
    page = browse(color_scheme=theme)
    page.goto("/accounts/login/")
    assert findings(page) == []
    page = browse(alice, color_scheme=theme, viewport={"width": 1280, "height": 1400})
    open_everything(page, thread_id)
    page.locator("#account-menu summary").click()
    assert findings(page) == []
    for path, last in [("/", "How fresh it is"), ("/app/explore", "AWS accounts")]:
        page.goto(path)
        expect(page.get_by_role("heading", name=last)).to_be_visible()
        assert findings(page) == []
    for path, drawn in [("/app/reports/new", ".starter strong"), ("/app/query-console", "#label-list button")]:
        page.goto(path)
        expect(page.locator(drawn).nth(1)).to_be_visible()
        assert findings(page) == []


def test_it_fits_a_phone_and_its_drawer_works_by_keyboard(browse, alice, thread_id):
    page = browse(alice, viewport=PHONE)
    chat = open_everything(page, thread_id)
    assert page.locator("#scroller").evaluate("(box) => box.scrollWidth") <= PHONE["width"]
    expect(chat.button("Send")).to_be_in_viewport(ratio=1)
    expect(chat.sessions).to_be_hidden()
    chat.button("Open the sidebar").press("Enter")
    expect(chat.button("Close the sidebar")).to_be_focused()
    page.keyboard.press("Escape")
    expect(chat.button("Open the sidebar")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_role("link", name="New chat").press("Enter")
    expect(chat.answers).to_have_count(0)
    expect(chat.sessions).to_be_hidden()
