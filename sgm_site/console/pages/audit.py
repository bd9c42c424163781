from typing import Any
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase

from orgtree.api import fields as api
from orgtree.long_requests.turns import long_request
from orgtree.models import Event
from orgtree.trail.alerts import failed_check
from orgtree.trail.checks import dismiss_alarm, lock_alarm, verify
from orgtree.trail.events import EventFilter, list_actions, list_events, read_event
from orgtree.trail.verifying import Verdict
from sgm_site.console.forms import (
    Checked,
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
from sgm_site.console.spreadsheet import trail_download

SHOWN = 50


class TrailFilter(Paged):
    actor = optional_text(widget=hinted("A name or id"))
    action = optional_text(widget=Picker("Any"))
    outcome = optional_choice(Event.Outcome.values)
    namespace = Checked(api.Address(), required=False, widget=hinted("team:growth"))
    memory = Checked(api.Id(), required=False, empty_value=None, widget=hinted("An id"))
    user = selector(required=False)
    since = optional_time()
    until = optional_time(end_of_day=True)

    def clean(self) -> None:
        self.require_in_order("since", "until")


class Trail(FilterPage):
    template, title, section, form_class = "console/audit.html", "Audit", "audit", TrailFilter

    def prepare(self, form: Form) -> None:
        form.offer("action", [(action, action) for action in sorted(list_actions(self.caller))])

    def results(self, **wanted: Any) -> dict[str, Any]:
        page = list_events(self.caller, EventFilter(**wanted), SHOWN, altered_too=True)
        return page._asdict() | {"failed_check": failed_check(self.caller)}


class Download(Trail):
    def respond(self, form: Form) -> HttpResponseBase:
        return trail_download(self.caller, EventFilter(**form.cleaned_data))


class EventPage(Page):
    template, title, section = "console/event.html", "Event", "audit"

    def load(self, event_id: UUID) -> None:
        self.event = read_event(self.caller, event_id, altered_too=True)

    def context(self) -> dict[str, Any]:
        return {"event": self.event}


class HeadForm(Form):
    head = optional_text(
        label="A saved head",
        widget=hinted("Optional"),
        help_text="From an earlier check. Only this shows that the newest events were not cut off.",
    )


class Verify(ReadingFormPage):
    template, title, section, form_class = "console/verify.html", "Verify the trail", "audit", HeadForm
    action, button = "audit.verify", "Verify"
    intro = "This finds a sealed event that was edited, removed or inserted. A long trail can take minutes."
    verdict: Verdict | None = None

    def context(self) -> dict[str, Any]:
        return {"verdict": self.verdict}

    def submit(self, head: str) -> HttpResponse:
        with long_request(self.caller, "audit.verify"):
            self.verdict = verify(self.caller, head or None)
        return self.show_form(HeadForm(initial={"head": head}))


class Dismiss(FormPage):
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
        return self.done("The alarm is dismissed.", self.back())
