import time

from celery import shared_task

from memories import nudge
from memories.actions import embed, expire, upkeep
from memories.actions.health import misses, report
from memories.embedding.runtime import release_freed_memory
from memories.storage import chores, due, proposals, uploads
from memories.uploads import claims, presence, working
from orgtree.sweeps import every_tenant, sweep_tenants

# A long backlog is worked in turns, so that other tasks get a thread too.
TURN_SECONDS = 5
CHORE_SECONDS = 1


@shared_task
def embed_pending() -> None:
    """Then it links what it has embedded, for a shorter turn, since recalls need the vectors more."""
    nudge.nudge_received()
    more_to_embed = _embed_for_a_turn()
    more_chores = sweep_tenants(chores.tenants_with_chores(), upkeep.do_chores, CHORE_SECONDS)
    if more_to_embed or more_chores:
        nudge.nudge()


def _embed_for_a_turn() -> bool:
    deadline = time.monotonic() + TURN_SECONDS
    batches = 0
    for batches, _ in enumerate(embed.embed_batches(), start=1):
        if batches == 2:
            nudge.nudge()  # there is enough for another thread
        if time.monotonic() > deadline:
            return True
    if not batches:
        release_freed_memory()
    return False


@shared_task
def erase_expired() -> None:
    sweep_tenants(due.tenants_with_due_memories(), expire.erase_due, TURN_SECONDS)
    sweep_tenants(proposals.tenants_with_due_proposals(), expire.erase_due_proposals, CHORE_SECONDS)


@shared_task
def tend_health() -> None:
    tenants = every_tenant()
    sweep_tenants(tenants, report.count_recalls, TURN_SECONDS)
    sweep_tenants(tenants, misses.tend, TURN_SECONDS)


@shared_task
def run_uploads() -> None:
    presence.note_worker()
    tenant_ids = uploads.tenants_with_due_uploads()
    sweep_tenants(tenant_ids, claims.sweep, TURN_SECONDS)
    sweep_tenants(tenant_ids, working.run_next, TURN_SECONDS)
