"""The queue of what the worker has still to do for a memory, besides embedding it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from django.db.models import Count

from memories.models import Chore
from memories.search.terms import fold_tags, memory_terms
from memories.storage import shelves
from orgtree.storage.planning import IN_TENANT, PER_ROW, unindexed
from orgtree.storage.shards import tenants_in_queue, within_reach
from orgtree.storage.sql import execute, fetch, number_array

ROWS_A_STATEMENT = 10_000


def tenants_with_chores() -> list[int]:
    return tenants_in_queue("memories_chore", "kind = ANY(%(kinds)s)", kinds=Chore.Kind.values)


def count_by_kind() -> dict[str, int]:
    """Of all tenants together, for the operator."""
    counts = within_reach(Chore.objects.all()).values_list("kind").annotate(Count("memory"))
    return dict.fromkeys(Chore.Kind.values, 0) | dict(counts)


def take_unlinked(tenant_id: int, model_id: int, limit: int) -> list[int]:
    """Takes the newest notes off the queue, for as long as the transaction holds. A note waits until it and those
    before it have their vectors, so that its links do not depend on which worker was quicker."""
    return [memory_id for (memory_id,) in fetch(_TAKE_UNLINKED, tenant=tenant_id, model=model_id, limit=limit)]


_PENDING = "FROM memories_pendingembedding WHERE model_id = %(model)s"
_TAKE_UNLINKED = f"""
    DELETE FROM memories_chore WHERE tenant_id = %(tenant)s AND kind = 'link' AND memory_id = ANY(ARRAY(
        SELECT memory_id FROM memories_chore chore
        WHERE kind = 'link' AND tenant_id = %(tenant)s
          AND memory_id < (SELECT coalesce(min({unindexed("memory_id")}), 1::bigint << 62) {_PENDING}
                           AND tenant_id = %(tenant)s AND failure = '' AND attempts < 3)
          AND NOT EXISTS (SELECT {_PENDING} AND {IN_TENANT} AND memory_id = chore.memory_id {PER_ROW})
        ORDER BY memory_id DESC LIMIT %(limit)s FOR UPDATE SKIP LOCKED
    )) RETURNING memory_id
"""


def awaiting_terms(tenant_id: int, limit: int) -> dict[int, int]:
    """The shelves of the newest memories whose postings are unfinished or an earlier release's, by memory."""
    queued = Chore.objects.filter(kind=Chore.Kind.TERMS, tenant=tenant_id).order_by("-memory_id")
    return dict(queued.values_list("memory_id", "shelf_id")[:limit])


def rebuild_terms(tenant_id: int, shelf_by_id: Mapping[int, int]) -> None:
    """Gives current versions the terms of this release. Most have them already, and only leave the queue."""
    shelves.lock_shelves(tenant_id, set(shelf_by_id.values()))
    # While this waited, another worker may have done them.
    taken = fetch(_TAKE_TERMS, tenant=tenant_id, ids=number_array(shelf_by_id))
    for memory_id, shelf_id, old_length, content, tags, postings in taken:
        wanted = memory_terms(content, tags)
        if tags or wanted != Counter(dict(postings or ())):
            new = {"length": wanted.total(), "folded_tags": fold_tags(tags)}
            execute(_CLEAR_TERMS, tenant=tenant_id, shelf=shelf_id, id=memory_id, old_length=old_length, **new)
            _add_postings(tenant_id, shelf_id, memory_id, wanted.total(), wanted)


_TAKE_TERMS = """
    WITH taken(key) AS (
        DELETE FROM memories_chore
        WHERE memory_id = ANY(%(ids)s::bigint[]) AND kind = 'terms' AND tenant_id = %(tenant)s RETURNING memory_id
    )
    SELECT key, m.*, p.* FROM taken,
        LATERAL (SELECT shelf_id, length, content, tags FROM memory_plugin.memory
                 WHERE tenant_id = %(tenant)s AND id = key AND current LIMIT 1) m,
        LATERAL (SELECT array_agg(ARRAY[term, frequency]) FROM memory_plugin.posting
                 WHERE tenant_id = %(tenant)s AND memory_id = key) p
"""
_CLEAR_TERMS = f"""
    WITH memory AS (
        UPDATE memory_plugin.memory SET length = %(length)s::int, folded_tags = %(folded_tags)s::text[]
        WHERE tenant_id = %(tenant)s AND id = %(id)s
    ), chunks AS (
        UPDATE memory_plugin.chunk SET length = %(length)s::int WHERE tenant_id = %(tenant)s AND memory_id = %(id)s
    ), postings AS (
        DELETE FROM memory_plugin.posting WHERE tenant_id = %(tenant)s AND memory_id = %(id)s
    )
    UPDATE memory_plugin.shelf SET term_count = term_count + %(length)s::int - %(old_length)s, {shelves.THIS_CHANGED}
    WHERE tenant_id = %(tenant)s AND id = %(shelf)s
"""


def lacking_terms(tenant_id: int, ids: Iterable[int]) -> list[int]:
    """Those of the memories whose postings fall short of their length: the commit of a long text leaves some out."""
    return [memory_id for (memory_id,) in fetch(_LACKING, tenant=tenant_id, ids=number_array(ids))]


def complete_terms(tenant_id: int, ids: Sequence[int]) -> bool:
    """Completes the first that nobody else is completing, replacing or erasing. False if there is none.

    The memory's length and its shelf's counts include the postings already, so adding them takes no shelf's lock.
    """
    for memory_id in ids:
        for shelf_id, length, content, tags in fetch(_HOLD, tenant=tenant_id, id=memory_id):
            if execute(_TAKE_ONE, tenant=tenant_id, id=memory_id):
                _add_postings(tenant_id, shelf_id, memory_id, length, memory_terms(content, tags))
                return True
    return False


def _add_postings(tenant_id: int, shelf_id: int, memory_id: int, length: int, frequencies: Mapping[int, int]) -> None:
    terms = list(frequencies.items())
    for start in range(0, len(terms), ROWS_A_STATEMENT):
        some = dict(terms[start : start + ROWS_A_STATEMENT])
        columns = {"terms": number_array(some), "frequencies": number_array(some.values())}
        execute(_ADD, tenant=tenant_id, shelf=shelf_id, id=memory_id, length=length, **columns)


_LACKING = f"""
    SELECT key FROM unnest(%(ids)s::bigint[]) key,
        LATERAL (SELECT length FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND id = key {PER_ROW}) m,
        LATERAL (SELECT sum(frequency) FROM memory_plugin.posting WHERE tenant_id = %(tenant)s AND memory_id = key) p
    WHERE p.sum < m.length
"""
# Whoever replaces or erases the memory waits for this, and then finds all its postings.
_HOLD = """
    SELECT shelf_id, length, content, tags FROM memory_plugin.memory
    WHERE tenant_id = %(tenant)s AND id = %(id)s AND current FOR NO KEY UPDATE SKIP LOCKED
"""
_TAKE_ONE = f"DELETE FROM memories_chore WHERE memory_id = %(id)s AND kind = 'terms' AND {IN_TENANT}"
_ADD = """
    INSERT INTO memory_plugin.posting (tenant_id, shelf_id, memory_id, term, frequency, length)
    SELECT %(tenant)s, %(shelf)s::bigint, %(id)s::bigint, term, frequency, %(length)s::int
    FROM unnest(%(terms)s::bigint[], %(frequencies)s::int[]) t(term, frequency) ON CONFLICT DO NOTHING
"""
