import re

from django.template.loader import render_to_string
from playwright.sync_api import expect

from tests.browser.chat_page import ChatPage
from tests.support.deployment import Deployment
from tests.support.model import call, say

PASSWORD = "a long enough password"


def sign_in(page, name, password):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def test_a_fresh_server_answers_whoever_opens_its_printed_link(browse, model, tmp_path, console):
    console.allow("status of 410")
    with Deployment(tmp_path, model=model) as seizu:
        link = re.search(r"http\S+/accounts/link/\S+", seizu.start().web.output()).group()
        chat, latecomer = ChatPage(browse()), browse()
        chat.page.goto(link)
        chat.page.get_by_role("button", name="Sign in as admin").click()
        expect(chat.page.get_by_role("region", name="Finish setting up")).to_contain_text("Connect your own graph")
        chat.page.get_by_role("link", name="Ask a question").click()
        chat.page.wait_for_url("**/app/chat")
        model.script(call("graph__query", query="MATCH (a:AWSAccount) RETURN a.name AS name"), say("These."))
        chat.ask("Which accounts are there?")
        chat.page.get_by_text("graph__query").click()
        expect(chat.page.get_by_role("cell", name="production")).to_be_visible()
        expect(chat.texts).to_have_text(["These."])
        chat.page.close()
        latecomer.goto(link)
        expect(latecomer.get_by_role("heading")).to_have_text("This link no longer works")


def test_a_user_sets_a_password_and_signs_in_with_it(page, browse, alice):
    page.goto("/")
    page.locator("#account-menu summary").click()
    page.get_by_role("link", name="Set a password").click()
    for password in ("short", PASSWORD):
        for field in page.locator("[type=password]").all():
            field.fill(password)
        page.get_by_role("button", name="Set password").click()
        expect(
            page.locator(".errorlist") if password == "short" else page.get_by_text("Ask a question")
        ).to_be_visible()
    thread_id = alice.new_session(title="Where I was")
    elsewhere = browse()
    elsewhere.goto(f"/app/chat/{thread_id}")
    sign_in(elsewhere, "alice", "wrong")
    expect(elsewhere.get_by_role("alert")).to_contain_text("not correct")
    sign_in(elsewhere, "alice", PASSWORD)
    expect(elsewhere.get_by_role("heading", level=1)).to_have_text("Where I was")


def test_only_admins_are_offered_the_admin_and_it_keeps_their_theme(page, browse, admin):
    page.goto("/")
    expect(page.get_by_role("link", name="New chat")).to_be_visible()
    expect(page.get_by_role("link", name="Admin", exact=True)).to_have_count(0)
    page = browse(admin, color_scheme="light")
    page.goto("/")
    page.locator("#account-menu summary").click()
    page.get_by_label("Theme").select_option("dark")
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert dark != "rgb(255, 255, 255)"
    page.get_by_role("link", name="Admin", exact=True).click()
    add_role = page.get_by_role("link", name="Add to Roles").get_attribute("href")
    for path in ("/admin/accounts/user/", f"/admin/accounts/user/{admin.user.pk}/change/", add_role):
        assert page.goto(path).ok
        expect(page.locator("body")).to_have_css("background-color", dark)


def test_a_form_without_its_token_explains_itself(page):
    response = page.request.post("/accounts/logout/")
    assert (response.status, "The form has expired" in response.text()) == (403, True)


def test_the_error_page_needs_no_request():
    assert "Something went wrong" in render_to_string("500.html")
