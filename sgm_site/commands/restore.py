import argparse
from pathlib import Path

from sgm_site.backups.archive import restore
from sgm_site.installation.home import Home, holds_ledger

MAY_BE_BACK = """No ledger was replayed, so whatever was ended after this backup was taken may be back:
  erased users, memories and places; retracted memories; revoked tokens; old secrets, passwords and second factors;
  deleted tenants and nodes; withdrawn grants; removed people; and the access of suspended tenants.
If you have the ledger, run `sgm ledger replay DIR` before you start SGM. Otherwise end those again by hand."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a file that `sgm backup` wrote")
    ledger = parser.add_mutually_exclusive_group()
    ledger.add_argument(
        "--ledger",
        type=Path,
        metavar="DIR",
        help="the ledger to replay (default: the one in SGM_LEDGER, and the one whose place the backup records)",
    )
    ledger.add_argument(
        "--without-ledger", action="store_true", help="bring back even what was erased or revoked after the backup"
    )


def run(options: argparse.Namespace) -> None:
    home = Home.from_environment()
    print(restore(home, options.file, options.ledger, without_ledger=options.without_ledger).rstrip() or MAY_BE_BACK)
    if home.ledger != home.own_ledger and holds_ledger(home.ledger):
        print(f"SGM_LEDGER holds the original's ledger, so this home writes to {home.own_ledger}.")
        print("To keep it on another disk, give SGM_LEDGER an empty folder there.")
    print(f"Restored into {home.path}. Start it with `sgm up`.")
