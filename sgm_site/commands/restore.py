import argparse
from pathlib import Path

from sgm_site.embedded.backups import restore
from sgm_site.installation.home import Home
from sgm_site.ledger.attendance import refuse_anothers_ledger

MAY_BE_BACK = """No ledger was replayed, so whatever was ended after this backup was taken may be back:
  erased users, memories and places; revoked tokens; the old secrets of rotated tokens; deleted tenants and nodes;
  withdrawn grants; removed people; the access of suspended tenants; and a secret key that was rotated or retired.
If you have the ledger, run `sgm ledger replay DIR` before you start SGM. Otherwise end those again by hand."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a file that `sgm backup` wrote")
    parser.add_argument(
        "--ledger",
        type=Path,
        metavar="DIR",
        help="end again what was ended after the backup; the folder is SGM_LEDGER, or the old home's ledger/",
    )


def run(options: argparse.Namespace) -> None:
    home = Home.from_environment()
    refuse_anothers_ledger(home)
    replayed = restore(home, options.file, options.ledger)
    print(replayed.rstrip() if options.ledger else MAY_BE_BACK)
    if not options.ledger and home.ledger.is_dir() and any(home.ledger.iterdir()):
        print(f"There is a ledger in {home.ledger}.")
    if not home.ledger.is_relative_to(home.path):
        print(f"This home will write to SGM_LEDGER, {home.ledger}. If it is a spare, give it a folder of its own.")
    print(f"Restored into {home.path}. Start it with `sgm up`.")
