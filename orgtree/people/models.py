from django.conf import settings
from django.db import models
from django.utils import timezone

from orgtree.core.addresses import MAX_NAME
from orgtree.core.keys import new_id
from orgtree.core.models import TenantRow


class PersonRole(models.TextChoices):
    ADMIN = "admin"
    AUDITOR = "auditor"


class Membership(TenantRow):
    """A person's role in one tenant. Operators are superusers, and need none."""

    id = models.UUIDField(primary_key=True, default=new_id)
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    role = models.CharField(max_length=7, choices=PersonRole)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "person"], name="membership_once")]

    def __str__(self) -> str:
        return self.role


class Invitation(TenantRow):
    """A role that waits for whoever holds its link."""

    id = models.UUIDField(primary_key=True, default=new_id)
    name = models.CharField(max_length=MAX_NAME)  # who it is meant for; they choose their own sign-in name
    role = models.CharField(max_length=7, choices=PersonRole)
    digest = models.CharField(max_length=64)
    invited_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest"], name="invitation_digest")]

    def __str__(self) -> str:
        return self.name
