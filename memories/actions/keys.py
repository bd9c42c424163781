"""Which memories hold keys."""

from collections.abc import Iterable, Mapping

from memories import policy
from memories.actions.expire import give_way, settle_replacements
from memories.places import Place, Region
from memories.storage import keys, records
from memories.storage.records import Record
from memories.storage.selection import Filters, select
from memories.storage.shelves import ShelfKey
from orgtree.acting import audit
from orgtree.callers import Caller

Name = tuple[Place, str]  # a key at a place


def list_keys(caller: Caller, place: Place, prefix: str) -> dict[str, keys.Keyed]:
    """The keys of exactly this place that begin with the prefix, held now or once."""
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "key.list"):
        policy.require_read(caller, [place])
        region = Region(frozenset({place.namespace}), frozenset({place.user}), place.path, with_narrower_paths=False)
        found = keys.with_prefix(caller.tenant_id, select(caller.tenant_id, [region], Filters()).extent, prefix)
        audit.record(caller, "key.list", namespaces=[place.namespace], users=[place.user], listed=len(found))
        return found


def key_holders(
    tenant_id: int, shelf_ids: Mapping[ShelfKey, int], names: Iterable[tuple[Place, str | None]]
) -> dict[Name, Record]:
    """A step of an action that has locked the shelves. An expired holder gives its key up, perhaps to what it hid."""
    slots = {keys.Slot(shelf_ids[ShelfKey.of(at)], at.session, at.task, key): (at, key) for at, key in names if key}
    if not slots:
        return {}
    held = keys.holders(tenant_id, slots)
    while expired := [holder.id for holder in held.values() if holder.expired]:
        give_way(tenant_id, expired)
        held = keys.holders(tenant_id, slots)
    loaded = records.by_id(tenant_id, [holder.id for holder in held.values()])
    return {slots[slot]: loaded[holder.id] for slot, holder in held.items()}
