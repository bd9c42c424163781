"""From a token and the context headers to a caller."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from orgtree.core import audit
from orgtree.core.addresses import MAX_NAME
from orgtree.core.callers import Actor, Caller
from orgtree.core.errors import Forbidden, Invalid, NotFound, Unauthenticated
from orgtree.core.keys import keyed_digest
from orgtree.core.models import Role, TenantSettings
from orgtree.storage.sql import fetch, fetch_first
from orgtree.tokens import rate_limit
from orgtree.tokens.models import Token

LAST_USE_PRECISION = timedelta(minutes=1)
_CREDENTIAL = re.compile(r"(?i:bearer|token) +(sgm_[A-Za-z0-9_-]{1,100}) *")

# One statement, so the token, the tree and the grants are seen at one instant. It follows parent links, which take
# as many steps as the tree is deep; a range over `lft` would read half of a wide tree.
_CALLER = """
    WITH RECURSIVE token AS (
        SELECT * FROM orgtree_token WHERE {key} = %(key)s
    ), lineage AS (
        SELECT n.* FROM orgtree_node n JOIN token t ON n.tenant_id = t.tenant_id AND n.id = t.home_id
        UNION ALL
        SELECT n.* FROM lineage l,
            LATERAL (SELECT * FROM orgtree_node WHERE tenant_id = l.tenant_id AND id = l.parent_id LIMIT 1) n
    )
    SELECT t.tenant_id, tenant.slug, t.id, t.name, t.role, t.home_id, t.last_used_at,
        ARRAY(SELECT kind || ':' || slug FROM lineage ORDER BY level),
        ARRAY(SELECT ARRAY[g.namespace, g.access] FROM orgtree_grant g
              WHERE g.tenant_id = t.tenant_id AND g.node_id = ANY(ARRAY(SELECT id FROM lineage)) ORDER BY g.access),
        CASE WHEN tenant.suspended THEN 'the tenant is suspended'
             WHEN t.revoked_at IS NOT NULL THEN 'the token is revoked'
             WHEN t.expires_at <= now() THEN 'the token has expired'
             WHEN EXISTS (SELECT FROM lineage WHERE archived) THEN 'the token''s home is archived' END,
        t."user", t.project, t.require_user, t.inherit, t.cross_scope,
        tenant.memory_retention_days, tenant.event_retention_days, tenant.redact_secrets,
        tenant.max_memories, tenant.max_pending
    FROM token t JOIN orgtree_tenant tenant ON tenant.id = t.tenant_id
"""
_BY_DIGEST = _CALLER.format(key="digest")
_BY_ID = _CALLER.format(key="tenant_id = %(tenant)s AND id")


def token_digest(secret: str) -> str:
    return keyed_digest("token", secret.encode())


def authenticate(authorization: str) -> Caller:
    """The one look-up that comes before any tenant is known."""
    credential = _CREDENTIAL.fullmatch(authorization)
    rows = fetch_first(_BY_DIGEST, key=token_digest(credential[1])) if credential else []
    if not rows:
        raise Unauthenticated
    caller, stopped_because, last_used_at = _read_token(rows[0])
    rate_limit.count_request(caller.actor.id)  # first, so that a dead token cannot flood the trail
    if stopped_because:
        audit.record_denial(caller, "authenticate", Forbidden(stopped_because))
        raise Unauthenticated
    now = timezone.now()
    if last_used_at is None or now - last_used_at > LAST_USE_PRECISION:
        Token.objects.filter(tenant=caller.tenant_id, id=caller.actor.id).update(last_used_at=now)
    return caller


def caller_of_token(overseer: Caller, token_id: UUID) -> Caller:
    """A token of the overseer's tenant, as it would call now. This does not count as a use of it."""
    overseer.require_oversight()
    rows = fetch(_BY_ID, tenant=overseer.tenant_id, key=token_id)
    if not rows:
        raise NotFound("no such token in this tenant", token=token_id)
    caller, stopped_because, _ = _read_token(rows[0])
    if stopped_because:
        raise Forbidden(stopped_because, token=token_id)
    return caller


def _read_token(row: tuple[Any, ...]) -> tuple[Caller, str | None, Any]:
    tenant_id, organization, token_id, name, role, home_id, last_used_at, lineage, grants, stopped_because = row[:10]
    user, project, require_user, inherit, cross_scope, *settings = row[10:]
    caller = Caller(
        tenant_id=tenant_id,
        organization=organization,
        actor=Actor("token", str(token_id), name),
        role=role,
        home_id=home_id,
        lineage=tuple(lineage),
        grants=dict(grants) if role == Role.AGENT else {},  # "write" sorts last, so it wins over "read"
        user=user,
        project=project,
        require_user=require_user,
        inherit=inherit,
        cross_scope=cross_scope,
        settings=TenantSettings(*settings),
    )
    return caller, stopped_because, last_used_at


def with_context_headers(caller: Caller, headers: Mapping[str, str]) -> Caller:
    return with_context(caller, _header(headers, "SGM-User"), _header(headers, "SGM-Project"))


def with_context(caller: Caller, user: str, project: str) -> Caller:
    for level, named, pin in (("user", user, caller.user), ("project", project, caller.project)):
        if named and pin and named != pin:
            denial = Forbidden(f"the token is pinned to another {level} than the header names")
            audit.record_denial(caller, "authenticate", denial)
            raise denial
    return replace(caller, user=user or caller.user, default_project=project)


def _header(headers: Mapping[str, str], name: str) -> str:
    if name not in headers:
        return ""
    try:
        value = headers[name].encode("latin-1").decode().strip(" \t")  # servers hand headers over as Latin-1
    except UnicodeError:
        raise Invalid.field(name, "Send this header as UTF-8.") from None
    if not value.strip() or len(value) > MAX_NAME or "\0" in value:
        raise Invalid.field(name, f"Give a name of 1 to {MAX_NAME} characters, or leave the header out.")
    return value
