"""A caller's rights are read when its request begins. This keeps a write from committing once they have ended.

Every change of rights raises the tenant's `rights_version` under an exclusive lock. A write takes that lock shared,
and compares the version with its caller's. Only if they differ is the caller built again, to see whether the change
concerns this write. Both take the lock just before COMMIT, so a revocation does not wait for a long batch.

The version is in the tenant's row, which a change holds for its whole turn. So revoking a token raises no version and
takes no turn. It takes only the exclusive lock, and under the shared one a write also looks at its own token.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from django.db import connection, transaction
from django.dispatch import Signal

from orgtree.callers import SYSTEM, Actor, Caller
from orgtree.errors import Forbidden
from orgtree.models import Role, Tenant
from orgtree.storage.acting import close_gate, hold_version, outwait_change
from orgtree.storage.shards import is_distributed

# Events that store nothing but themselves. Any other is a write's, so a new action is guarded until it is listed here.
READS = frozenset(
    {"briefing", "browse", "context", "history", "insights", "links", "read", "recall", "similar", "values"}
    | {"access.explain", "key.list", "project.list", "proposal.list", "user.list", "erase.dry_run"}
    | {"export", "export.read", "audit.export", "audit.verify"}
    | {"import", "import.dry_run"}  # the report at the end; each batch had an event of its own
)

# Sent before a write commits, if any rights have changed since its request began, with `caller`, that caller `now`, and
# the event's `action` and `namespaces`. A receiver denies a write that is no longer allowed, and takes no lock.
rechecking = Signal()


@dataclass
class _Transaction:
    writes: list[tuple[Caller, str, list[str]]] = field(default_factory=list)
    changes_rights: bool = False
    revoked: set[str] = field(default_factory=set)  # tokens' ids
    rebuilt: dict[tuple[Actor, int], Caller] = field(default_factory=dict)  # by the version that they are of


_open: ContextVar[_Transaction | None] = ContextVar("rights", default=None)


def before_writing(tenant_id: int) -> None:
    """Use it just before the transaction. On Citus, a change shows on the coordinator a moment before it does on the
    worker, where a namespace's review is. A caller from that moment has the new version, and would pass the gate."""
    if not connection.in_atomic_block and is_distributed():
        outwait_change(tenant_id)


@contextmanager
def guarded(tenant_id: int) -> Iterator[None]:
    """Use it directly inside the transaction. Of nested ones, the outermost checks for all."""
    if _open.get():
        yield
        return
    _open.set(this := _Transaction())
    try:
        yield
        if not transaction.get_rollback():
            _pass_gate(tenant_id, this)
    finally:
        _open.set(None)


def _pass_gate(tenant_id: int, this: _Transaction) -> None:
    if this.revoked and not this.changes_rights:
        close_gate(tenant_id)
    writes = [write for write in this.writes if write[0].actor.id not in this.revoked]  # a token may revoke itself
    if not (this.changes_rights or writes):
        return
    token_id = next((caller.actor.id for caller, *_ in writes if caller.actor.kind == "token"), None)
    version = hold_version(tenant_id, token_id, changed=this.changes_rights)
    for caller, action, namespaces in writes:
        if now := recheck(caller, version):
            rechecking.send(Caller, caller=caller, now=now, action=action, namespaces=namespaces)


def note_action(caller: Caller, action: str, namespaces: Iterable[str]) -> None:
    """If it is a write, it commits only while the caller still has the right."""
    if action not in READS and caller.actor != SYSTEM and (this := _open.get()):
        this.writes.append((caller, action, list(namespaces)))


def note_change() -> None:
    """The transaction, which has taken the tenant's turn, may end or narrow somebody's rights."""
    if (this := _open.get()) is None:
        raise RuntimeError("Rights change only inside an action.")
    this.changes_rights = True


def note_revocation(token_id: str) -> None:
    if (this := _open.get()) is None:
        raise RuntimeError("Tokens are revoked only inside an action.")
    this.revoked.add(token_id)


def recheck(caller: Caller, version: int) -> Caller | None:
    """The caller as of this version, which must be held; None if it is the caller's own. It denies one that has ended.

    A transaction that changes rights asks before it does, and gets that answer again: a token may rotate itself.
    """
    if version == caller.rights_version:
        return None
    this = _open.get()
    rebuilt = this.rebuilt if this else {}
    if (now := rebuilt.get((caller.actor, version))) is None:
        now = rebuilt[caller.actor, version] = caller.rebuild() if caller.rebuild else _while_tenant_lasts(caller)
    if narrowed := _narrowed(caller, now):
        raise Forbidden(f"the caller's {narrowed} changed during the request")
    return now


def _while_tenant_lasts(caller: Caller) -> Caller:
    """A command has no credential that could end."""
    if not Tenant.objects.filter(pk=caller.tenant_id, deleted_at=None).exists():
        raise Forbidden("the tenant is deleted")
    return caller


def _narrowed(caller: Caller, now: Caller) -> str:
    """`caller` has its request's headers, and `now` has none."""
    changes = {
        "role": now.role != Role.CONTROL and (now.role, now.home_id) != (caller.role, caller.home_id),
        "read_only": now.read_only and not caller.read_only,
        "user": now.user not in ("", caller.user),
        "project": now.project not in ("", caller.project),
        "require_user": now.require_user and not (caller.require_user or caller.user),
    }
    return next((name for name, is_narrower in changes.items() if is_narrower), "")
