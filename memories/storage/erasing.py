"""Removing versions, under their shelves' locks. Postings, vectors, backlog rows and proposals follow by cascade."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.utils import timezone

from memories.storage import moves, writing
from memories.storage.records import IN_HISTORY, Author, Identity, Retraction
from memories.storage.selection import IS_ITEM
from memories.storage.shelves import Extent, memories_in_extent, note_changed
from orgtree.acting import audit, endings
from orgtree.callers import Actor, Caller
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


class _Ended(NamedTuple):
    """A version that has been erased, or has given way."""

    uuid: UUID
    id: int
    shelf_id: int
    first_version: UUID
    is_replacement: bool
    retraction: dict[str, Any] | None  # as stored
    author_kind: str
    author_id: str
    author_node_id: int
    moved_from: UUID | None
    author_name: str
    author_home: str

    @property
    def author(self) -> Identity:
        return self.author_kind, self.author_id, self.author_node_id

    @property
    def moved_to(self) -> UUID | None:
        return Retraction.from_column(self.retraction).moved_to if self.retraction else None

    def as_retraction(self) -> Retraction:
        actor = Actor(self.author_kind, self.author_id, self.author_name)
        return Retraction(timezone.now(), Author(actor, self.author_node_id, self.author_home))


def ids_in(
    tenant_id: int, extent: Extent, *, author_node_id: int | None = None, token_id: UUID | None = None
) -> np.ndarray:
    """Old and expired versions too."""
    by_author = """(%(node)s::bigint IS NULL OR author_node_id = %(node)s)
        AND (%(token)s::text IS NULL OR (author_kind = 'token' AND author_id = %(token)s))"""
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
    condition = """retraction->>'kind' = 'token' AND retraction->>'id' = %(token)s
        AND NOT (author_kind = 'token' AND author_id = %(token)s)"""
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
        gone = [_Ended(*row) for row in fetch(_DELETE, tenant=tenant_id, ids=number_array(ids[start : start + BATCH]))]
        uuids = [version.uuid for version in gone]
        endings.note_ids(tenant_id, endings.Kind.ERASED, uuids, always_restore=always_restore)
        total += len(gone)
        first_uuids = first_uuids or uuids
        shelves.update(version.shelf_id for version in gone)
        replacements += [version for version in gone if version.is_replacement]
        origins |= {version.first_version: version.moved_from for version in gone if version.moved_from}
        copies |= {version.first_version: copy for version in gone if (copy := version.moved_to)}
    moves.bridge(tenant_id, origins, copies)
    restored = _restore(tenant_id, replacements, always_restore) if replacements else []
    drop_if_empty(tenant_id, shelves)
    return Erased(total, first_uuids, restored)


def drop_if_empty(tenant_id: int, shelf_ids: Iterable[int]) -> None:
    """A shelf holds a user's and a project's name, which should not outlast their memories."""
    execute(_DELETE_EMPTY_SHELVES, tenant=tenant_id, shelves=number_array(shelf_ids))


def give_way(tenant_id: int, ids: Sequence[int]) -> list[UUID]:
    """Takes expired versions' keys and their spots in history, and brings back what erasing them would."""
    ended = [_Ended(*row) for row in fetch(_LEAVE_HISTORY, tenant=tenant_id, ids=number_array(ids))]
    return _restore(tenant_id, ended, always=False)


def _restore(tenant_id: int, replacements: list[_Ended], always: bool) -> list[UUID]:
    restored, replaced = [], defaultdict(list)
    for version in replacements:
        replaced[version.first_version].append(version)
    for first_version, survivor_id, is_item, *author in fetch(_SURVIVORS, tenant=tenant_id, firsts=list(replaced)):
        later = [erased for erased in replaced[first_version] if erased.id > survivor_id]
        if not any(always or erased.author != tuple(author) for erased in later):
            continue
        stored = next((erased.retraction for erased in later if erased.retraction), None)
        if stored and not always:
            # The memory stays withdrawn, and erasing the retractor's token can still undo that. The reason and the
            # copy belonged to the text that has gone.
            retraction = Retraction.from_column(stored)
            writing.retract(tenant_id, survivor_id, Retraction(retraction.at, retraction.by))
        elif is_item and not always:
            # A store's overwritten value never comes back. Erasing by the overwriter's token can still undo this.
            overwriting = next(erased for erased in later if erased.author != tuple(author))
            writing.retract(tenant_id, survivor_id, overwriting.as_retraction())
        else:
            restored.append(writing.make_current(tenant_id, survivor_id))
            if stored:
                endings.note(tenant_id, endings.Kind.RETRACTION, first_version, undone=True)
    return restored


_ENDED = """uuid, id, shelf_id, first_version, supersedes IS NOT NULL, retraction, author_kind, author_id,
    author_node_id, moved_from, author_name, author_home"""
_LEAVE_HISTORY = f"""
    UPDATE memory_plugin.memory SET supersedes = NULL, given_key = NULL
    WHERE tenant_id = %(tenant)s AND id = ANY(%(ids)s::bigint[])
    RETURNING {_ENDED}
"""
_DELETE = f"""
    WITH gone AS (
        DELETE FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND id = ANY(%(ids)s::bigint[])
        RETURNING uuid, id, shelf_id, first_version, supersedes, retraction, author_kind, author_id, author_node_id,
            moved_from, author_name, author_home, current, length
    ), counts AS (
        UPDATE memory_plugin.shelf s
        SET memory_count = memory_count - cardinality(ids), term_count = term_count - terms, {note_changed("ids")}
        FROM (SELECT shelf_id, array_agg(id) AS ids, sum(length) AS terms FROM gone WHERE current GROUP BY shelf_id) g
        WHERE s.tenant_id = %(tenant)s AND s.id = g.shelf_id
    )
    SELECT {_ENDED} FROM gone
"""
_SURVIVORS = f"""
    SELECT first, m.id, {IS_ITEM}, m.author_kind, m.author_id, m.author_node_id FROM unnest(%(firsts)s::uuid[]) first,
        LATERAL (SELECT * FROM (
            SELECT * FROM memory_plugin.memory
            WHERE tenant_id = %(tenant)s AND first_version = first AND {IN_HISTORY} {PER_ROW}) versions
                 ORDER BY id DESC LIMIT 1) m
    WHERE NOT m.current AND m.retraction IS NULL
"""
_DELETE_EMPTY_SHELVES = f"""
    DELETE FROM memory_plugin.shelf s
    WHERE tenant_id = %(tenant)s AND id = ANY(%(shelves)s::bigint[]) AND memory_count = 0
      AND NOT EXISTS (SELECT FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND shelf_id = s.id {PER_ROW})
"""
