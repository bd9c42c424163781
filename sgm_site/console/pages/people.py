from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from orgtree.core.api import fields as api
from orgtree.models import PersonRole
from orgtree.people import actions as people
from sgm_site.console.forms import Checked, Form
from sgm_site.console.page import FormPage, Page


class People(Page):
    template, title, section = "console/people.html", "People", "people"

    def context(self) -> dict[str, Any]:
        members, invitations = people.list_people(self.caller)
        return {"members": members, "invitations": invitations}


class RoleForm(Form):
    role = forms.ChoiceField(
        choices={
            PersonRole.AUDITOR.value: "Auditor: sees everything in this tenant, changes nothing",
            PersonRole.ADMIN.value: "Admin: runs the tree, tokens, grants, memories and people",
        },
        initial=PersonRole.AUDITOR.value,
        widget=forms.RadioSelect,
    )


class InvitationForm(RoleForm):
    name = Checked(api.Text(), label="Who is it for?", help_text="A note for you and the audit trail.")

    field_order = ["name"]


class Invite(FormPage):
    title, section, form_class, action = "Add a person", "people", InvitationForm, "person.invite"
    intro = "You get a link to pass on. With it they choose a name and password, or add the role to their account."
    button = "Create invitation"

    def submit(self, name: str, role: str) -> HttpResponse:
        link = self.request.build_absolute_uri(reverse("admin:join", args=[people.invite(self.caller, name, role)]))
        return self.show("console/invitation.html", name=name, role=role, link=link, days=people.INVITATION_LIFE.days)


class Uninvite(FormPage):
    title, section, action, button, dangerous = "Withdraw invitation", "people", "person.uninvite", "Withdraw", True

    def load(self, invitation_id: UUID) -> None:
        self.invitation = people.find_invitation(self.caller, invitation_id)
        self.intro = f"The link that makes {self.invitation.name} an {self.invitation.role} stops working."

    def submit(self) -> HttpResponse:
        people.withdraw_invitation(self.caller, self.invitation.id)
        return self.done(f"Withdrew the invitation for {self.invitation.name}.", self.back())


class AtMember(FormPage):
    section = "people"

    def load(self, membership_id: UUID) -> None:
        self.member = people.read_member(self.caller, membership_id)
        self.title = f"{self.title} {self.member.person.username}"


class ChangeRole(AtMember):
    title, form_class, action = "Change the role of", RoleForm, "person.change"

    def initial(self) -> dict[str, Any]:
        return {"role": self.member.role}

    def submit(self, role: str) -> HttpResponse:
        people.change_role(self.caller, self.member.id, role)
        return self.done(f"{self.member.person.username} is an {role}.", self.back())


class Remove(AtMember):
    title, action, button, dangerous = "Remove", "person.remove", "Remove", True
    intro = (
        "They lose this tenant from their next request, and their open invitations are withdrawn. "
        "Tokens that they created keep working. If this is their last role, their account is deleted."
    )

    def submit(self) -> HttpResponse:
        person = self.member.person
        message = f"Removed {person.username}."
        if people.remove_person(self.caller, self.member.id):
            message += " It was their last role, so their account is deleted."
        elif person.is_superuser:
            message += " As an operator, they keep full control of this tenant."
        return self.done(message, self.back())
