"""A guess may order two notes that both answer. It never hides one, and never lends one relevance."""

import io
from importlib import import_module
from uuid import UUID

import pytest
from django.core.management import call_command
from django.db import connection

from memories.actions.embed import embed_batches
from memories.actions.health import settle, undo
from tests.cast import embed_all
from tests.memories.actions.health.facts import conflicts, insights

MARCH, JUNE = "2025-03-10", "2025-06-10"
PEANUTS, PENICILLIN = "Maria is allergic to peanuts", "Maria is allergic to penicillin"
RULES = """# Agents

## Setup
Install with `npm ci`. Run `npm run dev` to start the server.
## Style
Use Prettier, and run `npm run lint` before you commit.
## Testing
Use `npm test`. Each change needs a test.
## Security
Never commit secrets. Use the vault.
## Database
Use migrations. Never edit one that is merged.
## Commits
Use the imperative. Keep the subject under 50 characters.
## Reviews
Keep the subject under 72 characters.
"""


@pytest.fixture
def seo(acme):
    return acme.agent("seo")


@pytest.fixture
def shown(mcp):
    return lambda agent, query, **fields: mcp(agent, "recall_memory", query=query, **fields)["structuredContent"][
        "results"
    ]


def pair(agent, older, newer):
    made = agent.commit(older, occurred_at=MARCH), agent.commit(newer, occurred_at=JUNE)
    embed_all()
    return made


def marks(results):
    return [(result["content"], result["possibly_outdated_by"]) for result in results]


@pytest.mark.parametrize(
    ("older", "newer", "query"),
    [
        (PEANUTS, PENICILLIN, "can Maria eat peanuts?"),
        (PEANUTS, "Maria's doctor says that she reacts badly to penicillin", "can Maria eat peanuts?"),
        (
            "Reverted PR #812 because it broke the build",
            "Reverted PR #845 because it doubled memory use",
            "what broke the build?",
        ),
        ("IT owns the laptops", "We lost it among the laptops", "IT"),
        ("The EU cluster has 12 nodes", "The US cluster has 20 nodes", "how many nodes does the EU cluster have?"),
        ("客户对虾过敏", "客户对蟹过敏", "客户对虾过敏吗"),
    ],
)
def test_of_two_that_both_hold_the_asked_one_leads(seo, either_model, shown, older, newer, query):
    pair(seo, older, newer)

    assert marks(seo.recall(query)["results"]) == [(older, None), (newer, None)]
    assert shown(seo, query)[0]["content"] == older


def test_a_word_of_change_does_not_put_another_fact_first(seo):
    older, _ = pair(seo, "Passwords must have 14 characters or more", "A previous password may never be used again")

    assert seo.contents("what is the minimum length of a password?")[0] == older["content"]


def test_a_link_changes_no_relevance_and_a_successor_follows_however_poorly_it_fits(seo, shown):
    seo.commit_all(["The printer jams", "Invoices are approved on Thursdays", "Lunch is at noon", "The lift is slow"])
    old = seo.commit("Experiments are tracked in the shared spreadsheet", occurred_at=MARCH)
    new = seo.commit("We no longer use the shared spreadsheet; everything goes to Runboard", occurred_at=JUNE)
    query = "where do we track experiments?"
    sum(embed_batches())
    unlinked = {result["id"]: result["relevance"] for result in seo.recall(query)["results"]}

    embed_all()

    results = seo.recall(query)["results"]
    assert {result["id"]: result["relevance"] for result in results} == unlinked
    assert [result["score"] for result in results] == sorted((result["score"] for result in results), reverse=True)
    for answer in (results, shown(seo, query)):
        assert [(it["id"], it.get("follows")) for it in answer[:2]] == [(old["id"], None), (new["id"], old["id"])]
    assert seo.contents(query, min_relevance=0.6) == [it["content"] for it in shown(seo, query, min_relevance=0.6)]
    assert seo.contents(query, min_relevance=0.6) == [old["content"]]


def test_what_a_link_moves_up_takes_no_place_if_it_is_filtered_out(seo, shown):
    old, _ = pair(seo, "Our CI runs on Jenkins", "We switched from Jenkins to GitHub Actions")
    query = "what does our CI run on?"
    assert seo.contents(query)[0] != old["content"]

    for results in (
        seo.recall(query, limit=1, min_relevance=0.6)["results"],
        shown(seo, query, limit=1, min_relevance=0.6),
    ):
        assert [result["id"] for result in results] == [old["id"]]


def test_long_rivals_are_not_aligned(acme, seo, monkeypatch):
    """That can take the cube of their length."""
    seo.commit("pixel mask " + "0 1 " * 200, occurred_at=MARCH)
    rule = acme.control.commit("pixel mask " + "1 1 0 " * 130, scope="GLOBAL", occurred_at=JUNE)
    monkeypatch.setattr("memories.search.freshness.align", None)

    assert seo.contents("pixel mask 0 1 0 1")[0] == rule["content"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The orders service calls the inventory service", "The inventory service calls the orders service"),
        ("客户对虾过敏", "客户对蟹过敏"),
        ("Der Kunde möchte angerufen werden", "Der Kunde möchte nicht angerufen werden"),
        ("To go up, run cd ..", "To go up, run cd ."),
        ("Start the build with -v", "Start the build with -V"),
        ("Release notes go out on Thursdays", "Release notes always go out on Thursdays"),
    ],
)
def test_other_words_are_never_folded(seo, either_model, shown, one, other):
    seo.commit_all([one, other])
    embed_all()

    assert {result["content"] for result in shown(seo, one)} == {one, other}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"tags": ["staging"]}, {"tags": ["production"]}),
        ({"metadata": {"host": "a"}}, {"metadata": {"host": "b"}}),
        ({"occurred_at": "2025-03-10T08:00Z"}, {"occurred_at": "2025-03-10T20:00Z"}),
        ({"expires_at": "2099-01-01"}, {}),
        ({"key": "a"}, {"key": "b"}),
        ({}, {"scope": {"project": "api"}}),
    ],
)
def test_nor_are_the_same_words_that_something_else_tells_apart(seo, shown, one, other):
    ids = {seo.commit("The backup failed", **fields)["id"] for fields in (one, other)}
    embed_all()

    assert {result["id"] for result in shown(seo, "backup")} == ids


def test_other_tags_leave_a_change_in_doubt(acme, seo):
    for seconds, tag in ((30, "staging"), (60, "production")):
        seo.commit(f"The timeout is {seconds} seconds", tags=[tag])
    embed_all()

    assert [mark for _, mark in marks(seo.recall("timeout")["results"])] == [None, None]
    assert len(conflicts(acme.control)) == 1


def import_markdown(path, text):
    path.write_text(text)
    call_command("import", path, tenant="acme", namespace="workspace:seo", stdout=io.StringIO(), stderr=io.StringIO())
    embed_all()


def test_sections_of_one_source_never_outdate_each_other(acme, seo, either_model, tmp_path):
    import_markdown(tmp_path / "AGENTS.md", RULES)
    import_markdown(tmp_path / "limits.md", "## Limit\nThe cap is 10 rows.\n## Limit\nThe cap is now 20 rows.\n")

    first, *others = seo.recall("how do I run the tests")["results"]

    assert first["metadata"]["headings"] == ["Agents", "Testing"]
    assert not [it for it in others if it["match"] == "strong" and "npm run" not in it["content"]]
    assert {it["possibly_outdated_by"] for it in [first, *others]} == {None}
    assert conflicts(acme.control) == []


def test_nor_are_they_duplicates_unless_their_words_are_the_same(acme, tmp_path):
    import_markdown(tmp_path / "AGENTS.md", "## Tests\nRun the 3 suites\n## Tests\nAlways run the 3 suites\n")
    assert insights(acme.control)["duplicates"] == []

    import_markdown(tmp_path / "CLAUDE.md", "## Tests\nRun the 3 suites\n")
    assert [len(group["memories"]) for group in insights(acme.control)["duplicates"]] == [2]


def test_entries_under_one_heading_are_each_their_own(seo, either_model):
    entries = ["We chose Postgres for storage", "We chose React for the UI", "We host on Hetzner", "We log to Loki"]
    for month, entry in enumerate(entries, 1):
        seo.commit(f"## Decision\n\n{entry}", occurred_at=f"2025-0{month}-01")
    embed_all()

    results = seo.recall("what did we choose for storage?")["results"]

    assert entries[0] in results[0]["content"]
    assert {result["possibly_outdated_by"] for result in results} == {None}


def test_unrelated_notes_in_another_script_are_not_linked_or_hinted(seo, either_model, superuser_sql):
    notes = [
        "Принтер часто зажёвывает бумагу",
        "Счета согласует бухгалтерия",
        "Кошка спит на батарее",
        "Ключи лежат в сейфе",
    ]
    hints = [seo.commit(note, similar=True)["similar"] for note in notes]
    embed_all()

    assert (hints, superuser_sql.execute("SELECT * FROM memory_plugin.link").fetchall()) == ([[]] * 4, [])


def test_match_holds_in_chinese(seo, either_model):
    refunds = "退款需要三到五个工作日到账"
    others = [
        "订单发货延迟，已安排加急处理",
        "忘记密码时可以用验证码重置",
        "发票可在三十天内申请",
        "会员积分年底清零",
        "商品损坏可以免费换货",
    ]
    seo.commit_all([refunds, *others])
    embed_all()

    assert seo.recall("昨天的足球比赛谁赢了")["match"] == "none"
    assert seo.contents("退款需要几个工作日", min_relevance=0.3)[0] == refunds


def test_the_default_model_finds_across_languages(seo):
    seo.commit_all(["Refunds take five working days", "The printer jams", "Our cat sleeps on the sofa"])

    for query in ("退款要多久", "Wie lange dauert eine Rückerstattung?", "сколько ждать возврата денег"):
        assert seo.contents(query, min_relevance=0.3)[0] == "Refunds take five working days"


def test_a_terse_fact_is_found(seo, either_model, shown):
    seo.commit("Prefers trains")

    assert [result["content"] for result in shown(seo, "how does she travel?")] == ["Prefers trains"]
    assert shown(seo, "best way to prune an apple tree") == []


def test_an_arabic_singular_finds_its_plural(seo, either_model):
    seo.commit_all([trucks := "وصلت الشاحنات إلى المستودع", "المفاتيح عند الحارس", "يغلق المطعم ظهرا"])

    assert seo.contents("شاحنة", min_relevance=0.6) == [trucks]


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize("query", ["when does travel need approval?", "does travel over 800 need approval?", "800"])
def test_a_locked_rule_leads_its_rival_but_not_another_subject(acme, seo, shown, linked, query):
    rule = acme.control.commit("Travel over 300 needs approval", namespace="team:growth", locked=True)["content"]
    seo.commit("Travel over 800 needs approval")
    hardware = seo.commit("Hardware over 950 needs approval")["content"]
    if linked:
        embed_all()

    assert seo.contents(query, min_relevance=0.3)[0] == shown(seo, query)[0]["content"] == rule
    assert seo.contents("when does hardware need approval?")[0] == hardware


def test_a_global_fact_does_not_lead_the_note_that_was_asked_for(acme, seo):
    acme.control.commit(PENICILLIN, scope="GLOBAL")
    seo.commit(PEANUTS)
    embed_all()

    assert seo.contents("can Maria eat peanuts?") == [PEANUTS, PENICILLIN]


before_distributing = pytest.mark.not_on_citus("that migration comes before `sgm distribute`")


def upgrade():
    """As the server's own role, which row-level security binds."""
    with connection.cursor() as cursor:
        cursor.execute(import_module("memories.migrations.0020_links_made_again").QUEUE_STORED_MEMORIES)


@pytest.mark.parametrize("undone", [False, True])
@before_distributing
def test_an_upgrade_keeps_a_whole_group_apart(acme, seo, shown, superuser_sql, undone):
    ids = [UUID(seo.commit("The backup failed", scope={"session": name})["id"]) for name in "abc"]
    embed_all()
    superuser_sql.execute("DELETE FROM memory_plugin.link WHERE newer_id - older_id = 2")
    settle.keep_all(acme.admin, ids)
    if undone:
        undo.undo(acme.admin, acme.events(action="insight.settle")[0].id)

    upgrade()
    embed_all()

    assert len(shown(seo, "backup")) == (1 if undone else 3)


@before_distributing
def test_a_conflict_that_was_settled_before_an_upgrade_comes_back_if_undone(acme, seo):
    older, newer = pair(seo, "The cap is 10 rows", "The cap is 20 rows")
    settle.keep_one(acme.admin, [UUID(older["id"]), UUID(newer["id"])], UUID(newer["id"]))

    upgrade()
    embed_all()
    undo.undo(acme.admin, acme.events(action="insight.settle")[0].id)

    assert conflicts(acme.control) == [(older["content"], newer["content"])]


@before_distributing
def test_an_upgrade_makes_links_again_and_keeps_what_people_decided(acme, seo, superuser_sql):
    pair(seo, PEANUTS, PENICILLIN)
    _, changed = pair(seo, "The cap is 10 rows", "The cap is 20 rows")
    kept = pair(seo, "The timeout is 30 seconds", "The timeout is 60 seconds")
    seo.commit("وصلت الشاحنات")
    embed_all()
    settle.keep_all(acme.admin, [UUID(memory["id"]) for memory in kept])
    superuser_sql.execute("UPDATE memory_plugin.link SET confidence = 0.99")

    upgrade()

    assert dict(superuser_sql.execute("SELECT kind, count(*) FROM memories_chore GROUP BY 1").fetchall()) == {
        "link": 7,
        "terms": 1,
    }
    embed_all()
    assert [it for it in marks(seo.recall("Maria cap timeout")["results"]) if it[1]] == [
        ("The cap is 10 rows", changed["id"])
    ]
    decided = (kept[0]["content"], kept[1]["content"])
    assert decided not in conflicts(acme.control)
    undo.undo(acme.admin, acme.events(action="insight.settle")[0].id)
    assert decided in conflicts(acme.control)
