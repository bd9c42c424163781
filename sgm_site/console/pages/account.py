"""Signing in, joining by invitation, and one's own password."""

from typing import Any

from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, UserCreationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse

from orgtree.core.errors import Conflict, NotFound
from orgtree.people import actions as people
from sgm_site.console.page import Page
from sgm_site.console.site import bare_page, site


class SignIn(LoginView):
    template_name = "console/sign_in.html"
    next_page = "admin:index"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**context) | site.each_context(self.request) | {"title": "Sign in"}

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        self.request.session.clear_expired()
        return super().form_valid(form)


class Account(Page):
    template, title, section = "console/account.html", "Account", "password_change"

    def context(self) -> dict[str, Any]:
        return {"form": _with_short_help(PasswordChangeForm(self.person), "new_password")}

    def post(self, request: HttpRequest) -> HttpResponse:
        form = _with_short_help(PasswordChangeForm(self.person, request.POST), "new_password")
        if not form.is_valid():
            return self.show(status=400, form=form)
        update_session_auth_hash(request, form.save())
        return self.done("Your password is changed, and your other sign-ins have ended.", request.path)


class Join(Page):
    template, title = "console/join.html", "Join"

    def dispatch(self, request: HttpRequest, *args: Any, **arguments: Any) -> HttpResponseBase:
        self.secret = arguments["secret"]
        try:
            self.invitation = people.read_invitation(self.secret)
        except NotFound:
            return bare_page(
                "This invitation is not valid", "It was used, withdrawn or has expired. Ask for another.", 404
            )
        except Conflict as conflict:
            return bare_page("This invitation cannot be used now", conflict.message, conflict.status)
        return super().dispatch(request)

    def context(self) -> dict[str, Any]:
        return {"invitation": self.invitation, "form": _with_short_help(UserCreationForm(), "password")}

    def post(self, request: HttpRequest) -> HttpResponse:
        form = _with_short_help(UserCreationForm(request.POST), "password")
        if not self.person.is_authenticated and not form.is_valid():
            return self.show(status=400, invitation=self.invitation, form=form)
        person: User = self.person if self.person.is_authenticated else form.save(commit=False)
        try:
            tenant = people.accept_invitation(self.secret, person)
        except Conflict as conflict:
            return self.show(status=409, invitation=self.invitation, form=form, problem=conflict.message)
        login(request, person, "django.contrib.auth.backends.ModelBackend")
        return self.done(f"Welcome. You are an {self.invitation.role} here.", reverse("admin:overview", args=[tenant]))


def _with_short_help(form: Any, password: str) -> Any:
    form.fields[f"{password}1"].help_text = "At least 10 characters, and not a common password."
    form.fields[f"{password}2"].help_text = ""
    return form
