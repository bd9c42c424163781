from django.db import models
from django.utils import timezone


class KeyCheck(models.Model):
    """A row for each secret key that has signed for this database and is not retired."""

    id = models.SmallIntegerField(primary_key=True)
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return "key check"


class Submission(models.Model):
    """A console form that has acted, or is acting. Only what the browser sent can find a row, or open its result."""

    id = models.CharField(primary_key=True, max_length=64)
    sent_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, blank=True)
    result = models.BinaryField(default=b"")  # encrypted, and soon emptied

    def __str__(self) -> str:
        return "submission"
