"""Links between notes: finding what to compare, storing the guesses, and reading those that a recall covers."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import numpy as np

from memories.places import Region
from memories.policy import authority_of
from memories.search.freshness import End, Link
from memories.search.judging import Relation, Verdict
from memories.search.wording import MAX_CHARACTERS
from memories.storage import findings, records, shelves
from memories.storage.records import Record
from memories.storage.selection import Selection
from orgtree.storage.planning import unindexed
from orgtree.storage.sql import execute, fetch, number_array

# What bounds the work for one note on one shelf, however much the shelf holds.
RECENT_CHUNKS = 2000
TERMS = 24
POSTINGS_A_TERM = 40
SHORTLIST = 20
NEAREST = 5
# Likewise on a sibling workspace's shelf, where only a copy is looked for.
TWIN_TERMS = 8
TWIN_POSTINGS = 10

LINKS_A_MEMORY = 16  # that a recall reads


class Nearby(NamedTuple):
    shelf_id: int
    id: int
    content: str
    occurred_at: datetime
    key: str | None
    tags: list[str]
    cosine: float


def shelves_in(tenant_id: int, region: Region, projects: Sequence[str]) -> list[int]:
    found = shelves.of_region(tenant_id, region).filter(project__in=projects, memory_count__gt=0)
    return list(found.values_list("id", flat=True))


def first_vectors(tenant_id: int, model_id: int, ids: Sequence[int]) -> dict[int, np.ndarray]:
    sql = f"""SELECT key, embedding::real[]
              FROM unnest(%(ids)s::bigint[]) key, LATERAL ({_FIRST_CHUNK.format(id="key")}) c"""
    return {
        key: np.array(vector) for key, vector in fetch(sql, tenant=tenant_id, model=model_id, ids=number_array(ids))
    }


def nearest_earlier(
    tenant_id: int, model_id: int, memory_id: int, terms: Sequence[int], shelf_ids: Sequence[int], alike: float
) -> list[Nearby]:
    """On each shelf, the notes committed before this one that are nearest to it: among the latest, and among those
    that share its rarer terms. Shelves are searched apart, so that none can take the place of another's notes.

    Above the cosine `alike` the latest count as nearest, so that each value in a long series is linked to the next.
    """
    return _nearby(_NEAREST_EARLIER, tenant_id, model_id, memory_id, terms[:TERMS], shelf_ids, alike)


def _nearby(
    sql: str, tenant_id: int, model_id: int, memory_id: int, terms: Sequence[int], among: Sequence[int], cosine: float
) -> list[Nearby]:
    arrays = {"terms": number_array(terms), "shelves": number_array(among)}
    return [Nearby(*row) for row in fetch(sql, tenant=tenant_id, model=model_id, id=memory_id, cosine=cosine, **arrays)]


_FIRST_CHUNK = f"""
    SELECT embedding, signature FROM memory_plugin.chunk
    WHERE tenant_id = %(tenant)s AND memory_id = {{id}} AND {unindexed("model_id")} = %(model)s AND start = 0 LIMIT 1
"""
_NOTE = """
    SELECT content, occurred_at, given_key, tags FROM memory_plugin.memory
    WHERE tenant_id = %(tenant)s AND id = key AND (expires_at IS NULL OR expires_at > now()) LIMIT 1
"""
_EARLIER = "tenant_id = %(tenant)s AND shelf_id = shelf AND memory_id < %(id)s ORDER BY memory_id DESC"
_NEAREST_EARLIER = f"""
    SELECT shelf, near.* FROM ({_FIRST_CHUNK.format(id="%(id)s")}) note, unnest(%(shelves)s::bigint[]) shelf, LATERAL (
        SELECT key, m.*, -(c.embedding <#> note.embedding) AS cosine FROM (
            (SELECT memory_id FROM (
                SELECT memory_id, signature FROM memory_plugin.chunk
                WHERE model_id = %(model)s AND {_EARLIER} LIMIT {RECENT_CHUNKS}
            ) recent ORDER BY signature <~> note.signature, memory_id DESC LIMIT {SHORTLIST})
            UNION
            (SELECT memory_id FROM unnest(%(terms)s::bigint[]) wanted, LATERAL (
                SELECT memory_id, count(*) OVER () AS holders FROM (
                    SELECT memory_id FROM memory_plugin.posting
                    WHERE term = wanted AND {_EARLIER} LIMIT {POSTINGS_A_TERM}
                ) p
            ) p GROUP BY memory_id ORDER BY sum(1000 / holders) DESC, memory_id DESC LIMIT {SHORTLIST})
        ) shortlist(key),
            LATERAL ({_FIRST_CHUNK.format(id="key")}) c,
            LATERAL ({_NOTE}) m
        ORDER BY least(-(c.embedding <#> note.embedding), %(cosine)s) DESC, key DESC LIMIT {NEAREST}
    ) near
"""


def twins(
    tenant_id: int, model_id: int, memory_id: int, terms: Sequence[int], shelf_ids: Sequence[int], least: float
) -> list[Nearby]:
    """On each shelf, the earlier note that shares most of this one's first terms, if its cosine is at `least` that."""
    return _nearby(_TWINS, tenant_id, model_id, memory_id, terms[:TWIN_TERMS], shelf_ids, least)


_TWINS = f"""
    SELECT shelf, key, m.*, -(c.embedding <#> note.embedding)
    FROM ({_FIRST_CHUNK.format(id="%(id)s")}) note, unnest(%(shelves)s::bigint[]) shelf, LATERAL (
        SELECT memory_id FROM unnest(%(terms)s::bigint[]) wanted, LATERAL (
            SELECT memory_id FROM memory_plugin.posting WHERE term = wanted AND {_EARLIER} LIMIT {TWIN_POSTINGS}
        ) p GROUP BY memory_id ORDER BY count(*) DESC, memory_id DESC LIMIT 1
    ) best(key),
        LATERAL ({_FIRST_CHUNK.format(id="key")}) c,
        LATERAL ({_NOTE}) m
    WHERE -(c.embedding <#> note.embedding) >= %(cosine)s
"""


def store(tenant_id: int, memory_id: int, verdicts: dict[int, Verdict]) -> None:
    """Links the note to those that the verdicts are on. Which end is the older follows from when they occurred."""
    if verdicts:
        execute(
            _STORE,
            tenant=tenant_id,
            id=memory_id,
            others=number_array(verdicts),
            relations=[verdict.relation for verdict in verdicts.values()],
            confidences=[float(verdict.confidence) for verdict in verdicts.values()],
        )
        findings.refresh(tenant_id, [memory_id])


# SKIP LOCKED passes over a memory that is being erased. Waiting for it could deadlock.
_HELD = """
    SELECT tenant_id, id, occurred_at FROM memory_plugin.memory
    WHERE tenant_id = %(tenant)s AND id = {id} FOR KEY SHARE SKIP LOCKED
"""
_STORE = f"""
    INSERT INTO memory_plugin.link (tenant_id, older_id, newer_id, relation, confidence)
    SELECT note.tenant_id, CASE WHEN in_order THEN other.id ELSE note.id END,
        CASE WHEN in_order THEN note.id ELSE other.id END, relation, confidence
    FROM ({_HELD.format(id="%(id)s")}) note,
        unnest(%(others)s::bigint[], %(relations)s::text[], %(confidences)s::float8[])
            verdict(key, relation, confidence),
        LATERAL ({_HELD.format(id="key")}) other, LATERAL (SELECT other.occurred_at <= note.occurred_at AS in_order) o
    ON CONFLICT DO NOTHING
"""


def records_with_links(selection: Selection, ids: Sequence[int]) -> tuple[dict[int, Record], set[Link]]:
    """The memories, and the links from each to others in the selection."""
    links_of_memory = f"""
        SELECT json_agg(json_build_array(
            is_newer, relation, confidence, occurred_at, id, uuid, shelf_id, locked, left(content, {MAX_CHARACTERS})
        )) FROM (
            SELECT * FROM ({_BOTH_WAYS.format(id="m.id")}) l(other_id, is_newer, relation, confidence), LATERAL (
                SELECT occurred_at, id, uuid, shelf_id, locked, content FROM memory_plugin.memory
                WHERE id = other_id AND current AND {unindexed("shelf_id")} = ANY(%(shelves)s::bigint[])
                  AND {selection.condition("id")} LIMIT 1
            ) other ORDER BY is_newer DESC, confidence DESC, id DESC LIMIT {LINKS_A_MEMORY}
        ) l
    """
    loaded, links = {}, set()
    for record, rows in records.by_id_with(links_of_memory, ids, **selection.parameters) if ids else ():
        loaded[record.id] = record
        for is_newer, relation, confidence, occurred_at, other_id, uuid, shelf_id, locked, opening in rows or ():
            authority = authority_of(selection.names[shelf_id].namespace, locked)
            other = End(datetime.fromisoformat(occurred_at), other_id, UUID(uuid), authority, opening)
            links.add(_link(record, other, is_newer, relation, confidence))
    return loaded, links


def _link(record: Record, other: End, other_is_newer: bool, relation: Relation, confidence: float) -> Link:
    older, newer = (end_of(record), other) if other_is_newer else (other, end_of(record))
    return Link(older, newer, relation, confidence)


_BOTH_WAYS = """
    SELECT newer_id, true, relation, confidence FROM memory_plugin.link
    WHERE tenant_id = %(tenant)s AND older_id = {id} AND NOT kept_both
    UNION ALL
    SELECT older_id, false, relation, confidence FROM memory_plugin.link
    WHERE tenant_id = %(tenant)s AND newer_id = {id} AND NOT kept_both
"""


def end_of(record: Record) -> End:
    return End(record.occurred_at, record.id, record.uuid, record.authority, record.content[:MAX_CHARACTERS])


def of_memory(tenant_id: int, record: Record, min_confidence: float, limit: int) -> list[tuple[Record, Link]]:
    """Its links, each with the other end, which is current and has not expired. The surest come first."""
    rows = fetch(_OTHER_ENDS, tenant=tenant_id, id=record.id, least=min_confidence, limit=limit)
    loaded = records.by_id(tenant_id, [other_id for other_id, *_ in rows])
    return [(other, _link(record, end_of(other), *rest)) for key, *rest in rows if (other := loaded.get(key))]


_OTHER_ENDS = f"""
    SELECT l.* FROM ({_BOTH_WAYS.format(id="%(id)s")}) l(key, is_newer, relation, confidence), LATERAL (
        SELECT FROM memory_plugin.memory
        WHERE tenant_id = %(tenant)s AND id = key AND current AND (expires_at IS NULL OR expires_at > now()) LIMIT 1
    ) m
    WHERE confidence >= %(least)s ORDER BY confidence DESC, key DESC LIMIT %(limit)s
"""
