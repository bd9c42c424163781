"""Which Markdown files a path stands for, and what they are called wherever they are checked out."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from orgtree.errors import Invalid
from sgm_client import repository

SUFFIXES = (".md", ".mdc", ".markdown")
RULE_FILES = (".cursorrules", ".windsurfrules", ".clinerules")
HIDDEN_BUT_READ = (".claude", ".cursor", ".github", ".windsurf", ".clinerules")
NOT_READ = ("node_modules", "site-packages")


class Source(NamedTuple):
    name: str
    root: Path  # that its files' paths are relative to


class Skipped(NamedTuple):
    path: Path
    reason: str
    is_fault: bool = False


def is_markdown(path: Path | str) -> bool:
    return Path(path).suffix.lower() in SUFFIXES or Path(path).name in RULE_FILES


def source_of(folder: Path) -> Source:
    """The git repository that holds the folder, by the name that its clones and worktrees share; or else itself."""
    found = repository.find(folder)
    return Source(found.name, found.root) if found else Source(folder.name, folder)


def markdown_files(folder: Path) -> Iterator[Path | Skipped]:
    faults: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=faults.append):
        folders[:] = sorted(
            name for name in folders if name in HIDDEN_BUT_READ or not (name.startswith(".") or name in NOT_READ)
        )
        for path in filter(is_markdown, (Path(parent, name) for name in sorted(names) if not name.startswith("._"))):
            if path.is_symlink() or not path.is_file():  # a link in a repository can point at any file of this machine
                yield Skipped(path, "it is a link, or not a regular file")
            elif path.name.lower().endswith(".local.md"):
                yield Skipped(path, "such a file is one person's own")
            else:
                yield path
    for fault in faults:
        yield Skipped(Path(fault.filename), f"Cannot read it: {fault.strerror}.", is_fault=True)


class Ignored:
    """What git is told to ignore, which is often one person's own. Git itself would run what the repository says."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._rules: dict[Path, GitIgnoreSpec] = {}

    def within(self, folder: Path, file: Path) -> bool:
        """Whether the file is, or a folder on the way to it. The folder that was named is wanted, ignored or not."""
        top = folder if self._is_listed(self._root, folder, "/") else self._root
        between = [above for above in file.parents if folder in above.parents]
        return any(self._is_listed(top, above, "/") for above in between) or self._is_listed(top, file, "")

    def _is_listed(self, top: Path, path: Path, ending: str) -> bool:
        for above in path.parents[: len(path.relative_to(top).parts)]:  # the nearest rule decides
            verdict = self._of(above).check_file(path.relative_to(above).as_posix() + ending).include
            if verdict is not None:
                return verdict
        return False

    def _of(self, folder: Path) -> GitIgnoreSpec:
        if folder not in self._rules:
            found = repository.find(folder)
            files = [found.git / "info" / "exclude"] if found and found.root == folder else []
            files.append(folder / ".gitignore")
            try:
                texts = [file.read_text("utf-8-sig", errors="replace") for file in files if file.is_file()]
                self._rules[folder] = GitIgnoreSpec.from_lines("\n".join(texts).splitlines())
            except (OSError, ValueError):
                raise Invalid(f"The .gitignore in {folder.name} cannot be read, so this may be ignored.") from None
        return self._rules[folder]
