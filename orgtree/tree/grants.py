from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from orgtree.acting import audit, endings
from orgtree.acting.guards import (
    changing,
    first_or,
    first_page,
    inspecting,
    named_node,
    no_such,
    overseen,
    require_same,
)
from orgtree.addresses import CUSTOM, WORKSPACE, kind_of
from orgtree.callers import Caller
from orgtree.errors import Invalid, NotFound
from orgtree.models import Access, Grant, Node


def list_grants(caller: Caller, after: UUID | None = None) -> tuple[list[Grant], bool]:
    with inspecting(caller, "grant.list", leads=True):
        grants = overseen_grants(caller).order_by("id")
        return first_page(grants.filter(id__gt=after) if after else grants)


def every_grant(caller: Caller) -> list[Grant]:
    with inspecting(caller, "grant.list", leads=True):
        return list(overseen_grants(caller))


def read_grant(caller: Caller, grant_id: UUID) -> Grant:
    with inspecting(caller, "grant.read", leads=True):
        return _grant(caller, grant_id)


def overlapping_grants(caller: Caller, grant: Grant) -> list[Grant]:
    """The others on its namespace that reach any of its workspaces, from the top down."""
    with inspecting(caller, "grant.list", leads=True):
        family = grant.node.get_family().filter(tenant=caller.tenant_id).exclude(pk=grant.node.pk)
        return list(overseen_grants(caller).filter(namespace=grant.namespace, node__in=family).order_by("node__lft"))


def create_grant(caller: Caller, namespace: str, node: str, access: str) -> tuple[Grant, bool]:
    """The grant, and whether it is new."""
    with changing(caller, "grant.create", leads=True):
        check_grantable(namespace)
        target = None if kind_of(namespace) == CUSTOM and not caller.is_lead else named_node(caller, namespace)
        grantee = named_node(caller, node)
        if existing := overseen_grants(caller).filter(namespace=namespace, node=grantee).first():
            require_same(existing, f"A grant on {namespace} to {node}", access=access)
            return existing, False
        return add_grant(caller, namespace, target, grantee, access), True


def check_grantable(namespace: str) -> None:
    if kind_of(namespace) == WORKSPACE:
        raise Invalid.field("namespace", "A workspace's namespace cannot be granted.")


def add_grant(caller: Caller, namespace: str, target: Node | None, node: Node, access: str, **detail: Any) -> Grant:
    """A step of an action that has already checked the caller. `target` owns the namespace, unless it is custom."""
    grant = Grant.objects.create(
        tenant_id=caller.tenant_id, namespace=namespace, target=target, node=node, access=access
    )
    audit.record_change(caller, "grant.create", namespace, None, _state(grant), **detail)
    return grant


def change_grant(caller: Caller, grant_id: UUID, access: str) -> Grant:
    with changing(caller, "grant.change", leads=True):
        grant = _grant(caller, grant_id)
        set_access(caller, grant, access)
        return grant


def set_access(caller: Caller, grant: Grant, access: str, **detail: Any) -> None:
    """A step of an action that has already checked the caller."""
    if grant.access != access:
        before = _state(grant)
        grant.access = access
        grant.save(update_fields=["access"])
        audit.record_change(caller, "grant.change", grant.namespace, before, _state(grant), **detail)
        if access == Access.READ:
            endings.note(caller.tenant_id, endings.Kind.ACCESS_NARROWED, grant.id)


def delete_grant(caller: Caller, grant_id: UUID) -> None:
    with changing(caller, "grant.delete", leads=True):
        remove_grant(caller, _grant(caller, grant_id))


def remove_grant(caller: Caller, grant: Grant, **detail: Any) -> None:
    """A step of an action that has already checked the caller."""
    audit.record_change(caller, "grant.delete", grant.namespace, _state(grant), None, **detail)
    endings.note(caller.tenant_id, endings.Kind.ACCESS_ENDED, grant.id)
    grant.delete()


def overseen_grants(caller: Caller) -> QuerySet[Grant]:
    """A lead's are those with both ends in its subtree."""
    within = overseen(caller, "node") & overseen(caller, "target")
    return Grant.objects.filter(within, tenant=caller.tenant_id).select_related("node")


def _grant(caller: Caller, grant_id: UUID) -> Grant:
    return first_or(overseen_grants(caller).filter(id=grant_id), NotFound(no_such(caller, "grant"), grant=grant_id))


def _state(grant: Grant) -> dict[str, Any]:
    return {
        "id": grant.id,
        "namespace": grant.namespace,
        "node": grant.node.address,
        "node_id": grant.node.pk,
        "access": grant.access,
    }
