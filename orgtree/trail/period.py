"""The event retention period is signed. Otherwise a writer to the database could shorten it and wait."""

from django.db import transaction
from django.utils import timezone

from orgtree.digests import is_signature, keyed_digest
from orgtree.models import Tenant

_PURPOSE = "event retention"


def sign_period(tenant: Tenant) -> None:
    tenant.event_retention_set_at = timezone.now()
    tenant.event_retention_signature = keyed_digest(_PURPOSE, _signed(tenant))


def period_is_signed(tenant: Tenant) -> bool:
    return is_signature(tenant.event_retention_signature, _PURPOSE, _signed(tenant))


@transaction.atomic
def sign_anew(tenant_id: int) -> None:
    """With the current key, if any key had signed it."""
    tenant = Tenant.objects.select_for_update(no_key=True).get(pk=tenant_id)
    if period_is_signed(tenant):
        tenant.event_retention_signature = keyed_digest(_PURPOSE, _signed(tenant))
        tenant.save(update_fields=["event_retention_signature"])


def _signed(tenant: Tenant) -> bytes:
    return f"{tenant.pk}:{tenant.event_retention_days}:{tenant.event_retention_set_at.timestamp()}".encode()
