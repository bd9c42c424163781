from django.db import models
from django.db.models import Q
from django.utils import timezone
from mptt.models import MPTTModel, TreeForeignKey

from orgtree.core.addresses import MAX_NAME, MAX_SLUG, ORG, TEAM, WORKSPACE
from orgtree.models.tenants import TenantRow


class Node(MPTTModel, TenantRow):  # type: ignore[django-manager-missing]
    """Write nodes only through `orgtree.actions`, which takes the locks that django-mptt does not."""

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
