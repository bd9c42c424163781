"""The manual's links, and the parts of it that come from the code."""

import re
import runpy
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest

from sgm_site import cli

pytestmark = pytest.mark.pure

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]
SOURCES = ("sgm_site", "orgtree", "memories", "templates", "benchmarks", "clients/python/sgm_client", "examples")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))


def exists(path, anchor=""):
    if not anchor or not path.exists():
        return path.exists()
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {path}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not exists(page.parent / (path or page.name), anchor)
    ]

    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {ROOT / path for path, _ in links(PAGES[0])} == set()


def test_every_source_file_that_the_manual_names_exists():
    named = rf"`((?:{'|'.join(SOURCES)}|tests|docs)/[\w/.]*)`"

    assert [path for page in PAGES for path in re.findall(named, prose(page)) if not exists(ROOT / path)] == []


def test_every_page_that_the_source_names_exists():
    files = [path for folder in SOURCES for kind in ("py", "html") for path in (ROOT / folder).rglob(f"*.{kind}")]

    broken = [
        f"{file.relative_to(ROOT)}: {path}"
        for file in [*files, ROOT / "compose.yaml", ROOT / "clients/python/README.md"]
        for path, anchor in re.findall(r"\b(docs/[\w/-]+\.md)#?([\w-]*)", file.read_text(encoding="utf-8"))
        if not exists(ROOT / path, anchor)
    ]

    assert broken == []


def test_the_command_prints_the_installed_version(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["sgm", "--version"])
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "sgm_site.settings")  # so that it is put back afterwards

    cli.main()

    assert capsys.readouterr().out == f"sgm {version('sgm')}\n"


def test_the_changelog_begins_with_this_version():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]

    assert re.findall(r"^## (.*)", prose(ROOT / "CHANGELOG.md"), re.M)[0] == declared


@pytest.fixture
def describe_variables():
    return runpy.run_path(str(ROOT / "docs" / "generate.py"))["describe_variables"]


def test_a_setting_is_described_by_its_comment_and_its_default(describe_variables):
    source = '# SGM_A: The first,\n# at length.\n# SGM_B: The second.\na = env.str("SGM_A", "") or "x"\nb = f("SGM_B")'

    assert describe_variables([source]) == [("`SGM_A`", "`x`", "The first, at length."), ("`SGM_B`", "", "The second.")]


@pytest.mark.parametrize("source", ['os.environ.get("SGM_NEW")', "# SGM_NEW: Nothing reads it."])
def test_a_setting_needs_both_a_comment_and_a_reader(describe_variables, source):
    with pytest.raises(SystemExit, match="SGM_NEW"):
        describe_variables([source])
