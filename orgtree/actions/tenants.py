from django.db import IntegrityError

from orgtree import audit
from orgtree.addresses import ORG, SLUG_RULE, is_slug
from orgtree.callers import Actor, administrator
from orgtree.database import execute, fetch, tenant_transaction
from orgtree.errors import Conflict, Invalid
from orgtree.models import Node, Tenant


def find_tenant(slug: str) -> Tenant | None:
    return Tenant.objects.filter(slug=slug, deleted_at=None).first() if is_slug(slug) else None


def create_tenant(actor: Actor, slug: str, name: str = "") -> Tenant:
    if not is_slug(slug):
        raise Invalid.field("slug", SLUG_RULE)
    # The id comes first, so that the tenant, its root and its first event share one transaction.
    [(tenant_id,)] = fetch("SELECT nextval('orgtree_tenant_id_seq')")
    with tenant_transaction(tenant_id):
        # django-mptt numbers a new tree by reading the highest number, so two new roots must take turns.
        execute("SELECT pg_advisory_xact_lock(hashtext('sgm new tree'))")
        try:
            tenant = Tenant.objects.create(pk=tenant_id, slug=slug)
        except IntegrityError:
            raise Conflict.field("slug", f"The tenant {slug} already exists.") from None
        root = Node.objects.create(tenant=tenant, kind=ORG, slug=slug, name=name or slug)
        after = {"id": root.pk, "slug": slug, "name": root.name}
        audit.record_change(administrator(tenant, actor), "tenant.create", root.address, None, after)
    return tenant
