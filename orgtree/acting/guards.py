"""What the control plane's actions share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db.models import Model, Q, QuerySet, Subquery

from orgtree.acting import audit, rights
from orgtree.addresses import kind_of, slug_of
from orgtree.callers import Caller
from orgtree.errors import Conflict, Forbidden, Refusal
from orgtree.models import Node, Tenant
from orgtree.storage.shards import outwait_prepared

PAGE_SIZE = 1000

Row = TypeVar("Row", bound=Model)


@contextmanager
def changing(caller: Caller, action: str, *, leads: bool = False) -> Iterator[None]:
    """An action that is open to `leads` keeps them within their subtrees."""
    with audit.acting(caller, action):
        (caller.require_manager if leads else caller.require_control)()
        lock_tenant(caller)
        yield


def lock_tenant(caller: Caller) -> None:
    """A tenant's changes run one at a time: django-mptt takes no locks, and every check here reads before it writes."""
    # FOR NO KEY UPDATE, which holds up no commit or recall.
    tenant = Tenant.objects.select_for_update(no_key=True).filter(pk=caller.tenant_id, deleted_at=None).first()
    if tenant is None:
        raise Forbidden("the tenant is deleted")
    outwait_prepared(caller.tenant_id)  # or a deleted node's slug could be taken while its memories still show
    rights.recheck(caller, tenant.rights_version)  # from here on, others can only revoke tokens


@contextmanager
def inspecting(caller: Caller, action: str, *, leads: bool = False) -> Iterator[None]:
    with audit.acting(caller, action, only_reads=True):
        (caller.require_overseer if leads else caller.require_oversight)()
        yield


def nodes_at(tenant_id: int, address: str) -> QuerySet[Node]:
    return Node.objects.filter(tenant=tenant_id, kind=kind_of(address), slug=slug_of(address))


def overseen_nodes(caller: Caller) -> QuerySet[Node]:
    """Those of the tenant, or of a lead's subtree as it stands when the query runs."""
    nodes = Node.objects.filter(tenant=caller.tenant_id)
    if caller.sees_tenant:
        return nodes
    if not caller.is_lead:
        return nodes.none()
    team = nodes.filter(pk=caller.home_id).order_by()
    return nodes.filter(lft__gte=Subquery(team.values("lft")), rght__lte=Subquery(team.values("rght")))


def overseen(caller: Caller, node_field: str) -> Q:
    """For rows of the tenant that belong to a node."""
    return Q() if caller.sees_tenant else Q((f"{node_field}__in", overseen_nodes(caller).values("pk")))


def no_such(caller: Caller, what: str) -> str:
    """A lead cannot tell what lies outside its subtree from what does not exist, even in the trail."""
    return f"no such {what} in this {'subtree' if caller.is_lead else 'tenant'}"


def named_node(caller: Caller, address: str) -> Node:
    """A node that a request's body refers to."""
    nodes = overseen_nodes(caller).filter(kind=kind_of(address), slug=slug_of(address))
    return first_or(nodes, Forbidden(no_such(caller, "node"), namespaces=[address]))


def require_same(existing: Model, what: str, **wanted: Any) -> None:
    """A create is safe to run again, but never changes what is there."""
    if differing := [name for name, value in wanted.items() if getattr(existing, name) != value]:
        raise Conflict(
            f"{what} already exists, with another {', '.join(differing)}.",
            {name: ["Differs from the existing value."] for name in differing},
        )


def first_or(rows: QuerySet[Row], refusal: Refusal) -> Row:
    if (row := rows.first()) is None:
        raise refusal
    return row


def first_page(rows: QuerySet[Any]) -> tuple[list[Any], bool]:
    """The first rows, and whether more follow."""
    page = list(rows[: PAGE_SIZE + 1])
    return page[:PAGE_SIZE], len(page) > PAGE_SIZE
