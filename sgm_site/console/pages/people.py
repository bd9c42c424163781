from typing import Any, cast
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from orgtree.core.addresses import TEAM, WORKSPACE, kind_of
from orgtree.core.api import fields as api
from orgtree.core.callers import Caller
from orgtree.models import PersonRole
from orgtree.people import actions as people
from orgtree.people.roles import with_article
from orgtree.tree.nodes import read_tree
from sgm_site.console.forms import Checked, Form, Picker, optional_text
from sgm_site.console.page import FormPage, Page
from sgm_site.console.pages.tree import addresses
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
    team = Checked(api.Address(), required=False, widget=Picker())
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

    def offer_nodes(self, caller: Caller) -> None:
        every = addresses(caller)
        self.offer_addresses("team", (address for address in every if kind_of(address) == TEAM))
        workspaces: Any = self.fields["workspaces"]
        workspaces.choices = [(address, address) for address in every if kind_of(address) == WORKSPACE]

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


class Invite(FormPage):
    title, section, form_class, action = "Add a person", "people", InvitationForm, "person.invite"
    intro = "You get a link to pass on. With it they choose a name and password, or add the role to their account."
    button, shows_memories = "Create invitation", False

    def prepare(self, form: Form) -> None:
        cast(RoleForm, form).offer_nodes(self.caller)

    def submit(self, name: str, role: str, nodes: list[str], user: str) -> HttpResponse:
        secret = people.invite(self.caller, name, role, nodes, user)
        link = public_url(self.request, reverse("admin:join", args=[secret]))
        return self.show("console/invitation.html", name=name, role=role, link=link, days=people.INVITATION_LIFE.days)


class Uninvite(FormPage):
    title, section, action, button, dangerous = "Withdraw invitation", "people", "person.uninvite", "Withdraw", True

    def load(self, invitation_id: UUID) -> None:
        self.invitation = people.find_invitation(self.caller, invitation_id)
        self.intro = f"The link that makes {self.invitation.name} {with_article(self.invitation.role)} stops working."

    def submit(self) -> HttpResponse:
        people.withdraw_invitation(self.caller, self.invitation.id)
        return self.done(f"Withdrew the invitation for {self.invitation.name}.", self.back())


class AtMember(FormPage):
    section = "people"
    if_by_group: str

    def load(self, membership_id: UUID) -> None:
        self.member = people.read_member(self.caller, membership_id)
        self.title = f"{self.title} {self.member.person.username}"
        if self.member.by_group:
            self.intro += f" {self.if_by_group}"


class ChangeRole(AtMember):
    title, form_class, action = "Change the role of", PersonForm, "person.change"
    intro = "A client that they have connected stops if they lose its workspace, or become known by another name."
    if_by_group = "A group gave this role. If you choose another, it stays even when they leave the group."

    def initial(self) -> dict[str, Any]:
        nodes = [node.address for node in read_tree(self.caller) if node.id in self.member.node_ids]
        return RoleForm.filled_with(self.member.role, nodes) | {"user": self.member.user}

    def prepare(self, form: Form) -> None:
        cast(RoleForm, form).offer_nodes(self.caller)

    def submit(self, role: str, nodes: list[str], user: str) -> HttpResponse:
        people.change_role(self.caller, self.member.id, role, nodes, user)
        return self.done(f"{self.member.person.username} is {with_article(role)}.", self.back())


class Remove(AtMember):
    title, action, button, dangerous = "Remove", "person.remove", "Remove", True
    intro = (
        "They lose this tenant from their next request. Their connected clients and open invitations end. "
        "Tokens that they created keep working. If this is their last role, their account is deleted."
    )
    if_by_group = "A group gave this role, and will give it again unless they leave the group first."

    def shown(self) -> dict[str, Any]:
        return {"Role": self.member.role}

    def submit(self) -> HttpResponse:
        person = self.member.person
        message = f"Removed {person.username}."
        if people.remove_person(self.caller, self.member.id):
            message += " It was their last role, so their account is deleted."
        elif person.is_superuser:
            message += " As an operator, they keep full control of this tenant."
        return self.done(message, self.back())
