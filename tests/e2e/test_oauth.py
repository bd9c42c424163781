"""The official SDK's OAuth client and real Chromium, against the real server."""

import asyncio
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.async_api import async_playwright, expect

from tests.sgm_site.console.chromium import CHROMIUM, LAUNCH
from tests.sgm_site.console.visitors import PASSWORD
from tests.sgm_site.oauth.flow import CHALLENGE, VERIFIER

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="consent needs Chromium on PATH")


# A client that lives in a page. It knows only what a browser lets it read.
IN_A_PAGE = """async ([url, verifier, code_challenge]) => {
  const json = async (...request) => (await fetch(...request)).json();
  const post = (to, body, headers) =>
    fetch(to, {method: "POST", body: JSON.stringify(body), headers: {"Content-Type": "application/json", ...headers}});
  const challenge = (await post(url, {})).headers.get("WWW-Authenticate");
  const resource = await json(challenge.split('"')[1], {headers: {"MCP-Protocol-Version": "2025-06-18"}});
  const server = await json(resource.authorization_servers[0] + "/.well-known/oauth-authorization-server");
  const metadata = {client_name: "Notebook", redirect_uris: [location.href], token_endpoint_auth_method: "none"};
  const {client_id} = await (await post(server.registration_endpoint, metadata)).json();
  const asked = {client_id, response_type: "code", scope: "openid", code_challenge, code_challenge_method: "S256"};
  open(server.authorization_endpoint + "?" + new URLSearchParams(asked));
  const code = await new Promise((resolve) => (onmessage = (event) => resolve(event.data)));
  const body = new URLSearchParams({client_id, grant_type: "authorization_code", code, code_verifier: verifier});
  const {access_token} = await json(server.token_endpoint, {method: "POST", body});
  const headers = {Authorization: `Bearer ${access_token}`, Accept: "application/json, text/event-stream"};
  const {result} = await (await post(url, {jsonrpc: "2.0", id: 1, method: "tools/list"}, headers)).json();
  return result.tools.map((tool) => tool.name).sort();
}"""
HAND_BACK = '<script>opener?.postMessage(new URLSearchParams(location.search).get("code"))</script>'


@pytest.fixture(scope="module")
def nora(server, control):
    for slug in ("desk", "drafts"):
        server.post(control, "/nodes", kind="workspace", slug=slug)
    role = ["--tenant=initech", "--role=member", "--workspace=desk", "--workspace=drafts", "--user=nora"]
    server.run("person", "add", "nora", *role, SGM_PASSWORD=PASSWORD).check_returncode()


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "index.html").write_text(HAND_BACK)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{site.server_port}/"
        site.shutdown()


async def sign_in_and_allow(page):
    await page.get_by_label("Username").fill("nora")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.get_by_role("button", name="Sign in", exact=True).click()
    await expect(page.get_by_role("main")).to_contain_text("calls itself Notebook", timeout=60_000)
    await page.get_by_label("Workspace").select_option("initech/workspace:drafts")
    await page.get_by_label("Keep my own notes").check()
    await page.get_by_role("button", name="Allow").click()


def test_a_member_connects_the_official_client_in_a_browser(server, control, nora):
    url = f"{server.url}/mcp"

    def connections():
        tokens = server.request(control, "GET", "/tokens").json()["results"]
        return [token["home"] for token in tokens if token["user"] == "nora" and not token["revoked_at"]]

    earlier = connections()

    async def converse(page, tasks):
        async def open_url(address):
            await page.goto(address)
            tasks.create_task(sign_in_and_allow(page))

        auth = BrowserAuth("Notebook", open_url=open_url)
        async with Client(streamable_http_client(url, http_client=httpx2.AsyncClient(auth=auth, timeout=60))) as client:
            memory = (await client.call_tool("commit_memory", {"content": "Prefers trains"})).structured_content
            assert (memory["namespace"], memory["scope"]["user"]) == ("workspace:drafts", "nora")
            first, second = await auth.for_server(url).get_tokens(), await auth.for_server(url).refresh()
            assert first.refresh_token != second.refresh_token
            found = (await client.call_tool("recall_memory", {"query": "trains"})).structured_content
            assert [result["id"] for result in found["results"]] == [memory["id"]]
        assert connections() == [*earlier, "workspace:drafts"]
        await auth.for_server(url).delete_tokens()
        assert connections() == earlier

    async def with_a_browser():
        async with async_playwright() as playwright, asyncio.TaskGroup() as tasks:
            browser = await playwright.chromium.launch(**LAUNCH)
            await converse(await browser.new_page(), tasks)

    asyncio.run(with_a_browser())


def test_a_page_of_another_site_connects_through_a_popup(server, nora, other_site):
    async def connect():
        async with async_playwright() as playwright, asyncio.timeout(120):
            page = await (await playwright.chromium.launch(**LAUNCH)).new_page()
            await page.goto(other_site)
            async with page.expect_popup() as popup:
                tools = asyncio.ensure_future(page.evaluate(IN_A_PAGE, [f"{server.url}/mcp", VERIFIER, CHALLENGE]))
            await sign_in_and_allow(await popup.value)
            return await tools

    assert asyncio.run(connect()) == ["commit_memory", "recall_memory"]
