from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("sgm_oauth", "0002_keyed_by_tenant")]

    operations = [migrations.AddField("connection", "scope", models.TextField(db_default=""))]
