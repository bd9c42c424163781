"""The Context page, before and after the worker has counted the trail."""

from datetime import timedelta
from unittest import mock

import pytest
from django.utils import timezone

from memories.actions.commit import commit
from memories.actions.drafts import Draft
from memories.actions.health import context_report, report
from memories.places import NamedPlace
from memories.storage import context_counts, usage
from orgtree.people import actions as people
from orgtree.people.connections import connect
from orgtree.tenants.actions import delete_tenant
from orgtree.tokens.actions import rotate_token
from orgtree.tokens.authentication import authenticate_connection
from orgtree.tree.nodes import change_node, create_node, delete_node
from tests.cast import TESTER, Api, embed_all
from tests.memories.actions.health.facts import give, insights
from tests.sgm_site.console.visitors import Visitor, shown_once, words_of
from tests.sweeps import tend_health

FIX = "If pytest says that the database is being accessed by other users, stop the worker first."


@pytest.fixture(params=["from the trail", "rolled up"])
def settle(request, roll_up):
    return roll_up if request.param == "rolled up" else lambda: None


@pytest.fixture
def roll_up(monkeypatch):
    monkeypatch.setattr(report, "COMMIT_LAG", timedelta())
    return tend_health


def connection(visitor, workspace, shares=False):
    token = connect(people.enter(visitor.person, "acme")[1], f"workspace:{workspace}", "Editor", False, shares)
    return authenticate_connection(token.tenant_id, token.id)


def counts(visitor, **filters):
    return visitor.page("context/", **filters).context["counts"].busiest


def most_given(visitor, **filters):
    return [(memory.content, times) for memory, times in visitor.page("context/", **filters).context["most_given"]]


def test_a_users_own_note_is_not_listed_whoever_wrote_it(acme, admin):
    acme.agent("seo").context(user="al").commit(FIX)

    assert acme.agent("seo", user="al").ok("POST", "/context", {"prompt": FIX})["results"]
    assert most_given(admin) == []


def test_a_teammates_fix_shows_wherever_a_recalled_one_would(acme, admin, settle):
    fix, seo = acme.agent("lead").commit(FIX, scope="TEAM"), acme.agent("seo").context(project="shop")
    embed_all()
    for prompt in (FIX, "ok"):
        seo.ok("POST", "/context", {"prompt": prompt})
    settle()

    assert (counts(admin), most_given(admin)) == ({("team:growth", "shop"): (2, 1, 0)}, [(FIX, 1)])
    assert [str(it) for it in acme.events(action="insights")[-1].memory_ids] == [fix["id"]]
    overview = admin.page("")
    assert "1 of 2 prompts got context in the last 30 days" in words_of(overview)
    assert (str(overview.context["activity"].busiest[0][0].id), overview.context["charts"][1]["total"]) == (
        seo.token_id,
        2,
    )
    health = insights(acme.control)
    assert (health["unused"], health["misses"]) == ([], [])  # staying quiet is no miss
    assert seo.token_id in [reader.id for *_, reader in admin.page(f"memories/{fix['id']}/").context["readers"]]
    trail = words_of(admin.page("audit/", action="context"))
    assert ("given 1 memory with a prompt" in trail, "given no memory with a prompt" in trail) == (True, True)


def test_prompts_are_counted_by_team_and_project_with_briefings_apart(acme, admin, settle, superuser_sql):
    superuser_sql.execute("UPDATE orgtree_node SET created_at = now() - interval '99 days'")
    rule, seo = acme.control.commit("A rule", pinned=True), acme.agent("seo").caller
    with mock.patch.object(timezone, "now", return_value=timezone.now() - timedelta(31)):
        give(seo, project="old")
    give(seo), give(seo, rule, briefing=True), give(seo, briefing=True), give(seo, project="")
    give(acme.agent("writer").caller), give(acme.agent("solo").caller)
    assert acme.agent("seo").request("POST", "/context", {"namespace": "team:sales"}).status_code == 403
    settle()

    growth = {("team:growth", "shop"): (1, 0, 2), ("team:content", "shop"): (1, 0, 0)}
    assert counts(admin) == growth | {("team:growth", ""): (1, 0, 0), ("org:acme", "shop"): (1, 0, 0)}
    assert counts(admin, team="team:growth", project="shop") == growth
    assert most_given(admin) == []


def test_each_event_counts_once_while_the_roll_up_catches_up(acme, admin, roll_up, monkeypatch):
    monkeypatch.setattr(usage, "WINDOW", 4)
    fix, seo = acme.agent("lead").commit(FIX, scope="TEAM"), acme.agent("seo").caller
    for _ in range(9):
        give(seo, fix)
    while report.count_recalls(acme.tenant.pk):
        assert context_report.count_context(acme.admin) == (9, 9, 0)
    give(seo, fix)
    assert most_given(admin) == [(FIX, 10)]


def test_a_page_says_what_it_leaves_out(acme, admin, monkeypatch):
    for project in ("a", "b", "b"):
        give(acme.agent("seo").caller, project=project)
    monkeypatch.setattr(context_report, "PROJECTS", 1)
    page = admin.page("context/")
    assert (list(page.context["counts"].busiest), page.context["counts"].total) == ([("team:growth", "b")], (3, 0, 0))
    assert "Name a team or a project to see others" in words_of(page)

    monkeypatch.setattr(context_counts, "WINDOW", 2)
    assert "not counted yet" in words_of(admin.page("context/"))


def test_only_someone_other_than_the_author_counts(acme, admin, settle):
    mia = Visitor.of(acme, "mia", "lead", ["team:growth"], "mia@acme")
    bot = acme.agent("seo")
    same = {
        "mia": [
            people.enter(mia.person, "acme")[1],
            *(
                connection(mia, "seo"),
                connection(mia, "lead", shares=True),
                acme.agent("writer", user="mia@acme").caller,
            ),
        ],
        "ada": [people.enter(admin.person, "acme")[1], connection(admin, "seo")],
        "the agent of seo": [bot.caller, acme.agent("seo").caller],
        "the agent of lead": [acme.agent("lead").caller],
    }
    rotated = Api(rotate_token(acme.admin, bot.token_id, grace_seconds=60)[1])
    same["the agent of seo"].append(rotated.caller)
    readers = [caller for callers in same.values() for caller in callers if caller.is_agent]
    expected = {}
    for who, callers in same.items():
        for number, author in enumerate(callers):
            draft = Draft(content=f"By {who}, {number}", naming=NamedPlace("" if author.is_agent else "team:growth"))
            [written] = commit(author, [draft])
            if not written.record.place.user:
                expected[draft.content] = sum(reader not in callers for reader in readers)
            for reader in readers:
                give(reader, {"id": written.record.uuid})
    settle()

    assert dict(most_given(admin)) == expected


def test_a_person_stays_the_author_when_their_workspace_is_deleted(acme, admin, settle):
    [shared] = commit(connection(admin, "lead", shares=True), [Draft(FIX, NamedPlace("team:growth"))])
    delete_node(acme.admin, "workspace:lead")
    for reader in (connection(admin, "seo"), acme.agent("seo").caller):
        give(reader, {"id": shared.record.uuid})
    settle()

    assert most_given(admin) == [(FIX, 1)]


def test_a_correction_keeps_the_count_and_what_has_ended_is_not_shown(acme, admin, settle, expire):
    author, seo = acme.agent("lead"), acme.agent("seo").caller
    old, kept, *ended = author.commit_all(["Old", "Kept", "Erased", "Retracted", "Expired"], scope="TEAM")
    give(seo, old, kept, *ended), give(seo, old, *ended)
    give(seo, author.commit("New", supersedes=old["id"]), project="blog")
    settle()
    author.ok("DELETE", f"/memories/{ended[0]['id']}"), author.retract(ended[1]), expire(ended[2])

    assert most_given(admin) == [("New", 3), ("Kept", 1)]
    assert most_given(admin, project="blog") == [("New", 1)]


def test_a_lead_counts_only_its_subtrees_prompts_and_memories(acme, auditor, settle, monkeypatch):
    lead = Visitor.of(acme, "lena", "lead", ["team:content"])
    ours, above = (acme.control.commit(team, namespace=f"team:{team}") for team in ("content", "growth"))
    writer = acme.agent("writer").caller
    give(writer, ours, above), give(writer, above), give(acme.agent("closer").caller, ours, project="secret")
    change_node(acme.admin, "workspace:closer", parent="team:content")
    settle()

    assert most_given(auditor) == [("growth", 2), ("content", 2)]
    monkeypatch.setattr(context_report, "MEMORIES", 1)  # so that a hidden memory would take the only place
    assert (counts(lead), most_given(lead)) == ({("team:content", "shop"): (2, 2, 0)}, [("content", 1)])
    assert lead.page("").context["context_counts"] == (2, 2, 0)
    assert "team:sales" not in words_of(lead.page("audit/", action="context"))
    outside, missing = (lead.get("context/", team=team) for team in ("team:sales", "team:none"))
    assert (outside.status_code, words_of(outside)) == (missing.status_code, words_of(missing))
    assert outside.status_code in (400, 403)
    assert Visitor.of(acme, "mo", "member", ["workspace:writer"]).get("context/").status_code == 403


def test_a_new_team_gets_nothing_of_the_one_whose_slug_it_took(acme, admin, settle):
    create_node(acme.admin, "team", "labs")
    change_node(acme.admin, "workspace:solo", parent="team:labs")
    give(acme.agent("solo").caller, acme.control.commit("A rule"))
    settle()
    change_node(acme.admin, "workspace:solo", parent="team:sales")
    delete_node(acme.admin, "team:labs")
    create_node(acme.admin, "team", "labs")

    assert (counts(admin), most_given(admin)) == ({}, [])


def test_the_counts_go_with_their_memory_and_their_tenant(acme, roll_up, superuser_sql):
    def rows():
        sql = "SELECT count(*) FROM memory_plugin.{}"
        return [superuser_sql.execute(sql.format(it)).fetchone()[0] for it in ("use_by_others", "context_count")]

    give(acme.agent("seo", user="al").caller, acme.agent("seo").commit("Likes tea", scope={"user": "al"}))
    roll_up()
    assert rows() == [1, 1]
    acme.control.ok("POST", "/erase", {"scope": {"user": "al"}, "cross_scope": True})
    assert rows() == [0, 1]
    delete_tenant(TESTER, acme.tenant, "acme")
    assert rows() == [0, 0]


def test_a_misshapen_event_or_author_does_not_stop_the_count(acme, admin, settle, superuser_sql):
    fix = acme.agent("lead").commit(FIX, scope="TEAM")
    superuser_sql.execute("UPDATE memory_plugin.memory SET author_id = 'from an import'")
    give(acme.agent("seo").caller, fix, project=["x" * 9000], briefing="no")
    settle()

    assert most_given(admin) == [(FIX, 1)]


def test_an_empty_page_gives_the_setup_command(admin):
    assert shown_once(admin.page("context/"), "setup") == "sgm-client setup --url http://localhost"
    assert "No agent asked for context there" in words_of(admin.page("context/", project="shop"))
