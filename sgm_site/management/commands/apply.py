import json
from typing import Any

from django.core.management import CommandError, CommandParser

from memories.actions.access import NONE, AccessChange
from memories.transfer.readers.text import decoded, opened
from orgtree.errors import Refusal
from orgtree.management.base import ActionCommand, printable
from sgm_site.org_file.applying import apply
from sgm_site.org_file.planning import Plan
from sgm_site.org_file.reading import read_org_file


class Command(ActionCommand):
    help = "Make a tenant's tree, grants and tokens match a YAML file, all or nothing. New secrets are printed as JSON."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", metavar="FILE", help="the YAML file, or - for standard input")
        add("--tenant", required=True, metavar="SLUG", help="the tenant to change")
        add("--plan", action="store_true", help="say who would gain and lose what, and change nothing")
        add("--prune", action="store_true", help="also delete, withdraw and revoke what the file's lists leave out")
        add("--widen", action="store_true", help="allow changes that give an existing token more than it has")
        add("--confirm", action="append", default=[], metavar="ADDRESS", help="a pruned node whose memories may go")

    def handle(
        self, *args: Any, file: str, tenant: str, plan: bool, prune: bool, widen: bool, confirm: list[str], **more: Any
    ) -> None:
        caller = self.caller_in(tenant)
        try:
            with opened(file) as source, decoded(source, "utf-8-sig") as text:
                wanted = read_org_file(text.read(), caller.root)
            outcome, secrets = (
                (Plan(caller, wanted, prune=prune), [])
                if plan
                else apply(caller, wanted, prune=prune, widen=widen, confirmed=confirm)
            )
        except Refusal as refusal:
            lines = ["Nothing was changed.", *refusal.message.split("\n")]
            raise CommandError("\n".join(map(printable, lines))) from None
        issued = [
            {"id": str(token.id), "name": token.name, "role": token.role, "home": token.home.address, "token": secret}
            for token, secret in secrets
        ]
        self.stdout.write(json.dumps({"tokens": issued}, indent=2))
        summary = f"{'Would make' if plan else 'Made'} {len(outcome.steps):,} change{'s' * (len(outcome.steps) != 1)}."
        notes = [*outcome.notes, *outcome.widenings, *outcome.obstacles(widen=widen, confirmed=confirm)]
        for line in [*outcome.steps, *map(_worded, outcome.access), *notes, summary]:
            self.stderr.write(printable(line), style_func=str)


def _worded(change: AccessChange) -> str:
    who = ", ".join(change.workspaces)
    if change.is_gain:
        return f"Gains {change.after if change.before == NONE else 'write'} on {change.namespace}: {who}"
    return f"Loses {change.before if change.after == NONE else 'write'} on {change.namespace}: {who}"
