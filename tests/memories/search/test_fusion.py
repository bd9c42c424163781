"""The arithmetic of ranking, on made-up numbers."""

import numpy as np
import pytest

from memories.search import fusion

pytestmark = pytest.mark.pure

NO_NEIGHBOURS = fusion.Neighbours(*np.empty((4, 0), dtype=int))


def no_keywords():
    return fusion.bm25(fusion.Postings(*np.empty((4, 0), dtype=int)), {}, 0, 0)


def test_ties_go_to_the_newer_memory():
    ranking = fusion.Ranking(np.arange(6), np.array([0.5, 1, 0.5, 0.5, 0.2, 0.5]))
    assert ranking.best(3)[0].tolist() == [1, 5, 3]


def test_scores_are_the_same_when_only_the_nearest_cosines_are_given():
    values = np.random.default_rng(0).normal(0.2, 0.1, 3000)

    def best(ids):
        return fusion.fuse(no_keywords(), fusion.Cosines(ids, values[ids], ids % 40)).best(100)

    np.testing.assert_array_equal(best(np.arange(3000)), best(np.argsort(-values)[:400]))


def test_reranked_memories_stay_ahead_of_the_rest():
    ranking = fusion.Ranking(np.arange(4), np.array([1, 0.9, 0.8, 0.7]))
    ids, scores = fusion.mix_reranked(ranking, np.arange(3), np.array([-5.0, 9, -6]), NO_NEIGHBOURS).best(4)
    assert (ids.tolist(), scores[0]) == ([1, 0, 2, 3], 1)


def test_a_reranked_memory_lifts_its_neighbour():
    ranking = fusion.Ranking(np.arange(3), np.array([1, 0.5, 0.5]))
    after_first = fusion.Neighbours(*np.array([[0], [1], [1], [30]]))
    mixed = fusion.mix_reranked(ranking, np.arange(3), np.array([9.0, 0, 0]), after_first)
    assert mixed.best(3)[0].tolist() == [0, 1, 2]


def test_dropping_weak_keyword_matches_leaves_the_best_alone(monkeypatch):
    random = np.random.default_rng(0)
    ids = np.arange(10_000)
    keywords = fusion.bm25(
        fusion.Postings(ids % 2, ids, random.integers(1, 9, len(ids)), ids % 40 + 9), {7: 1, 8: 1}, 10**5, 20
    )
    near = np.union1d(random.choice(20_000, 400), keywords.best(fusion.KEYWORD_DEPTH)[0])
    cosines = fusion.Cosines(near, random.random(len(near)), near % 40 + 9)
    pruned = fusion.fuse(keywords, cosines).best(100)
    monkeypatch.setattr(fusion, "MAX_KEYWORD_CANDIDATES", len(ids))
    np.testing.assert_array_equal(pruned, fusion.fuse(keywords, cosines).best(100))
