import numpy as np

from memories.embedding.reranker import Reranker
from memories.search import fusion
from memories.search.excerpts import best_excerpt
from memories.search.ranking import Evidence, Ranked
from memories.storage import records

PASSAGE_CHARACTERS = 1000


def rerank(tenant_id: int, reranker: Reranker, evidence: Evidence, ranked: Ranked) -> Ranked:
    """The reranker reads the part of each leading memory that matched."""
    leaders = records.by_id(tenant_id, ranked.ranking.best(fusion.RERANK_DEPTH)[0].tolist())
    passages = []
    for record in leaders.values():
        _, span = evidence.nearest_chunk(record.id)
        start, stop = span or best_excerpt(record.content, evidence.query, PASSAGE_CHARACTERS)
        passages.append(record.content[start:stop])
    logits = reranker.score(evidence.query, passages)
    mixed = fusion.mix_reranked(ranked.ranking, np.array(list(leaders)), logits, ranked.neighbours)
    return ranked._replace(ranking=mixed, steps=ranked.steps | {"reranker": mixed})
