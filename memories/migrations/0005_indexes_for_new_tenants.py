from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0004_due_memories"),
        ("orgtree", "0005_people_and_activity"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="memory",
            name="memory_uuid",
        ),
        migrations.RemoveIndex(
            model_name="pendingembedding",
            name="pending_by_tenant",
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("length__gte", 0)), fields=["tenant", "uuid"], name="memory_by_tenant"
            ),
        ),
        migrations.AddIndex(
            model_name="pendingembedding",
            index=models.Index(fields=["model", "tenant", "due_at"], name="pending_by_tenant"),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(fields=("uuid", "tenant"), name="memory_uuid"),
        ),
    ]
