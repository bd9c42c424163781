import numpy as np
import pytest

from memories.search import signatures

pytestmark = pytest.mark.pure


def blocks_of(vectors, step):
    blocks = []
    for start in range(0, len(vectors), step):
        some = vectors[start : start + step]
        blocks = signatures.with_added(blocks, start + np.arange(len(some)), np.packbits(some > 0, axis=1))
    return blocks


@pytest.mark.parametrize("dimensions", [100, 384, 1024])
@pytest.mark.parametrize("step", [7, 3000])
def test_a_vector_is_found_by_a_noisy_copy_unless_it_was_removed(monkeypatch, dimensions, step):
    monkeypatch.setattr(signatures, "BLOCK", 256)
    chance = np.random.default_rng(0)
    vectors = chance.standard_normal((3000, dimensions), np.float32)
    blocks = blocks_of(vectors, step)

    for key in (0, 255, 256, 2999):
        query = vectors[key] + 0.5 * chance.standard_normal(dimensions, np.float32)
        assert signatures.likely_nearest(blocks, query, 5)[0] == key
        others = signatures.likely_nearest(signatures.without(blocks, [key]), query, 3000)
        assert sorted(others) == [other for other in range(3000) if other != key]


def test_the_newer_wins_a_tie():
    assert signatures.likely_nearest(blocks_of(np.ones((50, 8)), 50), np.ones(8), 3).tolist() == [49, 48, 47]


def test_nothing_is_near_in_an_empty_copy():
    assert not len(signatures.likely_nearest([], np.ones(8), 3))
