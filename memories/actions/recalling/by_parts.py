"""Finds the memories that bear on a prompt."""

from datetime import UTC

from memories.actions.recalling.finding import find
from memories.actions.recalling.loading import Hit, Page, load_page
from memories.embedding.serving import QueryVector
from memories.search.ranking import rank
from memories.search.relevance import STRONG
from memories.search.terms import query_terms
from memories.storage.evidence import count_pending
from memories.storage.selection import Selection


def bearing_on(selection: Selection, prompt: str) -> list[Hit]:
    if len(query_terms(prompt := prompt[-2000:])) < 3:
        return []
    evidence = find(selection, count_pending(selection), QueryVector(prompt), UTC, mend=False)
    return load_page(selection, evidence, rank(evidence), Page(limit=3, min_relevance=STRONG, fold=True))
