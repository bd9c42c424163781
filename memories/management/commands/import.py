import io
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

from django.core.management import CommandError, CommandParser
from tqdm import tqdm

from memories.transfer.importing import import_file
from memories.transfer.readers.dates import ORDERS
from memories.transfer.readers.entries import WRONG_ENCODING, Options, spelling
from memories.transfer.run import Run, Step
from orgtree.core.api.fields import Address, Input
from orgtree.management.base import ActionCommand


class Destination(Input):
    namespace = Address(required=False)

    never_blank = ("namespace",)


class Command(ActionCommand):
    help = (
        "Import an SGM export, a mem0 dump, the MCP memory server's file, or JSON Lines or CSV with a content column."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", metavar="FILE", help="- for standard input")
        add("--tenant", required=True, metavar="SLUG")
        add("--namespace", metavar="ADDRESS", help="where rows that name none go")
        add("--dry-run", action="store_true", help="say what would happen, and store nothing")
        add("--allow-blank-user", action="store_true", help="share rows with no user, in a file that has users")
        add("--rename", action="append", default=[], metavar="OLD=NEW", help="read a field under another name")
        add("--ignore", action="append", default=[], metavar="NAME", help="leave a field out")
        add("--date-order", choices=ORDERS, default="", help="how to read a date such as 01/02/2026")
        add("--null-words", choices=("blank", "text"), default="", help="how to read a CSV cell such as NULL or N/A")
        add("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16 (default: UTF-8)")

    def handle(self, *args: Any, file: str, tenant: str, encoding: str, dry_run: bool, **given: Any) -> None:
        options = Options(
            **Destination.read({} if given["namespace"] is None else {"namespace": given["namespace"]}),
            allow_blank_user=given["allow_blank_user"],
            date_order=given["date_order"],
            null_words=given["null_words"],
            renamed=dict(map(_renaming, given["rename"])) | {spelling(name): "" for name in given["ignore"]},
        )
        run = Run(self.caller_in(tenant), self, dry_run)
        with _opened(file, encoding) as text:
            import_file(run, text, options)
        self.stdout.write(_summary(run))
        if run.problems:
            kept = "would be" if dry_run else "were"
            raise CommandError(f"Problems: {run.problems:,}, listed above. The good rows {kept} kept.")

    def progress(self, steps: Iterable[Step], total: int) -> Iterable[Step]:
        return tqdm(steps, total=total, unit=" rows", disable=None, leave=False)  # None: only on a terminal

    def tell(self, message: str) -> None:
        with tqdm.external_write_mode(sys.stderr):
            self.stderr.write("".join(char if char.isprintable() else "?" for char in message))


def _renaming(argument: str) -> tuple[str, str]:
    old, _, new = argument.rpartition("=")
    if not old or not new:
        raise CommandError("--rename takes OLD=NEW, such as text=content or source=metadata.source.")
    return spelling(old), new


@contextmanager
def _opened(name: str, encoding: str) -> Iterator[TextIO]:
    with ExitStack() as stack:
        try:
            source: IO[bytes] = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
            if not source.seekable():  # an import reads its file twice
                pipe, source = source, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, source)
                source.seek(0)
            # A bad byte costs its row, not the file.
            text = io.TextIOWrapper(source, encoding, errors="surrogateescape")
        except OSError as error:
            raise CommandError(f"Cannot read {name}: {error.strerror}.") from None
        except LookupError:
            raise CommandError(f"There is no encoding {encoding!r}.") from None
        try:
            yield text
        except UnicodeError:
            raise CommandError(f"The file is not in {encoding}. {WRONG_ENCODING}") from None


def _summary(run: Run) -> str:
    counts = run.counts
    added = [_counted(counts["added"], "memory", "memories")]
    added += [_counted(counts[kind], kind, f"{kind}s") for kind in ("node", "grant", "namespace") if counts[kind]]
    verb = "Would add" if run.dry else "Added"
    summary = f"{verb} {', '.join(added)}. Already there: {counts['present']:,}. Expired: {counts['expired']:,}."
    return summary + (f" With secrets replaced: {counts['redacted']:,}." if counts["redacted"] else "")


def _counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
