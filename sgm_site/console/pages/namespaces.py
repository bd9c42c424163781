from datetime import datetime
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils import timezone

from memories.actions.counts import count_memories
from memories.actions.namespaces import change_namespace, list_namespaces
from orgtree.core.api import fields as api
from orgtree.core.callers import Caller
from orgtree.core.errors import Invalid
from sgm_site.console.forms import Checked, Form, Suggesting, expiry_field, hinted, optional_text
from sgm_site.console.page import FilterPage, FormPage

SHOWN = 100


def known_namespaces(caller: Caller) -> dict[str, datetime | None]:
    """Each address, with its expiry."""
    return {namespace.address: namespace.expires_at for namespace in list_namespaces(caller)}


class NamespaceFilter(Form):
    search = optional_text(widget=hinted("Part of an address"))
    expiring = forms.BooleanField(required=False, label="Only those with an expiry")
    cursor = Checked(api.Address(), required=False, widget=forms.HiddenInput)


class Namespaces(FilterPage):
    template, title, section, form_class = "console/namespaces.html", "Namespaces", "namespaces", NamespaceFilter

    def results(self, expiring: bool, search: str = "", cursor: str = "") -> dict[str, Any]:
        counts = count_memories(self.caller)
        rows = [
            (address, counts.get(address, 0), expires_at)
            for address, expires_at in known_namespaces(self.caller).items()
            if address > cursor and search.lower() in address.lower() and (expires_at or not expiring)
        ]
        return {"rows": rows[:SHOWN], "next": rows[SHOWN - 1][0] if len(rows) > SHOWN else None, "now": timezone.now()}


class ExpiryForm(Form):
    namespace = Checked(api.Address(), widget=Suggesting)
    expires_at = expiry_field()


class SetExpiry(FormPage):
    title, section, form_class, action = "Set an expiry", "namespaces", ExpiryForm, "namespace.change"
    intro = (
        "At that moment all of the namespace's memories are erased, and commits to it are refused until its expiry "
        "is lifted. Namespaces below it are not affected."
    )

    def load(self) -> None:
        self.expiries = known_namespaces(self.caller)

    def initial(self) -> dict[str, Any]:
        return {"expires_at": self.expiries.get(self.request.GET.get("namespace", ""))}

    def prepare(self, form: Form) -> None:
        form.offer_addresses("namespace", self.expiries)

    def submit(self, namespace: str, expires_at: datetime | None) -> HttpResponse:
        # A mistyped year would otherwise be an erase with no count and no confirmation.
        if expires_at and expires_at <= timezone.now():
            raise Invalid.field("expires_at", "Give a time in the future. To erase now, use Erase under Memories.")
        change_namespace(self.caller, namespace, expires_at=expires_at)
        when = f"expires at {expires_at:%F %T} UTC" if expires_at else "does not expire"
        return self.done(f"{namespace} {when}.", self.back())
