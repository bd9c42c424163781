import argparse
import contextlib
import os
from pathlib import Path

import django
from django.db import OperationalError

from sgm_site.embedded.postgres import running_postgres
from sgm_site.embedded.supervisor import run_sgm
from sgm_site.installation.home import Home, SetupError

VERBS = {
    "check": "verify a ledger and count what the database lacks of it, changing nothing",
    "replay": "after a restore, end again all that a ledger holds and the database lacks",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True)
    for name, summary in VERBS.items():
        verb = verbs.add_parser(name, help=summary)
        verb.add_argument("folder", type=Path, metavar="DIR", help="the ledger, such as the old home's ledger/")


def run(options: argparse.Namespace) -> None:
    home, replays = Home.from_environment(), options.verb == "replay"
    with contextlib.ExitStack() as stack:
        # A stopped home's database is started just for this, so that nothing need be served first.
        if not os.environ.get("DATABASE_URL") and stack.enter_context(running_postgres(home)) and replays:
            run_sgm(home, "migrate", "--no-input", "--skip-checks")
        django.setup()
        from sgm_site.backups.command import check_and_tell, replay_and_tell

        try:
            (replay_and_tell if replays else check_and_tell)(options.folder)
        except OperationalError as error:
            cause = str(error).partition("\n")[0]
            raise SetupError(f"the {options.verb} did not finish, and is safe to run again: {cause}") from error
