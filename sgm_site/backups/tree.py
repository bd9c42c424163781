"""Deleting, stopping and moving tenants and nodes again."""

from contextlib import suppress

from memories.actions.erase_again import was_used_since
from orgtree.acting.endings import Outcome, marked_node
from orgtree.callers import Caller
from orgtree.errors import Invalid
from orgtree.models import Ending, Node, Tenant
from orgtree.tenants import actions as tenants
from orgtree.tree import nodes

# It has served since it came back, and would take that work with it.
_IN_USE = "and not deleted, because it has memories that were committed after its deletion. Decide which it is to be."


def delete_tenant(caller: Caller, ending: Ending) -> Outcome:
    tenant = Tenant.objects.get(pk=caller.tenant_id)
    if was_used_since(ending, None):
        tenants.set_suspended(caller.actor, tenant, True)
        return Outcome(True, f"suspended {_IN_USE}")
    tenants.delete_tenant(caller.actor, tenant, tenant.slug)
    return Outcome(True)


def delete_node(caller: Caller, ending: Ending) -> Outcome:
    node = marked_node(caller.tenant_id, ending.subject)
    if node is None or node.parent is None:
        return Outcome(False)
    if was_used_since(ending, node):
        nodes.change_node(caller, node.address, archived=True)
        return Outcome(True, f"{node.address}: archived {_IN_USE}")
    # They had been moved to a node that the backup lacks. Higher up they could write more, so they are stopped.
    children = [child.address for child in Node.objects.filter(tenant=caller.tenant_id, parent=node)]
    for child in children:
        nodes.change_node(caller, child, parent=node.parent.address, archived=True)
    nodes.delete_node(caller, node.address, confirm=node.slug)
    advice = f"{', '.join(children)}: archived and moved up, because {node.address} is deleted."
    return Outcome(True, advice if children else "")


def move(caller: Caller, ending: Ending) -> Outcome:
    node, parent = (marked_node(caller.tenant_id, mark) for mark in (ending.subject, ending.facts["parent"]))
    if node is None or node.parent == parent:
        return Outcome(False)
    if parent:
        with suppress(Invalid):
            nodes.change_node(caller, node.address, parent=parent.address)
            return Outcome(True)
    nodes.change_node(caller, node.address, archived=True)
    return Outcome(True, f"{node.address}: archived, because it was moved to a place that this tree lacks.")


def stop(caller: Caller, ending: Ending) -> Outcome:
    if not ending.facts["stopped"]:
        return Outcome(False)
    if not ending.subject:
        tenants.set_suspended(caller.actor, Tenant.objects.get(pk=caller.tenant_id), True)
    elif node := marked_node(caller.tenant_id, ending.subject):
        nodes.change_node(caller, node.address, archived=True)
    return Outcome(True)
