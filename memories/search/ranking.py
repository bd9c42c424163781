"""From the evidence for one query to a ranking."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from memories.search import fusion, timing
from memories.search.dates import QueryTime
from memories.search.relevance import Scale

LOOKUP_WORDS = 2


class Chunks(NamedTuple):
    """Chunks of memories, and how near each is to a probe."""

    ids: np.ndarray  # of their memories
    cosines: np.ndarray
    products: np.ndarray  # with the centred vector
    lengths: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    def nearest_of_each(self) -> "Chunks":
        """By ascending id."""
        by_memory = np.lexsort((-self.products, self.ids))
        best = by_memory[np.diff(self.ids[by_memory], prepend=-1) != 0]
        return Chunks(*(column[best] for column in self))


class Evidence(NamedTuple):
    query: str  # with its typos mended, and less any bounds in time
    asked: QueryTime
    keywords: fusion.KeywordMatches
    timeline: timing.Timeline | None
    nearest: Chunks | None  # one a memory. None if the model is unavailable
    cosines: fusion.Cosines | None  # the same, calibrated
    neighbours_of: Callable[[np.ndarray], fusion.Neighbours] | None = None

    @property
    def mode(self) -> str:
        return "hybrid" if self.nearest else "keyword"

    @property
    def is_lookup(self) -> bool:
        """The query is a name or a code, more than a question."""
        return len(self.query.split()) <= LOOKUP_WORDS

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
    steps: dict[str, fusion.Ranking]  # as it stood after each kind of evidence

    def why(self, memory_id: int) -> dict[str, float]:
        """What each step added to the memory's relevance, or took from it."""
        after = [self.scale.relevance(step.scores_of([memory_id])[memory_id]) for step in self.steps.values()]
        return dict(zip(self.steps, np.diff(np.round(after, 4), prepend=0).round(4).tolist(), strict=True))


def rank(evidence: Evidence, min_similarity: float | None = None) -> Ranked:
    timeline, nearest = evidence.timeline, evidence.nearest
    also = timeline.ids if timeline else fusion.NO_IDS
    fused = fusion.fuse(evidence.keywords, evidence.cosines, also, evidence.is_lookup)
    scale = Scale.of(fused.crowd, evidence.keywords)
    timed = timing.lift_by_time(fused, evidence.asked, timeline, scale.weak_score) if timeline else fused
    neighbours_of = evidence.neighbours_of
    neighbours = neighbours_of(timed.best(fusion.SEEDS)[0]) if neighbours_of else fusion.NO_NEIGHBOURS
    ranking = fusion.add_context(timed, neighbours)
    steps = {"meaning": fused.rescored(fused.by_meaning), "keywords": fused, "time": timed, "session": ranking}
    if min_similarity is not None:
        close = np.isin(ranking.ids, nearest.ids[nearest.cosines >= min_similarity] if nearest else [])
        ranking = fusion.Ranking(ranking.ids[close], ranking.scores[close])
    return Ranked(ranking, neighbours, scale, min_similarity is not None, steps)
