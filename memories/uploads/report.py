"""What a run found, in words that name none of the command's options."""

from dataclasses import dataclass, field

from memories.transfer.readers.entries import Remark
from orgtree.addresses import MAX_NAME
from orgtree.management.base import printable

LISTED = 200  # bad rows, and likewise warnings
NAMES = 50  # of fields to choose about; the next dry run finds the rest
CHARACTERS = 1000


@dataclass
class Report:
    summary: str = ""
    failure: str = ""  # why it did not get through the file
    problems: int = 0
    bad_rows: list[tuple[str, str]] = field(default_factory=list)  # where, and why
    warnings: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # the first case of each
    names: list[str] = field(default_factory=list)  # the file's fields that are not understood

    def add(self, remark: Remark) -> None:
        text = self._noted(remark)
        if remark.where and len(self.bad_rows) < LISTED:
            self.bad_rows.append((_storable(remark.where), text))
        elif not remark.where and len(self.warnings) < LISTED:
            self.warnings.append(text)

    def fail(self, remark: Remark) -> None:
        self.failure = self._noted(remark)

    def _noted(self, remark: Remark) -> str:
        cause = _storable(remark.text)
        if remark.doubt:
            self.doubts.setdefault(remark.doubt, cause)
        for given in remark.names:
            name = " ".join(given.replace("\ufeff", "").split())
            if not name.isprintable():
                self.doubts.setdefault("encoding", "A field's name seems to be in another encoding.")
            elif len(name) <= MAX_NAME and len(self.names) < NAMES and name not in self.names:
                self.names.append(name)
        return cause


def _storable(text: str) -> str:
    """PostgreSQL's JSON takes neither a NUL nor an undecoded byte."""
    return printable(text[:CHARACTERS])
