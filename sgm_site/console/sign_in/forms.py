"""Forms that ask for proof. A wrong password counts towards a lock-out on whichever page it is typed."""

from typing import Any, cast

from django import forms
from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse

from orgtree.errors import Refusal
from orgtree.sign_in import events
from sgm_site.console.forms import Form
from sgm_site.console.page import FormPage
from sgm_site.console.sign_in.visits import client_address, next_url

PASSWORD_RULE = "At least 10 characters, and not a common password."  # noqa: S105
EITHER_CODE = "From your authenticator app. If you have lost it, type one of your recovery codes."


def password_field(label: str, autocomplete: str = "current-password", **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, widget=widget, **options)


def code_field(label: str = "Code", **options: Any) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "one-time-code", "autocapitalize": "none", "spellcheck": "false"})
    return forms.CharField(label=label, max_length=100, widget=widget, **options)


def record_wrong_password(request: HttpRequest, person: User, action: str) -> None:
    reason = "locked out after wrong passwords" if getattr(request, "axes_locked_out", False) else "wrong password"
    events.record_failure(person, action, reason, client_address(request))


def confirm_password(request: HttpRequest, form: Form, field: str, action: str) -> bool:
    """Of the person who is signed in, whose browser may have been left open."""
    person = cast(User, request.user)
    if authenticate(request, username=person.username, password=form.cleaned_data[field]):
        return True
    record_wrong_password(request, person, action)
    form.add_error(field, "That is not your password.")
    return False


class NewPasswordForm(Form):
    new_password1 = password_field(
        "New password", "new-password", help_text=PASSWORD_RULE, validators=[validate_password]
    )
    new_password2 = password_field("New password again", "new-password")

    def clean_new_password2(self) -> str:
        again = self.cleaned_data["new_password2"]
        if self.cleaned_data.get("new_password1", again) != again:
            raise forms.ValidationError("The two passwords differ.")
        return again


class AccountFormPage(FormPage):
    """A form about an account, outside any tenant. A refusal keeps its own status."""

    def admit(self) -> None:
        """It needs no role."""

    def back(self) -> str:
        return reverse("admin:password_change")

    def context(self) -> dict[str, Any]:
        return {"next": next_url(self.request)}

    def post(self, request: HttpRequest) -> HttpResponseBase:
        form = self.get_form(request.POST)
        if not form.is_valid():
            return self.show_form(form, 400)
        try:
            return self.hold_back(form) or self.submit(**form.cleaned_data)
        except Refusal as refusal:
            form.refuse(refusal)
            return self.show_form(form, refusal.status)
