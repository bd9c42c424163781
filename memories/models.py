"""Tables that hold or derive from memories are in the schema `memory_plugin`, under forced row-level security.

Foreign keys made with `_within_tenant` are composite in the migrations. Indexes lead with a shelf or a memory, which
belongs to one tenant: for a tenant too new to have statistics, the planner would take any index that led with it.
Every primary key includes the tenant in the database, even where Django knows only of `id`.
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
from memories.places import Place
from orgtree.addresses import MAX_NAME
from orgtree.models import Node, ShardedRow

SMALL_METADATA = 400  # characters of JSON, which always fit in an index
_EXPIRES = Q(expires_at__isnull=False)
_METADATA_SIZE = Length(Cast("metadata", models.TextField()))


def _within_tenant(target: type[models.Model], **options: Any) -> Any:
    return models.ForeignKey(
        target, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+", **options
    )


class Namespace(ShardedRow):
    address = models.CharField(max_length=MAX_NAME)
    node = _within_tenant(Node, null=True)  # none for a custom namespace
    node_id: int | None
    metadata = models.JSONField(default=dict, db_default={})
    expires_at = models.DateTimeField(null=True)
    review = models.BooleanField(default=False, db_default=False)  # agents' writes wait as proposals
    reviewed_after = models.BigIntegerField(db_default=-1)  # the tenant's last `rights_version` without that review

    class Meta:
        db_table = '"memory_plugin"."namespace"'
        constraints = [models.UniqueConstraint(fields=["tenant", "address"], name="namespace_address")]
        indexes = [models.Index(fields=["tenant", "expires_at"], condition=_EXPIRES, name="namespace_expiry")]


class Shelf(ShardedRow):
    """The memories of one namespace, user and project: the finest unit by which access differs.

    Search reads whole shelves and takes its term statistics from them, and a shelf's row is the lock that every
    change to its memories holds. An empty name means none.
    """

    namespace = _within_tenant(Namespace)
    user = models.CharField(max_length=MAX_NAME, blank=True)
    project = models.CharField(max_length=MAX_NAME, blank=True)
    memory_count = models.BigIntegerField(db_default=0)  # both count current versions only
    term_count = models.BigIntegerField(db_default=0)
    # How many versions have left search or come back to it, and the last few of them, newest first. A process that
    # keeps a copy of a large shelf's index follows these.
    changes = models.BigIntegerField(db_default=0)
    last_changed = ArrayField(models.BigIntegerField(), db_default=[])

    class Meta:
        db_table = '"memory_plugin"."shelf"'
        constraints = [
            models.UniqueConstraint(fields=["namespace", "user", "project", "tenant"], name="shelf_once"),
        ]


class Memory(ShardedRow):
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
    moved_from = models.UUIDField(null=True)  # in the copy that a move made: the original's first version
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
            models.UniqueConstraint(fields=["uuid", "tenant"], name="memory_uuid"),
            models.UniqueConstraint(
                fields=["shelf", "given_key", "session", "task", "tenant"],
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
            models.Index(fields=["shelf", "expires_at"], condition=_EXPIRES, name="memory_expiry_by_shelf"),
            models.Index(
                fields=["tenant", "expires_at"],
                condition=_EXPIRES & Q(supersedes__isnull=False),
                name="memory_replacement_expiry",
            ),
            # A length is never negative. The condition keeps every query that does not repeat it off these indexes.
            models.Index(fields=["tenant", "expires_at"], condition=_EXPIRES & Q(length__gte=0), name="memory_expiry"),
            models.Index(fields=["tenant", "uuid"], condition=Q(length__gte=0), name="memory_by_tenant"),
            models.Index(fields=["tenant", "created_at"], condition=Q(length__gte=0), name="memory_by_age"),
            models.Index(fields=["tenant"], condition=Q(current=False), name="memory_replaced"),
        ]


class Derived(ShardedRow):
    """Made from a current memory. It goes when the memory is superseded or erased."""

    memory = _within_tenant(Memory)
    shelf_id = models.BigIntegerField()  # copied, like `length` below, so that search need not read the memory

    class Meta:
        abstract = True


class Posting(Derived):
    pk = models.CompositePrimaryKey("memory", "term", "tenant")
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

    pk = models.CompositePrimaryKey("memory", "model", "start", "tenant")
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


class PendingEmbedding(Derived):
    """The record of what still needs embedding. It holds no content, so workers may read it across tenants."""

    pk = models.CompositePrimaryKey("memory", "model", "tenant")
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


class Chore(Derived):
    """What else the worker has still to do for a memory. It holds no content either."""

    class Kind(models.TextChoices):
        LINK = "link"
        TERMS = "terms"  # they were made by an earlier release, or the commit left some for later

    pk = models.CompositePrimaryKey("memory", "kind", "tenant")
    kind = models.CharField(max_length=5, choices=Kind)

    class Meta:
        indexes = [models.Index(fields=["kind", "tenant", "memory"], name="chore_by_tenant")]


class Link(ShardedRow):
    """The worker's guess that one version changes or restates another. It goes when either is erased."""

    pk = models.CompositePrimaryKey("older", "newer", "tenant")
    older = _within_tenant(Memory)
    newer = _within_tenant(Memory)
    relation = models.CharField(max_length=8)  # changes or restates
    confidence = models.FloatField()
    kept_both = models.BooleanField(db_default=False)  # a person said that the guess is wrong
    # It is a conflict or a duplicate that waits for a person. `storage.findings` keeps these three, so that they can be
    # listed and counted without reading memories.
    is_open = models.BooleanField(db_default=False)
    older_shelf_id = models.BigIntegerField(db_default=0)
    newer_shelf_id = models.BigIntegerField(db_default=0)

    class Meta:
        db_table = '"memory_plugin"."link"'
        indexes = [
            models.Index(fields=["newer"], name="link_by_newer"),
            models.Index(
                fields=["tenant", "relation", "newer", "older"],
                include=["older_shelf_id", "newer_shelf_id"],
                condition=Q(is_open=True),
                name="link_open",
            ),
        ]


class Proposal(ShardedRow):
    """An agent's write that waits for review. No search reads this table, and a decision removes the row."""

    class Action(models.TextChoices):
        COMMIT = "commit"
        RETRACT = "retract"
        MOVE = "move"

    id = models.UUIDField(primary_key=True)
    action = models.CharField(max_length=7, choices=Action)
    # Where the text would be; for a retraction, where it is.
    namespace = _within_tenant(Namespace)
    user = models.CharField(max_length=MAX_NAME, blank=True)
    project = models.CharField(max_length=MAX_NAME, blank=True)
    session = models.CharField(max_length=MAX_NAME, blank=True)
    task = models.CharField(max_length=MAX_NAME, blank=True)
    key = models.TextField(blank=True)
    # The version that it would replace, retract or move. Erasing that erases the proposal. None with `follows_key`.
    target = _within_tenant(Memory, null=True)
    target_id: int | None
    follows_key = models.BooleanField()  # it replaces whatever holds the key when it is approved
    fields = models.JSONField()  # a commit's content and traits, or a retraction's reason
    author_kind = models.CharField(max_length=7)
    author_id = models.CharField(max_length=MAX_NAME)
    author_name = models.CharField(max_length=MAX_NAME)
    author_node_id = models.BigIntegerField()
    author_home = models.CharField(max_length=MAX_NAME)
    fingerprint = models.UUIDField()
    attempt = models.UUIDField(null=True)
    created_at = models.DateTimeField()
    occurred_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)

    class Meta:
        db_table = '"memory_plugin"."proposal"'
        constraints = [
            models.UniqueConstraint(fields=["tenant", "author_node_id", "fingerprint"], name="proposal_once")
        ]
        indexes = [
            models.Index(fields=["tenant", "id"], name="proposal_by_time"),
            models.Index(fields=["namespace"], name="proposal_by_namespace"),
            models.Index(fields=["target"], name="proposal_by_target"),
        ]


class LastUse(ShardedRow):
    """When a version was last returned to a token, worked out from the trail."""

    memory = models.OneToOneField(Memory, models.DO_NOTHING, db_constraint=False, primary_key=True, related_name="+")
    day = models.DateField()

    class Meta:
        db_table = '"memory_plugin"."last_use"'


class RecallCount(ShardedRow):
    """The queries from one node on one day, also from the trail. The node 0 marks how far that has been read."""

    pk = models.CompositePrimaryKey("tenant", "day", "node_id")
    day = models.DateField()
    node_id = models.BigIntegerField()
    recalls = models.BigIntegerField()
    misses = models.BigIntegerField()
    last_event = models.UUIDField()

    class Meta:
        db_table = '"memory_plugin"."recall_count"'
        indexes = [models.Index(fields=["tenant", "last_event"], name="recall_count_progress")]


class ContextCount(ShardedRow):
    """The requests for context from one team's workspaces, in one project and on one day. Also from the trail."""

    pk = models.CompositePrimaryKey("tenant", "day", "team", "project")
    day = models.DateField()
    team = _within_tenant(Node)  # the organization, for those in no team
    project = models.CharField(max_length=MAX_NAME, blank=True)
    prompts = models.BigIntegerField()
    given = models.BigIntegerField()  # the prompts that got a memory
    briefings = models.BigIntegerField()

    class Meta:
        db_table = '"memory_plugin"."context_count"'


class UseByOthers(ShardedRow):
    """How often a version came with the prompts of people or agents other than its author, in one team and project."""

    pk = models.CompositePrimaryKey("memory", "team", "project", "tenant")
    memory = _within_tenant(Memory)
    first_version = models.UUIDField()  # copied, so that ranking need not read the memories
    team = _within_tenant(Node)
    project = models.CharField(max_length=MAX_NAME, blank=True)
    times = models.BigIntegerField()

    class Meta:
        db_table = '"memory_plugin"."use_by_others"'
        verbose_name_plural = "uses by others"
        indexes = [models.Index(fields=["tenant", "team"], name="use_by_team")]


class Miss(ShardedRow):
    """A query that found nothing, in a tenant that keeps these. Its place is in the workspace that asked."""

    id = models.UUIDField(primary_key=True)  # sorts by time
    node = _within_tenant(Node)
    namespace = models.CharField(max_length=MAX_NAME)
    user = models.CharField(max_length=MAX_NAME, blank=True)
    project = models.CharField(max_length=MAX_NAME, blank=True)
    session = models.CharField(max_length=MAX_NAME, blank=True)
    task = models.CharField(max_length=MAX_NAME, blank=True)
    asked_in = models.CharField(max_length=MAX_NAME)  # the namespace that the recall named; erasing that erases it too
    inherits = models.BooleanField(db_default=False)  # the recall would also have found what is shared above it
    token_id = models.CharField(max_length=MAX_NAME)
    query = models.TextField()
    at = models.DateTimeField()
    vector = models.BinaryField(null=True)  # half floats, once the worker has made them
    alike = models.FloatField(null=True)  # the cosine at which its model takes two queries for one
    answered_by = models.UUIDField(null=True)

    class Meta:
        db_table = '"memory_plugin"."miss"'
        verbose_name_plural = "misses"
        indexes = [
            models.Index(fields=["tenant", "id"], name="miss_by_time"),
            models.Index(fields=["node"], name="miss_by_node"),
        ]

    @property
    def place(self) -> Place:
        """Where the recall was."""
        return Place(self.asked_in, self.user, self.project, self.session, self.task)
