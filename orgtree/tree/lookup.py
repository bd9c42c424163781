"""Reading one tenant's tree."""

from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from orgtree.acting.guards import nodes_at
from orgtree.callers import Caller
from orgtree.models import Node

MAX_DEPTH = 32  # levels below the organization


class NodeSummary(NamedTuple):
    id: int
    address: str
    name: str
    parent: int | None
    archived: bool


def all_nodes(tenant_id: int) -> list[NodeSummary]:
    """Every node, parents first."""
    rows = Node.objects.filter(tenant=tenant_id).values_list("id", "kind", "slug", "name", "parent", "archived")
    return [NodeSummary(pk, f"{kind}:{slug}", name, up, archived) for pk, kind, slug, name, up, archived in rows]


class Tree:
    """What the policy asks of the tree. Each answer is one statement, since a move renumbers nodes between two."""

    def __init__(self, caller: Caller) -> None:
        self._caller, self.root = caller, caller.root
        self._live = dict.fromkeys(caller.lineage, True)

    def lineage(self, address: str) -> tuple[str, ...]:
        """Addresses from the organization down to this node; none if there is no such node."""
        own = self._caller.lineage
        if address in own:
            return own[: own.index(address) + 1]
        return _addresses(self._relatives(address, "lft__lte", "rght__gte"))

    def shared_lineage(self, addresses: Iterable[str]) -> list[str]:
        """What is at or above every one of these. A custom namespace has only itself."""
        first, *others = (self.lineage(address) or (address,) for address in addresses)
        return [address for address in first if all(address in lineage for lineage in others)]

    def subtree(self, address: str) -> tuple[str, ...]:
        return _addresses(self._relatives(address, "lft__gte", "rght__lte"))

    def nearest_below(self, address: str, limit: int) -> tuple[str, ...]:
        """The first of its subtree, level by level and then by age."""
        return _addresses(self._relatives(address, "lft__gt", "rght__lt").order_by("level", "id")[:limit])

    def is_live(self, address: str) -> bool:
        """The node exists, and neither it nor a team above it is archived."""
        if address not in self._live:
            archived = list(self._relatives(address, "lft__lte", "rght__gte").values_list("archived", flat=True))
            self._live[address] = bool(archived) and not any(archived)
        return self._live[address]

    def archived(self) -> frozenset[str]:
        """The nodes that are archived, or below a team that is."""
        nodes = Node.objects.filter(tenant=self._caller.tenant_id)
        above = nodes.filter(archived=True, lft__lte=OuterRef("lft"), rght__gte=OuterRef("rght"))
        return frozenset(_addresses(nodes.filter(Exists(above))))

    def _relatives(self, address: str, left: str, right: str) -> QuerySet[Node]:
        node = nodes_at(self._caller.tenant_id, address).order_by()
        bounds = {left: Subquery(node.values("lft")), right: Subquery(node.values("rght"))}
        return Node.objects.filter(tenant=self._caller.tenant_id, **bounds)


def _addresses(nodes: QuerySet[Node]) -> tuple[str, ...]:
    return tuple(f"{kind}:{slug}" for kind, slug in nodes.values_list("kind", "slug"))
