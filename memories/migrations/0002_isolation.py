from django.db import migrations

from orgtree.migrations._frozen import row_security_sql, same_tenant_sql

NAMESPACE, SHELF, MEMORY, POSTING, CHUNK = TABLES = [
    f"memory_plugin.{name}" for name in ("namespace", "shelf", "memory", "posting", "chunk")
]
PENDING = "memories_pendingembedding"

# Search reads these from their indexes alone, which works only for pages that a vacuum has seen. By default a large
# table would wait for a fifth of it to be new.
VACUUM_OFTEN = "SET (autovacuum_vacuum_insert_scale_factor = 0.002, autovacuum_vacuum_scale_factor = 0.02)"


class Migration(migrations.Migration):
    dependencies = [("memories", "0001_initial"), ("orgtree", "0002_isolation")]

    operations = [
        migrations.RunSQL(
            [
                *map(row_security_sql, TABLES),
                same_tenant_sql(NAMESPACE, "node_id", "orgtree_node"),
                same_tenant_sql(SHELF, "namespace_id", NAMESPACE, on_delete="CASCADE"),
                same_tenant_sql(MEMORY, "shelf_id", SHELF),
                same_tenant_sql(POSTING, "memory_id", MEMORY, on_delete="CASCADE"),
                same_tenant_sql(CHUNK, "memory_id", MEMORY, on_delete="CASCADE"),
                same_tenant_sql(PENDING, "memory_id", MEMORY, on_delete="CASCADE"),
                f"ALTER TABLE {CHUNK} ALTER embedding SET STORAGE MAIN",  # inline: a scan reads no second table
                f"ALTER TABLE {CHUNK} {VACUUM_OFTEN}",
                f"ALTER TABLE {POSTING} {VACUUM_OFTEN}",
            ]
        )
    ]
