"""Where a recall looks when it names only a path, and what it says when it finds nothing."""

import pytest

from tests.cast import embed_all
from tests.memories.mcp.test_tools import memories, text

STORED = {
    "own": ("workspace:seo", {"project": "api"}),
    "team": ("team:growth", {"project": "api"}),
    "org": ("org:acme", {"project": "api"}),
    "granted": ("incident:7", {"project": "api"}),
    "session": ("team:growth", {"project": "api", "session": "s"}),
    "task": ("team:growth", {"project": "api", "session": "s", "task": "t"}),
    "alice": ("team:growth", {"project": "api", "user": "alice"}),
    "bob": ("team:growth", {"project": "api", "user": "bob"}),
    "site": ("team:growth", {"project": "site"}),
    "plain": ("team:growth", {}),
    "loose": ("team:growth", {"session": "s"}),
    "sibling": ("workspace:lead", {"project": "api"}),
    "sales": ("team:sales", {"project": "api"}),
}
API = "own team org granted session task"


@pytest.mark.parametrize(
    ("token", "headers", "arguments", "names"),
    [
        ({}, {}, {"project": "api"}, API),
        ({"cross_scope": True}, {}, {"project": "api"}, API),
        ({"project": "api"}, {}, {"project": "api"}, API),
        ({}, {"project": "site"}, {"project": "api"}, API),
        ({}, {"user": "alice"}, {"project": "api"}, f"{API} alice"),
        ({"user": "alice"}, {}, {"project": "api"}, f"{API} alice"),
        ({}, {}, {"project": "api", "inherit": True}, f"{API} plain"),
        ({}, {}, {"project": "api", "inherit": False}, "own"),
        ({"inherit": False}, {}, {"project": "api"}, "own"),
        ({}, {}, {"project": "api", "scope": "LOCAL"}, "own"),
        ({}, {}, {"scope": {"project": "api"}}, "own"),
        ({}, {}, {"project": "api", "query": None, "min_relevance": None}, "own team granted session task"),
        ({}, {}, {"project": "api", "session": "s"}, "session task"),
        ({}, {}, {"project": "api", "session": "s", "task": "t"}, "task"),
        ({}, {}, {"session": "s"}, "loose"),
        ({}, {"project": "api"}, {"session": "s"}, "session task loose"),
        ({"project": "api"}, {}, {"session": "s"}, "session task"),
        ({}, {}, {"project": "api", "key": "rule"}, "own team org granted"),
    ],
)
def test_a_path_alone_is_looked_for_in_all_usual_namespaces(acme, mcp, token, headers, arguments, names):
    acme.control.ok("POST", "/grants", {"namespace": "incident:7", "node": "workspace:seo", "access": "read"})
    for name, (namespace, scope) in STORED.items():
        acme.control.commit(f"Rule {name}", namespace=namespace, scope=scope, key="rule")
    seo = acme.agent("seo", **token).context(**headers)

    found = memories(mcp(seo, "recall_memory", **{"query": "rule", "min_relevance": 0, "limit": 20} | arguments))

    assert {memory["content"].split()[1] for memory in found} == set(names.split())


def test_a_path_alone_opens_nothing_to_a_narrowed_token_or_to_rest(acme, mcp):
    acme.agent("lead").commit("Rule", scope={"project": "api"}, namespace="team:growth")

    assert text(mcp(acme.agent("seo", project="site"), "recall_memory", project="api")) == "not permitted"
    assert text(mcp(acme.agent("seo", inherit=False), "recall_memory", project="api", inherit=True)) == "not permitted"
    assert acme.agent("seo").contents("rule", scope={"project": "api"}) == []


@pytest.mark.parametrize(
    ("arguments", "empty", "words"),
    [
        ({"query": "printer", "project": "api", "tags": ["hr"]}, "nothing_stored", "Nothing is stored at this place."),
        ({"scope": "TEAM"}, "nothing_stored", "Nothing is stored at this place."),
        ({"scope": "TEAM", "key": "k"}, "nothing_stored", "Nothing is stored at this place."),
        ({"query": "printer", "tags": ["hr"]}, "filtered_out", "The filters (tags) left nothing."),
        ({"until": "2001-01-01", "where": {"a": 1}}, "filtered_out", "The filters (until, where) left nothing."),
        ({"key": "k"}, "filtered_out", "The filters (key) left nothing."),
        ({"query": "how do volcanoes form"}, "no_match", "nothing matched well."),
        ({"query": "how do volcanoes form", "tags": ["it"]}, "no_match", "nothing matched well."),
        ({"query": "printer"}, None, "Found 1.\n"),
    ],
)
def test_an_empty_answer_says_why(acme, mcp, arguments, empty, words):
    seo = acme.agent("seo")
    seo.commit("The printer jams", tags=["it"])
    embed_all()

    result = mcp(seo, "recall_memory", **arguments)

    assert result["structuredContent"].get("empty") == empty
    assert words in text(result)


def test_an_empty_answer_shows_nothing_of_what_is_hidden(acme, globex, mcp, expire):
    seo, place = acme.agent("seo").context(user="alice"), {"project": "api", "session": "s"}
    asked = [place | more for more in ({}, {"query": "printer"}, {"key": "k"}, {"tags": ["it"]}, {"tags": ["hr"]})]
    before = [mcp(seo, "recall_memory", **arguments) for arguments in asked]
    note = {"content": "The printer jams", "tags": ["it"], "key": "k"}

    globex.agent("seo").commit(**note, scope=place)
    acme.agent("lead").commit(**note, scope=place)
    acme.agent("seo").commit(**note, scope=place | {"user": "bob"})
    for elsewhere in ({"project": "api"}, place | {"session": "other"}, place | {"project": "site"}):
        seo.commit(**note, scope=elsewhere)
    seo.retract(seo.commit(**note, scope=place))
    expire(seo.commit(**note, scope=place | {"task": "t"}))
    embed_all()

    assert [mcp(seo, "recall_memory", **arguments) for arguments in asked] == before
    assert {result["structuredContent"]["empty"] for result in before} == {"nothing_stored"}
