"""A tenant, or one user's memories, as JSON Lines."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.utils import timezone
from psycopg.rows import dict_row

from memories import policy
from memories.actions.expire import settle_replacements
from memories.places import Naming
from memories.shapes.answers import time_json
from memories.storage.records import Retraction
from memories.transfer.lines import FORMAT, SCOPE_LEVELS, VERSION
from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.tree.lookup import Tree

PAGE = 500
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")  # JSON allows them bare, but some programs end a line there

Line = dict[str, Any]


def export(caller: Caller, user: str = "") -> Generator[bytes, None, None]:
    """Checks and records the request now. The chunks are read as they are asked for, all from one snapshot."""
    with audit.acting(caller, "export"):
        caller.require_oversight()
        naming = Naming(levels={"user": user} if user else {})
        reach = policy.reach_to_recall(caller, Tree(caller), naming, inherit=False, cross_scope=True, listing=True)
        user = reach.place.user  # the pin, if none was named
        event = audit.record(caller, "export", namespaces=[caller.root], users=[user], lasting=True)
    settle_replacements(caller.tenant_id)
    return _chunks(caller, user, str(event))


def _chunks(caller: Caller, user: str, event: str) -> Generator[bytes, None, None]:
    counts = dict.fromkeys(("node", "grant", "namespace", "memory"), 0)
    with _snapshot(caller.tenant_id) as snapshot:
        header = {"type": "export", "format": FORMAT, "version": VERSION, "organization": caller.organization}
        yield _encode([header | {"user": user or None, "exported_at": timezone.now()}])
        for kind, sql in ({} if user else _STRUCTURE).items():
            for rows in _pages(snapshot, sql, tenant=caller.tenant_id):
                counts[kind] += len(rows)
                yield _encode([{"type": kind} | row for row in rows])
        sql = _MEMORIES.format(of_user='AND s."user" = %(user)s' if user else "")
        for rows in _pages(snapshot, sql, tenant=caller.tenant_id, user=user):
            # Committed before the page leaves, so hanging up half-way hides nothing from the trail.
            with audit.acting(caller, "export.read"):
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
    yield _encode([{"type": "end", "counts": counts}])


@contextmanager
def _snapshot(tenant_id: int) -> Iterator[psycopg.Connection[Any]]:
    """A connection of its own, so that events can be committed on the usual one while this one stands still."""
    database = connections.create_connection(DEFAULT_DB_ALIAS)
    try:
        database.ensure_connection()
        with database.wrap_database_errors:
            snapshot = database.connection
            snapshot.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            snapshot.execute("SELECT set_config('sgm.tenant', %(tenant)s, true)", {"tenant": str(tenant_id)})
            yield snapshot
    finally:
        database.close()


def _pages(snapshot: psycopg.Connection[Any], sql: str, **parameters: Any) -> Iterator[list[Line]]:
    with snapshot.cursor("export", binary=True, row_factory=dict_row) as cursor:
        cursor.execute(sql, parameters)
        while rows := cursor.fetchmany(PAGE):
            yield rows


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


_STRUCTURE = {
    "node": """
        SELECT n.kind || ':' || n.slug AS address, p.kind || ':' || p.slug AS parent, n.name, n.archived
        FROM orgtree_node n JOIN orgtree_node p ON p.tenant_id = %(tenant)s AND p.id = n.parent_id
        WHERE n.tenant_id = %(tenant)s ORDER BY n.lft
    """,
    "grant": """
        SELECT g.namespace, n.kind || ':' || n.slug AS node, g.access
        FROM orgtree_grant g JOIN orgtree_node n ON n.tenant_id = %(tenant)s AND n.id = g.node_id
        WHERE g.tenant_id = %(tenant)s ORDER BY g.id
    """,
    "namespace": """
        SELECT address, CASE WHEN expires_at <= now() THEN '{}' ELSE metadata END AS metadata, expires_at
        FROM memory_plugin.namespace WHERE tenant_id = %(tenant)s ORDER BY address COLLATE "C"
    """,
}
# Each memory looks up its own shelf, so the cost stays linear in a tenant too new to have statistics.
# "length >= 0" opens the index by tenant.
_MEMORIES = """
    SELECT m.uuid AS id, n.address AS namespace, s."user", s.project, m.session, m.task, m.content, m.tags, m.metadata,
        m.created_at, m.occurred_at, m.expires_at, m.first_version, m.supersedes, m.current,
        json_build_object('kind', m.author_kind, 'id', m.author_id, 'name', m.author_name, 'home', m.author_home,
            'home_deleted', NOT EXISTS (SELECT FROM orgtree_node WHERE tenant_id = %(tenant)s AND id = m.author_node_id)
        ) AS author,
        m.pinned, m.retraction,
        NOT EXISTS (SELECT FROM orgtree_node WHERE tenant_id = %(tenant)s AND id = (m.retraction->>'node_id')::bigint)
            AS retractor_home_deleted
    FROM memory_plugin.memory m,
        LATERAL (SELECT * FROM memory_plugin.shelf WHERE tenant_id = %(tenant)s AND id = m.shelf_id LIMIT 1) s,
        LATERAL (SELECT * FROM memory_plugin.namespace WHERE tenant_id = %(tenant)s AND id = s.namespace_id LIMIT 1) n
    WHERE m.tenant_id = %(tenant)s AND m.length >= 0 {of_user}
      AND (m.expires_at IS NULL OR m.expires_at > now()) AND (n.expires_at IS NULL OR n.expires_at > now())
    ORDER BY m.id
"""
