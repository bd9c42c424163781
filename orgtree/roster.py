"""A whole tenant's tree, grants and tokens in memory, to ask the policy about many callers in a few queries."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import Q
from django.utils import timezone

from orgtree.callers import Actor, Caller
from orgtree.models import Access, Grant, Node, Role, Token


class Entry(NamedTuple):
    id: int
    address: str
    name: str
    parent: int | None
    archived: bool


def entries(tenant_id: int) -> list[Entry]:
    """Every node, parents first."""
    rows = Node.objects.filter(tenant=tenant_id).values_list("id", "kind", "slug", "name", "parent", "archived")
    return [Entry(pk, f"{kind}:{slug}", name, parent, archived) for pk, kind, slug, name, parent, archived in rows]


class Roster:
    def __init__(self, overseer: Caller) -> None:
        self._overseer = overseer
        self.nodes = {entry.id: entry for entry in entries(overseer.tenant_id)}
        self._grants: dict[int, dict[str, str]] = defaultdict(dict)
        grants = Grant.objects.filter(tenant=overseer.tenant_id).values_list("node", "namespace", "access")
        for node_id, namespace, access in grants:
            self._grants[node_id][namespace] = access

    def lineage(self, node_id: int | None) -> list[Entry]:
        """From the organization down to the node."""
        if node_id not in self.nodes:
            return []
        return [*self.lineage(self.nodes[node_id].parent), self.nodes[node_id]]

    def grantees(self, home_id: int, namespace: str) -> list[str]:
        return [node.address for node in self.lineage(home_id) if namespace in self._grants.get(node.id, ())]

    def caller_at(self, lineage: list[Entry], actor: Actor, role: str = Role.AGENT, **settings: Any) -> Caller:
        grants: dict[str, str] = {}
        for node in lineage if role == Role.AGENT else ():
            for namespace, access in self._grants.get(node.id, {}).items():
                if grants.get(namespace) != Access.WRITE:
                    grants[namespace] = access
        tenant, addresses = self._overseer, tuple(node.address for node in lineage)
        return Caller(tenant.tenant_id, tenant.organization, actor, role, lineage[-1].id, addresses, grants, **settings)

    def live_tokens(self) -> Iterator[Caller]:
        """Each token that is neither revoked, expired nor under an archived node, as it would call."""
        unexpired = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
        tokens = Token.objects.filter(unexpired, tenant=self._overseer.tenant_id, revoked_at=None).order_by("name")
        for row in tokens.values("id", "name", "home", "role", "user", "project", "inherit", "cross_scope"):
            settings: dict[str, Any] = dict(row)
            lineage = self.lineage(row["home"])
            if lineage and not any(node.archived for node in lineage):
                del settings["id"], settings["name"], settings["home"]
                yield self.caller_at(lineage, Actor("token", str(row["id"]), row["name"]), **settings)
