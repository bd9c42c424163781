from django.db import migrations, models

from orgtree.migrations._frozen import primary_key_sql, same_tenant_sql

NAMESPACE, SHELF, MEMORY = (f"memory_plugin.{name}" for name in ("namespace", "shelf", "memory"))

# The tenant goes last. For one too new to have statistics, the planner would take any index that led with it.
KEYS = {
    NAMESPACE: "id",
    SHELF: "id",
    MEMORY: "id",
    "memory_plugin.posting": "memory_id, term",
    "memory_plugin.chunk": "memory_id, model_id, start",
    "memory_plugin.link": "older_id, newer_id",
    "memory_plugin.proposal": "id",
    "memory_plugin.last_use": "memory_id",
    "memory_plugin.miss": "id",
    "memory_plugin.upload": "id",
    "memory_plugin.uploaded_file": "upload_id",
    "memories_pendingembedding": "memory_id, model_id",
    "memories_chore": "memory_id, kind",
}
COMPOSITE_IN_DJANGO = {
    "posting": ("memory", "term"),
    "chunk": ("memory", "model", "start"),
    "link": ("older", "newer"),
    "pendingembedding": ("memory", "model"),
    "chore": ("memory", "kind"),
}
# These rest on the three unique constraints that the new primary keys replace.
REFERENCES = [
    (SHELF, "namespace_id", NAMESPACE, "CASCADE"),
    (MEMORY, "shelf_id", SHELF, "NO ACTION"),
    ("memory_plugin.posting", "memory_id", MEMORY, "CASCADE"),
    ("memory_plugin.chunk", "memory_id", MEMORY, "CASCADE"),
    ("memory_plugin.link", "older_id", MEMORY, "CASCADE"),
    ("memory_plugin.link", "newer_id", MEMORY, "CASCADE"),
    ("memory_plugin.proposal", "namespace_id", NAMESPACE, "CASCADE"),
    ("memory_plugin.proposal", "target_id", MEMORY, "CASCADE"),
    ("memory_plugin.last_use", "memory_id", MEMORY, "CASCADE"),
    ("memories_pendingembedding", "memory_id", MEMORY, "CASCADE"),
    ("memories_chore", "memory_id", MEMORY, "CASCADE"),
]


class Migration(migrations.Migration):
    dependencies = [("memories", "0017_reviewed_after")]

    operations = [
        migrations.RunSQL(
            [f"ALTER TABLE {table} DROP CONSTRAINT {column}_in_tenant" for table, column, *_ in REFERENCES]
        ),
        *(migrations.RemoveConstraint(model, f"{model}_in_tenant") for model in ("namespace", "shelf", "memory")),
        migrations.RunSQL(
            [primary_key_sql(table, f"{columns}, tenant_id") for table, columns in KEYS.items()],
            state_operations=[
                migrations.AlterField(model, "pk", models.CompositePrimaryKey(*fields, "tenant", serialize=False))
                for model, fields in COMPOSITE_IN_DJANGO.items()
            ],
        ),
        migrations.RunSQL([same_tenant_sql(*reference) for reference in REFERENCES]),
        migrations.RemoveConstraint("shelf", "shelf_once"),
        migrations.AddConstraint(
            "shelf", models.UniqueConstraint(fields=["namespace", "user", "project", "tenant"], name="shelf_once")
        ),
        migrations.RunSQL(
            ["DROP INDEX memory_plugin.memory_key_once"],  # Django would leave out the schema, and drop nothing
            state_operations=[migrations.RemoveConstraint("memory", "memory_key_once")],
        ),
        migrations.AddConstraint(
            "memory",
            models.UniqueConstraint(
                fields=["shelf", "given_key", "session", "task", "tenant"],
                condition=models.Q(current=True, given_key__isnull=False),
                name="memory_key_once",
            ),
        ),
    ]
