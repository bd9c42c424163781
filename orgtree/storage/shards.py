"""What differs on Citus, where a tenant's memories and trail are on one of several servers.

Plain PostgreSQL is the case of one server. See docs/internals/citus.md.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import psycopg
from django.db import OperationalError, connection, transaction
from django.db.models import QuerySet

from orgtree.storage.sql import execute, fetch, number_array

logger = logging.getLogger(__name__)

ASK_AGAIN_SECONDS = 5  # since a server whose machine is gone takes a time-out to find
PREPARED_SECONDS = 2  # far longer than the two phases are apart, unless a worker was lost
ANCHOR = "orgtree_tenant_anchor"

_distributed = WeakKeyDictionary[psycopg.Connection, bool]()
_down_until: dict[str, float] = {}


class Server(NamedTuple):
    address: str  # empty on plain PostgreSQL
    tenant_ids: list[int]
    is_up: bool


def is_distributed() -> bool:
    connection.ensure_connection()
    if (session := connection.connection) not in _distributed:
        has_citus = session.execute("SELECT FROM pg_extension WHERE extname = 'citus'").rowcount
        listed = f"SELECT FROM pg_dist_partition WHERE logicalrelid = to_regclass('{ANCHOR}')"
        _distributed[session] = bool(has_citus and session.execute(listed).rowcount)
    return _distributed[session]


def execute_together(*statements: str, **parameters: Any) -> None:
    """None may depend on what another writes. They share a round trip, but Citus routes no INSERT in a WITH."""
    *first, last = statements
    steps = ", ".join(f"step_{number} AS ({statement})" for number, statement in enumerate(first))
    for statement in statements if is_distributed() else [f"WITH {steps} {last}"]:
        execute(statement, **parameters)


@contextmanager
def confirmed_by_workers() -> Iterator[None]:
    """Around a COMMIT. If a worker is lost between its two phases, Citus only warns, and finishes there some time after
    the worker is back. Until then an erasure has not taken effect, so it must not be acknowledged."""
    session, notices = connection.connection, list[str | None]()

    def note(notice: psycopg.errors.Diagnostic) -> None:
        notices.append(notice.severity_nonlocalized)

    session.add_notice_handler(note)
    try:
        yield
    finally:
        session.remove_notice_handler(note)
    if "WARNING" in notices:
        raise OperationalError("a Citus worker has not confirmed the commit")


def prepared_transactions(tenant_id: int) -> dict[str, datetime]:
    """Those that Citus has prepared on the tenant's worker and not yet finished, each with its time."""
    sql = """SELECT gid, prepared FROM orgtree_tenant_anchor, pg_prepared_xact()
             WHERE tenant_id = %(tenant)s AND starts_with(gid, 'citus_')"""
    return dict(fetch(sql, tenant=tenant_id)) if is_distributed() else {}


def outwait_prepared(tenant_id: int) -> None:
    """After taking a lock that shuts other writes out. One whose worker was lost between its two phases has let go of
    the coordinator's locks, though what it wrote on the worker does not show yet."""
    unfinished, deadline = set(prepared_transactions(tenant_id)), time.monotonic() + PREPARED_SECONDS
    while unfinished:
        if time.monotonic() > deadline:
            raise OperationalError("a Citus worker has a transaction that is not finished")
        time.sleep(0.005)
        unfinished &= prepared_transactions(tenant_id).keys()


_PLACED = f"""
    WITH tenants AS MATERIALIZED (  -- or the function would run for each pair of a tenant and a shard
        SELECT id, get_shard_id_for_distribution_column('{ANCHOR}', id) AS shardid FROM orgtree_tenant
    )
    SELECT nodename || ':' || nodeport, array_agg(id ORDER BY id)
    FROM tenants JOIN pg_dist_placement USING (shardid) JOIN pg_dist_node USING (groupid)
    WHERE noderole = 'primary' GROUP BY 1 ORDER BY 1
"""


def servers() -> list[Server]:
    """Those that hold any tenant. Call it outside a transaction, which one that is down would end."""
    if not is_distributed():
        return [Server("", fetch("SELECT ARRAY(SELECT id FROM orgtree_tenant ORDER BY id)")[0][0], True)]
    return [Server(address, ids, _answers(address, ids[0])) for address, ids in fetch(_PLACED)]


def _answers(address: str, tenant_id: int) -> bool:
    if time.monotonic() < _down_until.get(address, 0):
        return False
    try:
        execute("SELECT FROM orgtree_tenant_anchor WHERE tenant_id = %(tenant)s", tenant=tenant_id)
    except OperationalError:
        if not connection.is_usable():
            raise
        logger.warning("The Citus worker %s does not answer, so its tenants wait", address)
        _down_until[address] = time.monotonic() + ASK_AGAIN_SECONDS
        return False
    return True


def reachable_tenants() -> list[int]:
    return [tenant_id for server in servers() if server.is_up for tenant_id in server.tenant_ids]


def within_reach(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Of all tenants together, but for those whose server is down."""
    return rows.filter(tenant__in=reachable_tenants()) if servers_down() else rows


def servers_down() -> list[str]:
    return [server.address for server in servers() if not server.is_up] if is_distributed() else []


def find_tenants(sql: str, **parameters: Any) -> list[int]:
    """The query picks some of the tenants `among`. It runs for each server that is up, so one outage stops no other."""
    found = []
    for server in servers():
        if server.is_up:
            with transaction.atomic():  # outside one, Citus would not pass the tenant on
                found += fetch(sql, among=number_array(server.tenant_ids), **parameters)
    return sorted(tenant_id for (tenant_id,) in found)


def tenants_in_queue(table: str, which: str, **parameters: Any) -> list[int]:
    """One look into an index for each tenant, however long the queue is. `which` is a condition, and any ORDER BY."""
    # Citus keeps to one server only if each table names that server's tenants. For the float8, see `IN_TENANT`.
    sql = f"""SELECT tenant_id FROM orgtree_tenant_anchor t, LATERAL (
                  SELECT FROM {table} WHERE tenant_id = t.tenant_id AND tenant_id = ANY(%(among)s::bigint[]::float8[])
                      AND {which} LIMIT 1
              ) queued WHERE tenant_id = ANY(%(among)s::bigint[])"""
    return find_tenants(sql, **parameters)


# A routed SELECT runs whole on the worker, functions and all.
_CONFINED = """
    SELECT count(*), current_setting('sgm.tenant', true) = %(tenant)s::text
        AND row_security_active('memory_plugin.memory'::regclass)
    FROM orgtree_tenant_anchor WHERE tenant_id = %(tenant)s
"""


def confines_tenants() -> bool:
    """Whether the entered tenant reaches each worker that is up, and row-level security binds this role there."""
    if not is_distributed():
        return True
    return passes_tenant_on() and all(_confines(server.tenant_ids[0]) for server in servers() if server.is_up)


def passes_tenant_on() -> bool:
    """Whether this session's Citus tells its workers of SET LOCAL."""
    return fetch("SELECT current_setting('citus.propagate_set_commands')") == [("local",)]


def _confines(tenant_id: int) -> bool:
    with transaction.atomic():
        execute(f"SET LOCAL sgm.tenant = {tenant_id:d}")
        [(_, is_confined)] = fetch(_CONFINED, tenant=tenant_id)
        transaction.set_rollback(True)  # or a transaction around this one would keep the setting
    return bool(is_confined)
