"""Codes from an authenticator app, as RFC 6238 has them.

The rows are django-allauth's, but its checks are internal, and count guesses and used codes in each process's own
cache. Here those are kept in the row.
"""

import base64
import hmac
import re
import secrets
import time
from contextlib import suppress
from datetime import datetime

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from cryptography.fernet import InvalidToken
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import Max, QuerySet

from orgtree.acting import endings
from orgtree.callers import Actor
from orgtree.digests import decrypt, encrypt
from orgtree.errors import Conflict, Invalid, RateLimited, Refusal
from orgtree.sign_in import codes, events

STEP_SECONDS = 30
GUESSES = 5  # wrong codes in a row, from any address; after them there is one for each wait
WAIT_SECONDS = 15 * 60
REMEMBERED = 5  # used codes: as many as can be valid during the life of one
WRONG = "That code is wrong, or was used already."
KEY_LOST = (
    "Your second factor and recovery codes cannot be checked, because the server no longer has the secret key that "
    "they were stored with. Ask an operator to turn your second factor off, under Help someone sign in or with the "
    "command “sgm second_factor_off {name}”. Then sign in with your password, and add it again."
)


def is_on(person: User) -> bool:
    return _authenticators(person).exists()


def last_added(**whose: User) -> datetime | None:
    return Authenticator.objects.filter(**whose).aggregate(at=Max("created_at"))["at"]


def new_secret() -> str:
    return base64.b32encode(secrets.token_bytes(20)).decode()


def qr_code(person: User, secret: str) -> str:
    """As SVG."""
    return DefaultMFAAdapter().build_totp_svg(_app(secret).get_provisioning_uri(person.username, "SGM"))


def turn_on(person: User, secret: str, code: str) -> list[str]:
    """The code shows that the app has the secret. Returns new recovery codes, for the day that the app is lost."""
    if not _is_current(secret, codes.bare(code)):
        raise Invalid.field("code", "That code is wrong. Check that your device's clock is right.")
    try:
        with transaction.atomic():
            state = {"secret": encrypt(secret), "wrong": 0, "used": [codes.bare(code)]}
            Authenticator.objects.create(user=person, type=Authenticator.Type.TOTP, data=state)
            endings.note_credential(person, "second factor")
    except IntegrityError:
        raise Conflict("Your second factor is on already.") from None
    events.record(person, "account.second_factor", on=True)
    return codes.renew(person)


def turn_off(person: User, by: Actor | None = None) -> None:
    """The recovery codes go too, since each would now open the account by itself."""
    with transaction.atomic():
        if not _authenticators(person).delete()[0]:
            raise Conflict(f"{person.username} has no second factor.")
        codes.unspent(person).delete()
        endings.note_credential(person, "second factor")
    events.record(person, "account.second_factor", by, on=False)


def require(person: User, code: str, action: str, address: str, *, app_only: bool = False) -> str:
    """Spends the code or refuses, and says what kind it was. Someone with no second factor needs none."""
    if not is_on(person):
        return ""
    code = codes.bare(code)
    if not app_only and codes.spend(person, code):  # too long to guess, so it works during a wait too
        _forgive_guesses(person)
        return "recovery code"
    if refusal := _try_app_code(person, code):
        events.record_failure(person, action, refusal.reason, address)
        raise refusal
    return "app"


@transaction.atomic
def encrypt_anew() -> None:
    """Every app's secret, under the current key."""
    for authenticator in Authenticator.objects.filter(type=Authenticator.Type.TOTP).select_for_update():
        with suppress(InvalidToken):  # its key was lost
            authenticator.data["secret"] = encrypt(decrypt(authenticator.data["secret"]))
            authenticator.save()


@transaction.atomic
def _forgive_guesses(person: User) -> None:
    for authenticator in _authenticators(person).select_for_update():
        authenticator.data["wrong"] = 0
        authenticator.save()


@transaction.atomic
def _try_app_code(person: User, code: str) -> Refusal | None:
    """Returns the refusal, because raising it would roll the count back."""
    wrong = Invalid.field("code", WRONG).recorded_as("wrong second factor")
    authenticator = _authenticators(person).select_for_update().first()
    if authenticator is None:
        return wrong
    state = authenticator.data
    try:
        secret = decrypt(state["secret"])
    except InvalidToken:
        return Conflict(KEY_LOST.format(name=person.username)).recorded_as("the second factor's secret key is lost")
    if not re.fullmatch(r"[0-9]{6}", code):
        return wrong
    if state["wrong"] >= GUESSES and (wait := int(state["wrong_at"] + WAIT_SECONDS - time.time())) > 0:
        return RateLimited("Too many wrong codes", wait).recorded_as("locked out after wrong second factors")
    if is_right := code not in state["used"] and _is_current(secret, code):
        state.update(wrong=0, used=[code, *state["used"]][:REMEMBERED])
    else:
        state.update(wrong=state["wrong"] + 1, wrong_at=time.time())
    authenticator.save()
    return None if is_right else wrong


def _is_current(secret: str, code: str) -> bool:
    """A code also works one step early or late."""
    shown = (_app(secret).generate(time.time() + step * STEP_SECONDS) for step in (-1, 0, 1))
    return any(hmac.compare_digest(code.encode(), each) for each in shown)


def _app(secret: str) -> TOTP:
    return TOTP(base64.b32decode(secret), 6, SHA1(), STEP_SECONDS)  # noqa: S303 - the only hash that all apps take


def _authenticators(person: User) -> QuerySet[Authenticator]:
    return Authenticator.objects.filter(user=person, type=Authenticator.Type.TOTP)
