"""Erasing what has expired, which reads hide whether or not this has run, and what is past the tenant's retention."""

from memories.storage import due, erasing, proposals
from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import system_caller


def erase_due(tenant_id: int) -> bool:
    """Erases at most a batch for each cause, and says whether there was any. An expired namespace keeps its row."""
    with tenant_transaction(tenant_id):
        if cleared := due.clear_metadata(tenant_id):
            audit.record(system_caller(tenant_id), "namespace.expire", namespaces=cleared, lasting=True)
    return any([_erase_batch(tenant_id, cause) for cause in due.CAUSES])  # noqa: C419 - every cause gets its turn


def _erase_batch(tenant_id: int, cause: due.Cause) -> bool:
    with tenant_transaction(tenant_id):
        if ids := due.lock_batch(tenant_id, cause):
            erasing.erase(tenant_id, ids).record(system_caller(tenant_id), "expire", cause=cause)
        return ids is not None


def erase_due_proposals(tenant_id: int) -> bool:
    """Erases at most a batch, and says whether there was any."""
    with tenant_transaction(tenant_id):
        system = system_caller(tenant_id)
        if removed := proposals.remove_due(tenant_id, system.settings.memory_retention_days):
            audit.record(system, "expire", lasting=True, cause="proposals", proposals=removed)
        return bool(removed)


def uncover_replaced(tenant_id: int) -> None:
    """An expired version may be hiding another author's, which comes back now. Erasing is left to the sweep."""
    while True:
        with tenant_transaction(tenant_id):
            if (ids := due.lock_batch(tenant_id, "expired replacement")) is None:
                return
            uncover(tenant_id, ids)


def uncover(tenant_id: int, expired_ids: list[int]) -> None:
    """Brings back what these versions hid. A step of an action that holds their shelves' locks."""
    if restored := erasing.leave_history(tenant_id, expired_ids):
        erasing.record_restored(system_caller(tenant_id), restored, cause="expiry")
