"""The statements around every action: entering its tenant, its event, and the gate on its way to COMMIT."""

import json
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from orgtree.storage.sql import execute, fetch

# SET LOCAL, in the form that takes a parameter.
_ENTER = """
    SELECT set_config('sgm.tenant', %(tenant)s::bigint::text, true)
    WHERE %(home)s::bigint IS NULL OR EXISTS (SELECT FROM orgtree_node WHERE tenant_id = %(tenant)s AND id = %(home)s)
"""


def enter_tenant(tenant_id: int, home_id: int | None) -> bool:
    """Until the transaction ends. False, and nothing is entered, if the home is gone."""
    return bool(execute(_ENTER, tenant=tenant_id, home=home_id))


def passes_row_security() -> bool:
    return bool(execute("SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolbypassrls)"))


def insert_event(**row: Any) -> None:
    """As one parameter. Through the ORM, it would be an eighth of a recall's work in Python."""
    columns = ", ".join(row)
    execute(
        f"""INSERT INTO orgtree_event ({columns})
            SELECT {columns} FROM json_populate_record(NULL::orgtree_event, %(row)s::json)""",
        row=json.dumps(row, cls=DjangoJSONEncoder),
    )


def hold_version(tenant_id: int, token_id: str | None, *, changed: bool) -> int:
    """The version of the tenant's rights, which no change can follow until the transaction ends; or, if the writer's
    token is revoked, one that no caller has. With `changed`, it waits for the writes that are committing, and the next
    version begins with the COMMIT.

    It must be a transaction's last lock: then nobody waits while holding it, so it is brief and joins no deadlock.
    """
    sql = "SELECT hold_rights(%(tenant)s::bigint, %(changed)s, %(token)s::uuid)"
    return fetch(sql, tenant=tenant_id, changed=changed, token=token_id)[0][0]


def close_gate(tenant_id: int) -> None:
    """Waits for the writes that are committing, and makes later ones wait for the COMMIT."""
    execute("SET CONSTRAINTS ALL IMMEDIATE")
    execute("SELECT pg_advisory_xact_lock(hashtextextended('sgm rights', %(tenant)s::bigint))", tenant=tenant_id)
