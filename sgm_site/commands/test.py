import argparse
import os
import sys
from pathlib import Path

from sgm_site.installation.home import SetupError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: argparse.Namespace) -> None:
    checkout = Path(__file__).resolve().parents[2]
    if not (checkout / "tests" / "conftest.py").exists():
        raise SetupError("the tests are not part of the installed package; run ./sgm test in a checkout.")
    os.chdir(checkout)
    del os.environ["DJANGO_SETTINGS_MODULE"]  # the suite sets Django up once its own servers run
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *options.arguments])  # noqa: S606
