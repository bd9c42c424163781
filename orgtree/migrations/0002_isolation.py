from django.db import migrations

from orgtree.migrations._frozen import row_security_sql, same_tenant_sql


class Migration(migrations.Migration):
    dependencies = [("orgtree", "0001_initial")]

    operations = [
        migrations.RunSQL(
            [
                same_tenant_sql("orgtree_node", "parent_id", "orgtree_node"),
                same_tenant_sql("orgtree_token", "home_id", "orgtree_node"),
                same_tenant_sql("orgtree_grant", "node_id", "orgtree_node"),
                same_tenant_sql("orgtree_grant", "target_id", "orgtree_node"),
                row_security_sql("orgtree_event"),
            ]
        )
    ]
