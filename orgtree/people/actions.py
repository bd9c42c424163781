"""People and their roles. A tenant's admin never names, creates or changes an account: people accept invitations."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.contrib.auth.models import Group, User
from django.db import IntegrityError, transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.dispatch import Signal
from django.utils import timezone

from orgtree.acting import audit, endings
from orgtree.acting.guards import changing, first_or, inspecting
from orgtree.addresses import ORG, is_slug
from orgtree.callers import Actor, Caller, administrator
from orgtree.digests import keyed_digest
from orgtree.errors import Conflict, Forbidden, Invalid, NotFound
from orgtree.models import Invitation, Membership, Node, PersonRole, Tenant
from orgtree.people.connections import end_lost_connections
from orgtree.people.roles import actor_of, addresses_of, caller_of, default_user, known_as, node_ids_for
from orgtree.retired_keys import possible_digests

INVITATION_LIFE = timedelta(days=7)
SELF_NAMED = "joined by invitation"  # a group with no rights

# Sent with `caller`, `old` and `new`, when what is stored under a person's user is to follow them to another name.
user_renamed = Signal()


def operator(person: User) -> Actor:
    if not person.is_superuser:
        raise Forbidden("needs an operator")
    return actor_of(person)


def tenants_of(person: User) -> QuerySet[Any]:
    """Those that the person may know of, each with its `name` and the person's `role`, `node_ids` and `user`."""
    member = Membership.objects.filter(tenant=OuterRef("pk"), person=person)
    tenants = Tenant.objects.filter(deleted_at=None).annotate(
        name=Subquery(Node.objects.filter(tenant=OuterRef("pk"), kind=ORG).order_by().values("name")),
        **{name: Subquery(member.values(name)) for name in ("role", "node_ids", "user")},
    )
    if not person.is_superuser:
        tenants = tenants.filter(pk__in=Membership.objects.filter(person=person).values("tenant"))
    return tenants.order_by("slug")


def enter(person: User, slug: str) -> tuple[Any, Caller]:
    """A tenant of `tenants_of`, and the person as a caller in it. Someone else's tenant looks like none at all."""
    named = tenants_of(person).filter(slug=slug) if is_slug(slug) else Tenant.objects.none()
    tenant = first_or(named, NotFound("no role in such a tenant"))
    try:
        return tenant, replace(_admit(person, tenant), rebuild=partial(_admit_again, person.pk, tenant.pk))
    except Forbidden as denial:
        audit.record_denial(administrator(tenant, actor_of(person)), "authenticate", denial)
        raise


def _admit(person: User, tenant: Any) -> Caller:
    if tenant.suspended and not person.is_superuser:
        raise Forbidden("the tenant is suspended")
    return caller_of(tenant, person, tenant)


def _admit_again(person_id: int, tenant_id: int) -> Caller:
    ended = Forbidden("the role ended during the request")
    person = first_or(User.objects.filter(pk=person_id, is_active=True), ended)
    return _admit(person, first_or(tenants_of(person).filter(pk=tenant_id), ended))


def list_people(caller: Caller) -> tuple[list[Membership], list[Invitation]]:
    with inspecting(caller, "person.list"):
        return list(_members(caller).order_by("person__username")), list(_open().filter(tenant=caller.tenant_id))


def read_member(caller: Caller, membership_id: UUID) -> Membership:
    with inspecting(caller, "person.read"):
        return _member(caller, membership_id)


def give_role(
    caller: Caller, person: User, role: str, nodes: Sequence[str] = (), user: str = "", follow: bool = True
) -> None:
    """For commands, which may name any account. One that is not saved yet is created."""
    with changing(caller, "person.add"):
        set_role(caller, person, role, node_ids_for(caller, role, nodes), user or None, follow=follow)


def change_role(
    caller: Caller, membership_id: UUID, role: str, nodes: Sequence[str] = (), user: str = "", follow: bool = True
) -> None:
    with changing(caller, "person.change"):
        member, node_ids = _other_member(caller, membership_id), node_ids_for(caller, role, nodes)
        # Saying only who they are to agents must not cut a role loose from its group.
        same_rights = role == member.role and node_ids == sorted(addresses_of(caller.tenant_id, member.node_ids))
        set_role(caller, member.person, role, node_ids, user, by_group=member.by_group and same_rights, follow=follow)


def remove_person(caller: Caller, membership_id: UUID) -> bool:
    """Says whether the account went too."""
    with changing(caller, "person.remove"):
        return remove_member(caller, _other_member(caller, membership_id))


def remove_member(caller: Caller, member: Membership) -> bool:
    """A step of an action that has already checked the caller. An account goes with its last role."""
    person = User.objects.select_for_update().get(pk=member.person_id)
    audit.record_change(caller, "person.remove", caller.root, _state(member), None)
    _withdraw_invitations_by(caller, person)
    endings.note(caller.tenant_id, endings.Kind.ACCESS_ENDED, member.id)
    member.delete()
    end_lost_connections(caller, person)
    if was_last := not person.is_superuser and not Membership.objects.filter(person=person).exists():
        person.delete()
    return was_last


def end_with_team(caller: Caller, node: Node, **kwargs: Any) -> None:
    """Receives `home_deleting`. A lead's role goes with the team, as a token goes with its home."""
    leading = {"tenant": caller.tenant_id, "role": PersonRole.LEAD, "node_ids": [node.pk]}
    if caller.is_lead and any(table.objects.filter(**leading).exists() for table in (Invitation, Membership)):
        raise Conflict(
            f"Someone leads {node.address}, or is invited to. Only an admin can delete it, or end that role."
        )
    for invitation in Invitation.objects.filter(**leading):
        _withdraw(caller, invitation)
    for member in Membership.objects.filter(**leading).order_by("person"):
        remove_member(caller, member)


def invite(caller: Caller, name: str, role: str, nodes: Sequence[str] = (), user: str = "") -> str:
    """The invitation's secret, which is not kept."""
    with changing(caller, "person.invite"):
        require_free_user(caller, user)
        secret = secrets.token_urlsafe(24)
        invitation = Invitation.objects.create(
            tenant_id=caller.tenant_id,
            name=name,
            role=role,
            node_ids=node_ids_for(caller, role, nodes),
            user=user,
            digest=keyed_digest("invitation", secret.encode()),
            invited_by_id=caller.actor.id,
            expires_at=timezone.now() + INVITATION_LIFE,
        )
        audit.record_change(caller, "person.invite", caller.root, None, _offer(invitation))
        return secret


def find_invitation(caller: Caller, invitation_id: UUID) -> Invitation:
    with inspecting(caller, "person.read"):
        invitations = Invitation.objects.filter(tenant=caller.tenant_id, id=invitation_id)
        return first_or(invitations, NotFound("no such invitation in this tenant"))


def withdraw_invitation(caller: Caller, invitation_id: UUID) -> None:
    with changing(caller, "person.uninvite"):
        _withdraw(caller, find_invitation(caller, invitation_id))


def read_invitation(secret: str) -> Invitation:
    """The secret is the credential, so this look-up comes before any tenant is known."""
    digests = possible_digests("invitation", secret.encode())
    invitation = first_or(_open().filter(digest__in=digests).select_related("tenant"), NotFound("no such invitation"))
    _require_not_suspended(invitation.tenant)
    return invitation


def _require_not_suspended(tenant: Tenant) -> None:
    if tenant.suspended:
        raise Conflict("The tenant is suspended. The link will work again if it is resumed before the link expires.")


def accept_invitation(secret: str, person: User, replacing: bool = False) -> Tenant:
    """`person` has signed in, or is a new account that is not saved yet. With `replacing`, a role that they have gives
    way, unless they made the invitation themselves."""
    invitation = read_invitation(secret)
    if person.is_superuser:
        raise Conflict("You are an operator, with full control of every tenant, and need no invitation. It is unspent.")
    inviter = administrator(invitation.tenant, actor_of(invitation.invited_by))
    with changing(inviter, "person.add"):
        _require_not_suspended(Tenant.objects.get(pk=inviter.tenant_id))  # again, now that nobody else can change it
        has_role = Membership.objects.filter(tenant=invitation.tenant, person=person.pk).exists()
        if has_role and not (replacing and invitation.invited_by != person):
            raise Conflict("You have a role in this tenant already. Pass the link on to the person it is meant for.")
        if not Invitation.objects.filter(tenant=invitation.tenant, id=invitation.id).delete()[0]:
            raise NotFound("the invitation was used or withdrawn")
        endings.note(inviter.tenant_id, endings.Kind.ACCESS_ENDED, invitation.id)
        is_new = person.pk is None
        user = invitation.user or None
        set_role(
            inviter, person, invitation.role, invitation.node_ids, user, follow=not is_new, invitation=invitation.id
        )
        if is_new:
            person.groups.add(Group.objects.get_or_create(name=SELF_NAMED)[0])
    return invitation.tenant


def is_self_named(person: User) -> bool:
    """Any admin can invite themselves under any free name, so such a name does not say whose the account is."""
    return person.groups.filter(name=SELF_NAMED).exists()


def set_role(
    caller: Caller,
    person: User,
    role: str,
    node_ids: list[int],
    user: str | None = None,
    by_group: bool = False,
    follow: bool = False,
    **cause: Any,
) -> None:
    """A step of an action that has already checked the caller. With no `user`, the person keeps theirs. With
    `follow`, their memories follow them to the new one."""
    if person.pk is None:
        try:
            with transaction.atomic():
                person.save()
        except IntegrityError:
            raise Conflict.field("username", "Choose another name.") from None
    existing = _members(caller).filter(person=person).first()
    before = _state(existing) if existing else None
    member = existing or Membership(tenant_id=caller.tenant_id, person=person)
    if existing and existing.role != role:
        _withdraw_invitations_by(caller, person)
    if existing and existing.loses_by(role, node_ids):
        endings.note(caller.tenant_id, endings.Kind.ACCESS_NARROWED, member.id)
    old, new = known_as(person, existing), user or default_user(person.pk)
    if user is not None and new != old:
        require_free_user(caller, new, person)
        if follow := follow and not shares_user(caller, person, old):
            user_renamed.send(Membership, caller=caller, old=old, new=new)
        if existing and existing.user:
            endings.note(caller.tenant_id, endings.Kind.ACCESS_NARROWED, member.id, only_user=True, followed=follow)
    member.role, member.node_ids, member.by_group = role, node_ids, by_group
    member.user = member.user if user is None else user
    member.save()
    if (after := _state(member)) != before:
        audit.record_change(caller, "person.change" if before else "person.add", caller.root, before, after | cause)
        end_lost_connections(caller, person)


def require_free_user(caller: Caller, user: str, person: User | None = None) -> None:
    """Two people who were known by one name could read and erase each other's memories."""
    if not user or (person and user == default_user(person.pk)):
        return
    if re.fullmatch("person:[0-9]+", user):
        raise Invalid.field("user", "A name of this form belongs to the account with that number. Choose another.")
    if shares_user(caller, person, user):
        raise Invalid.field("user", "Another person in this tenant is known to agents by that name already.")
    if _open().filter(tenant=caller.tenant_id, user=user).exists():
        raise Invalid.field("user", "An open invitation holds that name. Withdraw it, or choose another name.")


def shares_user(caller: Caller, person: User | None, user: str) -> bool:
    """Earlier releases let people share a name. Its memories then stay when one of them leaves it."""
    others = _members(caller).exclude(person=person) if person else _members(caller)
    return any(known_as(other.person, other) == user for other in others.filter(user__in=["", user]))


def _withdraw_invitations_by(caller: Caller, person: User) -> None:
    """Or an admin who was removed could come back through a link of their own."""
    for invitation in Invitation.objects.filter(tenant=caller.tenant_id, invited_by=person):
        _withdraw(caller, invitation)


def _withdraw(caller: Caller, invitation: Invitation) -> None:
    audit.record_change(caller, "person.uninvite", caller.root, _offer(invitation), None)
    endings.note(caller.tenant_id, endings.Kind.ACCESS_ENDED, invitation.id)
    invitation.delete()


def _open() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expires_at__gt=timezone.now()).select_related("invited_by").order_by("id")


def _members(caller: Caller) -> QuerySet[Membership]:
    return Membership.objects.filter(tenant=caller.tenant_id).select_related("person")


def _member(caller: Caller, membership_id: UUID) -> Membership:
    return first_or(_members(caller).filter(id=membership_id), NotFound("no such person in this tenant"))


def _other_member(caller: Caller, membership_id: UUID) -> Membership:
    member = _member(caller, membership_id)
    if actor_of(member.person) == caller.actor:
        raise Conflict("You cannot change your own role. Ask another admin or an operator.")
    return member


def _state(member: Membership) -> dict[str, Any]:
    return {"person_id": member.person_id, "name": member.person.username} | _rights(member)


def _offer(invitation: Invitation) -> dict[str, Any]:
    return {"id": invitation.id, "name": invitation.name} | _rights(invitation)


def _rights(row: Membership | Invitation) -> dict[str, Any]:
    rights: dict[str, Any] = {"role": row.role}
    if row.node_ids:
        rights["nodes"] = sorted(addresses_of(row.tenant_id, row.node_ids).values())
    if row.user:
        rights["user"] = audit.user_digest(row.tenant_id, row.user)
    return rights
