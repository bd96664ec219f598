import json

from playwright.sync_api import expect

from tests.support.external import FORM, asking, form, refusal, text
from tests.support.model import call, say

MARKUP = "Which <img src=x onerror=alert(1)> team?"


def test_a_form_survives_a_reload_and_its_answer_resumes_the_call(chat, model, inquisitive, console):
    console.allow("status of 400")
    inquisitive.offer("file", asking(team=form(MARKUP)))
    model.script(call("ext__up__file", title="Leak"), say("It is filed as T-1."))
    chat.ask("File a ticket")
    card, rows = chat.page.locator(".input-request"), chat.page.locator(".tool .step-status")
    for _ in ("live", "reloaded"):
        expect(card).to_contain_text(MARKUP)
        expect(card).to_contain_text("Do not enter passwords")
        expect(rows).to_have_text(["Needs your input"])
        chat.page.reload()
    card.get_by_label("Team").fill("x")
    card.get_by_label("Level").select_option(label="High")
    card.get_by_label("Notify").select_option(label="No")
    card.get_by_label("eu", exact=True).check()
    card.get_by_role("button", name="Send").click()
    expect(card).to_contain_text("Must have at least 2 characters.")
    card.get_by_label("Team").fill("Platform")
    card.get_by_role("button", name="Send").click()
    for _ in ("live", "reloaded"):
        expect(chat.texts).to_have_text(["It is filed as T-1."])
        expect(rows).to_have_text(["Done"])
        expect(card.get_by_role("status")).to_have_text("Answered and sent")
        chat.page.reload()
    _, resumed = inquisitive.calls
    content = {"team": "Platform", "days": 7, "level": "high", "notify": False, "regions": ["eu"]}
    assert resumed.params["inputResponses"] == {"team": {"action": "accept", "content": content}}


def test_a_proxy_added_in_the_admin_is_checked_and_catalogued(browse, admin, upstream):
    page, pinned = browse(admin), "https://accounts.example/me"
    page.goto("/admin/external/externalproxy/add/")
    for name, value in {
        "name": "wiki",
        "url": upstream.url,
        "account_url": pinned,
        "connect_timeout_seconds": "100",
    }.items():
        page.locator(f"#id_{name}").fill(value)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".messagelist")).to_contain_text("was added")
    upstream.offer("search", schema=FORM)
    page.goto("/app/connections")
    wiki = page.get_by_role("region", name="wiki")
    challenge = refusal(401, www_authenticate=f'Bearer authorization_uri="{pinned}/link"')
    for answer, label in (
        (refusal(401), "Service sign-in failed"),
        (refusal(403), "Access denied"),
        (None, "Connected"),
        (challenge, "Needs your action"),
    ):
        upstream.gateway = lambda seen, answer=answer: answer
        wiki.get_by_role("button", name="Check").click()
        expect(wiki.locator(".badge")).to_have_text(label)
    expect(wiki.get_by_role("link", name="Open accounts.example")).to_have_attribute("href", f"{pinned}/link")
    upstream.gateway = lambda seen: None
    wiki.get_by_role("link", name="Tools").click()
    expect(page.get_by_role("region", name="ext__wiki__search")).to_contain_text("array of string")


def test_a_result_that_only_resembles_a_table_is_shown_whole(chat, model, upstream):
    results = {
        "typed": {"columns": [{"name": "host", "type": "text"}], "rows": [{"host": "web-1"}]},
        "wider": {"columns": ["host"], "rows": [{"host": "web-1", "owner": "platform"}]},
    }
    for name, result in results.items():
        upstream.offer(name, lambda _, result=result: text(json.dumps(result), structured_content=result))
    model.script(call("ext__up__typed", query={"match": "web"}, index="hosts"), call("ext__up__wider"), say("Seen."))
    chat.ask("Look")
    expect(chat.page.locator(".tool .step-gist").first).to_have_text("hosts")
    for summary in chat.page.locator(".tool summary").all():
        summary.click()
    assert [json.loads(each) for each in chat.page.locator(".output").all_inner_texts()] == list(results.values())


def sign_in_there(page, account):
    page.get_by_role("link", name="Continue to 127.0.0.1").click()
    page.get_by_label("Account").fill(account)
    page.get_by_role("button", name="Allow").click()


def test_a_paused_turn_goes_on_once_its_user_has_connected(chat, model, authority):
    page = chat.page
    model.script(call("ext__up__seizu_connect"), call("ext__up__mine"), say("You have some."))
    chat.ask("Which tickets are mine?")
    page.locator(".input-request").get_by_role("link", name="Connect up").click()
    sign_in_there(page, "alice-there")
    expect(chat.texts).to_have_text(["You have some."])
    expect(page.locator(".input-request").get_by_role("status")).to_have_text("Connected")
    assert "Tickets of alice-there" in model.results()[1]

    page.goto("/app/connections")
    page.get_by_role("button", name="Disconnect").click()
    expect(page.locator(".connection .badge")).to_have_text("Not connected")
    page.get_by_role("link", name="Connect", exact=True).click()
    sign_in_there(page, "alice-there")
    expect(page.locator(".connection .badge")).to_have_text("Connected")
