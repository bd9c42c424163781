"""The whole application, while a tenant's lanes are taken."""

import asyncio
import contextlib
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from django.conf import settings

from orgtree.models import Token
from orgtree.tokens import actions as tokens
from sgm_site.embedded.postgres import SUPERUSER
from sgm_site.web import admission, bodies, lanes
from sgm_site.web.senders import Credential
from sgm_site.web.threads import BRIEF_THREADS, OTHER_THREADS, threads_of
from tests.cast import Api
from tests.database import url_of
from tests.e2e.server import eventually
from tests.sgm_site.console.visitors import Visitor


def bearer(api):
    return {"Authorization": f"Bearer {api.secret}"}


def cookie(organization):
    session = Visitor.of(organization, "ada", "admin").client.cookies[settings.SESSION_COOKIE_NAME]
    return {"Cookie": f"{session.key}={session.value}"}


@pytest.fixture
def requests_in(site, monkeypatch):
    """`requests_in(tenant_id, lane)` counts those that wait or run. None gives up while a slow machine counts."""
    monkeypatch.setattr(lanes, "WAIT_SECONDS", 30)
    return lambda *key: getattr(site.app._http.application._lanes._gates.get(key), "requests", 0)


@pytest.fixture
def taken(site, monkeypatch):
    """Within `taken(tenant_id, lane, …)`, another sender fills those lanes, and a request does not wait long."""

    @contextlib.contextmanager
    def take(tenant_id, *full):
        with contextlib.ExitStack() as stack, monkeypatch.context() as patch:
            for lane in full:
                for _ in range(lane.width):
                    place = site.app._http.application._lanes.enter(tenant_id, lane, "another")
                    stack.enter_context(site.portal.wrap_async_context_manager(place))
            patch.setattr(lanes, "WAIT_SECONDS", 0.05)
            yield

    return take


@contextlib.contextmanager
def locked(rows):
    with psycopg.connect(url_of(SUPERUSER)) as connection:
        connection.execute(f"SELECT FROM {rows} FOR NO KEY UPDATE")
        yield


@pytest.fixture
def jam(site, acme, requests_in):
    """Within `jam()`, more of acme's commits and batches wait for a lock than there are threads. Gives their token."""
    seo = acme.agent("seo")
    seo.commit("The shelf")

    @contextlib.contextmanager
    def jammed():
        note, half = {"content": "Held"}, OTHER_THREADS // 2 + 1
        with ThreadPoolExecutor(2 * half) as pool, locked(f"memory_plugin.shelf WHERE tenant_id = {acme.tenant.pk}"):
            for _ in range(half):
                pool.submit(site.post, "/api/v1/commit", json=note, headers=bearer(seo))
                pool.submit(site.post, "/api/v1/commit/batch", json={"memories": [note]}, headers=bearer(seo))
            eventually(lambda: all(requests_in(acme.tenant.pk, it) == half for it in (lanes.WRITES, lanes.BATCHES)))
            yield seo
        assert requests_in(acme.tenant.pk, lanes.WRITES) == 0

    return jammed


class Connection:
    """A request whose client can stop sending or reading, or leave."""

    def __init__(self, site, api, path, body, more_body=False, method="POST", is_reading=True):
        self.site, self.status, self.left = site, None, asyncio.Event()
        self.is_reading, self.received = is_reading, b""
        self.unread = [{"type": "http.request", "body": json.dumps(body).encode(), "more_body": more_body}]
        headers = [(b"host", b"localhost"), (b"authorization", f"Bearer {api.secret}".encode())]
        scope = {"type": "http", "method": method, "path": path, "headers": headers, "scheme": "http"}
        scope |= {"query_string": b"", "http_version": "1.1"}
        self.done = site.portal.start_task_soon(site.app, scope, self.receive, self.send)

    async def receive(self):
        if self.unread:
            return self.unread.pop()
        await self.left.wait()
        return {"type": "http.disconnect"}

    async def send(self, message):
        self.status = message.get("status", self.status)
        self.received += message.get("body", b"")
        if message.get("body") and not self.is_reading:
            await self.left.wait()

    def leave(self):
        self.site.portal.call(self.left.set)

    def outcome(self):
        self.done.result(30)
        return self.status


def test_a_tenant_with_a_full_lane_gets_429_at_every_door_and_nobody_else_waits(site, acme, globex, taken):
    ada = cookie(acme)
    with taken(acme.tenant.pk, lanes.READS):
        refused = [site.post(path, json={}, headers=bearer(acme.agent("solo"))) for path in ("/api/v1/recall", "/mcp")]
        page = site.get("/admin/t/acme/", headers=ada)

        assert [(answer.status_code, answer.headers["Retry-After"]) for answer in (*refused, page)] == [(429, "1")] * 3
        assert [answer.json()["error"]["code"] for answer in refused] == ["rate_limited"] * 2
        assert "The server is busy" in page.text
        assert site.post("/api/v1/recall", json={}, headers=bearer(globex.agent("seo"))).status_code == 200
        assert [site.get(path).status_code for path in ("/healthz", "/readyz", "/admin/login/")] == [200] * 3


def test_commits_that_wait_for_a_lock_hold_up_no_recall_revocation_or_other_tenant(site, acme, globex, jam, mcp):
    with jam() as flooder:
        assert site.post("/api/v1/recall", json={}, headers=bearer(flooder)).status_code == 200
        assert not mcp(flooder, "recall_memory")["isError"]
        assert not mcp(globex.agent("seo"), "commit_memory", content="x")["isError"]
        assert site.delete(f"/api/v1/tokens/{flooder.token_id}", headers=bearer(acme.control)).status_code == 204

    assert acme.agent("seo").contents() == ["The shelf"]


def test_no_other_lane_holds_up_listing_or_revoking_tokens(site, acme, taken):
    ada, control, first, second = cookie(acme), bearer(acme.control), acme.agent("seo"), acme.agent("seo")
    others = (lanes.READS, lanes.WRITES, lanes.BATCHES, lanes.RERANKS, lanes.CHANGES, lanes.BULK_READS)
    with taken(acme.tenant.pk, *others):
        for path in ("/api/v1/tokens", "/api/v1/tokens/", f"/api/v1/tokens/{first.token_id}"):
            assert site.get(path, headers=control).status_code == 200
        assert site.delete(f"/api/v1/tokens/{first.token_id}", headers=control).status_code == 204
        for page in ("tokens/", f"tokens/{second.token_id}/", f"tokens/{second.token_id}/revoke/"):
            shown = site.get(f"/admin/t/acme/{page}", headers=ada)
            assert shown.status_code == 200
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', shown.text))
        ada["Cookie"] += f"; {settings.CSRF_COOKIE_NAME}={site.cookies[settings.CSRF_COOKIE_NAME]}"
        site.post(f"/admin/t/acme/{page}", data=form, headers=ada, follow_redirects=False)

    assert Token.objects.filter(revoked_at__isnull=False).count() == 2


def test_a_token_whose_listings_fill_its_queue_can_still_revoke_itself(site, acme, requests_in, monkeypatch):
    monkeypatch.setattr(lanes, "SENDER_QUEUE_LENGTH", 3)
    control, lane = bearer(acme.control), (acme.tenant.pk, lanes.REVOCATIONS)
    place = site.app._http.application._lanes.enter(*lane, "another")
    with ThreadPoolExecutor(4) as pool, site.portal.wrap_async_context_manager(place):
        listings = [pool.submit(site.get, "/api/v1/tokens", headers=control) for _ in range(3)]
        eventually(lambda: requests_in(*lane) == 4)
        respelt = {"Authorization": f"token  {acme.control.secret}"}
        assert site.get("/api/v1/tokens", headers=respelt).status_code == 429
        revocation = pool.submit(site.delete, f"/api/v1/tokens/{acme.control.token_id}", headers=control)
        eventually(lambda: requests_in(*lane) == 5)

    assert revocation.result().status_code == 204
    assert sorted(listing.result().status_code for listing in listings) == [200, 401, 401]


def test_slow_visitors_hold_up_no_renewal_of_a_token(site, taken):
    with taken(None, lanes.VISITORS):
        assert site.post("/oauth/token", data={"grant_type": "refresh_token"}).status_code in (400, 401)


def test_look_ups_and_strangers_hold_up_no_known_token(site, acme, taken):
    assert site.get("/api/v1/whoami", headers=bearer(acme.control)).status_code == 200
    with taken(None, lanes.LOOK_UPS, lanes.STRANGERS):
        assert site.get("/api/v1/whoami", headers=bearer(Api("sgm_unknown"))).status_code == 429
        assert site.get("/api/v1/whoami", headers=bearer(acme.control)).status_code == 200


def test_a_credential_is_looked_up_again_after_a_while(site, acme, taken, monkeypatch):
    monkeypatch.setattr(admission, "KNOWN_SECONDS", 0)
    assert site.get("/api/v1/whoami", headers=bearer(acme.control)).status_code == 200
    with taken(None, lanes.LOOK_UPS):
        assert site.get("/api/v1/whoami", headers=bearer(acme.control)).status_code == 429


def test_all_who_have_no_token_share_the_room_of_one_body(site, acme, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 2**20
    stranger, padded = Api("sgm_unknown"), b"{}" + b" " * 700_000
    slow = Connection(site, stranger, "/api/v1/commit", "x" * 700_000, more_body=True)
    eventually(lambda: not slow.unread)

    assert site.post("/admin/login/", content=padded).status_code == 429
    assert site.post("/api/v1/recall", content=padded, headers=bearer(acme.agent("seo"))).status_code == 200
    slow.leave()
    assert slow.outcome() == 499


@contextlib.contextmanager
def stalled(lane, threads):
    done = threading.Event()
    blockers = [threads_of(lane).submit(done.wait, 30) for _ in range(threads)]
    try:
        yield
    finally:
        done.set()
    assert all(blocker.result() for blocker in blockers)


def test_probes_answer_while_every_request_thread_is_taken(site):
    token = {"Authorization": f"Bearer {settings.SGM_METRICS_TOKEN}"}

    with stalled(lanes.WRITES, OTHER_THREADS), stalled(lanes.READS, BRIEF_THREADS):
        assert [site.get(path, headers=token).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3


def test_other_tenants_stalled_writes_hold_up_no_recall_and_no_revocation(site, acme, mcp):
    seo = acme.agent("seo")

    with stalled(lanes.WRITES, OTHER_THREADS):
        assert site.post("/api/v1/recall", json={}, headers=bearer(seo)).status_code == 200
        assert not mcp(seo, "recall_memory", query="anything")["isError"]
        assert site.delete(f"/api/v1/tokens/{seo.caller.actor.id}", headers=bearer(acme.control)).is_success


def test_a_waiting_request_is_dropped_when_its_client_leaves(site, acme, jam, requests_in):
    solo = acme.agent("solo")
    with jam():
        before = requests_in(acme.tenant.pk, lanes.WRITES)
        request = Connection(site, solo, "/api/v1/commit", {"content": "Never stored"})
        eventually(lambda: requests_in(acme.tenant.pk, lanes.WRITES) > before)
        request.leave()
        assert request.outcome() == 499

    assert solo.contents() == []


def test_a_download_holds_its_place_until_its_client_leaves(site, acme, requests_in, monkeypatch):
    monkeypatch.setattr("memories.storage.snapshot.PAGE", 1)
    acme.agent("seo").commit_all(["First", "Second", "Third"])
    download = Connection(site, acme.control, "/api/v1/export", None, method="GET", is_reading=False)
    eventually(lambda: download.status == 200)
    assert requests_in(acme.tenant.pk, lanes.BULK_READS) == 1

    download.leave()

    assert (download.outcome(), requests_in(acme.tenant.pk, lanes.BULK_READS)) == (200, 0)
    assert b"Third" not in download.received


def test_an_answer_that_is_not_read_holds_no_place(site, acme, requests_in):
    recall = Connection(site, acme.agent("seo"), "/api/v1/recall", {}, is_reading=False)
    eventually(lambda: recall.status == 200)

    assert requests_in(acme.tenant.pk, lanes.READS) == 0
    recall.leave()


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
    assert site.get("/api/v1/whoami", headers=bearer(revoked)).status_code == 401  # being known admits nobody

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

    assert Credential(session=session, slug="acme").find_tenant() == acme.tenant.pk
    for claimed in ((session, "globex"), (session, "\0"), ("x" * 32, "acme"), ("\0" * 32, "acme")):
        assert Credential("", *claimed).find_tenant() is None
