"""Which Markdown files a path stands for, and what they are called wherever they are checked out."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SUFFIXES = (".md", ".mdc", ".markdown")
RULE_FILES = (".cursorrules", ".windsurfrules", ".clinerules")
HIDDEN_BUT_READ = (".claude", ".cursor", ".github", ".windsurf", ".clinerules")
NOT_READ = ("node_modules", "site-packages")

_ORIGIN = re.compile(r'\[remote "origin"\][^\[]*?\burl *= *(.+)')


class Source(NamedTuple):
    name: str
    root: Path  # that its files' paths are relative to


class Skipped(NamedTuple):
    path: Path
    reason: str
    is_fault: bool = False


def is_markdown(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or path.name in RULE_FILES


def source_of(folder: Path) -> Source:
    """The git repository that holds the folder, by the name that its clones share; or else the folder itself."""
    root = next((above for above in (folder, *folder.parents) if (above / ".git").exists()), folder)
    config = root / ".git" / "config"
    origin = _ORIGIN.search(config.read_text(errors="replace")) if config.is_file() else None
    # A local origin may end in /. or /.git.
    names = (part.removesuffix(".git") for part in reversed(re.split(r"[/:\\]", origin[1].strip() if origin else "")))
    return Source(next((name for name in names if name.strip(".")), root.name), root)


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
