"""What happens to an account goes to the trail of each tenant that it opens. No event names another tenant.

A transaction enters one tenant, so these events follow their change instead of sharing its transaction.
"""

from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Actor, administrator
from orgtree.ids import id_before
from orgtree.models import Event, Tenant
from orgtree.people.actions import tenants_of
from orgtree.people.roles import actor_of
from orgtree.storage.locks import lock_until_commit

FAILURES_AN_HOUR = 10  # for one account and reason, so that a flood of one kind cannot hide another


def record(person: User, action: str, by: Actor | None = None, **detail: Any) -> None:
    """`by` is who acted on the account, if not its owner."""
    if by:
        detail |= {"person_id": person.pk, "name": person.username}
    for tenant in tenants_of(person):
        with tenant_transaction(tenant.pk):
            audit.record(administrator(tenant, by or actor_of(person)), action, **detail)


def record_failure(person: User, action: str, reason: str, address: str, tenants: list[Tenant] | None = None) -> None:
    """Anyone who knows a name can cause these, so their number is limited. Give `tenants` if the roles have ended."""
    actor, since = actor_of(person), id_before(timezone.now() - timedelta(hours=1))
    alike = Event.objects.filter(action=action, reason=reason, actor_kind=actor.kind, actor_id=actor.id, id__gt=since)
    for tenant in tenants_of(person) if tenants is None else tenants:
        with tenant_transaction(tenant.pk):
            lock_until_commit(f"failures of {actor.id}")
            if (left := FAILURES_AN_HOUR - alike.filter(tenant=tenant).count()) > 0:
                last: dict[str, Any] = {"limit_reached": True} if left == 1 else {}
                audit.record(administrator(tenant, actor), action, denied_because=reason, address=address, **last)
