from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0002_isolation"),
        ("orgtree", "0003_settings_and_seals"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                fields=["tenant", "created_at"], condition=models.Q(("length__gte", 0)), name="memory_by_age"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(condition=models.Q(("current", False)), fields=["tenant"], name="memory_replaced"),
        ),
        migrations.AddIndex(
            model_name="namespace",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False)),
                fields=["tenant", "expires_at"],
                name="namespace_expiry",
            ),
        ),
    ]
