"""From the evidence for one query to a ranking."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from memories.search import fusion, timing
from memories.search.dates import QueryTime
from memories.search.relevance import Scale


class Chunks(NamedTuple):
    """Chunks of memories, and each one's cosine to a vector."""

    ids: np.ndarray  # of their memories
    cosines: np.ndarray
    lengths: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    def nearest_of_each(self) -> "Chunks":
        """By ascending id."""
        by_memory = np.lexsort((-self.cosines, self.ids))
        best = by_memory[np.diff(self.ids[by_memory], prepend=-1) != 0]
        return Chunks(*(column[best] for column in self))


class Evidence(NamedTuple):
    query: str  # with its typos mended
    asked: QueryTime
    keywords: fusion.KeywordMatches
    timeline: timing.Timeline | None
    nearest: Chunks | None  # one a memory. None if the model is unavailable
    cosines: fusion.Cosines | None  # the same, calibrated
    neighbours_of: Callable[[np.ndarray], fusion.Neighbours]

    @property
    def mode(self) -> str:
        return "hybrid" if self.nearest else "keyword"

    def nearest_chunk(self, memory_id: int) -> tuple[float | None, tuple[int, int] | None]:
        """Its cosine and span, where they are known."""
        chunks = self.nearest
        if not chunks or (row := chunks.ids.searchsorted(memory_id)) == len(chunks.ids) or chunks.ids[row] != memory_id:
            return None, None
        return round(min(max(float(chunks.cosines[row]), -1), 1), 4), (int(chunks.starts[row]), int(chunks.stops[row]))


class Ranked(NamedTuple):
    ranking: fusion.Ranking
    neighbours: fusion.Neighbours
    scale: Scale
    is_filtered: bool  # by similarity, so that no link may bring in what the ranking lacks


def rank(evidence: Evidence, min_similarity: float | None = None) -> Ranked:
    timeline, nearest = evidence.timeline, evidence.nearest
    candidates = fusion.fuse(evidence.keywords, evidence.cosines, timeline.ids if timeline else fusion.NO_IDS)
    if timeline:
        candidates = timing.lift_by_time(candidates, evidence.asked, timeline)
    neighbours = evidence.neighbours_of(candidates.best(fusion.SEEDS)[0])
    ranking = fusion.add_context(candidates, neighbours)
    if min_similarity is not None:
        close = np.isin(ranking.ids, nearest.ids[nearest.cosines >= min_similarity] if nearest else [])
        ranking = fusion.Ranking(ranking.ids[close], ranking.scores[close])
    scale = Scale.of(candidates.crowd, evidence.keywords.has_unknown_code, len(nearest.ids) if nearest else 0)
    return Ranked(ranking, neighbours, scale, is_filtered=min_similarity is not None)
