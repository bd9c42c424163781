"""Removing versions, under their shelves' locks. Postings, vectors, backlog rows and proposals follow by cascade."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.utils import timezone

from memories import policy
from memories.storage import moves, records, writing
from memories.storage.records import AUTHOR_COLUMNS, TOKEN_KINDS, Author, Retraction
from memories.storage.shelves import Extent, memories_in_extent, note_changed
from orgtree.acting import audit, endings
from orgtree.callers import Caller
from orgtree.storage.planning import PER_ROW
from orgtree.storage.sql import execute, fetch, number_array, unpack

BATCH = 1000


class Erased(NamedTuple):
    total: int
    first_uuids: list[UUID]  # at most BATCH of them
    restored: list[UUID]  # versions that are current again

    def record(self, caller: Caller, action: str, **subject: Any) -> UUID:
        """The event that is the erasure's receipt."""
        return audit.record(
            caller,
            action,
            memory_ids=[*self.first_uuids, *self.restored],
            lasting=True,
            erased=self.total,
            restored=self.restored,
            **subject,
        )


def record_restored(caller: Caller, restored: Sequence[UUID], **detail: Any) -> None:
    """The event for versions that are current again, where no erasure's receipt names them."""
    audit.record(caller, "restore", memory_ids=restored, lasting=True, restored=restored, **detail)


class _Ended(NamedTuple):
    """A version that has been erased, or has left its memory's history."""

    uuid: UUID
    id: int
    shelf_id: int
    first_version: UUID
    is_replacement: bool
    moved_from: UUID | None
    retraction: Retraction | None
    author: Author


def ids_in(
    tenant_id: int, extent: Extent, *, author_node_id: int | None = None, token_id: UUID | None = None
) -> np.ndarray:
    """Old and expired versions too."""
    by_author = f"""(%(node)s::bigint IS NULL OR author_node_id = %(node)s)
        AND (%(token)s::text IS NULL OR (author_kind IN {TOKEN_KINDS} AND author_id = %(token)s))"""
    [(packed,)] = fetch(
        f"SELECT array_send(array_agg(id)) FROM ({memories_in_extent('id', by_author)}) m",
        tenant=tenant_id,
        node=author_node_id,
        token=token_id and str(token_id),
        **extent.parameters(),
    )
    return unpack(packed, "i8")


def versions_of(tenant_id: int, first_versions: Sequence[UUID], author_node_id: int | None) -> list[int]:
    rows = fetch(
        f"""SELECT m.id FROM unnest(%(firsts)s::uuid[]) first, LATERAL (
                SELECT * FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND first_version = first {PER_ROW}
            ) m WHERE %(node)s::bigint IS NULL OR author_node_id = %(node)s""",
        tenant=tenant_id,
        firsts=list(set(first_versions)),
        node=author_node_id,
    )
    return [memory_id for (memory_id,) in rows]


def retracted_by(tenant_id: int, extent: Extent, token_id: UUID) -> list[int]:
    """Other authors' versions that the token retracted or moved."""
    condition = f"""retraction->>'kind' IN {TOKEN_KINDS} AND retraction->>'id' = %(token)s
        AND NOT (author_kind IN {TOKEN_KINDS} AND author_id = %(token)s)"""
    rows = fetch(memories_in_extent("id", condition), tenant=tenant_id, token=str(token_id), **extent.parameters())
    return [memory_id for (memory_id,) in rows]


def erase(tenant_id: int, ids: Sequence[int] | np.ndarray, *, always_restore: bool = False) -> Erased:
    """An older version comes back if another author's had replaced it, or whoever's had with `always_restore`."""
    total, shelves = 0, set[int]()
    first_uuids: list[UUID] = []
    replacements: list[_Ended] = []
    origins: dict[UUID, UUID] = {}
    copies: dict[UUID, UUID] = {}
    for start in range(0, len(ids), BATCH):
        gone = _end(_DELETE, tenant_id, ids[start : start + BATCH])
        uuids = [version.uuid for version in gone]
        endings.note_ids(tenant_id, endings.Kind.ERASED, uuids, always_restore=always_restore)
        total += len(gone)
        first_uuids = first_uuids or uuids
        shelves.update(version.shelf_id for version in gone)
        replacements += [version for version in gone if version.is_replacement]
        origins |= {version.first_version: version.moved_from for version in gone if version.moved_from}
        copies |= {it.first_version: it.retraction.moved_to for it in gone if it.retraction and it.retraction.moved_to}
    moves.bridge(tenant_id, origins, copies)
    restored = _uncover(tenant_id, replacements, always_restore)
    drop_if_empty(tenant_id, shelves)
    return Erased(total, first_uuids, restored)


def drop_if_empty(tenant_id: int, shelf_ids: Iterable[int]) -> None:
    """A shelf holds a user's and a project's name, which should not outlast their memories."""
    execute(_DELETE_EMPTY_SHELVES, tenant=tenant_id, shelves=number_array(shelf_ids))


def leave_history(tenant_id: int, ids: Sequence[int]) -> list[UUID]:
    """Takes expired versions' keys and their spots in history, and brings back what erasing them would."""
    return _uncover(tenant_id, _end(_LEAVE_HISTORY, tenant_id, ids), always=False)


def _end(sql: str, tenant_id: int, ids: Sequence[int] | np.ndarray) -> list[_Ended]:
    return [
        _Ended._make((*row[:6], row[6] and Retraction.from_column(row[6]), Author.from_columns(*row[7:12])))
        for row in fetch(sql, tenant=tenant_id, ids=number_array(ids))
    ]


def _uncover(tenant_id: int, replacements: list[_Ended], always: bool) -> list[UUID]:
    """The versions that these had replaced, and that are current again."""
    restored, by_memory = [], defaultdict(list)
    for version in replacements:
        by_memory[version.first_version].append(version)
    firsts = list(by_memory)
    batches = (records.last_versions(tenant_id, firsts[at : at + BATCH]) for at in range(0, len(firsts), BATCH))
    for last in (version for batch in batches for version in batch.values()):
        later = [ended for ended in by_memory[last.first_version] if ended.id > last.id]
        others = [ended.author for ended in later if always or ended.author.identity != last.author.identity]
        if last.current or last.retraction or not others:
            continue
        retraction = next((ended.retraction for ended in later if ended.retraction), None)
        if retraction and not always:
            # The memory stays withdrawn, and erasing the retractor's token can still undo that. The reason and the
            # copy belonged to the text that has gone.
            writing.retract(tenant_id, last.id, Retraction(retraction.at, retraction.by))
        elif policy.is_store_item(last.key, last.metadata) and not always:
            # A store's overwritten value never comes back. Erasing by the overwriter's token can still undo this.
            writing.retract(tenant_id, last.id, Retraction(timezone.now(), others[0]))
        else:
            restored.append(writing.make_current(tenant_id, last.id))
            if retraction:
                endings.note(tenant_id, endings.Kind.RETRACTION, last.first_version, undone=True)
    return restored


_ENDED = f"""uuid, id, shelf_id, first_version, supersedes IS NOT NULL AS is_replacement, moved_from, retraction,
    {", ".join(AUTHOR_COLUMNS)}"""
_LEAVE_HISTORY = f"""
    UPDATE memory_plugin.memory SET supersedes = NULL, given_key = NULL
    WHERE tenant_id = %(tenant)s AND id = ANY(%(ids)s::bigint[])
    RETURNING {_ENDED}
"""
_DELETE = f"""
    WITH gone AS (
        DELETE FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND id = ANY(%(ids)s::bigint[])
        RETURNING {_ENDED}, current, length
    ), counts AS (
        UPDATE memory_plugin.shelf s
        SET memory_count = memory_count - cardinality(ids), term_count = term_count - terms, {note_changed("ids")}
        FROM (SELECT shelf_id, array_agg(id) AS ids, sum(length) AS terms FROM gone WHERE current GROUP BY shelf_id) g
        WHERE s.tenant_id = %(tenant)s AND s.id = g.shelf_id
    )
    SELECT * FROM gone
"""
_DELETE_EMPTY_SHELVES = f"""
    DELETE FROM memory_plugin.shelf s
    WHERE tenant_id = %(tenant)s AND id = ANY(%(shelves)s::bigint[]) AND memory_count = 0
      AND NOT EXISTS (SELECT FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND shelf_id = s.id {PER_ROW})
"""
