from celery import shared_task

from orgtree.core.sweeps import every_tenant, take_turns
from orgtree.storage.seals import tenants_with_old_events, tenants_with_unsealed_events
from orgtree.trail import activity, retention, sealing


@shared_task
def seal_events() -> None:
    take_turns(tenants_with_unsealed_events(), sealing.seal_batch, seconds=5)


@shared_task
def drop_old_events() -> None:
    take_turns(tenants_with_old_events(), retention.drop_batch, seconds=20)


@shared_task
def count_activity() -> None:
    take_turns(every_tenant(), activity.roll_up, seconds=20)
