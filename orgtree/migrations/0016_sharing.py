from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orgtree", "0015_revocation_takes_no_turn"),
    ]

    operations = [
        migrations.AddField(
            model_name="token",
            name="shares",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
