import argparse

from sgm_site.installation.startup import set_up_server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: argparse.Namespace) -> None:
    set_up_server()
    from sgm_site.celery import app

    # Every task is a sweep that is safe to repeat, so the schedule needs no file that a crash could corrupt.
    app.start(["--quiet", "beat", "--scheduler=celery.beat:Scheduler"])
