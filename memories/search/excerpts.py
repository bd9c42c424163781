"""Finds the part of a long memory that matched."""

import math
from collections import Counter

from memories.search.terms import memory_terms, query_terms


def best_excerpt(content: str, query: str, size: int, nearest: tuple[int, int] | None = None) -> tuple[int, int]:
    """The span of `size` characters richest in the query's rarer terms, or else the one at the `nearest` chunk."""
    if len(content) <= size:
        return 0, len(content)
    wanted = set(query_terms(query))
    starts = [*range(0, len(content) - size, max(size // 2, 1)), len(content) - size]
    matches = [wanted.intersection(memory_terms(content[start : start + size])) if wanted else () for start in starts]
    spread = Counter(term for terms in matches for term in terms)
    centre = sum(nearest) / 2 if nearest else 0

    def merit(index: int) -> tuple[float, float]:
        rarity = math.fsum(math.log(len(starts) / spread[term]) for term in matches[index])
        return rarity, -abs(starts[index] + size / 2 - centre)

    start = starts[max(range(len(starts)), key=merit)]
    return start, start + size
