from django.db import migrations

from orgtree.migrations._frozen import row_security_sql, same_tenant_sql

OPEN_STORED_LINKS = """
    DO $$
    DECLARE
        entered bigint;
    BEGIN
        FOR entered IN SELECT id FROM orgtree_tenant LOOP
            PERFORM set_config('sgm.tenant', entered::text, true);
            UPDATE memory_plugin.link l
            SET is_open = true, older_shelf_id = older.shelf_id, newer_shelf_id = newer.shelf_id
            FROM memory_plugin.memory older, memory_plugin.memory newer, memory_plugin.shelf a, memory_plugin.shelf b
            WHERE l.tenant_id = entered AND older.id = l.older_id AND newer.id = l.newer_id
              AND a.id = older.shelf_id AND b.id = newer.shelf_id AND older.current AND newer.current
              AND CASE l.relation WHEN 'changes' THEN l.confidence >= 0.5
                                  ELSE l.confidence >= 0.6 AND a."user" = b."user" END;
        END LOOP;
        PERFORM set_config('sgm.tenant', '', true);
    END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("memories", "0013_health")]

    operations = [
        migrations.RunSQL(
            [
                *(row_security_sql(f"memory_plugin.{table}") for table in ("last_use", "recall_count", "miss")),
                same_tenant_sql("memory_plugin.last_use", "memory_id", "memory_plugin.memory", "CASCADE"),
                same_tenant_sql("memory_plugin.miss", "node_id", "orgtree_node", "CASCADE"),
                OPEN_STORED_LINKS,
            ]
        )
    ]
