from typing import Any
from uuid import UUID

from django import forms

from memories import limits
from memories.actions.recall import Question
from memories.actions.recall_as import recall_as
from memories.places import Naming
from memories.serializers.requests import question_of
from orgtree.api import fields as api
from orgtree.errors import Invalid, NotFound
from orgtree.tokens.listing import token_names
from sgm_site.console.forms import (
    Checked,
    Form,
    Picker,
    hinted,
    optional_choice,
    optional_text,
    optional_time,
    query_field,
)
from sgm_site.console.page import FilterPage
from sgm_site.console.pages.memories import TagList


class RecallForm(Form):
    token = Checked(api.Id(), required=False, widget=Picker("Choose a token…"))
    query = query_field("What would the agent ask?")
    user = optional_text(label="SGM-User header")
    project = optional_text(label="SGM-Project header")
    namespace = Checked(api.Address(), required=False, widget=hinted("Its usual places"))
    inherit = optional_choice(["yes", "no"], blank="As usual")
    tags = Checked(TagList(), required=False, widget=hinted("With commas between"))
    since = optional_time(kind=api.LocalTime)
    until = optional_time(kind=api.LocalTime, end_of_day=True)
    memory = Checked(api.Id(), required=False, label="Why not this memory?", widget=hinted("Its id"))
    limit = forms.IntegerField(
        required=False, min_value=1, max_value=limits.RESULTS, widget=forms.NumberInput({"placeholder": Question.limit})
    )
    cross_scope = forms.BooleanField(required=False, label="Cross scope")


class RecallAs(FilterPage):
    template, title, section, form_class = "console/recall.html", "Recall as", "recall", RecallForm
    action = "recall"

    def admit(self) -> None:
        self.caller.require_oversight()

    def prepare(self, form: Form) -> None:
        form.offer("token", [(token_id, f"{name} ({home})") for token_id, name, home in token_names(self.caller)])

    def results(
        self, token: UUID | None = None, user: str = "", project: str = "", namespace: str = "", **asked: Any
    ) -> dict[str, Any]:
        if token is None:
            if "query" in asked:
                raise Invalid.field("token", "Choose the token to recall as.")
            return {}
        if "inherit" in asked:
            asked["inherit"] = asked["inherit"] == "yes"
        sought = asked.pop("memory", None)
        question = question_of(asked | {"naming": Naming(namespace), "explain": True})
        try:
            recalled = recall_as(self.caller, token, question, user, project, sought)
        except NotFound as missing:
            if sought in missing.subject.get("memory_ids", ()):
                raise Invalid.field("memory", "No memory has this id. It may have expired or been erased.") from None
            raise
        return {"recalled": recalled, "is_full": len(recalled.hits) == question.limit}
