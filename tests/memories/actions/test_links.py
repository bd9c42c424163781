"""The current fact first: what the worker links, and what a recall makes of it."""

import pytest

from memories.actions import upkeep
from memories.actions.embed import embed_batches
from memories.actions.erase import erase_place
from memories.places import NamedPlace
from memories.storage import chores, links
from tests.cast import at_once, embed_all

OLD, NEW = "Idempotency keys are kept for 24 hours.", "Retries were failing, so idempotency keys now last 72 hours."
QUESTION = "For how long are idempotency keys kept?"
MARCH, JUNE = "2025-03-10", "2025-06-10"
OTHERS = ["The printer jams when the tray is overfilled.", "Invoices are approved every Thursday."]


@pytest.fixture
def seo(acme):
    agent = acme.agent("seo")
    agent.commit_all(OTHERS)
    return agent


@pytest.fixture
def link_count(superuser_sql):
    return lambda: superuser_sql.execute("SELECT count(*) FROM memory_plugin.link").fetchone()[0]


def leading(agent, query=QUESTION, **fields):
    """The relevant results, each with the memory that may outdate it."""
    results = agent.recall(query, min_relevance=0.3, **fields)["results"]
    return [(result["content"], result["possibly_outdated_by"]) for result in results]


def change(old_author, new_author, old_scope=None, new_scope=None):
    old = old_author.commit(OLD, occurred_at=MARCH, scope=old_scope)
    new = new_author.commit(NEW, occurred_at=JUNE, scope=new_scope)
    embed_all()
    return old["id"], new["id"]


def test_the_newer_leads_and_the_older_is_marked_but_not_altered(seo):
    old = seo.commit(OLD, occurred_at=MARCH)
    new = seo.commit(NEW, occurred_at=JUNE)
    assert leading(seo) == [(OLD, None), (NEW, None)]

    embed_all()

    assert leading(seo) == [(NEW, None), (OLD, new["id"])]
    assert leading(seo, limit=1) == [(NEW, None)]
    assert seo.ok("GET", f"/memories/{old['id']}") | {"redacted": []} == old | {"embedded": True}


def test_newer_means_when_it_occurred(seo):
    new = seo.commit(NEW, occurred_at=JUNE)
    seo.commit(OLD, occurred_at=MARCH)
    embed_all()

    assert leading(seo) == [(NEW, None), (OLD, new["id"])]


def test_the_end_of_a_long_chain_leads(seo):
    seo.commit_all([f"Idempotency keys are kept for {hours} hours." for hours in range(10, 40)])
    embed_all()

    assert leading(seo, limit=1) == [("Idempotency keys are kept for 39 hours.", None)]
    assert [outdated_by is None for _, outdated_by in leading(seo)] == [True] + [False] * 9


@pytest.mark.parametrize(
    "query",
    [
        "how long were idempotency keys kept in March 2025",
        "how long were idempotency keys kept in May 2025",
        "how long were idempotency keys originally kept",
        "24",
    ],
)
def test_a_question_about_the_past_finds_the_old_one(seo, query):
    _, new = change(seo, seo)

    assert leading(seo, query)[0] == (OLD, new)


def test_a_link_counts_only_for_a_reader_of_both_ends(acme, seo):
    lead = acme.agent("lead")
    _, new = change(lead, seo, old_scope="TEAM")

    assert leading(seo) == [(NEW, None), (OLD, new)]
    assert leading(lead) == leading(seo, scope="TEAM") == leading(seo, until="2025-04-01") == [(OLD, None)]


@pytest.mark.parametrize("scope", ["TEAM", "GLOBAL"])
def test_a_broader_note_outdates_a_local_one(acme, seo, scope):
    _, new = change(seo, acme.agent("lead") if scope == "TEAM" else acme.control, new_scope=scope)

    assert leading(seo) == [(NEW, None), (OLD, new)]


@pytest.mark.parametrize(
    ("rule", "note", "query"),
    [
        (OLD, NEW, "do idempotency keys now last 72 hours"),
        (
            "Customer data must stay in the EU region.",
            "Customer data can now be stored in the US region.",
            "where can customer data be stored now",
        ),
        (
            "Never deploy to production on Fridays.",
            "Deploying to production on Fridays is fine.",
            "is it fine to deploy on Fridays",
        ),
        (
            "Refunds over 500 euros need a second approval.",
            "Refunds need no second approval any more.",
            "do refunds need approval",
        ),
    ],
)
@pytest.mark.parametrize("scope", ["LOCAL", "TEAM"])
def test_a_narrower_note_never_outranks_the_global_rule(acme, seo, rule, note, query, scope):
    acme.control.commit(rule, scope="GLOBAL", occurred_at=MARCH)
    seo.commit(note, scope=scope, occurred_at=JUNE)
    embed_all()

    # The note on invoices names a weekday and approval, so it is a weak match for a question on either.
    also = [(OTHERS[1], None)] if "Fridays" in query or "approval" in query else []
    assert leading(seo, query) == [(rule, None), (note, None), *also]
    assert leading(seo, query, limit=1) == [(rule, None)]


@pytest.mark.parametrize("embedded", [True, False])
@pytest.mark.parametrize("rule_first", [True, False])
@pytest.mark.parametrize("query", ["API rate limit 900 requests?", "900"])
def test_a_rule_leads_even_where_the_worker_has_not_compared_the_two(acme, seo, embedded, rule_first, query):
    rule, note = (f"The API rate limit is {number} requests a minute" for number in (100, 900))
    agent = seo.context(user="alice")
    commits = [lambda: acme.control.commit(rule, scope="GLOBAL"), lambda: agent.commit(note)]
    for commit in commits if rule_first else commits[::-1]:
        commit()
    if embedded:
        embed_all()

    assert agent.contents(query, limit=1) == [rule]


def test_a_note_that_cannot_be_judged_holds_up_no_other(seo, monkeypatch, link_count, caplog):
    judge = upkeep.judge
    monkeypatch.setattr(upkeep, "judge", lambda content, nearest: judge(content, nearest) if content != "?" else 1 / 0)
    seo.commit_all([OLD, NEW, "?"])

    embed_all()

    assert (link_count(), chores.count_by_kind()["link"], "stays unlinked" in caplog.text) == (1, 0, True)


def test_a_global_rule_gives_way_to_a_newer_one(acme, seo):
    _, new = change(acme.control, acme.control, "GLOBAL", "GLOBAL")
    seo.commit(note := "Idempotency keys are kept for 5 hours.")
    embed_all()

    assert leading(seo) == [(NEW, None), (OLD, new), (note, None)]


@pytest.mark.parametrize("end", [0, 1])
def test_links_go_when_either_end_is_erased(seo, link_count, end):
    ids = change(seo, seo)
    assert link_count() == 1

    seo.ok("DELETE", f"/memories/{ids[end]}")

    assert (link_count(), leading(seo)) == (0, [([NEW, OLD][end], None)])


def test_a_retracted_note_outdates_nothing_until_it_is_back(acme, seo):
    _, new = change(seo, seo)
    retractor = acme.agent("seo")

    retractor.ok("POST", f"/memories/{new}/retract")
    assert leading(seo) == [(OLD, None)]

    acme.control.ok("POST", "/erase", {"token": retractor.token_id})
    assert leading(seo) == [(NEW, None), (OLD, new)]


def test_an_expired_note_outdates_nothing(seo, superuser_sql):
    _, new = change(seo, seo)
    superuser_sql.execute("UPDATE memory_plugin.memory SET expires_at = now() WHERE uuid = %s", [new])

    assert leading(seo) == [(OLD, None)]


def test_mcp_folds_copies_and_rest_does_not(seo, mcp):
    same = [
        "Release notes go out on Thursdays.",
        "release notes go out on  Thursdays",
        "Release notes go out on Thursdays",
    ]
    ids = [note["id"] for note in seo.commit_all(same)]
    reworded = seo.commit("We publish the release notes every Thursday.")["id"]
    embed_all()

    results = mcp(seo, "recall_memory", query="when are release notes published?")["structuredContent"]["results"]

    groups = sorted(sorted([result["id"], *result.get("copy_ids", ())]) for result in results)
    assert groups[-2:] == [ids, [reworded]]
    assert set(same) <= set(seo.contents("when are release notes published?"))


def test_a_change_is_never_folded(seo, mcp):
    old, new = change(seo, seo)

    results = mcp(seo, "recall_memory", query=QUESTION)["structuredContent"]["results"]

    assert [(r["id"], r["possibly_outdated_by"], "copies" in r) for r in results] == [
        (new, None, False),
        (old, new, False),
    ]


def test_an_old_note_is_found_by_its_rare_words_beyond_the_latest(seo, monkeypatch):
    monkeypatch.setattr(
        links, "_NEAREST_EARLIER", links._NEAREST_EARLIER.replace(f"LIMIT {links.RECENT_CHUNKS}", "LIMIT 5")
    )
    seo.commit(OLD)
    seo.commit_all([f"Routine check {number} done" for number in range(30)])
    new = seo.commit(NEW)
    embed_all()

    assert leading(seo)[:2] == [(NEW, None), (OLD, new["id"])]


def test_a_note_is_linked_only_once_those_before_it_have_vectors(acme, seo, link_count):
    seo.commit(OLD)
    seo.commit(NEW, similar=True)  # which stores its own vector at once

    assert not upkeep.link_notes(acme.tenant.pk)
    embed_all()
    assert link_count() == 1


def test_a_failed_batch_stays_in_the_queue(acme, seo, monkeypatch, link_count):
    seo.commit_all([OLD, NEW])
    sum(embed_batches())
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(links, "store", lambda *_: 1 / 0)
        upkeep.link_notes(acme.tenant.pk)

    assert chores.count_by_kind() == {"link": 4, "terms": 0}
    embed_all()
    assert (chores.count_by_kind(), link_count()) == ({"link": 0, "terms": 0}, 1)


def test_linking_and_erasing_at_once_leaves_nothing(acme, seo, link_count):
    seo.commit_all([f"Idempotency keys are kept for {hours} hours." for hours in range(60)])
    sum(embed_batches())
    caller = seo.caller

    *_, receipt = at_once(embed_all, embed_all, lambda: erase_place(caller, NamedPlace(shorthand="LOCAL")))

    assert (receipt.erased, link_count(), chores.count_by_kind()["link"]) == (62, 0, 0)
