"""What the trail holds that someone should be told without searching for it."""

import re
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from orgtree.acting.guards import inspecting
from orgtree.callers import Caller
from orgtree.ids import id_before
from orgtree.models import Event
from orgtree.models.tenant_settings import AT_CAP
from orgtree.storage.events import latest_allowed
from orgtree.trail import chain
from orgtree.trail.altered import mark_altered

RECENT = timedelta(days=1)


class Alarm(NamedTuple):
    """A failed check, which no later one has passed and nobody has dismissed."""

    check: UUID
    finding: str
    event: str  # the id of the one at fault, if any
    heads: list[str]  # saved ones, which every check tries again


def failed_check(caller: Caller) -> Alarm | None:
    """That is the whole tenant's affair."""
    with inspecting(caller, "audit.list", leads=True):
        return None if caller.is_lead else read_alarm(caller.tenant_id)


def read_alarm(tenant_id: int) -> Alarm | None:
    if (latest := latest_allowed(Event, tenant_id, ["audit.verify", "audit.dismiss"])) is None:
        return None
    mark_altered(tenant_id, [latest])
    detail, heads = latest.detail, re.findall(chain.HEAD, str(latest.detail.get("heads")))
    if latest.altered:
        return Alarm(latest.id, "The record of that check has been altered.", "", heads)
    if detail.get("broken"):
        return Alarm(latest.id, str(detail["broken"]), str(detail.get("broken_event", "")), heads)
    return None


def recent_cap_refusal(caller: Caller) -> Event | None:
    with inspecting(caller, "audit.list"):
        denials = Event.objects.filter(tenant=caller.tenant_id, outcome=Event.Outcome.DENIED)
        now = timezone.now()
        recent = denials.filter(id__gt=id_before(now - RECENT), at__range=(now - RECENT, now + RECENT))
        return recent.filter(reason__startswith=AT_CAP).only("at", "reason").order_by("-id").first()
