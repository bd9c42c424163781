"""Each memory's chunk that is nearest to a vector. The few memories that wait for the worker are embedded here."""

import logging
from collections.abc import Callable

import numpy as np

from memories.embedding.encoders import Chunk
from memories.search.terms import memory_terms
from memories.storage import evidence as queries
from memories.storage import records
from memories.storage.evidence import Chunks, Pending
from memories.storage.records import Record
from memories.storage.selection import Selection

logger = logging.getLogger(__name__)

# How much of a caller's not yet embedded text one recall will embed for itself.
PENDING_CHARACTERS = 24_000

Embed = Callable[[str], list[Chunk]]


def to_vector(
    selection: Selection, pending: Pending, embed: Embed, make_vector: Callable[[], np.ndarray], also: np.ndarray
) -> Chunks | None:
    """By ascending id, and with the memories `also` however far they are. None if the model fails."""
    unembedded = _unembedded(selection, pending)
    try:
        embedded_now = [embed(record.content) for record in unembedded]
        vector = make_vector()
    except Exception:
        logger.exception("The model failed on a search; answering by keyword")
        return None
    chunks = queries.nearest_chunks(selection, vector, also)
    rows = [
        (record.id, float(chunk.vector @ vector), length, chunk.start, chunk.end)
        for record, parts in zip(unembedded, embedded_now, strict=True)
        for length in [memory_terms(record.content, record.tags).total()]
        for chunk in parts
    ]
    if rows:
        chunks = Chunks(*map(np.append, chunks, zip(*rows, strict=True)))
    by_memory = np.lexsort((-chunks.cosines, chunks.ids))
    best = by_memory[np.diff(chunks.ids[by_memory], prepend=-1) != 0]
    return Chunks(*(column[best] for column in chunks))


def _unembedded(selection: Selection, pending: Pending) -> list[Record]:
    """What this recall embeds for itself, so that a caller finds its own writes by meaning with no worker."""
    ids, budget = [], PENDING_CHARACTERS
    for memory_id, characters in pending.few:
        if characters <= budget:
            ids.append(memory_id)
            budget -= characters
    return list(records.by_id(selection.tenant_id, ids).values()) if ids else []
