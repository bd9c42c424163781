"""Who could read a memory, now or at a past moment."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from memories.actions.access import people_who_read, readers_in
from memories.actions.read import readable, record_read
from memories.places import Place
from memories.storage.records import Record
from orgtree.acting import audit
from orgtree.acting.guards import inspecting
from orgtree.callers import Caller
from orgtree.errors import Invalid
from orgtree.people.roles import summarize_people
from orgtree.tokens.snapshot import AccessSnapshot, PersonSummary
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
    with audit.acting(caller, "access.explain", about=[memory_id]):
        # The past is for auditors: a lead's subtree had another shape then.
        (caller.require_oversight if at else caller.require_overseer)()
        record = readable(caller, memory_id)
        record_read(caller, "access.explain", [record], as_of=at)
        return _then(caller, record, at) if at else readers_now(caller, record.place)


def readers_now(caller: Caller, place: Place) -> Readers:
    with inspecting(caller, "access.explain", leads=True):
        return _readers(caller, AccessSnapshot.now(caller), summarize_people(caller.tenant_id), place)


def _readers(caller: Caller, snapshot: AccessSnapshot, people: list[PersonSummary], place: Place) -> Readers:
    """A tenant's people are not for a lead to list."""
    return Readers(readers_in(snapshot, place), people_who_read(snapshot, people, place) if caller.sees_tenant else [])


def _then(caller: Caller, record: Record, at: datetime) -> Readers:
    past, place = Past(caller, at, record.place.user), record.place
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
    as_in_trail = place._replace(user=place.user and _user_then(caller, record, at))
    return _readers(caller, past.snapshot(), past.people(), as_in_trail)


def _user_then(caller: Caller, record: Record, at: datetime) -> str:
    """As a digest. The memory may since have followed its person to another name."""
    moves = (
        event for page in pages_of(caller, EventFilter(action="move", memory=record.uuid, since=at)) for event in page
    )
    newest_first = [event.detail["former_user"] for event in moves if "former_user" in event.detail]
    return newest_first[-1] if newest_first else audit.user_digest(caller.tenant_id, record.place.user)


def _was_imported_after(caller: Caller, record: Record, at: datetime) -> bool:
    """An imported memory keeps its first tenant's `created_at`."""
    wanted = EventFilter(action="restore", memory=record.uuid, since=at)
    return any("created" in event.detail for page in pages_of(caller, wanted) for event in page)
