"""A commit's hints at what it may repeat or change."""

import pytest

from memories.embedding import serving
from tests.cast import embed_all

OLD, NEW = "Idempotency keys are kept for 24 hours.", "Idempotency keys are kept for 72 hours."


@pytest.fixture
def seo(acme):
    agent = acme.agent("seo")
    agent.commit_all(["The printer jams when the tray is overfilled.", "Invoices are approved every Thursday."])
    return agent


def hinted(agent, content=NEW, **fields):
    return [hint["id"] for hint in agent.commit(content, similar=True, **fields)["similar"]]


@pytest.mark.parametrize("mode", ["embedded", "pending", "behind a backlog", "no model"])
def test_a_changed_fact_is_hinted_and_an_unrelated_one_is_not(seo, monkeypatch, mode):
    old = seo.commit(OLD)
    if mode == "embedded":
        embed_all()
    elif mode == "behind a backlog":
        seo.commit_all([f"Routine check {number} done" for number in range(20)])
    elif mode == "no model":
        monkeypatch.setattr(serving, "ready_encoder", lambda name: None)

    similar = seo.commit(NEW, similar=True)["similar"]

    assert similar == [{name: old[name] for name in ("id", "content", "namespace", "occurred_at")}]
    assert hinted(seo, "Our cat sleeps on the radiator.") == []


def test_it_is_off_over_rest_and_on_over_mcp(seo, mcp):
    old = seo.commit(OLD)

    assert "similar" not in old
    assert [hint["id"] for hint in mcp(seo, "commit_memory", content=NEW)["structuredContent"]["similar"]] == [
        old["id"]
    ]


def test_there_are_at_most_three_and_each_is_cut(seo):
    notes = [
        f"{OLD} That is rule {number}. " + "Nobody may change it without asking the team. " * 8 for number in range(6)
    ]
    seo.commit_all(notes[:5])

    similar = seo.commit(notes[5], similar=True)["similar"]

    assert [len(hint["content"]) for hint in similar] == [300] * 3


def test_neither_a_note_itself_nor_what_it_replaces_is_hinted(seo):
    old = seo.commit(OLD)

    assert hinted(seo, OLD) == []  # a repeat
    assert hinted(seo, supersedes=old["id"]) == []


def test_each_note_of_a_batch_asks_for_itself(seo):
    old = seo.commit(OLD)
    batch = [{"content": "Our cat sleeps on the radiator."}, {"content": NEW, "similar": True}]

    plain, asking = seo.ok("POST", "/commit/batch", {"memories": batch})["memories"]

    assert ("similar" in plain, [hint["id"] for hint in asking["similar"]]) == (False, [old["id"]])


def test_hints_come_from_where_the_caller_recalls(acme, seo):
    team = acme.agent("lead").commit(OLD, scope="TEAM")
    earlier_session = seo.commit(OLD, scope={"session": "s1"})
    for hidden_from_seo in (acme.agent("lead"), acme.agent("closer"), seo.context(user="bob")):
        hidden_from_seo.commit(NEW)

    assert set(hinted(seo, scope={"session": "s2"})) == {team["id"], earlier_session["id"]}
    assert team["id"] not in hinted(acme.agent("seo", inherit=False))


def test_the_trail_names_what_was_hinted(acme, seo):
    old = seo.commit(OLD)

    hinted(seo)

    [event] = acme.events(action="similar")
    assert (list(map(str, event.memory_ids)), event.actor_id) == ([old["id"]], seo.token_id)
