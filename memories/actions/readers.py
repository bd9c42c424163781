"""Who could read a memory, now or at a past moment."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from memories.actions.access import readers_in
from memories.actions.read import readable, record_read
from memories.storage.records import Record
from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.errors import Invalid
from orgtree.core.guards import inspecting
from orgtree.people.actions import list_people
from orgtree.tokens.snapshot import AccessSnapshot
from orgtree.trail.events import EventFilter, pages_of
from orgtree.trail.replay import Past


class Readers(NamedTuple):
    tokens: dict[str, list[Caller]] = {}  # by the reason why
    people: list[tuple[str, str]] = []  # names and roles
    note: str = ""  # why there are none
    is_known: bool = True


def who_could_read(caller: Caller, memory_id: UUID, at: datetime | None = None) -> Readers:
    if at and at > timezone.now():
        raise Invalid.field("at", "Give a time that has passed, or none for now.")
    with inspecting(caller, "access.explain"):
        record = readable(caller, memory_id)
        record_read(caller, "access.explain", [record], as_of=at)
        if at:
            return _then(caller, record, at)
        people = [(member.person.username, member.role) for member in list_people(caller)[0]]
        return Readers(readers_in(AccessSnapshot.now(caller), record.place), people)


def _then(caller: Caller, record: Record, at: datetime) -> Readers:
    past, place = Past(caller, at), record.place
    if not past.is_recorded:
        return Readers(note="The record does not reach back that far: it begins with the tenant.", is_known=False)
    if at < record.created_at:
        return Readers(note="The memory had not been committed yet.")
    if _was_imported_after(caller, record, at):
        note = "The record does not reach back that far: the memory was imported later, from another tenant's export."
        return Readers(note=note, is_known=False)
    if past.is_suspended:
        return Readers(note="The tenant was suspended.")
    if past.has_expired(place.namespace):
        return Readers(note="Its namespace had expired.")
    as_in_trail = place._replace(user=place.user and audit.user_digest(caller.tenant_id, place.user))
    return Readers(readers_in(past.snapshot(), as_in_trail), past.people())


def _was_imported_after(caller: Caller, record: Record, at: datetime) -> bool:
    """An imported memory keeps its first tenant's `created_at`."""
    wanted = EventFilter(action="restore", memory=record.uuid, since=at)
    return any("created" in event.detail for page in pages_of(caller, wanted) for event in page)
