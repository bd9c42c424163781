"""People's roles, invitations, and the roles of a provider's groups."""

from typing import NamedTuple

from orgtree.core.callers import Caller
from orgtree.core.endings import Kind, Outcome, Replayer, marked_node
from orgtree.core.guards import changing
from orgtree.core.models import Ending
from orgtree.people import actions
from orgtree.people.models import Invitation, Membership, PersonRole, RoleRow
from orgtree.people.roles import addresses_of
from orgtree.sign_in import groups
from orgtree.sign_in.models import GroupMapping


class _Rights(NamedTuple):
    role: str
    node_ids: list[int]


_LEAST = _Rights(PersonRole.MEMBER, [])
_GIVE_AGAIN = "left a member of no workspace, because the role had changed. Give the new one again."


def _remove(caller: Caller, ending: Ending) -> Outcome:
    if member := _member(caller, ending):
        actions.remove_person(caller, member.id)
    return Outcome(member is not None)


def _narrow_role(caller: Caller, ending: Ending) -> Outcome:
    with changing(caller, "person.change"):
        member = _member(caller, ending)
        if member is None or (rights := _narrowed(member, ending)) is None:
            return Outcome(False)
        actions.set_role(caller, member.person, *rights, by_group=member.by_group)
        return Outcome(True, f"{member.person.username}: {_GIVE_AGAIN}" if rights is _LEAST else "")


def _forget_user(caller: Caller, ending: Ending) -> Outcome:
    with changing(caller, "person.change"):
        member = _member(caller, ending)
        if member is None or not member.user:
            return Outcome(False)
        actions.set_role(caller, member.person, member.role, member.node_ids, "", member.by_group)
        return Outcome(True, f"{member.person.username}: their user had changed, so say again which it is.")


def _end_invitation(caller: Caller, ending: Ending) -> Outcome:
    if invitation := Invitation.objects.filter(tenant=caller.tenant_id, id=ending.subject).first():
        actions.withdraw_invitation(caller, invitation.id)
    return Outcome(invitation is not None)


def _unmap(caller: Caller, ending: Ending) -> Outcome:
    if mapping := _mapping(caller, ending):
        groups.unmap_group(caller, mapping.id)
    return Outcome(mapping is not None)


def _narrow_mapping(caller: Caller, ending: Ending) -> Outcome:
    mapping = _mapping(caller, ending)
    if mapping is None or (rights := _narrowed(mapping, ending)) is None:
        return Outcome(False)
    groups.map_group(caller, mapping.group, rights.role, list(addresses_of(caller.tenant_id, rights.node_ids).values()))
    return Outcome(True, f"the group {mapping.group}: {_GIVE_AGAIN}" if rights is _LEAST else "")


def _narrowed(row: RoleRow, ending: Ending) -> _Rights | None:
    """No more than either the row or the ending gives. None if the row can stay."""
    nodes = (marked_node(row.tenant_id, mark) for mark in ending.facts["nodes"])
    old, new = _Rights(row.role, row.node_ids), _Rights(ending.facts["role"], sorted(it.pk for it in nodes if it))
    if new.role == PersonRole.ADMIN or new == old:
        return None
    if old.role == PersonRole.MEMBER:
        if new.role != old.role:
            return _LEAST if old.node_ids else None
        both = [node_id for node_id in old.node_ids if node_id in new.node_ids]
        return _Rights(old.role, both) if both != old.node_ids else None
    return new if old.role == PersonRole.ADMIN and (new.role != PersonRole.LEAD or new.node_ids) else _LEAST


def _member(caller: Caller, ending: Ending) -> Membership | None:
    return Membership.objects.filter(tenant=caller.tenant_id, id=ending.subject).first()


def _mapping(caller: Caller, ending: Ending) -> GroupMapping | None:
    return GroupMapping.objects.filter(tenant=caller.tenant_id, id=ending.subject).first()


REPLAYERS: dict[Kind, Replayer] = {
    Kind.PERSON_REMOVED: _remove,
    Kind.PERSON_ROLE: _narrow_role,
    Kind.PERSON_USER: _forget_user,
    Kind.INVITATION_ENDED: _end_invitation,
    Kind.GROUP_UNMAPPED: _unmap,
    Kind.GROUP_ROLE: _narrow_mapping,
}
