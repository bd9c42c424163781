"""People and their roles. A tenant's admin never names, creates or changes an account: people accept invitations."""

import secrets
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.contrib.auth.models import Group, User
from django.db import IntegrityError, transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from orgtree.core import audit
from orgtree.core.addresses import ORG, is_slug
from orgtree.core.callers import Actor, Caller, administrator
from orgtree.core.errors import Conflict, Forbidden, NotFound
from orgtree.core.guards import changing, inspecting
from orgtree.core.keys import keyed_digest
from orgtree.core.models import Node, Role, Tenant
from orgtree.people.models import Invitation, Membership, PersonRole

INVITATION_LIFE = timedelta(days=7)
SELF_NAMED = "joined by invitation"  # a group with no rights


def actor_of(person: User) -> Actor:
    return Actor("person", str(person.pk), person.username)


def operator(person: User) -> Actor:
    if not person.is_superuser:
        raise Forbidden("needs an operator")
    return actor_of(person)


def tenants_of(person: User) -> QuerySet[Any]:
    """Those that the person may know of, each with its `name` and the person's `role`."""
    tenants = Tenant.objects.filter(deleted_at=None).annotate(
        name=Subquery(Node.objects.filter(tenant=OuterRef("pk"), kind=ORG).order_by().values("name")),
        role=Subquery(Membership.objects.filter(tenant=OuterRef("pk"), person=person).values("role")),
    )
    if not person.is_superuser:
        tenants = tenants.filter(pk__in=Membership.objects.filter(person=person).values("tenant"))
    return tenants.order_by("slug")


def enter(person: User, slug: str) -> tuple[Any, Caller]:
    """A tenant of `tenants_of`, and the person as a caller in it. Someone else's tenant looks like none at all."""
    tenant = tenants_of(person).filter(slug=slug).first() if is_slug(slug) else None
    if tenant is None:
        raise NotFound("no role in such a tenant")
    controls = person.is_superuser or tenant.role == PersonRole.ADMIN
    caller = administrator(tenant, actor_of(person), Role.CONTROL if controls else Role.AUDITOR)
    if tenant.suspended and not person.is_superuser:
        denial = Forbidden("the tenant is suspended")
        audit.record_denial(caller, "authenticate", denial)
        raise denial
    return tenant, caller


def list_people(caller: Caller) -> tuple[list[Membership], list[Invitation]]:
    with inspecting(caller, "person.list"):
        return list(_members(caller).order_by("person__username")), list(_open().filter(tenant=caller.tenant_id))


def read_member(caller: Caller, membership_id: UUID) -> Membership:
    with inspecting(caller, "person.read"):
        return _member(caller, membership_id)


def give_role(caller: Caller, person: User, role: str) -> None:
    """For commands, which may name any account. One that is not saved yet is created."""
    with changing(caller, "person.add"):
        _give_role(caller, person, role)


def change_role(caller: Caller, membership_id: UUID, role: str) -> None:
    with changing(caller, "person.change"):
        _give_role(caller, _other_member(caller, membership_id).person, role)


def remove_person(caller: Caller, membership_id: UUID) -> bool:
    """Says whether the account went too."""
    with changing(caller, "person.remove"):
        return remove_member(caller, _other_member(caller, membership_id))


def remove_member(caller: Caller, member: Membership) -> bool:
    """A step of an action that has already checked the caller. An account goes with its last role."""
    person = User.objects.select_for_update().get(pk=member.person_id)
    audit.record_change(caller, "person.remove", caller.root, _state(member), None)
    _withdraw_invitations_by(caller, person)
    member.delete()
    if was_last := not person.is_superuser and not Membership.objects.filter(person=person).exists():
        person.delete()
    return was_last


def invite(caller: Caller, name: str, role: str) -> str:
    """The invitation's secret, which is not kept."""
    with changing(caller, "person.invite"):
        secret = secrets.token_urlsafe(24)
        invitation = Invitation.objects.create(
            tenant_id=caller.tenant_id,
            name=name,
            role=role,
            digest=_digest(secret),
            invited_by_id=caller.actor.id,
            expires_at=timezone.now() + INVITATION_LIFE,
        )
        audit.record_change(caller, "person.invite", caller.root, None, _offer(invitation))
        return secret


def find_invitation(caller: Caller, invitation_id: UUID) -> Invitation:
    with inspecting(caller, "person.read"):
        invitation = Invitation.objects.filter(tenant=caller.tenant_id, id=invitation_id).first()
        if invitation is None:
            raise NotFound("no such invitation in this tenant")
        return invitation


def withdraw_invitation(caller: Caller, invitation_id: UUID) -> None:
    with changing(caller, "person.uninvite"):
        _withdraw(caller, find_invitation(caller, invitation_id))


def read_invitation(secret: str) -> Invitation:
    """The secret is the credential, so this look-up comes before any tenant is known."""
    invitation = _open().filter(digest=_digest(secret)).select_related("tenant").first()
    if invitation is None:
        raise NotFound("no such invitation")
    if invitation.tenant.suspended:
        raise Conflict("The tenant is suspended. The link will work again if it is resumed before the link expires.")
    return invitation


def accept_invitation(secret: str, person: User) -> Tenant:
    """`person` has signed in, or is a new account that is not saved yet."""
    invitation = read_invitation(secret)
    if person.is_superuser:
        raise Conflict("You are an operator, with full control of every tenant, and need no invitation. It is unspent.")
    inviter = administrator(invitation.tenant, actor_of(invitation.invited_by))
    with changing(inviter, "person.add"):
        if Membership.objects.filter(tenant=invitation.tenant, person=person.pk).exists():
            raise Conflict("You have a role in this tenant already. Pass the link on to the person it is meant for.")
        if not Invitation.objects.filter(tenant=invitation.tenant, id=invitation.id).delete()[0]:
            raise NotFound("the invitation was used or withdrawn")
        is_new = person.pk is None
        _give_role(inviter, person, invitation.role, invitation=invitation.id)
        if is_new:
            person.groups.add(Group.objects.get_or_create(name=SELF_NAMED)[0])
    return invitation.tenant


def is_self_named(person: User) -> bool:
    """Any admin can invite themselves under any free name, so such a name does not say whose the account is."""
    return person.groups.filter(name=SELF_NAMED).exists()


def _give_role(caller: Caller, person: User, role: str, **cause: Any) -> None:
    if person.pk is None:
        try:
            with transaction.atomic():
                person.save()
        except IntegrityError:
            raise Conflict.field("username", "Choose another name.") from None
    member = _members(caller).filter(person=person).first()
    if member is None:
        member = Membership.objects.create(tenant_id=caller.tenant_id, person=person, role=role)
        audit.record_change(caller, "person.add", caller.root, None, _state(member) | cause)
    elif member.role != role:
        before = _state(member)
        member.role = role
        member.save(update_fields=["role"])
        audit.record_change(caller, "person.change", caller.root, before, _state(member))
        _withdraw_invitations_by(caller, person)


def _withdraw_invitations_by(caller: Caller, person: User) -> None:
    """Or an admin who was removed could come back through a link of their own."""
    for invitation in Invitation.objects.filter(tenant=caller.tenant_id, invited_by=person):
        _withdraw(caller, invitation)


def _withdraw(caller: Caller, invitation: Invitation) -> None:
    audit.record_change(caller, "person.uninvite", caller.root, _offer(invitation), None)
    invitation.delete()


def _open() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now()).select_related("invited_by").order_by("id")


def _members(caller: Caller) -> QuerySet[Membership]:
    return Membership.objects.filter(tenant=caller.tenant_id).select_related("person")


def _member(caller: Caller, membership_id: UUID) -> Membership:
    member = _members(caller).filter(id=membership_id).first()
    if member is None:
        raise NotFound("no such person in this tenant")
    return member


def _other_member(caller: Caller, membership_id: UUID) -> Membership:
    member = _member(caller, membership_id)
    if actor_of(member.person) == caller.actor:
        raise Conflict("You cannot change your own role. Ask another admin or an operator.")
    return member


def _digest(secret: str) -> str:
    return keyed_digest("invitation", secret.encode())


def _state(member: Membership) -> dict[str, Any]:
    return {"person_id": member.person_id, "name": member.person.username, "role": member.role}


def _offer(invitation: Invitation) -> dict[str, Any]:
    return {"id": invitation.id, "name": invitation.name, "role": invitation.role}
