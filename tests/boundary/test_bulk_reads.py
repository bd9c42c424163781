"""Requests that are still running while others arrive, or while their caller's access ends."""

import contextlib

import pytest
from django.contrib.auth.models import User

from memories.actions.commit import commit
from memories.actions.drafts import Draft
from memories.actions.namespaces import change_namespace
from memories.places import NamedPlace
from orgtree import bulk_reads
from orgtree.errors import Forbidden, Unauthenticated
from orgtree.models import Membership
from orgtree.people import actions as people
from orgtree.tenants import actions as tenants
from orgtree.tokens import actions as tokens
from sgm_site.web.threads import OTHER_THREADS
from tests.cast import FORBIDDEN, TESTER, Organization
from tests.sgm_site.console.visitors import Visitor


@pytest.fixture
def unread():
    """`unread(response)` keeps a download open until the test ends."""
    with contextlib.ExitStack() as stack:

        def keep(response):
            stack.callback(response.close)
            assert response.status_code == 200
            return response

        yield keep


def test_a_tenant_gets_two_at_once_over_every_door(acme, globex, unread):
    ada = Visitor.of(acme, "ada", "admin")
    first = unread(acme.control.request("GET", "/export"))
    unread(ada.get("audit.csv"))

    refused = acme.auditor.request("GET", "/export"), acme.auditor.request("POST", "/audit/verify", {})
    for response in (*refused, ada.get("audit.csv")):
        assert (response.status_code, response["Retry-After"]) == (429, "10")
    assert len(acme.events(action="export")) == 1
    assert acme.agent("seo").request("GET", "/export").content == FORBIDDEN
    unread(globex.control.request("GET", "/export"))

    first.close()
    unread(acme.auditor.request("GET", "/export"))


def test_most_threads_stay_free(acme, globex, unread):
    assert bulk_reads.PER_PROCESS <= OTHER_THREADS // 2
    for organization in (acme, acme, globex, globex):
        unread(organization.control.request("GET", "/export"))
    assert Organization("initech").control.request("GET", "/export").status_code == 429


def test_a_refused_or_finished_download_no_longer_counts(acme):
    for _ in range(bulk_reads.PER_PROCESS + 1):
        assert acme.control.context(user="alice").request("GET", "/export?user=bob").content == FORBIDDEN
        assert b'"end"' in acme.control.request("GET", "/export").getvalue()


ENDINGS = {
    "revoked": lambda acme: tokens.revoke_token(acme.admin, acme.auditor.token_id),
    "rotated": lambda acme: tokens.rotate_token(acme.admin, acme.auditor.token_id),
    "suspended": lambda acme: tenants.set_suspended(TESTER, acme.tenant, True),
    "deleted": lambda acme: tenants.delete_tenant(TESTER, acme.tenant, "acme"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_export_breaks_off_when_its_token_stops(acme, unread, monkeypatch, ending):
    monkeypatch.setattr("memories.storage.snapshot.PAGE", 1)
    acme.agent("seo").commit_all(["First", "Second"], scope={"user": "alice"})
    chunks = iter(unread(acme.auditor.request("GET", "/export?user=alice")))
    next(chunks)
    assert b"First" in next(chunks)

    ENDINGS[ending](acme)

    with pytest.raises(Unauthenticated):
        next(chunks)
    assert [event.outcome for event in acme.events(action="export")] == ["allowed", "denied"]
    assert len(acme.events(action="export.read")) == 1


def test_a_download_breaks_off_when_its_person_is_removed(acme, globex, unread):
    Visitor.of(globex, "otto", "auditor")
    chunks = iter(unread(Visitor.of(acme, "otto", "auditor").get("audit.csv")))
    next(chunks)
    people.remove_person(acme.admin, Membership.objects.get(tenant=acme.tenant).id)
    with pytest.raises(Forbidden):
        next(chunks)


def test_a_download_breaks_off_when_its_persons_password_changes(acme, unread):
    chunks = iter(unread(Visitor.of(acme, "otto", "auditor").get("audit.csv")))
    next(chunks)
    User.objects.filter(username="otto").update(password="another")
    with pytest.raises(Forbidden):
        next(chunks)


def test_nothing_is_stored_just_after_its_tenant_is_deleted(acme, stored):
    caller = acme.control.caller
    tenants.delete_tenant(TESTER, acme.tenant, "acme")
    before = stored()
    for address in ("incident:42", "org:acme"):
        with pytest.raises(Forbidden):
            commit(caller, [Draft("Late", NamedPlace(address))])
        with pytest.raises(Forbidden):
            change_namespace(caller, address, metadata={"late": True})
    assert stored() == before
