"""Facts that the real model links, and ways to look at a report."""

from uuid import UUID

from memories import policy
from orgtree.acting import audit
from tests.cast import embed_all

OLD, NEW = "Idempotency keys are kept for 24 hours.", "Idempotency keys are kept for 72 hours."
FACT = "The brand guide is in the design team's shared drive."


def insights(api, **parameters):
    return api.ok("GET", "/insights?" + "&".join(f"{name}={value}" for name, value in parameters.items()))


def conflicts(api, **parameters):
    return [(it["older"]["content"], it["newer"]["content"]) for it in insights(api, **parameters)["conflicts"]]


def ids(*memories):
    return [UUID(memory["id"]) for memory in memories]


def conflict(old_author, new_author, old_scope=None, new_scope=None):
    old = old_author.commit(OLD, occurred_at="2025-03-10", scope=old_scope)
    new = new_author.commit(NEW, occurred_at="2025-06-10", scope=new_scope)
    embed_all()
    return ids(old, new)


def copies(*authors, **fields):
    made = [author.commit(FACT, **fields) for author in authors]
    embed_all()
    return ids(*made)


def give(caller, *memories, project="shop", **detail):
    """The event of a request for context, whatever the ranking would have picked."""
    with audit.acting(caller, "context"):
        named = {"namespaces": [caller.home], "memory_ids": [memory["id"] for memory in memories]}
        audit.record(caller, "context", **named, team=policy.parent_team(caller), project=project, **detail)
