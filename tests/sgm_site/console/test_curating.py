"""Pinning, retracting and moving, and what the trail says of them."""

import pytest
from django.test import Client
from django.utils import timezone

from orgtree.tree.nodes import change_node, delete_node
from tests.sgm_site.console.visitors import text_of, words_of

MARKUP = "<img src=x onerror=alert(1)>"
FORMS = {
    "pin": {},
    "unpin": {},
    "retract": {"reason": "Wrong"},
    "move": {"namespace": "team:growth", "previewed": "yes"},
}


@pytest.fixture
def seo(acme):
    return acme.agent("seo")


@pytest.fixture
def note(seo):
    return seo.commit("The sitemap is stale")


def at(memory, verb=""):
    return f"memories/{memory['id']}/{verb}/" if verb else f"memories/{memory['id']}/"


def names(tokens):
    return [f"{token.actor.name} ({token.home})" for token in tokens]


def test_a_pin_is_set_survives_a_correction_and_is_lifted(admin, seo, note):
    seo.commit("A newer note")
    for _ in range(2):
        assert "Unpin" in words_of(admin.submit(at(note, "pin")))
        assert seo.contents() == ["The sitemap is stale", "A newer note"]
    assert words_of(admin.page("memories/")).count("pinned workspace:seo") == 1
    corrected = {"id": admin.submit(at(note, "correct"), content="The sitemap is fresh").context["memory"].uuid}
    assert seo.read(corrected)["pinned"] is True
    assert f'{corrected["id"]}/">a later one' in text_of(admin.page(at(note)))
    for _ in range(2):
        admin.submit(at(corrected, "unpin"))
        assert seo.read(corrected)["pinned"] is False


def test_a_written_fact_is_pinned_and_its_similar_memories_are_shown(acme, admin, seo):
    acme.control.commit(f"Invoices are sent on Mondays {MARKUP}", scope="GLOBAL")
    fact = {"namespace": "org:acme", "content": f"Invoices are sent on Fridays {MARKUP}", "pinned": "on"}
    for outcome in ("Committed.", "This fact was there already."):
        page = admin.submit("memories/new/", **fact)
        assert [memory.content for memory in page.context["similar"]] == [f"Invoices are sent on Mondays {MARKUP}"]
        assert outcome in words_of(page) and MARKUP not in text_of(page)
    assert seo.contents() == [fact["content"]]


def test_a_retraction_shows_who_when_and_why_and_happens_once(admin, seo, note, stored):
    page = admin.submit(at(note, "retract"), reason=MARKUP)
    assert f"Retracted by ada (person) on {timezone.now():%Y-%m-%d}" in words_of(page)
    assert f"Reason: {MARKUP}" in words_of(page) and MARKUP not in text_of(page)
    assert "replaced" not in words_of(page) and at(note, "move") not in text_of(page)
    assert seo.contents() == []
    before = stored()
    assert "You had retracted it already." in words_of(admin.submit(at(note, "retract"), reason="Another"))
    assert stored() == before


def test_a_move_shows_its_readers_first_and_happens_once(acme, admin, seo, note, stored):
    closer, destination = acme.agent("closer"), {"namespace": "team:sales", "project": "site"}
    before = stored()
    preview = admin.submit(at(note, "move"), **destination)
    assert [(effect.verb, effect.who) for effect in preview.context["effects"]] == [
        ("gains", names([closer.caller])),
        ("loses", names([seo.caller])),
    ]
    assert f"At home below team:sales {closer.caller.actor.name}" in words_of(preview)
    assert stored() == before
    assert "Moved to team:sales." in words_of(page := admin.submit(at(note, "move"), previewed="yes", **destination))
    assert "has been retracted" in words_of(admin.post(at(note, "move"), previewed="yes", **destination))
    assert (seo.contents(), closer.contents()) == ([], ["The sitemap is stale"])
    original = admin.page(at(note))
    assert "Moved by ada" in words_of(original)
    assert f'{page.context["memory"].uuid}/">team:sales / site</a>' in text_of(original)


def test_a_users_memory_stays_that_users(acme, admin, seo):
    memory = seo.commit("Prefers tea", scope={"user": "alice"})
    alices, _ = acme.agent("lead", user="alice"), acme.agent("lead", user="bob")
    shown = admin.submit(at(memory, "move"), namespace="team:growth").context
    assert (shown["audience"].place.user, shown["effects"][0].who) == ("alice", names([alices.caller]))


@pytest.mark.parametrize("step", [{}, {"previewed": "yes"}])
def test_a_move_to_a_bad_place_says_why(acme, admin, note, stored, step):
    change_node(acme.admin, "team:sales", archived=True)
    before = stored()
    for namespace, problem in [
        ("", "This field is required"),
        ("workspace:seo", "The memory is there already"),
        ("team:nobody", "no such node"),
        ("team:sales", "is archived"),
    ]:
        response = admin.post(at(note, "move"), namespace=namespace, **step)
        assert response.status_code == 400 and problem in words_of(response)
    assert stored() == before


@pytest.mark.parametrize("verb", FORMS)
def test_a_memory_that_changed_meanwhile_is_left_alone(admin, seo, note, stored, verb):
    seo.commit("The sitemap is fresh", supersedes=note["id"])
    before = stored()
    response = admin.post(at(note, verb), **FORMS[verb])
    assert response.status_code == 400 and "That memory has already been replaced." in words_of(response)
    assert stored() == before


@pytest.mark.parametrize("verb", FORMS)
def test_only_an_admins_post_with_its_csrf_token_changes_anything(acme, admin, auditor, note, stored, verb):
    before = stored()
    assert at(note, verb) not in text_of(auditor.page(at(note)))
    assert [auditor.get(at(note, verb)).status_code, auditor.post(at(note, verb), **FORMS[verb]).status_code] == [
        403
    ] * 2
    assert [event.action for event in acme.events(outcome="denied")] == [verb.removeprefix("un")] * 2
    admin.page(at(note, verb), **FORMS[verb])
    strict = Client(enforce_csrf_checks=True, headers={"Host": "localhost"})
    strict.cookies = admin.client.cookies
    assert strict.post(admin.url(at(note, verb)), FORMS[verb]).status_code == 403
    assert stored() == before


@pytest.mark.parametrize("deleted", [False, True])
def test_erasing_a_token_that_only_retracted_brings_the_memories_back(acme, admin, seo, deleted):
    lead = acme.agent("lead")
    for memory in lead.commit_all(["One", "Two"], scope="TEAM"):
        seo.retract(memory)
    if deleted:
        delete_node(acme.admin, "workspace:seo")
    url = f"tokens/{seo.token_id}/erase/"
    assert f"/{url}" in text_of(admin.page(at(memory)))
    counted = words_of(admin.submit(url))
    assert "0 memories" in counted and "undoes 2 retractions" in counted
    assert lead.contents() == []
    assert "and undid 2 retractions." in words_of(admin.submit(url, confirm="acme"))
    assert lead.contents() == ["Two", "One"]


def test_the_trail_words_the_new_actions_and_the_charts_count_none_twice(acme, admin, seo, note, mcp):
    again = seo.commit("The sitemap is stale again", similar=True)
    for verb in ("pin", "pin", "unpin"):
        admin.submit(at(note, verb))
    seo.move(note, scope="TEAM")
    seo.retract(again)
    mcp(seo, "recall_memory")
    for action, gists in {
        "pin": ["memory pinned", "memory a repeat, which changed nothing", "memory unpinned"],
        "move": ["moved to team:growth"],
        "retract": ["taken out of recall"],
        "similar": ["shown as similar to a commit"],
        "briefing": ["told its places and their counts"],
    }.items():
        assert f'<option value="{action}">' in text_of(admin.page("audit/"))
        page = admin.page("audit/", action=action)
        assert [event.action for event in page.context["events"]] == [action] * len(gists)
        assert [gist for gist in gists if gist not in words_of(page)] == []
    assert admin.page("").context["activity"].days[timezone.now().date()] == (2, 1, 0)
