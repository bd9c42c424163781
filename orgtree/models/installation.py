"""Rows of the whole installation, which outlast any tenant."""

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from orgtree.ids import new_id


class RetiredKey(models.Model):
    """A secret key that signs and verifies nothing more. See `orgtree.retired_keys`."""

    id = models.CharField(primary_key=True, max_length=64)
    retired_at = models.DateTimeField(default=timezone.now)
    lookups = models.TextField()  # encrypted
    endorsement = models.JSONField(default=list)  # of the key that followed it, for ledgers

    def __str__(self) -> str:
        return "retired key"


class Ending(models.Model):
    """An entry of the ledger: something that a restore must not bring back. It holds no text or name, so workers may
    read it across tenants. Its tenant need not exist here, since the ledger can be newer than the database."""

    pk = models.CompositePrimaryKey("tenant_id", "id")
    tenant_id = models.BigIntegerField()
    tenant_created_at = models.DateTimeField()  # a restore winds the counters back, so an id may be used twice
    id = models.UUIDField(default=new_id)
    at = models.DateTimeField(db_default=Now())  # by one clock, whichever server acted
    kind = models.CharField(max_length=40)
    subject = models.CharField(max_length=64, blank=True)
    facts = models.JSONField()
    number = models.BigIntegerField(null=True)  # given when it is first copied to a ledger

    class Meta:
        indexes = [
            models.Index(fields=["number", "at", "id"], name="ending_by_number"),
            models.Index(fields=["tenant_id", "subject"], name="ending_by_subject"),
        ]

    def __str__(self) -> str:
        return self.kind
