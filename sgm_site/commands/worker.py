import argparse
import os
import sys
import warnings

from django.conf import settings

from sgm_site.installation.redis_checks import as_worker
from sgm_site.installation.startup import set_up_server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads",
        type=int,
        default=os.environ.get("SGM_WORKER_THREADS") or min(max(os.cpu_count() or 1, 2), 8),
        help="default: SGM_WORKER_THREADS, or one per core from 2 to 8",
    )


def run(options: argparse.Namespace) -> None:
    set_up_server()
    from sgm_site.celery import app
    from sgm_site.ledger.keeping import kept

    warnings.filterwarnings("ignore", message="(?s).*superuser privileges")  # of pickle, which is not accepted
    os.nice(5)  # on a shared machine, waiting callers come before the backlog
    # Threads share one copy of the model, and ONNX Runtime runs outside Python's interpreter lock.
    quiet = dict.fromkeys(("quiet", "without_gossip", "without_mingle", "without_heartbeat"), True)
    worker = app.Worker(pool_cls="threads", concurrency=options.threads, **quiet)
    with kept(), as_worker(settings.REDIS_URL):
        worker.start()
    sys.exit(worker.exitcode)  # `app.start` would drop it, and a worker that died would pass for one that was stopped
