"""Where CSV rows begin and end, and which of them a stray quote puts in doubt."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO


class Row(NamedTuple):
    first: int  # line
    last: int
    text: str
    cells: list[str] | None  # None if its quotes are wrong


def split_rows(file: TextIO, separator: str, skip: int = 0) -> Iterator[Row]:
    """From the start of the file, after `skip` lines."""
    file.seek(0)
    for_cells, for_text = itertools.tee(itertools.islice(file, skip, None))
    reader = csv.reader(for_cells, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        before = reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        text = "".join(itertools.islice(for_text, reader.line_num - before))
        yield Row(skip + before + 1, skip + reader.line_num, text, cells)


def doubted_lines(rows: Iterable[Row], separator: str, names: list[str]) -> range:
    """After a stray quote, the rest of a cell's lines parse as rows, with whatever users they seem to name. The cell's
    own closing quote then has no partner. So the doubt runs from the first sign of damage to the last odd quote."""
    quoted_cell = re.compile(rf'(?:\A|{re.escape(separator)}) *+"(?:[^"]|"")*+"')
    start = stop = may_have_opened = 0
    for row in rows:
        cells = row.cells or []
        is_misshapen = any(cells) and (any(names[len(cells) :]) or any(cell.strip() for cell in cells[len(names) :]))
        is_broken = row.cells is None or (is_misshapen and '"' in row.text)
        has_bare_quote = '"' in quoted_cell.sub("", row.text)
        if is_broken or has_bare_quote:
            # Its first single quote ends a cell. In a row that is otherwise sound, one after a digit means inches.
            inches = "" if is_broken else r"(?<!\d)"
            closes = re.match(rf'(?:[^"\n]|"")*+{inches}" *(?:{re.escape(separator)}|$)', row.text, re.MULTILINE)
            start = start or (may_have_opened if closes else 0) or (row.first if is_broken else 0)
            stop = row.last + 1
        if is_misshapen or '"' in row.text:
            may_have_opened = row.first
    return range(start, stop if start else 0)
