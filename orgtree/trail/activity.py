"""Commits, recalls and denials by day and by agent: from a roll-up, plus the events that it has not reached yet."""

from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from orgtree.acting.guards import inspecting
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Caller
from orgtree.ids import id_before
from orgtree.models import Activity, Event, Token
from orgtree.models.tenant_settings import AT_CAP
from orgtree.storage.activity import Counts, count_new_events, totals
from orgtree.storage.locks import lock_until_commit
from orgtree.tokens.actions import overseen_tokens

DAYS = 14
RECENT = timedelta(days=1)
BUSIEST = 8
LIVE_EVENTS = 50_000  # the most that a page counts for itself
ROLL_UP_EVENTS = 200_000  # a transaction
COMMIT_LAG = timedelta(minutes=1)  # an event has its id a little before its transaction commits


class Summary(NamedTuple):
    days: dict[date, Counts]
    busiest: list[tuple[Token, Counts]]
    behind: bool  # the newest events are not counted yet


def summarize(caller: Caller) -> Summary:
    """For a lead, of the tokens in its subtree."""
    with inspecting(caller, "activity", leads=True):
        first_day, start, before = _days_until(timezone.now())
        own = list(overseen_tokens(caller).values_list("id", flat=True)) if caller.is_lead else None
        counted = totals(caller.tenant_id, first_day, start, before, own, limit=LIVE_EVENTS, busiest=BUSIEST)
        charted = (first_day + timedelta(days) for days in range(DAYS))
        days = {day: counted.days.get(day, Counts()) for day in charted}
        tokens = Token.objects.filter(tenant=caller.tenant_id).select_related("home").in_bulk(counted.tokens)
        busiest = [(tokens[token_id], counts) for token_id, counts in counted.tokens.items() if token_id in tokens]
        return Summary(days, busiest, behind=counted.new_events == LIVE_EVENTS)


def recent_cap_refusal(caller: Caller) -> Event | None:
    with inspecting(caller, "audit.list"):
        denials = Event.objects.filter(tenant=caller.tenant_id, outcome=Event.Outcome.DENIED)
        now = timezone.now()
        recent = denials.filter(id__gt=id_before(now - RECENT), at__range=(now - RECENT, now + RECENT))
        return recent.filter(reason__startswith=AT_CAP).only("at", "reason").order_by("-id").first()


def roll_up(tenant_id: int) -> bool:
    """Counts a batch of events, and says whether there were any."""
    first_day, start, before = _days_until(timezone.now() - COMMIT_LAG)
    with tenant_transaction(tenant_id):
        lock_until_commit(f"activity {tenant_id}")
        Activity.objects.filter(tenant=tenant_id, day__lt=first_day).delete()
        return count_new_events(tenant_id, start, before, ROLL_UP_EVENTS)


def _days_until(end: datetime) -> tuple[date, UUID, UUID]:
    """The first day that is shown, and the ids between which the events since then lie."""
    first_day = end.date() - timedelta(DAYS - 1)
    return first_day, id_before(datetime.combine(first_day, time.min, UTC)), id_before(end)
