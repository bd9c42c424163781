"""Noting what a restore of an older backup would bring back. `sgm_site.backups` copies them out of the database."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from enum import StrEnum
from itertools import islice
from typing import Any, Literal, NamedTuple
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Min, Subquery
from django.db.models.functions import Now

from orgtree.callers import Caller
from orgtree.models import Ending, Node, Tenant

IDS_AN_ENTRY = 1000
NO_TENANT = 0  # in an entry about an account, which may open many

_replaying = ContextVar("replaying", default=False)


class Kind(StrEnum):
    """Ledgers hold these values, so one that is taken out goes into `sgm_site.backups.replaying`."""

    TENANT_DELETED = "tenant.deleted"
    NODE_DELETED = "node.deleted"
    NODE_MOVED = "node.moved"
    STOPPED = "stopped"  # a tenant is suspended or a node archived, or is so no longer
    ACCESS_ENDED = "access.ended"  # a token, a grant, a person's role, an invitation or a group's mapping
    ACCESS_NARROWED = "access.narrowed"  # one of those may do less; a replay does not work out how much
    TOKEN_ROTATED = "token.rotated"  # noqa: S105
    CREDENTIAL_CHANGED = "credential.changed"
    ERASED = "erased"  # versions, proposals or missed queries
    UPLOADS_ERASED = "uploads.erased"  # one, or with no subject all that the tenant had
    RETRACTION = "retraction"  # of a memory, by its first version; or it is undone


class Outcome(NamedTuple):
    """Of replaying one ending."""

    changed: bool
    advice: str = ""  # what a person must finish


Replayer = Callable[[Caller, Ending], Outcome]


def note(tenant_id: int, kind: Kind, subject: object = "", **facts: Any) -> None:
    """In the transaction of the act. Give it ids, times and switches, and never a text or a name."""
    if not _replaying.get():
        created_at = Subquery(Tenant.objects.filter(pk=tenant_id).values("created_at"))
        Ending.objects.create(
            tenant_id=tenant_id, tenant_created_at=created_at, kind=kind, subject=str(subject), facts=facts
        )


def note_ids(tenant_id: int, kind: Kind, ids: Iterable[UUID], **facts: Any) -> None:
    remaining = map(str, ids)
    while some := list(islice(remaining, IDS_AN_ENTRY)):
        note(tenant_id, kind, ids=some, **facts)


def note_credential(person: User, which: Literal["password", "second factor", "recovery codes"]) -> None:
    """What opened the account until now no longer does."""
    if not _replaying.get():
        account = {"tenant_id": NO_TENANT, "tenant_created_at": person.date_joined, "subject": person.pk}
        Ending.objects.create(**account, kind=Kind.CREDENTIAL_CHANGED, facts={"which": which})


@contextmanager
def replaying() -> Iterator[None]:
    """What is done again is in the ledger already."""
    outer = _replaying.set(True)
    try:
        yield
    finally:
        _replaying.reset(outer)


def seconds_unwritten() -> float:
    """The age of the oldest ending that is in no ledger yet."""
    age = Ending.objects.filter(number=None).aggregate(age=Now() - Min("at"))["age"]
    return age.total_seconds() if age else 0


def mark_of(node: Node) -> str:
    """A restore winds the counters back, so a number alone may come to mean another node."""
    return f"{node.pk}@{node.created_at.astimezone(UTC).isoformat()}"


def marked_node(tenant_id: int, mark: str) -> Node | None:
    number, _, created_at = mark.partition("@")
    return Node.objects.filter(tenant=tenant_id, pk=number, created_at=datetime.fromisoformat(created_at)).first()
