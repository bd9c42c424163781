"""What the actions on memories share: beginning, finding one by id or key, recording, and the last look at rights."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from memories import policy
from memories.actions.expire import uncover, uncover_replaced
from memories.models import Namespace
from memories.places import Place
from memories.storage import keys, records
from memories.storage.records import Record
from memories.storage.shelves import ShelfName
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict, NotFound
from orgtree.tree.lookup import Tree

# The events of actions that an archived node refuses. The others take away, or leave the memories as they are.
_NEED_LIVE_NODE = frozenset(
    {"commit", "move", "renew", "restore", "retract"}
    | {"insight.settle", "insight.undo", "proposal.approve", "proposal.create"}
)


@contextmanager
def acting_afresh(caller: Caller, action: str, about: Iterable[UUID] = ()) -> Iterator[None]:
    """`audit.acting`, once what expired versions were hiding is back. That locks shelves, so it comes first."""
    uncover_replaced(caller.tenant_id)
    with audit.acting(caller, action, about):
        yield


def readable(caller: Caller, memory_id: UUID, named_user: str = "") -> Record:
    """The one way to a memory by id: missing and unreadable look the same to the caller."""
    policy.require_user(caller, named_user)
    record = records.by_uuid(caller.tenant_id, [memory_id]).get(memory_id)
    if record is None:
        raise NotFound("no such memory in this tenant", memory_ids=[memory_id])
    if not policy.may_read(caller, record.place):
        place = record.place
        raise NotFound("no read access", memory_ids=[memory_id], namespaces=[place.namespace], users=[place.user])
    return record


def as_seen_by(caller: Caller, record: Record) -> Record:
    """With what became of the version. A move to where the caller may not read looks like any other retraction."""
    if record.retraction:
        copy = moved_copy(caller, record)
        return record._replace(retraction=record.retraction._replace(moved_to=copy.uuid if copy else None))
    later = [] if record.current else records.version_ids(caller.tenant_id, record, after=record.id)
    return record._replace(replaced_by=later[0]) if later else record


def moved_copy(caller: Caller, record: Record) -> Record | None:
    """The copy that a move made, if it is still stored and the caller may read it."""
    if not record.retraction or not (copy_id := record.retraction.moved_to):
        return None
    copy = records.by_uuid(caller.tenant_id, [copy_id]).get(copy_id)
    return copy if copy and policy.may_read(caller, copy.place) else None


def why_not_current(record: Record) -> str:
    return "That memory has been retracted." if record.retraction else "That memory has already been replaced."


def require_current(record: Record) -> None:
    if not record.current:
        raise Conflict(why_not_current(record))


def key_holders(
    tenant_id: int, shelf_ids: Mapping[ShelfName, int], names: Iterable[tuple[Place, str | None]]
) -> dict[tuple[Place, str], Record]:
    """Their shelves must be locked. An expired holder gives its key up, perhaps to what it hid."""
    slots = {keys.Slot(shelf_ids[ShelfName.of(at)], at.session, at.task, key): (at, key) for at, key in names if key}
    if not slots:
        return {}
    held = keys.holders(tenant_id, slots)
    while expired := [holder.id for holder in held.values() if holder.expired]:
        uncover(tenant_id, expired)
        held = keys.holders(tenant_id, slots)
    loaded = records.by_id(tenant_id, [holder.id for holder in held.values()])
    return {slots[slot]: loaded[holder.id] for slot, holder in held.items()}


def record_at(caller: Caller, action: str, places: Sequence[Place], **detail: Any) -> UUID:
    return audit.record(
        caller, action, namespaces=(it.namespace for it in places), users=(it.user for it in places), **detail
    )


def record_about(caller: Caller, action: str, about: Sequence[Record], at: Place | None = None, **detail: Any) -> None:
    """The event for memories that were changed, or whose content leaves the service."""
    places = [*([at] if at else []), *(record.place for record in about)]
    record_at(caller, action, places, memory_ids=(record.uuid for record in about), **detail)


def require_still_allowed(caller: Caller, now: Caller, action: str, namespaces: list[str], **kwargs: Any) -> None:
    """Receives `rechecking`: the second look at a write, when rights have changed while it ran."""
    tree = Tree(now)
    restores_export = action == "restore" and (caller.is_import or caller.actor.kind == "command")
    for place in map(Place, namespaces):
        policy.require_kept(caller, now, tree, place, sweeps=action == "erase")
        if caller.is_agent or (action in _NEED_LIVE_NODE and not restores_export):
            policy.require_live(tree, place)
    if action != "proposal.create":
        reviewed = Namespace.objects.filter(tenant=caller.tenant_id, address__in=namespaces, review=True)
        for namespace in reviewed.filter(reviewed_after__gte=caller.rights_version):
            policy.require_unreviewed(caller, Place(namespace.address), is_reviewed=True)
