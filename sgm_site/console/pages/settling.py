"""What the Health page's buttons do. Each URL carries that page's filters, so that one returns to the same view."""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.utils.http import urlencode
from rest_framework import serializers

from memories import limits
from memories.actions.health import settle, undo
from memories.actions.read import read_memory
from orgtree.core.api import fields as api
from orgtree.core.errors import Invalid
from orgtree.trail.events import read_event
from sgm_site.console.forms import Checked, Form, Suggesting
from sgm_site.console.page import FormPage
from sgm_site.console.pages.namespaces import known_namespaces

FILTERS = ("namespace", "only", "days")
UNDO_BELOW = "You can undo it in the history below."


class Settling(FormPage):
    """It is about the memories that the request names in `memory`."""

    section, action, open_to_leads = "health", settle.SETTLE, True

    def load(self) -> None:
        named = [*self.request.GET.getlist("memory"), *self.request.POST.getlist("memory")]
        try:
            self.ids: list[UUID] = serializers.ListField(child=api.Id(), max_length=limits.RESULTS).run_validation(
                named
            )
        except serializers.ValidationError:
            raise Invalid(f"Choose up to {limits.RESULTS} memories on the Health page.") from None

    def back(self) -> str:
        filters = urlencode({name: self.request.GET[name] for name in FILTERS if self.request.GET.get(name)})
        return f"{self.url('health')}?{filters}".removesuffix("?")

    def settled(self, message: str) -> HttpResponse:
        return self.done(f"{message} {UNDO_BELOW}", self.back())


class OneClick(Settling):
    """The page itself shows only when the action is refused."""

    template, title = "console/health/refused.html", "Nothing was changed"

    def get(self, request: HttpRequest) -> HttpResponse:
        return redirect(self.back())


class KeeperForm(Form):
    keeper = Checked(api.Id(), widget=forms.HiddenInput)


class KeepOne(OneClick):
    form_class = KeeperForm

    def submit(self, keeper: UUID) -> HttpResponse:
        settle.keep_one(self.caller, self.ids, keeper)
        return self.settled("Kept one, and retracted the other.")


class KeepAll(OneClick):
    def submit(self) -> HttpResponse:
        settle.keep_all(self.caller, self.ids)
        return self.settled("Kept. You will not be asked about these again.")


class Merge(KeepOne):
    def submit(self, keeper: UUID) -> HttpResponse:
        settle.merge(self.caller, self.ids, keeper)
        return self.settled("Merged into one.")


class PeriodForm(Form):
    days = forms.IntegerField(min_value=1, max_value=limits.UNUSED_DAYS, widget=forms.HiddenInput)


class RetractUnused(OneClick):
    form_class = PeriodForm

    def submit(self, days: int) -> HttpResponse:
        count = settle.retract_unused(self.caller, self.ids, days)
        left = len(set(self.ids)) - count
        spared = f" Left {left} that had been used, changed or archived." if left else ""
        return self.settled(f"Retracted {count} memor{pluralize(count, 'y,ies')}.{spared}")


class Undo(OneClick):
    action = undo.UNDO

    def load(self, event_id: UUID) -> None:  # type: ignore[override]
        self.event = read_event(self.caller, event_id)

    def submit(self) -> HttpResponse:
        undo.undo(self.caller, self.event.id)
        return self.done("Undone.", self.back())


class TextForm(Form):
    content = Checked(api.Text(limits.CONTENT), label="What is true", widget=forms.Textarea({"rows": 4}))


class Correct(Settling):
    template, title, form_class, button = "console/health/correct.html", "Write the correction", TextForm, "Correct"

    def context(self) -> dict[str, Any]:
        return {"memories": [read_memory(self.caller, memory_id) for memory_id in self.ids]}

    def submit(self, content: str) -> HttpResponse:
        return self.settled(f"Corrected in {settle.correct(self.caller, self.ids, content).place.namespace}.")


class Promote(Settling):
    template, title, button = "console/health/promote.html", "Promote to the team", "Promote"

    def load(self) -> None:
        super().load()
        self.promotion = settle.preview_promotion(self.caller, self.ids)

    def shown(self) -> dict[str, Any]:
        gaining = [f"{token.actor.name} ({token.home})" for token in self.promotion.gaining]
        return {"Goes to": self.promotion.place.namespace, "Gain it": gaining}

    def context(self) -> dict[str, Any]:
        return {"promotion": self.promotion}

    def submit(self) -> HttpResponse:
        return self.settled(f"Promoted to {settle.promote(self.caller, self.ids).place.namespace}.")


class AnswerForm(TextForm):
    place = Checked(
        api.Address(),
        label="Write it to",
        widget=Suggesting,
        help_text="The organization, for every agent; a team, for the agents below it; or one workspace.",
    )


class Answer(Settling):
    template, title, form_class, button = "console/health/answer.html", "Answer a query", AnswerForm, "Write"

    def load(self, question_id: UUID) -> None:  # type: ignore[override]
        self.question = settle.read_question(self.caller, self.request.GET.get("namespace", ""), question_id)

    def initial(self) -> dict[str, Any]:
        return {"place": settle.place_to_answer(self.caller, self.question)}

    def shown(self) -> dict[str, Any]:
        return {}

    def prepare(self, form: Form) -> None:
        form.offer_addresses("place", known_namespaces(self.caller))

    def context(self) -> dict[str, Any]:
        return {"question": self.question}

    def submit(self, content: str, place: str) -> HttpResponse:
        settle.answer(self.caller, self.question, place, content)
        return self.settled(f"Written to {place}.")
