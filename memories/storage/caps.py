"""The caps that an operator may put on a tenant. A refusal gives no counts, which would tell of others' memories."""

import logging

from orgtree.callers import Caller
from orgtree.errors import Conflict, RateLimited, Refusal
from orgtree.models.tenant_settings import AT_CAP
from orgtree.storage.locks import lock_until_commit
from orgtree.storage.sql import fetch

logger = logging.getLogger(__name__)

RETRY_SECONDS = 5


def require_room(caller: Caller, versions: int, pending: int | None = None) -> None:
    """Call it just before storing new versions, with their shelves locked. `pending` of them will wait to be
    embedded: all, by default. It makes no query for a tenant without caps."""
    max_memories, max_pending = caller.settings.max_memories, caller.settings.max_pending
    pending = versions if pending is None else pending
    if not versions or (max_memories is None and max_pending is None):
        return
    # Commits to different shelves take turns too, or each could take the last free spot.
    lock_until_commit(f"caps {caller.tenant_id}")
    if max_memories is not None and fetch(_STORED, tenant=caller.tenant_id)[0][0] + versions > max_memories:
        problem = "This would pass the tenant's cap on stored memories. Erase some, or ask an operator for more."
        raise _at_cap(caller, Conflict(problem), "stored memories")
    if max_pending is not None and pending:
        [(waiting,)] = fetch(_PENDING, tenant=caller.tenant_id, cap=max_pending)
        if waiting + pending > max_pending:
            problem = "this would pass the tenant's cap on memories that wait to be embedded"
            refusal = RateLimited(problem + (", so send fewer at once" if pending > 1 else ""), RETRY_SECONDS)
            raise _at_cap(caller, refusal, "memories that wait to be embedded")


def _at_cap(caller: Caller, refusal: Refusal, counted: str) -> Refusal:
    # An import feels for the cap many times, and reports it once by itself.
    if caller.actor.kind == "command" or caller.is_import:
        return refusal
    logger.warning("Tenant %d is at its cap on %s", caller.tenant_id, counted)
    return refusal.recorded_as(f"{AT_CAP} {counted}")


# Shelves count their current versions. Replaced ones take space too.
_STORED = """
    SELECT (SELECT coalesce(sum(s.memory_count), 0)
            FROM memory_plugin.namespace n JOIN memory_plugin.shelf s ON s.namespace_id = n.id
            WHERE n.tenant_id = %(tenant)s AND s.tenant_id = %(tenant)s)
        + (SELECT count(*) FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND NOT current)
"""
# For the model in use alone: a switch of models queues every memory again, and must not stop commits.
_PENDING = """
    SELECT count(*) FROM (
        SELECT FROM memories_pendingembedding
        WHERE tenant_id = %(tenant)s AND model_id = (SELECT id FROM memories_embeddingmodel WHERE state = 'active')
        LIMIT %(cap)s
    ) waiting
"""
