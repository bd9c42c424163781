"""Roles that follow the provider's groups. They never touch a role that was given by hand."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet

from orgtree.acting import audit, endings
from orgtree.acting.guards import changing, inspecting
from orgtree.callers import SYSTEM, Caller, administrator
from orgtree.errors import Conflict, Forbidden, NotFound
from orgtree.models import GroupMapping, Identity, Membership, Node, PersonRole, Tenant
from orgtree.people.actions import remove_member, set_role
from orgtree.people.connections import lost_connections
from orgtree.people.roles import actor_of, addresses_of, is_operator, node_ids_for, require_operator

STRONGEST_FIRST = [PersonRole.ADMIN, PersonRole.AUDITOR, PersonRole.LEAD, PersonRole.MEMBER]


class Mapped(NamedTuple):
    """A mapping as it stands: with those of its nodes that still exist."""

    id: UUID
    group: str
    role: str
    nodes: dict[int, str]
    is_void: bool  # it named nodes, and they are all deleted


class Outlook(NamedTuple):
    """What other mappings would do to one person."""

    name: str
    before: list[Mapped]
    after: list[Mapped]
    lost_clients: list[str]


def list_mappings(caller: Caller) -> list[Mapped]:
    with inspecting(caller, "group.list"):
        return _as_they_stand(caller, _mappings(caller).order_by("group"))


def read_mapping(caller: Caller, mapping_id: UUID) -> Mapped:
    with inspecting(caller, "group.list"):
        for mapping in _as_they_stand(caller, _mappings(caller).filter(id=mapping_id)):
            return mapping
        raise NotFound("no such mapping in this tenant")


def mappable_groups(caller: Caller) -> list[str]:
    with inspecting(caller, "group.list"):
        return Tenant.objects.get(pk=caller.tenant_id).mappable_groups


def allow_groups(caller: Caller, names: Iterable[str]) -> None:
    """Replaces the groups that the tenant may map, and unmaps any other. A mapping draws a group's people into the
    tenant, and one provider serves all tenants, so only an operator can say which groups are this one's."""
    with changing(caller, "group.allow"):
        require_operator(caller)
        set_mappable(caller, names)


def set_mappable(caller: Caller, names: Iterable[str]) -> None:
    """A step of an action that has already checked the caller."""
    before, after = mappable_groups(caller), sorted(set(names))
    if after != before:
        Tenant.objects.filter(pk=caller.tenant_id).update(mappable_groups=after)
        audit.record_change(caller, "group.allow", caller.root, {"groups": before}, {"groups": after})
    if taken := set(before) - set(after):
        for mapping in _mappings(caller).filter(group__in=taken).order_by("group"):
            unmap_group(caller, mapping.id)
        endings.note(caller.tenant_id, endings.Kind.ACCESS_NARROWED)


def draft_mapping(caller: Caller, group: str, role: str, nodes: list[str]) -> Mapped:
    """What `map_group` would store."""
    with inspecting(caller, "group.map"):
        _require_mappable(caller, group)
        row = _mappings(caller).filter(group=group).first() or GroupMapping(group=group)
        row.role, row.node_ids = role, node_ids_for(caller, role, nodes)
        return _as_they_stand(caller, [row])[0]


def foresee(caller: Caller, ending: Collection[str], draft: Mapped | None = None) -> list[Outlook]:
    """For those who have a role here by a group, if these groups' mappings ended and the draft were stored."""
    with inspecting(caller, "group.list"):
        now, outlooks = _as_they_stand(caller, _mappings(caller)), []
        then = [mapping for mapping in now if mapping.group not in ending] + ([draft] if draft else [])
        users = dict(Membership.objects.filter(tenant=caller.tenant_id).values_list("person", "user"))
        for identity in _identities(caller, by_group=True).filter(groups__overlap=list(ending)):
            person, before, after = identity.person, _strongest(now, identity), _strongest(then, identity)
            member = after and Membership(role=after[0].role, node_ids=_node_ids(after), user=users.get(person.pk, ""))
            lost = lost_connections(caller, person, member or None)
            outlooks.append(Outlook(person.username, before, after, [token.name for token in lost]))
        return outlooks


def _require_mappable(caller: Caller, group: str) -> None:
    is_allowed = group in mappable_groups(caller) or _mappings(caller).filter(group=group).exists()
    if not (is_allowed or is_operator(caller)):
        raise Forbidden("an operator has not allowed this tenant to map that group")


def map_group(caller: Caller, group: str, role: str, nodes: list[str]) -> None:
    """A new mapping reaches people when they next sign in. One that replaces another changes their roles at once."""
    with changing(caller, "group.map"):
        rights: dict[str, Any] = {"role": role, "node_ids": node_ids_for(caller, role, nodes)}
        before = _state(caller, group)
        _require_mappable(caller, group)
        if is_operator(caller):
            allow_groups(caller, [*mappable_groups(caller), group])
        if (old := _mappings(caller).filter(group=group).first()) and old.loses_by(**rights):
            endings.note(caller.tenant_id, endings.Kind.ACCESS_NARROWED, old.id)
        GroupMapping.objects.update_or_create(rights, tenant_id=caller.tenant_id, group=group)
        if (after := _state(caller, group)) != before:
            audit.record_change(caller, "group.map", caller.root, before, after)
        if before:
            _follow_mappings(caller, group)


def unmap_group(caller: Caller, mapping_id: UUID) -> None:
    with changing(caller, "group.unmap"):
        group = read_mapping(caller, mapping_id).group
        audit.record_change(caller, "group.unmap", caller.root, _state(caller, group), None)
        _mappings(caller).filter(id=mapping_id).delete()
        endings.note(caller.tenant_id, endings.Kind.ACCESS_ENDED, mapping_id)
        _follow_mappings(caller, group)


def follow_groups(identity: Identity) -> None:
    """At a sign-in. The groups are the credential, so their look-up comes before any tenant is known."""
    offering = Q(pk__in=GroupMapping.objects.filter(group__in=identity.groups).values("tenant"))
    holding = Q(pk__in=Membership.objects.filter(person=identity.person, by_group=True).values("tenant"))
    # Roles are given before any is ended, since an account goes with its last one.
    for ending in (False, True):
        for tenant in Tenant.objects.filter(holding if ending else offering):
            caller = administrator(tenant, SYSTEM)
            with suppress(Forbidden), changing(caller, "person.change"):  # refused if it was deleted meanwhile
                giving = _giving(caller, identity)
                if bool(giving) != ending:
                    _apply(caller, identity, giving)


def has_lapsed(identity: Identity, tenant: Tenant) -> bool:
    """Whether the person holds a role there that their groups no longer give."""
    by_group = Membership.objects.filter(tenant=tenant, person=identity.person, by_group=True)
    return by_group.exists() and not _giving(administrator(tenant, SYSTEM), identity)


def follow_deletion(caller: Caller, node: Node, **kwargs: Any) -> None:
    """Receives `home_deleting`. The team's leads fall back on what their other groups give."""
    if not caller.is_lead:  # who is refused such a deletion
        for identity in _identities(caller, role=PersonRole.LEAD, node_ids=[node.pk]):
            _apply(caller, identity, _giving(caller, identity, without=node.pk))


def _follow_mappings(caller: Caller, group: str) -> None:
    """By the groups that each person had at their latest sign-in."""
    for identity in _identities(caller, by_group=True).filter(groups__contains=[group]):
        giving = _giving(caller, identity)
        if actor_of(identity.person) == caller.actor and not (giving and giving[0].role == PersonRole.ADMIN):
            raise Conflict("This group makes you an admin, and you cannot change your own role. Ask another admin.")
        _apply(caller, identity, giving)


def _identities(caller: Caller, **membership: Any) -> QuerySet[Identity]:
    """Of those who have such a role in the tenant."""
    members = Membership.objects.filter(tenant=caller.tenant_id, **membership)
    return Identity.objects.filter(person__in=members.values("person")).select_related("person").order_by("person")


def _giving(caller: Caller, identity: Identity, without: int = 0) -> list[Mapped]:
    theirs = _as_they_stand(caller, _mappings(caller).filter(group__in=identity.groups))
    return _strongest([mapping for mapping in theirs if without not in mapping.nodes], identity)


def _strongest(mappings: list[Mapped], identity: Identity) -> list[Mapped]:
    """The mappings that make up the person's role."""
    theirs = sorted((mapping for mapping in mappings if mapping.group in identity.groups), key=lambda it: it.id)
    for role in STRONGEST_FIRST:
        if giving := [mapping for mapping in theirs if mapping.role == role and not mapping.is_void]:
            return giving[:1] if role == PersonRole.LEAD else giving  # a lead has one team
    return []


def _apply(caller: Caller, identity: Identity, giving: list[Mapped]) -> None:
    member = Membership.objects.filter(tenant=caller.tenant_id, person=identity.person).first()
    if member and not member.by_group:
        return
    if giving:
        groups = [mapping.group for mapping in giving]
        set_role(caller, identity.person, giving[0].role, _node_ids(giving), by_group=True, groups=groups)
    elif member:
        remove_member(caller, member)


def _node_ids(giving: list[Mapped]) -> list[int]:
    return sorted({node_id for mapping in giving for node_id in mapping.nodes})


def _mappings(caller: Caller) -> QuerySet[GroupMapping]:
    return GroupMapping.objects.filter(tenant=caller.tenant_id)


def _as_they_stand(caller: Caller, rows: Iterable[GroupMapping]) -> list[Mapped]:
    rows, standing = list(rows), []
    addresses = addresses_of(caller.tenant_id, {node_id for row in rows for node_id in row.node_ids})
    for row in rows:
        nodes = {node_id: addresses[node_id] for node_id in row.node_ids if node_id in addresses}
        standing.append(Mapped(row.id, row.group, row.role, nodes, is_void=bool(row.node_ids) and not nodes))
    return standing


def _state(caller: Caller, group: str) -> dict[str, Any] | None:
    for mapping in _as_they_stand(caller, _mappings(caller).filter(group=group)):
        return {"id": mapping.id, "name": group, "role": mapping.role, "nodes": sorted(mapping.nodes.values())}
    return None
