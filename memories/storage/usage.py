"""What recalls returned and how often they found nothing: from a roll-up, plus the events that it has not reached."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple
from uuid import UUID

from memories.models import RecallCount
from memories.places import Region
from memories.storage import context_counts
from memories.storage.listing import walk
from orgtree.ids import LAST_ID
from orgtree.storage.locks import lock_until_commit
from orgtree.storage.planning import IN_TENANT, PER_ROW, hashed, row_by_id
from orgtree.storage.shards import execute_together
from orgtree.storage.sql import fetch, number_array

FIRST_ID = UUID(int=0)
WINDOW = 20_000  # the most memories, or events, that one page looks at
CANDIDATES = 200
_RETURNED = "action IN ('recall', 'context', 'read', 'history') AND outcome = 'allowed' AND actor_kind = 'token'"
# Not the results that matched nothing. Events of earlier releases say only whether all were such.
_USED = """memory_ids[:coalesce(
    (detail->>'matched')::int, CASE WHEN detail ? 'missed' THEN 0 ELSE cardinality(memory_ids) END)]"""


class Day(NamedTuple):
    day: date
    recalls: int  # with a query
    misses: int


def progress(tenant_id: int) -> UUID:
    counted = RecallCount.objects.filter(tenant=tenant_id).order_by("-last_event")
    return counted.values_list("last_event", flat=True).first() or FIRST_ID


_EVENTS = """SELECT * FROM orgtree_event WHERE tenant_id = %(tenant)s AND id > %(after)s AND id < %(before)s
             ORDER BY id LIMIT %(limit)s"""
_DAY = "(at AT TIME ZONE 'UTC')::date"
# A node counts from when it was made, since its slug may have been another's before.
_COUNTS = f"""
    SELECT day, coalesce(n.id, 0) AS node_id, sum(recalls) AS recalls, sum(misses) AS misses, max(last) AS last FROM (
        SELECT {_DAY} AS day, CASE WHEN asks THEN detail->>'home' END AS home, max(at) AS latest,
            count(*) FILTER (WHERE asks) AS recalls, count(*) FILTER (WHERE asks AND detail ? 'missed') AS misses,
            max(id::text COLLATE "C") AS last
        FROM (SELECT *, {_RETURNED} AND action = 'recall' AND detail->>'mode' <> 'listing' AS asks FROM events) e
        GROUP BY 1, 2
    ) c LEFT JOIN LATERAL (
        SELECT id FROM orgtree_node_anchor WHERE tenant_id = %(tenant)s AND created_at <= latest
            AND kind = split_part(home, ':', 1) AND slug = split_part(home, ':', 2) LIMIT 1
    ) n ON true GROUP BY 1, 2
"""
_WITH_EVENTS = f"WITH events AS MATERIALIZED ({_EVENTS})"
_ADD_USES = f"""
    INSERT INTO memory_plugin.last_use AS u (tenant_id, memory_id, day) {_WITH_EVENTS}
    SELECT %(tenant)s, m.id, day FROM (
        SELECT used, max({_DAY}) AS day FROM events, unnest({_USED}) used WHERE {_RETURNED} GROUP BY used
    ) e, LATERAL (
        SELECT id FROM memory_plugin.memory WHERE uuid = used AND {IN_TENANT} FOR KEY SHARE SKIP LOCKED
    ) m ON CONFLICT (memory_id, tenant_id) DO UPDATE SET day = excluded.day WHERE u.day < excluded.day
"""
_ADD_COUNTS = f"""
    INSERT INTO memory_plugin.recall_count AS c (tenant_id, day, node_id, recalls, misses, last_event) {_WITH_EVENTS}
    SELECT %(tenant)s, day, node_id, recalls, misses, last::uuid FROM ({_COUNTS}) new
    ON CONFLICT (tenant_id, day, node_id) DO UPDATE
    SET recalls = c.recalls + excluded.recalls, misses = c.misses + excluded.misses, last_event = excluded.last_event
"""


def roll_up(tenant_id: int, before: UUID, first_day: date) -> bool:
    """Counts a batch of events, and says whether there were any."""
    lock_until_commit(f"usage {tenant_id}")
    after = progress(tenant_id)
    RecallCount.objects.filter(tenant=tenant_id, day__lt=first_day, last_event__lt=after).delete()
    context_counts.forget_before(tenant_id, first_day)
    newest = f"SELECT id FROM ({_EVENTS}) e ORDER BY id DESC LIMIT 1"
    for (last,) in fetch(newest, tenant=tenant_id, after=after, before=before, limit=WINDOW):
        batch = {"after": after, "before": UUID(int=last.int + 1), "limit": None}
        context_counts.roll_up(tenant_id, _WITH_EVENTS, batch)
        execute_together(_ADD_USES, _ADD_COUNTS, tenant=tenant_id, **batch)
        return True
    return False


def days(tenant_id: int, node_ids: Sequence[int] | None, first_day: date) -> tuple[list[Day], bool]:
    """Those with a query from these nodes, or from any; and whether newer events are still to be counted."""
    after = progress(tenant_id)
    sql = f"""
        {_WITH_EVENTS}, counted AS (
            SELECT day, node_id, recalls, misses FROM memory_plugin.recall_count WHERE tenant_id = %(tenant)s
            UNION ALL SELECT day, node_id, recalls, misses FROM ({_COUNTS}) new
        )
        SELECT day, sum(recalls)::bigint, sum(misses)::bigint FROM counted
        WHERE day >= %(first_day)s AND recalls > 0 AND (%(all)s OR node_id IN {hashed("nodes")}) GROUP BY day
        UNION ALL SELECT NULL, count(*), 0 FROM events ORDER BY 1
    """
    bounds = {"after": after, "before": LAST_ID, "limit": WINDOW, "first_day": first_day}
    *rows, (_, waiting, _) = fetch(
        sql, tenant=tenant_id, all=node_ids is None, nodes=number_array(node_ids or ()), **bounds
    )
    if progress(tenant_id) != after:  # a roll-up came between, so some events were counted twice
        return days(tenant_id, node_ids, first_day)
    return list(map(Day._make, rows)), waiting == WINDOW


# By the roll-up alone.
_SEEMS_UNUSED = f"""current AND NOT pinned AND NOT locked AND NOT EXISTS (
    SELECT FROM memory_plugin.last_use WHERE memory_id = m.id AND {IN_TENANT} AND day >= %(since)s {PER_ROW})"""


def unused(
    tenant_id: int, region: Region, since: date, cursor: UUID | None, limit: int
) -> tuple[list[int], UUID | None]:
    """The oldest that no token has got since that day, and the cursor that goes on from there."""
    bounds = {"since": since, "cursor": cursor or FIRST_ID, "window": WINDOW, "limit": CANDIDATES}
    candidates, following = walk(tenant_id, region, _SEEMS_UNUSED, bounds)
    found = still_unused(tenant_id, list(candidates), since, limit + 1)
    return found[:limit], candidates[found[limit - 1]] if len(found) > limit else following


def still_unused(tenant_id: int, ids: Sequence[int], since: date, limit: int) -> list[int]:
    """The first of these, in order, that are unused even by the events that the roll-up has not reached."""
    sql = f"""
        SELECT m.id FROM unnest(%(ids)s::bigint[]) key,
            LATERAL (SELECT * FROM memory_plugin.memory WHERE id = key AND {IN_TENANT} LIMIT 1) m
        WHERE {_SEEMS_UNUSED} AND NOT EXISTS (
            SELECT FROM events_of_memory(m.uuid, %(after)s, %(before)s, {WINDOW}) found,
                {row_by_id("orgtree_event", "%(tenant)s", "found")} e
            WHERE {_RETURNED} AND m.uuid = ANY({_USED}) AND {_DAY} >= %(since)s {PER_ROW})
        LIMIT %(limit)s
    """
    bounds = {"after": progress(tenant_id), "before": LAST_ID, "since": since, "limit": limit}
    return [memory_id for (memory_id,) in fetch(sql, tenant=tenant_id, ids=number_array(ids), **bounds)]
