from django.db import migrations, models

from orgtree.migrations._frozen import row_security_sql, same_tenant_sql

COUNTS, USES = "memory_plugin.context_count", "memory_plugin.use_by_others"


def key(*fields: str) -> models.CompositePrimaryKey:
    return models.CompositePrimaryKey(*fields, blank=True, editable=False, primary_key=True, serialize=False)


def tenant() -> models.Field:
    return models.ForeignKey("orgtree.tenant", models.PROTECT, db_index=False, related_name="+")


def within_tenant(target: str) -> models.Field:
    return models.ForeignKey(target, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")


class Migration(migrations.Migration):
    dependencies = [("memories", "0022_inheriting_misses"), ("orgtree", "0015_revocation_takes_no_turn")]

    operations = [
        migrations.CreateModel(
            name="ContextCount",
            fields=[
                ("pk", key("tenant", "day", "team", "project")),
                ("tenant", tenant()),
                ("day", models.DateField()),
                ("team", within_tenant("orgtree.node")),
                ("project", models.CharField(blank=True, max_length=200)),
                ("prompts", models.BigIntegerField()),
                ("given", models.BigIntegerField()),
                ("briefings", models.BigIntegerField()),
            ],
            options={"db_table": '"memory_plugin"."context_count"'},
        ),
        migrations.CreateModel(
            name="UseByOthers",
            fields=[
                ("pk", key("memory", "team", "project", "tenant")),
                ("tenant", tenant()),
                ("memory", within_tenant("memories.memory")),
                ("first_version", models.UUIDField()),
                ("team", within_tenant("orgtree.node")),
                ("project", models.CharField(blank=True, max_length=200)),
                ("times", models.BigIntegerField()),
            ],
            options={
                "db_table": '"memory_plugin"."use_by_others"',
                "verbose_name_plural": "uses by others",
                "indexes": [models.Index(fields=["tenant", "team"], name="use_by_team")],
            },
        ),
        migrations.RunSQL(
            [
                *map(row_security_sql, (COUNTS, USES)),
                *(same_tenant_sql(table, "team_id", "orgtree_node", "CASCADE") for table in (COUNTS, USES)),
                same_tenant_sql(USES, "memory_id", "memory_plugin.memory", "CASCADE"),
            ]
        ),
    ]
