"""What every caller has: a tenant, a home in its tree, and a role."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import F, Q
from django.db.models.functions import Now
from django.utils import timezone
from mptt.models import MPTTModel, TreeForeignKey

from orgtree.core.addresses import MAX_NAME, MAX_SLUG, ORG, TEAM, WORKSPACE
from orgtree.core.keys import EPOCH, new_id
from orgtree.core.tenant_settings import EVENT_RETENTION_DAYS, TenantSettings


class Tenant(models.Model):
    slug = models.CharField(max_length=MAX_SLUG)
    suspended = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    # A deleted tenant keeps its row, for its audit trail to belong to, and gives up its slug.
    deleted_at = models.DateTimeField(null=True, blank=True)
    rights_version = models.BigIntegerField(default=0, db_default=0, editable=False)  # see `orgtree.core.rights`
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
            # django-mptt renumbers nodes by their tree, and knows nothing of tenants.
            models.CheckConstraint(condition=Q(tree_id=F("tenant")), name="node_own_tree"),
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


class RetiredKey(models.Model):
    """A secret key that signs and verifies nothing more. See `orgtree.core.lookups`."""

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


class Role(models.TextChoices):
    AGENT = "agent"
    CONTROL = "control"
    AUDITOR = "auditor"
    LEAD = "lead"
    MEMBER = "member"  # only a person has this one


TOKEN_ROLES = [role.value for role in Role if role != Role.MEMBER]
