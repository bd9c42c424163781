import django.db.models.functions.comparison
import django.db.models.functions.text
import django.db.models.lookups
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0008_link_isolation"),
        ("orgtree", "0005_people_and_activity"),
    ]

    operations = [
        migrations.AddField(
            model_name="memory",
            name="attempt",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="memory",
            name="given_key",
            field=models.CharField(max_length=200, null=True),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("given_key__isnull", False)), fields=["shelf", "given_key"], name="memory_by_key"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("attempt__isnull", False)), fields=["attempt"], name="memory_attempts"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(
                    django.db.models.lookups.LessThanOrEqual(
                        django.db.models.functions.text.Length(
                            django.db.models.functions.comparison.Cast("metadata", models.TextField())
                        ),
                        400,
                    ),
                    ("current", True),
                ),
                fields=["shelf"],
                include=("metadata", "tenant", "id", "length", "expires_at"),
                name="memory_small_metadata",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(
                    django.db.models.lookups.GreaterThan(
                        django.db.models.functions.text.Length(
                            django.db.models.functions.comparison.Cast("metadata", models.TextField())
                        ),
                        400,
                    ),
                    ("current", True),
                ),
                fields=["shelf"],
                name="memory_large_metadata",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(
                condition=models.Q(("current", True), ("given_key__isnull", False)),
                fields=("shelf", "given_key", "session", "task"),
                name="memory_key_once",
            ),
        ),
    ]
