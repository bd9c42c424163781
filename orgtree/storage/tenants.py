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


def next_tenant_id() -> int:
    return fetch("SELECT nextval('orgtree_tenant_id_seq')")[0][0]
