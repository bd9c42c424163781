from django.db import migrations

# Earlier links took look-alikes for changes, so the worker makes them again. Those that a person overruled stay, which
# keeps the decision, but undoing it must not bring back a mark. Arabic words have new stems.
# It enters each tenant, so that it finds their rows even as a role that row-level security binds.
QUEUE_STORED_MEMORIES = r"""
    DO $$
    DECLARE
        entered bigint;
    BEGIN
        FOR entered IN SELECT id FROM orgtree_tenant LOOP
            PERFORM set_config('sgm.tenant', entered::text, true);
            DELETE FROM memory_plugin.link WHERE tenant_id = entered AND NOT kept_both;
            UPDATE memory_plugin.link SET confidence = CASE relation WHEN 'changes' THEN 0.5 ELSE 0.9 END
            WHERE tenant_id = entered;
            INSERT INTO memories_chore (tenant_id, shelf_id, memory_id, kind)
            SELECT tenant_id, shelf_id, id, kind FROM memory_plugin.memory, unnest(ARRAY['terms', 'link']) kind
            WHERE tenant_id = entered AND length >= 0 AND current
              AND (kind = 'link' OR content || tags::text ~ '[\u0600-\u08ff\ufb50-\ufdff\ufe70-\ufefc]')
            ON CONFLICT DO NOTHING;
        END LOOP;
        PERFORM set_config('sgm.tenant', '', true);
    END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("memories", "0019_shelf_changes_and_expiry")]

    operations = [migrations.RunSQL([QUEUE_STORED_MEMORIES])]
