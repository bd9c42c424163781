from collections.abc import Sequence
from itertools import chain
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.utils.html import format_html, format_html_join

from memories import limits
from memories.actions import erase, read
from memories.actions.browse import Traits, browse
from memories.actions.commit import Committed, Draft, commit
from memories.actions.history import read_history_around, read_newest
from memories.actions.linked import read_links
from memories.actions.read import Record
from memories.actions.readers import readers_now
from memories.places import Naming
from memories.serializers.requests import Tags
from orgtree.acting import audit
from orgtree.addresses import CUSTOM, NODE_KINDS
from orgtree.api import fields as api
from orgtree.trail import events
from sgm_site.console import stale
from sgm_site.console.effects import Effect, of_places
from sgm_site.console.forms import (
    Checked,
    Form,
    Searched,
    Suggesting,
    expiry_field,
    hinted,
    optional_choice,
    optional_text,
    optional_time,
    query_field,
    selector,
)
from sgm_site.console.near_names import new_namespace_preview
from sgm_site.console.page import FilterPage, FormPage, Page, Preview
from sgm_site.console.pages.grants import shared_namespaces

READING = ["recall", "read", "history", "browse", "similar", "links", "insights", "export.read", "proposal.list"]
LISTED_VERSIONS = 50
OFFERED = 10  # of the memories that an erasure has left
READ_VERSIONS = 10  # the newest, whose readers a memory's page lists beside its own


def with_redactions(message: str, committed: Committed) -> str:
    kinds = ", ".join(committed.redacted)
    return f"{message} Secrets in it were replaced: {kinds}." if kinds else message


def state_of(memory: Record) -> dict[str, Any]:
    """What the forms that change a memory rely on."""
    retraction = memory.retraction
    ended = f"retracted by {retraction.by.actor.name} at {retraction.at:%F %T} UTC" if retraction else "replaced"
    return {"The memory": "current" if memory.current else ended, "Pinned": memory.pinned}


class TagList(Tags):
    def to_internal_value(self, data: Any) -> list[str]:
        return super().to_internal_value([tag.strip() for tag in data.split(",") if tag.strip()])


class MemoryFilter(Searched):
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

    def clean(self) -> None:
        self.require_in_order("since", "until")


class Memories(FilterPage):
    template, title, section, form_class = "console/memories.html", "Memories", "memories", MemoryFilter
    action = "browse"

    def admit(self) -> None:
        self.caller.require_overseer()

    def results(self, tag: str = "", **wanted: Any) -> dict[str, Any]:
        traits = {name: wanted.pop(name) for name in ("session", "author", "since", "until") if name in wanted}
        return browse(self.caller, Traits(tags=[tag] if tag else [], **traits), **wanted)._asdict()


class MemoryPage(Page):
    template, title, section = "console/memory.html", "Memory", "memories"

    def admit(self) -> None:
        self.caller.require_overseer()

    def load(self, memory_id: UUID) -> None:
        self.memory_id = memory_id

    def context(self) -> dict[str, Any]:
        history = read_history_around(self.caller, self.memory_id, LISTED_VERSIONS)
        memory = next(version for version in history.versions if version.uuid == self.memory_id)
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
            "moved_to": copy_id and read.read_memory(self.caller, copy_id).place,
            "linked": read_links(self.caller, memory.uuid),
            "history": history,
            "allowed": allowed.tokens.items(),
            "people": allowed.people,
            "readers": [(number, uuid, reader) for number, uuid, readers, _ in by_version for reader in readers],
            "uncounted_versions": total - len(counted),
            "counted": any(is_partial for *_, is_partial in by_version) and events.MEMORY_WINDOW,
        }


class DraftForm(Form):
    content = Checked(api.Text(limits.CONTENT), strip=False, widget=forms.Textarea({"rows": 6}))
    tags = Checked(TagList(), required=False, help_text="Separated by commas.")
    expires_at = expiry_field()
    locked = forms.BooleanField(required=False, label="Lock it", help_text="No agent can then change or outrank it.")


class FactForm(DraftForm):
    namespace = Checked(
        api.Address(),
        widget=Suggesting,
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
        return new_namespace_preview(self.caller, namespace, "Commit to the new namespace")

    def prepare(self, form: Form) -> None:
        form.offer_addresses("namespace", shared_namespaces(self.caller))

    def submit(self, namespace: str, project: str, tags: list[str], **draft: Any) -> HttpResponse:
        naming = Naming(namespace, levels={"project": project} if project else {})
        return self.commit(Draft(naming=naming, tags=tags or [], similar=True, **draft))


class Correct(Committing):
    title, form_class = "Correct memory", DraftForm
    intro = "The new version keeps this one's place, metadata and pin. The old text stays in its history until erased."

    def load(self, memory_id: UUID) -> None:
        self.old = read.read_memory(self.caller, memory_id)

    def initial(self) -> dict[str, Any]:
        old = self.old
        return {"content": old.content, "tags": ", ".join(old.tags), "expires_at": old.expires_at, "locked": old.locked}

    def shown(self) -> dict[str, Any]:
        """The rest of a version never changes, and the commit refuses one that has been replaced."""
        return {"expires_at": self.old.expires_at}

    def back(self) -> str:
        return self.url("memory", self.old.uuid)

    def submit(self, tags: list[str], **draft: Any) -> HttpResponse:
        old = self.old
        if self.request.POST.get("tags") == self.initial()["tags"]:
            tags = old.tags  # one of them may hold a comma
        if old.occurred_at != old.created_at:  # its author gave a time
            draft["occurred_at"] = old.occurred_at
        return self.commit(
            Draft(tags=tags or [], metadata=old.metadata, supersedes=old.uuid, keeps=("pinned",), **draft)
        )


class EraseMemoryForm(Form):
    with_moved = forms.BooleanField(required=False, label="Erase the text at those places too")


class ErasingMemory(FormPage):
    template, title, action, button, dangerous = "console/memory_erase.html", "Erase memory", "erase", "Erase", True
    form_class, route = EraseMemoryForm, "memory_erase"

    def load(self, memory_id: UUID) -> None:
        self.memory_id, history = memory_id, read_newest(self.caller, memory_id)
        self.memory, self.versions = history.versions[-1], len(history.ids)
        self.left = erase.read_left_by_moves(self.caller, memory_id)

    def initial(self) -> dict[str, Any]:
        """A memory that agents still get is erased only by choice."""
        return {"with_moved": not any(memory.current for memory in self.left)}

    def prepare(self, form: Form) -> None:
        if not self.left:
            del form.fields["with_moved"]

    def context(self) -> dict[str, Any]:
        return {"memory": self.memory, "versions": self.versions, "left": self.left}

    def shown(self) -> dict[str, Any]:
        moved = [f"{memory.place.namespace} ({memory.uuid})" for memory in self.left]
        return {"Versions": self.versions, "In recall": self.memory.current, "Also stored at": moved}

    def erase(self, with_moved: bool) -> UUID:
        """Gives the receipt, and offers to erase what is left."""
        with audit.acting(self.caller, self.action):
            receipt = erase.erase_memory(self.caller, self.memory_id)
            for memory in self.left if with_moved else ():
                erase.erase_memory(self.caller, memory.uuid)
        if not with_moved:
            offer_to_erase(self, receipt.left, self.route)
        return receipt.event


def offer_to_erase(page: Page, left: Sequence[Record], route: str) -> None:
    if left:
        links = ((page.url(route, memory.uuid), memory.place.namespace) for memory in left[:OFFERED])
        offer = format_html(
            "The text is still stored where it was moved from or to: {}{}.",
            format_html_join(", ", '<a href="{}">erase it from {}</a>', links),
            f", and {len(left) - OFFERED:,} more" if len(left) > OFFERED else "",
        )
        transaction.on_commit(lambda: messages.warning(page.request, offer))


class EraseMemory(ErasingMemory):
    section, open_to_leads = "memories", True

    def back(self) -> str:
        return self.url("memory", self.memory_id)

    def effects(self) -> list[Effect]:
        def losing(memory: Record, what: str) -> list[Effect]:
            return of_places(self.caller, what, before=[memory.place] if memory.current else [])

        copies = (losing(copy, f"the copy in {copy.place.namespace}, if you erase it too") for copy in self.left)
        return losing(self.memory, "this memory") + list(chain.from_iterable(copies))

    def submit(self, with_moved: bool = False) -> HttpResponse:
        return self.done("Erased. This event is the receipt.", self.url("event", self.erase(with_moved)))
