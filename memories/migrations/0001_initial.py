import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.datetime
import pgvector.django.halfvec
from django.db import migrations, models

from memories.migrations._frozen import VaryingBits


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("orgtree", "0001_initial"),
    ]

    operations = [
        pgvector.django.VectorExtension(),
        migrations.RunSQL("CREATE SCHEMA memory_plugin", "DROP SCHEMA memory_plugin"),
        migrations.CreateModel(
            name="EmbeddingModel",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("name", models.TextField()),
                (
                    "state",
                    models.CharField(
                        choices=[("active", "Active"), ("next", "Next"), ("retired", "Retired")], max_length=7
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("state", "retired"), _negated=True),
                        fields=("state",),
                        name="one_model_each",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField()),
                ("session", models.CharField(blank=True, max_length=200)),
                ("task", models.CharField(blank=True, max_length=200)),
                ("content", models.TextField()),
                ("tags", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("metadata", models.JSONField()),
                ("length", models.IntegerField()),
                ("fingerprint", models.UUIDField()),
                ("author_kind", models.CharField(max_length=7)),
                ("author_id", models.CharField(max_length=200)),
                ("author_name", models.CharField(max_length=200)),
                ("author_node_id", models.BigIntegerField()),
                ("author_home", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField()),
                ("occurred_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(null=True)),
                ("supersedes", models.UUIDField(null=True)),
                ("first_version", models.UUIDField()),
                ("current", models.BooleanField()),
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
                "verbose_name_plural": "memories",
                "db_table": '"memory_plugin"."memory"',
            },
        ),
        migrations.CreateModel(
            name="Namespace",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("address", models.CharField(max_length=200)),
                ("metadata", models.JSONField(db_default={}, default=dict)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "node",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="orgtree.node",
                    ),
                ),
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
                "db_table": '"memory_plugin"."namespace"',
            },
        ),
        migrations.CreateModel(
            name="PendingEmbedding",
            fields=[
                ("shelf_id", models.BigIntegerField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "memory", "model", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("characters", models.IntegerField()),
                ("queued_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("due_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("attempts", models.IntegerField(db_default=0)),
                ("failure", models.TextField(db_default="")),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.embeddingmodel",
                    ),
                ),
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
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                ("shelf_id", models.BigIntegerField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "memory", "term", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("term", models.BigIntegerField()),
                ("frequency", models.IntegerField()),
                ("length", models.IntegerField()),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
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
                "db_table": '"memory_plugin"."posting"',
            },
        ),
        migrations.CreateModel(
            name="Shelf",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user", models.CharField(blank=True, max_length=200)),
                ("project", models.CharField(blank=True, max_length=200)),
                ("memory_count", models.BigIntegerField(db_default=0)),
                ("term_count", models.BigIntegerField(db_default=0)),
                (
                    "namespace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.namespace",
                    ),
                ),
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
                "db_table": '"memory_plugin"."shelf"',
            },
        ),
        migrations.AddField(
            model_name="memory",
            name="shelf",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="memories.shelf",
            ),
        ),
        migrations.CreateModel(
            name="Chunk",
            fields=[
                ("shelf_id", models.BigIntegerField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "memory", "model", "start", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("start", models.IntegerField()),
                ("stop", models.IntegerField()),
                ("length", models.IntegerField()),
                ("signature", VaryingBits()),
                ("embedding", pgvector.django.halfvec.HalfVectorField()),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="orgtree.tenant",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.embeddingmodel",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
            ],
            options={
                "db_table": '"memory_plugin"."chunk"',
                "indexes": [
                    models.Index(
                        fields=["shelf_id", "model", "memory"], include=("tenant", "signature"), name="chunk_by_shelf"
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="namespace",
            constraint=models.UniqueConstraint(fields=("id", "tenant"), name="namespace_in_tenant"),
        ),
        migrations.AddConstraint(
            model_name="namespace",
            constraint=models.UniqueConstraint(fields=("tenant", "address"), name="namespace_address"),
        ),
        migrations.AddIndex(
            model_name="pendingembedding",
            index=models.Index(fields=["shelf_id", "model"], name="pending_by_shelf"),
        ),
        migrations.AddIndex(
            model_name="pendingembedding",
            index=models.Index(fields=["tenant", "model", "due_at"], name="pending_by_tenant"),
        ),
        migrations.AddIndex(
            model_name="posting",
            index=models.Index(
                fields=["shelf_id", "term", "memory"], include=("tenant", "frequency", "length"), name="posting_by_term"
            ),
        ),
        migrations.AddConstraint(
            model_name="shelf",
            constraint=models.UniqueConstraint(fields=("id", "tenant"), name="shelf_in_tenant"),
        ),
        migrations.AddConstraint(
            model_name="shelf",
            constraint=models.UniqueConstraint(fields=("namespace", "user", "project"), name="shelf_once"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["shelf", "session", "id"], name="memory_by_session"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("current", True)), fields=["shelf", "occurred_at", "uuid"], name="memory_by_time"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(condition=models.Q(("current", True)), fields=["fingerprint"], name="memory_repeats"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["first_version"], name="memory_versions"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("expires_at__isnull", False)), fields=["tenant", "expires_at"], name="memory_expiry"
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(fields=("id", "tenant"), name="memory_in_tenant"),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=models.UniqueConstraint(fields=("tenant", "uuid"), name="memory_uuid"),
        ),
    ]
