"""The look-up that begins every request: one round trip, where the ORM takes three."""

from datetime import datetime
from functools import cache
from typing import NamedTuple
from uuid import UUID

from orgtree.storage.planning import row_by_id
from orgtree.storage.sql import fetch


class TokenRow(NamedTuple):
    tenant_id: int
    organization: str
    id: UUID
    name: str
    role: str
    home_id: int
    last_used_at: datetime | None
    lineage: list[str]
    grants: list[tuple[str, str]]  # namespace and access, with "write" after "read"
    subtree: list[str] | None  # of a lead
    stopped_because: str | None
    user: str
    project: str
    require_user: bool
    inherit: bool
    cross_scope: bool
    read_only: bool
    person: str | None  # the name of whoever connected a client with it
    shares: bool
    memory_retention_days: int | None
    event_retention_days: int | None
    redact_secrets: bool
    max_memories: int | None
    max_pending: int | None
    keep_missed_queries: bool
    time_zone: str
    rights_version: int


# One statement, so the token, the tree and the grants are seen at one instant. It follows parent links, which take
# as many steps as the tree is deep; a range over `lft` would read half of a wide tree.
_TOKEN = f"""
    WITH RECURSIVE token AS (
        SELECT * FROM orgtree_token WHERE {{which}}
    ), lineage AS (
        SELECT n.* FROM orgtree_node n JOIN token t ON n.tenant_id = t.tenant_id AND n.id = t.home_id
        UNION ALL
        SELECT n.* FROM lineage l, {row_by_id("orgtree_node", "l.tenant_id", "l.parent_id")} n
    )
    SELECT t.tenant_id, tenant.slug, t.id, t.name, t.role, t.home_id, t.last_used_at,
        ARRAY(SELECT kind || ':' || slug FROM lineage ORDER BY level),
        ARRAY(SELECT ARRAY[g.namespace, g.access] FROM orgtree_grant g
              WHERE g.tenant_id = t.tenant_id AND g.node_id = ANY(ARRAY(SELECT id FROM lineage)) ORDER BY g.access),
        CASE WHEN t.role = 'lead' THEN ARRAY(
            SELECT n.kind || ':' || n.slug FROM lineage home JOIN orgtree_node n
                ON n.tenant_id = t.tenant_id AND n.lft BETWEEN home.lft AND home.rght
            WHERE home.id = t.home_id) END,
        CASE WHEN tenant.suspended THEN 'the tenant is suspended'
             WHEN t.revoked_at IS NOT NULL THEN 'the token is revoked'
             WHEN t.expires_at <= now() THEN 'the token has expired'
             WHEN t.person_id IS NOT NULL AND NOT EXISTS (SELECT FROM auth_user WHERE id = t.person_id AND is_active)
                 THEN 'the account that connected the client has ended'
             WHEN EXISTS (SELECT FROM lineage WHERE archived)
                 THEN 'the token''s home, or a team above, is archived' END,
        t."user", t.project, t.require_user, t.inherit, t.cross_scope, t.read_only,
        (SELECT username FROM auth_user WHERE id = t.person_id), t.shares,
        tenant.memory_retention_days, tenant.event_retention_days, tenant.redact_secrets,
        tenant.max_memories, tenant.max_pending, tenant.keep_missed_queries, tenant.time_zone, tenant.rights_version
    FROM token t JOIN orgtree_tenant tenant ON tenant.id = t.tenant_id
"""
_BY_ID = _TOKEN.format(which="tenant_id = %(tenant)s AND id = %(key)s")


def token_by_digest(digests: list[str]) -> TokenRow | None:
    """By any of one secret's digests, of which there is one for each key."""
    named = {f"key{number}": digest for number, digest in enumerate(digests)}
    return next(map(TokenRow._make, fetch(_by_digest(len(digests)), **named)), None)


@cache
def _by_digest(count: int) -> str:
    """Not an array, whose length a prepared plan would have to guess."""
    keys = ", ".join(f"%(key{number})s" for number in range(count))
    return _TOKEN.format(which=f"digest IN ({keys}) OR (old_digest IN ({keys}) AND old_secret_expires_at > now())")


def token_by_id(tenant_id: int, token_id: UUID) -> TokenRow | None:
    return next(map(TokenRow._make, fetch(_BY_ID, tenant=tenant_id, key=token_id)), None)
