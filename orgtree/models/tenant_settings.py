"""Apart from the models, because mypy's Django plugin never finishes a module that has both."""

from typing import NamedTuple

AT_CAP = "the tenant is at its cap on"  # how the reason for such a refusal begins
EVENT_RETENTION_DAYS = 400


class TenantSettings(NamedTuple):
    """Columns of the tenant that every caller carries. None means no period, or no cap."""

    memory_retention_days: int | None = None
    event_retention_days: int | None = EVENT_RETENTION_DAYS
    redact_secrets: bool = True
    max_memories: int | None = None
    max_pending: int | None = None
    keep_missed_queries: bool = False
    time_zone: str = "UTC"

    @classmethod
    def of(cls, row: object) -> "TenantSettings":
        return cls._make(getattr(row, name) for name in cls._fields)
