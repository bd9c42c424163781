"""What a person has settled about a file, in place of the command's options."""

import io
from dataclasses import dataclass, field
from pathlib import Path

from memories.places import Naming
from memories.transfer.from_markdown import MarkdownOptions, import_markdown_text
from memories.transfer.importing import decoded, import_file
from memories.transfer.readers import folders
from memories.transfer.readers.doubts import Unsettled
from memories.transfer.readers.entries import Options, spelling
from memories.transfer.run import Run


@dataclass(frozen=True)
class Choices:
    namespace: str = ""
    encoding: str = "utf-8-sig"
    # For rows.
    allow_blank_user: bool = False
    date_order: str = ""
    null_words: str = ""
    renamed: dict[str, str] = field(default_factory=dict)  # by the file's own names; to "" for a field to leave out
    # For Markdown. A browser does not say which folder a file came from.
    source: str = "upload"
    sync: bool = False
    user: str = ""
    project: str = ""


def is_markdown(name: str) -> bool:
    return folders.is_markdown(Path(name))


def import_as_chosen(run: Run, name: str, content: bytes, chosen: Choices) -> None:
    with decoded(io.BytesIO(content), chosen.encoding) as text:
        if is_markdown(name):
            import_markdown_text(run, name, text, _for_markdown(chosen))
        else:
            import_file(run, text, _for_rows(chosen))


def _for_rows(chosen: Choices) -> Options:
    renamed = {spelling(old): new for old, new in chosen.renamed.items()}
    return Options(chosen.namespace, chosen.allow_blank_user, chosen.date_order, chosen.null_words, renamed)


def _for_markdown(chosen: Choices) -> MarkdownOptions:
    if not chosen.namespace:
        raise Unsettled.by("namespace", "Markdown names no namespace.", "Say where the sections go.")
    naming = Naming.of(chosen.namespace, user=chosen.user, project=chosen.project)
    return MarkdownOptions(naming, chosen.encoding, chosen.sync, chosen.source)
