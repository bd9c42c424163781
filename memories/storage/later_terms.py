"""The postings that the commit of a long text leaves to the worker.

The memory's length and its shelf's counts include them already, so adding them takes no shelf's lock.
"""

from collections.abc import Iterable, Sequence

from memories.search.terms import memory_terms
from orgtree.storage.planning import IN_TENANT, PER_ROW
from orgtree.storage.sql import execute, fetch, number_array

ROWS_A_STATEMENT = 10_000


def lacking(tenant_id: int, ids: Iterable[int]) -> list[int]:
    """Those of the memories whose postings fall short of their length."""
    return [memory_id for (memory_id,) in fetch(_LACKING, tenant=tenant_id, ids=number_array(ids))]


def complete_one(tenant_id: int, ids: Sequence[int]) -> bool:
    """Completes the first that nobody else is completing, replacing or erasing. False if there is none."""
    for memory_id in ids:
        for shelf_id, length, content, tags in fetch(_HOLD, tenant=tenant_id, id=memory_id):
            if execute(_TAKE, tenant=tenant_id, id=memory_id):
                terms = list(memory_terms(content, tags).items())
                for start in range(0, len(terms), ROWS_A_STATEMENT):
                    some = dict(terms[start : start + ROWS_A_STATEMENT])
                    columns = {"terms": number_array(some), "frequencies": number_array(some.values())}
                    execute(_ADD, tenant=tenant_id, shelf=shelf_id, id=memory_id, length=length, **columns)
                return True
    return False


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
_TAKE = f"DELETE FROM memories_chore WHERE memory_id = %(id)s AND kind = 'terms' AND {IN_TENANT}"
_ADD = """
    INSERT INTO memory_plugin.posting (tenant_id, shelf_id, memory_id, term, frequency, length)
    SELECT %(tenant)s, %(shelf)s::bigint, %(id)s::bigint, term, frequency, %(length)s::int
    FROM unnest(%(terms)s::bigint[], %(frequencies)s::int[]) t(term, frequency) ON CONFLICT DO NOTHING
"""
