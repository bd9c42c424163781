from uuid import UUID

from memories.actions.recall import Question, Recalled, recall
from orgtree.acting.guards import inspecting
from orgtree.callers import Caller
from orgtree.tokens.authentication import caller_of_token, with_context


def recall_as(
    overseer: Caller, token_id: UUID, question: Question, user: str = "", project: str = "", sought: UUID | None = None
) -> Recalled:
    """What a token would get, with these context headers. The trail names the overseer, for a denial too."""
    with inspecting(overseer, "recall"):
        return recall(with_context(caller_of_token(overseer, token_id), user, project), question, overseer, sought)
