from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from orgtree.addresses import MAX_NAME
from orgtree.ids import new_id
from orgtree.models.people import RoleRow

MAX_SUBJECT = 255  # OpenID Connect's limit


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
        return "recovery link" if self.expires_at else "recovery code"
