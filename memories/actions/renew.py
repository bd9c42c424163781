from datetime import datetime
from uuid import UUID

from memories import policy
from memories.actions.read import readable, record_read, why_not_current
from memories.storage import shelves, writing
from memories.storage.records import Record
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict, NotFound
from orgtree.tree.lookup import Tree


def renew(caller: Caller, memory_id: UUID, expires_at: datetime) -> Record:
    """Puts off a current version's expiry, in place. It never brings one nearer, so a repeat is harmless."""
    with audit.acting(caller, "renew", about=[memory_id]):
        record = readable(caller, memory_id)
        policy.require_renew(caller, Tree(caller), record.place, record.author.node_id)
        locked = shelves.lock_to_commit(caller.tenant_id, [record.place])
        policy.require_unreviewed(caller, record.place, bool(locked.reviewed))
        record = readable(caller, memory_id)  # again, now that nobody else can change it
        if not record.current:
            raise Conflict(why_not_current(record))
        if record.expires_at and record.expires_at < expires_at:
            if not writing.set_expiry(caller.tenant_id, record.id, expires_at):
                raise NotFound("the memory has expired", memory_ids=[memory_id])
            record = record._replace(expires_at=expires_at)
        record_read(caller, "renew", [record], expires_at=record.expires_at)
        return record
