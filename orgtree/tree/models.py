from django.db import models
from django.utils import timezone

from orgtree.core.addresses import MAX_NAME
from orgtree.core.keys import new_id
from orgtree.core.models import Node, TenantRow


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
