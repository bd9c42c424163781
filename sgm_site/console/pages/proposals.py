"""The queue of agents' writes that wait for review."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse

from memories.actions import review
from memories.actions.read import read_newest
from orgtree.api import fields as api
from orgtree.callers import Caller
from orgtree.errors import NotFound
from sgm_site.console.effects import of_places
from sgm_site.console.forms import Checked, Form, Paged, hinted
from sgm_site.console.page import FilterPage, FormPage, Preview


class QueueFilter(Paged):
    namespace = Checked(api.Address(), required=False, widget=hinted("team:growth"))


class Proposals(FilterPage):
    template, title, section, form_class = "console/proposals.html", "Proposals", "proposals", QueueFilter
    action, open_to_leads = "proposal.list", True

    def results(self, **wanted: Any) -> dict[str, Any]:
        queue = review.list_proposals(self.caller, **wanted)
        return {"rows": [_row(self.caller, pending) for pending in queue.proposals], "next": queue.next}


def _row(caller: Caller, pending: review.Proposed) -> tuple[Any, ...]:
    """With its memory as that is now, which may be a later version than the proposal's."""
    now = pending.target
    if now and not now.current:
        with suppress(NotFound):  # it has just been erased
            now = next(iter(read_newest(caller, now.uuid).versions), now)
    return pending, now, review.obstacle(pending)


class DecisionForm(Form):
    replaces = Checked(api.Id(), required=False, widget=forms.HiddenInput)  # what the reviewer was shown


class Deciding(FormPage):
    """The queue posts here. The page itself shows only when a decision is refused or must be confirmed, with the
    proposal as it is now. The URL carries the queue's filter and page."""

    template, title, section, form_class = "console/proposal.html", "Proposal", "proposals", DecisionForm
    open_to_leads = True

    def load(self, proposal_id: UUID) -> HttpResponse | None:
        self.id = proposal_id
        try:
            self.pending = review.read_proposal(self.caller, proposal_id)
        except NotFound:
            return self.too_late()
        return None

    def too_late(self) -> HttpResponse:
        decision = review.decision_on(self.caller, self.id)
        return self.show(status=409 if decision else 404, decision=decision, back=self.back())

    def context(self) -> dict[str, Any]:
        return {"rows": [_row(self.caller, self.pending)]}

    def back(self) -> str:
        return f"{super().back()}?{self.request.GET.urlencode()}".removesuffix("?")

    def decide(self, replaces: UUID | None) -> str:
        raise NotImplementedError

    def submit(self, replaces: UUID | None) -> HttpResponse:
        try:
            return self.done(self.decide(replaces))
        except NotFound:  # a colleague was a moment quicker
            return self.too_late()


class ApproveProposal(Deciding):
    action = "proposal.approve"

    def preview(self, replaces: UUID | None) -> Preview | None:
        """A move or a retraction takes a memory from its readers."""
        pending = self.pending
        if not pending.target or pending.action == review.Action.COMMIT or review.obstacle(pending):
            return None
        after = [pending.record.place] if pending.action == review.Action.MOVE else []
        return Preview({}, effects=of_places(self.caller, "this memory", before=[pending.target.place], after=after))

    def decide(self, replaces: UUID | None) -> str:
        review.approve(self.caller, self.id, [replaces] if replaces else [])
        return "Approved."


class RejectProposal(Deciding):
    action = "proposal.reject"

    def decide(self, replaces: UUID | None) -> str:
        review.reject(self.caller, self.id)
        return "Rejected. The proposal is erased."
