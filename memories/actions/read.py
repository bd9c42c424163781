"""Reading memories by id."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from memories import policy
from memories.actions.expire import settle_replacements
from memories.places import Place
from memories.storage import records
from memories.storage.records import Record
from orgtree import audit
from orgtree.callers import Caller
from orgtree.errors import NotFound


def read_memory(caller: Caller, memory_id: UUID) -> Record:
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "read"):
        record = readable(caller, memory_id)
        record_read(caller, "read", [record])
        return record


def read_history(caller: Caller, memory_id: UUID) -> list[Record]:
    """Every version, oldest first. Versions share a place, so whoever may read one may read all."""
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "history"):
        versions = records.versions_of(caller.tenant_id, readable(caller, memory_id))
        record_read(caller, "history", versions)
        return versions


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
