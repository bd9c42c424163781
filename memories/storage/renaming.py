"""Putting all that is stored under one user under another. Callers have shut out the tenant's writers."""

from collections.abc import Mapping
from uuid import UUID

from django.db.models import F

from memories.models import Memory, Miss, Proposal, Shelf
from memories.storage import erasing, writing
from orgtree.storage.sql import execute, number_array


def rename(tenant_id: int, old: str, new: str) -> None:
    """Until `set_fingerprints`, nothing of theirs passes for a repeat. A fingerprint holds the old name, so a commit
    under that name would get the new one's memory."""
    shelves = Shelf.objects.filter(tenant=tenant_id)
    taken = {(shelf.namespace_id, shelf.project): shelf.pk for shelf in shelves.filter(user=new)}
    for shelf in shelves.filter(user=old):
        Memory.objects.filter(tenant=tenant_id, shelf=shelf).update(fingerprint=F("uuid"), attempt=None)
        if other_id := taken.get((shelf.namespace_id, shelf.project)):
            _merge(tenant_id, shelf.pk, other_id)
    shelves.filter(user=old).update(user=new)
    Proposal.objects.filter(tenant=tenant_id, user=old).update(user=new, fingerprint=F("id"), attempt=None)
    Miss.objects.filter(tenant=tenant_id, user=old).update(user=new)


def _merge(tenant_id: int, shelf_id: int, other_id: int) -> None:
    """Postings, vectors and counts name their shelf, so they are made again."""
    versions = Memory.objects.filter(tenant=tenant_id, shelf=shelf_id)
    current = list(versions.filter(current=True).values_list("id", flat=True))
    for memory_id in current:
        writing.retire(tenant_id, memory_id)
    versions.update(shelf=other_id)
    for memory_id in current:
        writing.make_current(tenant_id, memory_id)
    erasing.drop_if_empty(tenant_id, [shelf_id])


def set_fingerprints(tenant_id: int, by_id: Mapping[int, UUID]) -> None:
    execute(
        """UPDATE memory_plugin.memory SET fingerprint = mark
           FROM unnest(%(ids)s::bigint[], %(marks)s::uuid[]) given(key, mark)
           WHERE tenant_id = %(tenant)s AND id = key AND id = ANY(%(ids)s::bigint[])""",
        tenant=tenant_id,
        ids=number_array(by_id),
        marks=list(by_id.values()),
    )


def set_proposal_fingerprint(tenant_id: int, proposal_id: UUID, fingerprint: UUID) -> None:
    """Unless an equal one waited under the new name already."""
    proposals = Proposal.objects.filter(tenant=tenant_id)
    if not proposals.filter(fingerprint=fingerprint).exists():
        proposals.filter(id=proposal_id).update(fingerprint=fingerprint)
