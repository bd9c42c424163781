"""Clients that people connect. Each is an agent token, pinned to its person, that lasts as long as their right."""

from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import QuerySet

from orgtree.acting import audit
from orgtree.acting.guards import first_or, lock_tenant
from orgtree.addresses import TEAM, WORKSPACE
from orgtree.callers import Caller
from orgtree.errors import Forbidden, Invalid, NotFound
from orgtree.models import Membership, Node, PersonRole, Role, Token
from orgtree.people.roles import known_as
from orgtree.tokens.actions import add_token, end_token
from orgtree.tree.lookup import Tree

CLIENT_NAME_SHOWN = 30


def workspaces_to_connect(caller: Caller) -> list[Node]:
    """For a person's caller, like the others that take no person."""
    with audit.acting(caller, "node.list"):
        archived, person = Tree(caller).archived(), _person(caller)
        workspaces = _workspaces(caller.tenant_id, person, _membership(caller.tenant_id, person))
        return [node for node in workspaces.select_related("parent") if node.address not in archived]


def team_of(workspace: Node) -> str:
    """The slug of the one that a client there could share with, if any."""
    return workspace.parent.slug if workspace.parent and workspace.parent.kind == TEAM else ""


def connect(caller: Caller, workspace: str, client_name: str, read_only: bool, shares: bool = False) -> Token:
    with audit.acting(caller, "token.create"):
        lock_tenant(caller)
        home = next((node for node in workspaces_to_connect(caller) if node.address == workspace), None)
        if home is None:
            raise Forbidden("the person may connect no such workspace", namespaces=[workspace])
        if shares and not team_of(home):
            raise Invalid.field("access", "That workspace is in no team, so there is nobody to share with.")
        person = _person(caller)
        token = Token(tenant_id=caller.tenant_id, role=Role.AGENT, home=home, read_only=read_only, shares=shares)
        token.person_id, token.user = person.pk, known_as(person, _membership(caller.tenant_id, person))
        token.name = f"{client_name[:CLIENT_NAME_SHOWN]} for {person.username} ({token.id.hex[-6:]})"
        add_token(caller, token)  # nobody learns the secret
        return token


def own_connections(caller: Caller) -> list[Token]:
    with audit.acting(caller, "token.list"):
        return list(_connections(caller).filter(person_id=_person(caller).pk).order_by("id"))


def own_connection(caller: Caller, token_id: UUID) -> Token:
    with audit.acting(caller, "token.read"):
        tokens = _connections(caller).filter(person_id=_person(caller).pk, id=token_id)
        return first_or(tokens, NotFound("the person connected no such client", token=token_id))


def disconnect(caller: Caller, token_id: UUID) -> None:
    with audit.acting(caller, "token.revoke"):
        end_token(caller, own_connection(caller, token_id))


def disconnect_all(caller: Caller, person: User) -> None:
    """For the system's caller."""
    with audit.acting(caller, "token.revoke"):
        for token in _connections(caller).filter(person_id=person.pk):
            end_token(caller, token)


def end_lost_connections(caller: Caller, person: User | None = None, **kwargs: Any) -> None:
    """After a change to this person's role, or to the tree. Also receives `node_moved`."""
    leads = Membership.objects.filter(tenant=caller.tenant_id, role=PersonRole.LEAD).values("person")
    for each in [person] if person else User.objects.filter(pk__in=leads):
        for token in lost_connections(caller, each, _membership(caller.tenant_id, each)):
            end_token(caller, token)


def lost_connections(caller: Caller, person: User, member: Membership | None) -> QuerySet[Token]:
    """Those that the person cannot keep with this role, which need not be saved."""
    kept = {"home__in": _workspaces(caller.tenant_id, person, member).values("pk"), "user": known_as(person, member)}
    return _connections(caller).filter(person_id=person.pk).exclude(**kept)


def _workspaces(tenant_id: int, person: User, member: Membership | None) -> QuerySet[Node]:
    workspaces = Node.objects.filter(tenant=tenant_id, kind=WORKSPACE).order_by("slug")
    if person.is_superuser or (member and member.role == PersonRole.ADMIN):
        return workspaces
    if member and member.role == PersonRole.MEMBER:
        return workspaces.filter(pk__in=member.node_ids)
    team = member and Node.objects.filter(tenant=tenant_id, pk__in=member.node_ids).first()
    return workspaces.filter(lft__range=(team.lft, team.rght)) if team else workspaces.none()


def _connections(caller: Caller) -> QuerySet[Token]:
    return Token.objects.filter(tenant=caller.tenant_id, revoked_at=None).select_related("home")


def _membership(tenant_id: int, person: User) -> Membership | None:
    return Membership.objects.filter(tenant=tenant_id, person=person).first()


def _person(caller: Caller) -> User:
    person = User.objects.filter(pk=caller.actor.id).first() if caller.actor.kind == "person" else None
    if person is None:
        raise Forbidden("needs a person")
    return person
