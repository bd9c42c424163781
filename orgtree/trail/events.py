"""Reading the audit trail, newest first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.errors import Forbidden
from orgtree.core.guards import inspecting
from orgtree.core.keys import EPOCH, LAST_ID, id_after, id_before
from orgtree.storage.sql import fetch
from orgtree.trail.models import ROUTINE, Event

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


class Reader(NamedTuple):
    kind: str
    id: str
    name: str
    times: int
    last_at: datetime


def list_events(caller: Caller, wanted: EventFilter, limit: int = 100) -> EventPage:
    with inspecting(caller, "audit.list"):
        if caller.user:
            if wanted.user not in ("", caller.user):
                raise Forbidden("the request is pinned to another user", users=[wanted.user])
            wanted = replace(wanted, user=caller.user)
        parameters = _parameters(caller, wanted) | {"limit": limit + 1}
        indexed = _indexed(wanted)
        tests = "".join(f" AND {test}" for name, test in _TESTS.items() if getattr(wanted, name))
        sql = f"SELECT * FROM (SELECT * {indexed} LIMIT %(window)s) e WHERE true{tests} ORDER BY id DESC"
        events = list(Event.objects.raw(f"{sql} LIMIT %(limit)s", parameters))
        if len(events) > limit:
            return EventPage(events[:limit], events[limit - 1].id)
        edge = fetch(f"SELECT id {indexed} OFFSET %(window)s - 1 LIMIT 1", **parameters)
        return EventPage(events, edge[0][0] if edge else None)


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
    """The actions that the trail holds, found by one step through an index for each."""
    with inspecting(caller, "audit.list"):
        after = f"SELECT min(action) FROM orgtree_event WHERE tenant_id = %(tenant)s AND {_NOT_ROUTINE} AND action >"
        rows = fetch(
            f"""WITH RECURSIVE seen(name) AS (
                    ({after} '') UNION ALL SELECT ({after} name) FROM seen WHERE name IS NOT NULL
                ) SELECT name FROM seen WHERE name IS NOT NULL""",
            tenant=caller.tenant_id,
        )
        return [*ROUTINE, *(name for (name,) in rows)]


def readers_of(caller: Caller, memory_id: UUID, actions: list[str]) -> tuple[list[Reader], bool]:
    """Who did these actions to a memory, latest first; and whether it has older events than those counted."""
    with inspecting(caller, "audit.list"):
        wanted = EventFilter(memory=memory_id)
        rows = fetch(
            f"""SELECT actor_kind, actor_id, (array_agg(actor_name ORDER BY id DESC))[1],
                    count(*) FILTER (WHERE counted), max(at) FILTER (WHERE counted), count(*)
                FROM (SELECT *, action = ANY(%(actions)s::text[]) AND outcome = 'allowed' AS counted
                      {_indexed(wanted)}) e
                GROUP BY 1, 2 ORDER BY 5 DESC""",
            actions=actions,
            **_parameters(caller, wanted),
        )
        return [Reader(*row[:5]) for row in rows if row[3]], sum(row[5] for row in rows) == MEMORY_WINDOW


_NOT_ROUTINE = "NOT (action IN ('commit', 'recall'))"  # spelt as in the index, so that the planner can use it
_TESTS = {
    "actor": "%(actor)s IN (actor_id, actor_name)",
    "action": "action = %(action)s",
    "outcome": "outcome = %(outcome)s",
    "namespace": "%(namespace)s = ANY(namespaces)",
    "user": "%(user)s = ANY(user_digests)",
}


def _indexed(wanted: EventFilter) -> str:
    """From FROM to ORDER BY: the fewest events that an index can give and that include all the wanted ones."""
    if wanted.memory:
        return """FROM (SELECT e.* FROM events_of_memory(%(memory)s, %(after)s, %(before)s, %(window)s::int) found,
                      LATERAL (SELECT * FROM orgtree_event WHERE tenant_id = %(tenant)s AND id = found LIMIT 1) e) e
                  ORDER BY id DESC"""
    narrowing = ""
    if wanted.action and wanted.action not in ROUTINE:
        narrowing = f"AND {_NOT_ROUTINE} AND action = %(action)s"
    elif wanted.outcome == Event.Outcome.DENIED:
        narrowing = "AND outcome = 'denied'"
    return f"""FROM orgtree_event WHERE tenant_id = %(tenant)s AND id > %(after)s AND id < %(before)s {narrowing}
               ORDER BY id DESC"""


def _parameters(caller: Caller, wanted: EventFilter) -> dict[str, Any]:
    return vars(wanted) | {
        "tenant": caller.tenant_id,
        "user": wanted.user and audit.user_digest(caller.tenant_id, wanted.user),
        "after": id_before(wanted.since or EPOCH),
        "before": min(wanted.cursor or LAST_ID, id_after(wanted.until) if wanted.until else LAST_ID),
        "window": MEMORY_WINDOW if wanted.memory else WINDOW,
    }
