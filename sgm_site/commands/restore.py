import argparse
from pathlib import Path

from sgm_site.embedded.backups import restore
from sgm_site.installation.home import Home


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a file that `sgm backup` wrote")


def run(options: argparse.Namespace) -> None:
    home = Home.from_environment()
    restore(home, options.file)
    print(f"Restored into {home.path}. Start it with `sgm up`.")
