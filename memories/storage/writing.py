"""Adding versions, and keeping postings, the embedding backlog and shelf counts in step with the current ones.

Callers hold the locks of the shelves concerned.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import F

from memories import policy
from memories.models import Memory
from memories.search.terms import FirstTerms, first_terms, fold_tags
from memories.storage import findings, keys
from memories.storage.records import Record, Retraction
from memories.storage.shelves import THIS_CHANGED
from orgtree.acting import endings
from orgtree.storage.planning import IN_TENANT, PER_ROW
from orgtree.storage.shards import execute_together
from orgtree.storage.sql import execute, fetch, number_array
from orgtree.workers import nudge


def fingerprint(*supplied: Any) -> UUID:
    return UUID(bytes=hashlib.sha256(json.dumps(supplied, sort_keys=True, default=str).encode()).digest()[:16])


class RepeatMarks(NamedTuple):
    """What a repeat is recognised by."""

    fingerprint: UUID
    attempt: UUID | None


@dataclass
class NewVersion:
    record: Record  # its id is not known yet
    shelf_id: int
    fingerprint: UUID
    attempt: UUID | None = None

    @cached_property
    def terms(self) -> FirstTerms:
        return first_terms(self.record.content, self.record.tags)


def find_repeats(tenant_id: int, author_node_id: int, marks: Sequence[RepeatMarks]) -> dict[UUID, int]:
    """Ids of this author's unexpired versions, by mark's fingerprint: those that its attempt made, or current ones."""
    attempted = [mark for mark in marks if mark.attempt]
    rows = fetch(
        f"""SELECT mark, id FROM ({_CURRENT_WITH_MARK} {_MADE_BY_ATTEMPT if attempted else ""}) m
            WHERE author_node_id = %(author)s AND (expires_at IS NULL OR expires_at > now())""",
        tenant=tenant_id,
        author=author_node_id,
        fingerprints=[mark.fingerprint for mark in marks],
        attempted=[mark.fingerprint for mark in attempted],
        attempts=[mark.attempt for mark in attempted],
    )
    return dict(rows)


_STORED = "SELECT id, author_node_id, expires_at FROM memory_plugin.memory WHERE tenant_id = %(tenant)s"
_CURRENT_WITH_MARK = f"""
    SELECT * FROM unnest(%(fingerprints)s::uuid[]) mark,
        LATERAL ({_STORED} AND fingerprint = mark AND current {PER_ROW}) m
"""
_MADE_BY_ATTEMPT = f"""
    UNION ALL SELECT mark, m.* FROM unnest(%(attempted)s::uuid[], %(attempts)s::uuid[]) sent(mark, attempt),
        LATERAL ({_STORED} AND attempt = sent.attempt {PER_ROW}) m
"""


def stored_fingerprints(tenant_id: int, author_node_id: int, current: bool) -> set[UUID]:
    """Of this author's current versions, or of those that have been corrected, retracted or moved."""
    versions = Memory.objects.filter(tenant=tenant_id, author_node_id=author_node_id, current=current)
    return set(versions.values_list("fingerprint", flat=True))


def note_attempts(tenant_id: int, attempts: Mapping[int, UUID]) -> None:
    """A version keeps only the latest, so that repeats take no space."""
    for memory_id, attempt in attempts.items():
        Memory.objects.filter(tenant=tenant_id, id=memory_id).update(attempt=attempt)


def insert(tenant_id: int, versions: Sequence[NewVersion]) -> list[Record]:
    """Stores the versions in this order, and returns their records with ids.

    The current ones are found by keyword at once, and by meaning when a worker gets to them.
    """
    if not versions:
        return []
    ids = dict(_insert_rows(tenant_id, list(map(_row, versions))))
    current = [new for new in versions if new.record.current]
    _index(tenant_id, [_entry(ids[new.record.uuid], new.shelf_id, new.record.content, new.terms) for new in current])
    return [new.record._replace(id=ids[new.record.uuid]) for new in versions]


def make_current(tenant_id: int, memory_id: int) -> UUID:
    """Puts a version that was replaced or retracted back into recall: without its key, if another has taken that."""
    version = Memory.objects.filter(tenant=tenant_id, id=memory_id)
    stored = version.get()
    uuid, content, tags = stored.uuid, stored.content, stored.tags
    slot = keys.Slot(stored.shelf_id, stored.session, stored.task, stored.given_key or "")
    if slot.key and (holder := keys.holders(tenant_id, [slot]).get(slot)):
        # With its old fingerprint, it would pass for a repeat of a commit that names the key.
        loser = Memory.objects.filter(tenant=tenant_id, id=holder.id if holder.expired else memory_id)
        spare_key = None if holder.expired else policy.spare_key(slot.key, stored.metadata, uuid)
        loser.update(given_key=spare_key, fingerprint=F("uuid"))
    if stored.retraction:
        endings.note(tenant_id, endings.Kind.RETRACTION, stored.first_version, undone=True)
    terms = first_terms(content, tags)  # it may have been stored with an earlier release's
    version.update(current=True, retraction=None, length=terms.length, folded_tags=fold_tags(tags))
    execute(_NOTE_CHANGE, tenant=tenant_id, id=memory_id, shelf=slot.shelf_id)
    _index(tenant_id, [_entry(memory_id, slot.shelf_id, content, terms)])
    findings.refresh(tenant_id, [memory_id])
    return uuid


def _row(new: NewVersion) -> dict[str, Any]:
    row = new.record._asdict()
    place, author = row.pop("place"), row.pop("author")
    return row | {
        "shelf_id": new.shelf_id,
        "session": place.session,
        "task": place.task,
        "length": new.terms.length,
        "folded_tags": fold_tags(new.record.tags),
        "fingerprint": new.fingerprint,
        "given_key": row.pop("key"),
        "attempt": new.attempt,
        **author.as_columns(),
        "retraction": new.record.retraction and new.record.retraction.as_column(),
    }


def _insert_rows(tenant_id: int, rows: list[dict[str, Any]]) -> list[tuple[UUID, int]]:
    """Many go quickest as JSON. For one, VALUES takes Citus a quarter of the time."""
    if len(rows) > 1:
        return fetch(_INSERT_MANY, tenant=tenant_id, rows=json.dumps(rows, default=str))
    [row] = rows
    as_json = {name: json.dumps(row[name], default=str) for name in ("metadata", "retraction") if row[name] is not None}
    return fetch(_INSERT_ONE, tenant=tenant_id, **row | as_json)


def _entry(memory_id: int, shelf_id: int, content: str, terms: FirstTerms) -> dict[str, Any]:
    return {
        "memory_id": memory_id,
        "shelf_id": shelf_id,
        "length": terms.length,
        "characters": len(content),
        "terms": number_array(terms.frequencies),
        "frequencies": number_array(terms.frequencies.values()),
        "whole": terms.are_all,
    }


def _index(tenant_id: int, entries: list[dict[str, Any]]) -> None:
    """Postings, backlog rows and counts, for versions that have become current."""
    shelves = number_array({entry["shelf_id"] for entry in entries})
    # Asked apart: an INSERT that read the models would go to every shard on Citus.
    models = number_array(key for (key,) in fetch("SELECT id FROM memories_embeddingmodel WHERE state <> 'retired'"))
    execute_together(*_INDEX, tenant=tenant_id, entries=json.dumps(entries), shelves=shelves, models=models)
    nudge()


_COLUMNS = """uuid, shelf_id, session, task, content, tags, metadata, length, fingerprint, author_kind, author_id,
    author_name, author_node_id, author_home, created_at, occurred_at, expires_at, supersedes, first_version, current,
    pinned, retraction, folded_tags, given_key, attempt, locked"""
_INSERT = f"INSERT INTO memory_plugin.memory (tenant_id, {_COLUMNS}) {{}} RETURNING uuid, id"
_INSERT_ONE = _INSERT.format("VALUES (%(tenant)s, {})".format(re.sub(r"\w+", r"%(\g<0>)s", _COLUMNS)))
_INSERT_MANY = _INSERT.format(
    f"SELECT %(tenant)s, {_COLUMNS} FROM json_populate_recordset(NULL::memory_plugin.memory, %(rows)s::json)"
)
_ENTRIES = """json_to_recordset(%(entries)s::json) AS entry(
    memory_id bigint, shelf_id bigint, length int, characters int, terms bigint[], frequencies int[], whole bool)"""
# Citus sends an INSERT whole to a worker only if its tenant comes from a table there.
_NEW = f"orgtree_tenant_anchor JOIN {_ENTRIES} ON tenant_id = %(tenant)s"
_INDEX = (
    f"""INSERT INTO memory_plugin.posting (tenant_id, shelf_id, memory_id, term, frequency, length)
        SELECT tenant_id, shelf_id, memory_id, term, frequency, length
        FROM {_NEW}, unnest(terms, frequencies) t(term, frequency)""",
    f"""INSERT INTO memories_pendingembedding (tenant_id, shelf_id, memory_id, model_id, characters)
        SELECT tenant_id, shelf_id, memory_id, model, characters
        FROM {_NEW}, unnest(%(models)s::int[]) model ON CONFLICT DO NOTHING""",
    f"""INSERT INTO memories_chore (tenant_id, shelf_id, memory_id, kind)
        SELECT tenant_id, shelf_id, memory_id, kind FROM {_NEW}, unnest('{{link, terms}}'::text[]) kind
        WHERE kind = 'link' OR NOT whole ON CONFLICT DO NOTHING""",
    f"""UPDATE memory_plugin.shelf SET memory_count = memory_count + memories, term_count = term_count + terms
        FROM (SELECT shelf_id, count(*), sum(length) FROM {_ENTRIES} GROUP BY shelf_id) new(shelf, memories, terms)
        WHERE tenant_id = %(tenant)s AND id = ANY(%(shelves)s::bigint[]) AND id = shelf""",
)
_NOTE_CHANGE = f"UPDATE memory_plugin.shelf SET {THIS_CHANGED} WHERE tenant_id = %(tenant)s AND id = %(shelf)s"


def retire(tenant_id: int, memory_id: int) -> bool:
    """Takes a version out of recall, leaving it for history. False if it was not current."""
    rows = fetch(
        # FOR UPDATE waits for a worker that is storing the version's vectors, so the next statement sees them.
        """SELECT shelf_id, length FROM memory_plugin.memory
           WHERE tenant_id = %(tenant)s AND id = %(id)s AND current FOR UPDATE""",
        tenant=tenant_id,
        id=memory_id,
    )
    for shelf_id, length in rows:
        execute(_RETIRE, tenant=tenant_id, id=memory_id, shelf=shelf_id, length=length)
    return bool(rows)


_RETIRE = f"""
    WITH memory AS (UPDATE memory_plugin.memory SET current = false WHERE tenant_id = %(tenant)s AND id = %(id)s),
        postings AS (DELETE FROM memory_plugin.posting WHERE tenant_id = %(tenant)s AND memory_id = %(id)s),
        chunks AS (DELETE FROM memory_plugin.chunk WHERE tenant_id = %(tenant)s AND memory_id = %(id)s),
        chores AS (DELETE FROM memories_chore WHERE {IN_TENANT} AND memory_id = %(id)s),
        links AS ({findings.CLOSE}),
        pending AS (DELETE FROM memories_pendingembedding WHERE {IN_TENANT} AND memory_id = %(id)s)
    UPDATE memory_plugin.shelf
    SET memory_count = memory_count - 1, term_count = term_count - %(length)s, {THIS_CHANGED}
    WHERE tenant_id = %(tenant)s AND id = %(shelf)s
"""


def retract(tenant_id: int, memory_id: int, retraction: Retraction) -> None:
    retire(tenant_id, memory_id)
    version = Memory.objects.filter(tenant=tenant_id, id=memory_id)
    version.update(retraction=retraction.as_column())
    # By its first version, since a backup may hold an earlier one than this.
    first_version = version.values_list("first_version", flat=True).get()
    token = retraction.by.token_id
    endings.note(tenant_id, endings.Kind.RETRACTION, first_version, token=token, moved=bool(retraction.moved_to))


def set_fingerprints(tenant_id: int, by_id: Mapping[int, UUID]) -> None:
    execute(
        """UPDATE memory_plugin.memory SET fingerprint = mark
           FROM unnest(%(ids)s::bigint[], %(marks)s::uuid[]) given(key, mark)
           WHERE tenant_id = %(tenant)s AND id = key AND id = ANY(%(ids)s::bigint[])""",
        tenant=tenant_id,
        ids=number_array(by_id),
        marks=list(by_id.values()),
    )
