"""An answer or a correction stays with the user and project that it is about."""

from functools import partial

import pytest

from memories.actions.health import report, settle
from memories.places import Place
from orgtree.errors import Conflict, Invalid
from tests.memories.actions.health.facts import FACT, NEW, OLD, ids, insights
from tests.races import Race

QUERY, SEAT = "which seat do I like", "Likes the window seat."


@pytest.fixture
def seo(acme):
    acme.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
    return acme.agent("seo")


def questions(api):
    return report.read_health(api.caller, report.HealthQuery()).questions


def answer(acme, question, **options):
    boss = acme.control.caller
    return settle.answer(boss, question, settle.place_to_answer(boss, question), SEAT, **options)


def erase_alice(acme):
    return acme.control.ok("POST", "/erase", {"scope": {"user": "alice"}, "cross_scope": True})


@pytest.mark.parametrize(
    ("asked", "other"),
    [
        ({"scope": {"user": "alice"}}, {"scope": {"user": "bob"}}),
        ({"scope": {"user": "alice"}, "inherit": True}, {"scope": {"user": "bob"}, "inherit": True}),
        ({"scope": {"user": "alice"}}, {}),
        ({"scope": {"project": "api"}}, {"scope": {"project": "web"}, "inherit": True}),
        ({"scope": {"session": "s1", "task": "t"}}, {"scope": {"session": "s2"}, "inherit": True}),
        ({"namespace": "team:growth", "scope": {"user": "alice"}}, {"scope": "TEAM"}),
        ({"scope": "TEAM"}, {"scope": "LOCAL"}),
    ],
)
def test_of_two_who_ask_the_same_only_the_one_who_is_answered_finds_it(acme, seo, asked, other):
    seo.recall(QUERY, **other)
    seo.recall(QUERY, **asked)

    answer(acme, questions(acme.control)[0])

    assert [len(question.asked) for question in questions(acme.control)] == [1]
    assert (seo.contents(QUERY, **asked), seo.contents(QUERY, **other)) == ([SEAT], [])


def test_workspaces_that_do_not_inherit_are_answered_each_at_home(acme, seo):
    writer = acme.agent("writer", inherit=False)
    seo.recall(QUERY, scope="LOCAL")
    writer.recall(QUERY)

    for question in questions(acme.control):
        with pytest.raises(Invalid, match="must go there"):
            settle.answer(acme.control.caller, question, "team:growth", SEAT)
        answer(acme, question)
    assert seo.contents(QUERY, scope="LOCAL") == writer.contents(QUERY) == [SEAT]


def test_an_answer_is_shared_only_when_that_is_asked_for(acme, seo):
    seo.context(user="alice").recall(QUERY)
    assert insights(acme.control)["missed_queries"][0]["place"] == {"namespace": "workspace:seo", "user": "alice"}

    assert answer(acme, questions(acme.control)[0], for_all=True).place == Place("workspace:seo")
    assert seo.context(user="alice").contents(QUERY) == [SEAT]


def test_a_lead_is_not_shown_what_was_asked_of_a_place_outside_its_subtree(acme, seo):
    acme.control.ok("POST", "/grants", {"namespace": "incident:1", "node": "team:growth", "access": "read"})
    seo.recall(QUERY, namespace="incident:1")

    assert (len(questions(acme.control)), questions(acme.token("lead", "team:growth"))) == (1, [])


def test_a_question_is_answered_once_and_not_after_its_askers_erasure(acme, seo, stored):
    seo.context(user="alice").recall(QUERY)
    [question] = questions(acme.control)
    answer(acme, question)

    with pytest.raises(Conflict, match="no longer waits"):
        answer(acme, question)
    assert erase_alice(acme)["erased"] == 1
    with pytest.raises(Conflict, match="no longer waits"):
        answer(acme, question)
    assert SEAT not in str(stored())


@pytest.mark.parametrize("first", ["answer", "erasure"])
def test_an_erasure_that_races_the_answer_leaves_nothing(acme, seo, superuser_sql, first):
    seo.context(user="alice").recall(QUERY)
    answering, erasing = partial(answer, acme, questions(acme.control)[0]), partial(erase_alice, acme)

    with Race() as race:
        if first == "answer":
            answered, erased = race.stop(answering, after=r'UPDATE "memory_plugin"\."miss"'), race.block(erasing)
        else:
            erased, answered = race.stop(erasing, before=r'DELETE FROM "memory_plugin"\."miss"'), race.block(answering)

    assert (erased.result()["erased"], type(answered.exception())) == (
        (1, type(None)) if first == "answer" else (0, Conflict)
    )
    for table in ("memory", "shelf", "miss"):
        assert not superuser_sql.execute(f"SELECT FROM memory_plugin.{table}").rowcount


@pytest.mark.parametrize("level", ["user", "project"])
def test_a_correction_stays_with_the_user_or_project_that_one_side_has(acme, seo, level):
    pair = ids(seo.commit(OLD, scope="TEAM"), seo.commit(NEW, scope={level: "a"}))

    assert settle.correct(acme.control.caller, pair, SEAT).place == Place("workspace:seo", **{level: "a"})
    assert seo.contents(scope={level: "b"}, inherit=True) == [OLD]


def test_correcting_the_narrower_memory_leaves_the_wider(acme, seo):
    pair = ids(acme.control.commit(OLD, scope="GLOBAL"), seo.commit(NEW))

    settle.correct(acme.control.caller, pair, SEAT, replaces=pair[1])
    assert acme.agent("closer").contents("idempotency keys") == [OLD]


@pytest.mark.parametrize(("other", "traits"), [({"project": "web"}, {}), (None, {"pinned": True})])
def test_a_projects_text_is_not_promoted_out_of_it(acme, seo, other, traits):
    group = ids(seo.commit(FACT, scope={"project": "api"}, **traits), acme.agent("lead").commit(FACT, scope=other))

    with pytest.raises(Invalid, match="can be promoted"):
        settle.promote(acme.control.caller, group)
