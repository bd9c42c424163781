"""What the trail and the pages about people say is so."""

import html
import re

import pytest
from django.contrib.auth.models import User

from orgtree.people import actions as people
from orgtree.tenants.actions import set_suspended
from orgtree.trail.sealing import seal_all
from tests.cast import TESTER
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser, text_of, words_of


def actions_about(acme, memory, query=""):
    return [event["action"] for event in acme.auditor.ok("GET", f"/audit?memory={memory['id']}{query}")["results"]][
        ::-1
    ]


def membership(acme, name):
    return next(member.id for member in people.list_people(acme.admin)[0] if member.person.username == name)


def invitation_by(admin, name="Bea"):
    return re.search(r"/admin/join/[^\s<\"]+", text_of(admin.submit("people/invite/", name=name, role="auditor")))[0]


def test_every_event_about_a_memory_names_it(acme, auditor):
    rule, seo = acme.control.commit("Rule"), acme.agent("seo")
    path = f"/memories/{rule['id']}"
    seo.request("POST", "/commit", {"content": "Mine", "supersedes": rule["id"]})
    for verb, body in (("retract", {}), ("move", {"scope": "TEAM"}), ("renew", {"expires_at": "2200-01-01"})):
        seo.request("POST", f"{path}/{verb}", body)
    seo.request("DELETE", path)
    auditor.post(f"memories/{rule['id']}/pin/")
    other = acme.token("control", "org:acme")
    other.commit("Corrected", supersedes=rule["id"])
    acme.control.ok("POST", "/erase", {"token": other.token_id})

    assert actions_about(acme, rule, "&outcome=denied") == ["commit", "retract", "move", "renew", "erase", "pin"]
    assert actions_about(acme, rule, "&outcome=allowed") == ["commit", "commit", "erase"]


def test_a_memorys_page_has_the_readers_of_every_version(acme, admin):
    first, seo, lead = acme.control.commit("Old"), acme.agent("seo"), acme.agent("lead")
    seo.read(first)
    second = acme.control.commit("New", supersedes=first["id"])
    lead.read(second)

    page = admin.page(f"memories/{second['id']}/")

    assert f"{seo.caller.actor.name} token 1 of 2 1" in words_of(page)
    assert f"{lead.caller.actor.name} token 2 of 2 (this one) 1" in words_of(page)
    assert f"?memory={first['id']}" in text_of(page)


def test_a_person_is_followed_by_id_and_named_in_rows_about_them(acme, admin):
    Visitor.of(acme, "bea", "admin").submit("memories/new/", namespace="org:acme", content="By the first Bea")
    assert "their account is deleted" in words_of(admin.submit(f"people/{membership(acme, 'bea')}/remove/"))
    second = Visitor.of(acme, "bea", "auditor")
    second.post("memories/new/")
    links = re.findall(r'href="([^"]*actor=[^"]*)"', text_of(admin.page("people/")))

    events = admin.client.get(html.unescape(links[1])).context["events"]

    assert [(event.actor_id, event.outcome) for event in events] == [(str(second.person.pk), "denied")]
    assert "person.remove org:acme bea (admin)" in re.sub(r"org: ", "org:", words_of(admin.page("audit/")))


def test_a_broken_trail_is_marked_until_a_check_passes(acme, admin, superuser_sql):
    acme.agent("seo").commit("Note")
    seal_all(acme.tenant.pk)
    [event] = acme.events(action="commit")

    def verify_with(name):
        with superuser_sql.transaction():
            superuser_sql.execute("SET LOCAL session_replication_role = replica")
            superuser_sql.execute("UPDATE orgtree_event SET actor_name = %s WHERE id = %s", [name, event.id])
        admin.submit("audit/verify/")

    verify_with("someone else")
    listing = words_of(admin.page("audit/"))
    assert "audit.verify failed" in listing and "commit altered" in listing
    assert "altered" in words_of(admin.page(f"audit/{event.id}/"))
    assert "found the audit trail broken" in words_of(admin.page(""))
    verify_with(event.actor_name)
    assert "broken" not in words_of(admin.page(""))


@pytest.mark.parametrize(("cap", "status"), [("max_memories", 409), ("max_pending", 429)])
def test_a_refusal_at_a_cap_leaves_an_event_and_a_warning(acme, admin, superuser_sql, cap, status):
    seo = acme.agent("seo")
    seo.commit("One")
    assert "cap" not in words_of(admin.page(""))
    superuser_sql.execute(f"UPDATE orgtree_tenant SET {cap} = 1")

    assert seo.request("POST", "/commit", {"content": "Two"}).status_code == status

    [denial] = acme.events(outcome="denied")
    assert denial.action == "commit" and f"because {denial.reason}" in words_of(admin.page(""))


def test_a_new_password_lifts_a_lock_out(admin):
    def sign_in(password):
        return browser().post("/admin/login/", {"username": "ada", "password": password}).status_code

    for _ in range(5):
        sign_in("wrong")
    admin.person.save()
    assert sign_in(PASSWORD) == 429

    admin.person.set_password("another long password")
    admin.person.save()

    assert sign_in("another long password") == 302


def test_an_operator_needs_no_invitation_and_does_not_spend_it(acme, admin, operator):
    link = invitation_by(admin)

    assert "need no invitation" in text_of(operator.page(link))
    assert operator.post(link).status_code == 409
    assert browser().get(link).status_code == 200
    people.give_role(acme.admin, operator.person, "auditor")
    assert "keep full control" in words_of(admin.submit(f"people/{membership(acme, 'operator')}/remove/"))
    assert User.objects.filter(username="operator").exists()


def test_an_invitation_says_what_became_of_it(acme, admin):
    link = invitation_by(admin)
    [invitation] = people.list_people(acme.admin)[1]

    set_suspended(TESTER, acme.tenant, True)
    assert "suspended" in text_of(browser().get(link))
    set_suspended(TESTER, acme.tenant, False)

    assert browser().get(link).status_code == 200
    assert "Bea" in words_of(admin.page(f"people/invitations/{invitation.id}/withdraw/"))
    assert "invitation for Bea" in words_of(admin.submit(f"people/invitations/{invitation.id}/withdraw/"))
