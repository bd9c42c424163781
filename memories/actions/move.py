from datetime import datetime
from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.commit import Committed, fingerprint_of
from memories.actions.expire import settle_replacements
from memories.actions.keys import key_holders
from memories.actions.propose import propose_change
from memories.actions.read import as_seen_by, moved_copy, readable, why_not_current
from memories.actions.retract import is_retracted_by
from memories.places import Naming, Place
from memories.redaction.redactor import Redactor
from memories.storage import caps, moves, shelves, writing
from memories.storage.proposals import Action
from memories.storage.records import Author, Record, Retraction
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict, Invalid
from orgtree.ids import new_id
from orgtree.storage.locks import join_writers
from orgtree.tree.lookup import Tree


def move(caller: Caller, memory_id: UUID, naming: Naming) -> Committed:
    """Commits a copy at the named place and retracts the original. Earlier versions stay behind."""
    if not naming:
        raise Invalid.field("scope", "Say where to move it: give a scope or a namespace.")
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "move", about=[memory_id]):
        join_writers(caller.tenant_id)
        named_user = naming.levels.get("user", "")
        source = readable(caller, memory_id, named_user).place
        place = policy.place_to_move(caller, Tree(caller), naming, source)
        shelf_ids = shelves.lock_to_commit(caller.tenant_id, [source, place])
        old = readable(caller, memory_id, named_user)  # again, now that nobody else can change it
        policy.require_unlocked(caller, old.place, old.locked)
        if old.current:
            if policy.must_propose(caller, bool(shelf_ids.reviewed)):
                return Committed.proposed(propose_change(caller, shelf_ids, Action.MOVE, old, place), [])
            moved = carry_over(caller, Author.of(caller), old, place, shelf_ids)
        elif is_retracted_by(caller, old) and (copy := moved_copy(caller, old)) and copy.place == place:
            moved = Committed(as_seen_by(caller, copy), False, [])
        else:
            raise Conflict(why_not_current(old))
        audit.record(
            caller,
            "move",
            namespaces=[source.namespace, place.namespace],
            users=[source.user, place.user],
            memory_ids=[old.uuid, moved.record.uuid],
            lasting=True,
            repeat=not moved.created,
            redacted=moved.redacted,
        )
        return moved


def carry_over(
    caller: Caller, mover: Author, old: Record, place: Place, shelf_ids: shelves.Locked, at: datetime | None = None
) -> Committed:
    """A step of an action that has checked the caller and locked both shelves."""
    if key_holders(caller.tenant_id, shelf_ids, [(place, old.key)]):
        raise Conflict.field("key", "A memory at the new place has this one's key. Supersede or retract it.")
    # It may have been stored while the tenant kept secrets, and is about to get new readers.
    redactor = Redactor(caller.settings.redact_secrets)
    now, shelf_id = at or timezone.now(), shelf_ids[shelves.ShelfKey.of(place)]
    uuid = new_id(now)
    copy = old._replace(
        place=place,
        author=mover,
        uuid=uuid,
        created_at=now,
        supersedes=None,
        first_version=uuid,
        embedded=False,
        **redactor.memory(old.content, old.tags, old.metadata),
    )
    writing.retract(caller.tenant_id, old.id, Retraction(now, mover, moved_to=uuid))
    caps.require_room(caller, 1)
    [stored] = writing.insert(caller.tenant_id, [writing.NewVersion(copy, shelf_id, fingerprint_of(copy))])
    moves.note_origin(caller.tenant_id, uuid, old.first_version)
    return Committed(stored, True, redactor.kinds)
