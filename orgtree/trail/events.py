"""Reading the audit trail, newest first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.errors import Forbidden
from orgtree.core.guards import inspecting
from orgtree.core.keys import EPOCH, LAST_ID, id_after, id_before
from orgtree.storage.events import ROUTINE, Reader, other_actions, readers, search_events
from orgtree.trail.models import Event

# Every index on events would cost each recall, so most filters have none. Instead, one page looks at this many
# events at most, and its cursor goes on from there.
WINDOW = 200_000
MEMORY_WINDOW = 5_000


@dataclass(frozen=True)
class EventFilter:
    actor: str = ""  # a name or an id
    action: str = ""
    outcome: str = ""
    namespace: str = ""
    memory: UUID | None = None
    user: str = ""
    since: datetime | None = None
    until: datetime | None = None
    cursor: UUID | None = None


class EventPage(NamedTuple):
    events: list[Event]
    next: UUID | None  # a short page has one too, if older events are still to be searched


def list_events(caller: Caller, wanted: EventFilter, limit: int = 100) -> EventPage:
    with inspecting(caller, "audit.list"):
        if caller.user:
            if wanted.user not in ("", caller.user):
                raise Forbidden("the request is pinned to another user", users=[wanted.user])
            wanted = replace(wanted, user=caller.user)
        events, cursor = search_events(
            Event,
            caller.tenant_id,
            after=id_before(wanted.since or EPOCH),
            before=min(wanted.cursor or LAST_ID, id_after(wanted.until) if wanted.until else LAST_ID),
            window=MEMORY_WINDOW if wanted.memory else WINDOW,
            limit=limit,
            memory=wanted.memory,
            actor=wanted.actor,
            action=wanted.action,
            outcome=wanted.outcome,
            namespace=wanted.namespace,
            user_digest=wanted.user and audit.user_digest(caller.tenant_id, wanted.user),
        )
        return EventPage(events, cursor)


def export_events(caller: Caller, wanted: EventFilter) -> Iterator[list[Event]]:
    """All that match, a page at a time. The caller is checked, and the export recorded, before the first is read."""
    with inspecting(caller, "audit.export"):
        audit.record(caller, "audit.export")

    def pages() -> Iterator[list[Event]]:
        page = list_events(caller, replace(wanted, cursor=None), 2000)
        yield page.events
        while page.next:
            page = list_events(caller, replace(wanted, cursor=page.next), 2000)
            yield page.events

    return pages()


def list_actions(caller: Caller) -> list[str]:
    """The actions that the trail holds."""
    with inspecting(caller, "audit.list"):
        return [*ROUTINE, *other_actions(caller.tenant_id)]


def readers_of(caller: Caller, memory_id: UUID, actions: list[str]) -> tuple[list[Reader], bool]:
    """Who did these actions to a memory, latest first; and whether it has older events than those counted."""
    with inspecting(caller, "audit.list"):
        return readers(caller.tenant_id, memory_id, actions, id_before(EPOCH), LAST_ID, MEMORY_WINDOW)
