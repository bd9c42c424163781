"""Correcting, retracting and moving over MCP, flat levels, and the briefing."""

import json

import pytest

from memories.mcp import tools
from tests.memories.mcp.test_tools import MOST_CHARACTERS, memories, text

ID = "01900000-0000-7000-8000-000000000000"


@pytest.fixture
def commit(mcp):
    def call(api, **arguments):
        result = mcp(api, "commit_memory", **arguments)
        assert not result["isError"], result
        return result["structuredContent"]

    return call


@pytest.fixture
def counts(mcp):
    def call(api):
        held = mcp(api, "recall_memory")["structuredContent"]["briefing"]["namespaces"]
        return [holding["memories"] for holding in held]

    return call


def test_tags_may_be_separated_by_commas(acme, mcp, commit):
    seo = acme.agent("seo")
    commit(seo, content="Both", tags="travel, visas,")
    commit(seo, content="One", tags="travel")

    [found] = memories(mcp(seo, "recall_memory", tags="visas,travel"))

    assert found["tags"] == ["travel", "visas"]
    for bad in (",", "[travel, visas]"):
        assert text(mcp(seo, "recall_memory", tags=bad)).startswith("tags: ")


def test_a_correction_keeps_what_it_does_not_give(acme, commit):
    seo = acme.agent("seo")
    fields = {"tags": ["a"], "metadata": {"n": 1}, "expires_at": "2999-01-01T00:00:00Z", "pinned": True}
    one = seo.commit("One", **fields)

    def kept(memory):
        return {name: seo.read(memory)[name] for name in fields}

    two = commit(seo, content="Two", supersedes=one["id"], tags=None)
    assert kept(two) == fields
    assert commit(seo, content="Two", supersedes=one["id"]) == two | {"created": False}
    three = commit(seo, content="Three", supersedes=two["id"], tags=[], pinned=False)
    assert kept(three) == fields | {"tags": [], "pinned": False}
    over_rest = seo.commit("Four", supersedes=three["id"])
    assert kept(over_rest) == fields | {"tags": [], "metadata": {}, "pinned": False}


def test_a_memory_is_moved_and_retracted(acme, mcp, commit):
    seo = acme.agent("seo")
    note = commit(seo, content="Note", pinned=True)

    copy = commit(seo, moves=note["id"], scope="TEAM", project="api", content="", tags=[], retracts=None)
    assert (copy["namespace"], copy["scope"]["project"], copy["moved_from"]) == ("team:growth", "api", note["id"])
    assert memories(mcp(acme.agent("lead"), "recall_memory"))[0]["pinned"]
    assert commit(seo, retracts=copy["id"], content="Wrong", pinned=False)["retracted"]

    [read] = memories(mcp(seo, "recall_memory", id=copy["id"]))
    assert (read["superseded"], read["retraction"]["reason"], seo.contents()) == (True, "Wrong", [])


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({}, "content: Give the note"),
        ({"supersedes": ID}, "content: Give the note"),
        ({"retracts": ID, "moves": ID}, "moves: Not with retracts"),
        ({"retracts": ID, "supersedes": ID, "content": "x"}, "supersedes: Not with retracts"),
        ({"retracts": ID, "pinned": True}, "pinned: Not with retracts"),
        ({"retracts": ID, "content": "x" * 1001}, "content: As the reason"),
        ({"moves": ID, "scope": "TEAM", "content": "x"}, "content: Not with moves"),
        ({"moves": ID, "scope": "TEAM", "pinned": True}, "pinned: Not with moves"),
        ({"moves": ID}, "scope: Say where"),
        ({"content": "x", "scope": {"project": "api"}, "project": "site"}, "project: The scope names another"),
        ({"content": "x", "task": " "}, "task: "),
    ],
)
def test_contradictory_arguments_are_refused(acme, mcp, arguments, problem):
    result = mcp(acme.agent("seo"), "commit_memory", **arguments)

    assert result["isError"] and text(result).startswith(problem)


def test_flat_levels_join_the_scope(acme, mcp, commit):
    seo = acme.agent("seo")
    commit(seo, content="Team's", scope="TEAM", project="api", session="", task=None)
    own = commit(seo, content="Alice's", scope={"user": "alice", "project": "api"}, project="api", task="t")

    assert own["scope"] == {"user": "alice", "organization": "acme", "workspace": "seo", "project": "api", "task": "t"}
    found = [memories(mcp(seo, "recall_memory", scope="TEAM", project=name)) for name in ("api", "site", "")]
    assert list(map(len, found)) == [1, 0, 1]


def test_a_recall_with_no_arguments_adds_a_briefing(acme, mcp):
    writer = acme.agent("writer")
    acme.control.ok("POST", "/grants", {"namespace": "incident:42", "node": "team:growth", "access": "read"})
    writer.commit_all(["One", "Two"])
    for namespace in ("org:acme", "incident:42", "team:sales"):
        acme.control.commit("Fact", namespace=namespace)

    result = mcp(writer, "recall_memory", **dict.fromkeys(tools.RECALL.input_schema["properties"]) | {"query": ""})

    briefing = result["structuredContent"]["briefing"]
    assert (briefing["workspace"], briefing["team"]) == ("workspace:writer", "team:content")
    assert [tuple(holding.values()) for holding in briefing["namespaces"]] == [
        ("workspace:writer", "write", 2),
        ("team:content", "write", 0),
        ("team:growth", "read", 0),
        ("org:acme", "inherit", 1),
        ("incident:42", "read", 1),
    ]
    assert '"workspace:writer" 2 (write)' in text(result)
    assert len(acme.events(action="briefing")) == 1
    for arguments in ({"query": "one"}, {"limit": 3}, {"project": "api"}, {"inherit": False}):
        assert "briefing" not in mcp(writer, "recall_memory", **arguments)["structuredContent"]
    assert mcp(acme.auditor, "recall_memory")["structuredContent"]["briefing"]["workspace"] is None


def test_a_briefing_counts_only_what_a_plain_recall_covers(acme, counts, expire):
    seo = acme.agent("seo")
    for scope in ({}, {"session": "s"}, {"project": "api"}, {"project": "site"}, {"user": "alice"}, {"user": "bob"}):
        seo.commit("Note", scope=scope)
    seo.commit("New", supersedes=seo.commit("Old", scope="TEAM")["id"])
    seo.retract(seo.commit("Retracted"))
    expire(seo.commit("Expired"))

    assert counts(seo) == counts(acme.agent("seo", cross_scope=True)) == [4, 1, 0]
    assert counts(seo.context(user="alice")) == [5, 1, 0]
    assert counts(acme.agent("seo", project="api")) == [2, 1, 0]
    assert counts(acme.agent("seo", inherit=False)) == [4, 0, 0]


def test_a_briefing_of_many_grants_stays_within_a_results_size(acme, mcp):
    seo = acme.agent("seo")
    seo.commit_all([f"{number} {'word ' * 1500}" for number in range(10)])
    for number in range(45):
        grant = {"namespace": f"case:{number}{'x' * 190}", "node": "workspace:seo", "access": "read"}
        acme.control.ok("POST", "/grants", grant)

    result = mcp(seo, "recall_memory")

    assert result["structuredContent"]["briefing"]["omitted"] == 8
    assert max(len(text(result)), len(json.dumps(result["structuredContent"]))) < MOST_CHARACTERS
