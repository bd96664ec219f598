"""Whole paths through the chat page, with axe run on each new thing that it shows."""

from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from chat.models import Session
from tests.browser.chat_page import ChatPage
from tests.browser.test_accessibility import PHONE, findings
from tests.support.long_chats import store_chats
from tests.support.model import Hold, call, say

CODE = "if [ $a ]; then\n\techo '<b>' &amp;  \nfi"


def test_a_suggested_question_is_regenerated_edited_copied_and_rated(browse, alice, admin, model):
    page = browse(alice, permissions=["clipboard-read", "clipboard-write"])
    chat, answer = ChatPage(page).open(), f"From $5 to $9:\n\n```sh\n{CODE}\n```"
    model.script(say("First."), say("Followed."), say("Second."), say(answer), say("Begun", Hold()))
    page.get_by_role("button", name="Which S3 buckets are public?").click()
    chat.wait_for_end()
    chat.ask("And then?")
    chat.button("Regenerate the answer").first.click()
    expect(chat.texts).to_have_text(["Second."])
    chat.wait_for_end()
    chat.box.press("ArrowUp")
    page.get_by_label("Edited question").fill("What does it cost?")
    page.keyboard.press("Enter")
    expect(chat.questions).to_have_text(["What does it cost?"])
    expect(chat.texts).to_contain_text(["From $5 to $9:"])
    for button, copied in ((chat.button("Copy the answer"), answer), (chat.texts.get_by_role("button"), CODE)):
        button.click()
        chat.until(lambda copied=copied: page.evaluate("navigator.clipboard.readText()") == copied)

    chat.button("Bad answer").click()
    expect(page.get_by_text("They do not see this chat")).to_be_visible()
    page.get_by_label("Comment").fill("<b>Too dear</b>")
    assert findings(page) == []
    chat.button("Send comment").click()
    expect(page.get_by_label("Comment")).to_have_count(0)
    page.goto("/")
    page.get_by_text("Carry on with").get_by_role("link").click()
    expect(chat.button("Bad answer")).to_have_attribute("aria-pressed", "true")

    chat.button("Previous version of the question").click()
    expect(chat.texts).to_have_text(["Second."])
    chat.button("Previous version of the answer").click()
    expect(chat.texts).to_have_text(["First.", "Followed."])
    expect(chat.button("Next version of the answer")).to_be_focused()
    chat.send("Slowly")
    expect(chat.texts.last).to_have_text("Begun")
    page.keyboard.press("Escape")
    chat.wait_for_end("canceled")

    page.keyboard.press("ControlOrMeta+k")
    page.keyboard.type("COST")
    page.keyboard.press("Enter")
    chat.button("Show it").click()
    expect(chat.questions).to_have_text(["What does it cost?"])

    listing = browse(admin).request.get("/admin/feedback/feedback/").text()
    assert ("&lt;b&gt;Too dear" in listing, "What does it cost" in listing) == (True, False)


def test_a_2000_message_chat_opens_at_its_last_page_and_the_sidebar_groups_pins_and_searches(browse, alice):
    long, old, _ = store_chats(
        alice.user, [[(f"Question {n}", f"Answer {n}.") for n in range(1000)], [("Old", "Ünïcode")], [("Kept", "Yes")]]
    )
    Session.objects.filter(pk=old.pk).update(updated_at=timezone.now() - timedelta(days=12))
    page = browse(alice, color_scheme="dark")
    chat, headings = ChatPage(page).open(), page.locator("#sessions .sidebar-heading")
    chat.choose("Pin", "Kept")
    expect(headings.first).to_have_text("Pinned")
    expect(headings.last).to_have_text("Previous 30 days")
    expect(chat.sessions).to_have_text(["Kept", "Question 0", "Old"])
    page.keyboard.press("ControlOrMeta+k")
    page.keyboard.type("UNICODE")
    expect(chat.sessions.locator("mark")).to_have_text(["Ünïcode"])
    chat.button("Options for Old").press("Enter")
    expect(page.locator(".suggestion")).to_have_count(4)
    assert findings(page) == []
    with page.expect_download() as download:
        for key in ("ArrowUp", "ArrowUp", "ArrowUp", "Enter"):
            page.keyboard.press(key)
    assert (download.value.suggested_filename, "Ünïcode" in download.value.path().read_text("utf-8")) == (
        "old.md",
        True,
    )

    page.get_by_role("searchbox").fill("")
    expect(chat.sessions).to_have_count(3)
    chat.switch_to("Kept")
    for keys, asked in (("Alt+ArrowDown", "Question 999"), ("Alt+ArrowUp", "Kept")):
        page.keyboard.press(keys)
        expect(chat.questions.last).to_have_text(asked)
        expect(chat.sessions.and_(page.locator("[aria-current]"))).to_contain_text(asked.split()[0])
    page.keyboard.press("ControlOrMeta+/")
    expect(page.get_by_role("dialog")).to_contain_text("Shift")
    page.keyboard.press("Escape")
    page.get_by_role("searchbox").focus()
    page.keyboard.press("Shift+Escape")
    expect(chat.box).to_be_focused()
    page.keyboard.press("ControlOrMeta+Shift+o")
    expect(chat.questions).to_have_count(0)

    assert "Answer 949." not in page.goto(f"/app/chat/{long.pk}").text()
    expect(chat.questions).to_have_text([f"Question {n}" for n in range(950, 1000)])
    expect(chat.texts.last).to_be_in_viewport()
    page.get_by_role("searchbox").fill("answer 940")
    chat.sessions.filter(has=page.locator("mark")).click()
    expect(chat.questions.filter(has_text="Question 940")).to_be_in_viewport()
    expect(chat.questions).to_have_count(100)


def test_a_chat_is_shared_from_a_phone_and_read_without_the_results_that_a_viewer_may_not_have(
    browse, alice, viewer, model, console
):
    model.script(call("graph__query", query="RETURN 'sec' + 'ret' AS word"), say("Looked."))
    page = browse(alice, viewport=PHONE)
    chat = ChatPage(page).open(alice.ask("Look").thread_id)
    chat.button("Options for this chat").click()
    page.get_by_role("menuitem", name="Share").click()
    console.allow("status of 40[04]")
    for name, shown in (("nobody", "There is no user named 'nobody'."), ("vera", "Readers see the chat as it stood")):
        page.get_by_label("Name", exact=True).fill(name)
        chat.button("Add").click()
        expect(page.get_by_text(shown)).to_be_visible()
    assert findings(page) == []

    reader = ChatPage(browse(viewer))
    assert "secret" not in reader.page.goto(page.get_by_label("Link", exact=True).input_value()).text()
    expect(reader.answer).to_contain_text("This answer is hidden")
    expect(reader.texts).to_have_count(0)
    expect(page.locator("#readers")).to_contain_text("unable to fetch what graph__query gave you")
    chat.button("Show the answers to vera").click()
    expect(page.locator("#readers")).to_contain_text("Sees the answers")
    assert "secret" not in reader.page.reload().text()
    expect(reader.texts).to_have_text(["Looked."])
    expect(reader.page.locator(".tool")).to_contain_text("Result hidden")
    expect(reader.page.locator("#read-only")).to_contain_text("Shared by alice")
    for absent in (reader.box, reader.button("Regenerate the answer"), reader.button("Edit the question")):
        expect(absent).to_be_hidden()
    chat.button("Remove vera").click()
    expect(page.get_by_label("Link", exact=True)).to_be_hidden()
    reader.sessions.click()
    expect(reader.alert).to_contain_text("no longer shared")
    expect(reader.box).to_be_visible()


def test_a_run_streams_read_only_and_only_its_owner_stops_and_copies_it(page, browse, alice, admin, model, console):
    console.allow("ERR_FAILED")
    model.script(say("Begun", Hold()))
    thread_id = alice.new_session()
    alice.begin(thread_id, "Nightly")
    Session.objects.update(origin="scheduled")
    owner, reader = (ChatPage(tab).open(thread_id) for tab in (page, browse(admin)))
    for tab in (owner, reader):
        expect(tab.texts).to_have_text(["Begun"])
        expect(tab.box).to_be_hidden()
        expect(tab.sessions).to_have_count(0)
    expect(reader.button("Stop")).to_be_hidden()
    owner.button("Stop").click()
    reader.wait_for_end("canceled")
    for absent in ("Resume", "Copy into a chat"):
        expect(reader.button(absent)).to_be_hidden()
    page.route("**/copy", lambda route: route.fetch() and route.abort(), times=1)
    owner.button("Copy into a chat").click()
    expect(page.get_by_text("Not copied.")).to_be_visible()
    owner.button("Copy into a chat").click()
    expect(owner.sessions).to_have_text(["Nightly"])
    expect(owner.button("Regenerate the answer")).to_be_visible()
    owner.ask("Go on")
    expect(owner.questions).to_have_text(["Nightly", "Go on"])
    assert Session.objects.count() == 2


def test_a_paused_chat_waits_without_polling_and_hears_a_decision_made_elsewhere(chat, alice, model):
    model.script(call("spaces__create", name="Audit"), say("Made."))
    chat.page.clock.install()
    chat.open().ask("Make a space")
    expect(chat.sessions.get_by_role("img", name="Waiting for you")).to_be_visible()
    expect(chat.button("Approve")).to_be_visible()
    asked = []
    chat.page.on("request", lambda request: asked.append(request.url))
    chat.page.clock.fast_forward(30_000)
    chat.page.evaluate("fetch('/healthz').then(() => null)")
    assert [url for url in asked if "confirmations" in url] == []
    (waiting,) = alice.get("/confirmations").json()["confirmations"]
    alice.post(f"/confirmations/{waiting['confirmation_id']}/decision", json={"decision": "approved"})
    expect(chat.texts).to_have_text(["Made."])


def test_a_stale_share_dialog_brings_back_no_reader_and_gives_away_no_later_turn(chat, alice, bob, admin, console):
    console.allow("status of 409")
    chat.ask("First")
    route = f"/chat/sessions/{chat.thread_id}/share"
    share_id = alice.put(route, json={"users": ["bob", "adam"]}).json()["share"]["share_id"]
    stale = chat.another_tab()
    for tab in (stale, chat):
        tab.button("Share").click()
        expect(tab.button("Remove bob")).to_be_visible()
    chat.button("Remove bob").click()
    expect(chat.button("Remove bob")).to_be_hidden()
    alice.ask("Private", chat.thread_id)
    alice.put(route, json={"users": ["adam"], "groups": ["seizu-admin"], "refresh": True})

    stale.page.get_by_label("Name", exact=True).fill("alice")
    stale.button("Add").click()
    expect(stale.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Nothing was saved")
    expect(stale.page.locator("#readers .clip")).to_have_text(["adam", "seizu-admin"])
    expect(stale.page.get_by_label("Name", exact=True)).to_have_value("alice")
    assert bob.get(f"/chat/shares/{share_id}/history").status_code == 404

    chat.button("Remove adam").click()
    expect(chat.page.locator("#readers .clip")).to_have_text(["seizu-admin"])
