"""Entering a tenant, which row-level security requires, and running hand-written SQL."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from django.conf import settings
from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from orgtree.errors import Forbidden

_entered: ContextVar[int | None] = ContextVar("tenant", default=None)
_ENTER = """
    SELECT set_config('sgm.tenant', %(tenant)s::bigint::text, true)
    WHERE %(home)s::bigint IS NULL OR EXISTS (SELECT FROM orgtree_node WHERE tenant_id = %(tenant)s AND id = %(home)s)
"""


class Misconfigured(OperationalError):
    """The database answers, but using it would be unsafe. The message says why."""


class UnboundRole(Misconfigured):
    """The database role would pass through row-level security."""


def fetch(sql: str, /, **parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.cursor.format = 1  # binary, in which packed arrays and times need no parsing
        cursor.execute(sql, parameters)
        return cursor.fetchall()


def fetch_first(sql: str, /, **parameters: Any) -> list[Any]:
    """For the read that begins a request. It stands in for Django's test of a kept connection, saving a round trip."""
    kept = connection.connection is not None and not connection.in_atomic_block
    connection.health_check_done = True
    try:
        return fetch(sql, **parameters)
    except (OperationalError, InterfaceError):
        if not kept:
            raise
        connection.close()
        return fetch(sql, **parameters)


def execute(sql: str, /, **parameters: Any) -> int:
    """Returns the number of rows changed."""
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.rowcount


def number_array(numbers: Iterable[int]) -> str:
    """A parameter to cast to an integer array. Far quicker to send than a list, which psycopg inspects item by item."""
    return "{" + ",".join(map(str, numbers)) + "}"


def unpack(packed: bytes | None, item_type: str) -> np.ndarray:
    """The result of `array_send(array_agg(…))`: after a 20-byte header, each item follows its 4-byte size."""
    if packed is None:
        return np.empty(0, item_type)
    layout = [("size", ">i4"), ("item", f">{item_type}")]
    return np.frombuffer(packed, layout, offset=20)["item"].astype(item_type)


@contextmanager
def tenant_transaction(tenant_id: int, home_id: int | None = None) -> Iterator[None]:
    """A transaction that sees one tenant's rows. The setting ends with it, so no reused connection inherits it.

    A caller whose `home_id` was deleted while its request waited is turned away: its slug may be another's by now.
    """
    outer = _entered.get()
    if outer not in (None, tenant_id):
        raise RuntimeError("A transaction cannot enter a second tenant.")
    _entered.set(tenant_id)
    try:
        with transaction.atomic(durable=outer is None):
            if outer is None and not execute(_ENTER, tenant=tenant_id, home=home_id):
                raise Forbidden("the token's home was deleted")
            yield
    finally:
        _entered.set(outer)


def refuse_unbound_role(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    if settings.SGM_AS_OWNER:
        return
    query = "SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolbypassrls)"
    if connection.connection.execute(query).rowcount:
        connection.close()
        raise UnboundRole(
            "the role in DATABASE_URL is a superuser or has BYPASSRLS, so PostgreSQL would not keep tenants apart"
        )


def row_security_sql(table: str) -> str:
    """For migrations: confines a table to the entered tenant, and to no rows when none is entered."""
    return f"""
        ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY tenant ON {table} USING (tenant_id = nullif(current_setting('sgm.tenant', true), '')::bigint);
    """


def same_tenant_sql(table: str, column: str, target: str, on_delete: str = "NO ACTION") -> str:
    """For migrations: a foreign key that cannot point into another tenant."""
    return f"""
        ALTER TABLE {table} ADD CONSTRAINT {column}_in_tenant FOREIGN KEY (tenant_id, {column})
            REFERENCES {target} (tenant_id, id) ON DELETE {on_delete};
    """
