"""Tables that hold or derive from memories are in the schema `memory_plugin`, under forced row-level security.

Foreign keys made with `_within_tenant` are composite in the migrations. Indexes lead with a shelf or a memory, which
belongs to one tenant: for a tenant too new to have statistics, the planner would take any index that led with it.
"""

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Cast, Length, Now
from django.db.models.lookups import GreaterThan, LessThanOrEqual
from pgvector.django import HalfVectorField

from memories import limits
from memories.migrations._frozen import VaryingBits
from orgtree.core.addresses import MAX_NAME
from orgtree.models import Node, TenantRow

SMALL_METADATA = 400  # characters of JSON, which always fit in an index
_METADATA_SIZE = Length(Cast("metadata", models.TextField()))


def _within_tenant(target: type[models.Model], **options: Any) -> Any:
    return models.ForeignKey(
        target, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+", **options
    )


class Namespace(TenantRow):
    address = models.CharField(max_length=MAX_NAME)
    node = _within_tenant(Node, null=True)  # none for a custom namespace
    node_id: int | None
    metadata = models.JSONField(default=dict, db_default={})
    expires_at = models.DateTimeField(null=True)

    class Meta:
        db_table = '"memory_plugin"."namespace"'
        constraints = [
            models.UniqueConstraint(fields=["id", "tenant"], name="namespace_in_tenant"),
            models.UniqueConstraint(fields=["tenant", "address"], name="namespace_address"),
        ]
        indexes = [
            models.Index(
                fields=["tenant", "expires_at"], condition=Q(expires_at__isnull=False), name="namespace_expiry"
            )
        ]

    def __str__(self) -> str:
        return self.address


class Shelf(TenantRow):
    """The memories of one namespace, user and project: the finest unit by which access differs.

    Search reads whole shelves and takes its term statistics from them, and a shelf's row is the lock that every
    change to its memories holds. An empty name means none.
    """

    namespace = _within_tenant(Namespace)
    user = models.CharField(max_length=MAX_NAME, blank=True)
    project = models.CharField(max_length=MAX_NAME, blank=True)
    memory_count = models.BigIntegerField(db_default=0)  # both count current versions only
    term_count = models.BigIntegerField(db_default=0)

    class Meta:
        db_table = '"memory_plugin"."shelf"'
        constraints = [
            models.UniqueConstraint(fields=["id", "tenant"], name="shelf_in_tenant"),
            models.UniqueConstraint(fields=["namespace", "user", "project"], name="shelf_once"),
        ]

    def __str__(self) -> str:
        return f"shelf {self.pk}"


class Memory(TenantRow):
    """One version of a memory. `id` is internal and grows in commit order; callers see `uuid`."""

    uuid = models.UUIDField()
    shelf = _within_tenant(Shelf)
    shelf_id: int
    session = models.CharField(max_length=MAX_NAME, blank=True)
    task = models.CharField(max_length=MAX_NAME, blank=True)
    content = models.TextField()
    tags = ArrayField(models.TextField())
    folded_tags = ArrayField(models.TextField(), db_default=[])  # as filters compare them
    metadata = models.JSONField()
    length = models.IntegerField()  # in keyword terms
    fingerprint = models.UUIDField()  # of what the author supplied, to recognise a repeat
    # Copied, not referenced, so that authorship outlives a token or workspace. Node ids are never reused.
    author_kind = models.CharField(max_length=7)
    author_id = models.CharField(max_length=MAX_NAME)
    author_name = models.CharField(max_length=MAX_NAME)
    author_node_id = models.BigIntegerField()
    author_home = models.CharField(max_length=MAX_NAME)
    created_at = models.DateTimeField()
    occurred_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    supersedes = models.UUIDField(null=True)
    first_version = models.UUIDField()
    current = models.BooleanField()
    pinned = models.BooleanField(db_default=False)
    locked = models.BooleanField(db_default=False)
    # A `records.Retraction`. Only a memory's last version has one, and that version is not current.
    retraction = models.JSONField(null=True)
    # Null and not blank for none: PostgreSQL can then tell that a test of the key fits the partial indexes.
    given_key = models.CharField(max_length=limits.KEY, null=True)  # noqa: DJ001
    attempt = models.UUIDField(null=True)  # a digest of the commit's idempotency key, if it had one

    class Meta:
        db_table = '"memory_plugin"."memory"'
        verbose_name_plural = "memories"
        constraints = [
            models.UniqueConstraint(fields=["id", "tenant"], name="memory_in_tenant"),
            models.UniqueConstraint(fields=["uuid", "tenant"], name="memory_uuid"),
            models.UniqueConstraint(
                fields=["shelf", "given_key", "session", "task"],
                condition=Q(current=True, given_key__isnull=False),
                name="memory_key_once",
            ),
        ]
        indexes = [
            models.Index(fields=["shelf", "session", "id"], name="memory_by_session"),
            models.Index(fields=["shelf", "occurred_at", "uuid"], condition=Q(current=True), name="memory_by_time"),
            models.Index(
                fields=["shelf", "occurred_at", "uuid"], condition=Q(current=True, pinned=True), name="memory_pinned"
            ),
            models.Index(fields=["fingerprint"], condition=Q(current=True), name="memory_repeats"),
            models.Index(fields=["first_version"], name="memory_versions"),
            models.Index(fields=["shelf", "given_key"], condition=Q(given_key__isnull=False), name="memory_by_key"),
            models.Index(fields=["attempt"], condition=Q(attempt__isnull=False), name="memory_attempts"),
            # A filter reads metadata from the first of these in half the time that the table takes.
            models.Index(
                fields=["shelf"],
                include=["metadata", "tenant", "id", "length", "expires_at"],
                condition=Q(LessThanOrEqual(_METADATA_SIZE, SMALL_METADATA), current=True),
                name="memory_small_metadata",
            ),
            models.Index(
                fields=["shelf"],
                condition=Q(GreaterThan(_METADATA_SIZE, SMALL_METADATA), current=True),
                name="memory_large_metadata",
            ),
            models.Index(fields=["tenant", "expires_at"], condition=Q(expires_at__isnull=False), name="memory_expiry"),
            # The condition always holds. It keeps every query that does not repeat it off these two indexes.
            models.Index(fields=["tenant", "uuid"], condition=Q(length__gte=0), name="memory_by_tenant"),
            models.Index(fields=["tenant", "created_at"], condition=Q(length__gte=0), name="memory_by_age"),
            models.Index(fields=["tenant"], condition=Q(current=False), name="memory_replaced"),
        ]

    def __str__(self) -> str:
        return str(self.uuid)


class Derived(TenantRow):
    """Made from a current memory. It goes when the memory is superseded or erased."""

    memory = _within_tenant(Memory)
    shelf_id = models.BigIntegerField()  # copied, like `length` below, so that search need not read the memory

    class Meta:
        abstract = True


class Posting(Derived):
    pk = models.CompositePrimaryKey("memory", "term")
    term = models.BigIntegerField()
    frequency = models.IntegerField()
    length = models.IntegerField()

    class Meta:
        db_table = '"memory_plugin"."posting"'
        indexes = [
            models.Index(
                fields=["shelf_id", "term", "memory"], include=["tenant", "frequency", "length"], name="posting_by_term"
            )
        ]

    def __str__(self) -> str:
        return "posting"


class EmbeddingModel(models.Model):
    class State(models.TextChoices):
        ACTIVE = "active"  # recall uses it
        NEXT = "next"  # being filled, to take over
        RETIRED = "retired"

    id = models.AutoField(primary_key=True)
    name = models.TextField()
    state = models.CharField(max_length=7, choices=State)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["state"], condition=~Q(state="retired"), name="one_model_each")]

    def __str__(self) -> str:
        return self.name


class Chunk(Derived):
    """The vector of `content[start:stop]` under one model. The column has no fixed dimension, so models can change."""

    pk = models.CompositePrimaryKey("memory", "model", "start")
    model = models.ForeignKey(EmbeddingModel, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    start = models.IntegerField()
    stop = models.IntegerField()
    length = models.IntegerField()
    signature = VaryingBits()  # the vector's signs
    embedding = HalfVectorField()

    class Meta:
        db_table = '"memory_plugin"."chunk"'
        indexes = [
            models.Index(fields=["shelf_id", "model", "memory"], include=["tenant", "signature"], name="chunk_by_shelf")
        ]

    def __str__(self) -> str:
        return "chunk"


class PendingEmbedding(Derived):
    """The record of what still needs embedding. It holds no content, so workers may read it across tenants."""

    pk = models.CompositePrimaryKey("memory", "model")
    model = models.ForeignKey(EmbeddingModel, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+")
    characters = models.IntegerField()
    queued_at = models.DateTimeField(db_default=Now())
    due_at = models.DateTimeField(db_default=Now())  # later while a worker has it, and after a failure
    attempts = models.IntegerField(db_default=0)
    failure = models.TextField(db_default="")  # the last exception's class

    class Meta:
        indexes = [
            models.Index(fields=["shelf_id", "model"], name="pending_by_shelf"),
            models.Index(fields=["model", "tenant", "due_at"], name="pending_by_tenant"),
        ]

    def __str__(self) -> str:
        return "pending embedding"


class Chore(Derived):
    """What else the worker has still to do for a memory. It holds no content either."""

    class Kind(models.TextChoices):
        LINK = "link"
        TERMS = "terms"  # they were made by an earlier release

    pk = models.CompositePrimaryKey("memory", "kind")
    kind = models.CharField(max_length=5, choices=Kind)

    class Meta:
        indexes = [models.Index(fields=["kind", "tenant", "memory"], name="chore_by_tenant")]

    def __str__(self) -> str:
        return self.kind


class Link(TenantRow):
    """The worker's guess that one version changes or restates another. It goes when either is erased."""

    pk = models.CompositePrimaryKey("older", "newer")
    older = _within_tenant(Memory)
    newer = _within_tenant(Memory)
    relation = models.CharField(max_length=8)  # changes or restates
    confidence = models.FloatField()

    class Meta:
        db_table = '"memory_plugin"."link"'
        indexes = [models.Index(fields=["newer"], name="link_by_newer")]

    def __str__(self) -> str:
        return self.relation
