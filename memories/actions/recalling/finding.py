"""Gathers the evidence for a query: its words, its meaning and its time."""

import logging
from collections.abc import Callable
from functools import partial

import numpy as np
from django.utils import timezone

from memories.embedding import serving
from memories.embedding.encoders import Chunk
from memories.embedding.serving import QueryVector
from memories.search import fusion, spelling
from memories.search.dates import read_time
from memories.search.ranking import Chunks, Evidence
from memories.search.terms import memory_terms, weighted_terms
from memories.storage import evidence, records, sessions
from memories.storage.evidence import Pending
from memories.storage.selection import Selection

logger = logging.getLogger(__name__)

# How much of a caller's not yet embedded text one recall will embed for itself.
PENDING_CHARACTERS = 24_000

Embed = Callable[[str], list[Chunk]]


def find(selection: Selection, pending: Pending, vector: QueryVector, depth: int = 0) -> Evidence:
    """`depth` is how far down the ranking the caller will read."""
    query, encoder = vector.query, serving.ready_encoder(selection.model_name)
    keywords = by_keyword(selection, query)
    mended = _mend_typos(selection, query, keywords, encoder.is_word if encoder else spelling.is_short)
    if mended != query:
        query, vector, keywords = mended, QueryVector(mended), by_keyword(selection, mended)
    neighbours_of = sessions.neighbour_finder(selection)
    asked = read_time(query, timezone.now())
    timeline = evidence.timeline(selection, asked.period) if asked.period or asked.wants_newest else None
    nearest = cosines = None
    passing, _ = keywords.best(len(keywords.ids) if selection.late_share else fusion.KEYWORD_DEPTH)
    if selection.late_share:
        passing = evidence.first_passing(selection, passing, max(depth, fusion.KEYWORD_DEPTH))
    also = passing[: fusion.KEYWORD_DEPTH]
    # Last, since the query's vector is being made while PostgreSQL answers all the rest.
    if encoder and (
        nearest := by_meaning(selection, pending, encoder.encode_memory, partial(vector.by, encoder), also)
    ):
        cosines = fusion.Cosines(nearest.ids, encoder.calibration.of_query(nearest.cosines), nearest.lengths)
    if selection.late_share:
        tested = np.concatenate([passing, *(found.ids for found in (nearest, timeline) if found)])
        keywords = keywords.only(np.isin(keywords.ids, tested))
    return Evidence(query, asked, keywords, timeline, nearest, cosines, neighbours_of)


def by_keyword(selection: Selection, text: str) -> fusion.KeywordMatches:
    terms, size = weighted_terms(text), selection.size
    postings = evidence.postings(selection, list(terms))
    return fusion.bm25(postings, terms, size.memories, size.terms / max(size.memories, 1))


def by_meaning(
    selection: Selection, pending: Pending, embed: Embed, make_vector: Callable[[], np.ndarray], also: np.ndarray
) -> Chunks | None:
    """The nearest chunk of each near memory, and of the memories `also` however far. None if the model fails."""
    # Embedding the few that wait lets a caller find its own writes by meaning with no worker.
    unembedded = records.by_id(selection.tenant_id, _affordable(pending)).values()
    try:
        embedded_now = [embed(record.content) for record in unembedded]
        vector = make_vector()
    except Exception:
        logger.exception("The model failed on a search; answering by keyword")
        return None
    chunks = evidence.nearest_chunks(selection, vector, also)
    rows = [
        (record.id, float(chunk.vector @ vector), length, chunk.start, chunk.end)
        for record, parts in zip(unembedded, embedded_now, strict=True)
        for length in [memory_terms(record.content, record.tags).total()]
        for chunk in parts
    ]
    if rows:
        chunks = Chunks(*map(np.append, chunks, zip(*rows, strict=True)))
    return chunks.nearest_of_each()


def _affordable(pending: Pending) -> list[int]:
    ids, budget = [], PENDING_CHARACTERS
    for memory_id, characters in pending.few.items():
        if characters <= budget:
            ids.append(memory_id)
            budget -= characters
    return ids


def _mend_typos(
    selection: Selection, query: str, keywords: fusion.KeywordMatches, is_word: Callable[[str], bool]
) -> str:
    if not (guesses := spelling.guess_spellings(query, keywords.unknown_terms, is_word)):
        return query
    holders = evidence.holders(selection, [term for by_term in guesses.values() for term in by_term])
    return spelling.respell(query, guesses, holders, is_word)
