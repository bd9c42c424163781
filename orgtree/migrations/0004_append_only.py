from django.db import migrations

from orgtree.migrations._frozen import tenant_finder_sql

APPEND_ONLY = """
    CREATE FUNCTION refuse_trail_change() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        RAISE insufficient_privilege USING MESSAGE = 'the audit trail is append-only';
    END $$;

    -- The one change to an event is that it gets its seal.
    CREATE TRIGGER only_sealing BEFORE UPDATE ON orgtree_event FOR EACH ROW
        WHEN (jsonb_populate_record(NEW, '{"seal": 0}') IS DISTINCT FROM OLD) EXECUTE FUNCTION refuse_trail_change();

    CREATE FUNCTION check_dropped_events() RETURNS trigger LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
    BEGIN
        IF EXISTS (
            SELECT FROM (SELECT tenant_id, max(at) AS newest, bool_or(lasting OR seal = 0) AS kept
                         FROM dropped GROUP BY tenant_id) d
            WHERE kept OR (
                newest < now() - (SELECT event_retention_days * interval '24 hours' FROM orgtree_tenant
                                  WHERE id = d.tenant_id)
                AND newest < (SELECT dropped_before FROM orgtree_seal WHERE tenant_id = d.tenant_id
                              ORDER BY number DESC LIMIT 1)
            ) IS NOT TRUE
        ) THEN
            RAISE insufficient_privilege USING MESSAGE = 'the audit trail is append-only';
        END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER only_retention AFTER DELETE ON orgtree_event REFERENCING OLD TABLE AS dropped
        FOR EACH STATEMENT EXECUTE FUNCTION check_dropped_events();

    -- The one change to a seal is that it gives up the list of its dropped events.
    CREATE TRIGGER only_retention BEFORE DELETE OR UPDATE OF
            tenant_id, number, at, previous, horizon, retention_days, retention_set_at, dropped_before,
            lasting_entries, lasting_hash, droppable_hash, newest_droppable, digest
        ON orgtree_seal FOR EACH ROW EXECUTE FUNCTION refuse_trail_change();
    CREATE TRIGGER only_emptying BEFORE UPDATE ON orgtree_seal FOR EACH ROW
        WHEN (NEW.droppable_entries NOT IN ('', OLD.droppable_entries)) EXECUTE FUNCTION refuse_trail_change();
"""
UNSEALED = "(SELECT min(seal) FROM orgtree_event WHERE tenant_id = t.id AND seal >= 0) = 0"
OLD = """
    (SELECT min(oldest_droppable) FROM orgtree_seal WHERE tenant_id = t.id)
        < date_trunc('day', now(), 'UTC') - t.event_retention_days * interval '24 hours'
"""


class Migration(migrations.Migration):
    dependencies = [("orgtree", "0003_settings_and_seals")]

    operations = [
        migrations.RunSQL(
            [
                APPEND_ONLY,
                tenant_finder_sql("tenants_with_unsealed_events", UNSEALED),
                tenant_finder_sql("tenants_with_old_events", OLD),
            ]
        )
    ]
