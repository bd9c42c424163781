from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import Q

from orgtree.addresses import MAX_NAME
from orgtree.models.tenants import ShardedRow

ROUTINE = ["commit", "recall"]  # the actions of nearly all of a trail


class Event(ShardedRow):
    """One entry of the audit trail. It copies names as text, so that it outlives its subjects."""

    class Outcome(models.TextChoices):
        ALLOWED = "allowed"
        DENIED = "denied"

    id = models.UUIDField(primary_key=True)  # sorts as `at` does; the database's key is (tenant, id)
    at = models.DateTimeField()
    actor_kind = models.CharField(max_length=7)
    actor_id = models.CharField(max_length=MAX_NAME)
    actor_name = models.CharField(max_length=MAX_NAME)
    action = models.CharField(max_length=40)
    outcome = models.CharField(max_length=7, choices=Outcome)
    reason = models.TextField(blank=True)
    namespaces = ArrayField(models.TextField())
    user_digests = ArrayField(models.TextField())
    memory_ids = ArrayField(models.UUIDField())
    detail = models.JSONField(encoder=DjangoJSONEncoder)
    lasting = models.BooleanField(help_text="Changes of access, commits and erasures outlast any retention period.")
    seal = models.BigIntegerField(db_default=0, help_text="The number of the seal that covers it; 0 until one does.")

    altered = False  # see `orgtree.trail.verifying.mark_altered`

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "seal", "id"], name="event_by_seal"),
            GinIndex(fields=["memory_ids"], name="event_by_memory"),
            # Neither of these costs an allowed commit or recall anything.
            models.Index(fields=["tenant", "id"], condition=Q(outcome="denied"), name="event_denials"),
            models.Index(fields=["tenant", "action", "id"], condition=~Q(action__in=ROUTINE), name="event_by_action"),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.outcome}"


class Activity(ShardedRow):
    """One actor's events of one day, counted off the request path so that charts need not read the trail."""

    pk = models.CompositePrimaryKey("tenant", "day", "actor_kind", "actor_id")
    day = models.DateField()
    actor_kind = models.CharField(max_length=7)
    actor_id = models.CharField(max_length=MAX_NAME)
    commits = models.BigIntegerField()
    recalls = models.BigIntegerField()
    denials = models.BigIntegerField()
    last_event = models.UUIDField()

    class Meta:
        verbose_name_plural = "activity"
        indexes = [models.Index(fields=["tenant", "last_event"], name="activity_progress")]

    def __str__(self) -> str:
        return f"activity on {self.day}"


class Seal(ShardedRow):
    """One link of a tenant's chain. It lists the events that it covers, and `digest` signs it."""

    pk = models.CompositePrimaryKey("tenant", "number")
    number = models.BigIntegerField()  # from 1, with no gaps
    at = models.DateTimeField()
    previous = models.CharField(max_length=64, blank=True)
    horizon = models.DateTimeField()  # no event that is sealed later can be older than this
    # Retention is part of the chain, so that only a holder of the key can excuse a missing event.
    retention_days = models.IntegerField(null=True)
    retention_set_at = models.DateTimeField()
    dropped_before = models.DateTimeField()
    # Each list is signed through its hash, so that the droppable one can go when its events have.
    lasting_entries = models.BinaryField()
    lasting_hash = models.CharField(max_length=64)
    droppable_entries = models.BinaryField()
    droppable_hash = models.CharField(max_length=64)
    newest_droppable = models.DateTimeField()
    oldest_droppable = models.DateTimeField(null=True)  # of those still stored; only to find work, so not signed
    digest = models.CharField(max_length=64)
    countersignature = models.CharField(max_length=64, blank=True, default="", db_default="")  # if its key is retired

    class Meta:
        indexes = [
            models.Index(
                fields=["tenant", "oldest_droppable"], condition=Q(oldest_droppable__isnull=False), name="seal_to_drop"
            )
        ]

    def __str__(self) -> str:
        return f"{self.number}:{self.digest}"
