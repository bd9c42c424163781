"""Erasing what has expired. Reads hide it from the moment it expires, whether or not this has run."""

from memories.storage import erasing, shelves
from orgtree.callers import SYSTEM, administrator
from orgtree.database import fetch, tenant_transaction
from orgtree.models import Tenant

_EXPIRED_REPLACEMENTS = """
    SELECT id, shelf_id FROM memory_plugin.memory
    WHERE tenant_id = %(tenant)s AND expires_at <= now() AND supersedes IS NOT NULL LIMIT 1000
"""


def settle_replacements(tenant_id: int) -> None:
    """An expired version may be hiding another author's, which should come back now and not at the next sweep."""
    while _erase_due(tenant_id, _EXPIRED_REPLACEMENTS, "expiry"):
        pass


def _erase_due(tenant_id: int, due_sql: str, cause: str, **parameters: object) -> bool:
    with tenant_transaction(tenant_id):
        due = fetch(due_sql, tenant=tenant_id, **parameters)
        if due:
            shelves.lock_shelves(tenant_id, {shelf_id for _, shelf_id in due})
            erased = erasing.erase(tenant_id, [memory_id for memory_id, _ in due])
            erased.record(administrator(Tenant.objects.get(pk=tenant_id), SYSTEM), "expire", cause=cause)
        return bool(due)
