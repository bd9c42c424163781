"""Clients whose id is a URL. Names resolve by a table here, and every connection goes to the test's own server."""

import json
import re
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx2
import pytest
import trustme
from django.core.cache import cache
from django.utils import timezone
from mcp import Client
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp
from mcp.client.streamable_http import streamable_http_client
from oauth2_provider import cimd
from oauth2_provider.models import Application

from sgm_site.oauth import documents
from tests.sgm_site.console.visitors import words_of
from tests.sgm_site.oauth.flow import CALLBACK, METADATA, ORIGIN, App, error_of, stranger

URL = "https://notes.example/client.json"
PUBLIC = "93.184.216.34"
HEAD = b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n"


def document(**changes):
    return HEAD + b"\r\n" + json.dumps({"client_id": URL} | METADATA | changes).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        web = self.server.web
        web.requests.append((self.headers["Host"], self.path))
        with suppress(OSError):
            self.wfile.write(web.answer)
            while web.dripping.is_set() and not web.closing.wait(0.02):
                self.wfile.write(b" ")


@pytest.fixture(scope="module")
def tls_server(tmp_path_factory):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("notes.example").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.authority = tmp_path_factory.mktemp("tls") / "authority.pem"
        authority.cert_pem.write_to_path(server.authority)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def web(tls_server, monkeypatch, settings):
    web = tls_server.web = SimpleNamespace(addresses=[PUBLIC], answer=document(), dialled=[], requests=[])
    web.dripping, web.closing = threading.Event(), threading.Event()

    real_connect = socket.socket.connect

    def resolve(host, port, *details, **options):
        addresses = [host] if host == "127.0.0.1" else web.addresses  # Redis is looked up too
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port)) for address in addresses]

    def connect_if_ours(connection, address):
        assert address in (tls_server.server_address, ("127.0.0.1", urlsplit(settings.REDIS_URL).port))
        real_connect(connection, address)

    def connect(address, timeout):
        web.dialled.append(address)
        connection = socket.socket()
        connection.settimeout(timeout)
        connection.connect(tls_server.server_address)
        return connection

    monkeypatch.setattr(socket.socket, "connect", connect_if_ours)
    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket, "create_connection", connect)
    monkeypatch.setenv("SSL_CERT_FILE", str(tls_server.authority))
    cache.clear()  # the toolkit remembers failures
    yield web
    web.closing.set()


def refuses(url=URL):
    try:
        documents.Fetcher().fetch(url)
    except cimd.CIMDError:
        return True
    return False


def test_a_client_connects_by_its_document(web, mia, call):
    web.answer = document(grant_types=["authorization_code", "urn:ietf:params:oauth:grant-type:device_code"])
    app = App(URL)

    assert "Its details come from notes.example" in words_of(app.ask(mia))
    assert call(app.refresh(app.connect(mia)).json()).status_code == 200
    assert (web.dialled, web.requests) == ([(PUBLIC, 443)], [("notes.example", "/client.json")])


@pytest.mark.parametrize("preferred", ["private_key_jwt", "client_secret_post"])
def test_a_document_may_prefer_a_way_to_authenticate_if_it_also_lists_none(web, mia, call, preferred):
    ways = {"token_endpoint_auth_method": preferred, "token_endpoint_auth_methods_supported": [preferred, "none"]}
    web.answer = document(**ways, jwks_uri="https://notes.example/keys", redirect_uris=[CALLBACK, "example.notes:/a"])

    assert call(App(URL).refresh(App(URL).connect(mia)).json()).status_code == 200


def test_the_official_client_connects_by_its_document(web, mia, site):
    web.answer = document(redirect_uris=["http://127.0.0.1/cimd/callback"])
    cookies = {name: cookie.value for name, cookie in mia.client.cookies.items()}

    def http(**options):
        return httpx2.AsyncClient(transport=httpx2.ASGITransport(site.app), **options)

    async def allow(auth, challenge):
        url = (await auth.start_authorization(challenge)).url
        async with http(cookies=cookies) as browser:
            csrf = re.search(r'csrfmiddlewaretoken" value="(\w+)', (await browser.get(url)).text)[1]
            form = {"csrfmiddlewaretoken": csrf, "workspace": "acme/workspace:seo", "access": "write", "allow": ""}
            await auth.finish_authorization((await browser.post(url, data=form)).headers["Location"])

    async def converse():
        auth = OAuthApp(
            "Notes",
            store=InMemoryOAuthStore(),
            redirect_uri="http://127.0.0.1:7777/{issuer_hash}/callback",
            client_metadata_url=URL,
            authorization_handler=allow,
            http_client_factory=http,
        ).auth(f"{ORIGIN}/mcp", user_id="mia")
        async with Client(streamable_http_client(f"{ORIGIN}/mcp", http_client=http(auth=auth))) as client:
            return (await client.call_tool("commit_memory", {"content": "A note"})).structured_content

    assert site.portal.call(converse)["namespace"] == "workspace:seo"
    assert Application.objects.get().client_id == URL


def test_a_stranger_causes_no_fetch(web, mia):
    app = App(URL)
    assert stranger().get(app.url(prompt="none"))["Location"].startswith("/admin/login/")
    assert error_of(app.exchange("x")) == error_of(app.revoke("x")) == (401, "invalid_client")
    assert web.dialled == []

    tokens = app.connect(mia)
    Application.objects.update(cimd_expires_at=timezone.now())
    assert (app.refresh(tokens).status_code, len(web.dialled)) == (200, 1)


def test_a_person_causes_few_fetches(web, mia, monkeypatch):
    monkeypatch.setattr(documents, "FETCHES_A_MINUTE", 2)

    assert [App(f"{URL}?{number}").ask(mia).status_code for number in range(3)] == [400, 400, 429]
    assert len(web.dialled) == 2


def test_a_document_that_has_aged_is_read_again(web, mia):
    assert App(URL).ask(mia).status_code == 200
    web.answer = document(redirect_uris=["https://notes.example/back"])
    Application.objects.update(cimd_expires_at=timezone.now())

    assert App(URL).ask(mia).status_code == 400


@pytest.mark.parametrize(
    "changes",
    [
        {"client_id": "https://other.example/client.json"},
        {"redirect_uris": ["http://notes.example/back"]},
        {"client_name": "\0"},
        {"token_endpoint_auth_method": "client_secret_post"},
        {"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["private_key_jwt"]},
        {"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": "none"},
    ],
)
def test_a_bad_document_registers_nothing(web, mia, changes):
    web.answer = document(**changes)

    assert (App(URL).ask(mia).status_code, len(web.requests), Application.objects.count()) == (400, 1, 0)


def test_only_public_addresses_are_dialled(web):
    for address in [
        *("127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "224.0.0.1"),
        *("::1", "fe80::1", "fd00::1", "fec0::1", "ff0e::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1"),
        *("2002:a00:1::", "2001:0:a00:1::", "64:ff9b:1::1"),  # 6to4, Teredo and a local NAT64
    ]:
        web.addresses = [PUBLIC, address]
        assert refuses(), address

    assert web.dialled == []


def test_only_https_with_a_certificate_for_the_name_is_used(web):
    assert refuses("http://notes.example/client.json")
    for rest in ("ann@notes.example/a", "notes.example", "notes.example/a#b", "notes.example/a/../b", "a:99999/b"):
        assert refuses(f"https://{rest}"), rest
    assert web.dialled == []
    assert refuses("https://other.example/client.json")
    assert (len(web.dialled), web.requests) == (1, [])


def test_a_redirect_is_not_followed(web):
    web.answer = b"HTTP/1.0 302 Found\r\nLocation: https://notes.example/other.json\r\n\r\n"

    assert (refuses(), len(web.dialled)) == (True, 1)


def test_a_document_is_a_json_object_and_is_served_as_one(web):
    for web.answer in (document().replace(b"application/json", b"text/plain"), HEAD + b"\r\n[]", HEAD + b"\r\n{"):
        assert refuses(), web.answer


def test_a_document_has_a_largest_size(web):
    web.answer = document(padding="x" * 16_000)
    assert not refuses()
    web.answer = document(padding="x" * 16_384)
    assert refuses()


@pytest.mark.parametrize("beginning", [HEAD + b"Slow:", HEAD + b"\r\n{"], ids=["in the headers", "in the body"])
def test_a_server_that_never_finishes_is_cut_off(web, settings, beginning):
    settings.OAUTH2_PROVIDER = settings.OAUTH2_PROVIDER | {"CIMD_FETCH_TIMEOUT_SECONDS": 0.3}
    web.answer = beginning
    web.dripping.set()
    outcome = []
    fetching = threading.Thread(target=lambda: outcome.append(refuses()))

    fetching.start()
    fetching.join(60)

    assert outcome == [True]
