from celery import shared_task

from orgtree.storage.seals import tenants_with_old_events, tenants_with_unsealed_events
from orgtree.sweeps import every_tenant, sweep_tenants
from orgtree.trail import activity, sealing


@shared_task
def seal_events() -> None:
    sweep_tenants(tenants_with_unsealed_events(), sealing.seal_batch, seconds=5)


@shared_task
def drop_old_events() -> None:
    sweep_tenants(tenants_with_old_events(), sealing.drop_batch, seconds=20)


@shared_task
def count_activity() -> None:
    sweep_tenants(every_tenant(), activity.roll_up, seconds=20)
