"""A whole tenant as it was at one instant, a page at a time. Rows have the names of an export's fields."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from psycopg.rows import dict_row

from memories.storage.records import PLACE_OF_MEMORY, UNEXPIRED, WHOLE_TENANT
from orgtree.errors import Unavailable

PAGE = 500
TRIES = 20

Page = list[dict[str, Any]]


class Snapshot:
    def __init__(self, connection: psycopg.Connection[Any], tenant_id: int, namespaces: frozenset[str] | None) -> None:
        self._connection = connection
        self._bounds = {"tenant": tenant_id, "within": None if namespaces is None else list(namespaces)}

    def structure(self) -> Iterator[tuple[str, Page]]:
        """Nodes, grants and namespaces."""
        return ((kind, page) for kind, sql in _STRUCTURE.items() for page in self._pages(sql))

    def memories(self, user: str) -> Iterator[Page]:
        return self._pages(_MEMORIES.format(of_user='AND s."user" = %(user)s' if user else ""), user=user)

    def _pages(self, sql: str, **parameters: str) -> Iterator[Page]:
        with self._connection.cursor("export", binary=True, row_factory=dict_row) as cursor:
            cursor.execute(sql, self._bounds | parameters)
            while rows := cursor.fetchmany(PAGE):
                yield rows


@contextmanager
def open_snapshot(tenant_id: int, namespaces: frozenset[str] | None) -> Iterator[Snapshot]:
    """A connection of its own, so that events can be committed on the usual one while this one stands still."""
    database, tries = connections.create_connection(DEFAULT_DB_ALIAS), TRIES
    try:
        database.set_autocommit(False)  # `atomic` knows only the connections that have an alias
        with database.wrap_database_errors:
            snapshot = database.connection
            while not _begin(snapshot, tenant_id):
                snapshot.rollback()
                if (tries := tries - 1) == 0:
                    raise Unavailable
            yield Snapshot(snapshot, tenant_id, namespaces)
    finally:
        database.close()


def _begin(snapshot: psycopg.Connection[Any], tenant_id: int) -> bool:
    """On Citus, the tree and the memories are on two servers. False if a node came or went between their snapshots."""
    snapshot.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    snapshot.execute("SELECT enter_tenant(%s::bigint, NULL)", [tenant_id])
    nodes = "SELECT count(*), max(id) FROM {} WHERE tenant_id = %s"
    tables = ("orgtree_node", "orgtree_node_anchor")
    return len({snapshot.execute(nodes.format(table), [tenant_id]).fetchone() for table in tables}) == 1


def _within(address: str) -> str:
    return f"(%(within)s::text[] IS NULL OR {address} = ANY(%(within)s::text[]))"


_NODE, _PARENT = "n.kind || ':' || n.slug", "p.kind || ':' || p.slug"
_STRUCTURE = {
    # The top of a subtree hangs from the organization, so that the file can be imported by itself.
    "node": f"""
        SELECT {_NODE} AS address, CASE WHEN {_within(_PARENT)} THEN {_PARENT}
            ELSE (SELECT 'org:' || slug FROM orgtree_tenant WHERE id = %(tenant)s) END AS parent, n.name, n.archived
        FROM orgtree_node n JOIN orgtree_node p ON p.tenant_id = %(tenant)s AND p.id = n.parent_id
        WHERE n.tenant_id = %(tenant)s AND {_within(_NODE)} ORDER BY n.lft
    """,
    "grant": f"""
        SELECT g.namespace, {_NODE} AS node, g.access
        FROM orgtree_grant g JOIN orgtree_node n ON n.tenant_id = %(tenant)s AND n.id = g.node_id
        WHERE g.tenant_id = %(tenant)s AND {_within(_NODE)} AND {_within("g.namespace")} ORDER BY g.id
    """,
    "namespace": f"""
        SELECT address, CASE WHEN expires_at <= now() THEN '{{}}' ELSE metadata END AS metadata, expires_at, review
        FROM memory_plugin.namespace WHERE tenant_id = %(tenant)s AND {_within("address")} ORDER BY address COLLATE "C"
    """,
}
_NODE_WITH_ID = "SELECT FROM orgtree_node_anchor WHERE tenant_id = %(tenant)s AND id ="
# Each memory looks up its own shelf, so the cost stays linear in a tenant too new to have statistics.
_MEMORIES = f"""
    SELECT m.uuid AS id, n.address AS namespace, s."user", s.project, m.session, m.task, m.content, m.tags, m.metadata,
        m.created_at, m.occurred_at, m.expires_at, m.first_version, m.supersedes, m.current,
        json_build_object('kind', m.author_kind, 'id', m.author_id, 'name', m.author_name, 'home', m.author_home,
            'home_deleted', NOT EXISTS ({_NODE_WITH_ID} m.author_node_id)) AS author,
        m.pinned, m.given_key AS key, m.locked, m.retraction,
        NOT EXISTS ({_NODE_WITH_ID} (m.retraction->>'node_id')::bigint) AS retractor_home_deleted
    FROM memory_plugin.memory m,
        {PLACE_OF_MEMORY}
    WHERE m.tenant_id = %(tenant)s AND {WHOLE_TENANT} AND {_within("n.address")} {{of_user}}
      AND {UNEXPIRED}
    ORDER BY m.id
"""
