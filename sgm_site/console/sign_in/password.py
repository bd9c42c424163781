"""Signing in with a password, and then with a second factor if the account has one; and signing out."""

import time
from typing import Any

from django.conf import settings
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare

from orgtree.sign_in import events, second_factor
from orgtree.sign_in.identities import uses_provider
from sgm_site.console.forms import Form
from sgm_site.console.sign_in.forms import EITHER_CODE, AccountFormPage, code_field, record_wrong_password
from sgm_site.console.sign_in.visits import client_address, go_on, go_to, next_url, start_session
from sgm_site.console.site import site

HALFWAY = "awaits second factor"  # in the session
HALFWAY_SECONDS = 10 * 60


class PasswordForm(AuthenticationForm):
    def confirm_login_allowed(self, user: Any) -> None:
        super().confirm_login_allowed(user)
        if uses_provider(user):  # even if `changepassword` gave the account one
            raise self.get_invalid_login_error()


class SignIn(LoginView):
    template_name, form_class = "console/sign_in.html", PasswordForm

    def get_redirect_url(self, request: HttpRequest | None = None) -> str:
        return next_url(self.request)

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        own = {"title": "Sign in", "has_provider": bool(settings.SGM_OIDC_ISSUER)}
        return super().get_context_data(**context) | site.each_context(self.request) | own

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        person: Any = form.get_user()
        if not second_factor.is_on(person):
            start_session(self.request, person, "password")
            return go_on(next_url(self.request))
        # With no sign-in after it, this shows that someone else knows the password.
        events.record(
            person, "account.password", step="accepted; a code is needed", address=client_address(self.request)
        )
        self.request.session.cycle_key()
        self.request.session[HALFWAY] = [person.pk, person.get_session_auth_hash(), time.time() + HALFWAY_SECONDS]
        return go_to("admin:login_code", next_url(self.request))

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        # A name that is nobody's may be a password typed in the wrong field, so it is never recorded.
        if form.non_field_errors() and (person := User.objects.filter(username=form.cleaned_data["username"]).first()):
            record_wrong_password(self.request, person, "account.sign_in")
        return super().form_invalid(form)


class CodeForm(Form):
    code = code_field(help_text=EITHER_CODE)
    code.widget.attrs["autofocus"] = True


class SecondStep(AccountFormPage):
    template, title, form_class = "console/sign_in/code.html", "Enter your code", CodeForm

    def load(self) -> HttpResponse | None:
        person_id, password_mark, deadline = self.request.session.get(HALFWAY, (None, "", 0))
        person = User.objects.filter(pk=person_id, is_active=True).first() if time.time() < deadline else None
        if person is None or not constant_time_compare(password_mark, person.get_session_auth_hash()):
            return go_to("admin:login", next_url(self.request))
        self.arriving = person
        return None

    def submit(self, code: str) -> HttpResponse:
        kind = second_factor.require(self.arriving, code, "account.sign_in", client_address(self.request))
        del self.request.session[HALFWAY]
        start_session(self.request, self.arriving, "password", kind)
        return go_on(next_url(self.request))


class SignOut(LogoutView):
    def get_success_url(self) -> str:
        """Whoever signs in next goes on from the same page."""
        return go_to("admin:login", next_url(self.request)).url

    def post(self, request: Any, *args: Any, **arguments: Any) -> Any:
        if request.user.is_authenticated:
            events.record(request.user, "account.sign_out")
        return super().post(request)
