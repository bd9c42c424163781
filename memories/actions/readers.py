"""Who can read a memory or a place: now, after a move, or at a past moment. The policy decides; no rule is here."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.steps import readable, record_about, require_current
from memories.places import NamedPlace, Place
from memories.storage.records import Record
from orgtree.acting import audit
from orgtree.acting.guards import inspecting
from orgtree.callers import Caller
from orgtree.errors import Invalid
from orgtree.models import Grant
from orgtree.people.roles import summarize_people
from orgtree.tokens.snapshot import AccessSnapshot, PersonSummary
from orgtree.trail.events import EventFilter, pages_of
from orgtree.trail.replay import Past
from orgtree.tree.grants import overseen_grants
from orgtree.tree.lookup import Tree

OUTSIDERS = "agents outside your team, by an admin's grant"


class Readers(NamedTuple):
    tokens: dict[str, list[Caller]] = {}  # by the reason why
    people: list[tuple[str, str]] = []  # names and roles
    note: str = ""  # why there are none
    is_known: bool = True


class Audience(NamedTuple):
    place: Place
    readers: dict[str, list[Caller]]  # live tokens, by the reason why


def who_could_read(caller: Caller, memory_id: UUID, at: datetime | None = None) -> Readers:
    if at and at > timezone.now():
        raise Invalid.field("at", "Give a time that has passed, or none for now.")
    with audit.acting(caller, "access.explain", about=[memory_id]):
        # The past is for auditors: a lead's subtree had another shape then.
        (caller.require_oversight if at else caller.require_overseer)()
        record = readable(caller, memory_id)
        record_about(caller, "access.explain", [record], as_of=at)
        return _then(caller, record, at) if at else readers_now(caller, record.place)


def readers_now(caller: Caller, place: Place) -> Readers:
    with inspecting(caller, "access.explain", leads=True):
        return _readers(caller, AccessSnapshot.now(caller), summarize_people(caller.tenant_id), place)


def audience_after_move(caller: Caller, memory_id: UUID, naming: NamedPlace) -> Audience:
    """It refuses a place that the move would refuse, and changes nothing."""
    with inspecting(caller, "move", leads=True):
        record = readable(caller, memory_id)
        place = policy.place_to_move(caller, Tree(caller), naming, record.place)
        require_current(record)
        return Audience(place, readers_now(caller, place).tokens)


def readers_at(caller: Caller, places: Iterable[Place]) -> dict[Place, set[str]]:
    """The names of the tokens and people that can read each."""
    with inspecting(caller, "access.explain", leads=True):
        snapshot = AccessSnapshot.now(caller)
        people = _as_callers(caller, snapshot, summarize_people(caller.tenant_id))
        named = [(token_name(token), token) for token in snapshot.live_tokens()]
        named += [(f"{person.name} ({person.role})", reader) for person, reader in people]
        return {
            place: {name for name, reader in named if policy.may_read(reader, place)}
            | set(outsiders(caller, place.namespace))
            for place in set(places)
        }


def outsiders(caller: Caller, namespace: str, **which: str) -> list[str]:
    """A lead is told that an admin's grant lets others into a namespace of its own, but not whom."""
    if not (caller.is_lead and caller.oversees(namespace)):
        return []
    grants = Grant.objects.filter(tenant=caller.tenant_id, namespace=namespace, **which)
    return [OUTSIDERS] * grants.exclude(id__in=overseen_grants(caller).values("id")).exists()


def token_name(token: Caller) -> str:
    return f"{token.actor.name} ({token.home})"


def _as_callers(
    caller: Caller, snapshot: AccessSnapshot, people: list[PersonSummary]
) -> list[tuple[PersonSummary, Caller]]:
    """A tenant's people are not for a lead to list."""
    return [(it, reader) for it in people if caller.sees_tenant and (reader := snapshot.person_as_caller(it))]


def _readers(caller: Caller, snapshot: AccessSnapshot, people: list[PersonSummary], place: Place) -> Readers:
    tokens = defaultdict(list)
    for token in snapshot.live_tokens():
        if policy.may_read(token, place):
            tokens[_why(snapshot, token, place)].append(token)
    reading = (person for person, reader in _as_callers(caller, snapshot, people) if policy.may_read(reader, place))
    return Readers(dict(sorted(tokens.items())), sorted((person.name, person.role) for person in reading))


def _why(snapshot: AccessSnapshot, token: Caller, place: Place) -> str:
    """Found by taking rights away until the policy says no."""
    if token.is_lead:
        return f"The lead of {token.home} reads its subtree"
    if not token.is_agent:
        return f"The {token.role} role reads the whole tenant"
    if token.cross_scope and not policy.may_read(replace(token, cross_scope=False), place):
        return "Has the cross-scope right"
    by_grant = f"A grant to {', '.join(snapshot.grantees(token.home_id, place.namespace))}"
    if token.grants and not policy.may_read(replace(token, cross_scope=False, grants={}), place):
        return by_grant
    if policy.only_inherits(token, place.namespace):
        return "Every agent inherits the organization's facts" if token.inherit else "Any agent may read it by its id"
    if token.home == place.namespace:
        return "At home in this workspace"
    if token.inherit:
        return f"At home below {place.namespace}"
    if place.namespace == token.root:  # which only a grant lets an agent name
        return f"{by_grant}, when it asks for it: it does not inherit"
    return f"At home below {place.namespace}, when it asks for it: it does not inherit"


def _then(caller: Caller, record: Record, at: datetime) -> Readers:
    past, place = Past(caller, at, record.place.user), record.place
    if not past.is_recorded:
        return Readers(note="The record does not reach back that far: it begins with the tenant.", is_known=False)
    if at < record.created_at:
        return Readers(note="The memory had not been committed yet.")
    if _was_imported_after(caller, record, at):
        note = "The record does not reach back that far: the memory was imported later, from another tenant's export."
        return Readers(note=note, is_known=False)
    if past.is_suspended:
        return Readers(note="The tenant was suspended.")
    if past.has_expired(place.namespace):
        return Readers(note="Its namespace had expired.")
    as_in_trail = place._replace(user=place.user and _user_then(caller, record, at))
    return _readers(caller, past.snapshot(), past.people(), as_in_trail)


def _user_then(caller: Caller, record: Record, at: datetime) -> str:
    """As a digest. The memory may since have followed its person to another name."""
    moves = (
        event for page in pages_of(caller, EventFilter(action="move", memory=record.uuid, since=at)) for event in page
    )
    newest_first = [event.detail["former_user"] for event in moves if "former_user" in event.detail]
    return newest_first[-1] if newest_first else audit.user_digest(caller.tenant_id, record.place.user)


def _was_imported_after(caller: Caller, record: Record, at: datetime) -> bool:
    """An imported memory keeps its first tenant's `created_at`."""
    wanted = EventFilter(action="restore", memory=record.uuid, since=at)
    return any("created" in event.detail for page in pages_of(caller, wanted) for event in page)
