"""Erasing what a restore brought back. The ledger lists ids, so nothing that was written since can be taken for it."""

from typing import Any
from uuid import UUID

from django.db.models import F, Q

from memories.models import Memory
from memories.storage import erasing, misses, proposals, shelves, writing
from memories.storage.records import Retraction
from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.endings import Kind, Outcome, Replayer, marked_node
from orgtree.core.models import Ending
from orgtree.core.tenancy import tenant_transaction

CAUSE = "ledger replayed"


def was_used_since(ending: Ending) -> bool:
    """Whether a memory was committed after this deletion to its tenant, or to or by its node or one below that."""
    with tenant_transaction(ending.tenant_id):
        later = Memory.objects.filter(tenant=ending.tenant_id, created_at__gt=ending.at)
        if ending.kind == Kind.TENANT_DELETED:
            return later.exists()
        node = marked_node(ending.tenant_id, ending.subject)
        if node is None:
            return False
        below = node.get_descendants(include_self=True).filter(tenant=ending.tenant_id).values("pk")
        return later.filter(Q(shelf__namespace__node__in=below) | Q(author_node_id__in=below)).exists()


def _erase_memories(caller: Caller, ending: Ending) -> Outcome:
    with audit.acting(caller, "erase"):
        if versions := _locked_versions(caller, ending):
            ids = [version.id for version in versions]
            erased = erasing.erase(caller.tenant_id, ids, always_restore=ending.facts["always_restore"])
            erased.record(caller, "erase", namespaces=[version.namespace for version in versions], cause=CAUSE)
        return Outcome(bool(versions))


def _undo_retractions(caller: Caller, ending: Ending) -> Outcome:
    """Those that an erased token had made."""
    with audit.acting(caller, "restore"):
        restored = [
            writing.make_current(caller.tenant_id, version.id)
            for version in _locked_versions(caller, ending)
            if version.retraction and Retraction.from_column(version.retraction).by.actor.id == ending.facts["token"]
        ]
        if restored:
            audit.record(caller, "restore", memory_ids=restored, lasting=True, restored=restored, cause=CAUSE)
        return Outcome(bool(restored))


def _end_proposals(caller: Caller, ending: Ending) -> Outcome:
    with audit.acting(caller, "erase"):
        proposals.take_turn(caller.tenant_id)
        return _recorded(caller, "proposals", proposals.remove(caller.tenant_id, _ids(ending)))


def _erase_misses(caller: Caller, ending: Ending) -> Outcome:
    with audit.acting(caller, "erase"):
        return _recorded(caller, "missed_queries", misses.erase(caller.tenant_id, _ids(ending)))


def _recorded(caller: Caller, what: str, count: int) -> Outcome:
    if count:
        erasing.Erased(0, [], []).record(caller, "erase", namespaces=[caller.root], cause=CAUSE, **{what: count})
    return Outcome(bool(count))


def _locked_versions(caller: Caller, ending: Ending) -> list[Any]:
    proposals.take_turn(caller.tenant_id)
    versions = Memory.objects.filter(tenant=caller.tenant_id, uuid__in=_ids(ending))
    shelves.lock_shelves(caller.tenant_id, set(versions.values_list("shelf_id", flat=True)))
    placed = versions.annotate(namespace=F("shelf__namespace__address"))
    return list(placed.values_list("id", "namespace", "retraction", named=True))


def _ids(ending: Ending) -> list[UUID]:
    return list(map(UUID, ending.facts["ids"]))


REPLAYERS: dict[Kind, Replayer] = {
    Kind.MEMORIES_ERASED: _erase_memories,
    Kind.RETRACTIONS_UNDONE: _undo_retractions,
    Kind.PROPOSALS_ENDED: _end_proposals,
    Kind.MISSES_ERASED: _erase_misses,
}
