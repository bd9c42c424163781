"""A whole tenant's tree, grants and tokens in memory, to ask the policy about many callers in a few queries."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any, NamedTuple, Self

from django.contrib.postgres.functions import TransactionNow
from django.db.models import Q

from orgtree.callers import Actor, Caller
from orgtree.models import Access, Grant, Role, Token
from orgtree.tree.lookup import NodeSummary, all_nodes


class TokenSummary(NamedTuple):
    """Of one that is neither revoked nor expired."""

    id: Any
    name: str
    home_id: int
    role: str
    user: str
    project: str
    inherit: bool
    cross_scope: bool
    read_only: bool = False


class PersonSummary(NamedTuple):
    name: str
    role: str  # a person's
    team: str  # a lead's
    user: str


class AccessSnapshot:
    def __init__(
        self,
        overseer: Caller,
        nodes: Iterable[NodeSummary],
        grants: Iterable[tuple[int, str, str]],
        tokens: Iterable[TokenSummary],
    ) -> None:
        """A grant is a node's id, a namespace and an access."""
        self._overseer, self._tokens = overseer, tokens
        self.nodes = {node.id: node for node in nodes}
        self._grants: dict[int, dict[str, str]] = defaultdict(dict)
        for node_id, namespace, access in grants:
            self._grants[node_id][namespace] = access

    @classmethod
    def now(cls, overseer: Caller) -> Self:
        live = Q(expires_at=None) | Q(expires_at__gt=TransactionNow())
        tokens = Token.objects.filter(live, tenant=overseer.tenant_id, revoked_at=None).order_by("name")
        grants = Grant.objects.filter(tenant=overseer.tenant_id).values_list("node", "namespace", "access")
        summaries = [TokenSummary(*row) for row in tokens.values_list(*TokenSummary._fields)]
        return cls(overseer, all_nodes(overseer.tenant_id), grants, summaries)

    def with_node(self, node_id: int, **changes: Any) -> Self:
        """As it would be if the node had another `parent`, or were `archived` or not."""
        changed = copy(self)
        changed.nodes = self.nodes | {node_id: self.nodes[node_id]._replace(**changes)}
        return changed

    def with_grant(self, node_id: int, namespace: str, access: str | None) -> Self:
        """As it would be with this grant, or without it."""
        grants = {name: had for name, had in self._grants.get(node_id, {}).items() if name != namespace}
        changed = copy(self)
        changed._grants = self._grants | {node_id: grants | ({namespace: access} if access else {})}
        return changed

    def lineage(self, node_id: int | None) -> list[NodeSummary]:
        """From the organization down to the node."""
        node = self.nodes.get(node_id or 0)
        return [*self.lineage(node.parent), node] if node else []

    def grantees(self, home_id: int, namespace: str) -> list[str]:
        return [node.address for node in self.lineage(home_id) if namespace in self._grants.get(node.id, ())]

    def caller_at(self, lineage: list[NodeSummary], actor: Actor, role: str = Role.AGENT, **settings: Any) -> Caller:
        grants: dict[str, str] = {}
        for node in lineage if role == Role.AGENT else ():
            for namespace, access in self._grants.get(node.id, {}).items():
                if grants.get(namespace) != Access.WRITE:
                    grants[namespace] = access
        if role == Role.LEAD:
            below = (node for node in self.nodes.values() if lineage[-1] in self.lineage(node.id))
            settings["subtree"] = frozenset(node.address for node in below)
        tenant, addresses = self._overseer, tuple(node.address for node in lineage)
        return Caller(tenant.tenant_id, tenant.organization, actor, role, lineage[-1].id, addresses, grants, **settings)

    def live_tokens(self) -> Iterator[Caller]:
        """Each token that is neither revoked, expired nor under an archived node, as it would call. A lead learns
        only of those in its subtree."""
        for token in self._tokens:
            settings = token._asdict()
            actor = Actor("token", str(settings.pop("id")), settings.pop("name"))
            lineage = self.lineage(settings.pop("home_id"))
            if _is_live(lineage) and self._overseer.oversees(lineage[-1].address):
                yield self.caller_at(lineage, actor, **settings)

    def lead_tokens(self) -> list[tuple[str, str]]:
        """Names and teams, archived ones too."""
        leads = (token for token in self._tokens if token.role == Role.LEAD and token.home_id in self.nodes)
        return [(token.name, self.nodes[token.home_id].address) for token in leads]

    def person_as_caller(self, person: PersonSummary) -> Caller | None:
        """None for a lead whose team is archived."""
        home = person.team or self._overseer.root
        lineage = self.lineage(next((node.id for node in self.nodes.values() if node.address == home), None))
        role = person.role if person.role in Role.values else Role.CONTROL
        user = person.user if role == Role.MEMBER else ""
        return self.caller_at(lineage, Actor("person", "", person.name), role, user=user) if _is_live(lineage) else None


def _is_live(lineage: list[NodeSummary]) -> bool:
    return bool(lineage) and not any(node.archived for node in lineage)
