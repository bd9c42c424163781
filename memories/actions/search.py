"""One search from start to end: ask PostgreSQL for evidence, fuse it, and load the best memories."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple
from uuid import UUID

import numpy as np
from django.utils import timezone

from memories.actions import nearest
from memories.embedding import serving
from memories.embedding.encoders import Encoder
from memories.embedding.reranker import Reranker
from memories.embedding.serving import QueryVector
from memories.search import freshness, fusion, spelling, timing
from memories.search.dates import QueryTime, read_time
from memories.search.excerpts import best_excerpt
from memories.search.judging import judge_by_words
from memories.search.relevance import Match, Scale, match_of
from memories.search.sessions import neighbour_finder
from memories.search.terms import weighted_terms
from memories.storage import evidence as queries
from memories.storage import links, records
from memories.storage.evidence import Chunks, Pending
from memories.storage.records import Record
from memories.storage.selection import Selection

RERANK_CHARACTERS = 1000
RULE_DEPTH = 10  # how far down a GLOBAL memory is looked for that the results above it contradict
CHAIN_STEPS = 8
FOLDED_DEPTH = 20  # how many more memories are ranked to take the places of folded ones


@dataclass(frozen=True)
class Query:
    text: str = ""
    limit: int = 10
    min_similarity: float | None = None
    min_relevance: float | None = None
    fold: bool = False  # restatements into one result


class Hit(NamedTuple):
    record: Record
    score: float | None = None  # relevance as a share of the best result's
    relevance: float | None = None
    similarity: float | None = None
    span: tuple[int, int] | None = None  # of the chunk nearest in meaning
    possibly_outdated_by: UUID | None = None
    copies: tuple[UUID, ...] = ()

    @property
    def match(self) -> Match | None:
        return None if self.relevance is None else match_of(self.relevance)


class Found(NamedTuple):
    hits: list[Hit]
    mode: str


def search(
    selection: Selection, pending: Pending, query: Query, reranker: Reranker | None, started: QueryVector | None = None
) -> Found:
    vector = started or QueryVector(query.text)
    encoder = serving.ready_encoder(selection.model_name)
    if not selection.size[0]:
        return Found([], "hybrid" if encoder else "keyword")

    text, keywords = _match_words(selection, query.text, encoder)
    if text != query.text:
        vector = QueryVector(text)
    find_neighbours = neighbour_finder(selection)
    asked = read_time(text, timezone.now())
    timeline = queries.timeline(selection, asked.period) if asked.period or asked.wants_newest else None
    # Last, since the query's vector is being made while PostgreSQL answers all the rest.
    chunks = cosines = None
    if encoder:
        by_keyword, _ = keywords.best(fusion.KEYWORD_DEPTH)
        if chunks := nearest.to_vector(
            selection, pending, encoder.encode_memory, partial(vector.by, encoder), by_keyword
        ):
            cosines = fusion.Cosines(chunks.ids, encoder.calibration.of_query(chunks.cosines), chunks.lengths)

    candidates = fusion.fuse(keywords, cosines, timeline.ids if timeline else fusion.NO_IDS)
    if timeline:
        candidates = timing.lift_by_time(candidates, asked, timeline)
    neighbours = find_neighbours(candidates.best(fusion.SEEDS)[0])
    ranking = fusion.add_context(candidates, neighbours)
    if query.min_similarity is not None:
        close = np.isin(ranking.ids, chunks.ids[chunks.cosines >= query.min_similarity] if chunks else [])
        ranking = fusion.Ranking(ranking.ids[close], ranking.scores[close])
    if reranker:
        ranking = _rerank(selection, reranker, text, ranking, neighbours, chunks)

    literal = keywords.complete if len(text.split()) == 1 else fusion.NO_IDS
    entries, loaded = _follow_links(selection, ranking, query, asked, set(literal.tolist()))
    hits = _hits(entries, loaded, Scale.of(candidates.crowd, keywords.has_unknown_code), chunks)
    return Found(
        [hit for hit in hits if (hit.relevance or 0) >= (query.min_relevance or 0)], "hybrid" if chunks else "keyword"
    )


def _match_words(selection: Selection, text: str, encoder: Encoder | None) -> tuple[str, fusion.KeywordMatches]:
    """The query with its typos mended, and the memories that have its words."""
    terms = weighted_terms(text)
    postings = queries.postings(selection, list(terms))
    is_word = encoder.is_word if encoder else spelling.is_short
    unknown = {
        term for term, count in zip(terms, np.bincount(postings.terms, minlength=len(terms)), strict=True) if not count
    }
    if guesses := spelling.guess_spellings(text, unknown, is_word):
        holders = queries.holders(selection, [term for by_term in guesses.values() for term in by_term])
        if holders:
            text = spelling.respell(text, guesses, holders, is_word)
            terms = weighted_terms(text)
            postings = queries.postings(selection, list(terms))
    memories, length = selection.size
    return text, fusion.bm25(postings, list(terms.values()), memories, length / memories)


def _rerank(
    selection: Selection,
    reranker: Reranker,
    text: str,
    ranking: fusion.Ranking,
    neighbours: fusion.Neighbours,
    chunks: Chunks | None,
) -> fusion.Ranking:
    leaders = records.by_id(selection.tenant_id, ranking.best(fusion.RERANK_DEPTH)[0].tolist())
    passages = []
    for record in leaders.values():
        _, span = _nearest_chunk(chunks, record.id)
        start, stop = span or best_excerpt(record.content, text, RERANK_CHARACTERS)
        passages.append(record.content[start:stop])
    return fusion.mix_reranked(ranking, np.array(list(leaders)), reranker.score(text, passages), neighbours)


def _follow_links(
    selection: Selection, ranking: fusion.Ranking, query: Query, asked: QueryTime, literal: set[int]
) -> tuple[list[freshness.Entry], dict[int, Record]]:
    """The results in their final order, and their records."""
    depth = max(query.limit + FOLDED_DEPTH * query.fold, RULE_DEPTH * selection.mixes_global)
    leaders = ranking.best(depth)[0].tolist()
    loaded, known = links.records_with_links(selection, leaders)
    known.update(_challenges_to_rules([loaded[key] for key in leaders[:RULE_DEPTH] if key in loaded]))
    for _ in range(CHAIN_STEPS):
        entries = freshness.Order(ranking, leaders, known, asked, literal).entries(query.fold)
        if query.min_similarity is not None:  # a link may have brought in a memory that fails it
            entries = [entry for entry in entries if entry.id in ranking.ids]
        # A memory that a link brings in may be outdated in its turn.
        newcomers = [entry.id for entry in entries[: query.limit] if entry.id not in loaded]
        more, further = links.records_with_links(selection, newcomers)
        loaded |= more
        if further <= known:
            break
        known |= further
    return entries[: query.limit], loaded


def _challenges_to_rules(best: list[Record]) -> Iterator[freshness.Link]:
    """Narrower notes that are ahead of a GLOBAL one on the same fact. Rules must lead even where the worker has not
    compared the two: not yet, or because the rule is newer than the notes of many places."""
    for note, rule in combinations(best, 2):
        if rule.is_global and not note.is_global:
            older, newer = sorted((note, rule), key=links.end_of)
            if verdict := judge_by_words(older.content, newer.content):
                yield freshness.Link(links.end_of(older), links.end_of(newer), *verdict)


def _hits(entries: list[freshness.Entry], loaded: dict[int, Record], scale: Scale, chunks: Chunks | None) -> list[Hit]:
    # One may have been erased or replaced since it was ranked.
    entries = [entry for entry in entries if entry.id in loaded and loaded[entry.id].current]
    relevances = [scale.relevance(entry.score) for entry in entries]
    return [
        Hit(
            loaded[entry.id],
            round(relevance / relevances[0], 6),
            round(relevance, 4),
            *_nearest_chunk(chunks, entry.id),
            entry.outdated_by,
            entry.copies,
        )
        for entry, relevance in zip(entries, relevances, strict=True)
    ]


def _nearest_chunk(chunks: Chunks | None, memory_id: int) -> tuple[float | None, tuple[int, int] | None]:
    """Its cosine and span, where they are known."""
    if not chunks or (row := chunks.ids.searchsorted(memory_id)) == len(chunks.ids) or chunks.ids[row] != memory_id:
        return None, None
    return round(min(max(float(chunks.cosines[row]), -1), 1), 4), (int(chunks.starts[row]), int(chunks.stops[row]))
