"""What a person's role is made of, and the caller that it makes of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from django.contrib.auth.models import User

from orgtree.acting.guards import named_node
from orgtree.addresses import TEAM, WORKSPACE
from orgtree.callers import Actor, Caller, administrator
from orgtree.errors import Forbidden, Invalid
from orgtree.models import Membership, Node, PersonRole, Role, Tenant
from orgtree.tokens.snapshot import PersonSummary
from orgtree.tree.lookup import Tree

MAX_WORKSPACES = 200  # of one member


def actor_of(person: User) -> Actor:
    return Actor("person", str(person.pk), person.username)


def is_operator(caller: Caller) -> bool:
    """Whoever can run commands on the server is one."""
    kind = caller.actor.kind
    return kind == "command" or (
        kind == "person" and User.objects.filter(pk=caller.actor.id, is_superuser=True).exists()
    )


def require_operator(caller: Caller) -> None:
    if not is_operator(caller):
        raise Forbidden("needs an operator")


def known_as(person: User, member: Membership | None) -> str:
    """The user whose memories are this person's own."""
    return (member and member.user) or default_user(person.pk)


def default_user(person_id: int) -> str:
    return f"person:{person_id}"


def with_article(role: str) -> str:
    return f"{'an' if role[0] in 'aeiou' else 'a'} {role}"


def node_ids_for(caller: Caller, role: str, addresses: Sequence[str]) -> list[int]:
    """Checks that these are the nodes that such a role takes."""
    if len(addresses) > MAX_WORKSPACES:
        raise Invalid.field("nodes", f"Name at most {MAX_WORKSPACES}.")
    nodes = [named_node(caller, address) for address in dict.fromkeys(addresses)]
    kinds = [node.kind for node in nodes]
    if role == PersonRole.LEAD and kinds != [TEAM]:
        raise Invalid.field("nodes", "Name the one team that the lead runs.")
    if role == PersonRole.MEMBER and set(kinds) - {WORKSPACE}:
        raise Invalid.field("nodes", "Name the workspaces that the member may connect, and no other node.")
    if role in (PersonRole.ADMIN, PersonRole.AUDITOR) and nodes:
        raise Invalid.field("nodes", f"The role {role} covers the whole tenant. Name no node.")
    return sorted(node.pk for node in nodes)


def addresses_of(tenant_id: int, node_ids: Iterable[int]) -> dict[int, str]:
    """Of those that still exist."""
    return {node.pk: node.address for node in Node.objects.filter(tenant=tenant_id, pk__in=node_ids)}


def summarize_people(tenant_id: int) -> list[PersonSummary]:
    members = list(Membership.objects.filter(tenant=tenant_id).select_related("person"))
    teams = {member.pk: member.node_ids[0] for member in members if member.role == PersonRole.LEAD}
    addresses = addresses_of(tenant_id, teams.values())
    return [
        PersonSummary(it.person.username, it.role, addresses.get(teams.get(it.pk, 0), ""), known_as(it.person, it))
        for it in members
    ]


def caller_of(tenant: Tenant, person: User, member: Any) -> Caller:
    """`member` has the person's `role`, `node_ids` and `user`. An operator needs none."""
    actor = actor_of(person)
    if person.is_superuser or member.role == PersonRole.ADMIN:
        return administrator(tenant, actor)
    caller = administrator(tenant, actor, Role(member.role))
    if member.role == PersonRole.MEMBER:
        return replace(caller, user=known_as(person, member))
    if member.role == PersonRole.AUDITOR:
        return caller
    team = Node.objects.filter(tenant=tenant, pk__in=member.node_ids).first()
    tree = Tree(caller)
    if team is None or not tree.is_live(team.address):
        raise Forbidden("the lead's team is archived")
    subtree = frozenset(tree.subtree(team.address))
    return replace(caller, home_id=team.pk, lineage=tree.lineage(team.address), subtree=subtree)
