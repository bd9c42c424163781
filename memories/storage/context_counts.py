"""How often context was given, and which memories went to someone other than their author: from the roll-up that
`usage` runs, plus the events that it has not reached."""

from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from memories.models import ContextCount
from memories.places import Region
from memories.storage.records import CLIENT, PLACE_OF_MEMORY, TOKEN_KINDS, UNEXPIRED
from orgtree.addresses import MAX_NAME
from orgtree.storage.planning import IN_TENANT, PER_ROW, hashed, row_by_id, unindexed
from orgtree.storage.sql import fetch, number_array

WINDOW = 20_000  # the most events that one page counts for itself
# An imported memory's author, or an altered event's actor, may have any id.
_UUID, _NUMBER = "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", "^[0-9]{1,9}$"


class Counts(NamedTuple):
    prompts: int = 0
    given: int = 0  # the prompts that got a memory
    briefings: int = 0


def _someone(prefix: str, otherwise: str) -> str:
    """Who an actor or author is. A person is the user that agents know them as, in the console and in all their
    clients. So is a token that is pinned to that user. Any other token is its workspace's one agent."""
    kind, its_id = f"{prefix}_kind", f"{prefix}_id"
    return f"""(
        SELECT coalesce(
            (SELECT nullif("user", '') FROM orgtree_membership WHERE tenant_id = %(tenant)s AND person_id = person),
            'person:' || person, nullif(t."user", ''), 'node:' || t.home_id, {otherwise})
        FROM (SELECT CASE WHEN {kind} IN {TOKEN_KINDS} AND {its_id} ~ '{_UUID}' THEN {its_id}::uuid END) ids(token)
            LEFT JOIN {row_by_id("orgtree_token", "%(tenant)s", "token")} t ON true,
            LATERAL (SELECT coalesce(t.person_id, CASE
                WHEN {kind} = 'person' AND {its_id} ~ '{_NUMBER}' THEN {its_id}::int
                WHEN {kind} = '{CLIENT}' THEN (SELECT id FROM auth_user WHERE username = {prefix}_name)
            END) {PER_ROW}) people(person)
    )"""


# These read `events`. Whoever is in no team counts for the organization, and a team counts from when it was made, since
# its slug may have been another's before.
_NEW = f"""
    asked AS MATERIALIZED (
        SELECT (at AT TIME ZONE 'UTC')::date AS day, team.id AS team_id, actor_kind, actor_id, actor_name, memory_ids,
            left(coalesce(detail->>'project', ''), {MAX_NAME}) AS project, detail @> '{{"briefing": true}}' AS briefing
        FROM events, coalesce(nullif(detail->>'team', ''), (
            SELECT 'org:' || slug FROM orgtree_tenant WHERE id = %(tenant)s)) address, LATERAL (
                SELECT id FROM orgtree_node WHERE tenant_id = %(tenant)s AND created_at <= at
                    AND kind = split_part(address, ':', 1) AND slug = split_part(address, ':', 2) LIMIT 1
        ) team WHERE action = 'context' AND outcome = 'allowed'
    ), new_counts AS (
        SELECT day, team_id, project, count(*) FILTER (WHERE NOT briefing) AS prompts,
            count(*) FILTER (WHERE NOT briefing AND cardinality(memory_ids) > 0) AS given,
            count(*) FILTER (WHERE briefing) AS briefings
        FROM asked GROUP BY 1, 2, 3
    ), new_uses AS (
        SELECT team_id, project, m.id AS memory_id, first_version, sum(times) AS times FROM (
            SELECT team_id, project, given, {_someone("actor", "NULL")} AS reader, count(*) AS times
            FROM asked, unnest(memory_ids) given WHERE NOT briefing GROUP BY 1, 2, 3, actor_kind, actor_id, actor_name
        ) e, LATERAL (SELECT * FROM memory_plugin.memory WHERE uuid = given AND {IN_TENANT} LIMIT 1) m
        WHERE reader <> {_someone("author", "'node:' || author_node_id")} GROUP BY 1, 2, 3, 4
    )
"""
# What is being deleted is passed over, so that the roll-up never waits for an erasure.
_STAYS = f"LATERAL (SELECT FROM {{}} WHERE id = new.{{}} AND {IN_TENANT} FOR KEY SHARE SKIP LOCKED)"
_TEAM_STAYS = _STAYS.format("orgtree_node", "team_id")
ROLL_UP = f"""
    {_NEW}, added_counts AS (
        INSERT INTO memory_plugin.context_count AS c (tenant_id, day, team_id, project, prompts, given, briefings)
        SELECT %(tenant)s, new.* FROM new_counts new, {_TEAM_STAYS} team
        ON CONFLICT (tenant_id, day, team_id, project) DO UPDATE SET prompts = c.prompts + excluded.prompts,
            given = c.given + excluded.given, briefings = c.briefings + excluded.briefings
    ), added_uses AS (
        INSERT INTO memory_plugin.use_by_others AS u (tenant_id, team_id, project, memory_id, first_version, times)
        SELECT %(tenant)s, new.*
        FROM new_uses new, {_TEAM_STAYS} team, {_STAYS.format("memory_plugin.memory", "memory_id")} memory
        ON CONFLICT (memory_id, team_id, project, tenant_id) DO UPDATE SET times = u.times + excluded.times
    )
"""
# Each read is one statement, so that a roll-up that commits meanwhile is seen whole or not at all.
_WITH_NEW = f"""
    WITH events AS MATERIALIZED (
        SELECT * FROM orgtree_event WHERE tenant_id = %(tenant)s AND id > greatest(uuid '{"0" * 32}', (
            SELECT last_event FROM memory_plugin.recall_count WHERE tenant_id = %(tenant)s ORDER BY 1 DESC LIMIT 1))
        ORDER BY id LIMIT %(window)s
    ), {_NEW}
"""
_WANTED = f"team_id IN {hashed('teams')} AND %(project)s IN ('', project)"


def forget_before(tenant_id: int, first_day: date) -> None:
    ContextCount.objects.filter(tenant=tenant_id, day__lt=first_day).delete()


def by_team_and_project(
    tenant_id: int, teams: Iterable[int], project: str, first_day: date, limit: int
) -> tuple[dict[tuple[int, str], Counts], Counts, bool]:
    """The busiest; the total of all; and whether newer events are still to be counted."""
    sql = f"""{_WITH_NEW}
        SELECT team_id, project, coalesce(sum(prompts), 0)::bigint AS prompts, coalesce(sum(given), 0)::bigint,
            coalesce(sum(briefings), 0)::bigint, (SELECT count(*) FROM events)
        FROM (SELECT day, team_id, project, prompts, given, briefings FROM memory_plugin.context_count
              WHERE tenant_id = %(tenant)s UNION ALL SELECT * FROM new_counts) c
        WHERE day >= %(first_day)s AND {_WANTED} GROUP BY GROUPING SETS ((), (team_id, project))
        ORDER BY team_id IS NOT NULL, prompts DESC, team_id, project LIMIT %(limit)s + 1
    """
    wanted = {"teams": number_array(teams), "project": project, "first_day": first_day}
    (_, _, *total, waiting), *rows = fetch(sql, tenant=tenant_id, window=WINDOW, limit=limit, **wanted)
    return {(team, name): Counts(*counts) for team, name, *counts, _ in rows}, Counts(*total), waiting == WINDOW


def most_given(tenant_id: int, teams: Iterable[int], project: str, region: Region, limit: int) -> dict[int, int]:
    """The ids of current versions in the region's namespaces, each with the times of all its memory's versions.
    A user's memory goes to that user alone, whoever wrote it, so none is among them."""
    sql = f"""{_WITH_NEW}
        SELECT m.id, times::bigint FROM (
            SELECT first_version AS first, sum(times) AS times FROM (
                SELECT team_id, project, memory_id, first_version, times FROM memory_plugin.use_by_others
                WHERE tenant_id = %(tenant)s UNION ALL SELECT * FROM new_uses
            ) u WHERE {_WANTED} GROUP BY 1 ORDER BY 2 DESC, 1 DESC {PER_ROW}
        ) ranked, LATERAL (
            SELECT m.id FROM memory_plugin.memory m, {PLACE_OF_MEMORY}
            WHERE m.first_version = first AND {unindexed("m.tenant_id")} = %(tenant)s AND m.current AND {UNEXPIRED}
                AND s."user" = ''
                AND (%(namespaces)s::text[] IS NULL OR n.address = ANY(%(namespaces)s::text[])) LIMIT 1
        ) m ORDER BY ranked.times DESC, first DESC LIMIT %(limit)s
    """
    namespaces = None if region.namespaces is None else list(region.namespaces)
    wanted = {"teams": number_array(teams), "project": project, "namespaces": namespaces}
    return dict(fetch(sql, tenant=tenant_id, window=WINDOW, limit=limit, **wanted))
