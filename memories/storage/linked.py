"""The links of one memory, in both directions."""

from typing import NamedTuple

from memories.search.judging import Relation
from orgtree.database import fetch


class OtherEnd(NamedTuple):
    id: int
    is_newer: bool
    relation: Relation
    confidence: float


def other_ends(tenant_id: int, memory_id: int, min_confidence: float, limit: int) -> list[OtherEnd]:
    """Those that are current and have not expired, the surest first."""
    rows = fetch(_OTHER_ENDS, tenant=tenant_id, id=memory_id, least=min_confidence, limit=limit)
    return [OtherEnd(*row) for row in rows]


_OTHER_ENDS = """
    SELECT l.* FROM (
        SELECT newer_id, true, relation, confidence FROM memory_plugin.link
        WHERE tenant_id = %(tenant)s AND older_id = %(id)s
        UNION ALL
        SELECT older_id, false, relation, confidence FROM memory_plugin.link
        WHERE tenant_id = %(tenant)s AND newer_id = %(id)s
    ) l(key, is_newer, relation, confidence), LATERAL (
        SELECT FROM memory_plugin.memory
        WHERE tenant_id = %(tenant)s AND id = key AND current AND (expires_at IS NULL OR expires_at > now()) LIMIT 1
    ) m
    WHERE confidence >= %(least)s ORDER BY confidence DESC, key DESC LIMIT %(limit)s
"""
