from memories.actions import expire
from memories.actions.health import misses, report
from memories.storage import due, proposals
from memories.uploads import working
from orgtree.sweeps import every_tenant, sweep_tenants

TURN_SECONDS = 5
CHORE_SECONDS = 1


def erase_expired() -> None:
    sweep_tenants(due.tenants_with_due_memories(), expire.erase_due, TURN_SECONDS)
    sweep_tenants(proposals.tenants_with_due_proposals(), expire.erase_due_proposals, CHORE_SECONDS)


def tend_health() -> None:
    tenants = every_tenant()
    sweep_tenants(tenants, report.count_recalls, TURN_SECONDS)
    sweep_tenants(tenants, misses.tend, TURN_SECONDS)


def run_uploads() -> None:
    sweep_tenants(due.tenants_with_due_uploads(), working.run_next, TURN_SECONDS)
