"""A new password for someone who forgot theirs: by a code that they kept, or by a link from an operator.

A tenant's admin has no part in it. Whoever can set an account's password holds every role that it has or later gets.
"""

import secrets
from datetime import datetime, timedelta
from functools import partial

from axes.utils import reset as lift_lockouts
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from orgtree.acting import endings
from orgtree.acting.guards import first_or
from orgtree.callers import SYSTEM, administrator
from orgtree.digests import keyed_digest
from orgtree.errors import Conflict, Invalid, NotFound
from orgtree.models import Membership, RecoverySecret
from orgtree.people.actions import operator, tenants_of
from orgtree.people.connections import disconnect_all
from orgtree.retired_keys import possible_digests
from orgtree.sign_in import codes, events, second_factor
from orgtree.sign_in.identities import uses_provider

LINK_LIFE = timedelta(hours=1)
NO_MATCH = (
    "That name and recovery code do not match, or the code was used already. Codes also stop working if the server "
    "loses its secret key. If none of yours works, ask an operator for a link."
)


def issue_link(issuer: User, name: str) -> str:
    """The link's secret, which is not kept. It replaces any earlier link."""
    person, secret = _someone_else(issuer, name), secrets.token_urlsafe(24)
    digest = keyed_digest("recovery link", secret.encode())
    with transaction.atomic():
        _links().filter(person=person).delete()
        RecoverySecret.objects.create(person=person, digest=digest, expires_at=timezone.now() + LINK_LIFE)
    events.record(person, "account.recover", operator(issuer), step="issued a link")
    return secret


def last_link_issued() -> datetime | None:
    link = _links().order_by("expires_at").last()
    return link.expires_at - LINK_LIFE if link and link.expires_at else None


def end_second_factor(issuer: User, name: str) -> None:
    """For someone who has lost both their app and their codes."""
    second_factor.turn_off(_someone_else(issuer, name), operator(issuer))


def read_link(secret: str) -> RecoverySecret:
    live = _links().filter(expires_at__gt=timezone.now(), person__is_active=True)
    digests = possible_digests("recovery link", secret.encode())
    return first_or(live.filter(digest__in=digests).select_related("person"), NotFound("no such link"))


def read_code(name: str, code: str, address: str) -> RecoverySecret:
    if person := _with_password(name):
        if secret := codes.matching(person, code).first():
            return secret
        events.record_failure(person, "account.recover", "wrong recovery code", address)
    raise Invalid(NO_MATCH)


def recover(secret: RecoverySecret, second_code: str, password: str, address: str) -> None:
    """Spends a link or a code. The new password ends the person's sessions and connections."""
    person, by_code = secret.person, secret.kind == "code"
    second_factor.require(person, second_code, "account.recover", address, app_only=by_code)
    with transaction.atomic():
        User.objects.select_for_update().get(pk=person.pk)  # before any code, as `codes.renew` does
        if not RecoverySecret.objects.filter(pk=secret.pk).delete()[0]:
            raise Conflict("That was used a moment ago.")
        change_password(person, password, keep_codes=by_code)  # whoever has one code has the whole set
    _end_connections(person)
    events.record(person, "account.recover", step=f"used a {secret.kind}", address=address)


def change_password(person: User, password: str, *, keep_codes: bool = False) -> None:
    """The person's connected clients stay."""
    person.password = make_password(password)  # `set_password` would call `PasswordWatcher`
    person.save(update_fields=["password"])
    _end_old_password(person, keep_codes=keep_codes)


class PasswordWatcher:
    """Among the password validators, because Django tells those of each new password, as from `sgm changepassword`."""

    def validate(self, password: str, user: User | None = None) -> None:
        pass

    def get_help_text(self) -> str:
        return ""

    def password_changed(self, password: str, user: User) -> None:
        if user.is_superuser or Membership.objects.filter(person=user).exists():  # or else it is being created
            _end_old_password(user)
            transaction.on_commit(partial(_end_connections, user))


def _end_old_password(person: User, *, keep_codes: bool = False) -> None:
    """Whoever knew it must not keep a way back in, and failed guesses at it are no reason to refuse the new one."""
    endings.note_credential(person, "password")
    lift_lockouts(username=person.username)
    _links().filter(person=person).delete()
    if not (keep_codes or second_factor.is_on(person)):  # with one, the password alone could make no codes
        codes.unspent(person).delete()


def _end_connections(person: User) -> None:
    """After the change, since a transaction enters one tenant."""
    for tenant in tenants_of(person):
        disconnect_all(administrator(tenant, SYSTEM), person)


def _someone_else(issuer: User, name: str) -> User:
    operator(issuer)
    person = _with_password(name)
    if person is None:
        raise Invalid.field("name", "No account with a password has this name.")
    if person == issuer:
        raise Invalid.field("name", "That is you. Ask another operator.")
    return person


def _with_password(name: str) -> User | None:
    person = User.objects.filter(username=User.normalize_username(name), is_active=True).first()
    return None if person is None or uses_provider(person) else person


def _links() -> QuerySet[RecoverySecret]:
    return RecoverySecret.objects.exclude(expires_at=None)
