"""A new password for someone who forgot theirs: by a code that they kept, or by a link from an operator.

A tenant's admin has no part in it. Whoever can set an account's password holds every role that it has or later gets.
"""

import secrets
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from orgtree.acting import endings
from orgtree.callers import SYSTEM, administrator
from orgtree.digests import keyed_digest
from orgtree.errors import Conflict, Invalid, NotFound
from orgtree.models import RecoverySecret
from orgtree.people.actions import operator, tenants_of
from orgtree.people.connections import disconnect_all
from orgtree.people.lockouts import has_new_password
from orgtree.retired_keys import possible_digests
from orgtree.sign_in import codes, events, second_factor
from orgtree.sign_in.identities import uses_provider

LINK_LIFE = timedelta(hours=1)
NO_MATCH = (
    "That name and recovery code do not match, or the code was used already. Codes also stop working if the server "
    "loses its secret key. If none of yours works, ask an operator for a link."
)

_knows_password = ContextVar("knows_password", default=False)


def issue_link(issuer: User, name: str) -> str:
    """The link's secret, which is not kept. It replaces any earlier link."""
    person, secret = _someone_else(issuer, name), secrets.token_urlsafe(24)
    with transaction.atomic():
        _links().filter(person=person).delete()
        RecoverySecret.objects.create(person=person, digest=_digest(secret), expires_at=timezone.now() + LINK_LIFE)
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
    link = live.filter(digest__in=possible_digests("recovery link", secret.encode())).select_related("person").first()
    if link is None:
        raise NotFound("no such link")
    return link


def recover_by_link(link: RecoverySecret, code: str, password: str, address: str) -> User:
    second_factor.require(link.person, code, "account.recover", address)
    with transaction.atomic():
        _spend(link, password)
    events.record(link.person, "account.recover", step="used a link", address=address)
    return link.person


def recover_by_code(name: str, recovery_code: str, code: str, password: str, address: str) -> User:
    person = _with_password(name)
    secret = codes.find(person, recovery_code) if person else None
    if person is None or secret is None:
        if person:
            events.record_failure(person, "account.recover", "wrong recovery code", address=address)
        raise Invalid(NO_MATCH)
    second_factor.require(person, code, "account.recover", address, app_only=True)
    with transaction.atomic():
        User.objects.select_for_update().get(pk=person.pk)  # or a code spent meanwhile would come back
        # Whoever has one code has the whole set, so the others outlive this new password.
        others = list(codes.unspent(person).exclude(pk=secret.pk))
        _spend(secret, password)
        RecoverySecret.objects.bulk_create(others, ignore_conflicts=True)
    events.record(person, "account.recover", step="used a code", address=address)
    return secret.person


def change_password(person: User, password: str) -> None:
    """For someone who has given the old one, and so keeps their connected clients."""
    changing = _knows_password.set(True)
    try:
        person.set_password(password)
        person.save(update_fields=["password"])
    finally:
        _knows_password.reset(changing)


def end_on_new_password(instance: User, created: bool, **kwargs: Any) -> None:
    """Receives `post_save`. Whoever knew the old password must not keep a way back in."""
    if has_new_password(instance, created):
        endings.note_credential(instance, "password")
        _links().filter(person=instance).delete()
        if not second_factor.is_on(instance):  # with one, the password alone could make no codes
            codes.unspent(instance).delete()
        if not _knows_password.get():  # a recovery, or `sgm changepassword`
            transaction.on_commit(partial(_end_connections, instance))


def _end_connections(person: User) -> None:
    """After the change, since a transaction enters one tenant."""
    for tenant in tenants_of(person):
        disconnect_all(administrator(tenant, SYSTEM), person)


def _spend(secret: RecoverySecret, password: str) -> None:
    """The new password ends the person's sessions and connections, and lifts their lock-outs."""
    if not RecoverySecret.objects.filter(pk=secret.pk).delete()[0]:
        raise Conflict("That was used a moment ago.")
    secret.person.set_password(password)
    secret.person.save(update_fields=["password"])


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


def _digest(secret: str) -> str:
    return keyed_digest("recovery link", secret.encode())
