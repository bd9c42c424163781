"""Erasing one memory, or many: those take a dry run and a confirmation of what it counted."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.template.defaultfilters import pluralize
from django.utils.html import format_html, format_html_join

from memories.actions.erase import Receipt, erase_by_token, erase_memory, erase_place, read_left_by_moves
from memories.actions.read import Record, read_newest
from memories.places import NamedPlace
from orgtree.acting import audit
from orgtree.addresses import WORKSPACE, kind_of
from orgtree.api import fields as api
from orgtree.errors import Conflict, NotFound
from orgtree.tokens.actions import read_token
from sgm_site.console.effects import Effect, of_places
from sgm_site.console.forms import Checked, Confirmation, Form, Suggesting, one_of, selector
from sgm_site.console.names import known_namespaces, quoted, require_known_user
from sgm_site.console.page import FormPage
from sgm_site.console.stale import Drifting

PATH = ("project", "session", "task")
OFFERED = 10  # of the memories that an erasure has left


class Erasing(FormPage):
    section, action = "memories", "erase"

    def show_receipt(self, message: str, event: UUID, left: Sequence[Record] = ()) -> HttpResponse:
        """Offers to erase what moves have left. A member has pages of their own, and none of the trail."""
        if left:
            route = "own_erase_one" if self.caller.is_member else "memory_erase"
            links = ((self.url(route, memory.uuid), memory.place.namespace) for memory in left[:OFFERED])
            offer = format_html(
                "The text is still stored where it was moved from or to: {}{}.",
                format_html_join(", ", '<a href="{}">erase it from {}</a>', links),
                f", and {len(left) - OFFERED:,} more" if len(left) > OFFERED else "",
            )
            transaction.on_commit(lambda: messages.warning(self.request, offer))
        if self.caller.is_member:
            return self.done(f"{message}. The receipt is {event}.")
        return self.done(f"{message}. This event is the receipt.", self.url("event", event))


class EraseMemoryForm(Form):
    with_moved = forms.BooleanField(required=False, label="Erase the text at those places too")


class EraseMemory(Erasing):
    template, title, button, dangerous = "console/memory_erase.html", "Erase memory", "Erase", True
    form_class, returns_to, open_to_leads = EraseMemoryForm, "memory", True

    def load(self, memory_id: UUID) -> None:
        history = read_newest(self.caller, memory_id)
        self.memory, self.versions = history.versions[-1], len(history.ids)
        self.left = read_left_by_moves(self.caller, memory_id)

    def initial(self) -> dict[str, Any]:
        """A memory that agents still get is erased only by choice."""
        return {"with_moved": not any(memory.current for memory in self.left)}

    def prepare(self, form: Form) -> None:
        if not self.left:
            del form.fields["with_moved"]

    def shown(self) -> dict[str, Any]:
        moved = [f"{memory.place.namespace} ({memory.uuid})" for memory in self.left]
        return {"Versions": self.versions, "In recall": self.memory.current, "Also stored at": moved}

    def effects(self) -> list[Effect] | None:
        copies = [(copy, f"the copy in {copy.place.namespace}, if you erase it too") for copy in self.left]
        going = [(memory.place, what) for memory, what in [(self.memory, "this memory"), *copies] if memory.current]
        return [effect for place, what in going for effect in of_places(self.caller, what, before=[place])]

    def submit(self, with_moved: bool = False) -> HttpResponse:
        with audit.acting(self.caller, self.action):
            receipt = erase_memory(self.caller, self.kwargs["memory_id"])
            for memory in self.left if with_moved else ():
                erase_memory(self.caller, memory.uuid)
        return self.show_receipt("Erased", receipt.event, () if with_moved else receipt.left)


class ErasingMany(Erasing):
    template, button = "console/erase.html", "Count first"

    def lock(self) -> None:
        """The dry run locks the shelves that it counts. A long erase must not hold up revoking a token."""

    def erase(self, *args: Any, **values: Any) -> Receipt:
        """Takes `dry_run` and the form's values."""
        raise NotImplementedError

    def hold_back(self, form: Form) -> HttpResponse | None:
        """Counts, and asks for the tenant's slug in a second form."""
        values, asked = form.cleaned_data, "confirm" in self.request.POST
        confirmation = Confirmation(self.request.POST if asked else None)
        confirmation.expect(self.tenant.slug)
        expected = self.erase(dry_run=True, **values)
        if not (expected.erased or expected.retractions or expected.missed_queries):
            if user := values.get("user"):
                require_known_user(self.caller, user)
            raise Conflict("There is nothing to erase.")
        counts = values | {"Memories": Drifting(expected.erased), "Retractions": Drifting(expected.retractions)}
        changes = self.changes_to(counts) if asked else []
        if confirmation.is_valid() and not changes:
            return None
        context = {"expected": expected, "counted": form, "button": "Erase", "dangerous": True}
        status = 409 if changes else 400 if asked else 200
        return self.show_form(
            confirmation, status, "console/erase_confirm.html", **context, **self.as_shown(counts, changes)
        )

    def submit(self, **values: Any) -> HttpResponse:
        receipt = self.erase(dry_run=False, **values)
        whose = f" of the user {quoted(values['user'])}" if values.get("user") else ""
        message = f"Erased {receipt.erased:,}{whose}, old versions included"
        if undone := receipt.retractions:
            message += f", and undid {undone:,} retraction{pluralize(undone)}"
        return self.show_receipt(message, receipt.event, receipt.left)


class PlaceForm(Form):
    """How wide an erase goes is chosen, and never follows from a field left empty."""

    namespace = Checked(api.Address(), widget=Suggesting(known_namespaces))
    whose = one_of(
        "Users",
        nobody="Memories with no user, in this namespace alone",
        user="One user's, in this namespace alone",
        everybody="All, with or without a user, here and in every namespace below",
    )
    user = selector(required=False)
    depth = one_of("Path", project="One project", session="One session", task="One task", any="Every path")
    project = selector(required=False)
    session = selector(required=False)
    task = selector(required=False)

    def clean(self) -> None:
        given = self.cleaned_data
        whose, depth = given.get("whose"), given.get("depth")
        self.require_only_if("user", whose == "user")
        if depth:
            # A level above the chosen one may be empty: a skipped level is a value of its own.
            for level in PATH[PATH.index(depth) :] if depth in PATH else PATH:
                self.require_only_if(level, level == depth)
        if whose == "nobody" and kind_of(given.get("namespace", "")) == WORKSPACE:
            self.add_error("whose", "A workspace is erased for one user or for all.")


class ErasePlace(ErasingMany):
    open_to_leads = True
    title, form_class = "Erase a place", PlaceForm
    intro = "This erases what the place contains: a project holds its sessions, and a session its tasks."

    def erase(self, dry_run: bool, namespace: str, whose: str, depth: str, **levels: str) -> Receipt:
        naming = NamedPlace.of(namespace, **levels)
        cross_scope = whose == "everybody" or kind_of(namespace) == WORKSPACE
        return erase_place(self.caller, naming, cross_scope=cross_scope, confirm=self.tenant.slug, dry_run=dry_run)


class UserForm(Form):
    user = selector(help_text="The whole name, in the same letter case.")


class EraseUser(ErasingMany):
    open_to_leads = True
    title, form_class = "Erase a user", UserForm
    intro = "This erases what is stored under one user, wherever you can erase. Other memories that name them stay."

    def erase(self, dry_run: bool, user: str) -> Receipt:
        return erase_place(self.caller, NamedPlace(levels={"user": user}), cross_scope=True, dry_run=dry_run)


class EraseEverything(ErasingMany):
    title = "Erase everything"
    intro = "This erases every memory in the tenant. Its tree, tokens, grants, people and audit trail stay."

    def erase(self, dry_run: bool) -> Receipt:
        slug = self.tenant.slug
        naming = NamedPlace(levels={"organization": slug})
        return erase_place(self.caller, naming, cross_scope=True, confirm=slug, dry_run=dry_run)


class EraseByToken(ErasingMany):
    open_to_leads = True
    template, title = "console/form.html", "Erase the memories of"
    intro = (
        "This erases all that the token wrote, wherever you can erase, and what it had replaced, retracted or moved "
        "is current again. It can go on writing until it is revoked."
    )

    def load(self, token_id: UUID) -> None:
        try:
            self.title += f" {read_token(self.caller, token_id).name}"
        except NotFound:  # a token goes with its workspace, while what it wrote elsewhere stays
            self.title += " a deleted token"

    def erase(self, dry_run: bool) -> Receipt:
        return erase_by_token(self.caller, self.kwargs["token_id"], dry_run=dry_run)
