"""Writing the audit trail. Events hold no memory or query text, and a user's name only as a keyed digest."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from orgtree.acting import rights
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Caller
from orgtree.digests import keyed_digest
from orgtree.errors import Denial, Refusal
from orgtree.ids import new_id
from orgtree.models import Event
from orgtree.storage.acting import insert_event

# Sent with `action`, once a denial's event is stored.
denial_recorded = Signal()


@contextmanager
def acting(caller: Caller, action: str, about: Iterable[UUID] = (), *, only_reads: bool = False) -> Iterator[None]:
    """One action's transaction, inside the caller's tenant. A denial is recorded after the rollback, and names the
    memories that the action is `about`. A write is denied at the end if the caller's right has ended meanwhile."""
    home_id = caller.home_id if caller.is_agent or caller.is_lead else None
    if not only_reads and action not in rights.READS:
        rights.before_writing(caller.tenant_id)
    try:
        with tenant_transaction(caller.tenant_id, home_id), rights.guarded(caller.tenant_id):
            yield
    except Refusal as denial:
        if denial.reason:
            # When actions nest, the outer rollback takes the inner record with it, so exactly one stays.
            denial.action = denial.action or action
            denial.subject["memory_ids"] = [*denial.subject.get("memory_ids", ()), *about]
            record_denial(caller, denial.action, denial)
        raise


def record_denial(caller: Caller, action: str, denial: Refusal) -> None:
    with tenant_transaction(caller.tenant_id):
        record(caller, action, denied_because=denial.reason, **denial.subject)
        transaction.on_commit(lambda: denial_recorded.send(Denial, action=action))


def record(
    caller: Caller,
    action: str,
    *,
    namespaces: Iterable[str] = (),
    users: Iterable[str] = (),
    memory_ids: Iterable[UUID] = (),
    lasting: bool = False,
    denied_because: str = "",
    **detail: Any,
) -> UUID:
    """Adds an event to the open transaction, and returns its id."""
    namespaces = list(dict.fromkeys(namespaces))
    if not denied_because:
        rights.note_action(caller, action, namespaces)
    at = timezone.now()
    event_id = new_id(at)
    insert_event(
        tenant_id=caller.tenant_id,
        id=event_id,
        at=at,
        actor_kind=caller.actor.kind,
        actor_id=caller.actor.id,
        actor_name=caller.actor.name,
        action=action,
        outcome=Event.Outcome.DENIED if denied_because else Event.Outcome.ALLOWED,
        reason=denied_because,
        namespaces=namespaces,
        user_digests=[user_digest(caller.tenant_id, user) for user in dict.fromkeys([caller.user, *users]) if user],
        memory_ids=list(dict.fromkeys(map(str, memory_ids))),
        detail={"home": caller.home} | detail,
        lasting=lasting,
    )
    return event_id


def record_change(
    caller: Caller,
    action: str,
    namespace: str,
    before: dict[str, Any] | None,
    after: dict[str, Any] | None,
    **detail: Any,
) -> None:
    """Changes of access are kept for good, so that "who could see this in March?" has an answer."""
    if before is not None:  # what is new takes no right away
        rights.note_change()
    record(caller, action, namespaces=[namespace], lasting=True, before=before, after=after, **detail)


def user_digest(tenant_id: int, user: str) -> str:
    return keyed_digest("user", f"{tenant_id}:{user}".encode())[:32]
