"""No advisory lock is part of a statement that reads memories or events. Citus would take it on a worker, where it
would not exclude the same lock on the coordinator."""

import pglock

from orgtree.storage.shards import outwait_prepared
from orgtree.storage.sql import execute

_WRITERS = "hashtextextended('sgm writers', %(tenant)s::bigint)"
_ERASURES = "hashtextextended('sgm erasures', %(tenant)s::bigint)"
_JOIN_WRITERS = f"SELECT true FROM pg_advisory_xact_lock_shared({_WRITERS})"


def lock_until_commit(name: str) -> None:
    """Waits for the named lock. It ends with the transaction, so it is safe behind PgBouncer."""
    # Without Raise, pglock turns a time-out or a lost connection into a return value.
    pglock.advisory(f"sgm {name}", xact=True, side_effect=pglock.Raise).acquire()


def join_writers(tenant_id: int) -> None:
    """Before a write locks any row, or reads a stored memory's place. Writers hold up only the tenant's deletion, and
    the renaming of a user, which changes places."""
    execute(_JOIN_WRITERS, tenant=tenant_id)


def shut_out_writers(tenant_id: int) -> None:
    """Waits for the writers to finish, and makes later ones wait until the transaction ends."""
    execute(f"SELECT pg_advisory_xact_lock({_WRITERS})", tenant=tenant_id)
    outwait_prepared(tenant_id)


def lock_nodes(tenant_id: int, node_id: int | None = None) -> int:
    """One or all, to delete them; says how many. Commits and recalls hold a node's row, and roll-ups its anchor."""
    which = "WHERE tenant_id = %(tenant)s" + (" AND id = %(node)s" if node_id else "")
    count = execute(f"SELECT FROM orgtree_node {which} FOR UPDATE", tenant=tenant_id, node=node_id)
    execute(f"SELECT FROM orgtree_node_anchor {which} FOR UPDATE", tenant=tenant_id, node=node_id)
    return count


def begin_erasure(tenant_id: int) -> None:
    """Before an erasure locks any row. It waits for other erasures, and for the writes that `hold_off_erasures`."""
    execute(f"SELECT pg_advisory_xact_lock({_ERASURES}) WHERE ({_JOIN_WRITERS})", tenant=tenant_id)
    outwait_prepared(tenant_id)


def hold_off_erasures(tenant_id: int) -> None:
    """Before a write locks any row, unless all that it takes from and adds to is on one shelf.

    An erasure locks the shelves that exist when it begins. It would miss a new one that such a write was filling from
    another shelf, a proposal, a missed query or an upload. These writes do not wait for each other.
    """
    execute(f"SELECT pg_advisory_xact_lock_shared({_ERASURES}) WHERE ({_JOIN_WRITERS})", tenant=tenant_id)
