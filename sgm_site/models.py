from django.db import models


class KeyCheck(models.Model):
    """One row, with a digest made under the secret key of the first server to use this database."""

    id = models.SmallIntegerField(primary_key=True)
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return "key check"
