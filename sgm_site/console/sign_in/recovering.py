"""Choosing a new password without the old one, and an operator's help with that."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from orgtree.api import fields as api
from orgtree.errors import NotFound
from orgtree.models import RecoverySecret
from orgtree.people.actions import operator
from orgtree.sign_in import recovery, second_factor
from sgm_site.console.forms import Checked, Form, hinted, one_of
from sgm_site.console.sign_in.forms import EITHER_CODE, AccountFormPage, NewPasswordForm, code_field
from sgm_site.console.sign_in.own_proofs import ProofForm, ProvingPage
from sgm_site.console.sign_in.visits import client_address, go_on, next_url, start_session
from sgm_site.console.site import bare_page, public_url


class RecoveryPage(AccountFormPage):
    template, title = "console/sign_in/recover.html", "Choose a new password"

    def recover(self, secret: RecoverySecret, new_password1: str, new_password2: str, code: str = "") -> HttpResponse:
        recovery.recover(secret, code, new_password1, client_address(self.request))
        start_session(self.request, secret.person, f"recovery {secret.kind}")
        if destination := next_url(self.request):
            return go_on(destination)
        return self.done("Your password is changed. Your other sign-ins and your connected clients have ended.")


class ByCodeForm(NewPasswordForm):
    username = Checked(api.Text(), widget=forms.TextInput({"autocomplete": "username", "autocapitalize": "none"}))
    recovery_code = code_field("Recovery code")
    code = code_field("Code from your app", required=False, help_text="Only if you have a second factor.")

    field_order = ["username", "recovery_code", "code"]


class ByCode(RecoveryPage):
    form_class = ByCodeForm

    def submit(self, username: str, recovery_code: str, **values: str) -> HttpResponse:
        return self.recover(recovery.read_code(username, recovery_code, client_address(self.request)), **values)


class ByLinkForm(NewPasswordForm):
    code = code_field(help_text=EITHER_CODE)


class ByLink(RecoveryPage):
    form_class = ByLinkForm

    def load(self, secret: str) -> HttpResponse | None:
        try:
            self.link = recovery.read_link(secret)
        except NotFound:
            return bare_page("This link is not valid", "It was used, replaced or has expired. Ask for another.", 404)
        return None

    def prepare(self, form: Form) -> None:
        if not second_factor.is_on(self.link.person):
            del form.fields["code"]

    def context(self) -> dict[str, Any]:
        return super().context() | {"name": self.link.person.username}

    def submit(self, **values: str) -> HttpResponse:
        return self.recover(self.link, **values)


class HelpForm(ProofForm):
    name = Checked(api.Text(), label="Their username", widget=hinted(""))
    lost = one_of(
        "What have they lost?",
        password="Their password: make a link with which they choose another",  # noqa: S106
        app="Their authenticator app: turn their second factor off",
    )

    field_order = ["name", "lost"]


class Help(ProvingPage):
    title, form_class, action, button = "Help someone sign in", HelpForm, "account.recover", "Continue"
    intro = "For someone with no recovery code. Make sure who is asking: the account opens every tenant of theirs."
    if_repeated = "A link is shown only once. If you made one and have not copied it, make another."

    def admit(self) -> None:
        operator(self.person)
        super().admit()

    def initial(self) -> dict[str, Any]:
        return {"name": self.request.GET.get("name", ""), "lost": "password"}

    def shown(self) -> dict[str, Any]:
        """Of anyone, since the name is not typed yet. A colleague may have helped the same person meanwhile."""
        return {
            "Latest link made": recovery.last_link_issued(),
            "Latest second factor added": second_factor.last_added(),
        }

    def submit(self, name: str, lost: str, **proofs: str) -> HttpResponse:
        if lost == "app":
            recovery.end_second_factor(self.person, name)
            return self.done(f"{name} now signs in with their password alone.")
        link = public_url(self.request, reverse("admin:recover_link", args=[recovery.issue_link(self.person, name)]))
        return self.show("console/sign_in/link.html", name=name, link=link)
