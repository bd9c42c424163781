"""Writes that wait for review."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from memories.models import Namespace, Proposal
from memories.places import Place, Region
from memories.storage import records
from memories.storage.erasing import BATCH
from memories.storage.records import AUTHOR_COLUMNS, TOKEN_KINDS, Author, Record
from memories.storage.shelves import near
from memories.storage.writing import RepeatMarks
from orgtree.acting import endings
from orgtree.storage.shards import find_tenants

Action = Proposal.Action
_STORED_FIELDS = ("content", "tags", "metadata", "pinned")


class Proposed(NamedTuple):
    action: str
    record: Record  # as it would be, with the proposal's id, author and time
    marks: RepeatMarks
    target: Record | None = None  # the version that it would replace, retract or move
    follows_key: bool = False
    reason: str = ""
    withdrawn: tuple[UUID, ...] = ()  # the earlier proposals for its key, when it is made

    @property
    def places(self) -> list[Place]:
        return [self.record.place, *([self.target.place] if self.target else [])]


def add(tenant_id: int, proposal: Proposed) -> None:
    record, author = proposal.record, proposal.record.author
    is_commit = proposal.action == Action.COMMIT
    # An equal one that has expired may be waiting for the sweep.
    _of(tenant_id).filter(author_node_id=author.node_id, fingerprint=proposal.marks.fingerprint).delete()
    Proposal.objects.create(
        tenant_id=tenant_id,
        id=record.uuid,
        action=proposal.action,
        **record.place._asdict()
        | {"namespace": Namespace.objects.get(tenant=tenant_id, address=record.place.namespace)},
        key=record.key or "",
        target_id=proposal.target.id if proposal.target and not proposal.follows_key else None,
        follows_key=proposal.follows_key,
        fields={name: getattr(record, name) for name in _STORED_FIELDS} if is_commit else {"reason": proposal.reason},
        **author.as_columns(),
        **proposal.marks._asdict(),
        created_at=record.created_at,
        occurred_at=record.occurred_at if is_commit else None,
        expires_at=record.expires_at if is_commit else None,
    )


def by_id(tenant_id: int, ids: Collection[UUID]) -> list[Proposed]:
    return _loaded(tenant_id, _with_namespaces(tenant_id).filter(id__in=ids))


def by_fingerprint(tenant_id: int, author_node_id: int, fingerprint: UUID) -> Proposed | None:
    rows = _with_namespaces(tenant_id).filter(author_node_id=author_node_id, fingerprint=fingerprint)
    return next(iter(_loaded(tenant_id, rows)), None)


def oldest(
    tenant_id: int, region: Region, author_node_id: int | None, after: UUID | None, limit: int
) -> tuple[list[Proposed], UUID | None]:
    """A page of those in the region's namespaces and of its users, and the id to go on from."""
    rows = _near(tenant_id, region, author_node_id).order_by("id")
    page = list((rows.filter(id__gt=after) if after else rows)[: limit + 1])
    return _loaded(tenant_id, page[:limit]), page[limit - 1].id if len(page) > limit else None


def count_by(tenant_id: int, author: Author) -> int:
    return _of(tenant_id).filter(author_node_id=author.node_id, author_id=author.actor.id).count()


def ids_in(
    tenant_id: int, region: Region, author_node_id: int | None = None, token_id: UUID | None = None, key: str = ""
) -> list[UUID]:
    rows = _near(tenant_id, region, author_node_id)
    if token_id:
        rows = rows.filter(author_kind__in=TOKEN_KINDS, author_id=str(token_id))
    found = (rows.filter(key=key) if key else rows).values_list("id", "namespace__address", *Place._fields[1:])
    return [proposal_id for proposal_id, *place in found if region.holds(Place(*place))]


def remove(tenant_id: int, ids: Collection[UUID]) -> int:
    endings.note_ids(tenant_id, endings.Kind.ERASED, ids)
    return _of(tenant_id).filter(id__in=ids).delete()[0] if ids else 0


def following_key(tenant_id: int, author_node_id: int | None, place: Place, key: str, token_id: str = "") -> list[UUID]:
    rows = _near(tenant_id, place.region, author_node_id).filter(key=key, follows_key=True)
    if token_id:
        rows = rows.filter(author_id=token_id)
    return list(rows.filter(project=place.project, session=place.session, task=place.task).values_list("id", flat=True))


def tenants_with_due_proposals() -> list[int]:
    return find_tenants("SELECT * FROM tenants_with_due_proposals(%(among)s)")


def remove_due(tenant_id: int, retention_days: int | None) -> int:
    expired = Namespace.objects.filter(tenant=tenant_id, expires_at__lte=Now())
    due = Q(expires_at__lte=Now()) | Q(namespace__in=expired)
    if retention_days:
        due |= Q(created_at__lte=Now() - timedelta(days=retention_days))
    rows = _of(tenant_id).filter(due).select_for_update(skip_locked=True)
    return remove(tenant_id, list(rows.values_list("id", flat=True)[:BATCH]))


def _of(tenant_id: int) -> QuerySet[Proposal]:
    return Proposal.objects.filter(tenant=tenant_id)


def _with_namespaces(tenant_id: int) -> QuerySet[Proposal]:
    return _of(tenant_id).filter(namespace__tenant=tenant_id).select_related("namespace")


def _near(tenant_id: int, region: Region, author_node_id: int | None) -> QuerySet[Proposal]:
    rows = _with_namespaces(tenant_id).filter(near(region))
    return rows if author_node_id is None else rows.filter(author_node_id=author_node_id)


def _loaded(tenant_id: int, rows: Iterable[Proposal]) -> list[Proposed]:
    """Without those that have expired, or whose target has."""
    now = timezone.now()
    rows = [row for row in rows if all(not at or at > now for at in (row.expires_at, row.namespace.expires_at))]
    targets = records.by_id(tenant_id, {row.target_id for row in rows if row.target_id})
    return [
        _proposed(row, targets.get(row.target_id or 0)) for row in rows if not row.target_id or row.target_id in targets
    ]


def _proposed(row: Proposal, target: Record | None) -> Proposed:
    place = Place(row.namespace.address, row.user, row.project, row.session, row.task)
    author = Author.from_columns(*(getattr(row, column) for column in AUTHOR_COLUMNS))
    marks = RepeatMarks(row.fingerprint, row.attempt)
    if target and row.action != Action.COMMIT:
        record = as_proposed(target, place, author, row.id, row.created_at)
        return Proposed(row.action, record, marks, target, reason=row.fields["reason"])
    record = Record(
        place=place,
        author=author,
        id=0,
        uuid=row.id,
        created_at=row.created_at,
        occurred_at=row.occurred_at or row.created_at,
        expires_at=row.expires_at,
        supersedes=target.uuid if target else None,
        first_version=row.id,
        current=False,
        embedded=False,
        key=row.key or None,
        **row.fields,
    )
    return Proposed(row.action, record, marks, target, row.follows_key)


def as_proposed(target: Record, place: Place, author: Author, uuid: UUID, at: datetime) -> Record:
    """For a retraction or a move, which keep no text of their own."""
    unstored: dict[str, Any] = {"id": 0, "current": False, "embedded": False, "retraction": None}
    return target._replace(place=place, author=author, uuid=uuid, created_at=at, supersedes=target.uuid, **unstored)
