"""Guessing which vectors are nearest a query from their signs alone."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

BLOCK = 16_384  # signatures that are scanned together, and copied when one of them changes
RESCORED = 6  # times as many as are wanted

_SUMMED = 512  # signatures at a time, so that their values stay in the processor's cache
_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0).astype(np.float32)


class Block(NamedTuple):
    ids: np.ndarray  # of the memories; a long one has several signatures
    words: np.ndarray  # a column of 64-bit words for each

    @property
    def size(self) -> int:
        return self.ids.nbytes + self.words.nbytes

    def only(self, mask: np.ndarray) -> "Block":
        rows = np.flatnonzero(mask)
        return self if len(rows) == len(mask) else Block(self.ids[rows], self.words.take(rows, axis=1))


def with_added(blocks: Sequence[Block], ids: np.ndarray, signatures: np.ndarray) -> list[Block]:
    """`signatures` has a row of bytes for each id."""
    kept = list(blocks)
    if not len(ids):
        return kept
    words = _as_words(signatures).T
    if kept and len(kept[-1].ids) < BLOCK:
        last = kept.pop()
        ids, words = np.concatenate([last.ids, ids]), np.concatenate([last.words, words], axis=1)
    starts = range(0, len(ids), BLOCK)
    return kept + [Block(ids[at : at + BLOCK].copy(), words[:, at : at + BLOCK].copy()) for at in starts]


def without(blocks: Sequence[Block], ids: Sequence[int]) -> list[Block]:
    if not ids:
        return list(blocks)
    left = (block.only(np.isin(block.ids, ids, invert=True)) for block in blocks)
    return [block for block in left if len(block.ids)]


def likely_nearest(blocks: Sequence[Block], vector: np.ndarray, count: int) -> np.ndarray:
    """Ids, the likeliest first and the newer first among equals."""
    query = _as_words(np.packbits(vector > 0)[None]).T
    distances = [np.bitwise_count(block.words ^ query).sum(axis=0, dtype=np.uint16) for block in blocks]
    if not distances:
        return np.empty(0, np.int64)
    farthest = _least_that_holds(np.concatenate(distances), RESCORED * count)
    near = [block.only(distance <= farthest) for block, distance in zip(blocks, distances, strict=True)]
    ids = np.concatenate([block.ids for block in near])
    scores = _against_values(np.concatenate([block.words for block in near], axis=1), vector)
    best = np.flatnonzero(scores >= np.partition(scores, -count)[-count]) if len(ids) > count else np.arange(len(ids))
    return ids[best[np.lexsort((ids[best], scores[best]))[::-1][:count]]]


def _least_that_holds(distances: np.ndarray, count: int) -> int:
    """Counting at a few distances is several times quicker than partitioning, with so many ties."""
    values = range(int(distances.max(initial=0)) + 1)
    return bisect_right(values, count, key=lambda distance: int(np.count_nonzero(distances <= distance)))


def _against_values(words: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """The sum of the query's values where a signature is positive. That tells far more than the query's signs do."""
    signatures = np.ascontiguousarray(words.T).view(np.uint8)
    width = signatures.shape[1]
    values = np.zeros(8 * width, np.float32)
    values[: len(vector)] = vector
    by_byte = values.reshape(width, 8) @ _BITS_OF_BYTE
    starts = np.arange(0, 256 * width, 256)
    parts = np.array_split(signatures, len(signatures) // _SUMMED + 1)
    return np.concatenate([np.einsum("ij->i", by_byte.take(part + starts)) for part in parts])


def _as_words(signatures: np.ndarray) -> np.ndarray:
    rows, width = signatures.shape
    padded = np.zeros((rows, -(-width // 8) * 8), np.uint8)
    padded[:, :width] = signatures
    return padded.view(np.uint64)
