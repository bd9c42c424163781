"""Erasing what has expired, which reads hide whether or not this has run, and what is past the tenant's retention."""

from memories.storage import erasing, shelves
from orgtree import audit
from orgtree.callers import SYSTEM, Caller, administrator
from orgtree.database import fetch, tenant_transaction
from orgtree.models import Tenant

# Each gives a batch of memories, with their shelves.
_EXPIRED = """
    SELECT id, shelf_id FROM memory_plugin.memory
    WHERE tenant_id = %(tenant)s AND expires_at <= now() {and_also} ORDER BY expires_at LIMIT %(batch)s
"""
_EXPIRED_REPLACEMENTS = _EXPIRED.format(and_also="AND supersedes IS NOT NULL")
_DUE_BY_CAUSE = {
    "expiry": _EXPIRED.format(and_also=""),
    "namespace expiry": """
        SELECT m.id, s.id FROM memory_plugin.namespace n JOIN memory_plugin.shelf s ON s.namespace_id = n.id,
            LATERAL (SELECT id FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND shelf_id = s.id OFFSET 0) m
        WHERE n.tenant_id = %(tenant)s AND s.tenant_id = %(tenant)s AND n.expires_at <= now() LIMIT %(batch)s
    """,
    # Oldest first, so that no version comes back only to be erased in the next batch.
    "retention": """
        SELECT id, shelf_id FROM memory_plugin.memory
        WHERE tenant_id = %(tenant)s AND length >= 0 AND created_at <= now() - (
            SELECT make_interval(days => memory_retention_days) FROM orgtree_tenant WHERE id = %(tenant)s)
        ORDER BY created_at LIMIT %(batch)s
    """,
}
_CLEAR_METADATA = """
    UPDATE memory_plugin.namespace SET metadata = '{}'
    WHERE tenant_id = %(tenant)s AND expires_at <= now() AND metadata <> '{}' RETURNING address
"""


def tenants_with_due_memories() -> list[int]:
    return [tenant_id for (tenant_id,) in fetch("SELECT * FROM tenants_with_due_memories()")]


def erase_due(tenant_id: int) -> bool:
    """Erases at most a batch for each cause, and says whether there was any. An expired namespace keeps its row."""
    with tenant_transaction(tenant_id):
        if cleared := [address for (address,) in fetch(_CLEAR_METADATA, tenant=tenant_id)]:
            audit.record(_system(tenant_id), "namespace.expire", namespaces=cleared, lasting=True)
    found = [_erase_batch(tenant_id, due_sql, cause) for cause, due_sql in _DUE_BY_CAUSE.items()]
    return any(found)


def settle_replacements(tenant_id: int) -> None:
    """An expired version may be hiding another author's, which should come back now and not at the next sweep."""
    while _erase_batch(tenant_id, _EXPIRED_REPLACEMENTS, "expiry"):
        pass


def _erase_batch(tenant_id: int, due_sql: str, cause: str) -> bool:
    with tenant_transaction(tenant_id):
        locked = {shelf_id for _, shelf_id in fetch(due_sql, tenant=tenant_id, batch=erasing.BATCH)}
        if not locked:
            return False
        shelves.lock_shelves(tenant_id, locked)
        # While this waited, another sweep may have erased them, or an admin lifted the expiry.
        due = fetch(due_sql, tenant=tenant_id, batch=erasing.BATCH)
        if ids := [memory_id for memory_id, shelf_id in due if shelf_id in locked]:
            erasing.erase(tenant_id, ids).record(_system(tenant_id), "expire", cause=cause)
        return True


def _system(tenant_id: int) -> Caller:
    return administrator(Tenant.objects.get(pk=tenant_id), SYSTEM)
