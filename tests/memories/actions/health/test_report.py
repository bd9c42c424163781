"""What `GET /insights` finds, and for whom."""

import pytest

from memories.actions.health import report
from orgtree.tree.lookup import all_nodes
from tests.cast import FORBIDDEN, embed_all, faulty_fields
from tests.memories.actions.health.facts import FACT, NEW, OLD, conflict, conflicts, copies, insights


def test_a_conflict_shows_at_its_node_and_above_and_nowhere_else(acme, globex):
    conflict(seo := acme.agent("seo"), seo)

    for namespace in ("workspace:seo", "team:growth", "org:acme"):
        assert conflicts(acme.auditor, namespace=namespace) == [(OLD, NEW)]
    for namespace in ("workspace:lead", "team:sales", "incident:7"):
        assert conflicts(acme.auditor, namespace=namespace) == []
    assert conflicts(globex.control) == conflicts(globex.control, namespace="workspace:seo") == []


@pytest.mark.parametrize(("scope", "namespace"), [("TEAM", "team:growth"), ("GLOBAL", "org:acme")])
def test_a_conflict_between_levels_shows_at_both_ends(acme, scope, namespace):
    conflict(acme.control if scope == "GLOBAL" else acme.agent("lead"), acme.agent("seo"), scope)

    assert conflicts(acme.control, namespace=namespace) == [(OLD, NEW)]
    assert conflicts(acme.control, namespace="workspace:seo") == [(OLD, NEW)]


def test_two_workspaces_may_each_have_their_own_value(acme):
    conflict(acme.agent("lead"), acme.agent("seo"))

    assert conflicts(acme.control) == []


@pytest.mark.parametrize("end", ["supersede", "retract", "erase", "expire"])
def test_a_conflict_goes_when_an_end_does(acme, expire, end):
    old, _ = conflict(seo := acme.agent("seo"), seo)
    {
        "supersede": lambda: seo.commit("The printer jams.", supersedes=str(old)),
        "retract": lambda: seo.retract({"id": old}),
        "erase": lambda: seo.ok("DELETE", f"/memories/{old}"),
        "expire": lambda: expire({"id": old}),
    }[end]()

    found = insights(acme.control)
    assert found["conflicts"] == []
    assert end == "expire" or found["counts"]["conflicts"] == 0  # the sweep takes an expired one from the count


def test_a_conflict_returns_with_a_restored_end(acme):
    old, _ = conflict(seo := acme.agent("seo"), seo)
    rogue = acme.agent("seo")
    rogue.retract({"id": old})
    acme.control.ok("POST", "/erase", {"token": rogue.token_id, "cross_scope": True})

    assert conflicts(acme.control) == [(OLD, NEW)]


def test_the_same_fact_in_sibling_workspaces_is_offered_to_their_team(acme):
    made = copies(acme.agent("seo"), acme.agent("lead"), acme.agent("closer"))

    [group] = insights(acme.control)["duplicates"]
    assert ({memory["id"] for memory in group["memories"]}, group["promote_to"]) == (
        set(map(str, made[:2])),
        "team:growth",
    )


def test_no_agent_learns_of_its_siblings_copy(acme):
    _, own = copies(acme.agent("lead"), seo := acme.agent("seo"))

    [result] = seo.recall(FACT)["results"]
    assert (result["id"], result["possibly_outdated_by"]) == (str(own), None)


def test_a_users_memories_are_never_offered(acme):
    copies(acme.agent("seo"), acme.agent("lead"), scope={"user": "alice"})
    acme.agent("seo").commit(FACT, scope={"user": "bob"})
    acme.agent("seo").commit(FACT)
    embed_all()

    assert insights(acme.control)["duplicates"] == []


def test_a_lead_sees_its_subtree_alone(acme):
    conflict(closer := acme.agent("closer"), closer)
    copies(acme.agent("seo"), acme.agent("lead"))
    closer.recall("apple trees")
    lead = acme.token("lead", "team:growth")

    found = insights(lead)
    assert (found["conflicts"], found["misses"], found["counts"]["conflicts"]) == ([], [], 0)
    assert [memory["content"] for memory in found["unused"]] == [FACT, FACT]
    assert report.conflicts_by_node(lead.caller) == {}
    for namespace in ("team:sales", "team:nobody", "org:acme"):
        assert lead.request("GET", f"/insights?namespace={namespace}").content == FORBIDDEN


def test_a_request_pinned_to_a_user_sees_no_other_users_findings(acme):
    conflict(bob := acme.agent("seo").context(user="bob"), bob)
    bob.recall("apple trees")

    found = insights(acme.auditor.context(user="alice"))
    assert [found[part] for part in report.PARTS] == [[], [], [], []]
    assert set(found["counts"].values()) == {0}


def test_each_node_counts_the_conflicts_at_or_below_it_once(acme):
    conflict(acme.agent("lead"), acme.agent("seo"), "TEAM")

    counts = report.conflicts_by_node(acme.control.caller)
    by_address = {node.address: counts[node.id] for node in all_nodes(acme.tenant.pk) if counts[node.id]}
    assert by_address == {"org:acme": 1, "team:growth": 1, "workspace:seo": 1}


def test_the_event_names_every_memory_that_was_shown(acme):
    shown = conflict(seo := acme.agent("seo"), seo)
    insights(acme.auditor)

    [event] = acme.events(action="insights")
    assert set(event.memory_ids) == set(shown)


@pytest.mark.parametrize("query", ["days=0", "limit=101", "namespace=", "cursor=x", "offset=-1"])
def test_a_bad_parameter_is_named(acme, query):
    assert faulty_fields(acme.control.request("GET", f"/insights?{query}")) == [query.partition("=")[0]]


def test_a_link_that_a_race_left_open_is_not_counted(acme, superuser_sql):
    old, _ = conflict(seo := acme.agent("seo"), seo)
    seo.retract({"id": old})
    superuser_sql.execute("UPDATE memory_plugin.link SET is_open = true")

    assert insights(acme.control)["counts"]["conflicts"] == 0
