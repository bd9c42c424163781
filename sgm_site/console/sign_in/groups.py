"""Which of the provider's groups get which role in a tenant."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.http import HttpResponse

from orgtree.api import fields as api
from orgtree.models import PersonRole
from orgtree.people.roles import require_operator, with_article
from orgtree.sign_in import groups
from orgtree.sign_in.groups import Mapped
from sgm_site.console.effects import Effect, gain, loss
from sgm_site.console.forms import Checked, Form, Suggesting
from sgm_site.console.page import FormPage, Page, Preview
from sgm_site.console.pages.people import RoleForm


class Groups(Page):
    template, title, section = "console/sign_in/groups.html", "Groups", "people"

    def context(self) -> dict[str, Any]:
        found = {"mappings": groups.list_mappings(self.caller), "mappable": groups.mappable_groups(self.caller)}
        return found | {"has_provider": bool(settings.SGM_OIDC_ISSUER)}


class GroupForm(FormPage):
    section, action = "people", "group.map"

    def back(self) -> str:
        return self.url("groups")

    def effects_of(self, names: list[str], draft: Mapped | None = None) -> list[Effect]:
        """Of ending these groups' mappings, and storing the draft. Only the tenant's own people are named."""
        changes = [
            (f"whoever signs in from {old.group}", _rights([old]), _rights([draft] if draft else []))
            for old in groups.list_mappings(self.caller)
            if old.group in names
        ]
        if draft and not changes:
            changes.append((f"whoever signs in from {draft.group}", set(), _rights([draft])))
        outlooks = groups.foresee(self.caller, names, draft)
        changes += [(person.name, _rights(person.before), _rights(person.after)) for person in outlooks]
        who = defaultdict(list)
        for name, before, after in changes:
            for right in before ^ after:
                who[right, right in after].append(name)
        effects = [
            it for (right, gained), named in sorted(who.items()) for it in (gain if gained else loss)(named, right)
        ]
        return effects + loss([client for person in outlooks for client in person.lost_clients], "its connection")


class MappingPage(GroupForm):
    def preview(self, group: str, role: str, nodes: list[str]) -> Preview:
        draft = groups.draft_mapping(self.caller, group, role, nodes)
        present = _rights([mapping for mapping in groups.list_mappings(self.caller) if mapping.group == group])
        facts = {"Group": group, "What it gives": present, "What it will give": _rights([draft])}
        return Preview(facts, effects=self.effects_of([group], draft))

    def submit(self, group: str, role: str, nodes: list[str]) -> HttpResponse:
        groups.map_group(self.caller, group, role, nodes)
        return self.done(f"Whoever is in {group} signs in as {with_article(role)}.")


class MappingForm(RoleForm):
    group = Checked(
        api.Text(),
        widget=Suggesting(groups.mappable_groups),
        help_text="Its name or id, exactly as the provider sends it.",
    )

    field_order = ["group"]


class MapGroup(MappingPage):
    title, form_class, button = "Map a group", MappingForm, "Map group"
    intro = (
        "It must be one that an operator has allowed for this tenant. Its people get the role when they next sign in. "
        "This replaces any role that the group is mapped to."
    )

    def initial(self) -> dict[str, Any]:
        return {"role": PersonRole.MEMBER}

    def shown(self) -> dict[str, Any]:
        return {}


class AtMapping(GroupForm):
    def load(self, mapping_id: UUID) -> None:
        self.mapping = groups.read_mapping(self.caller, mapping_id)
        self.title = f"{self.title} {self.mapping.group}"


class ChangeMapping(AtMapping, MappingPage):
    title, form_class = "Change the role of", RoleForm
    intro = "It changes at once for those who have their role through this group."

    def initial(self) -> dict[str, Any]:
        return RoleForm.filled_with(self.mapping.role, list(self.mapping.nodes.values()))

    def preview(self, *args: Any, **values: Any) -> Preview:
        return super().preview(self.mapping.group, **values)

    def submit(self, *args: Any, **values: Any) -> HttpResponse:
        return super().submit(self.mapping.group, **values)


class UnmapGroup(AtMapping):
    title, action, button, dangerous = "Unmap", "group.unmap", "Unmap", True
    intro = (
        "Its people lose the role at once, with the clients that it let them connect, and keep what their other "
        "groups give. Anyone left with no role loses their account."
    )

    def shown(self) -> dict[str, Any]:
        return {"What it gives": _rights([self.mapping])}

    def effects(self) -> list[Effect]:
        return self.effects_of([self.mapping.group])

    def submit(self) -> HttpResponse:
        groups.unmap_group(self.caller, self.mapping.id)
        return self.done(f"Unmapped {self.mapping.group}.")


class AllowedForm(Form):
    groups = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 8}),
        help_text="One name or id a line, exactly as the provider sends it.",
    )

    def clean_groups(self) -> list[str]:
        lines = self.cleaned_data["groups"].split("\n")
        return sorted({Checked(api.Text()).clean(line) for line in lines if line.strip()})


class AllowGroups(GroupForm):
    title, form_class, action = "Groups that this tenant may map", AllowedForm, "group.allow"
    intro = (
        "Its admins can give these groups' people a role here, and then see their names and sign-ins. "
        "A group that you take off the list is unmapped."
    )

    def admit(self) -> None:
        require_operator(self.caller)

    def initial(self) -> dict[str, Any]:
        return {"groups": "\n".join(groups.mappable_groups(self.caller))}

    def preview(self, **values: list[str]) -> Preview:
        before, after, admins = set(groups.mappable_groups(self.caller)), set(values["groups"]), ["each admin"]
        effects = self.effects_of(sorted(before - after))
        for name in sorted(before ^ after):
            effects += (gain if name in after else loss)(admins, f"the right to map {name}")
        return Preview(values, effects=effects)

    def submit(self, **values: list[str]) -> HttpResponse:
        groups.allow_groups(self.caller, values["groups"])
        return self.done("Saved the groups that this tenant may map.")


def _rights(giving: list[Mapped]) -> set[str]:
    """In words, and apart, so that two roles can be compared."""
    return {
        f"the {mapping.role} role{place}"
        for mapping in giving
        if not mapping.is_void
        for place in [f" in {node}" for node in mapping.nodes.values()] or [""]
    }
