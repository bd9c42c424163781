"""Reading the signatures and postings of large shelves whole, and then only what has changed.

A shelf's memories get their ids under its lock, so none can appear later below an id that has been seen. Vectors can,
and the last postings of a very long text: the worker makes them, in any order.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from memories.storage.evidence import PACKED_POSTING
from orgtree.storage.planning import IN_TENANT, PER_ROW, unindexed, unseen
from orgtree.storage.sql import fetch, number_array, unpack


class Progress(NamedTuple):
    """How far a shelf has been read."""

    changes: int | None = None
    last_changed: list[int] = []
    newest_embedded: int = 0
    awaited: list[int] = []  # memories below that which have no vector yet
    awaits_terms: bool = False  # the worker may still add postings of memories below it

    def changed_since(self, earlier: "Progress") -> list[int] | None:
        """None if the shelf no longer lists them all, or has had another past since, as after a restore."""
        if earlier.changes is None or self.changes is None:
            return []
        count = self.changes - earlier.changes
        older = self.last_changed[count:]
        follows = 0 <= count <= len(self.last_changed) and older == earlier.last_changed[: len(older)]
        return self.last_changed[:count] if follows else None


class News(NamedTuple):
    progress: Progress
    ids: np.ndarray  # of the memories of the signatures
    signatures: np.ndarray  # a row of bytes each: those that are new, and those of changed versions
    any_came_back: bool


def news(tenant_id: int, model_id: int, read: Mapping[int, Progress]) -> dict[int, News]:
    """By shelf. One that no longer exists is left out."""
    rows = fetch(
        _NEWS,
        tenant=tenant_id,
        model=model_id,
        shelves=number_array(read),
        changes=[progress.changes for progress in read.values()],
        newest=number_array(progress.newest_embedded for progress in read.values()),
        awaited=[number_array(progress.awaited) for progress in read.values()],
    )
    found = {}
    for shelf_id, changes, last_changed, newest, awaited, awaits_terms, any_came_back, count, packed in rows:
        # Each is an id, the number of bits, and the bits.
        table = np.frombuffer(packed or b"", np.uint8).reshape(count, -1 if count else 12)
        ids = table[:, :8].copy().view(">i8").ravel().astype(np.int64)
        progress = Progress(changes, last_changed, newest, awaited, awaits_terms)
        found[shelf_id] = News(progress, ids, table[:, 12:], any_came_back)
    return found


_SIGNATURES = """SELECT memory_id, signature FROM memory_plugin.chunk
    WHERE tenant_id = %(tenant)s AND shelf_id = shelf AND model_id = %(model)s"""
_NEWS = f"""
    SELECT shelf, s.changes, s.last_changed, greatest(seen, c.newest),
        ARRAY(SELECT memory_id FROM memories_pendingembedding
              WHERE shelf_id = shelf AND {unindexed("model_id")} = %(model)s AND {IN_TENANT}
                AND {unindexed("memory_id")} <= greatest(seen, c.newest)),
        (SELECT memory_id FROM memories_chore
         WHERE kind = 'terms' AND tenant_id = %(tenant)s AND memory_id <= greatest(seen, c.newest)
         ORDER BY memory_id LIMIT 1) IS NOT NULL,
        EXISTS (SELECT FROM unnest(changed) key, LATERAL (
            SELECT FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND id = key AND current LIMIT 1) m),
        c.count, c.packed
    FROM unnest({unseen("shelves")}, {unseen("changes")}, {unseen("newest")}, %(awaited)s::text[])
            known(shelf, changes_seen, seen, awaited),
        LATERAL (
            SELECT changes, last_changed,
                last_changed[:least(coalesce(changes - changes_seen, 0), cardinality(last_changed))] AS changed
            FROM memory_plugin.shelf WHERE tenant_id = %(tenant)s AND id = shelf LIMIT 1
        ) s, LATERAL (
            SELECT count(*), max(memory_id), string_agg(int8send(memory_id) || varbit_send(signature), '') FROM (
                {_SIGNATURES} AND memory_id > seen
                UNION ALL
                SELECT c.* FROM (SELECT DISTINCT unnest(awaited::bigint[] || changed)) again(key),
                    LATERAL ({_SIGNATURES} AND memory_id = key {PER_ROW}) c WHERE key <= seen
            ) c
        ) c(count, newest, packed)
"""


def postings_after(tenant_id: int, wanted: Sequence[tuple[int, int, int]]) -> list[np.ndarray]:
    """For each shelf, term and memory id, the packed postings of later memories, in order."""
    shelves, terms, ids = map(number_array, zip(*wanted, strict=True))
    rows = fetch(
        f"""
        SELECT p.* FROM unnest(%(shelves)s::bigint[], %(terms)s::bigint[], %(ids)s::bigint[])
            WITH ORDINALITY wanted(shelf, key, seen, position), LATERAL (
            SELECT array_send(array_agg({PACKED_POSTING})) FROM memory_plugin.posting
            WHERE tenant_id = %(tenant)s AND shelf_id = shelf AND term = key AND memory_id > seen
        ) p ORDER BY position
        """,
        tenant=tenant_id,
        shelves=shelves,
        terms=terms,
        ids=ids,
    )
    return [np.sort(unpack(packed, "i8"), kind="stable") for (packed,) in rows]
