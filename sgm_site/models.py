from django.db import models
from django.utils import timezone


class KeyCheck(models.Model):
    """A row for each secret key that has signed for this database and is not retired."""

    id = models.SmallIntegerField(primary_key=True)
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return "key check"


class Submission(models.Model):
    """The one-time key of a console form that has acted, or is acting."""

    id = models.CharField(primary_key=True, max_length=64)
    sent_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return "submission"
