from orgtree.storage.sql import fetch


def tenants_with_due_uploads() -> list[int]:
    return [tenant_id for (tenant_id,) in fetch("SELECT * FROM tenants_with_due_uploads()")]
