from django.db import models
from django.db.models import Q
from django.utils import timezone

from orgtree.addresses import MAX_SLUG


class Tenant(models.Model):
    slug = models.CharField(max_length=MAX_SLUG)
    suspended = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    # A deleted tenant keeps its row, for its audit trail to belong to, and gives up its slug.
    deleted_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slug"], condition=Q(deleted_at=None), name="tenant_slug")]

    def __str__(self) -> str:
        return self.slug


class TenantRow(models.Model):
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")

    class Meta:
        abstract = True
