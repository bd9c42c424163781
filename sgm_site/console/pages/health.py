"""The Health page, and what its buttons do. Their URLs carry its filters, so that one returns to the same view."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize, truncatechars
from django.utils.http import urlencode
from rest_framework import serializers

from memories import limits
from memories.actions.health import report, settle, undo
from memories.actions.readers import readers_at
from memories.places import Place, in_words, levels_of
from orgtree.api import fields as api
from orgtree.errors import Invalid, NotFound, Refusal
from orgtree.trail.events import read_event
from sgm_site.console.effects import Effect, loss, of_places
from sgm_site.console.forms import Checked, Form, Paged, Suggesting, hinted
from sgm_site.console.names import known_namespaces
from sgm_site.console.page import FilterPage, FormPage, Preview
from sgm_site.console.pages.overview import bar_chart

AT_A_GLANCE, PAGE = 5, 25  # of each list: with the others, and alone
HISTORY = 10
GONE = "One of these memories has been erased since you saw it, or is not yours to see."


class HealthFilter(Paged):
    namespace = Checked(api.Address(), required=False, widget=hinted("Everything, or team:growth"))
    only = forms.ChoiceField(
        label="Show", required=False, choices={"": "All parts"} | {part: part.title() for part in report.PARTS}
    )
    days = forms.IntegerField(
        label="Unused for, in days",
        required=False,
        min_value=1,
        max_value=limits.UNUSED_DAYS,
        widget=hinted(str(report.UNUSED_DAYS)),
    )
    offset = forms.IntegerField(required=False, min_value=0, max_value=limits.LISTED_OFFSET, widget=forms.HiddenInput)


class HealthPage(FilterPage):
    template, title, section, form_class = "console/health/report.html", "Health", "health", HealthFilter
    action, open_to_leads = "insights", True

    def results(
        self,
        namespace: str = "",
        only: str = "",
        days: int = report.UNUSED_DAYS,
        offset: int = 0,
        cursor: UUID | None = None,
    ) -> dict[str, Any]:
        parts, limit = ([only], PAGE) if only else (report.PARTS, AT_A_GLANCE)
        found = report.read_health(self.caller, report.HealthQuery(namespace, parts, days, limit, offset, cursor))
        count = {"conflicts": found.conflict_count, "duplicates": found.duplicate_count, "misses": found.question_count}
        query = self.request.GET
        following = offset + limit if offset + limit < count.get(only, 0) else None
        no_misses = {report.first_day_of(report.CHART_DAYS) + timedelta(day): 0 for day in range(report.CHART_DAYS)}
        return {
            "report": found,
            "parts": parts,
            "namespace": namespace,
            "only": only,
            "position": urlencode({name: str(query[name]) for name in HealthFilter.base_fields if name in query}),
            "days": days,
            "first_day": report.first_day_of(days),
            "recalls": sum(day.recalls for day in found.days),
            "chart": bar_chart(no_misses | {day.day: day.misses for day in found.days}),
            "keeps_queries": self.caller.settings.keep_missed_queries,
            "deeds": undo.recent_deeds(self.caller, namespace, HISTORY),
            "next": found.next_unused if only == "unused" else following,
        }


class SettlingForm(Form):
    def refuse(self, refusal: Refusal) -> None:
        super().refuse(Invalid(GONE) if isinstance(refusal, NotFound) else refusal)


class Settling(FormPage):
    """It is about the memories that the request names in `memory`, one or several to a field."""

    section, action, open_to_leads, form_class = "health", settle.SETTLE, True, SettlingForm
    not_found = GONE

    def load(self) -> None:
        named = " ".join([*self.request.GET.getlist("memory"), *self.request.POST.getlist("memory")]).split()
        check = serializers.ListField(child=api.Id(), max_length=limits.RESULTS)
        try:
            self.ids: list[UUID] = check.run_validation(named)
        except serializers.ValidationError:
            raise Invalid(f"Choose up to {limits.RESULTS} memories on the Health page.") from None

    def back(self) -> str:
        view = self.request.GET.copy()
        view.pop("memory", None)
        return f"{self.url('health')}?{view.urlencode()}".removesuffix("?")

    def settled(self, message: str) -> HttpResponse:
        return self.done(f"{message} You can undo it in the history below.")

    def effects_of(self, change: settle.Consequences) -> list[Effect]:
        going, coming, staying = ([memory.place for memory in some] for some in change[:3])
        return of_places(self.caller, "this fact", before=going + staying, after=coming + staying)

    def confirming(self, change: settle.Consequences, button: str, effects: list[Effect]) -> Preview:
        context = {"change": change, "ids": self.request.POST.getlist("memory"), "title": button}
        return Preview(_facts(change), "", button, "console/health/confirm.html", context, effects)

    def confirming_if_felt(self, change: settle.Consequences, button: str) -> Preview | None:
        effects = self.effects_of(change)
        return self.confirming(change, button, effects) if effects or change.notes else None


def _facts(change: settle.Consequences) -> dict[str, Any]:
    lists = {"Leaves recall": change.going, "Enters recall": change.coming, "Stays": change.staying}
    facts = {
        name: [f"…{memory.uuid.hex[-8:]} in {in_words(memory.place)}" for memory in some]
        for name, some in lists.items()
    }
    return facts | {"What else changes": list(change.notes)}


class OneClick(Settling):
    """The page itself shows only when the action is refused, or must be confirmed."""

    template, title = "console/health/refused.html", "Nothing was changed"

    def get(self, request: HttpRequest) -> HttpResponse:
        return redirect(self.back())


class KeeperForm(SettlingForm):
    keeper = Checked(api.Id(), widget=forms.HiddenInput)


class KeepOne(OneClick):
    form_class, button = KeeperForm, "Keep this one"

    def preview(self, keeper: UUID) -> Preview | None:
        return self.confirming_if_felt(settle.preview_keeping(self.caller, self.ids, keeper), self.button)

    def submit(self, keeper: UUID) -> HttpResponse:
        settle.keep_one(self.caller, self.ids, keeper)
        return self.settled("Kept one, and retracted the other.")


class KeepAll(OneClick):
    def submit(self) -> HttpResponse:
        settle.keep_all(self.caller, self.ids)
        return self.settled("Kept. You will not be asked about these again.")


class MergeCopies(KeepOne):
    button = "Merge"

    def submit(self, keeper: UUID) -> HttpResponse:
        settle.merge(self.caller, self.ids, keeper)
        return self.settled("Merged into one.")


class PeriodForm(SettlingForm):
    days = forms.IntegerField(min_value=1, max_value=limits.UNUSED_DAYS, widget=forms.HiddenInput)


class RetractUnused(OneClick):
    form_class = PeriodForm

    def preview(self, days: int) -> Preview:
        change = settle.preview_unused(self.caller, self.ids, days)
        readers = readers_at(self.caller, (Place(*memory.place[:3]) for memory in change.going))
        # Those who read them all, such as admins, would otherwise be listed again for every place.
        everywhere = set.intersection(*readers.values()) if len(readers) > 1 else set()
        effects = loss(everywhere, "all of them")
        for place in sorted(readers):
            effects += loss(readers[place] - everywhere, f"those in {in_words(place)}")
        return self.confirming(change, "Retract", effects)

    def submit(self, days: int) -> HttpResponse:
        count = settle.retract_unused(self.caller, self.ids, days)
        left = len(set(self.ids)) - count
        spared = f" Left {left} that had been used, changed or archived." if left else ""
        return self.settled(f"Retracted {count} memor{pluralize(count, 'y,ies')}.{spared}")


class UndoSettling(OneClick):
    action, not_found = undo.UNDO, "There is nothing here that you can undo."

    def load(self, event_id: UUID) -> None:  # type: ignore[override]
        self.event = read_event(self.caller, event_id)

    def preview(self) -> Preview | None:
        change = undo.preview_undo(self.caller, self.event.id)
        effects = self.effects_of(change)
        return self.confirming(change, "Undo", effects) if effects or change.going else None

    def submit(self) -> HttpResponse:
        left = undo.undo(self.caller, self.event.id)
        partly = f"Undone in part: {left} had been erased or changed since, and did not come back."
        return self.done(partly if left else "Undone.")


class TextForm(SettlingForm):
    content = Checked(api.Text(limits.CONTENT), label="What is true", widget=forms.Textarea({"rows": 4}))


class CorrectionForm(TextForm):
    replaces = forms.TypedChoiceField(
        label="It replaces", coerce=UUID, required=False, empty_value=None, widget=forms.RadioSelect
    )


class WriteCorrection(Settling):
    template, title, button = "console/health/correct.html", "Write the correction", "Correct"
    form_class = CorrectionForm

    def load(self) -> None:
        super().load()
        self.memories = settle.read_current(self.caller, self.ids)

    def initial(self) -> dict[str, Any]:
        return {"replaces": str(settle.preview_correction(self.caller, self.ids).staying[0].uuid)}

    def shown(self) -> dict[str, Any]:
        return {}

    def prepare(self, form: Any) -> None:
        form.fields["replaces"].choices = [
            (str(it.uuid), f"“{truncatechars(it.content, 60)}” in {in_words(it.place)}") for it in self.memories
        ]

    def preview(self, content: str, replaces: UUID | None) -> Preview | None:
        return self.confirming_if_felt(settle.preview_correction(self.caller, self.ids, replaces), self.button)

    def submit(self, content: str, replaces: UUID | None) -> HttpResponse:
        return self.settled(f"Corrected in {in_words(settle.correct(self.caller, self.ids, content, replaces).place)}.")


class PromoteCopies(Settling):
    template, title, button = "console/health/confirm.html", "Promote to the team", "Promote"
    intro = "The first copy moves to the team, with its key, tags and metadata, and the others are retracted."

    def load(self) -> None:
        super().load()
        self.change = settle.preview_promotion(self.caller, self.ids)

    def shown(self) -> dict[str, Any]:
        return _facts(self.change)

    def effects(self) -> list[Effect]:
        return self.effects_of(self.change)

    def context(self) -> dict[str, Any]:
        return {"change": self.change}

    def submit(self) -> HttpResponse:
        return self.settled(f"Promoted to {in_words(settle.promote(self.caller, self.ids).place)}.")


class AnswerForm(TextForm):
    place = Checked(
        api.Address(),
        label="Write it to",
        widget=Suggesting(known_namespaces),
        help_text="The organization, for every agent; a team, for the agents below it; or one workspace.",
    )
    for_all = forms.BooleanField(
        label="It holds for everyone there, and not only for the asker",
        required=False,
        help_text="It then belongs to no user or project, and is not erased with them.",
    )


class AnswerQuery(Settling):
    template, title, form_class, button = "console/health/answer.html", "Answer a query", AnswerForm, "Write"
    not_found = settle.NO_LONGER_ASKED

    def load(self, question_id: UUID) -> None:  # type: ignore[override]
        self.question = settle.read_question(self.caller, self.request.GET.get("namespace", ""), question_id)
        self.usual = self.question.place._replace(namespace=settle.place_to_answer(self.caller, self.question))

    def initial(self) -> dict[str, Any]:
        return {"place": self.usual.namespace}

    def shown(self) -> dict[str, Any]:
        return {"Asked from": self.question.namespaces}

    def prepare(self, form: Form) -> None:
        if not self.question.inherits:  # the asker would find it nowhere else
            del form.fields["place"]
        if not (self.question.inherits and levels_of(self.usual)):
            del form.fields["for_all"]

    def effects(self) -> list[Effect]:
        return self.gains_at(self.usual)

    def gains_at(self, place: Place) -> list[Effect]:
        return of_places(self.caller, f"the answer in {in_words(place)}", after=[place])

    def preview(self, content: str, place: str = "", for_all: bool = False) -> Preview | None:
        chosen = settle.place_of_answer(self.caller, self.question, place or self.usual.namespace, for_all)
        if chosen == self.usual:
            return None
        warning = f"It goes to {in_words(chosen)}, and was asked in {in_words(self.usual)}."
        return Preview({"Goes to": in_words(chosen)}, warning, self.button, effects=self.gains_at(chosen))

    def submit(self, content: str, place: str = "", for_all: bool = False) -> HttpResponse:
        written = settle.answer(self.caller, self.question, place or self.usual.namespace, content, for_all=for_all)
        return self.settled(f"Written to {in_words(written.place)}.")
