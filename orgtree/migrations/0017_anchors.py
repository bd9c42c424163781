from django.db import migrations, models

from orgtree.migrations._frozen import anchored_sql, routable_finder_sql, without_tenant_key_sql

# Citus keeps tenants and nodes on its coordinator, where no foreign key or query of a worker's can reach them. These
# copies lie with the tenant's memories and trail.
ANCHORS = """
    CREATE TABLE orgtree_tenant_anchor (tenant_id bigint PRIMARY KEY, event_retention_days integer);
    CREATE TABLE orgtree_node_anchor (
        tenant_id bigint CONSTRAINT anchored REFERENCES orgtree_tenant_anchor,
        id bigint, kind text NOT NULL, slug text NOT NULL, created_at timestamptz NOT NULL,
        PRIMARY KEY (id, tenant_id)
    );
    CREATE INDEX node_anchor_address ON orgtree_node_anchor (tenant_id, kind, slug);

    CREATE FUNCTION follow_tenant() RETURNS trigger LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
    BEGIN
        IF NEW.id = OLD.id THEN
            UPDATE orgtree_tenant_anchor SET event_retention_days = NEW.event_retention_days WHERE tenant_id = NEW.id;
            RETURN NULL;
        END IF;
        IF TG_OP <> 'INSERT' THEN
            DELETE FROM orgtree_tenant_anchor WHERE tenant_id = OLD.id;
        END IF;
        IF TG_OP <> 'DELETE' THEN
            INSERT INTO orgtree_tenant_anchor VALUES (NEW.id, NEW.event_retention_days);
        END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER anchor AFTER INSERT OR DELETE ON orgtree_tenant FOR EACH ROW EXECUTE FUNCTION follow_tenant();
    CREATE TRIGGER anchor_again AFTER UPDATE ON orgtree_tenant FOR EACH ROW
        WHEN ((NEW.id, NEW.event_retention_days) IS DISTINCT FROM (OLD.id, OLD.event_retention_days))
        EXECUTE FUNCTION follow_tenant();

    CREATE FUNCTION follow_node() RETURNS trigger LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
    BEGIN
        IF (NEW.tenant_id, NEW.id) = (OLD.tenant_id, OLD.id) THEN
            UPDATE orgtree_node_anchor SET kind = NEW.kind, slug = NEW.slug, created_at = NEW.created_at
            WHERE tenant_id = NEW.tenant_id AND id = NEW.id;
            RETURN NULL;
        END IF;
        IF TG_OP <> 'INSERT' THEN
            DELETE FROM orgtree_node_anchor WHERE tenant_id = OLD.tenant_id AND id = OLD.id;
        END IF;
        IF TG_OP <> 'DELETE' THEN
            INSERT INTO orgtree_node_anchor VALUES (NEW.tenant_id, NEW.id, NEW.kind, NEW.slug, NEW.created_at);
        END IF;
        RETURN NULL;
    END $$;
    CREATE TRIGGER anchor AFTER INSERT OR DELETE ON orgtree_node FOR EACH ROW EXECUTE FUNCTION follow_node();
    CREATE TRIGGER anchor_again AFTER UPDATE ON orgtree_node FOR EACH ROW
        WHEN ((NEW.tenant_id, NEW.id, NEW.kind, NEW.slug, NEW.created_at)
              IS DISTINCT FROM (OLD.tenant_id, OLD.id, OLD.kind, OLD.slug, OLD.created_at))
        EXECUTE FUNCTION follow_node();

    INSERT INTO orgtree_tenant_anchor SELECT id, event_retention_days FROM orgtree_tenant;
    INSERT INTO orgtree_node_anchor SELECT tenant_id, id, kind, slug, created_at FROM orgtree_node;
"""

ENTER_TENANT = """
    CREATE FUNCTION enter_tenant(tenant bigint, home bigint) RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        IF home IS NOT NULL AND NOT EXISTS (SELECT FROM public.orgtree_node WHERE tenant_id = tenant AND id = home) THEN
            RETURN false;
        END IF;
        EXECUTE format('SET LOCAL sgm.tenant = %L', tenant);  -- Citus does not pass set_config() on to its workers
        -- Citus moves a shard between the transactions that write to it, but would leave row locks behind. So each
        -- transaction begins with a write, which matches no row.
        IF current_setting('citus.propagate_set_commands', true) = 'local'
            AND NOT current_setting('transaction_read_only')::boolean
        THEN
            DELETE FROM public.orgtree_tenant_anchor WHERE tenant_id = tenant AND event_retention_days < 0;
        END IF;
        RETURN true;
    END $$;
"""

# As in 0004 and 0005, but each query has its tenant as a value, by which Citus can route it.
TRAIL = """
    CREATE OR REPLACE FUNCTION check_dropped_events() RETURNS trigger
    LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
    DECLARE
        d record;
    BEGIN
        FOR d IN SELECT tenant_id, max(at) AS newest, bool_or(lasting OR seal = 0) AS kept FROM dropped GROUP BY 1 LOOP
            IF d.kept OR (
                d.newest < now() - (SELECT event_retention_days * interval '24 hours' FROM orgtree_tenant_anchor
                                    WHERE tenant_id = d.tenant_id)
                AND d.newest < (SELECT dropped_before FROM orgtree_seal WHERE tenant_id = d.tenant_id
                                ORDER BY number DESC LIMIT 1)
            ) IS NOT TRUE THEN
                RAISE insufficient_privilege USING MESSAGE = 'the audit trail is append-only';
            END IF;
        END LOOP;
        RETURN NULL;
    END $$;

    CREATE OR REPLACE FUNCTION events_of_memory(memory uuid, after_id uuid, before_id uuid, most int) RETURNS SETOF uuid
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $$
    DECLARE
        entered bigint := nullif(current_setting('sgm.tenant', true), '');
    BEGIN
        RETURN QUERY SELECT id FROM public.orgtree_event
        WHERE tenant_id = entered AND memory_ids @> ARRAY[memory] AND id > after_id AND id < before_id
        ORDER BY id DESC LIMIT most;
    END $$;

    DROP FUNCTION tenants_with_unsealed_events, tenants_with_old_events;
"""
UNSEALED = "(SELECT min(seal) FROM orgtree_event WHERE tenant_id = t.id AND seal >= 0) = 0"
OLD = """
    (SELECT min(oldest_droppable) FROM orgtree_seal WHERE tenant_id = t.id)
        < date_trunc('day', now(), 'UTC') - t.event_retention_days * interval '24 hours'
"""
MODELS = ("event", "seal", "activity")


class Migration(migrations.Migration):
    dependencies = [("orgtree", "0016_sharing")]

    operations = [
        migrations.RunSQL([ANCHORS, ENTER_TENANT, TRAIL]),
        migrations.RunSQL(
            [sql(f"orgtree_{model}") for model in MODELS for sql in (without_tenant_key_sql, anchored_sql)],
            state_operations=[
                migrations.AlterField(
                    model,
                    "tenant",
                    models.ForeignKey(
                        "orgtree.tenant", models.PROTECT, db_constraint=False, db_index=False, related_name="+"
                    ),
                )
                for model in MODELS
            ],
        ),
        migrations.RunSQL(
            [
                routable_finder_sql("tenants_with_unsealed_events", UNSEALED),
                routable_finder_sql("tenants_with_old_events", OLD),
            ]
        ),
    ]
