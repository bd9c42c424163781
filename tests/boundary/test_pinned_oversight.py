"""SGM-User binds the control plane too."""

import pytest

from tests.cast import FORBIDDEN


def test_the_trail_is_narrowed_to_the_pinned_user(acme):
    hers, _ = (acme.agent("seo").commit("Likes tea", scope={"user": user}) for user in ("alice", "bob"))
    pinned = acme.auditor.context(user="alice")
    assert [event["memory_ids"] for event in pinned.ok("GET", "/audit")["results"]] == [[hers["id"]]]
    assert pinned.request("GET", "/audit?user=bob").content == FORBIDDEN


@pytest.mark.parametrize(
    "change",
    [
        ("DELETE", "/nodes/workspace:seo?confirm=seo"),
        ("PATCH", "/namespaces/workspace:seo", {"expires_at": "2020-01-01"}),
        ("PATCH", "/settings", {"memory_retention_days": 1}),
    ],
)
def test_a_pinned_request_cannot_end_other_users_memories(acme, stored, change):
    acme.agent("seo").commit("Likes tea", scope={"user": "bob"})
    before = stored()
    assert acme.control.context(user="alice").request(*change).content == FORBIDDEN
    assert stored() == before
    acme.control.ok(*change)
