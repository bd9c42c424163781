from django.db import migrations

ISOLATION = """
    ALTER TABLE memory_plugin.link ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY tenant ON memory_plugin.link
        USING (tenant_id = nullif(current_setting('sgm.tenant', true), '')::bigint);
    ALTER TABLE memory_plugin.link
        ADD CONSTRAINT older_id_in_tenant FOREIGN KEY (tenant_id, older_id)
            REFERENCES memory_plugin.memory (tenant_id, id) ON DELETE CASCADE,
        ADD CONSTRAINT newer_id_in_tenant FOREIGN KEY (tenant_id, newer_id)
            REFERENCES memory_plugin.memory (tenant_id, id) ON DELETE CASCADE;
    ALTER TABLE memories_chore ADD CONSTRAINT memory_id_in_tenant FOREIGN KEY (tenant_id, memory_id)
        REFERENCES memory_plugin.memory (tenant_id, id) ON DELETE CASCADE;
"""

# It enters each tenant, so that it finds their memories even as a role that row-level security binds.
QUEUE_STORED_MEMORIES = """
    DO $$
    DECLARE
        entered bigint;
    BEGIN
        FOR entered IN SELECT id FROM orgtree_tenant LOOP
            PERFORM set_config('sgm.tenant', entered::text, true);
            INSERT INTO memories_chore (tenant_id, shelf_id, memory_id, kind)
            SELECT tenant_id, shelf_id, id, kind FROM memory_plugin.memory, unnest(ARRAY['terms', 'link']) kind
            WHERE tenant_id = entered AND length >= 0 AND current
            ON CONFLICT DO NOTHING;
        END LOOP;
        PERFORM set_config('sgm.tenant', '', true);
    END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("memories", "0007_links")]

    operations = [migrations.RunSQL([ISOLATION, QUEUE_STORED_MEMORIES])]
