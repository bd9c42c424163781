import argparse

from sgm_site.installation.startup import set_up_server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It wakes the workers every 5 seconds. One is enough, and a second does no harm."


def run(options: argparse.Namespace) -> None:
    set_up_server()
    from sgm_site.celery import app

    app.start(["--quiet", "beat", "--scheduler=sgm_site.celery:Scheduler"])
