"""BM25 over a query's postings. Where they are many, a rough pass picks the memories that are worth scoring in full."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from memories.search.fusion import NO_IDS, KeywordMatches, Ranking, union

K1 = 1.0
B = 0.5
# Uncapped, BM25 would bury the one fact in a long document among short notes.
MAX_RELATIVE_LENGTH = 2

CONTENDERS = 3000  # weaker matches than these count only if they have every term, a cosine or a date

# A posting is one number: a memory's id, the term's frequency in it, and its length. BM25 is flat long before the caps.
ID_SHIFT, FREQUENCY_SHIFT = 20, 14
MAX_FREQUENCY, MAX_LENGTH = 63, 16383

SLICE = 16_384  # postings that the rough pass takes together, so that they stay in the processor's cache
_BELOW_ID = 2**ID_SHIFT - 1


class KeywordSearch:
    def __init__(
        self, postings: Sequence[np.ndarray], query: Mapping[int, float], memory_count: int, mean_length: float
    ) -> None:
        """`query` has the weight of each term, found or not; a code's is over 1. `postings` has each one's, sorted."""
        self._postings, self._mean_length = postings, max(mean_length, 1.0)
        self.unknown_terms = {term for term, packed in zip(query, postings, strict=True) if not len(packed)}
        weights, holders = np.array(list(query.values())), np.array(list(map(len, postings)))
        # The count may have been read a moment before the postings.
        rarity = weights * np.log1p((np.maximum(memory_count - holders, 0) + 0.5) / (holders + 0.5))
        self._shares, self._is_code, self._is_held = rarity / (rarity.sum() or 1), weights > 1, holders > 0
        self._all = self._scored(postings) if holders.sum() <= CONTENDERS else None

    def contenders(self) -> KeywordMatches:
        return self._all or self.among(self.best(CONTENDERS), self._rough_pass[1])

    def best(self, count: int) -> np.ndarray:
        """Ids, best first. Scores that agree to five places may come in either order."""
        return (self._all or self._rough_pass[0]).best(count)[0]

    def among(self, *ids: np.ndarray) -> KeywordMatches:
        wanted = union(*ids)
        return self._scored([_of_memories(packed, wanted) for packed in self._postings])

    def widened(self, matches: KeywordMatches, *ids: np.ndarray) -> KeywordMatches:
        return matches if matches is self._all else self.among(matches.ids, *ids)

    def _scored(self, postings: Sequence[np.ndarray]) -> KeywordMatches:
        packed = np.concatenate([NO_IDS, *postings])
        # A stable sort only has to merge the terms' postings.
        order = (packed >> ID_SHIFT).argsort(kind="stable")
        packed, terms = packed.take(order), np.arange(len(postings)).repeat(list(map(len, postings))).take(order)
        ids, weights = packed >> ID_SHIFT, self._shares.take(terms)
        is_first = np.ones(len(ids), bool)
        is_first[1:] = ids[1:] != ids[:-1]
        firsts, rows = packed[is_first], is_first.cumsum() - 1
        return KeywordMatches(
            firsts >> ID_SHIFT,
            np.bincount(rows, weights * self._strengths(packed, np.float64)),
            (firsts & MAX_LENGTH).astype(float),
            coverage=np.bincount(rows, weights),
            codes=np.bincount(rows, weights * self._is_code[terms]) if self._is_code.any() else np.zeros(len(firsts)),
            familiarity=float(self._shares[self._is_held].sum()),
            breadth=1 / float(np.linalg.norm(self._shares) or 1),
            has_unknown_code=bool((self._is_code & ~self._is_held).any()),
        )

    def _strengths(self, packed: np.ndarray, precision: type[np.floating]) -> np.ndarray:
        """1 for a term that comes once in a memory of the usual length, and always under `K1 + 1`."""
        counts = packed.astype(np.int32)
        frequencies = (counts >> FREQUENCY_SHIFT & MAX_FREQUENCY).astype(precision)
        lengths = np.minimum((counts & MAX_LENGTH).astype(precision) / self._mean_length, MAX_RELATIVE_LENGTH)
        return (K1 + 1) * frequencies / (frequencies + K1 * (1 - B) + K1 * B * lengths)

    @cached_property
    def _rough_pass(self) -> tuple[Ranking, np.ndarray]:
        """Every match with its score as a whole number, and the ids of those that have every term."""
        points = (self._shares * _BELOW_ID / (K1 + 1)).astype(np.float32)
        ids, scores, complete = [], [], []
        for postings in _slices(self._postings):
            # With its points in place of its counts, a posting sorts as one number.
            packed = np.concatenate(postings)
            earned = self._strengths(packed, np.float32) * points.repeat(list(map(len, postings)))
            packed = np.sort(packed & ~_BELOW_ID | earned.astype(np.int32), kind="stable")
            holders = packed >> ID_SHIFT
            lasts = np.flatnonzero(np.append(holders[1:] != holders[:-1], True))
            ids.append(holders.take(lasts))
            scores.append(np.diff((packed & _BELOW_ID).cumsum().take(lasts), prepend=0).astype(np.int32))
            complete.append(ids[-1][np.diff(lasts, prepend=-1) == len(postings)])
        return Ranking(np.concatenate(ids), np.concatenate(scores)), np.concatenate(complete)


def _slices(postings: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
    """By ranges of ids, so that no memory's postings are parted. None is empty."""
    longest = max(postings, key=len)
    step = max(SLICE * len(longest) // sum(map(len, postings)), 1)
    bounds = longest[step::step] & ~_BELOW_ID
    return map(list, zip(*(np.split(packed, packed.searchsorted(bounds)) for packed in postings), strict=True))


def _of_memories(packed: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Both are sorted. The shorter is looked up in the longer."""
    if len(packed) < len(ids):
        holders = packed >> ID_SHIFT
        return packed[ids.take(ids.searchsorted(holders), mode="clip") == holders]
    found = packed.take(packed.searchsorted(ids << ID_SHIFT), mode="clip")
    return found[found >> ID_SHIFT == ids]
