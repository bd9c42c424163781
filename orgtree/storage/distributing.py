"""Spreads a migrated database over Citus's workers, by tenant. See docs/internals/citus.md."""

from django.db import connection, transaction

from orgtree.storage.acting import passes_row_security
from orgtree.storage.shards import ANCHOR, passes_tenant_on
from orgtree.storage.sql import execute, fetch

# The anchor, and whatever has a foreign key that leads to it. Each comes after those that it refers to.
_SHARDED = f"""
    WITH RECURSIVE found(oid, depth) AS (
        SELECT '{ANCHOR}'::regclass::oid, 0
        UNION
        SELECT conrelid, depth + 1 FROM found JOIN pg_constraint ON confrelid = found.oid AND conrelid <> confrelid
    ) SELECT oid::regclass::text FROM found GROUP BY oid ORDER BY max(depth), 1
"""
_CLEAR_SAMPLES = """
    SELECT pg_clear_attribute_stats(relnamespace::regnamespace::text, relname, attname, false)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE c.oid = ANY(%(tables)s::text[]::regclass[]) AND attnum > 0 AND NOT attisdropped
"""
_KNOWN_TO_CITUS = "SELECT logicalrelid::text FROM pg_dist_partition"

# Citus commits in two phases only if it sees writes on two servers, and it sees none to the coordinator's own tables.
# So each of those brings one that it does see: an INSERT of nothing, which takes no turn as a DELETE would.
_TWO_PHASES = [
    "CREATE TABLE IF NOT EXISTS sgm_site_two_phases (always_empty boolean)",
    """CREATE OR REPLACE FUNCTION commit_in_two_phases() RETURNS trigger LANGUAGE plpgsql AS $$
       BEGIN
           INSERT INTO public.sgm_site_two_phases SELECT * FROM public.sgm_site_two_phases;
           RETURN NULL;
       END $$""",
    "SELECT citus_add_local_table_to_metadata('sgm_site_two_phases')",
]
_WITHOUT_TRIGGER = """
    SELECT oid::regclass::text FROM pg_class
    WHERE relkind = 'r' AND relowner = (SELECT relowner FROM pg_class WHERE oid = 'orgtree_tenant'::regclass)
      AND (oid = 'orgtree_tenant'::regclass OR oid IN (SELECT attrelid FROM pg_attribute WHERE attname = 'tenant_id'))
      AND oid NOT IN (SELECT logicalrelid FROM pg_dist_partition)
      AND oid NOT IN (SELECT tgrelid FROM pg_trigger WHERE tgname = 'two_phases')
"""


def sharded_tables() -> list[str]:
    return [table for (table,) in fetch(_SHARDED)]


def distribute(everywhere: str, shards: int | None) -> list[str]:
    """All or nothing. Each server gets a copy of the table `everywhere`. Returns the newly distributed ones."""
    with transaction.atomic():
        known = {table for (table,) in fetch(_KNOWN_TO_CITUS)}
        if new := [table for table in sharded_tables() if table not in known]:
            _move_out(new, everywhere, shards)
        for (table,) in fetch(_WITHOUT_TRIGGER):
            execute(
                f"""CREATE TRIGGER two_phases AFTER INSERT OR UPDATE OR DELETE ON {table}
                    EXECUTE FUNCTION commit_in_two_phases()"""
            )
    if new:
        execute(f"ANALYZE {', '.join(new)}")
    return new


def _move_out(tables: list[str], everywhere: str, shards: int | None) -> None:
    execute("SET LOCAL citus.multi_shard_modify_mode = sequential")  # for so many steps in one transaction
    execute(f"LOCK TABLE {', '.join(tables)} IN EXCLUSIVE MODE")
    for table in tables:
        if table == ANCHOR:
            _begin(everywhere, shards)
        else:
            beside = "SELECT create_distributed_table(%(table)s, 'tenant_id', colocate_with => %(anchor)s)"
            execute(beside, table=table, anchor=ANCHOR)
    # Citus leaves the rows that it has copied, and the planner's samples of them, where no erasure would reach.
    for table in (ANCHOR, everywhere):
        execute("SELECT truncate_local_data_after_distributing_table(%(table)s)", table=table)
    execute(_CLEAR_SAMPLES, tables=tables)


def _begin(everywhere: str, shards: int | None) -> None:
    if shards:
        execute(f"SET LOCAL citus.shard_count = {shards:d}")
    for statement in (
        f"SELECT create_reference_table('{everywhere}')",
        f"SELECT create_distributed_table('{ANCHOR}', 'tenant_id', colocate_with => 'none')",
        "SELECT create_distributed_function('events_of_memory(uuid, uuid, uuid, int)')",
        *_TWO_PHASES,
    ):
        execute(statement)


def obstacle_to_distributing() -> str:
    """Empty if there is none."""
    has_citus = execute("SELECT FROM pg_extension WHERE extname = 'citus'")
    if not (has_citus and execute("SELECT FROM citus_get_active_worker_nodes()")):
        return (
            "This database has no Citus workers. Give SGM_SUPERUSER_DATABASE_URL a superuser and the coordinator's "
            "database in which you added them, and run `sgm provision`."
        )
    if connection.connection.info.server_version < 180_000:
        return "On Citus, SGM needs PostgreSQL 18 or newer."
    if not passes_tenant_on():
        return "This cluster would not tell its workers the tenant. Run `sgm provision` again."
    if not passes_row_security():  # Citus would copy no rows
        return "Set SGM_OWNER_DATABASE_URL to the role that owns the tables."
    return ""
