"""Joining by invitation, and one's own account."""

from typing import Any

from django.conf import settings
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from orgtree.errors import Conflict, NotFound
from orgtree.people import actions as people
from orgtree.people.roles import with_article
from orgtree.sign_in import codes, events, recovery, second_factor
from orgtree.sign_in.identities import uses_provider
from sgm_site.console.page import Page
from sgm_site.console.sign_in.forms import PASSWORD_RULE, NewPasswordForm, confirm_password, password_field
from sgm_site.console.sign_in.own_proofs import AT_PROVIDER
from sgm_site.console.sign_in.visits import client_address, start_session
from sgm_site.console.site import bare_page


class PasswordChangeForm(NewPasswordForm):
    old_password = password_field("Old password")

    field_order = ["old_password"]


class Account(Page):
    template, title, section = "console/account.html", "Account", "password_change"

    def context(self) -> dict[str, Any]:
        if uses_provider(self.person):
            return {"at_provider": AT_PROVIDER}
        proofs = {"has_second_factor": second_factor.is_on(self.person), "codes": codes.unspent(self.person).count()}
        return proofs | {"form": PasswordChangeForm()}

    def post(self, request: HttpRequest) -> HttpResponse:
        if uses_provider(self.person):
            raise Conflict(AT_PROVIDER)
        form = PasswordChangeForm(request.POST)
        if not (form.is_valid() and confirm_password(request, form, "old_password", "account.password")):
            return self.show(status=400, **self.context() | {"form": form})
        recovery.change_password(self.person, form.cleaned_data["new_password1"])
        update_session_auth_hash(request, self.person)
        events.record(self.person, "account.password", address=client_address(request))
        return self.done("Your password is changed, and your other sign-ins have ended.", request.path)


class Join(Page):
    template, title = "console/join.html", "Join"

    def load(self, secret: str) -> HttpResponse | None:
        try:
            self.invitation = people.read_invitation(secret)
        except NotFound:
            advice = "It was used, withdrawn or has expired. Ask for another."
            return bare_page("This invitation is not valid", advice, 404)
        except Conflict as conflict:
            return bare_page("This invitation cannot be used now", conflict.message, conflict.status)
        return None

    def context(self) -> dict[str, Any]:
        return {"form": _joining_form(), "has_provider": bool(settings.SGM_OIDC_ISSUER)}

    def post(self, request: HttpRequest) -> HttpResponse:
        form, is_new = _joining_form(request.POST), not self.person.is_authenticated
        if is_new and not form.is_valid():
            return self.show(status=400, **self.context() | {"form": form})
        person = form.save(commit=False) if is_new else self.person
        try:
            tenant = people.accept_invitation(self.kwargs["secret"], person)
        except Conflict as conflict:
            problem = " ".join(conflict.fields.get("username", [conflict.message]))
            return self.show(status=409, **self.context() | {"form": form, "problem": problem})
        if is_new:
            start_session(request, person, "invitation")
        welcome = f"Welcome. You are {with_article(self.invitation.role)} here."
        return self.done(welcome, reverse("admin:overview", args=[tenant]))


def _joining_form(data: Any = None) -> "UserCreationForm[User]":
    form: UserCreationForm[User] = UserCreationForm(data)
    form.fields["password1"].help_text, form.fields["password2"].help_text = PASSWORD_RULE, ""
    return form
