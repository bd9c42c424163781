from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orgtree", "0008_sign_in"),
    ]

    operations = [
        migrations.AddField(
            model_name="tenant",
            name="keep_missed_queries",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
