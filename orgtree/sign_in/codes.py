"""Recovery codes. One stands in for the password or for the second factor, and never for both."""

import re

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils.crypto import get_random_string

from orgtree.acting import endings
from orgtree.digests import keyed_digest
from orgtree.models import RecoverySecret
from orgtree.retired_keys import possible_digests
from orgtree.sign_in import events

COUNT = 8
LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none that looks like another; 16 of them make 79 bits


def renew(person: User) -> list[str]:
    """New codes in place of the old. Only their digests are kept."""
    codes = ["-".join(get_random_string(4, LETTERS) for _ in range(4)) for _ in range(COUNT)]
    with transaction.atomic():
        User.objects.select_for_update().get(pk=person.pk)  # or two sets made at once would both stay
        if unspent(person).delete()[0]:
            endings.note_credential(person, "recovery codes")
        digests = (keyed_digest("recovery code", _owned(person, code)) for code in codes)
        RecoverySecret.objects.bulk_create(RecoverySecret(person=person, digest=digest) for digest in digests)
    events.record(person, "account.recover", step="made codes")
    return codes


def unspent(person: User) -> QuerySet[RecoverySecret]:
    return RecoverySecret.objects.filter(person=person, expires_at=None)


def describe(person: User) -> str:
    """In words that change when the codes do."""
    numbers = unspent(person).values_list("pk", flat=True)
    return f"{len(numbers)} left, up to number {max(numbers)}" if numbers else ""


def matching(person: User, code: str) -> QuerySet[RecoverySecret]:
    return unspent(person).filter(digest__in=possible_digests("recovery code", _owned(person, code)))


@transaction.atomic
def spend(person: User, code: str) -> bool:
    if spent := bool(matching(person, code).delete()[0]):
        endings.note_credential(person, "recovery codes")
    return spent


def bare(code: str) -> str:
    """Without the ways in which people write the same code."""
    return re.sub(r"[\W_]", "", code).lower()


def _owned(person: User, code: str) -> bytes:
    return f"{person.pk}:{bare(code)}".encode()
