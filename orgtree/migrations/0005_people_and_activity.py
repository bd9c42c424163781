import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

from orgtree.migrations._frozen import new_id, row_security_sql

# Under row-level security PostgreSQL will not use the GIN index, since `@>` is not leakproof. This runs as the owner
# instead, and confines itself to the entered tenant. It is planned for each memory: one may be in no event, or in most.
EVENTS_OF_MEMORY = """
    CREATE FUNCTION events_of_memory(memory uuid, after_id uuid, before_id uuid, most int) RETURNS SETOF uuid
    LANGUAGE plpgsql STABLE SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan
    AS $$ BEGIN
        RETURN QUERY SELECT id FROM public.orgtree_event
        WHERE tenant_id = nullif(current_setting('sgm.tenant', true), '')::bigint
          AND memory_ids @> ARRAY[memory] AND id > after_id AND id < before_id
        ORDER BY id DESC LIMIT most;
    END $$
"""


class Migration(migrations.Migration):
    dependencies = [
        ("orgtree", "0004_append_only"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Activity",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "tenant",
                        "day",
                        "actor_kind",
                        "actor_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("day", models.DateField()),
                ("actor_kind", models.CharField(max_length=7)),
                ("actor_id", models.CharField(max_length=200)),
                ("commits", models.BigIntegerField()),
                ("recalls", models.BigIntegerField()),
                ("denials", models.BigIntegerField()),
                ("last_event", models.UUIDField()),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orgtree.tenant",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "activity",
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.UUIDField(default=new_id, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200)),
                ("role", models.CharField(choices=[("admin", "Admin"), ("auditor", "Auditor")], max_length=7)),
                ("digest", models.CharField(max_length=64)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", models.UUIDField(default=new_id, primary_key=True, serialize=False)),
                ("role", models.CharField(choices=[("admin", "Admin"), ("auditor", "Auditor")], max_length=7)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("outcome", "denied")), fields=["tenant", "id"], name="event_denials"
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("action__in", ["commit", "recall"]), _negated=True),
                fields=["tenant", "action", "id"],
                name="event_by_action",
            ),
        ),
        migrations.AddField(
            model_name="invitation",
            name="invited_by",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="invitation",
            name="tenant",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="orgtree.tenant"
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="person",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="tenant",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="orgtree.tenant"
            ),
        ),
        migrations.AddIndex(
            model_name="activity",
            index=models.Index(fields=["tenant", "last_event"], name="activity_progress"),
        ),
        migrations.AddConstraint(
            model_name="invitation",
            constraint=models.UniqueConstraint(fields=("digest",), name="invitation_digest"),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(fields=("tenant", "person"), name="membership_once"),
        ),
        migrations.RunSQL([row_security_sql("orgtree_activity"), EVENTS_OF_MEMORY]),
    ]
