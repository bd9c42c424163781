"""Searching the trail. Each query reads a bounded window of events, which the ORM cannot filter further."""

from datetime import datetime
from typing import NamedTuple, TypeVar
from uuid import UUID

from django.db.models import Model

from orgtree.storage.planning import row_by_id
from orgtree.storage.sql import fetch

EventModel = TypeVar("EventModel", bound=Model)

ROUTINE = ["commit", "recall"]  # nearly all of a trail
_NOT_ROUTINE = "NOT (action IN ('commit', 'recall'))"  # spelt as in the index, so that the planner can use it
_TESTS = {
    "actor": "%(actor)s IN (actor_id, actor_name)",
    "action": "action = %(action)s",
    "outcome": "outcome = %(outcome)s",
    "namespace": "%(namespace)s = ANY(namespaces)",
    "user": "%(user)s = ANY(user_digests)",
}
_OF_MEMORY = f"""
    FROM (SELECT e.* FROM events_of_memory(%(memory)s, %(after)s, %(before)s, %(window)s::int) found,
          {row_by_id("orgtree_event", "%(tenant)s", "found")} e) e ORDER BY id DESC
"""


class Reader(NamedTuple):
    kind: str
    id: str
    name: str
    times: int
    last_at: datetime


def search_events(
    model: type[EventModel],
    tenant_id: int,
    *,
    after: UUID,
    before: UUID,
    window: int,
    limit: int,
    memory: UUID | None,
    actor: str,
    action: str,
    outcome: str,
    namespace: str,
    user_digest: str,
) -> tuple[list[EventModel], UUID | None]:
    """Those that match among the newest `window` that an index gives, and the id to go on from, if any."""
    wanted = {"actor": actor, "action": action, "outcome": outcome, "namespace": namespace, "user": user_digest}
    parameters = {"tenant": tenant_id, "after": after, "before": before, "window": window, "memory": memory, **wanted}
    indexed = _OF_MEMORY if memory else _indexed(action, outcome)
    tests = "".join(f" AND {test}" for name, test in _TESTS.items() if wanted[name])
    sql = f"SELECT * FROM (SELECT * {indexed} LIMIT %(window)s) e WHERE true{tests} ORDER BY id DESC LIMIT %(limit)s"
    events = list(model._default_manager.raw(sql, parameters | {"limit": limit + 1}))
    if len(events) > limit:
        return events[:limit], events[limit - 1].pk
    edge = fetch(f"SELECT id {indexed} OFFSET %(window)s - 1 LIMIT 1", **parameters)
    return events, edge[0][0] if edge else None


def other_actions(tenant_id: int) -> list[str]:
    """All but the routine ones, found by one step through an index for each."""
    after = f"SELECT min(action) FROM orgtree_event WHERE tenant_id = %(tenant)s AND {_NOT_ROUTINE} AND action >"
    sql = f"""WITH RECURSIVE seen(name) AS (
                  ({after} '') UNION ALL SELECT ({after} name) FROM seen WHERE name IS NOT NULL
              ) SELECT name FROM seen WHERE name IS NOT NULL"""
    return [name for (name,) in fetch(sql, tenant=tenant_id)]


def readers(
    tenant_id: int, memory: UUID, actions: list[str], after: UUID, before: UUID, window: int
) -> tuple[list[Reader], bool]:
    """Latest first, and whether the window was full."""
    sql = f"""SELECT count(*), actor_kind, actor_id, (array_agg(actor_name ORDER BY id DESC))[1],
                  count(*) FILTER (WHERE counted), max(at) FILTER (WHERE counted) AS last_at
              FROM (SELECT *, action = ANY(%(actions)s::text[]) AND outcome = 'allowed' AS counted {_OF_MEMORY}) e
              GROUP BY actor_kind, actor_id ORDER BY last_at DESC"""
    rows = fetch(sql, tenant=tenant_id, memory=memory, actions=actions, after=after, before=before, window=window)
    actors = [Reader(*columns) for _, *columns in rows]
    return [actor for actor in actors if actor.times], sum(events for events, *_ in rows) == window


def _indexed(action: str, outcome: str) -> str:
    """From FROM to ORDER BY: the fewest events that an index can give and that include all the wanted ones."""
    narrowing = ""
    if action and action not in ROUTINE:
        narrowing = f"AND {_NOT_ROUTINE} AND action = %(action)s"
    elif outcome == "denied":
        narrowing = "AND outcome = 'denied'"
    return f"""FROM orgtree_event WHERE tenant_id = %(tenant)s AND id > %(after)s AND id < %(before)s {narrowing}
               ORDER BY id DESC"""
