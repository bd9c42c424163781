import shutil
from uuid import UUID

import pytest

from memories.actions.amend import pin
from memories.transfer.readers.markdown import parts_of, read_markdown
from orgtree.errors import Invalid
from tests.memories.transfer.exports import exported, stored

AGENTS = """\
---
tags: [ops, "#release"]
reviewed: 2025-03-04
source: the wiki
---
Read this first.

# Shop

## Build
Run `make`.

```sh
# not a heading
```

Deploy
------
Never on a Friday.
"""
SECTIONS = [
    "AGENTS\n\nRead this first.",
    "Shop > Build\n\nRun `make`.\n\n```sh\n# not a heading\n```",
    "Shop > Deploy\n\nNever on a Friday.",
]
TO_TEAM = ("--namespace", "team:growth")


@pytest.fixture
def notes(tmp_path):
    folder = tmp_path / "notes"
    write(folder / "AGENTS.md", AGENTS)
    write(folder / "docs" / "style.md", "# Style\nShort sentences.\n")
    return folder


@pytest.fixture
def sync(acme, run_import):
    return lambda path, *arguments: run_import(acme, path, *TO_TEAM, "--sync", *arguments)


@pytest.fixture
def current(acme):
    return lambda: sorted(content for content, is_current in stored(acme, "content", "current") if is_current)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("saved", [AGENTS, "\ufeff" + AGENTS.replace("\n", "\r\n"), f"\n{AGENTS}\n\n"])
def test_a_section_is_a_memory_led_by_its_headings(acme, run_import, tmp_path, saved):
    (tmp_path / "AGENTS.md").write_bytes(saved.encode())

    assert run_import(acme, tmp_path / "AGENTS.md", *TO_TEAM)[1:] == ([], "")

    assert stored(acme) == SECTIONS
    about = {"source": "AGENTS.md", "headings": ["Shop", "Deploy"], "reviewed": "2025-03-04"}
    assert stored(acme, "tags", "metadata")[2] == (["ops", "release"], about | {"front_matter_source": "the wiki"})


def test_a_folder_gives_its_rules_and_nothing_private_or_foreign(acme, run_import, notes, tmp_path):
    write(notes / ".cursor/rules/ts.mdc", "---\ndescription: Rule: types\nglobs: *.ts,*.tsx\n---\nNo any.")
    for other in ("node_modules/x/README.md", ".trash/old.md", "CLAUDE.local.md", "notes.txt", "../secret.md"):
        write(notes / other, "Not for the team")
    (notes / "link.md").symlink_to(tmp_path / "secret.md")

    outcome = run_import(acme, notes, *TO_TEAM)

    assert (len(outcome.messages), outcome.failure) == (2, "")
    assert stored(acme) == [*SECTIONS, "ts\n\nNo any.", "Style\n\nShort sentences."]
    assert stored(acme, "metadata")[3][0].items() >= {"globs": "*.ts,*.tsx", "description": "Rule: types"}.items()


def test_a_folder_leaves_out_what_git_ignores_unless_that_is_named(acme, run_import, tmp_path):
    rules = {".gitignore": "private/\n*.draft.md", ".git/info/exclude": "/mine.md", "docs/.gitignore": "!ok.draft.md"}
    names = ["mine.md", "private/a.md", "docs/private/b.md", "docs/c.draft.md", "docs/ok.draft.md", "docs/mine.md"]
    for name, text in (rules | {name: f"# {name}\nText" for name in names}).items():
        write(tmp_path / name, text)

    assert "git ignores them: 2" in run_import(acme, tmp_path / "docs", *TO_TEAM).messages[0]
    assert "git ignores them: 4" in run_import(acme, tmp_path, *TO_TEAM).messages[0]
    assert [text.split()[0] for text in stored(acme)] == ["docs/mine.md", "docs/ok.draft.md"]

    for named in ("private", "mine.md"):
        assert run_import(acme, tmp_path / named, *TO_TEAM).summary.startswith("Added 1")


def test_an_unchanged_run_writes_nothing_even_after_a_pin_or_an_export(acme, empty, run_import, sync, notes, stored):
    sync(notes)
    pin(acme.admin, UUID(acme.agent("seo").recall()["results"][0]["id"]), True)
    run_import(empty, exported(acme.control))
    before, commits = stored(), len(acme.events(action="commit"))

    for outcome in (sync(notes), run_import(empty, notes, *TO_TEAM, "--sync")):
        assert outcome == ("Added 0 memories. Already there: 4. Expired: 0.", [], "")
    assert (stored(), len(acme.events(action="commit"))) == (before, commits)


def test_a_sync_follows_edits_removals_and_returns(acme, run_import, sync, notes, current):
    sync(notes)
    before = current()
    acme.agent("seo").commit("An agent's own", scope="TEAM", key="notes")
    write(notes / "AGENTS.md", AGENTS.replace("Friday", "Monday") + "## Test\nRun it.")
    (notes / "docs" / "style.md").unlink()

    assert sync(notes, "--dry-run").summary.endswith(
        "1 memory. Already there: 2. Expired: 0. Superseded: 1. Retracted: 1."
    )
    assert "--sync" in run_import(acme, notes, *TO_TEAM, "--dry-run").messages[0]
    assert current() == sorted([*before, "An agent's own"])
    sync(notes)

    edited = SECTIONS[2].replace("Friday", "Monday")
    assert current() == sorted([*SECTIONS[:2], edited, "Shop > Test\n\nRun it.", "An agent's own"])
    assert dict(stored(acme, "content", "supersedes"))[edited] == dict(stored(acme, "content", "id"))[SECTIONS[2]]
    write(notes / "docs" / "style.md", "# Style\nShort sentences.\n")
    sync(notes)
    assert "Style\n\nShort sentences." in current()


def test_the_files_win_over_an_agent_only_in_a_sync(acme, run_import, sync, notes, current):
    sync(notes)
    before, seo = current(), acme.agent("seo")
    first, second, *_ = seo.recall()["results"]
    seo.commit("Anything goes", supersedes=first["id"])
    seo.retract(second)

    assert run_import(acme, notes, *TO_TEAM).summary.startswith("Added 0")
    assert "Anything goes" in current()
    sync(notes)
    assert current() == before


def test_without_a_sync_all_that_differs_is_named_and_not_counted_as_there(acme, run_import, notes, current):
    run_import(acme, notes, *TO_TEAM)
    acme.agent("seo").retract(acme.agent("seo").recall(key="md:notes/AGENTS.md#Shop > Build")["results"][0])
    before = current()
    write(notes / "AGENTS.md", AGENTS.replace("Friday", "Monday"))
    (notes / "docs" / "style.md").unlink()

    dry, outcome = (run_import(acme, notes, *TO_TEAM, *options) for options in (["--dry-run"], []))

    assert outcome.summary == "Added 0 memories. Already there: 2. Expired: 0. There, but out of recall: 1."
    assert (outcome.failure[:11], outcome.messages) == ("Problems: 1", dry.messages[1:])
    named = ["“Shop > Build” is left out", "“Shop > Deploy” differs", "style.md#Style was imported earlier"]
    for message, words in zip(dry.messages, named, strict=True):
        assert words in message and "--sync" in message and "--source" in message
    assert current() == before


def test_a_wrong_or_empty_path_retracts_nothing(sync, notes, tmp_path, current):
    sync(notes)
    before = current()
    (tmp_path / "empty" / "notes").mkdir(parents=True)
    write(tmp_path / "elsewhere" / "notes" / "AGENTS.md", "Other")
    write(notes / "AGENTS.md", "\n")

    for path in ("gone", "gone.md", "empty/notes", "elsewhere/notes", "notes/AGENTS.md"):
        assert sync(tmp_path / path).failure
    assert current() == before

    write(tmp_path / "shop" / "AGENTS.md", "Another project's")
    assert not sync(tmp_path / "shop").failure
    assert current() == sorted([*before, "AGENTS\n\nAnother project's"])
    assert sync(tmp_path / "elsewhere" / "notes", "--force").summary.endswith("Superseded: 1. Retracted: 3.")


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        (b"---\ntitle: x\ntags: [a\n---\nText", "AGENTS.md: line 3"),
        (b"# A\n\ncaf\xe9", "AGENTS.md: line 3: The text is in"),
    ],
)
def test_a_file_that_cannot_be_read_keeps_its_memories(sync, notes, current, damaged, cause):
    sync(notes)
    before = current()
    (notes / "AGENTS.md").write_bytes(damaged)

    outcome = sync(notes)

    assert outcome.failure and outcome.messages[0].startswith(cause)
    assert current() == before


def test_a_renamed_file_that_is_refused_is_not_lost(sync, notes, current):
    sync(notes)
    before = current()
    (notes / "docs" / "style.md").unlink()
    write(notes / "docs" / "new.md", f"---\ntags: {list(range(40))}\n---\n# Style\nShort sentences.")

    assert sync(notes).failure
    assert current() == before


def test_a_folders_sync_leaves_what_it_does_not_read(acme, sync, notes, current):
    write(notes / "llms.txt", "Imported by itself")
    sync(notes / "llms.txt", "--markdown")
    acme.agent("seo").commit("An agent's own", scope="TEAM", key="md:notes/todo")

    assert not sync(notes).failure
    assert {"llms\n\nImported by itself", "An agent's own"} < set(current())


@pytest.mark.parametrize(
    "origin", ["git@example.com:shop.git", "https://example.com/a/shop/", "/a/shop/.", "../shop/.git"]
)
def test_every_clone_and_part_of_a_repository_is_one_source(acme, sync, notes, tmp_path, current, origin):
    write(notes / ".git" / "config", f'[remote "origin"]\n\turl = {origin}\n')
    sync(notes)
    assert stored(acme, "key")[-1] == ("md:shop/docs/style.md#Style",)
    before, clone = current(), shutil.copytree(notes, tmp_path / "build-17")

    for path in (clone, clone / "docs", clone / "AGENTS.md"):
        assert sync(path).summary.startswith("Added 0")
    assert current() == before


@pytest.mark.parametrize(("earlier", "source"), [((), "shop"), (("--source", "notes"), "notes")])
def test_a_worktree_is_its_repository_unless_it_was_imported_under_its_own_name(
    acme, sync, notes, tmp_path, current, earlier, source
):
    git = tmp_path / "shop" / ".git"
    write(git / "worktrees" / "notes" / "commondir", "../..\n")
    write(git / "info" / "exclude", "mine.md\n")
    write(notes / ".git", f"gitdir: {git}/worktrees/notes\n")
    write(notes / "mine.md", "# Mine\nNot for the team.\n")
    sync(notes, *earlier)
    before = current()

    assert sync(notes).summary.startswith("Added 0")
    assert current() == before
    assert {key.partition("#")[0] for (key,) in stored(acme, "key")} == {
        f"md:{source}/AGENTS.md",
        f"md:{source}/docs/style.md",
    }


def test_long_sections_and_repeated_or_long_headings_lose_nothing(acme, sync, tmp_path):
    paragraphs = [f"Paragraph {number} {'word ' * 200}end" for number in range(100)]
    secret = "sgm_" + "a" * 48
    log = "\n\n".join(paragraphs)
    write(
        tmp_path / "a.md",
        f"# Log\n{log}\n# Log\nAgain\n# Log  (2)\nYet again\n# {'h' * 300}\nOne\n# {'h' * 301} {secret}\nTwo",
    )

    assert not sync(tmp_path / "a.md").failure

    assert all(paragraph in "".join(stored(acme)) for paragraph in [*paragraphs, "Again", "One", "Two"])
    assert [is_current for (is_current,) in stored(acme, "current")] == [True] * 6
    assert secret not in str(exported(acme.control))
    assert sync(tmp_path / "a.md").summary.startswith("Added 0")


@pytest.mark.pure
@pytest.mark.parametrize(
    ("text", "texts"),
    [
        ("---\nJust a line\n\n---\nMore", ["---\nJust a line\n\n---\nMore"]),
        ("---\n---\nText", ["Text"]),
        ("---\ntitle: Never closed\n# A\nText", ["---\ntitle: Never closed", "Text"]),
        ("# A\n> # Quoted\n\n    # Code", ["> # Quoted\n\n    # Code"]),
        ("# A\u2028\nOne\x0c\n# B\nTwo", ["One", "Two"]),
    ],
)
def test_what_only_looks_like_structure_stays_text(text, texts):
    assert [section.text for section in read_markdown(text).sections] == texts


@pytest.mark.pure
def test_front_matter_cannot_multiply_itself():
    with pytest.raises(Invalid, match="alias"):
        read_markdown("---\na: &a [x, x]\nb: [*a, *a]\n---\nText")


@pytest.mark.pure
def test_a_text_with_no_gaps_is_still_cut():
    assert list(parts_of("a" * 25, 10)) == ["a" * 10, "a" * 10, "a" * 5]
