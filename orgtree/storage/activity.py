"""Counting events by day and actor inside the database, since a batch is too many to fetch."""

from datetime import date
from typing import NamedTuple
from uuid import UUID

from orgtree.storage.sql import execute, fetch


class Counts(NamedTuple):
    commits: int = 0
    recalls: int = 0  # and requests for context
    denials: int = 0


class Totals(NamedTuple):
    days: dict[date, Counts]
    tokens: dict[UUID, Counts]  # the busiest first
    new_events: int  # those that the roll-up has not reached


_NEW = """
    SELECT (at AT TIME ZONE 'UTC')::date AS day, actor_kind, actor_id,
        count(*) FILTER (WHERE action = 'commit' AND outcome = 'allowed') AS commits,
        count(*) FILTER (WHERE action IN ('recall', 'context') AND outcome = 'allowed') AS recalls,
        count(*) FILTER (WHERE outcome = 'denied') AS denials,
        max(id::text COLLATE "C")::uuid AS last_event, count(*) AS events
    FROM (SELECT * FROM orgtree_event
          WHERE tenant_id = %(tenant)s AND id < %(before)s AND id > greatest(%(start)s,
              (SELECT last_event FROM orgtree_activity WHERE tenant_id = %(tenant)s ORDER BY 1 DESC LIMIT 1))
          ORDER BY id LIMIT %(limit)s) e
    GROUP BY 1, 2, 3
"""
_COLUMNS = "day, actor_kind, actor_id, commits, recalls, denials, last_event"
_ROLL_UP = f"""
    INSERT INTO orgtree_activity AS a (tenant_id, {_COLUMNS}) SELECT %(tenant)s, {_COLUMNS} FROM ({_NEW}) new
    ON CONFLICT (tenant_id, day, actor_kind, actor_id) DO UPDATE
    SET commits = a.commits + excluded.commits, recalls = a.recalls + excluded.recalls,
        denials = a.denials + excluded.denials, last_event = excluded.last_event
"""
_SUMS = "sum(commits)::bigint, sum(recalls)::bigint, sum(denials)::bigint"
# One statement, so that a roll-up that commits meanwhile is seen whole or not at all. An altered event may have
# any day or actor.
_SUMMARY = f"""
    WITH everyone AS (
        SELECT {_COLUMNS}, 0 AS events FROM orgtree_activity WHERE tenant_id = %(tenant)s AND day >= %(first_day)s
        UNION ALL {_NEW}
    ), counted AS (
        SELECT * FROM everyone WHERE %(tokens)s::text[] IS NULL OR actor_id = ANY(%(tokens)s::text[])
    )
    SELECT day, NULL, {_SUMS}, sum(events)::bigint FROM counted
    WHERE day BETWEEN %(first_day)s AND %(first_day)s::date + 366 GROUP BY day
    UNION ALL
    (SELECT NULL, actor_id, {_SUMS}, 0 FROM counted WHERE actor_kind = 'token' AND commits + recalls + denials > 0
         AND actor_id ~ '^[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}$'
     GROUP BY actor_id ORDER BY sum(commits + recalls + denials) DESC, actor_id LIMIT %(busiest)s)
"""


def totals(
    tenant_id: int, first_day: date, start: UUID, before: UUID, only: list[UUID] | None, *, limit: int, busiest: int
) -> Totals:
    """Of every actor, or `only` of some tokens."""
    rows = fetch(
        _SUMMARY,
        tenant=tenant_id,
        first_day=first_day,
        start=start,
        before=before,
        limit=limit,
        busiest=busiest,
        tokens=None if only is None else list(map(str, only)),
    )
    days = {day: Counts(*counts) for day, _, *counts, _ in rows if day}
    tokens = {UUID(actor): Counts(*counts) for _, actor, *counts, _ in rows if actor}
    return Totals(days, tokens, sum(events for *_, events in rows))


def count_new_events(tenant_id: int, start: UUID, before: UUID, limit: int) -> bool:
    return bool(execute(_ROLL_UP, tenant=tenant_id, start=start, before=before, limit=limit))
