"""All that writes a tenant's chain: sealing new events, dropping old ones, and signing anew before a key is retired.

Each event is marked with its seal, so the order of commits does not matter.
"""

import logging
from datetime import datetime, timedelta

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import SYSTEM, administrator
from orgtree.digests import is_signature, keyed_digest
from orgtree.ids import EPOCH
from orgtree.models import Event, Seal, Tenant
from orgtree.storage.locks import lock_until_commit
from orgtree.storage.seals import mark_sealed, oldest_transaction_start
from orgtree.trail import chain

logger = logging.getLogger(__name__)

CLOCK_ALLOWANCE = timedelta(minutes=15)  # by which the clocks of the servers and the database may differ
SEALS_TO_DROP = 20  # in one transaction
SEALS_TO_COUNTERSIGN = 500
_PERIOD = "event retention"

# A receiver raises if this process has the wrong keys, with which it would break the chain for good.
chain_locked = Signal()


def seal_batch(tenant_id: int) -> bool:
    """Seals the oldest unsealed events, and says whether more may wait."""
    with tenant_transaction(tenant_id):
        return _extend(tenant_id, _lock_chain(tenant_id))


def seal_all(tenant_id: int) -> None:
    while seal_batch(tenant_id):
        pass


def _lock_chain(tenant_id: int) -> Seal:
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


def _extend(tenant_id: int, last: Seal, dropped_before: datetime = EPOCH) -> bool:
    """Adds a seal if any event is unsealed, and says whether it is full. Needs `_lock_chain`."""
    now = timezone.now()
    # Asked before the events are read: any that this seal misses is in one of these transactions, or a later one.
    open_since = oldest_transaction_start(tenant_id)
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
    seal.retention_days, seal.retention_set_at = _period_in_force(Tenant.objects.get(pk=tenant_id), last)
    seal.lasting_hash, seal.droppable_hash = map(chain.list_hash, (seal.lasting_entries, seal.droppable_entries))
    seal.digest = chain.signature(seal)
    seal.save(force_insert=True)
    return full


def _period_in_force(tenant: Tenant, last: Seal) -> tuple[int | None, datetime]:
    """The chain remembers the period, so that an older one cannot be put back along with its signature."""
    if tenant.event_retention_set_at > last.retention_set_at and period_is_signed(tenant):
        return tenant.event_retention_days, tenant.event_retention_set_at
    return last.retention_days, last.retention_set_at


def drop_batch(tenant_id: int) -> bool:
    """Drops the old reads and denials of a few seals, and says whether more may wait. A new seal announces the
    cut-off first."""
    with tenant_transaction(tenant_id):
        last = _lock_chain(tenant_id)
        tenant = Tenant.objects.get(pk=tenant_id)
        days, _ = _period_in_force(tenant, last)
        if days is None or tenant.event_retention_days is None:
            return False
        # Whole days, so that a tenant gets one such event a day.
        today = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
        cut_off = today - timedelta(days=max(days, tenant.event_retention_days))
        old = Seal.objects.filter(tenant=tenant_id, oldest_droppable__lt=cut_off).order_by("oldest_droppable")
        numbers = list(old.values_list("number", flat=True)[:SEALS_TO_DROP])
        if numbers and cut_off > last.dropped_before:
            audit.record(administrator(tenant, SYSTEM), "audit.drop", lasting=True, older_than=cut_off, days=days)
            _extend(tenant_id, last, dropped_before=cut_off)
        for number in numbers:
            Event.objects.filter(tenant=tenant_id, seal=number, lasting=False, at__lt=cut_off).delete()
        seals = Seal.objects.filter(tenant=tenant_id, number__in=numbers)
        seals.filter(newest_droppable__lt=cut_off).update(droppable_entries=b"", oldest_droppable=None)
        seals.filter(newest_droppable__gte=cut_off).update(oldest_droppable=cut_off)
        return len(numbers) == SEALS_TO_DROP


def sign_period(tenant: Tenant) -> None:
    """Of event retention. Otherwise a writer to the database could shorten it and wait."""
    tenant.event_retention_set_at = timezone.now()
    tenant.event_retention_signature = keyed_digest(_PERIOD, _period(tenant))


def period_is_signed(tenant: Tenant) -> bool:
    return is_signature(tenant.event_retention_signature, _PERIOD, _period(tenant))


def _period(tenant: Tenant) -> bytes:
    return f"{tenant.pk}:{tenant.event_retention_days}:{tenant.event_retention_set_at.timestamp()}".encode()


def sign_anew(tenant_id: int) -> int:
    """The current key vouches for what any key had signed. Seals keep their digests, so saved heads still hold.

    Returns how many seals were left alone because no key verifies them.
    """
    with transaction.atomic():
        tenant = Tenant.objects.select_for_update(no_key=True).get(pk=tenant_id)
        if period_is_signed(tenant):
            tenant.event_retention_signature = keyed_digest(_PERIOD, _period(tenant))
            tenant.save(update_fields=["event_retention_signature"])
    seals = chain.links(tenant_id)
    broken, last = 0, 0
    while True:
        with tenant_transaction(tenant_id):
            _lock_chain(tenant_id)  # waits for a seal that is being made
            page = list(seals.filter(number__gt=last)[:SEALS_TO_COUNTERSIGN])
            if not page:
                return broken
            older = [seal for seal in page if seal.digest != chain.signature(seal)]
            sound = list(filter(chain.is_signed, older))
            for seal in sound:
                seal.countersignature = chain.countersignature(seal)
            seals.bulk_update(sound, ["countersignature"])
        broken, last = broken + len(older) - len(sound), page[-1].number
