"""How often context was given, and which memories went to someone other than their author: from the roll-up that
`usage` runs, plus the events that it has not reached."""

import json
from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import Any, NamedTuple
from uuid import UUID

from memories.models import ContextCount
from memories.places import Region
from memories.storage.records import CLIENT, PLACE_OF_MEMORY, TOKEN_KINDS, UNEXPIRED
from orgtree.addresses import MAX_NAME
from orgtree.storage.planning import IN_TENANT, PER_ROW, hashed, row_by_id
from orgtree.storage.shards import execute_together
from orgtree.storage.sql import fetch, number_array

WINDOW = 20_000  # the most events that one page counts for itself
# An imported memory's author, or an altered event's actor, may have any id.
_UUID, _NUMBER = "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", "^[0-9]{1,9}$"


class Counts(NamedTuple):
    prompts: int = 0
    given: int = 0  # the prompts that got a memory
    briefings: int = 0


class _Use(NamedTuple):
    team_id: int
    project: str
    memory_id: int
    first_version: UUID


# Who an actor or author is. A person is the user that agents know them as, in the console and in all their clients. So
# is a token that is pinned to that user. Any other token is its workspace's one agent.
_SOMEONE = f"""
    SELECT kind, actor_id, actor_name, coalesce(
        (SELECT nullif("user", '') FROM orgtree_membership WHERE tenant_id = %(tenant)s AND person_id = person),
        'person:' || person, nullif(t."user", ''), 'node:' || t.home_id)
    FROM unnest(%(kinds)s::text[], %(ids)s::text[], %(names)s::text[]) actors(kind, actor_id, actor_name)
        CROSS JOIN LATERAL (
            SELECT CASE WHEN kind IN {TOKEN_KINDS} AND actor_id ~ '{_UUID}' THEN actor_id::uuid END) ids(token)
        LEFT JOIN {row_by_id("orgtree_token", "%(tenant)s", "token")} t ON true,
        LATERAL (SELECT coalesce(t.person_id, CASE
            WHEN kind = 'person' AND actor_id ~ '{_NUMBER}' THEN actor_id::int
            WHEN kind = '{CLIENT}' THEN (SELECT id FROM auth_user WHERE username = actor_name)
        END) {PER_ROW}) people(person)
"""

# These read `events`. Whoever is in no team counts for the organization, and a team counts from when it was made, since
# its slug may have been another's before.
_NODES = "FROM orgtree_node_anchor WHERE tenant_id = %(tenant)s"
_ASKED = f"""
    asked AS MATERIALIZED (
        SELECT (at AT TIME ZONE 'UTC')::date AS day, team.id AS team_id, actor_kind, actor_id, actor_name, memory_ids,
            left(coalesce(detail->>'project', ''), {MAX_NAME}) AS project, detail @> '{{"briefing": true}}' AS briefing
        FROM events, LATERAL (
            SELECT coalesce(nullif(detail->>'team', ''), (SELECT 'org:' || slug {_NODES} AND kind = 'org'))
        ) named(address), LATERAL (
            SELECT id {_NODES} AND created_at <= at
                AND kind = split_part(address, ':', 1) AND slug = split_part(address, ':', 2) LIMIT 1
        ) team WHERE action = 'context' AND outcome = 'allowed'
    )
"""
_NEW_COUNTS = """
    SELECT day, team_id, project, count(*) FILTER (WHERE NOT briefing) AS prompts,
        count(*) FILTER (WHERE NOT briefing AND cardinality(memory_ids) > 0) AS given,
        count(*) FILTER (WHERE briefing) AS briefings
    FROM asked GROUP BY 1, 2, 3
"""
_GIVEN = f"""
    SELECT team_id, project, m.id, first_version, actor_kind, actor_id, actor_name,
        author_kind, author_id, author_name, author_node_id, times
    FROM (SELECT team_id, project, given, actor_kind, actor_id, actor_name, count(*) AS times
          FROM asked, unnest(memory_ids) given WHERE NOT briefing GROUP BY 1, 2, 3, 4, 5, 6) e,
        LATERAL (SELECT * FROM memory_plugin.memory WHERE uuid = given AND {IN_TENANT} LIMIT 1) m
"""
_NEW_USES = """SELECT * FROM json_to_recordset(%(uses)s::json)
    AS use(team_id bigint, project text, memory_id bigint, first_version uuid, times bigint)"""


def _new_uses(tenant_id: int, with_events: str, bounds: dict[str, Any]) -> str:
    """The parameter of `_NEW_USES`. It takes two queries, since Citus keeps tokens and people apart from the trail."""
    rows = fetch(f"{with_events}, {_ASKED} {_GIVEN}", tenant=tenant_id, **bounds)
    times = Counter[_Use]()
    if rows:
        kinds, ids, names = map(list, zip(*{actor for row in rows for actor in (row[4:7], row[7:10])}, strict=True))
        someone = {row[:3]: row[3] for row in fetch(_SOMEONE, tenant=tenant_id, kinds=kinds, ids=ids, names=names)}
        for row in rows:
            if someone[row[4:7]] not in (None, someone[row[7:10]] or f"node:{row[10]}"):
                times[_Use(*row[:4])] += row[11]
    return json.dumps([use._asdict() | {"times": count} for use, count in times.items()], default=str)


# What is being deleted is passed over, so that the roll-up never waits for an erasure.
_STAYS = f"LATERAL (SELECT FROM {{}} WHERE id = new.{{}} AND {IN_TENANT} FOR KEY SHARE SKIP LOCKED)"
_TEAM_STAYS = _STAYS.format("orgtree_node_anchor", "team_id")
_ADD_USES = f"""
    INSERT INTO memory_plugin.use_by_others AS u (tenant_id, team_id, project, memory_id, first_version, times)
    SELECT %(tenant)s, new.*
    FROM ({_NEW_USES}) new, {_TEAM_STAYS} team, {_STAYS.format("memory_plugin.memory", "memory_id")} memory
    ON CONFLICT (memory_id, team_id, project, tenant_id) DO UPDATE SET times = u.times + excluded.times
"""


def roll_up(tenant_id: int, with_events: str, bounds: dict[str, Any]) -> None:
    """`with_events` is a WITH clause for the batch, and `bounds` has its parameters."""
    add_counts = f"""
        INSERT INTO memory_plugin.context_count AS c (tenant_id, day, team_id, project, prompts, given, briefings)
        {with_events}, {_ASKED} SELECT %(tenant)s, new.* FROM ({_NEW_COUNTS}) new, {_TEAM_STAYS} team
        ON CONFLICT (tenant_id, day, team_id, project) DO UPDATE SET prompts = c.prompts + excluded.prompts,
            given = c.given + excluded.given, briefings = c.briefings + excluded.briefings
    """
    execute_together(add_counts, _ADD_USES, tenant=tenant_id, uses=_new_uses(tenant_id, with_events, bounds), **bounds)


_PROGRESS = "SELECT last_event FROM memory_plugin.recall_count WHERE tenant_id = %(tenant)s ORDER BY 1 DESC LIMIT 1"
_WITH_NEW_EVENTS = f"""
    WITH events AS MATERIALIZED (
        SELECT * FROM orgtree_event WHERE tenant_id = %(tenant)s AND id > greatest(uuid '{"0" * 32}', ({_PROGRESS}))
        ORDER BY id LIMIT %(window)s
    )
"""
_WANTED = f"team_id IN {hashed('teams')} AND %(project)s IN ('', project)"


def forget_before(tenant_id: int, first_day: date) -> None:
    ContextCount.objects.filter(tenant=tenant_id, day__lt=first_day).delete()


def by_team_and_project(
    tenant_id: int, teams: Iterable[int], project: str, first_day: date, limit: int
) -> tuple[dict[tuple[int, str], Counts], Counts, bool]:
    """The busiest; the total of all; and whether newer events are still to be counted."""
    # One statement, so that a roll-up that commits meanwhile is seen whole or not at all.
    sql = f"""{_WITH_NEW_EVENTS}, {_ASKED}
        SELECT team_id, project, coalesce(sum(prompts), 0)::bigint AS prompts, coalesce(sum(given), 0)::bigint,
            coalesce(sum(briefings), 0)::bigint, (SELECT count(*) FROM events)
        FROM (SELECT day, team_id, project, prompts, given, briefings FROM memory_plugin.context_count
              WHERE tenant_id = %(tenant)s UNION ALL {_NEW_COUNTS}) c
        WHERE day >= %(first_day)s AND {_WANTED} GROUP BY GROUPING SETS ((), (team_id, project))
        ORDER BY team_id IS NOT NULL, prompts DESC, team_id, project LIMIT %(limit)s + 1
    """
    wanted = {"teams": number_array(teams), "project": project, "first_day": first_day}
    (_, _, *total, waiting), *rows = fetch(sql, tenant=tenant_id, window=WINDOW, limit=limit, **wanted)
    return {(team, name): Counts(*counts) for team, name, *counts, _ in rows}, Counts(*total), waiting == WINDOW


def most_given(tenant_id: int, teams: Iterable[int], project: str, region: Region, limit: int) -> dict[int, int]:
    """The ids of current versions in the region's namespaces, each with the times of all its memory's versions.
    A user's memory goes to that user alone, whoever wrote it, so none is among them."""
    sql = f"""
        SELECT m.id, times::bigint FROM (
            SELECT first_version AS first, sum(times) AS times FROM (
                SELECT team_id, project, memory_id, first_version, times FROM memory_plugin.use_by_others
                WHERE tenant_id = %(tenant)s UNION ALL {_NEW_USES}
            ) u WHERE {_WANTED} GROUP BY 1 ORDER BY 2 DESC, 1 DESC {PER_ROW}
        ) ranked, LATERAL (
            SELECT m.id FROM memory_plugin.memory m, {PLACE_OF_MEMORY}
            WHERE m.first_version = first AND m.{IN_TENANT} AND m.current AND {UNEXPIRED}
                AND s."user" = ''
                AND (%(namespaces)s::text[] IS NULL OR n.address = ANY(%(namespaces)s::text[])) LIMIT 1
        ) m ORDER BY ranked.times DESC, first DESC LIMIT %(limit)s
    """
    namespaces = None if region.namespaces is None else list(region.namespaces)
    wanted = {"teams": number_array(teams), "project": project, "namespaces": namespaces}
    while True:
        counted = fetch(_PROGRESS, tenant=tenant_id)
        uses = _new_uses(tenant_id, _WITH_NEW_EVENTS, {"window": WINDOW})
        times = dict(fetch(sql, tenant=tenant_id, uses=uses, limit=limit, **wanted))
        if fetch(_PROGRESS, tenant=tenant_id) == counted:  # or a roll-up came between, and some were counted twice
            return times
