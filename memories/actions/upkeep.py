"""The worker's chores: linking a note to those that it seems to change or restate, and rebuilding old terms."""

import logging
from functools import cache
from itertools import groupby

from memories import policy
from memories.embedding import serving
from memories.embedding.calibration import Calibration
from memories.places import Place
from memories.search.judging import Earlier, Verdict, judge
from memories.search.terms import query_terms
from memories.storage import chores, links, records, writing
from memories.storage.records import Record
from orgtree.core.callers import system_caller
from orgtree.core.tenancy import tenant_transaction
from orgtree.tree.lookup import Tree

logger = logging.getLogger(__name__)

LINK_BATCH = 16
TERMS_BATCH = 100
ALIKE = 0.85  # a calibrated cosine


def do_chores(tenant_id: int) -> bool:
    """A batch of each kind, each in one transaction, so that a killed worker loses nothing. Says if there was any."""
    return any([rebuild_terms(tenant_id), link_notes(tenant_id)])


def rebuild_terms(tenant_id: int) -> bool:
    with tenant_transaction(tenant_id):
        if ids := chores.take_stale_terms(tenant_id, TERMS_BATCH):
            writing.rebuild_terms(tenant_id, ids)
        return ids is not None


def link_notes(tenant_id: int) -> bool:
    model = serving.active_model()
    if not (encoder := serving.encoder(model.name)):
        return False
    with tenant_transaction(tenant_id):
        if not (ids := chores.take_unlinked(tenant_id, model.pk, LINK_BATCH)):
            return False
        tree, alike = Tree(system_caller(tenant_id)), encoder.calibration.raw_of_note(ALIKE)

        @cache
        def shelves_to_compare(place: Place, author_home: str) -> list[int]:
            return links.shelves_in(tenant_id, policy.region_to_link(tree, place, author_home), [place.project, ""])

        for note in records.by_id(tenant_id, ids).values():
            shelf_ids = shelves_to_compare(Place(*note.place[:3]), note.author.home)
            nearby = links.nearest_earlier(tenant_id, model.pk, note.id, query_terms(note.content), shelf_ids, alike)
            try:
                verdicts = _verdicts(note, nearby, encoder.calibration)
            except Exception:  # trying again would fail again, and hold up the tenant's other notes
                logger.exception("A note could not be compared with others, and stays unlinked")
            else:
                links.store(tenant_id, note.id, verdicts)
        return True


def _verdicts(note: Record, nearby: list[links.Nearby], calibration: Calibration) -> dict[int, Verdict]:
    """Shelf by shelf, so that a link owes nothing to a memory that someone who reads both its ends cannot read."""
    verdicts: dict[int, Verdict] = {}
    for _, group in groupby(sorted(nearby), key=lambda other: other.shelf_id):
        others = list(group)
        earlier = [
            Earlier(other.content, calibration.of_note(other.cosine), other.occurred_at > note.occurred_at)
            for other in others
        ]
        judged = judge(note.content, earlier)
        verdicts |= {other.id: verdict for other, verdict in zip(others, judged, strict=True) if verdict}
    return verdicts
