"""A whole tenant as it was at one instant, a page at a time. Rows have the names of an export's fields."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from psycopg.rows import dict_row

from memories.storage.records import PLACE_OF_MEMORY, UNEXPIRED, WHOLE_TENANT

PAGE = 500

Page = list[dict[str, Any]]


class Snapshot:
    def __init__(self, connection: psycopg.Connection[Any], tenant_id: int) -> None:
        self._connection, self._tenant_id = connection, tenant_id

    def structure(self) -> Iterator[tuple[str, Page]]:
        """Nodes, grants and namespaces."""
        return ((kind, page) for kind, sql in _STRUCTURE.items() for page in self._pages(sql))

    def memories(self, user: str) -> Iterator[Page]:
        return self._pages(_MEMORIES.format(of_user='AND s."user" = %(user)s' if user else ""), user=user)

    def _pages(self, sql: str, **parameters: str) -> Iterator[Page]:
        with self._connection.cursor("export", binary=True, row_factory=dict_row) as cursor:
            cursor.execute(sql, {"tenant": self._tenant_id, **parameters})
            while rows := cursor.fetchmany(PAGE):
                yield rows


@contextmanager
def open_snapshot(tenant_id: int) -> Iterator[Snapshot]:
    """A connection of its own, so that events can be committed on the usual one while this one stands still."""
    database = connections.create_connection(DEFAULT_DB_ALIAS)
    try:
        database.ensure_connection()
        with database.wrap_database_errors:
            snapshot = database.connection
            snapshot.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            snapshot.execute("SELECT set_config('sgm.tenant', %(tenant)s, true)", {"tenant": str(tenant_id)})
            yield Snapshot(snapshot, tenant_id)
    finally:
        database.close()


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
_MEMORIES = f"""
    SELECT m.uuid AS id, n.address AS namespace, s."user", s.project, m.session, m.task, m.content, m.tags, m.metadata,
        m.created_at, m.occurred_at, m.expires_at, m.first_version, m.supersedes, m.current,
        json_build_object('kind', m.author_kind, 'id', m.author_id, 'name', m.author_name, 'home', m.author_home,
            'home_deleted', NOT EXISTS (SELECT FROM orgtree_node WHERE tenant_id = %(tenant)s AND id = m.author_node_id)
        ) AS author,
        m.pinned, m.given_key AS key, m.locked, m.retraction,
        NOT EXISTS (SELECT FROM orgtree_node WHERE tenant_id = %(tenant)s AND id = (m.retraction->>'node_id')::bigint)
            AS retractor_home_deleted
    FROM memory_plugin.memory m,
        {PLACE_OF_MEMORY}
    WHERE m.tenant_id = %(tenant)s AND {WHOLE_TENANT} {{of_user}}
      AND {UNEXPIRED}
    ORDER BY m.id
"""
