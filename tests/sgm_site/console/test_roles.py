"""Leads and members in the console, and the clients that people connect."""

import re
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
from django.core.management import CommandError, call_command

from orgtree.errors import Forbidden, Unauthenticated
from orgtree.models import Membership
from orgtree.people import actions as people
from orgtree.people.connections import connect, workspaces_to_connect
from orgtree.tokens.authentication import authenticate_connection
from orgtree.tree.nodes import change_node, create_node, delete_node
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser, shown_once, text_of, words_of


@pytest.fixture
def lead(acme):
    return Visitor.of(acme, "lena", "lead", ["team:growth"])


@pytest.fixture
def member(acme):
    return Visitor.of(acme, "mo", "member", ["workspace:seo"], "mo@acme")


def caller_of(visitor):
    return people.enter(visitor.person, visitor.tenant)[1]


def works(token):
    try:
        return bool(authenticate_connection(token.tenant_id, token.id))
    except Unauthenticated:
        return False


def change(admin, visitor, **form):
    admin.submit(f"people/{Membership.objects.get(person=visitor.person).id}/change/", previewed=True, **form)


@pytest.mark.parametrize("who", ["lead", "member"])
def test_every_link_that_a_role_is_shown_opens(acme, request, who):
    visitor = request.getfixturevalue(who)
    acme.agent("seo").commit("A note.", scope={"user": "mo@acme"})
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    acme.agent("seo").commit("Better.", supersedes=acme.control.commit("A rule.", namespace="team:growth")["id"])
    connect(caller_of(visitor), "workspace:seo", "Editor", False)
    seen, waiting = set(), ["/admin/"]
    while waiting:
        response = visitor.client.get(url := waiting.pop(), follow=True)
        assert response.status_code == 200, url
        for link in re.findall(r'href="(/admin/t/[^"?#]*)', text_of(response)):
            if (kind := re.sub("[0-9a-f-]{36}", "", link)) not in seen:
                seen.add(kind)
                waiting.append(link)
    assert len(seen) > (25 if who == "lead" else 4)


def test_the_queue_shows_what_each_would_replace(acme, lead):
    lead.submit("namespaces/review/", namespace="team:growth", review="on", previewed=True)
    old, seo = acme.control.commit("Ship on Mondays.", namespace="team:growth", key="day"), acme.agent("seo")
    proposal = seo.commit("Ship on Fridays.", scope="TEAM", key="day")

    assert re.search(
        "Correction .* Now Ship on Mondays. .* Proposed Ship on Fridays.", words_of(lead.page("proposals/"))
    )

    new = acme.control.commit("Ship on Tuesdays.", namespace="team:growth", key="day")
    stale = lead.post(f"proposals/{proposal['id']}/approve/", replaces=old["id"])
    assert (stale.status_code, "Now Ship on Tuesdays." in words_of(stale)) == (400, True)
    assert "No proposals wait" in words_of(lead.submit(f"proposals/{proposal['id']}/approve/", replaces=new["id"]))
    assert seo.contents() == ["Ship on Fridays."]


def test_a_leads_overview_counts_its_subtree_alone(acme, lead):
    acme.agent("seo").commit("Ours.")
    acme.agent("closer").commit_all(["Theirs.", "Theirs too."])
    acme.agent("closer").recall("anything")

    context = lead.page("").context

    assert (context["total"], [chart["total"] for chart in context["charts"]]) == (1, [1, 0, 0])


def test_a_member_sees_and_erases_only_their_own(acme, member):
    for workspace, user in (("seo", "mo@acme"), ("closer", "mo@acme"), ("seo", "mo"), ("seo", "")):
        acme.agent(workspace).commit(f"{workspace} for {user or 'all'}", scope={"user": user} if user else None)

    assert [hit.record.content for hit in member.page("my/memories/").context["hits"]] == [
        "closer for mo@acme",
        "seo for mo@acme",
    ]
    assert "Erased 2" in words_of(member.submit("my/memories/erase/", confirm="acme"))
    assert sorted(acme.control.contents(cross_scope=True)) == ["seo for all", "seo for mo"]


def test_a_name_chosen_at_joining_gives_nobodys_memories(acme, admin):
    acme.agent("seo").commit("Alice's.", scope={"user": "alice"})
    invited = admin.submit("people/invite/", name="a colleague", role="member", workspaces=["workspace:seo"])

    form = {"username": "alice", "password1": PASSWORD, "password2": PASSWORD}
    (joined := browser()).post(urlsplit(shown_once(invited, "link")).path, form)

    assert joined.get("/admin/t/acme/my/memories/").context["hits"] == []


def test_each_role_connects_its_own_workspaces(acme, admin, auditor, lead, member):
    offered = [[node.slug for node in workspaces_to_connect(caller_of(it))] for it in (admin, auditor, lead, member)]

    assert offered == [["closer", "lead", "seo", "solo", "writer"], [], ["lead", "seo", "writer"], ["seo"]]
    with pytest.raises(Forbidden):
        connect(caller_of(member), "workspace:closer", "Editor", False)


ENDINGS = {
    "another workspace": {"role": "member", "workspaces": ["workspace:solo"], "user": "mo@acme"},
    "another name": {"role": "member", "workspaces": ["workspace:seo"], "user": "someone"},
    "auditor": {"role": "auditor", "user": "mo@acme"},
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_client_ends_with_the_right_behind_it(admin, member, ending):
    token = connect(caller_of(member), "workspace:seo", "Editor", False)
    change(admin, member, role="lead", team="team:growth", user="mo@acme")
    assert (works(token), token.user) == (True, "mo@acme")

    change(admin, member, **ENDINGS[ending])

    assert not works(token)


def test_a_leads_client_ends_when_its_workspace_moves_away(acme, lead):
    kept, lost = (connect(caller_of(lead), f"workspace:{slug}", "Editor", False) for slug in ("seo", "writer"))

    change_node(acme.admin, "team:content", parent="team:sales")

    assert (works(kept), works(lost)) == (True, False)


def test_a_client_is_disconnected_by_its_person_and_never_rotated(acme, lead, member):
    token = connect(caller_of(member), "workspace:seo", "Editor", False)

    assert acme.control.request("POST", f"/tokens/{token.id}/rotate").status_code == 409
    assert lead.post(f"my/clients/{token.id}/disconnect/").status_code == 404
    member.submit(f"my/clients/{token.id}/disconnect/")
    assert not works(token)


def test_a_leads_role_stops_and_goes_with_its_team(acme):
    create_node(acme.admin, "team", "labs")
    lead = Visitor.of(acme, "lena", "lead", ["team:labs"])
    change_node(acme.admin, "team:labs", archived=True)
    assert lead.get("").status_code == 403

    delete_node(acme.admin, "team:labs")

    assert not Membership.objects.exists()


def test_readers_name_only_the_people_who_could_read(acme, admin, lead, member):
    notes = [
        acme.agent(slug).commit("x", scope={"user": user}) for slug, user in (("seo", "al"), ("closer", "mo@acme"))
    ]
    then = datetime.now(UTC).replace(tzinfo=None).isoformat()
    change(admin, lead, role="lead", team="team:sales")

    def roles(note, query=""):
        return sorted(it["role"] for it in acme.auditor.ok("GET", f"/memories/{note['id']}/readers{query}")["people"])

    assert [roles(note, f"?at={then}") for note in notes] == [["admin", "lead"], ["admin", "member"]]
    assert [roles(note) for note in notes] == [["admin"], ["admin", "lead", "member"]]


def test_the_command_takes_the_nodes_of_a_role(acme, monkeypatch, capsys):
    monkeypatch.setenv("SGM_PASSWORD", PASSWORD)
    with pytest.raises(CommandError, match="one team"):
        call_command("person", "add", "lena", "--tenant", "acme", "--role", "lead")

    call_command("person", "add", "lena", "--tenant", "acme", "--role", "lead", "--home", "team:growth")

    assert "lena is a lead of acme" in capsys.readouterr().out
