import os
import subprocess

import pytest

from sgm_client import repository
from sgm_client.transport import Failure

pytestmark = pytest.mark.pure


def git(folder, *arguments):
    settings = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always"]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *settings, *arguments], cwd=folder, env=environment, check=True, capture_output=True)


def project(folder):
    return repository.project_of(repository.find(folder))


@pytest.fixture
def shop(tmp_path):
    git(tmp_path, "init", "shop")
    git(tmp_path / "shop", "commit", "--allow-empty", "-m", "First")
    return tmp_path / "shop"


def test_clones_worktrees_and_submodules_agree(shop, tmp_path):
    git(tmp_path, "clone", "shop", "copy")
    git(tmp_path, "clone", "--bare", "shop", "bare")
    git(tmp_path, "init", "outer")
    git(tmp_path / "outer", "submodule", "add", str(shop), "vendored")
    for checkout in ("shop", "copy", "bare"):
        git(tmp_path / checkout, "worktree", "add", f"../{checkout}-fix")

    for checkout in ("shop", "copy", "shop-fix", "copy-fix", "bare-fix", "outer/vendored"):
        found = repository.find(tmp_path / checkout / "src")
        assert (found.name, found.root) == ("shop", tmp_path / checkout)
    assert (project(tmp_path / "outer"), project(tmp_path)) == ("outer", None)


@pytest.mark.parametrize("name", ["api", "店 舗", "می\u200cخواهم", 'a "b" #c; d\\e [f]'])
def test_the_git_setting_overrides_the_name_and_the_variable_overrides_both(shop, tmp_path, monkeypatch, name):
    git(shop, "config", "sgm.project", name)
    git(shop, "config", "sgm.other.project", "not this")
    git(shop, "worktree", "add", "../fix")
    monkeypatch.setenv("SGM_PROJECT", " ")
    assert (project(shop), project(tmp_path / "fix"), repository.find(shop).name) == (name, name, "shop")

    monkeypatch.setenv("SGM_PROJECT", "site")
    assert project(shop) == project(tmp_path) == "site"


def test_a_setting_that_was_typed_into_the_file_is_read(shop):
    (shop / ".git" / "config").write_bytes(b"\xef\xbb\xbf[SGM]\r\n# project = old\r\n  Project=api ; ours\r\n")

    assert project(shop) == "api"


def test_a_setting_in_an_included_file_is_read(shop):
    (shop / "team.gitconfig").write_text("[sgm]\nproject = a\\\npi\n")
    git(shop, "config", "include.path", "../team.gitconfig")

    assert project(shop) == "api"


def test_git_is_needed_only_where_a_project_may_be_set(shop, tmp_path, monkeypatch):
    git(tmp_path, "clone", "shop", "copy")
    git(shop, "config", "sgm.project", "api")
    monkeypatch.setenv("PATH", str(tmp_path))

    assert project(tmp_path / "copy") == "shop"
    with pytest.raises(Failure, match="git is not on the PATH"):
        project(shop)


@pytest.mark.parametrize("name", ["a\nb", "shop ", "x" * 201, "caf\udce9"], ids=ascii)
def test_a_name_that_cannot_be_sent_is_a_failure_and_not_every_project(name, tmp_path):
    with pytest.raises(Failure, match=r"sgm\.project"):
        repository.project_of(repository.Repository(name, tmp_path, tmp_path))
