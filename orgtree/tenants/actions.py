"""What operators and commands do to whole tenants."""

from uuid import UUID

from django.db import IntegrityError
from django.dispatch import Signal
from django.utils import timezone

from orgtree.acting import audit, endings, rights
from orgtree.acting.guards import changing
from orgtree.acting.tenancy import tenant_transaction
from orgtree.addresses import ORG, SLUG_RULE, is_slug
from orgtree.callers import Actor, administrator
from orgtree.errors import Conflict, Invalid
from orgtree.models import Activity, Grant, GroupMapping, Invitation, Membership, Node, Tenant, Token
from orgtree.people.actions import remove_member
from orgtree.storage.installation import next_tenant_id
from orgtree.storage.locks import lock_nodes, shut_out_writers

# Sent inside the deleting transaction with `caller`. A receiver erases all that it keeps for the tenant.
tenant_deleting = Signal()


def find_tenant(slug: str) -> Tenant | None:
    return Tenant.objects.filter(slug=slug, deleted_at=None).first() if is_slug(slug) else None


def create_tenant(actor: Actor, slug: str, name: str = "") -> Tenant:
    if not is_slug(slug):
        raise Invalid.field("slug", SLUG_RULE)
    # The id comes first, so that the tenant, its root and its first event share one transaction.
    tenant_id = next_tenant_id()
    with tenant_transaction(tenant_id):
        try:
            tenant = Tenant.objects.create(pk=tenant_id, slug=slug)
        except IntegrityError:
            raise Conflict.field("slug", f"The tenant {slug} already exists.") from None
        root = Node(tenant=tenant, kind=ORG, slug=slug, name=name or slug, tree_id=tenant_id, level=0, lft=1, rght=2)
        Node.objects.bulk_create([root])  # `save` would let django-mptt number the tree
        after = {"id": root.pk, "slug": slug, "name": root.name}
        audit.record_change(administrator(tenant, actor), "tenant.create", root.address, None, after)
    return tenant


def set_suspended(actor: Actor, tenant: Tenant, suspended: bool) -> None:
    """A suspended tenant's tokens and people are refused from their next request. Nothing is lost."""
    caller, action = administrator(tenant, actor), "tenant.suspend" if suspended else "tenant.resume"
    with changing(caller, action):
        if Tenant.objects.filter(pk=tenant.pk, suspended=not suspended).update(suspended=suspended):
            audit.record_change(caller, action, caller.root, {"suspended": not suspended}, {"suspended": suspended})
            endings.note(tenant.pk, endings.Kind.STOPPED, stopped=suspended)


def delete_tenant(actor: Actor, tenant: Tenant, confirm: str) -> UUID:
    """Erases all but the tenant's row and audit trail, and frees its slug. Returns the event that is the receipt."""
    if confirm != tenant.slug:
        raise Invalid.field("confirm", "This erases everything in the tenant. Confirm with its slug.")
    set_suspended(actor, tenant, True)  # in a transaction of its own, so that agents stop writing first
    caller = administrator(tenant, actor)
    with changing(caller, "tenant.delete"):
        # A batch locks nodes and shelves by turns, so no order of locking them here could keep clear of it.
        shut_out_writers(tenant.pk)
        # A recall keeps no missed query for a locked node.
        nodes = lock_nodes(tenant.pk)
        tenant_deleting.send(Tenant, caller=caller)
        for member in Membership.objects.filter(tenant=tenant).order_by("person"):
            remove_member(caller, member)
        for table in (GroupMapping, Invitation, Activity, Grant, Token, Node):
            table._default_manager.filter(tenant=tenant).delete()
        Tenant.objects.filter(pk=tenant.pk).update(deleted_at=timezone.now(), mappable_groups=[])
        endings.note(tenant.pk, endings.Kind.TENANT_DELETED)
        rights.note_change()
        before = {"slug": tenant.slug, "nodes": nodes}
        return audit.record(caller, "tenant.delete", namespaces=[caller.root], lasting=True, before=before, after=None)


def deleted_tenants() -> list[Tenant]:
    return list(Tenant.objects.exclude(deleted_at=None).order_by("-deleted_at"))
