from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from django.db.models import Max, Q, QuerySet
from django.dispatch import Signal

from orgtree.acting import audit, endings
from orgtree.acting.guards import (
    changing,
    first_or,
    first_page,
    inspecting,
    named_node,
    no_such,
    nodes_at,
    overseen,
    overseen_nodes,
    require_same,
)
from orgtree.addresses import ORG, WORKSPACE, kind_of, slug_of
from orgtree.callers import Caller
from orgtree.errors import Conflict, Forbidden, Invalid, NotFound
from orgtree.models import Grant, Node
from orgtree.storage.locks import lock_nodes
from orgtree.tree.grants import overseen_grants, remove_grant
from orgtree.tree.lookup import MAX_DEPTH, NodeSummary, all_nodes

# Sent inside the deleting transaction with `caller`, `node` and `confirmed`. A receiver erases what it keeps for the
# node, or raises Conflict.
node_deleting = Signal()
# Sent after it with `caller` and `node`, so that the trail shows a node's tokens going after its memories and grants.
home_deleting = Signal()
# Sent inside the moving transaction with `caller`.
node_moved = Signal()


class NodeOverview(NamedTuple):
    node: Node
    ancestors: list[Node]
    children: int
    grants: list[Grant]  # to it and on it
    inherited: list[Grant]  # to the nodes above it


def list_nodes(caller: Caller, after: str = "") -> tuple[list[Node], bool]:
    with inspecting(caller, "node.list", leads=True):
        nodes = _nodes(caller).order_by("kind", "slug")
        if after:
            nodes = nodes.filter(Q(kind__gt=kind_of(after)) | Q(kind=kind_of(after), slug__gt=slug_of(after)))
        return first_page(nodes)


def read_node(caller: Caller, address: str) -> Node:
    with inspecting(caller, "node.read", leads=True):
        return _node(caller, address)


def read_tree(caller: Caller) -> list[NodeSummary]:
    with inspecting(caller, "node.list", leads=True):
        nodes = [node for node in all_nodes(caller.tenant_id) if caller.oversees(node.address)]
        return [node._replace(parent=None) if node.id == caller.home_id else node for node in nodes]


def read_overview(caller: Caller, address: str) -> NodeOverview:
    with inspecting(caller, "node.read", leads=True):
        node = _node(caller, address)
        ancestors = list(node.get_ancestors().filter(overseen(caller, "pk"), tenant=caller.tenant_id))
        children = _nodes(caller).filter(parent=node).count()
        grants = overseen_grants(caller)
        inherited = grants.filter(node__in=ancestors).order_by("node__lft", "namespace")
        return NodeOverview(node, ancestors, children, list(grants & _grants_of(node)), list(inherited))


def read_peers(caller: Caller) -> tuple[Node | None, list[Node]]:
    """The parent and siblings of an agent's home. Beside any other home there is nothing that its caller may see."""
    with audit.acting(caller, "peers"):
        nodes = Node.objects.filter(tenant=caller.tenant_id).select_related("parent")
        parent = nodes.get(pk=caller.home_id).parent if caller.is_agent else None
        if parent is None:
            return None, []
        return parent, list(nodes.filter(parent=parent, archived=False).exclude(pk=caller.home_id))


def create_node(caller: Caller, kind: str, slug: str, parent: str = "", name: str = "") -> tuple[Node, bool]:
    """The node, and whether it is new."""
    with changing(caller, "node.create", leads=True):
        above = named_node(caller, parent or caller.home)
        if existing := nodes_at(caller.tenant_id, f"{kind}:{slug}").first():
            if not caller.oversees(existing.address):
                raise Conflict.field("slug", "This slug is taken. Choose another.")
            require_same(existing, existing.address, parent=above, name=name or existing.name)
            return existing, False
        check_place(above.address, above.level + 1)
        node = Node.objects.create(tenant_id=caller.tenant_id, kind=kind, slug=slug, name=name or slug, parent=above)
        audit.record_change(caller, "node.create", node.address, None, _state(node))
        return node, True


def change_node(
    caller: Caller, address: str, *, name: str | None = None, parent: str | None = None, archived: bool | None = None
) -> Node:
    """Renames, moves, archives or restores a node. None leaves a value as it is; an empty name means the slug."""
    with changing(caller, "node.change", leads=True):
        node = _node(caller, address)
        before = _state(node)
        moves = parent is not None and parent != before["parent"]
        if moves or archived not in (None, node.archived):
            _require_not_own_team(caller, node)
        if moves:
            above = named_node(caller, str(parent))
            check_move(node, above)
            node.move_to(above, "last-child")
            _note(node, endings.Kind.NODE_MOVED, parent=endings.mark_of(above))
        if archived and node.kind == ORG:
            raise Invalid.field("archived", "The organization cannot be archived; an operator can suspend it.")
        node.name = node.name if name is None else name or node.slug
        node.archived = node.archived if archived is None else archived
        node.save()
        if _state(node) != before:
            audit.record_change(caller, "node.change", node.address, before, _state(node))
        if node.archived != before["archived"]:
            _note(node, endings.Kind.STOPPED, stopped=node.archived)
        if moves:
            node_moved.send(Node, caller=caller)
        return node


def check_move(node: Node, parent: Node) -> None:
    if parent.is_descendant_of(node, include_self=True):
        raise Invalid.field("parent", "A node cannot move under itself, or under one that is below it.")
    below = node.get_descendants(include_self=True).filter(tenant=node.tenant_id)
    check_place(parent.address, parent.level + 1 + below.aggregate(deepest=Max("level"))["deepest"] - node.level)


def check_place(parent: str, deepest_level: int) -> None:
    if kind_of(parent) == WORKSPACE:
        raise Invalid.field("parent", "A workspace has no children. Name a team or the organization.")
    if deepest_level > MAX_DEPTH:
        raise Invalid.field("parent", f"The tree may be at most {MAX_DEPTH} levels deep.")


def place_nodes(caller: Caller, placed: Mapping[str, tuple[str, str]], **detail: Any) -> dict[str, Node]:
    """Adds, moves and renames many nodes at once, given the parent and name of each, parents first. It is a step of an
    action that has checked the caller and the places, and that sends `node_moved`. Returns the whole tree."""
    by_id = {node.pk: node for node in Node.objects.filter(tenant=caller.tenant_id)}
    for node in by_id.values():
        node.parent = by_id.get(node.parent_id or 0)
    tree = {node.address: node for node in by_id.values()}
    earlier = {address: _state(tree[address]) for address in placed if address in tree}
    for address, (parent, name) in placed.items():
        node = tree.get(address) or Node(tenant_id=caller.tenant_id, kind=kind_of(address), slug=slug_of(address))
        if node.parent is not tree[parent]:
            tree.pop(address, None)  # it becomes the last child
        node.parent, node.name, node.tree_id = tree[parent], name, caller.tenant_id
        tree[address] = node
    _save_tree(list(tree.values()), placed)
    for address, (parent, _) in placed.items():
        node, before = tree[address], earlier.get(address)
        audit.record_change(caller, "node.change" if before else "node.create", address, before, _state(node), **detail)
        if before and before["parent"] != parent:
            _note(node, endings.Kind.NODE_MOVED, parent=endings.mark_of(tree[parent]))
    return tree


def delete_node(caller: Caller, address: str, confirm: str = "") -> None:
    with changing(caller, "node.delete", leads=True):
        node = _node(caller, address)
        _require_not_own_team(caller, node)
        if node.kind == ORG:
            raise Conflict("The organization cannot be deleted; an operator can delete the tenant.")
        if not node.is_leaf_node():
            raise Conflict(f"{address} has children. Move or delete them first.")
        _erase_contents(caller, node, confirm == node.slug)
        for grant in _grants_of(node):
            remove_grant(caller, grant)
        _record_deletion(caller, node)
        node.delete()


def remove_nodes(caller: Caller, tree: Mapping[str, Node], doomed: Collection[str], confirmed: Collection[str]) -> None:
    """Deletes many of the tree that `place_nodes` gave, children first. Their grants and other children have gone."""
    if not doomed:
        return
    for address in doomed:
        _erase_contents(caller, tree[address], address in confirmed)
    for address in doomed:
        _record_deletion(caller, tree[address])
    _save_tree([node for address, node in tree.items() if address not in doomed])
    Node.objects.filter(tenant=caller.tenant_id, pk__in=[tree[address].pk for address in doomed]).delete()


def _erase_contents(caller: Caller, node: Node, confirmed: bool) -> None:
    # Waits for a first commit to the node's namespace, and makes later ones wait.
    lock_nodes(caller.tenant_id, node.pk)
    node_deleting.send(Node, caller=caller, node=node, confirmed=confirmed)


def _record_deletion(caller: Caller, node: Node) -> None:
    home_deleting.send(Node, caller=caller, node=node)
    audit.record_change(caller, "node.delete", node.address, _state(node), None)
    _note(node, endings.Kind.NODE_DELETED)


def _note(node: Node, kind: endings.Kind, **facts: Any) -> None:
    endings.note(node.tenant_id, kind, endings.mark_of(node), **facts)


def _nodes(caller: Caller) -> QuerySet[Node]:
    return overseen_nodes(caller).select_related("parent")


def _require_not_own_team(caller: Caller, node: Node) -> None:
    if caller.is_lead and node.pk == caller.home_id:
        raise Forbidden("a lead may not move, archive or delete its own team", namespaces=[node.address])


def _node(caller: Caller, address: str) -> Node:
    nodes = _nodes(caller).filter(kind=kind_of(address), slug=slug_of(address))
    return first_or(nodes, NotFound(no_such(caller, "node"), namespaces=[address]))


def _grants_of(node: Node) -> QuerySet[Grant]:
    return Grant.objects.filter(Q(node=node) | Q(target=node), tenant=node.tenant_id)


def _state(node: Node) -> dict[str, Any]:
    parent = node.parent.address if node.parent else None
    return {"id": node.pk, "address": node.address, "name": node.name, "parent": parent, "archived": node.archived}


def _save_tree(nodes: Sequence[Node], changed: Collection[str] = ()) -> None:
    """Numbers a whole tree in one pass. django-mptt renumbers it for each node, which is quadratic in a large change.

    `nodes` are all of a tenant's, the root first and siblings in order, each with its `parent` among them. Saves those
    that are new or `changed`, by address, and those whose numbers change.
    """
    children = defaultdict(list)
    for node in nodes[1:]:
        children[str(node.parent)].append(node)
    numbers, levels = count(1), defaultdict(list)

    def number(node: Node, level: int) -> None:
        left = next(numbers)
        for child in children[node.address]:
            number(child, level + 1)
        place = left, next(numbers), level
        if node.address in changed or place != (node.lft, node.rght, node.level):
            node.lft, node.rght, node.level = place
            levels[level].append(node)

    number(nodes[0], 0)
    for level in sorted(levels):  # a new parent gets its id before its children need it
        Node.objects.bulk_create(
            levels[level],
            batch_size=2000,
            update_conflicts=True,
            unique_fields=["tenant", "kind", "slug"],
            update_fields=["name", "parent", "lft", "rght", "level"],
        )
