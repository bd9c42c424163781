"""Lifts the memories that occurred when a query asks about."""

from typing import NamedTuple

import numpy as np

from memories.search.dates import QueryTime
from memories.search.fusion import Candidates
from memories.search.relevance import STRONG_SCORES

WINDOW_LIFT = 0.15  # for occurring around the period
PERIOD_LIFT = 0.2  # more, for occurring in it
ON_TOPIC = 0.1  # above a weak match's score, for all of that lift
AS_GOOD = 0.8  # of the best score: among such matches, "the latest" means the newest
OUT_OF_TIME = 0.05  # an unrelated memory's score
TIMELINE_LIMIT = 2000


class Timeline(NamedTuple):
    """Memories in the window of a query's period, or the newest of all if it has none. Newest first."""

    ids: np.ndarray
    seconds: np.ndarray  # since 1970


def lift_by_time(candidates: Candidates, asked: QueryTime, timeline: Timeline, weak_score: float) -> Candidates:
    scores, rows, period = candidates.scores.copy(), candidates.rows(timeline.ids), asked.period
    in_period = rows
    if period:
        start, end = period.start.timestamp(), period.end.timestamp()
        in_period = rows[(timeline.seconds >= start) & (timeline.seconds < end)]
    if not asked.topic:  # the time is the whole question, so sharing its words counts for nothing
        if period and period.edges == "vague" and not len(in_period):
            in_period = rows
        scores = _under(OUT_OF_TIME, scores)
        scores[rows] = OUT_OF_TIME + np.linspace(0.02, 0.01, len(rows))
        scores[in_period] = STRONG_SCORES[1] + np.linspace(0.1, 0.05, len(in_period))
        return candidates.rescored(scores)
    if period:
        # The right day does not make a memory about something else relevant.
        on_topic = ((candidates.scores - weak_score) / ON_TOPIC).clip(0, 1)
        near = in_period if period.edges == "vague" else rows
        scores[near] += WINDOW_LIFT * on_topic[near]
        scores[in_period] += PERIOD_LIFT * on_topic[in_period]
        answers = in_period[on_topic[in_period] > 0]
        # A full timeline lacks some of the period's memories, which would be taken for others.
        if period.edges == "firm" and len(answers) and len(rows) < TIMELINE_LIMIT:
            others = ~np.isin(candidates.ids, timeline.ids)
            scores[others] = _under(AS_GOOD * scores[answers].min(), scores[others])
    if asked.wants_newest:
        rivals = rows[scores[rows] >= max(AS_GOOD * scores.max(initial=0), weak_score)]
        scores[rivals] = scores.max(initial=0) + np.linspace(0.02, 0.01, len(rivals))
    return candidates.rescored(scores)


def _under(ceiling: float, scores: np.ndarray) -> np.ndarray:
    """In the same order."""
    return scores * (ceiling / scores.max(initial=ceiling))
