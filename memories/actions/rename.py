"""A person's memories follow them when agents come to know them by another name."""

from typing import Any

from memories.actions.commit import fingerprint_of
from memories.actions.propose import fingerprint_of_change
from memories.places import Region
from memories.storage import erasing, proposals, records, renaming, shelves, tallies
from orgtree.acting import audit
from orgtree.acting.guards import inspecting
from orgtree.callers import Caller
from orgtree.storage.locks import shut_out_writers


def count_under(caller: Caller, user: str) -> int:
    """Versions and proposals."""
    with inspecting(caller, "census"):
        region = Region(None, frozenset({user}))
        return tallies.versions_in(caller.tenant_id, region) + len(proposals.ids_in(caller.tenant_id, region))


def follow_person(caller: Caller, old: str, new: str, **kwargs: Any) -> None:
    """Receives `user_renamed`."""
    tenant_id, region = caller.tenant_id, Region(None, frozenset({old}))
    shut_out_writers(tenant_id)  # or a client of theirs could make a shelf under the old name, before it is ended
    shelves.lock_regions(tenant_id, [Region(None, frozenset({old, new}))])  # against the worker
    ids = erasing.ids_in(tenant_id, shelves.lock_regions(tenant_id, [region]))
    proposed = proposals.ids_in(tenant_id, region)
    renaming.rename(tenant_id, old, new)
    for start in range(0, len(ids), erasing.BATCH):
        versions = records.by_id(tenant_id, ids[start : start + erasing.BATCH].tolist()).values()
        renaming.set_fingerprints(tenant_id, {version.id: fingerprint_of(version) for version in versions})
        audit.record(
            caller,
            "move",
            namespaces=[caller.root],
            users=[old, new],
            memory_ids=(version.uuid for version in versions),
            lasting=True,
            former_user=audit.user_digest(tenant_id, old),
        )
    for pending in proposals.by_id(tenant_id, proposed):
        record = pending.record
        if pending.target and pending.action != proposals.Action.COMMIT:
            fingerprint = fingerprint_of_change(pending.action, pending.target, record.place)
        else:
            fingerprint = fingerprint_of(record)
        renaming.set_proposal_fingerprint(tenant_id, record.uuid, fingerprint)
