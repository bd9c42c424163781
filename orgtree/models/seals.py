from django.db import models
from django.db.models import Q

from orgtree.models.tenants import TenantRow


class Seal(TenantRow):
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

    class Meta:
        indexes = [
            models.Index(
                fields=["tenant", "oldest_droppable"], condition=Q(oldest_droppable__isnull=False), name="seal_to_drop"
            )
        ]

    def __str__(self) -> str:
        return f"{self.number}:{self.digest}"
