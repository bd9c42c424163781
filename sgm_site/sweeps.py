"""All background work. It waits as rows in PostgreSQL, and each kind is one sweep in the table below.

Any number of workers may run one sweep at once. A batch holds its rows by its transaction's locks, or by a lease where
the work is too slow for a transaction. Either way, what a killed worker had comes round again.
"""

import logging
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from celery import shared_task
from oauth2_provider.models import clear_expired

from memories.actions import embed, expire, upkeep
from memories.actions.health import misses, report
from memories.embedding.runtime import release_freed_memory
from memories.storage import chores, due, proposals
from memories.uploads import working
from orgtree.models import Tenant
from orgtree.storage import seals
from orgtree.storage.shards import reachable_tenants
from orgtree.trail import activity, sealing
from orgtree.workers import TASK, nudge
from sgm_site.console import one_time_keys
from sgm_site.oauth import connections

logger = logging.getLogger(__name__)

AT_ONCE = 0  # whenever a worker is woken


@dataclass
class Sweep:
    every: int  # seconds
    turn: int  # the seconds after which it begins no further batch, so that the other sweeps get a thread too
    tenants: Callable[[], list[int]]  # those that may have work
    batch: Callable[[int], bool | None]  # does some of one tenant's, and says whether there may be more
    _period: float | None = None

    def take_if_due(self) -> bool:
        """Once in each interval, by this process's own clock."""
        if self.every == AT_ONCE:
            return True
        last, self._period = self._period, time.monotonic() // self.every
        return last != self._period

    def run(self) -> None:
        """A batch for each tenant, round after round, until none has more or the turn is over."""
        waiting, failed = set(self.tenants()), set()
        deadline = time.monotonic() + self.turn
        while waiting:
            more = set()
            for tenant_id in random.sample(list(waiting), len(waiting)):  # shuffled, so that nobody is always last
                if time.monotonic() > deadline:
                    self._ask_for_another_turn()
                    return
                try:
                    if self.batch(tenant_id):
                        more.add(tenant_id)
                except Exception:
                    logger.exception("A batch of tenant %d failed; the next sweep will try again", tenant_id)
                    failed.add(tenant_id)
            # Asked anew, so that a new note does not wait for the end of another tenant's bulk load.
            waiting = set(self.tenants()) - failed if more and self.every == AT_ONCE else more
            if waiting:
                self._ask_for_another_turn()  # there is enough for a second thread

    def _ask_for_another_turn(self) -> None:
        if self.every == AT_ONCE:
            nudge()


def _every_tenant() -> list[int]:
    deleted = set(Tenant.objects.exclude(deleted_at=None).values_list("pk", flat=True))
    return [tenant_id for tenant_id in reachable_tenants() if tenant_id not in deleted]


def _for_no_tenant(every: int, job: Callable[[], None]) -> Sweep:
    return Sweep(every, turn=every, tenants=lambda: [0], batch=lambda _: job())


# In order of urgency. Recalls need the vectors more than the links, so embedding has the longer turn.
SWEEPS = {
    "embedding": Sweep(AT_ONCE, 5, embed.tenants_waiting, lambda tenant_id: embed.embed_batch(tenant_id) is not None),
    "chores": Sweep(AT_ONCE, 1, chores.tenants_with_chores, upkeep.do_chores),
    "uploads": Sweep(5, 5, due.tenants_with_due_uploads, working.run_next),
    "expiry": Sweep(10, 5, due.tenants_with_due_memories, expire.erase_due),
    "proposals": Sweep(10, 1, proposals.tenants_with_due_proposals, expire.erase_due_proposals),
    "seals": Sweep(10, 5, seals.tenants_with_unsealed_events, sealing.seal_batch),
    "usage": Sweep(30, 5, _every_tenant, report.count_recalls),
    "missed queries": Sweep(30, 5, _every_tenant, misses.tend),
    "activity": Sweep(60, 20, _every_tenant, activity.roll_up),
    "old events": Sweep(60, 20, seals.tenants_with_old_events, sealing.drop_batch),
    "expired codes": _for_no_tenant(60, clear_expired),
    "connections": Sweep(60, 20, connections.tenants_with_lapsed, connections.end_lapsed),
    "clients": _for_no_tenant(60, connections.forget_ended),
    "forms": _for_no_tenant(60, one_time_keys.forget_old),
    "freed memory": _for_no_tenant(10, release_freed_memory),
}


@shared_task(name=TASK)
def run_due(also: str = "") -> None:
    """While this thread is busy with one sweep, the next that is woken takes up those that follow."""
    for name, sweep in SWEEPS.items():
        try:
            if sweep.take_if_due() or name == also:
                sweep.run()
        except Exception:
            logger.exception("The sweep of %s failed", name)
