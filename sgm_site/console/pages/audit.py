"""The audit trail: its list and its CSV, one event, and checking it."""

import csv
import io
import json
import re
from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from typing import Any

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse

from orgtree.api import fields as api
from orgtree.bulk_reads import attachment, bulk_read
from orgtree.callers import Caller
from orgtree.models import Event
from orgtree.trail.checks import dismiss_alarm, failed_check, lock_alarm, verify
from orgtree.trail.events import EventFilter, export_events, list_actions, list_events, read_event
from sgm_site.console.forms import (
    Checked,
    Dated,
    Form,
    Paged,
    Picker,
    hinted,
    optional_choice,
    optional_text,
    optional_time,
    selector,
)
from sgm_site.console.page import FilterPage, FormPage, Page, ReadingFormPage
from sgm_site.console.pages.export import file_name

SHOWN = 50
HEADER = [
    *("id", "at", "actor_kind", "actor_id", "actor_name", "action", "outcome", "reason"),
    *("namespaces", "user_digests", "memory_ids", "detail", "altered"),
]
# Where a cell can begin: spreadsheets in some locales split at semicolons and tabs, whatever the quotes say.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


class TrailFilter(Paged, Dated):
    actor = optional_text(widget=hinted("A name or id"))
    action = optional_text(widget=Picker(lambda caller: sorted(list_actions(caller)), "Any"))
    outcome = optional_choice(Event.Outcome.values)
    namespace = Checked(api.Address(), required=False, widget=hinted("team:growth"))
    memory = Checked(api.Id(), required=False, empty_value=None, widget=hinted("An id"))
    user = selector(required=False)
    since = optional_time()
    until = optional_time(end_of_day=True)


class Trail(FilterPage):
    template, title, section, form_class = "console/audit.html", "Audit", "audit", TrailFilter
    action, open_to_leads = "audit.list", True

    def results(self, **wanted: Any) -> dict[str, Any]:
        page = list_events(self.caller, EventFilter(**wanted), SHOWN, altered_too=True)
        return page._asdict() | {"failed_check": failed_check(self.caller)}


class DownloadTrail(Trail):
    def respond(self, form: Form) -> HttpResponseBase:
        return trail_download(self.caller, EventFilter(**form.cleaned_data))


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


class EventPage(Page):
    template, title, section = "console/event.html", "Event", "audit"

    def context(self) -> dict[str, Any]:
        return {"event": read_event(self.caller, self.kwargs["event_id"], altered_too=True)}


class HeadForm(Form):
    head = optional_text(
        label="A saved head",
        widget=hinted("Optional"),
        help_text="From an earlier check. Only this shows that the newest events were not cut off.",
    )


class VerifyTrail(ReadingFormPage):
    template, title, section, form_class = "console/verify.html", "Verify the trail", "audit", HeadForm
    action, button = "audit.verify", "Verify"
    intro = "This finds a sealed event that was edited, removed or inserted. A long trail can take minutes."

    def submit(self, head: str) -> HttpResponse:
        with bulk_read(self.caller, "audit.verify"):
            verdict = verify(self.caller, head or None)
        return self.show_form(HeadForm(initial={"head": head}), verdict=verdict)


class DismissAlarm(FormPage):
    title, section, action, button, dangerous = "Dismiss the alarm", "audit", "audit.dismiss", "Dismiss", True

    def lock(self) -> None:
        lock_alarm(self.caller)

    def load(self) -> None:
        self.alarm = failed_check(self.caller)
        self.intro = "No failed check is waiting to be dismissed."
        if self.alarm:
            self.intro = (
                f"{self.alarm.finding} Dismiss this only if you know why, as after a restore. Later checks will not "
                "ask for its saved heads, but will find any other break again. The trail records who dismissed it."
            )

    def shown(self) -> dict[str, Any]:
        return {"The trail is broken": bool(self.alarm), "Saved heads to pass": self.alarm.heads if self.alarm else []}

    def submit(self) -> HttpResponse:
        dismiss_alarm(self.caller)
        return self.done("The alarm is dismissed.")
