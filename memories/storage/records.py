"""Reading memories whole."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models.functions import Now

from memories.models import Memory
from memories.places import Place
from memories.policy import authority_of
from memories.storage import shelves
from orgtree.callers import Actor, Caller
from orgtree.ids import new_id
from orgtree.storage.planning import PER_ROW
from orgtree.storage.sql import fetch, number_array

Identity = tuple[str, str, int]  # an actor's kind and id, and its home's id; names can change

# Always true. The indexes of memories that lead with the tenant are partial on it, so only a query that means to walk
# through a whole tenant can use them.
WHOLE_TENANT = "length >= 0"
AUTHOR_COLUMNS = ("author_kind", "author_id", "author_name", "author_node_id", "author_home")
# The kind of an author that has a person's name and the id of the token with which they connected a client.
CLIENT = "client"
TOKEN_KINDS = ("token", CLIENT)


class Author(NamedTuple):
    actor: Actor
    node_id: int
    home: str

    @classmethod
    def of(cls, caller: Caller) -> "Author":
        actor = Actor(CLIENT, caller.actor.id, caller.person) if caller.shares else caller.actor
        return cls(actor, caller.home_id, caller.home)

    @classmethod
    def from_columns(cls, kind: str, actor_id: str, name: str, node_id: int, home: str) -> "Author":
        return cls(Actor(kind, actor_id, name), node_id, home)

    def as_columns(self) -> dict[str, Any]:
        return dict(zip(AUTHOR_COLUMNS, (*self.actor, self.node_id, self.home), strict=True))

    @property
    def kind(self) -> str:
        """As readers are told it."""
        return "person" if self.actor.kind == CLIENT else self.actor.kind

    @property
    def token_id(self) -> str:
        return self.actor.id if self.actor.kind in TOKEN_KINDS else ""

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
        by = Author.from_columns(stored["kind"], stored["id"], stored["name"], stored["node_id"], stored["home"])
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

    def as_new(self, at: datetime, replacing: "Record | None" = None) -> "Record":
        """The same text as a version that is committed then."""
        new = self._replace(uuid=new_id(at), created_at=at, supersedes=None, current=True, embedded=False)
        if replacing:
            return new._replace(supersedes=replacing.uuid, first_version=replacing.first_version)
        return new._replace(first_version=new.uuid)


PLACE_OF_MEMORY = """
    LATERAL (SELECT * FROM memory_plugin.shelf WHERE tenant_id = %(tenant)s AND id = m.shelf_id LIMIT 1) s,
    LATERAL (SELECT * FROM memory_plugin.namespace WHERE tenant_id = %(tenant)s AND id = s.namespace_id LIMIT 1) n
"""
UNEXPIRED = "(m.expires_at IS NULL OR m.expires_at > now()) AND (n.expires_at IS NULL OR n.expires_at > now())"
# Not an expired replacement that has already given way, and only waits for the sweep.
IN_HISTORY = "(supersedes IS NOT NULL OR uuid = first_version)"

_SELECT = f"""
    SELECT n.address, s."user", s.project, m.session, m.task,
        m.author_kind, m.author_id, m.author_name, m.author_node_id, m.author_home,
        m.id, m.uuid, m.content, m.tags, m.metadata, m.created_at, m.occurred_at, m.expires_at,
        m.supersedes, m.first_version, m.current,
        EXISTS (SELECT FROM memory_plugin.chunk c
                WHERE c.tenant_id = %(tenant)s AND c.memory_id = m.id
                  AND c.model_id = (SELECT id FROM memories_embeddingmodel WHERE state = 'active') {PER_ROW}),
        m.pinned, m.given_key, m.locked, m.retraction{{more}}
    FROM unnest(%(keys)s::{{type}}[]) wanted(key), LATERAL ({{memory}}) m, {PLACE_OF_MEMORY}
"""
_WITH = f"SELECT * FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND {{}} = key {PER_ROW}"
_NEWEST = f"SELECT * FROM ({_WITH.format('first_version')}) v WHERE {IN_HISTORY} ORDER BY id DESC LIMIT 1"
_STORED = _SELECT.format(type="uuid", memory=_WITH.format("uuid"), more="")
_LAST = _SELECT.format(type="uuid", memory=_NEWEST, more="")
# Whatever has expired is left out of these, so no read depends on the sweep that erases it.
_BY_UUID = f"{_STORED} WHERE {UNEXPIRED}"
_BY_ID_WITH = _SELECT.format(type="bigint", memory=_WITH.format("id"), more="{}") + f" WHERE {UNEXPIRED}"
_BY_ID = _BY_ID_WITH.format("")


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
    sql = _BY_ID_WITH.format(f", ({column})")
    return [(_record(*row), more) for *row, more in fetch(sql, keys=number_array(ids), **parameters)]


def by_uuid(tenant_id: int, uuids: Iterable[UUID]) -> dict[UUID, Record]:
    return {record.uuid: record for record in _records(_BY_UUID, tenant_id, list(uuids))}


def stored(tenant_id: int, uuids: Iterable[UUID]) -> dict[UUID, Record]:
    """Expired ones too, so it is for no read."""
    return {record.uuid: record for record in _records(_STORED, tenant_id, list(uuids))}


def last_versions(tenant_id: int, first_versions: Iterable[UUID]) -> dict[UUID, Record]:
    """By their first versions' ids. Likewise."""
    return {record.first_version: record for record in _records(_LAST, tenant_id, list(first_versions))}


def version_ids(tenant_id: int, record: Record, after: int = 0) -> list[UUID]:
    """Of its versions, oldest first. Expired ones are left out."""
    versions = Memory.objects.filter(tenant=tenant_id, first_version=record.first_version, id__gt=after)
    # Sorted here: ORDER BY would tempt the planner to walk the primary key.
    return [uuid for _, uuid in sorted(versions.exclude(expires_at__lte=Now()).values_list("id", "uuid"))]


def holding_key(tenant_id: int, place: Place, key: str) -> Record | None:
    shelf = shelves.of_region(tenant_id, place.region).filter(project=place.project)
    at_place = Memory.objects.filter(tenant=tenant_id, shelf__in=shelf, session=place.session, task=place.task)
    ids = list(at_place.filter(given_key=key, current=True).values_list("id", flat=True))
    return next(iter(by_id(tenant_id, ids).values()), None)


def _records(sql: str, tenant_id: int, keys: object) -> list[Record]:
    return [_record(*row) for row in fetch(sql, tenant=tenant_id, keys=keys)]


def _record(*row: Any) -> Record:
    record = Record(Place(*row[:5]), Author.from_columns(*row[5:10]), *row[10:-1])
    return record._replace(retraction=Retraction.from_column(row[-1])) if row[-1] else record
