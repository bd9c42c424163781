"""A preview tells all that its reader may know and no more, and cannot be used to hold a change up."""

import re

import pytest
from django.core.management import call_command

from memories.actions.health.report import HealthQuery, read_health
from orgtree.people import actions as people
from orgtree.people.connections import connect
from sgm_site.console import stale
from tests.memories.actions.health.facts import conflict
from tests.sgm_site.console.scene import Scene
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.test_every_form import effects_on
from tests.sgm_site.console.visitors import text_of, words_of

OUTSIDERS = "agents outside your team"


@pytest.fixture
def scene(acme):
    return Scene(acme)


def missed(scene, acme, agent, **fields):
    scene.patch("/settings", keep_missed_queries=True)
    agent.recall("where is the brand guide", **fields)
    return f"health/misses/{read_health(acme.control.caller, HealthQuery()).questions[0].id}/answer/"


def test_a_lead_cannot_learn_an_admins_grants_by_answering_there(scene, acme):
    scene.post("/grants", namespace="merger:secret", node="team:sales", access="read")
    path = missed(scene, acme, scene.agent("closer-bot", "closer"))

    pages = [Tab.of(scene.lead, path).send(content="x", place=it) for it in ("merger:secret", "merger:nope")]

    assert [(page.status_code, "answer in merger" in words_of(page)) for page in pages] == [(400, False)] * 2


def test_a_sweeps_missed_query_is_answered_in_its_askers_workspace(scene, acme):
    path = missed(scene, acme, acme.agent("seo", cross_scope=True), cross_scope=True)

    assert "Written to workspace:seo" in words_of(Tab.of(scene.admin, path).send(content="In the wiki"))


def test_a_lead_is_told_that_outsiders_gain_or_lose_but_not_who(scene):
    scene.post("/grants", namespace="team:sales", node="team:growth", access="write")
    note = scene.agent("closer-bot", "closer").commit("private")["id"]

    for page in (
        Tab.of(scene.lead, f"memories/{note}/move/").send(namespace="team:sales"),
        Tab.of(scene.lead, "namespaces/review/", namespace="team:sales").send(review="on"),
        Tab.of(scene.lead, "namespaces/expiry/", namespace="team:sales").send(expires_at="2999-01-01"),
    ):
        assert (OUTSIDERS in str(effects_on(page)), "growth" in words_of(page)) == (True, False)


def test_new_tokens_stop_an_ending_only_once(scene, acme):
    rule, membership = acme.control.commit("leaked text")["id"], scene.membership
    member = people.enter(scene.member.person, "acme")[1]
    for path in (f"memories/{rule}/erase/", f"people/{membership}/remove/", "tree/team:growth/archive/"):
        tab, statuses = Tab.of(scene.admin, path), []
        for _ in range(2):
            if "remove" in path:
                connect(member, "workspace:seo", "client", read_only=False)
            else:
                acme.agent("seo")
            statuses.append((page := tab.send()).status_code)
            tab = page.status_code == 409 and Tab(scene.admin.client, page)
        assert statuses == [409, 200], path


def test_a_change_of_user_is_stale_once_the_new_name_holds_memories(scene, acme):
    bobs = acme.agent("seo", user="bob")
    tab = Tab.of(scene.admin, f"people/{scene.membership}/change/").then(user="bob")
    assert "(workspace:seo) gains the memories under “dana”" in str(effects_on(tab.response))

    bobs.commit("Bob's diagnosis")

    assert tab.send().status_code == 409


def test_the_command_can_leave_a_mistaken_names_memories(scene):
    assert scene.note
    name = scene.member.person.username

    call_command("person", "add", name, "--tenant=acme", "--role=auditor", "--user=mia", "--leave-memories")

    assert [len(scene.bot.context(user=user).contents()) for user in ("dana", "mia")] == [1, 0]


def test_a_link_to_health_cannot_add_a_memory_to_its_forms(scene):
    conflict(scene.bot, scene.bot)
    third = scene.bot.commit("Lunch is at noon")["id"]

    page = text_of(scene.admin.page("health/", memory=third, days=9))
    [action, *_] = re.findall(r'action="([^"]*keep-one[^"]*)"', page)

    assert (third in action, "days=9" in action) == (False, True)


def test_a_long_list_travels_short_and_a_change_to_it_is_still_told():
    names = [f"agent {number}" for number in range(10_000)]
    packed = stale.pack({"Who": names})

    assert len(packed) < 200
    assert [len(stale.compare(packed, {"Who": now})) for now in (names[::-1], ["other", *names[1:]])] == [0, 1]


def test_a_drifting_fact_is_told_once_whether_it_comes_changes_or_goes():
    opened = {"Name": "bot", "Changes": stale.Drifting(1), "Goes": stale.Drifting(1)}
    later = {"Name": "bot", "Changes": stale.Drifting(2), "Comes": stale.Drifting(1)}

    told = stale.compare(stale.pack(opened), later)

    assert [change.name for change in told] == ["Changes", "Goes", "Comes"]
    assert [change.name for change in stale.compare(stale.pack(later, told), opened | {"Name": "rogue"})] == ["Name"]
