import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0006_pins_and_retractions"),
        ("orgtree", "0005_people_and_activity"),
    ]

    operations = [
        migrations.AddField(
            model_name="memory",
            name="folded_tags",
            field=django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), db_default=[], size=None),
        ),
        migrations.CreateModel(
            name="Chore",
            fields=[
                ("shelf_id", models.BigIntegerField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "memory", "kind", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("kind", models.CharField(choices=[("link", "Link"), ("terms", "Terms")], max_length=5)),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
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
                "indexes": [models.Index(fields=["kind", "tenant", "memory"], name="chore_by_tenant")],
            },
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "older", "newer", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("relation", models.CharField(max_length=8)),
                ("confidence", models.FloatField()),
                (
                    "newer",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
                (
                    "older",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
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
                "db_table": '"memory_plugin"."link"',
                "indexes": [models.Index(fields=["newer"], name="link_by_newer")],
            },
        ),
    ]
