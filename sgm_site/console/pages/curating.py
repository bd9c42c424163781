"""Pinning, retracting and moving one memory."""

from itertools import chain
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse

from memories import limits
from memories.actions.audience import audience_after_move
from memories.actions.health.undo import reinstate
from memories.actions.move import move
from memories.actions.pin import pin
from memories.actions.read import read_memory
from memories.actions.retract import retract
from memories.places import Naming
from orgtree.api import fields as api
from sgm_site.console.effects import Effect, of_places
from sgm_site.console.forms import Checked, Form, Suggesting, selector
from sgm_site.console.near_names import new_namespace_warning
from sgm_site.console.page import FormPage, Preview
from sgm_site.console.pages.memories import state_of, with_redactions
from sgm_site.console.pages.namespaces import known_namespaces


class Curating(FormPage):
    open_to_leads = True
    template, section = "console/memory_change.html", "memories"

    def load(self, memory_id: UUID) -> None:
        self.memory = read_memory(self.caller, memory_id)

    def shown(self) -> dict[str, Any]:
        return state_of(self.memory)

    def context(self) -> dict[str, Any]:
        return {"memory": self.memory}

    def back(self) -> str:
        return self.url("memory", self.memory.uuid)


class Pin(Curating):
    title, action, button, pinned = "Pin memory", "pin", "Pin", True
    intro = "A pinned memory leads what an agent gets when it recalls with no query."

    def submit(self) -> HttpResponse:
        pin(self.caller, self.memory.uuid, self.pinned)
        return self.done("Pinned." if self.pinned else "Unpinned.", self.back())


class Unpin(Pin):
    title, button, pinned = "Unpin memory", "Unpin", False
    intro = "It will no longer lead a recall with no query. A query still finds it."


class ReasonForm(Form):
    reason = Checked(
        api.Text(limits.REASON),
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Optional. Whoever may read the memory sees it in its history.",
    )


class Retract(Curating):
    title, action, button, dangerous, form_class = "Retract memory", "retract", "Retract", True, ReasonForm
    intro = "Recall stops returning it, and its history keeps the text. You can bring it back from its page."

    def effects(self) -> list[Effect]:
        return of_places(self.caller, "this memory", before=[self.memory.place] * self.memory.current)

    def submit(self, reason: str) -> HttpResponse:
        retracted = retract(self.caller, self.memory.uuid, reason)
        message = with_redactions("Retracted.", retracted) if self.memory.current else "You had retracted it already."
        return self.done(message, self.back())


class Reinstate(Curating):
    title, action, button = "Bring back a memory", "restore", "Bring back"
    intro = "Recall will return it again."

    def effects(self) -> list[Effect]:
        return of_places(self.caller, "this memory", after=[self.memory.place] if self.memory.retraction else [])

    def submit(self) -> HttpResponse:
        reinstate(self.caller, self.memory.uuid)
        return self.done("Brought back.", self.back())


class DestinationForm(Form):
    namespace = Checked(
        api.Address(),
        widget=Suggesting,
        help_text="The organization, for every agent; a team, for the agents below it; or one workspace.",
    )
    project = selector(required=False, help_text="Leave it empty for a memory that holds in every project.")
    session = selector(required=False)
    task = selector(required=False)


class Move(Curating):
    title, action, button, form_class = "Move memory", "move", "Preview", DestinationForm
    intro = "Choose the new place. You see who will be able to read it there before anything changes."

    def initial(self) -> dict[str, Any]:
        return self.memory.place._asdict() | {"namespace": ""}

    def prepare(self, form: Form) -> None:
        form.offer_addresses("namespace", known_namespaces(self.caller))

    def preview(self, namespace: str, **levels: str) -> Preview:
        audience = audience_after_move(self.caller, self.memory.uuid, Naming.of(namespace, **levels))
        readers = [f"{token.actor.name} ({token.home})" for token in chain(*audience.readers.values())]
        return Preview(
            {"namespace": namespace, **levels, "Will be able to read it": readers},
            new_namespace_warning(self.caller, namespace),
            template="console/memory_move.html",
            context={"audience": audience},
            effects=of_places(self.caller, "this memory", before=[self.memory.place], after=[audience.place]),
        )

    def submit(self, namespace: str, **levels: str) -> HttpResponse:
        moved = move(self.caller, self.memory.uuid, Naming.of(namespace, **levels))
        message = f"Moved to {moved.record.place.namespace}." if moved.created else "You had moved it here already."
        return self.done(with_redactions(message, moved), self.url("memory", moved.record.uuid))
