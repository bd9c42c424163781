import json
import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from memories.actions.access import NONE, Change
from orgtree.errors import Refusal
from orgtree.management.base import ActionCommand, printable
from sgm_site.org_file.applying import apply
from sgm_site.org_file.planning import Plan
from sgm_site.org_file.reading import read_org_file


class Command(ActionCommand):
    help = "Make a tenant's tree, grants and tokens match a YAML file, all or nothing. New secrets are printed as JSON."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", metavar="FILE", help="- for standard input")
        add("--tenant", required=True, metavar="SLUG")
        add("--plan", action="store_true", help="say who would gain and lose what, and change nothing")
        add("--prune", action="store_true", help="also delete, withdraw and revoke what the file's lists leave out")
        add("--widen", action="store_true", help="allow changes that give an existing token more than it has")
        add("--confirm", action="append", default=[], metavar="ADDRESS", help="a pruned node whose memories may go")

    def handle(
        self, *args: Any, file: str, tenant: str, plan: bool, prune: bool, widen: bool, confirm: list[str], **more: Any
    ) -> None:
        caller = self.caller_in(tenant)
        try:
            wanted = read_org_file(_text_of(file), caller.root)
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


def _text_of(file: str) -> str:
    try:
        return (sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise CommandError(f"line {line}: The text is in another encoding. Save the file as UTF-8.") from None


def _worded(change: Change) -> str:
    who = ", ".join(change.workspaces)
    if change.is_gain:
        return f"Gains {change.after if change.before == NONE else 'write'} on {change.namespace}: {who}"
    return f"Loses {change.before if change.after == NONE else 'write'} on {change.namespace}: {who}"
