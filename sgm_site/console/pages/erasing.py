"""Erasing many memories: a dry run, a confirmation of what it counted, and the receipt."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from django.template.defaultfilters import pluralize

from memories.actions.erase import Receipt, erase_by_token, erase_place
from memories.places import Naming
from orgtree.addresses import WORKSPACE, kind_of
from orgtree.api import fields as api
from orgtree.errors import Conflict, NotFound
from orgtree.tokens.actions import read_token
from sgm_site.console.forms import Checked, Confirmation, Form, Suggesting, one_of, selector
from sgm_site.console.near_names import quoted, require_known_user
from sgm_site.console.page import FormPage
from sgm_site.console.pages.memories import offer_to_erase
from sgm_site.console.pages.namespaces import known_namespaces

PATH = ("project", "session", "task")


class Erasing(FormPage):
    template, section, action, button = "console/erase.html", "memories", "erase", "Count first"
    drifting = ("Memories", "Retractions")
    route = "memory_erase"  # for what a move has left

    def lock(self) -> None:
        """The dry run locks the shelves that it counts. A long erase must not hold up revoking a token."""

    def erase(self, *args: Any, **values: Any) -> Receipt:
        """Takes `dry_run` and the form's values."""
        raise NotImplementedError

    def hold_back(self, form: Form) -> None:
        """`submit` does, since the confirmation is a second form."""

    def show_receipt(self, message: str, event: UUID) -> HttpResponse:
        return self.done(f"{message}. This event is the receipt.", self.url("event", event))

    def submit(self, **values: Any) -> HttpResponse:
        asked = "confirm" in self.request.POST
        confirmation = Confirmation(self.request.POST if asked else None)
        confirmation.expect(self.tenant.slug)
        expected = self.erase(dry_run=True, **values)
        if not (expected.erased or expected.retractions or expected.missed_queries):
            if user := values.get("user"):
                require_known_user(self.caller, user)
            raise Conflict("There is nothing to erase.")
        counts = values | {"Memories": expected.erased, "Retractions": expected.retractions}
        changes = self.changes_to(counts) if asked else []
        if confirmation.is_valid() and not changes:
            receipt = self.erase(dry_run=False, **values)
            whose = f" of the user {quoted(values['user'])}" if values.get("user") else ""
            message = f"Erased {receipt.erased:,}{whose}, old versions included"
            if undone := receipt.retractions:
                message += f", and undid {undone:,} retraction{pluralize(undone)}"
            offer_to_erase(self, receipt.left, self.route)
            return self.show_receipt(message, receipt.event)
        return self.show(
            "console/erase_confirm.html",
            status=409 if changes else 400 if asked else 200,
            count=expected.erased,
            retractions=expected.retractions,
            missed_queries=expected.missed_queries,
            left=len(expected.left),
            counted=self.form_class(self.request.POST),
            form=confirmation,
            intro=self.intro,
            button="Erase",
            dangerous=True,
            back=self.back(),
            **self.as_shown(counts, changes),
        )


class PlaceForm(Form):
    """How wide an erase goes is chosen, and never follows from a field left empty."""

    namespace = Checked(api.Address(), widget=Suggesting)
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


class ErasePlace(Erasing):
    open_to_leads = True
    title, form_class = "Erase a place", PlaceForm
    intro = "This erases what the place contains: a project holds its sessions, and a session its tasks."

    def prepare(self, form: Form) -> None:
        form.offer_addresses("namespace", known_namespaces(self.caller))

    def erase(self, dry_run: bool, namespace: str, whose: str, depth: str, **levels: str) -> Receipt:
        naming = Naming.of(namespace, **levels)
        cross_scope = whose == "everybody" or kind_of(namespace) == WORKSPACE
        return erase_place(self.caller, naming, cross_scope=cross_scope, confirm=self.tenant.slug, dry_run=dry_run)


class UserForm(Form):
    user = selector(help_text="The whole name, in the same letter case.")


class EraseUser(Erasing):
    open_to_leads = True
    title, form_class = "Erase a user", UserForm
    intro = "This erases what is stored under one user, wherever you can erase. Other memories that name them stay."

    def erase(self, dry_run: bool, user: str) -> Receipt:
        return erase_place(self.caller, Naming(levels={"user": user}), cross_scope=True, dry_run=dry_run)


class EraseEverything(Erasing):
    title = "Erase everything"
    intro = "This erases every memory in the tenant. Its tree, tokens, grants, people and audit trail stay."

    def erase(self, dry_run: bool) -> Receipt:
        slug = self.tenant.slug
        naming = Naming(levels={"organization": slug})
        return erase_place(self.caller, naming, cross_scope=True, confirm=slug, dry_run=dry_run)


class EraseByToken(Erasing):
    open_to_leads = True
    template, title = "console/form.html", "Erase the memories of"
    intro = (
        "This erases all that the token wrote, wherever you can erase, and what it had replaced, retracted or moved "
        "is current again. It can go on writing until it is revoked."
    )

    def load(self, token_id: UUID) -> None:
        self.token_id = token_id
        try:
            self.title += f" {read_token(self.caller, token_id).name}"
        except NotFound:  # a token goes with its workspace, while what it wrote elsewhere stays
            self.title += " a deleted token"

    def erase(self, dry_run: bool) -> Receipt:
        return erase_by_token(self.caller, self.token_id, dry_run=dry_run)
