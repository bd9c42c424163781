"""Which git repository a folder is in. It reads git's files, since git may be missing and takes time to start."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sgm_client.transport import Failure

LONGEST_NAME = 200

_ORIGIN = re.compile(r'\[remote "origin"\][^\[]*?\burl *= *(.+)')
_MAY_NAME_A_PROJECT = re.compile(r"project\s*=|\[include", re.IGNORECASE)


class Repository(NamedTuple):
    name: str  # that its clones and worktrees share
    root: Path  # of this checkout
    git: Path  # the folder with its settings, which worktrees share


def find(folder: Path) -> Repository | None:
    """`folder` is absolute, with its links resolved."""
    root = next((above for above in (folder, *folder.parents) if os.path.exists(above / ".git")), None)  # noqa: PTH110 - never raises
    if root is None:
        return None
    git, name = root / ".git", root.name
    if link := re.match(r"gitdir: ([^\0\n]+)", _text(git)):  # a worktree or a submodule
        git = root / link[1]
        if common := _text(git / "commondir").strip():
            git = Path(os.path.realpath(git / common))
            name = git.parent.name if git.name in (".git", ".bare") else git.name.removesuffix(".git")
    origin = _ORIGIN.search(_text(git / "config"))
    # A local origin may end in /. or /.git.
    names = (part.removesuffix(".git") for part in reversed(re.split(r"[/:\\]", origin[1].strip() if origin else "")))
    return Repository(next((each for each in names if each.strip(".")), name), root, git)


def project_of(repository: Repository | None) -> str | None:
    """A name that cannot be sent is a `Failure`: with no name, a request would cover every project."""
    project = os.environ.get("SGM_PROJECT", "").strip() or (repository and _project_in_git(repository))
    if project and (len(project) > LONGEST_NAME or project != project.strip() or any(map(_is_control, project))):
        raise Failure(
            f"The project's name is over {LONGEST_NAME} characters, or holds control characters or outer spaces. "
            "Choose another with `git config sgm.project NAME` or SGM_PROJECT."
        )
    return project or None


def header_for(project: str | None) -> dict[str, str]:
    return {"SGM-Repository": project} if project else {}


def git_config(folder: Path, *arguments: str) -> str:
    """A setting as git reads it there, or "" if it is not set."""
    from subprocess import SubprocessError, run

    command = ["git", "-C", str(folder), "config", *arguments]
    with suppress(OSError, SubprocessError):
        ended = run(command, capture_output=True, timeout=5)
        if ended.returncode in (0, 1):
            return ended.stdout.decode(errors="surrogateescape").removesuffix("\n")
    raise Failure(f"`git config {arguments[-1]}` failed: git is not on the PATH, or cannot read its settings.")


def _project_in_git(repository: Repository) -> str:
    """Only the repository's own settings count, since a global name would mix every repository's notes."""
    config = repository.git / "config"
    if not _MAY_NAME_A_PROJECT.search(_text(config)):  # which spares most hooks the start of git
        return repository.name
    return git_config(repository.root, "--file", str(config), "--includes", "sgm.project") or repository.name


def _is_control(character: str) -> bool:
    return character < " " or "\x7f" <= character <= "\x9f" or "\ud800" <= character <= "\udfff"


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    except OSError:
        return ""
