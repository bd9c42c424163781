"""Pins, retractions and moves through exports and imports."""

import pytest

from memories.actions.amend import pin
from orgtree.ids import new_id
from tests.memories.transfer.exports import exported, memories, stored

ALICE = {"namespace": "team:growth", "scope": {"user": "alice"}}


@pytest.mark.parametrize("query", ["", "?user=alice"])
def test_an_export_carries_them_and_erasing_by_token_still_undoes_them(acme, globex, run_import, query):
    lead, poisoned = acme.agent("lead"), acme.agent("seo")
    globex.control.ok("POST", "/nodes", {"kind": "workspace", "slug": "lead", "parent": "team:growth"})
    pinned = lead.commit("Pinned", pinned=True, **ALICE)
    retracted, moved = lead.commit_all(["Retracted", "Moved"], **ALICE)
    poisoned.retract(retracted, reason="Out of date")
    poisoned.move(moved, scope="LOCAL")
    lines = exported(acme.control, query)

    for _ in range(2):
        assert not run_import(globex, lines).failure

    assert memories(exported(globex.control)) == memories(lines)
    assert globex.control.read(retracted)["retraction"] == lead.read(retracted)["retraction"]
    assert globex.agent("lead").commit("Pinned", pinned=True, **ALICE)["id"] == pinned["id"]
    globex.control.ok("POST", "/erase", {"token": poisoned.token_id})
    assert globex.agent("seo").context(user="alice").contents() == ["Pinned", "Moved", "Retracted"]


def test_rows_do_not_bring_back_what_was_retracted_or_moved(acme, empty, run_import):
    rows = [{"content": content, "scope": "GLOBAL"} for content in ("Retracted", "Moved")]
    run_import(acme, rows)
    retracted, moved = memories(exported(acme.control))
    pin(acme.admin, acme.events(action="commit")[0].memory_ids[0], True)
    acme.control.retract(retracted)
    acme.control.move(moved, namespace="team:growth")
    run_import(empty, exported(acme.control))

    for tenant in (acme, empty):
        assert run_import(tenant, rows).summary == "Added 0 memories. Already there: 2. Expired: 0."


@pytest.fixture
def retracted_replacement(acme):
    """An export's lines, and its last memory's."""
    old = acme.agent("lead").commit("Old", scope="TEAM")
    acme.agent("lead").retract(acme.agent("seo").commit("New", supersedes=old["id"]), reason="Wrong")
    lines = exported(acme.control)
    return lines, memories(lines)[-1]


def test_a_retracted_replacement_that_expired_since_brings_nothing_back(empty, run_import, retracted_replacement):
    lines, line = retracted_replacement
    line["expires_at"] = "2020-01-01"

    for _ in range(2):
        assert not run_import(empty, lines).failure
        assert stored(empty, "content", "current", "retraction") == [
            ("Old", False, line["retraction"] | {"reason": None})
        ]
    empty.control.ok("POST", "/erase", {"token": line["retraction"]["by"]["id"]})
    assert empty.agent("seo").contents() == ["Old"]


def test_a_retracted_version_is_never_current_or_followed(empty, run_import, retracted_replacement):
    lines, line = retracted_replacement
    following = line | {"id": str(new_id()), "supersedes": line["id"], "current": True}

    for extra, cause in ((following, "Must be null in a current"), (following | {"retraction": None}, "is retracted")):
        assert cause in "".join(run_import(empty, [*lines[:-1], extra, lines[-1]]).messages)
    assert stored(empty) == ["Old", "New"]


def test_an_imported_reason_is_redacted(empty, run_import, retracted_replacement):
    lines, line = retracted_replacement
    line["retraction"]["reason"] = "ghp_" + "a1" * 18

    run_import(empty, lines)

    assert empty.control.read(line)["retraction"]["reason"] == "[redacted:github_token]"
