"""What happens to an account goes to the trail of each tenant that it opens. No event names another tenant.

A transaction enters one tenant, so these events follow their change instead of sharing its transaction.
"""

from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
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
        _record_in(tenant, by or actor_of(person), action, detail)


def record_failure(person: User, action: str, reason: str, **detail: Any) -> None:
    record_failure_in(tenants_of(person), actor_of(person), action, reason, **detail)


def record_failure_in(tenants: QuerySet[Tenant], actor: Actor, action: str, reason: str, **detail: Any) -> None:
    """Anyone who knows a name can cause these, so their number is limited."""
    for tenant in tenants:
        with tenant_transaction(tenant.pk):
            lock_until_commit(f"failures of {actor.id}")
            if (left := FAILURES_AN_HOUR - _recent_failures(tenant, actor, action, reason)) > 0:
                last = {"limit_reached": True} if left == 1 else {}
                _record_in(tenant, actor, action, detail | last | {"denied_because": reason})


def _recent_failures(tenant: Tenant, actor: Actor, action: str, reason: str) -> int:
    recent = Event.objects.filter(tenant=tenant, action=action, id__gt=id_before(timezone.now() - timedelta(hours=1)))
    return recent.filter(actor_kind=actor.kind, actor_id=actor.id, reason=reason).count()


def _record_in(tenant: Tenant, actor: Actor, action: str, detail: dict[str, Any]) -> None:
    with tenant_transaction(tenant.pk):
        audit.record(administrator(tenant, actor), action, **detail)
