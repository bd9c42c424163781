import io
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from orgtree.models import Invitation, Membership
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser, shown_once, text_of

CHOSEN = "one that I chose myself"


def invitation(admin, role="auditor"):
    return urlsplit(shown_once(admin.submit("people/invite/", name="a colleague", role=role), "link")).path


def join(link, name, client=None):
    return (client or browser()).post(link, {"username": name, "password1": CHOSEN, "password2": CHOSEN}, follow=True)


def sign_in(name, password, address="127.0.0.1"):
    return browser().post("/admin/login/", {"username": name, "password": password}, REMOTE_ADDR=address)


def membership(visitor, organization):
    return Membership.objects.get(person=visitor.person, tenant=organization.tenant).id


def test_the_root_leads_to_ones_tenant(admin):
    assert browser().get("/", follow=True).request["PATH_INFO"] == "/admin/login/"
    assert admin.client.get("/", follow=True).request["PATH_INFO"] == "/admin/t/acme/"
    assert admin.client.get("/admin/t/acme/tree")["Location"] == "/admin/t/acme/tree/"


def test_sign_in_is_throttled_by_name_and_address(admin):
    assert [sign_in("ada", "a guess").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    assert sign_in("ada", PASSWORD).status_code == 429
    assert sign_in("ada", PASSWORD, "127.0.0.2").status_code == 302


def test_a_form_without_its_csrf_token_is_refused_with_a_page(admin):
    admin.client.handler.enforce_csrf_checks = True
    response = admin.post("tree/new/", kind="team", slug="forged", parent="org:acme")
    assert response.status_code == 403
    assert "This form has expired" in text_of(response)


def test_a_session_is_nothing_to_the_api(admin):
    cookies = "; ".join(f"{name}={cookie.value}" for name, cookie in admin.client.cookies.items())
    with CaptureQueriesContext(connection) as queries:
        response = Client().get("/api/v1/audit", headers={"Host": "localhost", "Cookie": cookies})
    assert (response.status_code, response.json()["error"]["code"], len(queries)) == (401, "unauthenticated", 0)


def test_one_person_has_a_role_in_each_tenant(acme, globex, admin):
    Visitor.of(globex, "ada", "auditor")
    assert "/admin/t/globex/" in text_of(admin.page(""))
    assert admin.get("tokens/new/").status_code == 200
    assert admin.get("/admin/t/globex/tokens/new/").status_code == 403
    assert globex.events(outcome="denied")[0].reason == "needs the control or lead role, not auditor"


def test_an_invitation_works_once(acme, admin):
    link = invitation(admin)
    assert join(link, "new").request["PATH_INFO"] == "/admin/t/acme/"
    assert sign_in("new", CHOSEN).status_code == 302
    assert join(link, "second").status_code == 404
    [*_, event] = acme.events(action="person.add")
    assert (event.actor_name, event.detail["after"]["name"], event.detail["after"]["role"]) == ("ada", "new", "auditor")


def test_an_invitation_expires(admin):
    link = invitation(admin)
    Invitation.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert join(link, "late").status_code == 404


def test_an_admin_cannot_take_over_an_account_from_elsewhere(acme, globex, admin, operator):
    outsider = Visitor.of(globex, "greta", "admin")
    link = invitation(admin)
    for name in ("greta", "GRETA", "operator"):
        assert join(link, name).status_code == 400
    assert outsider.client.post(link).status_code == 302  # she accepts it herself
    admin.submit(f"people/{membership(outsider, acme)}/remove/")
    assert join(invitation(admin), "greta").status_code == 400
    assert sign_in("greta", PASSWORD).status_code == 302
    assert (outsider.get("").status_code, outsider.get("/admin/t/acme/").status_code) == (200, 404)


@pytest.mark.parametrize(("page", "form"), [("remove", {}), ("change", {"role": "auditor"})])
def test_a_former_admin_cannot_return_by_their_own_link(acme, admin, page, form):
    leaver = Visitor.of(acme, "leaver", "admin")
    link = invitation(leaver, "admin")
    admin.submit(f"people/{membership(leaver, acme)}/{page}/", previewed=True, **form)
    assert join(link, "returner").status_code == 404
    assert leaver.get("tokens/new/").status_code in (302, 403)
    assert User.objects.filter(username="leaver").exists() == (page == "change")


def test_an_admin_keeps_their_own_role(acme, admin):
    assert "your own role" in text_of(admin.post(f"people/{membership(admin, acme)}/remove/"))
    assert admin.get("tokens/new/").status_code == 200


def test_changing_ones_password_ends_other_sign_ins(acme, admin):
    elsewhere = Visitor(admin.person, "acme")
    admin.submit("/admin/account/", old_password=PASSWORD, new_password1=CHOSEN, new_password2=CHOSEN)
    assert (admin.get("").status_code, elsewhere.get("").status_code) == (200, 302)


def test_the_command_creates_a_person_and_never_changes_a_password(acme, globex, monkeypatch):
    def add(tenant, password):
        monkeypatch.setenv("SGM_PASSWORD", password)
        call_command("person", "add", "pat", "--tenant", tenant, "--role", "admin", stdout=io.StringIO())

    with pytest.raises(CommandError, match="too short"):
        add("acme", "short")
    add("acme", PASSWORD)
    add("globex", CHOSEN)
    assert Membership.objects.filter(person__username="pat", role="admin").count() == 2
    assert sign_in("pat", PASSWORD).status_code == 302
