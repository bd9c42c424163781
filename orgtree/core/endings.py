"""Noting what a restore of an older backup would bring back. `sgm_site.ledger` copies the notes out of the database."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Min, Subquery
from django.db.models.functions import Now

from orgtree.core.callers import Caller
from orgtree.core.models import Ending, Node, Tenant

IDS_AN_ENTRY = 1000

_replaying = ContextVar("replaying", default=False)


class Kind(StrEnum):
    """Ledgers hold these values, so none may be changed or taken out."""

    TENANT_DELETED = "tenant.deleted"
    TENANT_SUSPENSION = "tenant.suspension"
    NODE_DELETED = "node.deleted"
    NODE_MOVED = "node.moved"
    NODE_ARCHIVAL = "node.archival"
    TOKEN_REVOKED = "token.revoked"  # noqa: S105
    TOKEN_ROTATED = "token.rotated"  # noqa: S105
    TOKEN_RIGHTS = "token.rights"  # noqa: S105
    TOKEN_PINNED = "token.pinned"  # noqa: S105
    GRANT_WITHDRAWN = "grant.withdrawn"
    GRANT_ACCESS = "grant.access"
    PERSON_REMOVED = "person.removed"
    PERSON_ROLE = "person.role"
    PERSON_USER = "person.user"
    INVITATION_ENDED = "invitation.ended"
    GROUP_UNMAPPED = "group.unmapped"
    GROUP_ROLE = "group.role"
    MEMORIES_ERASED = "memories.erased"
    RETRACTIONS_UNDONE = "retractions.undone"
    PROPOSALS_ENDED = "proposals.ended"
    MISSES_ERASED = "misses.erased"
    UPLOADS_ERASED = "uploads.erased"
    UPLOAD_DISCARDED = "upload.discarded"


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


def marks_of(tenant_id: int, node_ids: list[int]) -> list[str]:
    return [mark_of(node) for node in Node.objects.filter(tenant=tenant_id, pk__in=node_ids)]


def marked_node(tenant_id: int, mark: str) -> Node | None:
    number, _, created_at = mark.partition("@")
    return Node.objects.filter(tenant=tenant_id, pk=number, created_at=datetime.fromisoformat(created_at)).first()
