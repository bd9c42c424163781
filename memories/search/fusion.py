"""From what the database found to scored memories.

Scores are on one fixed scale, that of a calibrated cosine: about 0.1 for an unrelated memory, 0.5 for an answer in
other words, and up to 1 or so when the words match too. Memory ids are integers that grow with time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

# Cosines must be given for the nearest memories, and for this many of the best by keyword.
KEYWORD_DEPTH = 100

# The crowd is the tenth nearest memory, or the middle one of fewer. Among a very few, all may be answers.
CROWD_RANK, LEAST_CROWD_RANK = 10, 5
USUAL_NEARNESS, USUAL_LENGTH = 0.27, 20  # with no vectors to tell
# The first few shared words count for nothing, since a paraphrase has none and a bystander often has one.
WORDS_WEIGHT, WORDS_BY_CHANCE = 0.14, 0.03
# Vectors confuse ERR_42 with ERR_41. It goes by the square of their share, since a version named in passing is no key.
CODE_LIFT = 0.8
LOOKUP_LIFT = 0.1  # for having all of a query of a word or two, however many others do
# For a memory with no vector: the cosine to expect with no word of the query, and what all of them add.
UNRELATED, MEANING_OF_WORDS = 0.05, 0.6
# A long text's vector drowns one fact in it. From the first length to the second, its words make up for that, by half.
DROWNING_LENGTHS, DROWNED_SHARE = (100, 400), 0.5

# A memory of fewer terms than this is less likely to hold an answer, and matches by accident more easily.
FULL_LENGTH = 30
BREVITY_COST, IN_CONVERSATION = 0.025, 0.1  # for each factor of e that it is shorter
# Outside a conversation the cost stops here: there, a few words are a terse fact and not "thanks, you too".
TERSE_LENGTH = 12

SEEDS = 30
NEIGHBOUR_REACH = 2
# How strongly a seed lifts the memories two before it, one before, itself, one after and two after. What follows
# gets more: an answer comes after the question that has the query's words.
NEIGHBOUR_LIFTS = np.array([0.8, 0.4, 0.0, 1.3, 1.15])
SEED_FADE = 0.08  # a seed this far behind the best lifts e times less

RERANK_DEPTH = 30
RERANK_WEIGHT = 0.25

_COMPLETE = 1 - 1e-9  # coverage of every term, allowing for rounding
_UNKNOWN_LENGTH = FULL_LENGTH / 2
NO_IDS: np.ndarray = np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class Cosines:
    """The best chunk's calibrated cosine for each of some memories, in any order."""

    ids: np.ndarray
    values: np.ndarray
    lengths: np.ndarray
    legibility: float = 1  # how far the model could read the query


NO_COSINES = Cosines(NO_IDS, np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Neighbours:
    """One row for each memory within `NEIGHBOUR_REACH` of a seed in its session, in any order."""

    seeds: np.ndarray
    offsets: np.ndarray  # -1 for the memory before the seed, 1 for the next, and so on
    ids: np.ndarray
    lengths: np.ndarray


NO_NEIGHBOURS = Neighbours(NO_IDS, NO_IDS, NO_IDS, NO_IDS)


@dataclass(frozen=True)
class Ranking:
    """Scored memories, by ascending id."""

    ids: np.ndarray
    scores: np.ndarray

    def best(self, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Ids and scores, best first, and the newer first among equals."""
        rows = _best_rows(self.scores, limit)
        return self.ids[rows], self.scores[rows]

    def rows(self, ids: np.ndarray) -> np.ndarray:
        return _rows(self.ids, ids)

    def scores_of(self, ids: Sequence[int]) -> dict[int, float]:
        """0 for a memory that is not in the ranking."""
        if not len(self.ids):
            return dict.fromkeys(ids, 0.0)
        wanted = np.array(ids, dtype=np.int64)
        rows = np.minimum(self.rows(wanted), len(self.ids) - 1)
        return dict(zip(ids, np.where(self.ids[rows] == wanted, self.scores[rows], 0).tolist(), strict=True))

    def rescored(self, scores: np.ndarray) -> Self:
        return replace(self, scores=scores)


@dataclass(frozen=True)
class KeywordMatches(Ranking):
    """A score of 1 is every term of the query, once, in a memory of the usual length."""

    lengths: np.ndarray
    coverage: np.ndarray  # the share of the query's terms that a memory holds, weighted by rarity
    codes: np.ndarray  # the part of that which is identifiers
    familiarity: float  # the share of the query's terms that any memory holds
    breadth: float  # the root of the number of the query's terms, by weight: half of many says more than half of two
    has_unknown_code: bool

    @property
    def complete(self) -> np.ndarray:
        """The ids of the memories that have every term."""
        return self.ids[self.coverage > _COMPLETE]


class Crowd(NamedTuple):
    """What the memories nearest to a query are like."""

    nearness: float
    length: float
    compared: int  # how many have a cosine


@dataclass(frozen=True)
class Candidates(Ranking):
    lengths: np.ndarray
    by_meaning: np.ndarray  # the scores before keywords were added
    crowd: Crowd


def fuse(
    keywords: KeywordMatches, cosines: Cosines | None = None, also: np.ndarray = NO_IDS, is_lookup: bool = False
) -> Candidates:
    """Meaning and keywords together. The memories `also` are among the candidates even if they have neither."""
    cosines = cosines or NO_COSINES
    ids = union(keywords.ids, cosines.ids, also)
    keyword_rows, cosine_rows = _rows(ids, keywords.ids), _rows(ids, cosines.ids)
    lengths = np.full(len(ids), _UNKNOWN_LENGTH)
    lengths[keyword_rows], lengths[cosine_rows] = keywords.lengths, cosines.lengths
    meaning = np.full(len(ids), UNRELATED)
    meaning[cosine_rows] += cosines.legibility * (cosines.values - UNRELATED)
    crowd = _crowd(meaning[cosine_rows], cosines.lengths)
    by_meaning = meaning - BREVITY_COST * _brevity(lengths.clip(TERSE_LENGTH))

    # Words stand in for meaning as far as the vector cannot give it. A good match with no cosine is not embedded yet.
    unsaid = np.zeros(len(ids))
    unsaid[keyword_rows[_best_rows(keywords.scores, KEYWORD_DEPTH)]] = 1
    unsaid[cosine_rows] = 1 - cosines.legibility
    by_words = MEANING_OF_WORDS * keywords.coverage
    added = unsaid[keyword_rows] * by_words
    drowned = np.interp(keywords.lengths, DROWNING_LENGTHS, (0, DROWNED_SHARE))
    added += drowned * (UNRELATED + by_words - meaning[keyword_rows] - added).clip(0)

    added += (WORDS_WEIGHT * keywords.breadth * keywords.scores - WORDS_BY_CHANCE).clip(0)
    added += CODE_LIFT * keywords.codes**2
    scores = by_meaning.copy()
    scores[keyword_rows] += added
    complete = _rows(ids, keywords.complete if is_lookup else NO_IDS)
    scores[complete] += LOOKUP_LIFT
    if len(complete) == 1:  # the only memory that has the name comes first
        scores[complete] = max(scores.max() + 0.01, UNRELATED + MEANING_OF_WORDS)
    return Candidates(ids, scores, lengths, by_meaning, crowd)


def add_context(candidates: Candidates, neighbours: Neighbours) -> Ranking:
    """Seeds lift the memories around them part of the way to the best direct match, which nothing overtakes."""
    if not len(neighbours.ids):
        return Ranking(candidates.ids, candidates.scores)
    ids = union(candidates.ids, neighbours.ids)
    known = _rows(ids, candidates.ids)
    scores, lengths = np.full(len(ids), min(UNRELATED, candidates.scores.min())), np.empty(len(ids))
    scores[known], lengths[known] = candidates.scores, candidates.lengths
    lengths[_rows(ids, neighbours.ids)] = neighbours.lengths
    best = scores.max()
    strengths = np.exp((scores - best) / SEED_FADE)
    lifted = _lift_neighbours(ids, scores, strengths, neighbours)
    still_to_pay = IN_CONVERSATION * _brevity(lengths) - BREVITY_COST * _brevity(lengths.clip(TERSE_LENGTH))
    return Ranking(ids, np.where(scores == best, best, lifted - still_to_pay))


def mix_reranked(ranking: Ranking, ids: np.ndarray, logits: np.ndarray, neighbours: Neighbours) -> Ranking:
    """Reorder the ranking's best `ids` by the reranker's logits as well. They stay ahead, and the best score stays.

    `neighbours` are those that `add_context` was given: the reranker reads each memory without its context.
    """
    if not len(ids):
        return ranking
    all_ids = union(ranking.ids, neighbours.seeds, neighbours.ids)
    reranked = _rows(all_ids, ids)
    merits = np.zeros(len(all_ids))
    merits[reranked] = (logits - logits.min()) / (np.ptp(logits) or 1)
    merits = _lift_neighbours(all_ids, merits, merits / 3, neighbours)
    scores = ranking.scores.copy()
    scores[ranking.rows(ids)] += RERANK_WEIGHT * merits[reranked]
    return ranking.rescored(scores - (scores.max() - ranking.scores.max()))


def _crowd(cosines: np.ndarray, lengths: np.ndarray) -> Crowd:
    if not len(cosines):
        return Crowd(USUAL_NEARNESS, USUAL_LENGTH, 0)
    nearest = _best_rows(cosines, min(max(len(cosines) // 2 + 1, LEAST_CROWD_RANK), CROWD_RANK))
    nearness = float(cosines[nearest[-1]]) if len(nearest) >= LEAST_CROWD_RANK else UNRELATED
    return Crowd(nearness, float(lengths[nearest].mean()), len(cosines))


def _brevity(lengths: np.ndarray) -> np.ndarray:
    return np.log(FULL_LENGTH / lengths.clip(2, FULL_LENGTH))


def _lift_neighbours(ids: np.ndarray, scores: np.ndarray, strengths: np.ndarray, neighbours: Neighbours) -> np.ndarray:
    """Move each neighbour's score part of the way to the best, by its seeds' strengths."""
    lifts = NEIGHBOUR_LIFTS[neighbours.offsets + NEIGHBOUR_REACH] * strengths[_rows(ids, neighbours.seeds)]
    return scores - (scores.max() - scores) * np.expm1(-np.bincount(_rows(ids, neighbours.ids), lifts, len(ids)))


def union(*ids: np.ndarray) -> np.ndarray:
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
