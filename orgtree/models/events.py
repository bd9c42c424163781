from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from orgtree.addresses import MAX_NAME
from orgtree.models.tenants import TenantRow


class Event(TenantRow):
    """One entry of the audit trail. It copies names as text, so that it outlives its subjects."""

    class Outcome(models.TextChoices):
        ALLOWED = "allowed"
        DENIED = "denied"

    id = models.UUIDField(primary_key=True)  # sorts as `at` does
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

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "id"], name="event_by_time"),
            models.Index(fields=["tenant", "seal", "id"], name="event_by_seal"),
            GinIndex(fields=["memory_ids"], name="event_by_memory"),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.outcome}"
