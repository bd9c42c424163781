"""Tenants, nodes and grants."""

from contextlib import suppress

from orgtree.core.callers import Caller
from orgtree.core.endings import Kind, Outcome, Replayer, marked_node
from orgtree.core.errors import Invalid
from orgtree.core.models import Ending, Node, Tenant
from orgtree.tenants.actions import delete_tenant, set_suspended
from orgtree.tree import grants, nodes
from orgtree.tree.models import Access, Grant

_IN_USE = "because it has memories that were committed after its deletion."


def _delete_tenant(caller: Caller, ending: Ending) -> Outcome:
    delete_tenant(caller.actor, Tenant.objects.get(pk=caller.tenant_id), caller.organization)
    return Outcome(True)


def _suspend_instead(caller: Caller, ending: Ending) -> Outcome:
    tenant = Tenant.objects.get(pk=caller.tenant_id)
    if changed := not tenant.suspended:
        set_suspended(caller.actor, tenant, True)
    return Outcome(changed, f"suspended and not deleted, {_IN_USE} Delete or resume it.")


def _suspend(caller: Caller, ending: Ending) -> Outcome:
    tenant = Tenant.objects.get(pk=caller.tenant_id)
    if changed := ending.facts["suspended"] and not tenant.suspended:
        set_suspended(caller.actor, tenant, True)
    return Outcome(changed)


def _delete_node(caller: Caller, ending: Ending) -> Outcome:
    node = marked_node(caller.tenant_id, ending.subject)
    if node is None or node.parent is None:
        return Outcome(False)
    # They had been moved to a node that the backup lacks. Higher up they could write more, so they are stopped.
    children = [child.address for child in Node.objects.filter(tenant=caller.tenant_id, parent=node)]
    for child in children:
        nodes.change_node(caller, child, parent=node.parent.address, archived=True)
    nodes.delete_node(caller, node.address, confirm=node.slug)
    advice = f"{', '.join(children)}: archived and moved up, because {node.address} is deleted."
    return Outcome(True, advice if children else "")


def _archive_instead(caller: Caller, ending: Ending) -> Outcome:
    node = marked_node(caller.tenant_id, ending.subject)
    if node is None:
        return Outcome(False)
    nodes.change_node(caller, node.address, archived=True)
    return Outcome(not node.archived, f"{node.address}: archived and not deleted, {_IN_USE} Delete or restore it.")


def _move(caller: Caller, ending: Ending) -> Outcome:
    node, parent = (marked_node(caller.tenant_id, mark) for mark in (ending.subject, ending.facts["parent"]))
    if node is None or node.parent == parent:
        return Outcome(False)
    if parent:
        with suppress(Invalid):
            nodes.change_node(caller, node.address, parent=parent.address)
            return Outcome(True)
    nodes.change_node(caller, node.address, archived=True)
    return Outcome(True, f"{node.address}: archived, because it was moved to a place that this tree lacks.")


def _archive(caller: Caller, ending: Ending) -> Outcome:
    node = marked_node(caller.tenant_id, ending.subject)
    if node is None or node.archived or not ending.facts["archived"]:
        return Outcome(False)
    nodes.change_node(caller, node.address, archived=True)
    return Outcome(True)


def _withdraw_grant(caller: Caller, ending: Ending) -> Outcome:
    if grant := Grant.objects.filter(tenant=caller.tenant_id, id=ending.subject).first():
        grants.delete_grant(caller, grant.id)
    return Outcome(grant is not None)


def _narrow_grant(caller: Caller, ending: Ending) -> Outcome:
    grant = Grant.objects.filter(tenant=caller.tenant_id, id=ending.subject, access=Access.WRITE).first()
    if grant is None or ending.facts["access"] == Access.WRITE:
        return Outcome(False)
    grants.change_grant(caller, grant.id, Access.READ)
    return Outcome(True)


REPLAYERS: dict[Kind, Replayer] = {
    Kind.TENANT_DELETED: _delete_tenant,
    Kind.TENANT_SUSPENSION: _suspend,
    Kind.NODE_DELETED: _delete_node,
    Kind.NODE_MOVED: _move,
    Kind.NODE_ARCHIVAL: _archive,
    Kind.GRANT_WITHDRAWN: _withdraw_grant,
    Kind.GRANT_ACCESS: _narrow_grant,
}
# For what has been used since it came back, and would take that work with it.
INSTEAD_OF_DELETING: dict[Kind, Replayer] = {Kind.TENANT_DELETED: _suspend_instead, Kind.NODE_DELETED: _archive_instead}
