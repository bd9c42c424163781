"""A tenant's settings, which its control plane changes, and its caps, which only an operator does."""

from typing import Any

from django.dispatch import Signal

from orgtree.acting import audit
from orgtree.acting.guards import changing, inspecting
from orgtree.callers import Caller
from orgtree.errors import Forbidden, Invalid
from orgtree.models import Tenant
from orgtree.models.tenant_settings import TenantSettings
from orgtree.people.roles import require_operator
from orgtree.trail.sealing import sign_period

MAX_DAYS = 36_500
MAX_CAP = 10**12
PERIODS = ("memory_retention_days", "event_retention_days")
SETTINGS = (*PERIODS, "redact_secrets", "keep_missed_queries", "time_zone")
CAPS = ("max_memories", "max_pending")
_RANGES = dict.fromkeys(PERIODS, (1, MAX_DAYS)) | dict.fromkeys(CAPS, (0, MAX_CAP))


# Sent inside the changing transaction with `caller` and the new `settings`.
settings_changed = Signal()


def read_settings(caller: Caller) -> TenantSettings:
    with inspecting(caller, "settings.read"):
        return Tenant.objects.get(pk=caller.tenant_id).settings


def change_settings(caller: Caller, **changes: Any) -> TenantSettings:
    """Takes any of SETTINGS. A period of None keeps for good."""
    return _change(caller, "settings.change", SETTINGS, changes)


def change_caps(caller: Caller, **changes: int | None) -> TenantSettings:
    """Takes any of CAPS; None lifts one."""
    with audit.acting(caller, "caps.change"):
        require_operator(caller)
    return _change(caller, "caps.change", CAPS, changes)


def check_ranges(changes: dict[str, Any]) -> None:
    for name, (least, most) in _RANGES.items():
        if changes.get(name) is not None and not least <= changes[name] <= most:
            raise Invalid.field(name, f"Give a number from {least} to {most:,}.")


def _change(caller: Caller, action: str, allowed: tuple[str, ...], changes: dict[str, Any]) -> TenantSettings:
    with changing(caller, action):
        if others := sorted(changes.keys() - allowed):
            raise Forbidden(f"{action} does not set {', '.join(others)}")
        if changes.keys() & {"memory_retention_days", "keep_missed_queries"}:
            caller.require_every_user()
        check_ranges(changes)
        tenant = Tenant.objects.get(pk=caller.tenant_id)
        before = {name: getattr(tenant, name) for name in allowed}
        if before | changes != before:
            for name, value in changes.items():
                setattr(tenant, name, value)
            # Only a period that the caller changed: a form sends back whatever it found in the database.
            if tenant.event_retention_days != before.get("event_retention_days", tenant.event_retention_days):
                sign_period(tenant)
            tenant.save()
            audit.record_change(caller, action, caller.root, before, before | changes)
            settings_changed.send(Tenant, caller=caller, settings=tenant.settings)
        return tenant.settings
