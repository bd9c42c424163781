from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("sgm_site", "0002_submissions"),
    ]

    operations = [
        migrations.RemoveField(model_name="submission", name="result"),
    ]
