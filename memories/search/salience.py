"""Judges whether a memory is worth bringing up unasked. Some memory is always nearest, so it has to stand out."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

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
# A long memory has a passage near anything. Between these lengths in terms, it pays so much for each factor of e.
SHORT, LONG, LENGTH_COST = 30, 300, 0.1
QUOTE_WORDS, QUOTE_LIFT = 5, 0.2  # for having so many words of an error in a row, which always makes a weak match
ALARM_LIFT = 0.04  # to a part's promise

# Scores are put on the scale of a cosine, since links compare them as shares.
BASE = 0.25
# How far one memory alone must stand out, and how much further for each factor of e up to many.
LEAST_LEAD, LEAD_PER_CHANCE, MANY_MEMORIES = 0.15, 0.016, 1000
STRONG_ABOVE = 0.15
CLOSE_BEHIND = 0.08  # a weak match comes only with a best one that is no further ahead

_WORD = re.compile(r"[^\W\d_]{2,}")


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


def lift_quoters(ranking: Ranking, scale: Scale, errors: Iterable[str], contents: Mapping[int, str]) -> Ranking:
    """An error's line has many words of its own, such as names, so a note that quotes it shares only a few."""
    phrases = {phrase for error in errors for phrase in _phrases(error)}
    quoters = [key for key, content in contents.items() if not phrases.isdisjoint(_phrases(content))]
    lifted = np.maximum(ranking.scores + QUOTE_LIFT, scale.weak_score)
    return ranking.rescored(np.where(np.isin(ranking.ids, quoters), lifted, ranking.scores))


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
    return lead - LENGTH_COST * np.log(lengths.clip(SHORT, LONG) / SHORT)


def _phrases(text: str) -> Iterator[tuple[str, ...]]:
    words = _WORD.findall(text.lower())
    return zip(*(words[start:] for start in range(QUOTE_WORDS)), strict=False)


def _by_words(keywords: KeywordMatches) -> np.ndarray:
    return WORDS_WEIGHT * keywords.scores * keywords.breadth**BREADTH_POWER
