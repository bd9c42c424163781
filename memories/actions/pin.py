from uuid import UUID

from memories import policy
from memories.actions.expire import settle_replacements
from memories.actions.read import readable, why_not_current
from memories.storage import shelves, writing
from memories.storage.records import Record
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict


def pin(caller: Caller, memory_id: UUID, pinned: bool) -> Record:
    """Pins or unpins a current version in place. Its fingerprint stays, so its author's retry is still a repeat."""
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "pin", about=[memory_id]):
        place = readable(caller, memory_id).place
        policy.require_pin(caller, place)
        shelves.lock_to_commit(caller.tenant_id, [place])
        record = readable(caller, memory_id)  # again, now that nobody else can change it
        if not record.current:
            raise Conflict(why_not_current(record))
        writing.set_pinned(caller.tenant_id, record.id, pinned)
        audit.record(
            caller,
            "pin",
            namespaces=[place.namespace],
            users=[place.user],
            memory_ids=[memory_id],
            lasting=True,
            before={"pinned": record.pinned},
            after={"pinned": pinned},
        )
        return record._replace(pinned=pinned)
