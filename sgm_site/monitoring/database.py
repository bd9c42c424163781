"""What the probes, the metrics and `sgm status` ask of PostgreSQL."""

from django.db import Error

from orgtree.storage.writable import obstacle_to_writing

# A recall writes too: its event.
_RIGHTS = {"orgtree": ["SELECT", "INSERT"], "memories": ["SELECT", "INSERT", "UPDATE", "DELETE"]}


def why_not_writable() -> str:
    """Empty if commits can be stored."""
    try:
        return obstacle_to_writing(_RIGHTS)
    except Error as error:
        return str(error).partition("\n")[0] or type(error).__name__
