"""Acting on a report, and taking that back."""

from functools import partial

import pytest

from memories.actions.amend import reinstate
from memories.actions.health import report, settle, undo
from orgtree.errors import Conflict, Forbidden, Invalid, NotFound, Refusal
from tests.cast import at_once, embed_all
from tests.memories.actions.health.facts import FACT, NEW, OLD, conflict, conflicts, copies, ids, insights

TRUTH = "Idempotency keys are kept for 48 hours."


@pytest.fixture
def boss(acme):
    return acme.control.caller


@pytest.fixture
def seo(acme):
    return acme.agent("seo")


def undo_last(acme, caller=None):
    return undo.undo(caller or acme.control.caller, acme.events(action="insight.settle", outcome="allowed")[-1].id)


def test_keeping_one_retracts_the_other(acme, boss, seo):
    pair = conflict(seo, seo)

    settle.keep_one(boss, pair, pair[0])
    assert (seo.contents(), conflicts(acme.control)) == ([OLD], [])

    undo_last(acme)
    assert (seo.contents(), conflicts(acme.control)) == ([NEW, OLD], [(OLD, NEW)])
    with pytest.raises(Conflict, match="undone already"):
        undo_last(acme)


def test_keeping_both_is_not_asked_again_and_unmarks_the_older(acme, boss, seo):
    pair = conflict(seo, seo)

    settle.keep_all(boss, pair)
    seo.retract({"id": pair[1]})
    reinstate(boss, pair[1])  # so it is embedded and linked anew
    embed_all()
    assert conflicts(acme.control) == []
    assert [result["possibly_outdated_by"] for result in seo.recall("idempotency keys")["results"]] == [None, None]

    undo_last(acme)
    assert conflicts(acme.control) == [(OLD, NEW)]


def test_a_correction_goes_where_more_agents_read_it(acme, boss, seo):
    lead = acme.agent("lead")
    pair = conflict(lead, seo, "TEAM")

    settle.correct(boss, pair, TRUTH)
    assert seo.contents() == lead.contents() == [TRUTH]

    undo_last(acme)
    embed_all()
    assert (seo.contents(), lead.contents(), conflicts(acme.control)) == ([NEW, OLD], [OLD], [(OLD, NEW)])


def test_a_merge_keeps_a_copy_that_every_reader_still_gets(acme, boss, seo):
    group = ids(acme.agent("lead").commit(FACT, scope="TEAM"), seo.commit(FACT))
    embed_all()

    with pytest.raises(Invalid, match="at or above"):
        settle.merge(boss, group, group[1])
    settle.merge(boss, group, group[0])
    assert (seo.contents(), insights(acme.control)["duplicates"]) == ([FACT], [])

    undo_last(acme)
    assert seo.contents() == [FACT, FACT]


def test_a_promotion_is_previewed_truly(acme, boss, seo):
    group, writer, closer = copies(seo, acme.agent("lead")), acme.agent("writer"), acme.agent("closer")

    assert [copy.place.namespace for copy in settle.preview_promotion(boss, group).coming] == ["team:growth"]
    assert settle.promote(boss, group).place.namespace == "team:growth"
    assert (seo.contents(), writer.contents(), closer.contents()) == ([FACT], [FACT], [])

    undo_last(acme)
    assert (seo.contents(), writer.contents()) == ([FACT], [])


@pytest.mark.parametrize(("other", "scope"), [("lead", {"user": "alice"}), ("closer", None)])
def test_a_users_fact_or_one_of_two_teams_cannot_be_promoted(acme, boss, seo, other, scope):
    with pytest.raises(Invalid, match="can be promoted"):
        settle.promote(boss, copies(seo, acme.agent(other), scope=scope))


def test_retracting_the_unused_spares_what_was_recalled_since(acme, boss, seo):
    listed = ids(seo.commit(FACT), seo.commit(OLD))
    seo.recall("brand guide", limit=1)

    assert settle.retract_unused(boss, listed, 30) == 1
    assert seo.contents() == [FACT]

    undo_last(acme)
    assert seo.contents() == [OLD, FACT]


def test_answering_a_miss_writes_the_memory_and_closes_it(acme, boss, seo):
    acme.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
    for agent in (seo, acme.agent("writer")):
        agent.recall("where is the brand guide")
    [question] = report.read_health(acme.control.caller, report.HealthQuery()).questions

    assert settle.place_to_answer(boss, question) == "team:growth"
    settle.answer(boss, question, "team:growth", FACT)
    assert (seo.contents(), insights(acme.control)["missed_queries"]) == ([FACT], [])

    undo_last(acme)
    assert (seo.contents(), len(insights(acme.control)["missed_queries"])) == ([], 1)


def test_a_memory_that_changed_since_it_was_shown_stops_the_action(boss, seo, stored):
    pair = conflict(seo, seo)
    seo.commit(TRUTH, supersedes=str(pair[1]))
    before = stored()

    with pytest.raises(Conflict, match="has changed"):
        settle.keep_one(boss, pair, pair[1])
    assert stored() == before


def test_two_people_who_keep_opposite_sides_do_not_lose_both(boss, seo):
    pair = conflict(seo, seo)

    def keep(keeper):
        try:
            return settle.keep_one(boss, pair, keeper)
        except Conflict:
            return "refused"

    assert set(at_once(*(partial(keep, keeper) for keeper in pair))) == {None, "refused"}
    assert len(seo.contents()) == 1


def test_undoing_leaves_a_later_retraction_and_revives_nothing_erased(acme, boss, seo):
    listed = ids(*seo.commit_all([FACT, OLD, "The printer jams."]))
    settle.retract_unused(boss, listed, 30)
    reinstate(boss, listed[0])
    seo.retract({"id": listed[0]})
    seo.ok("DELETE", f"/memories/{listed[1]}")

    assert undo_last(acme) == 2
    assert seo.contents() == ["The printer jams."]


def test_a_memory_does_not_come_back_over_a_new_holder_of_its_key(boss, seo):
    [first] = ids(seo.commit(OLD, key="keys"))
    seo.retract({"id": first})
    seo.commit(NEW, key="keys")

    with pytest.raises(Conflict):
        reinstate(boss, first)
    assert seo.contents() == [NEW]


@pytest.mark.parametrize("who", ["agent", "auditor", "lead", "outsider"])
def test_nobody_settles_or_undoes_beyond_their_rights(acme, globex, boss, seo, stored, who):
    pair, group = conflict(acme.control, seo, "GLOBAL"), copies(seo, acme.agent("lead"))
    [spare] = ids(acme.agent("closer").commit("The printer jams."))
    settle.retract_unused(boss, [spare], 30)
    people = {"agent": seo, "auditor": acme.auditor, "lead": acme.token("lead", "team:growth")}
    caller = people.get(who, globex.control).caller
    attempts = [
        lambda: settle.keep_one(caller, pair, pair[1]),
        lambda: settle.keep_all(caller, pair),
        lambda: settle.correct(caller, pair, TRUTH),
        lambda: settle.merge(caller, pair, pair[0]),
        lambda: reinstate(caller, spare),
        lambda: undo_last(acme, caller),
        *([] if who == "lead" else [lambda: settle.promote(caller, group)]),
    ]
    before = stored()

    for attempt in attempts:
        with pytest.raises(Refusal) as refused:
            attempt()
        assert refused.type in (Forbidden, NotFound)
    with pytest.raises(Refusal):
        settle.retract_unused(caller, pair[:1], 30)
    assert stored() == before


def test_a_lead_settles_and_undoes_in_its_subtree(acme, seo):
    lead = acme.token("lead", "team:growth").caller
    settle.promote(lead, copies(seo, acme.agent("lead")))

    assert [undone for _, undone in undo.recent_deeds(lead, "", 10)] == [False]
    undo_last(acme, lead)
    assert [undone for _, undone in undo.recent_deeds(lead, "", 10)] == [True]
    assert undo.recent_deeds(acme.control.caller, "team:sales", 10) == []


def test_an_undone_correction_leaves_the_text_its_authors(acme, boss, seo):
    settle.correct(boss, conflict(seo, seo), TRUTH)
    undo_last(acme)

    acme.control.ok("POST", "/erase", {"token": seo.token_id, "cross_scope": True})
    assert seo.contents() == []


def test_a_correction_prefers_a_shared_namespace_to_a_workspace(acme, boss):
    acme.control.ok("POST", "/grants", {"namespace": "incident:1", "node": "team:growth", "access": "write"})
    seo = acme.agent("seo")
    pair = ids(seo.commit(OLD, namespace="incident:1"), seo.commit(NEW))

    assert settle.correct(boss, pair, TRUTH).place.namespace == "incident:1"


@pytest.mark.parametrize("narrower", [{"scope": {"project": "api"}}, {"expires_at": "2999-01-01"}])
def test_no_merge_keeps_a_copy_that_reaches_less_or_ends_sooner(acme, boss, seo, narrower):
    group = ids(acme.control.commit(FACT, namespace="team:growth", **narrower), seo.commit(FACT))

    with pytest.raises(Invalid, match="at or above"):
        settle.merge(boss, group, group[0])


def test_a_promotion_takes_the_copy_that_lasts_longest(acme, boss, seo):
    group = ids(seo.commit(FACT), acme.agent("lead").commit(FACT, expires_at="2999-01-01"))

    assert settle.promote(boss, group).expires_at is None


def test_a_promotion_that_was_corrected_since_is_not_undone(acme, boss, seo):
    promoted = settle.promote(boss, copies(seo, acme.agent("lead")))
    seo.commit(TRUTH, supersedes=str(promoted.uuid))

    with pytest.raises(Conflict, match="out of date"):
        undo_last(acme)
    assert seo.contents() == [TRUTH]


def test_a_correction_that_was_retracted_is_undone_only_once_it_is_back(acme, boss, seo):
    correction = settle.correct(boss, conflict(seo, seo), TRUTH)
    seo.retract({"id": correction.uuid})

    with pytest.raises(Conflict, match="retracted since"):
        undo_last(acme)
    assert seo.contents() == []
    reinstate(boss, correction.uuid)
    undo_last(acme)
    assert seo.contents() == [NEW, OLD]


@pytest.mark.parametrize("erased", [0, 1])
@pytest.mark.parametrize("kind", ["corrected", "promoted"])
def test_an_undo_that_cannot_restore_everything_changes_nothing(acme, boss, stored, kind, erased):
    authors = [acme.agent("seo"), acme.agent("lead")]
    pair = ids(*(author.commit(FACT) for author in authors))
    settle.correct(boss, pair, TRUTH) if kind == "corrected" else settle.promote(boss, pair)
    acme.control.ok("POST", "/erase", {"token": authors[erased].token_id, "cross_scope": True})
    before = stored()

    with pytest.raises(Conflict, match="cannot come back"):
        undo_last(acme)
    assert stored() == before


def test_an_archived_or_erased_memory_does_not_hold_up_the_other_unused_ones(acme, boss, seo):
    listed = ids(seo.commit(FACT), seo.commit(OLD), acme.agent("closer").commit(FACT))
    seo.ok("DELETE", f"/memories/{listed[1]}")
    acme.control.ok("PATCH", "/nodes/team:sales", {"archived": True})

    assert settle.retract_unused(boss, listed, 30) == 1
