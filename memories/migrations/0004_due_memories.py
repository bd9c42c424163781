from django.db import migrations

from orgtree.migrations._frozen import tenant_finder_sql

DUE = """
    EXISTS (SELECT FROM memory_plugin.memory WHERE tenant_id = t.id AND expires_at <= now())
    OR t.memory_retention_days IS NOT NULL
        AND (SELECT min(created_at) FROM memory_plugin.memory WHERE tenant_id = t.id AND length >= 0)
            <= now() - make_interval(days => t.memory_retention_days)
    OR EXISTS (
        SELECT FROM memory_plugin.namespace n WHERE tenant_id = t.id AND expires_at <= now() AND (
            metadata <> '{}' OR EXISTS (SELECT FROM memory_plugin.shelf WHERE namespace_id = n.id OFFSET 0)))
"""


class Migration(migrations.Migration):
    dependencies = [("memories", "0003_lifetime_indexes"), ("orgtree", "0003_settings_and_seals")]

    operations = [migrations.RunSQL([tenant_finder_sql("tenants_with_due_memories", DUE)])]
