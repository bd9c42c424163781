"""Nodes, and the grants and tokens that belong to them."""

from django.db import models
from django.db.models import F, Q
from django.utils import timezone
from mptt.models import MPTTModel, TreeForeignKey

from orgtree.addresses import MAX_NAME, MAX_SLUG, ORG, TEAM, WORKSPACE
from orgtree.ids import new_id
from orgtree.models.tenants import TOKEN_ROLES, TenantRow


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


class Access(models.TextChoices):
    READ = "read"
    WRITE = "write"


class Grant(TenantRow):
    id = models.UUIDField(primary_key=True, default=new_id)
    node = models.ForeignKey(Node, models.DO_NOTHING, db_constraint=False, related_name="+")
    namespace = models.CharField(max_length=MAX_NAME)
    # The node that owns a team or org namespace, so that the grant cannot outlive it and pass to a reused slug.
    target = models.ForeignKey(Node, models.DO_NOTHING, null=True, db_constraint=False, related_name="+")
    access = models.CharField(max_length=5, choices=Access)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "namespace", "node"], name="grant_once")]

    def __str__(self) -> str:
        return f"{self.access} on {self.namespace}"


class Token(TenantRow):
    id = models.UUIDField(primary_key=True, default=new_id)
    name = models.CharField(max_length=MAX_NAME)
    role = models.CharField(max_length=7, choices={role: role for role in TOKEN_ROLES})
    home = models.ForeignKey(Node, models.CASCADE, db_constraint=False, related_name="+")
    digest = models.CharField(max_length=64)
    # Of the secret before the last rotation, if that was given a grace period.
    old_digest = models.CharField(max_length=64, blank=True, default="", db_default="")
    old_secret_expires_at = models.DateTimeField(null=True, blank=True)
    user = models.CharField(max_length=MAX_NAME, blank=True)
    project = models.CharField(max_length=MAX_NAME, blank=True)
    require_user = models.BooleanField(default=False)
    inherit = models.BooleanField(default=True)
    cross_scope = models.BooleanField(default=False)
    read_only = models.BooleanField(default=False, db_default=False)
    # Whoever connected a client with it. Such a token has no secret, and ends with that person's right to its home.
    person_id = models.IntegerField(null=True, blank=True)
    shares = models.BooleanField(default=False, db_default=False)  # that person lets it write their team's own notes
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest", "tenant"], name="token_digest")]
        indexes = [
            models.Index(fields=["tenant", "id"], name="token_by_tenant"),
            models.Index(fields=["old_digest"], name="token_by_old_digest"),
        ]

    def __str__(self) -> str:
        return self.name
