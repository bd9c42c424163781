"""Which git repository a folder is in. It reads git's files, since git may be missing and takes time to start."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from sgm_client.transport import Failure

LONGEST_NAME = 200

_ORIGIN = re.compile(r'\[remote "origin"\][^\[]*?\burl *= *(.+)')
_SECTION = re.compile(r"^[ \t]*\[([^\]\n]*)\]", re.MULTILINE)
_VALUE = r'((?:"(?:\\.|[^"\\\n])*"|\\.|[^"\\#;\n])*)'  # up to a comment
_NOT_IN_A_HEADER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]|^\s|\s$")


class Repository(NamedTuple):
    name: str  # that its clones and worktrees share
    root: Path  # of this checkout
    git: Path  # the folder with its settings, which worktrees share

    def setting(self, name: str) -> str | None:
        """The git setting `sgm.NAME`, from the repository's own file."""
        parts = _SECTION.split(_text(self.git / "config"))
        ours = "\n".join(body for title, body in zip(parts[1::2], parts[2::2], strict=True) if title.lower() == "sgm")
        values = re.findall(rf"^[ \t]*{name}[ \t]*={_VALUE}", ours, re.MULTILINE | re.IGNORECASE)
        return re.sub(r'\\(.)|"', r"\1", values[-1].strip()) if values else None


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
    project = os.environ.get("SGM_PROJECT", "").strip() or (
        repository and (repository.setting("project") or repository.name)
    )
    if project and (len(project) > LONGEST_NAME or _NOT_IN_A_HEADER.search(project)):
        raise Failure(
            f"The project's name is over {LONGEST_NAME} characters, or holds control characters or outer spaces. "
            "Choose another with `git config sgm.project NAME` or SGM_PROJECT."
        )
    return project or None


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    except OSError:
        return ""
