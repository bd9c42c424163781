import django.contrib.postgres.fields
from django.db import migrations, models

from orgtree.migrations._frozen import tenant_finder_sql

DUE = """
    EXISTS (SELECT FROM memory_plugin.memory WHERE tenant_id = t.id AND expires_at <= now() AND length >= 0)
    OR t.memory_retention_days IS NOT NULL
        AND (SELECT min(created_at) FROM memory_plugin.memory WHERE tenant_id = t.id AND length >= 0)
            <= now() - make_interval(days => t.memory_retention_days)
    OR EXISTS (
        SELECT FROM memory_plugin.namespace n WHERE tenant_id = t.id AND expires_at <= now() AND (
            metadata <> '{}' OR EXISTS (SELECT FROM memory_plugin.shelf WHERE namespace_id = n.id OFFSET 0)))
"""


class Migration(migrations.Migration):
    dependencies = [("memories", "0018_keyed_by_tenant")]

    operations = [
        # Django would look for the index outside its schema.
        migrations.RunSQL(
            "DROP INDEX memory_plugin.memory_expiry",
            state_operations=[migrations.RemoveIndex("memory", "memory_expiry")],
        ),
        migrations.AddField(
            model_name="shelf",
            name="changes",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="shelf",
            name="last_changed",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), db_default=[], size=None
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False)),
                fields=["shelf", "expires_at"],
                name="memory_expiry_by_shelf",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False), ("supersedes__isnull", False)),
                fields=["tenant", "expires_at"],
                name="memory_replacement_expiry",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False), ("length__gte", 0)),
                fields=["tenant", "expires_at"],
                name="memory_expiry",
            ),
        ),
        migrations.RunSQL(
            ["DROP FUNCTION tenants_with_due_memories", tenant_finder_sql("tenants_with_due_memories", DUE)]
        ),
    ]
