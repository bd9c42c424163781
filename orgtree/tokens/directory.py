"""Reads of the control plane that pages need: whole, or narrowed to one node."""

from typing import NamedTuple
from uuid import UUID

from django.db.models import Q

from orgtree.core.callers import Caller
from orgtree.core.guards import inspecting
from orgtree.models import Grant, Node, Token
from orgtree.tokens.snapshot import Entry, entries
from orgtree.tree.nodes import read_node

PAGE = 50


class Holdings(NamedTuple):
    """A node, and what would go with it."""

    node: Node
    ancestors: list[Node]
    children: int
    tokens: list[Token]
    grants: list[Grant]  # to it and on it


def read_tree(caller: Caller) -> list[Entry]:
    with inspecting(caller, "node.list"):
        return entries(caller.tenant_id)


def read_holdings(caller: Caller, address: str) -> Holdings:
    with inspecting(caller, "node.read"):
        node, tenant = read_node(caller, address), caller.tenant_id
        return Holdings(
            node,
            list(node.get_ancestors().filter(tenant=tenant)),
            Node.objects.filter(tenant=tenant, parent=node).count(),
            list(Token.objects.filter(tenant=tenant, home=node, revoked_at=None).select_related("home").order_by("id")),
            list(Grant.objects.filter(Q(node=node) | Q(target=node), tenant=tenant).select_related("node")),
        )


def find_tokens(
    caller: Caller, search: str = "", revoked: bool = False, cursor: UUID | None = None
) -> tuple[list[Token], UUID | None]:
    """Newest first, and the next page's cursor."""
    with inspecting(caller, "token.list"):
        tokens = Token.objects.filter(tenant=caller.tenant_id, revoked_at__isnull=not revoked).select_related("home")
        if search:
            tokens = tokens.filter(Q(name__icontains=search) | Q(home__slug__icontains=search.rpartition(":")[2]))
        page = list((tokens.filter(id__lt=cursor) if cursor else tokens).order_by("-id")[: PAGE + 1])
        return page[:PAGE], page[PAGE - 1].id if len(page) > PAGE else None


def token_names(caller: Caller) -> list[tuple[UUID, str, str]]:
    """The id, name and home of each token that is not revoked."""
    with inspecting(caller, "token.list"):
        tokens = Token.objects.filter(tenant=caller.tenant_id, revoked_at=None).order_by("name")
        rows = tokens.values_list("id", "name", "home__kind", "home__slug")
        return [(token_id, name, f"{kind}:{slug}") for token_id, name, kind, slug in rows]
