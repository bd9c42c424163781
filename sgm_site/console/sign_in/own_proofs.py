"""A person's own second factor and recovery codes. Each change asks again for all that signing in does."""

import base64
import time
from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse

from orgtree.core.errors import Conflict, Refusal
from orgtree.sign_in import cipher, codes, second_factor
from orgtree.sign_in.identities import uses_provider
from sgm_site.console.forms import Form
from sgm_site.console.page import FormPage
from sgm_site.console.sign_in.forms import EITHER_CODE, code_field, confirm_password, password_field
from sgm_site.console.sign_in.visits import client_address

OFFERED = "offered second factor"  # in the session
OFFER_SECONDS = 10 * 60
AT_PROVIDER = "You use single sign-on, so your password and second factor are the identity provider's."


class ProofForm(Form):
    password = password_field("Your password")
    code = code_field("Your code", help_text=EITHER_CODE)


class ProvingPage(FormPage):
    section = "password_change"
    form_class: type[Form] = ProofForm

    def admit(self) -> None:
        if uses_provider(self.person):
            raise Conflict(AT_PROVIDER)

    def back(self) -> str:
        return reverse("admin:password_change")

    def prepare(self, form: Form) -> None:
        if not second_factor.is_on(self.person):
            del form.fields["code"]

    def post(self, request: HttpRequest) -> HttpResponseBase:
        form, status = self.form_class(request.POST), 400
        self.prepare(form)
        if form.is_valid() and confirm_password(request, form, "password", self.action):
            try:
                code = form.cleaned_data.get("code", "")
                second_factor.require(self.person, code, self.action, client_address(request))
                return self.submit(**form.cleaned_data)
            except Refusal as refusal:
                form.refuse(refusal)
                status = refusal.status
        return self.show_form(form, status)

    def show_codes(self, made: list[str], news: str = "") -> HttpResponse:
        return self.show("console/sign_in/codes.html", codes="\n".join(made), news=news)


class TurnOn(ProvingPage):
    template, title = "console/sign_in/second_factor.html", "Add a second factor"
    action, button = "account.second_factor", "Turn on"

    def load(self) -> None:
        if second_factor.is_on(self.person):
            raise Conflict("Your second factor is on already. To move it to another app, turn it off first.")
        # A reload keeps the secret that the app has scanned. One that a passer-by saw earlier is not offered again.
        if self.request.session.get(OFFERED, ("", 0))[1] < time.time():
            self.request.session[OFFERED] = [cipher.encrypt(second_factor.new_secret()), time.time() + OFFER_SECONDS]
        self.secret = cipher.decrypt(self.request.session[OFFERED][0])

    def prepare(self, form: Form) -> None:
        form.fields["code"] = code_field(help_text="The six digits that the app now shows.")

    def context(self) -> dict[str, Any]:
        picture = base64.b64encode(second_factor.qr_code(self.person, self.secret).encode()).decode()
        return {"secret": self.secret, "picture": picture}

    def submit(self, password: str, code: str) -> HttpResponse:
        made = second_factor.turn_on(self.person, self.secret, code)
        del self.request.session[OFFERED]
        # A new hash of the same password ends the sessions that began without the second factor.
        self.person.set_password(password)
        self.person.save(update_fields=["password"])
        update_session_auth_hash(self.request, self.person)
        return self.show_codes(made, "Your second factor is on, and your other sign-ins have ended.")


class TurnOff(ProvingPage):
    title, action, button, dangerous = "Turn off the second factor", "account.second_factor", "Turn off", True
    intro = "Your password alone will sign you in, and your recovery codes stop working."

    def submit(self, **proofs: str) -> HttpResponse:
        second_factor.turn_off(self.person)
        return self.done("Your second factor is off.", self.back())


class MakeCodes(ProvingPage):
    title, action, button = "Make recovery codes", "account.recover", "Make codes"
    intro = f"You get {codes.COUNT} codes, and any that you had stop working."

    def submit(self, **proofs: str) -> HttpResponse:
        return self.show_codes(codes.renew(self.person))
