"""Background work that visits every tenant."""

import logging
import random
import time
from collections import deque
from collections.abc import Callable, Sequence

from orgtree.models import Tenant

logger = logging.getLogger(__name__)


def every_tenant() -> list[int]:
    return list(Tenant.objects.filter(deleted_at=None).values_list("pk", flat=True))


def sweep_tenants(tenant_ids: Sequence[int], batch: Callable[[int], bool], seconds: float) -> bool:
    """Runs a batch for each tenant in turn, until none says that it may have more, or the time is up.

    Says whether there may be more.
    """
    deadline = time.monotonic() + seconds
    waiting = deque(random.sample(tenant_ids, len(tenant_ids)))  # shuffled, so that nobody is always last
    while waiting and time.monotonic() < deadline:
        tenant_id = waiting.popleft()
        try:
            if batch(tenant_id):
                waiting.append(tenant_id)
        except Exception:
            logger.exception("%s failed for tenant %d; the next sweep will try again", batch.__name__, tenant_id)
    return bool(waiting)
