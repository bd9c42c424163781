"""The audit trail as CSV."""

import csv
import io
import json
import re
from collections.abc import Generator, Iterable, Iterator
from itertools import chain

from django.http import StreamingHttpResponse

from orgtree.callers import Caller
from orgtree.long_requests.turns import attachment
from orgtree.models import Event
from orgtree.trail.events import EventFilter, export_events
from sgm_site.console.file_names import file_name

HEADER = [
    *("id", "at", "actor_kind", "actor_id", "actor_name", "action", "outcome", "reason"),
    *("namespaces", "user_digests", "memory_ids", "detail", "altered"),
]
# Where a cell can begin: spreadsheets in some locales split at semicolons and tabs, whatever the quotes say.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def trail_download(caller: Caller, wanted: EventFilter) -> StreamingHttpResponse:
    def start() -> Generator[bytes, None, None]:
        pages = (_lines(map(_row, events)) for events in export_events(caller, wanted))
        header = "\ufeff" + _lines([HEADER])  # without the mark, Excel does not read UTF-8
        return (text.encode() for text in chain([header], pages))

    name = file_name(caller, "audit", "csv", wanted.user)
    return attachment(caller, "audit.export", start, name, "text/csv; charset=utf-8")


def _row(event: Event) -> Iterator[str]:
    cells = [str(event.id), event.at.isoformat(), *(getattr(event, name) for name in HEADER[2:8])]
    cells += [" ".join(map(str, getattr(event, name))) for name in HEADER[8:11]]
    cells += [json.dumps(event.detail, ensure_ascii=False), "yes" if event.altered else "no"]
    return (_FORMULA.sub(r"\1'", cell) for cell in cells)


def _lines(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
