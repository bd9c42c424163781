"""Tenants, and the roles that a caller can have in one."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from orgtree.addresses import MAX_NAME, MAX_SLUG
from orgtree.ids import EPOCH
from orgtree.models.tenant_settings import EVENT_RETENTION_DAYS, TenantSettings


class Tenant(models.Model):
    slug = models.CharField(max_length=MAX_SLUG)
    suspended = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    # A deleted tenant keeps its row, for its audit trail to belong to, and gives up its slug.
    deleted_at = models.DateTimeField(null=True, blank=True)
    rights_version = models.BigIntegerField(default=0, db_default=0, editable=False)  # see `orgtree.acting.rights`
    # Change these only through `orgtree.tenants.settings`, which records the change and signs the event period.
    memory_retention_days = models.PositiveIntegerField(null=True, blank=True)
    event_retention_days = models.PositiveIntegerField(null=True, blank=True, default=EVENT_RETENTION_DAYS)
    event_retention_set_at = models.DateTimeField(default=EPOCH, editable=False)
    event_retention_signature = models.CharField(max_length=64, default="", editable=False)
    redact_secrets = models.BooleanField(default=True)
    keep_missed_queries = models.BooleanField(default=False, db_default=False)
    time_zone = models.CharField(max_length=MAX_NAME, default="UTC", db_default="UTC")
    max_memories = models.PositiveBigIntegerField(null=True, blank=True)
    max_pending = models.PositiveBigIntegerField(null=True, blank=True)
    # Of the identity provider, which all tenants share. An operator sets them, through `orgtree.sign_in.groups`.
    mappable_groups = ArrayField(models.TextField(), default=list, db_default=[], blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slug"], condition=Q(deleted_at=None), name="tenant_slug")]

    def __str__(self) -> str:
        return self.slug

    @property
    def settings(self) -> TenantSettings:
        return TenantSettings.of(self)


class TenantRow(models.Model):
    """Its migration adds the tenant to its primary key, and tests/boundary/test_distribution.py lists its table."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")

    class Meta:
        abstract = True


class ShardedRow(TenantRow):
    """Citus keeps it on a worker, so its foreign keys lead to the tenant's anchor. See docs/internals/citus.md."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_constraint=False, db_index=False, related_name="+")

    class Meta:
        abstract = True


class Role(models.TextChoices):
    AGENT = "agent"
    CONTROL = "control"
    AUDITOR = "auditor"
    LEAD = "lead"
    MEMBER = "member"  # only a person has this one


TOKEN_ROLES = [role.value for role in Role if role != Role.MEMBER]
