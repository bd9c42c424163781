"""Lists of tokens, as pages show them."""

from uuid import UUID

from django.db.models import Q

from orgtree.core.callers import Caller
from orgtree.core.guards import inspecting
from orgtree.core.models import Node
from orgtree.tokens.models import Token

PAGE = 50


def tokens_at(caller: Caller, home: Node) -> list[Token]:
    """Those that are not revoked."""
    with inspecting(caller, "token.list"):
        tokens = Token.objects.filter(tenant=caller.tenant_id, home=home, revoked_at=None)
        return list(tokens.select_related("home").order_by("id"))


def every_token(caller: Caller) -> list[Token]:
    """Revoked and expired ones too."""
    with inspecting(caller, "token.list"):
        return list(Token.objects.filter(tenant=caller.tenant_id).select_related("home"))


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
