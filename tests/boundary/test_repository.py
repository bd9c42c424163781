"""The header SGM-Repository: one project in every namespace, with the notes that have none."""

import itertools
import json

import pytest

from tests.cast import FORBIDDEN, faulty_fields

NAMESPACES = ("workspace:seo", "team:growth", "org:acme")
PATHS = ({}, {"session": "s"}, {"project": "shop"}, {"project": "shop", "session": "s"}, {"project": "blog"})
RECALLS = [
    ({}, NAMESPACES),
    ({"inherit": False}, NAMESPACES[:1]),
    ({"scope": "LOCAL"}, NAMESPACES[:1]),
    ({"scope": "TEAM"}, NAMESPACES[1:2]),
    ({"scope": "TEAM", "inherit": True}, NAMESPACES[1:]),
    ({"namespace": "team:growth"}, NAMESPACES[1:2]),
    ({"cross_scope": True}, NAMESPACES),
]


@pytest.fixture
def shop(acme):
    return acme.agent("seo", cross_scope=True).context(repository="shop")


@pytest.fixture
def tool(mcp):
    def commit(api, **arguments):
        result = mcp(api, "commit_memory", **arguments)
        return result["content"][0]["text"] if result.get("isError") else result["structuredContent"]

    return commit


def at(memory):
    return memory["namespace"], memory["scope"].get("project")


def test_a_recall_covers_the_project_and_what_has_none(acme, shop, mcp):
    for namespace, path in itertools.product(NAMESPACES, PATHS):
        acme.control.commit(
            json.dumps(["note", namespace, path]), namespace=namespace, scope=path, key="k", pinned=True
        )

    def found(api, **fields):
        return sorted(api.contents(limit=100, **fields))

    def notes(namespaces, paths):
        return sorted(json.dumps(["note", *place]) for place in itertools.product(namespaces, paths))

    for fields, namespaces in RECALLS:
        assert found(shop, **fields) == found(shop, query="note", **fields) == notes(namespaces, PATHS[:4]), fields
        assert found(shop, exact=True, **fields) == notes(namespaces, PATHS[:4:2]), fields
    assert [at(it) for it in shop.recall(key="k", scope="TEAM")["results"]] == [
        ("team:growth", "shop"),
        ("team:growth", None),
    ]
    assert found(shop, scope={"project": "blog"}) == notes(NAMESPACES[:1], PATHS[4:])
    assert found(shop, scope={"session": "s"}) == notes(NAMESPACES[:1], PATHS[1::2])
    for settings, namespaces in (({"inherit": False}, NAMESPACES[:1]), ({"project": "shop"}, NAMESPACES)):
        assert found(acme.agent("seo", **settings).context(repository="shop")) == notes(namespaces, PATHS[:4])
    by_session = mcp(shop, "recall_memory", session="s")["structuredContent"]["results"]
    assert sorted(it["content"] for it in by_session) == notes(NAMESPACES, PATHS[1::2])


def test_commits_and_moves_go_to_the_project_unless_they_are_for_all(acme, shop, tool):
    for fields, place in [
        ({}, ("workspace:seo", "shop")),
        ({"scope": "TEAM"}, ("team:growth", "shop")),
        ({"scope": "TEAM", "all_projects": False}, ("team:growth", "shop")),
        ({"scope": "TEAM", "project": "blog"}, ("team:growth", "blog")),
        ({"scope": "TEAM", "all_projects": True}, ("team:growth", None)),
        ({"all_projects": True}, ("workspace:seo", None)),
    ]:
        assert at(tool(shop, content=f"Saved with {fields}", **fields)) == place
        if "scope" in fields:
            assert at(tool(shop, moves=shop.commit(f"Moved with {fields}")["id"], **fields)) == place
    shared = shop.commit("Use tabs", scope="TEAM")
    assert at(shop.move(shared, all_projects=True)) == ("team:growth", None)
    assert at(shop.commit("Use spaces", scope="TEAM", all_projects=True)) == ("team:growth", None)
    assert at(acme.agent("seo").context(project="shop").commit("As before", scope="TEAM")) == ("team:growth", None)

    pinned = acme.agent("seo", project="shop")
    assert at(tool(pinned, content="Pinned", scope="TEAM", all_projects=True)) == ("team:growth", "shop")
    for named in ({"project": "shop"}, {"scope": {"project": "shop"}}):
        assert "all_projects: A project is named too" in tool(shop, content="Both", all_projects=True, **named)


@pytest.mark.parametrize("project", [None, "blog"])
def test_sharing_by_a_move_keeps_the_notes_project(project, acme, shop):
    note = acme.agent("seo").commit("Use tabs", scope={"project": project} if project else None)

    assert at(shop.move(note, scope="TEAM")) == ("team:growth", project)


@pytest.mark.parametrize("project", [None, "shop", "blog"])
def test_a_correction_or_retraction_keeps_its_place(project, acme, shop, tool):
    place = {"namespace": "team:growth", "scope": {"project": project} if project else {}}
    for number, fields in enumerate(({}, {"scope": "TEAM"}, {"namespace": "team:growth"})):
        old = acme.agent("lead").commit(f"Deploy on day {number}", **place)
        new = tool(shop, content="Deploy daily", supersedes=old["id"], **fields)
        assert at(new) == ("team:growth", project)
        assert "Versions share a place" in tool(shop, content="Never", supersedes=new["id"], scope="LOCAL")
        assert "at another place" in tool(shop, retracts=new["id"], scope="LOCAL")
        assert isinstance(tool(shop, content="Always", supersedes=old["id"], all_projects=True), str)
        assert tool(shop, retracts=new["id"], **fields)["retracted"]


def test_similar_memories_are_never_another_projects(acme, shop):
    ids = [acme.control.commit("Deploy on Tuesdays", namespace="team:growth", scope=path)["id"] for path in PATHS[::2]]
    hints = shop.commit("Deploy on Tuesdays", scope="TEAM", all_projects=True, similar=True)["similar"]
    assert {hint["id"] for hint in hints} == set(ids[:2])


def test_the_header_may_not_contradict(acme, shop, tool):
    assert at(shop.context(project="shop").commit("Agreed", scope="TEAM")) == ("team:growth", "shop")
    assert faulty_fields(shop.context(project="blog").request("POST", "/recall", {})) == ["SGM-Repository"]
    assert faulty_fields(shop.context(repository=" ").request("POST", "/recall", {})) == ["SGM-Repository"]
    assert "SGM-Repository" in tool(shop.context(project="blog"), content="Torn")

    pinned = acme.agent("seo", project="blog").context(repository="shop")
    assert pinned.request("POST", "/recall", {}).content == FORBIDDEN
    assert tool(pinned, content="Elsewhere") == "not permitted"


def test_an_erasure_keeps_to_the_project_and_a_survey_does_not(acme, shop):
    for path in PATHS[::2]:
        shop.commit(f"In {path}", namespace="team:growth", scope=path, all_projects=not path)
    assert shop.ok("POST", "/erase", {"scope": "TEAM"}) == {"erased": 1}

    by_token = {"token": shop.token_id}
    assert acme.control.context(repository="shop").ok("POST", "/erase", by_token) == {"erased": 2}


def test_an_erasure_across_scopes_ignores_the_header(acme):
    control = acme.control.context(repository="shop")
    for project in ("shop", "blog"):
        acme.agent("seo").commit("Likes tea", scope={"user": "al", "project": project})

    everything = {"scope": {"organization": "acme"}, "cross_scope": True}
    assert faulty_fields(control.request("POST", "/erase", everything)) == ["confirm"]
    assert control.ok("POST", "/erase", {"scope": {"user": "al"}, "cross_scope": True}) == {"erased": 2}
