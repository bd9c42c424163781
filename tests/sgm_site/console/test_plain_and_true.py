"""What previews tell leads and of leads, what the token search finds, and how errors are worded."""

import pytest

from orgtree.errors import RateLimited
from orgtree.tree.grants import create_grant
from orgtree.tree.nodes import change_node
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import Visitor, text_of, words_of


def effects(response):
    return [(effect.who, effect.verb, effect.what.split(",")[0]) for effect in response.context["effects"]]


def test_a_move_names_just_the_leads_who_then_gain_and_lose_its_notes(acme, admin):
    note = acme.agent("writer").commit("A private note")
    leads = {team: acme.token("lead", f"team:{team}") for team in ("growth", "content", "sales")}
    names = {team: f"{lead.caller.actor.name} (team:{team})" for team, lead in leads.items()}
    Visitor.of(acme, "sam", "lead", ["team:sales"])

    tab = Tab.of(admin, "tree/team:content/move/", parent="team:sales")

    assert {verb: who for who, verb, what in effects(tab.response) if what.startswith("control")} == {
        "gains": [names["sales"], "sam (lead of team:sales)"],
        "loses": [names["growth"]],
    }
    tab.send()
    reading = {
        team for team, lead in leads.items() if lead.request("GET", f"/memories/{note['id']}").status_code == 200
    }
    assert reading == {"content", "sales"}


def test_a_lead_is_told_that_an_admins_grants_are_affected_but_not_which(acme):
    lena = Visitor.of(acme, "lena", "lead", ["team:growth"])
    Visitor.of(acme, "quentin", "lead", ["team:content"])
    pages = [("tree/workspace:seo/move/", {"parent": "team:content"}), ("tree/workspace:seo/delete/", {})]
    assert not any("admin" in words_of(lena.page(path, **query)) for path, query in pages)
    create_grant(acme.admin, "incident:payroll", "team:content", "read")
    create_grant(acme.admin, "team:sales", "workspace:seo", "read")

    move, delete = (lena.page(path, **query) for path, query in pages)

    assert "workspace:seo gains access outside your team, by an admin's grants" in words_of(move)
    assert "the lead of team:content gains control of workspace:seo" in words_of(move)
    assert "1 grant to it or on it, including 1 that an admin gave" in words_of(delete)
    assert not any(word in text_of(page) for page in (move, delete) for word in ("payroll", "team:sales", "quentin"))


def test_a_grants_preview_leaves_out_whoever_has_the_access_anyway(acme, admin):
    create_grant(acme.admin, "org:acme", "team:content", "read")
    preview = Tab.of(admin, "grants/new/").then(node="team:growth", namespace="org:acme").response
    assert effects(preview) == [(["workspace:lead", "workspace:seo"], "gains", "read on org:acme")]


def test_token_search_finds_display_names_and_teams(acme, admin):
    change_node(acme.admin, "workspace:writer", name="Copy Desk")
    change_node(acme.admin, "team:growth", name="Demand Generation")
    for workspace in ("seo", "writer", "closer"):
        acme.agent(workspace)
    for search, found in [
        ("copy desk", ["writer"]),
        ("Demand", ["seo", "writer"]),
        ("team:content", ["writer"]),
        ("growth", ["seo", "writer"]),
        ("workspace:seo", ["seo"]),
        ("team:seo", []),
    ]:
        tokens = admin.submit("tokens/", search=search).context["tokens"]
        assert sorted(token.home.slug for token in tokens) == found, search


def test_a_lead_cannot_search_by_a_team_above_its_own(acme):
    acme.agent("writer")
    assert not Visitor.of(acme, "lena", "lead", ["team:content"]).submit("tokens/", search="growth").context["tokens"]


def test_a_nodes_page_says_whether_it_is_under_review(acme, auditor):
    assert "Review Off" in words_of(auditor.page("tree/team:growth/"))
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    assert "Agents' writes wait for review" in words_of(auditor.page("tree/team:growth/"))


def test_errors_name_no_field_of_the_api(acme, operator):
    agent, token = acme.agent("seo"), {"name": "bot", "role": "agent", "home": "workspace:seo"}
    note = agent.commit("A note")["id"]
    agent.commit("Newer", supersedes=note)
    operator.submit("tokens/new/", **token)
    for path, typed, problem in [
        ("tokens/new/", token | {"expires_at": "2999-01-01"}, "already exists, with another “Expires”."),
        (f"memories/{note}/correct/", {"content": "Newest"}, "That memory has already been replaced."),
        ("/admin/tenants/new/", {"slug": "acme"}, "The tenant acme already exists."),
    ]:
        errors = operator.post(path, **typed).context["form"].errors
        [said] = [error for listed in errors.values() for error in listed]
        assert said.endswith(problem) and ": " not in said and "_" not in said


@pytest.mark.pure
@pytest.mark.parametrize(("seconds", "words"), [(1, "1 second"), (40, "40 seconds"), (898, "15 minutes")])
def test_a_wait_is_given_in_words(seconds, words):
    refusal = RateLimited("Too many", seconds)
    assert (refusal.message, refusal.headers["Retry-After"]) == (f"Too many; try again in {words}", str(seconds))
