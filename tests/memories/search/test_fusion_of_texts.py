"""Ranking real texts, with the real models and no database."""

import numpy as np
import pytest

from memories.search import fusion
from memories.search.ranking import LOOKUP_WORDS
from memories.search.terms import memory_terms, query_terms, weighted_terms
from tests.memories.prepared import encoder, reranker
from tests.memories.search.postings import search_of
from tests.memories.search.test_fusion import NO_NEIGHBOURS

BUILD = "Build 7.2-rc1 fails on C++ (see ERR_42)"
STOCKTAKE = "仓库盘点安排在周五下午"
ROUTINE = [
    "The key results for the quarter were reviewed with the sales team.",
    "Build 7.1 passed on Linux after the compiler upgrade.",
    "Release 7.2-rc2 is planned for Friday.",
    "ERR_41 means that the disk is full; see the runbook.",
    "Error 42 of the audit list concerns invoices.",
    "The C# client needs a new logo.",
    "See the C style guide before sending patches.",
    "Rotate the API key every ninety days.",
    "Hidden files are left out of the nightly backup.",
    "The office plants are watered on Mondays.",
    "周五下午三点开会",
    "硬盘已经满了",
    "Maria prefers short answers.",
    "The delivery van is booked for its service next week.",
]


class Place:
    """Memories in one session, whose ids are their positions, recalled in the service's order of calls."""

    def __init__(self, texts, pending=()):
        self.texts = texts
        self.terms = [memory_terms(text) for text in texts]
        self.lengths = np.array([terms.total() for terms in self.terms], dtype=int)
        self.chunks = {i: chunks for i, chunks in enumerate(encoder().encode_memories(texts)) if i not in pending}

    def rank(self, query):
        terms = query_terms(query)
        rows = [
            (position, key, held[term], self.lengths[key])
            for position, term in enumerate(terms)
            for key, held in enumerate(self.terms)
            if term in held
        ]
        mean_length = self.lengths.sum() / max(len(self.texts), 1)
        keywords = search_of(rows, weighted_terms(query), len(self.texts), mean_length).contenders()

        calibration = encoder().calibration
        vector, embedded = (
            calibration.probe(encoder().encode_query(query)).centred,
            np.array(list(self.chunks), dtype=int),
        )
        best = np.array([max(chunk.vector @ vector for chunk in chunks) for chunks in self.chunks.values()])
        cosines = fusion.Cosines(embedded, calibration.of_query(best), self.lengths[embedded])
        candidates = fusion.fuse(keywords, cosines, is_lookup=len(query.split()) <= LOOKUP_WORDS)

        seeds, _ = candidates.best(fusion.SEEDS)
        rows = [(seed, step) for seed in seeds for step in (-2, -1, 1, 2) if 0 <= seed + step < len(self.texts)]
        seeds, offsets = np.array(rows, dtype=int).reshape(-1, 2).T
        near = seeds + offsets
        return fusion.add_context(candidates, fusion.Neighbours(seeds, offsets, near, self.lengths[near]))

    def recall(self, query):
        ids, _ = self.rank(query).best(10)
        return [self.texts[i] for i in ids]


@pytest.fixture(scope="module")
def place():
    return Place([*ROUTINE[:3], BUILD, *ROUTINE[3:11], STOCKTAKE, *ROUTINE[11:]])


@pytest.mark.parametrize(
    ("query", "expected"),
    [("7.2-rc1", BUILD), ("ERR_42", BUILD), ("C++ (see", BUILD), ("what does ERR_42 mean", BUILD), ("盘点", STOCKTAKE)],
)
def test_an_exact_match_comes_first(place, query, expected):
    assert place.recall(query)[0] == expected


@pytest.mark.parametrize("query", ["7.2-rc1", "ERR_42", "盘点"])
def test_reranking_keeps_an_exact_match_first(place, query):
    ranking = place.rank(query)
    ids, _ = ranking.best(fusion.RERANK_DEPTH)
    mixed = fusion.mix_reranked(ranking, ids, reranker().score(query, [place.texts[i] for i in ids]), NO_NEIGHBOURS)
    assert mixed.best(1)[0] == ids[0]


@pytest.mark.parametrize("query", ["a & !", "'"])
def test_punctuation_is_no_error(place, query):
    assert len(place.recall(query)) == 10


def test_the_end_of_a_long_memory_is_found():
    long = " ".join([*ROUTINE[1:7], *ROUTINE[12:]] * 45) + " the spare key is under the blue flowerpot"
    place = Place([*ROUTINE, long])
    assert long in place.recall("where is the key hidden")
    assert place.recall("spare key")[0] == long


@pytest.mark.parametrize("pending", [{14}, range(15)], ids=["just committed", "no model"])
def test_a_memory_without_a_vector_is_found_by_keyword(pending):
    pallet = "Pallet 88 is in bay four"
    assert Place([*ROUTINE, pallet], pending).recall("where did we put pallet 88")[0] == pallet


def test_few_memories():
    assert Place([]).recall("key") == []
    assert Place(ROUTINE[:1]).recall("unrelated") == ROUTINE[:1]
    assert Place(ROUTINE[12:]).recall("vehicle maintenance") == [ROUTINE[13], ROUTINE[12]]
    assert len(Place([f"Invoice {n} was paid" for n in range(12)]).recall("invoice")) == 10


def test_an_answer_is_lifted_by_the_question_before_it():
    question, answer = "Which colour did the client choose for the logo?", "Teal, in the end, after a long debate."
    query = "logo colour"
    beside = Place([*ROUTINE, question, answer]).rank(query)
    apart = Place([question, *ROUTINE, answer]).rank(query)
    assert beside.scores[-1] > apart.scores[-1]
