"""Extending a tenant's chain. Each event is marked with its seal, so the order of commits does not matter."""

import logging
from datetime import datetime, timedelta

from django.dispatch import Signal
from django.utils import timezone

from orgtree.acting.tenancy import tenant_transaction
from orgtree.ids import EPOCH
from orgtree.models import Seal, Tenant
from orgtree.storage.locks import lock_until_commit
from orgtree.storage.seals import mark_sealed, oldest_transaction_start
from orgtree.trail import chain
from orgtree.trail.period import period_is_signed

logger = logging.getLogger(__name__)

CLOCK_ALLOWANCE = timedelta(minutes=15)  # by which the clocks of the servers and the database may differ

# A receiver raises if this process has the wrong keys, with which it would break the chain for good.
chain_locked = Signal()


def seal_batch(tenant_id: int) -> bool:
    """Seals the oldest unsealed events, and says whether more may wait."""
    with tenant_transaction(tenant_id):
        return extend(tenant_id, lock_chain(tenant_id))


def seal_all(tenant_id: int) -> None:
    while seal_batch(tenant_id):
        pass


def lock_chain(tenant_id: int) -> Seal:
    """The seal to build on. Only sealing and retention take this lock, so it holds up no commit or recall."""
    lock_until_commit(f"chain {tenant_id}")
    head = chain.head(tenant_id)
    chain_locked.send(Seal)
    if head and chain.is_signed(head):
        return head
    start = chain.origin()
    if head:
        # To build on it would sign whatever was written there. A new start leaves a break that verify always finds.
        logger.error("Seal %d of tenant %d does not match its signature", head.number, tenant_id)
        start.number = max(head.number, 0)
    return start


def extend(tenant_id: int, last: Seal, dropped_before: datetime = EPOCH) -> bool:
    """Adds a seal if any event is unsealed, and says whether it is full. Needs `lock_chain`."""
    now = timezone.now()
    # Asked before the events are read: any that this seal misses is in one of these transactions, or a later one.
    open_since = oldest_transaction_start()
    lasting, droppable = mark_sealed(tenant_id, last.number + 1, chain.SEAL_EVENTS)
    if not (lasting or droppable):
        return False
    full = len(lasting) + len(droppable) == chain.SEAL_EVENTS
    complete_until = min(now, open_since or now, max(lasting + droppable).at if full else now)
    seal = Seal(
        tenant_id=tenant_id,
        number=last.number + 1,
        at=now,
        previous=last.digest,
        horizon=max(last.horizon, complete_until - CLOCK_ALLOWANCE),
        dropped_before=max(last.dropped_before, dropped_before),
        lasting_entries=chain.pack(lasting),
        droppable_entries=chain.pack(droppable),
        oldest_droppable=min((event.at for event in droppable), default=None),
        newest_droppable=max((event.at for event in droppable), default=EPOCH),
    )
    seal.retention_days, seal.retention_set_at = period_in_force(Tenant.objects.get(pk=tenant_id), last)
    seal.lasting_hash, seal.droppable_hash = map(chain.list_hash, (seal.lasting_entries, seal.droppable_entries))
    seal.digest = chain.signature(seal)
    seal.save(force_insert=True)
    return full


def period_in_force(tenant: Tenant, last: Seal) -> tuple[int | None, datetime]:
    """The chain remembers the period, so that an older one cannot be put back along with its signature."""
    if tenant.event_retention_set_at > last.retention_set_at and period_is_signed(tenant):
        return tenant.event_retention_days, tenant.event_retention_set_at
    return last.retention_days, last.retention_set_at
