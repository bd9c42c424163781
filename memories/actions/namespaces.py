"""Namespaces: which a caller has, a new agent's briefing on them, and their rules."""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

from django.utils import timezone

from memories import policy
from memories.actions.steps import acting_afresh
from memories.models import Namespace
from memories.places import NamedPlace, Place
from memories.redaction.redactor import Redactor
from memories.storage.selection import Filters, select
from memories.storage.shelves import ensure_namespace
from memories.storage.tallies import count_by_shelf
from orgtree.acting import audit
from orgtree.acting.guards import inspecting, lock_tenant
from orgtree.addresses import kind_of
from orgtree.callers import Caller
from orgtree.models import Grant, Node, Tenant
from orgtree.tree.lookup import Tree


class Listed(NamedTuple):
    address: str
    kind: str
    access: str  # write, read or inherit
    metadata: dict[str, Any]
    expires_at: datetime | None
    review: bool


class Holding(NamedTuple):
    namespace: str
    access: str  # write, read or inherit
    memories: int


class Briefing(NamedTuple):
    workspace: str | None
    team: str | None
    namespaces: list[Holding]  # from the caller's home up to the organization, and then its grants


def list_namespaces(caller: Caller) -> list[Listed]:
    """What the caller may read, used yet or not. Expired ones show only to those who oversee the tenant."""
    with audit.acting(caller, "namespace.list"):
        addresses = {*caller.lineage, *caller.grants}
        rows = Namespace.objects.filter(tenant=caller.tenant_id)
        if caller.cross_scope:
            nodes = Node.objects.filter(tenant=caller.tenant_id).values_list("kind", "slug")
            addresses.update(f"{kind}:{slug}" for kind, slug in nodes)
            addresses.update(Grant.objects.filter(tenant=caller.tenant_id).values_list("namespace", flat=True))
        else:
            rows = rows.filter(address__in=addresses)
        namespaces = {address: Namespace(address=address) for address in addresses} | {row.address: row for row in rows}
        now, archived = timezone.now(), Tree(caller).archived()
        return [
            _listed(caller, namespace, archived)
            for address, namespace in sorted(namespaces.items())
            if policy.may_read(caller, Place(address))
            and not (caller.is_agent and namespace.expires_at and namespace.expires_at <= now)
        ]


def brief(caller: Caller) -> Briefing:
    """It counts what a query that names no place would search."""
    with acting_afresh(caller, "briefing"):
        reach = policy.reach_to_recall(
            caller, Tree(caller), NamedPlace(), inherit=None, cross_scope=False, listing=False
        )
        selection = select(caller.tenant_id, reach.regions, Filters())
        counts: Counter[str] = Counter()
        for shelf_id, count in count_by_shelf(selection).items():
            if policy.may_read(caller, place := Place(*selection.names[shelf_id])):
                counts[place.namespace] += count
        access = {listed.address: listed.access for listed in list_namespaces(caller)}
        usual = dict.fromkeys([*reversed(caller.lineage), *sorted(caller.grants)])
        holdings = [Holding(address, access[address], counts[address]) for address in usual if address in access]
        audit.record(
            caller, "briefing", namespaces=(holding.namespace for holding in holdings), users=[reach.place.user]
        )
        if not caller.is_agent:
            return Briefing(None, None, holdings)
        return Briefing(caller.home, policy.parent_team(caller) or None, holdings)


def read_rules(caller: Caller, address: str) -> tuple[bool, datetime | None]:
    """Whether it is under review, and its expiry."""
    with inspecting(caller, "namespace.list", leads=True):
        policy.require_read(caller, [Place(address)])
        rows = Namespace.objects.filter(tenant=caller.tenant_id, address=address)
        return rows.values_list("review", "expires_at").first() or (False, None)


def change_namespace(caller: Caller, address: str, **changes: Any) -> Listed:
    """Sets any of `metadata`, `expires_at` and `review`."""
    with audit.acting(caller, "namespace.change"):
        policy.require_namespace_change(caller, address)
        if changes.keys() & {"expires_at", "review"}:
            caller.require_every_user()
        if "metadata" in changes:
            changes["metadata"] = Redactor(caller.settings.redact_secrets).metadata(changes["metadata"])
        lock_tenant(caller)
        rows = Namespace.objects.select_for_update(no_key=True).filter(tenant=caller.tenant_id)
        namespace = rows.get(pk=ensure_namespace(caller.tenant_id, address))
        before = {"expires_at": namespace.expires_at, "review": namespace.review}
        for name, value in changes.items():
            setattr(namespace, name, value)
        if namespace.review and not before["review"]:
            namespace.reviewed_after = Tenant.objects.get(pk=caller.tenant_id).rights_version
        rows.filter(pk=namespace.pk).update(**changes, reviewed_after=namespace.reviewed_after)
        # Metadata is callers' own text, so the event says only that it was set.
        after = {"expires_at": namespace.expires_at, "review": namespace.review, "metadata_set": "metadata" in changes}
        audit.record_change(caller, "namespace.change", address, before, after)
        return _listed(caller, namespace, Tree(caller).archived())


def _listed(caller: Caller, namespace: Namespace, archived: frozenset[str]) -> Listed:
    address = namespace.address
    writable = policy.writes(caller, address) and address not in archived
    access = "write" if writable else "inherit" if policy.only_inherits(caller, address) else "read"
    return Listed(address, kind_of(address), access, namespace.metadata, namespace.expires_at, namespace.review)
