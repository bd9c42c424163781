"""Following moves. A moved memory's last version points at its copy, which is the first version of another memory."""

from collections.abc import Mapping, Sequence
from uuid import UUID

import numpy as np

from orgtree.storage.planning import PER_ROW, row_by_id
from orgtree.storage.sql import execute, fetch, number_array

# The second test is the condition of the index `memory_moved`.
_MOVED = "tenant_id = %(tenant)s AND retraction->>'moved_to' IS NOT NULL"
_COPY = "(retraction->>'moved_to')::uuid"


def neighbours(tenant_id: int, ids: Sequence[int] | np.ndarray) -> list[int]:
    """The newest unexpired version of each memory that these versions' memories were moved from or to."""
    rows = fetch(
        f"""
        WITH given AS (
            SELECT first_version FROM unnest(%(ids)s::bigint[]) key,
                {row_by_id("memory_plugin.memory", "%(tenant)s", "key")} m
        ), moves AS (
            SELECT first_version AS original, {_COPY} AS copy FROM memory_plugin.memory WHERE {_MOVED}
        )
        SELECT (SELECT max(id) FROM (
            SELECT id FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND first_version = other
              AND (expires_at IS NULL OR expires_at > now()) {PER_ROW}) versions
        ) FROM (
            SELECT copy FROM moves WHERE original IN (SELECT * FROM given)
            UNION SELECT original FROM moves WHERE copy IN (SELECT * FROM given)
        ) others(other)
        """,
        tenant=tenant_id,
        ids=number_array(ids),
    )
    return [memory_id for (memory_id,) in rows if memory_id]


def bridge(tenant_id: int, erased: Mapping[UUID, UUID]) -> None:
    """Keeps a chain of moves whole. `erased` gives, by their first versions, where erased memories had been moved."""
    onward = dict(erased)
    for first in erased:
        # Of several in a row, to the end of the row. An imported chain may be a ring.
        seen = {first}
        while onward[first] in erased and onward[first] not in seen:
            seen.add(onward[first])
            onward[first] = erased[onward[first]]
    execute(
        f"""UPDATE memory_plugin.memory SET retraction = retraction || jsonb_build_object('moved_to', onward)
            FROM unnest(%(gone)s::uuid[], %(onward)s::uuid[]) link(gone, onward)
            WHERE {_MOVED} AND {_COPY} = gone AND NOT EXISTS (
                SELECT FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND first_version = gone {PER_ROW})""",
        tenant=tenant_id,
        gone=list(onward),
        onward=list(onward.values()),
    )
