from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse

from memories.actions.access import preview_grant
from orgtree.addresses import WORKSPACE, kind_of
from orgtree.api import fields as api
from orgtree.errors import Conflict
from orgtree.models import Access
from orgtree.tree import grants, nodes
from sgm_site.console.effects import Effect, of_changes
from sgm_site.console.forms import Checked, Form, Paged, Picker, Suggesting
from sgm_site.console.names import addresses, new_namespace_warning, shared_namespaces
from sgm_site.console.page import FilterPage, FormPage, Preview

SHOWN = 100
NAMED = 3  # other grants, in a message


class Grants(FilterPage):
    template, title, section, form_class = "console/grants.html", "Grants", "grants", Paged
    action, open_to_leads = "grant.list", True

    def results(self, cursor: UUID | None = None) -> dict[str, Any]:
        page, _ = grants.list_grants(self.caller, cursor)
        return {"grants": page[:SHOWN], "next": page[SHOWN - 1].id if len(page) > SHOWN else None}


class AccessForm(Form):
    access = forms.ChoiceField(
        choices={Access.READ.value: "Read", Access.WRITE.value: "Read and write"},
        initial=Access.READ.value,
        widget=forms.RadioSelect,
    )


class GrantForm(AccessForm):
    node = Checked(api.Address(), label="Give", widget=Picker(addresses), help_text="And every workspace below it.")
    namespace = Checked(
        api.Address(),
        label="On the namespace",
        widget=Suggesting(shared_namespaces),
        help_text="A team, the organization, or a custom one such as incident:42.",
    )

    field_order = ["node", "access", "namespace"]


class NewGrant(FormPage):
    open_to_leads = True
    title, section, form_class, action, button = "New grant", "grants", GrantForm, "grant.create", "Preview"

    def preview(self, namespace: str, node: str, access: str) -> Preview | None:
        if kind_of(namespace) == WORKSPACE:
            return None  # the action refuses it
        effects = of_changes(preview_grant(self.caller, node, namespace, access))
        for grant in nodes.read_overview(self.caller, node).grants:
            if (grant.node.address, grant.namespace) == (node, namespace) and grant.access != access:
                raise Conflict(f"{node} has a grant to {grant.access} {namespace} already. Change that one instead.")
        warning = new_namespace_warning(self.caller, namespace)
        button = "Grant the new namespace" if warning else "Grant"
        return Preview({"namespace": namespace, "node": node, "access": access}, warning, button, effects=effects)

    def submit(self, namespace: str, node: str, access: str) -> HttpResponse:
        grants.create_grant(self.caller, namespace, node, access)
        return self.done(f"{node} may {access} {namespace}.")


class AtGrant(FormPage):
    open_to_leads = True
    template, section = "console/grant_change.html", "grants"

    def load(self, grant_id: UUID) -> None:
        self.grant = grants.read_grant(self.caller, grant_id)
        self.others = grants.overlapping_grants(self.caller, self.grant)
        self.intro = f"{self.grant.node} may {self.grant.access} {self.grant.namespace}. {self.intro}"

    def context(self) -> dict[str, Any]:
        node = self.grant.node
        lineage = [node, *nodes.read_overview(self.caller, node.address).ancestors]
        is_below = any(above.address == self.grant.namespace for above in lineage)
        return {"grant": self.grant, "others": self.others, "is_below": is_below}

    def shown(self) -> dict[str, Any]:
        return {"access": self.grant.access, "Other grants": [f"{it.node} may {it.access}" for it in self.others]}

    def effects_of(self, access: str | None) -> list[Effect]:
        return of_changes(preview_grant(self.caller, self.grant.node.address, self.grant.namespace, access))

    def with_others(self, message: str) -> str:
        kept = "".join(f" {it.node} may still {it.access} it, by a grant of its own." for it in self.others[:NAMED])
        return message + kept


class ChangeGrant(AtGrant):
    title, form_class, action, button = "Change grant", AccessForm, "grant.change", "Preview"

    def initial(self) -> dict[str, Any]:
        return {"access": self.grant.access}

    def preview(self, access: str) -> Preview:
        return Preview({"access": access}, button="Save", effects=self.effects_of(access))

    def submit(self, access: str) -> HttpResponse:
        grants.change_grant(self.caller, self.grant.id, access)
        return self.done(self.with_others(f"{self.grant.node} may {access} {self.grant.namespace}."))


class WithdrawGrant(AtGrant):
    title, action, button, dangerous = "Withdraw grant", "grant.delete", "Withdraw", True
    intro = "The grant stops with its agents' next request. What they wrote there stays."

    def effects(self) -> list[Effect]:
        return self.effects_of(None)

    def submit(self) -> HttpResponse:
        grants.delete_grant(self.caller, self.grant.id)
        return self.done(self.with_others(f"Withdrew the grant on {self.grant.namespace}."))
