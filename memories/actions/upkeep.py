"""The worker's chores: linking a note to those that it seems to change or restate, and bringing terms up to date."""

import logging
from functools import cache
from itertools import groupby

from memories import policy
from memories.embedding import serving
from memories.embedding.calibration import Calibration
from memories.places import MARKDOWN_KEY, Place
from memories.search.judging import ALIKE, LEGIBLE, LIKELY, Earlier, Verdict, judge
from memories.search.terms import fold_tags, query_terms
from memories.search.wording import bare_words
from memories.storage import chores, links, records
from memories.storage.records import Record
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import system_caller
from orgtree.tree.lookup import Tree

logger = logging.getLogger(__name__)

LINK_BATCH = 16
TERMS_BATCH = 100
LEAST_FOR_A_TWIN = 0.65  # a calibrated cosine


def do_chores(tenant_id: int) -> bool:
    """A batch of each kind, each in one transaction, so that a killed worker loses nothing. Says if there was any."""
    return any([rebuild_terms(tenant_id), link_notes(tenant_id)])


def rebuild_terms(tenant_id: int) -> bool:
    with tenant_transaction(tenant_id):
        if not (queued := chores.awaiting_terms(tenant_id, TERMS_BATCH)):
            return False
        if unfinished := chores.lacking_terms(tenant_id, queued):
            return chores.complete_terms(tenant_id, unfinished)
        chores.rebuild_terms(tenant_id, queued)
        return True


def link_notes(tenant_id: int) -> bool:
    model = serving.active_model()
    if not (encoder := serving.encoder(model.name)):
        return False
    with tenant_transaction(tenant_id):
        if not (ids := chores.take_unlinked(tenant_id, model.pk, LINK_BATCH)):
            return False
        tree = Tree(system_caller(tenant_id))
        alike, least = map(encoder.calibration.raw_of_note, (ALIKE, LEAST_FOR_A_TWIN))

        @cache
        def shelves_to_compare(place: Place, author_home: str) -> list[int]:
            return links.shelves_in(tenant_id, policy.region_to_link(tree, place, author_home), [place.project, ""])

        @cache
        def shelves_beside(place: Place) -> list[int]:
            region = policy.region_of_twins(tree, place)
            return links.shelves_in(tenant_id, region, [place.project]) if region.namespaces else []

        vectors = links.first_vectors(tenant_id, model.pk, ids)
        for note in records.by_id(tenant_id, ids).values():
            shelf, terms = Place(*note.place[:3]), query_terms(note.content)
            compared, beside = shelves_to_compare(shelf, note.author.home), shelves_beside(shelf)
            nearby = links.nearest_earlier(tenant_id, model.pk, note.id, terms, compared, alike)
            twins = links.twins(tenant_id, model.pk, note.id, terms, beside, least) if beside else []
            is_legible = note.id in vectors and encoder.calibration.legibility(vectors[note.id]) >= LEGIBLE
            calibration = encoder.calibration if is_legible else None
            try:
                # Two workspaces may each have their own value for something, so only copies count between them.
                copies = _verdicts(note, twins, calibration).items()
                verdicts = {key: it for key, it in copies if it.relation == "restates"}
                verdicts |= _verdicts(note, nearby, calibration)
            except Exception:  # trying again would fail again, and hold up the tenant's other notes
                logger.exception("A note could not be compared with others, and stays unlinked")
            else:
                links.store(tenant_id, note.id, verdicts)
        return True


def _verdicts(note: Record, nearby: list[links.Nearby], calibration: Calibration | None) -> dict[int, Verdict]:
    """Shelf by shelf, so that a link owes nothing to a memory that someone who reads both its ends cannot read.

    With no `calibration`, by words alone."""
    verdicts: dict[int, Verdict] = {}
    for _, group in groupby(sorted(nearby), key=lambda other: other.shelf_id):
        others = list(group)
        cosines = [calibration.of_note(other.cosine) if calibration else None for other in others]
        earlier = [
            Earlier(other.content, cosine, other.occurred_at > note.occurred_at)
            for other, cosine in zip(others, cosines, strict=True)
        ]
        for other, verdict in zip(others, judge(note.content, earlier), strict=True):
            if verdict and (allowed := _allowed(note, other, verdict)):
                verdicts[other.id] = allowed
    return verdicts


def _allowed(note: Record, other: links.Nearby, verdict: Verdict) -> Verdict | None:
    if _source(note.key) and _source(note.key) == _source(other.key):  # its author meant all of it to hold at once
        return verdict if bare_words(note.content) == bare_words(other.content) else None
    tags_differ = note.tags and other.tags and set(fold_tags(note.tags)).isdisjoint(fold_tags(other.tags))
    if verdict.relation == "changes" and tags_differ:  # one may be of staging, and one of production
        return verdict._replace(confidence=min(verdict.confidence, LIKELY))
    return verdict


def _source(key: str | None) -> str:
    """Of a section of imported Markdown, whose key begins with its source's name."""
    return key.partition("/")[0] if key and key.startswith(MARKDOWN_KEY) else ""
