"""Which of the provider's groups get which role in a tenant."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse

from orgtree.core.api import fields as api
from orgtree.models import PersonRole
from orgtree.people.roles import with_article
from orgtree.sign_in import groups
from sgm_site.console.forms import Checked, Form, hinted
from sgm_site.console.page import FormPage, Page
from sgm_site.console.pages.people import RoleForm


class Groups(Page):
    template, title, section = "console/sign_in/groups.html", "Groups", "people"

    def context(self) -> dict[str, Any]:
        return {"mappings": groups.list_mappings(self.caller), "has_provider": bool(settings.SGM_OIDC_ISSUER)}


class MappingForm(RoleForm):
    group = Checked(api.Text(), widget=hinted(""), help_text="Its name or id, exactly as the provider sends it.")

    field_order = ["group"]


class GroupForm(FormPage):
    section, action = "people", "group.map"

    def back(self) -> str:
        return self.url("groups")

    def prepare(self, form: Form) -> None:
        if isinstance(form, RoleForm):
            form.offer_nodes(self.caller)

    def save(self, group: str, role: str, nodes: list[str]) -> HttpResponse:
        groups.map_group(self.caller, group, role, nodes)
        return self.done(f"Whoever is in {group} signs in as {with_article(role)}.", self.back())


class MapGroup(GroupForm):
    title, form_class, button = "Map a group", MappingForm, "Map group"
    intro = "Its people get the role when they next sign in. This replaces any role that the group is mapped to."

    def initial(self) -> dict[str, Any]:
        return {"role": PersonRole.MEMBER}

    def shown(self) -> dict[str, Any]:
        return {}

    def submit(self, group: str, role: str, nodes: list[str]) -> HttpResponse:
        return self.save(group, role, nodes)


class AtMapping(GroupForm):
    def load(self, mapping_id: UUID) -> None:
        self.mapping = groups.read_mapping(self.caller, mapping_id)
        self.title = f"{self.title} {self.mapping.group}"


class ChangeMapping(AtMapping):
    title, form_class = "Change the role of", RoleForm
    intro = "It changes at once for those who have their role through this group."

    def initial(self) -> dict[str, Any]:
        return RoleForm.filled_with(self.mapping.role, list(self.mapping.nodes.values()))

    def submit(self, role: str, nodes: list[str]) -> HttpResponse:
        return self.save(self.mapping.group, role, nodes)


class UnmapGroup(AtMapping):
    title, action, button, dangerous = "Unmap", "group.unmap", "Unmap", True
    intro = (
        "Its people lose the role at once, with the clients that it let them connect, and keep what their other "
        "groups give. Anyone left with no role loses their account."
    )

    def shown(self) -> dict[str, Any]:
        return {"Role": self.mapping.role}

    def submit(self) -> HttpResponse:
        groups.unmap_group(self.caller, self.mapping.id)
        return self.done(f"Unmapped {self.mapping.group}.", self.back())
