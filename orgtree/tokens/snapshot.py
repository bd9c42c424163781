"""A whole tenant's tree, grants and tokens in memory, to ask the policy about many callers in a few queries."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from orgtree.core.callers import Actor, Caller
from orgtree.core.models import Role
from orgtree.storage.sql import fetch
from orgtree.tree.lookup import NodeSummary, all_nodes
from orgtree.tree.models import Access, Grant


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
        for token_id, name, home_id, role, user, project, inherit, cross_scope in fetch(
            """SELECT id::text, name, home_id, role, "user", project, inherit, cross_scope FROM orgtree_token
               WHERE tenant_id = %(tenant)s AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())
               ORDER BY name""",
            tenant=self._overseer.tenant_id,
        ):
            lineage = self.lineage(home_id)
            if lineage and not any(node.archived for node in lineage):
                actor = Actor("token", token_id, name)
                yield self.caller_at(
                    lineage, actor, role, user=user, project=project, inherit=inherit, cross_scope=cross_scope
                )
