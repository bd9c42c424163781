"""The statements around every action: entering its tenant, its event, and the gate on its way to COMMIT."""

import json
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from orgtree.storage.sql import execute, fetch

_GATE = "hashtextextended('sgm rights', %(tenant)s::bigint)"  # the key that `hold_rights` locks


def enter_tenant(tenant_id: int, home_id: int | None) -> bool:
    """Until the transaction ends. False, and nothing is entered, if the home is gone."""
    return fetch("SELECT enter_tenant(%(tenant)s::bigint, %(home)s::bigint)", tenant=tenant_id, home=home_id)[0][0]


def passes_row_security() -> bool:
    return bool(execute("SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolbypassrls)"))


_INSERT_EVENT = """
    INSERT INTO orgtree_event (tenant_id, id, at, actor_kind, actor_id, actor_name, action, outcome, reason,
        namespaces, user_digests, memory_ids, detail, lasting)
    VALUES (%(tenant_id)s::bigint, %(id)s, %(at)s, %(actor_kind)s, %(actor_id)s, %(actor_name)s, %(action)s,
        %(outcome)s, %(reason)s, %(namespaces)s::text[], %(user_digests)s::text[], %(memory_ids)s::uuid[],
        %(detail)s::jsonb, %(lasting)s)
"""


def insert_event(detail: dict[str, Any], **row: Any) -> None:
    """Through the ORM, it would be an eighth of a recall's work in Python."""
    execute(_INSERT_EVENT, detail=json.dumps(detail, cls=DjangoJSONEncoder), **row)


def hold_version(tenant_id: int, token_id: str | None, *, changed: bool) -> int:
    """The version of the tenant's rights, which no change can follow until the transaction ends; or, if the writer's
    token is revoked, one that no caller has. With `changed`, it waits for the writes that are committing, and the next
    version begins with the COMMIT.

    It must be a transaction's last lock: then nobody waits while holding it, so it is brief and joins no deadlock.
    """
    sql = "SELECT hold_rights(%(tenant)s::bigint, %(changed)s, %(token)s::uuid)"
    return fetch(sql, tenant=tenant_id, changed=changed, token=token_id)[0][0]


def outwait_change(tenant_id: int) -> None:
    """Waits for a change of rights that is committing. Call it outside a transaction, so that it keeps no lock."""
    execute(f"SELECT pg_advisory_xact_lock_shared({_GATE})", tenant=tenant_id)


def close_gate(tenant_id: int) -> None:
    """Waits for the writes that are committing, and makes later ones wait for the COMMIT."""
    execute("SET CONSTRAINTS ALL IMMEDIATE")
    execute(f"SELECT pg_advisory_xact_lock({_GATE})", tenant=tenant_id)
