from django.db import models
from django.utils import timezone

from orgtree.addresses import MAX_NAME
from orgtree.ids import new_id
from orgtree.models.tenants import TOKEN_ROLES, TenantRow
from orgtree.models.tree import Node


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
