from celery import shared_task
from oauth2_provider.models import clear_expired

from orgtree.sweeps import sweep_tenants
from sgm_site.oauth import clients, connections

BATCH = 100


@shared_task
def sweep() -> None:
    clear_expired()
    sweep_tenants(list(connections.lapsed().values_list("tenant", flat=True).distinct()), end_lapsed, seconds=20)
    connections.forget_ended_tokens()
    clients.forget_unused()
    clients.forget_surplus()


def end_lapsed(tenant_id: int) -> bool:
    batch = connections.lapsed().filter(tenant=tenant_id)[:BATCH]
    for connection in batch:
        connections.end(connection)
    return len(batch) == BATCH
