"""The action that stores exported versions as they were: with their ids, authors, times and history."""

from collections.abc import Sequence

from memories import policy
from memories.actions.drafts import fingerprint_of
from memories.actions.steps import key_holders, record_about
from memories.redaction.redactor import redact
from memories.storage import caps, erasing, moves, records, shelves, writing
from memories.storage.records import Record
from orgtree.acting import audit, rights
from orgtree.callers import Caller
from orgtree.errors import Conflict, Forbidden
from orgtree.ids import new_id
from orgtree.storage.locks import hold_off_erasures


def restore(caller: Caller, versions: Sequence[Record]) -> int:
    """Stores all that the tenant lacks, in order, or none, and says how many. It never changes what is there."""
    with audit.acting(caller, "restore"):
        caller.require_control()  # only the control plane may speak for other authors
        for version in versions:
            # Unlike a commit, this may write to an archived node, which keeps its memories.
            if not policy.may_write(caller, version.place):
                raise Forbidden("no write access to the place", namespaces=[version.place.namespace])
        if not (lacking := _lacking(caller.tenant_id, versions)):
            return 0
        # Even for one shelf, since a dry run goes on to others with that one locked.
        hold_off_erasures(caller.tenant_id)
        shelf_ids = shelves.lock_to_commit(caller.tenant_id, (version.place for version in lacking))
        lacking = _lacking(caller.tenant_id, lacking)  # again, now that nobody else can add to these memories
        names = [(version.place, version.key) for version in lacking if version.current and version.key]
        if len(set(names)) < len(names) or key_holders(caller.tenant_id, shelf_ids, names):
            raise Conflict.field("key", "Another memory at this place has the key.")
        caps.require_room(caller, len(lacking), pending=sum(version.current for version in lacking))
        rows = [writing.NewVersion(it, shelf_ids[shelves.ShelfName.of(it.place)], fingerprint_of(it)) for it in lacking]
        writing.insert(caller.tenant_id, rows)
        record_about(caller, "restore", lacking, lasting=True, created=len(lacking))
        return len(lacking)


def restore_expired(caller: Caller, version: Record) -> None:
    """For a replacement that has expired since the export: the version that it hid fares as if it had expired here."""
    with audit.acting(caller, "restore"):
        caller.require_control()
        hidden = records.last_versions(caller.tenant_id, {version.first_version}).values()
        if any(known.place == version.place and not known.current for known in hidden):
            rights.note_action(caller, "restore", [version.place.namespace])  # it may leave no event
            # Stored and erased at once, so that the rule stays in one place: erasure's.
            [shelf_id] = shelves.lock_to_commit(caller.tenant_id, [version.place]).values()
            stand_in = version._replace(uuid=new_id(), current=False)
            [stored] = writing.insert(caller.tenant_id, [writing.NewVersion(stand_in, shelf_id, stand_in.uuid)])
            if restored := erasing.erase(caller.tenant_id, [stored.id]).restored:
                erasing.record_restored(caller, restored, namespaces=[version.place.namespace])


def finish_restoring(caller: Caller) -> None:
    """An original and its copy may have come in different batches."""
    with audit.acting(caller, "restore"):
        caller.require_control()
        hold_off_erasures(caller.tenant_id)
        moves.note_origins(caller.tenant_id)


def _lacking(tenant_id: int, versions: Sequence[Record]) -> list[Record]:
    """The versions that are not stored yet. Each must be able to follow those that are, and those before it here."""
    named = {uuid for new in versions for uuid in (new.uuid, new.first_version, new.supersedes) if uuid}
    by_uuid = records.stored(tenant_id, named)
    firsts = {new.first_version for new in versions}
    newest = records.last_versions(tenant_id, firsts)
    lacking = []
    for new in versions:
        if same := by_uuid.get(new.uuid):
            # It may have been stored while the tenant kept secrets.
            same_text = same.content == new.content or redact(same.content).text == redact(new.content).text
            if not same_text or (same.place, same.first_version) != (new.place, new.first_version):
                raise Conflict.field("id", "A different memory has this id.")
            continue
        relatives = (by_uuid[uuid] for uuid in (new.first_version, new.supersedes) if uuid in by_uuid)
        if any(relative.first_version != new.first_version for relative in relatives):
            raise Conflict.field("first_version", "This version and the one it follows are of different memories.")
        if before := newest.get(new.first_version):
            _require_follows(new, before)
        by_uuid[new.uuid] = newest[new.first_version] = new
        lacking.append(new)
    return lacking


def _require_follows(new: Record, before: Record) -> None:
    if new.place != before.place:
        raise Conflict.field("scope", f"Versions share a place, and {before.uuid} is in another.")
    if new.supersedes is None:
        raise Conflict.field("id", f"A first version cannot come after {before.uuid}, a later one.")
    if before.current:
        raise Conflict.field("current", f"No version can come after {before.uuid}, the memory's current one.")
    if before.retraction:
        raise Conflict.field("retraction", f"No version can come after {before.uuid}, which is retracted.")
