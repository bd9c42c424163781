from datetime import datetime
from typing import Any

from django import forms
from django.http import HttpResponse
from django.template.defaultfilters import pluralize
from django.utils import timezone

from memories.actions.access import writers_of
from memories.actions.counts import count_memories, count_versions
from memories.actions.namespaces import change_namespace, list_namespaces
from memories.places import Place
from orgtree.api import fields as api
from orgtree.errors import Invalid
from sgm_site.console import stale
from sgm_site.console.effects import gain, loss, readers_of
from sgm_site.console.forms import Checked, Form, Suggesting, expiry_field, hinted, one_of, optional_text
from sgm_site.console.names import new_namespace_warning
from sgm_site.console.page import FilterPage, FormPage, Preview

SHOWN = 100


class NamespaceFilter(Form):
    search = optional_text(widget=hinted("Part of an address"))
    expiring = forms.BooleanField(required=False, label="Only those with an expiry")
    cursor = Checked(api.Address(), required=False, widget=forms.HiddenInput)


class Namespaces(FilterPage):
    template, title, section, form_class = "console/namespaces.html", "Namespaces", "namespaces", NamespaceFilter
    action, open_to_leads = "census", True

    def results(self, expiring: bool, search: str = "", cursor: str = "") -> dict[str, Any]:
        counts = count_memories(self.caller)
        rows = [
            (it.address, counts.get(it.address, 0), it.expires_at, it.review)
            for it in list_namespaces(self.caller)
            if it.address > cursor and search.lower() in it.address.lower() and (it.expires_at or not expiring)
        ]
        return {"rows": rows[:SHOWN], "next": rows[SHOWN - 1][0] if len(rows) > SHOWN else None, "now": timezone.now()}


class ExpiryForm(Form):
    namespace = Checked(api.Address(), widget=Suggesting)
    expires_at = expiry_field()

    def clean_expires_at(self) -> datetime | None:
        expires_at = self.cleaned_data["expires_at"]
        if expires_at and expires_at <= timezone.now():
            raise forms.ValidationError("Give a time in the future. To erase now, use Erase under Memories.")
        return expires_at


class NamespaceFormPage(FormPage):
    """Any namespace may be typed, so the page records the setting of each, and is stale if the typed one's changed."""

    open_to_leads = True
    section, action, button = "namespaces", "namespace.change", "Preview"
    setting: str  # of a namespace, and the form's field
    default: str  # in words
    when_on = ""  # likewise, for a switch

    def load(self) -> None:
        self.present = {it.address: getattr(it, self.setting) for it in list_namespaces(self.caller)}
        self.named = (self.request.POST or self.request.GET).get("namespace", "").strip()

    def prepare(self, form: Form) -> None:
        form.offer_addresses("namespace", self.present)
        if form.is_bound and form.is_valid():
            self.named = form.cleaned_data["namespace"]

    def shown(self) -> dict[str, Any]:
        return {self.caller.home: None} | {address: self.when_on or it for address, it in self.present.items() if it}

    def changes_to(self, facts: stale.Facts) -> list[stale.Difference]:
        worded = {stale.NOTHING: self.default}
        return [
            stale.Difference(self.setting, worded.get(before, before), worded.get(now, now), drifts)
            for name, before, now, drifts in super().changes_to(facts)
            if name == self.named
        ]


class SetExpiry(NamespaceFormPage):
    title, form_class, setting, default = "Set an expiry", ExpiryForm, "expires_at", "never"
    intro = (
        "At that moment all of the namespace's memories are erased, and commits to it are refused until its expiry "
        "is lifted. Namespaces below it are not affected."
    )

    def initial(self) -> dict[str, Any]:
        return {"expires_at": self.present.get(self.named)}

    def preview(self, namespace: str, expires_at: datetime | None) -> Preview | None:
        is_new = new_namespace_warning(self.caller, namespace)
        if not (is_new or namespace in self.present):
            return None  # the action refuses it
        present, count = self.present.get(namespace), count_versions(self.caller, namespace)
        facts: dict[str, Any] = {"namespace": namespace, "expires_at": expires_at, "Present expiry": present}
        facts["Memories"] = stale.Drifting(count)
        held = f"{count:,} memor{pluralize(count, 'y,ies')}, old versions included"
        readers = readers_of(self.caller, [Place(namespace)])
        if expires_at:
            instead = f" That replaces its expiry of {present:%F %T} UTC." if present else ""
            warning = f"At {expires_at:%F %T} UTC, {namespace} loses all that it holds: now {held}.{instead} {is_new}"
            return Preview(facts, warning.strip(), "Set the expiry", effects=loss(readers, f"{namespace} at that time"))
        if present is None:
            raise Invalid.field("expires_at", f"{namespace} has no expiry to lift. Give a time to set one.")
        warning = f"This lifts the expiry of {namespace}, {present:%F %T} UTC. It keeps its {held}, and takes commits."
        return Preview(facts, warning, "Lift the expiry", effects=gain(readers, f"{namespace} with no end"))

    def submit(self, namespace: str, expires_at: datetime | None) -> HttpResponse:
        change_namespace(self.caller, namespace, expires_at=expires_at)
        when = f"expires at {expires_at:%F %T} UTC" if expires_at else "does not expire"
        return self.done(f"{namespace} {when}.")


class ReviewForm(Form):
    namespace = Checked(api.Address(), widget=Suggesting)
    review = one_of("Agents' writes", on="Wait for review", off="Take effect at once")


class SetReview(NamespaceFormPage):
    title, form_class, setting, default = "Set review", ReviewForm, "review", "Take effect at once"
    when_on = "Wait for review"
    intro = (
        "Under review, agents' commits, corrections, retractions and moves wait under Proposals, and agents cannot "
        "erase or renew. Namespaces below it are not affected. What waits stays when review ends."
    )

    def initial(self) -> dict[str, Any]:
        return {"review": "off" if self.present.get(self.named) is False else "on"}

    def preview(self, namespace: str, review: str) -> Preview | None:
        is_new = new_namespace_warning(self.caller, namespace)
        if not (is_new or namespace in self.present):
            return None  # the action refuses it
        is_on = review == "on"
        writers = writers_of(self.caller, namespace) if is_on != self.present.get(namespace, False) else []
        effects = (loss if is_on else gain)(writers, f"writing to {namespace} without review")
        button = "Save for the new namespace" if is_new else "Save"
        return Preview({"namespace": namespace, "review": review}, is_new, button, effects=effects)

    def submit(self, namespace: str, review: str) -> HttpResponse:
        changed = change_namespace(self.caller, namespace, review=review == "on")
        return self.done(f"{namespace} is {'under' if changed.review else 'not under'} review.")
