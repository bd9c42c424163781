"""Reading memories whole."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models.functions import Now

from memories.models import Memory, Shelf
from memories.places import Place
from memories.policy import authority_of
from orgtree.callers import Actor, Caller
from orgtree.storage.planning import PER_ROW
from orgtree.storage.sql import fetch, number_array

Identity = tuple[str, str, int]  # an actor's kind and id, and its home's id; names can change

# Always true. The indexes of memories that lead with the tenant are partial on it, so only a query that means to walk
# through a whole tenant can use them.
WHOLE_TENANT = "length >= 0"


class Author(NamedTuple):
    actor: Actor
    node_id: int
    home: str

    @classmethod
    def of(cls, caller: Caller) -> "Author":
        return cls(caller.actor, caller.home_id, caller.home)

    @property
    def identity(self) -> Identity:
        return self.actor.kind, self.actor.id, self.node_id


class Retraction(NamedTuple):
    """Who took a version out of recall without replacing it."""

    at: datetime
    by: Author
    reason: str | None = None
    moved_to: UUID | None = None  # the copy, if it was a move

    @classmethod
    def from_column(cls, stored: dict[str, Any]) -> "Retraction":
        by = Author(Actor(stored["kind"], stored["id"], stored["name"]), stored["node_id"], stored["home"])
        moved_to = stored["moved_to"] and UUID(stored["moved_to"])
        return cls(datetime.fromisoformat(stored["at"]), by, stored["reason"], moved_to)

    def as_column(self) -> dict[str, Any]:
        return {
            "at": self.at.isoformat(),
            **self.by.actor._asdict(),
            "node_id": self.by.node_id,
            "home": self.by.home,
            "reason": self.reason,
            "moved_to": self.moved_to and str(self.moved_to),
        }


class Record(NamedTuple):
    """One version of a memory."""

    place: Place
    author: Author
    id: int
    uuid: UUID
    content: str
    tags: list[str]
    metadata: dict[str, Any]
    created_at: datetime
    occurred_at: datetime
    expires_at: datetime | None
    supersedes: UUID | None
    first_version: UUID
    current: bool
    embedded: bool
    pinned: bool = False
    key: str | None = None
    locked: bool = False
    retraction: Retraction | None = None
    replaced_by: UUID | None = None  # the next stored version; known only to a read by id or of a history

    @property
    def authority(self) -> int:
        return authority_of(self.place.namespace, self.locked)


PLACE_OF_MEMORY = """
    LATERAL (SELECT * FROM memory_plugin.shelf WHERE tenant_id = %(tenant)s AND id = m.shelf_id LIMIT 1) s,
    LATERAL (SELECT * FROM memory_plugin.namespace WHERE tenant_id = %(tenant)s AND id = s.namespace_id LIMIT 1) n
"""
UNEXPIRED = "(m.expires_at IS NULL OR m.expires_at > now()) AND (n.expires_at IS NULL OR n.expires_at > now())"
# Not an expired replacement that has already given way, and only waits for the sweep.
IN_HISTORY = "(supersedes IS NOT NULL OR uuid = first_version)"

# Whatever has expired is left out here, so no read depends on the sweep that erases it.
_SELECT = f"""
    SELECT n.address, s."user", s.project, m.session, m.task,
        m.author_kind, m.author_id, m.author_name, m.author_node_id, m.author_home,
        m.id, m.uuid, m.content, m.tags, m.metadata, m.created_at, m.occurred_at, m.expires_at,
        m.supersedes, m.first_version, m.current,
        EXISTS (SELECT FROM memory_plugin.chunk c
                WHERE c.tenant_id = %(tenant)s AND c.memory_id = m.id
                  AND c.model_id = (SELECT id FROM memories_embeddingmodel WHERE state = 'active') {PER_ROW}),
        m.pinned, m.given_key, m.locked, m.retraction{{more}}
    FROM unnest(%(keys)s::{{type}}[]) wanted(key),
        LATERAL (SELECT * FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND {{column}} = key {PER_ROW}) m,
        {PLACE_OF_MEMORY}
    WHERE {UNEXPIRED}
"""
_BY_ID = _SELECT.format(column="id", type="bigint", more="")
_BY_UUID = _SELECT.format(column="uuid", type="uuid", more="")


def by_id(tenant_id: int, ids: Collection[int]) -> dict[int, Record]:
    return {record.id: record for record in _records(_BY_ID, tenant_id, number_array(ids))} if ids else {}


def as_picked(tenant_id: int, ids: Collection[int]) -> list[Record]:
    """Versions that were current a statement ago, in order and as they were then. Leaving out one that has been
    superseded since would answer that the memory does not exist."""
    loaded = by_id(tenant_id, ids)
    return [loaded[key]._replace(current=True, retraction=None) for key in ids if key in loaded]


def contents(tenant_id: int, ids: Iterable[int]) -> dict[int, str]:
    """Expired ones too."""
    sql = """SELECT key, content FROM unnest(%(ids)s::bigint[]) key,
        LATERAL (SELECT content FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND id = key LIMIT 1) m"""
    return dict(fetch(sql, tenant=tenant_id, ids=number_array(ids)))


def by_id_with(column: str, ids: Iterable[int], **parameters: Any) -> list[tuple[Record, Any]]:
    """Each with one more value, in the same round trip. `column` is SQL about the memory `m`."""
    sql = _SELECT.format(column="id", type="bigint", more=f", ({column})")
    return [(_record(*row), more) for *row, more in fetch(sql, keys=number_array(ids), **parameters)]


def by_uuid(tenant_id: int, uuids: Iterable[UUID]) -> dict[UUID, Record]:
    return {record.uuid: record for record in _records(_BY_UUID, tenant_id, list(uuids))}


def version_ids(tenant_id: int, record: Record) -> list[tuple[int, UUID]]:
    """Of all its versions, oldest first. Expired ones are left out."""
    versions = Memory.objects.filter(tenant=tenant_id, first_version=record.first_version)
    # Sorted here: ORDER BY would tempt the planner to walk the primary key.
    return sorted(versions.exclude(expires_at__lte=Now()).values_list("id", "uuid"))


def holding_key(tenant_id: int, place: Place, key: str) -> Record | None:
    shelves = Shelf.objects.filter(
        tenant=tenant_id, namespace__address=place.namespace, user=place.user, project=place.project
    )
    at_place = Memory.objects.filter(tenant=tenant_id, shelf__in=shelves, session=place.session, task=place.task)
    ids = list(at_place.filter(given_key=key, current=True).values_list("id", flat=True))
    return next(iter(by_id(tenant_id, ids).values()), None)


def next_version(tenant_id: int, record: Record) -> UUID | None:
    later = Memory.objects.filter(tenant=tenant_id, first_version=record.first_version, id__gt=record.id)
    # Sorted here: ORDER BY with LIMIT would tempt the planner to walk the primary key.
    ids = dict(later.exclude(expires_at__lte=Now()).values_list("id", "uuid"))
    return ids[min(ids)] if ids else None


def _records(sql: str, tenant_id: int, keys: object) -> list[Record]:
    return [_record(*row) for row in fetch(sql, tenant=tenant_id, keys=keys)]


def _record(*row: Any) -> Record:
    record = Record(Place(*row[:5]), Author(Actor(*row[5:8]), *row[8:10]), *row[10:-1])
    return record._replace(retraction=Retraction.from_column(row[-1])) if row[-1] else record
