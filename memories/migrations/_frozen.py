"""What released migrations import. Add to it, but never change or move what is here."""

from typing import Any

from django.db import models


class VaryingBits(models.TextField):
    def db_type(self, connection: Any) -> str:
        return "varbit"
