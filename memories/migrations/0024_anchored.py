from django.db import migrations, models

from orgtree.migrations._frozen import anchored_sql, routable_finder_sql, same_tenant_sql, without_tenant_key_sql

TABLES = {
    **{name: f"memory_plugin.{name}" for name in ("namespace", "shelf", "memory", "posting", "chunk", "link")},
    **{name: f"memory_plugin.{name}" for name in ("proposal", "miss", "upload")},
    "lastuse": "memory_plugin.last_use",
    "recallcount": "memory_plugin.recall_count",
    "contextcount": "memory_plugin.context_count",
    "usebyothers": "memory_plugin.use_by_others",
    "uploadedfile": "memory_plugin.uploaded_file",
    "pendingembedding": "memories_pendingembedding",
    "chore": "memories_chore",
}
ROOTS = ("namespace", "recallcount", "upload")  # every other table has a key that leads to one of these, or to a node
TO_NODES = [
    ("namespace", "node_id", "NO ACTION"),
    ("miss", "node_id", "CASCADE"),
    ("contextcount", "team_id", "CASCADE"),
    ("usebyothers", "team_id", "CASCADE"),
]
FINDERS = {
    "tenants_with_due_memories": """
        EXISTS (SELECT FROM memory_plugin.memory WHERE tenant_id = t.id AND expires_at <= now() AND length >= 0)
        OR t.memory_retention_days IS NOT NULL
            AND (SELECT min(created_at) FROM memory_plugin.memory WHERE tenant_id = t.id AND length >= 0)
                <= now() - make_interval(days => t.memory_retention_days)
        OR EXISTS (
            SELECT FROM memory_plugin.namespace n WHERE tenant_id = t.id AND expires_at <= now() AND (
                metadata <> '{}'
                OR EXISTS (SELECT FROM memory_plugin.shelf WHERE tenant_id = t.id AND namespace_id = n.id OFFSET 0)))
    """,
    "tenants_with_due_proposals": """
        EXISTS (
            SELECT FROM memory_plugin.proposal p WHERE tenant_id = t.id AND (
                expires_at <= now() OR created_at <= now() - make_interval(days => t.memory_retention_days)
                OR (SELECT expires_at FROM memory_plugin.namespace WHERE tenant_id = t.id AND id = p.namespace_id)
                    <= now()))
    """,
    "tenants_with_due_uploads": "EXISTS (SELECT FROM memory_plugin.upload WHERE tenant_id = t.id AND due_at <= now())",
}


class Migration(migrations.Migration):
    dependencies = [("memories", "0023_context_counts"), ("orgtree", "0017_anchors")]

    operations = [
        migrations.RunSQL(
            [*map(without_tenant_key_sql, TABLES.values()), *(anchored_sql(TABLES[model]) for model in ROOTS)],
            state_operations=[
                migrations.AlterField(
                    model,
                    "tenant",
                    models.ForeignKey(
                        "orgtree.tenant", models.PROTECT, db_constraint=False, db_index=False, related_name="+"
                    ),
                )
                for model in TABLES
            ],
        ),
        migrations.RunSQL(
            [
                f"ALTER TABLE {TABLES[model]} DROP CONSTRAINT {column}_in_tenant;"
                + same_tenant_sql(TABLES[model], column, "orgtree_node_anchor", on_delete)
                for model, column, on_delete in TO_NODES
            ]
        ),
        migrations.RunSQL([f"DROP FUNCTION {name}; {routable_finder_sql(name, due)}" for name, due in FINDERS.items()]),
    ]
