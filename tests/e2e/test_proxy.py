"""The console behind nginx and TLS, set up as docs/guides/deploy.md says."""

import asyncio
import json
import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
from contextlib import ExitStack
from html import unescape
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlencode, urlsplit

import httpx2
import pytest
import trustme
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from orgtree.sign_in.groups import map_group
from sgm_site.commands.up import is_ready
from tests.e2e.server import SGM, eventually, free_port
from tests.sgm_site.console.sign_in.provider import Provider
from tests.sgm_site.console.sign_in.steps import LONG_NEXT
from tests.sgm_site.console.visitors import PASSWORD, Visitor

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
DEPLOYMENT = Path(__file__).parents[2] / "docs" / "guides" / "deploy.md"

pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


def nginx_configuration(web, plain, secure, appending):
    """The documented block on a plain and a secure port. A third adds to X-Forwarded-For, as many proxies do."""
    block = re.search(r"location / \{.*?\}", DEPLOYMENT.read_text(), re.S)[0].replace(":8000", f":{web}")
    adding = re.sub(r"X-Forwarded-For \S+;", "X-Forwarded-For $proxy_add_x_forwarded_for;", block)
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    return f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {folders} ssl_certificate server.pem; ssl_certificate_key server.pem;
            server {{ listen 127.0.0.1:{plain}; listen 127.0.0.1:{secure} ssl; {block} }}
            server {{ listen 127.0.0.1:{appending} ssl; {adding} }}
        }}"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("nginx"), trustme.CA()
    web, plain, secure, appending = ports = [free_port() for _ in range(4)]
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "nginx.conf").write_text(nginx_configuration(*ports))
    authority.cert_pem.write_to_path(folder / "authority.pem")
    trust = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    with ExitStack() as stack:
        provider, url = stack.enter_context(Provider.running()), f"https://localhost:{secure}"
        client = {"SGM_OIDC_ISSUER": provider.issuer, "SGM_OIDC_CLIENT_ID": "sgm", "SGM_OIDC_CLIENT_SECRET": "$ecret"}
        for command in (
            [*SGM, "web", f"--port={web}", "--processes=1"],
            [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
        ):
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | client | {"SGM_PUBLIC_URL": url}))
            stack.callback(process.terminate)
        eventually(lambda: is_ready(web) and listens(secure))
        others = {"plain": f"http://localhost:{plain}", "appending": f"https://localhost:{appending}"}
        others["authority"] = str(folder / "authority.pem")
        yield SimpleNamespace(url=url, direct=f"http://localhost:{web}", trust=trust, provider=provider, **others)


class Browser(httpx2.Client):
    def submit(self, page, to=None, headers=None, **form):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.get(page).text)[1]
        origin = {"Origin": str(self.base_url).rstrip("/")}
        return self.post(to or page, data=form | {"csrfmiddlewaretoken": token}, headers=origin | (headers or {}))

    def sign_in(self, password=PASSWORD, page="/admin/login/", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.submit(page, headers=headers, username="ada", password=password)


@pytest.fixture
def browser(proxy, acme):
    """`browser()` is a new one, on a machine other than the proxy's."""
    Visitor.of(acme, "ada", "admin")
    with ExitStack() as stack:

        def at(address="127.0.0.2", url=proxy.url):
            transport = httpx2.HTTPTransport(verify=proxy.trust, local_address=address)
            return stack.enter_context(Browser(base_url=url, transport=transport, timeout=60))

        yield at


def addresses(acme):
    return {event.detail["address"] for event in acme.events(action="account.sign_in")}


def test_an_invitation_has_the_public_address_and_cookies_stay_in_the_console(proxy, browser):
    ada, bea = browser(), browser("127.0.0.3")
    cookies = ada.sign_in().headers.get_list("Set-Cookie")
    invitation = ada.submit("/admin/t/acme/people/invite/", name="Bea", role="auditor")
    link = re.search(r'<pre id="link">(.*?)</pre>', invitation.text)[1]

    joined = bea.submit(link, username="bea", password1=PASSWORD, password2=PASSWORD)

    assert link.startswith(f"{proxy.url}/admin/join/")
    assert "You are an auditor here" in bea.get(joined.headers["Location"]).text
    flags = {cookie.split("_")[1]: set(cookie.split("; ")) for cookie in cookies}
    assert flags["csrf"] >= {"Secure", "Path=/admin/", "SameSite=Lax"}
    assert flags["session"] >= {"Secure", "Path=/admin/", "SameSite=Lax", "HttpOnly"}


def test_a_real_client_connects_with_the_token_pages_mcp_entry_and_finds_what_curl_committed(proxy, browser):
    ada = browser()
    ada.sign_in()
    page = ada.submit("/admin/t/acme/tokens/new/", name="bot", role="agent", home="workspace:seo").text
    shown = {name: unescape(text) for name, text in re.findall(r'<pre id="([\w-]+)">(.*?)</pre>', page, re.S)}
    entry = json.loads(shown["mcp"])["mcpServers"]["sgm"]
    curl = [*shlex.split(shown["curl-commit"]), "--cacert", proxy.authority, "--noproxy", "*"]
    note = json.loads(subprocess.check_output(curl))

    async def converse():
        async with (
            httpx2.AsyncClient(headers=entry["headers"], verify=proxy.trust, timeout=60) as http,
            Client(streamable_http_client(entry["url"], http_client=http)) as client,
        ):
            await client.call_tool("commit_memory", {"content": "The second test note came over MCP."})
            return (await client.call_tool("recall_memory", {"query": "test note"})).structured_content

    recalled = {memory["content"] for memory in asyncio.run(converse())["results"]}
    assert recalled == {note["content"], "The second test note came over MCP."}
    assert (entry["url"], f"{proxy.url}/api/v1/commit" in curl) == (f"{proxy.url}/mcp", True)


def test_redirects_stay_on_https(proxy, browser):
    landed = browser().get("/", follow_redirects=True)
    assert {str(step.url).partition("/admin/")[0] for step in [*landed.history[1:], landed]} == {proxy.url}
    assert (landed.url.path, "max-age" in landed.headers["Strict-Transport-Security"]) == ("/admin/login/", True)

    for url in (proxy.plain, proxy.direct):
        response = browser(url=url).get("/admin/join/x/?a=b", headers={"X-Forwarded-Proto": "https"})
        assert (response.status_code, response.headers["Location"]) == (301, f"{proxy.url}/admin/join/x/?a=b")
        assert "Set-Cookie" not in response.headers


def test_a_long_destination_passes_the_proxy_and_one_on_plain_http_is_dropped(proxy, browser):
    ada = browser()
    asked = ada.get(LONG_NEXT)
    assert asked.status_code == 302

    assert ada.sign_in(page=asked.headers["Location"]).headers["Location"] == LONG_NEXT
    downgrade = urlencode({"next": proxy.url.replace("https:", "http:")})
    assert ada.sign_in(page=f"/admin/login/?{downgrade}").headers["Location"] == "/admin/"


def test_another_origin_or_host_is_refused(browser):
    assert browser().sign_in(Origin="https://elsewhere.example").status_code == 403
    assert browser().get("/admin/login/", headers={"Host": "elsewhere.example"}).status_code == 400


def test_single_sign_on_comes_back_to_the_public_address(acme, proxy, browser):
    map_group(acme.admin, "staff", "auditor", [])
    sam = browser()
    asked = sam.submit("/admin/login/", to="/admin/sso/", next="/admin/t/acme/audit/").headers["Location"]

    page = sam.get(proxy.provider.answer(asked, "sam", groups=["staff"]), follow_redirects=True)

    assert parse_qs(urlsplit(asked).query)["redirect_uri"] == [f"{proxy.url}/admin/sso/callback/"]
    assert (page.url, "sso:sam" in page.text) == (f"{proxy.url}/admin/t/acme/audit/", True)


def test_a_lock_out_follows_the_real_address_whatever_is_forged(acme, proxy, browser):
    ways = [browser(url=url) for url in (proxy.url, proxy.appending)]
    forged = ["127.0.0.3", "127.0.0.3", "junk", "127.0.0.4, 127.0.0.1", "127.0.0.5", "127.0.0.6"]

    guesses = [ways[turn % 2].sign_in("a guess", X_Forwarded_For=claim) for turn, claim in enumerate(forged)]

    assert [guess.status_code for guess in guesses] == [200, 200, 200, 200, 429, 429]
    assert ways[0].sign_in(X_Forwarded_For="127.0.0.3", X_Real_IP="127.0.0.3").status_code == 429
    assert addresses(acme) == {"127.0.0.2"}
    assert browser("127.0.0.3").sign_in().status_code == 302


def test_a_visitor_at_a_trusted_address_can_forge_nothing_either(acme, browser):
    assert browser("127.0.0.1").sign_in("a guess", X_Forwarded_For="127.0.0.3").status_code == 200
    assert addresses(acme) == {"127.0.0.1"}


def test_junk_that_a_proxy_passes_on_as_the_address_is_no_error(acme, proxy, browser):
    assert browser("127.0.0.1", proxy.appending).sign_in("a guess", X_Forwarded_For="<junk>").status_code == 200
    assert addresses(acme) == {"::"}
