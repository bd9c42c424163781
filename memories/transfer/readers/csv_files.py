"""CSV as people and spreadsheets save it, by the csv module's rules."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice, tee, zip_longest
from typing import NamedTuple, TextIO

from memories.places import LEVELS
from memories.transfer.readers import plain
from memories.transfer.readers.entries import Entry, Fields, Options, Remark, Unsettled, shown
from orgtree.errors import Invalid

# The first is none at all: in a file of one column, a comma is part of the text.
SEPARATORS = ("\x1f", ",", ";", "\t", "|")
HEADER_WITHIN = 30  # lines
CELL_CHARACTERS = 8 * 2**20  # far past any field's limit, so that a long cell is read to its end and refused whole
NO_VALUE = {"NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NA", "NaN", "nan", "None", "-"}
STRAY_QUOTE = (
    "A quote is not closed, or not doubled. Rows could be misread, so none is imported. "
    'Put quotes around a cell that holds one, and write that as "".'
)
ROW_IN_CELL = (
    "A quoted cell spans lines, and one of them reads as a whole row. A quote may be stray, so no row is imported. "
    'Close it, or write it as "". If the cell is right, save the file with another separator, or as JSON Lines.'
)

_ENDS_IN_QUOTATION = re.compile(r'(?<!\w)"[^"\s][^"]*+"$')


class _Row(NamedTuple):
    line: int
    text: str
    unstripped: list[str]

    @property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.unstripped]


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def rows(file: TextIO, options: Options) -> Iterator[Entry | Remark]:
    """A stray quote refuses the whole file: the rest of its cell would parse as rows, of whatever users they name."""
    csv.field_size_limit(CELL_CHARACTERS)
    head = list(islice(file, HEADER_WITHIN))
    header = _find_header(head, options)
    try:
        columns = plain.fields_named(header.names, plain.FIELDS, options)
    except Invalid as problem:
        problem.message = f"line {header.line}: {problem.message}"
        raise
    if not all(map(_is_blank, head[: header.line - 1])):
        yield Remark(f"The header is on line {header.line}. What is above it is not imported.")
    names_places, has_quoted_cell = bool({"namespace", "scope", *LEVELS} & set(columns)), False
    file.seek(0)
    for row in _split(file, header.separator, skip=header.line):
        line, text, cells = row.line, row.text, row.cells
        has_quoted_cell |= text.count('"') > "".join(cells).count('"')
        if names_places and has_quoted_cell and _may_be_cut(text, cells, header):
            raise Invalid(f"line {line}: {STRAY_QUOTE}")
        if names_places and _holds_a_row(row, header):
            raise Invalid(f"line {line}: {ROW_IN_CELL}")
        # Joined files repeat their header, and its byte-order mark.
        if any(cells) and [cells[0].removeprefix("\ufeff"), *cells[1:]] != header.names:
            names_user = plain.names_user(zip(header.names, cells, strict=False), options)
            yield Entry.of(f"line {line}", _fields, cells, header, columns, options, names_user=names_user)


def _split(lines: Iterable[str], separator: str, skip: int = 0, strict: bool = True) -> Iterator[_Row]:
    for_cells, for_text = tee(islice(lines, skip, None))
    reader, done = csv.reader(for_cells, delimiter=separator, skipinitialspace=True, strict=strict), 0
    try:
        for cells in reader:
            text = "".join(islice(for_text, reader.line_num - done))
            yield _Row(skip + done + 1, text, cells)
            done = reader.line_num
    except csv.Error:
        raise Invalid(f"line {skip + done + 1}: {STRAY_QUOTE}") from None


def _may_be_cut(text: str, cells: list[str], header: _Header) -> bool:
    """Whether a row may be one end of a longer one, which a stray quote has cut in pieces."""
    lacks_cells = any(cells) and any(header.names[len(cells) :])
    return ('"' in text and lacks_cells) or any(_may_close_a_cell(cell, text) for cell in cells)


def _may_close_a_cell(cell: str, text: str) -> bool:
    """The csv module takes a bare quote for text, though it may be the true end of a cell that a stray one cut off."""
    return cell.endswith('"') and cell.replace('"', '""') not in text and not _ENDS_IN_QUOTATION.search(cell)


def _holds_a_row(row: _Row, header: _Header) -> bool:
    """A stray quote that a later row's bare one closes is valid CSV, which puts the rows between into one cell."""
    spaced = f"{header.separator} "
    # As in "milk, eggs", a separator before a space is prose, unless the row's own cells are parted so.
    is_spaced = row.text.count(spaced) > sum(cell.count(spaced) for cell in row.unstripped)
    for position, cell in enumerate(row.unstripped):
        if "\n" not in cell:
            continue
        lines = (cell if is_spaced else cell.replace(spaced, " ")).split("\n")
        # The cell's first and last lines share theirs with the row's other cells.
        beside = [position, *[0] * (len(lines) - 2), len(row.unstripped) - position - 1]
        for line, others in zip(lines, beside, strict=True):
            is_parted = header.separator in line.rstrip(header.separator)  # which "Dear Ann," is not
            if is_parted and others + line.count(header.separator) + 1 == len(header.names):
                return True
    return False


def _find_header(head: list[str], options: Options) -> _Header:
    """The first line that has a content column, and that no separator would put inside a quoted cell."""
    starts = set.intersection(*({row.line for row in _split(head, each, strict=False)} for each in SEPARATORS))
    candidates = [
        _Header(line, separator, row.cells)
        for line in sorted(starts)
        for separator in SEPARATORS
        for row in _split([head[line - 1][:10_000]], separator, strict=False)
    ]

    def has(header: _Header, *wanted: str) -> bool:
        return any(plain.field_named(name, plain.FIELDS, options) in wanted for name in header.names)

    if not (found := [header for header in candidates if has(header, "content")]):
        raise Unsettled(
            "renamed",
            f"The file is not JSON, and has no header with a content column in its first {HEADER_WITHIN} lines "
            f"(it begins {shown(head[0].strip())}). Save it as CSV in UTF-8, with , ; | or tabs between the columns.",
            plain.unknown_among(max(candidates, key=lambda header: len(header.names)).names, options),
        )
    # Under a title such as "Content", users' rows would be read as plain text, and shared.
    of_users = next((header for header in found if has(header, "user", "scope")), found[0])
    if of_users.line > found[0].line + 1 and not _is_blank(head[of_users.line - 2]):
        raise Invalid(
            f"Lines {found[0].line} and {of_users.line} could each be the header, and only the later names users. "
            "Remove what is above the header, or put quotes around the line that is a note."
        )
    return of_users


def _is_blank(line: str) -> bool:
    return not line.strip("".join(SEPARATORS) + ' "\n')


def _fields(cells: list[str], header: _Header, columns: list[str], options: Options) -> Fields:
    if any(cell for cell, name in zip_longest(cells, header.names) if not name):
        raise Invalid(f"A cell has no column name. Name its column, or quote text that holds {header.separator!r}.")
    if any(header.names[len(cells) :]):
        raise Invalid(f"The row has {len(cells)} of the header's {len(header.names)} cells.")
    fields = plain.without_blanks(zip(columns, cells, strict=False))
    for name in [name for name in fields if fields[name] in NO_VALUE and not name.startswith(plain.METADATA_KEY)]:
        if not options.null_words:
            raise Unsettled("null_words", f"{name}: {fields[name]!r} may mean no value.")
        if options.null_words == "blank":
            fields[name] = None
    return plain.row(plain.without_blanks(fields.items()), options)
