"""Erasing what has expired, which reads hide whether or not this has run, and what is past the tenant's retention."""

from memories.storage import due, erasing
from orgtree.core import audit
from orgtree.core.callers import system_caller
from orgtree.core.tenancy import tenant_transaction
from orgtree.storage.sql import fetch


def tenants_with_due_memories() -> list[int]:
    return [tenant_id for (tenant_id,) in fetch("SELECT * FROM tenants_with_due_memories()")]


def erase_due(tenant_id: int) -> bool:
    """Erases at most a batch for each cause, and says whether there was any. An expired namespace keeps its row."""
    with tenant_transaction(tenant_id):
        if cleared := due.clear_metadata(tenant_id):
            audit.record(system_caller(tenant_id), "namespace.expire", namespaces=cleared, lasting=True)
    found = [_erase_batch(tenant_id, due_sql, cause) for cause, due_sql in due.BY_CAUSE.items()]
    return any(found)


def settle_replacements(tenant_id: int) -> None:
    """An expired version may be hiding another author's, which should come back now and not at the next sweep."""
    while _erase_batch(tenant_id, due.EXPIRED_REPLACEMENTS, "expiry"):
        pass


def _erase_batch(tenant_id: int, due_sql: str, cause: str) -> bool:
    with tenant_transaction(tenant_id):
        if ids := due.lock_batch(tenant_id, due_sql):
            erasing.erase(tenant_id, ids).record(system_caller(tenant_id), "expire", cause=cause)
        return ids is not None
