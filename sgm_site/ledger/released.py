"""Reading the entries that earlier releases wrote."""

from orgtree.acting.endings import Kind
from orgtree.models import Ending

_ENDED = ("token.revoked", "grant.withdrawn", "person.removed", "invitation.ended", "group.unmapped")
_CHANGED = ("token.rights", "token.pinned", "grant.access", "person.role", "group.role")
# They noted every change of rights. These took nothing away.
_WIDER = [
    *[("read_only", False), ("require_user", False), ("inherit", True), ("cross_scope", True)],
    *[("expires_at", None), ("pinned", False), ("access", "write"), ("role", "admin")],
]


def upgrade(ending: Ending) -> None:
    """Gives it today's form. One that ended nothing becomes an erasure of nothing."""
    kind, facts = ending.kind, ending.facts
    if kind in _ENDED:
        ending.kind = Kind.ACCESS_ENDED
    elif kind in _CHANGED and any(fact in _WIDER for fact in facts.items()):
        ending.kind, ending.facts = Kind.ERASED, {"ids": []}
    elif kind in (*_CHANGED, "person.user"):
        ending.kind, ending.facts = Kind.ACCESS_NARROWED, {"only_user": kind == "person.user"}
        ending.subject = ending.subject.partition("/")[0]
    elif kind in ("tenant.suspension", "node.archival"):
        ending.kind, ending.facts = Kind.STOPPED, {"stopped": any(facts.values())}
    elif kind in ("memories.erased", "proposals.ended", "misses.erased"):
        ending.kind = Kind.ERASED
    elif kind == "retractions.undone":
        ending.kind, ending.subject, ending.facts = Kind.RETRACTION, str(ending.id), facts | {"undone": True}
    elif kind == "upload.discarded":
        ending.kind = Kind.UPLOADS_ERASED
