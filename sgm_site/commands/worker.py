import argparse
import os
import sys
import warnings

from orgtree.workers import as_worker
from sgm_site.installation.startup import set_up_server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # SGM_WORKER_THREADS: The threads of a worker. Each has a database connection, and they share one model.
    parser.add_argument(
        "--threads",
        type=int,
        default=os.environ.get("SGM_WORKER_THREADS") or min(max(os.cpu_count() or 1, 2), 8),
        help="the threads that run sweeps; default: SGM_WORKER_THREADS, or one per core from 2 to 8",
    )


def run(options: argparse.Namespace) -> None:
    set_up_server()
    from sgm_site.backups.keeping import kept
    from sgm_site.celery import app

    warnings.filterwarnings("ignore", message="(?s).*superuser privileges")  # of pickle, which is not accepted
    os.nice(5)  # on a shared machine, waiting callers come before the backlog
    # Threads share one copy of the model, and ONNX Runtime runs outside Python's interpreter lock.
    quiet = dict.fromkeys(("quiet", "without_gossip", "without_mingle", "without_heartbeat"), True)
    worker = app.Worker(pool_cls="threads", concurrency=options.threads, include=["sgm_site.sweeps"], **quiet)
    with kept(), as_worker():
        worker.start()
    sys.exit(worker.exitcode)  # `app.start` would drop it, and a worker that died would pass for one that was stopped
