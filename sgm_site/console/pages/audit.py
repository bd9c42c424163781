from typing import Any

from django.http import HttpResponseBase

from orgtree.actions.events import EventFilter, list_actions, list_events
from orgtree.api import fields as api
from orgtree.models import Event
from sgm_site.console.forms import Checked, Form, Paged, Picker, hinted, optional_choice, optional_text, optional_time
from sgm_site.console.page import FilterPage
from sgm_site.console.spreadsheet import trail_download

SHOWN = 50


class TrailFilter(Paged):
    actor = optional_text(widget=hinted("A name or id"))
    action = optional_text(widget=Picker("Any"))
    outcome = optional_choice(Event.Outcome.values)
    namespace = Checked(api.Address(), required=False, widget=hinted("team:growth"))
    memory = Checked(api.Id(), required=False, empty_value=None, widget=hinted("An id"))
    user = optional_text()
    since = optional_time()
    until = optional_time(end_of_day=True)


class Trail(FilterPage):
    template, title, section, form_class = "console/audit.html", "Audit", "audit", TrailFilter

    def prepare(self, form: Form) -> None:
        form.offer("action", [(action, action) for action in sorted(list_actions(self.caller))])

    def results(self, **wanted: Any) -> dict[str, Any]:
        return list_events(self.caller, EventFilter(**wanted), SHOWN)._asdict()


class Download(Trail):
    def respond(self, form: Form) -> HttpResponseBase:
        return trail_download(self.caller, EventFilter(**form.cleaned_data))
