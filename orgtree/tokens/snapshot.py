"""A whole tenant's tree, grants and tokens in memory, to ask the policy about many callers in a few queries."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.contrib.postgres.functions import TransactionNow
from django.db.models import Q

from orgtree.core.callers import Actor, Caller
from orgtree.core.models import Role
from orgtree.tokens.models import Token
from orgtree.tree.lookup import NodeSummary, all_nodes
from orgtree.tree.models import Access, Grant

_SETTINGS = ("user", "project", "inherit", "cross_scope")


class AccessSnapshot:
    def __init__(self, overseer: Caller) -> None:
        self._overseer = overseer
        self.nodes = {node.id: node for node in all_nodes(overseer.tenant_id)}
        self._lineages: dict[int | None, list[NodeSummary]] = {}
        for node in self.nodes.values():
            self._lineages[node.id] = [*self.lineage(node.parent), node]
        self._grants: dict[int, dict[str, str]] = defaultdict(dict)
        grants = Grant.objects.filter(tenant=overseer.tenant_id).values_list("node", "namespace", "access")
        for node_id, namespace, access in grants:
            self._grants[node_id][namespace] = access

    def lineage(self, node_id: int | None) -> list[NodeSummary]:
        """From the organization down to the node."""
        return self._lineages.get(node_id, [])

    def grantees(self, home_id: int, namespace: str) -> list[str]:
        return [node.address for node in self.lineage(home_id) if namespace in self._grants.get(node.id, ())]

    def caller_at(self, lineage: list[NodeSummary], actor: Actor, role: str = Role.AGENT, **settings: Any) -> Caller:
        grants: dict[str, str] = {}
        for node in lineage if role == Role.AGENT else ():
            for namespace, access in self._grants.get(node.id, {}).items():
                if grants.get(namespace) != Access.WRITE:
                    grants[namespace] = access
        tenant, addresses = self._overseer, tuple(node.address for node in lineage)
        return Caller(tenant.tenant_id, tenant.organization, actor, role, lineage[-1].id, addresses, grants, **settings)

    def live_tokens(self) -> Iterator[Caller]:
        """Each token that is neither revoked, expired nor under an archived node, as it would call."""
        live = Q(expires_at=None) | Q(expires_at__gt=TransactionNow())
        tokens = Token.objects.filter(live, tenant=self._overseer.tenant_id, revoked_at=None).order_by("name")
        for token in tokens.values_list("id", "name", "home_id", "role", *_SETTINGS, named=True):
            lineage = self.lineage(token.home_id)
            if lineage and not any(node.archived for node in lineage):
                settings = {name: getattr(token, name) for name in _SETTINGS}
                yield self.caller_at(lineage, Actor("token", str(token.id), token.name), token.role, **settings)
