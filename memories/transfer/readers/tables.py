"""CSV as people and spreadsheets save it."""

import csv
import itertools
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from memories.transfer.readers import plain
from memories.transfer.readers.doubts import Unsettled, on_line, wrong_encoding
from memories.transfer.readers.entries import Entry, Fields, Note, Options, require_decoded, shown
from memories.transfer.readers.quoting import Row, doubted_lines, split_rows
from orgtree.errors import Invalid

# The first is none at all: in a file of one column, a comma is part of the text.
SEPARATORS = ("\x1f", ",", ";", "\t", "|")
HEADER_WITHIN = 30  # lines
CELL_CHARACTERS = 8 * 2**20  # far past any field's limit, so that a long cell is read to its end and refused whole
NO_VALUE = {"NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NA", "NaN", "nan", "None", "-"}
STRAY_QUOTE = (
    'A quote is not closed, or one inside a cell is not doubled as "". These lines may be one cell, so none is read.'
)


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def rows(file: TextIO, options: Options) -> Iterator[Entry | Note]:
    csv.field_size_limit(CELL_CHARACTERS)
    header = _find_header(file, options)
    try:
        columns = plain.fields_named(header.names, plain.FIELDS, options)
    except Invalid as problem:
        raise on_line(header.line, problem) from None
    file.seek(0)
    *above, _ = itertools.islice(file, header.line)
    if not all(map(_is_blank, above)):
        yield Note(f"The header is on line {header.line}. What is above it is not imported.")
    doubted = doubted_lines(_after(header, file), header.separator, header.names)
    has_users = "user" in columns or "scope" in columns
    for row in _after(header, file):
        if row.first == doubted.start:
            where = f"line {row.first}" if len(doubted) == 1 else f"lines {row.first} to {doubted[-1]}"
            yield Entry(where, Invalid(STRAY_QUOTE), has_users)
        cells = [cell.strip() for cell in row.cells or ()]
        # Joined files repeat their header, and its byte-order mark.
        if row.first not in doubted and any(cells) and [cells[0].removeprefix("\ufeff"), *cells[1:]] != header.names:
            entry = Entry.of(f"line {row.first}", _row, cells, header, columns, options)
            yield entry._replace(names_user=plain.names_user(zip(header.names, cells, strict=False), options))


def _after(header: _Header, file: TextIO) -> Iterator[Row]:
    return split_rows(file, header.separator, skip=header.line)


def _find_header(file: TextIO, options: Options) -> _Header:
    """The first line that has a content column, split in the way that gives the most known names."""
    head = list(itertools.islice(file, HEADER_WITHIN))
    spans = [
        row
        for separator in SEPARATORS
        for row in itertools.takewhile(lambda row: row.first <= HEADER_WITHIN, split_rows(file, separator))
    ]
    found: dict[int, tuple[set[str | None], _Header]] = {}  # by line
    widest: list[str] = []  # the likeliest header, if none has a content column
    for (number, line), separator in itertools.product(enumerate(head, 1), SEPARATORS):
        # Not a line of a quoted cell. A quote that is never closed counts only below a possible header.
        if any(row.first < number <= row.last and (row.cells or found) for row in spans):
            continue
        cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
        fields = [plain.field_named(cell, plain.FIELDS, options) for cell in cells]
        widest = max(widest, [cell for cell in cells if cell.strip()], key=len)
        known = set(fields) - {None, ""}
        if "content" in known and (number not in found or len(known) > len(found[number][0])):
            found[number] = known, _Header(number, separator, [cell.strip() for cell in cells])
    if found:
        return _first_unless_a_title(list(found.values()), head)
    if head[0].startswith("PK\x03\x04"):
        raise Invalid("This is a workbook or an archive. Save the sheet as CSV, or unpack the file.")
    if "\0" in "".join(head):
        raise wrong_encoding("The file is compressed, or text in another encoding.")
    raise Unsettled.by(
        "renamed",
        f"The file is not JSON, and has no header with a content column in its first {HEADER_WITHIN} lines "
        f"(it begins {shown(head[0].strip())}).",
        "Separate columns with , ; | or tabs, and use --rename OLD=content if the text has another name.",
        plain.unknown_among(widest, options),
    )


def _first_unless_a_title(found: list[tuple[set[str | None], _Header]], head: list[str]) -> _Header:
    """Under a title such as "Content", users' rows would be read as plain text, and shared."""
    first = found[0][1]
    of_users = next((header for known, header in found if known & {"user", "scope"}), first)
    if of_users.line > first.line + 1 and not _is_blank(head[of_users.line - 2]):
        raise Invalid(
            f"Lines {first.line} and {of_users.line} could each be the header, and only the later names users. "
            "Remove what is above the header, or put quotes around the line that is a note."
        )
    return of_users


def _is_blank(line: str) -> bool:
    return not line.strip("".join(SEPARATORS) + ' "\n')


def _row(cells: list[str], header: _Header, columns: list[str], options: Options) -> Fields:
    require_decoded("".join(cells))
    unnamed = (cell for cell, name in itertools.zip_longest(cells, header.names) if not name)
    if any(unnamed):
        raise Invalid(f"A cell has no column name. Name its column, or quote text that holds {header.separator!r}.")
    if any(header.names[len(cells) :]):
        raise Invalid(f"The row has {len(cells)} of the header's {len(header.names)} cells.")
    fields = plain.without_blanks(zip(columns, cells, strict=False))
    for name in [name for name in fields if fields[name] in NO_VALUE and not name.startswith(plain.METADATA_KEY)]:
        if not options.null_words:
            cause = f"{name}: {fields[name]!r} may mean no value."
            raise Unsettled.by("null_words", cause, "Give --null-words blank, or text.")
        if options.null_words == "blank":
            fields[name] = None
    return plain.row(plain.without_blanks(fields.items()), options)
