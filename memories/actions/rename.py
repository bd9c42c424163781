"""A person's memories follow them when agents come to know them by another name."""

from typing import Any

from django.db.models import F

from memories.actions.drafts import fingerprint_of
from memories.actions.propose import fingerprint_of_change
from memories.models import Memory, Miss, Proposal, Shelf
from memories.places import Region
from memories.storage import erasing, proposals, records, shelves, writing
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.storage.locks import shut_out_writers


def follow_person(caller: Caller, old: str, new: str, **kwargs: Any) -> None:
    """Receives `user_renamed`."""
    tenant_id, region = caller.tenant_id, Region(None, frozenset({old}))
    shut_out_writers(tenant_id)  # or a client of theirs could make a shelf under the old name, before it is ended
    shelves.lock_regions(tenant_id, [Region(None, frozenset({old, new}))])  # against the worker
    ids = erasing.ids_in(tenant_id, shelves.lock_regions(tenant_id, [region]))
    proposed = proposals.ids_in(tenant_id, region)
    _rename(tenant_id, old, new)
    for start in range(0, len(ids), erasing.BATCH):
        versions = records.by_id(tenant_id, ids[start : start + erasing.BATCH].tolist()).values()
        writing.set_fingerprints(tenant_id, {version.id: fingerprint_of(version) for version in versions})
        audit.record(
            caller,
            "move",
            namespaces=[caller.root],
            users=[old, new],
            memory_ids=(version.uuid for version in versions),
            lasting=True,
            former_user=audit.user_digest(tenant_id, old),
        )
    for proposal in proposals.by_id(tenant_id, proposed):
        record = proposal.record
        if proposal.target and proposal.action != proposals.Action.COMMIT:
            fingerprint = fingerprint_of_change(proposal.action, proposal.target, record.place)
        else:
            fingerprint = fingerprint_of(record)
        waiting = Proposal.objects.filter(tenant=tenant_id)
        if not waiting.filter(fingerprint=fingerprint).exists():  # or an equal one waited under the new name already
            waiting.filter(id=record.uuid).update(fingerprint=fingerprint)


def _rename(tenant_id: int, old: str, new: str) -> None:
    """It blanks their fingerprints, which hold the old name: a commit under that would get the new one's memory."""
    stored = Shelf.objects.filter(tenant=tenant_id)
    taken = {(shelf.namespace_id, shelf.project): shelf.pk for shelf in stored.filter(user=new)}
    for shelf in stored.filter(user=old):
        Memory.objects.filter(tenant=tenant_id, shelf=shelf).update(fingerprint=F("uuid"), attempt=None)
        if other_id := taken.get((shelf.namespace_id, shelf.project)):
            _merge(tenant_id, shelf.pk, other_id)
    stored.filter(user=old).update(user=new)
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
