"""What ends with time, with a group or with a team, and what must not."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.utils import timezone

from orgtree.people.actions import enter, invite
from orgtree.sign_in.events import FAILURES_AN_HOUR
from orgtree.sign_in.groups import map_group
from orgtree.tree.nodes import create_node, delete_node
from sgm_site.console.sign_in import own_proofs
from tests.sgm_site.console.sign_in.steps import sign_in
from tests.sgm_site.console.visitors import Visitor, browser, shown_once


def test_a_sign_in_ends_after_12_hours(acme, provider, monkeypatch):
    map_group(acme.admin, "it", "admin", [])
    client = provider.sign_in("u1", groups=["it"]).client
    start = timezone.now()
    for hours in (11, 22, 33):
        monkeypatch.setattr(timezone, "now", lambda h=hours: start + timedelta(hours=h))
        client.post("/admin/t/acme/people/groups/new/", {"group": f"g{hours}", "role": "auditor"}, follow=True)
    assert client.get("/admin/t/acme/people/").status_code == 302


def test_deleting_a_team_leaves_what_other_groups_give(acme, provider):
    create_node(acme.admin, "team", "temp")
    map_group(acme.admin, "leads", "lead", ["team:temp"])
    map_group(acme.admin, "seo", "member", ["workspace:seo"])
    provider.sign_in("u1", groups=["leads", "seo"])
    before = User.objects.get(username="sso:u1").pk
    delete_node(acme.admin, "team:temp")
    provider.sign_in("u1", groups=["leads", "seo"])
    assert User.objects.get(username="sso:u1").pk == before


def test_an_invitation_keeps_someone_who_has_left_their_group(acme, admin, provider):
    map_group(acme.admin, "a", "auditor", [])
    provider.sign_in("u1", groups=["a"])
    before = User.objects.get(username="sso:u1").pk
    secret = invite(enter(admin.person, "acme")[1], "U", "auditor")
    response = provider.sign_in("u1", {"invitation": secret}, groups=[])
    assert (
        response.status_code,
        User.objects.filter(pk=before).exists(),
        browser().get(f"/admin/join/{secret}/").status_code,
    ) == (302, True, 404)


def test_a_new_tenant_sees_failures(acme, globex, admin):
    for n in range(FAILURES_AN_HOUR - 1):
        sign_in(password="wrong", address=f"127.0.1.{n}")
    Visitor.of(globex, "ada", "auditor")
    for n in range(3):
        sign_in(password="wrong", address=f"127.0.2.{n}")
    assert [e.detail.get("limit_reached") for e in globex.events(action="account.sign_in")] == [None] * 3


def test_an_offered_secret_lapses(admin, monkeypatch):
    monkeypatch.setattr(own_proofs, "OFFER_SECONDS", -1)
    first, second = (shown_once(admin.page("/admin/account/second-factor/"), "secret") for _ in range(2))
    assert first != second


def test_a_form_in_another_encoding_is_refused(site):
    kind = {"Content-Type": "multipart/form-data; boundary=b; charset=utf-7"}
    assert site.post("/admin/login/", content=b"--b--", headers=kind).status_code == 400
