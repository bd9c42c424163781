from typing import Any, NamedTuple

from django.db.models import Max, Q, QuerySet
from django.dispatch import Signal

from orgtree.core import audit
from orgtree.core.addresses import ORG, WORKSPACE, kind_of, slug_of
from orgtree.core.callers import Caller
from orgtree.core.errors import Conflict, Invalid, NotFound
from orgtree.core.guards import changing, first_page, inspecting, named_node, nodes_at, require_same
from orgtree.core.models import Node
from orgtree.tree.grants import remove_grant
from orgtree.tree.lookup import MAX_DEPTH, NodeSummary, all_nodes
from orgtree.tree.models import Grant

# Sent inside the deleting transaction with `caller`, `node` and `confirmed`. A receiver erases what it keeps for the
# node, or raises Conflict.
node_deleting = Signal()
# Sent after it with `caller` and `node`, so that the trail shows a node's tokens going after its memories and grants.
home_deleting = Signal()


class NodeOverview(NamedTuple):
    node: Node
    ancestors: list[Node]
    children: int
    grants: list[Grant]  # to it and on it


def list_nodes(caller: Caller, after: str = "") -> tuple[list[Node], bool]:
    with inspecting(caller, "node.list"):
        nodes = _nodes(caller).order_by("kind", "slug")
        if after:
            nodes = nodes.filter(Q(kind__gt=kind_of(after)) | Q(kind=kind_of(after), slug__gt=slug_of(after)))
        return first_page(nodes)


def read_node(caller: Caller, address: str) -> Node:
    with inspecting(caller, "node.read"):
        return _node(caller, address)


def read_tree(caller: Caller) -> list[NodeSummary]:
    with inspecting(caller, "node.list"):
        return all_nodes(caller.tenant_id)


def read_overview(caller: Caller, address: str) -> NodeOverview:
    with inspecting(caller, "node.read"):
        node = _node(caller, address)
        ancestors = list(node.get_ancestors().filter(tenant=caller.tenant_id))
        children = _nodes(caller).filter(parent=node).count()
        return NodeOverview(node, ancestors, children, list(_grants_of(node).select_related("node")))


def read_peers(caller: Caller) -> tuple[Node | None, list[Node]]:
    """The parent and siblings of the caller's home. The organization has neither: other roots are other tenants."""
    with audit.acting(caller, "peers"):
        parent = _node(caller, caller.home).parent
        if parent is None:
            return None, []
        return parent, list(_nodes(caller).filter(parent=parent, archived=False).exclude(pk=caller.home_id))


def create_node(caller: Caller, kind: str, slug: str, parent: str = "", name: str = "") -> tuple[Node, bool]:
    """The node, and whether it is new."""
    with changing(caller, "node.create"):
        above = named_node(caller, parent or caller.root)
        if existing := nodes_at(caller.tenant_id, f"{kind}:{slug}").first():
            require_same(existing, existing.address, parent=above, name=name or existing.name)
            return existing, False
        _check_parent(above, levels_below=1)
        node = Node.objects.create(tenant_id=caller.tenant_id, kind=kind, slug=slug, name=name or slug, parent=above)
        audit.record_change(caller, "node.create", node.address, None, _state(node))
        return node, True


def change_node(
    caller: Caller, address: str, *, name: str | None = None, parent: str | None = None, archived: bool | None = None
) -> Node:
    """Renames, moves, archives or restores a node. None leaves a value as it is; an empty name means the slug."""
    with changing(caller, "node.change"):
        node = _node(caller, address)
        before = _state(node)
        if parent is not None and parent != before["parent"]:
            above = named_node(caller, parent)
            check_move(node, above)
            node.move_to(above, "last-child")
        if archived and node.kind == ORG:
            raise Invalid.field("archived", "The organization cannot be archived; an operator can suspend it.")
        node.name = node.name if name is None else name or node.slug
        node.archived = node.archived if archived is None else archived
        node.save()
        if _state(node) != before:
            audit.record_change(caller, "node.change", node.address, before, _state(node))
        return node


def check_move(node: Node, parent: Node) -> None:
    if parent.is_descendant_of(node, include_self=True):
        raise Invalid.field("parent", "A node cannot move under itself.")
    below = node.get_descendants(include_self=True).filter(tenant=node.tenant_id)
    _check_parent(parent, levels_below=below.aggregate(deepest=Max("level"))["deepest"] - node.level + 1)


def delete_node(caller: Caller, address: str, confirm: str = "") -> None:
    with changing(caller, "node.delete"):
        node = _node(caller, address)
        # Waits for a first commit to the node's namespace, and makes later ones wait.
        nodes_at(caller.tenant_id, address).select_for_update().get()
        if node.kind == ORG:
            raise Conflict("The organization cannot be deleted; an operator can delete the tenant.")
        if not node.is_leaf_node():
            raise Conflict(f"{address} has children. Move or delete them first.")
        node_deleting.send(Node, caller=caller, node=node, confirmed=confirm == node.slug)
        for grant in _grants_of(node):
            remove_grant(caller, grant)
        home_deleting.send(Node, caller=caller, node=node)
        audit.record_change(caller, "node.delete", address, _state(node), None)
        node.delete()


def _nodes(caller: Caller) -> QuerySet[Node]:
    return Node.objects.filter(tenant=caller.tenant_id).select_related("parent")


def _node(caller: Caller, address: str) -> Node:
    node = nodes_at(caller.tenant_id, address).select_related("parent").first()
    if node is None:
        raise NotFound("no such node in this tenant", namespaces=[address])
    return node


def _grants_of(node: Node) -> QuerySet[Grant]:
    return Grant.objects.filter(Q(node=node) | Q(target=node), tenant=node.tenant_id)


def _check_parent(parent: Node, levels_below: int) -> None:
    if parent.kind == WORKSPACE:
        raise Invalid.field("parent", "A workspace has no children. Name a team or the organization.")
    if parent.level + levels_below > MAX_DEPTH:
        raise Invalid.field("parent", f"The tree may be at most {MAX_DEPTH} levels deep.")


def _state(node: Node) -> dict[str, Any]:
    parent = node.parent.address if node.parent else None
    return {"id": node.pk, "address": node.address, "name": node.name, "parent": parent, "archived": node.archived}
