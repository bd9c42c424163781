import django.db.models.functions.datetime
import django.utils.timezone
from django.db import migrations, models

import orgtree.migrations._frozen

# A seal gives up its list, or its turn at retention, only as far as the cut-off that the chain has announced.
ONLY_PAST_CUT_OFF = """
    CREATE FUNCTION check_seal_change() RETURNS trigger LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
    DECLARE
        cut_off timestamptz := (SELECT dropped_before FROM orgtree_seal WHERE tenant_id = OLD.tenant_id
                                ORDER BY number DESC LIMIT 1);
    BEGIN
        IF (CASE WHEN NEW.droppable_entries = '' OR NEW.oldest_droppable IS NULL
            THEN OLD.newest_droppable < cut_off AND NOT EXISTS (
                SELECT FROM orgtree_event WHERE tenant_id = OLD.tenant_id AND seal = OLD.number AND NOT lasting
                    AND at < cut_off)
            ELSE NEW.oldest_droppable <= cut_off
        END) IS NOT TRUE THEN
            RAISE insufficient_privilege USING MESSAGE = 'the audit trail is append-only';
        END IF;
        RETURN NEW;
    END $$;
    CREATE TRIGGER only_past_cut_off BEFORE UPDATE OF droppable_entries, oldest_droppable ON orgtree_seal FOR EACH ROW
        WHEN ((NEW.droppable_entries, NEW.oldest_droppable)
              IS DISTINCT FROM (OLD.droppable_entries, OLD.oldest_droppable))
        EXECUTE FUNCTION check_seal_change();
    CREATE TRIGGER only_countersigning BEFORE UPDATE OF countersignature ON orgtree_seal FOR EACH ROW
        WHEN (NEW.countersignature = '' AND OLD.countersignature <> '') EXECUTE FUNCTION refuse_trail_change();
"""


class Migration(migrations.Migration):
    dependencies = [
        ("orgtree", "0009_missed_queries"),
    ]

    operations = [
        migrations.CreateModel(
            name="RetiredKey",
            fields=[
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("retired_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("lookups", models.TextField()),
                ("endorsement", models.JSONField(default=list)),
            ],
        ),
        migrations.AddField(
            model_name="seal",
            name="countersignature",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
        migrations.CreateModel(
            name="Ending",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "tenant_id", "id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("tenant_id", models.BigIntegerField()),
                ("tenant_created_at", models.DateTimeField()),
                ("id", models.UUIDField(default=orgtree.migrations._frozen.new_id)),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("kind", models.CharField(max_length=40)),
                ("subject", models.CharField(blank=True, max_length=64)),
                ("facts", models.JSONField()),
                ("number", models.BigIntegerField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["number", "at", "id"], name="ending_by_number"),
                    models.Index(fields=["tenant_id", "subject"], name="ending_by_subject"),
                ],
            },
        ),
        migrations.RunSQL([ONLY_PAST_CUT_OFF]),
    ]
