"""Names that tell downloads apart, and hold no user's name."""

from django.utils import timezone

from orgtree.acting.audit import user_digest
from orgtree.callers import Caller

FINGERPRINT = 8  # characters of a user's digest


def file_name(caller: Caller, what: str, extension: str, user: str = "") -> str:
    whose = f"user-{user_digest(caller.tenant_id, user)[:FINGERPRINT]}" if user else ""
    team = caller.home.replace(":", "-") if caller.is_lead else ""
    parts = [caller.organization, team, what, whose, f"{timezone.now():%Y%m%d-%H%M%S}"]
    return f"{'-'.join(filter(None, parts))}.{extension}"
