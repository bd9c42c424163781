"""Roles that people have or are offered, and what they sign in with."""

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from orgtree.addresses import MAX_NAME
from orgtree.ids import new_id
from orgtree.models.tenants import TenantRow

MAX_SUBJECT = 255  # OpenID Connect's limit


class PersonRole(models.TextChoices):
    ADMIN = "admin"
    AUDITOR = "auditor"
    LEAD = "lead"
    MEMBER = "member"


class RoleRow(TenantRow):
    role = models.CharField(max_length=7, choices=PersonRole)
    # A lead's team, or a member's workspaces. No id is used twice, so a deleted node's gives nothing.
    node_ids = ArrayField(models.BigIntegerField(), default=list, db_default=[], blank=True)

    class Meta:
        abstract = True

    def loses_by(self, role: str, node_ids: list[int]) -> bool:
        """Whether a change to these may take something away."""
        return role != PersonRole.ADMIN and (role != self.role or not set(self.node_ids) <= set(node_ids))


class Membership(RoleRow):
    """A person's role in one tenant. Operators are superusers, and need none."""

    id = models.UUIDField(primary_key=True, default=new_id)
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    # The user that agents know the person as. An admin says so; a name that people choose would let them be anyone.
    user = models.CharField(max_length=MAX_NAME, blank=True, db_default="")
    by_group = models.BooleanField(default=False, db_default=False)  # single sign-on gave the role, and may end it
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "person"], name="membership_once")]

    def __str__(self) -> str:
        return self.role


class Invitation(RoleRow):
    """A role that waits for whoever holds its link."""

    id = models.UUIDField(primary_key=True, default=new_id)
    name = models.CharField(max_length=MAX_NAME)  # who it is meant for; they choose their own sign-in name
    user = models.CharField(max_length=MAX_NAME, blank=True, db_default="")
    digest = models.CharField(max_length=64)
    invited_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest", "tenant"], name="invitation_digest")]

    def __str__(self) -> str:
        return self.name


class Identity(models.Model):
    """Who an account is at the provider. Such an account signs in there alone."""

    person = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    issuer = models.TextField()
    subject = models.CharField(max_length=MAX_SUBJECT)
    groups = ArrayField(models.TextField(), default=list)  # as of the latest sign-in

    class Meta:
        verbose_name_plural = "identities"
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="identity_once")]

    def __str__(self) -> str:
        return self.subject


class GroupMapping(RoleRow):
    """The role that a tenant gives to one of the provider's groups."""

    id = models.UUIDField(primary_key=True, default=new_id)
    group = models.CharField(max_length=MAX_NAME)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "group"], name="group_mapped_once")]

    def __str__(self) -> str:
        return self.group


class RecoverySecret(models.Model):
    """Works once: a code that the person keeps, or a link from an operator. Only a link expires."""

    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)
    expires_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest"], name="recovery_digest")]

    def __str__(self) -> str:
        return f"recovery {self.kind}"

    @property
    def kind(self) -> str:
        return "link" if self.expires_at else "code"
