"""The gate that writes and changes of rights pass on their way to COMMIT. `orgtree.acting.rights` says why."""

from orgtree.storage.sql import execute, fetch


def hold_version(tenant_id: int, token_id: str | None, *, changed: bool) -> int:
    """The version of the tenant's rights, which no change can follow until the transaction ends; or, if the writer's
    token is revoked, one that no caller has. With `changed`, it waits for the writes that are committing, and the next
    version begins with the COMMIT.

    It must be a transaction's last lock: then nobody waits while holding it, so it is brief and joins no deadlock.
    """
    sql = "SELECT hold_rights(%(tenant)s::bigint, %(changed)s, %(token)s::uuid)"
    return fetch(sql, tenant=tenant_id, changed=changed, token=token_id)[0][0]


def close_gate(tenant_id: int) -> None:
    """Waits for the writes that are committing, and makes later ones wait for the COMMIT."""
    execute("SET CONSTRAINTS ALL IMMEDIATE")
    execute("SELECT pg_advisory_xact_lock(hashtextextended('sgm rights', %(tenant)s::bigint))", tenant=tenant_id)
