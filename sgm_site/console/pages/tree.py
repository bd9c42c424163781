from typing import Any, cast

from django import forms
from django.http import HttpRequest, HttpResponse

from memories.actions.access import preview_move
from memories.actions.counts import count_memories
from orgtree.core.addresses import TEAM, WORKSPACE, kind_of
from orgtree.core.api import fields as api
from orgtree.core.api.views import address_in_url
from orgtree.core.callers import Caller
from orgtree.core.errors import Refusal
from orgtree.tokens.listing import tokens_at
from orgtree.tree import nodes
from sgm_site.console.forms import Checked, Confirmation, Form, Picker, hinted, optional_text
from sgm_site.console.page import FormPage, Page


def addresses(caller: Caller, *, workspaces: bool | None = None) -> list[str]:
    """Of every node, of workspaces alone, or of all but workspaces."""
    every = (node.address for node in nodes.read_tree(caller))
    return sorted(address for address in every if workspaces in (None, kind_of(address) == WORKSPACE))


class TreePage(Page):
    template, title, section = "console/tree.html", "Org tree", "tree"

    def context(self) -> dict[str, Any]:
        counts = count_memories(self.caller)
        return {"nodes": [(*node, counts.get(node.address, 0)) for node in nodes.read_tree(self.caller)]}


class AtNode(Page):
    section = "tree"

    def load(self, address: str) -> None:
        self.overview = nodes.read_overview(self.caller, address_in_url(address))
        self.address = self.overview.node.address
        self.title = f"{self.title} {self.address}" if self.title else self.overview.node.name

    def context(self) -> dict[str, Any]:
        memories = count_memories(self.caller, self.address).get(self.address, 0)
        return self.overview._asdict() | {"tokens": tokens_at(self.caller, self.overview.node), "memories": memories}


class NodePage(AtNode):
    template = "console/node.html"


class NodeFormPage(AtNode, FormPage):
    action = "node.change"

    def back(self) -> str:
        return self.url("node", self.address)


class NodeForm(Form):
    kind = forms.ChoiceField(
        choices={WORKSPACE: "Workspace: one agent's home", TEAM: "Team: shares memory with everything below it"},
        widget=forms.RadioSelect,
    )
    slug = Checked(api.Slug(), widget=hinted("seo"), help_text="Used in its address. It cannot be changed.")
    name = optional_text(label="Display name", help_text="The slug, if left empty.")
    parent = Checked(api.Address(), widget=Picker())


class NewNode(FormPage):
    title, section, form_class, action, button = "Add a node", "tree", NodeForm, "node.create", "Add"

    def initial(self) -> dict[str, Any]:
        return {"kind": WORKSPACE, "parent": self.caller.root}

    def prepare(self, form: Form) -> None:
        form.offer_addresses("parent", addresses(self.caller, workspaces=False))

    def submit(self, **values: Any) -> HttpResponse:
        node, created = nodes.create_node(self.caller, **values)
        message = f"Added {node.address}." if created else f"{node.address} was there already."
        return self.done(message, f"{self.url('tree')}#{node.address}")


class NameForm(Form):
    name = Checked(api.Text(), label="Display name", help_text="The address stays as it is.")


class Rename(NodeFormPage):
    title, form_class = "Rename", NameForm

    def initial(self) -> dict[str, Any]:
        return {"name": self.overview.node.name}

    def submit(self, name: str) -> HttpResponse:
        nodes.change_node(self.caller, self.address, name=name)
        return self.done(f"Renamed {self.address}.", self.back())


class MoveForm(Form):
    parent = Checked(api.Address(), label="New parent", widget=Picker())


class Move(NodeFormPage):
    """Choosing a parent, by the form or by a drop, is a GET that shows the preview. Only the preview can post."""

    template, title, form_class = "console/move.html", "Move", MoveForm

    def prepare(self, form: Form) -> None:
        form.offer_addresses("parent", (at for at in addresses(self.caller, workspaces=False) if at != self.address))

    def get(self, request: HttpRequest) -> HttpResponse:
        form = MoveForm(request.GET or None)
        self.prepare(form)
        if form.is_valid():
            try:
                parent = form.cleaned_data["parent"]
                preview = preview_move(self.caller, self.address, parent)
                return self.show(form=form, preview=preview, parent=parent, back=self.back(), **self.context())
            except Refusal as refusal:
                form.refuse(refusal)
        return self.show_form(form, 400 if form.errors else 200)

    def submit(self, parent: str) -> HttpResponse:
        nodes.change_node(self.caller, self.address, parent=parent)
        return self.done(f"Moved {self.address} under {parent}.", f"{self.url('tree')}#{self.address}")


class Archive(NodeFormPage):
    title, button, dangerous = "Archive", "Archive", True
    intro = "Every token at or below this node stops at once. Its memories are kept, and you can restore it."

    def submit(self) -> HttpResponse:
        nodes.change_node(self.caller, self.address, archived=True)
        return self.done(f"Archived {self.address}.", self.back())


class Restore(NodeFormPage):
    title, button = "Restore", "Restore"
    intro = "The tokens at or below this node work again, unless a team above them is archived too."

    def submit(self) -> HttpResponse:
        nodes.change_node(self.caller, self.address, archived=False)
        return self.done(f"Restored {self.address}.", self.back())


class DeleteNode(NodeFormPage):
    template, title, action, button, dangerous = "console/node_delete.html", "Delete", "node.delete", "Delete", True
    form_class = Confirmation

    def prepare(self, form: Form) -> None:
        cast(Confirmation, form).expect(self.overview.node.slug)

    def submit(self, confirm: str) -> HttpResponse:
        nodes.delete_node(self.caller, self.address, confirm)
        return self.done(f"Deleted {self.address}.", self.url("tree"))
