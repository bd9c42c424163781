from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orgtree", "0005_people_and_activity"),
    ]

    operations = [
        migrations.AddField(
            model_name="token",
            name="old_digest",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
        migrations.AddField(
            model_name="token",
            name="old_secret_expires_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="read_only",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddIndex(
            model_name="token",
            index=models.Index(fields=["old_digest"], name="token_by_old_digest"),
        ),
    ]
