"""Making old secret keys unnecessary. Each step is safe to repeat, and the keys are required until the last."""

from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Actor, administrator
from orgtree.digests import key_id
from orgtree.models import Tenant
from orgtree.retired_keys import keep_lookups
from orgtree.sign_in import second_factor
from orgtree.trail import countersigning, period
from sgm_site.models import KeyCheck


def retire(actor: Actor, keys: list[str]) -> int:
    """Returns how many seals no key verifies. Those stay as they are."""
    keep_lookups(keys)  # from here on, a process that still signs with one of them seals nothing
    second_factor.encrypt_anew()
    ids, broken = [key_id(key) for key in keys], 0
    for tenant in Tenant.objects.order_by("pk"):  # a deleted one has a trail too
        period.sign_anew(tenant.pk)
        broken += countersigning.countersign(tenant.pk)
        with tenant_transaction(tenant.pk):
            audit.record(administrator(tenant, actor), "key.retire", lasting=True, retired=len(keys))
    KeyCheck.objects.filter(digest__in=ids).delete()
    return broken
