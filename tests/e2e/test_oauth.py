"""The official SDK's OAuth client and real Chromium, against the real server."""

import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.async_api import async_playwright, expect

from tests.sgm_site.console.chromium import CHROMIUM, LAUNCH
from tests.sgm_site.console.visitors import PASSWORD

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="consent needs Chromium on PATH")


async def sign_in_and_allow(page, url):
    await page.goto(url)
    await page.get_by_label("Username").fill("nora")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.get_by_role("button", name="Sign in", exact=True).click()
    await expect(page.get_by_role("main")).to_contain_text("calls itself Notebook", timeout=60_000)
    await page.get_by_label("Workspace").select_option("initech / drafts")
    await page.get_by_label("Write").check()
    await page.get_by_role("button", name="Allow").click()


def test_a_member_connects_the_official_client_in_a_browser(server, control):
    for slug in ("desk", "drafts"):
        server.post(control, "/nodes", kind="workspace", slug=slug)
    role = ["--tenant=initech", "--role=member", "--workspace=desk", "--workspace=drafts", "--user=nora"]
    server.run("person", "add", "nora", *role, SGM_PASSWORD=PASSWORD).check_returncode()
    url = f"{server.url}/mcp"

    def connections():
        tokens = server.request(control, "GET", "/tokens").json()["results"]
        return [token["home"] for token in tokens if token["user"] == "nora" and not token["revoked_at"]]

    async def converse(page, tasks):
        async def open_url(address):
            tasks.create_task(sign_in_and_allow(page, address))

        auth = BrowserAuth("Notebook", open_url=open_url)
        async with Client(streamable_http_client(url, http_client=httpx2.AsyncClient(auth=auth, timeout=60))) as client:
            memory = (await client.call_tool("commit_memory", {"content": "Prefers trains"})).structured_content
            assert (memory["namespace"], memory["scope"]["user"]) == ("workspace:drafts", "nora")
            first, second = await auth.for_server(url).get_tokens(), await auth.for_server(url).refresh()
            assert first.refresh_token != second.refresh_token
            found = (await client.call_tool("recall_memory", {"query": "trains"})).structured_content
            assert [result["id"] for result in found["results"]] == [memory["id"]]
        assert connections() == ["workspace:drafts"]
        await auth.for_server(url).delete_tokens()
        assert connections() == []

    async def with_a_browser():
        async with async_playwright() as playwright, asyncio.TaskGroup() as tasks:
            browser = await playwright.chromium.launch(**LAUNCH)
            await converse(await browser.new_page(), tasks)

    asyncio.run(with_a_browser())
