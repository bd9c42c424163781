from celery import shared_task
from oauth2_provider.models import clear_expired

from orgtree.core.sweeps import take_turns
from sgm_site.oauth import clients, connections

BATCH = 100


@shared_task
def sweep() -> None:
    clear_expired()
    take_turns(list(connections.lapsed().values_list("tenant", flat=True).distinct()), end_lapsed, seconds=20)
    connections.forget_ended_tokens()
    clients.forget_unused()
    clients.forget_surplus()


def end_lapsed(tenant_id: int) -> bool:
    batch = connections.lapsed().filter(tenant=tenant_id)[:BATCH]
    for connection in batch:
        connections.end(connection)
    return len(batch) == BATCH
