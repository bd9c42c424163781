"""Says how well a memory matches, in terms that hold from one query to the next."""

import math
from dataclasses import dataclass
from typing import Literal

Match = Literal["strong", "weak", "none"]

WEAK, STRONG = 0.3, 0.6  # the least relevance of each match

# The fused scores at which a match begins. Within these bounds it must stand out from the crowd: a question that many
# memories resemble and none answers has a high best score too.
WEAK_SCORES = (0.28, 0.38)
STRONG_SCORES = (0.42, 0.85)
ABOVE_THE_CROWD = 0.05
TIMES_THE_CROWD = 2.2
UNKNOWN_CODE_COST = 0.3
# The nearest of many unrelated memories is nearer than the nearest of a few, so among a few a weak match needs less.
MANY_MEMORIES, RELIEF_FOR_ONE = 30, 0.11


@dataclass(frozen=True)
class Scale:
    """From one query's fused scores to relevance. It keeps their order."""

    weak_score: float
    strong_score: float

    @classmethod
    def of(cls, crowd: float, has_unknown_code: bool, compared: int) -> "Scale":
        """A query about ERR_43 is not answered by the note on ERR_42, however alike they read.

        `compared` is the number of memories that have a cosine."""
        strong = _within(STRONG_SCORES, TIMES_THE_CROWD * crowd) + UNKNOWN_CODE_COST * has_unknown_code
        relief = RELIEF_FOR_ONE * max(1 - math.log(compared or MANY_MEMORIES, MANY_MEMORIES), 0)
        return cls(_within(WEAK_SCORES, crowd + ABOVE_THE_CROWD) - relief, strong)

    def relevance(self, score: float) -> float:
        way = (score - self.weak_score) / (self.strong_score - self.weak_score)
        return 1 / (1 + math.exp(-_logit(WEAK) - way * (_logit(STRONG) - _logit(WEAK))))


def match_of(relevance: float) -> Match:
    return "strong" if relevance >= STRONG else "weak" if relevance >= WEAK else "none"


def _within(bounds: tuple[float, float], score: float) -> float:
    return min(max(score, bounds[0]), bounds[1])


def _logit(share: float) -> float:
    return math.log(share / (1 - share))
