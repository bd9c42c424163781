"""The gate that writes and changes of rights pass on their way to COMMIT. `orgtree.core.rights` says why."""

from orgtree.storage.sql import fetch

# The version of the tenant's rights, which no change can follow until the transaction ends. It must be the last lock
# that a transaction takes: then nobody waits while holding it, so it is held briefly and joins no deadlock.
HELD_VERSION = "hold_rights(%(tenant)s::bigint, false)"


def hold_version(tenant_id: int, *, changed: bool) -> int:
    """With `changed`, it waits for the writes that are committing, and the next version begins with the COMMIT."""
    return fetch("SELECT hold_rights(%(tenant)s::bigint, %(changed)s)", tenant=tenant_id, changed=changed)[0][0]
