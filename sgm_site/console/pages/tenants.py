from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse

from memories.actions.access import working_now
from memories.actions.counts import count_memories
from orgtree.api import fields as api
from orgtree.callers import administrator
from orgtree.errors import NotFound
from orgtree.models import Membership, Role
from orgtree.people import actions as people
from orgtree.tenants import actions as tenants
from orgtree.trail.events import EventFilter
from sgm_site.console.effects import Effect, gain, loss
from sgm_site.console.forms import Checked, Confirmation, Form, hinted, optional_text
from sgm_site.console.page import FormPage, Page
from sgm_site.console.pages.audit import trail_download
from sgm_site.console.stale import Drifting, exactly


class Start(Page):
    def get(self, request: HttpRequest) -> HttpResponse:
        """The tenant that the person was last in, or else their first."""
        open_tenants = people.tenants_of(self.person).filter(suspended=False)
        tenant = open_tenants.filter(slug=request.session.get("tenant")).first() or open_tenants.first()
        return redirect("admin:overview", tenant.slug) if tenant else redirect("admin:tenants")


class Tenants(Page):
    template, title, section = "console/tenants.html", "Tenants", "tenants"

    def context(self) -> dict[str, Any]:
        deleted = tenants.deleted_tenants() if self.person.is_superuser else []
        return {"tenants": people.tenants_of(self.person), "deleted": deleted}


class OperatorPage(FormPage):
    section = "tenants"

    def admit(self) -> None:
        self.operator = people.operator(self.person)

    def load(self) -> None:
        if self.tenant:
            self.title = f"{self.title} {self.tenant}"

    def shown(self) -> dict[str, Any]:
        if not self.tenant:
            return {}
        tenant, _ = people.enter(self.person, self.tenant.slug)  # afresh, under the lock
        # Its slug may be another's by now.
        return {"Created": exactly(tenant.created_at), "Suspended": tenant.suspended}

    def back(self) -> str:
        return reverse("admin:tenants")


class TenantForm(Form):
    slug = Checked(api.Slug(), widget=hinted("acme"), help_text="Used in addresses. It cannot be changed.")
    name = optional_text(label="Display name", widget=hinted("Acme Corporation"))


class NewTenant(OperatorPage):
    title, form_class, button = "New tenant", TenantForm, "Create tenant"
    intro = "A tenant is one organization, with its own tree, tokens, people, memories and audit trail."

    def submit(self, slug: str, name: str) -> HttpResponse:
        tenants.create_tenant(self.operator, slug, name)
        return self.done(f"Created the tenant {slug}.", reverse("admin:overview", args=[slug]))


class SuspendTenant(OperatorPage):
    title, action, button, dangerous, suspended = "Suspend tenant", "tenant.suspend", "Suspend", True, True
    intro = "Its tokens and people are refused from their next request. Nothing is erased, and you can resume it."

    def effects(self) -> list[Effect]:
        who = working_now(self.caller)
        return loss(who, "all access") if self.suspended else gain(who, "access again")

    def submit(self) -> HttpResponse:
        tenants.set_suspended(self.operator, self.tenant, self.suspended)
        return self.done(f"{'Suspended' if self.suspended else 'Resumed'} {self.tenant}.")


class ResumeTenant(SuspendTenant):
    title, action, button, dangerous, suspended = "Resume tenant", "tenant.resume", "Resume", False, False
    intro = "Its tokens and people work again from their next request."


class DeleteTenant(OperatorPage):
    title, action, button, dangerous = "Delete tenant", "tenant.delete", "Delete tenant", True
    form_class = Confirmation

    def handling(self) -> AbstractContextManager[None]:
        return nullcontext()  # deleting first suspends the tenant, which must commit before the erasing begins

    def prepare(self, form: Confirmation) -> None:
        form.expect(self.tenant.slug)
        self.memories = sum(count_memories(self.caller).values())
        self.intro = (
            f"This erases the {self.memories:,} memories of {self.tenant} with their history, and removes its tree, "
            "tokens, grants and roles. Anyone who has no role in another tenant loses their account too. Only the "
            "audit trail stays. It cannot be undone."
        )

    def shown(self) -> dict[str, Any]:
        return super().shown() | {"Memories": Drifting(self.memories)}

    def effects(self) -> list[Effect]:
        elsewhere = Membership.objects.exclude(tenant=self.tenant).values("person")
        last = Membership.objects.filter(tenant=self.tenant, person__is_superuser=False).exclude(person__in=elsewhere)
        accounts = last.values_list("person__username", flat=True)
        return loss(working_now(self.caller), "all access") + loss(accounts, "their account")

    def submit(self, confirm: str) -> HttpResponse:
        receipt = tenants.delete_tenant(self.operator, self.tenant, confirm)
        return self.done(f"Deleted {self.tenant}. The receipt is the event {receipt} in its trail.")


class DeletedTrail(Page):
    def get(self, request: HttpRequest) -> HttpResponseBase:
        operator = people.operator(self.person)
        for tenant in tenants.deleted_tenants():
            if tenant.pk == self.kwargs["tenant_id"]:
                return trail_download(administrator(tenant, operator, Role.AUDITOR), EventFilter())
        raise NotFound("no such deleted tenant")
