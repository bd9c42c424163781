from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0009_keys_and_filters"),
    ]

    operations = [
        migrations.AddField(
            model_name="memory",
            name="locked",
            field=models.BooleanField(db_default=False),
        ),
    ]
