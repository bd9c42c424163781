"""Erasing and retracting what a restore brought back. The ledger lists ids, so nothing later can be taken for it."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db.models import F, Q

from memories.models import Memory
from memories.storage import erasing, misses, proposals, shelves, writing
from memories.storage.records import Author, Retraction
from orgtree.acting import audit
from orgtree.acting.endings import Outcome
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Actor, Caller
from orgtree.models import Ending, Node
from orgtree.storage.locks import begin_erasure

CAUSE = "ledger replayed"


def was_used_since(ending: Ending, node: Node | None) -> bool:
    """Whether a memory was committed after this deletion to its tenant, or to or by its node or one below that."""
    with tenant_transaction(ending.tenant_id):
        later = Memory.objects.filter(tenant=ending.tenant_id, created_at__gt=ending.at)
        if node:
            below = node.get_descendants(include_self=True).filter(tenant=ending.tenant_id).values("pk")
            later = later.filter(Q(shelf__namespace__node__in=below) | Q(author_node_id__in=below))
        return later.exists()


def erase(caller: Caller, ending: Ending) -> Outcome:
    """Whichever versions, proposals and missed queries have the ids."""
    ids, tenant_id = list(map(UUID, ending.facts["ids"])), caller.tenant_id
    with audit.acting(caller, "erase"):
        versions = _locked_versions(tenant_id, Q(uuid__in=ids))
        others = {"proposals": proposals.remove(tenant_id, ids), "missed_queries": misses.erase(tenant_id, ids)}
        if not (versions or any(others.values())):
            return Outcome(False)
        always = ending.facts.get("always_restore", False)
        erased = erasing.erase(tenant_id, [version.id for version in versions], always_restore=always)
        erased.record(caller, "erase", namespaces=[it.namespace for it in versions], cause=CAUSE, **others)
        return Outcome(True)


def retract(caller: Caller, ending: Ending) -> Outcome:
    """A move's copy is lost like any write since the backup, but its old readers must not get it back."""
    facts = ending.facts
    if facts.get("undone"):
        return _undo_retraction(caller, ending)
    with audit.acting(caller, "retract"):
        standing = Q(first_version=ending.subject, current=True, created_at__lte=ending.at)
        for version in _locked_versions(caller.tenant_id, standing):
            # As the token's, so that erasing by that token still undoes it.
            by = replace(caller, actor=Actor("token", facts["token"], caller.actor.name)) if facts["token"] else caller
            writing.retract(caller.tenant_id, version.id, Retraction(ending.at, Author.of(by)))
            named: dict[str, Any] = {"namespaces": [version.namespace], "memory_ids": [version.uuid]}
            audit.record(caller, "retract", **named, lasting=True, cause=CAUSE)
            advice = f"memory {version.uuid}: retracted, because it had been moved. Bring it back and move it again."
            return Outcome(True, advice if facts["moved"] else "")
        return Outcome(False)


def _undo_retraction(caller: Caller, ending: Ending) -> Outcome:
    which = Q(first_version=ending.subject) | Q(uuid__in=ending.facts.get("ids", ()))
    with audit.acting(caller, "restore"):
        restored = [
            writing.make_current(caller.tenant_id, version.id)
            for version in _locked_versions(caller.tenant_id, which)
            if version.retraction and Retraction.from_column(version.retraction).at <= ending.at
        ]
        if restored:
            erasing.record_restored(caller, restored, cause=CAUSE)
        return Outcome(bool(restored))


def _locked_versions(tenant_id: int, which: Q) -> list[Any]:
    begin_erasure(tenant_id)
    versions = Memory.objects.filter(which, tenant=tenant_id)
    shelves.lock_shelves(tenant_id, set(versions.values_list("shelf_id", flat=True)))
    placed = versions.annotate(namespace=F("shelf__namespace__address"))
    return list(placed.values_list("id", "uuid", "namespace", "retraction", named=True))
