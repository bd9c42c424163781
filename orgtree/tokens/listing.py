"""Lists of tokens, as pages show them."""

import re
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Concat

from orgtree.acting.guards import first_or, inspecting, no_such, overseen_nodes
from orgtree.addresses import TEAM
from orgtree.callers import Caller
from orgtree.errors import NotFound
from orgtree.models import Node, Token
from orgtree.retired_keys import possible_digests
from orgtree.tokens.actions import overseen_tokens

PAGE = 50
SECRET = re.compile(r"sgm_[A-Za-z0-9_-]{32,100}")


def describe_token(caller: Caller, token_id: UUID) -> Token:
    with inspecting(caller, "token.read", leads=True):
        return first_or(_with_stops(caller).filter(id=token_id), NotFound(no_such(caller, "token"), token=token_id))


def token_with_secret(caller: Caller, secret: str) -> tuple[Token | None, bool]:
    """And whether that is its present secret, rather than the one before a rotation with a grace period."""
    with inspecting(caller, "token.list", leads=True):
        digests = possible_digests("token", secret.encode())
        token = overseen_tokens(caller).filter(Q(digest__in=digests) | Q(old_digest__in=digests)).first()
        return token, token is not None and token.digest in digests


def tokens_at(caller: Caller, home: Node, revoked_too: bool = False) -> list[Token]:
    with inspecting(caller, "token.list", leads=True):
        tokens = _with_stops(caller).filter(home=home).order_by("id")
        return list(tokens if revoked_too else tokens.filter(revoked_at=None))


def every_token(caller: Caller) -> list[Token]:
    """Revoked and expired ones too."""
    with inspecting(caller, "token.list", leads=True):
        return list(overseen_tokens(caller))


def find_tokens(
    caller: Caller, search: str = "", revoked: bool = False, cursor: UUID | None = None
) -> tuple[list[Token], UUID | None]:
    """Newest first, and the next page's cursor."""
    with inspecting(caller, "token.list", leads=True):
        tokens = _with_stops(caller).filter(revoked_at__isnull=not revoked)
        if search:
            tokens = tokens.filter(Q(name__icontains=search) | Exists(_homes_like(caller, search)))
        page = list((tokens.filter(id__lt=cursor) if cursor else tokens).order_by("-id")[: PAGE + 1])
        return page[:PAGE], page[PAGE - 1].id if len(page) > PAGE else None


def token_names(caller: Caller) -> list[tuple[UUID, str, str]]:
    """The id, name and home of each token that is not revoked."""
    with inspecting(caller, "token.list", leads=True):
        tokens = overseen_tokens(caller).filter(revoked_at=None).order_by("name")
        rows = tokens.values_list("id", "name", "home__kind", "home__slug")
        return [(token_id, name, f"{kind}:{slug}") for token_id, name, kind, slug in rows]


def _homes_like(caller: Caller, search: str) -> QuerySet[Node]:
    """A token's home or a team above it, by its address or display name."""
    nodes = overseen_nodes(caller).annotate(full=Concat("kind", Value(":"), "slug", output_field=TextField()))
    named = Q(full__icontains=search) if ":" in search else Q(slug__icontains=search)
    above = Q(kind=TEAM, lft__lt=OuterRef("home__lft"), rght__gt=OuterRef("home__rght"))
    return nodes.filter(named | Q(name__icontains=search), Q(pk=OuterRef("home")) | above)


def _with_stops(caller: Caller) -> QuerySet[Token]:
    """Each has `stopped_because`: why it is refused even if it is neither revoked nor expired, or None."""
    archived = Node.objects.filter(
        tenant=caller.tenant_id, archived=True, lft__lte=OuterRef("home__lft"), rght__gte=OuterRef("home__rght")
    ).annotate(why=Concat("kind", Value(":"), "slug", Value(" is archived"), output_field=TextField()))
    has_account = Exists(User.objects.filter(pk=OuterRef("person_id"), is_active=True))
    why = Case(
        When(tenant__suspended=True, then=Value("the tenant is suspended")),
        When(Q(person_id__isnull=False) & ~has_account, then=Value("the account that connected it has ended")),
        default=Subquery(archived.order_by("lft").values("why")[:1]),
        output_field=TextField(),
    )
    return overseen_tokens(caller).annotate(stopped_because=why)
