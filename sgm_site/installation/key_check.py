"""Every process must hold all the secret keys that the database depends on, until they are retired."""

from typing import Any

from django.db import connection

from orgtree.acting import audit
from orgtree.acting.tenancy import Misconfigured, connection_check, tenant_transaction
from orgtree.callers import Actor, administrator
from orgtree.digests import key_id, secret_keys
from orgtree.models import RetiredKey, Tenant
from orgtree.retired_keys import keep_lookups
from orgtree.sign_in import second_factor
from orgtree.trail import sealing
from sgm_site.models import KeyCheck

_STATE = """SELECT current_setting('transaction_read_only')::bool,
    to_regclass('sgm_site_keycheck'), to_regclass('orgtree_retiredkey')"""


@connection_check
def refuse_other_key() -> None:
    """A server with another key would know no token, and would seal events that then fail to verify."""
    is_read_only, *tables = connection.connection.execute(_STATE).fetchone()
    if None in tables:
        return
    # A failed write would replace the connection, and the new one would try it again.
    if is_read_only and key_id(secret_keys()[0]) not in check_keys().values():
        raise Misconfigured("the database is read-only, so it cannot take up this secret key")
    register_key()


def register_key() -> None:
    """From now on, every process must hold the key that this one signs with."""
    ours = key_id(secret_keys()[0])
    while ours not in (in_use := check_keys()).values():
        # Of two processes that race for one number, the loser is checked against the winner's key.
        KeyCheck.objects.bulk_create([KeyCheck(id=max(in_use, default=0) + 1, digest=ours)], ignore_conflicts=True)


def check_keys(**kwargs: Any) -> dict[int, str]:
    """Returns the keys in use. Also receives `chain_locked`, since a connection can outlast a rotation elsewhere."""
    in_use = dict(KeyCheck.objects.values_list("id", "digest"))
    held = [key_id(key) for key in secret_keys()]
    if not set(in_use.values()) <= set(held):
        raise Misconfigured(
            "this database is in use with another secret key. Give every process one SGM_SECRET_KEY, and in "
            "SGM_OLD_SECRET_KEYS every earlier one that is not retired"
        )
    if RetiredKey.objects.filter(id=held[0]).exists():
        raise Misconfigured("this secret key is retired. Give every process the current SGM_SECRET_KEY")
    return in_use


def retire(actor: Actor, keys: list[str]) -> int:
    """Each step is safe to repeat. Returns how many seals no key verifies, which stay as they are."""
    keep_lookups(keys)  # from here on, a process that still signs with one of them seals nothing
    second_factor.encrypt_anew()
    ids, broken = [key_id(key) for key in keys], 0
    for tenant in Tenant.objects.order_by("pk"):  # a deleted one has a trail too
        broken += sealing.sign_anew(tenant.pk)
        with tenant_transaction(tenant.pk):
            audit.record(administrator(tenant, actor), "key.retire", lasting=True, retired=len(keys))
    KeyCheck.objects.filter(digest__in=ids).delete()
    return broken
