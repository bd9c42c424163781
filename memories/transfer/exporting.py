"""A tenant, a lead's subtree or one user's memories, as JSON Lines."""

import json
import re
from collections.abc import Generator, Iterator
from typing import Any
from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.expire import uncover_replaced
from memories.actions.review import browse_proposed
from memories.places import NamedPlace, Place
from memories.serializers.answers import time_json
from memories.storage import records
from memories.storage.proposals import Proposed
from memories.storage.records import Retraction
from memories.storage.snapshot import open_snapshot
from memories.transfer.export_format import FORMAT, SCOPE_LEVELS, VERSION
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree

_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")  # JSON allows them bare, but some programs end a line there

Line = dict[str, Any]


def export(caller: Caller, user: str = "") -> Generator[bytes, None, None]:
    """Checks and records the request now. The chunks are read as they are asked for, all from one snapshot."""
    with audit.acting(caller, "export"):
        naming = NamedPlace(levels={"user": user} if user else {})
        reach = policy.reach_to_survey(caller, Tree(caller), naming)
        user = reach.place.user  # the pin, if none was named
        event = audit.record(caller, "export", namespaces=[caller.home], users=[user], lasting=True)
    uncover_replaced(caller.tenant_id)
    return _chunks(caller, user, reach.regions[0].namespaces, str(event))


def _chunks(caller: Caller, user: str, namespaces: frozenset[str] | None, event: str) -> Generator[bytes, None, None]:
    counts = dict.fromkeys(("node", "grant", "namespace", "memory"), 0)
    with open_snapshot(caller.tenant_id, namespaces) as snapshot:
        header = {"type": "export", "format": FORMAT, "version": VERSION, "organization": caller.organization}
        yield _encode([header | {"user": user or None, "exported_at": timezone.now()}])
        for kind, rows in () if user else snapshot.structure():
            counts[kind] += len(rows)
            yield _encode([{"type": kind} | row for row in rows])
        for rows in snapshot.memories(user):
            # Committed before the page leaves, so hanging up half-way hides nothing from the trail.
            with audit.acting(caller, "export.read"):
                policy.require_read(caller, (Place(row["namespace"], row["user"]) for row in rows))
                _hide_unreadable_copies(caller, rows)
                audit.record(
                    caller,
                    "export.read",
                    namespaces=(row["namespace"] for row in rows),
                    users=(row["user"] for row in rows),
                    memory_ids=(row["id"] for row in rows),
                    export=event,
                )
            counts["memory"] += len(rows)
            yield _encode(list(map(_memory_line, rows)))
    for proposed in filter(None, _proposals(caller, user)) if user else ():
        counts["proposal"] = counts.get("proposal", 0) + len(proposed)
        yield _encode(list(map(_proposal_line, proposed)))
    yield _encode([{"type": "end", "counts": counts}])


def _proposals(caller: Caller, user: str) -> Iterator[list[Proposed]]:
    """One user's export holds all the text that is theirs."""
    page, cursor = browse_proposed(caller, user, None)
    yield page
    while cursor is not None:
        page, cursor = browse_proposed(caller, user, cursor)
        yield page


def _proposal_line(pending: Proposed) -> Line:
    record = pending.record
    scope = {level: name for level in SCOPE_LEVELS if (name := getattr(record.place, level))}
    line = {"type": "proposal", "id": record.uuid, "namespace": record.place.namespace, "scope": scope}
    line |= {name: getattr(record, name) for name in ("content", "tags", "metadata", "key", "created_at")}
    return line | {"action": pending.action, "reason": pending.reason or None}


def _hide_unreadable_copies(caller: Caller, rows: list[Line]) -> None:
    """A move out of a lead's subtree looks like any other retraction."""
    moves = [row["retraction"] for row in rows if row["retraction"] and row["retraction"]["moved_to"]]
    if caller.is_lead and moves:
        copies = records.by_uuid(caller.tenant_id, [UUID(move["moved_to"]) for move in moves])
        readable = {str(uuid) for uuid, copy in copies.items() if policy.may_read(caller, copy.place)}
        for move in moves:
            move["moved_to"] = move["moved_to"] if move["moved_to"] in readable else None


def _memory_line(row: Line) -> Line:
    scope = {level: name for level in SCOPE_LEVELS if (name := row.pop(level))}
    by_deleted_home = row.pop("retractor_home_deleted")
    if row["retraction"]:
        at, by, reason, moved_to = Retraction.from_column(row["retraction"])
        author = by.actor._asdict() | {"home": by.home, "home_deleted": by_deleted_home}
        row["retraction"] = {"at": at, "by": author, "reason": reason, "moved_to": moved_to}
    return {"type": "memory", "id": row["id"], "namespace": row["namespace"], "scope": scope} | row


def _encode(lines: list[Line]) -> bytes:
    text = "".join(json.dumps(line, ensure_ascii=False, default=_as_text) + "\n" for line in lines)
    return _LINE_BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


def _as_text(value: Any) -> str:
    return time_json(value) if hasattr(value, "isoformat") else str(value)
