"""Queries that found nothing: keeping their text, if the tenant wants that, and grouping it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.utils import timezone

from memories import policy
from memories.embedding import serving
from memories.places import Place, Region
from memories.redaction.redactor import redact
from memories.storage import misses
from memories.storage.misses import Missed
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Caller, system_caller
from orgtree.models.tenant_settings import TenantSettings

KEPT_FOR = timedelta(days=30)
CHARACTERS = 500
GROUPED = 500  # the newest
ALIKE = 0.7  # a calibrated cosine
EMBED_BATCH = 32


class Question(NamedTuple):
    """Misses that ask the same, and that one memory can answer."""

    asked: list[Missed]  # newest first

    @property
    def id(self) -> UUID:
        return self.asked[-1].id

    @property
    def wordings(self) -> list[str]:
        return list(dict.fromkeys(miss.query for miss in self.asked))

    @property
    def namespaces(self) -> list[str]:
        return sorted({miss.home for miss in self.asked})

    @property
    def place(self) -> Place:
        """Only the namespace can differ among the askers, and only if the question `is_general`."""
        return self.asked[0].place

    @property
    def inherits(self) -> bool:
        return all(miss.inherits for miss in self.asked)

    @property
    def is_general(self) -> bool:
        return _is_general(self.asked[0])

    @property
    def last_at(self) -> datetime:
        return self.asked[0].at


def _is_general(miss: Missed) -> bool:
    """It is for no user, project, session or task, and an answer anywhere above its workspace would be found."""
    return miss.inherits and miss.place == Place(miss.home)


def keep(caller: Caller, reach: policy.Reach, query: str) -> None:
    """A step of a recall. Secrets are replaced whatever the tenant's setting for memories."""
    if caller.settings.keep_missed_queries:
        text = redact(query).text[:CHARACTERS]
        place, at_home = reach.place, reach.place._replace(namespace=caller.home)
        if place.namespace == caller.root and reach.covers(at_home, pinned=False):  # a sweep needs no GLOBAL answer
            place = at_home
        inherits = place == at_home and reach.covers(Place(caller.root), pinned=False)
        misses.add(caller, place, inherits, text, timezone.now())


def questions(caller: Caller, region: Region) -> list[Question]:
    """A step of an action that has checked the caller. The most asked come first."""
    if not caller.settings.keep_missed_queries:
        return []
    found = misses.unanswered(caller.tenant_id, region, timezone.now() - KEPT_FOR, GROUPED)
    by_place: dict[Place | None, list[Missed]] = defaultdict(list)
    for miss in reversed(found):
        if policy.may_read(caller, miss.place):
            by_place[None if _is_general(miss) else miss.place].append(miss)
    groups = [group for at_place in by_place.values() for group in _grouped(at_place)]
    return sorted((Question(group[::-1]) for group in groups), key=lambda it: (len(it.asked), it.last_at), reverse=True)


def _grouped(oldest_first: Sequence[Missed]) -> list[list[Missed]]:
    """Each joins the group of the same words, or else the one whose first query is nearest, if that is near enough."""
    by_words: dict[str, list[Missed]] = {}
    groups: list[list[Missed]] = []
    leaders: dict[float | None, list[int]] = {}  # by model, each of which has its own `alike`
    for miss in oldest_first:
        words = " ".join(miss.query.casefold().split())
        group = by_words.get(words) or _nearest(miss, [groups[at] for at in leaders.get(miss.alike, ())])
        if group is None:
            leaders.setdefault(miss.alike, []).append(len(groups))
            groups.append(group := [])
        by_words.setdefault(words, group).append(miss)
    return groups


def _nearest(miss: Missed, groups: list[list[Missed]]) -> list[Missed] | None:
    if miss.vector is None or miss.alike is None or not groups:
        return None
    cosines = np.array([group[0].vector for group in groups]) @ miss.vector
    return groups[cosines.argmax()] if cosines.max() >= miss.alike else None


def tend(tenant_id: int) -> bool:
    """Erases what is too old, and embeds a batch. Says whether there was any to embed."""
    with tenant_transaction(tenant_id):
        # With the setting off, this takes what recalls that were under way kept after it changed.
        kept_for = KEPT_FOR if system_caller(tenant_id).settings.keep_missed_queries else timedelta()
        misses.erase_old(tenant_id, timezone.now() - kept_for)
        waiting = misses.without_vectors(tenant_id, EMBED_BATCH)
    if not waiting or not (encoder := serving.encoder(serving.active_model().name)):
        return False
    # As notes, since the calibration for two texts of one kind is theirs.
    embedded = encoder.encode_memories([query.lower() for query in waiting.values()])
    for miss_id, chunks in zip(waiting, embedded, strict=True):
        with tenant_transaction(tenant_id):
            misses.set_vector(tenant_id, miss_id, chunks[0].vector, encoder.calibration.raw_of_note(ALIKE))
    return True


def erase_if_unwanted(caller: Caller, settings: TenantSettings, **kwargs: Any) -> None:
    """Receives `settings_changed`."""
    if not settings.keep_missed_queries:
        misses.erase_in(caller.tenant_id, Region(None, None))
