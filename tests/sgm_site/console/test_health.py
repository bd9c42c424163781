"""The Health page, through its own forms and links."""

import html
import re

import pytest
from django.contrib.auth.models import User

from sgm_site.console.templatetags.console import differing_from
from sgm_site.installation import demo
from sgm_site.installation.home import Home
from tests.cast import embed_all
from tests.memories.actions.health.facts import FACT, NEW, OLD, conflict, copies
from tests.sgm_site.console.visitors import Visitor, text_of, words_of
from tests.sweeps import tend_health


def link_to(response, words):
    return html.unescape(re.search(rf'href="([^"]*)">{words}', text_of(response))[1])


@pytest.mark.parametrize(
    ("text", "other", "marked"),
    [
        ("Kept for 24 hours.", "kept for 72 hours.", "Kept for <mark>24</mark> hours."),
        ("The cap is 12,500 rows", "The cap is 12,000 rows", "The cap is <mark>12,500</mark> rows"),
        ("It now opens late", "It opens late", "It <mark>now</mark> opens late"),
        ("Use <b> tags", "Use <i> tags", "Use &lt;<mark>b</mark>&gt; tags"),
        ("会议在周二举行", "会议在周四举行", "会议在周<mark>二</mark>举行"),
    ],
)
def test_the_difference_is_marked_and_text_stays_text(text, other, marked):
    assert differing_from(text, other) == marked


def test_one_click_settles_a_conflict_and_returns_to_the_same_view(acme, admin):
    pair = conflict(seo := acme.agent("seo"), seo)
    assert "<mark>24</mark>" in text_of(admin.page("health/"))

    done = admin.submit("health/keep-one/?namespace=team:growth", memory=pair, keeper=pair[1])
    assert done.redirect_chain[-1][0].endswith("/health/?namespace=team%3Agrowth")
    assert "No memories seem to contradict" in words_of(done)
    assert seo.contents() == [NEW]

    late = admin.post("health/keep-one/", memory=pair, keeper=pair[0])
    assert (late.status_code, "has changed since you saw it" in words_of(late)) == (400, True)

    undone = admin.submit(re.search(r'action="([^"?]*/undo/)', text_of(done))[1])
    assert "undone" in words_of(undone)
    assert seo.contents() == [NEW, OLD]


def test_a_correction_and_a_promotion_open_from_their_links(acme, admin):
    conflict(seo := acme.agent("seo"), seo)
    copies(seo, acme.agent("lead"))
    writer, page = acme.agent("writer"), admin.page("health/")

    correction, promotion = link_to(page, "Write the correction"), link_to(page, "Promote to team:growth")
    assert OLD in words_of(admin.client.get(correction))
    assert f"{writer.caller.actor.name} (workspace:writer) gains this fact" in words_of(admin.client.get(promotion))
    admin.submit(correction, content="Keys are kept for a week.")
    admin.submit(promotion)

    assert (set(seo.contents()), writer.contents()) == ({FACT, "Keys are kept for a week."}, [FACT])


def test_a_miss_is_answered_from_its_link(acme, admin):
    seo = acme.agent("seo")
    assert "The text of these queries is not kept" in words_of(admin.page("health/"))
    admin.submit("settings/change/", redact_secrets="on", keep_missed_queries="on")
    seo.recall("where is the brand guide")

    page = admin.page("health/")
    assert "1 of 1 query found nothing" in words_of(page)
    admin.submit(link_to(page, "Answer"), content=FACT, place="team:growth", previewed=True)
    assert seo.contents() == [FACT]


def test_unused_memories_are_retracted_in_bulk_and_one_is_brought_back(acme, admin):
    notes = (seo := acme.agent("seo")).commit_all([FACT, OLD])

    assert "Choose at least one" in words_of(admin.post("health/retract/", days=30))
    done = admin.submit("health/retract/", days=30, memory=[note["id"] for note in notes], previewed=True)
    assert "Retracted 2 memories" in words_of(done)
    admin.submit(f"memories/{notes[0]['id']}/bring-back/")
    assert seo.contents() == [FACT]


def test_a_long_list_goes_on_in_pages(acme, admin):
    acme.agent("seo").commit_all([f"Idempotency keys are kept for {hours} hours." for hours in range(10, 40)])
    embed_all()

    for part in ("conflicts", "unused"):
        page, seen = admin.page("health/", only=part), set()
        while True:
            seen |= set(re.findall(r"kept for (?:<mark>)?(\d+)", text_of(page)))
            if "next_url" not in page.context:
                break
            page = admin.client.get(admin.url("health/") + page.context["next_url"])
        assert len(seen) == 30
        assert page.context["paged"]


def test_an_auditor_reads_it_and_gets_no_buttons(acme, auditor):
    conflict(seo := acme.agent("seo"), seo)

    words = words_of(auditor.page("health/"))
    assert "Idempotency keys" in words
    assert "Keep" not in words
    assert Visitor.of(acme, "mia", "member", ["workspace:seo"]).get("health/").status_code == 403


def test_the_demo_has_something_in_every_part(tmp_path):
    demo.set_up_demo(Home(tmp_path), "http://localhost")
    embed_all()
    tend_health()
    operator = Visitor(User.objects.create_superuser("operator"), "acme")

    report = operator.page("health/").context["report"]
    assert [(older.place.namespace, newer.place.namespace) for older, newer in report.conflicts] == [
        ("org:acme", "team:platform"),
        ("team:growth", "team:growth"),
    ]
    assert {group.promote_to and group.promote_to.namespace for group in report.duplicates} == {"team:growth", None}
    assert [len(question.asked) for question in report.questions] == [3, 1]
    assert report.unused
    assert "No release goes out" in words_of(operator.page("proposals/"))


def test_a_user_who_only_asked_can_be_erased(acme, admin):
    acme.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
    acme.agent("seo").recall("apple trees", scope={"user": "dana"})

    assert "the kept text of 1 query" in words_of(admin.submit("erase/user/", user="dana"))
    admin.submit("erase/user/", user="dana", confirm="acme")
    assert admin.page("health/").context["report"].questions == []
