"""Finding what has expired, or is past the tenant's retention period."""

from typing import Literal

from memories.storage import erasing, shelves
from memories.storage.records import WHOLE_TENANT
from orgtree.models import Tenant
from orgtree.storage.planning import PER_ROW
from orgtree.storage.shards import find_tenants
from orgtree.storage.sql import fetch

Cause = Literal["expiry", "namespace expiry", "retention", "expired replacement"]
CAUSES: tuple[Cause, ...] = ("expiry", "namespace expiry", "retention")  # that a sweep takes in turn

# Each gives a batch of memories, with their shelves.
_EXPIRED = """
    SELECT id, shelf_id FROM memory_plugin.memory
    WHERE tenant_id = %(tenant)s AND expires_at <= now() {and_also} ORDER BY expires_at LIMIT %(batch)s
"""
_DUE: dict[Cause, str] = {
    "expired replacement": _EXPIRED.format(and_also="AND supersedes IS NOT NULL"),
    "expiry": _EXPIRED.format(and_also=f"AND {WHOLE_TENANT}"),
    "namespace expiry": f"""
        SELECT m.id, s.id FROM memory_plugin.namespace n JOIN memory_plugin.shelf s ON s.namespace_id = n.id,
            LATERAL (SELECT id FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND shelf_id = s.id {PER_ROW}) m
        WHERE n.tenant_id = %(tenant)s AND s.tenant_id = %(tenant)s AND n.expires_at <= now() LIMIT %(batch)s
    """,
    # Oldest first, so that no version comes back only to be erased in the next batch.
    "retention": f"""
        SELECT id, shelf_id FROM memory_plugin.memory
        WHERE tenant_id = %(tenant)s AND {WHOLE_TENANT} AND created_at <= now() - make_interval(days => %(days)s)
        ORDER BY created_at LIMIT %(batch)s
    """,
}
_CLEAR_METADATA = """
    UPDATE memory_plugin.namespace SET metadata = '{}'
    WHERE tenant_id = %(tenant)s AND expires_at <= now() AND metadata <> '{}' RETURNING address
"""


def tenants_with_due_memories() -> list[int]:
    return find_tenants("SELECT * FROM tenants_with_due_memories(%(among)s)")


def tenants_with_due_uploads() -> list[int]:
    return find_tenants("SELECT * FROM tenants_with_due_uploads(%(among)s)")


def lock_batch(tenant_id: int, cause: Cause) -> list[int] | None:
    """The ids of a batch, with their shelves locked; None if nothing was due."""
    locked = {shelf_id for _, shelf_id in _batch(tenant_id, cause)}
    if not locked:
        return None
    shelves.lock_shelves(tenant_id, locked)
    # While this waited, another sweep may have erased them, or an admin lifted the expiry.
    return [memory_id for memory_id, shelf_id in _batch(tenant_id, cause) if shelf_id in locked]


def _batch(tenant_id: int, cause: Cause) -> list[tuple[int, int]]:
    days = Tenant.objects.get(pk=tenant_id).memory_retention_days if cause == "retention" else None
    return fetch(_DUE[cause], tenant=tenant_id, batch=erasing.BATCH, days=days)


def clear_metadata(tenant_id: int) -> list[str]:
    """Of expired namespaces. Returns the addresses that had any."""
    return [address for (address,) in fetch(_CLEAR_METADATA, tenant=tenant_id)]
