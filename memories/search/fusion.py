"""Ranking maths: pure functions from what the database found to scored memories.

A recall calls `bm25`, `fuse`, `add_context` on the best `SEEDS` and, if asked to, `mix_reranked` on the best
`RERANK_DEPTH`. Memory ids are integers that grow with time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

K1 = 1.2
B = 0.5
# Uncapped, BM25 would bury the one fact in a long document among short notes.
MAX_RELATIVE_LENGTH = 2

# Cosines must be given for at least this many nearest memories, and for this many of the best by keyword.
COSINE_DEPTH = 100
KEYWORD_DEPTH = 100
KEYWORD_WEIGHT = 0.5
# Weaker keyword matches than these count only if they also have a cosine or a date.
MAX_KEYWORD_CANDIDATES = 3000
# Above 1, so that several weak matches side by side do not add up to a strong one.
SHARPNESS = 1.5
DATE_LIFT = 0.5

SEEDS = 30
NEIGHBOUR_REACH = 2
# How strongly a seed lifts the memories two before it, one before, itself, one after and two after. What follows
# gets more: an answer comes after the question that has the query's words.
NEIGHBOUR_LIFTS = np.array([0.15, 0.3, 0.0, 0.45, 0.3])
# A memory of fewer terms than this is less likely to hold an answer, and matches by accident more easily.
FULL_LENGTH = 30

RERANK_DEPTH = 30
RERANK_WEIGHT = 0.3

_COMPLETE = 1 - 1e-9  # coverage of every term, allowing for rounding
_UNKNOWN_LENGTH = FULL_LENGTH / 2
_NO_IDS: np.ndarray = np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class Postings:
    """One row for each query term in each memory that the caller sees, in any order."""

    terms: np.ndarray  # index into the query's terms
    ids: np.ndarray
    frequencies: np.ndarray
    lengths: np.ndarray  # of the memory: the sum of its term frequencies


@dataclass(frozen=True)
class Cosines:
    """The best chunk's cosine for each of some memories, in any order."""

    ids: np.ndarray
    values: np.ndarray
    lengths: np.ndarray


@dataclass(frozen=True)
class Neighbours:
    """One row for each memory within `NEIGHBOUR_REACH` of a seed in its session, in any order."""

    seeds: np.ndarray
    offsets: np.ndarray  # -1 for the memory before the seed, 1 for the next, and so on
    ids: np.ndarray
    lengths: np.ndarray


@dataclass(frozen=True)
class Ranking:
    """Scored memories, by ascending id. Except for BM25's, scores lie in 0..1, relative to the best."""

    ids: np.ndarray
    scores: np.ndarray

    def best(self, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Ids and scores, best first, and the newer first among equals."""
        rows = _best_rows(self.scores, limit)
        return self.ids[rows], self.scores[rows]


@dataclass(frozen=True)
class KeywordMatches(Ranking):
    lengths: np.ndarray
    coverage: np.ndarray  # the share of the query's terms that a memory holds, weighted by rarity


@dataclass(frozen=True)
class Candidates(Ranking):
    lengths: np.ndarray


def bm25(postings: Postings, term_weights: Sequence[float], memory_count: int, mean_length: float) -> KeywordMatches:
    """Score by keyword. `term_weights` has one entry for each term of the query, found or not."""
    terms: np.ndarray = postings.terms.astype(np.intp, copy=False)
    holders = np.bincount(terms, minlength=len(term_weights))
    # The count may have been read a moment before the postings.
    rarity = np.asarray(term_weights) * np.log1p((np.maximum(memory_count - holders, 0) + 0.5) / (holders + 0.5))
    weights = rarity[terms]
    damping = K1 * (1 - B + B * np.minimum(postings.lengths / max(mean_length, 1.0), MAX_RELATIVE_LENGTH))
    ids, rows = np.unique(postings.ids.astype(np.int64, copy=False), return_inverse=True)
    scores = np.bincount(rows, weights * (K1 + 1) * postings.frequencies / (postings.frequencies + damping))
    lengths = np.empty(len(ids))
    lengths[rows] = postings.lengths
    return KeywordMatches(ids, scores, lengths, np.bincount(rows, weights) / rarity.sum())


def fuse(keywords: KeywordMatches, cosines: Cosines | None = None, dated: np.ndarray | None = None) -> Candidates:
    """The first stage. `dated` holds the ids of the memories that occurred in the window of a date in the query."""
    if cosines is None:
        cosines = Cosines(_NO_IDS, np.empty(0), np.empty(0))
    dated = _NO_IDS if dated is None else dated
    if len(keywords.ids) > MAX_KEYWORD_CANDIDATES:
        keywords = _contenders(keywords, _union(cosines.ids, dated))
    ids = _union(keywords.ids, cosines.ids, dated)
    keyword_rows, cosine_rows = _rows(ids, keywords.ids), _rows(ids, cosines.ids)
    by_keyword, by_meaning, lengths = np.zeros(len(ids)), np.zeros(len(ids)), np.full(len(ids), _UNKNOWN_LENGTH)

    by_keyword[keyword_rows] = _relative_to_best(keywords.scores)
    # A good keyword match that comes with no cosine is not embedded yet, so its words stand in for its meaning.
    leaders = _best_rows(keywords.scores, KEYWORD_DEPTH)
    by_meaning[keyword_rows[leaders]] = by_keyword[keyword_rows[leaders]] * keywords.coverage[leaders]
    by_meaning[cosine_rows] = _rescale_cosines(cosines.values)
    lengths[keyword_rows], lengths[cosine_rows] = keywords.lengths, cosines.lengths

    scores = _relative_to_best(KEYWORD_WEIGHT * by_keyword + (1 - KEYWORD_WEIGHT) * by_meaning) ** SHARPNESS
    dated_rows = _rows(ids, dated)
    scores[dated_rows] += DATE_LIFT * (1 + scores[dated_rows])
    if len(leaders):
        # A keyword match far ahead of the next, such as an error code, counts for more than its meaning shows.
        lead = 1 - by_keyword[keyword_rows[leaders[1:2]]].sum()
        scores[keyword_rows[leaders[0]]] += lead * keywords.coverage[leaders[0]]
    complete = keyword_rows[keywords.coverage > _COMPLETE]
    if len(complete) == 1:  # the only memory with every term of the query comes first
        scores[complete] = np.maximum(scores[complete], 1.1 * np.delete(scores, complete).max(initial=0))
    return Candidates(ids, _relative_to_best(scores), lengths)


def add_context(candidates: Candidates, neighbours: Neighbours | None = None) -> Ranking:
    """The final ranking: seeds lift the memories around them, and memories that say little are lowered.

    Both steps map 0..1 onto itself and leave 1 alone, so nothing overtakes the best direct match.
    """
    ids, scores, lengths = candidates.ids, candidates.scores, candidates.lengths
    if neighbours is not None and len(neighbours.ids):
        ids = _union(ids, neighbours.ids)
        known, rows = _rows(ids, candidates.ids), _rows(ids, neighbours.ids)
        scores, lengths = np.zeros(len(ids)), np.empty(len(ids))
        scores[known], lengths[known], lengths[rows] = candidates.scores, candidates.lengths, neighbours.lengths
        scores = _lift_neighbours(ids, scores, neighbours)
    weighted = scores * np.sqrt(lengths.clip(2, FULL_LENGTH) / FULL_LENGTH)
    found = scores > 0
    return Ranking(ids[found], (weighted / (weighted + (1 - scores)))[found])


def mix_reranked(
    ranking: Ranking, ids: np.ndarray, logits: np.ndarray, neighbours: Neighbours | None = None
) -> Ranking:
    """Reorder the ranking's best `ids` by the reranker's logits as well. They stay ahead of the rest.

    `neighbours` are those that `add_context` was given: the reranker reads each memory without its context.
    """
    if not len(ids):
        return ranking
    all_ids = ranking.ids if neighbours is None else _union(ranking.ids, neighbours.seeds, neighbours.ids)
    reranked = _rows(all_ids, ids)
    relevance = np.zeros(len(all_ids))
    relevance[reranked] = _relative_to_best(logits - logits.min())
    if neighbours is not None and len(neighbours.ids):
        relevance = _lift_neighbours(all_ids, relevance, neighbours)
    scores = (1 - RERANK_WEIGHT) * ranking.scores
    scores[_rows(ranking.ids, ids)] += RERANK_WEIGHT * relevance[reranked]
    return Ranking(ranking.ids, _relative_to_best(scores))


def _contenders(keywords: KeywordMatches, also: np.ndarray) -> KeywordMatches:
    keep = keywords.coverage > _COMPLETE
    keep[_best_rows(keywords.scores, MAX_KEYWORD_CANDIDATES)] = True
    rows = np.minimum(_rows(keywords.ids, also), len(keep) - 1)
    keep[rows[keywords.ids[rows] == also]] = True
    return KeywordMatches(keywords.ids[keep], keywords.scores[keep], keywords.lengths[keep], keywords.coverage[keep])


def _lift_neighbours(ids: np.ndarray, scores: np.ndarray, neighbours: Neighbours) -> np.ndarray:
    """Move each neighbour's score part of the way to 1, by its seeds' scores."""
    lifts = NEIGHBOUR_LIFTS[neighbours.offsets + NEIGHBOUR_REACH] * scores[_rows(ids, neighbours.seeds)]
    return scores - (1 - scores) * np.expm1(-np.bincount(_rows(ids, neighbours.ids), lifts, len(ids)))


def _rescale_cosines(cosines: np.ndarray) -> np.ndarray:
    """Map the nearest to 1 and the `COSINE_DEPTH`th to 0, whatever the model's range and however many follow."""
    if not len(cosines):
        return cosines
    depth = min(len(cosines), COSINE_DEPTH)
    last = float(np.partition(cosines, -depth)[-depth])
    # The last of a few memories may be nearly as good as the first, so zero lies further below it.
    floor = last - max(abs(last), 0.01) / depth
    return _relative_to_best(np.maximum(cosines - floor, 0))


def _relative_to_best(scores: np.ndarray) -> np.ndarray:
    return scores / (scores.max(initial=0) or 1)


def _union(*ids: np.ndarray) -> np.ndarray:
    # Faster than np.unique, since a stable sort makes use of the parts that are sorted already.
    merged = np.sort(np.concatenate(ids, dtype=np.int64, casting="unsafe"), kind="stable")
    distinct: np.ndarray = np.ones(len(merged), dtype=bool)
    distinct[1:] = merged[1:] != merged[:-1]
    return merged[distinct]


def _rows(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.asarray(ids.searchsorted(wanted))


def _best_rows(scores: np.ndarray, limit: int) -> np.ndarray:
    """Rows by falling score, the later row first among equals."""
    threshold = np.partition(scores, -limit)[-limit] if 0 < limit < len(scores) else -np.inf
    rows = np.flatnonzero(scores >= threshold)
    return rows[np.argsort(scores[rows], kind="stable")[::-1][:limit]]
