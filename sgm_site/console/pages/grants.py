from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpResponse

from memories.actions.counts import count_memories
from orgtree.core.addresses import CUSTOM, kind_of
from orgtree.core.api import fields as api
from orgtree.core.callers import Caller
from orgtree.models import Access
from orgtree.tree import grants
from sgm_site.console.forms import Checked, Form, Paged, Picker, Suggesting
from sgm_site.console.page import FilterPage, FormPage
from sgm_site.console.pages.tree import addresses

SHOWN = 100


def shared_namespaces(caller: Caller) -> list[str]:
    custom = sorted(address for address in count_memories(caller) if kind_of(address) == CUSTOM)
    return addresses(caller, workspaces=False) + custom


class Grants(FilterPage):
    template, title, section, form_class = "console/grants.html", "Grants", "grants", Paged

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
    node = Checked(api.Address(), label="Give", widget=Picker(), help_text="And every workspace below it.")
    namespace = Checked(
        api.Address(),
        label="On the namespace",
        widget=Suggesting,
        help_text="A team, the organization, or a custom one such as incident:42.",
    )

    field_order = ["node", "access", "namespace"]


class NewGrant(FormPage):
    title, section, form_class, action, button = "New grant", "grants", GrantForm, "grant.create", "Grant"

    def prepare(self, form: Form) -> None:
        form.offer_addresses("node", addresses(self.caller))
        form.offer_addresses("namespace", shared_namespaces(self.caller))

    def submit(self, namespace: str, node: str, access: str) -> HttpResponse:
        grants.create_grant(self.caller, namespace, node, access)
        return self.done(f"{node} may {access} {namespace}.", self.back())


class AtGrant(FormPage):
    section = "grants"

    def load(self, grant_id: UUID) -> None:
        self.grant = grants.read_grant(self.caller, grant_id)
        self.intro = f"{self.grant.node} may {self.grant.access} {self.grant.namespace}. {self.intro}"


class ChangeGrant(AtGrant):
    title, form_class, action = "Change grant", AccessForm, "grant.change"

    def initial(self) -> dict[str, Any]:
        return {"access": self.grant.access}

    def submit(self, access: str) -> HttpResponse:
        grants.change_grant(self.caller, self.grant.id, access)
        return self.done(f"{self.grant.node} may {access} {self.grant.namespace}.", self.back())


class Withdraw(AtGrant):
    title, action, button, dangerous = "Withdraw grant", "grant.delete", "Withdraw", True
    intro = "That ends with its agents' next request. What they wrote there stays."

    def submit(self) -> HttpResponse:
        grants.delete_grant(self.caller, self.grant.id)
        return self.done("Withdrew the grant.", self.back())
