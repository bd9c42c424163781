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
TERMS_PER_CHUNK = 100
SHORTLIST_FACTOR = 4  # times the root of the number of chunks: 400 of 10,000, and 1,264 of 100,000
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
            WHERE shelf_id = ANY(%(shelves)s::bigint[]) AND term = key AND {selection.condition()}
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
            WHERE shelf_id = shelf AND term = ANY(%(terms)s::bigint[]) AND {selection.condition()} {PER_ROW}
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
    chunks = "SELECT * FROM memory_plugin.chunk WHERE model_id = %(model)s"
    of_memory = f"LATERAL ({chunks} AND tenant_id = %(tenant)s AND memory_id = key {PER_ROW}) c"
    if chunk_estimate <= EXACT_SCAN_CHUNKS:
        source = f"{chunks} AND shelf_id = ANY(%(whole)s::bigint[]) AND {selection.condition()}"
        if selection.picked.memories:
            source += f" UNION ALL SELECT c.* FROM unnest(%(picked)s::bigint[]) key, {of_memory}"
    else:
        # Distance and id share one number, which PostgreSQL sorts faster than a row. The newer wins a tie.
        source = f"""
            SELECT c.* FROM (
                SELECT -packed & ((1::bigint << 44) - 1) FROM (
                    SELECT ((signature <~> (SELECT binary_quantize(%(vector)s::halfvec)))::bigint << 44) - memory_id
                    FROM memory_plugin.chunk
                    WHERE shelf_id = ANY(%(shelves)s::bigint[]) AND model_id = %(model)s AND {selection.condition()}
                    ORDER BY 1 LIMIT %(shortlist)s
                ) nearest(packed)
                UNION SELECT unnest(%(also)s::bigint[])
            ) shortlist(key), {of_memory}
        """
    [row] = fetch(
        f"""
        SELECT array_send(array_agg(memory_id)), array_send(array_agg(-(embedding <#> %(vector)s::halfvec))),
            array_send(array_agg((length::bigint << 40) | (start::bigint << 20) | stop))
        FROM ({source}) c
        """,
        vector=HalfVector(vector),
        also=number_array(also.tolist()),
        shortlist=SHORTLIST_FACTOR * math.isqrt(chunk_estimate),
        **selection.parameters,
    )
    ids, cosines, extents = map(unpack, row, ("i8", "f8", "i8"))
    return Chunks(ids, cosines, extents >> 40, extents >> 20 & 0xFFFFF, extents & 0xFFFFF)


def timeline(selection: Selection, period: Period | None) -> Timeline:
    """The newest memories in the period and then around it, or the newest of all."""
    first, last = period.window if period else (None, None)
    spans = [(period.start, period.end), (first, period.start), (period.end, last)] if period else [(None, None)]
    order = f"ORDER BY occurred_at DESC, id DESC LIMIT {TIMELINE_LIMIT}"
    [row] = fetch(
        f"""
        SELECT array_send(array_agg(id)), array_send(array_agg(extract(epoch FROM occurred_at)::float8))
        FROM unnest(%(starts)s::timestamptz[], %(ends)s::timestamptz[]) span(start, stop), LATERAL (
            SELECT id, occurred_at FROM unnest(%(shelves)s::bigint[]) shelf, LATERAL (
                SELECT id, occurred_at FROM memory_plugin.memory
                WHERE shelf_id = shelf AND current AND {selection.condition("id")}
                  AND occurred_at >= coalesce(start, '-infinity') AND occurred_at < coalesce(stop, 'infinity') {order}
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
