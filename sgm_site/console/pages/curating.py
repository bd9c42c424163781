"""Writing, correcting, pinning, retracting and moving one memory."""

from itertools import chain
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse

from memories import limits
from memories.actions.amend import move, pin, reinstate, retract
from memories.actions.commit import commit
from memories.actions.drafts import Committed, Draft
from memories.actions.read import read_memory
from memories.actions.readers import audience_after_move, token_name
from memories.places import NamedPlace
from orgtree.api import fields as api
from sgm_site.console.effects import Effect, of_places
from sgm_site.console.forms import Checked, Form, Suggesting, TagList, expiry_field, optional_text, selector
from sgm_site.console.names import known_namespaces, new_namespace_warning, shared_namespaces
from sgm_site.console.page import FormPage, Preview
from sgm_site.console.pages.memories import state_of


def with_redactions(message: str, committed: Committed) -> str:
    kinds = ", ".join(committed.redacted)
    return f"{message} Secrets in it were replaced: {kinds}." if kinds else message


class DraftForm(Form):
    content = Checked(api.Text(limits.CONTENT), strip=False, widget=forms.Textarea({"rows": 6}))
    tags = Checked(TagList(), required=False, help_text="Separated by commas.")
    expires_at = expiry_field()
    locked = forms.BooleanField(required=False, label="Lock it", help_text="No agent can then change or outrank it.")


class FactForm(DraftForm):
    namespace = Checked(
        api.Address(),
        widget=Suggesting(shared_namespaces),
        help_text="The organization, for every agent; or a team, for the agents below it.",
    )
    project = optional_text(help_text="Leave it empty for a fact that holds in every project.")
    pinned = forms.BooleanField(
        required=False, label="Pin it", help_text="It then leads what an agent gets when it recalls with no query."
    )

    field_order = ["namespace", "content", "project"]


class Committing(FormPage):
    open_to_leads = True
    section, action, button = "memories", "commit", "Commit"

    def commit(self, draft: Draft) -> HttpResponse:
        [committed] = commit(self.caller, [draft])
        message = with_redactions("Committed." if committed.created else "This fact was there already.", committed)
        if committed.similar:
            # Shown at once, as the trail recorded it.
            self.title = "Committed"
            return self.show(
                "console/memory_similar.html", outcome=message, memory=committed.record, similar=committed.similar
            )
        return self.done(message, self.url("memory", committed.record.uuid))


class WriteFact(Committing):
    title, form_class = "Write a fact", FactForm

    def initial(self) -> dict[str, Any]:
        return {"namespace": self.caller.home}

    def shown(self) -> dict[str, Any]:
        return {}

    def preview(self, namespace: str, **draft: Any) -> Preview | None:
        warning = new_namespace_warning(self.caller, namespace)
        return Preview({"namespace": namespace}, warning, "Commit to the new namespace") if warning else None

    def submit(self, namespace: str, project: str, tags: list[str], **draft: Any) -> HttpResponse:
        naming = NamedPlace(namespace, levels={"project": project} if project else {})
        return self.commit(Draft(naming=naming, tags=tags or [], similar=True, **draft))


class CorrectMemory(Committing):
    title, form_class, returns_to = "Correct memory", DraftForm, "memory"
    intro = "The new version keeps this one's place, metadata and pin. The old text stays in its history until erased."

    def load(self, memory_id: UUID) -> None:
        self.old = read_memory(self.caller, memory_id)

    def initial(self) -> dict[str, Any]:
        old = self.old
        return {"content": old.content, "tags": ", ".join(old.tags), "expires_at": old.expires_at, "locked": old.locked}

    def shown(self) -> dict[str, Any]:
        """The rest of a version never changes, and the commit refuses one that has been replaced."""
        return {"expires_at": self.old.expires_at}

    def submit(self, tags: list[str], **draft: Any) -> HttpResponse:
        old = self.old
        if self.request.POST.get("tags") == self.initial()["tags"]:
            tags = old.tags  # one of them may hold a comma
        if old.occurred_at != old.created_at:  # its author gave a time
            draft["occurred_at"] = old.occurred_at
        return self.commit(
            Draft(tags=tags or [], metadata=old.metadata, supersedes=old.uuid, keeps=("pinned",), **draft)
        )


class Curating(FormPage):
    template, section, returns_to, open_to_leads = "console/memory_change.html", "memories", "memory", True

    def load(self, memory_id: UUID) -> None:
        self.memory = read_memory(self.caller, memory_id)

    def shown(self) -> dict[str, Any]:
        return state_of(self.memory)

    def context(self) -> dict[str, Any]:
        return {"memory": self.memory}


class PinMemory(Curating):
    title, action, button, pinned = "Pin memory", "pin", "Pin", True
    intro = "A pinned memory leads what an agent gets when it recalls with no query."

    def submit(self) -> HttpResponse:
        pin(self.caller, self.memory.uuid, self.pinned)
        return self.done("Pinned." if self.pinned else "Unpinned.")


class UnpinMemory(PinMemory):
    title, button, pinned = "Unpin memory", "Unpin", False
    intro = "It will no longer lead a recall with no query. A query still finds it."


class ReasonForm(Form):
    reason = Checked(
        api.Text(limits.REASON),
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Optional. Whoever may read the memory sees it in its history.",
    )


class RetractMemory(Curating):
    title, action, button, dangerous, form_class = "Retract memory", "retract", "Retract", True, ReasonForm
    intro = "Recall stops returning it, and its history keeps the text. You can bring it back from its page."

    def effects(self) -> list[Effect]:
        return of_places(self.caller, "this memory", before=[self.memory.place] * self.memory.current)

    def submit(self, reason: str) -> HttpResponse:
        retracted = retract(self.caller, self.memory.uuid, reason)
        message = with_redactions("Retracted.", retracted) if self.memory.current else "You had retracted it already."
        return self.done(message)


class ReinstateMemory(Curating):
    title, action, button = "Bring back a memory", "restore", "Bring back"
    intro = "Recall will return it again."

    def effects(self) -> list[Effect]:
        return of_places(self.caller, "this memory", after=[self.memory.place] if self.memory.retraction else [])

    def submit(self) -> HttpResponse:
        reinstate(self.caller, self.memory.uuid)
        return self.done("Brought back.")


class DestinationForm(Form):
    namespace = Checked(
        api.Address(),
        widget=Suggesting(known_namespaces),
        help_text="The organization, for every agent; a team, for the agents below it; or one workspace.",
    )
    project = selector(required=False, help_text="Leave it empty for a memory that holds in every project.")
    session = selector(required=False)
    task = selector(required=False)


class MoveMemory(Curating):
    title, action, button, form_class = "Move memory", "move", "Preview", DestinationForm
    intro = "Choose the new place. You see who will be able to read it there before anything changes."

    def initial(self) -> dict[str, Any]:
        return self.memory.place._asdict() | {"namespace": ""}

    def preview(self, namespace: str, **levels: str) -> Preview:
        audience = audience_after_move(self.caller, self.memory.uuid, NamedPlace.of(namespace, **levels))
        readers = [token_name(token) for token in chain(*audience.readers.values())]
        return Preview(
            {"namespace": namespace, **levels, "Will be able to read it": readers},
            new_namespace_warning(self.caller, namespace),
            template="console/memory_move.html",
            context={"audience": audience},
            effects=of_places(self.caller, "this memory", before=[self.memory.place], after=[audience.place]),
        )

    def submit(self, namespace: str, **levels: str) -> HttpResponse:
        moved = move(self.caller, self.memory.uuid, NamedPlace.of(namespace, **levels))
        message = f"Moved to {moved.record.place.namespace}." if moved.created else "You had moved it here already."
        return self.done(with_redactions(message, moved), self.url("memory", moved.record.uuid))
