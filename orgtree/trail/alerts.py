"""What the trail holds that someone should be told without searching for it."""

from datetime import timedelta

from django.utils import timezone

from orgtree.core.callers import Caller
from orgtree.core.guards import inspecting
from orgtree.core.keys import id_before
from orgtree.core.tenant_settings import AT_CAP
from orgtree.trail.events import EventFilter, list_events
from orgtree.trail.models import Event

RECENT = timedelta(days=1)


def failed_check(caller: Caller) -> Event | None:
    """The latest check of the trail, if it found a break. That is the whole tenant's affair."""
    if caller.is_lead:
        return None
    latest = list_events(caller, EventFilter(action="audit.verify", outcome=Event.Outcome.ALLOWED), limit=1).events
    return next((check for check in latest if check.detail.get("broken")), None)


def recent_cap_refusal(caller: Caller) -> Event | None:
    with inspecting(caller, "audit.list"):
        denials = Event.objects.filter(tenant=caller.tenant_id, outcome=Event.Outcome.DENIED)
        return (
            denials.filter(id__gt=id_before(timezone.now() - RECENT), reason__startswith=AT_CAP).order_by("-id").first()
        )
