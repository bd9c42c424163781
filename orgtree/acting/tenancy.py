"""Entering a tenant, which row-level security requires."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from django.conf import settings
from django.db import DatabaseError, OperationalError, connection, transaction

from orgtree.errors import Forbidden
from orgtree.storage.acting import enter_tenant, passes_row_security
from orgtree.storage.outages import is_outage, is_workers_outage
from orgtree.storage.shards import confines_tenants, confirmed_by_workers, is_distributed

_entered: ContextVar[int | None] = ContextVar("tenant", default=None)


class Misconfigured(OperationalError):
    """The database answers, but using it would be unsafe. The message says why."""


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
        with ExitStack() as around_commit, transaction.atomic(durable=outer is None):
            if outer is None and not enter_tenant(tenant_id, home_id):
                raise Forbidden("the token's home was deleted")
            yield
            if outer is None and is_distributed():
                around_commit.enter_context(confirmed_by_workers())
    except DatabaseError as error:
        if outer is None and is_outage(error) and not is_workers_outage(error):
            connection.close()  # a session can stay read-only after the cause has gone, as after a failover
        raise
    finally:
        _entered.set(outer)


def connection_check(check: Callable[[], None]) -> Callable[..., None]:
    """Makes a receiver of `connection_created`. A connection that does not pass is closed, lest it be reused."""

    def receiver(**kwargs: Any) -> None:
        try:
            if not settings.SGM_AS_OWNER:
                check()
        except BaseException:
            connection.close()
            raise

    return receiver


@connection_check
def refuse_unbound_role() -> None:
    if passes_row_security():
        raise Misconfigured(
            "the role in DATABASE_URL is a superuser or has BYPASSRLS, so PostgreSQL would not keep tenants apart"
        )
    if not confines_tenants():
        raise Misconfigured(
            "the tenant does not reach every Citus worker, or row-level security does not bind the role in "
            "DATABASE_URL there. Run `sgm provision` again"
        )
