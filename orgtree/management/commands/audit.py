from typing import Any

from django.core.management import CommandError, CommandParser
from django.db.models import F

from orgtree.addresses import is_slug
from orgtree.callers import administrator, command_actor
from orgtree.management.base import ActionCommand
from orgtree.models import Tenant
from orgtree.storage.seals import tenants_with_unsealed_events
from orgtree.trail.checks import dismiss_alarm, read_head, verify
from orgtree.trail.sealing import seal_all

VERBS = {
    "verify": "exit with status 0 if the trail is intact, or name the first broken spot",
    "dismiss": "dismiss the alarm of a failed check, on the record",
    "head": "seal what is new and print the chain's head, to be saved elsewhere",
    "seal": "seal what is new without waiting for beat; in every tenant if none is named",
}


class Command(ActionCommand):
    help = "Seal or verify a tenant's audit trail."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        for name, summary in VERBS.items():
            verb = verbs.add_parser(name, help=summary)
            which = verb.add_mutually_exclusive_group(required=name != "seal")
            which.add_argument("--tenant", metavar="SLUG", help="the live tenant, or else the last deleted one")
            which.add_argument("--tenant-id", type=int, metavar="ID", help="for a deleted tenant whose slug was reused")
            if name == "verify":
                verb.add_argument("--head", help="a head that was saved earlier, which the chain must still hold")

    def handle(self, *args: Any, verb: str, tenant: str | None, tenant_id: int | None, **options: Any) -> None:
        if tenant is None and tenant_id is None:
            for due in tenants_with_unsealed_events():
                seal_all(due)
            return
        caller = administrator(self._find(tenant, tenant_id), command_actor())
        if verb == "verify":
            verdict = verify(caller, options["head"])
            self.stdout.write(str(verdict))
            if not verdict.intact:
                raise SystemExit(1)
        elif verb == "dismiss":
            dismiss_alarm(caller)
            self.stdout.write("The alarm is dismissed.")
        else:
            seal_all(caller.tenant_id)
            if verb == "head":
                self.stdout.write(read_head(caller) or "")

    def _find(self, slug: str | None, tenant_id: int | None) -> Tenant:
        tenants = Tenant.objects.order_by(F("deleted_at").desc(nulls_first=True))
        if tenant_id is not None:
            found = tenants.filter(pk=tenant_id).first()
        else:
            found = tenants.filter(slug=slug).first() if slug and is_slug(slug) else None
        if found is None:
            raise CommandError(f"There is no tenant {tenant_id if slug is None else slug!r}.")
        return found
