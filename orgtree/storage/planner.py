"""Ways of writing a query that leave the planner one choice. The tests hold the plans that rest on them."""


def row_by_id(table: str, tenant: str, row_id: str) -> str:
    """A FROM item that looks up one row for each row before it. LIMIT keeps the subquery from being merged into a
    join, which the planner may answer by reading all of a tenant's rows, most readily for one with no statistics."""
    return f"LATERAL (SELECT * FROM {table} WHERE tenant_id = {tenant} AND id = {row_id} LIMIT 1)"
