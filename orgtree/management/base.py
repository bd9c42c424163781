from typing import Any

from django.core.management import BaseCommand, CommandError

from orgtree.callers import Caller, administrator, command_actor
from orgtree.errors import Denial, Refusal
from orgtree.tenants.actions import find_tenant


def printable(text: str) -> str:
    """Without what a terminal would act on, for a message that quotes a user's file."""
    return "".join(char if char.isprintable() else "?" for char in text)


class ActionCommand(BaseCommand):
    """A command is a door like any other: it builds a caller, and shows refusals as plain errors."""

    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            # Whoever runs a command holds the database's keys, so the real reason is no secret from them.
            raise CommandError(refusal.reason if isinstance(refusal, Denial) else refusal.message) from None

    def caller_in(self, slug: str) -> Caller:
        tenant = find_tenant(slug)
        if tenant is None:
            raise CommandError(f"There is no tenant {slug!r}.")
        return administrator(tenant, command_actor())
