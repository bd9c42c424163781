from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from django.db import DatabaseError, connection
from django.db.backends.base.base import BaseDatabaseWrapper

from orgtree.storage.sql import execute, fetch
from orgtree.storage.trips import one_trip

_ENTER = """
    SELECT set_config('sgm.tenant', %(tenant)s::bigint::text, true)
    WHERE %(home)s::bigint IS NULL OR EXISTS (SELECT FROM orgtree_node WHERE tenant_id = %(tenant)s AND id = %(home)s)
"""


def enter_tenant(tenant_id: int, home_id: int | None) -> bool:
    """Until the transaction ends. False, and nothing is entered, if the home is gone."""
    return bool(execute(_ENTER, tenant=tenant_id, home=home_id))


@contextmanager
def entering_with_first_statement(
    tenant_id: int, home_id: int | None, turn_away: Callable[[], NoReturn]
) -> Iterator[None]:
    """For the start of an outermost atomic block. BEGIN and entering travel with the block's first statement."""
    raw = connection.connection

    def enter_first(execute: Callable[..., Any], *statement: Any) -> Any:
        connection.execute_wrappers.remove(enter_first)
        entered = raw.cursor()
        try:
            with one_trip():
                entered.execute("BEGIN")
                entered = raw.execute(_ENTER, {"tenant": tenant_id, "home": home_id})
                result = execute(*statement)
        except DatabaseError:
            if entered.rowcount == 0:  # which is why the statement failed
                turn_away()
            raise
        if entered.rowcount != 1:
            turn_away()
        return result

    raw.autocommit = True  # or psycopg would send a BEGIN of its own, and wait for the answer
    connection.execute_wrappers.insert(0, enter_first)
    try:
        yield
    finally:
        if enter_first in connection.execute_wrappers:
            connection.execute_wrappers.remove(enter_first)


def passes_row_security(connection: BaseDatabaseWrapper) -> bool:
    query = "SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolbypassrls)"
    return bool(connection.connection.execute(query).rowcount)


def next_tenant_id() -> int:
    return fetch("SELECT nextval('orgtree_tenant_id_seq')")[0][0]
