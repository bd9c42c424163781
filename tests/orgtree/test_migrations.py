"""A released migration must do tomorrow what it did when it shipped."""

import ast
from pathlib import Path

import pytest
from django.core.management import call_command

ROOT = Path(__file__).parents[2]
APPS = ("orgtree", "memories", "sgm_site")
FROZEN = {f"{app}.migrations._frozen" for app in APPS}
FILES = sorted(path.relative_to(ROOT) for app in APPS for path in (ROOT / app).glob("migrations/*.py"))


def imported_by(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "." * node.level + (node.module or "")


@pytest.mark.pure
def test_migrations_import_only_libraries_and_frozen_helpers():
    ours = {(str(path), name) for path in FILES for name in imported_by(path) if name.split(".")[0] in (*APPS, "")}

    assert ours
    assert {(path, name) for path, name in ours if name not in FROZEN} == set()


@pytest.mark.parametrize("app", APPS)
def test_the_migrations_match_the_models(app):
    call_command("makemigrations", app, check=True, dry_run=True)
