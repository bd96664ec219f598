import asyncio
import queue
from concurrent.futures import ThreadPoolExecutor

import httpx2
from django.utils import timezone
from mcp import Client
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata
from playwright.sync_api import expect

from seizu.accounts.models import ApiToken
from tests.browser.test_accessibility import PHONE
from tests.browser.test_single_sign_on import look, sign_in
from tests.support.oauth import query_of

CALLBACK = "https://notes.example/callback"


class Memory:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def call_twice(url, to_browser, from_browser):
    """Be the SDK's client, which knows only the URL. Its access token goes stale between the calls."""

    async def send_user(address):
        to_browser.put(address)

    async def wait_for_user():
        return AuthorizationCodeResult(**await asyncio.to_thread(from_browser.get, timeout=90))

    about = OAuthClientMetadata(client_name="<b>Notes</b>", redirect_uris=[CALLBACK])
    auth = OAuthClientProvider(url, about, Memory(), send_user, wait_for_user)
    async with (
        httpx2.AsyncClient(auth=auth, timeout=90, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        first = await client.call_tool("access__exposed", {})
        await asyncio.to_thread(ApiToken.objects.update, stale_at=timezone.now())
        return first, await client.call_tool("access__exposed", {})


def test_the_sdk_signs_in_through_the_browser_and_the_provider(idp, browse, site):
    idp.knows("u-1", preferred_username="dana", roles=["seizu-editor"])
    page = browse(viewport=PHONE, reduced_motion="reduce")
    page.route(f"{CALLBACK}?*", lambda route: route.fulfill(body="Back in Notes"))
    to_browser, from_browser = queue.Queue(), queue.Queue()
    with ThreadPoolExecutor(1) as thread:
        calls = thread.submit(asyncio.run, call_twice(f"{site}/api/v1/mcp", to_browser, from_browser))
        page.goto(to_browser.get(timeout=60))
        sign_in(page, "u-1")
        expect(page.get_by_role("heading")).to_have_text("Let a program use Seizu as dana?")
        expect(page.locator(".consent strong")).to_have_text("notes.example")
        expect(page.get_by_text("“<b>Notes</b>”")).to_be_visible()
        look(page)
        page.get_by_role("button", name="Allow").click()
        expect(page.get_by_text("Back in Notes")).to_be_visible()
        from_browser.put(query_of(page.url))
        results = calls.result()

    assert [bool(result.structured_content["rows"]) for result in results] == [True, True]
    page.goto("/accounts/tokens/")
    expect(page.locator(".tokens li strong")).to_have_text(["<b>Notes</b> (notes.example)"])
