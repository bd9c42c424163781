"""How SQL steers PostgreSQL's planner. tests/memories/storage/test_plans.py holds the plans.

The planner has no statistics for a new tenant, so it takes the tenant for tiny, and any plan that reads all of it for
cheap. A request's cost must follow what its caller sees, whatever the statistics say.
"""

# Ends a LATERAL subquery, which then cannot be merged into a join and stays one index look-up for each outer row.
# Where there is at most one row, LIMIT 1 does the same.
PER_ROW = "OFFSET 0"


def row_by_id(table: str, tenant: str, row_id: str) -> str:
    """A FROM item that looks up one row for each row before it."""
    return f"LATERAL (SELECT * FROM {table} WHERE tenant_id = {tenant} AND id = {row_id} LIMIT 1)"


def unindexed(number_column: str) -> str:
    """The same value, in a form that no index serves: the planner must use the index that the other tests offer."""
    return f"{number_column} + 0"


def hashed(array_parameter: str) -> str:
    """For `IN`. The inner SELECT hides the array's size, or else the planner would not hash a long one."""
    return f"(SELECT unnest((SELECT %({array_parameter})s::bigint[])))"


IN_TENANT = f"{unindexed('tenant_id')} = %(tenant)s"
