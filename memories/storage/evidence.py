"""The evidence for a query. Every query starts from the caller's shelves, so its cost follows what the caller sees.

Results come back as packed arrays: building a Python object for each row would take longer than finding it.
"""

import math
from typing import NamedTuple

import numpy as np
from pgvector import HalfVector

from memories.search import fusion
from memories.search.dates import Period
from memories.search.ranking import Chunks
from memories.search.timing import Timeline
from memories.storage.selection import Selection
from orgtree.storage.planning import IN_TENANT, PER_ROW
from orgtree.storage.sql import fetch, number_array, unpack

FEW_PENDING = 16
# Up to this many chunks, comparing with all of them is no slower than shortlisting first.
EXACT_SCAN_CHUNKS = 5000
SIGNATURES_A_VECTOR = 12  # that can be scanned in the time of looking one vector up
TERMS_PER_CHUNK = 100
SHORTLIST_FACTOR = 4  # times the root of the number of chunks: 400 of 10,000, and 1,264 of 100,000
LEAST_SHORTLISTED = 2500  # chunks to reckon with, however few pass a filter
TIMELINE_LIMIT = 2000
MAX_PROBES = 20_000  # of the index by term, for the guesses at one query's typos


class Pending(NamedTuple):
    count: int  # type: ignore[assignment]
    few: dict[int, int]  # characters by id, newest first; empty if there are more than FEW_PENDING


def count_pending(selection: Selection) -> Pending:
    if not selection.has_pending:
        return Pending(0, {})
    [(count, few)] = fetch(
        f"""
        SELECT count(*), CASE WHEN count(*) <= {FEW_PENDING} THEN array_agg(ARRAY[memory_id, characters]) END
        FROM unnest(%(shelves)s::bigint[]) shelf, LATERAL (
            SELECT * FROM memories_pendingembedding WHERE shelf_id = shelf AND {IN_TENANT} {PER_ROW}
        ) p WHERE model_id = %(model)s AND {selection.condition()}
        """,
        **selection.parameters,
    )
    return Pending(count, dict(sorted(few or (), reverse=True)))


def postings(selection: Selection, terms: list[int]) -> fusion.Postings:
    # One number a posting, since gathering an array costs as much as the scan. BM25 is flat long before the caps.
    rows = fetch(
        f"""
        SELECT p.* FROM unnest(%(terms)s::bigint[]) WITH ORDINALITY wanted(key, position), LATERAL (
            SELECT array_send(array_agg((memory_id << 20) | (least(frequency, 63) << 14) | least(length, 16383)))
            FROM memory_plugin.posting
            WHERE shelf_id = ANY(%(shelves)s::bigint[]) AND term = key AND {selection.candidate()}
        ) p ORDER BY position
        """,
        terms=number_array(terms),
        **selection.parameters,
    )
    by_term = [unpack(packed, "i8") for (packed,) in rows or [(None,)]]
    numbers = np.concatenate(by_term)
    positions = np.repeat(np.arange(len(by_term)), list(map(len, by_term)))
    return fusion.Postings(positions, numbers >> 20, numbers >> 14 & 63, numbers & 16383)


def holders(selection: Selection, terms: list[int]) -> dict[int, int]:
    """How many memories have each of the terms that any has. Of very many shelves, the largest are asked."""
    largest = sorted(selection.shelves, key=selection.shelves.__getitem__, reverse=True)[: MAX_PROBES // len(terms)]
    rows = fetch(
        f"""
        SELECT term, count(*) FROM unnest(%(largest)s::bigint[]) shelf, LATERAL (
            SELECT term FROM memory_plugin.posting
            WHERE shelf_id = shelf AND term = ANY(%(terms)s::bigint[]) AND {selection.candidate()} {PER_ROW}
        ) p GROUP BY term
        """,
        terms=number_array(terms),
        largest=number_array(largest),
        **selection.parameters,
    )
    return dict(rows)


def nearest_chunks(selection: Selection, vector: np.ndarray, also: np.ndarray) -> Chunks:
    """Exact cosines: of every chunk, or in a large selection of the nearest by sign bits and of the memories `also`."""
    memories, terms = selection.size
    chunk_estimate = max(memories, terms // TERMS_PER_CHUNK)
    share = selection.late_share or 1
    shortlist = SHORTLIST_FACTOR * math.isqrt(max(int(chunk_estimate * share), LEAST_SHORTLISTED))
    chunks = "SELECT * FROM memory_plugin.chunk WHERE model_id = %(model)s"
    of_memory = f"LATERAL ({chunks} AND tenant_id = %(tenant)s AND memory_id = key {PER_ROW}) c"
    shelved = sum(size.memories for size in selection.shelves.values())
    if chunk_estimate <= max(EXACT_SCAN_CHUNKS, shelved // SIGNATURES_A_VECTOR):
        source = f"{chunks} AND shelf_id = ANY(%(whole)s::bigint[]) AND {selection.condition()}"
        if selection.picked.memories:
            source += f" UNION ALL SELECT c.* FROM unnest(%(picked)s::bigint[]) key, {of_memory}"
    else:
        source = f"""
            SELECT c.* FROM (({_shortlist(selection)}) UNION SELECT unnest(%(also)s::bigint[])) shortlist(key),
                {of_memory}
        """
    [row] = fetch(
        f"""
        SELECT array_send(array_agg(memory_id)), array_send(array_agg(-(embedding <#> %(vector)s::halfvec))),
            array_send(array_agg((length::bigint << 40) | (start::bigint << 20) | stop))
        FROM ({source}) c
        """,
        vector=HalfVector(vector),
        also=number_array(also.tolist()),
        shortlist=shortlist,
        likely=math.ceil(2 * shortlist / share),
        **selection.parameters,
    )
    ids, cosines, extents = map(unpack, row, ("i8", "f8", "i8"))
    return Chunks(ids, cosines, extents >> 40, extents >> 20 & 0xFFFFF, extents & 0xFFFFF)


def _shortlist(selection: Selection) -> str:
    def nearest(which: str) -> str:
        # Distance and id share one number, which PostgreSQL sorts faster than a row. The newer wins a tie.
        return f"""
            SELECT -packed & ((1::bigint << 44) - 1) AS memory_id FROM (
                SELECT ((signature <~> (SELECT binary_quantize(%(vector)s::halfvec)))::bigint << 44) - memory_id
                FROM memory_plugin.chunk
                WHERE shelf_id = ANY(%(shelves)s::bigint[]) AND model_id = %(model)s AND {selection.candidate()}
                ORDER BY 1 {which}
            ) nearest(packed)
        """

    if not selection.late_share:
        return nearest("LIMIT %(shortlist)s")
    # The second part sorts them all. It runs only if too few of the first pass.
    parts = (
        f"SELECT * FROM ({nearest(which)}) nearest WHERE {selection.late_test()}"
        for which in ("LIMIT %(likely)s", "OFFSET %(likely)s")
    )
    return f"{' UNION ALL '.join(parts)} LIMIT %(shortlist)s"


def first_passing(selection: Selection, ids: np.ndarray, count: int) -> np.ndarray:
    """The first of these candidates that pass the filters that are applied last."""
    passing, step = fusion.NO_IDS, math.ceil(2 * count / selection.late_share)
    while len(ids) and len(passing) < count:
        [(packed,)] = fetch(
            f"""SELECT array_send(array_agg(memory_id)) FROM (
                    SELECT * FROM unnest(%(ids)s::bigint[]) memory_id WHERE {selection.late_test()} LIMIT %(count)s
                ) passing""",
            ids=number_array(ids[:step].tolist()),
            count=count - len(passing),
            **selection.parameters,
        )
        passing, ids, step = np.append(passing, unpack(packed, "i8")), ids[step:], step * 4
    return passing


def timeline(selection: Selection, period: Period | None) -> Timeline:
    """The newest memories in the period and then around it, or the newest of all."""
    first, last = period.window if period else (None, None)
    spans = [(period.start, period.end), (first, period.start), (period.end, last)] if period else [(None, None)]
    # Under row-level security, an index serves a plain comparison but not one that holds `coalesce`.
    order = f"ORDER BY occurred_at DESC, id DESC LIMIT {TIMELINE_LIMIT}"
    [row] = fetch(
        f"""
        SELECT array_send(array_agg(id)), array_send(array_agg(extract(epoch FROM occurred_at)::float8))
        FROM unnest(%(starts)s::timestamptz[], %(ends)s::timestamptz[]) given(first, last), LATERAL (
            SELECT coalesce(first, '-infinity'), coalesce(last, 'infinity') {PER_ROW}
        ) span(start, stop), LATERAL (
            SELECT id, occurred_at FROM unnest(%(shelves)s::bigint[]) shelf, LATERAL (
                SELECT id, occurred_at FROM memory_plugin.memory
                WHERE shelf_id = shelf AND current AND {selection.condition("id")}
                  AND occurred_at >= start AND occurred_at < stop {order}
            ) m {order}
        ) m
        """,
        starts=[start for start, _ in spans],
        ends=[end for _, end in spans],
        **selection.parameters,
    )
    ids, seconds = map(unpack, row, ("i8", "f8"))
    newest_first = np.lexsort((ids, seconds))[::-1]
    return Timeline(ids[newest_first], seconds[newest_first])
