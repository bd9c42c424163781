"""Health's buttons and the proposals' queue say what they will do, and what a colleague has done."""

import html
import re

import pytest

from memories.actions import review
from memories.actions.health import report
from tests.cast import embed_all
from tests.memories.actions.health.facts import FACT, NEW, OLD, conflict, ids
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.test_health import link_to
from tests.sgm_site.console.visitors import Visitor, text_of, words_of


def named(api):
    return f"{api.caller.actor.name} ({api.caller.home})"


def test_keeping_a_note_against_a_rule_says_who_loses_the_rule(acme, admin):
    seo, closer = acme.agent("seo"), acme.agent("closer")
    pair = ids(acme.control.commit(OLD, scope="GLOBAL", locked=True, key="keys"), seo.commit(NEW))

    preview = admin.submit("health/keep-one/?only=conflicts&offset=25", memory=pair, keeper=pair[1])
    for words in (f"Leaves recall {OLD}", f"{named(closer)} loses this fact", "A locked memory goes", "The key keys"):
        assert words in words_of(preview)
    assert closer.contents("idempotency keys") == [OLD]

    writer = acme.agent("writer")
    again = Tab(admin.client, preview).then(409)
    assert named(writer) in words_of(again.response)
    assert again.send(follow=False)["Location"].endswith("/health/?only=conflicts&offset=25")
    assert closer.contents("idempotency keys") == []


@pytest.mark.parametrize("verb", ["merge", "correct", "promote", "retract"])
def test_each_action_says_what_stops_finding_a_memory_before_it_acts(acme, admin, stored, verb):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    wider = lead.commit(FACT, scope="LOCAL" if verb == "promote" else "TEAM")
    group = ids(wider, seo.commit(FACT, scope={"session": "s1"}, key="guide"))
    before = stored()

    if verb == "promote":
        preview = admin.page("health/promote/", memory=group)
    else:
        preview = admin.submit(f"health/{verb}/", memory=group, keeper=group[0], content=NEW, days=30)
    said = ["names workspace:seo, session s1 stops finding it", "The key guide in workspace:seo stops finding it"]
    if verb == "retract":
        said = [f"{named(seo)} loses all of them", f"{named(lead)} loses those in team:growth"]
    for words in said:
        assert words in words_of(preview).replace(", ada (admin)", "")
    assert stored() == before

    assert "You can undo it" in text_of(Tab(admin.client, preview).send())
    assert seo.contents(scope={"session": "s1"}) == []


def test_an_undo_says_who_loses_what_was_added(acme, admin):
    seo, writer = acme.agent("seo"), acme.agent("writer")
    group = ids(seo.commit(FACT), acme.agent("lead").commit(FACT))
    Tab.of(admin, "health/promote/", memory=group).send()

    preview = admin.submit(f"health/history/{acme.events(action='insight.settle')[-1].id}/undo/")
    assert f"{named(writer)} loses this fact" in words_of(preview)
    assert writer.contents() == [FACT]
    assert "Undone." in text_of(Tab(admin.client, preview).send())
    assert (seo.contents(), writer.contents()) == ([FACT], [])


def test_a_memory_that_was_erased_meanwhile_is_said_to_be(acme, admin):
    pair = conflict(seo := acme.agent("seo"), seo)
    correcting = Tab.of(admin, "health/correct/", memory=pair)
    seo.ok("DELETE", f"/memories/{pair[0]}")

    for late in (correcting.send(content=FACT), admin.post("health/keep-all/", memory=pair)):
        assert "has been erased since you saw it" in words_of(late)


def test_the_answer_page_shows_the_askers_place_and_writes_there(acme, admin):
    acme.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
    seo, scope = acme.agent("seo"), {"user": "alice", "project": "trips"}
    seo.recall("where is the brand guide", scope=scope)
    link = link_to(admin.page("health/"), "Answer")
    tab, colleagues = (Tab(admin.client, admin.client.get(link)) for _ in range(2))

    assert "The answer goes to workspace:seo user alice trips" in words_of(tab.response)
    tab.send(content=FACT, place="org:acme", for_all="on")  # neither is offered
    embed_all()
    assert (seo.contents(scope=scope), seo.contents(), seo.context(user="bob").contents()) == ([FACT], [], [])
    assert "it has been answered or erased" in words_of(colleagues.send(content=OLD))


def test_sharing_one_users_answer_must_be_confirmed(acme, admin):
    acme.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
    alice, bob = acme.agent("seo", user="alice"), acme.agent("seo", user="bob")
    alice.recall("where is the brand guide")
    [question] = report.read_health(acme.control.caller, report.HealthQuery()).questions
    tab = Tab.of(admin, f"health/misses/{question.id}/answer/")
    assert named(bob) not in words_of(tab.response)

    preview = tab.then(content=FACT, for_all="on")
    assert (named(bob) in words_of(preview.response), bob.contents()) == (True, [])
    preview.send()
    assert bob.contents() == [FACT]


@pytest.fixture
def rule(acme):
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    return acme.control.commit("Ship on Mondays.", namespace="team:growth")


@pytest.mark.parametrize(("first", "said"), [("approve", "approved"), ("reject", "rejected")])
def test_a_proposal_that_a_colleague_has_decided_says_so(acme, admin, rule, first, said):
    proposal = acme.agent("seo").commit("Ship on Fridays.", scope="TEAM")
    admin.submit(f"proposals/{proposal['id']}/{first}/")
    inside, outside = (Visitor.of(acme, team, "lead", [f"team:{team}"]) for team in ("growth", "sales"))

    for second in ("approve", "reject"):
        late = inside.post(f"proposals/{proposal['id']}/{second}/")
        assert (late.status_code, f"ada has already {said} this proposal" in words_of(late)) == (409, True)
    hidden = outside.post(f"proposals/{proposal['id']}/approve/")
    assert (hidden.status_code, "no such proposal waits" in words_of(hidden)) == (404, True)


def test_now_is_the_memory_as_it_is_now(acme, admin, rule):
    acme.agent("seo").commit("Ship on Fridays.", supersedes=rule["id"])
    for day in ("Tuesdays", "Wednesdays"):
        rule = acme.control.commit(f"Ship on {day}.", supersedes=rule["id"])
    assert "Now Ship on Wednesdays." in words_of(admin.page("proposals/"))

    acme.control.retract(rule)
    assert "Now It is out of recall." in words_of(admin.page("proposals/"))


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_the_filter_and_the_page_survive_a_decision(acme, admin, rule, monkeypatch, verb):
    monkeypatch.setattr(review, "PAGE", 1)
    acme.agent("seo").commit_all(["One", "Two", "Three"], scope="TEAM")
    second = admin.url("proposals/") + admin.page("proposals/", namespace="team:growth").context["next_url"]

    done = admin.submit(html.unescape(re.search(f'action="([^"]*/{verb}/[^"]*)', text_of(admin.client.get(second)))[1]))
    assert (done.redirect_chain[-1][0], "Proposed Three" in words_of(done)) == (second, True)


def test_approving_a_retraction_says_who_loses_the_memory(acme, admin, rule):
    proposal = (seo := acme.agent("seo")).retract(rule)
    approve = f"proposals/{proposal['id']}/approve/"

    assert re.search(
        f"{re.escape(named(seo))}.* loses this memory", words_of(admin.submit(approve, replaces=rule["id"]))
    )
    assert seo.contents() == ["Ship on Mondays."]
    admin.submit(approve, replaces=rule["id"], previewed=True)
    assert seo.contents() == []
