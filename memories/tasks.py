import time

from celery import shared_task

from memories.actions import expire
from memories.embedding import backlog, nudge
from orgtree.sweeps import take_turns

# A long backlog is worked in turns, so that other tasks get a thread too.
TURN_SECONDS = 5


@shared_task
def embed_pending() -> None:
    nudge.nudge_received()
    deadline = time.monotonic() + TURN_SECONDS
    for batches, _ in enumerate(backlog.embed_batches(), start=1):
        if batches == 2:
            nudge.nudge()  # there is enough for another thread
        if time.monotonic() > deadline:
            nudge.nudge()
            return


@shared_task
def erase_expired() -> None:
    take_turns(expire.tenants_with_due_memories(), expire.erase_due, TURN_SECONDS)
