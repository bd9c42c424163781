from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("memories", "0016_upload_isolation")]

    operations = [migrations.AddField("namespace", "reviewed_after", models.BigIntegerField(db_default=-1))]
