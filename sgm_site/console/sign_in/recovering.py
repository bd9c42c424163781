"""Choosing a new password without the old one, and an operator's help with that."""

from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse

from orgtree.api import fields as api
from orgtree.errors import NotFound, Refusal
from orgtree.people.actions import operator
from orgtree.sign_in import recovery, second_factor
from sgm_site.console.forms import Checked, hinted, one_of
from sgm_site.console.page import Page
from sgm_site.console.sign_in.forms import EITHER_CODE, NewPasswordForm, code_field
from sgm_site.console.sign_in.own_proofs import ProofForm, ProvingPage
from sgm_site.console.sign_in.visits import client_address, go_on, next_url, start_session
from sgm_site.console.site import bare_page, public_url


class RecoveryPage(Page):
    template, title = "console/sign_in/recover.html", "Choose a new password"
    form_class: type[NewPasswordForm]
    method = ""  # as the trail names it

    def form(self, data: Any = None) -> NewPasswordForm:
        return self.form_class(data)

    def recover(self, password: str, values: dict[str, str]) -> User:
        raise NotImplementedError

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.show(form=self.form(), next=next_url(request), **self.context())

    def post(self, request: HttpRequest) -> HttpResponse:
        form, status = self.form(request.POST), 400
        if form.is_valid():
            try:
                person = self.recover(form.cleaned_data["new_password1"], form.cleaned_data)
            except Refusal as refusal:
                form.refuse(refusal)
                status = refusal.status
            else:
                start_session(request, person, self.method)
                if destination := next_url(request):
                    return go_on(destination)
                news = "Your password is changed. Your other sign-ins and your connected clients have ended."
                return self.done(news, reverse("admin:password_change"))
        return self.show(status=status, form=form, next=next_url(request), **self.context())


class ByCodeForm(NewPasswordForm):
    username = Checked(api.Text(), widget=forms.TextInput({"autocomplete": "username", "autocapitalize": "none"}))
    recovery_code = code_field("Recovery code")
    code = code_field("Code from your app", required=False, help_text="Only if you have a second factor.")

    field_order = ["username", "recovery_code", "code"]


class ByCode(RecoveryPage):
    form_class, method = ByCodeForm, "recovery code"

    def recover(self, password: str, values: dict[str, str]) -> User:
        proofs = values["username"], values["recovery_code"], values["code"]
        return recovery.recover_by_code(*proofs, password, client_address(self.request))


class ByLinkForm(NewPasswordForm):
    code = code_field(help_text=EITHER_CODE)


class ByLink(RecoveryPage):
    form_class, method = ByLinkForm, "recovery link"

    def dispatch(self, request: HttpRequest, *args: Any, **arguments: Any) -> HttpResponseBase:
        try:
            self.link = recovery.read_link(arguments["secret"])
        except NotFound:
            return bare_page("This link is not valid", "It was used, replaced or has expired. Ask for another.", 404)
        return super().dispatch(request)

    def form(self, data: Any = None) -> NewPasswordForm:
        form = super().form(data)
        if not second_factor.is_on(self.link.person):
            del form.fields["code"]
        return form

    def context(self) -> dict[str, Any]:
        return {"name": self.link.person.username}

    def recover(self, password: str, values: dict[str, str]) -> User:
        return recovery.recover_by_link(self.link, values.get("code", ""), password, client_address(self.request))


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
            return self.done(f"{name} now signs in with their password alone.", self.back())
        link = public_url(self.request, reverse("admin:recover_link", args=[recovery.issue_link(self.person, name)]))
        return self.show("console/sign_in/link.html", name=name, link=link)
