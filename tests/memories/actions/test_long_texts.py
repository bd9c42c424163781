"""A commit's postings follow its text's length in any script. The worker adds the rest."""

import random

import pytest

from memories.actions import upkeep
from memories.search import terms
from memories.search.terms import first_terms, memory_terms
from memories.storage import chores, shelves
from orgtree.acting.tenancy import tenant_transaction
from tests.cast import at_once

HAN, HANGUL = 0x4E00, 0xAC00
ENDING = "。鳄鱼在仓库 ERR_42"


def text_of(first, length):
    return "".join(map(chr, random.Random(length).choices(range(first, first + 2000), k=length)))


@pytest.fixture
def postings(superuser_sql):
    return lambda: dict(superuser_sql.execute("SELECT term, frequency FROM memory_plugin.posting").fetchall())


@pytest.mark.pure
@pytest.mark.parametrize(("first", "most"), [(HAN, 3100), (HANGUL, 8100)])
def test_a_commit_leaves_most_pairs_of_a_long_text_for_later(first, most):
    text = text_of(first, 63_000) + ENDING

    stored, whole = first_terms(text, ["旅行"]), memory_terms(text, ["旅行"])

    assert len(stored.frequencies) < most < len(whole) / 7
    assert (stored.length, stored.are_all) == (whole.total(), False)
    assert stored.frequencies.items() <= whole.items()
    assert memory_terms("旅行 鳄 鱼 ERR_42").keys() <= stored.frequencies.keys()


@pytest.mark.pure
def test_a_note_and_any_spaced_text_leave_nothing():
    for text in ("", text_of(HAN, terms.IDEOGRAPH_PAIRS_AT_ONCE), " ".join(f"é{n}x" for n in range(9000))):
        assert first_terms(text) == (memory_terms(text), memory_terms(text).total())


def test_its_end_is_found_at_once_and_the_worker_completes_it_without_the_shelfs_lock(acme, postings, superuser_sql):
    seo, text, tenant_id = acme.agent("seo"), text_of(HAN, 12_000) + ENDING, acme.tenant.pk
    memory = seo.commit(text)
    superuser_sql.execute("DELETE FROM memories_pendingembedding")  # so that only keywords can find it
    [(shelf_id,)] = superuser_sql.execute("SELECT id FROM memory_plugin.shelf")
    assert len(postings()) < 3100
    assert [hit["id"] for hit in seo.recall("鳄鱼")["results"]] == [memory["id"]]

    with tenant_transaction(tenant_id):
        shelves.lock_shelves(tenant_id, [shelf_id])
        assert sorted(at_once(*[lambda: upkeep.rebuild_terms(tenant_id)] * 2))[-1]

    assert (postings(), chores.count_by_kind()["terms"]) == (memory_terms(text), 0)
    assert superuser_sql.execute("SELECT term_count FROM memory_plugin.shelf").fetchone()[0] == sum(postings().values())


def test_a_version_that_goes_leaves_no_work_and_one_that_comes_back_is_completed(acme, postings):
    text, other = text_of(HAN, 1500), acme.agent("seo")
    other.commit("Short", supersedes=acme.agent("seo").commit(text)["id"])
    assert (upkeep.rebuild_terms(acme.tenant.pk), postings()) == (False, memory_terms("Short"))

    acme.control.ok("POST", "/erase", {"token": other.token_id})

    assert (upkeep.rebuild_terms(acme.tenant.pk), postings()) == (True, memory_terms(text))
