import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import orgtree.migrations._frozen


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0014_health_isolation"),
        ("orgtree", "0008_sign_in"),
    ]

    operations = [
        migrations.CreateModel(
            name="Upload",
            fields=[
                ("id", models.UUIDField(default=orgtree.migrations._frozen.new_id, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=255)),
                ("size", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("working", "Working"),
                            ("checked", "Checked"),
                            ("ended", "Ended"),
                        ],
                        max_length=7,
                    ),
                ),
                ("dry", models.BooleanField()),
                ("choices", models.JSONField()),
                ("person_id", models.BigIntegerField()),
                ("person_name", models.CharField(max_length=200)),
                ("home_id", models.BigIntegerField()),
                ("attempts", models.PositiveSmallIntegerField()),
                ("claim", models.UUIDField(null=True)),
                ("steps_done", models.PositiveIntegerField()),
                ("steps", models.PositiveIntegerField()),
                ("report", models.JSONField()),
                ("due_at", models.DateTimeField()),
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
                "db_table": '"memory_plugin"."upload"',
            },
        ),
        migrations.CreateModel(
            name="UploadedFile",
            fields=[
                (
                    "upload",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="memories.upload",
                    ),
                ),
                ("content", models.BinaryField()),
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
                "db_table": '"memory_plugin"."uploaded_file"',
            },
        ),
        migrations.AddConstraint(
            model_name="upload",
            constraint=models.UniqueConstraint(fields=("tenant", "id"), name="upload_in_tenant"),
        ),
    ]
