from orgtree.storage.sql import fetch


def next_tenant_id() -> int:
    return fetch("SELECT nextval('orgtree_tenant_id_seq')")[0][0]
