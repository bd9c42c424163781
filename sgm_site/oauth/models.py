from django.db import models
from django.utils import timezone

from orgtree.models import TenantRow, Token


class Connection(TenantRow):
    """One consent. Its code leads here by `code_digest`, and its refresh tokens have the token's id as their family."""

    token = models.OneToOneField(Token, models.CASCADE, primary_key=True, db_constraint=False, related_name="+")
    client = models.ForeignKey("oauth2_provider.Application", models.CASCADE, related_name="+")
    code_digest = models.CharField(max_length=64)
    scope = models.TextField(db_default="")  # as granted; an access token may have less
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["code_digest", "tenant"], name="connection_code")]

    def __str__(self) -> str:
        return f"connection {self.pk}"
