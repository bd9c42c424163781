"""What the workers clear away."""

from sgm_site.oauth import clients, connections

BATCH = 100


def forget_ended() -> None:
    connections.forget_ended_tokens()
    clients.forget_unused()
    clients.forget_surplus()


def tenants_with_lapsed_connections() -> list[int]:
    return list(connections.lapsed().values_list("tenant", flat=True).distinct())


def end_lapsed(tenant_id: int) -> bool:
    batch = connections.lapsed().filter(tenant=tenant_id)[:BATCH]
    for connection in batch:
        connections.end(connection)
    return len(batch) == BATCH
