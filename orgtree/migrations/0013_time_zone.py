from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orgtree", "0012_keyed_by_tenant"),
    ]

    operations = [
        migrations.AddField(
            model_name="tenant",
            name="time_zone",
            field=models.CharField(db_default="UTC", default="UTC", max_length=200),
        ),
    ]
