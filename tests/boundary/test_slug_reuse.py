import pytest

from memories.actions.commit import commit
from memories.actions.drafts import Draft
from memories.actions.recall import Question, recall
from orgtree.errors import Forbidden


def test_a_request_that_waited_does_not_reach_a_new_workspace_with_its_slug(acme):
    waiting = acme.agent("seo").caller
    acme.control.ok("DELETE", "/nodes/workspace:seo")
    acme.control.ok("POST", "/nodes", {"kind": "workspace", "slug": "seo"})
    successor = acme.agent("seo")
    successor.commit("The successor's note")

    with pytest.raises(Forbidden):
        recall(waiting, Question())
    with pytest.raises(Forbidden):
        commit(waiting, [Draft("The predecessor's note")])

    assert successor.contents() == ["The successor's note"]
    assert [event.reason for event in acme.events(outcome="denied")] == ["the token's home was deleted"] * 2
