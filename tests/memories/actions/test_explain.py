import pytest

from tests.cast import embed_all, faulty_fields

KINDS = ("meaning", "keywords", "time", "session")


@pytest.fixture
def seo(acme):
    agent = acme.agent("seo")
    agent.commit_all(["Which vendor did we pick for payroll?", "Zentrix, after the demo"], scope={"session": "s"})
    agent.commit("The payroll run is on day 25", occurred_at="2025-03-10")
    agent.commit("The payroll run is on day 28", occurred_at="2025-06-10")
    embed_all()
    return agent


def reasons(agent, query, **fields):
    return {result["content"]: result["why"] for result in agent.recall(query, explain=True, **fields)["results"]}


@pytest.mark.parametrize("fields", [{}, {"rerank": True}, {"offset": 2}, {"min_similarity": 0.1}])
def test_the_parts_add_up_and_asking_changes_nothing(seo, fields):
    plain, explained = (seo.recall("payroll vendor", explain=flag, **fields)["results"] for flag in (False, True))

    whys = [result.pop("why") for result in explained]

    assert explained == plain != []
    for why, result in zip(whys, plain, strict=True):
        assert why.keys() == {*KINDS, "link", *(["reranker"] if "rerank" in fields else [])}
        assert sum(why.get(name, 0) for name in (*KINDS, "reranker")) == pytest.approx(result["relevance"])


def test_each_kind_of_evidence_shows_where_it_counts(seo):
    question, answer = (
        reasons(seo, "payroll vendor")[text]
        for text in ("Which vendor did we pick for payroll?", "Zentrix, after the demo")
    )
    assert min(question["meaning"], question["keywords"], answer["session"]) > 0
    assert question["session"] == question["time"] == answer["keywords"] == 0

    dated = reasons(seo, "the payroll run in March 2025")
    assert dated["The payroll run is on day 25"]["time"] > 0 == dated["The payroll run is on day 28"]["time"]


def test_a_link_says_what_it_moved(seo):
    old, new, *_ = seo.recall("25", explain=True)["results"]

    assert (old["why"]["link"], new["why"]["link"]) == (None, {"effect": "follows", "id": old["id"]})


def test_mcp_explains_too_and_a_listing_has_nothing_to_explain(seo, mcp):
    result = mcp(seo, "recall_memory", query="payroll vendor", explain=True)

    assert all(found["why"].keys() >= set(KINDS) for found in result["structuredContent"]["results"])
    assert '"why":{"meaning":' in result["content"][0]["text"]
    assert not any("why" in found for found in seo.recall(explain=True)["results"])
    assert faulty_fields(seo.request("POST", "/recall", {"query": "x", "explain": "maybe"})) == ["explain"]
