import io
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from django.core.management import CommandError, CommandParser
from rest_framework.exceptions import ValidationError
from tqdm import tqdm

from memories.places import Naming
from memories.transfer.from_markdown import MarkdownOptions, import_markdown
from memories.transfer.importing import decoded, import_file, importing
from memories.transfer.readers.dates import ORDERS
from memories.transfer.readers.entries import Options, spelling
from memories.transfer.readers.folders import is_markdown
from memories.transfer.run import Remark, Run, Step
from orgtree.api.fields import Address, Input, Selector
from orgtree.management.base import ActionCommand, printable

FOR_MARKDOWN = ("sync", "source", "force", "user", "project")


class Destination(Input):
    namespace = Address(required=False)

    never_blank = ("namespace",)


class MarkdownDestination(Destination):
    user = Selector(required=False)
    project = Selector(required=False)
    source = Selector(100, required=False)  # type: ignore[assignment]

    def validate_source(self, source: str) -> str:
        if "/" in source:
            raise ValidationError("May not hold a slash.")
        return source


class Command(ActionCommand):
    help = (
        "Import an SGM export, a mem0 dump, the MCP memory server's file, JSON Lines or CSV with a content column, "
        "or a Markdown file or folder."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", metavar="PATH", help="a file, a folder of Markdown, or - for standard input")
        add("--tenant", required=True, metavar="SLUG")
        add("--namespace", metavar="ADDRESS", help="where rows that name none go")
        add("--dry-run", action="store_true", help="say what would happen, and store nothing")
        add("--allow-blank-user", action="store_true", help="share rows with no user, in a file that has users")
        add("--rename", action="append", default=[], metavar="OLD=NEW", help="read a field under another name")
        add("--ignore", action="append", default=[], metavar="NAME", help="leave a field out")
        add("--date-order", choices=ORDERS, default="", help="how to read a date such as 01/02/2026")
        add("--null-words", choices=("blank", "text"), default="", help="how to read a CSV cell such as NULL or N/A")
        add("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16 (default: UTF-8)")
        add = parser.add_argument_group("for Markdown").add_argument
        add("--markdown", action="store_true", help="read a file as Markdown, whatever its name")
        add("--sync", action="store_true", help="supersede edited sections, and retract removed ones")
        add("--source", metavar="NAME", help="what the files are known by (default: the repository's or folder's name)")
        add("--force", action="store_true", help="sync files that have nothing in common with the last run's")
        add("--user", metavar="NAME", help="whose memories they are")
        add("--project", metavar="NAME", help="the project that they belong to")

    def handle(self, *args: Any, file: str, tenant: str, encoding: str, dry_run: bool, **given: Any) -> None:
        options = Options(
            **Destination.read({} if given["namespace"] is None else {"namespace": given["namespace"]}),
            allow_blank_user=given["allow_blank_user"],
            date_order=given["date_order"],
            null_words=given["null_words"],
            renamed=dict(map(_renaming, given["rename"])) | {spelling(name): "" for name in given["ignore"]},
        )
        run = Run(self.caller_in(tenant), self, dry_run)
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise CommandError(f"There is no encoding {encoding!r}.") from None
        path = Path(file)
        with importing(run):
            if file and (given["markdown"] or path.is_dir() or is_markdown(path)):
                import_markdown(run, path, _markdown_options(path, options, encoding, given))
            elif misplaced := [name for name in FOR_MARKDOWN if given[name] not in (None, False)]:
                problem = "is not Markdown" if path.exists() and file else "does not exist"
                raise CommandError(f"--{misplaced[0]} is for a Markdown file or folder, and {file!r} {problem}.")
            else:
                with _opened(file) as source, decoded(source, encoding) as text:
                    import_file(run, text, options)
        self.stdout.write(run.summary())
        if run.problems:
            kept = "would be" if dry_run else "were"
            raise CommandError(f"Problems: {run.problems:,}, listed above. The good rows {kept} kept.")

    def progress(self, steps: Iterable[Step], total: int) -> Iterable[Step]:
        return tqdm(steps, total=total, unit=" rows", disable=None, leave=False)  # None: only on a terminal

    def tell(self, remark: Remark) -> None:
        with tqdm.external_write_mode(sys.stderr):
            self.stderr.write(printable(f"{remark.where or 'warning'}: {remark.text}"))

    def storing(self) -> AbstractContextManager[None]:
        return nullcontext()


def _markdown_options(path: Path, options: Options, encoding: str, given: dict[str, Any]) -> MarkdownOptions:
    if not path.exists():
        raise CommandError(f"Cannot read {path}: there is no such file or folder.")
    if not options.namespace:
        raise CommandError("Say where the sections go, such as --namespace team:growth.")
    if options != Options(options.namespace):
        raise CommandError("Markdown has no rows, so it takes none of the options about fields, users and dates.")
    names = MarkdownDestination.read(
        {name: given[name] for name in ("user", "project", "source") if given[name] is not None}
    )
    source = names.pop("source", "")
    return MarkdownOptions(Naming(options.namespace, levels=names), encoding, given["sync"], source, given["force"])


def _renaming(argument: str) -> tuple[str, str]:
    old, _, new = argument.rpartition("=")
    if not old or not new:
        raise CommandError("--rename takes OLD=NEW, such as text=content or source=metadata.source.")
    return spelling(old), new


@contextmanager
def _opened(name: str) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        try:
            source: IO[bytes] = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
            if not source.seekable():  # an import reads its file twice
                pipe, source = source, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, source)
                source.seek(0)
        except OSError as error:
            raise CommandError(f"Cannot read {name}: {error.strerror}.") from None
        yield source
