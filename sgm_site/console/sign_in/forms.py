"""Fields that ask for proof. A wrong password counts towards a lock-out on whichever page it is typed."""

from typing import Any, cast

from django import forms
from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.http import HttpRequest

from orgtree.sign_in import events
from sgm_site.console.forms import Form
from sgm_site.console.sign_in.visits import client_address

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
    events.record_failure(person, action, reason, address=client_address(request))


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
