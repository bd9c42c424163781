"""A person's own second factor and recovery codes. Each change asks again for all that signing in does."""

import base64
import time
from typing import Any

from cryptography.fernet import InvalidToken
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from orgtree.digests import decrypt, encrypt
from orgtree.errors import Conflict
from orgtree.sign_in import codes, recovery, second_factor
from orgtree.sign_in.identities import uses_provider
from sgm_site.console.forms import Form
from sgm_site.console.sign_in.forms import EITHER_CODE, AccountFormPage, code_field, confirm_password, password_field
from sgm_site.console.sign_in.visits import client_address

OFFERED = "offered second factor"  # in the session
OFFER_SECONDS = 10 * 60  # for which a reload shows the same key
GRACE_SECONDS = 50 * 60  # for which a page that stayed open still works after that
SCAN_AGAIN = "The key that you scanned has expired. Remove it from your app, scan this one, and type its code."
CODES_ONCE = "The recovery codes are shown only once. If you have not saved them, make new ones under Account."
AT_PROVIDER = "You use single sign-on, so your password and second factor are the identity provider's."


class ProofForm(Form):
    password = password_field("Your password")
    code = code_field("Your code", help_text=EITHER_CODE)


class ProvingPage(AccountFormPage):
    section = "password_change"
    form_class: type[Form] = ProofForm

    def admit(self) -> None:
        if uses_provider(self.person):
            raise Conflict(AT_PROVIDER)

    def shown(self) -> dict[str, Any]:
        return {
            "Second factor added": second_factor.last_added(user=self.person),
            "Recovery codes": codes.describe(self.person),
        }

    def prepare(self, form: Form) -> None:
        if not second_factor.is_on(self.person):
            del form.fields["code"]

    def hold_back(self, form: Form) -> HttpResponse | None:
        if held := super().hold_back(form):  # before a code is spent
            return held
        if not confirm_password(self.request, form, "password", self.action):
            return self.show_form(form, 400)
        second_factor.require(self.person, form.cleaned_data.get("code", ""), self.action, client_address(self.request))
        return None

    def show_codes(self, made: list[str], news: str = "") -> HttpResponse:
        return self.show("console/sign_in/codes.html", codes="\n".join(made), news=news)


class TurnOn(ProvingPage):
    template, title = "console/sign_in/second_factor.html", "Add a second factor"
    action, button, if_repeated = "account.second_factor", "Turn on", CODES_ONCE

    def load(self) -> None:
        if second_factor.is_on(self.person):
            raise Conflict("Your second factor is on already. To move it to another app, turn it off first.")
        # A reload keeps the secret that the app has scanned. One that a passer-by saw earlier is not offered again.
        self.standing = self.offered(GRACE_SECONDS if self.request.method == "POST" else 0)
        self.secret = self.standing or second_factor.new_secret()
        if not self.standing:
            self.request.session[OFFERED] = [encrypt(self.secret), time.time() + OFFER_SECONDS]
        self.offer = str(self.request.session[OFFERED][1])  # tells this key from one that another tab was shown

    def offered(self, grace: int) -> str:
        encrypted, until = self.request.session.get(OFFERED, ("", 0))
        try:
            return decrypt(encrypted) if time.time() < until + grace else ""
        except InvalidToken:  # its key has gone since
            return ""

    def post(self, request: HttpRequest) -> HttpResponseBase:
        if self.standing and request.POST.get("offer", self.offer) == self.offer:
            return super().post(request)
        return self.show_form(self.get_form(), 400, problem=SCAN_AGAIN)

    def prepare(self, form: Form) -> None:
        form.fields["code"] = code_field(help_text="The six digits that the app now shows.")

    def context(self) -> dict[str, Any]:
        picture = base64.b64encode(second_factor.qr_code(self.person, self.secret).encode()).decode()
        return {"secret": self.secret, "picture": picture, "offer": self.offer}

    def submit(self, password: str, code: str) -> HttpResponse:
        made = second_factor.turn_on(self.person, self.secret, code)
        del self.request.session[OFFERED]
        # A new hash of the same password ends the sessions that began without the second factor.
        recovery.change_password(self.person, password)
        update_session_auth_hash(self.request, self.person)
        return self.show_codes(made, "Your second factor is on, and your other sign-ins have ended.")


class TurnOff(ProvingPage):
    title, action, button, dangerous = "Turn off the second factor", "account.second_factor", "Turn off", True
    intro = "Your password alone will sign you in, and your recovery codes stop working."

    def submit(self, **proofs: str) -> HttpResponse:
        second_factor.turn_off(self.person)
        return self.done("Your second factor is off.")


class MakeCodes(ProvingPage):
    title, action, button = "Make recovery codes", "account.recover", "Make codes"
    intro = f"You get {codes.COUNT} codes, and any that you had stop working."
    if_repeated = CODES_ONCE

    def submit(self, **proofs: str) -> HttpResponse:
        return self.show_codes(codes.renew(self.person))
