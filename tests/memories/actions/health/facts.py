"""Facts that the real model links, and ways to look at a report."""

from uuid import UUID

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
