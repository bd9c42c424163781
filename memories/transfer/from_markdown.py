"""Importing Markdown. Each section is a memory with a key, by which a later run finds it again."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memories import limits
from memories.actions.commit import Draft
from memories.actions.keys import list_keys
from memories.actions.retract import retract
from memories.places import Naming, Place
from memories.shapes.requests import Commit
from memories.storage.keys import Keyed
from memories.transfer.readers import folders, markdown
from memories.transfer.readers.entries import WRONG_ENCODING
from memories.transfer.run import Run
from orgtree.core.errors import Invalid

FILE_BYTES = 16 * 2**20
DIGEST_CHARACTERS = 16
_READABLE = limits.KEY - DIGEST_CHARACTERS - 1  # of a key that is too long


@dataclass(frozen=True)
class MarkdownOptions:
    naming: Naming
    encoding: str
    sync: bool = False
    source: str = ""
    force: bool = False


def import_markdown(run: Run, path: Path, options: MarkdownOptions) -> None:
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    place = run.destination(options.naming)
    files = _Files(run, path, options)
    sections = list(files.drafts())
    if not sections:
        raise Invalid(f"There is no Markdown text to import at {path}, so nothing was changed.")
    stored = list_keys(run.caller, place, files.prefix_of(path))
    present = {draft.key for _, draft in sections}
    removed = [
        held for key, held in stored.items() if held.current and key not in present and not key.startswith(files.unread)
    ]
    if options.sync and removed and not options.force and not _overlap(sections, stored, files.prefixes):
        raise Invalid(
            f"{path} has no file or section in common with what was imported as {files.source.name!r}, so nothing was "
            "changed. If it is another source, name it with --source. If it replaces that one, give --force."
        )

    problems = run.problems
    changes = _changes(run, sections, stored, place, options.sync)
    run.store(run.watcher.progress(changes, len(changes)), lambda drafts: _commit(run, drafts))
    run.counts["added"] -= run.counts["changed"]
    # Otherwise a renamed section that found no room would be lost under both names.
    if options.sync and run.problems == problems:
        for held in removed:
            with run.row(held.key), run.undone_if_dry():
                retract(run.caller, held.uuid, "Removed from its Markdown file.")
                run.counts["retracted"] += 1


def _changes(
    run: Run, sections: list[tuple[str, Draft]], stored: dict[str, Keyed], place: Place, sync: bool
) -> list[tuple[str, Draft]]:
    changes, differing = [], 0
    for where, draft in sections:
        held = stored.get(draft.key or "")
        is_same = held and held.fingerprint in (
            draft.fingerprint(place),
            replace(draft, pinned=True).fingerprint(place),
        )
        if not held or (sync and not (is_same and held.current)):
            changes.append((where, draft))
        else:
            run.counts["present"] += 1
            differing += not is_same
    if differing:
        run.watcher.tell(f"warning: Sections that differ from their memories: {differing:,}. --sync replaces those.")
    return changes


def _commit(run: Run, drafts: Sequence[Draft]) -> int:
    with run.undone_if_dry():
        new = [committed.record for committed in run.commit(drafts) if committed.created]
    run.counts["changed"] += sum(record.supersedes is not None for record in new)
    return len(new)


def _overlap(sections: list[tuple[str, Draft]], stored: dict[str, Keyed], files: list[str]) -> bool:
    current = [held for held in stored.values() if held.current]
    texts, prefixes = {hashlib.sha256(draft.content.encode()).digest() for _, draft in sections}, tuple(files)
    return any(held.text_digest in texts or held.key.startswith(prefixes) for held in current)


class _Files:
    def __init__(self, run: Run, path: Path, options: MarkdownOptions) -> None:
        self.run, self.path, self.options = run, path, options
        source = folders.source_of(path if path.is_dir() else path.parent)
        self.source = source._replace(name=options.source or source.name)
        self.prefixes: list[str] = []  # of the keys of each file that was met
        self.unread: tuple[str, ...] = ()  # likewise, of what could not be read whole, and so keeps its memories
        self._bare_headings = 0
        if len(self.prefix_of(path)) >= _READABLE:
            raise Invalid(f"The path within {self.source.name!r} is too long. Import a folder above it.")

    def prefix_of(self, path: Path) -> str:
        """What the keys of a file, or of a folder's files, begin with."""
        return self._stem(path)[:_READABLE]

    def _stem(self, path: Path) -> str:
        name = "/".join([self.source.name, *path.relative_to(self.source.root).parts])
        return f"md:{name}{'/' if path.is_dir() else '#'}"

    def drafts(self) -> Iterator[tuple[str, Draft]]:
        for found in folders.markdown_files(self.path) if self.path.is_dir() else [self.path]:
            path = found.path if isinstance(found, folders.Skipped) else found
            name, problems = path.relative_to(self.source.root).as_posix(), self.run.problems
            self.prefixes.append(self.prefix_of(path))
            with self.run.row(name):
                if not isinstance(found, folders.Skipped):
                    yield from self._of_file(path, name)
                elif found.is_fault:
                    raise Invalid(found.reason)
                else:
                    self.run.watcher.tell(f"warning: {name} is left out, since {found.reason}.")
            if self.run.problems > problems:
                self.unread += (self.prefix_of(path),)
        if self._bare_headings:
            self.run.watcher.tell(f"warning: Headings with no text give no memory. There are {self._bare_headings:,}.")

    def _of_file(self, path: Path, name: str) -> Iterator[tuple[str, Draft]]:
        document, stem, uses = markdown.read_markdown(self._text_of(path)), self._stem(path), Counter[str]()
        self._bare_headings += document.bare_headings
        title = str(document.front_matter.get("title") or path.stem)[: markdown.HEADING_CHARACTERS]
        for section in document.sections:
            headings = [self.run.without_secrets(heading) for heading in section.headings]
            anchor = " > ".join(headings)
            lead = f"{anchor or self.run.without_secrets(title)}\n\n"
            ours = {"source": name, "headings": headings}
            theirs = {
                f"front_matter_{field}" if field in ours else field: v for field, v in document.front_matter.items()
            }
            # Before cutting, which could part a secret from what it is recognised by.
            for part in markdown.parts_of(self.run.without_secrets(section.text), limits.CONTENT - len(lead)):
                uses[anchor] += 1
                key = _fitted(f"{stem}{anchor}" + f" #{uses[anchor]}" * (uses[anchor] > 1))
                fields = {"content": lead + part, "key": key, "tags": document.tags, "metadata": theirs | ours}
                with self.run.row(where := f"{name}: line {section.line}"):
                    yield where, replace(Draft(**Commit.read(fields)), naming=self.options.naming, keeps=("pinned",))

    def _text_of(self, path: Path) -> str:
        try:
            if path.stat().st_size > FILE_BYTES:
                raise Invalid(f"A Markdown file may have {FILE_BYTES // 2**20} MB.")
            return path.read_text(self.options.encoding, errors="surrogateescape")
        except OSError as error:
            raise Invalid(f"Cannot read it: {error.strerror}.") from None
        except UnicodeError:
            raise Invalid(f"The file is not in {self.options.encoding}. {WRONG_ENCODING}") from None


def _fitted(key: str) -> str:
    if len(key) <= limits.KEY:
        return key
    return f"{key[:_READABLE]}~{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:DIGEST_CHARACTERS]}"
