import contextlib
import os
from pathlib import Path

import django
from django.db import OperationalError

from sgm_site.backups import archive
from sgm_site.embedded.postgres import running_postgres
from sgm_site.embedded.supervisor import run_sgm
from sgm_site.installation.home import Home, SetupError, holds_ledger

MAY_BE_BACK = """No ledger was replayed, so whatever was ended after this backup was taken may be back:
  erased users, memories and places; retracted memories; revoked tokens; old secrets, passwords and second factors;
  deleted tenants and nodes; withdrawn grants; removed people; and the access of suspended tenants.
If you have the ledger, run `sgm ledger replay DIR` before you start SGM. Otherwise end those again by hand."""


def backup(file: Path) -> None:
    archive.back_up(Home.from_environment(), file)
    print(f"Wrote {file}. It holds every memory and the secret key, unencrypted: keep it private.")


def restore(file: Path, ledger: Path | None, without_ledger: bool) -> None:
    home = Home.from_environment()
    print(archive.restore(home, file, ledger, without_ledger=without_ledger).rstrip() or MAY_BE_BACK)
    if home.ledger != home.own_ledger and holds_ledger(home.ledger):
        print(f"SGM_LEDGER holds the original's ledger, so this home writes to {home.own_ledger}.")
        print("To keep it on another disk, give SGM_LEDGER an empty folder there.")
    print(f"Restored into {home.path}. Start it with `sgm up`.")


def ledger(verb: str, folder: Path) -> None:
    home, replays = Home.from_environment(), verb == "replay"
    with contextlib.ExitStack() as stack:
        # A stopped home's database is started just for this, so that nothing need be served first.
        if not os.environ.get("DATABASE_URL") and stack.enter_context(running_postgres(home)) and replays:
            run_sgm(home, "migrate", "--no-input", "--skip-checks")
        django.setup()
        from sgm_site.backups.command import check_and_tell, replay_and_tell

        try:
            (replay_and_tell if replays else check_and_tell)(folder)
        except OperationalError as error:
            cause = str(error).partition("\n")[0]
            raise SetupError(f"the {verb} did not finish, and is safe to run again: {cause}") from error
