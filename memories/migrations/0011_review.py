import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0010_locks"),
        ("orgtree", "0007_leads_and_members"),
    ]

    operations = [
        migrations.AddField(
            model_name="namespace",
            name="review",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "action",
                    models.CharField(
                        choices=[("commit", "Commit"), ("retract", "Retract"), ("move", "Move")], max_length=7
                    ),
                ),
                ("user", models.CharField(blank=True, max_length=200)),
                ("project", models.CharField(blank=True, max_length=200)),
                ("session", models.CharField(blank=True, max_length=200)),
                ("task", models.CharField(blank=True, max_length=200)),
                ("key", models.TextField(blank=True)),
                ("follows_key", models.BooleanField()),
                ("fields", models.JSONField()),
                ("author_kind", models.CharField(max_length=7)),
                ("author_id", models.CharField(max_length=200)),
                ("author_name", models.CharField(max_length=200)),
                ("author_node_id", models.BigIntegerField()),
                ("author_home", models.CharField(max_length=200)),
                ("fingerprint", models.UUIDField()),
                ("attempt", models.UUIDField(null=True)),
                ("created_at", models.DateTimeField()),
                ("occurred_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "namespace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.namespace",
                    ),
                ),
                (
                    "target",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orgtree.tenant",
                    ),
                ),
            ],
            options={
                "db_table": '"memory_plugin"."proposal"',
                "indexes": [
                    models.Index(fields=["tenant", "id"], name="proposal_by_time"),
                    models.Index(fields=["namespace"], name="proposal_by_namespace"),
                    models.Index(fields=["target"], name="proposal_by_target"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("tenant", "author_node_id", "fingerprint"), name="proposal_once")
                ],
            },
        ),
    ]
