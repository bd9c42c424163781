from typing import Any

from memories.models import Namespace, RecallCount
from memories.places import Region
from memories.storage import erasing, shelves
from orgtree.callers import Caller


def erase_with_tenant(caller: Caller, **kwargs: Any) -> None:
    """Receives `tenant_deleting`."""
    ids = erasing.ids_in(caller.tenant_id, shelves.lock_regions(caller.tenant_id, [Region(None, None)]))
    erasing.erase(caller.tenant_id, ids).record(caller, "erase", namespaces=[caller.root], cause="tenant deleted")
    for table in (Namespace, RecallCount):
        table.objects.filter(tenant=caller.tenant_id).delete()
