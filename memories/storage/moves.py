"""Following moves, from one memory's first version to another's.

An original's last version has the copy in its retraction, and that is what counts. No index can serve a look-up by
it, so the copy's `moved_from` says where to look.
"""

from collections.abc import Mapping, Sequence
from uuid import UUID

import numpy as np

from memories.models import Memory
from orgtree.storage.planning import PER_ROW, row_by_id
from orgtree.storage.sql import execute, fetch, number_array

_COPY = "(retraction->>'moved_to')::uuid"


def _versions(first_version: str) -> str:
    return f"""LATERAL (SELECT * FROM memory_plugin.memory
                        WHERE tenant_id = %(tenant)s AND first_version = {first_version} {PER_ROW})"""


def note_origin(tenant_id: int, copy: UUID, original: UUID) -> None:
    Memory.objects.filter(tenant=tenant_id, uuid=copy).update(moved_from=original)


def note_origins(tenant_id: int) -> None:
    """Of all copies, after an import."""
    execute(
        f"""UPDATE memory_plugin.memory SET moved_from = original
            FROM (SELECT first_version, {_COPY} FROM memory_plugin.memory
                  WHERE tenant_id = %(tenant)s AND NOT current AND {_COPY} IS NOT NULL {PER_ROW}) moves(original, copy)
            WHERE tenant_id = %(tenant)s AND uuid = copy AND moved_from IS NULL""",
        tenant=tenant_id,
    )


def neighbours(tenant_id: int, ids: Sequence[int] | np.ndarray) -> list[int]:
    """The newest unexpired version of each memory that these versions' memories were moved from or to."""
    rows = fetch(
        f"""
        WITH moved AS (
            SELECT version.first_version AS own, version.moved_from AS original, {_COPY} AS copy
            FROM (SELECT DISTINCT first_version AS first FROM unnest(%(ids)s::bigint[]) key,
                      {row_by_id("memory_plugin.memory", "%(tenant)s", "key")} m) given, {_versions("first")} version
            WHERE version.moved_from IS NOT NULL OR {_COPY} IS NOT NULL
        ), others AS (
            SELECT copy AS other FROM moved
            UNION SELECT original FROM moved, {_versions("original")} m WHERE {_COPY} = own
        )
        SELECT max(id) FROM others, {_versions("other")} m WHERE expires_at IS NULL OR expires_at > now() GROUP BY other
        """,
        tenant=tenant_id,
        ids=number_array(ids),
    )
    return [memory_id for (memory_id,) in rows]


def bridge(tenant_id: int, origins: Mapping[UUID, UUID], copies: Mapping[UUID, UUID]) -> None:
    """Keeps a chain of moves whole, given where the memories that have just been erased were moved from and to."""
    versions = Memory.objects.filter(tenant=tenant_id)
    gone = {first for first in origins.keys() & copies.keys() if not versions.filter(first_version=first).exists()}
    for first in [first for first in gone if origins[first] not in gone]:
        copy = first
        while copy in gone:
            gone.remove(copy)
            copy = copies[copy]
        for original in versions.filter(first_version=origins[first], retraction__moved_to=str(first)):
            versions.filter(id=original.id).update(retraction=original.retraction | {"moved_to": str(copy)})
            note_origin(tenant_id, copy, original.first_version)
