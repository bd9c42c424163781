from django.db import migrations

# Earlier links took look-alikes for changes, so the worker makes them again. Those that a person overruled stay, which
# keeps the decision, and a group that was kept gets one for each pair, since the worker may now link other pairs. Those
# of retracted notes stay too, for an undo. None that stays may bring back a mark. Arabic words have new stems.
# It enters each tenant, so that it finds their rows even as a role that row-level security binds.
QUEUE_STORED_MEMORIES = r"""
    DO $$
    DECLARE
        entered bigint;
    BEGIN
        FOR entered IN SELECT id FROM orgtree_tenant LOOP
            PERFORM set_config('sgm.tenant', entered::text, true);
            WITH groups AS MATERIALIZED (
                SELECT ARRAY(
                    SELECT id FROM memory_plugin.memory WHERE tenant_id = entered AND uuid = ANY(memory_ids)
                    ORDER BY occurred_at, id
                ) AS ids
                FROM orgtree_event WHERE tenant_id = entered AND action = 'insight.settle' AND outcome = 'allowed'
                  AND detail ->> 'kind' = 'kept all' AND cardinality(memory_ids) > 2
            )
            INSERT INTO memory_plugin.link (tenant_id, older_id, newer_id, relation, confidence, kept_both)
            SELECT entered, older.id, newer.id, 'restates', 0.9, true
            FROM groups, unnest(ids) WITH ORDINALITY older(id, nth), unnest(ids) WITH ORDINALITY newer(id, nth)
            WHERE older.nth < newer.nth AND (
                SELECT bool_and(kept_both) FROM memory_plugin.link
                WHERE tenant_id = entered AND older_id = ANY(ids) AND newer_id = ANY(ids)
            ) ON CONFLICT DO NOTHING;
            DELETE FROM memory_plugin.link WHERE tenant_id = entered AND NOT kept_both AND 2 = (
                SELECT count(*) FROM memory_plugin.memory
                WHERE tenant_id = entered AND id IN (older_id, newer_id) AND current
            );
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
