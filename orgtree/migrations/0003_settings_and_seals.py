import datetime

import django.db.models.deletion
from django.db import migrations, models

from orgtree.migrations._frozen import row_security_sql


class Migration(migrations.Migration):
    dependencies = [
        ("orgtree", "0002_isolation"),
    ]

    operations = [
        migrations.CreateModel(
            name="Seal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "tenant", "number", blank=True, editable=False, primary_key=True, serialize=False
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
                ("number", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                ("previous", models.CharField(blank=True, max_length=64)),
                ("horizon", models.DateTimeField()),
                ("retention_days", models.IntegerField(null=True)),
                ("retention_set_at", models.DateTimeField()),
                ("dropped_before", models.DateTimeField()),
                ("lasting_entries", models.BinaryField()),
                ("lasting_hash", models.CharField(max_length=64)),
                ("droppable_entries", models.BinaryField()),
                ("droppable_hash", models.CharField(max_length=64)),
                ("newest_droppable", models.DateTimeField()),
                ("oldest_droppable", models.DateTimeField(null=True)),
                ("digest", models.CharField(max_length=64)),
            ],
        ),
        migrations.AddField(
            model_name="event",
            name="seal",
            field=models.BigIntegerField(
                db_default=0, help_text="The number of the seal that covers it; 0 until one does."
            ),
        ),
        migrations.AddField(
            model_name="tenant",
            name="event_retention_days",
            field=models.PositiveIntegerField(blank=True, default=400, null=True),
        ),
        migrations.AddField(
            model_name="tenant",
            name="event_retention_set_at",
            field=models.DateTimeField(
                default=datetime.datetime(1970, 1, 1, 0, 0, tzinfo=datetime.UTC), editable=False
            ),
        ),
        migrations.AddField(
            model_name="tenant",
            name="event_retention_signature",
            field=models.CharField(default="", editable=False, max_length=64),
        ),
        migrations.AddField(
            model_name="tenant",
            name="max_memories",
            field=models.PositiveBigIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="tenant",
            name="max_pending",
            field=models.PositiveBigIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="tenant",
            name="memory_retention_days",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="tenant",
            name="redact_secrets",
            field=models.BooleanField(default=True),
        ),
        migrations.AlterField(
            model_name="event",
            name="lasting",
            field=models.BooleanField(
                help_text="Changes of access, commits and erasures outlast any retention period."
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["tenant", "seal", "id"], name="event_by_seal"),
        ),
        migrations.AddIndex(
            model_name="seal",
            index=models.Index(
                condition=models.Q(("oldest_droppable__isnull", False)),
                fields=["tenant", "oldest_droppable"],
                name="seal_to_drop",
            ),
        ),
        migrations.RunSQL(row_security_sql("orgtree_seal")),
    ]
