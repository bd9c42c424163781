"""A link counts only if the recall covers both its ends."""

import pytest

from tests.cast import embed_all

OLD, NEW = "The API rate limit is 100 requests a minute", "The API rate limit is 250 requests a minute"
QUERY = "API rate limit"
ONLY_THE_OLDER = {
    "scope": {"scope": "LOCAL"},
    "inherit": {"inherit": False},
    "tags": {"tags": ["api"]},
    "until": {"until": "2024-02-01T00:00:00Z"},
}


def commit_both(agent, later):
    older = agent.commit(OLD, tags=["api"], occurred_at="2024-01-01T00:00:00Z")
    newer = agent.commit(later, scope="TEAM", occurred_at="2024-03-01T00:00:00Z")
    embed_all()
    return older["id"], newer["id"]


def test_a_change_that_the_recall_leaves_out_outdates_nothing(acme):
    seo = acme.agent("seo")
    older, newer = commit_both(seo, NEW)

    def outdated(**fields):
        return [(found["id"], found["possibly_outdated_by"]) for found in seo.recall(QUERY, **fields)["results"]]

    assert outdated() == [(newer, None), (older, newer)]
    for name, narrowing in ONLY_THE_OLDER.items():
        assert outdated(**narrowing) == [(older, None)], name
    assert outdated(since="2024-02-01T00:00:00Z") == [(newer, None)]


def test_a_copy_that_the_recall_leaves_out_is_not_counted(acme, mcp):
    seo = acme.agent("seo")
    older, newer = (seo.commit(OLD, scope=scope)["id"] for scope in ("LOCAL", "TEAM"))
    embed_all()

    def copies(**fields):
        results = mcp(seo, "recall_memory", query=QUERY, **fields)["structuredContent"]["results"]
        return [(found["id"], found.get("copies")) for found in results]

    assert copies() == [(newer, 1)]
    for name in ("scope", "inherit"):  # tags or dates would tell the two apart
        assert copies(**ONLY_THE_OLDER[name]) == [(older, None)], name


@pytest.mark.parametrize("ending", ["retracted", "erased", "expired", "out of reach"])
def test_a_change_that_has_gone_outdates_nothing(ending, acme, expire):
    seo = acme.agent("seo")
    older, newer = commit_both(seo, NEW)

    {
        "retracted": lambda: seo.retract({"id": newer}),
        "erased": lambda: seo.ok("DELETE", f"/memories/{newer}"),
        "expired": lambda: expire({"id": newer}),
        "out of reach": lambda: acme.control.ok("PATCH", "/nodes/workspace:seo", {"parent": "team:sales"}),
    }[ending]()

    assert [(found["id"], found["possibly_outdated_by"]) for found in seo.recall(QUERY)["results"]] == [(older, None)]
