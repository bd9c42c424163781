from django.db import migrations, models

from orgtree.migrations._frozen import primary_key_sql


class Migration(migrations.Migration):
    dependencies = [("sgm_oauth", "0001_initial")]

    operations = [
        migrations.RunSQL([primary_key_sql("sgm_oauth_connection", "token_id, tenant_id")]),
        migrations.RemoveConstraint("connection", "connection_code"),
        migrations.AddConstraint(
            "connection", models.UniqueConstraint(fields=["code_digest", "tenant"], name="connection_code")
        ),
    ]
