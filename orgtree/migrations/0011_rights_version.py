from django.db import migrations, models

# A volatile function's statements each see what has committed by then, so it reads the version after the wait.
HOLD_RIGHTS = """
    CREATE FUNCTION hold_rights(tenant bigint, changed boolean) RETURNS bigint LANGUAGE plpgsql VOLATILE AS $$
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
        RETURN version;
    END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("orgtree", "0010_keys_and_ledger")]

    operations = [
        migrations.AddField(
            "tenant", "rights_version", models.BigIntegerField(default=0, db_default=0, editable=False)
        ),
        migrations.RunSQL([HOLD_RIGHTS]),
    ]
