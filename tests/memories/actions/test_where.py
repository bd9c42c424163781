"""Filters on metadata, offsets, and lists of values, users and projects."""

import pytest

from memories.actions import counts
from memories.storage import evidence, selection
from tests.cast import embed_all, faulty_fields

TICKETS = {
    "a": {"status": "open", "priority": 2, "owner": {"team": "x"}, "due": "2026-01-05"},
    "b": {"status": "open", "priority": 10.5, "owner": {"team": "y"}, "labels": ["bug"], "notes": "n" * 500},
    "c": {"status": "closed", "priority": "3", "owner": None, "due": "2026-02-01", "done": True},
    "d": {"status": ["open"], "priority": [5], "a.b": 1, "$x": 1, "\"'%s) || $": "é🙂"},
    "e": {},
}
MATCHES = [
    ({"status": "open"}, "ab"),
    ({"status": {"$ne": "open"}}, "cde"),
    ({"priority": 2.0}, "a"),
    ({"priority": 3}, ""),
    ({"priority": "2"}, ""),
    ({"priority": {"$ne": 2}}, "bcde"),
    ({"priority": {"$gte": 2}}, "ab"),
    ({"priority": {"$gt": 2, "$lte": 10.5}}, "b"),
    ({"priority": {"$gt": -1e300, "$lt": 3}}, "a"),
    ({"priority": {"$in": [2, "3"]}}, "ac"),
    ({"priority": {"$in": []}}, ""),
    ({"due": {"$lt": "2026-01-31"}}, "a"),
    ({"owner.team": {"$in": ["x", "z"]}}, "a"),
    ({"owner": {"team": "y"}, "status": "open"}, "b"),
    ({"owner": {"$eq": {"team": "y"}}}, "b"),
    ({"owner": {"$exists": True}}, "abc"),
    ({"owner.team": {"$exists": False}}, "cde"),
    ({"owner": None}, "cde"),
    ({"labels": ["bug"]}, "b"),
    ({"done": True}, "c"),
    ({"done": "true"}, ""),
    ({"a\\.b": 1, "\\$x": 1}, "d"),
    ({"\"'%s) || $": {"$gte": "é🙂"}}, "d"),
    ({"status": {"$gt": 'z" || $.status > "'}}, ""),
    ({}, "abcde"),
]


@pytest.fixture
def seo(acme):
    agent = acme.agent("seo")
    for name, metadata in TICKETS.items():
        agent.commit(f"Ticket {name}", metadata=metadata)
    return agent


@pytest.mark.parametrize("way", ["listing", "filtering first", "filtering last"])
@pytest.mark.parametrize("copies", [False, True], ids=["in PostgreSQL", "in copies"])
def test_each_operator(seo, acme, monkeypatch, request, way, copies):
    if copies:
        request.getfixturevalue("copying")
    acme.agent("lead").commit("Ticket z", metadata=TICKETS["a"])
    embed_all()
    if way == "filtering last":
        monkeypatch.setattr(selection, "MANY_MEMORIES", 0)
        monkeypatch.setattr(evidence, "EXACT_SCAN_CHUNKS", 0)

    for where, names in MATCHES:
        found = seo.contents(None if way == "listing" else "ticket", where=where)
        assert "".join(sorted(content[-1] for content in found)) == names, where


@pytest.mark.parametrize("share", [None, 0.9], ids=["sampled", "guessed far too high"])
@pytest.mark.parametrize("copies", [False, True], ids=["in PostgreSQL", "in copies"])
def test_a_rare_match_among_thousands_is_found(acme, monkeypatch, copy_vector, request, share, copies):
    if copies:
        request.getfixturevalue("copying")
    seo = acme.agent("seo")
    seo.commit("The canteen shuts early", metadata={"status": "open"}, scope={"session": "s"})
    embed_all()
    seo.commit_all(
        [f"Printer {number} jams" for number in range(2000)], metadata={"status": "closed"}, scope={"session": "s"}
    )
    copy_vector()
    if share:
        monkeypatch.setattr(selection, "MANY_MEMORIES", 0)
        monkeypatch.setattr(selection, "share_passing", lambda *arguments: share)
        monkeypatch.setattr(evidence, "EXACT_SCAN_CHUNKS", 0)

    assert seo.contents("the latest printer that jams", where={"status": "open"}) == ["The canteen shuts early"]


@pytest.mark.parametrize(
    "where",
    [
        *({"a": {"$regex": "x"}}, {"$or": []}, {"$eq": 1}, {"a": {}}, {"a": {"$in": "x"}}, {"a": {"$gt": None}}),
        *({"a": {"$gt": True}}, {"a": {"$exists": 1}}, {"a": "\0"}, {"a.b.c.d.e.f.g.h.i": 1}, ["a"], "a"),
        {str(number): 1 for number in range(33)},
    ],
    ids=lambda where: str(where)[:30],
)
def test_a_filter_that_is_not_understood_is_refused(acme, where):
    assert faulty_fields(acme.control.request("POST", "/recall", {"where": where})) == ["where"]


@pytest.mark.parametrize(
    ("where", "spelling"),
    [
        ({"OR": [{"quillfern": 1}]}, '{"$in": [1, 2]}'),
        ({"$or": [{"quillfern": 1}]}, '{"$in": [1, 2]}'),
        ({"a": 1, "and": [{"quillfern": 1}]}, "in one object"),
        ({"must": [{"key": "quillfern", "match": {"value": 1}}]}, "in one object"),
        ({"NOT": {"quillfern": 1}}, '{"$ne": 1}'),
        ({"a": {"not": "quillfern"}}, '{"$ne": 1}'),
        ({"a": {"ne": "quillfern"}}, "Write $ne."),
        ({"quillfern": {"gte": 2}}, "Write $gte."),
        ({"a": {"$gt": 1, "LT": 2}}, "Write $lt."),
        ({"a": {"b": {">=": 2}}}, "Write $gte."),
        ({"a": {"_in": ["quillfern"]}}, "Write $in."),
        ({"a": {"notIn": [1]}}, "Write $ne for"),
        ({"a": {"contains": "quillfern"}}, "Values compare whole"),
        ({"a": {"$GTE": 1}}, "Write $gte."),
        ({"a": {"$quillfern": 1}}, "the operators are $eq"),
        ({"quillfern__lte": 1}, "Write $lte."),
        ({"quillfern >": 1}, "Write $gt."),
        ({"equals": {"key": "a", "value": "quillfern"}}, "Write $eq."),
        ({"field": "quillfern", "operator": "!=", "value": 1}, "Write $ne."),
    ],
    ids=lambda value: str(value)[:30],
)
def test_another_stores_spelling_is_refused_with_ours(acme, where, spelling):
    response = acme.control.request("POST", "/recall", {"where": where})

    assert faulty_fields(response) == ["where"]
    message = response.json()["error"]["message"]
    assert spelling in message and "backslash" in message and "quillfern" not in message


def test_a_field_that_is_named_like_an_operator_can_be_reached(acme):
    seo = acme.agent("seo")
    seo.commit("Other")
    seo.commit("Odd", metadata={"OR": [1], "in": "Bern", "a__gt": 1, "range": {"gte": 2}, "door": {"in": 1, "out": 2}})

    for where in (
        *({"\\OR": [1]}, {"OR": {"$eq": [1]}}, {"in": "Bern"}, {"\\a__gt": 1}),
        *({"range": {"\\gte": 2}}, {"range.gte": {"$gt": 1}}, {"door": {"in": 1, "out": 2}}),
    ):
        assert seo.contents(where=where) == ["Odd"], where


@pytest.mark.parametrize("query", [None, "ticket"])
def test_offsets_part_the_results(seo, query):
    pages = [seo.contents(query, limit=2, offset=offset) for offset in (0, 2, 4, 6)]

    assert [len(page) for page in pages] == [2, 2, 1, 0]
    assert [content for page in pages for content in page] == seo.contents(query)


def test_a_filter_that_is_applied_last_reaches_every_page(acme, monkeypatch):
    monkeypatch.setattr(selection, "MANY_MEMORIES", 0)
    seo = acme.agent("seo")
    seo.commit_all([f"Printer {number}" for number in range(250)], metadata={"open": True})

    pages = [seo.contents("printer", where={"open": True}, limit=100, offset=offset) for offset in (0, 100, 200)]

    assert len({content for page in pages for content in page}) == 250


def test_the_values_of_a_field_come_in_pages(seo, monkeypatch):
    monkeypatch.setattr(counts, "VALUES_PAGE", 1)

    first = seo.ok("POST", "/values", {"field": "status"})
    second = seo.ok("POST", "/values", {"field": "status", "cursor": first["next"]})

    assert first["results"] == [{"memories": 1, "value": "closed"}]
    assert second == {"results": [{"memories": 2, "value": "open"}], "next": None}


def test_control_lists_the_users_and_projects_that_have_memories(acme, globex, monkeypatch):
    seo, closer = acme.agent("seo"), acme.agent("closer")
    seo.commit_all(["One", "Two"], scope={"user": "alice", "project": "api"})
    closer.commit("Three", scope={"user": "alice"})
    closer.retract(closer.commit("Four", scope={"user": "bob", "project": "crm"}))
    globex.agent("seo").commit("Five", scope={"user": "eve"})

    def listed(path, api=acme.control):
        return [tuple(reversed(row.values())) for row in api.ok("GET", path)["results"]]

    assert listed("/users") == [("alice", 3), ("bob", 0)]
    assert listed("/projects") == [("api", 2), ("crm", 0)]
    assert listed("/users?namespace=team:growth") == [("alice", 2)]
    assert listed("/projects", acme.auditor.context(user="alice")) == [("api", 2)]
    assert len(acme.events(action="user.list")) == 2
    monkeypatch.setattr(counts, "PAGE_SIZE", 1)
    assert listed(f"/users?cursor={acme.control.ok('GET', '/users')['next']}") == [("bob", 0)]
