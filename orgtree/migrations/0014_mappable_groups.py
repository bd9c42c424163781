from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

ALLOW_WHAT_IS_MAPPED = """
    UPDATE orgtree_tenant t
    SET mappable_groups = ARRAY(SELECT "group" FROM orgtree_groupmapping WHERE tenant_id = t.id ORDER BY 1)
"""


class Migration(migrations.Migration):
    dependencies = [("orgtree", "0013_time_zone")]

    operations = [
        migrations.AddField(
            "tenant", "mappable_groups", ArrayField(models.TextField(), blank=True, db_default=[], default=list)
        ),
        migrations.RunSQL(ALLOW_WHAT_IS_MAPPED, migrations.RunSQL.noop),
    ]
