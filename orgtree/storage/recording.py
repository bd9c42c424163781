"""The write that ends every request. It is SQL because the ORM's insert is slower."""

import json
from datetime import datetime
from typing import Any
from uuid import UUID

from django.core.serializers.json import DjangoJSONEncoder

from orgtree.storage.rights import HELD_VERSION
from orgtree.storage.sql import execute, fetch


def insert_event(
    tenant_id: int,
    event_id: UUID,
    at: datetime,
    *,
    actor: tuple[str, str, str],
    action: str,
    denied_because: str,
    namespaces: list[str],
    user_digests: list[str],
    memory_ids: list[UUID],
    detail: dict[str, Any],
    lasting: bool,
    hold_rights: bool = False,
) -> int | None:
    """With `hold_rights`, it returns the `HELD_VERSION`."""
    actor_kind, actor_id, actor_name = actor
    sql = """
        INSERT INTO orgtree_event (tenant_id, id, at, actor_kind, actor_id, actor_name, action, outcome, reason,
                                   namespaces, user_digests, memory_ids, detail, lasting)
        VALUES (%(tenant)s, %(id)s, %(at)s, %(actor_kind)s, %(actor_id)s, %(actor_name)s, %(action)s, %(outcome)s,
                %(reason)s, %(namespaces)s::text[], %(users)s::text[], %(memory_ids)s::uuid[], %(detail)s, %(lasting)s)
    """
    values = dict(  # noqa: C408 - they are keywords
        tenant=tenant_id,
        id=event_id,
        at=at,
        actor_kind=actor_kind,
        actor_id=actor_id,
        actor_name=actor_name,
        action=action,
        outcome="denied" if denied_because else "allowed",
        reason=denied_because,
        namespaces=namespaces,
        users=user_digests,
        memory_ids=memory_ids,
        detail=json.dumps(detail, cls=DjangoJSONEncoder),
        lasting=lasting,
    )
    if hold_rights:
        token = actor_id if actor_kind == "token" else None
        return fetch(f"{sql} RETURNING {HELD_VERSION}", token=token, **values)[0][0]
    execute(sql, **values)
    return None
