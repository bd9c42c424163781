import argparse
import os
import warnings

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
    pool = ["--pool=threads", f"--concurrency={options.threads}"]
    with kept():
        app.start(["--quiet", "worker", *pool, "--without-gossip", "--without-mingle", "--without-heartbeat"])
