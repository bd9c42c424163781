import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0012_proposal_isolation"),
        ("orgtree", "0009_missed_queries"),
    ]

    operations = [
        migrations.CreateModel(
            name="LastUse",
            fields=[
                (
                    "memory",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="memories.memory",
                    ),
                ),
                ("day", models.DateField()),
            ],
            options={
                "db_table": '"memory_plugin"."last_use"',
            },
        ),
        migrations.CreateModel(
            name="Miss",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("namespace", models.CharField(max_length=200)),
                ("user", models.CharField(blank=True, max_length=200)),
                ("project", models.CharField(blank=True, max_length=200)),
                ("session", models.CharField(blank=True, max_length=200)),
                ("task", models.CharField(blank=True, max_length=200)),
                ("asked_in", models.CharField(max_length=200)),
                ("token_id", models.CharField(max_length=200)),
                ("query", models.TextField()),
                ("at", models.DateTimeField()),
                ("vector", models.BinaryField(null=True)),
                ("alike", models.FloatField(null=True)),
                ("answered_by", models.UUIDField(null=True)),
            ],
            options={
                "verbose_name_plural": "misses",
                "db_table": '"memory_plugin"."miss"',
            },
        ),
        migrations.CreateModel(
            name="RecallCount",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "tenant", "day", "node_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("day", models.DateField()),
                ("node_id", models.BigIntegerField()),
                ("recalls", models.BigIntegerField()),
                ("misses", models.BigIntegerField()),
                ("last_event", models.UUIDField()),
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
                "db_table": '"memory_plugin"."recall_count"',
            },
        ),
        migrations.AddField(
            model_name="link",
            name="is_open",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="link",
            name="kept_both",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="link",
            name="newer_shelf_id",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="link",
            name="older_shelf_id",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddIndex(
            model_name="link",
            index=models.Index(
                condition=models.Q(("is_open", True)),
                fields=["tenant", "relation", "newer", "older"],
                include=("older_shelf_id", "newer_shelf_id"),
                name="link_open",
            ),
        ),
        migrations.AddField(
            model_name="lastuse",
            name="tenant",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="orgtree.tenant"
            ),
        ),
        migrations.AddField(
            model_name="miss",
            name="node",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="orgtree.node",
            ),
        ),
        migrations.AddField(
            model_name="miss",
            name="tenant",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="orgtree.tenant"
            ),
        ),
        migrations.AddIndex(
            model_name="miss",
            index=models.Index(fields=["tenant", "id"], name="miss_by_time"),
        ),
        migrations.AddIndex(
            model_name="miss",
            index=models.Index(fields=["node"], name="miss_by_node"),
        ),
        migrations.AddIndex(
            model_name="recallcount",
            index=models.Index(fields=["tenant", "last_event"], name="recall_count_progress"),
        ),
    ]
