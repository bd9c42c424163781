"""Says how well a memory matches, in terms that hold from one query to the next."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from memories.search.fusion import USUAL_LENGTH, Crowd, KeywordMatches

Match = Literal["strong", "weak", "none"]

WEAK, STRONG = 0.3, 0.6  # the least relevance of each match

# A weak match begins at the score that the best of some unrelated memories seldom reaches: for one, and for many.
WEAK_ALONE, WEAK_SCORE, MANY_MEMORIES = 0.13, 0.265, 50
# That is for memories of the usual length. Terse ones score less even when they answer. Long ones match by accident
# more easily, unless they are in another language than the query. Both are for each factor of e.
SHORTEST, LONGEST = 5, 80
TERSE_RELIEF, LENGTH_COST = 0.045, 0.12
# A strong match must stand out from the crowd: a question that many memories resemble has a high best score too.
STRONG_SCORES = (0.42, 0.9)
TIMES_THE_CROWD, ABOVE_THAT = 1.6, 0.13
ABOVE_WEAK = 0.12
UNKNOWN_CODE_COST = 0.4  # a query about ERR_43 is not answered by the note on ERR_42, however alike they read


@dataclass(frozen=True)
class Scale:
    """From one query's fused scores to relevance. It keeps their order."""

    weak_score: float
    strong_score: float

    @classmethod
    def of(cls, crowd: Crowd, keywords: KeywordMatches) -> "Scale":
        longer = math.log(np.clip(crowd.length, SHORTEST, LONGEST) / USUAL_LENGTH)
        among_many = WEAK_SCORE + longer * (LENGTH_COST * keywords.familiarity if longer > 0 else TERSE_RELIEF)
        many = min(math.log(crowd.compared or MANY_MEMORIES, MANY_MEMORIES), 1)
        weak = WEAK_ALONE + many * (among_many - WEAK_ALONE)
        strong = max(float(np.clip(TIMES_THE_CROWD * crowd.nearness + ABOVE_THAT, *STRONG_SCORES)), weak + ABOVE_WEAK)
        return cls(weak, strong + UNKNOWN_CODE_COST * keywords.has_unknown_code)

    def relevance(self, score: float) -> float:
        way = (score - self.weak_score) / (self.strong_score - self.weak_score)
        return 1 / (1 + math.exp(-_logit(WEAK) - way * (_logit(STRONG) - _logit(WEAK))))


def match_of(relevance: float) -> Match:
    return "strong" if relevance >= STRONG else "weak" if relevance >= WEAK else "none"


def _logit(share: float) -> float:
    return math.log(share / (1 - share))
