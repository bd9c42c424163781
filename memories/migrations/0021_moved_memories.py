from django.db import migrations, models

# It enters each tenant, so that it finds their rows even as a role that row-level security binds.
NOTE_ORIGINS = """
    DO $$
    DECLARE
        entered bigint;
    BEGIN
        FOR entered IN SELECT id FROM orgtree_tenant LOOP
            PERFORM set_config('sgm.tenant', entered::text, true);
            UPDATE memory_plugin.memory SET moved_from = original FROM (
                SELECT first_version, (retraction->>'moved_to')::uuid FROM memory_plugin.memory
                WHERE tenant_id = entered AND NOT current AND retraction->>'moved_to' IS NOT NULL OFFSET 0
            ) moves(original, copy) WHERE tenant_id = entered AND uuid = copy;
        END LOOP;
        PERFORM set_config('sgm.tenant', '', true);
    END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("memories", "0020_links_made_again")]

    operations = [
        migrations.AddField("memory", "moved_from", models.UUIDField(null=True)),
        migrations.RunSQL([NOTE_ORIGINS]),
    ]
