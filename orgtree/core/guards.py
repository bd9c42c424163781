"""What the control plane's actions share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import Model, QuerySet

from orgtree.core import audit
from orgtree.core.addresses import kind_of, slug_of
from orgtree.core.callers import Caller
from orgtree.core.errors import Conflict, Forbidden
from orgtree.core.models import Node, Tenant

PAGE_SIZE = 1000


@contextmanager
def changing(caller: Caller, action: str) -> Iterator[None]:
    """A tenant's changes run one at a time: django-mptt takes no locks, and every check here reads before it writes."""
    with audit.acting(caller, action):
        caller.require_control()
        # FOR NO KEY UPDATE, which holds up no commit or recall.
        if not Tenant.objects.select_for_update(no_key=True).filter(pk=caller.tenant_id, deleted_at=None):
            raise Forbidden("the tenant is deleted")
        yield


@contextmanager
def inspecting(caller: Caller, action: str) -> Iterator[None]:
    with audit.acting(caller, action):
        caller.require_oversight()
        yield


def nodes_at(tenant_id: int, address: str) -> QuerySet[Node]:
    return Node.objects.filter(tenant=tenant_id, kind=kind_of(address), slug=slug_of(address))


def named_node(caller: Caller, address: str) -> Node:
    """A node that a request's body refers to."""
    node = nodes_at(caller.tenant_id, address).first()
    if node is None:
        raise Forbidden("no such node in this tenant", namespaces=[address])
    return node


def require_same(existing: Model, what: str, **wanted: Any) -> None:
    """A create is safe to run again, but never changes what is there."""
    if differing := [name for name, value in wanted.items() if getattr(existing, name) != value]:
        raise Conflict(
            f"{what} already exists, with another {', '.join(differing)}.",
            {name: ["Differs from the existing value."] for name in differing},
        )


def first_page(rows: QuerySet[Any]) -> tuple[list[Any], bool]:
    """The first rows, and whether more follow."""
    page = list(rows[: PAGE_SIZE + 1])
    return page[:PAGE_SIZE], len(page) > PAGE_SIZE
