"""Lifts the memories that occurred when a query asks about."""

from typing import NamedTuple

import numpy as np

from memories.search.dates import QueryTime
from memories.search.fusion import Candidates
from memories.search.relevance import STRONG_SCORES, WEAK_SCORES

WINDOW_LIFT = 0.15  # for occurring around the period
PERIOD_LIFT = 0.2  # more, for occurring in it
AS_GOOD = 0.8  # of the best score: among such matches, "the latest" means the newest


class Timeline(NamedTuple):
    """Memories in the window of a query's period, or the newest of all if it has none. Newest first."""

    ids: np.ndarray
    seconds: np.ndarray  # since 1970


def lift_by_time(candidates: Candidates, asked: QueryTime, timeline: Timeline) -> Candidates:
    scores, rows = candidates.scores.copy(), candidates.rows(timeline.ids)
    in_period = rows
    if asked.period:
        start, end = asked.period.start.timestamp(), asked.period.end.timestamp()
        in_period = rows[(timeline.seconds >= start) & (timeline.seconds < end)]
    if not asked.topic:  # the time is the whole question
        floor = max(STRONG_SCORES[1], scores.max(initial=0))
        scores[in_period] = floor + np.linspace(0.1, 0.05, len(in_period))
        return candidates.rescored(scores)
    if asked.period:
        # The right day does not make a memory about something else relevant.
        on_topic = (candidates.scores / WEAK_SCORES[0]).clip(0, 1) ** 2
        scores[rows] += WINDOW_LIFT * on_topic[rows]
        scores[in_period] += PERIOD_LIFT * on_topic[in_period]
    if asked.wants_newest:
        rivals = rows[scores[rows] >= max(AS_GOOD * scores.max(initial=0), WEAK_SCORES[0])]
        scores[rivals] = scores.max(initial=0) + np.linspace(0.02, 0.01, len(rivals))
    return candidates.rescored(scores)
