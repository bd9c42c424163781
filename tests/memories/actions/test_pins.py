"""Pinned memories, and the listings that they lead."""

import base64

import pytest

from memories.actions.amend import pin
from memories.actions.drafts import Draft
from memories.places import Place
from memories.storage.writing import fingerprint
from orgtree.errors import Conflict, Forbidden


def pages(api, **fields):
    contents, cursor = [], None
    while True:
        page = api.recall(cursor=cursor, **fields)
        contents += [memory["content"] for memory in page["results"]]
        if not (cursor := page["next"]):
            return contents


def test_only_a_pin_changes_a_fingerprint():
    place = Place("workspace:seo")
    unpinned = fingerprint(place, "x", [], {}, None, None, None)

    assert Draft("x").fingerprint(place) == unpinned != Draft("x", pinned=True).fingerprint(place)


@pytest.mark.parametrize("limit", [1, 2, 3, 4, 10])
def test_pinned_memories_lead_and_paging_gives_each_once(acme, limit):
    seo = acme.agent("seo")
    batch = [{"content": f"{n}", "pinned": n % 2 == 0, "scope": "TEAM" if n < 3 else "LOCAL"} for n in range(6)]
    stored = seo.ok("POST", "/commit/batch", {"memories": batch})["memories"]

    assert [memory["pinned"] for memory in stored] == [True, False] * 3
    assert pages(seo, limit=limit) == list("420531")


def test_a_cursor_of_a_time_and_an_id_goes_on_among_the_unpinned(acme):
    seo = acme.agent("seo")
    seo.commit("Pinned", pinned=True)
    _, newer = seo.commit_all(["Older", "Newer"])

    cursor = base64.urlsafe_b64encode(f"{newer['occurred_at']} {newer['id']}".encode()).decode()

    assert seo.contents(cursor=cursor) == ["Older"]


def test_a_listing_inherits_only_the_pinned_facts_of_the_organization(acme):
    seo = acme.agent("seo")
    acme.control.commit("Rule", pinned=True, tags=["visas"])
    acme.control.commit("Fact", tags=["visas"])
    acme.control.commit("Alice's rule", pinned=True, namespace="org:acme", scope={"user": "alice"})
    acme.control.commit("Project rule", pinned=True, namespace="org:acme", scope={"project": "api"})
    acme.control.commit("Sales rule", pinned=True, namespace="team:sales")
    seo.commit("Note", tags=["visas"])

    assert pages(seo, limit=1) == ["Project rule", "Rule", "Note"]
    assert seo.contents(tags=["visas"]) == seo.context(project="site").contents() == ["Rule", "Note"]
    assert seo.contents(scope="LOCAL") == acme.agent("seo", inherit=False).contents() == ["Note"]
    assert seo.context(user="alice").contents() == ["Project rule", "Alice's rule", "Rule", "Note"]


def test_a_pinned_fact_is_listed_again_once_its_replacement_expires(acme, expire):
    rule = acme.control.commit("Rule", pinned=True)
    expire(acme.token("control", "org:acme").commit("For now", supersedes=rule["id"], expires_at="2999-01-01"))

    assert acme.agent("seo").contents() == ["Rule"]


def test_control_changes_a_pin_in_place(acme):
    seo = acme.agent("seo")
    older, _ = seo.commit_all(["Older", "Newer"])
    uuid = acme.events(action="commit")[0].memory_ids[0]

    assert pin(acme.admin, uuid, True).pinned
    assert seo.contents() == ["Older", "Newer"]
    assert seo.commit("Older")["id"] == older["id"]
    [event] = acme.events(action="pin")
    assert (event.lasting, event.memory_ids, event.detail["after"]) == (True, [uuid], {"pinned": True})
    for other in (seo, acme.auditor):
        with pytest.raises(Forbidden):
            pin(other.caller, uuid, False)
    pin(acme.admin, uuid, False)
    assert seo.contents() == ["Newer", "Older"]
    seo.retract(older)
    with pytest.raises(Conflict, match="retracted"):
        pin(acme.admin, uuid, True)
