"""The event retention period is signed. Otherwise a writer to the database could shorten it and wait."""

import hmac

from django.utils import timezone

from orgtree.core.keys import keyed_digest
from orgtree.core.models import Tenant


def sign_period(tenant: Tenant) -> None:
    tenant.event_retention_set_at = timezone.now()
    tenant.event_retention_signature = _signature(tenant)


def period_is_signed(tenant: Tenant) -> bool:
    return hmac.compare_digest(tenant.event_retention_signature.encode(), _signature(tenant).encode())


def _signature(tenant: Tenant) -> str:
    signed = f"{tenant.pk}:{tenant.event_retention_days}:{tenant.event_retention_set_at.timestamp()}"
    return keyed_digest("event retention", signed.encode())
