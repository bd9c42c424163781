"""Judges whether a memory is worth bringing up unasked. Some memory is always nearest, so it has to stand out."""

import math
from collections.abc import Sequence

import numpy as np

from memories.search.fusion import CROWD_RANK, NO_COSINES, KeywordMatches, Ranking, union
from memories.search.ranking import Evidence
from memories.search.relevance import Scale

LEAST_CROWD = 0.12  # the cosine to stand out from, where few memories are near at all
WORDS_WEIGHT = 0.13
# Words count by their share of the part, times its breadth to this power: a long part shares more of them by chance.
BREADTH_POWER = 1.5
WHOLE_SHARE = 0.6  # of a score, beside the best part's
ALONE_COST = 0.2  # or that part counts alone, less this, as a quoted error does amid a long log
NOTE_LENGTH, LENGTH_COST = 25, 0.04  # in terms; and for each factor of e that a memory is longer
ALARM_LIFT = 0.04

# Scores are put on the scale of a cosine, since links compare them as shares.
BASE = 0.25
# How far one memory alone must stand out, and how much further for each factor of e up to many.
LEAST_LEAD, LEAD_PER_CHANCE, MANY_MEMORIES = 0.15, 0.016, 1000
STRONG_ABOVE = 0.15
CLOSE_BEHIND = 0.04  # a weak match comes only with a best one that is no further ahead


def promise(keywords: KeywordMatches, is_alarm: bool) -> float:
    """Which parts to spend the model's time on."""
    return float(_by_words(keywords).max(initial=0)) + ALARM_LIFT * is_alarm


def salience(whole: Evidence, parts: Sequence[Evidence]) -> Ranking:
    ids = union(*(found.ids for it in (whole, *parts) for found in (it.keywords, it.cosines) if found))
    scores = _lead(whole, ids)
    if parts:
        best = np.max([_lead(part, ids) for part in parts], axis=0)
        scores = np.maximum(WHOLE_SHARE * scores + (1 - WHOLE_SHARE) * best, best - ALONE_COST)
    return Ranking(ids, BASE + scores)


def scale_among(memories: int) -> Scale:
    """What is not even a weak match goes unsaid."""
    weak = BASE + LEAST_LEAD + LEAD_PER_CHANCE * math.log(min(memories, MANY_MEMORIES))
    return Scale(weak, weak + STRONG_ABOVE)


def bar(best: float, scale: Scale) -> float:
    """The least score to give beside the best one."""
    return min(max(best - CLOSE_BEHIND, scale.weak_score), scale.strong_score)


def _lead(evidence: Evidence, ids: np.ndarray) -> np.ndarray:
    """How far each memory stands out. Words count up to twice as much where no vector tells its meaning."""
    keywords, cosines = evidence.keywords, evidence.cosines or NO_COSINES
    keyword_rows, cosine_rows = ids.searchsorted(keywords.ids), ids.searchsorted(cosines.ids)
    crowd = np.sort(np.append(cosines.values, [LEAST_CROWD] * CROWD_RANK))[-CROWD_RANK]
    lead, unsaid, lengths = np.zeros(len(ids)), np.ones(len(ids)), np.ones(len(ids))
    lead[cosine_rows], unsaid[cosine_rows] = cosines.legibility * (cosines.values - crowd), 1 - cosines.legibility
    lead[keyword_rows] += (1 + unsaid[keyword_rows]) * _by_words(keywords)
    lengths[keyword_rows], lengths[cosine_rows] = keywords.lengths, cosines.lengths
    return lead - LENGTH_COST * np.log(lengths.clip(NOTE_LENGTH) / NOTE_LENGTH)


def _by_words(keywords: KeywordMatches) -> np.ndarray:
    return WORDS_WEIGHT * keywords.scores * keywords.breadth**BREADTH_POWER
