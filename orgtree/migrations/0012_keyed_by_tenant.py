from django.db import migrations, models

from orgtree.migrations._frozen import primary_key_sql

# The id stays first, since Django saves and deletes a row by that alone.
BY_ID = ("node", "token", "grant", "membership", "invitation", "groupmapping")


class Migration(migrations.Migration):
    dependencies = [("orgtree", "0011_rights_version")]

    operations = [
        migrations.RunSQL([primary_key_sql(f"orgtree_{table}", "id, tenant_id") for table in BY_ID]),
        migrations.RemoveIndex("event", "event_by_time"),  # the new key is the same index
        migrations.RunSQL([primary_key_sql("orgtree_event", "tenant_id, id")]),
        migrations.RemoveConstraint("token", "token_digest"),
        migrations.AddConstraint("token", models.UniqueConstraint(fields=["digest", "tenant"], name="token_digest")),
        migrations.RemoveConstraint("invitation", "invitation_digest"),
        migrations.AddConstraint(
            "invitation", models.UniqueConstraint(fields=["digest", "tenant"], name="invitation_digest")
        ),
        # No unique index could keep two tenants' tree numbers apart across servers.
        migrations.RemoveConstraint("node", "node_own_tree"),
        migrations.RunSQL(["UPDATE orgtree_node SET tree_id = tenant_id WHERE tree_id <> tenant_id"]),
        migrations.AddConstraint(
            "node", models.CheckConstraint(condition=models.Q(tree_id=models.F("tenant")), name="node_own_tree")
        ),
    ]
