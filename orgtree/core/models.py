"""What every caller has: a tenant, a home in its tree, and a role."""

from django.db import models
from django.db.models import Q
from django.utils import timezone
from mptt.models import MPTTModel, TreeForeignKey

from orgtree.core.addresses import MAX_NAME, MAX_SLUG, ORG, TEAM, WORKSPACE
from orgtree.core.keys import EPOCH
from orgtree.core.tenant_settings import EVENT_RETENTION_DAYS, TenantSettings


class Tenant(models.Model):
    slug = models.CharField(max_length=MAX_SLUG)
    suspended = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    # A deleted tenant keeps its row, for its audit trail to belong to, and gives up its slug.
    deleted_at = models.DateTimeField(null=True, blank=True)
    # Change these only through `orgtree.tenants.settings`, which records the change and signs the event period.
    memory_retention_days = models.PositiveIntegerField(null=True, blank=True)
    event_retention_days = models.PositiveIntegerField(null=True, blank=True, default=EVENT_RETENTION_DAYS)
    event_retention_set_at = models.DateTimeField(default=EPOCH, editable=False)
    event_retention_signature = models.CharField(max_length=64, default="", editable=False)
    redact_secrets = models.BooleanField(default=True)
    max_memories = models.PositiveBigIntegerField(null=True, blank=True)
    max_pending = models.PositiveBigIntegerField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slug"], condition=Q(deleted_at=None), name="tenant_slug")]

    def __str__(self) -> str:
        return self.slug

    @property
    def settings(self) -> TenantSettings:
        return TenantSettings.of(self)


class TenantRow(models.Model):
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")

    class Meta:
        abstract = True


class Node(MPTTModel, TenantRow):  # type: ignore[django-manager-missing]
    """Write nodes only through `orgtree.tree.nodes`, which takes the locks that django-mptt does not."""

    kind = models.CharField(max_length=9, choices={ORG: "Organization", TEAM: "Team", WORKSPACE: "Workspace"})
    slug = models.CharField(max_length=MAX_SLUG)
    name = models.CharField(max_length=MAX_NAME)
    parent = TreeForeignKey("self", models.DO_NOTHING, null=True, db_constraint=False, related_name="children")
    archived = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "id"], name="node_in_tenant"),
            models.UniqueConstraint(fields=["tenant", "kind", "slug"], name="node_address"),
            models.UniqueConstraint(fields=["tenant"], condition=Q(kind=ORG), name="node_one_root"),
            models.UniqueConstraint(fields=["tree_id"], condition=Q(kind=ORG), name="node_own_tree"),
            models.CheckConstraint(
                condition=Q(kind=ORG, parent=None) | Q(kind__in=[TEAM, WORKSPACE], parent__isnull=False),
                name="node_only_root_lacks_parent",
            ),
        ]

    def __str__(self) -> str:
        return self.address

    @property
    def address(self) -> str:
        return f"{self.kind}:{self.slug}"


class Role(models.TextChoices):
    AGENT = "agent"
    CONTROL = "control"
    AUDITOR = "auditor"
