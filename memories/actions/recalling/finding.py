"""Gathers the evidence for a query: its words, its meaning and its time."""

from collections.abc import Callable
from datetime import tzinfo

import numpy as np
from django.utils import timezone

from memories.actions.recalling.by_keyword import ask_by_keyword
from memories.actions.recalling.by_meaning import ask_by_meaning
from memories.actions.recalling.index_cache import cache
from memories.embedding import serving
from memories.embedding.serving import QueryVector
from memories.search import fusion, spelling
from memories.search.dates import read_time
from memories.search.ranking import Evidence
from memories.storage import evidence, sessions
from memories.storage.evidence import Unembedded
from memories.storage.selection import Selection
from orgtree.storage.trips import one_trip


def find(
    selection: Selection, pending: Unembedded, vector: QueryVector, zone: tzinfo, depth: int = 0, mend: bool = True
) -> Evidence:
    """`depth` is how far down the ranking the caller will read."""
    query, encoder = vector.query, serving.ready_encoder(selection.model_name)
    asked = read_time(query, timezone.now().astimezone(zone))
    if asked.topic and asked.period and asked.period.edges != "soft":  # "since Monday" only says where to look
        vector = QueryVector(asked.topic)
    copies = cache.copies(selection)
    with one_trip():
        by_keyword = ask_by_keyword(selection, copies, vector.query)
        neighbours_of = sessions.neighbour_finder(selection)
        # Last, since the query's vector is being made while PostgreSQL works on the rest.
        by_meaning = encoder and ask_by_meaning(
            selection, copies, pending, encoder.encode_memory, lambda: encoder.calibration.probe(vector.by(encoder))
        )
    search = by_keyword()
    is_word = encoder.is_word if encoder else spelling.is_short
    if mend and (mended := _mend_typos(selection, query, search.unknown_terms, is_word)) != query:
        return find(selection, pending, QueryVector(mended), zone, depth, mend=False)

    timeline = evidence.timeline(selection, asked.period) if asked.period or asked.wants_newest else None
    if selection.late_share:
        keywords = search.among(evidence.first_passing(selection, search.best, max(depth, fusion.KEYWORD_DEPTH)))
    else:
        keywords = search.contenders()
    nearest = cosines = None
    if encoder and by_meaning:
        nearest = by_meaning(keywords.best(fusion.KEYWORD_DEPTH)[0])
        legibility = encoder.calibration.legibility(vector.by(encoder))
        meanings = encoder.calibration.of_query(nearest.products)
        cosines = fusion.Cosines(nearest.ids, meanings, nearest.lengths, legibility)
    keywords = search.widened(keywords, *(found.ids for found in (nearest, timeline) if found))
    if asked.is_only_time:  # a session's other memories may be of other days
        neighbours_of = _no_neighbours
    return Evidence(vector.query, asked, keywords, timeline, nearest, cosines, neighbours_of)


def _no_neighbours(seeds: np.ndarray) -> fusion.Neighbours:
    return fusion.Neighbours(*[fusion.NO_IDS] * 4)


def _mend_typos(selection: Selection, query: str, unknown_terms: set[int], is_word: Callable[[str], bool]) -> str:
    if not (guesses := spelling.guess_spellings(query, unknown_terms, is_word)):
        return query
    holders = evidence.holders(selection, [term for by_term in guesses.values() for term in by_term])
    return spelling.respell(query, guesses, holders, is_word)
