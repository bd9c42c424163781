import pytest

from tests.cast import FORBIDDEN, embed_all

RULE, NOTE = (f"The API rate limit is {number} requests a minute" for number in (100, 900))


@pytest.fixture
def rule(acme):
    return acme.control.commit(RULE, namespace="team:growth", key="limit", locked=True)


def test_no_agent_changes_a_locked_memory(acme, rule, stored):
    seo, path = acme.agent("seo"), f"/memories/{rule['id']}"
    before = stored()

    for request in (
        ("POST", "/commit", {"content": NOTE, "supersedes": rule["id"], "locked": False}),
        ("POST", "/commit", {"content": NOTE, "scope": "TEAM", "key": "limit"}),
        ("POST", f"{path}/retract"),
        ("POST", f"{path}/move", {"scope": "LOCAL"}),
        ("DELETE", path),
    ):
        assert seo.request(*request).content == FORBIDDEN, request
    assert seo.ok("POST", "/erase", {"scope": "TEAM", "key": "limit"}) == {"erased": 0}

    assert stored() == before
    assert [list(map(str, event.memory_ids)) for event in acme.events(outcome="denied")] == [[rule["id"]]] * 5


def test_controls_changes_keep_the_lock_unless_they_lift_it(acme, rule, mcp):
    moved = acme.control.move(acme.control.commit("Corrected", supersedes=rule["id"]), namespace="team:sales")
    closer = acme.agent("closer")
    assert mcp(closer, "recall_memory")["structuredContent"]["results"][0]["locked"]

    closer.retract(acme.control.commit("Open to all", supersedes=moved["id"], locked=False))


@pytest.mark.parametrize("scope", ["LOCAL", "TEAM", "GLOBAL"])
@pytest.mark.parametrize("linked", [True, False])
def test_an_agents_newer_note_does_not_outrank_it(acme, rule, scope, linked):
    acme.control.ok("POST", "/grants", {"namespace": "org:acme", "node": "workspace:seo", "access": "write"})
    seo = acme.agent("seo")
    seo.commit(NOTE, scope=scope, key=None if scope == "TEAM" else "limit")
    if linked:
        embed_all()

    for query in ("what is the API rate limit?", "the latest API rate limit"):
        [first] = seo.recall(query, limit=1)["results"]
        assert (first["content"], first["possibly_outdated_by"]) == (RULE, None)
    assert seo.contents(key="limit")[0] == RULE
