"""Whether an agent can tell a good result from a poor one, and finds what it names, with the real model."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from memories.embedding import serving
from tests.cast import embed_all, faulty_fields

NOTES = [
    "The printer on floor two jams when the tray is overfilled.",
    "Invoices are approved by finance every Thursday afternoon.",
    "Our cat sleeps on the radiator all winter.",
    "Rotate the database password before the audit in spring.",
    "The bakery on the corner closes early on Sundays.",
    "ERR_41 means that the disk is full.",
    "Kubernetes upgrades are rehearsed on the staging cluster first.",
    "It is late, and it rains when it is least wanted.",
]
FAR = "best way to prune an apple tree"


@pytest.fixture
def seo(acme):
    agent = acme.agent("seo")
    agent.commit_all(NOTES)
    embed_all()
    return agent


@pytest.fixture(params=["embedded", "pending", "behind a backlog", "no model"])
def in_any_mode(request, acme, monkeypatch):
    agent = acme.agent("seo")
    agent.commit_all(NOTES)
    if request.param == "embedded":
        embed_all()
    elif request.param == "behind a backlog":
        agent.commit_all([f"Routine check {number} done" for number in range(20)])
    elif request.param == "no model":
        monkeypatch.setattr(serving, "ready_encoder", lambda name: None)
    return agent


def test_a_match_means_the_same_in_every_mode(in_any_mode):
    answer = in_any_mode.recall("when does finance approve invoices?")

    assert (answer["match"], answer["results"][0]["content"]) == ("strong", NOTES[1])
    assert {result["match"] for result in answer["results"][1:]} <= {"none"}
    assert in_any_mode.recall(FAR)["match"] == "none"
    assert in_any_mode.recall("how do skiers wax their boards in winter")["match"] != "strong"


def test_rest_leaves_nothing_out_unless_asked(seo):
    answer = seo.recall(FAR)

    assert len(answer["results"]) == len(NOTES)
    assert answer["results"][0]["score"] == 1
    assert all(0 < result["relevance"] < 0.3 and result["match"] == "none" for result in answer["results"])
    assert (seo.contents(FAR, min_relevance=0.3), seo.recall(FAR, min_relevance=0.3)["match"]) == ([], "none")
    assert seo.contents("paper jam in the printer", min_relevance=0.3) == [NOTES[0]]


@pytest.mark.parametrize(
    ("fact", "query"),
    [
        ("Release notes go out on Thursdays", "when do we publish the changelog?"),
        ("Vegetarian", "what food does he like"),
        ("Our cat sleeps on the sofa", "pet animal"),
    ],
)
def test_a_terse_fact_among_a_few_is_not_hidden_from_a_model(acme, mcp, fact, query):
    agent = acme.agent("seo")
    agent.commit_all([fact, NOTES[0], NOTES[3]])

    assert [found["content"] for found in mcp(agent, "recall_memory", query=query)["structuredContent"]["results"]] == [
        fact
    ]
    assert agent.recall(FAR)["match"] == "none"


def test_a_pending_memory_has_the_relevance_that_it_will_have(seo):
    seo.commit("Pallet 88 is in bay four", tags=["Warehouse"])
    [before] = seo.recall("which bay holds the pallet", limit=1)["results"]
    embed_all()
    [after] = seo.recall("which bay holds the pallet", limit=1)["results"]

    assert (before["embedded"], after["embedded"]) == (False, True)
    assert before["relevance"] == pytest.approx(after["relevance"], abs=0.002)


def test_a_better_memory_hardly_changes_anothers_relevance(seo):
    def relevance():
        results = seo.recall("where does the kitten nap?")["results"]
        return next(result["relevance"] for result in results if result["content"] == NOTES[2])

    alone = relevance()
    seo.commit("Young felines doze in the laundry basket.")

    assert relevance() == pytest.approx(alone, abs=0.01)


def test_a_look_alike_of_an_unknown_code_is_not_strong(seo):
    assert seo.recall("what does ERR_41 mean")["match"] == "strong"
    assert seo.recall("what does ERR_43 mean")["match"] == "weak"


def test_a_listing_has_no_match(seo):
    answer = seo.recall()

    assert answer["match"] is None
    assert {(result["relevance"], result["match"]) for result in answer["results"]} == {(None, None)}


@pytest.mark.parametrize(
    "body", [{"query": "cat", "min_relevance": bad} for bad in (-0.1, 1.1, True, "x", "nan")] + [{"min_relevance": 0.5}]
)
def test_a_bad_floor_is_refused(seo, body):
    assert faulty_fields(seo.request("POST", "/recall", body)) == ["min_relevance"]


def test_mcp_says_when_nothing_is_relevant(seo, mcp):
    result = mcp(seo, "recall_memory", query=FAR)

    assert (result["structuredContent"]["results"], result["structuredContent"]["match"]) == ([], "none")
    assert result["content"][0]["text"].endswith("Found 0. Memories are stored here, but nothing matched well.")
    assert len(mcp(seo, "recall_memory", query=FAR, min_relevance=0)["structuredContent"]["results"]) == len(NOTES)


def test_the_text_form_has_what_a_model_needs_and_no_more(seo, mcp):
    note = seo.commit("The freeze ends soon", occurred_at="2025-03-01T09:30:00Z", expires_at="2099-01-01")

    result = mcp(seo, "recall_memory", query="freeze", limit=1)

    assert result["content"][0]["text"].splitlines()[2:] == [
        f'{{"id":"{note["id"]}","namespace":"workspace:seo","occurred_at":"2025-03-01",'
        '"expires_at":"2099-01-01T00:00:00Z","match":"strong","content":"The freeze ends soon"}'
    ]
    assert {"author", "score", "relevance", "truncated"} < result["structuredContent"]["results"][0].keys()


@pytest.mark.parametrize(
    ("query", "note"), [("kuberentes", 6), ("databse pasword", 3), ("radiattor", 2), ("invoces aproved", 1)]
)
def test_a_typo_is_forgiven(seo, query, note):
    answer = seo.recall(query)

    assert (answer["results"][0]["content"], answer["match"]) == (NOTES[note], "strong")


def test_a_real_word_is_not_taken_for_a_typo(seo):
    assert seo.recall("string")["match"] == "none"  # one letter from "spring"


@pytest.mark.parametrize(
    ("query", "wanted", "other"),
    [
        ("12500", "The cap is 12,500 rows", "The cap was 125,000 bytes"),
        ("125,000", "The cap was 125000 bytes", "The cap is 12500 rows"),
        ("2.14", "Pinned to v2.14.3", "Pinned to v3.14.2"),
        ("9fceb02", "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8", "Fixed in 9fceb13"),
        ("IT", "IT owns the laptops", "It owns it"),
        ("охранник", "Ключи лежат у охранника", "Ключи лежат у соседа"),
        ("حارس", "المفاتيح عند الحارس", "المفاتيح عند الجار"),
    ],
)
def test_what_is_named_comes_first(in_any_mode, query, wanted, other):
    in_any_mode.commit_all([wanted, other])

    answer = in_any_mode.recall(query)

    assert (answer["results"][0]["content"], answer["match"]) == (wanted, "strong")


@pytest.mark.parametrize(("written", "asked"), [("Travel", "travel"), ("straße", "STRASSE"), ("Отпуск", "отпуск")])
def test_a_tag_is_found_and_filters_in_any_case(seo, written, asked):
    note = seo.commit("Prefers the window seat", tags=[written])

    for recall in ({"query": asked, "limit": 1, "min_relevance": 0.6}, {"tags": [asked]}):
        assert [(result["id"], result["tags"]) for result in seo.recall(**recall)["results"]] == [
            (note["id"], [written])
        ]


DIARY = [
    *NOTES[:7],
    "Noted that the lift is being serviced.",
    "Yesterday's rain flooded the car park.",
    "The most recent survey had few answers.",
    "Three days of training are booked.",
    "The last delivery took 24 hours.",
    "The plants need water.",
    "A courier left a parcel.",
]


@pytest.mark.parametrize("clock", ["00:10", "15:00"])
@pytest.mark.parametrize(
    ("query", "days_back"),
    [("what did I note yesterday", 1), ("3 days ago", 3), ("last 24 hours", 0), ("most recent", 0), ("today", 0)],
)
def test_a_question_of_time_gets_that_days_note(acme, monkeypatch, clock, query, days_back):
    seo, now = acme.agent("seo"), datetime.fromisoformat(f"2025-06-18T{clock}").replace(tzinfo=UTC)
    for days, note in enumerate(DIARY):
        seo.commit(note, occurred_at=(now - timedelta(days=days, minutes=5)).isoformat())
    embed_all()
    monkeypatch.setattr(timezone, "now", lambda: now)

    answer = seo.recall(query)

    assert (answer["results"][0]["content"], answer["match"]) == (DIARY[days_back], "strong")


def test_a_time_and_a_topic_together(seo):
    now = timezone.now()
    for days in range(1, 15):
        seo.commit(f"Backup run {100 - days} finished", occurred_at=(now - timedelta(days=days)).isoformat())
    embed_all()

    assert seo.contents("the latest backup run")[0] == "Backup run 99 finished"
    assert seo.contents("the backup run 4 days ago")[0] == "Backup run 96 finished"
    far = seo.recall("apple tree pruning yesterday", explain=True)
    assert far["match"] != "strong"
    assert {result["match"] for result in far["results"] if result["content"].startswith("Backup")} <= {"none"}
