"""The arithmetic of ranking, on made-up numbers."""

from dataclasses import replace

import numpy as np
import pytest

from memories.search import fusion
from tests.memories.search.postings import search_of

pytestmark = pytest.mark.pure

NO_NEIGHBOURS = fusion.Neighbours(*np.empty((4, 0), dtype=int))


def no_keywords():
    return search_of([], {}, 0, 0).contenders()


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


def keywords_of(rows, query, memory_count=100):
    """Each row is a term's position in the query, a memory's id and its length. The usual length is 30."""
    return search_of([(term, key, 1, length) for term, key, length in rows], query, memory_count).contenders()


def cosines_of(*values):
    return fusion.Cosines(np.arange(len(values)), np.array(values), np.full(len(values), 30))


def test_every_term_once_in_a_memory_of_the_usual_length_scores_1():
    assert keywords_of([(0, 5, 30), (1, 5, 30)], {7: 1, 8: 1}).scores.tolist() == pytest.approx([1])


def test_a_rare_term_outweighs_a_common_one():
    keywords = keywords_of([(0, 0, 30), *((1, memory, 30) for memory in range(1, 50))], {7: 1, 8: 1})
    assert keywords.scores[0] > 5 * keywords.scores[1:].max()


def test_length_lowers_a_keyword_score_only_so_far():
    usual, double, huge = keywords_of([(0, 0, 30), (0, 1, 60), (0, 2, 6000)], {7: 1}).scores
    assert usual > double == huge


def test_an_identifier_beats_a_nearer_memory_that_lacks_it():
    keywords = keywords_of([(0, 0, 30), (1, 1, 30)], {7: 3, 8: 1})
    assert fusion.fuse(keywords, cosines_of(0.2, 0.7)).best(1)[0] == [0]


def test_one_shared_word_does_not_beat_a_paraphrase():
    keywords = keywords_of([(0, 0, 30)], {7: 1, 8: 1, 9: 1})
    assert fusion.fuse(keywords, cosines_of(0.25, 0.45)).best(1)[0] == [1]


def test_the_only_memory_with_every_term_of_a_look_up_comes_first():
    def first(holders, is_lookup=True):
        keywords = keywords_of([(term, memory, 30) for term in (0, 1) for memory in holders], {7: 1, 8: 1})
        return fusion.fuse(keywords, cosines_of(0.1, 0.1, 0.8), is_lookup=is_lookup).best(1)[0]

    assert first([0]) == [0]
    assert first([0, 1]) == first([0], is_lookup=False) == [2]


@pytest.mark.parametrize(("terms", "first"), [(2, 1), (16, 0)])
def test_half_of_many_terms_weighs_more_than_half_of_a_few(terms, first):
    rows = [(term, 0 if term % 2 else 2, 30) for term in range(terms)]
    keywords = keywords_of(rows, dict.fromkeys(range(terms), 1))
    assert fusion.fuse(keywords, cosines_of(0.5, 0.65, 0)).best(1)[0] == [first]


def test_words_take_the_place_of_cosines_that_the_model_could_not_read():
    unread = replace(cosines_of(0.5, 0.9), legibility=0)
    assert fusion.fuse(no_keywords(), unread).scores.tolist() == [fusion.UNRELATED] * 2
    assert fusion.fuse(keywords_of([(0, 0, 30)], {7: 1, 8: 1}), unread).best(1)[0] == [0]


def test_a_score_does_not_follow_the_best_hit():
    beside_good, beside_poor = (fusion.fuse(no_keywords(), cosines_of(0.15, other)).scores[0] for other in (0.9, 0.1))
    assert beside_good == beside_poor == pytest.approx(0.15)


def test_what_follows_a_match_is_lifted_more_than_what_precedes_it_and_neither_overtakes():
    candidates = fusion.fuse(no_keywords(), cosines_of(0.1, 0.7, 0.1, 0.1))
    around = fusion.Neighbours(*np.array([[1, 1], [-1, 1], [0, 2], [30, 30]]))
    before, match, after, apart = fusion.add_context(candidates, around).scores
    assert match > after > before > apart
