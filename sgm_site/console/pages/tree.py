from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from memories.actions.access import count_unseen_grants, leads_of, preview_archival, preview_move
from memories.actions.counts import count_memories, count_versions
from memories.actions.health.report import conflicts_by_node
from memories.actions.namespaces import read_rules
from orgtree.addresses import TEAM, WORKSPACE
from orgtree.api import fields as api
from orgtree.api.views import address_in_url
from orgtree.callers import Caller
from orgtree.tokens.listing import tokens_at
from orgtree.tree import nodes
from sgm_site.console.effects import Effect, gain, loss, of_changes
from sgm_site.console.forms import Checked, Confirmation, Form, Picker, hinted, optional_text
from sgm_site.console.names import parents
from sgm_site.console.page import FormPage, Page, Preview
from sgm_site.console.stale import Drifting, exactly
from sgm_site.console.templatetags.console import token_status


def nodes_below(caller: Caller, address: str) -> list[str]:
    found: dict[int | None, str] = {}
    for node in nodes.read_tree(caller):  # parents first
        if node.address == address or node.parent in found:
            found[node.id] = node.address
    return list(found.values())[1:]


class TreePage(Page):
    template, title, section = "console/tree.html", "Org tree", "tree"

    def context(self) -> dict[str, Any]:
        counts, conflicts = count_memories(self.caller), conflicts_by_node(self.caller)
        tree = nodes.read_tree(self.caller)
        return {"nodes": [(*node, counts.get(node.address, 0), conflicts[node.id]) for node in tree]}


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

    def context(self) -> dict[str, Any]:
        review, expires_at = read_rules(self.caller, self.address)
        return super().context() | {"review": review, "expires_at": expires_at}


class NodeFormPage(AtNode, FormPage):
    action, returns_to, open_to_leads = "node.change", "node", True

    def shown(self) -> dict[str, Any]:
        # Its slug may be another's by now.
        return {**super().shown(), "Created": exactly(self.overview.node.created_at)}


class NodeForm(Form):
    kind = forms.ChoiceField(
        choices={WORKSPACE: "Workspace: one agent's home", TEAM: "Team: shares memory with everything below it"},
        widget=forms.RadioSelect,
    )
    slug = Checked(api.Slug(), widget=hinted("seo"), help_text="Used in its address. It cannot be changed.")
    name = optional_text(label="Display name", help_text="The slug, if left empty.")
    parent = Checked(api.Address(), widget=Picker(parents))


class NewNode(FormPage):
    open_to_leads = True
    title, section, form_class, action, button = "Add a node", "tree", NodeForm, "node.create", "Add"

    def initial(self) -> dict[str, Any]:
        return {"kind": WORKSPACE, "parent": self.caller.home}

    def shown(self) -> dict[str, Any]:
        return {}

    def submit(self, **values: Any) -> HttpResponse:
        node, created = nodes.create_node(self.caller, **values)
        message = f"Added {node.address}." if created else f"{node.address} was there already."
        return self.done(message, f"{self.url('tree')}#{node.address}")


class NameForm(Form):
    name = Checked(api.Text(), label="Display name", help_text="The address stays as it is.")


class RenameNode(NodeFormPage):
    title, form_class = "Rename", NameForm

    def initial(self) -> dict[str, Any]:
        return {"name": self.overview.node.name}

    def submit(self, name: str) -> HttpResponse:
        nodes.change_node(self.caller, self.address, name=name)
        return self.done(f"Renamed {self.address}.")


class MoveForm(Form):
    parent = Checked(api.Address(), label="New parent", widget=Picker())


class MoveNode(NodeFormPage):
    """A drop in the tree is a GET that shows the preview. The picker is in the form that confirms it."""

    template, title, form_class = "console/move.html", "Move", MoveForm

    def prepare(self, form: Form) -> None:
        form.offer_addresses("parent", (at for at in parents(self.caller) if at != self.address))

    def get(self, request: HttpRequest) -> HttpResponseBase:
        return self.attempt(request.GET, self.only_preview) if request.GET else super().get(request)

    def hold_back(self, form: Form) -> HttpResponse | None:
        return self.only_preview(form) if "preview" in self.request.POST else super().hold_back(form)

    def only_preview(self, form: Form) -> HttpResponse:
        return self.show_preview(form, self.preview(**form.cleaned_data), [])

    def preview(self, parent: str) -> Preview:
        preview = preview_move(self.caller, self.address, parent)
        control = f"control of {self.address} and all that it holds, private notes included"
        effects = of_changes(preview.changes) + gain(preview.new_leads, control)
        effects += loss(preview.former_leads, f"{control}, and any client that they connected there")
        effects += loss(preview.stopped, "all access, under an archived team") + gain(preview.restarted, "access again")
        for direction, is_gain in ((gain, True), (loss, False)):
            homes = {home for it in preview.through_unseen_grants if it.is_gain == is_gain for home in it.workspaces}
            effects += direction(homes, "access outside your team, by an admin's grants that you cannot see")
        facts = {"parent": parent, "Present parent": self.overview.node.parent}
        return Preview(facts, context={"preview": preview, "parent": parent}, effects=effects)

    def submit(self, parent: str) -> HttpResponse:
        nodes.change_node(self.caller, self.address, parent=parent)
        return self.done(f"Moved {self.address} under {parent}.", f"{self.url('tree')}#{self.address}")


class ArchiveNode(NodeFormPage):
    title, button, dangerous, archived = "Archive", "Archive", True, True
    intro = "Every token at or below this node stops at once. Its memories are kept, and you can restore it."

    def shown(self) -> dict[str, Any]:
        node, below = self.overview.node, nodes_below(self.caller, self.address)
        return super().shown() | {"Archived": node.archived, "Under": self.overview.ancestors, "Below it": below}

    def effects(self) -> list[Effect]:
        who = preview_archival(self.caller, self.address, self.archived)
        return loss(who, "all access, until it is restored") if self.archived else gain(who, "access again")

    def submit(self) -> HttpResponse:
        nodes.change_node(self.caller, self.address, archived=self.archived)
        return self.done(f"{'Archived' if self.archived else 'Restored'} {self.address}.")


class RestoreNode(ArchiveNode):
    title, button, dangerous, archived = "Restore", "Restore", False, False
    intro = "The tokens at or below this node work again, unless a team above them is archived too."


class DeleteNode(NodeFormPage):
    template, title, action, button, dangerous = "console/node_delete.html", "Delete", "node.delete", "Delete", True
    form_class = Confirmation

    def load(self, address: str) -> None:
        super().load(address)
        self.versions = count_versions(self.caller, self.address)
        self.tokens = tokens_at(self.caller, self.overview.node, revoked_too=True)
        self.unseen_grants = count_unseen_grants(self.caller, self.address)

    def context(self) -> dict[str, Any]:
        context, revoked = super().context(), sum(bool(token.revoked_at) for token in self.tokens)
        context["unseen_grants"] = self.unseen_grants
        return context | {"earlier": self.versions - context["memories"], "tokens": self.tokens, "revoked": revoked}

    def shown(self) -> dict[str, Any]:
        return super().shown() | {
            "Memories": Drifting(self.versions),
            "Children": self.overview.children,
            "Tokens": [token.name for token in self.tokens],
            "Grants": [f"{grant.node} on {grant.namespace}" for grant in self.overview.grants],
            "An admin's grants": self.unseen_grants,
        }

    def effects(self) -> list[Effect]:
        live = (f"{it.name} ({self.address})" for it in self.tokens if token_status(it) in ("live", "stopped"))
        grantees = (grant.node.address for grant in self.overview.grants if grant.namespace == self.address)
        ended = loss({*live, *leads_of(self.caller, self.address)}, "all access, for good")
        return ended + loss(grantees, f"its grant on {self.address}")

    def prepare(self, form: Confirmation) -> None:
        form.expect(self.overview.node.slug)

    def submit(self, confirm: str) -> HttpResponse:
        nodes.delete_node(self.caller, self.address, confirm)
        return self.done(f"Deleted {self.address}.", self.url("tree"))
