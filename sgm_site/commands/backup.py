import argparse
from pathlib import Path

from sgm_site.backups.archive import back_up
from sgm_site.installation.home import Home


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the file to write, such as sgm-backup.tar")


def run(options: argparse.Namespace) -> None:
    back_up(Home.from_environment(), options.file)
    print(f"Wrote {options.file}. It holds every memory and the secret key, unencrypted: keep it private.")
