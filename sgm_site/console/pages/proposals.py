"""The queue of agents' writes that wait for review."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse

from memories.actions import review
from orgtree.core.api import fields as api
from sgm_site.console.forms import Checked, Form, Paged, hinted
from sgm_site.console.page import FilterPage, FormPage


class QueueFilter(Paged):
    namespace = Checked(api.Address(), required=False, widget=hinted("team:growth"))


class Proposals(FilterPage):
    template, title, section, form_class = "console/proposals.html", "Proposals", "proposals", QueueFilter

    def admit(self) -> None:
        self.caller.require_overseer()

    def results(self, **wanted: Any) -> dict[str, Any]:
        queue = review.list_proposals(self.caller, **wanted)
        return {"rows": [(pending, review.obstacle(pending)) for pending in queue.proposals], "next": queue.next}


class DecisionForm(Form):
    replaces = Checked(api.Id(), required=False, widget=forms.HiddenInput)  # what the reviewer was shown


class Deciding(FormPage):
    """The queue posts here. The page itself shows only when a decision is refused, with the proposal as it is now."""

    template, title, section, form_class = "console/proposal.html", "Proposal", "proposals", DecisionForm
    open_to_leads = True

    def load(self, proposal_id: UUID) -> None:
        self.pending = review.read_proposal(self.caller, proposal_id)

    def context(self) -> dict[str, Any]:
        return {"pending": self.pending, "obstacle": review.obstacle(self.pending)}


class Approve(Deciding):
    action = "proposal.approve"

    def submit(self, replaces: UUID | None) -> HttpResponse:
        review.approve(self.caller, self.pending.record.uuid, [replaces] if replaces else [])
        return self.done("Approved.", self.back())


class Reject(Deciding):
    action = "proposal.reject"

    def submit(self, replaces: UUID | None) -> HttpResponse:
        review.reject(self.caller, self.pending.record.uuid)
        return self.done("Rejected. The proposal is erased.", self.back())
