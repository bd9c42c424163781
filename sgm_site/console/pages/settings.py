from math import inf
from typing import Any

from django import forms
from django.http import HttpResponse

from orgtree.api import fields as api
from orgtree.errors import Invalid
from orgtree.tenants import settings
from sgm_site.console.forms import Checked, Form, Suggesting, hinted, optional_text
from sgm_site.console.page import FormPage, Page


def optional_number(label: str, empty_means: str, help_text: str) -> forms.IntegerField:
    """The action checks its range."""
    return forms.IntegerField(required=False, label=label, widget=hinted(empty_means), help_text=help_text)


class SettingsPage(Page):
    template, title, section = "console/settings.html", "Settings", "settings"

    def context(self) -> dict[str, Any]:
        return {"settings": settings.read_settings(self.caller)}


class SettingsFormPage(FormPage):
    section = "settings"

    def initial(self) -> dict[str, Any]:
        return settings.read_settings(self.caller)._asdict()  # the caller's own are from before the lock


class RetentionForm(Form):
    memory_retention_days = optional_number(
        "Days to keep memories", "For good", "Counted from each version's commit. Empty keeps them."
    )
    event_retention_days = optional_number(
        "Days to keep read and denial events", "For good", "Events of changes are always kept. Empty keeps all."
    )
    redact_secrets = forms.BooleanField(required=False, label="Replace credentials in memories before they are stored")
    keep_missed_queries = forms.BooleanField(
        required=False,
        label="Keep the text of queries that found nothing",
        help_text="For the Health page: redacted, for 30 days, and erased with their user. Turning it off erases them.",
    )
    time_zone = Checked(
        api.Zone(),
        required=False,
        empty_value="UTC",
        widget=Suggesting(lambda caller: api.zone_names().values()),
        help_text="It decides which day “today” or “Monday” is in a query, unless the recall names its own.",
    )
    confirm = optional_text(widget=hinted(""), help_text="What is older goes within seconds, and there is no undo.")


class ChangeSettings(SettingsFormPage):
    title, form_class, action = "Retention, secrets and time zone", RetentionForm, "settings.change"

    def prepare(self, form: Form) -> None:
        form.fields["confirm"].label = f"To shorten a period, type {self.tenant.slug}"

    def submit(self, confirm: str, **changes: Any) -> HttpResponse:
        settings.check_ranges(changes)
        before = self.initial()
        shorter = any((changes[name] or inf) < (before[name] or inf) for name in settings.PERIODS)
        if shorter and confirm != self.tenant.slug:
            raise Invalid.field("confirm", f"This shortens a period. Type {self.tenant.slug} to confirm.")
        settings.change_settings(self.caller, **changes)
        return self.done("Saved. It applies from the next request.")


class CapsForm(Form):
    max_memories = optional_number("Stored memories", "No cap", "Replaced versions count too.")
    max_pending = optional_number("Memories that wait to be embedded", "No cap", "A larger batch never fits.")


class ChangeCaps(SettingsFormPage):
    title, form_class, action = "Caps", CapsForm, "caps.change"
    intro = "A commit that would pass a cap is refused. Lowering one erases nothing."

    def admit(self) -> None:
        settings.require_operator(self.caller)

    def submit(self, **changes: int | None) -> HttpResponse:
        settings.change_caps(self.caller, **changes)
        return self.done("Saved. It applies from the next request.")
