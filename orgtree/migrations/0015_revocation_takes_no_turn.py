from django.db import migrations, models

# As in 0011, but a revocation raises no version: the gate looks at the writer's own token instead.
HOLD_RIGHTS = """
    DROP FUNCTION hold_rights(bigint, boolean);
    CREATE FUNCTION hold_rights(tenant bigint, changed boolean, token uuid DEFAULT NULL) RETURNS bigint
    LANGUAGE plpgsql VOLATILE AS $$
    DECLARE
        gate bigint := hashtextextended('sgm rights', tenant);
        version bigint;
    BEGIN
        -- Otherwise COMMIT would check the foreign keys under the lock. A batch has many, and a check can wait.
        SET CONSTRAINTS ALL IMMEDIATE;
        IF changed THEN
            UPDATE public.orgtree_tenant SET rights_version = rights_version + 1 WHERE id = tenant
                RETURNING rights_version - 1 INTO STRICT version;
            PERFORM pg_advisory_xact_lock(gate);
        ELSE
            PERFORM pg_advisory_xact_lock_shared(gate);
            SELECT rights_version INTO STRICT version FROM public.orgtree_tenant WHERE id = tenant;
        END IF;
        PERFORM FROM public.orgtree_token WHERE tenant_id = tenant AND id = token AND revoked_at IS NOT NULL;
        RETURN CASE WHEN FOUND THEN -2 ELSE version END;
    END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("orgtree", "0014_mappable_groups")]

    operations = [
        migrations.RunSQL([HOLD_RIGHTS]),
        migrations.AlterField(
            "token", "home", models.ForeignKey("orgtree.node", models.CASCADE, db_constraint=False, related_name="+")
        ),
    ]
