"""Importing a file, whose format is told from its content."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, TextIO

from memories.transfer.from_export import import_export
from memories.transfer.from_rows import import_rows
from memories.transfer.readers import json_files, records, tables
from memories.transfer.readers.doubts import Unsettled, wrong_encoding
from memories.transfer.readers.entries import Entry, Note, Options
from memories.transfer.run import Run
from orgtree.acting import audit
from orgtree.errors import Invalid


@contextmanager
def importing(run: Run) -> Iterator[None]:
    """The command's import runs inside this."""
    with audit.acting(run.caller, "import"):
        run.caller.require_control()
    yield
    record_import(run)


def record_import(run: Run, **detail: Any) -> None:
    action = "import.dry_run" if run.dry else "import"
    with audit.acting(run.caller, action):
        audit.record(run.caller, action, lasting=not run.dry, counts=run.counts, problems=run.problems, **detail)


@contextmanager
def decoded(source: IO[bytes], encoding: str) -> Iterator[TextIO]:
    try:
        yield io.TextIOWrapper(source, encoding, errors="surrogateescape")  # a bad byte costs its row, not the file
    except UnicodeError:
        raise wrong_encoding(f"The file is not in {encoding}.") from None


def import_file(run: Run, file: TextIO, options: Options) -> None:
    """Keeps the good rows and tells the watcher of the bad. It raises, with nothing stored, if no row can be read."""
    layout = json_files.layout_of(file)

    def rows() -> Iterator[Entry | Note]:
        file.seek(0)
        if layout is None:
            return tables.rows(file, options)
        return records.rows(json_files.records(file), options)

    if layout == "export":
        if run.caller.is_lead:
            raise Invalid("An export speaks for other authors, so only an admin can import one.")
        if options != Options():
            raise Unsettled.by(
                "namespace",
                "An export names its own places and fields.",
                "Give only --tenant, --encoding and --dry-run.",
            )
        total = sum(not line.isspace() for line in file)
        file.seek(0)
        import_export(run, run.watcher.progress(json_files.lines(file), total))
    else:
        import_rows(run, rows, options)
