"""Memories that an earlier release stored get today's keyword terms, while recall keeps answering."""

import pytest

from memories.actions import upkeep
from memories.storage import chores, writing
from tests.cast import at_once, embed_all

CAP = "The cap is 12,500 rows"


@pytest.fixture
def seo(acme, monkeypatch, superuser_sql):
    """Its memories have the terms of their first three words, and of no tags."""
    agent, terms = acme.agent("seo"), writing.first_terms
    with monkeypatch.context() as earlier:
        earlier.setattr(writing, "first_terms", lambda text, tags: terms(" ".join(text.split()[:3])))
        earlier.setattr(writing, "fold_tags", lambda tags: [])
        agent.commit(CAP, tags=["Limits"])
        agent.commit_all([f"Routine check number {number} done" for number in range(5)])
        embed_all()
    superuser_sql.execute(
        "INSERT INTO memories_chore (tenant_id, shelf_id, memory_id, kind) "
        "SELECT tenant_id, shelf_id, id, 'terms' FROM memory_plugin.memory"
    )
    return agent


def scores(agent):
    return [(result["content"], result["relevance"]) for result in agent.recall("12500 limits check")["results"]]


def test_it_goes_batch_by_batch_and_ends_as_a_new_commit_would(acme, globex, seo, monkeypatch):
    monkeypatch.setattr(upkeep, "TERMS_BATCH", 4)

    assert upkeep.rebuild_terms(acme.tenant.pk)
    assert chores.count_by_kind()["terms"] == 2
    assert (seo.contents("cap")[0], seo.contents(tags=["Limits"]), seo.contents(tags=["limits"])) == (CAP, [CAP], [])
    at_once(embed_all, embed_all)

    fresh = globex.agent("seo")
    fresh.commit(CAP, tags=["Limits"])
    fresh.commit_all([f"Routine check number {number} done" for number in range(5)])
    embed_all()
    assert (scores(seo), seo.contents(tags=["limits"])) == (scores(fresh), [CAP])


def test_an_old_version_that_comes_back_gets_them_too(acme, seo, superuser_sql):
    [cap], other = seo.recall(tags=["Limits"])["results"], acme.agent("seo")
    other.commit("There is no cap", supersedes=cap["id"])
    embed_all()

    acme.control.ok("POST", "/erase", {"token": other.token_id})

    assert seo.contents("12500", tags=["limits"], min_relevance=0.6) == [CAP]
    counted = "SELECT (SELECT sum(term_count) FROM {0}.shelf), (SELECT sum(frequency) FROM {0}.posting)"
    on_shelves, in_postings = superuser_sql.execute(counted.format("memory_plugin")).fetchone()
    assert on_shelves == in_postings
