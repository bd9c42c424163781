"""Commits, recalls and denials by day and by agent: from a roll-up, plus the events that it has not reached yet."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone

from orgtree.core.callers import Caller
from orgtree.core.guards import inspecting
from orgtree.core.keys import id_before
from orgtree.core.tenancy import tenant_transaction
from orgtree.storage.sql import execute, fetch
from orgtree.tokens.models import Token
from orgtree.trail.models import Activity

DAYS = 14
BUSIEST = 8
LIVE_EVENTS = 50_000  # the most that a page counts for itself
ROLL_UP_EVENTS = 200_000  # a transaction
SETTLING = timedelta(minutes=1)  # an event has its id a little before its transaction commits


class Counts(NamedTuple):
    commits: int = 0
    recalls: int = 0
    denials: int = 0


class Summary(NamedTuple):
    days: dict[date, Counts]
    busiest: list[tuple[Token, Counts]]
    behind: bool  # the newest events are not counted yet


_NEW = """
    SELECT (at AT TIME ZONE 'UTC')::date AS day, actor_kind, actor_id,
        count(*) FILTER (WHERE action = 'commit' AND outcome = 'allowed') AS commits,
        count(*) FILTER (WHERE action = 'recall' AND outcome = 'allowed') AS recalls,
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
# One statement, so that a roll-up that commits meanwhile is seen whole or not at all.
_SUMMARY = f"""
    WITH counted AS (
        SELECT {_COLUMNS}, 0 AS events FROM orgtree_activity WHERE tenant_id = %(tenant)s AND day >= %(first_day)s
        UNION ALL {_NEW}
    )
    SELECT day, NULL, {_SUMS}, sum(events)::bigint FROM counted GROUP BY day
    UNION ALL
    (SELECT NULL, actor_id, {_SUMS}, 0 FROM counted WHERE actor_kind = 'token' AND commits + recalls + denials > 0
     GROUP BY actor_id ORDER BY sum(commits + recalls + denials) DESC, actor_id LIMIT {BUSIEST})
"""


def summarize(caller: Caller) -> Summary:
    with inspecting(caller, "activity"):
        parameters = _period(caller.tenant_id, timezone.now())
        rows = fetch(_SUMMARY, limit=LIVE_EVENTS, **parameters)
        days = {parameters["first_day"] + timedelta(days): Counts() for days in range(DAYS)}
        days |= {day: Counts(*counts) for day, _, *counts, _ in rows if day}
        agents = {UUID(actor): Counts(*counts) for _, actor, *counts, _ in rows if actor}
        tokens = Token.objects.filter(tenant=caller.tenant_id).select_related("home").in_bulk(agents)
        busiest = [(tokens[token_id], counts) for token_id, counts in agents.items() if token_id in tokens]
        return Summary(days, busiest, behind=sum(row[-1] for row in rows) == LIVE_EVENTS)


def roll_up(tenant_id: int) -> bool:
    """Counts a batch of events, and says whether there were any."""
    parameters = _period(tenant_id, timezone.now() - SETTLING)
    with tenant_transaction(tenant_id):
        execute("SELECT pg_advisory_xact_lock(hashtext('sgm activity'), %(tenant)s::int)", tenant=tenant_id)
        Activity.objects.filter(tenant=tenant_id, day__lt=parameters["first_day"]).delete()
        return bool(execute(_ROLL_UP, limit=ROLL_UP_EVENTS, **parameters))


def _period(tenant_id: int, end: datetime) -> dict[str, Any]:
    first_day = end.date() - timedelta(DAYS - 1)
    start = id_before(datetime.combine(first_day, time.min, UTC))
    return {"tenant": tenant_id, "first_day": first_day, "start": start, "before": id_before(end)}
