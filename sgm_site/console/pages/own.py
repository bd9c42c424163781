"""What is a person's own in a tenant: the clients that they connected and, for a member, their memories."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase

from memories.actions.browse import Traits, browse, browse_proposed, find_proposed
from memories.actions.erase import Receipt, erase_place, erase_proposal
from memories.actions.tally import users_like
from memories.places import Naming
from orgtree.callers import Caller
from orgtree.errors import Conflict, Forbidden
from orgtree.people import connections
from sgm_site.console.effects import Effect, loss
from sgm_site.console.forms import Searched, query_field
from sgm_site.console.page import FilterPage, FormPage, Page
from sgm_site.console.pages.erasing import Erasing
from sgm_site.console.pages.export import named_download
from sgm_site.console.pages.memories import ErasingMemory
from sgm_site.console.site import public_url


def _require_member(caller: Caller) -> None:
    if not caller.is_member:
        raise Forbidden(f"needs the member role, not {caller.role}")


class OwnFilter(Searched):
    query = query_field("Search by meaning and keyword")


class OwnMemories(FilterPage):
    template, title, section, form_class = "console/own.html", "My memories", "own", OwnFilter
    action = "browse"

    def admit(self) -> None:
        _require_member(self.caller)

    def results(self, **wanted: Any) -> dict[str, Any]:
        proposed, more_proposed = ([], None) if wanted else browse_proposed(self.caller, self.caller.user)
        listed = browse(self.caller, Traits(out_of_recall=True), **wanted)._asdict()
        return listed | {"known_as": self.caller.user, "proposed": proposed, "more_proposed": more_proposed}


class MemberFormPage(FormPage):
    section = "own"

    def require_role(self) -> None:
        _require_member(self.caller)


class ExportOwn(MemberFormPage):
    title, action, button = "Export my memories", "export", "Download"
    acts_once = False
    intro = "A JSON Lines file with the memories under your user, with their old versions and what waits for review."

    def submit(self) -> HttpResponseBase:
        if not users_like(self.caller, self.caller.user):
            raise Conflict("Nothing is stored under your user, so there is nothing to export.")
        return named_download(self.caller, self.caller.user)


class EraseOneOwn(MemberFormPage, ErasingMemory):
    """A memory, or a proposal."""

    route = "own_erase_one"

    def load(self, memory_id: UUID) -> None:
        self.proposal = find_proposed(self.caller, memory_id)
        if self.proposal:
            self.memory_id, self.memory, self.versions, self.left = memory_id, self.proposal.record, 0, []
        else:
            super().load(memory_id)

    def submit(self, with_moved: bool = False) -> HttpResponse:
        event = erase_proposal(self.caller, self.memory_id).event if self.proposal else self.erase(with_moved)
        return self.done(f"Erased. The receipt is {event}.", self.back())


class EraseAllOwn(MemberFormPage, Erasing):
    template, title, route = "console/form.html", "Erase my memories", "own_erase_one"
    intro = "This erases all that is stored under your user in this tenant. Other memories that name you stay."

    def erase(self, dry_run: bool) -> Receipt:
        return erase_place(self.caller, Naming(levels={"user": self.caller.user}), cross_scope=True, dry_run=dry_run)

    def show_receipt(self, message: str, event: UUID) -> HttpResponse:
        return self.done(f"{message}. The receipt is {event}.", self.back())


class Clients(Page):
    template, title, section = "console/clients.html", "My clients", "clients"

    def context(self) -> dict[str, Any]:
        return {
            "tokens": connections.own_connections(self.caller),
            "workspaces": connections.workspaces_to_connect(self.caller),
            "mcp_url": public_url(self.request, "/mcp"),
        }


class Disconnect(FormPage):
    title, section, action, button, dangerous = "Disconnect", "clients", "token.revoke", "Disconnect", True
    intro = "The client stops at once. What it wrote is kept."

    def require_role(self) -> None:
        """Anyone may end what they connected."""

    def load(self, token_id: UUID) -> None:
        self.token = connections.own_connection(self.caller, token_id)
        self.title += f" {self.token.name}"

    def effects(self) -> list[Effect]:
        return loss([self.token.name], f"its connection to {self.token.home.address}")

    def submit(self) -> HttpResponse:
        connections.disconnect(self.caller, self.token.id)
        return self.done(f"Disconnected {self.token.name}.", self.back())
