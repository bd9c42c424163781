"""The rough pass leaves out only what scoring every memory would have put last."""

from dataclasses import astuple

import numpy as np
import pytest

from memories.search import fusion, keywords
from tests.memories.search.postings import search_of

pytestmark = pytest.mark.pure

QUERY = {7: 1, 8: 1, 9: 3, 10: 1}


@pytest.fixture(params=range(3))
def rows(request):
    """Of 6,000 memories with scattered ids, nearly all have the first term and few the last."""
    chance = np.random.default_rng(request.param)
    ids, lengths = np.sort(chance.choice(2**40, 6000, replace=False)), chance.integers(1, 200, 6000)
    return [
        (position, ids[at], chance.choice([1, 1, 2, 5, keywords.MAX_FREQUENCY]), lengths[at])
        for position, share in enumerate([0.9, 0.5, 0.3, 0.05])
        for at in np.flatnonzero(chance.random(6000) < share)
    ]


@pytest.fixture
def searches(monkeypatch):
    """Every memory's scores, and a search that takes the rough pass."""

    def make(rows, query=QUERY):
        monkeypatch.setattr(keywords, "CONTENDERS", len(rows))
        everything = search_of(rows, query, 6000).contenders()
        monkeypatch.setattr(keywords, "CONTENDERS", 300)
        monkeypatch.setattr(keywords, "SLICE", 500)
        return everything, search_of(rows, query, 6000)

    return make


def test_the_contenders_are_the_best_and_those_with_every_term(rows, searches):
    everything, search = searches(rows)
    contenders = search.contenders()

    assert len(contenders.ids) < 400
    assert contenders.best(300)[1] == pytest.approx(everything.best(300)[1], abs=1e-5)
    assert contenders.scores.tolist() == everything.scores[everything.rows(contenders.ids)].tolist()
    assert contenders.complete.tolist() == everything.complete.tolist() != []


def test_the_best_are_the_same_once_meaning_is_added(rows, searches):
    everything, search = searches(rows)
    chance = np.random.default_rng(0)
    near = np.union1d(chance.choice([*everything.ids, *range(3000)], 400), everything.best(fusion.KEYWORD_DEPTH)[0])
    cosines = fusion.Cosines(near, chance.random(len(near)), near % 40 + 9)

    pruned = fusion.fuse(search.widened(search.contenders(), near), cosines)

    np.testing.assert_array_equal(pruned.best(100), fusion.fuse(everything, cosines).best(100))


def test_a_memory_scores_the_same_among_any_others(rows, searches):
    everything, search = searches(rows)

    np.testing.assert_equal(astuple(search.among(everything.ids, np.arange(9))), astuple(everything))
    assert search.among(everything.ids[-1:]).scores.tolist() == everything.scores[-1:].tolist()
    assert not len(search.among(fusion.NO_IDS).ids)


def test_asking_for_more_of_the_best_keeps_the_order_and_ends_with_all(rows, searches):
    everything, search = searches(rows)

    assert search.best(2000)[:500].tolist() == search.best(500).tolist()
    assert sorted(search.best(10**6)) == everything.ids.tolist()


def test_the_newer_win_a_tie_and_none_is_complete_if_a_term_is_unknown(searches):
    _, search = searches([(0, key, 1, 30) for key in range(2000)], {7: 1, 8: 1})

    assert search.contenders().ids.tolist() == list(range(1700, 2000))
    assert search.unknown_terms == {8}
