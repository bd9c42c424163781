"""The evidence of a query's words."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from memories.actions.recalling.index_cache import Copy
from memories.search.fusion import NO_IDS
from memories.search.keywords import ID_SHIFT, KeywordSearch
from memories.search.terms import weighted_terms
from memories.storage import evidence, shelf_indexes
from memories.storage.selection import Selection


def search_by_keyword(selection: Selection, copies: Mapping[int, Copy], text: str) -> KeywordSearch:
    weights = weighted_terms(text)
    return keyword_search(selection, postings_of(selection, copies, list(weights)), weights)


def keyword_search(
    selection: Selection, postings: Mapping[int, np.ndarray], weights: dict[int, float]
) -> KeywordSearch:
    size = selection.size
    return KeywordSearch([postings[it] for it in weights], weights, size.memories, size.terms / max(size.memories, 1))


def postings_of(selection: Selection, copies: Mapping[int, Copy], terms: list[int]) -> dict[int, np.ndarray]:
    uncopied = selection.shelves.keys() - copies.keys()
    stored = evidence.postings(selection, terms, uncopied) if terms and uncopied else []
    copied = _through_copies(selection, copies, terms) if terms and copies else ()
    parts: list[list[np.ndarray]] = [[] for _ in terms]
    for position, packed in [*enumerate(map(np.sort, stored)), *copied]:
        parts[position].append(packed)
    return dict(zip(terms, map(_merged, parts), strict=True))


def _merged(parts: list[np.ndarray]) -> np.ndarray:
    parts = [packed for packed in parts if len(packed)]
    return parts[0] if len(parts) == 1 else np.sort(np.concatenate([NO_IDS, *parts]), kind="stable")


def _through_copies(
    selection: Selection, copies: Mapping[int, Copy], terms: list[int]
) -> Iterator[tuple[int, np.ndarray]]:
    """Each term's position with its postings, for each shelf."""
    pairs = list(product(copies, range(len(terms))))
    kept = [copies[shelf_id].postings.get(terms[position], NO_IDS) for shelf_id, position in pairs]
    newer = shelf_indexes.postings_after(
        selection.tenant_id,
        [
            (shelf_id, terms[position], int(packed[-1]) >> ID_SHIFT if len(packed) else 0)
            for (shelf_id, position), packed in zip(pairs, kept, strict=True)
        ],
    )
    sieves = {shelf_id: selection.sieve(shelf_id) for shelf_id in copies}
    for (shelf_id, position), old, new in zip(pairs, kept, newer, strict=True):
        packed = np.concatenate([old, new]) if len(new) else old
        copies[shelf_id].keep(terms[position], packed)
        sieve = sieves[shelf_id]
        yield position, packed[sieve(packed >> ID_SHIFT)] if sieve else packed
