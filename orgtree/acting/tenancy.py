"""Entering a tenant, which row-level security requires."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

from django.conf import settings
from django.db import OperationalError, transaction
from django.db.backends.base.base import BaseDatabaseWrapper

from orgtree.errors import Forbidden
from orgtree.storage.tenants import enter_tenant, entering_with_first_statement, passes_row_security

_entered: ContextVar[int | None] = ContextVar("tenant", default=None)


class Misconfigured(OperationalError):
    """The database answers, but using it would be unsafe. The message says why."""


class UnboundRole(Misconfigured):
    """The database role would pass through row-level security."""


@contextmanager
def tenant_transaction(tenant_id: int, home_id: int | None = None, *, lazily: bool = False) -> Iterator[None]:
    """A transaction that sees one tenant's rows. The setting ends with it, so no reused connection inherits it.

    A caller whose `home_id` was deleted while its request waited is turned away: its slug may be another's by now.
    `lazily` saves two round trips, for a block whose every statement goes through Django's cursors.
    """
    outer = _entered.get()
    if outer not in (None, tenant_id):
        raise RuntimeError("A transaction cannot enter a second tenant.")
    _entered.set(tenant_id)
    try:
        with transaction.atomic(durable=outer is None), ExitStack() as entering:
            if outer is None and lazily:
                entering.enter_context(entering_with_first_statement(tenant_id, home_id, _turn_away))
            elif outer is None and not enter_tenant(tenant_id, home_id):
                _turn_away()
            yield
    finally:
        _entered.set(outer)


def _turn_away() -> NoReturn:
    raise Forbidden("the token's home was deleted")


def refuse_unbound_role(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    if not settings.SGM_AS_OWNER and passes_row_security(connection):
        connection.close()
        raise UnboundRole(
            "the role in DATABASE_URL is a superuser or has BYPASSRLS, so PostgreSQL would not keep tenants apart"
        )
