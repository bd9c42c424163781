from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0005_indexes_for_new_tenants"),
        ("orgtree", "0005_people_and_activity"),
    ]

    operations = [
        migrations.AddField(
            model_name="memory",
            name="pinned",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="memory",
            name="retraction",
            field=models.JSONField(null=True),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("current", True), ("pinned", True)),
                fields=["shelf", "occurred_at", "uuid"],
                name="memory_pinned",
            ),
        ),
    ]
