"""Reading memories by id."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from memories import policy
from memories.actions.expire import settle_replacements
from memories.places import Place
from memories.storage import records
from memories.storage.records import Record
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import NotFound


def read_memory(caller: Caller, memory_id: UUID) -> Record:
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "read"):
        record = readable(caller, memory_id)
        record_read(caller, "read", [record])
        return as_seen_by(caller, record)


def readable(caller: Caller, memory_id: UUID, named_user: str = "") -> Record:
    """The one way to a memory by id: missing and unreadable look the same to the caller."""
    policy.require_user(caller, named_user)
    record = records.by_uuid(caller.tenant_id, [memory_id]).get(memory_id)
    if record is None:
        raise NotFound("no such memory in this tenant", memory_ids=[memory_id])
    if not policy.may_read(caller, record.place):
        place = record.place
        raise NotFound("no read access", memory_ids=[memory_id], namespaces=[place.namespace], users=[place.user])
    return record


def as_seen_by(caller: Caller, record: Record) -> Record:
    """With what became of the version. A move to where the caller may not read looks like any other retraction."""
    if record.retraction:
        copy = moved_copy(caller, record)
        return record._replace(retraction=record.retraction._replace(moved_to=copy.uuid if copy else None))
    return record if record.current else record._replace(replaced_by=records.next_version(caller.tenant_id, record))


def moved_copy(caller: Caller, record: Record) -> Record | None:
    """The copy that a move made, if it is still stored and the caller may read it."""
    if not record.retraction or not (copy_id := record.retraction.moved_to):
        return None
    copy = records.by_uuid(caller.tenant_id, [copy_id]).get(copy_id)
    return copy if copy and policy.may_read(caller, copy.place) else None


def why_not_current(record: Record) -> str:
    return "That memory has been retracted." if record.retraction else "That memory has already been replaced."


def record_read(caller: Caller, action: str, shown: Sequence[Record], at: Place | None = None, **detail: Any) -> None:
    """The event for content that leaves the service."""
    places = [*([at] if at else []), *(record.place for record in shown)]
    audit.record(
        caller,
        action,
        namespaces=(place.namespace for place in places),
        users=(place.user for place in places),
        memory_ids=(record.uuid for record in shown),
        **detail,
    )
