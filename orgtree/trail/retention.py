"""Dropping read and denial events that are past the tenant's period. A seal announces the cut-off first."""

from datetime import timedelta

from django.utils import timezone

from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import SYSTEM, administrator
from orgtree.models import Event, Seal, Tenant
from orgtree.trail import sealing

BATCH_SEALS = 20


def drop_batch(tenant_id: int) -> bool:
    """Drops the old events of a few seals, and says whether more may wait."""
    with tenant_transaction(tenant_id):
        last = sealing.lock_chain(tenant_id)
        tenant = Tenant.objects.get(pk=tenant_id)
        days, _ = sealing.period_in_force(tenant, last)
        if days is None or tenant.event_retention_days is None:
            return False
        # Whole days, so that a tenant gets one such event a day.
        today = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
        cut_off = today - timedelta(days=max(days, tenant.event_retention_days))
        old = Seal.objects.filter(tenant=tenant_id, oldest_droppable__lt=cut_off).order_by("oldest_droppable")
        numbers = list(old.values_list("number", flat=True)[:BATCH_SEALS])
        if numbers and cut_off > last.dropped_before:
            audit.record(administrator(tenant, SYSTEM), "audit.drop", lasting=True, older_than=cut_off, days=days)
            sealing.extend(tenant_id, last, dropped_before=cut_off)
        for number in numbers:
            Event.objects.filter(tenant=tenant_id, seal=number, lasting=False, at__lt=cut_off).delete()
        seals = Seal.objects.filter(tenant=tenant_id, number__in=numbers)
        seals.filter(newest_droppable__lt=cut_off).update(droppable_entries=b"", oldest_droppable=None)
        seals.filter(newest_droppable__gte=cut_off).update(oldest_droppable=cut_off)
        return len(numbers) == BATCH_SEALS
