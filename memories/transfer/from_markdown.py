"""Importing Markdown. Each section is a memory with a key, by which a later run finds it again."""

import hashlib
import io
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rest_framework.exceptions import ValidationError

from memories import limits
from memories.actions.amend import retract
from memories.actions.counts import list_keys
from memories.actions.drafts import Draft
from memories.places import MARKDOWN_KEY, NamedPlace, Place
from memories.serializers.requests import Commit
from memories.storage.keys import Keyed
from memories.transfer.readers import folders, markdown
from memories.transfer.readers.entries import Options, Unsettled
from memories.transfer.readers.text import decoded
from memories.transfer.run import Run
from orgtree.api.fields import Selector
from orgtree.errors import Invalid

FILE_BYTES = 16 * 2**20
DIGEST_CHARACTERS = 16
_READABLE = limits.KEY - DIGEST_CHARACTERS - 1  # of a key that is too long


class SourceName(Selector):
    def __init__(self, **options: Any) -> None:
        super().__init__(100, **options)

    def to_internal_value(self, data: Any) -> str:
        if "/" in super().to_internal_value(data):
            raise ValidationError("May not hold a slash.")
        return data


def import_markdown(run: Run, path: Path, options: Options, uploaded: bytes | None = None) -> None:
    """An `uploaded` file is on no disk here, and counts as lying at the top of the options' source."""
    if not options.namespace:
        raise Unsettled("namespace", "Markdown names no namespace.")
    files = _Files(run, path, options, uploaded)
    path, place = files.path, run.destination(files.naming)
    if not options.source:
        files.keep_folder_name(place)
    sections = list(files.drafts())
    if not sections:
        raise Invalid(f"There is no Markdown text to import at {path}, so nothing was changed.")
    stored = list_keys(run.caller, place, files.prefix_of(path))
    present = {draft.key for _, draft in sections}
    imported = [held for held in stored.values() if held.current and held.imported and files.speaks_for(held.key)]
    removed = [held for held in imported if held.key not in present]
    if removed and options.sync and not options.force and not _is_same_source(sections, imported, files):
        raise Invalid(
            f"{path} has no section in common with what was imported as {files.source.name!r}, so nothing was "
            "changed. If it is another source, name it with --source. If it replaces that one, give --force."
        )

    changes = _changes(run, sections, stored, place, options.sync)
    run.store(run.watcher.progress(changes, len(changes)), lambda drafts: _commit(run, drafts))
    run.counts["added"] -= run.counts["changed"]
    if removed and options.sync and run.problems:  # what seems removed may be in the file or section that failed
        run.warn(f"Nothing is retracted until the problems are mended. Waiting: {len(removed):,}.")
        return
    for held in removed:
        name = held.key.removeprefix(MARKDOWN_KEY)
        if not options.sync:
            run.warn(f"{name} was imported earlier and is not here now. Its memory stays.", "sync")
            continue
        with run.row(held.key), run.watcher.storing(), run.undone_if_dry():
            retract(run.caller, held.uuid, "Removed from its Markdown file.")
            run.counts["retracted"] += 1
            if run.dry:
                run.warn(f"{name} is not here now, so its memory would be retracted.")


def _changes(
    run: Run, sections: list[tuple[str, Draft]], stored: dict[str, Keyed], place: Place, sync: bool
) -> list[tuple[str, Draft]]:
    changes = []
    for where, draft in sections:
        held = stored.get(draft.key or "")
        headings = " > ".join(draft.metadata["headings"])
        section = f"The section “{headings}”" if headings else "The text above the first heading"
        marks = (draft.fingerprint(place), replace(draft, pinned=True).fingerprint(place)) if held else ()
        if held and held.current and held.fingerprint in marks:
            run.counts["present"] += 1
        elif not held or sync:
            changes.append((where, draft))
            if held and run.dry:
                run.warn(f"{where}: {section} would {'replace its memory' if held.current else 'be put back'}.")
        elif held.text_digest != _digest(draft):
            run.reject(where, Unsettled("sync", f"{section} differs from its memory, so it is not stored."))
        elif held.current:
            run.counts["present"] += 1
            run.warn(f"{where}: {section} has the same text, but its memory keeps other tags or metadata.", "sync")
        else:  # somebody withdrew it, which is no news on every run
            run.counts.update(present=1, withdrawn=1)
            if run.dry:
                run.warn(f"{where}: {section} is left out, since its memory was retracted or moved.", "sync")
    return changes


def _digest(draft: Draft) -> bytes:
    return hashlib.sha256(draft.content.encode()).digest()


def _commit(run: Run, drafts: Sequence[Draft]) -> int:
    with run.undone_if_dry():
        new = [committed.record for committed in run.commit(drafts) if committed.created]
    run.counts["changed"] += sum(record.supersedes is not None for record in new)
    return len(new)


def _is_same_source(sections: list[tuple[str, Draft]], imported: list[Keyed], files: "_Files") -> bool:
    """A file's name is too little to go by: nearly every folder has a README."""
    texts = {_digest(draft) for _, draft in sections}
    headed = {draft.key for _, draft in sections if draft.metadata["headings"]}
    shares_section = any(held.text_digest in texts or held.key in headed for held in imported)
    return shares_section or all(files.has_read(held.key) for held in imported)


class _Files:
    def __init__(self, run: Run, path: Path, options: Options, uploaded: bytes | None) -> None:
        self._is_folder = uploaded is None and path.is_dir()
        source = folders.Source("", Path())
        if uploaded is None:
            path = path.resolve() if self._is_folder else path.parent.resolve() / path.name
            source = folders.source_of(path if self._is_folder else path.parent)
        self.run, self.path, self.source = run, path, source._replace(name=options.source or source.name)
        self.naming = NamedPlace.of(options.namespace, user=options.user, project=options.project)
        self._encoding, self._uploaded = options.encoding, uploaded
        self._read: set[str] = set()  # the prefixes of the files that were read
        self._bare_headings = 0
        if len(self.prefix_of(path)) >= _READABLE:
            raise Invalid(f"The path within {self.source.name!r} is too long. Import a folder above it.")

    def keep_folder_name(self, place: Place) -> None:
        """Version 0.1 named a worktree or submodule after its folder. Under another name, all would be there twice."""
        root = self.source.root
        if root.name != self.source.name and (root / ".git").is_file():
            held = list_keys(self.run.caller, place, f"{MARKDOWN_KEY}{root.name}/").values()
            if any(each.current and each.imported for each in held):
                self.source = self.source._replace(name=root.name)

    def prefix_of(self, path: Path) -> str:
        """What the keys of a file, or of a folder's files, begin with."""
        return self._stem(path)[:_READABLE]

    def _stem(self, path: Path) -> str:
        name = "/".join([self.source.name, *path.relative_to(self.source.root).parts])
        return f"{MARKDOWN_KEY}{name}{'/' if self._is_folder and path == self.path else '#'}"

    def has_read(self, key: str) -> bool:
        return key[:_READABLE] in self._read or any(f"{start}#" in self._read for start in _before_hashes(key))

    def speaks_for(self, key: str) -> bool:
        """Not for a file that is still there, but that a folder's import leaves out. It was imported by itself."""
        if self.has_read(key):
            return True
        paths = (self.source.root / name for name in _before_hashes(key.partition("/")[2]))
        return not any(os.path.isfile(path) and not path.is_symlink() for path in paths)  # noqa: PTH113 - never raises

    def drafts(self) -> Iterator[tuple[str, Draft]]:
        ignored, left_out = folders.Ignored(self.source.root), []
        for found in folders.markdown_files(self.path) if self._is_folder else [self.path]:
            path = found.path if isinstance(found, folders.Skipped) else found
            with self.run.row(name := path.relative_to(self.source.root).as_posix()):
                if self._is_folder and path != self.path and ignored.within(self.path, path):
                    left_out.append(name)
                elif not isinstance(found, folders.Skipped):
                    self._read.add(self.prefix_of(path))
                    yield from self._of_file(path, name)
                elif found.is_fault:
                    raise Invalid(found.reason)
                else:
                    self.run.warn(f"{name} is left out, since {found.reason}.")
        if left_out:
            self.run.warn(f"Left out, since git ignores them: {len(left_out):,}, such as {', '.join(left_out[:5])}.")
        if self._bare_headings:
            self.run.warn(f"Headings with no text give no memory. There are {self._bare_headings:,}.")

    def _of_file(self, path: Path, name: str) -> Iterator[tuple[str, Draft]]:
        document, stem, uses = markdown.read_markdown(self._text_of(path)), self._stem(path), Counter[str]()
        self._bare_headings += document.bare_headings
        title = str(document.front_matter.get("title") or path.stem)[: markdown.HEADING_CHARACTERS]
        for section in document.sections:
            with self.run.redacting() as redactor:
                headings = list(map(redactor.text, section.headings))
                anchor = " > ".join(headings)
                lead = f"{anchor or redactor.text(title)}\n\n"
                ours = {"source": name, "headings": headings}
                theirs = {
                    f"front_matter_{field}" if field in ours else field: v for field, v in document.front_matter.items()
                }
                # Before cutting, which could part a secret from what it is recognised by.
                for part in markdown.parts_of(redactor.text(section.text), limits.CONTENT - len(lead)):
                    uses[anchor] += 1
                    # No heading has two spaces.
                    key = _fitted(f"{stem}{anchor}" + f"  ({uses[anchor]})" * (uses[anchor] > 1))
                    fields = {"content": lead + part, "key": key, "tags": document.tags, "metadata": theirs | ours}
                    with self.run.row(where := f"{name}: line {section.line}"):
                        draft = Draft(**Commit.read(fields)).cleaned_by(redactor)
                        yield where, replace(draft, naming=self.naming, keeps=("pinned",))

    def _text_of(self, path: Path) -> str:
        try:
            if self._uploaded is None and path.stat().st_size > FILE_BYTES:
                raise Invalid(f"A Markdown file may have {FILE_BYTES // 2**20} MB.")
            content = path.read_bytes() if self._uploaded is None else self._uploaded
        except OSError as error:
            raise Invalid(f"Cannot read it: {error.strerror}.") from None
        with decoded(io.BytesIO(content), self._encoding) as file:
            return file.read()


def _before_hashes(text: str) -> list[str]:
    """A key's path ends at a #, but a file's name may hold one too."""
    return [text[:at] for at, character in enumerate(text) if character == "#"]


def _fitted(key: str) -> str:
    if len(key) <= limits.KEY:
        return key
    return f"{key[:_READABLE]}~{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:DIGEST_CHARACTERS]}"
