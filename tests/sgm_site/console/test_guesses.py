"""Matches in search results, and links on a memory's page."""

from uuid import UUID

import pytest

from memories.actions import read
from orgtree.errors import Forbidden
from orgtree.tokens.authentication import with_context
from sgm_site.installation import demo
from sgm_site.installation.home import Home
from tests.cast import Api, embed_all
from tests.sgm_site.console.visitors import text_of, words_of

OLD, NEW = "The weekly traffic report goes out on Tuesdays.", "The weekly traffic report now goes out on Thursdays."
QUESTION = "when does the traffic report go out"


@pytest.fixture
def link(superuser_sql):
    def store(older, newer, relation="changes", confidence=0.9):
        superuser_sql.execute(
            """INSERT INTO memory_plugin.link (tenant_id, older_id, newer_id, relation, confidence)
               SELECT a.tenant_id, a.id, b.id, %s, %s FROM memory_plugin.memory a, memory_plugin.memory b
               WHERE a.tenant_id = b.tenant_id AND a.uuid = %s AND b.uuid = %s""",
            [relation, confidence, older["id"], newer["id"]],
        )

    return store


def page_of(visitor, memory):
    return visitor.page(f"memories/{memory['id']}/")


def others(visitor, memory):
    return [guess.other.content for guess in page_of(visitor, memory).context["linked"].guesses]


@pytest.mark.parametrize("path", ["memories/", "recall/"])
def test_results_show_their_match_and_what_outdates_them(acme, auditor, path):
    seo = acme.agent("seo")
    seo.commit(OLD)
    new = seo.commit(NEW)
    embed_all()
    page = auditor.submit(path, query=QUESTION, token=seo.token_id)
    relevance = seo.recall(QUESTION)["results"][0]["relevance"]
    assert f"Strong match relevance {relevance:.2f}" in words_of(page)
    assert words_of(page).index(NEW) < words_of(page).index(OLD) < words_of(page).index("Possibly outdated by")
    assert f'{new["id"]}/">a later memory' in text_of(page)
    assert "Nothing relevant" not in words_of(page)
    far = words_of(auditor.submit(path, query="pruning apple trees", token=seo.token_id))
    assert "Nothing relevant" in far and far.count("No match relevance") == 2
    assert "relevance" not in words_of(auditor.submit(path, token=seo.token_id))


@pytest.mark.parametrize(
    ("scope", "relation", "on_older", "on_newer"),
    [
        ({"namespace": "team:growth"}, "changes", "changed by", "to change"),
        ({"namespace": "team:growth"}, "restates", "restated by", "to restate"),
        ({"scope": "GLOBAL"}, "changes", "contradicted by", "to contradict"),
        ({"scope": "GLOBAL"}, "restates", "restated by", "to restate"),
    ],
)
def test_a_link_shows_at_both_ends(acme, auditor, link, scope, relation, on_older, on_newer):
    older, newer = acme.control.commit("Old <b>text</b>", **scope), acme.agent("seo").commit("New <b>text</b>")
    link(older, newer, relation)
    for memory, verb, other in [(older, on_older, newer), (newer, on_newer, older)]:
        page = page_of(auditor, memory)
        assert f"Seems {verb} confidence 0.90 {other['content']}" in words_of(page)
        assert ("cannot outrank" in words_of(page)) == ("contradict" in verb)
        assert "<b>" not in text_of(page)
        event = acme.events(action="links")[-1]
        assert (event.actor_name, event.memory_ids, event.detail["of"]) == ("otto", [UUID(other["id"])], memory["id"])


def test_only_likely_links_between_live_memories_show(acme, auditor, link, expire, monkeypatch):
    seo = acme.agent("seo")
    note, *later = seo.commit_all(["Note", "Sure", "Likely", "Doubtful", "Retracted", "Replaced", "Expired"])
    for memory, confidence in zip(later, [0.9, 0.5, 0.3, 0.9, 0.9, 0.9], strict=True):
        link(note, memory, confidence=confidence)
    retracted, replaced, expired = later[3:]
    seo.retract(retracted)
    seo.commit("Its successor", supersedes=replaced["id"])
    expire(expired)
    assert (others(auditor, note), others(auditor, retracted)) == (["Sure", "Likely"], [])
    monkeypatch.setattr(read, "GUESSES_SHOWN", 1)
    assert others(auditor, note) == ["Sure"]
    assert "Only the surest 1" in words_of(page_of(auditor, note))


def test_links_need_oversight_and_a_readable_other_end(acme, link):
    seo = acme.agent("seo")
    note = seo.commit("Note")
    for user in ("alice", "bob"):
        link(note, seo.commit(f"About {user}", scope={"user": user}))
    guesses, _ = read.read_links(with_context(acme.auditor.caller, "alice", ""), UUID(note["id"]))
    assert [guess.other.content for guess in guesses] == ["About alice"]
    with pytest.raises(Forbidden):
        read.read_links(seo.caller, UUID(note["id"]))


def test_the_demo_has_a_pinned_rule_and_a_fact_that_changed(tmp_path):
    home = Home(tmp_path)
    demo.set_up_demo(home, "http://localhost")
    embed_all()
    seo = Api(home.read_state("demo")["acme"]["workspace:seo"])
    assert seo.contents()[0] == "Never email a customer without a person's approval."
    new, old, *_ = seo.recall(QUESTION)["results"]
    assert (new["content"], old["content"], old["possibly_outdated_by"]) == (NEW, OLD, new["id"])
    assert seo.recall("apple trees")["match"] == "none"
    for query in ("deploy", "how do we deploy?"):
        assert seo.contents(query)[0] == "We deploy via staging-<sha>, never :latest."


def test_recall_as_says_why_a_memory_is_missed(acme, globex, auditor):
    seo = acme.agent("seo")
    answer, lower = seo.commit(NEW, tags=["seo"]), seo.commit("The <b>printer</b> jams")
    seo.retract(retracted := seo.commit(OLD))
    cases = [
        (answer, {}, "Returned. It is result 1."),
        (acme.agent("closer").commit(OLD), {}, "Not visible. This token may not read"),
        (seo.commit(OLD, scope={"user": "alice"}), {}, "Not visible. This token may read it, but"),
        (retracted, {}, "Not current. It has been retracted."),
        (lower, {"tags": "seo"}, "Filtered out."),
        (lower, {"limit": 1}, "Ranked lower. It is number 2"),
    ]
    for memory, fields, reason in cases:
        page = auditor.submit("recall/", query=QUESTION, token=seo.token_id, memory=memory["id"], **fields)
        assert reason in words_of(page)
        assert "Relevance from meaning" in words_of(page) and "<b>" not in text_of(page)
        assert UUID(memory["id"]) in acme.events(action="recall")[-1].memory_ids

    foreign = globex.agent("seo").commit("Theirs alone")
    page = words_of(auditor.post("recall/", query=QUESTION, token=seo.token_id, memory=foreign["id"]))
    assert "No memory has this id" in page and "Theirs alone" not in page


def test_recall_as_reads_dates_in_the_tenants_zone(acme, auditor):
    acme.control.request("PATCH", "/settings", {"time_zone": "America/Los_Angeles"})
    seo = acme.agent("seo")
    seo.commit(NEW, occurred_at="2025-06-17T17:00-07:00")

    assert NEW in words_of(auditor.submit("recall/", token=seo.token_id, until="2025-06-17"))
    assert NEW not in words_of(auditor.submit("recall/", token=seo.token_id, since="2025-06-18"))


def test_a_rule_that_leads_a_good_match_does_not_make_it_irrelevant(acme, auditor):
    seo = acme.agent("seo")
    acme.control.commit("Travel over 300 needs approval", namespace="team:growth", locked=True)
    seo.commit_all(["Travel over 800 needs approval from Priya in finance", "The printer jams", "Lunch is at noon"])
    embed_all()

    page = words_of(auditor.submit("recall/", token=seo.token_id, query="who is Priya in finance?"))

    assert page.index("No match") < page.index("Strong match") and "Nothing relevant" not in page
