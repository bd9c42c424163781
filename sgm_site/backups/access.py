"""Ending again what let someone in. What was only narrowed ends too, and is named for a person to give again."""

from datetime import datetime

from django.contrib.auth.models import User

from orgtree.acting.endings import Outcome
from orgtree.acting.guards import changing
from orgtree.callers import Actor, Caller
from orgtree.models import Ending, Grant, GroupMapping, Invitation, Membership, PersonRole, Token
from orgtree.people import actions as people
from orgtree.sign_in import codes, events, groups, second_factor
from orgtree.tokens.actions import replace_digest, revoke_token
from orgtree.tree.grants import delete_grant

_GIVE_AGAIN = "left a member of no workspace, because the role had changed. Give it again as it should be."


def end(caller: Caller, ending: Ending) -> Outcome:
    return Outcome(bool(_end(caller, ending)))


def narrow(caller: Caller, ending: Ending) -> Outcome:
    with changing(caller, "person.change"):
        if not ending.subject:  # the tenant itself
            mapped = GroupMapping.objects.filter(tenant=caller.tenant_id).values_list("group", flat=True)
            groups.set_mappable(caller, mapped)
            return Outcome(True, "it may map only the groups that it has mapped, because that list had been cut.")
        if member := Membership.objects.filter(tenant=caller.tenant_id, id=ending.subject).first():
            return _narrow_person(caller, member, **ending.facts)
        if mapping := GroupMapping.objects.filter(tenant=caller.tenant_id, id=ending.subject).first():
            groups.map_group(caller, mapping.group, PersonRole.MEMBER, [])  # with no role, its accounts would go
            return Outcome(True, f"the group {mapping.group}: {_GIVE_AGAIN}")
    ended = _end(caller, ending)
    return Outcome(bool(ended), ended and f"{ended}, because it had changed. Give it again as it should be.")


def rotate(caller: Caller, ending: Ending) -> Outcome:
    facts = ending.facts
    with changing(caller, "token.rotate"):
        token = Token.objects.filter(tenant=caller.tenant_id, id=ending.subject, revoked_at=None).first()
        if token is None or token.digest == facts["digest"]:
            return Outcome(False)
        old_until = facts["old_until"] and datetime.fromisoformat(facts["old_until"])
        replace_digest(caller, token, facts["digest"], facts["old_digest"], old_until)
        return Outcome(True)


def end_credential(actor: Actor, ending: Ending) -> Outcome:
    """The ledger does not hold the new one. Recovery codes go in any case, since each could stand in for it."""
    person = User.objects.filter(pk=ending.subject, date_joined=ending.tenant_created_at).first()
    if person is None:
        return Outcome(False)
    name, which = person.username, ending.facts["which"]
    codes.unspent(person).delete()
    events.record(person, "account.recover", actor, step=f"ended the {which}")
    if which == "recovery codes":
        return Outcome(True, f"{name}: their recovery codes had changed, so they must make new ones.")
    if which == "second factor" and second_factor.is_on(person):
        second_factor.turn_off(person, actor)
    person.set_unusable_password()  # without its second factor, it would open the account by itself
    person.save(update_fields=["password"])
    way_in = f"Give them a recovery link, or run `sgm changepassword {name}`."
    return Outcome(True, f"{name}: cannot sign in, because their {which} had changed. {way_in}")


def _end(caller: Caller, ending: Ending) -> str:
    """Says what it did."""
    which = {"tenant": caller.tenant_id, "id": ending.subject}
    if token := Token.objects.filter(**which, revoked_at=None).first():
        revoke_token(caller, token.id)
        return f"the token {token.name} of {token.home.address} ({token.id}) is revoked"
    if grant := Grant.objects.filter(**which).first():
        delete_grant(caller, grant.id)
        return f"the grant to {grant.node.address} on {grant.namespace} is withdrawn"
    if mapping := GroupMapping.objects.filter(**which).first():
        groups.unmap_group(caller, mapping.id)
        return "a group is unmapped"
    if member := Membership.objects.filter(**which).first():
        people.remove_person(caller, member.id)
        return "a person is removed"
    if invitation := Invitation.objects.filter(**which).first():
        people.withdraw_invitation(caller, invitation.id)
        return "an invitation is withdrawn"
    return ""


def _narrow_person(caller: Caller, member: Membership, only_user: bool = False, followed: bool = False) -> Outcome:
    name = member.person.username
    if only_user:
        people.set_role(caller, member.person, member.role, member.node_ids, "", member.by_group, follow=followed)
        return Outcome(True, f"{name}: the user that agents know them as had changed. Say again which it is.")
    people.set_role(caller, member.person, PersonRole.MEMBER, [], by_group=member.by_group)
    return Outcome(True, f"{name}: {_GIVE_AGAIN}")
