"""Finding and reading memories, also as an agent would. `curating.py` and `erasing.py` change them."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms

from memories import limits
from memories.actions.browse import Traits, browse
from memories.actions.read import Record, read_history_around, read_links, read_memory
from memories.actions.readers import readers_now, who_could_read
from memories.actions.recall import Question, recall_as
from memories.places import NamedPlace
from memories.serializers.requests import question_of
from orgtree.addresses import CUSTOM, NODE_KINDS
from orgtree.api import fields as api
from orgtree.callers import Caller
from orgtree.errors import Invalid, NotFound
from orgtree.tokens.listing import token_names
from orgtree.trail import events
from sgm_site.console import stale
from sgm_site.console.forms import (
    Checked,
    Dated,
    Form,
    Picker,
    Searched,
    TagList,
    hinted,
    optional_choice,
    optional_text,
    optional_time,
    query_field,
    selector,
)
from sgm_site.console.page import FilterPage, OversightPage

READING = [
    *("recall", "context", "read", "history", "browse", "similar", "links"),
    *("insights", "export.read", "proposal.list"),
]
LISTED_VERSIONS = 50
READ_VERSIONS = 10  # the newest, whose readers a memory's page lists beside its own


def state_of(memory: Record) -> dict[str, Any]:
    """What the forms that change a memory rely on."""
    retraction = memory.retraction
    ended = f"retracted by {retraction.by.actor.name} at {retraction.at:%F %T} UTC" if retraction else "replaced"
    return {"The memory": "current" if memory.current else ended, "Pinned": memory.pinned}


class MemoryFilter(Searched, Dated):
    query = query_field("Search by meaning and keyword")
    namespace = Checked(api.Address(), required=False, widget=hinted("team:growth"))
    kind = optional_choice([*NODE_KINDS, CUSTOM])
    user = selector(required=False)
    project = selector(required=False)
    session = selector(required=False)
    author = optional_text(widget=hinted("A name, id or home"))
    tag = optional_text()
    since = optional_time()
    until = optional_time(end_of_day=True)


class Memories(FilterPage):
    template, title, section, form_class = "console/memories.html", "Memories", "memories", MemoryFilter
    action, open_to_leads = "browse", True

    def results(self, tag: str = "", **wanted: Any) -> dict[str, Any]:
        traits = {name: wanted.pop(name) for name in ("session", "author", "since", "until") if name in wanted}
        return browse(self.caller, Traits(tags=[tag] if tag else [], **traits), **wanted)._asdict()


class MemoryPage(OversightPage):
    template, title, section = "console/memory.html", "Memory", "memories"
    open_to_leads = True

    def context(self) -> dict[str, Any]:
        history = read_history_around(self.caller, self.kwargs["memory_id"], LISTED_VERSIONS)
        memory = next(version for version in history.versions if version.uuid == self.kwargs["memory_id"])
        allowed = readers_now(self.caller, memory.place)
        copy_id = memory.retraction and memory.retraction.moved_to
        total = len(history.ids)
        counted = [
            (number, uuid)
            for number, uuid in enumerate(history.ids, 1)
            if uuid == memory.uuid or number > total - READ_VERSIONS
        ]
        by_version = [(number, uuid, *events.readers_of(self.caller, uuid, READING)) for number, uuid in counted[::-1]]
        return {
            "memory": memory,
            "state": stale.pack(state_of(memory)),
            "moved_to": copy_id and read_memory(self.caller, copy_id).place,
            "linked": read_links(self.caller, memory.uuid),
            "history": history,
            "allowed": allowed.tokens.items(),
            "people": allowed.people,
            "readers": [(number, uuid, reader) for number, uuid, readers, _ in by_version for reader in readers],
            "uncounted_versions": total - len(counted),
            "counted": any(is_partial for *_, is_partial in by_version) and events.MEMORY_WINDOW,
        }


class MomentForm(Form):
    at = optional_time(label="At", help_text="A date and time in UTC. A date alone is its start, and empty is now.")


class WhoCouldRead(FilterPage):
    template, title, section, form_class = "console/memory_readers.html", "Who could read it", "memories", MomentForm
    action, returns_to = "access.explain", "memory"

    def load(self, memory_id: UUID) -> None:
        self.now = who_could_read(self.caller, memory_id)  # so that an unknown id is not found, whatever the form says

    def results(self, at: datetime | None = None) -> dict[str, Any]:
        readers = who_could_read(self.caller, self.kwargs["memory_id"], at) if at else self.now
        return {"readers": readers, "allowed": readers.tokens.items(), "back": self.back()}


def _tokens(caller: Caller) -> dict[UUID, str]:
    return {token_id: f"{name} ({home})" for token_id, name, home in token_names(caller)}


class RecallForm(Form):
    token = Checked(api.Id(), required=False, widget=Picker(_tokens, "Choose a token…"))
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
        question = question_of(asked | {"naming": NamedPlace(namespace), "explain": True})
        try:
            recalled = recall_as(self.caller, token, question, user, project, sought)
        except NotFound as missing:
            if sought in missing.subject.get("memory_ids", ()):
                raise Invalid.field("memory", "No memory has this id. It may have expired or been erased.") from None
            raise
        return {"recalled": recalled, "is_full": len(recalled.hits) == question.limit}
