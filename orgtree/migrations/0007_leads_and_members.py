import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("orgtree", "0006_read_only_and_grace"),
    ]

    operations = [
        migrations.AddField(
            model_name="invitation",
            name="node_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), blank=True, db_default=[], default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="invitation",
            name="user",
            field=models.CharField(blank=True, db_default="", max_length=200),
        ),
        migrations.AddField(
            model_name="membership",
            name="by_group",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="membership",
            name="node_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), blank=True, db_default=[], default=list, size=None
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="user",
            field=models.CharField(blank=True, db_default="", max_length=200),
        ),
        migrations.AddField(
            model_name="token",
            name="person_id",
            field=models.IntegerField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="invitation",
            name="role",
            field=models.CharField(
                choices=[("admin", "Admin"), ("auditor", "Auditor"), ("lead", "Lead"), ("member", "Member")],
                max_length=7,
            ),
        ),
        migrations.AlterField(
            model_name="membership",
            name="role",
            field=models.CharField(
                choices=[("admin", "Admin"), ("auditor", "Auditor"), ("lead", "Lead"), ("member", "Member")],
                max_length=7,
            ),
        ),
        migrations.AlterField(
            model_name="token",
            name="role",
            field=models.CharField(
                choices=[("agent", "agent"), ("control", "control"), ("auditor", "auditor"), ("lead", "lead")],
                max_length=7,
            ),
        ),
    ]
