"""Searching the trail. Each query reads a bounded window of events, which the ORM cannot filter further."""

from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from orgtree.models import ROUTINE, Event
from orgtree.storage.planning import PER_ROW, row_by_id
from orgtree.storage.sql import fetch

_NOT_ROUTINE = "NOT (action IN ('commit', 'recall'))"  # spelt as in the index, so that the planner can use it
_SINCE = "at >= (%(within)s::jsonb ->> ({}))::timestamptz"
_INSIDE = f"({_SINCE.format('address')}) IS TRUE"
_WITHIN = f"""({_SINCE.format("detail->>'home'")}
    OR (cardinality(namespaces) > 0 AND true = ALL(SELECT {_INSIDE} FROM unnest(namespaces) address)))"""
_UNTRIMMED = f"""cardinality(namespaces) > 0 AND true = ALL(
    SELECT {_INSIDE} OR (outcome = 'allowed' AND address = ANY(%(above)s::text[])) FROM unnest(namespaces) address)"""
_TESTS = {
    "within": _WITHIN,
    "above": _UNTRIMMED,
    "actor": "(%(actor)s = actor_name OR %(small)s IN (lower(actor_id), translate(actor_name, %(big)s, %(small)s)))",
    "actor_of_kind": "actor_kind || ':' || actor_id = %(actor_of_kind)s",
    "action": "action = %(action)s",
    "outcome": "outcome = %(outcome)s",
    "namespace": "%(namespace)s = ANY(namespaces)",
    "user_digests": "%(user_digests)s::text[] && user_digests",
    "memory": "%(memory)s = ANY(memory_ids)",
    "after": "id > %(after)s",
    "before": "id < %(before)s",
}
# An event that was altered may hold what Python cannot, or what its readers do not expect. It must still be shown.
_AT = "least(greatest(at, 'epoch'), '9000-01-01Z')"
_FLAT = "ARRAY(SELECT item FROM unnest({0}) item WHERE item IS NOT NULL) AS {0}"
_COLUMNS = f"""tenant_id, id, {_AT} AS at, actor_kind, actor_id, actor_name, action, outcome, reason, lasting, seal,
    {", ".join(map(_FLAT.format, ("namespaces", "user_digests", "memory_ids")))},
    CASE WHEN jsonb_typeof(detail) <> 'object' OR detail @? 'strict $.**{{20}}'
              OR detail @? 'strict $.** ? (@ > 1e100 || @ < -1e100)'
         THEN jsonb_build_object('unreadable', detail::text) ELSE detail END AS detail"""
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


class Matching(NamedTuple):
    """What an event must have. Whatever is blank is not tested."""

    actor: str
    actor_of_kind: str  # such as person:3
    action: str
    outcome: str
    namespace: str
    user_digests: list[str]  # one user's, under each key
    memory: UUID | None
    after: UUID
    before: UUID
    within: str = ""  # JSON: addresses, each with the time from which it counts
    above: list[str] = []  # if given, no other namespace than these and those `within` may be named

    @property
    def sql(self) -> str:
        return " AND ".join(test for name, test in _TESTS.items() if getattr(self, name))

    @property
    def parameters(self) -> dict[str, Any]:
        """With the actor in both letter cases, since under the C locale SQL's `lower` knows only ASCII."""
        small = self.actor.lower()
        big = "".join(letter.upper() if len(letter.upper()) == 1 else letter for letter in small)
        return self._asdict() | {"small": small, "big": big}


class Position(NamedTuple):
    """In the order of sealing."""

    seal: int
    id: UUID


START = Position(0, UUID(int=2**128 - 1))  # after the unsealed events, whose seal is 0


def search_events(tenant_id: int, matching: Matching, *, window: int, limit: int) -> tuple[list[Event], UUID | None]:
    """Those that match among the newest `window` that an index gives, and the id to go on from, if any."""
    parameters = {"tenant": tenant_id, "window": window, **matching.parameters}
    indexed = _OF_MEMORY if matching.memory else _indexed(matching.action, matching.outcome)
    sql = f"""SELECT {_COLUMNS} FROM (SELECT * {indexed} LIMIT %(window)s) e
              WHERE {matching.sql} ORDER BY id DESC LIMIT %(limit)s"""
    events = list(Event.objects.raw(sql, parameters | {"limit": limit + 1}))
    if len(events) > limit:
        return events[:limit], events[limit - 1].pk
    edge = fetch(f"SELECT id {indexed} OFFSET %(window)s - 1 LIMIT 1", **parameters)
    return events, edge[0][0] if edge else None


def follow_events(
    tenant_id: int, matching: Matching, after: Position, *, head: int, window: int, limit: int
) -> tuple[list[Event], Position]:
    """Those that match among the next `window` sealed events, and where to go on from. An event that claims a seal
    beyond the `head` must not take the reader past all that come before."""
    parameters = {"tenant": tenant_id, "window": window, "head": head, **after._asdict(), **matching.parameters}
    following = """FROM orgtree_event
        WHERE tenant_id = %(tenant)s AND seal BETWEEN 1 AND %(head)s AND (seal, id) > (%(seal)s, %(id)s)"""
    # The window's end comes first, so that a seal made between the two statements waits for the next page.
    last = (
        f"SELECT * FROM (SELECT seal, id {following} ORDER BY 1, 2 LIMIT %(window)s) e ORDER BY 1 DESC, 2 DESC LIMIT 1"
    )
    end = next(map(Position._make, fetch(last, **parameters)), after)
    sql = f"""SELECT {_COLUMNS} FROM (
                  SELECT * {following} AND (seal, id) <= (%(end_seal)s, %(end_id)s) ORDER BY seal, id {PER_ROW}
              ) e WHERE {matching.sql} ORDER BY seal, id LIMIT %(limit)s"""
    events = list(Event.objects.raw(sql, parameters | {"end_seal": end.seal, "end_id": end.id, "limit": limit}))
    return events, Position(events[-1].seal, events[-1].pk) if len(events) == limit else end


def latest_allowed(tenant_id: int, actions: list[str]) -> Event | None:
    """Of any of these, none of which is routine."""
    sql = f"""SELECT {_COLUMNS} FROM unnest(%(actions)s::text[]) wanted, LATERAL (
                  SELECT * FROM orgtree_event WHERE tenant_id = %(tenant)s AND {_NOT_ROUTINE} AND action = wanted
                      AND outcome <> 'denied' ORDER BY id DESC LIMIT 1
              ) e ORDER BY id DESC LIMIT 1"""
    return next(iter(Event.objects.raw(sql, {"tenant": tenant_id, "actions": actions})), None)


def other_actions(tenant_id: int) -> list[str]:
    """All but the routine ones, found by one step through an index for each."""
    after = f"SELECT min(action) FROM orgtree_event WHERE tenant_id = %(tenant)s AND {_NOT_ROUTINE} AND action >"
    sql = f"""WITH RECURSIVE seen(name) AS (
                  ({after} '') UNION ALL SELECT ({after} name) FROM seen WHERE name IS NOT NULL
              ) SELECT name FROM seen WHERE name IS NOT NULL"""
    return [name for (name,) in fetch(sql, tenant=tenant_id)]


def readers(
    tenant_id: int, memory: UUID, actions: list[str], after: UUID, before: UUID, window: int, within: str
) -> tuple[list[Reader], bool]:
    """Latest first, and whether the window was full."""
    sql = f"""SELECT count(*), actor_kind, actor_id, (array_agg(actor_name ORDER BY id DESC))[1],
                  count(*) FILTER (WHERE counted), max({_AT}) FILTER (WHERE counted) AS last_at
              FROM (SELECT *, action = ANY(%(actions)s::text[]) AND outcome = 'allowed' AS counted {_OF_MEMORY}) e
              WHERE {_WITHIN if within else "true"}
              GROUP BY actor_kind, actor_id ORDER BY last_at DESC"""
    bounds = {"after": after, "before": before, "window": window, "within": within}
    rows = fetch(sql, tenant=tenant_id, memory=memory, actions=actions, **bounds)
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
