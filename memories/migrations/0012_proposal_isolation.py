from django.db import migrations

from orgtree.migrations._frozen import row_security_sql, same_tenant_sql, tenant_finder_sql

TABLE = "memory_plugin.proposal"
DUE = """
    EXISTS (
        SELECT FROM memory_plugin.proposal p WHERE tenant_id = t.id AND (
            expires_at <= now() OR created_at <= now() - make_interval(days => t.memory_retention_days)
            OR (SELECT expires_at FROM memory_plugin.namespace WHERE id = p.namespace_id) <= now()))
"""


class Migration(migrations.Migration):
    dependencies = [("memories", "0011_review")]

    operations = [
        migrations.RunSQL(
            [
                row_security_sql(TABLE),
                same_tenant_sql(TABLE, "namespace_id", "memory_plugin.namespace", "CASCADE"),
                same_tenant_sql(TABLE, "target_id", "memory_plugin.memory", "CASCADE"),
                tenant_finder_sql("tenants_with_due_proposals", DUE),
            ]
        )
    ]
