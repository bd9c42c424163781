"""One search from start to end: ask PostgreSQL for evidence, fuse it, and load the best memories."""

import logging
from typing import NamedTuple

import numpy as np
from django.utils import timezone

from memories.embedding import serving
from memories.embedding.encoders import Encoder
from memories.embedding.reranker import Reranker
from memories.embedding.serving import QueryVector
from memories.search import fusion, queries
from memories.search.dates import named_period
from memories.search.excerpts import best_excerpt
from memories.search.queries import Chunks, Pending
from memories.search.selection import Selection
from memories.search.sessions import neighbour_finder
from memories.search.terms import memory_terms, query_terms, query_weights
from memories.storage import records
from memories.storage.records import Record

logger = logging.getLogger(__name__)

# How much of a caller's not yet embedded text one recall will embed for itself.
PENDING_CHARACTERS = 24_000
RERANK_CHARACTERS = 1000


class Hit(NamedTuple):
    record: Record
    score: float | None = None
    similarity: float | None = None
    span: tuple[int, int] | None = None  # of the chunk nearest in meaning


class Found(NamedTuple):
    hits: list[Hit]
    mode: str


def search(
    selection: Selection,
    pending: Pending,
    query: str,
    limit: int,
    min_similarity: float | None,
    reranker: Reranker | None,
    started: QueryVector | None = None,
) -> Found:
    vector = started or QueryVector(query)
    encoder = serving.ready_encoder(selection.model_name)
    memories, terms = selection.size
    if not memories:
        return Found([], "hybrid" if encoder else "keyword")
    postings = queries.postings(selection, query_terms(query))
    keywords = fusion.bm25(postings, query_weights(query), memories, terms / memories)
    find_neighbours = neighbour_finder(selection)
    period = named_period(query, timezone.now())
    dated = queries.occurred_in(selection, *period.window) if period else None
    # Last, since the query's vector is being made while PostgreSQL answers all the rest.
    nearest = _nearest(selection, pending, encoder, vector, keywords) if encoder else None
    candidates = fusion.fuse(
        keywords,
        fusion.Cosines(nearest.ids, nearest.cosines, nearest.lengths) if nearest else None,
        dated,
    )
    neighbours = find_neighbours(candidates.best(fusion.SEEDS)[0])
    ranking = fusion.add_context(candidates, neighbours)
    if min_similarity is not None:
        close = np.isin(ranking.ids, nearest.ids[nearest.cosines >= min_similarity] if nearest else [])
        ranking = fusion.Ranking(ranking.ids[close], ranking.scores[close])
    if reranker:
        leaders = _hits(selection, ranking, fusion.RERANK_DEPTH, nearest)
        logits = reranker.score(query, [_matching_part(hit, query) for hit in leaders])
        ranking = fusion.mix_reranked(ranking, np.array([hit.record.id for hit in leaders]), logits, neighbours)
    return Found(_hits(selection, ranking, limit, nearest), "hybrid" if nearest else "keyword")


def _nearest(
    selection: Selection, pending: Pending, encoder: Encoder, query: QueryVector, keywords: fusion.KeywordMatches
) -> Chunks | None:
    """Each memory's nearest chunk, by ascending id. None if the model fails."""
    unembedded = _unembedded(selection, pending)
    try:
        embedded_now = encoder.encode_memories([record.content for record in unembedded])
        vector = query.by(encoder)
    except Exception:
        logger.exception("The model failed on a recall; answering by keyword")
        return None
    chunks = queries.nearest_chunks(selection, vector, keywords.best(fusion.KEYWORD_DEPTH)[0])
    rows = [
        (record.id, float(chunk.vector @ vector), length, chunk.start, chunk.end)
        for record, parts in zip(unembedded, embedded_now, strict=True)
        for length in [memory_terms(record.content).total()]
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


def _hits(selection: Selection, ranking: fusion.Ranking, limit: int, nearest: Chunks | None) -> list[Hit]:
    ids, scores = ranking.best(limit)
    loaded = records.by_id(selection.tenant_id, ids.tolist())
    hits = []
    for memory_id, score in zip(ids.tolist(), scores.tolist(), strict=True):
        record = loaded.get(memory_id)
        if record is None or not record.current:  # erased or replaced since it was ranked
            continue
        hit = Hit(record, round(score, 6))
        if (
            nearest
            and (row := nearest.ids.searchsorted(memory_id)) < len(nearest.ids)
            and nearest.ids[row] == memory_id
        ):
            similarity = round(min(max(float(nearest.cosines[row]), -1), 1), 4)
            hit = hit._replace(similarity=similarity, span=(int(nearest.starts[row]), int(nearest.stops[row])))
        hits.append(hit)
    return hits


def _matching_part(hit: Hit, query: str) -> str:
    start, stop = hit.span or best_excerpt(hit.record.content, query, RERANK_CHARACTERS)
    return hit.record.content[start:stop]
