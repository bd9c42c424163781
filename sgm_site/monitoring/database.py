"""What the probes, the metrics and `sgm status` ask of PostgreSQL."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import Error, OperationalError, close_old_connections

from orgtree.storage.outages import obstacle_to_writing

PATIENCE_SECONDS = 4
# A recall writes too: its event.
_RIGHTS = {"orgtree": ["SELECT", "INSERT"], "memories": ["SELECT", "INSERT", "UPDATE", "DELETE"]}

Answer = TypeVar("Answer")
# One each, so that a slow scrape does not make a healthy server look unready.
ASKERS = {probe: ThreadPoolExecutor(1, thread_name_prefix=probe) for probe in ("readyz", "metrics")}


def ask_in_time(probe: str, question: Callable[[], Answer]) -> Answer:
    """On another thread, since no time-out of the driver's ends the wait for a server that is frozen."""

    def ask() -> Answer:
        close_old_connections()
        return question()

    asked = ASKERS[probe].submit(ask)
    try:
        return asked.result(PATIENCE_SECONDS)
    except TimeoutError:
        asked.cancel()
        raise OperationalError(f"it has not answered for {PATIENCE_SECONDS} seconds") from None


def why_not_writable() -> str:
    """Empty if commits can be stored."""
    try:
        return obstacle_to_writing(_RIGHTS)
    except Error as error:
        return str(error).partition("\n")[0] or type(error).__name__
