"""Fingerprints of events, made in the database so that sealing and checking need not fetch the events."""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from orgtree.storage.planning import row_by_id
from orgtree.storage.shards import find_tenants, prepared_transactions
from orgtree.storage.sql import fetch

# The fields of a `Fingerprint`, from a row of orgtree_event. No setting of the session or the cluster affects the
# digest, and a change here breaks every existing chain.
_FINGERPRINT = """
    id, least(greatest(at, 'epoch'), '9000-01-01Z'),
    substr(sha256(convert_to(jsonb_build_array(
        id, extract(epoch FROM at), actor_kind, actor_id, actor_name, action, outcome, reason,
        namespaces, user_digests, memory_ids, detail, lasting
    )::text, 'UTF8')), 1, 16)
"""
_SEALED = f"""
    SELECT {_FINGERPRINT} FROM orgtree_event WHERE tenant_id = %(tenant)s AND seal = %(seal)s
    ORDER BY id LIMIT %(limit)s
"""
# Citus allows no function in RETURNING that is not immutable.
_MARK = f"""
    WITH marked AS (
        UPDATE orgtree_event SET seal = %(number)s WHERE tenant_id = %(tenant)s AND seal = 0 AND id = ANY(ARRAY(
            SELECT id FROM orgtree_event WHERE tenant_id = %(tenant)s AND seal = 0 ORDER BY id LIMIT %(limit)s))
        RETURNING *
    ) SELECT lasting, {_FINGERPRINT} FROM marked
"""


class Fingerprint(NamedTuple):
    id: UUID
    at: datetime
    digest: bytes


def mark_sealed(tenant_id: int, number: int, limit: int) -> tuple[list[Fingerprint], list[Fingerprint]]:
    """Gives the oldest unsealed events this seal. Returns the lasting ones and the droppable ones."""
    rows = fetch(_MARK, tenant=tenant_id, number=number, limit=limit)
    lasting = [Fingerprint(*columns) for is_lasting, *columns in rows if is_lasting]
    return lasting, [Fingerprint(*columns) for is_lasting, *columns in rows if not is_lasting]


def sealed_by(tenant_id: int, number: int, limit: int) -> list[Fingerprint]:
    return [Fingerprint(*row) for row in fetch(_SEALED, tenant=tenant_id, seal=number, limit=limit)]


def fingerprints(tenant_id: int, ids: list[UUID]) -> list[Fingerprint]:
    sql = f"SELECT {_FINGERPRINT} FROM unnest(%(ids)s::uuid[]) key, {row_by_id('orgtree_event', '%(tenant)s', 'key')} e"
    return [Fingerprint(*row) for row in fetch(sql, tenant=tenant_id, ids=ids)]


def oldest_transaction_start(tenant_id: int) -> datetime | None:
    """Of those that are open, and those that the tenant's Citus worker has prepared but not yet been told to commit."""
    [(running,)] = fetch("SELECT min(xact_start) FROM pg_stat_activity WHERE datname = current_database()")
    return min(filter(None, [running, *prepared_transactions(tenant_id).values()]), default=None)


def tenants_with_unsealed_events() -> list[int]:
    return find_tenants("SELECT * FROM tenants_with_unsealed_events(%(among)s)")


def tenants_with_old_events() -> list[int]:
    return find_tenants("SELECT * FROM tenants_with_old_events(%(among)s)")
