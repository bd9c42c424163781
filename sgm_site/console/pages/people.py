from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import reverse

from memories.actions.access import pinned_to
from memories.actions.counts import count_under
from orgtree.addresses import WORKSPACE
from orgtree.api import fields as api
from orgtree.callers import Caller
from orgtree.models import Membership, PersonRole
from orgtree.people import actions as people
from orgtree.people.connections import lost_connections
from orgtree.people.roles import addresses_of, default_user, known_as, node_ids_for, with_article
from orgtree.tree.nodes import read_tree
from sgm_site.console.effects import Effect, gain, loss
from sgm_site.console.forms import Checked, Form, Picker, optional_text
from sgm_site.console.names import addresses, quoted, teams
from sgm_site.console.page import FormPage, Page, Preview
from sgm_site.console.site import public_url


class People(Page):
    template, title, section = "console/people.html", "People", "people"

    def context(self) -> dict[str, Any]:
        members, invitations = people.list_people(self.caller)
        known = {node.id: node.address for node in read_tree(self.caller)}
        return {
            name: [(row, [known[node_id] for node_id in row.node_ids if node_id in known]) for row in rows]
            for name, rows in (("members", members), ("invitations", invitations))
        }


class RoleForm(Form):
    role = forms.ChoiceField(
        choices={
            PersonRole.MEMBER.value: "Member: connects MCP clients; in the console, sees only their own memories",
            PersonRole.LEAD.value: "Lead: runs one team and all below it",
            PersonRole.AUDITOR.value: "Auditor: sees everything in this tenant, changes nothing",
            PersonRole.ADMIN.value: "Admin: runs the tree, tokens, grants, memories and people",
        },
        initial=PersonRole.AUDITOR.value,
        widget=forms.RadioSelect,
    )
    team = Checked(api.Address(), required=False, widget=Picker(teams))
    workspaces = forms.MultipleChoiceField(
        required=False, label="Workspaces that they may connect", widget=forms.CheckboxSelectMultiple
    )

    @staticmethod
    def filled_with(role: str, nodes: list[str]) -> dict[str, Any]:
        return (
            {"role": role, "team": nodes[0]}
            if role == PersonRole.LEAD and nodes
            else {"role": role, "workspaces": nodes}
        )

    def offer_choices(self, caller: Caller) -> None:
        super().offer_choices(caller)
        workspaces: Any = self.fields["workspaces"]
        workspaces.choices = [(address, address) for address in addresses(caller, [WORKSPACE])]

    def clean(self) -> None:
        """Leaves `nodes`: what the chosen role takes. The page hides the other field."""
        given = self.cleaned_data
        team, workspaces, role = given.pop("team", ""), given.pop("workspaces", []), given.get("role")
        if role == PersonRole.LEAD and not team and "team" not in self.errors:
            self.add_error("team", "Choose the team that they lead.")
        given["nodes"] = [team] if role == PersonRole.LEAD else workspaces if role == PersonRole.MEMBER else []


class PersonForm(RoleForm):
    user = optional_text(
        label="Known to agents as",
        help_text="Optional. The memories stored under this user become theirs to see, export and erase.",
    )


class InvitationForm(PersonForm):
    name = Checked(api.Text(), label="Who is it for?", help_text="A note for you and the audit trail.")

    field_order = ["name"]


class ChangeForm(PersonForm):
    leave_memories = forms.BooleanField(
        required=False,
        label="The old name was somebody else's",
        help_text="Its memories then stay under it. Otherwise they follow this person to the new name.",
    )


def role_in_words(role: str, nodes: Iterable[str]) -> str:
    return f"the {role} role" + (f" in {names}" if (names := ", ".join(sorted(nodes))) else "")


def _stored_under(user: str, count: int) -> str:
    return f"{count:,} memor{pluralize(count, 'y,ies')} under {quoted(user)}"


def _renaming(old: str, new: str, moving: int, there: int, stay: bool) -> str:
    words = f"The {_stored_under(old, moving)} will {'stay there' if stay else f'move to {quoted(new)}'}."
    if there:
        words += f" They get the {_stored_under(new, there)}."
    if there and moving and not stay:
        words += " The two cannot be parted again."
    return words if stay else f"{words} Agents that name the old user will no longer find them."


class InvitePerson(FormPage):
    title, section, form_class, action = "Add a person", "people", InvitationForm, "person.invite"
    intro = "You get a link to pass on. With it they choose a name and password, or add the role to their account."
    button = "Create invitation"
    if_repeated = "The link is shown only once. If you have not copied it, withdraw the invitation and make another."

    def preview(self, name: str, role: str, nodes: list[str], user: str) -> Preview | None:
        """The form itself says what the role gives, but not what a user holds."""
        people.require_free_user(self.caller, user)
        if not (user and (count := count_under(self.caller, user))):
            return None
        effects = gain([name], role_in_words(role, nodes)) + gain([name], f"the memories under {quoted(user)}")
        warning = f"Whoever accepts the link can read and erase the {_stored_under(user, count)}."
        return Preview({"user": user}, warning, self.button, effects=effects)

    def submit(self, name: str, role: str, nodes: list[str], user: str) -> HttpResponse:
        secret = people.invite(self.caller, name, role, nodes, user)
        link = public_url(self.request, reverse("admin:join", args=[secret]))
        return self.show("console/invitation.html", name=name, role=role, link=link, days=people.INVITATION_LIFE.days)


class WithdrawInvitation(FormPage):
    title, section, action, button, dangerous = "Withdraw invitation", "people", "person.uninvite", "Withdraw", True

    def load(self, invitation_id: UUID) -> None:
        self.invitation = people.find_invitation(self.caller, invitation_id)
        self.intro = f"The link that makes {self.invitation.name} {with_article(self.invitation.role)} stops working."

    def effects(self) -> list[Effect]:
        return loss([self.invitation.name], "the invitation")

    def submit(self) -> HttpResponse:
        people.withdraw_invitation(self.caller, self.invitation.id)
        return self.done(f"Withdrew the invitation for {self.invitation.name}.")


class AtMember(FormPage):
    section = "people"
    if_by_group: str

    def load(self, membership_id: UUID) -> None:
        self.member = people.read_member(self.caller, membership_id)
        self.nodes = sorted(addresses_of(self.caller.tenant_id, self.member.node_ids).values())
        self.title = f"{self.title} {self.member.person.username}"
        if self.member.by_group:
            self.intro += f" {self.if_by_group}"


class ChangeRole(AtMember):
    title, form_class, action = "Change the role of", ChangeForm, "person.change"
    intro = "A client that they have connected stops if they lose its workspace, or become known by another name."
    if_by_group = "A group gave this role. If you choose another, it stays even when they leave the group."

    def initial(self) -> dict[str, Any]:
        return RoleForm.filled_with(self.member.role, self.nodes) | {"user": self.member.user}

    def preview(self, role: str, nodes: list[str], user: str, leave_memories: bool) -> Preview | None:
        member, person, warning = self.member, self.member.person, ""
        old, new = known_as(person, member), user or default_user(person.pk)
        had, gets = role_in_words(member.role, self.nodes), role_in_words(role, nodes)
        effects = loss([person.username], had) + gain([person.username], gets) if had != gets else []
        facts = {"user": new, "leave_memories": leave_memories}
        if new != old:
            people.require_free_user(self.caller, new, person)
            stay = leave_memories or people.shares_user(self.caller, person, old)
            moving, there = count_under(self.caller, old), count_under(self.caller, new)
            theirs = f"the memories under {quoted(old)}"
            effects += gain([person.username], f"the memories under {quoted(new)}")
            effects += loss([person.username] if stay else pinned_to(self.caller, old), theirs)
            effects += gain([] if stay else pinned_to(self.caller, new), theirs)
            facts["The new name holds memories"] = bool(there)
            warning = _renaming(old, new, moving, there, stay)
        would_be = Membership(role=role, node_ids=node_ids_for(self.caller, role, nodes), user=user)
        effects += loss((token.name for token in lost_connections(self.caller, person, would_be)), "its connection")
        return Preview(facts, warning, effects=effects) if effects else None

    def submit(self, role: str, nodes: list[str], user: str, leave_memories: bool) -> HttpResponse:
        people.change_role(self.caller, self.member.id, role, nodes, user, follow=not leave_memories)
        return self.done(f"{self.member.person.username} is {with_article(role)}.")


class RemovePerson(AtMember):
    title, action, button, dangerous = "Remove", "person.remove", "Remove", True
    intro = (
        "They lose this tenant from their next request. Their connected clients and open invitations end. "
        "Tokens that they created keep working. If this is their last role, their account is deleted."
    )
    if_by_group = "A group gave this role, and will give it again unless they leave the group first."

    def shown(self) -> dict[str, Any]:
        return {"Role": self.member.role, "In": self.nodes, "Known to agents as": self.member.user}

    def effects(self) -> list[Effect]:
        person = self.member.person
        clients = (token.name for token in lost_connections(self.caller, person, None))
        return loss([person.username], role_in_words(self.member.role, self.nodes)) + loss(clients, "its connection")

    def submit(self) -> HttpResponse:
        person = self.member.person
        message = f"Removed {person.username}."
        if people.remove_person(self.caller, self.member.id):
            message += " It was their last role, so their account is deleted."
        elif person.is_superuser:
            message += " As an operator, they keep full control of this tenant."
        return self.done(message)
