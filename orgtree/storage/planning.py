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


def through_index(columns: str) -> str:
    """Ends a subquery whose conditions look as if most rows passed. The limit is none, but the planner cannot see that,
    so it prefers the index that gives this order to reading the table."""
    return f"ORDER BY {columns} LIMIT (SELECT NULL::bigint)"


def unseen(array_parameter: str) -> str:
    """For `ANY`. The planner cannot look into the array, so it keeps one plan instead of making one each time."""
    return f"(SELECT %({array_parameter})s::bigint[])::bigint[]"


def among_few(number_column: str, array_parameter: str) -> str:
    """`= ANY`, with a range that holds every id. The planner takes a long array to match most of the table, and a range
    that it cannot see to match little, so it stays with the column's index."""
    every_id = f"BETWEEN (SELECT 0::bigint) AND (SELECT {2**63 - 1})"
    return f"{number_column} = ANY(%({array_parameter})s::bigint[]) AND {number_column} {every_id}"


def hashed(array_parameter: str) -> str:
    """For `IN`. The inner SELECT hides the array's size, or else the planner would not hash a long one."""
    return f"(SELECT unnest((SELECT %({array_parameter})s::bigint[])))"


# No index serves it, as with `unindexed`. But Citus sees through the implicit cast, and finds the tenant's shard.
IN_TENANT = "tenant_id = %(tenant)s::float8"
