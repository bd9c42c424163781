"""The whole application, while one tenant's commits wait for a lock that the test holds."""

import asyncio
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from django.conf import settings

from orgtree import pacing
from orgtree.tokens import actions as tokens
from sgm_site.credentials import find_tenant
from sgm_site.embedded.postgres import SUPERUSER
from sgm_site.installation.home import Home
from sgm_site.web import admission, bodies
from sgm_site.web.tenant_hints import Credential
from tests.cast import Api
from tests.e2e.server import eventually
from tests.sgm_site.console.visitors import Visitor


def bearer(api):
    return {"Authorization": f"Bearer {api.secret}"}


@pytest.fixture
def scheduler(site):
    return site.app._http.application.scheduler


@contextlib.contextmanager
def locked_shelves():
    with psycopg.connect(Home.from_environment().database_url(SUPERUSER)) as connection:
        connection.execute("SELECT FROM memory_plugin.shelf FOR UPDATE")
        yield


@pytest.fixture
def jam(site, acme, scheduler):
    """Within `jam(door)`, acme holds all the threads that it can get. Each commit has a token that is new here."""
    acme.agent("seo").commit("The shelf")

    @contextlib.contextmanager
    def jammed(commit=lambda api: site.post("/api/v1/commit", json={"content": "Held"}, headers=bearer(api))):
        with ThreadPoolExecutor(5) as pool, locked_shelves():
            for _ in range(5):
                pool.submit(commit, acme.agent("seo"))
            eventually(lambda: sum(turn.party.name == acme.tenant.pk for turn in scheduler.running) == 5)
            yield
        assert scheduler.running == ()

    return jammed


class Connection:
    """A request whose client can stop sending, or leave."""

    def __init__(self, site, api, path, body, more_body=False):
        self.site, self.status, self.left = site, None, asyncio.Event()
        self.unread = [{"type": "http.request", "body": json.dumps(body).encode(), "more_body": more_body}]
        headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {api.secret}".encode())]
        scope = {"type": "http", "method": "POST", "path": path, "headers": headers, "scheme": "http"}
        scope |= {"query_string": b"", "http_version": "1.1"}
        self.done = site.portal.start_task_soon(site.app, scope, self.receive, self.send)

    async def receive(self):
        if self.unread:
            return self.unread.pop()
        await self.left.wait()
        return {"type": "http.disconnect"}

    async def send(self, message):
        self.status = message.get("status", self.status)

    def leave(self):
        self.site.portal.call(self.left.set)

    def outcome(self):
        self.done.result(30)
        return self.status


def test_a_jammed_tenant_gets_429_at_every_door_and_nobody_else_waits(site, acme, globex, jam, monkeypatch):
    session = Visitor.of(acme, "ada", "admin").client.cookies[settings.SESSION_COOKIE_NAME]
    cookie = {"Cookie": f"{session.key}={session.value}"}
    with jam():
        monkeypatch.setattr(admission, "WAIT_SECONDS", 0.05)
        refused = [site.post(path, json={}, headers=bearer(acme.agent("solo"))) for path in ("/api/v1/recall", "/mcp")]
        page = site.get("/admin/t/acme/", headers=cookie)

        assert [(answer.status_code, answer.headers["Retry-After"]) for answer in (*refused, page)] == [(429, "1")] * 3
        assert [answer.json()["error"]["code"] for answer in refused] == ["rate_limited"] * 2
        assert "The server is busy" in page.text
        assert site.post("/api/v1/recall", json={}, headers=bearer(globex.agent("seo"))).status_code == 200
        assert [site.get(path).status_code for path in ("/healthz", "/readyz", "/admin/login/")] == [200] * 3


def test_a_jam_holds_up_no_revocation(site, acme, jam):
    flooder, other = acme.agent("seo"), acme.agent("seo")
    session = Visitor.of(acme, "ada", "admin").client.cookies[settings.SESSION_COOKIE_NAME]
    with jam():
        revoked = site.delete(f"/api/v1/tokens/{flooder.token_id}", headers=bearer(acme.control))
        page = site.get(
            f"/admin/t/acme/tokens/{other.token_id}/revoke/", headers={"Cookie": f"{session.key}={session.value}"}
        )

    assert (revoked.status_code, page.status_code) == (204, 200)


def test_changes_that_wait_for_the_tenants_turn_hold_up_no_revocation(site, acme, scheduler):
    leaked, control = acme.agent("seo"), bearer(acme.control)
    with ThreadPoolExecutor(7) as pool, psycopg.connect(Home.from_environment().database_url(SUPERUSER)) as turn:
        turn.execute("SELECT FROM orgtree_tenant FOR NO KEY UPDATE")
        for _ in range(7):
            pool.submit(site.patch, "/api/v1/nodes/team:sales", json={"name": "Sales"}, headers=control)
        eventually(lambda: sum(turn.party.name == acme.tenant.pk for turn in scheduler.running) == 5)

        assert site.delete(f"/api/v1/tokens/{leaked.token_id}", headers=control).status_code == 204


def test_slow_visitors_hold_up_no_renewal_of_a_token(site, scheduler):
    turns = [site.portal.call(scheduler.join, admission.VISITORS, "a visitor") for _ in range(3)]
    eventually(lambda: all(turn.started for turn in turns))

    answer = site.post("/oauth/token", data={"grant_type": "refresh_token"})

    for turn in turns:
        site.portal.call(scheduler.leave, turn)
    assert answer.status_code in (400, 401)


def test_all_who_have_no_token_share_the_room_of_one_body(site, acme, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 2**20
    stranger, padded = Api("sgm_unknown"), b"{}" + b" " * 700_000
    slow = Connection(site, stranger, "/api/v1/commit", "x" * 700_000, more_body=True)
    eventually(lambda: not slow.unread)

    assert site.post("/admin/login/", content=padded).status_code == 429
    assert site.post("/api/v1/recall", content=padded, headers=bearer(acme.agent("seo"))).status_code == 200
    slow.leave()
    assert slow.outcome() == 499


def test_probes_answer_while_every_request_thread_is_taken(site, scheduler):
    turns = [site.portal.call(scheduler.join, tenant, "token") for tenant in range(1, 9)]
    assert all(turn.started for turn in turns)
    token = {"Authorization": f"Bearer {settings.SGM_METRICS_TOKEN}"}

    assert [site.get(path, headers=token).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3


def test_a_tool_call_runs_in_its_tenants_turn(acme, mcp, monkeypatch):
    parties = set()
    monkeypatch.setattr(
        "memories.actions.commit.paced", lambda items: parties.add(pacing.pacer.get().party.name) or items
    )

    mcp(acme.agent("seo"), "commit_memory", content="x")

    assert parties == {acme.tenant.pk}


def test_a_waiting_request_is_dropped_when_its_client_leaves(site, acme, jam, scheduler):
    solo = acme.agent("solo")
    with jam():
        request = Connection(site, solo, "/api/v1/commit", {"content": "Never stored"})
        eventually(lambda: scheduler.running[0].party.waiting)
        request.leave()
        assert request.outcome() == 499

    assert solo.contents() == []


def test_a_running_batch_is_dropped_when_its_client_leaves(site, acme, scheduler):
    seo = acme.agent("seo")
    seo.commit("The shelf")
    with locked_shelves():
        request = Connection(site, seo, "/api/v1/commit/batch", {"memories": [{"content": "Never stored"}]})
        request.leave()
        eventually(lambda: any(turn.abandoned for turn in scheduler.running))

    assert (request.outcome(), seo.contents()) == (499, ["The shelf"])


def test_a_tenants_bodies_are_bounded_and_give_their_room_back(site, acme, globex, monkeypatch):
    monkeypatch.setattr(bodies, "ROOM_BYTES", 3 * 2**20)
    seo, padded = acme.agent("seo"), b"{}" + b" " * 700_000

    def status(api):
        return site.post("/api/v1/recall", content=padded, headers=bearer(api)).status_code

    slow = Connection(site, seo, "/api/v1/commit", "x" * 700_000, more_body=True)
    eventually(lambda: not slow.unread)
    assert (status(seo), status(globex.agent("seo"))) == (429, 200)

    slow.leave()
    assert (slow.outcome(), status(seo), status(seo)) == (499, 200, 200)


def test_a_body_that_stalls_is_dropped(site, acme, monkeypatch):
    monkeypatch.setattr(bodies, "SILENT_SECONDS", 0.01)

    assert Connection(site, acme.agent("seo"), "/api/v1/commit", "x", more_body=True).outcome() == 499


def test_requests_without_a_valid_token_are_limited_and_valid_ones_are_not(site, acme, settings):
    settings.SGM_RATE_LIMIT = 4
    known, revoked = acme.agent("seo"), acme.agent("seo")
    for api in (known, revoked):
        assert site.get("/api/v1/whoami", headers=bearer(api)).status_code == 200
    tokens.revoke_token(acme.admin, revoked.token_id)
    assert site.get("/api/v1/whoami", headers=bearer(revoked)).status_code == 401  # a hint admits nobody

    strangers = [{}, {"Authorization": "Basic x"}, {"Authorization": "Bearer sgm_unknown"}, bearer(revoked)]
    assert [site.get("/api/v1/whoami", headers=headers).status_code for headers in strangers] == [401] * 4
    for path in ("/api/v1/whoami", "/mcp"):
        for headers in strangers:
            response = site.post(path, headers=headers)
            assert (response.status_code, 1 <= int(response.headers["Retry-After"]) <= 60) == (429, True)

    for api in (known, acme.agent("seo")):
        assert site.get("/api/v1/whoami", headers=bearer(api)).status_code == 200
    assert site.get("/healthz").status_code == 200


def test_naming_a_tenant_does_not_join_its_queue(acme, globex):
    session = Visitor.of(acme, "ada", "admin").client.cookies[settings.SESSION_COOKIE_NAME].value

    assert find_tenant(Credential(session=session, slug="acme")) == acme.tenant.pk
    for claimed in ((session, "globex"), (session, "\0"), ("x" * 32, "acme"), ("\0" * 32, "acme")):
        assert find_tenant(Credential("", *claimed)) is None
