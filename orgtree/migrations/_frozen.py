"""What released migrations import. Add to it, but never change or move what is here."""

import secrets
from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.utils import timezone

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


# A column's default, which must be the same function in its model and its migration.
def new_id(at: datetime | None = None) -> UUID:
    """A version 7 UUID. It sorts by the microsecond and, unlike a counter, says nothing of other tenants' activity."""
    milliseconds, microseconds = divmod(((at or timezone.now()) - EPOCH) // timedelta(microseconds=1), 1000)
    return UUID(int=milliseconds << 80 | 7 << 76 | microseconds * 4 << 64 | 2 << 62 | secrets.randbits(62))


def row_security_sql(table: str) -> str:
    """Confines a table to the entered tenant, and to no rows when none is entered."""
    return f"""
        ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY tenant ON {table} USING (tenant_id = nullif(current_setting('sgm.tenant', true), '')::bigint);
    """


def same_tenant_sql(table: str, column: str, target: str, on_delete: str = "NO ACTION") -> str:
    """A foreign key that cannot point into another tenant."""
    return f"""
        ALTER TABLE {table} ADD CONSTRAINT {column}_in_tenant FOREIGN KEY (tenant_id, {column})
            REFERENCES {target} (tenant_id, id) ON DELETE {on_delete};
    """


def tenant_finder_sql(name: str, condition: str) -> str:
    """A function that lists the tenants `t` for which the condition holds. It enters each in turn,
    so it needs no right to pass row-level security, and a sweep with nothing to do costs one round trip."""
    return f"""
        CREATE FUNCTION {name}() RETURNS SETOF bigint LANGUAGE plpgsql
        SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
        DECLARE
            t record;
            entered text := current_setting('sgm.tenant', true);
        BEGIN
            FOR t IN SELECT * FROM orgtree_tenant ORDER BY id LOOP
                PERFORM set_config('sgm.tenant', t.id::text, true);
                IF {condition} THEN
                    RETURN NEXT t.id;
                END IF;
            END LOOP;
            PERFORM set_config('sgm.tenant', coalesce(entered, ''), true);
        END $$;
    """


def primary_key_sql(table: str, columns: str) -> str:
    """Replaces the key in the database alone. Django still takes `id` for it, as its foreign keys require."""
    name = f"{table.rpartition('.')[2]}_pkey"
    return f"ALTER TABLE {table} DROP CONSTRAINT {name}, ADD CONSTRAINT {name} PRIMARY KEY ({columns});"


def without_tenant_key_sql(table: str) -> str:
    """Drops the foreign key to `orgtree_tenant` that Django made, and named by a hash."""
    return f"""
        DO $$ BEGIN
            EXECUTE (SELECT format('ALTER TABLE {table} DROP CONSTRAINT %I', conname) FROM pg_constraint
                     WHERE conrelid = '{table}'::regclass AND confrelid = 'orgtree_tenant'::regclass);
        END $$;
    """


def anchored_sql(table: str) -> str:
    """For a table that no other key ties to its tenant. `sgm distribute` follows these keys."""
    return f"ALTER TABLE {table} ADD CONSTRAINT anchored FOREIGN KEY (tenant_id) REFERENCES orgtree_tenant_anchor"


def routable_finder_sql(name: str, condition: str) -> str:
    """As `tenant_finder_sql`, among some tenants. Each table in the condition needs `tenant_id = t.id`, for Citus."""
    return f"""
        CREATE FUNCTION {name}(among bigint[]) RETURNS SETOF bigint LANGUAGE plpgsql
        SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan AS $$
        DECLARE
            t record;
            entered text := current_setting('sgm.tenant', true);
            on_citus boolean := current_setting('citus.propagate_set_commands', true) = 'local';
        BEGIN
            IF on_citus THEN  -- which routes by values, and tells its workers only of SET LOCAL
                SET LOCAL plan_cache_mode = auto;
                SET LOCAL enable_seqscan = off;
                SET LOCAL enable_bitmapscan = off;
            END IF;
            FOR t IN SELECT * FROM orgtree_tenant WHERE id = ANY(among) ORDER BY id LOOP
                EXECUTE format('SET LOCAL sgm.tenant = %L', t.id);
                IF {condition} THEN
                    RETURN NEXT t.id;
                END IF;
            END LOOP;
            EXECUTE format('SET LOCAL sgm.tenant = %L', coalesce(entered, ''));
        END $$;
    """
